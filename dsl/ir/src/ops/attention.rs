//! Scaled dot-product attention.

use crate::{
    DType, Sums, Value,
    primitive::{CompareOp, Composite, Reach},
    rules,
};

impl Value<'_> {
    /// `softmax(self * keys^T / sqrt(width) + mask) * values`, over the last two axes.
    ///
    /// A `bool` mask keeps the positions where it is true. A query that may attend to nothing gives zeros.
    #[track_caller]
    pub fn attention(self, keys: Self, values: Self, mask: Option<Self>) -> Self {
        self.attend(keys, values, mask, false)
    }

    /// As [`attention`](Self::attention), where the queries stand at the last of the keys'
    /// positions, and none sees a later one.
    #[track_caller]
    pub fn causal_attention(self, keys: Self, values: Self, mask: Option<Self>) -> Self {
        self.attend(keys, values, mask, true)
    }

    #[track_caller]
    fn attend(self, keys: Self, values: Self, mask: Option<Self>, causal: bool) -> Self {
        let operands: Vec<Self> = [self, keys, values].into_iter().chain(mask).collect();
        let builder = self.builder();
        builder.operator(if causal { "causal_attention" } else { "attention" }, &operands, || {
            let queries = self.obeying(&operands[1..], &[], |judge, shapes, _| {
                rules::attention(judge, [shapes[0], shapes[1], shapes[2]], shapes.get(3).copied())
            })?;
            let (scores, scale) = queries.scores(keys);
            let mixed = |bias, reach| scores.attended([queries, keys, values, scale], bias, reach);
            if mask.is_none() && !causal {
                return Ok(mixed(None, Reach::All));
            }

            // A query that sees nothing sees something at first, or its NaN would reach the gradients.
            let [kept, hidden] = [0.0, f64::NEG_INFINITY].map(|value| scores.scalar_like(value));
            let up_to = |last: Self| builder.arange(keys.dim(-2)).le(last);
            let Some(mut mask) = mask else {
                // Each use builds its own, since a kernel only replaces parts that nothing else reads.
                let (own, first) = (|| self.positions_among(keys), || builder.constant(0_i64));
                let mixed =
                    mixed(Some(up_to(own().maximum(first())).select(kept, hidden)), Reach::Causal);
                return Ok(match self.dim(-2).compare(CompareOp::Le, keys.dim(-2)) {
                    Some(true) => mixed,
                    _ => own().ge(first()).select(mixed, self.scalar_like(0.0)),
                });
            };
            let is_bool = mask.dtype() == DType::Bool;
            if causal {
                let is_past = up_to(self.positions_among(keys));
                mask = if is_bool { mask & is_past } else { is_past.select(mask.wide(), hidden) };
            }
            let is_seen = if is_bool { mask } else { mask.wide().ne(hidden) };
            let last_axis: &[i64] = if mask.rank() > 0 { &[-1] } else { &[] };
            let sees_any = is_seen.any(last_axis, true);
            let bias = match is_bool {
                true => mask.eq(sees_any).select(kept, hidden),
                false => sees_any.select(mask.wide(), kept),
            };
            Ok(sees_any.select(mixed(Some(bias), Reach::All), self.scalar_like(0.0)))
        })
    }

    /// Ends an attention as one composite. These are its scores: the products of the queries and the
    /// keys, times the scale. The bias hides no whole row. Unless the reach is `All`, it hides
    /// just what is out of reach.
    #[track_caller]
    pub fn attended(self, arguments: [Self; 4], bias: Option<Self>, reach: Reach) -> Self {
        let [_, _, values, _] = arguments;
        let weights = bias.map_or(self, |bias| self + bias).softmax(-1).cast(values.dtype());
        let arguments = arguments.into_iter().chain(bias.filter(|_| reach == Reach::All));
        weights.matmul(values).standing_for(Composite::Attention(reach), &Vec::from_iter(arguments))
    }

    /// The scaled products of these queries with the keys, and the scale.
    pub(super) fn scores(self, keys: Self) -> (Self, Self) {
        let products = self.matmul_to(Sums::Wide, keys.transpose(-2, -1));
        let scale = self.builder().size(self.dim(-1).max(1), DType::F64).rsqrt();
        let scale = scale.cast(products.dtype());
        (products * scale, scale)
    }

    /// A column of the positions of these queries, the last of which is that of the last key.
    fn positions_among(self, keys: Self) -> Self {
        let (builder, count) = (self.builder(), self.dim(-2));
        builder.arange(count).expand_dims(1) + builder.size(keys.dim(-2) - count, DType::I64)
    }
}
