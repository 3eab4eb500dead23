//! Executes programs.

mod batch;
pub(crate) mod blocks;
mod fast;
mod job;
mod literal;
mod matrix_form;
pub(crate) mod merge;
mod packs;
mod rescale;
mod steps;
mod values;
pub(crate) mod vertex;
pub(crate) mod weights;

pub(crate) use fast::{Computer, Fast};
pub(crate) use job::Job;
pub(crate) use literal::Literal;
pub use matrix_form::MatrixForm;
pub(crate) use packs::Packs;
pub use values::Values;

use crate::{
    Error, Precision, bridge,
    geometry::View,
    ops::Data,
    program::{BufferId, Home, Program},
};
use batch::{Arrivals, Batch, Streamed};
use matrix_form::Stored;
use std::collections::HashSet;
use steps::Executor;
use tilewright_ir::HostTensor;
use tilewright_kernels::Buffer;

/// The state of a target that holds a program's resident tensors.
pub(crate) enum Machine {
    Fast(Fast),
    Literal(Literal),
}

/// The buffers of a parameter that two programs both update.
pub(crate) struct Handover {
    pub from: BufferId,
    pub to: BufferId,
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

    /// Loads the resident tensors whose data `select` gives.
    pub fn load<'a, V: Into<Values>>(
        &mut self,
        program: &'a Program,
        packs: &mut Packs,
        select: impl Fn(&'a Data) -> Option<V>,
    ) -> Result<(), Error> {
        let loads = program.buffers().filter_map(|(buffer, contents)| match &contents.home {
            Home::Resident { load, .. } => Some(weights::Loading {
                buffer,
                values: select(&load.data)?.into(),
                view: &load.view,
                is_stored: matches!(load.data, Data::Stored(_)),
            }),
            Home::Temporary { .. } => None,
        });
        let loads: Vec<_> = loads.collect();
        match self {
            Self::Fast(machine) => machine.load(&loads, packs),
            Self::Literal(machine) => loads.iter().try_for_each(|load| machine.load(program, load)),
        }
    }

    /// Runs the batch loop. The inputs are in the graph's order, and so are the outputs. The
    /// failure of a batch comes as [`Error::Batch`].
    pub fn run(
        &mut self,
        program: &Program,
        inputs: &[HostTensor],
    ) -> Result<Vec<HostTensor>, Error> {
        let arrivals = (0..program.graph.outputs().len()).map(|it| Arrivals::new(program, it));
        let mut arrivals: Vec<Arrivals> = arrivals.collect::<Result<_, _>>()?;
        for index in 0..program.batch_loop.batches {
            let batch = Batch { index, batch_loop: &program.batch_loop, inputs };
            let streamed = self.run_rescaling(program, batch);
            let failure = |cause| Error::Batch { batch: index, cause: Box::new(cause) };
            for (output, values) in streamed.map_err(failure)? {
                arrivals[output].receive(values);
            }
        }
        arrivals.into_iter().enumerate().map(|(output, it)| it.finish(program, output)).collect()
    }

    fn run_batch(&mut self, program: &Program, batch: Batch) -> Result<Streamed, Error> {
        match self {
            Self::Fast(machine) => steps::run(machine, program, batch),
            Self::Literal(machine) => {
                machine.poison_temporaries(program);
                steps::run(machine, program, batch)
            }
        }
    }

    /// Gives the parameter at a position new values.
    pub fn write(
        &mut self,
        program: &Program,
        packs: &mut Packs,
        position: usize,
        values: &Values,
    ) -> Result<(), Error> {
        self.load(program, packs, |data| {
            matches!(data, Data::Parameter(at) | Data::Stored(at) if *at == position)
                .then(|| values.clone())
        })
    }

    /// The present value of a parameter that the program updates.
    pub fn read(&self, program: &Program, buffer: BufferId) -> Result<HostTensor, Error> {
        let shape = &program.graph[program[buffer].node].shape;
        bridge::to_host(program[buffer].dtype, shape, self.contents(program, buffer)?)
    }

    /// Copies parameters from another machine, which has its own program.
    pub fn copy_from(
        &mut self,
        program: &Program,
        (other, its_program): (&Self, &Program),
        handovers: &[Handover],
    ) -> Result<(), Error> {
        for &Handover { from, to } in handovers {
            let bytes = other.contents(its_program, from)?;
            match self {
                Self::Fast(machine) => machine.adopt(to, bytes),
                Self::Literal(machine) => machine.put(program, to, &program[to].whole(), &bytes)?,
            }
        }
        Ok(())
    }

    /// As [`copy_from`](Self::copy_from), but if it succeeds the old machine cannot run again. Only
    /// literal mode copies, since there each program has its own addresses.
    pub fn move_from(
        &mut self,
        program: &Program,
        (old, its_program): (&mut Self, &Program),
        handovers: &[Handover],
    ) -> Result<(), Error> {
        match (self, old) {
            (Self::Fast(new), Self::Fast(old)) => new.inherit(old, handovers),
            (new, old) => new.copy_from(program, (old, its_program), handovers)?,
        }
        Ok(())
    }

    fn contents(&self, program: &Program, buffer: BufferId) -> Result<Buffer, Error> {
        let view = View::dense(&program.graph[program[buffer].node].shape);
        match self {
            Self::Fast(machine) => machine.contents(buffer),
            Self::Literal(machine) => machine.get(program, buffer, &view),
        }
    }
}

#[cfg(test)]
impl Machine {
    /// A literal machine whose every byte starts as `poison`.
    pub fn poisoned(program: &Program, poison: u8) -> Self {
        let mut machine = Literal { poison, ..Literal::new(program).unwrap() };
        machine.tiles.iter_mut().for_each(|tile| tile.fill(poison));
        Self::Literal(machine)
    }

    pub fn into_tiles(self) -> Vec<Buffer> {
        let Self::Literal(machine) = self else { panic!("only literal mode keeps tiles apart") };
        machine.tiles
    }
}
