//! All chips of a target, each with a machine of its own.
//!
//! Replicas that take batches in turn hold the same and change nothing, so one stands for all.
//! Those of a data flow have their own machines, and the first is the one that is read.

use super::{
    Machine, Packs, Values,
    batch::{Arrivals, Batch},
    rounds,
    steps::Executor,
};
use crate::{
    Error, bridge,
    geometry::{Peer, View},
    ops::Data,
    program::{BufferId, Executable, Location, MicroBatch, Program},
};
use tilewright_ir::{HostTensor, batches::random_state_of};
use tilewright_kernels::Buffer;

pub(crate) struct System {
    /// For each stage of each replica in turn, its chips.
    pub machines: Vec<Vec<Machine>>,
    /// Whether an update began to overwrite the parameters, and did not end.
    pub is_half_updated: bool,
}

/// Where two programs keep a parameter that both update.
pub(crate) struct Handover {
    pub from: Location,
    pub to: Location,
}

impl System {
    /// `start` sets aside the memory of one chip.
    pub fn new(
        executable: &Executable,
        start: impl Fn(&Program, Peer) -> Result<Machine, Error>,
    ) -> Result<Self, Error> {
        let chips = |program: &Program| program.peers().map(|peer| start(program, peer)).collect();
        let stages = (0..executable.batch_loop().replicas()).flat_map(|_| &executable.stages);
        Ok(Self { machines: stages.map(chips).collect::<Result<_, _>>()?, is_half_updated: false })
    }

    /// Whether it is one machine.
    pub fn is_alone(&self) -> bool {
        self.machines.len() == 1 && self.machines[0].len() == 1
    }

    /// Loads the resident tensors whose data `select` gives.
    pub fn load<'a, V: Into<Values>>(
        &mut self,
        executable: &'a Executable,
        packs: &mut Packs,
        select: impl Fn(&'a Data) -> Option<V>,
    ) -> Result<(), Error> {
        let random = executable.graph().random_state();
        for (replica, stages) in self.machines.chunks_mut(executable.stages.len()).enumerate() {
            let select = |data| {
                let values: Values = select(data)?.into();
                Some(match data {
                    Data::Parameter(at) if replica > 0 && Some(*at) == random => values
                        .to_plain()
                        .and_then(|first| Ok(random_state_of(replica, &first)?.into())),
                    _ => Ok(values),
                })
            };
            for (chips, program) in stages.iter_mut().zip(&executable.stages) {
                for (machine, peer) in chips.iter_mut().zip(program.peers()) {
                    machine.load(program, peer, packs, select)?;
                }
            }
        }
        Ok(())
    }

    /// Runs the batch loop. The inputs are in the graph's order, and so are the outputs. The
    /// failure of a batch comes as [`Error::Batch`].
    pub fn run(
        &mut self,
        executable: &Executable,
        inputs: &[HostTensor],
    ) -> Result<Vec<HostTensor>, Error> {
        let first = &executable.stages[0];
        let arrivals = (0..first.graph.outputs().len()).map(|it| Arrivals::new(first, it));
        let mut arrivals: Vec<Arrivals> = arrivals.collect::<Result<_, _>>()?;
        for index in 0..first.batch_loop.batches {
            let which = MicroBatch { batch: index, ..MicroBatch::default() };
            let batch = Batch { which, batch_loop: &first.batch_loop, inputs };
            let outcome = self.run_rescaling(executable, batch, &mut arrivals);
            outcome.map_err(|cause| Error::Batch { batch: index, cause: Box::new(cause) })?;
        }
        arrivals.into_iter().enumerate().map(|(output, it)| it.finish(first, output)).collect()
    }

    pub(super) fn run_batch(
        &mut self,
        executable: &Executable,
        batch: Batch,
        arrivals: &mut [Arrivals],
    ) -> Result<(), Error> {
        for (chips, program) in self.machines.iter_mut().zip(executable.stages.iter().cycle()) {
            for machine in chips {
                if let Machine::Literal(machine) = machine {
                    machine.poison_temporaries(program);
                }
            }
        }
        rounds::run(
            &mut self.machines,
            &executable.stages,
            batch,
            arrivals,
            &mut self.is_half_updated,
        )
    }

