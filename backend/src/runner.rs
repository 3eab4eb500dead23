//! A program, loaded with its parameters.

use crate::{
    engine::engine_of,
    error::Error,
    ops::Data,
    program::{BufferId, Program},
    run::{Handover, Machine, Packs},
};
use std::{collections::HashMap, sync::Arc};
use tilewright_ir::HostTensor;

/// Runs a program on the current rayon pool, and keeps its parameters from run to run. A parameter
/// goes by its position among those of the program's graph.
pub struct Runner {
    program: Arc<Program>,
    machine: Machine,
    packs: Packs,
    literal: bool,
    /// What each parameter was last loaded with.
    loaded: Vec<HostTensor>,
    /// For each parameter, where it is if the program updates it.
    updated: Vec<Option<BufferId>>,
}

impl Runner {
    /// Loads a program that fits its target. A `literal` runner gives each tile its real memory.
    pub fn new(
        program: Arc<Program>,
        parameters: Vec<HostTensor>,
        literal: bool,
    ) -> Result<Self, Error> {
        Self::load(program, parameters, literal, Packs::default())
    }

    fn load(
        program: Arc<Program>,
        loaded: Vec<HostTensor>,
        literal: bool,
        mut packs: Packs,
    ) -> Result<Self, Error> {
        let mut machine = engine_of(&program.target).start(&program, literal)?;
        machine.load(&program, &mut packs, |data| match data {
            Data::Parameter(position) => Some(&loaded[*position]),
            Data::Constant(values) => Some(values),
        })?;
        packs.trim(&loaded);
        Ok(Self { updated: updated(&program), program, machine, packs, loaded, literal })
    }

    /// A runner with a copy of the parameters that the program updates. It shares the others, in
    /// their packed forms too.
    pub fn fork(&self) -> Result<Self, Error> {
        let (program, packs) = (&self.program, self.packs.offer());
        let mut fork = Self::load(program.clone(), self.loaded.clone(), self.literal, packs)?;
        let updated = self.updated.iter().flatten();
        let handovers: Vec<_> = updated.map(|&it| Handover { from: it, to: it }).collect();
        fork.machine.copy_from(program, (&self.machine, program), &handovers)?;
        Ok(fork)
    }

    /// Goes on with another program. Its last parameters are the `fresh` ones, and those before
    /// them are the present program's, with their values. After an error nothing has changed.
    pub fn switch(&mut self, program: Arc<Program>, fresh: &[HostTensor]) -> Result<(), Error> {
        let (kept, updated) = (program.graph.parameters().len() - fresh.len(), updated(&program));
        let (mut loaded, mut handovers) = ([&self.loaded[..kept], fresh].concat(), Vec::new());
        for position in 0..kept {
            match (self.updated[position], updated[position]) {
                (Some(from), Some(to)) => handovers.push(Handover { from, to }),
                (Some(_), None) => loaded[position] = self.read(position)?,
                (None, _) => {}
            }
        }
        let mut next = Self::load(program, loaded, self.literal, self.packs.offer())?;
        next.machine.move_from(&next.program, (&mut self.machine, &self.program), &handovers)?;
        *self = next;
        Ok(())
    }

    /// Runs the batch loop. The inputs are in the graph's order, and so are the outputs. The
    /// failure of a batch comes as [`Error::Batch`].
    pub fn run(&mut self, inputs: &[HostTensor]) -> Result<Vec<HostTensor>, Error> {
        self.machine.run(&self.program, inputs)
    }

    /// The present value of a parameter.
    pub fn read(&self, position: usize) -> Result<HostTensor, Error> {
        match self.updated[position] {
            Some(buffer) => self.machine.read(&self.program, buffer),
            None => Ok(self.loaded[position].clone()),
        }
    }

    /// Gives a parameter new values, of its type and shape.
    pub fn write(&mut self, position: usize, values: HostTensor) -> Result<(), Error> {
        self.packs.forget(&self.loaded[position]);
        self.machine.write(&self.program, &mut self.packs, position, &values)?;
        self.loaded[position] = values;
        Ok(())
    }
}

fn updated(program: &Program) -> Vec<Option<BufferId>> {
    let buffers: HashMap<_, _> = program.updated().map(|it| (program[it].node, it)).collect();
    program.graph.parameters().iter().map(|it| buffers.get(&it.node).copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BatchLoop, Partials, Preset, Target, compile};
    use tilewright_ir::{Bindings, Builder, DType, Dim, Sliding, validate};

    /// A convolution of an image of this side, a linear layer, and a sum with a transposed weight.
    fn program(side: usize, preset: Preset) -> Arc<Program> {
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
        compile(&graph, BatchLoop::once(2), &Target::of(preset), Partials::F32).unwrap().0.into()
    }

    fn runner(program: Arc<Program>) -> Runner {
        let shapes = program.graph.parameters().iter().map(|it| &program.graph[it.node].shape);
        let ones = shapes.map(|shape| crate::generate(DType::F32, shape, || 1.0).unwrap());
        Runner::new(program.clone(), ones.collect(), false).unwrap()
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
