//! Attention to one block of the keys.
//!
//! For each query it gives a row of `f32`: the mix of the block's values, the largest score, and the
//! sum of `exp(score - largest)`. Those two say how much the mix weighs beside that of another block.

use super::{Cell, Kernel, Merge, Real, Share};
use crate::{
    bridge::ty,
    geometry::{DEPTH, Dims, Read, Span, View, unravel, volume},
    ops::{Argument, Function, Stage, Work},
};
use std::cell::RefCell;
use tilewright_ir::{
    DType::{self, F32},
    primitive::{BinaryOp, Reach},
};
use tilewright_kernels::{self as kernels, Buffer, Layout, Partials, ReduceOp, Threads, Type};

/// The elements of a row after the mix.
pub(crate) const TALLIES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attending {
    pub scale: Real,
    pub reach: Reach,
    /// The type in which both products are summed.
    pub sums: DType,
}

thread_local!(static SCRATCH: RefCell<[Buffer; 7]> = RefCell::default());

impl Attending {
    /// What a tile does for a cell, as works of their own.
    pub(super) fn steps(self, share: &Share) -> Vec<Work> {
        let (work, cell) = (share.work, share.partition);
        let (dtype, last) = (work.reads[0].dtype, work.space.len() - 1);
        let (depth, width) = (work.reads[0].view.shape[last - 1], work.space[last] - TALLIES);
        // Heads that share their keys are just more queries.
        let (keys, heads) = (cell.cell_depth, share.read(1) / (depth * cell.cell_depth));
        let queries = share.results() / work.space[last] / heads;
        let step = |kernel, dtype, space: [usize; 4], operands: &[[usize; 3]]| {
            let read = |axes: &[usize; 3]| Read {
                dtype,
                view: View::dense(&axes.map(|axis| space[axis])),
                spans: axes.iter().copied().map(Span::Follow).collect(),
                is_computed: false,
                shift: None,
            };
            let (reads, space) = (operands.iter().map(read).collect(), space[..].into());
            Work {
                kernel,
                space,
                reads,
                arity: operands.len(),
                dtype,
                stages: Vec::new(),
                cut: None,
            }
        };
        let product = |depth, columns| {
            let operands = [[1, 2, DEPTH], [1, DEPTH, 3]];
            step(Kernel::MatMul(self.sums), dtype, [depth, heads, queries, columns], &operands)
        };
        let mut scores = product(depth, keys);
        let stage = |op| Stage {
            function: Function::Binary(op),
            arguments: [Argument::Running; 2][..].into(),
            dtype,
        };
        let is_masked = self.reach != Reach::All || work.arity > 3;
        scores.stages.push(stage(BinaryOp::Mul));
        scores.stages.extend(is_masked.then(|| stage(BinaryOp::Add)));
        let weights = step(Kernel::Softmax(2), dtype, [1, heads, queries, keys], &[[1, 2, 3]]);
        let merge = Kernel::Merge(Merge::Weighted(width));
        let earlier = step(merge, F32, [2, heads * queries, 1, width], &[[DEPTH, 1, 3]]);
        let steps = [scores, weights, product(keys, width)].into_iter();
        steps.chain((cell.rounds > 1).then_some(earlier)).collect()
    }
}

