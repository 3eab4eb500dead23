//! The ONNX form of each operator of a graph.

use super::{
    dims::Dims,
    elementwise, layout, windows,
    writer::{Setting, Wire, axis},
};
use tilewright_ir::{
    DType,
    graph::Node,
    op::Op,
    primitive::{Claim, Extreme, Primitive, ReduceOp},
    sized_primitives,
};

/// The result of a node other than a leaf or a region's own, or why ONNX cannot say it.
pub(super) fn translate<'w>(
    node: &Node,
    operands: &[Wire<'w>],
    dims: &Dims<'_, 'w>,
) -> Result<Wire<'w>, String> {
    let (writer, x) = (dims.writer, || operands[0]);
    // ONNX's products give the type that they take.
    let factor = |index: usize| operands[index].cast(node.dtype);
    let result = match &node.op {
        Op::Plain(Primitive::Constant(value)) => writer.constant(value),
        Op::Plain(Primitive::MatMul) => factor(0).widened().op("MatMul", &[factor(1).widened()]),
        Op::Plain(Primitive::WriteSlice(at)) => {
            layout::write_slice([x(), operands[1], operands[2]], *at, node.shape.len())
        }
        Op::Plain(primitive) => plain(primitive, x(), &operands[1..]),
        Op::Size(dim) => dims.scalar(*dim),
        Op::Iota(len) => {
            writer.constant(0_i64).op("Range", &[dims.scalar(*len), writer.constant(1_i64)])
        }
        Op::Reshape(shape) => x().reshape(dims.shape(shape)),
        Op::Broadcast(shape) => x().widened().op("Expand", &[dims.shape(shape)]),
        Op::Slice(cuts) => layout::slice(x(), cuts, dims),
        Op::Pad(paddings) => layout::pad(x(), operands[1], paddings, dims),
        Op::Conv(list, groups) => {
            windows::conv(factor(0), factor(1), list, dims.fixed(*groups, "the groups")?, dims)?
        }
        Op::Pool(op, list) => windows::pool(x(), *op, list, dims)?,
        Op::ReadSlice(at, len) => {
            x().op_with("Gather", &[layout::positions(operands[1], dims.scalar(*len))], axis(*at))
        }
        Op::Check(_) => x(),
        Op::Chosen(_) => return Err("its branches give different shapes".into()),
        Op::Input(_) | Op::Parameter(_) | Op::Turn(_) | Op::Stacked(..) | Op::Failed(_) => {
            unreachable!("they are dealt with first")
        }
    };
    Ok(result.cast(node.dtype))
}

/// The result may be of a wider type than the node's.
fn plain<'w>(primitive: &Primitive, x: Wire<'w>, others: &[Wire<'w>]) -> Wire<'w> {
    let wide = |index: usize| others[index].widened();
    let ints = |list: &[usize]| list.iter().map(|&entry| entry as i64).collect::<Vec<_>>();
    match *primitive {
        Primitive::Unary(op) => elementwise::unary(op, x),
        Primitive::Binary(op) => elementwise::binary(op, x, others[0]),
        Primitive::Compare(op) => elementwise::compare(op, x.widened(), wide(0)),
        Primitive::Select => x.select(wide(0), wide(1)),
        Primitive::Cast(to) => elementwise::cast(x, to),
        Primitive::Composite(_) | Primitive::StopGradient | Primitive::Assert(Claim::Finite(_)) => {
            x
        }
        // ONNX has no assertions, but what reads a label or an index fails on one that is too large.
        Primitive::Assert(Claim::Labels | Claim::Indices) => {
            x.compare("Less", x.writer.constant(0_i64)).select(others[0], x)
        }
        // Likewise, a write to a cache fails at a position that no tensor has.
        Primitive::Assert(Claim::Room) => {
            let far = x.writer.constant(i64::MAX / 2);
            let x = x.compare("Less", x.writer.constant(0_i64)).select(far, x);
            others[0].compare("Less", x).select(far, x)
        }
        Primitive::Permute(ref order) if order.is_sorted() => x,
        Primitive::Permute(ref order) => {
            x.op_with("Transpose", &[], vec![("perm", Setting::Ints(ints(order)))])
        }
        Primitive::Concat(at) => x.op_with("Concat", others, axis(at)),
        Primitive::Reduce(op, ref axes) => {
            let operator = match op {
                ReduceOp::Sum => "ReduceSum",
                ReduceOp::Prod => "ReduceProd",
                ReduceOp::Max => "ReduceMax",
                ReduceOp::Min => "ReduceMin",
            };
            x.widened().op(operator, &[x.writer.ints(&ints(axes))])
        }
        Primitive::ArgReduce(extreme, at) => {
            let operator = if extreme == Extreme::Max { "ArgMax" } else { "ArgMin" };
            x.widened().op_with(operator, &[], axis(at)).giving(DType::I64)
        }
        Primitive::ArgSort(extreme, at) => {
            let (x, mut settings) = (x.widened(), axis(at));
            settings.push(("largest", Setting::Int((extreme == Extreme::Max).into())));
            x.writer.node("TopK", &[x, x.length(at)], settings, [x.dtype, DType::I64])[1]
        }
        Primitive::CumSum(at) => x.widened().op("CumSum", &[x.writer.constant(at as i64)]),
        Primitive::Gather(at) => x.op_with("Gather", others, axis(at)),
        Primitive::GatherElements(at) => x.op_with("GatherElements", others, axis(at)),
        Primitive::ScatterElements(op, at) => {
            let reduction = match op {
                None => "none",
                Some(ReduceOp::Sum) => "add",
                Some(ReduceOp::Prod) => "mul",
                Some(ReduceOp::Max) => "max",
                Some(ReduceOp::Min) => "min",
            };
            let mut settings = axis(at);
            settings.push(("reduction", Setting::Text(reduction)));
            x.widened().op_with("ScatterElements", &[others[0], wide(1)], settings)
        }
        Primitive::Softmax(at) => x.widened().op_with("Softmax", &[], axis(at)),
        Primitive::LayerNorm(epsilon) => {
            let settings = vec![("epsilon", Setting::Float(epsilon as f32))];
            x.widened().op_with("LayerNormalization", &[wide(0), wide(1)], settings)
        }
        Primitive::Constant(_)
        | Primitive::MatMul
        | Primitive::ReadSlice(_)
        | Primitive::WriteSlice(_)
        | Primitive::Carried
        | Primitive::Last
        | sized_primitives!() => {
            unreachable!("{primitive:?} is dealt with first")
        }
    }
}
