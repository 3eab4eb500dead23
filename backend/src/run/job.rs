//! One compute step, with the tensors that it reads.

use crate::{
    bridge::{crop, seen},
    geometry::{Peer, Region, View},
    ops::{Cell, Kernel, Operands},
    program::{Compute, Program},
    run::{
        vertex::{Call, Vertex},
        weights::{Packed, packed_operand},
    },
};
use tilewright_kernels::{self as kernels, Threads};

pub(crate) struct Job<'a> {
    pub program: &'a Program,
    pub compute: &'a Compute,
    pub vertex: &'a Vertex,
    /// For each read, the bytes of its tensor.
    pub sources: &'a [&'a [u8]],
    /// For each read, its whole view. It is empty if the tensor is packed, or is being written.
    pub views: Operands<'a>,
    pub packed: Option<&'a Packed>,
    peer: Peer,
}

impl<'a> Job<'a> {
    pub fn new(
        program: &'a Program,
        compute: &'a Compute,
        vertex: &'a Vertex,
        sources: &'a [&'a [u8]],
        packed: Option<&'a Packed>,
        peer: Peer,
    ) -> Self {
        let work = &compute.work;
        let views = work.reads.iter().zip(sources).enumerate().map(|(position, (read, bytes))| {
            match (position, &work.kernel) {
                (0, Kernel::Merge(_)) => seen(read.dtype, bytes, &View::dense(work.shape())),
                _ if (packed.is_some() && position == packed_operand(work))
                    || compute.operands[position] == compute.result =>
                {
                    seen(read.dtype, &[], &View::dense(&[0]))
                }
                _ => seen(read.dtype, bytes, &read.view_on(peer)),
            }
        });
        Self { program, compute, vertex, sources, views: views.collect(), packed, peer }
    }

    /// What the program delivers to a cell of the operand at this position.
    #[inline]
    pub fn operand(&self, position: usize, cell: &Region) -> kernels::View<'a> {
        let (work, view) = (&self.compute.work, &self.views[position]);
        let ranges = work.reads[position].ranges(cell);
        match (position, self.packed) {
            // The partial results were joined as they were made.
            (0, _) if matches!(work.kernel, Kernel::Merge(_)) => crop(view, ranges.skip(1)),
            (1, Some(Packed::Blocks(blocks, bytes))) => blocks.region(view.ty(), bytes, ranges),
            (_, Some(_)) if position == packed_operand(work) => *view,
            _ => crop(view, ranges),
        }
    }

    pub fn operands(&self, cell: &Region) -> Operands<'_> {
        (0..self.views.len()).map(|position| self.operand(position, cell)).collect()
    }

    /// A call of the vertex for one cell, on one thread.
    pub fn call<'c>(&'c self, region: &'c Region, operands: &'c [kernels::View<'c>]) -> Call<'c> {
        let Self { program, compute, .. } = *self;
        let cell = Cell {
            work: &compute.work,
            region,
            operands,
            threads: Threads::One,
            accumulate: false,
            peer: self.peer,
        };
        Call { program, compute, cell }
    }
}
