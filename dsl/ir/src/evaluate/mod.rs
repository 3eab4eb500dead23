//! What each primitive means, in plain ndarray.
//!
//! The evaluator folds constants, and is the oracle for the kernels, with which it shares no
//! code. It computes floats in `f64` and integers in `i128`, and rounds once for each node.

mod contraction;
mod elementwise;
mod layout;
mod numbers;
mod reduction;
mod run;

use crate::{
    BadValue, DType, HostTensor, Origin,
    primitive::{Claim, Primitive},
    schedule::Schedule,
    valid::{NodeId, ValidGraph},
};
use ndarray::Axis;
use numbers::{Number, bits, from_bits, load, store};
use run::Run;

/// Why [`evaluate`] failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvaluateError {
    /// An input or parameter was not given, or has the wrong type or shape.
    #[error("`{}` is missing, or has the wrong type or shape", crate::Printable(.0))]
    Given(String),
    /// The default of a parameter cannot be read, for this reason.
    #[error("{0}")]
    Default(String),
    /// An operator met values that it cannot take.
    #[error("{}: {}: {cause}", origin.place, origin.operator)]
    Operator {
        /// The operator.
        origin: Origin,
        /// What it met.
        cause: BadValue,
    },
}

/// The outputs of `graph`. `given` looks up inputs and parameters by name.
pub fn evaluate(
    graph: &ValidGraph,
    given: impl Fn(&str) -> Option<HostTensor>,
) -> Result<Vec<HostTensor>, EvaluateError> {
    let outputs: Vec<NodeId> = graph.outputs().iter().map(|port| port.node).collect();
    evaluate_nodes(graph, &outputs, given)
}

/// The values of some nodes of `graph`. `given` looks up inputs and parameters by name.
pub fn evaluate_nodes(
    graph: &ValidGraph,
    wanted: &[NodeId],
    given: impl Fn(&str) -> Option<HostTensor>,
) -> Result<Vec<HostTensor>, EvaluateError> {
    let readers = graph.count_uses(wanted.iter().copied());
    let mut values: Vec<Option<HostTensor>> = vec![None; readers.len()];
    let inputs = graph.inputs().iter().map(|port| (&port.name, port.node, None));
    let parameters = graph.parameters().iter().map(|p| (&p.name, p.node, p.default.as_ref()));
    for (name, id, default) in inputs.chain(parameters).filter(|leaf| readers[leaf.1.index()] > 0) {
        let fits = |t: &HostTensor| t.dtype() == graph[id].dtype && t.shape() == graph[id].shape;
        let value =
            given(name).map(Ok).or_else(|| default.map(crate::LazyTensor::read)).transpose();
        let value = value.map_err(|error| EvaluateError::Default(error.to_string()))?.filter(fits);
        values[id.index()] = Some(value.ok_or_else(|| EvaluateError::Given(name.clone()))?);
    }

    let schedule = &Schedule::new(graph, &readers);
    let mut run = Run { graph, schedule, uses: readers, values, turns: 0 };
    run.items(&schedule.top)?;
    Ok(wanted.iter().map(|&id| run.value(id).clone()).collect())
}

