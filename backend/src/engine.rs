//! A program, loaded with its parameters.

use crate::{
    error::Error,
    ops::Data,
    program::{BufferId, Program},
    run::Machine,
};
use std::{collections::HashMap, sync::Arc};
use tilewright_ir::HostTensor;

/// Runs a program on the current rayon pool, and keeps its parameters from run to run. A parameter
/// goes by its position among those of the program's graph.
pub struct Engine {
    program: Arc<Program>,
    machine: Machine,
    /// What each parameter was last loaded with.
    loaded: Vec<HostTensor>,
    /// For each parameter, where it is if the program updates it.
    updated: Vec<Option<BufferId>>,
}

impl Engine {
    /// Loads a program that fits its target. A `literal` engine gives each tile its real memory.
    pub fn new(
        program: Arc<Program>,
        parameters: Vec<HostTensor>,
        literal: bool,
    ) -> Result<Self, Error> {
        let mut machine = Machine::new(&program, literal)?;
        machine.load(&program, |data| match data {
            Data::Parameter(position) => Some(&parameters[*position]),
            Data::Constant(values) => Some(values),
        })?;
        Ok(Self { updated: updated(&program), program, machine, loaded: parameters })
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
        self.machine.write(&self.program, position, &values)?;
        self.loaded[position] = values;
        Ok(())
    }
}

fn updated(program: &Program) -> Vec<Option<BufferId>> {
    let buffers: HashMap<_, _> = program.updated().map(|it| (program[it].node, it)).collect();
    program.graph.parameters().iter().map(|it| buffers.get(&it.node).copied()).collect()
}
