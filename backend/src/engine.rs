//! The one place where the host and the chips are told apart.

use crate::{
    error::Error,
    geometry::Peer,
    host::{self, HostComputer},
    program::{self, Executable, Fault, Program},
    run::{Fast, Literal, Machine},
    split::Request,
    target::{Chip, Target},
    tiles::{self, TileComputer},
};

/// What makes programs for a kind of target, and runs them. All share fusion and the kernels.
pub(crate) trait Engine {
    /// The program may not fit the target.
    fn lower(&self, request: &Request) -> Result<Executable, Error>;

    /// Every fault of a program that fits.
    fn verify(&self, program: &Program) -> Vec<Fault>;

    /// Sets aside the memory, which if `literal` is laid out as the program says.
    fn start(&self, program: &Program, peer: Peer, literal: bool) -> Result<Machine, Error>;
}

pub(crate) fn engine_of(target: &Target) -> &dyn Engine {
    target.chip().map_or(&Host, |chip| chip)
}

struct Host;

impl Engine for Host {
    fn lower(&self, request: &Request) -> Result<Executable, Error> {
        let program = host::lower(request.graph, request.target, request.precision);
        Ok(Executable::of_one(Program { batch_loop: request.batch_loop.clone(), ..program }))
    }

    fn verify(&self, program: &Program) -> Vec<Fault> {
        program::verify(program)
    }

    fn start(&self, program: &Program, peer: Peer, _literal: bool) -> Result<Machine, Error> {
        Fast::new(program, peer, Box::<HostComputer>::default()).map(Machine::Fast)
    }
}

impl Engine for Chip {
    fn lower(&self, request: &Request) -> Result<Executable, Error> {
        tiles::lower(self, request)
    }

    fn verify(&self, program: &Program) -> Vec<Fault> {
        tiles::verify(program)
    }

    fn start(&self, program: &Program, peer: Peer, literal: bool) -> Result<Machine, Error> {
        if literal {
            return Literal::new(program, peer).map(Machine::Literal);
        }
        Fast::new(program, peer, Box::<TileComputer>::default()).map(Machine::Fast)
    }
}