impl Cell<'_> {
    /// The operands are the queries, the transposed keys, the values, and perhaps a bias or lengths.
    pub(super) fn attend(&self, attending: Attending, operands: &[kernels::View], out: &mut [u8]) {
        let (query, key, value, last) =
            (&operands[0], &operands[1], &operands[2], self.shape().len() - 1);
        let (keys, width) = (self.region.shape[DEPTH], value.shape()[last]);
        let with_columns = |columns: usize| -> Dims {
            self.shape()[..last].iter().copied().chain([columns]).collect()
        };
        let (shape, rows) = (with_columns(keys), volume(&self.shape()[..last]));
        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        SCRATCH.with_borrow_mut(|[scores, weights, mixes, values, narrow, sums, tallies]| {
            let query = repeated(query, &with_columns(query.shape()[last]));
            let scores = product([&query, key], attending.sums, &shape, sums, scores);
            self.adjust(attending, operands.get(3), bytemuck::cast_slice_mut(scores), weights);

            let (scores, weights) = (floats(scores, &shape), weights.room(4 * rows * keys));
            kernels::softmax(&scores, last, weights, Threads::One);
            let (largest, heaviest) = tallies.room(8 * rows).split_at_mut(4 * rows);
            for (of, out) in [(&scores, &mut *largest), (&floats(weights, &shape), heaviest)] {
                kernels::reduce(ReduceOp::Max, of, &[last], Type::F32, out, Threads::One);
            }
            let (largest, heaviest) =
                bytemuck::cast_slice::<_, f32>(&tallies[..8 * rows]).split_at(rows);
            // The softmax of a query that sees none of these keys is NaN.
            let of_queries = weights.chunks_mut(4 * keys).zip(largest);
            of_queries.filter(|it| *it.1 == f32::NEG_INFINITY).for_each(|it| it.0.fill(0));

            let weights = converted(&floats(weights, &shape), value.ty(), narrow);
            let values = self.filled(value, operands.get(3), attending.reach, values);
            let mixes =
                product([&weights, &values], attending.sums, &with_columns(width), sums, mixes);
            let mixes = bytemuck::cast_slice::<_, f32>(mixes).chunks(width);
            for (row, (out, mix)) in out.chunks_mut(width + TALLIES).zip(mixes).enumerate() {
                // The largest score has a power of 1.
                let sum =
                    if largest[row] == f32::NEG_INFINITY { 0.0 } else { heaviest[row].recip() };
                out[..width].copy_from_slice(mix);
                out[width..].copy_from_slice(&[largest[row], sum]);
            }
        });
    }

    /// Scales the scores, and adds the bias or hides the keys that are out of reach.
    fn adjust(
        &self,
        Attending { scale, reach, .. }: Attending,
        extra: Option<&kernels::View>,
        scores: &mut [f32],
        spare: &mut Buffer,
    ) {
        let (last, keys, scale) =
            (self.shape().len() - 1, self.region.shape[DEPTH], scale.get() as f32);
        scores.iter_mut().for_each(|score| *score *= scale);
        if reach == Reach::All {
            let Some(bias) = extra else { return };
            let (shape, bytes) =
                ([&self.shape()[..last], &[keys]].concat(), spare.room(4 * scores.len()));
            kernels::cast(&repeated(bias, &shape), Type::F32, bytes, Threads::One);
            let bias: &[f32] = bytemuck::cast_slice(bytes);
            return scores.iter_mut().zip(bias).for_each(|(score, bias)| *score += bias);
        }
        let (lengths, per_sequence) = (extra.map(lengths), scores.len() / keys / self.shape()[0]);
        for (row, scores) in scores.chunks_mut(keys).enumerate() {
            let query = self.region.start[last] + row % self.shape()[last - 1];
            let length =
                lengths.as_ref().map_or(self.work.space[DEPTH], |it| it[row / per_sequence]);
            let seen = (length + query + 1).saturating_sub(self.work.space[last]).max(1);
            let hidden = &mut scores[seen.saturating_sub(self.region.start[DEPTH]).min(keys)..];
            match reach {
                Reach::Filled => hidden.fill(f32::NEG_INFINITY),
                Reach::All | Reach::Causal => {
                    hidden.iter_mut().for_each(|it| *it += f32::NEG_INFINITY)
                }
            }
        }
    }

    /// The values, densely. Those beyond the length of their sequence may be NaN, and become zeros.
    fn filled<'b>(
        &self,
        values: &kernels::View,
        extra: Option<&kernels::View>,
        reach: Reach,
        room: &'b mut Buffer,
    ) -> kernels::View<'b> {
        let lengths = extra.filter(|_| reach == Reach::Filled).map(lengths);
        let (mut shape, size) = (Dims::from_slice(values.shape()), values.ty().size());
        shape[0] = lengths.as_ref().map_or(shape[0], Vec::len);
        let (bytes, last) = (room.room(volume(&shape) * size), shape.len() - 1);
        kernels::copy(&repeated(values, &shape), bytes, Threads::One);
        if let Some(lengths) = lengths {
            for (head, values) in bytes.chunks_mut(volume(&shape[last - 1..]) * size).enumerate() {
                let length = lengths[unravel(head, &shape[..last - 1])[0]];
                let filled = length.saturating_sub(self.region.start[DEPTH]).min(shape[last - 1]);
                values[filled * shape[last] * size..].fill(0);
            }
        }
        kernels::View::dense(values.ty(), bytes, &shape)
    }
}

/// Joins the rows of one more block of keys to those of the blocks before it.
pub(crate) fn weigh_in(width: usize, part: &[f32], total: &mut [f32]) {
    for (total, part) in total.chunks_mut(width + TALLIES).zip(part.chunks(width + TALLIES)) {
        let largest = total[width].max(part[width]);
        let weight = |row: &[f32]| match row[width] {
            score if score == largest => row[width + 1],
            score => row[width + 1] * (score - largest).exp(),
        };
        let (own, other) = (weight(total), weight(part));
        let sum = own + other;
        let [own, other] = [own, other].map(|weight| if sum == 0.0 { 0.0 } else { weight / sum });
        total[..width].iter_mut().zip(part).for_each(|(it, part)| *it = *it * own + part * other);
        total[width..].copy_from_slice(&[largest, sum]);
    }
}

/// The product of this shape as `f32`, in `room`. Narrower sums pass through `spare`.
fn product<'b>(
    [a, b]: [&kernels::View; 2],
    sums: DType,
    shape: &[usize],
    spare: &mut Buffer,
    room: &'b mut Buffer,
) -> &'b mut [u8] {
    let (partials, out) =
        (Partials { ty: ty(sums), accumulate: false }, room.room(4 * volume(shape)));
    if sums == F32 {
        kernels::tile_matmul(a, b, partials, out);
    } else {
        let narrow = spare.room(volume(shape) * sums.size());
        kernels::tile_matmul(a, b, partials, narrow);
        kernels::cast(&kernels::View::dense(ty(sums), narrow, shape), Type::F32, out, Threads::One);
    }
    out
}

fn converted<'b>(x: &kernels::View<'b>, to: Type, room: &'b mut Buffer) -> kernels::View<'b> {
    if x.ty() == to {
        return *x;
    }
    let bytes = room.room(x.layout().len() * to.size());
    kernels::cast(x, to, bytes, Threads::One);
    kernels::View::dense(to, bytes, x.shape())
}

fn floats<'b>(bytes: &'b [u8], shape: &[usize]) -> kernels::View<'b> {
    kernels::View::new(Type::F32, bytes, Layout::dense(shape))
}

fn repeated<'b>(x: &kernels::View<'b>, shape: &[usize]) -> kernels::View<'b> {
    x.with_layout(x.layout().broadcast(shape))
}

fn lengths(view: &kernels::View) -> Vec<usize> {
    let mut lengths = vec![0_i64; view.layout().len()];
    kernels::copy(view, bytemuck::cast_slice_mut(&mut lengths), Threads::One);
    lengths.into_iter().map(|length| length.max(0) as usize).collect()
}
