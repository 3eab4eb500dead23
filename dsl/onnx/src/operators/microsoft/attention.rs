//! Attention with its projections, masks, caches and positions.

use super::{fused::plus, quantized::product_as_floats};
use crate::operators::{
    attention::{as_heads, merge_heads, rotated, scale_of, split_heads},
    node::Node,
    operand::product,
    operator::{Operator, many, one},
    refusal::{Outcome, ensure, invalid, unsupported},
    tensors::{ONE, ZERO, along, filled, narrow, pad_axis, pick, scaled, shape, shaped_as, size},
};
use tilewright_ir::{
    DType, Dim, Sums, Value,
    primitive::{CompareOp, Reach},
};

const PROJECTING_OPTIONS: &[&str] = &[
    "do_rotary",
    "mask_filter_value",
    "num_heads",
    "past_present_share_buffer",
    "qkv_hidden_sizes",
    "rotary_embedding_dim",
    "scale",
    "unidirectional",
];

pub(in crate::operators) const OPERATORS: &[Operator] = &[
    many("com.microsoft.Attention", 1, |n| {
        let [x, weights] = n.inputs()?;
        let projected = plus(n, x.matmul_to(Sums::Wide, weights), 2)?.cast(x.dtype());
        attend_to_self(n, projected, [3, 4, 5].map(|index| n.optional(index)))
    })
    .with(PROJECTING_OPTIONS),
    many("com.microsoft.QAttention", 1, |n| {
        let [x, weights, bias, x_scale, weight_scale] = n.inputs()?;
        let zeros = [n.optional(6), n.optional(7)];
        let sums = product_as_floats([x, weights], [x_scale, weight_scale], zeros);
        let projected = plus(n, sums, 2)?.cast(bias.dtype());
        attend_to_self(n, projected, [n.optional(5), n.optional(8), None])
    })
    .with(PROJECTING_OPTIONS),
    many("com.microsoft.MultiHeadAttention", 1, multi_head).with(&[
        "mask_filter_value",
        "num_heads",
        "scale",
        "unidirectional",
    ]),
    many("com.microsoft.GroupQueryAttention", 1, group_query)
        .with(&[
            "causal",
            "do_rotary",
            "k_norm_epsilon",
            "k_quant_type",
            "kv_cache_bit_width",
            "kv_num_heads",
            "local_window_size",
            "num_heads",
            "q_norm_epsilon",
            "qk_norm_epsilon",
            "qk_output",
            "rotary_interleaved",
            "scale",
            "sliding_window_cache",
            "smooth_softmax",
            "softcap",
            "v_quant_type",
        ])
        .fixing(&[(6, "total_sequence_length")]),
    one("com.microsoft.RotaryEmbedding", 1, rotary_embedding).with(&[
        "interleaved",
        "is_packed_batching",
        "num_heads",
        "rotary_embedding_dim",
        "scale",
    ]),
];

/// What happens to the scaled scores on their way to the softmax.
struct Scoring<'g> {
    /// Unless it is 0, they are squeezed to within it.
    cap: f64,
    /// What is added. It has four axes, and hides no whole row.
    bias: Option<Value<'g>>,
    reach: Reach,
    /// One more score for each head, which takes its share and has no value.
    sinks: Option<Value<'g>>,
}

impl<'g> Scoring<'g> {
    /// Gives `[batch, steps, heads * width]`. Neighbouring heads of queries may share their keys.
    fn attend(
        self,
        n: &Node<'_, 'g>,
        [queries, keys, values]: [Value<'g>; 3],
    ) -> Outcome<Value<'g>> {
        let ([batch, heads, steps, width], [_, groups, len, _]) = (shape(queries)?, shape(keys)?);
        n.require_equal(keys.dim(0), batch, "the queries and keys differ in their batch")?;
        n.require_equal(values.dim(0), batch, "the queries and values differ in their batch")?;
        let is_shared = heads.compare(CompareOp::Eq, groups) != Some(true);
        let grouped = |x: Value<'g>| match x.dim(1).get() {
            _ if !is_shared => x,
            Some(1) => x.expand_dims(1),
            _ => x.reshape(&[x.dim(0), groups, heads / groups, x.dim(2), x.dim(3)]),
        };
        let [keys, values] = [keys, values].map(|x| if is_shared { x.expand_dims(2) } else { x });
        let queries = grouped(queries);
        let products = queries.matmul_to(Sums::Wide, keys.transpose(-2, -1));
        let scale = scale_of(products, n.optional_float("scale")?.filter(|&it| it != 0.0), width);
        let (scores, bias) = (products * scale, self.bias.map(grouped));
        let mixed = if self.cap == 0.0 && self.sinks.is_none() {
            scores.attended([queries, keys, values, scale], bias, self.reach)
        } else {
            let capped = match self.cap {
                0.0 => scores,
                cap => scaled((scores / scores.scalar_like(cap)).tanh(), cap),
            };
            let mut all = bias.map_or(capped, |bias| shaped_as(capped + bias, capped));
            if let Some(sinks) = self.sinks {
                let column = along(sinks.wide(), 1, 4).broadcast_to(&[batch, heads, steps, ONE]);
                all = n.builder.concat(&[all, grouped(column)], -1);
            }
            narrow(all.softmax(-1), -1, ZERO, len).cast(values.dtype()).matmul(values)
        };
        Ok(merge_heads(mixed.reshape(&[batch, heads, steps, values.dim(-1)]), 3))
    }
}

