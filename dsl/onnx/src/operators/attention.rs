//! Attention, and its position embedding.

use super::{
    node::Node,
    operator::{Operator, many, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, ZERO, along, narrow, pad_last, scaled, shape, shaped_as, size},
};
use tilewright_ir::{
    DType, Dim, Sums, Value, Yielded,
    primitive::{CompareOp, Reach},
};

pub(super) const OPERATORS: &[Operator] = &[
    many("Attention", 23, attention).with(&[
        "is_causal",
        "kv_num_heads",
        "q_num_heads",
        "qk_matmul_output_mode",
        "left_window_size",
        "right_window_size",
        "scale",
        "softcap",
        "softmax_precision",
    ]),
    many("LinearAttention", 27, linear_attention).with(&[
        "chunk_size",
        "kv_num_heads",
        "q_num_heads",
        "scale",
        "update_rule",
        "v_num_heads",
    ]),
    one("RotaryEmbedding", 23, rotary_embedding).with(&[
        "interleaved",
        "num_heads",
        "rotary_embedding_dim",
    ]),
];

/// `[batch, heads, steps, width]`, from that or from `[batch, steps, heads * width]`.
pub(super) fn split_heads<'g>(
    n: &Node<'_, 'g>,
    x: Value<'g>,
    attribute: &str,
) -> Outcome<Value<'g>> {
    n.optional_int(attribute)?;
    if x.rank() == 4 {
        return Ok(x);
    }
    as_heads(x, n.positive(attribute, None)?.into())
}

/// `[batch, steps, heads * width]` as `[batch, heads, steps, width]`.
pub(super) fn as_heads<'g>(x: Value<'g>, heads: Dim<'g>) -> Outcome<Value<'g>> {
    let [batch, steps, packed] = shape(x)?;
    Ok(x.reshape(&[batch, steps, heads, packed / heads]).transpose(1, 2))
}

/// The reverse of [`split_heads`], for an input of this rank.
pub(super) fn merge_heads(x: Value, rank: usize) -> Value {
    if rank == 4 { x } else { x.transpose(1, 2).flatten(2) }
}

/// Gives each of a group of query heads its copy of a shared head.
fn repeat_heads<'g>(x: Value<'g>, heads: Dim<'g>) -> Outcome<Value<'g>> {
    let [batch, shared, steps, width] = shape(x)?;
    if shared.compare(CompareOp::Eq, heads) == Some(true) {
        return Ok(x);
    }
    let copies = x.expand_dims(2).broadcast_to(&[batch, shared, heads / shared, steps, width]);
    Ok(copies.reshape(&[batch, heads, steps, width]))
}

/// The factor of scores like `x`, which is `1 / sqrt(width)` unless it is given.
pub(super) fn scale_of<'g>(x: Value<'g>, given: Option<f32>, width: Dim<'g>) -> Value<'g> {
    match given {
        Some(scale) => x.scalar_like(scale.into()),
        None => x.builder().size(width, DType::F64).rsqrt().cast(x.dtype()),
    }
}