/// One primitive, other than an input or parameter, on operands that satisfy its rule.
pub(crate) fn apply(
    primitive: &Primitive,
    operands: &[&HostTensor],
    dtype: DType,
    shape: &[usize],
) -> Result<HostTensor, BadValue> {
    let x = || bits(operands[0]);
    let moved = match primitive {
        Primitive::Constant(value) => return Ok(value.clone()),
        Primitive::Cast(to) => return Ok(numbers::cast(operands[0], *to)),
        Primitive::Iota => ndarray::Array::from_iter(0..shape[0] as u64).into_dyn(),
        Primitive::Reshape | Primitive::StopGradient => layout::reshape(&x(), shape),
        Primitive::Permute(order) => x().permuted_axes(order.as_slice()),
        Primitive::Broadcast => layout::stretch(&x(), shape).to_owned(),
        Primitive::Slice(strides) => layout::slice(&x(), strides, shape),
        Primitive::Concat(axis) => layout::concat(operands.iter().map(|t| bits(t)), *axis),
        Primitive::Pad(paddings) => layout::pad(&x(), bits(operands[1])[[]], paddings, shape),
        Primitive::Select => layout::select([0, 1, 2].map(|i| bits(operands[i])), shape),
        Primitive::Gather(axis) => layout::gather(&x(), &load(operands[1]), *axis, shape)?,
        Primitive::GatherElements(axis) => {
            layout::gather_elements(&x(), &load(operands[1]), *axis)?
        }
        Primitive::ReadSlice(axis) => {
            let window = layout::window(operands[0].shape(), &load(operands[1]), shape, *axis)?;
            x().slice_axis(Axis(*axis), window).to_owned()
        }
        Primitive::WriteSlice(axis) => {
            let window = layout::window(shape, &load(operands[1]), operands[2].shape(), *axis)?;
            let mut whole = x();
            whole.slice_axis_mut(Axis(*axis), window).assign(&bits(operands[2]));
            whole
        }
        Primitive::Assert(claim) => check(*claim, operands).map(|()| x())?,
        Primitive::Unary(_)
        | Primitive::Binary(_)
        | Primitive::Compare(_)
        | Primitive::Reduce(..)
        | Primitive::ArgReduce(..)
        | Primitive::ArgSort(..)
        | Primitive::CumSum(_)
        | Primitive::MatMul
        | Primitive::Conv { .. }
        | Primitive::Pool(..)
        | Primitive::ScatterElements(..)
        | Primitive::Softmax(_)
        | Primitive::LayerNorm { .. } => {
            let compute =
                if operands[0].dtype().is_float() { compute::<f64> } else { compute::<i128> };
            return compute(primitive, operands, dtype, shape);
        }
        Primitive::Input
        | Primitive::Parameter
        | Primitive::Turn
        | Primitive::Carried
        | Primitive::Last
        | Primitive::Stacked(_) => unreachable!("{primitive:?} is given, or comes from its region"),
    };
    Ok(from_bits(&moved, dtype))
}

fn check(claim: Claim, operands: &[&HostTensor]) -> Result<(), BadValue> {
    let values = load::<i128>(operands[0]);
    let fault = match claim {
        Claim::Labels => {
            let classes = load::<i128>(operands[1])[[]];
            let wrong = values.into_iter().find(|label| !(0..classes).contains(label));
            wrong.map(|label| BadValue::Label { label: label as i64, classes: classes as usize })
        }
        Claim::Finite(culprit) => (values[[]] == 0).then_some(BadValue::NotFinite(culprit)),
    };
    fault.map_or(Ok(()), Err)
}

/// The primitives that do arithmetic, in the number type `N`.
fn compute<N: Number>(
    primitive: &Primitive,
    operands: &[&HostTensor],
    dtype: DType,
    shape: &[usize],
) -> Result<HostTensor, BadValue> {
    let operand = |index: usize| load::<N>(operands[index]);
    let floats = |index: usize| load::<f64>(operands[index]);
    let x = operand(0);
    let result = match primitive {
        Primitive::Unary(op) => x.mapv(|value| value.unary(*op, dtype)),
        Primitive::Binary(op) => elementwise::binary(*op, &x, &operand(1), dtype, shape)?,
        Primitive::Compare(op) => {
            return Ok(elementwise::compare(*op, &x, &operand(1), shape).into());
        }
        Primitive::Reduce(op, axes) => reduction::reduce(*op, x, axes, dtype),
        Primitive::ArgReduce(extreme, axis) => {
            return Ok(reduction::arg_reduce(*extreme, &x, *axis).into());
        }
        Primitive::ArgSort(extreme, axis) => {
            return Ok(reduction::arg_sort(*extreme, &x, *axis).into());
        }
        Primitive::CumSum(axis) => reduction::cumsum(x, *axis),
        Primitive::ScatterElements(op, axis) => {
            reduction::scatter(*op, x, &load(operands[1]), &operand(2), *axis)?
        }
        Primitive::Softmax(axis) => return Ok(store(&reduction::softmax(floats(0), *axis), dtype)),
        Primitive::LayerNorm { epsilon } => {
            let normed = reduction::standardize(floats(0), *epsilon) * floats(1) + floats(2);
            return Ok(store(&normed, dtype));
        }
        Primitive::MatMul => contraction::matmul(&x, &operand(1), shape),
        Primitive::Conv { windows, groups } => {
            contraction::conv(&x, &operand(1), windows, *groups, shape)
        }
        Primitive::Pool(op, windows) => contraction::pool(*op, &x, windows, dtype, shape),
        _ => unreachable!("{primitive:?} does no arithmetic"),
    };
    Ok(store(&result, dtype))
}
