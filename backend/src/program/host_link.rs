//! What a run costs on the host's side: its fixed overhead, and the transfers that compute hides.

use super::{Assumed, Program, Step, timing};
use crate::cost;

/// While one batch is computed, the I/O tiles send the outputs of the one before and receive the
/// inputs of the next, as far as they have room.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HostLink {
    /// The cycles that the host adds to a run.
    pub overhead: u64,
    /// What the I/O tiles hold of one batch.
    pub buffered_bytes: usize,
    /// What they have no room for.
    pub unbuffered_bytes: usize,
    /// The share of the link's cycles that pass during the compute of another batch.
    hidden_share: f64,
    /// The link's cycles in the average batch, or micro-batch of all replicas.
    cycles_per_batch: f64,
}

impl HostLink {
    pub fn of(program: &Program, assumed: &Assumed) -> Self {
        let Some(chip) = program.target.chip() else { return Self::default() };
        let overhead = (chip.host_seconds_per_run * chip.clock_hz).ceil() as u64;
        if chip.io_tiles == 0 {
            return Self { overhead, ..Self::default() };
        }
        let (mut bytes, mut cycles) = (0_usize, 0.0);
        for (step, &times) in program.steps.iter().zip(&assumed.times) {
            let streamed = timing::streamed_bytes(program, step);
            bytes = bytes.saturating_add(streamed);
            cycles += cost::host_link(chip, streamed) * (times * program.batches_of(step)) as f64;
        }
        let buffered_bytes = bytes.min(chip.io_tiles * chip.usable_bytes());
        let busy = (timing::total_cycles(program) as f64 - cycles).max(0.0);
        Self {
            overhead,
            buffered_bytes,
            unbuffered_bytes: bytes - buffered_bytes,
            hidden_share: f64::min(buffered_bytes as f64 / bytes.max(1) as f64, busy / cycles),
            cycles_per_batch: cycles / turns(program),
        }
    }

    /// The cycles that compute hides of a step that is taken so many times in a run. One batch's
    /// worth has nothing to hide behind: the first inputs and the last outputs.
    pub fn hidden(&self, program: &Program, step: &Step, times: usize) -> u64 {
        let bytes = timing::streamed_bytes(program, step);
        let once = program.target.chip().map_or(0.0, |chip| cost::host_link(chip, bytes));
        let overlapping = 1.0 - 1.0 / turns(program);
        (once * times as f64 * overlapping * self.hidden_share) as u64
    }

    /// The cycles of a run that pass during the runs before and after it, if there are any.
    pub fn hidden_between_runs(&self) -> f64 {
        self.cycles_per_batch * self.hidden_share
    }
}

/// The micro-batches that follow each other in a run.
fn turns(program: &Program) -> f64 {
    (program.batch_loop.batches * program.batch_loop.accumulation()) as f64
}