fn attention<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let input = n.input(0)?;
    let queries = split_heads(n, input, "q_num_heads")?;
    ensure!(
        n.optional(4).is_some() == n.optional(5).is_some(),
        "the past needs both keys and values"
    );
    let with_past = |index: usize| -> Outcome<Value<'g>> {
        let new = split_heads(n, n.input(index)?, "kv_num_heads")?;
        Ok(n.optional(index + 3).map_or(new, |past| n.builder.concat(&[past, new], 2)))
    };
    let (keys, values, heads) = (with_past(1)?, with_past(2)?, queries.dim(1));

    // The products of narrow floats may overflow before they are scaled.
    let (own_keys, own_values) = (repeat_heads(keys, heads)?, repeat_heads(values, heads)?);
    let products = queries.matmul_to(Sums::Wide, own_keys.transpose(2, 3));
    let scale = scale_of(products, n.optional_float("scale")?, queries.dim(3));
    let (scores, cap) = (products * scale, n.float("softcap", 0.0)?);
    let capped =
        if cap > 0.0 { scaled((scores / scores.scalar_like(cap)).tanh(), cap) } else { scores };
    let (bias, reach) = bias(n, scores)?;
    let masked = bias.map_or(capped, |bias| shaped_as(capped + bias, capped));
    let precision = n.dtype("softmax_precision")?.filter(|&dtype| dtype == DType::F64);
    // A query that may attend to nothing gives zeros. A causal mask alone hides no whole row.
    let may_hide_rows = n.optional(3).or(n.optional(6)).is_some() || window(n)?[0].is_some();
    let is_blind = (bias.filter(|_| may_hide_rows))
        .map(|bias| bias.max(&[-1], true).eq(bias.scalar_like(f64::NEG_INFINITY)));
    let cleared = |x: Value<'g>| is_blind.map_or(x, |rows| rows.select(x.scalar_like(0.0), x));
    // Cleared before the softmax too, whose NaN would reach the gradients.
    let precise = cleared(masked).cast(precision.unwrap_or(masked.dtype()));
    let weights = cleared(precise.softmax(-1).cast(masked.dtype()));
    // The composite, which can be taken in blocks, serves unless the scores are changed or wanted.
    let mixed = if cap > 0.0 || precision.is_some() || n.wants(3) || values.dtype() != input.dtype()
    {
        weights.matmul(own_values.cast(weights.dtype()))
    } else {
        cleared(scores.attended([queries, own_keys, own_values, scale], bias.map(cleared), reach))
    };

    let stage = n.int("qk_matmul_output_mode", 0)?;
    ensure!((0..4).contains(&stage), "`qk_matmul_output_mode` cannot be {stage}");
    let shown =
        n.wants(3).then(|| [scores, capped, masked, weights][stage as usize].cast(input.dtype()));
    let y = merge_heads(mixed.cast(input.dtype()), input.rank());
    Ok([y, keys, values].into_iter().chain(shown).collect())
}

/// How far a query sees to the left and to the right, if that is bounded.
fn window(n: &Node) -> Outcome<[Option<i64>; 2]> {
    let side = |name| {
        let len = n.int(name, -1)?;
        ensure!(len >= -1, "`{name}` cannot be {len}");
        Ok((len >= 0).then_some(len))
    };
    Ok([side("left_window_size")?, side("right_window_size")?])
}

/// The sum of the given mask and those of causality, padding and the window, and what it leaves in reach.
fn bias<'g>(n: &Node<'_, 'g>, scores: Value<'g>) -> Outcome<(Option<Value<'g>>, Reach)> {
    let (queries, keys) = (scores.dim(2), scores.dim(3));
    let hidden = || scores.scalar_like(f64::NEG_INFINITY);
    let as_bias = |is_seen: Value<'g>| is_seen.select(scores.scalar_like(0.0), hidden());
    let given = n.optional(3).map(|mask| {
        let mask =
            if mask.dtype() == DType::Bool { as_bias(mask) } else { mask.cast(scores.dtype()) };
        // Opset 23 broadcasts a short last axis, and later ones hide what it leaves out.
        if n.opset() < 24 { mask } else { pad_last(mask, &[(ZERO, keys - mask.dim(-1))], hidden()) }
    });
    let earlier = n.optional(4).map_or(ZERO, |past| past.dim(2));
    // The queries are the last of the keys that count.
    let distance = || {
        let past = match (n.optional(4), n.optional(6)) {
            (None, Some(lengths)) => along(lengths, 0, 4) - size(scores, queries),
            _ => size(scores, earlier),
        };
        n.builder.arange(keys) - (n.builder.arange(queries).expand_dims(1) + past)
    };
    let up_to = |most: i64| as_bias(distance().le(size(scores, most.into())));
    let causal = n.flag("is_causal", false)?.then(|| up_to(0));
    let [left, right] = window(n)?;
    let left = left.map(|most| as_bias(distance().ge(size(scores, (-most).into()))));
    let padding =
        n.optional(6).map(|lengths| as_bias(n.builder.arange(keys).lt(along(lengths, 0, 4))));
    let all = [causal, given, padding, left, right.map(up_to)];
    let is_only_causal = matches!(all, [Some(_), None, None, None, None])
        && (earlier + queries).compare(CompareOp::Eq, keys) == Some(true);
    let sum = all.into_iter().flatten().reduce(|sum, bias| sum + bias);
    Ok((sum, if is_only_causal { Reach::Causal } else { Reach::All }))
}

