//! The outermost repeat of a program, which takes its steps once for each batch.

use tilewright_ir::{primitive::Culprit, region::MAX_TURNS};

/// How often a program's steps repeat, and in which turns each output streams.
#[derive(Clone, Debug)]
pub struct BatchLoop {
    /// At least 1.
    pub batches: usize,
    /// One for each of the graph's outputs.
    pub deliveries: Vec<Delivery>,
    /// For gradients that are scaled, the position of the parameter that is halved, for the batch to
    /// run again, if they overflow.
    pub loss_scales: Vec<(Culprit, usize)>,
    /// How many turns the `while` loops of one batch may take together.
    pub max_turns: usize,
}

/// When an output crosses the host link.
#[derive(Clone, Copy, Debug)]
pub enum Delivery {
    /// In the last batch.
    Last,
    /// In the last batch of each period. The host stacks the values along a new leading axis.
    Every(usize),
}

impl BatchLoop {
    /// One batch, which gives every output.
    pub fn once(outputs: usize) -> Self {
        Self {
            batches: 1,
            deliveries: vec![Delivery::Last; outputs],
            loss_scales: Vec::new(),
            max_turns: MAX_TURNS,
        }
    }

    fn period(&self, output: usize) -> usize {
        match self.deliveries[output] {
            Delivery::Last => self.batches,
            Delivery::Every(period) => period,
        }
    }

    /// Whether an output streams in a batch, counted from 0.
    pub(crate) fn streams(&self, output: usize, batch: usize) -> bool {
        (batch + 1).is_multiple_of(self.period(output))
    }

    /// In how many batches an output streams.
    pub(crate) fn stream_count(&self, output: usize) -> usize {
        self.batches / self.period(output)
    }
}
