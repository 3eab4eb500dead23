//! Executes programs.

mod batch;
pub(crate) mod blocks;
mod collective;
mod fast;
mod job;
mod literal;
mod matrix_form;
pub(crate) mod merge;
mod packs;
mod rescale;
mod rounds;
mod steps;
mod system;
mod values;
pub(crate) mod vertex;
pub(crate) mod weights;

pub(crate) use fast::{Computer, Fast, own_copy};
pub(crate) use job::Job;
pub(crate) use literal::Literal;
pub use matrix_form::MatrixForm;
pub(crate) use packs::Packs;
pub(crate) use system::{Handover, System};
pub use values::Values;

use crate::{
    Error, Precision,
    geometry::{Peer, View},
    ops::Data,
    program::{BufferId, Home, Program, Store},
};
use matrix_form::Stored;
use std::collections::HashSet;
use steps::Executor;
use tilewright_kernels::Buffer;
use weights::Loading;

/// One chip, or the host, with a program's resident tensors.
pub(crate) enum Machine {
    Fast(Fast),
    Literal(Literal),
}

impl Machine {
    /// For each parameter, before any is loaded, the matrix that can stand in for its values.
    pub fn matrix_forms(
        &self,
        program: &Program,
        precision: &Precision,
    ) -> Vec<Option<MatrixForm>> {
        let parameters = program.graph.parameters();
        let node = |position: usize| &program.graph[parameters[position].node];
        let (mut forms, mut coded) = (vec![None; parameters.len()], HashSet::new());
        let fast = if let Self::Fast(machine) = self { Some(machine) } else { None };
        for (buffer, packing) in fast.into_iter().flat_map(Fast::only_packed) {
            let Home::Resident { load, .. } = &program[buffer].home else { continue };
            match load.data {
                Data::Parameter(at) if packing.is_matrix() && forms[at].is_none() => {
                    let view = packing.view_of(&load.view, node(at).shape.iter().product());
                    forms[at] = MatrixForm::of(node(at), view, None);
                }
                Data::Stored(at) => _ = coded.insert(at),
                _ => {}
            }
        }
        for (&at, lines) in precision.stored.iter() {
            let (name, is_packed) = (parameters[at].name.clone(), coded.contains(&at));
            let stored = Stored { name, store: precision.store, lines: lines.clone(), is_packed };
            forms[at] = MatrixForm::of(node(at), &lines.view.permute(&[1, 0]), Some(stored));
        }
        forms
    }

    /// Loads this chip's pieces of the resident tensors whose data `select` gives.
    fn load<'a>(
        &mut self,
        program: &'a Program,
        peer: Peer,
        packs: &mut Packs,
        select: impl Fn(&'a Data) -> Option<Result<Values, Error>>,
    ) -> Result<(), Error> {
        let mut loads = Vec::new();
        for (buffer, contents) in program.buffers() {
            let Home::Resident { load, .. } = &contents.home else { continue };
            let Some(values) = select(&load.data) else { continue };
            let is_stored = matches!(load.data, Data::Stored(_));
            let whole = Loading { buffer, values: values?, view: load.view.clone(), is_stored };
            loads.push(match contents.cut {
                Some(cut) => packs.piece(whole, cut, peer)?,
                None => whole,
            });
        }
        match self {
            Self::Fast(machine) => machine.load(&loads, packs),
            Self::Literal(machine) => loads.iter().try_for_each(|load| machine.load(program, load)),
        }
    }

    /// Makes these bytes those of a parameter that the program updates.
    pub fn adopt(&mut self, program: &Program, to: BufferId, bytes: Buffer) -> Result<(), Error> {
        match self {
            Self::Fast(machine) => machine.adopt(to, bytes),
            Self::Literal(machine) => machine.put(program, to, &program[to].whole(), &bytes)?,
        }
        Ok(())
    }

    fn executor(&mut self) -> &mut dyn Executor {
        match self {
            Self::Fast(machine) => machine,
            Self::Literal(machine) => machine,
        }
    }
}

impl Executor for Machine {
    fn get(&self, program: &Program, from: BufferId, view: &View) -> Result<Buffer, Error> {
        match self {
            Self::Fast(machine) => machine.get(program, from, view),
            Self::Literal(machine) => machine.get(program, from, view),
        }
    }

    fn put(
        &mut self,
        program: &Program,
        to: BufferId,
        view: &View,
        bytes: &[u8],
    ) -> Result<(), Error> {
        self.executor().put(program, to, view, bytes)
    }

    fn work(&mut self, program: &Program, step: usize) -> Result<(), Error> {
        self.executor().work(program, step)
    }

    fn prepare(&mut self, program: &Program, stores: &[Store]) -> Result<(), Error> {
        self.executor().prepare(program, stores)
    }

    fn prepare_result(&mut self, parameter: BufferId) -> Result<(), Error> {
        self.executor().prepare_result(parameter)
    }

    fn commit(&mut self, program: &Program, stores: &[Store]) {
        self.executor().commit(program, stores)
    }
}

#[cfg(test)]
impl Machine {
    /// A literal machine whose every byte starts as `poison`.
    pub fn poisoned(program: &Program, poison: u8) -> Self {
        let mut machine = Literal { poison, ..Literal::new(program, Peer(0)).unwrap() };
        machine.tiles.iter_mut().for_each(|tile| tile.fill(poison));
        Self::Literal(machine)
    }

    pub fn into_tiles(self) -> Vec<Buffer> {
        let Self::Literal(machine) = self else { panic!("only literal mode keeps tiles apart") };
        machine.tiles
    }
}
