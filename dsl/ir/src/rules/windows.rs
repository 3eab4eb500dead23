//! Rules of convolution and pooling.

use super::{
    fault::{Ruling, refute},
    judge::Judge,
    matching::channel_groups,
    poly::Poly,
    shape::Shape,
};
use crate::attributes::Window;

/// The most spatial axes that a window slides over.
pub const MAX_SPATIAL: usize = 3;

/// The number of spatial axes of `[n, c, spatial..]`, which must be `expected` if that is given.
pub const fn spatial_axes(x: &Shape, expected: Option<usize>) -> Ruling<usize> {
    let rank = Poly::size(x.rank);
    match expected {
        Some(count) if x.rank != count + 2 => {
            let (wanted, count) = (Poly::size(count + 2), Poly::size(count));
            refute!(
                "expected {} axes (batch, channels and {} spatial), found {}",
                wanted,
                count,
                rank
            )
        }
        None if x.rank < 3 || x.rank > 2 + MAX_SPATIAL => {
            refute!("expected 3 to 5 axes (batch, channels and spatial), found {}", rank)
        }
        _ => Ok(x.rank - 2),
    }
}

/// Refuses a list of strides, paddings or the like that is not one for each spatial axis.
pub const fn one_per_spatial_axis(given: usize, spatial: usize) -> Ruling<()> {
    if given != spatial {
        let (given, spatial) = (Poly::size(given), Poly::size(spatial));
        refute!("a list has {} entries, but there are {} spatial axes", given, spatial);
    }
    Ok(())
}

/// A weight has as many axes as the input that it slides over.
pub const fn kernel_rank(x: &Shape, weight: &Shape) -> Ruling<()> {
    if weight.rank != x.rank {
        refute!("the weight has {} axes, not {}", Poly::size(weight.rank), Poly::size(x.rank));
    }
    Ok(())
}

/// Slides one window over each spatial axis.
pub const fn pool(judge: &mut Judge, x: &Shape, windows: &[Window<Poly>]) -> Ruling {
    attempt!(one_per_spatial_axis(windows.len(), attempt!(spatial_axes(x, None))));
    let mut shape = *x;
    each!(i in 0, windows.len() => {
        let window = &windows[i];
        let reach = attempt!(reach(judge, window));
        let padded = x.dims[i + 2].add(&window.before).add(&window.after);
        if !judge.may_be_at_most(&reach, &padded) {
            let axis = Poly::size(i + 2);
            refute!("the kernel spans {} on axis {}, but the padded input has {}", reach, axis, padded);
        }
        shape.dims[i + 2] = padded.sub(&reach).div(&window.stride).add(&Poly::ONE);
    });
    Ok(shape)
}

/// Convolves `[n, c, spatial..]` with `[o, c / groups, kernel..]`.
pub const fn conv(
    judge: &mut Judge,
    [x, weight]: [&Shape; 2],
    windows: &[Window<Poly>],
    groups: &Poly,
) -> Ruling {
    attempt!(spatial_axes(x, None));
    attempt!(kernel_rank(x, weight));
    attempt!(channel_groups(judge, x, groups));
    let expected = weight.dims[1].mul(groups);
    if !judge.may_equal(&x.dims[1], &expected) {
        refute!("the input has {} channels, but the weight takes {}", x.dims[1], expected);
    }
    if !judge.may_divide(&weight.dims[0], groups) {
        refute!("{} output channels do not divide into {} groups", weight.dims[0], *groups);
    }
    Ok(attempt!(pool(judge, x, windows)).with(1, weight.dims[0]))
}

/// The transpose of [`conv`], with a weight of `[c, o / groups, kernel..]`. A window's padding is
/// cut from the result, and `extra` is added at the end of each spatial axis.
pub const fn conv_transpose(
    judge: &mut Judge,
    [x, weight]: [&Shape; 2],
    windows: &[Window<Poly>],
    extra: &[Poly],
    groups: &Poly,
) -> Ruling {
    attempt!(kernel_rank(x, weight));
    attempt!(channel_groups(judge, x, groups));
    if !judge.may_equal(&x.dims[1], &weight.dims[0]) {
        refute!("the input has {} channels, but the weight takes {}", x.dims[1], weight.dims[0]);
    }
    let mut shape = x.with(1, weight.dims[1].mul(groups));
    each!(i in 0, windows.len() => {
        let (window, len) = (&windows[i], &x.dims[i + 2]);
        if !judge.may_be_at_most(&Poly::ZERO, &extra[i]) {
            refute!("the output padding {} is negative", extra[i]);
        }
        let full = len.sub(&Poly::ONE).mul(&window.stride).add(&attempt!(reach(judge, window)));
        let kept = full.add(&extra[i]).sub(&window.before).sub(&window.after);
        if !judge.may_be_at_most(&Poly::ONE, len) || !judge.may_be_at_most(&Poly::ONE, &kept) {
            refute!("nothing is left of axis {} once its padding is cut", Poly::size(i + 2));
        }
        shape.dims[i + 2] = kept;
    });
    Ok(shape)
}

/// The distance from a window's first position to past its last.
const fn reach(judge: &mut Judge, window: &Window<Poly>) -> Ruling<Poly> {
    let Window { size, stride, dilation, before, after } = window;
    if !judge.may_be_at_most(&Poly::ONE, size)
        || !judge.may_be_at_most(&Poly::ONE, stride)
        || !judge.may_be_at_most(&Poly::ONE, dilation)
    {
        refute!(
            "kernel size {}, stride {} and dilation {} must be at least 1",
            *size,
            *stride,
            *dilation
        );
    }
    if !judge.may_be_at_most(&Poly::ZERO, before) || !judge.may_be_at_most(&Poly::ZERO, after) {
        refute!("the padding ({}, {}) is negative", *before, *after);
    }
    Ok(size.sub(&Poly::ONE).mul(dilation).add(&Poly::ONE))
}
