//! How each primitive is computed. Each kernel is declared here once, with the primitives that it
//! is for, how it may be cut, what it costs and how it is called. [`declare`] explains the clauses.

#[macro_use]
mod declare;

mod blocked;
mod cell;
mod facts;
mod records;

pub(crate) use blocked::{Attending, TALLIES, weigh_in};
pub(crate) use cell::{Cell, Operands, merge_axes};
pub(crate) use facts::{Cost, Merge, Overwrites, Real, Share, Split, widened};
pub(crate) use records::{Ranking, record_words};

use super::{
    Function, Translator, Value, Work,
    translate::{abutting, scattering},
    whole, windowed,
};
use crate::{
    bridge,
    geometry::{DEPTH, Dims, Partition, Span, View, volume},
    target::VectorUnit,
};
use Cost::Sweep;
use tilewright_ir::{
    BadValue, DType,
    primitive::{Claim, Extreme, Primitive, Quantized, Reach, ReduceOp},
    valid::Node,
};
use tilewright_kernels::{self as kernels, Coding};

kernels! {
    primitive: |node| &node.primitive;

    // Views, stages and controls.
    without_kernel {
        Primitive::Input | Primitive::Parameter => |t, _, []| t.value(t.fuser.node),
        Primitive::Constant(values) => |t, _, []| t.fuser.constant(values.clone()),
        Primitive::Composite(_) | Primitive::StopGradient => |_, _, [x]| x.clone(),
        Primitive::Reshape => |t, node, [x]| t.fuser.reshape(x, &node.shape),
        Primitive::Permute(order) => |_, _, [x]| x.with_view(x.view.permute(order)),
        Primitive::Broadcast => |_, node, [x]| x.with_view(x.view.broadcast(&node.shape)),
        Primitive::Slice(strides) => |_, node, [x]| x.with_view(x.view.slice(strides, &node.shape)),
        Primitive::Unary(op) => |t, node, all| t.map(Function::Unary(*op), all, node),
        Primitive::Binary(op) => |t, node, all| t.map(Function::Binary(*op), all, node),
        Primitive::Compare(op) => |t, node, all| t.map(Function::Compare(*op), all, node),
        Primitive::Select => |t, node, all| t.map(Function::Select, all, node),
        Primitive::Cast(_) => |t, node, all| t.map(Function::Cast, all, node),
        Primitive::ReadSlice(axis) => |t, node, [x, at]| t.read([x, at], *axis, &node.shape),
        Primitive::WriteSlice(axis) => |t, _, [x, at, part]| t.write([x, at], *axis, part.clone()),
        Primitive::Turn | Primitive::Carried | Primitive::Last | Primitive::Stacked(_) =>
            |_, _, _| unreachable!("its region gives it a value"),
    }

    /// The operand itself, repeated along its axes of length 1.
    Copy {
        split: |_| Split::Anywhere;
        overwrites: Overwrites::Any;
        inboxes: 0;
        // The first stage reads the operand where it is.
        cost: |unit, it| Sweep(if it.work.stages.is_empty() { it.results() } else { 0 }, unit.memory);
        call: |cell, [x], out| cell.repeat(x, out);
    }

    Iota {
        from: Primitive::Iota => |t, node, []| t.op(Kernel::Iota, [], node);
        split: |_| Split::Anywhere;
        inboxes: 0;
        cost: |unit, it| Sweep(it.results(), unit.memory);
        call: |cell, [], out| kernels::iota(cell.first(DEPTH + 1) as i64, out);
    }

    /// Puts each operand where its spans place it, over the first if that is a fill value.
    Assemble(filled: bool) {
        from: Primitive::Concat(axis) => |t, node, parts| {
            t.op(Kernel::Assemble(false), abutting(parts, *axis), node)
        };
        from: Primitive::Pad(paddings) => |t, node, [x, fill]| {
            t.op(Kernel::Assemble(true), [whole(fill), x.padded(paddings)], node)
        };
        split: |_| Split::Anywhere;
        inboxes: 0;
        cost: |unit, it| Sweep(it.results(), unit.memory);
        call: |cell, _, out| cell.assemble(*filled, out);
    }

    /// Over these axes of the operand.
    Reduce(op: ReduceOp, axes: Dims) {
        from: Primitive::Reduce(op, axes) => |t, _, [x]| t.fuser.reduce(*op, x, axes);
        split: |work| Split::Depth(Merge::Reduce(*op), match op {
            ReduceOp::Sum | ReduceOp::Prod => widened(work.dtype),
            ReduceOp::Max | ReduceOp::Min => work.dtype,
        });
        inboxes: 0;
        cost: |unit, it| Sweep(it.read(0), unit.scan());
        call: |cell, [x], out| {
            let (op, to) = (bridge::reduce(*op), bridge::ty(cell.work.dtype));
            kernels::reduce(op, x, axes, to, out, cell.threads)
        };
    }

    /// Joins the partial results along the operand's first axis.
    Merge(merge: Merge) {
        split: |work| match merge {
            Merge::Reduce(_) | Merge::Owner => Split::Anywhere,
            Merge::Weighted(_) => Split::Rows(work.shape().len() - 1),
        };
        overwrites: Overwrites::Any;
        inboxes: 0;
        cost: |unit, it| Sweep(it.read(0), unit.scan());
        call: |_, _, _| unreachable!("an executor merges partial results itself");
    }

    ArgReduce(end: Extreme, axis: usize) {
        from: Primitive::ArgReduce(end, axis) => |t, node, [x]| {
            t.op(Kernel::ArgReduce(*end, *axis), [x.rows(*axis)], node)
        };
        split: |_| Split::Anywhere;
        cost: |unit, it| Sweep(it.read(0), unit.scan() + unit.add);
        call: |cell, [x], out| kernels::arg_reduce(bridge::extreme(*end), x, *axis, out, cell.threads);
    }

    ArgSort(end: Extreme, axis: usize) {
        from: Primitive::ArgSort(end, axis) => |t, node, [x]| {
            t.op(Kernel::ArgSort(*end, *axis), [x.rows(*axis)], node)
        };
        split: |_| Split::Rows(*axis);
        cost: |unit, it| {
            let levels = (it.work.shape()[*axis] as f64).log2().ceil().max(1.0);
            Sweep(it.results() * it.lanes, levels * (unit.add + unit.memory))
        };
        call: |cell, [x], out| kernels::arg_sort(bridge::extreme(*end), x, *axis, out, cell.threads);
    }

    /// `[rows, len]` as `[rows, runs, words]`: the first records of each run of this length.
    SortRuns(ranking: Ranking, run: usize) {
        split: |_| Split::Rows(2);
        inboxes: 0;
        cost: |unit, it| match it.work.shape()[2] / record_words(it.work.reads[0].dtype) {
            1 => Sweep(it.read(0) + it.results() * it.lanes, unit.scan() + unit.add),
            kept => Sweep(
                it.read(0).max(it.results()) * it.lanes,
                (kept as f64).log2() * (unit.add + unit.memory),
            ),
        };
        call: |cell, [x], out| cell.sort_runs(x, *ranking, *run, out);
    }

    /// Merges the sorted runs along the third axis of its operands, whose records have so many words.
    MergeRuns(words: usize) {
        split: |_| Split::Rows(2);
        inboxes: 0;
        cost: |unit, it| {
            let runs = it.work.reads[0].view.shape[2] * it.work.arity;
            let heads = it.results() / it.work.shape()[2] * runs;
            Sweep((heads + it.results() * runs.ilog2() as usize) * it.lanes, unit.add + unit.memory)
        };
        call: |cell, runs, out| cell.merge_runs(runs, *words, out);
    }

    CumSum(axis: usize) {
        from: Primitive::CumSum(axis) => |t, node, [x]| {
            t.op(Kernel::CumSum(*axis), [x.rows(*axis)], node)
        };
        split: |_| Split::Rows(*axis);
        overwrites: Overwrites::First;
        cost: |unit, it| Sweep(it.results() * it.lanes, unit.add + unit.memory);
        call: |cell, [x], out| kernels::cumsum(x, *axis, out, cell.threads);
    }

    /// `[outer, len, inner]` as `[outer, runs, run, inner]`: the running sums of each window alone.
    SumRuns {
        split: |_| Split::Rows(2);
        inboxes: 0;
        cost: |unit, it| Sweep(it.results() * it.lanes, unit.add + unit.memory);
        call: |cell, [x], out| cell.sum_runs(x, out);
    }

    Softmax(axis: usize) {
        from: Primitive::Softmax(axis) => |t, node, [x]| {
            t.op(Kernel::Softmax(*axis), [x.rows(*axis)], node)
        };
        split: |_| Split::Rows(*axis);
        overwrites: Overwrites::First;
        cost: |unit, it| {
            Sweep(it.results(), 2.0 * unit.scan() + unit.exp + 2.0 * (unit.add + unit.memory))
        };
        call: |cell, [x], out| kernels::softmax(x, *axis, out, cell.threads);
    }

    LayerNorm(epsilon: Real) {
        from: Primitive::LayerNorm(epsilon) => |t, node, [x, weight, bias]| {
            let operands = [x.rows(node.shape.len() - 1), whole(weight), whole(bias)];
            t.op(Kernel::LayerNorm(Real::new(*epsilon)), operands, node)
        };
        split: |work| Split::Rows(work.shape().len() - 1);
        overwrites: Overwrites::First;
        cost: |unit, it| Sweep(it.results(), 2.0 * unit.scan() + 4.0 * unit.add + 2.0 * unit.memory);
        call: |cell, [x, weight, bias], out| {
            kernels::layer_norm(x, weight, bias, epsilon.get(), out, cell.threads)
        };
    }

    /// `[.., m, k]` by `[.., k, n]`, summed in this type.
    MatMul(sums: DType) {
        from: Primitive::MatMul => |t, node, [a, b]| t.matmul(a, b, node);
        split: |_| Split::Depth(Merge::Reduce(ReduceOp::Sum), *sums);
        inboxes: 2;
        flops: |work| work.product_flops();
        cost: |_, _| Cost::Product(*sums);
        call: |cell, [a, b], out| kernels::tile_matmul(a, b, cell.partials(*sums), out);
    }

    /// `[m, k]` by the transpose of `[n, blocks, bytes]`, as `f32`. The depth counts blocks.
    CodedMatMul(coding: Coding) {
        split: |_| Split::Depth(Merge::Reduce(ReduceOp::Sum), DType::F32);
        inboxes: 0;
        flops: |work| 2.0 * work.reads[0].view.len() as f64 * work.shape()[1] as f64;
        cost: |_, _| Cost::Product(DType::F32);
        call: |_, [a, lines], out| kernels::tile_coded_matmul(a, *coding, lines, out);
    }

    /// `[m, k]` by `[k, n]` of 8-bit integers, and the zero points of each, on the host only.
    IntegerMatMul {
        split: |work| Split::Rows(work.shape().len() - 1);
        flops: |work| work.product_flops();
        cost: |_, _| unreachable!("a chip runs it as its decomposition");
        call: |cell, [a, b, a_zero, b_zero], out| {
            kernels::IntegerMatrix::new(b).multiply(a, [a_zero, b_zero], out, cell.threads)
        };
    }

    /// `[m, k]` by the other arguments of the composite of this name, on the host only.
    QuantizedMatMul(form: Quantized) {
        split: |work| Split::Rows(work.shape().len() - 1);
        flops: |work| work.product_flops();
        cost: |_, _| unreachable!("a chip runs it as its decomposition");
        call: |cell, _, out| cell.multiply_quantized(*form, &kernels::Epilogue::default(), out);
    }

    /// `[.., bytes]` of coded blocks as `[.., 32]` of `f32`.
    Decode(coding: Coding) {
        split: |work| Split::Rows(work.shape().len() - 1);
        inboxes: 0;
        // A vector of bytes makes four of `f32`.
        cost: |unit, it| Sweep(it.results(), 4.0 * unit.decode(*coding));
        call: |cell, [blocks], out| coding.decode(blocks, out, cell.threads);
    }

    /// `[n, group, c, spatial..]` by `[group, o, c, kernel..]`, summed in this type. On the host it
    /// gives `[n, spatial.., group, o]`.
    Conv(sums: DType) {
        from: Primitive::Conv(windows, groups) => |t, node, [x, weights]| {
            let (kernel, operands, grouped) = t.conv(x, weights, windows, *groups, &node.shape);
            t.fuser.op(kernel, operands, node.dtype, &grouped).with_view(View::dense(&node.shape))
        };
        split: |_| Split::Depth(Merge::Reduce(ReduceOp::Sum), *sums);
        inboxes: 2;
        flops: |work| work.product_flops();
        cost: |_, _| Cost::Product(*sums);
        call: |cell, [x, filters], out| {
            let (x, filters, groups) = (merge_axes(x, 1), merge_axes(filters, 0), cell.shape()[1]);
            kernels::tile_conv(&x, &filters, &cell.windows(), groups, cell.partials(*sums), out)
        };
    }

    Pool(op: ReduceOp) {
        from: Primitive::Pool(op, windows) => |t, node, [x]| {
            t.op(Kernel::Pool(*op), [windowed(x.clone().following(), windows)], node)
        };
        split: |_| Split::Anywhere;
        cost: |unit, it| Sweep(it.results(), it.work.window_len() as f64 * unit.scan());
        call: |cell, [x], out| {
            let is_last = cell.work.gives_channels_last();
            let pool = if is_last { kernels::pool_channels_last } else { kernels::pool };
            pool(bridge::reduce(*op), x, &cell.windows(), out, cell.threads)
        };
    }

    /// `[table, indices]`, with the indices along that axis. A cell gives zero bits for the rows
    /// that it does not have.
    Gather(axis: usize) {
        from: Primitive::Gather(axis) => |t, node, [table, at]| t.gather(table, at, *axis, node);
        split: |work| Split::Depth(Merge::Owner, work.dtype);
        inboxes: 0;
        cost: |unit, it| Sweep(it.results() * it.lanes, unit.add + unit.memory);
        call: |cell, [table, at], out| {
            kernels::gather(table, *axis, cell.part(DEPTH), at, out, cell.threads)
                .map_err(bridge::fault)?
        };
    }

    /// As `Gather`, with an index for each element.
    GatherElements(axis: usize) {
        from: Primitive::GatherElements(axis) => |t, node, [table, at]| {
            let table = table.clone().following_except(*axis, Span::Follow(DEPTH));
            t.op(Kernel::GatherElements(*axis), [table, at.clone().following()], node)
        };
        split: |work| Split::Depth(Merge::Owner, work.dtype);
        cost: |unit, it| Sweep(it.results() * it.lanes, unit.add + unit.memory);
        call: |cell, [table, at], out| {
            kernels::gather_elements(table, *axis, cell.part(DEPTH), at, out).map_err(bridge::fault)?
        };
    }

    /// `[x, indices, updates]`. Every cell goes through all updates along the axis, in their order.
    Scatter(op: Option<ReduceOp>, axis: usize) {
        from: Primitive::ScatterElements(op, axis) => |t, node, [x, at, updates]| {
            t.op(Kernel::Scatter(*op, *axis), scattering([x, at, updates], *axis), node)
        };
        split: |work| Split::Rounds(match op {
            Some(ReduceOp::Sum | ReduceOp::Prod) => widened(work.dtype),
            Some(ReduceOp::Max | ReduceOp::Min) | None => work.dtype,
        });
        overwrites: Overwrites::First;
        inboxes: 0;
        cost: |unit, it| {
            let lines = it.results() / it.partition.cell_len(axis + 1);
            Sweep(it.results() + lines * it.partition.cell_depth * it.lanes, unit.add + unit.memory)
        };
        call: |cell, [x, at, updates], out| cell.scatter(*op, *axis, [x, at, updates], out)?;
    }

    /// The first operand, if the claim holds of it.
    Assert(claim: Claim) {
        from: Primitive::Assert(claim) => |t, node, [x, others @ ..]| {
            let operands = [x.clone().following()].into_iter().chain(others.iter().map(whole));
            t.op(Kernel::Assert(*claim), operands, node)
        };
        split: |_| Split::Anywhere;
        cost: |unit, it| Sweep(it.results(), unit.add + unit.memory);
        call: |cell, [x, ..], out| {
            cell.repeat(x, out);
            cell.check(*claim, out)?
        };
    }

    /// Attention on a chip. Its depth counts the keys, and [`blocked`] describes its rows.
    BlockedAttention(attending: Attending) {
        split: |work| Split::Depth(Merge::Weighted(work.space[work.space.len() - 1] - TALLIES), DType::F32);
        inboxes: 2;
        flops: |work| {
            let (&row, queries) = work.shape().split_last().expect("it gives rows");
            let per_score = work.reads[0].view.shape[queries.len()] + row - TALLIES;
            2.0 * volume(queries) as f64 * (work.space[DEPTH] * per_score) as f64
        };
        scratch: |work, partition| {
            let queries = volume(&partition.results.block) / work.space[work.space.len() - 1];
            queries * partition.cell_depth * DType::F32.size()
        };
        cost: |_, it| Cost::Steps(attending.steps(&it));
        call: |cell, operands, out| cell.attend(*attending, operands, out);
    }

    /// `[query, key, value]` and perhaps a mask or the lengths, on the host only. The result has the
    /// queries before the heads, as the next layer wants them.
    Attention(scale: Real, reach: Reach) {
        split: |work| Split::Rows(work.shape().len() - 1);
        flops: |work| {
            let (key, rows) = (&work.reads[1].view.shape, work.shape().len() - 1);
            let (keys, depth, width) = (key[key.len() - 2], key[key.len() - 1], work.shape()[rows]);
            let queries: usize = work.shape()[..rows].iter().product();
            2.0 * queries as f64 * keys as f64 * (depth + width) as f64
        };
        cost: |_, _| unreachable!("a chip runs attention in blocks");
        call: |cell, &[query, key, value, ref rest @ ..], out| {
            let (rank, causal) = (cell.shape().len(), *reach != Reach::All);
            let mask = rest.first().copied().filter(|_| !causal);
            let layout = kernels::Layout::dense(cell.shape()).transpose(rank - 3, rank - 2);
            let attention =
                kernels::Attention { query, key, value, mask, causal, scale: scale.get() };
            match reach {
                Reach::All | Reach::Causal => attention.run(out, &layout, cell.threads),
                Reach::Filled => attention.run_within(&rest[0], out, &layout, cell.threads),
            }
        };
    }

    /// The operands of `Attention` and the gradient of its result, on the host only. For each head it
    /// gives one row, with the gradients of the queries, the keys and the values.
    AttentionGradients(scale: Real, reach: Reach) {
        split: |work| Split::Rows(work.shape().len() - 1);
        flops: |work| {
            let [key, gradient] = [1, work.arity - 1].map(|at| &work.reads[at].view.shape);
            let (keys, depth, rows) = (key[key.len() - 2], key[key.len() - 1], gradient.len() - 1);
            let per_score = 3 * depth + 2 * gradient[rows];
            2.0 * volume(&gradient[..rows]) as f64 * keys as f64 * per_score as f64
        };
        cost: |_, _| unreachable!("a chip runs it as its decomposition");
        call: |cell, &[query, key, value, ref mask @ .., ref gradient], out| {
            let (mask, causal) = (mask.first().copied(), *reach == Reach::Causal);
            let attention =
                kernels::Attention { query, key, value, mask, causal, scale: scale.get() };
            attention.gradients(gradient, out, cell.threads)
        };
    }
}