/// Which keys a mask lets through, in four axes.
fn visible<'g>(
    n: &Node<'_, 'g>,
    mask: Value<'g>,
    [batch, len]: [Dim<'g>; 2],
) -> Outcome<Value<'g>> {
    let mask = mask.cast(DType::I64);
    let is_set = || mask.gt(size(mask, ZERO));
    match mask.rank() {
        1 => {
            // The ends of the sequences, and then perhaps their starts.
            let parts = mask.dim(0) / batch.max(1);
            let cause = "a mask of one axis must have one or two positions for each sequence";
            n.refuse_unless_equal(mask.dim(0), parts.max(1).min(2) * batch, cause)?;
            let zeros = filled(mask, 0.0, &[batch]);
            let both = n.builder.concat(&[mask, zeros], 0);
            let [ends, starts] = [ZERO, batch].map(|at| along(narrow(both, 0, at, batch), 0, 4));
            Ok(n.builder.arange(len).lt(ends) & n.builder.arange(len).ge(starts))
        }
        2 => Ok(is_set().expand_dims(1).expand_dims(1)),
        3 => Ok(is_set().expand_dims(1)),
        rank => Err(unsupported(format!("a mask of {rank} axes is not supported"))),
    }
}

/// Attention in which a mask lowers scores by a finite amount. `past` keys precede the queries.
fn attend_masked<'g>(
    n: &Node<'_, 'g>,
    operands @ [queries, keys, _]: [Value<'g>; 3],
    [mask, bias]: [Option<Value<'g>>; 2],
    past: Dim<'g>,
) -> Outcome<Value<'g>> {
    let ([batch, _, steps, _], len) = (shape(queries)?, keys.dim(2));
    let number = |value| n.builder.scalar(value, queries.wide().dtype());
    let lowered = n.float("mask_filter_value", -10_000.0)?;
    let mask = mask.map(|mask| visible(n, mask, [batch, len])).transpose()?;
    let mask = mask.map(|is_seen| is_seen.select(number(0.0), number(lowered)));
    let is_causal = n.flag("unidirectional", false)?;
    let is_only_causal = is_causal
        && mask.or(bias).is_none()
        && (past + steps).compare(CompareOp::Eq, len) == Some(true);
    let causal = is_causal.then(|| {
        let rows = n.builder.arange(steps).reshape(&[ONE, ONE, steps, ONE]);
        let is_seen = n.builder.arange(len).le(rows + size(keys, past));
        if is_only_causal {
            return is_seen.select(number(0.0), number(f64::NEG_INFINITY));
        }
        // The last query sees all keys, even those of a longer sequence.
        let is_seen = is_seen | rows.eq(size(keys, steps - 1));
        is_seen.select(mask.unwrap_or(number(0.0)), number(f32::MIN.into()))
    });
    bias.map(shape::<4>).transpose()?;
    let reach = if is_only_causal { Reach::Causal } else { Reach::All };
    let bias = causal.or(mask).into_iter().chain(bias.map(Value::wide)).reduce(|a, b| a + b);
    Scoring { cap: 0.0, bias, reach, sinks: None }.attend(n, operands)
}

/// Cuts the last axis into queries, keys and values of these widths.
fn three_parts<'g>(
    n: &Node<'_, 'g>,
    x: Value<'g>,
    [q, k, v]: [Dim<'g>; 3],
) -> Outcome<[Value<'g>; 3]> {
    n.require_equal(q + k + v, x.dim(-1), "the queries, keys and values must fill the last axis")?;
    Ok([(ZERO, q), (q, k), (q + k, v)].map(|(start, len)| narrow(x, -1, start, len)))
}

