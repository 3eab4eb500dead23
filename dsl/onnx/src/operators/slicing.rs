//! Operators that cut and pad.

use super::{
    follow::{self, Elements},
    node::{Node, required},
    operand::only,
    operator::{Operator, many, one},
    position::Position,
    refusal::{Outcome, ensure, unsupported},
    tensors::{ONE, ZERO, axes_from, div_ceil, narrow, pad_axis, pad_last, positions, size},
};
use tilewright_ir::{Border, Dim, Value, primitive::CompareOp, rules::Cut};

pub(super) const OPERATORS: &[Operator] = &[
    one("Slice", 1, |n| match movement(n) {
        Some((position, len)) => moving_slice(n, position, len),
        None => slice(n, n.input(0)?),
    })
    .with(&["starts", "ends", "axes"])
    .fixing(&[(1, "starts"), (2, "ends"), (3, "axes"), (4, "steps")])
    .steered_by(&[1, 2])
    .following(follow_slice),
    many("Split", 2, split).with(&["axis", "split", "num_outputs"]).fixing(&[(1, "split")]),
    one("Pad", 2, pad).with(&["mode", "pads", "value"]).fixing(&[(1, "pads"), (3, "axes")]),
    one("CenterCropPad", 18, center_crop_pad).with(&["axes"]).fixing(&[(1, "shape")]),
    one("Trilu", 14, trilu).with(&["upper"]),
];

fn slice<'g>(n: &Node<'_, 'g>, x: Value<'g>) -> Outcome<Value<'g>> {
    let starts = required(n.moved_list("starts", 10, 1)?, "starts")?;
    let axes = n.axes(10, 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = n.optional_dims(4)?.unwrap_or_else(|| vec![ONE; starts.len()]);
    let ends = match n.opset() >= 10 && steps.iter().all(|step| step.get() > Some(0)) {
        true => n.lengths(2)?,
        false => required(n.moved_list("ends", 10, 2)?, "ends")?,
    };
    let lengths = [starts.len(), ends.len(), steps.len()];
    ensure!(lengths == [axes.len(); 3], "starts, ends, axes and steps differ in length");
    let mut cuts = vec![Cut::every(1); x.rank()];
    for (index, axis) in positions(&axes, x.rank())?.into_iter().enumerate() {
        let (step, len) = (steps[index].max(-FAR).min(FAR), x.dim(axis as i64));
        let backwards = is_negative(step);
        // Going backwards takes the positions above the end, up to the start.
        let (from, to) =
            (clamped(starts[index], len, backwards), clamped(ends[index], len, backwards));
        let start = either(backwards, to, from);
        let end = either(backwards, from.max(len.min(1)), to);
        cuts[axis] = Cut::Range { start: Some(start), end: Some(end), inclusive: false, step };
    }
    Ok(x.slice(&cuts))
}

/// The position and length of a slice of one axis and a step of 1, whose bounds move together.
fn movement<'a, 'g>(n: &'a Node<'_, 'g>) -> Option<(&'a Position<'g>, Dim<'g>)> {
    let position = |index| n.operand(index).ok()?.position.as_ref();
    let (start, end) = (position(1).filter(|_| n.opset() >= 10)?, position(2)?);
    let steps = n.optional_dims(4).ok()?.unwrap_or(vec![ONE]);
    matches!(steps[..], [step] if step.get() == Some(1)).then_some((start, start.distance_to(end)?))
}

/// A slice of a fixed length, at a position that the run computes. Where ONNX would cut it short,
/// its shape would depend on data, so the run fails.
fn moving_slice<'g>(n: &Node<'_, 'g>, position: &Position<'g>, len: Dim<'g>) -> Outcome<Value<'g>> {
    let [x, start, end] = n.inputs()?;
    let axis = only(n.axes(10, 3)?.unwrap_or(vec![0]), "`axes`")?;
    let [start, end] = [start, end].map(|bound| bound.reshape(&[]));
    if position.leaves_room(len, x.dim(axis)) {
        // So a shorter axis means a loop without turns, where validation accepts only an empty one.
        let kept = x.dim(axis) * (x.dim(axis) - len + 1).max(0).min(1);
        return Ok(narrow(x, axis, ZERO, kept).read_slice(start, len, axis));
    }
    if n.wants_proof {
        return Err(unsupported("the slice may reach outside its axis"));
    }
    let from_end = start + size(x, x.dim(axis));
    Ok(x.read_slice(end.lt(size(x, ZERO)).select(from_end, start), len, axis))
}

/// Exporters write "to the end" as a bound at least this far out, and no axis is so long.
const FAR: i64 = 1 << 62;

/// `bound + offset`, where a negative bound counts from the end, limited to `0..=len`.
fn clamped<'g>(bound: Dim<'g>, len: Dim<'g>, offset: Dim<'g>) -> Dim<'g> {
    match bound.get() {
        Some(FAR..) => len,
        Some(far) if far <= -FAR => ZERO,
        Some(_) => (bound + is_negative(bound) * len + offset).max(0).min(len),
        None => (bound.min(len) + is_negative(bound) * len + offset).max(0).min(len),
    }
}

/// 1 or 0.
fn is_negative(dim: Dim) -> Dim {
    ZERO - dim.max(-1).min(0)
}

/// Chooses by a flag that is 1 or 0.
fn either<'g>(flag: Dim<'g>, if_set: Dim<'g>, otherwise: Dim<'g>) -> Dim<'g> {
    if flag.get() == Some(1) { if_set } else { otherwise + (if_set - otherwise) * flag }
}