    /// Gives the parameter at a position new values.
    pub fn write(
        &mut self,
        executable: &Executable,
        packs: &mut Packs,
        position: usize,
        values: &Values,
    ) -> Result<(), Error> {
        self.load(executable, packs, |data| {
            matches!(data, Data::Parameter(at) | Data::Stored(at) if *at == position)
                .then(|| values.clone())
        })
    }

    /// The present value of a parameter that the program updates.
    pub fn read(&self, executable: &Executable, at: Location) -> Result<HostTensor, Error> {
        let buffer = &executable[at.stage][at.buffer];
        let shape = &executable.graph()[buffer.node].shape;
        bridge::to_host(buffer.dtype, shape, self.contents(executable, 0, at)?)
    }

    /// Copies parameters from another system, which has its own program.
    pub fn copy_from(
        &mut self,
        executable: &Executable,
        (other, its_executable): (&Self, &Executable),
        handovers: &[Handover],
    ) -> Result<(), Error> {
        let replicas = 0..executable.batch_loop().replicas();
        for (replica, &Handover { from, to }) in
            replicas.flat_map(|it| std::iter::repeat(it).zip(handovers))
        {
            let chips = &mut self.machines[replica * executable.stages.len() + to.stage.0];
            let (program, whole) =
                (&executable[to.stage], other.contents(its_executable, replica, from)?);
            if let [machine] = &mut chips[..] {
                machine.adopt(program, to.buffer, whole)?;
                continue;
            }
            let buffer = &program[to.buffer];
            for (machine, peer) in chips.iter_mut().zip(program.peers()) {
                let piece =
                    bridge::collect(&bridge::seen(buffer.dtype, &whole, &buffer.piece(peer)))?;
                machine.adopt(program, to.buffer, piece)?;
            }
        }
        Ok(())
    }

    /// As [`copy_from`](Self::copy_from), but if it succeeds the old system cannot run again. It
    /// copies only in literal mode, where each program has its own addresses, and on several chips.
    pub fn move_from(
        &mut self,
        executable: &Executable,
        (old, its_executable): (&mut Self, &Executable),
        handovers: &[Handover],
    ) -> Result<(), Error> {
        let is_alone = self.is_alone() && old.is_alone();
        match (&mut self.machines[0][0], &mut old.machines[0][0]) {
            (Machine::Fast(new), Machine::Fast(old)) if is_alone => new.inherit(old, handovers),
            _ => self.copy_from(executable, (old, its_executable), handovers)?,
        }
        Ok(())
    }

    fn contents(
        &self,
        executable: &Executable,
        replica: usize,
        at: Location,
    ) -> Result<Buffer, Error> {
        let (program, chips) =
            (&executable[at.stage], &self.machines[replica * executable.stages.len() + at.stage.0]);
        match &chips[0] {
            Machine::Fast(machine) if program[at.buffer].cut.is_none() => {
                machine.contents(at.buffer)
            }
            _ => whole_of(chips, program, at.buffer),
        }
    }
}

/// All of the tensor that the chips of a stage have in a buffer, in pieces or not.
pub(super) fn whole_of(
    chips: &[impl Executor],
    program: &Program,
    id: BufferId,
) -> Result<Buffer, Error> {
    let buffer = &program[id];
    let Some(cut) = buffer.cut else { return chips[0].get(program, id, &buffer.whole()) };
    let mut whole = bridge::allocate(cut.whole_len(buffer.tensor_bytes()))?;
    for (chip, peer) in chips.iter().zip(program.peers()).take(cut.pieces()) {
        let (piece, place) = (chip.get(program, id, &buffer.whole())?, buffer.piece(peer));
        bridge::place(
            &bridge::seen(buffer.dtype, &piece, &View::dense(&place.shape)),
            &mut whole,
            &place,
        );
    }
    Ok(whole)
}
