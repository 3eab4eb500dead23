//! The host's end of the streams, while the batch loop turns.

use crate::{
    Error,
    bridge::{allocate, to_host},
    geometry::volume,
    program::{BatchLoop, MicroBatch, Program},
};
use tilewright_ir::HostTensor;
use tilewright_kernels::Buffer;

/// One micro-batch of a run.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub which: MicroBatch,
    pub batch_loop: &'a BatchLoop,
    /// Those of all batches, in the graph's order.
    pub inputs: &'a [HostTensor],
}

impl Batch<'_> {
    /// Its part of an input.
    pub fn input(&self, input: usize) -> &[u8] {
        let bytes = self.inputs[input].as_bytes();
        let len = bytes.len() / self.batch_loop.micro_batches();
        &bytes[self.batch_loop.position(self.which) * len..][..len]
    }

    pub fn at_turn(self, turn: usize) -> Self {
        Self { which: MicroBatch { turn, ..self.which }, ..self }
    }

    pub fn on_replica(self, replica: usize) -> Self {
        Self { which: MicroBatch { replica, ..self.which }, ..self }
    }

    /// Where its values of an output go, if it streams them.
    pub fn row_of(&self, output: usize) -> Option<usize> {
        self.batch_loop.row_of(output, self.which)
    }
}

/// What the host has of one output.
pub(super) enum Arrivals {
    Only(Option<HostTensor>),
    Stack(Buffer),
}

impl Arrivals {
    /// Sets the memory aside, so that nothing can fail once a batch has committed.
    pub fn new(program: &Program, output: usize) -> Result<Self, Error> {
        let axes = program.batch_loop.leading_axes(output);
        if axes.is_empty() {
            return Ok(Self::Only(None));
        }
        let node = &program.graph[program.graph.outputs()[output].node];
        let each = volume(&node.shape) * node.dtype.size();
        Ok(Self::Stack(allocate(each.saturating_mul(volume(&axes)))?))
    }

    pub fn receive(&mut self, row: usize, values: &HostTensor) {
        match self {
            Self::Only(only) => *only = Some(values.clone()),
            Self::Stack(bytes) => {
                let values = values.as_bytes();
                bytes[row * values.len()..][..values.len()].copy_from_slice(values);
            }
        }
    }

    pub fn finish(self, program: &Program, output: usize) -> Result<HostTensor, Error> {
        match self {
            Self::Only(only) => Ok(only.expect("every output streams in the last batch")),
            Self::Stack(bytes) => {
                let node = &program.graph[program.graph.outputs()[output].node];
                let axes = program.batch_loop.leading_axes(output);
                to_host(node.dtype, &[&axes[..], &node.shape].concat(), bytes)
            }
        }
    }
}
