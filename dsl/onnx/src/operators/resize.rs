//! Resizing.

use super::{
    node::{Node, required},
    operator::{Operator, one},
    refusal::{Outcome, Refusal, ensure, invalid},
    tensors::{along, axes_from, pick, positions},
};
use crate::tensor::vector;
use tilewright_ir::{DType, Dim, Filter, Interpolation, Value, primitive::CompareOp};

pub(super) const OPERATORS: &[Operator] = &[
    one("Resize", 10, resize)
        .with(&[
            "antialias",
            "axes",
            "coordinate_transformation_mode",
            "cubic_coeff_a",
            "exclude_outside",
            "extrapolation_value",
            "keep_aspect_ratio_policy",
            "mode",
            "nearest_mode",
        ])
        .fixing(&[(1, "roi"), (2, "scales"), (3, "sizes")]),
    one("Upsample", 7, upsample).with(&["mode", "scales"]).fixing(&[(1, "scales")]),
];

/// Where in the input a position of the output lies.
#[derive(Clone, Copy, PartialEq)]
enum Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TensorflowHalfPixel,
    AlignCorners,
    Asymmetric,
    Crop,
}

const MAPPINGS: &[(&str, Mapping)] = &[
    ("half_pixel", Mapping::HalfPixel),
    ("half_pixel_symmetric", Mapping::HalfPixelSymmetric),
    ("pytorch_half_pixel", Mapping::PytorchHalfPixel),
    ("tf_half_pixel_for_nn", Mapping::TensorflowHalfPixel),
    ("align_corners", Mapping::AlignCorners),
    ("asymmetric", Mapping::Asymmetric),
    ("tf_crop_and_resize", Mapping::Crop),
];

/// How `nearest` picks a position.
#[derive(Clone, Copy)]
enum Rounding {
    HalfDown,
    HalfUp,
    Down,
    Up,
    /// Down when an axis grows and up when it shrinks, as before opset 11.
    Legacy,
}

const ROUNDINGS: &[(&str, Rounding)] = &[
    ("round_prefer_floor", Rounding::HalfDown),
    ("round_prefer_ceil", Rounding::HalfUp),
    ("floor", Rounding::Down),
    ("ceil", Rounding::Up),
];

/// What happens to one axis. The tensors are `f64` of rank 0.
struct Stretch<'g> {
    axis: usize,
    new_len: Dim<'g>,
    scale: Value<'g>,
    /// The new length before it is rounded, unless it is surely whole.
    exact_len: Option<Value<'g>>,
    /// Whether the scale may be an `f32`'s rounding of what its writer meant, such as a third.
    is_rounded: bool,
}

fn upsample<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let scales = match n.opset() {
        ..9 => n.builder.constant(vector(required(n.floats("scales")?, "scales")?)),
        _ => n.input(1)?,
    };
    let axes: Vec<usize> = (0..n.input(0)?.rank()).collect();
    apply(n, by_scales(n, &axes, scales)?, Mapping::Asymmetric, Rounding::Legacy)
}

fn resize<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    if n.opset() < 11 {
        return upsample(n);
    }
    let x = n.input(0)?;
    let axes = positions(&n.ints("axes")?.unwrap_or_else(|| axes_from(x, 0)), x.rank())?;
    let policies = [
        ("stretch", None),
        ("not_larger", Some(Value::minimum as Choose)),
        ("not_smaller", Some(Value::maximum)),
    ];
    let policy = n.choice("keep_aspect_ratio_policy", &policies)?;
    // An input of length zero stands for one that is left out.
    let stretches =
        match [2, 3].map(|index| n.optional(index).filter(|list| list.dim(0).get() != Some(0))) {
            [Some(scales), None] => by_scales(n, &axes, scales)?,
            [None, Some(_)] => by_sizes(n, &axes, policy)?,
            _ => return Err(invalid("exactly one of `scales` and `sizes` must be given")),
        };
    let mapping = n.choice("coordinate_transformation_mode", MAPPINGS)?;
    apply(n, stretches, mapping, n.choice("nearest_mode", ROUNDINGS)?)
}

type Choose<'g> = fn(Value<'g>, Value<'g>) -> Value<'g>;