fn linear_attention<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    n.ignore(&["chunk_size"]);
    let input = n.input(0)?;
    let heads =
        |index, attribute| split_heads(n, n.input(index)?.cast(input.wide().dtype()), attribute);
    let (mut queries, mut keys) = (heads(0, "q_num_heads")?, heads(1, "kv_num_heads")?);
    let value_heads = if n.int("v_num_heads", 0)? == 0 { "kv_num_heads" } else { "v_num_heads" };
    let values = heads(2, value_heads)?;
    if n.int("v_num_heads", 0)? != 0 {
        n.require_equal(queries.dim(1), keys.dim(1), "each head of queries needs one of keys")?;
        (queries, keys) =
            (repeat_heads(queries, values.dim(1))?, repeat_heads(keys, values.dim(1))?);
    }
    let rules = [
        ("gated_delta", (true, true)),
        ("linear", (false, false)),
        ("gated", (true, false)),
        ("delta", (false, true)),
    ];
    let (is_gated, is_delta) = n.choice("update_rule", &rules)?;
    let decays = is_gated.then(|| heads(4, value_heads).map(Value::exp)).transpose()?;
    let rates = is_delta.then(|| n.input(5)).transpose()?;
    let rates = rates.map(|rates| rates.cast(keys.dtype()).transpose(1, 2).expand_dims(3));

    let ([batch, shared, _, width], steps) = (shape(keys)?, input.dim(1));
    n.require_equal(keys.dim(2), steps, "the queries and keys differ in length")?;
    let past = n.optional(3);
    let initial = past.map_or_else(|| keys.scalar_like(0.0), |past| past.cast(keys.dtype()));
    let initial = initial.broadcast_to(&[batch, shared, width, values.dim(3)]);
    let mut outcome = Ok(());
    let all = n.builder.repeat(steps, &[initial], |step, given| {
        let row = |x: Value<'g>| x.read_slice(step, ONE, 2);
        let state = decays.map_or(given[0], |decays| given[0] * row(decays).transpose(2, 3));
        let (key, value) = (row(keys), row(values));
        let written = rates.map_or(value, |rates| row(rates) * (value - key.matmul(state)));
        let state = state + key.transpose(2, 3) * written;
        let read = repeat_heads(state, queries.dim(1)).map_err(|refusal| outcome = Err(refusal));
        let output = read.map(|read| row(queries).matmul(read).squeeze(2));
        let stacked = output.into_iter().chain(n.wants(2).then_some(state)).collect();
        Yielded { carried: vec![state], stacked }
    });
    outcome?;
    let (outputs, state) = (all.stacked[0].permute(&[1, 2, 0, 3]), all.carried[0]);
    let scale = n.optional_float("scale")?.filter(|&scale| scale != 0.0);
    let y = merge_heads(outputs * scale_of(outputs, scale, width), 3);
    let states = [state].into_iter().chain(all.stacked.get(1).map(|all| all.transpose(0, 1)));
    let states = states.map(|state| state.cast(past.unwrap_or(input).dtype()));
    Ok([y.cast(input.dtype())].into_iter().chain(states).collect())
}

fn rotary_embedding<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [input, cos, sin] = n.inputs()?;
    let x = split_heads(n, input, "num_heads")?;
    let turned = Some(n.int("rotary_embedding_dim", 0)?)
        .filter(|&len| len != 0)
        .map_or(x.dim(3), Dim::fixed);
    let angles = [cos, sin].map(|table| n.optional(3).map_or(table, |at| table.gather(at, 0)));
    Ok(merge_heads(rotated(x, angles, turned, n.flag("interleaved", false)?), input.rank()))
}

/// Turns the front of each head by the cosines and sines `[batch, steps, turned / 2]`.
pub(super) fn rotated<'g>(
    x: Value<'g>,
    angles: [Value<'g>; 2],
    turned: Dim<'g>,
    is_interleaved: bool,
) -> Value<'g> {
    let [cos, sin] = angles.map(|angles| narrow(angles, -1, ZERO, turned / 2).expand_dims(1));
    let front = narrow(x, 3, ZERO, turned);
    let front = if is_interleaved {
        // Each pair of neighbours is the two halves of an axis of its own.
        let pairs = front.reshape(&[x.dim(0), x.dim(1), x.dim(2), turned / 2, 2.into()]);
        pairs.rotary(cos.expand_dims(-1), sin.expand_dims(-1)).flatten(3)
    } else {
        front.rotary(cos, sin)
    };
    let rest = x.dim(3) - turned;
    if rest.get() == Some(0) {
        front
    } else {
        x.builder().concat(&[front, narrow(x, 3, turned, rest)], 3)
    }
}
