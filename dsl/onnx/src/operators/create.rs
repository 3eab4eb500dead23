//! Operators that make a tensor from attributes, sizes or shapes.

use super::{
    follow,
    node::Node,
    operand::{only, product},
    operator::{Operator, one},
    refusal::{Outcome, unsupported},
    tensors::{ZERO, div_ceil, filled, shape, size},
};
use crate::tensor::vector;
use std::f64::consts::TAU;
use tilewright_ir::{DType, Dim, HostTensor, Value};

const WINDOW_OPTIONS: &[&str] = &["output_datatype", "periodic"];

pub(super) const OPERATORS: &[Operator] = &[
    one("Constant", 1, constant).with(&[
        "value",
        "sparse_value",
        "value_float",
        "value_floats",
        "value_int",
        "value_ints",
        "value_string",
        "value_strings",
    ]),
    one("ConstantOfShape", 9, constant_of_shape).with(&["value"]).fixing(&[(0, "input")]),
    one("Shape", 1, |n| Ok(dims_as_tensor(n, &listed_dims(n)?)))
        .with(&["start", "end"])
        .described_by(0)
        .following(|n| listed_dims(n).ok()),
    one("Size", 1, |n| Ok(n.builder.size(product(&n.input(0)?.dims()), DType::I64)))
        .described_by(0)
        .following(|n| Some(vec![product(&n.input(0).ok()?.dims())])),
    one("Identity", 1, |n| n.input(0)).following(follow::same),
    one("EyeLike", 9, eye_like).with(&["dtype", "k"]).described_by(0),
    one("Range", 11, range).with(&["stash_type"]).fixing(&[
        (0, "start"),
        (1, "limit"),
        (2, "delta"),
    ]),
    one("HannWindow", 17, |n| cosine_window(n, &[0.5, -0.5]))
        .with(WINDOW_OPTIONS)
        .fixing(&[(0, "size")]),
    one("HammingWindow", 17, |n| match n.opset() {
        ..29 => cosine_window(n, &[25.0 / 46.0, -21.0 / 46.0]),
        _ => cosine_window(n, &[n.float("alpha", 0.54)?, -n.float("beta", 0.46)?]),
    })
    .with(&["alpha", "beta", "output_datatype", "periodic"])
    .fixing(&[(0, "size")]),
    one("BlackmanWindow", 17, |n| cosine_window(n, &[0.42, -0.5, 0.08]))
        .with(WINDOW_OPTIONS)
        .fixing(&[(0, "size")]),
];

fn constant<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    if n.text("value_string")?.is_some() || n.texts("value_strings")?.is_some() {
        return Err(unsupported("strings are not supported"));
    }
    let tensors = [n.tensor("value")?, n.tensor("sparse_value")?];
    let numbers = [
        n.optional_float("value_float")?.map(HostTensor::from),
        n.optional_int("value_int")?.map(HostTensor::from),
        n.floats("value_floats")?.map(vector),
        n.ints("value_ints")?.map(vector),
    ];
    let numbers = numbers.into_iter().flatten().map(|it| n.builder.constant(it));
    only(tensors.into_iter().flatten().chain(numbers).collect(), "the attributes")
}

fn constant_of_shape<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let value = n.tensor("value")?.unwrap_or_else(|| n.builder.constant(0.0_f32));
    Ok(value.reshape(&[]).broadcast_to(&n.lengths(0)?))
}

fn listed_dims<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Dim<'g>>> {
    let dims = n.input(0)?.dims();
    let rank = dims.len() as i64;
    let position = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let range = position(n.int("start", 0)?)..position(n.int("end", rank)?);
    Ok(dims.get(range).unwrap_or_default().to_vec())
}

fn dims_as_tensor<'g>(n: &Node<'_, 'g>, dims: &[Dim<'g>]) -> Value<'g> {
    match dims.iter().map(|dim| dim.get()).collect::<Option<Vec<i64>>>() {
        Some(numbers) => n.builder.constant(vector(numbers)),
        None => {
            let sizes: Vec<Value> =
                dims.iter().map(|&dim| n.builder.size(dim, DType::I64)).collect();
            n.builder.stack(&sizes, 0)
        }
    }
}

fn eye_like<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    let [rows, columns] = shape(x)?.map(|len| n.builder.arange(len));
    let is_diagonal = (columns - rows.expand_dims(1)).eq(n.builder.constant(n.int("k", 0)?));
    Ok(is_diagonal.cast(n.dtype("dtype")?.unwrap_or(x.dtype())))
}

fn range<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (given, stash) = (n.inputs::<3>()?, n.dtype("stash_type")?);
    let dtype = given[0].dtype();
    let wide = stash.filter(|_| dtype.is_float() && dtype.size() == 2);
    let [start, limit, delta] =
        given.map(|x| wide.map_or_else(|| x.wide(), |to| x.cast(to)).reshape(&[]));
    let count = if dtype.is_float() {
        ((limit - start).cast(DType::F64) / delta.cast(DType::F64))
            .ceil()
            .cast(DType::I64)
            .measured(0)
    } else {
        let (start, delta) = (n.dim(0)?, n.dim(2)?);
        let limit = if delta.get() > Some(0) { n.length(1)? } else { n.dim(1)? };
        div_ceil(limit - start, delta)
    };
    Ok((n.builder.arange(count.max(ZERO)).cast(start.dtype()) * delta + start).cast(dtype))
}

/// `sum(weights[k] * cos(2 pi k i / period))` at each position `i`.
fn cosine_window<'g>(n: &Node<'_, 'g>, weights: &[f64]) -> Outcome<Value<'g>> {
    let len = n.dim(0)?;
    let positions = n.builder.arange(len).cast(DType::F64);
    let period = size(positions, if n.flag("periodic", true)? { len } else { len - 1 });
    let angle = positions * positions.scalar_like(TAU) / period.cast(DType::F64);
    let mut window = filled(angle, weights[0], &[len]);
    for (harmonic, &weight) in weights.iter().enumerate().skip(1) {
        window =
            window + (angle * angle.scalar_like(harmonic as f64)).cos() * angle.scalar_like(weight);
    }
    Ok(window.cast(n.dtype("output_datatype")?.unwrap_or(DType::F32)))
}