fn by_scales<'g>(n: &Node<'_, 'g>, axes: &[usize], scales: Value<'g>) -> Outcome<Vec<Stretch<'g>>> {
    let x = n.input(0)?;
    n.require_equal(scales.dim(0), Dim::from_integer(axes.len()), "each axis needs one scale")?;
    let stretch = |(index, &axis): (usize, &usize)| {
        let (len, scale) = (x.dim(axis as i64), pick(scales, 0, index as i64));
        // In `f32`, where 10 * 0.7 is 7, as its writer meant.
        let exact_len = n.builder.size(len, scale.dtype()) * scale;
        let scale = scale.cast(DType::F64);
        ensure!(number(scale).is_none_or(|scale| scale > 0.0), "each scale must be above 0");
        let (new_len, exact_len) = match number(scale).filter(|scale| scale.fract() == 0.0) {
            Some(whole) => (len * whole as i64, None),
            None => (length(exact_len.floor()), Some(exact_len.cast(DType::F64))),
        };
        Ok(Stretch { axis, new_len, scale, exact_len, is_rounded: exact_len.is_some() })
    };
    axes.iter().enumerate().map(stretch).collect()
}

fn by_sizes<'g>(
    n: &Node<'_, 'g>,
    axes: &[usize],
    policy: Option<Choose<'g>>,
) -> Outcome<Vec<Stretch<'g>>> {
    let (x, sizes) = (n.input(0)?, n.dims(3)?);
    ensure!(sizes.len() == axes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
    let float = |dim| n.builder.size(dim, DType::F64);
    let stretch = |(&axis, new_len): (&usize, Dim<'g>)| {
        let len = x.dim(axis as i64);
        let is_kept = new_len.compare(CompareOp::Eq, len) == Some(true);
        let scale = if is_kept { float(1.into()) } else { float(new_len) / float(len) };
        Stretch { axis, new_len, scale, exact_len: None, is_rounded: false }
    };
    let mut stretches: Vec<Stretch> = axes.iter().zip(sizes).map(stretch).collect();
    if let Some(scale) = policy.and_then(|choose| stretches.iter().map(|s| s.scale).reduce(choose))
    {
        for stretch in &mut stretches {
            let exact_len = float(x.dim(stretch.axis as i64)) * scale;
            let new_len = length((exact_len + scale.scalar_like(0.5)).floor());
            *stretch = Stretch { new_len, scale, exact_len: Some(exact_len), ..*stretch };
        }
    }
    Ok(stretches)
}

fn length(whole: Value) -> Dim {
    whole.cast(DType::I64).measured(0)
}

fn number(scalar: Value) -> Option<f64> {
    scalar.as_constant()?.to_vec().ok()?.pop()
}

fn apply<'g>(
    n: &Node<'_, 'g>,
    stretches: Vec<Stretch<'g>>,
    mapping: Mapping,
    rounding: Rounding,
) -> Outcome<Value<'g>> {
    let (input, region) = (n.input(0)?, n.optional(1));
    let cubic = Interpolation::Cubic(n.float("cubic_coeff_a", -0.75)?);
    let modes = [
        ("nearest", None),
        ("linear", Some(Interpolation::Linear)),
        ("bilinear", Some(Interpolation::Linear)),
        ("cubic", Some(cubic)),
    ];
    let interpolation = n.choice("mode", &modes)?;
    let (antialias, excludes_outside) =
        (n.flag("antialias", false)?, n.flag("exclude_outside", false)?);
    let beyond = n.builder.constant(n.float("extrapolation_value", 0.0)?);

    let rounds = interpolation.is_some() && !input.dtype().is_float();
    let mut x = match interpolation {
        Some(_) if rounds => input.cast(DType::F64),
        Some(_) => input.wide(),
        None => input,
    };
    let mut outside: Option<Value> = None;
    for (index, stretch) in stretches.iter().enumerate() {
        let Stretch { axis, scale, .. } = *stretch;
        if number(scale) == Some(1.0) && mapping != Mapping::Crop {
            continue;
        }
        let bound = |at: usize| {
            Ok::<_, Refusal>(pick(required(region, "roi")?, 0, at as i64).cast(DType::F64))
        };
        let region = if mapping == Mapping::Crop {
            Some((bound(index)?, bound(index + stretches.len())?))
        } else {
            None
        };
        let len = n.builder.size(input.dim(axis as i64), DType::F64);
        let places = as_meant(places(stretch, len, mapping, region), stretch, len, mapping);
        let (zero, one) = (len.scalar_like(0.0), len.scalar_like(1.0));
        if region.is_some() {
            let is_out = along(places.lt(zero) | places.gt(len - one), axis, input.rank());
            outside = Some(outside.map_or(is_out, |earlier| earlier | is_out));
        }
        x = match interpolation {
            None => {
                let nearest = rounded(places, rounding, scale).clamp(Some(zero), Some(len - one));
                x.gather(nearest.cast(DType::I64), axis as i64)
            }
            Some(interpolation) => {
                let spread = antialias.then(|| scale.minimum(one).recip());
                x.interpolate(
                    axis as i64,
                    places,
                    Filter { interpolation, spread, excludes_outside },
                )
            }
        };
    }
    let x = outside.map_or(x, |outside| outside.select(beyond.cast(x.dtype()), x));
    Ok(if rounds { x.round() } else { x }.cast(input.dtype()))
}

