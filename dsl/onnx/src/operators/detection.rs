//! Operators on the boxes of a detector.

use super::{
    node::Node,
    operand::known_values,
    operator::{Operator, one},
    refusal::{Outcome, ensure},
    selection::{coordinates, flat, positions_of},
    tensors::{ONE, ZERO, filled, narrow, pad_axis, pick, shape, size},
};
use tilewright_ir::{DType, Dim, Value, Yielded};

pub(super) const OPERATORS: &[Operator] = &[
    one("NonMaxSuppression", 10, non_max_suppression).with(&["center_point_box"]),
    one("RoiAlign", 10, roi_align).with(&[
        "coordinate_transformation_mode",
        "mode",
        "output_height",
        "output_width",
        "sampling_ratio",
        "spatial_scale",
    ]),
];

/// Each turn picks the best box that is left in every class, and drops those that overlap it.
fn non_max_suppression<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([boxes, scores], builder) = (n.inputs()?.map(Value::wide), n.builder);
    let [batch, classes, len] = shape(scores)?;
    let claim = "for these scores, the boxes must be";
    let boxes = boxes.expect("", claim, scores.dtype(), &[batch, len, 4.into()]);
    let scalar = |index| n.optional(index).map(|it| it.reshape(&[]));
    let (zero, none) = (scores.scalar_like(0.0), builder.constant(-1_i64));
    let most = scalar(2).unwrap_or(size(scores, ZERO));
    let known_most = known_values::<i64>(most, "").ok().and_then(|mut only| only.pop());
    let room = known_most.map_or(len, |most| len.min(most.max(0))).max(1);
    let allowed = scalar(3).map_or(zero, |it| it.cast(zero.dtype()));
    let is_left = scalar(4).map_or(scores.eq(scores), |least| scores.gt(least.cast(zero.dtype())));

    // An `argmax` needs an element, so there is one more box, which is never left.
    let [boxes, scores, is_left] = [(boxes, 1), (scores, 2), (is_left, 2)]
        .map(|(x, axis)| pad_axis(x, axis, (ZERO, ONE), x.scalar_like(0.0)));
    let is_centred = n.flag("center_point_box", false)?;
    let sides = [0, 1].map(|axis| {
        let [a, b] = [axis, axis + 2].map(|at| pick(boxes, 2, at).expand_dims(1));
        let half = b * b.scalar_like(0.5);
        if is_centred { [a - half, a + half] } else { [a.minimum(b), a.maximum(b)] }
    });
    let areas = (sides[0][1] - sides[0][0]) * (sides[1][1] - sides[1][0]);

    let goes_on = |is_left: Value<'g>, turn: Value<'g>| any(is_left) & turn.lt(most);
    let initial = [is_left, none.broadcast_to(&[batch, classes, room])];
    let last =
        builder.repeat_while(goes_on(is_left, size(scores, ZERO)), &initial, |turn, state| {
            let (is_left, picks) = (state[0], state[1]);
            let best =
                is_left.select(scores, scores.scalar_like(f64::NEG_INFINITY)).max(&[2], true);
            let picked = (is_left & scores.eq(best)).cast(DType::U8).argmax(2, true);
            let own = |x: Value<'g>| x.gather_elements(picked.transpose(1, 2), 2).transpose(1, 2);
            let shared = sides
                .map(|[low, high]| (high.minimum(own(high)) - low.maximum(own(low))).maximum(zero));
            let shared = shared[0] * shared[1];
            let overlaps = (shared / (areas + own(areas) - shared)).gt(allowed) & shared.gt(zero);
            let picks =
                picks.write_slice(turn, is_left.gather_elements(picked, 2).select(picked, none), 2);
            let is_left = is_left & !overlaps & builder.arange(len + 1).ne(picked);
            (goes_on(is_left, turn - none), vec![is_left, picks])
        });
    let positions = positions_of(flat(last[1].gt(none)))?;
    let groups = narrow(coordinates(positions, &[batch, classes, room]), 0, ZERO, 2.into());
    let picks = flat(last[1]).gather(positions, 0).expand_dims(0);
    Ok(builder.concat(&[groups, picks], 0).transpose(0, 1))
}

fn any(mask: Value) -> Value {
    flat(mask).cast(DType::I32).max(&[0], false).gt(mask.builder().constant(0_i32))
}

/// The most samples that a bin can have along an axis, which keeps their product from overflowing.
const MAX_SAMPLES: f64 = (1 << 24) as f64;

/// How the regions lie along one axis of the image. Each tensor has a row for each region.
struct Bins<'g> {
    /// Where each bin starts.
    starts: Value<'g>,
    width: Value<'g>,
    samples: Value<'g>,
    len: Dim<'g>,
}

