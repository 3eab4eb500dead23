//! Runs a batch again, with a smaller loss scale, when its gradients overflow.

use super::{
    Packs, System,
    batch::{Arrivals, Batch},
};
use crate::{Error, program::Executable};
use tilewright_ir::{BadValue, primitive::Culprit, training::MIN_LOSS_SCALE};

impl System {
    /// A failed batch commits nothing, so it can be tried again. If no scale helps, the first stays.
    pub(super) fn run_rescaling(
        &mut self,
        executable: &Executable,
        batch: Batch,
        arrivals: &mut [Arrivals],
    ) -> Result<(), Error> {
        // For each scale that was lowered: whose it is, its position, its first value and its last.
        let mut lowered: Vec<(Culprit, usize, [f32; 2])> = Vec::new();
        let outcome = loop {
            let outcome = self.run_batch(executable, batch, arrivals);
            let Err(Error::BadValue { fault: BadValue::NotFinite(culprit), .. }) = outcome else {
                break outcome;
            };
            let Some(&(_, position)) =
                executable.batch_loop().loss_scales.iter().find(|it| it.0 == culprit)
            else {
                break outcome;
            };
            let at = executable.updated()[position].expect("a loss scale is updated");
            let scale: f32 = self.read(executable, at)?.to_vec()?[0];
            if scale <= MIN_LOSS_SCALE {
                break outcome;
            }
            let half = (scale / 2.0).max(MIN_LOSS_SCALE);
            match lowered.iter_mut().find(|it| it.0 == culprit) {
                Some((.., [_, last])) => *last = half,
                None => lowered.push((culprit, position, [scale, half])),
            }
            self.write(executable, &mut Packs::default(), position, &half.into())?;
        };
        for (culprit, position, [first, last]) in lowered {
            // A watched gradient passes at the least scale, whether or not that mended it.
            if outcome.is_err() || (culprit, last) == (Culprit::Watched, MIN_LOSS_SCALE) {
                self.write(executable, &mut Packs::default(), position, &first.into())?;
            }
        }
        outcome
    }
}
