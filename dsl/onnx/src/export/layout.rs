//! The ONNX form of slicing and padding.

use super::{
    dims::{Dims, Size},
    writer::{Wire, axis},
};
use tilewright_ir::{
    DType,
    op::DimId,
    primitive::Padding,
    rules::{Cut, DimOp},
};

pub(super) const ZERO: Size = Size::Fixed(0);
pub(super) const ONE: Size = Size::Fixed(1);
const END: Size = Size::Fixed(i64::MAX);

/// ONNX's `Slice` of one axis, by `[start, end, step]`.
pub(super) fn cut_axis<'w>(
    x: Wire<'w>,
    axis: usize,
    bounds: [Size<'w>; 3],
    dims: &Dims<'_, 'w>,
) -> Wire<'w> {
    if let [Size::Fixed(0), Size::Fixed(i64::MAX), Size::Fixed(1)] = bounds {
        return x;
    }
    let [start, end, step] = bounds.map(|bound| dims.list(&[bound]));
    x.op("Slice", &[start, end, x.writer.ints(&[axis as i64]), step])
}

pub(super) fn slice<'w>(mut x: Wire<'w>, cuts: &[Cut<DimId>], dims: &Dims<'_, 'w>) -> Wire<'w> {
    // The position after -1 is the end, and not 0.
    let after = |last: Size<'w>| {
        let next = dims.apply(DimOp::Add, last, ONE);
        dims.by_sign(last, dims.by_sign(next, next, END), next)
    };
    for (axis, cut) in cuts.iter().enumerate() {
        let (start, end, step) = match cut.map(|dim| dims.get(dim)) {
            Cut::Index(index) => (index, after(index), ONE),
            Cut::Range { start, end, inclusive, step } => (
                start.unwrap_or(ZERO),
                end.map_or(END, |end| if inclusive { after(end) } else { end }),
                step,
            ),
        };
        x = match step {
            Size::Fixed(1..) => cut_axis(x, axis, [start, end, step], dims),
            // A negative step walks the range from its end.
            _ => {
                let first = dims.by_sign(step, Size::Fixed(-1), ZERO);
                let bounds = [first, dims.by_sign(step, Size::Fixed(i64::MIN), END), step];
                cut_axis(cut_axis(x, axis, [start, end, ONE], dims), axis, bounds, dims)
            }
        };
    }
    x
}

/// Pads the axes from `first` on, one for each pair of lengths before and after.
pub(super) fn pad_ends<'w>(
    x: Wire<'w>,
    fill: Wire<'w>,
    first: usize,
    pairs: &[(Size<'w>, Size<'w>)],
    dims: &Dims<'_, 'w>,
) -> Wire<'w> {
    if pairs.iter().all(|pair| matches!(pair, (Size::Fixed(0), Size::Fixed(0)))) {
        return x;
    }
    let pads: Vec<Size> =
        pairs.iter().map(|pair| pair.0).chain(pairs.iter().map(|pair| pair.1)).collect();
    let axes: Vec<i64> = (first as i64..).take(pairs.len()).collect();
    x.op("Pad", &[dims.list(&pads), fill, x.writer.ints(&axes)])
}

pub(super) fn pad<'w>(
    x: Wire<'w>,
    fill: Wire<'w>,
    paddings: &[Padding<DimId>],
    dims: &Dims<'_, 'w>,
) -> Wire<'w> {
    let (mut x, fill) = (x.widened(), fill.widened());
    let paddings: Vec<Padding<Size>> =
        paddings.iter().map(|padding| padding.map(|dim| dims.get(dim))).collect();
    for (axis, &Padding { between, .. }) in paddings.iter().enumerate() {
        if matches!(between, Size::Fixed(0)) {
            continue;
        }
        // Each element gets the fill after it on a new axis, and the last one loses it again.
        let mut shape: Vec<Size> =
            (0..paddings.len()).map(|axis| Size::Computed(x.length(axis))).collect();
        shape[axis] = dims.apply(DimOp::Mul, shape[axis], dims.apply(DimOp::Add, between, ONE));
        let column = x.op("Unsqueeze", &[x.writer.ints(&[axis as i64 + 1])]);
        let spread =
            pad_ends(column, fill, axis + 1, &[(ZERO, between)], dims).reshape(dims.list(&shape));
        x = cut_axis(spread, axis, [ZERO, dims.apply(DimOp::Sub, shape[axis], between), ONE], dims);
    }
    let ends: Vec<_> = paddings.iter().map(|padding| (padding.before, padding.after)).collect();
    pad_ends(x, fill, 0, &ends, dims)
}

/// `len` positions from `first` on. A negative one would count from the end, so it is made too large.
pub(super) fn positions<'w>(first: Wire<'w>, len: Wire<'w>) -> Wire<'w> {
    let number = |value: i64| first.writer.constant(value);
    let first = first.compare("Less", number(0)).select(number(i64::MAX / 2), first);
    number(0).op("Range", &[len, number(1)]).op("Add", &[first])
}

pub(super) fn write_slice<'w>([x, first, part]: [Wire<'w>; 3], at: usize, rank: usize) -> Wire<'w> {
    let line: Vec<i64> = (0..rank).map(|axis| if axis == at { -1 } else { 1 }).collect();
    let len = part.length(at).op("Squeeze", &[]);
    let line = positions(first, len).op("Reshape", &[x.writer.ints(&line)]);
    let indices = line.op("Expand", &[part.op("Shape", &[]).giving(DType::I64)]);
    x.widened().op_with("ScatterElements", &[indices, part.widened()], axis(at))
}