fn attend_to_self<'g>(
    n: &Node<'_, 'g>,
    projected: Value<'g>,
    [mask, past, bias]: [Option<Value<'g>>; 3],
) -> Outcome<Vec<Value<'g>>> {
    n.refuse_flags(&["do_rotary", "past_present_share_buffer"])?;
    n.ignore(&["rotary_embedding_dim"]);
    let widths = match n.ints("qkv_hidden_sizes")?.as_deref() {
        None | Some([]) => [shape::<3>(projected)?[2] / 3; 3],
        Some(&[q, k, v]) => [q, k, v].map(Dim::fixed),
        Some(_) => return Err(invalid("`qkv_hidden_sizes` must have three entries")),
    };
    let [queries, keys, values] =
        three_parts(n, projected, widths)?.map(|part| split_heads(n, part, "num_heads"));
    let after_past = |new, at| past.map_or(new, |it| n.builder.concat(&[pick(it, 0, at), new], 2));
    let (keys, values) = (after_past(keys?, 0), after_past(values?, 1));
    let earlier = past.map_or(ZERO, |past| past.dim(3));
    let y = attend_masked(n, [queries?, keys, values], [mask, bias], earlier)?;
    Ok([y].into_iter().chain(n.wants(1).then(|| n.builder.stack(&[keys, values], 0))).collect())
}

fn multi_head<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let (query, heads) = (n.input(0)?, Dim::fixed(n.positive("num_heads", None)?));
    // `[batch, steps, heads, parts, width]` holds several operands.
    let part = |packed, at| pick(packed, 3, at).flatten(2);
    let given = match (n.optional(1), n.optional(2)) {
        (Some(key), Some(value)) => [query, key, value],
        (Some(both), None) if both.rank() == 5 => [query, part(both, 0), part(both, 1)],
        (None, None) if query.rank() == 5 => [0, 1, 2].map(|at| part(query, at)),
        _ => return Err(invalid("the keys and values are neither given nor packed")),
    };
    let widths = given.map(|x| if x.rank() == 4 { x.dim(1) * x.dim(3) } else { x.dim(-1) });
    let biases = n.optional(3).map(|bias| three_parts(n, bias, widths)).transpose()?;
    let operand = |at: usize| match (given[at], biases) {
        // Keys and values that are in heads come from an earlier step, and have their bias.
        (x, _) if x.rank() == 4 && at > 0 => Ok(x),
        (x, None) => as_heads(x, heads),
        (x, Some(biases)) => as_heads(x + biases[at], heads),
    };
    ensure!(n.optional(6).is_some() == n.optional(7).is_some(), "the past needs keys and values");
    let after_past = |new, at| n.optional(at).map_or(new, |past| n.builder.concat(&[past, new], 2));
    let (keys, values) = (after_past(operand(1)?, 6), after_past(operand(2)?, 7));
    let earlier = n.optional(6).map_or(ZERO, |past| past.dim(2));
    let y = attend_masked(n, [operand(0)?, keys, values], [n.optional(4), n.optional(5)], earlier)?;
    Ok(vec![y, keys, values])
}

