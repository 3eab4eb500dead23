//! Operators that read an image at places that are computed at run time.

use super::{
    convolution::{kernel, with_bias},
    node::Node,
    operand::product,
    operator::{Operator, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, ZERO, along, pad_axis, pick, size},
    windows::{covered_coordinates, spatial, written_sliding},
};
use tilewright_ir::{DType, Dim, Interpolation, Value, rules};

pub(super) const OPERATORS: &[Operator] = &[
    one("GridSample", 16, grid_sample).with(&["align_corners", "mode", "padding_mode"]),
    one("AffineGrid", 20, affine_grid).with(&["align_corners"]).fixing(&[(1, "size")]),
    one("DeformConv", 19, deform_conv).with(&[
        "dilations",
        "group",
        "kernel_shape",
        "offset_group",
        "pads",
        "strides",
    ]),
];

/// What lies outside an image.
#[derive(Clone, Copy)]
enum Outside {
    Zeros,
    Edge,
    /// A mirror stands on the outermost elements, or else just beyond them.
    Mirror {
        on_elements: bool,
    },
}

/// The values of `[batch, channels, spatial..]` at `[batch, points]` places on each spatial axis,
/// as `[batch, channels, points]`.
fn sample<'g>(
    image: Value<'g>,
    places: &[Value<'g>],
    interpolation: Interpolation,
    outside: Outside,
) -> Value<'g> {
    let builder = image.builder();
    // All are `[batch, taps, points]`, and each axis multiplies the taps.
    let mut positions = size(image, ZERO).reshape(&[ONE; 3]);
    let mut weights = image.scalar_like(1.0).reshape(&[ONE; 3]);
    let mut counts = builder.constant(true).reshape(&[ONE; 3]);
    for (axis, place) in (2..).zip(places) {
        let (len, place) = (image.dim(axis), place.expand_dims(1));
        let (taps, own) = if interpolation == Interpolation::Nearest {
            (place.round(), place.scalar_like(1.0).broadcast_to(&place.dims()))
        } else {
            let radius = Dim::fixed(interpolation.radius());
            let offsets = builder.arange(radius * 2) - size(image, radius - 1);
            let taps = place.floor() + offsets.cast(place.dtype()).expand_dims(1);
            (taps, interpolation.weights(taps - place))
        };
        let (taps, last) = (taps.cast(DType::I64), size(image, len - 1));
        let within = match outside {
            Outside::Zeros | Outside::Edge => taps.clamp(Some(size(image, ZERO)), Some(last)),
            Outside::Mirror { on_elements } => {
                let (period, mirrored) =
                    if on_elements { (len * 2 - 2, -taps) } else { (len * 2, !taps) };
                let phase = taps.maximum(mirrored) % size(image, period.max(1));
                phase.minimum(size(image, period - i64::from(!on_elements)) - phase)
            }
        };
        let is_inside = matches!(outside, Outside::Zeros).then(|| within.eq(taps));
        let own = is_inside.map_or(own, |is_inside| is_inside.select(own, own.scalar_like(0.0)));
        // A cubic's zeros have a slope, through which the places get their gradient.
        let has_weight = match (interpolation, is_inside) {
            (Interpolation::Cubic(_), Some(is_inside)) => is_inside,
            (Interpolation::Cubic(_), None) => builder.constant(true).broadcast_to(&own.dims()),
            _ => own.ne(own.scalar_like(0.0)),
        };
        let merged = |x: Value<'g>| x.reshape(&[x.dim(0), x.dim(1) * x.dim(2), x.dim(3)]);
        positions = merged((positions * size(image, len)).expand_dims(2) + within.expand_dims(1));
        weights = merged(weights.expand_dims(2) * own.expand_dims(1));
        counts = merged(counts.expand_dims(2) & has_weight.expand_dims(1));
    }
    let all = [image.dim(0), image.dim(1), positions.dim(1), positions.dim(2)];
    // What has no weight reads a zero after the image, since an infinity times zero would be NaN.
    let pixels = image.flatten(2);
    let positions = counts.select(positions, size(image, pixels.dim(2)));
    let values = pad_axis(pixels, 2, (ZERO, ONE), image.scalar_like(0.0))
        .gather_elements(positions.expand_dims(1).broadcast_to(&all).flatten(2), 2);
    (values.reshape(&all) * weights.expand_dims(1)).sum(&[2], false)
}

