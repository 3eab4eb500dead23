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
        let forms =
            system.0[0][0].matrix_forms(&program.stages[0], precision).into_iter().enumerate();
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
            runner.system.0[0][0].adopt(&runner.program[at.stage], at.buffer, bytes)?;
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
        self.system.run(&self.program, inputs)
    }

    /// The present value of a parameter.
    pub fn read(&self, position: usize) -> Result<HostTensor, Error> {
        match self.updated[position] {
            Some(at) => self.system.read(&self.program, at),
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
mod tests {
    use super::*;
    use crate::{BatchLoop, Partials, Preset, Target, compile};
    use tilewright_ir::{Bindings, Builder, DType, Dim, Sliding, validate};

    /// A convolution of an image of this side, a linear layer, and a sum with a transposed weight.
    fn program(side: usize, preset: Preset) -> Arc<Executable> {
        let builder = Builder::new();
        let dims = |shape: &[usize]| Vec::from_iter(shape.iter().copied().map(Dim::from_integer));
        let weight =
            |name, shape| builder.parameter(name, DType::F32, &dims(shape), Default::default());
        let image = builder.input("image", DType::F32, &dims(&[1, 64, side, side]));
        let (ones, padding) = (vec![1.into(); 2], vec![(1.into(), 1.into()); 2]);
        let sliding = Sliding { stride: ones.clone(), dilation: ones, padding };
        let x = image.conv(weight("filters", &[64, 64, 3, 3]), &sliding, 1.into());
        let x = x.transpose(1, 3).transpose(1, 2);
        builder.output("y", x.matmul(weight("linear", &[48, 64]).transpose(0, 1)));
        builder.output("z", weight("table", &[5, 7]).transpose(0, 1).exp());
        let graph = Arc::new(validate(&builder.finish(), &Bindings::new()).unwrap());
        compile(
            &graph,
            BatchLoop::once(2),
            &Target::of(preset),
            &Partials::F32.into(),
            &Default::default(),
        )
        .unwrap()
        .0
        .into()
    }

    fn runner(program: Arc<Executable>) -> Runner {
        let ones = |position: usize, form: Option<MatrixForm>| {
            let shape = &program.graph()[program.graph().parameters()[position].node].shape;
            let ones = crate::generate(DType::F32, shape, || 1.0)?;
            form.map_or_else(|| Ok(Values::from(&ones)), |form| form.pack(&ones))
        };
        Runner::new(program.clone(), &Precision::default(), false, ones).unwrap()
    }

    #[test]
    fn a_fork_packs_nothing() {
        for preset in [Preset::Host, Preset::Mk2] {
            let runner = runner(program(8, preset));
            assert_eq!(runner.packs.addresses().len(), 3);
            assert_eq!(runner.fork().unwrap().packs.addresses(), runner.packs.addresses());
        }
    }

    #[test]
    fn on_the_host_a_weight_is_packed_once_for_each_method() {
        let mut runner = runner(program(32, Preset::Host));
        // Winograd's method does not pay on so small an image.
        runner.switch(program(2, Preset::Host), &[]).unwrap();
        let packs = runner.packs.clone();
        assert_eq!(packs.addresses().len(), 4);
        for side in [1, 3, 24, 2, 17, 32] {
            runner.switch(program(side, Preset::Host), &[]).unwrap();
            assert_eq!(runner.packs.addresses(), packs.addresses(), "{side}");
        }
    }

    #[test]
    fn forms_do_not_pile_up() {
        let mut runner = runner(program(16, Preset::Mk2));
        for side in 1..8 {
            runner.switch(program(side, Preset::Mk2), &[]).unwrap();
            runner.write(2, crate::generate(DType::F32, &[5, 7], || 2.0).unwrap()).unwrap();
            assert!(runner.packs.addresses().len() <= 5);
        }
    }
}
