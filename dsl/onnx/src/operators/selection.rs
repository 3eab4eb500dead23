//! Operators whose results are as long as the data makes them. Each cuts the graph to read a count.

use super::{
    node::Node,
    operand::{product, refuse_cut_in_region},
    operator::{Operator, many, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, ZERO, narrow, pad_axis, size},
};
use tilewright_ir::{
    DType, Dim, Value, Yielded,
    primitive::{Extreme, Primitive},
};

pub(super) const OPERATORS: &[Operator] = &[
    one("NonZero", 9, |n| {
        let x = n.input(0)?;
        Ok(coordinates(positions_of(flat(x.cast(DType::Bool)))?, &x.dims()))
    }),
    one("Compress", 9, compress).with(&["axis"]),
    many("Unique", 11, unique).with(&["axis", "sorted"]),
];

pub(super) fn flat(x: Value) -> Value {
    x.reshape(&[product(&x.dims())])
}

/// For each element of a vector of `bool`, how many are true up to it, less one.
fn ranks(mask: Value) -> Value {
    mask.cast(DType::I64).apply("cumsum", Primitive::CumSum(0), &[]) - size(mask, ONE)
}

/// Where a vector of `bool` is true, in order.
pub(super) fn positions_of(mask: Value) -> Outcome<Value> {
    let (len, count) = (mask.dim(0), mask.cast(DType::I64).sum(&[0], false));
    refuse_cut_in_region(count)?;
    let count = count.measured_length(0);
    // The others all go to one place after the end.
    let places = mask.select(ranks(mask), size(mask, count));
    let room = size(mask, ZERO).broadcast_to(&[count + 1]);
    Ok(narrow(room.scatter(places, mask.builder().arange(len), 0, None), 0, ZERO, count))
}

/// Row-major positions in a shape, as a row for each axis.
pub(super) fn coordinates<'g>(positions: Value<'g>, shape: &[Dim<'g>]) -> Value<'g> {
    let number = |dim: Dim<'g>| size(positions, dim.max(1));
    let row = |axis: usize| positions / number(product(&shape[axis + 1..])) % number(shape[axis]);
    match shape.len() {
        0 => positions.broadcast_to(&[ZERO, positions.dim(0)]),
        rank => positions.builder().stack(&Vec::from_iter((0..rank).map(row)), 0),
    }
}

/// The first input and the axis to work along. Without an `axis`, that is all of it as a vector.
fn along_axis<'g>(n: &Node<'_, 'g>) -> Outcome<(Value<'g>, i64)> {
    let x = n.input(0)?;
    n.optional_int("axis")?.map_or(Ok((flat(x), 0)), |axis| Ok((x, x.axis(axis)? as i64)))
}

fn compress<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ((x, axis), condition) = (along_axis(n)?, n.input(1)?);
    ensure!(
        (condition.dtype(), condition.rank()) == (DType::Bool, 1),
        "the condition is {condition:?}"
    );
    let condition = narrow(condition, 0, ZERO, condition.dim(0).min(x.dim(axis)));
    Ok(x.gather(positions_of(condition)?, axis))
}

fn unique<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let (x, axis) = along_axis(n)?;
    let mut order: Vec<i64> = (0..x.rank() as i64).filter(|&other| other != axis).collect();
    let (len, width) = (x.dim(axis), product(&Vec::from_iter(order.iter().map(|&it| x.dim(it)))));
    order.insert(0, axis);
    let rows = x.permute(&order).reshape(&[len, width]);
    let order = lexical_order(rows);

    // Equal rows now follow each other, and the first of them is the first in the input.
    let (sorted, turns) = (rows.gather(order, 0), n.builder.arange(len));
    let previous = sorted.gather((turns - size(x, ONE)).maximum(size(x, ZERO)), 0);
    let differences = sorted.ne(previous).cast(DType::I64).sum(&[1], false);
    let is_new = differences.gt(size(x, ZERO)) | turns.eq(size(x, ZERO));
    let starts = positions_of(is_new)?;
    let ends = narrow(pad_axis(starts, 0, (ZERO, ONE), size(x, len)), 0, ONE, starts.dim(0));
    let (mut firsts, mut counts) = (order.gather(starts, 0), ends - starts);
    let mut inverse = turns.scatter(order, ranks(is_new), 0, None);
    if !n.flag("sorted", true)? {
        let by_first = firsts.argsort(0, Extreme::Min);
        (firsts, counts) = (firsts.gather(by_first, 0), counts.gather(by_first, 0));
        inverse = by_first.argsort(0, Extreme::Min).gather(inverse, 0);
    }
    Ok(vec![x.gather(firsts, axis), firsts, inverse, counts])
}

/// The positions that sort the rows of a matrix stably: by each column, from the last.
fn lexical_order(rows: Value) -> Value {
    let (builder, width) = (rows.builder(), rows.dim(1));
    // Adding zero makes -0 equal to 0 for the sort too.
    let rows = if rows.dtype().is_float() { rows + rows.scalar_like(0.0) } else { rows };
    if width.get() == Some(1) {
        return flat(rows).argsort(0, Extreme::Min);
    }
    let sorted = builder.repeat(width, &[builder.arange(rows.dim(0))], |turn, order| {
        let column = rows.gather(size(rows, width - 1) - turn, 1).gather(order[0], 0);
        let carried = vec![order[0].gather(column.argsort(0, Extreme::Min), 0)];
        Yielded { carried, stacked: Vec::new() }
    });
    sorted.carried[0]
}
