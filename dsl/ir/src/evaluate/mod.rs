//! What each primitive means, in plain ndarray.
//!
//! The evaluator folds constants, and is the oracle for the kernels, with which it shares no
//! code. It computes floats in `f64` and integers in `i128`, and rounds once for each node.

mod contraction;
mod elementwise;
mod fold;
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
pub(crate) use fold::fold;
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
fn apply(
    primitive: &Primitive,
    operands: &[&HostTensor],
    dtype: DType,
    shape: &[usize],
) -> Result<HostTensor, BadValue> {
    let is_float = operands.first().is_some_and(|x| x.dtype().is_float());
    (if is_float { compute::<f64> } else { compute::<i128> })(primitive, operands, dtype, shape)
}

/// Arithmetic is in the number type `N`. What only moves elements moves their bits.
fn compute<N: Number>(
    primitive: &Primitive,
    operands: &[&HostTensor],
    dtype: DType,
    shape: &[usize],
) -> Result<HostTensor, BadValue> {
    let (x, moved) = (|| bits(operands[0]), |bits| from_bits(&bits, dtype));
    let (numbers, stored) = (|at: usize| load::<N>(operands[at]), |it| store::<N>(&it, dtype));
    let (floats, indices) = (|at: usize| load::<f64>(operands[at]), || load(operands[1]));
    Ok(match primitive {
        Primitive::Constant(value) => value.clone(),
        Primitive::Composite(_) | Primitive::StopGradient => operands[0].clone(),
        Primitive::Assert(claim) => check(*claim, operands).map(|()| operands[0].clone())?,
        Primitive::Cast(to) => numbers::cast(operands[0], *to),

        Primitive::Iota => moved(ndarray::Array::from_iter(0..shape[0] as u64).into_dyn()),
        Primitive::Reshape => moved(layout::reshape(&x(), shape)),
        Primitive::Permute(order) => moved(x().permuted_axes(order.as_slice())),
        Primitive::Broadcast => moved(layout::stretch(&x(), shape).to_owned()),
        Primitive::Slice(strides) => moved(layout::slice(&x(), strides, shape)),
        Primitive::Concat(axis) => moved(layout::concat(operands.iter().map(|t| bits(t)), *axis)),
        Primitive::Pad(all) => moved(layout::pad(&x(), bits(operands[1])[[]], all, shape)),
        Primitive::Select => moved(layout::select([0, 1, 2].map(|i| bits(operands[i])), shape)),
        Primitive::Gather(axis) => moved(layout::gather(&x(), &indices(), *axis, shape)?),
        Primitive::GatherElements(axis) => moved(layout::gather_elements(&x(), &indices(), *axis)?),
        Primitive::ReadSlice(axis) => {
            let window = layout::window(operands[0].shape(), &indices(), shape, *axis)?;
            moved(x().slice_axis(Axis(*axis), window).to_owned())
        }
        Primitive::WriteSlice(axis) => {
            let window = layout::window(shape, &indices(), operands[2].shape(), *axis)?;
            let mut whole = x();
            whole.slice_axis_mut(Axis(*axis), window).assign(&bits(operands[2]));
            moved(whole)
        }

        Primitive::Unary(op) => stored(numbers(0).mapv(|value| value.unary(*op, dtype))),
        Primitive::Binary(op) => {
            stored(elementwise::binary(*op, &numbers(0), &numbers(1), dtype, shape)?)
        }
        Primitive::Compare(op) => elementwise::compare(*op, &numbers(0), &numbers(1), shape).into(),
        Primitive::Reduce(op, axes) => stored(reduction::reduce(*op, numbers(0), axes, dtype)),
        Primitive::ArgReduce(end, axis) => reduction::arg_reduce(*end, &numbers(0), *axis).into(),
        Primitive::ArgSort(end, axis) => reduction::arg_sort(*end, &numbers(0), *axis).into(),
        Primitive::CumSum(axis) => stored(reduction::cumsum(numbers(0), *axis)),
        Primitive::ScatterElements(op, axis) => {
            stored(reduction::scatter(*op, numbers(0), &indices(), &numbers(2), *axis)?)
        }
        Primitive::Softmax(axis) => store(&reduction::softmax(floats(0), *axis), dtype),
        Primitive::LayerNorm(epsilon) => {
            store(&(reduction::standardize(floats(0), *epsilon) * floats(1) + floats(2)), dtype)
        }
        Primitive::MatMul => stored(contraction::matmul(&numbers(0), &numbers(1), shape)),
        Primitive::Conv(windows, groups) => {
            stored(contraction::conv(&numbers(0), &numbers(1), windows, *groups, shape))
        }
        Primitive::Pool(op, all) => stored(contraction::pool(*op, &numbers(0), all, dtype, shape)),

        Primitive::Input
        | Primitive::Parameter
        | Primitive::Turn
        | Primitive::Carried
        | Primitive::Last
        | Primitive::Stacked(_) => unreachable!("{primitive:?} is given, or comes from its region"),
    })
}

fn check(claim: Claim, operands: &[&HostTensor]) -> Result<(), BadValue> {
    let values = load::<i128>(operands[0]);
    let fault = match claim {
        Claim::Labels => {
            let classes = load::<i128>(operands[1])[[]];
            let wrong = values.into_iter().find(|label| !(0..classes).contains(label));
            wrong.map(|label| BadValue::Label { label: label as i64, classes: classes as usize })
        }
        Claim::Indices => {
            let len = load::<i128>(operands[1])[[]];
            let wrong = values.into_iter().find(|index| !(0..len).contains(index));
            wrong.map(|index| BadValue::Index { index: index as i64, len: len as usize })
        }
        Claim::Room => {
            let room = load::<i128>(operands[1])[[]] as usize;
            values.into_iter().find_map(|length| BadValue::of_length(length as i64, room))
        }
        Claim::Finite(culprit) => (values[[]] == 0).then_some(BadValue::NotFinite(culprit)),
    };
    fault.map_or(Ok(()), Err)
}
