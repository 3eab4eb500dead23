//! Sequences and optionals, which exist only while a model is imported.

use super::{
    node::Node,
    operand::{Container, Operand, known},
    operator::{Form, Operator},
    refusal::{Outcome, ensure, invalid, unsupported},
    slicing::parts,
    tensors::{ONE, div_ceil},
};
use tilewright_ir::{Dim, Value, primitive::CompareOp};

const fn container(
    name: &'static str,
    since: i64,
    build: for<'s, 'g> fn(&Node<'s, 'g>) -> Outcome<Operand<'g>>,
) -> Operator {
    Operator::new(name, since, Form::Container(build))
}

pub(super) const OPERATORS: &[Operator] = &[
    container("SequenceEmpty", 11, |n| {
        n.ignore(&["dtype"]);
        sequence(n, Vec::new())
    })
    .with(&["dtype"]),
    container("SequenceConstruct", 11, |n| {
        sequence(n, (0..n.step.inputs.len()).map(|index| tensor(n, index)).collect::<Outcome<_>>()?)
    }),
    container("SequenceLength", 11, |n| {
        Ok(n.builder.constant(n.operand(0)?.items()?.len() as i64).into())
    })
    .described_by(0),
    container("SequenceAt", 11, at).steered_by(&[1]),
    container("SequenceInsert", 11, insert).fixing(&[(2, "position")]),
    container("SequenceErase", 11, erase).fixing(&[(1, "position")]),
    container("SplitToSequence", 11, split).with(&["axis", "keepdims"]).fixing(&[(1, "split")]),
    container("ConcatFromSequence", 11, concat).with(&["axis", "new_axis"]),
    container("Optional", 15, |n| {
        n.ignore(&["type"]);
        element(n).map_or_else(|| n.holding(Container::Nothing), Ok)
    })
    .with(&["type"]),
    container("OptionalHasElement", 15, |n| Ok(n.builder.constant(element(n).is_some()).into()))
        .described_by(0),
    container("OptionalGetElement", 15, |n| {
        element(n).ok_or_else(|| invalid("the optional is empty"))
    }),
];

fn sequence<'g>(n: &Node<'_, 'g>, items: Vec<Value<'g>>) -> Outcome<Operand<'g>> {
    n.holding(Container::Sequence(items.into()))
}

fn tensor<'g>(n: &Node<'_, 'g>, index: usize) -> Outcome<Value<'g>> {
    ensure!(n.operand(index)?.container.is_none(), "input {index} is no tensor");
    n.input(index)
}

/// What the first input holds, as an optional.
fn element<'g>(n: &Node<'_, 'g>) -> Option<Operand<'g>> {
    n.optional_operand(0).filter(|it| !matches!(it.container, Some(Container::Nothing))).cloned()
}

/// The position that an input gives in a sequence of `len`, or else the last of the `places`.
fn position(n: &Node, index: usize, len: usize, places: usize) -> Outcome<usize> {
    let given = match n.optional(index) {
        Some(_) => tensor(n, index).and_then(|_| known(n.dim(index)?, "the position"))?,
        None => places as i64 - 1,
    };
    let from_start = if given < 0 { given + len as i64 } else { given };
    ensure!(
        (0..places as i64).contains(&from_start),
        "a sequence of {len} has no position {given}"
    );
    Ok(from_start as usize)
}

fn at<'g>(n: &Node<'_, 'g>) -> Outcome<Operand<'g>> {
    let (items, given) = (n.operand(0)?.items()?, tensor(n, 1)?);
    if items.is_empty() || given.as_constant().is_some() {
        return Ok(items[position(n, 1, items.len(), items.len())?].into());
    }
    let is_like_first = |item: &Value<'g>| {
        let mut lengths = item.dims().into_iter().zip(items[0].dims());
        item.rank() == items[0].rank()
            && lengths.all(|(a, b)| a.compare(CompareOp::Eq, b).unwrap_or(!n.wants_proof))
    };
    n.spend(items.len() / 4)?;
    if !items.iter().all(is_like_first) {
        return Err(unsupported("the run decides the position, and the tensors differ in shape"));
    }
    Ok(n.builder.stack(items, 0).gather(given.reshape(&[]), 0).into())
}

fn insert<'g>(n: &Node<'_, 'g>) -> Outcome<Operand<'g>> {
    let mut items = n.operand(0)?.items()?.to_vec();
    items.insert(position(n, 2, items.len(), items.len() + 1)?, tensor(n, 1)?);
    sequence(n, items)
}

fn erase<'g>(n: &Node<'_, 'g>) -> Outcome<Operand<'g>> {
    let mut items = n.operand(0)?.items()?.to_vec();
    items.remove(position(n, 1, items.len(), items.len())?);
    sequence(n, items)
}

fn split<'g>(n: &Node<'_, 'g>) -> Outcome<Operand<'g>> {
    let (x, axis, keeps) = (tensor(n, 0)?, n.int("axis", 0)?, n.flag("keepdims", true)?);
    let (len, given) =
        (x.dim(x.axis(axis)? as i64), n.optional(1).map(|_| tensor(n, 1)).transpose()?);
    let sizes: Vec<Dim> = match given {
        Some(list) if list.rank() > 0 => n.dims(1)?,
        _ => {
            let size = known(given.map_or(Ok(ONE), |_| n.dim(1))?, "`split`")?;
            ensure!(size > 0, "`split` cannot be {size}");
            let count = known(div_ceil(len, size), "the length of the sequence")?;
            n.spend(count as usize)?;
            (0..count).map(|at| (len - at * size).min(size)).collect()
        }
    };
    let parts = parts(n, x, axis, sizes)?;
    let drops_axis = given.is_none() && !keeps;
    sequence(
        n,
        parts.into_iter().map(|it| if drops_axis { it.squeeze(axis) } else { it }).collect(),
    )
}

fn concat<'g>(n: &Node<'_, 'g>) -> Outcome<Operand<'g>> {
    let (items, axis) = (n.operand(0)?.items()?, n.required_int("axis")?);
    ensure!(!items.is_empty(), "the sequence is empty");
    n.spend(items.len() / 4)?;
    let is_new = n.flag("new_axis", false)?;
    Ok(if is_new { n.builder.stack(items, axis) } else { n.builder.concat(items, axis) }.into())
}