/// Each sequence of the batch fills the cache to a length of its own.
fn group_query<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    n.refuse_flags(&["qk_output", "sliding_window_cache"])?;
    n.choice("k_quant_type", &[("NONE", ())])?;
    n.choice("v_quant_type", &[("NONE", ())])?;
    n.ignore(&["kv_cache_bit_width"]);
    let [queries, keys, values] = grouped_heads(n)?;
    let [batch, _, steps, _] = shape(queries)?;
    ensure!(n.optional(3).is_some() == n.optional(4).is_some(), "the past needs keys and values");
    // A layer that shares the cache of another brings no keys.
    let fresh = keys.dim(2);
    n.require_equal(fresh, steps * fresh.min(1), "the queries and keys differ in length")?;
    let (held, total) = (n.optional(3).map_or(ZERO, |past| past.dim(2)), n.dim(6)?);
    let room = held.max(total);
    let lasts = n.input(5)?.cast(DType::I64).reshape(&[batch, ONE]);
    let lengths = (lasts + size(lasts, ONE)).within_room(room);
    // A first prompt may be padded on the right, and so be longer than its sequence.
    let start_of = |len| (lengths - size(lasts, len)).maximum(size(lasts, ZERO));
    let kept = start_of(fresh).within_room(held);
    let brings_keys = fresh.compare(CompareOp::Eq, steps) == Some(true);
    let places = if brings_keys { kept } else { start_of(steps) } + n.builder.arange(steps);

    let (does_turn, is_interleaved) =
        (n.flag("do_rotary", false)?, n.flag("rotary_interleaved", false)?);
    let [cos, sin, positions] = [7, 8, 9].map(|index| n.optional(index));
    // A first prompt counts on from the first position of all.
    let positions = positions.map_or(places, |given| {
        let given = given.cast(DType::I64);
        let counted = narrow(given.flatten(0), 0, ZERO, ONE) + n.builder.arange(steps);
        size(given, steps).eq(size(given, total)).select(counted, given)
    });
    let angles = match (does_turn, cos, sin) {
        (false, ..) => None,
        (_, Some(cos), Some(sin)) => Some([cos, sin].map(|it| it.gather(positions, 0))),
        _ => return Err(invalid("`do_rotary` needs the cosines and sines")),
    };
    let turned = |x: Value<'g>| {
        let angles = angles.map(|both| both.map(|it| narrow(it, 1, ZERO, x.dim(2))));
        angles.map_or(x, |it| rotated(x, it, it[0].dim(-1) * 2, is_interleaved))
    };

    let cached = |new: Value<'g>, past: usize| {
        let zero = new.scalar_like(0.0);
        let old = match n.optional(past) {
            Some(past) => {
                let is_kept = n.builder.arange(held).expand_dims(1).lt(along(kept, 0, 4));
                pad_axis(is_kept.select(past, zero), 2, (ZERO, room - held), zero)
            }
            None => zero.broadcast_to(&[batch, new.dim(1), room, new.dim(3)]),
        };
        let rows = narrow(places, 1, ZERO, fresh).reshape(&[batch, ONE, fresh, ONE]);
        old.scatter(rows.broadcast_to(&new.dims()), new, 2, None)
    };
    let (keys, values) = (cached(turned(keys), 3), cached(values, 4));

    let (own, other) = (places.reshape(&[batch, ONE, steps, ONE]), n.builder.arange(room));
    let last = along(lasts.maximum(size(lasts, ZERO)), 0, 4);
    let last = if n.flag("causal", true)? { own.minimum(last) } else { last };
    let is_seen = match n.int("local_window_size", -1)? {
        -1 => other.le(last),
        window @ 1.. => other.le(last) & (last - other).lt(size(last, window.into())),
        window => return Err(unsupported(format!("`local_window_size` cannot be {window}"))),
    };
    let number = |value| n.builder.scalar(value, queries.wide().dtype());
    let given = n.optional(10).map_or(number(0.0), |bias| {
        let bias = narrow(bias.wide(), 3, ZERO, bias.dim(3).min(room));
        pad_axis(bias, 3, (ZERO, room - bias.dim(3)), number(0.0))
    });
    let is_smooth = n.int("smooth_softmax", 0)? == 1;
    let scoring = Scoring {
        cap: n.float("softcap", 0.0)?.max(0.0),
        bias: Some(is_seen.select(given, number(f64::NEG_INFINITY))),
        reach: Reach::All,
        sinks: n.optional(11).or_else(|| is_smooth.then(|| number(0.0))),
    };
    Ok(vec![scoring.attend(n, [turned(queries), keys, values])?, keys, values])
}

/// The new queries, keys and values, in heads, and normalised if there are weights for that.
fn grouped_heads<'g>(n: &Node<'_, 'g>) -> Outcome<[Value<'g>; 3]> {
    let (heads, groups) = (n.positive("num_heads", None)?, n.positive("kv_num_heads", None)?);
    ensure!(heads % groups == 0, "{heads} heads cannot share {groups}");
    let (query, counts) = (n.input(0)?, [heads, groups, groups].map(Dim::fixed));
    let parts = match n.optional(1) {
        Some(key) => [query, key, n.input(2)?],
        None => {
            let width = query.dim(-1) / (counts[0] + counts[1] * 2);
            three_parts(n, query, counts.map(|count| count * width))?
        }
    };
    let normalized = |at: usize, name| -> Outcome<_> {
        let epsilon = n.float(name, n.float("qk_norm_epsilon", 1e-6)? as f32)?;
        let x = as_heads(parts[at], counts[at])?;
        Ok(n.optional(14 + at).map_or(x, |weight| x.rms_norm(weight, epsilon)))
    };
    let values = as_heads(parts[2], counts[2])?;
    Ok([normalized(0, "q_norm_epsilon")?, normalized(1, "k_norm_epsilon")?, values])
}

fn rotary_embedding<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    n.refuse_flags(&["is_packed_batching"])?;
    if n.float("scale", 1.0)? != 1.0 {
        return Err(unsupported("`scale` must be 1"));
    }
    let ([input, positions, cos, sin], heads) = (n.inputs()?, n.int("num_heads", 0)?);
    let turned = match n.int("rotary_embedding_dim", 0)? {
        0 => shape::<2>(cos)?[1] * 2,
        len => len.into(),
    };
    let x = match (input.rank(), heads) {
        (4, _) => input,
        (_, 0) => as_heads(input, input.dim(-1) / turned)?,
        _ => split_heads(n, input, "num_heads")?,
    };
    let positions = if positions.rank() < 2 {
        n.require_equal(product(&positions.dims()), ONE, "there must be one first position")?;
        positions.cast(DType::I64).reshape(&[ONE, ONE]) + n.builder.arange(x.dim(2))
    } else {
        positions
    };
    let angles = [cos, sin].map(|table| table.gather(positions, 0));
    Ok(merge_heads(rotated(x, angles, turned, n.flag("interleaved", false)?), input.rank()))
}
