//! Gradients of matrix products and convolutions.

use super::step::{Step, dim, span};
use crate::{
    Dim, Sliding, Value,
    primitive::{Primitive, Window},
    rules::Cut,
};

/// The gradient in the operands' type, which is not the result's if that was left wide.
fn narrow_gradient<'g>(step: &Step<'_, 'g>) -> Value<'g> {
    step.gradient.cast(step.operand(0).dtype())
}

pub(super) fn matmul<'g>(step: &Step<'_, 'g>, position: usize) -> Value<'g> {
    let (a, b, gradient) = (step.operand(0), step.operand(1), narrow_gradient(step));
    let across = |matrices: Value<'g>| matrices.transpose(-2, -1);
    if position == 0 {
        return step.summed_to_operand(gradient.matmul(across(b)), position);
    }
    // A weight that is read transposed, as a linear layer's is, gets a gradient that lies as it does.
    let product = |a: Value<'g>, gradient: Value<'g>| match is_transposed(step, 1) {
        true => across(across(gradient).matmul(a)),
        false => across(a).matmul(gradient),
    };
    let batch = &step.operand_shape(1)[..b.rank() - 2];
    if batch.iter().all(|&len| len == 1) {
        // One long product sums over the batches, without a matrix for each of them.
        let rows = |matrices: Value<'g>| matrices.reshape(&[Dim::fixed(-1), matrices.dim(-1)]);
        return product(rows(a), rows(gradient)).reshape(&b.dims());
    }
    step.summed_to_operand(product(a, gradient), position)
}

/// Whether an operand is a tensor whose last axis was moved to be the rows.
fn is_transposed(step: &Step, position: usize) -> bool {
    let operand = &step.forward.extension.graph[step.node.operands[position]];
    matches!(&operand.primitive, Primitive::Permute(order) if order[order.len() - 2] == order.len() - 1)
}

fn sliding<'g>(windows: impl Iterator<Item = Window> + Clone) -> Sliding<'g> {
    Sliding {
        stride: windows.clone().map(|window| dim(window.stride)).collect(),
        padding: windows.clone().map(|window| (dim(window.before), dim(window.after))).collect(),
        dilation: windows.map(|window| dim(window.dilation)).collect(),
    }
}

/// For each spatial axis, how much of the padded input lies past the last window.
fn leftovers(step: &Step, windows: &[Window]) -> Vec<usize> {
    let leftover = |(window, len): (&Window, &usize)| {
        let reach = (window.size - 1) * window.dilation + 1;
        (window.before + len + window.after - reach) % window.stride
    };
    windows.iter().zip(&step.operand_shape(0)[2..]).map(leftover).collect()
}

pub(super) fn conv_input<'g>(step: &Step<'_, 'g>, windows: &[Window], groups: usize) -> Value<'g> {
    let (gradient, weight, groups) = (narrow_gradient(step), step.operand(1), dim(groups));
    // Without a stride it is a plain convolution, which needs far less memory.
    let reversed = |window: &Window| {
        let overhang = (window.size - 1) * window.dilation;
        let (before, after) =
            (overhang.checked_sub(window.before)?, overhang.checked_sub(window.after)?);
        (window.stride == 1).then_some(Window { before, after, ..*window })
    };
    if let Some(reversed) = windows.iter().map(reversed).collect::<Option<Vec<_>>>() {
        return gradient.conv(mirrored(weight, groups), &sliding(reversed.into_iter()), groups);
    }
    let extra: Vec<Dim> = leftovers(step, windows).into_iter().map(dim).collect();
    gradient.conv_transpose(weight, &sliding(windows.iter().copied()), &extra, groups)
}

/// A weight with its spatial axes reversed, and its two channel axes swapped in each group.
fn mirrored<'g>(weight: Value<'g>, groups: Dim<'g>) -> Value<'g> {
    let dims = weight.dims();
    let (inputs, outputs, kernel) = (dims[0] / groups, dims[1], &dims[2..]);
    let swapped = weight.reshape(&[&[groups, inputs, outputs], kernel].concat()).transpose(1, 2);
    let reversed = (0..dims.len()).map(|axis| Cut::every(if axis < 2 { 1 } else { -1 }));
    swapped
        .reshape(&[&[groups * outputs, inputs], kernel].concat())
        .slice(&reversed.collect::<Vec<_>>())
}

/// Slides the gradient over the input, with the batch as the channels. Each position that it takes
/// is one of the kernel's, so stride and dilation change places.
pub(super) fn conv_weight<'g>(step: &Step<'_, 'g>, windows: &[Window], groups: usize) -> Value<'g> {
    let (x, groups) = (step.operand(0), dim(groups));
    let (batch, channels, spatial) = (x.dim(0), x.dim(1) / groups, &x.dims()[2..]);
    let by_channel = x
        .reshape(&[&[batch, groups, channels], spatial].concat())
        .transpose(0, 2)
        .reshape(&[&[channels, groups * batch], spatial].concat());
    let swapped = windows.iter().zip(leftovers(step, windows)).map(|(window, leftover)| Window {
        stride: window.dilation,
        dilation: window.stride,
        after: window.after.saturating_sub(leftover),
        ..*window
    });
    let sums = by_channel.conv(narrow_gradient(step).transpose(0, 1), &sliding(swapped), groups);
    let kernel = windows.iter().map(|window| span(0, window.size));
    sums.transpose(0, 1).slice(&[Cut::every(1); 2].into_iter().chain(kernel).collect::<Vec<_>>())
}