fn grid_sample<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    use Interpolation::{Cubic, Linear, Nearest};
    let ([input, grid], on_elements) = (n.inputs()?, n.flag("align_corners", false)?);
    let modes = [
        ("linear", Linear),
        ("bilinear", Linear),
        ("nearest", Nearest),
        ("cubic", Cubic(-0.75)),
        ("bicubic", Cubic(-0.75)),
    ];
    let paddings = [
        ("zeros", Outside::Zeros),
        ("border", Outside::Edge),
        ("reflection", Outside::Mirror { on_elements }),
    ];
    let image = if input.dtype().is_float() { input.wide() } else { input.cast(DType::F64) };
    let (lengths, dims) = (spatial(input)?, grid.dims());
    ensure!(dims.len() == input.rank(), "the grid and the input differ in rank");
    n.require_equal(
        grid.dim(-1),
        Dim::from_integer(lengths.len()),
        "the grid needs a coordinate for each spatial axis",
    )?;
    let points = &dims[1..dims.len() - 1];
    let grid = grid.cast(image.dtype()).reshape(&[dims[0], product(points), grid.dim(-1)]);
    // The grid lists the axes in reverse, and each spans -1 to 1.
    let place = |(axis, &len): (usize, &Dim<'g>)| {
        let [span, last] =
            [len - i64::from(on_elements), len - 1].map(|dim| n.builder.size(dim, grid.dtype()));
        (pick(grid, 2, -1 - axis as i64) * span + last) * grid.scalar_like(0.5)
    };
    let places: Vec<Value> = lengths.iter().enumerate().map(place).collect();
    let values =
        sample(image, &places, n.choice("mode", &modes)?, n.choice("padding_mode", &paddings)?);
    Ok(values.reshape(&[&[input.dim(0), input.dim(1)], points].concat()).cast(input.dtype()))
}

fn affine_grid<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (theta, sizes, on_elements) = (n.input(0)?, n.dims(1)?, n.flag("align_corners", false)?);
    ensure!(matches!(sizes.len(), 4 | 5), "`size` must have 4 or 5 entries");
    let (lengths, float) = (&sizes[2..], |dim| n.builder.size(dim, DType::F64));
    let coordinate = |(axis, &len): (usize, &Dim<'g>)| {
        let doubled = n.builder.arange(len).cast(DType::F64) * float(2.into());
        let centred = if on_elements {
            doubled / float((len - 1).max(1))
        } else {
            (doubled + float(ONE)) / float(len)
        };
        along(centred - float(ONE), axis, lengths.len()).broadcast_to(lengths)
    };
    let coordinates =
        lengths.iter().enumerate().rev().map(coordinate).chain([float(ONE).broadcast_to(lengths)]);
    let points = n.builder.stack(&coordinates.collect::<Vec<_>>(), 0).flatten(1);
    let moved = theta.cast(DType::F64).matmul(points).transpose(1, 2).cast(theta.dtype());
    Ok(moved.reshape(&[&[sizes[0]], lengths, &[Dim::from_integer(lengths.len())]].concat()))
}

fn deform_conv<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [input, weight, offsets] = n.inputs()?;
    let (lengths, kernel) = (spatial(input)?, kernel(n, weight)?);
    rules::one_per_spatial_axis(kernel.len(), lengths.len())?;
    let (groups, offset_groups) =
        (Dim::fixed(n.int("group", 1)?), Dim::fixed(n.int("offset_group", 1)?));
    let (windows, regular) =
        covered_coordinates(n, &lengths, &kernel, &written_sliding(n, lengths.len())?);
    let (batch, channels, taps, points) =
        (input.dim(0), input.dim(1), product(&kernel), product(&windows));

    // Each group of channels that shares its offsets counts as a sample of its own.
    let (samples, shared) = (batch * offset_groups, channels / offset_groups);
    let image = input.wide().reshape(&[&[samples, shared], &lengths[..]].concat());
    let offsets =
        offsets.wide().reshape(&[samples, taps, Dim::from_integer(lengths.len()), points]);
    let place = |(axis, regular): (i64, Value<'g>)| {
        let regular =
            regular.broadcast_to(&[&kernel[..], &windows].concat()).reshape(&[taps, points]);
        (pick(offsets, 2, axis) + regular.cast(offsets.dtype())).flatten(1)
    };
    let values = sample(
        image,
        &(0..).zip(regular).map(place).collect::<Vec<_>>(),
        Interpolation::Linear,
        Outside::Zeros,
    );
    let values = n
        .optional(4)
        .map_or(values, |mask| values * mask.wide().reshape(&[samples, ONE, taps * points]));

    let depth = channels / groups * taps;
    let rows = weight.wide().reshape(&[groups, weight.dim(0) / groups, depth]);
    let y = rows.matmul(values.reshape(&[batch, groups, depth, points]));
    let y = with_bias(n, y.reshape(&[&[batch, weight.dim(0)], &windows[..]].concat()), 3)?;
    Ok(y.cast(input.dtype()))
}
