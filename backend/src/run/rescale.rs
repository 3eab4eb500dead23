//! Runs a batch again, with a smaller loss scale, when its gradients overflow.

use super::{
    Machine, Packs,
    batch::{Batch, Streamed},
};
use crate::{
    Error,
    ops::Data,
    program::{BufferId, Home, Program},
};
use tilewright_ir::{BadValue, HostTensor, primitive::Culprit, training::MIN_LOSS_SCALE};

impl Machine {
    /// A failed batch commits nothing, so it can be tried again. If no scale helps, the first stays.
    pub(super) fn run_rescaling(
        &mut self,
        program: &Program,
        batch: Batch,
    ) -> Result<Streamed, Error> {
        let mut outcome = self.run_batch(program, batch);
        let overflowed = |it: &Result<_, _>| {
            matches!(it, Err(Error::BadValue { fault: BadValue::NotFinite(Culprit::Gradient), .. }))
        };
        let Some(position) = program.batch_loop.loss_scale.filter(|_| overflowed(&outcome)) else {
            return outcome;
        };
        let first: f32 = self.read(program, buffer_of(program, position))?.to_vec()?[0];
        let mut scale = first;
        while overflowed(&outcome) && scale > MIN_LOSS_SCALE {
            scale = (scale / 2.0).max(MIN_LOSS_SCALE);
            self.write(program, &mut Packs::default(), position, &HostTensor::from(scale))?;
            outcome = self.run_batch(program, batch);
        }
        if outcome.is_err() {
            self.write(program, &mut Packs::default(), position, &first.into())?;
        }
        outcome
    }
}

fn buffer_of(program: &Program, parameter: usize) -> BufferId {
    let holds = |home: &Home| match home {
        Home::Resident { load, .. } => matches!(load.data, Data::Parameter(at) if at == parameter),
        Home::Temporary { .. } => false,
    };
    let found = program.buffers().find(|(_, buffer)| holds(&buffer.home));
    found.expect("a parameter that is updated has a buffer").0
}
