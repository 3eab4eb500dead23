//! The attributes that convolutions and pools share.

use super::{
    node::Node,
    operand::product,
    refusal::{Outcome, ensure},
    tensors::{ZERO, along, div_ceil, size},
};
use crate::limits::MAX_WINDOW;
use tilewright_ir::{DType, DiagnosticKind, Dim, Sliding, Value, primitive::CompareOp, rules};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AutoPad {
    Explicit,
    Valid,
    SameUpper,
    SameLower,
}

impl AutoPad {
    pub(super) fn of(n: &Node) -> Outcome<Self> {
        use AutoPad::*;
        let choices = [
            ("NOTSET", Explicit),
            ("", Explicit),
            ("VALID", Valid),
            ("SAME_UPPER", SameUpper),
            ("SAME_LOWER", SameLower),
        ];
        n.choice("auto_pad", &choices)
    }

    /// Splits padding in two. An odd element goes after for `SAME_UPPER`, and otherwise before.
    pub(super) fn split(self, total: Dim) -> (Dim, Dim) {
        let (less, more) = (total / 2, total - total / 2);
        if self == Self::SameUpper { (less, more) } else { (more, less) }
    }
}

/// The lengths of the spatial axes of `[batch, channels, spatial..]`.
pub(super) fn spatial(x: Value) -> Outcome<Vec<Dim>> {
    rules::spatial_axes(&x.shape(), None)?;
    Ok(x.dims().split_off(2))
}

/// An attribute with a number for each spatial axis, none below `least`, which is the default.
pub(super) fn per_axis<'g>(n: &Node, name: &str, len: usize, least: i64) -> Outcome<Vec<Dim<'g>>> {
    let list = n.ints_of_len(name, len, least)?;
    ensure!(
        list.iter().all(|&entry| entry >= least),
        "`{name}` is {list:?}, but each must be at least {least}"
    );
    Ok(list.into_iter().map(Dim::fixed).collect())
}

/// Refuses a huge window that is mostly padding, since each of its places takes time and memory.
pub(super) fn limit_window<'g>(n: &Node<'_, 'g>, places: Dim<'g>, input: Dim<'g>) -> Outcome<()> {
    if places.known("the size of a window")? > MAX_WINDOW {
        let cause = || format!("a window of over {MAX_WINDOW} places is larger than its input");
        n.builder.require((places, CompareOp::Le, input), DiagnosticKind::TooLarge, cause)?;
    }
    Ok(())
}

/// The strides, dilations and pads, as they are written.
pub(super) fn written_sliding<'g>(n: &Node, axes: usize) -> Outcome<Sliding<'g>> {
    let pads = per_axis(n, "pads", 2 * axes, 0)?;
    Ok(Sliding {
        stride: per_axis(n, "strides", axes, 1)?,
        padding: (0..axes).map(|axis| (pads[axis], pads[axes + axis])).collect(),
        dilation: per_axis(n, "dilations", axes, 1)?,
    })
}

/// The distance from a window's first position to past its last.
pub(super) fn reach<'g>(sliding: &Sliding<'g>, kernel: &[Dim<'g>], axis: usize) -> Dim<'g> {
    (kernel[axis] - 1) * sliding.dilation[axis] + 1
}

/// How a kernel slides over axes of these lengths, once `auto_pad` is applied.
pub(super) fn sliding<'g>(
    n: &Node,
    lengths: &[Dim<'g>],
    kernel: &[Dim<'g>],
) -> Outcome<Sliding<'g>> {
    rules::one_per_spatial_axis(kernel.len(), lengths.len())?;
    let (mut sliding, auto_pad) = (written_sliding(n, lengths.len())?, AutoPad::of(n)?);
    for (axis, &len) in lengths.iter().enumerate() {
        let stride = sliding.stride[axis];
        sliding.padding[axis] = match auto_pad {
            AutoPad::Explicit => continue,
            AutoPad::Valid => (ZERO, ZERO),
            AutoPad::SameUpper | AutoPad::SameLower => {
                let covered = (div_ceil(len, stride) - 1) * stride + reach(&sliding, kernel, axis);
                auto_pad.split((covered - len).max(0))
            }
        };
    }
    Ok(sliding)
}

/// For each axis, the number of windows, and the coordinate that each place in the kernel covers
/// in each window. The coordinates broadcast to `[kernel.., windows..]`.
pub(super) fn covered_coordinates<'g>(
    n: &Node<'_, 'g>,
    lengths: &[Dim<'g>],
    kernel: &[Dim<'g>],
    sliding: &Sliding<'g>,
) -> (Vec<Dim<'g>>, Vec<Value<'g>>) {
    let (axes, size) = (lengths.len(), |dim| n.builder.size(dim, DType::I64));
    let each = |(axis, &len): (usize, &Dim<'g>)| {
        let ((before, after), stride) = (sliding.padding[axis], sliding.stride[axis]);
        let windows = (len + before + after - reach(sliding, kernel, axis)) / stride + 1;
        let places = n.builder.arange(kernel[axis]) * size(sliding.dilation[axis]);
        let starts = n.builder.arange(windows) * size(stride) - size(before);
        (windows, along(places, axis, 2 * axes) + along(starts, axis, axes))
    };
    lengths.iter().enumerate().map(each).unzip()
}

/// For each place in the kernel and each window, the row-major position that it covers among
/// axes of these lengths, and whether that is inside them. Both are `[places, windows]`, and a
/// position in the padding is given as 0.
pub(super) fn covered_positions<'g>(
    n: &Node<'_, 'g>,
    lengths: &[Dim<'g>],
    kernel: &[Dim<'g>],
    sliding: &Sliding<'g>,
) -> (Value<'g>, Value<'g>) {
    let (windows, coordinates) = covered_coordinates(n, lengths, kernel, sliding);
    let zero = n.builder.constant(0_i64);
    let (mut positions, mut is_inside) = (zero, n.builder.constant(true));
    for (covered, &len) in coordinates.into_iter().zip(lengths) {
        is_inside = is_inside & covered.ge(zero) & covered.lt(size(zero, len));
        positions = positions * size(zero, len) + covered;
    }
    let shape = [product(kernel), product(&windows)];
    (is_inside.select(positions, zero).reshape(&shape), is_inside.reshape(&shape))
}