impl<'g> Bins<'g> {
    /// Whether this sample of each bin counts, and the two pixels around it with their weights.
    fn taps(&self, sample: Value<'g>) -> (Value<'g>, [(Value<'g>, Value<'g>); 2]) {
        let Self { starts, width, samples, len } = *self;
        let (number, dtype) = (|value| width.scalar_like(value), width.dtype());
        let place = starts + (sample.cast(dtype) + number(0.5)) * width / samples.cast(dtype);
        let (end, last) = (size(place, len).cast(dtype), size(place, len - 1));
        let counts = place.ge(number(-1.0)) & place.le(end);
        let place =
            counts.select(place, number(0.0)).clamp(Some(number(0.0)), Some(last.cast(dtype)));
        let (low, share) = (place.floor().cast(DType::I64), place - place.floor());
        (counts, [(low, number(1.0) - share), ((low + size(low, ONE)).minimum(last), share)])
    }
}

/// Each turn takes one sample of every bin, so the memory does not grow with their number.
fn roi_align<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([x, regions, images], builder) = (n.inputs()?, n.builder);
    let ([batch, channels, height, width], count) = (shape(x)?, images.dim(0));
    let pixels = x.wide().permute(&[0, 2, 3, 1]).reshape(&[batch * height * width, channels]);
    let regions = regions.expect("", "the regions must be", x.dtype(), &[count, 4.into()]).wide();
    let (number, int) = (|value| regions.scalar_like(value), |value: i64| builder.constant(value));
    let is_max = n.choice("mode", &[("avg", false), ("max", true)])?;
    let modes = [("half_pixel", true), ("output_half_pixel", false)];
    let is_centred = n.opset() >= 16 && n.choice("coordinate_transformation_mode", &modes)?;
    let ratio = n.int("sampling_ratio", 0)?;
    ensure!((0..=MAX_SAMPLES as i64).contains(&ratio), "`sampling_ratio` cannot be {ratio}");
    let corners = regions * number(n.float("spatial_scale", 1.0)?);
    let corners = if is_centred { corners - number(0.5) } else { corners };

    let bins = |name, at: i64, len| {
        let bins = n.int(name, 1)?;
        ensure!(bins > 0, "`{name}` cannot be {bins}");
        let [start, end] = [at, at + 2].map(|at| narrow(corners, 1, at.into(), ONE));
        let span = if is_centred { end - start } else { (end - start).maximum(number(1.0)) };
        let width = span / number(bins as f64);
        let samples = match ratio {
            0 => width.ceil().clamp(Some(number(0.0)), Some(number(MAX_SAMPLES))).cast(DType::I64),
            _ => int(ratio).broadcast_to(&[count, ONE]),
        };
        let starts = start + builder.arange(bins.into()).cast(width.dtype()) * width;
        Ok(Bins { starts, width, samples, len })
    };
    let (rows, columns) = (bins("output_height", 1, height)?, bins("output_width", 0, width)?);
    let samples = (rows.samples * columns.samples).reshape(&[count, ONE, ONE, ONE]);
    let first_rows = images.cast(DType::I64).reshape(&[count, ONE]) * size(x, height);

    let add_sample = |turn: Value<'g>, so_far: Value<'g>| {
        let across = columns.samples.maximum(int(1));
        let ((row_counts, ys), (column_counts, xs)) =
            (rows.taps(turn / across), columns.taps(turn % across));
        let terms = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(row, column)| {
            let ((y, down), (x, right)) = (ys[row], xs[column]);
            let at = ((first_rows + y) * size(y, width)).expand_dims(2) + x.expand_dims(1);
            pixels.gather(at, 0) * (down.expand_dims(2) * right.expand_dims(1)).expand_dims(3)
        });
        // As ONNX has it, the maximum is of the weighted pixels, and not of the interpolated samples.
        let combine = |a: Value<'g>, b| if is_max { a.maximum(b) } else { a + b };
        let counts = (row_counts.expand_dims(2) & column_counts.expand_dims(1)).expand_dims(3);
        let sample = counts.select(terms[1..].iter().copied().fold(terms[0], combine), number(0.0));
        let combined = turn.eq(int(0)).select(sample, combine(so_far, sample));
        vec![turn.lt(samples).select(combined, so_far)]
    };
    let zeros =
        [filled(pixels, 0.0, &[count, rows.starts.dim(1), columns.starts.dim(1), channels])];
    let totals = if ratio > 0 {
        let turn = |turn, state: Vec<_>| Yielded {
            carried: add_sample(turn, state[0]),
            stacked: Vec::new(),
        };
        builder.repeat((ratio * ratio).into(), &zeros, turn).carried
    } else {
        builder.repeat_while(any(samples.gt(int(0))), &zeros, |turn, state| {
            (any(samples.gt(turn + int(1))), add_sample(turn, state[0]))
        })
    };
    let divisor = if is_max { number(1.0) } else { samples.maximum(int(1)).cast(pixels.dtype()) };
    Ok((totals[0] / divisor).permute(&[0, 3, 1, 2]).cast(x.dtype()))
}