fn follow_slice<'g>(n: &Node<'_, 'g>) -> Elements<'g> {
    let elements = follow::same(n).filter(|_| movement(n).is_none())?;
    let taken = slice(n, n.builder.arange(Dim::from_integer(elements.len()))).ok()?;
    let taken = taken.as_constant()?.to_vec::<i64>().ok()?;
    follow::pick(&elements, taken.into_iter().map(Dim::fixed).collect())
}

fn split<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let (x, axis, parts) = (n.input(0)?, n.int("axis", 0)?, n.step.outputs.len() as i64);
    let len = x.dim(x.axis(axis)? as i64);
    ensure!(
        parts > 0 && n.int("num_outputs", parts)? == parts,
        "`num_outputs` is not the number of outputs"
    );
    let sizes = match n.moved_list("split", 13, 1)?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => sizes,
        None if n.opset() < 18 => vec![len / parts; parts as usize],
        None => {
            let size = div_ceil(len, parts);
            [vec![size; parts as usize - 1], vec![len - size * (parts - 1)]].concat()
        }
    };
    ensure!(sizes.len() as i64 == parts, "there are {} sizes for {parts} outputs", sizes.len());
    self::parts(n, x, axis, sizes)
}

/// An axis in pieces of these lengths, which must add up to it.
pub(super) fn parts<'g>(
    n: &Node<'_, 'g>,
    x: Value<'g>,
    axis: i64,
    sizes: Vec<Dim<'g>>,
) -> Outcome<Vec<Value<'g>>> {
    let (mut start, mut outputs) = (ZERO, Vec::new());
    for size in sizes {
        n.require((size, CompareOp::Ge, ZERO), "a part's length is negative")?;
        outputs.push(narrow(x, axis, start, size));
        start = start + size;
    }
    n.require_equal(start, x.dim(axis), "the parts do not add up to the axis")?;
    Ok(outputs)
}

fn pad<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    let borders = [
        ("constant", None),
        ("reflect", Some(Border::Reflect)),
        ("edge", Some(Border::Edge)),
        ("wrap", Some(Border::Wrap)),
    ];
    let border = n.choice("mode", &borders)?;
    let pads = required(n.moved_list("pads", 11, 1)?, "pads")?;
    let fill = match n.opset() {
        ..11 => x.scalar_like(n.float("value", 0.0)?),
        _ => n
            .optional(2)
            .filter(|fill| fill.dim(0).get() != Some(0))
            // Models also give it as a vector of one element.
            .map_or_else(|| x.scalar_like(0.0), |fill| fill.reshape(&[])),
    };
    let axes = n.axes(18, 3)?.unwrap_or_else(|| axes_from(x, 0));
    ensure!(pads.len() == 2 * axes.len(), "there are {} pads for {} axes", pads.len(), axes.len());
    let mut sides = vec![(ZERO, ZERO); x.rank()];
    for (index, axis) in positions(&axes, x.rank())?.into_iter().enumerate() {
        sides[axis] = (pads[index], pads[index + axes.len()]);
    }
    let added: Vec<_> = sides.iter().map(|(before, after)| (before.max(0), after.max(0))).collect();
    let crop = |x| {
        sides.iter().enumerate().try_fold(x, |x, (axis, &(before, after))| {
            cropped(x, axis, (ZERO - before).max(0), (ZERO - after).max(0), n)
        })
    };
    // A border repeats what is left, and a crop may reach into the constant of the other side.
    match border {
        Some(border) => Ok(crop(x)?.extend(&added, border)),
        None => crop(pad_last(x, &added, fill)),
    }
}

/// Negative padding removes elements.
fn cropped<'g>(
    x: Value<'g>,
    axis: usize,
    before: Dim<'g>,
    after: Dim<'g>,
    n: &Node<'_, 'g>,
) -> Outcome<Value<'g>> {
    if (before + after).get() == Some(0) {
        return Ok(x);
    }
    let kept = x.dim(axis as i64) - before - after;
    n.require((kept, CompareOp::Ge, ZERO), "negative padding removes more than the whole axis")?;
    Ok(narrow(x, axis as i64, before, kept))
}

fn center_crop_pad<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (mut x, sizes) = (n.input(0)?, n.dims(1)?);
    let axes = n.ints("axes")?.unwrap_or_else(|| axes_from(x, 0));
    ensure!(sizes.len() == axes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
    for (axis, size) in positions(&axes, x.rank())?.into_iter().zip(sizes) {
        let len = x.dim(axis as i64);
        let (surplus, missing) = ((len - size).max(0), (size - len).max(0));
        x = cropped(x, axis, surplus / 2, surplus - surplus / 2, n)?;
        x = pad_axis(x, axis, (missing / 2, missing - missing / 2), x.scalar_like(0.0));
    }
    Ok(x)
}

/// The diagonal may be known only at run time.
fn trilu<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    let diagonal = n.optional(1).map_or_else(|| n.builder.constant(0_i64), |k| k.reshape(&[]));
    let above = n.builder.arange(x.dim(-1)) - n.builder.arange(x.dim(-2)).expand_dims(1);
    let kept = if n.flag("upper", true)? { above.ge(diagonal) } else { above.le(diagonal) };
    Ok(kept.select(x, x.scalar_like(0.0)))
}
