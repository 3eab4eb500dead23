//! The host's end of the streams, while the batch loop turns.

use crate::{
    Error,
    bridge::{allocate, to_host},
    program::{BatchLoop, Delivery, Program},
};
use tilewright_ir::HostTensor;
use tilewright_kernels::Buffer;

/// One turn of the batch loop.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    /// Counted from 0.
    pub index: usize,
    pub batch_loop: &'a BatchLoop,
    /// Those of all batches, in the graph's order.
    pub inputs: &'a [HostTensor],
}

impl Batch<'_> {
    /// This batch's part of an input.
    pub fn input(&self, input: usize) -> &[u8] {
        let bytes = self.inputs[input].as_bytes();
        let len = bytes.len() / self.batch_loop.batches;
        &bytes[self.index * len..][..len]
    }

    pub fn streams(&self, output: usize) -> bool {
        self.batch_loop.streams(output, self.index)
    }
}

/// The values that one batch streamed, each with its output's position.
pub(super) type Streamed = Vec<(usize, HostTensor)>;

/// What the host has of one output.
pub(super) enum Arrivals {
    Last(Option<HostTensor>),
    Stack { bytes: Buffer, filled: usize },
}

impl Arrivals {
    /// Sets the memory aside, so that nothing can fail once a batch has committed.
    pub fn new(program: &Program, output: usize) -> Result<Self, Error> {
        let Delivery::Every(_) = program.batch_loop.deliveries[output] else {
            return Ok(Self::Last(None));
        };
        let node = &program.graph[program.graph.outputs()[output].node];
        let each = node.shape.iter().product::<usize>() * node.dtype.size();
        let bytes = allocate(each.saturating_mul(program.batch_loop.stream_count(output)))?;
        Ok(Self::Stack { bytes, filled: 0 })
    }

    pub fn receive(&mut self, values: HostTensor) {
        match self {
            Self::Last(last) => *last = Some(values),
            Self::Stack { bytes, filled } => {
                let values = values.as_bytes();
                bytes[*filled..][..values.len()].copy_from_slice(values);
                *filled += values.len();
            }
        }
    }

    pub fn finish(self, program: &Program, output: usize) -> Result<HostTensor, Error> {
        match self {
            Self::Last(last) => Ok(last.expect("every output streams in the last batch")),
            Self::Stack { bytes, .. } => {
                let node = &program.graph[program.graph.outputs()[output].node];
                let count = program.batch_loop.stream_count(output);
                to_host(node.dtype, &[&[count], &node.shape[..]].concat(), bytes)
            }
        }
    }
}