/// The place in an axis of length `len` of each new position.
fn places<'g>(
    stretch: &Stretch<'g>,
    len: Value<'g>,
    mapping: Mapping,
    region: Option<(Value<'g>, Value<'g>)>,
) -> Value<'g> {
    let Stretch { new_len, scale, exact_len, .. } = *stretch;
    let at = len.builder().arange(new_len).cast(DType::F64);
    let [zero, half, one] = [0.0, 0.5, 1.0].map(|value| len.scalar_like(value));
    let count = len.builder().size(new_len, DType::F64);
    let (centered, is_single) = (|| (at + half) / scale - half, || count.le(one));
    match (mapping, region) {
        (Mapping::HalfPixel, _) => centered(),
        (Mapping::HalfPixelSymmetric, _) => {
            len * half * (one - count / exact_len.unwrap_or(count)) + centered()
        }
        (Mapping::PytorchHalfPixel, _) => is_single().select(zero, centered()),
        (Mapping::TensorflowHalfPixel, _) => (at + half) / scale,
        (Mapping::Asymmetric, _) => at / scale,
        (_, None) => is_single().select(zero, at * (len - one) / (count - one)),
        (_, Some((start, end))) => {
            let span = (end - start) * (len - one);
            is_single().select(span * half, at * span / (count - one)) + start * (len - one)
        }
    }
}

/// Puts back the places that are whole or half on paper, and that a rounding has moved. The `f32`
/// nearest to a third is above it, so dividing 1 by that falls short of 3.
fn as_meant<'g>(
    places: Value<'g>,
    stretch: &Stretch,
    len: Value<'g>,
    mapping: Mapping,
) -> Value<'g> {
    let number = |value| places.scalar_like(value);
    // What the relative error of a scale, or of a region's bounds, is multiplied by.
    let reach = match (mapping, stretch.is_rounded) {
        (Mapping::Crop, _) | (Mapping::HalfPixelSymmetric, true) => len * number(2.0),
        (Mapping::AlignCorners, _) | (_, false) => number(0.0),
        (_, true) => places.abs() + number(1.0),
    };
    let slack = reach * number(f64::from(f32::EPSILON) / 2.0) + number(1e-9);
    let nearest = (places * number(2.0)).round() * number(0.5);
    (places - nearest).abs().le(slack).select(nearest, places)
}

fn rounded<'g>(places: Value<'g>, rounding: Rounding, scale: Value<'g>) -> Value<'g> {
    let half = places.scalar_like(0.5);
    match rounding {
        Rounding::HalfDown => (places - half).ceil(),
        Rounding::HalfUp => (places + half).floor(),
        Rounding::Down => places.floor(),
        Rounding::Up => places.ceil(),
        Rounding::Legacy => scale.lt(scale.scalar_like(1.0)).select(places.ceil(), places.floor()),
    }
}
