//! The outermost repeat of a program, which takes its steps once for each batch.

use tilewright_ir::{primitive::Culprit, region::MAX_TURNS};

/// How often a program's steps repeat, and in which turns each output streams.
#[derive(Clone, Debug)]
pub struct BatchLoop {
    /// At least 1.
    pub batches: usize,
    /// The micro-batches that each replica takes in a batch, if they have an axis.
    pub accumulation: Option<usize>,
    /// The copies of the model that take a batch together, if they have an axis.
    pub replicas: Option<usize>,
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
    /// In the last micro-batch of the last batch.
    Last,
    /// In each micro-batch of the last batch of each period. The host stacks the values.
    Every(usize),
}

/// What one pass through a graph works on. Each is counted from 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MicroBatch {
    pub batch: usize,
    /// Among those that its replica accumulates.
    pub turn: usize,
    pub replica: usize,
}

impl BatchLoop {
    /// One batch, which gives every output.
    pub fn once(outputs: usize) -> Self {
        Self {
            batches: 1,
            accumulation: None,
            replicas: None,
            deliveries: vec![Delivery::Last; outputs],
            loss_scales: Vec::new(),
            max_turns: MAX_TURNS,
        }
    }

    pub(crate) fn accumulation(&self) -> usize {
        self.accumulation.unwrap_or(1)
    }

    pub(crate) fn replicas(&self) -> usize {
        self.replicas.unwrap_or(1)
    }

    /// Those of a run, on all replicas.
    pub(crate) fn micro_batches(&self) -> usize {
        self.batches * self.accumulation() * self.replicas()
    }

    /// The axes that an output has before its own.
    pub(crate) fn leading_axes(&self, output: usize) -> Vec<usize> {
        let axes = match self.deliveries[output] {
            Delivery::Last => [None, None, self.replicas],
            Delivery::Every(_) => {
                [Some(self.stream_count(output)), self.accumulation, self.replicas]
            }
        };
        axes.into_iter().flatten().collect()
    }

    /// Where along those a micro-batch's values go, if it streams them.
    pub(crate) fn row_of(&self, output: usize, micro_batch: MicroBatch) -> Option<usize> {
        let (MicroBatch { batch, turn, replica }, period) = (micro_batch, self.period(output));
        match self.deliveries[output] {
            _ if !(batch + 1).is_multiple_of(period) => None,
            Delivery::Last => (turn + 1 == self.accumulation()).then_some(replica),
            Delivery::Every(_) => {
                Some(self.position(MicroBatch { batch: batch / period, ..micro_batch }))
            }
        }
    }

    /// Among those of the inputs.
    pub(crate) fn position(&self, MicroBatch { batch, turn, replica }: MicroBatch) -> usize {
        (batch * self.accumulation() + turn) * self.replicas() + replica
    }

    fn period(&self, output: usize) -> usize {
        match self.deliveries[output] {
            Delivery::Last => self.batches,
            Delivery::Every(period) => period,
        }
    }

    /// In how many batches an output streams.
    pub(crate) fn stream_count(&self, output: usize) -> usize {
        self.batches / self.period(output)
    }
}
