//! The one place where the host and the chips are told apart.

use crate::{
    error::Error,
    host::{self, HostComputer},
    program::{self, Fault, Program},
    run::{Fast, Literal, Machine},
    store::Precision,
    target::{Chip, Target},
    tiles::{self, TileComputer},
};
use std::sync::Arc;
use tilewright_ir::ValidGraph;

/// What makes programs for a kind of target, and runs them. All share fusion and the kernels.
pub(crate) trait Engine {
    /// The program may not fit the target.
    fn lower(&self, graph: &Arc<ValidGraph>, target: &Target, precision: &Precision) -> Program;

    /// Every fault of a program that fits.
    fn verify(&self, program: &Program) -> Vec<Fault>;

    /// Sets aside the memory, which if `literal` is laid out as the program says.
    fn start(&self, program: &Program, literal: bool) -> Result<Machine, Error>;
}

pub(crate) fn engine_of(target: &Target) -> &dyn Engine {
    target.chip().map_or(&Host, |chip| chip)
}

struct Host;

impl Engine for Host {
    fn lower(&self, graph: &Arc<ValidGraph>, target: &Target, precision: &Precision) -> Program {
        host::lower(graph, target, precision)
    }

    fn verify(&self, program: &Program) -> Vec<Fault> {
        program::verify(program)
    }

    fn start(&self, program: &Program, _literal: bool) -> Result<Machine, Error> {
        Fast::new(program, Box::<HostComputer>::default()).map(Machine::Fast)
    }
}

impl Engine for Chip {
    fn lower(&self, graph: &Arc<ValidGraph>, target: &Target, precision: &Precision) -> Program {
        tiles::lower(self, graph, target, precision)
    }

    fn verify(&self, program: &Program) -> Vec<Fault> {
        tiles::verify(program)
    }

    fn start(&self, program: &Program, literal: bool) -> Result<Machine, Error> {
        if literal {
            return Literal::new(program).map(Machine::Literal);
        }
        Fast::new(program, Box::<TileComputer>::default()).map(Machine::Fast)
    }
}
