//! A program, loaded with its parameters.

use crate::{
    engine::engine_of,
    error::Error,
    ops::Data,
    parallel,
    program::{Executable, Location},
    run::{Handover, MatrixForm, Packs, System, Values, own_copy},
    store::Precision,
};
use std::sync::Arc;
use tilewright_ir::{HostTensor, Role};

/// Runs a program on the current rayon pool, and keeps its parameters from run to run. A parameter
/// goes by its position among those of the program's graph.
pub struct Runner {
    program: Arc<Executable>,
    system: System,
    packs: Packs,
    literal: bool,
    /// What each parameter was last loaded with. Of those that the program updates, only state keeps
    /// it: a second copy of all that is trained would never be read.
    loaded: Vec<Option<Values>>,
    /// For each parameter, where it is if the program updates it.
    updated: Vec<Option<Location>>,
}

impl Runner {
    /// Loads a program that was compiled with this precision, and fits its target. A `literal` runner gives each tile its real memory.
    ///
    /// `source` gives the values of each parameter. Where it is offered a form, the program needs
    /// no other.
    pub fn new<E: From<Error> + Send>(
        program: Arc<Executable>,
        precision: &Precision,
        literal: bool,
        source: impl Fn(usize, Option<MatrixForm>) -> Result<Values, E> + Sync,
    ) -> Result<Self, E> {
        let system = start(&program, literal)?;
        let forms = system.machines[0][0]
            .matrix_forms(&program.stages[0], precision)
            .into_iter()
            .enumerate();
        let mut slots: Vec<_> =
            forms.map(|(position, form)| (position, form, None, None)).collect();
        let (updated, is_alone) = (program.updated(), system.is_alone());
        parallel::try_each(&mut slots, |(position, form, values, own)| {
            let given = source(*position, form.take())?;
            // Copied one by one as they come, they never exist twice in the allocator's heaps.
            match updated[*position].filter(|_| is_alone && !is_state(&program, *position)) {
                Some(at) => *own = Some((at, own_copy(given.to_plain()?.as_bytes())?)),
                None => *values = Some(given),
            }
            Ok::<_, E>(())
        })?;
        let (loaded, own): (_, Vec<_>) = slots.into_iter().map(|slot| (slot.2, slot.3)).unzip();
        let mut runner = Self::load(program, system, loaded, literal, Packs::default())?;
        for (at, bytes) in own.into_iter().flatten() {
            runner.system.machines[0][0].adopt(&runner.program[at.stage], at.buffer, bytes)?;
        }
        Ok(runner)
    }

    /// A runner that shares the packed forms of this one.
    fn another(
        &self,
        program: Arc<Executable>,
        loaded: Vec<Option<Values>>,
    ) -> Result<Self, Error> {
        let system = start(&program, self.literal)?;
        Self::load(program, system, loaded, self.literal, self.packs.offer())
    }

    fn load(
        program: Arc<Executable>,
        mut system: System,
        loaded: Vec<Option<Values>>,
        literal: bool,
        mut packs: Packs,
    ) -> Result<Self, Error> {
        system.load(&program, &mut packs, |data| match data {
            Data::Parameter(position) | Data::Stored(position) => loaded[*position].clone(),
            Data::Constant(values) => Some(values.into()),
        })?;
        packs.trim(loaded.iter().flatten());
        let mut runner =
            Self { updated: program.updated(), program, system, packs, loaded, literal };
        (0..runner.loaded.len()).for_each(|position| runner.release(position));
        Ok(runner)
    }

    /// Leaves the values of a parameter to the machines, if the program updates it.
    fn release(&mut self, position: usize) {
        let is_spare = self.updated[position].is_some() && !is_state(&self.program, position);
        if let Some(values) = self.loaded[position].take_if(|_| is_spare) {
            self.packs.forget(&values);
        }
    }

    /// A runner with a copy of the parameters that the program updates. It shares the others, in
    /// their packed forms too.
    pub fn fork(&self) -> Result<Self, Error> {
        self.check_whole()?;
        let program = &self.program;
        let mut fork = self.another(program.clone(), self.loaded.clone())?;
        let updated = self.updated.iter().flatten();
        let handovers: Vec<_> = updated.map(|&it| Handover { from: it, to: it }).collect();
        fork.system.copy_from(program, (&self.system, program), &handovers)?;
        Ok(fork)
    }

    /// Goes on with another program. Its last parameters are the `fresh` ones, and those before
    /// them are the present program's, with their values. After an error nothing has changed.
    pub fn switch(&mut self, program: Arc<Executable>, fresh: &[HostTensor]) -> Result<(), Error> {
        self.check_whole()?;
        let (kept, updated) = (program.graph().parameters().len() - fresh.len(), program.updated());
        let (mut loaded, mut handovers) = (self.loaded[..kept].to_vec(), Vec::new());
        loaded.extend(fresh.iter().map(|values| Some(values.into())));
        for position in 0..kept {
            match (self.updated[position], updated[position]) {
                (Some(from), Some(to)) => handovers.push(Handover { from, to }),
                (Some(_), None) => loaded[position] = Some(self.read(position)?.into()),
                (None, _) => {}
            }
        }
        let mut next = self.another(program, loaded)?;
        next.system.move_from(&next.program, (&mut self.system, &self.program), &handovers)?;
        *self = next;
        Ok(())
    }

    /// Runs the batch loop. The inputs are in the graph's order, and so are the outputs. The
    /// failure of a batch comes as [`Error::Batch`].
    pub fn run(&mut self, inputs: &[HostTensor]) -> Result<Vec<HostTensor>, Error> {
        self.check_whole()?;
        self.system.run(&self.program, inputs)
    }

    /// Fails for good once an update has stopped halfway.
    pub fn check_whole(&self) -> Result<(), Error> {
        if self.system.is_half_updated { Err(Error::HalfUpdated) } else { Ok(()) }
    }

    /// The present value of a parameter.
    pub fn read(&self, position: usize) -> Result<HostTensor, Error> {
        match self.updated[position] {
            Some(at) => self.check_whole().and_then(|()| self.system.read(&self.program, at)),
            None => self.loaded(position),
        }
    }

    /// What state, or a parameter that the program does not update, was last loaded with.
    pub fn loaded(&self, position: usize) -> Result<HostTensor, Error> {
        self.loaded[position].as_ref().expect("it is kept").to_plain()
    }

    /// The memory of the parameters that the program does not update, in all their forms.
    pub fn weight_bytes(&self) -> usize {
        let fixed = self.loaded.iter().zip(&self.updated).filter(|it| it.1.is_none());
        self.packs.bytes(fixed.filter_map(|it| it.0.as_ref()))
    }

    /// Gives a parameter new values, of its type and shape.
    pub fn write(&mut self, position: usize, values: HostTensor) -> Result<(), Error> {
        let values = match &self.loaded[position] {
            Some(old) => old.replaced_by(values).inspect(|_| self.packs.forget(old))?,
            None => values.into(),
        };
        self.system.write(&self.program, &mut self.packs, position, &values)?;
        self.loaded[position] = Some(values);
        self.release(position);
        Ok(())
    }
}

fn is_state(executable: &Executable, position: usize) -> bool {
    executable.graph().parameters()[position].role == Role::State
}

fn start(executable: &Executable, literal: bool) -> Result<System, Error> {
    System::new(executable, |program, peer| {
        engine_of(&program.target).start(program, peer, literal)
    })
}

#[cfg(test)]
mod tests;
