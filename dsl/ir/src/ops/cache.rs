//! The parts of a key-value cache, whose sequences fill its room to lengths of their own.

use crate::{
    DType, Dim, Value,
    primitive::{Claim, Composite, Primitive, Reach},
    rules::{self, Sight},
};

/// Users know these operators only by the layer that calls them.
const NAME: &str = "KvCache";

impl<'g> Value<'g> {
    /// These `i64` lengths. The run fails unless each is in `0..=room`.
    #[track_caller]
    pub fn within_room(self, room: Dim<'g>) -> Self {
        self.operator(NAME, &[], || {
            let room = self.builder().size(room, DType::I64);
            self.builder().primitive(Primitive::Assert(Claim::Room), &[self, room])
        })
    }

    /// Causal attention of these queries `[b, heads, t, d]` to the first `lengths` `[b]` of the keys
    /// and values `[b, groups, room, d]`. The queries stand at the last of those positions.
    #[track_caller]
    pub fn attention_within(self, [keys, values]: [Self; 2], lengths: Self) -> Self {
        self.operator(NAME, &[keys, values, lengths], || {
            let builder = self.builder();
            let queries = self.obeying(&[keys, values], &[], |judge, shapes, _| {
                rules::grouped_attention(judge, [shapes[0], shapes[1], shapes[2]], None, Sight::All)
            })?;
            let [batch, heads, count, width] = [0, 1, 2, 3].map(|axis| self.dim(axis));
            let (groups, one) = (keys.dim(1), Dim::fixed(1));
            let queries = queries.reshape(&[batch, groups, heads / groups.max(1), count, width]);
            let [keys, values] = [keys, values].map(|operand| operand.expand_dims(2));
            let (scores, scale) = queries.scores(keys);

            let ends = lengths.reshape(&[batch, one, one, one, one]);
            let own = builder.arange(count).expand_dims(1) + ends - builder.size(count, DType::I64);
            let places = builder.arange(keys.dim(-2));
            let scores = places.le(own).select(scores, scores.scalar_like(f64::NEG_INFINITY));
            // A weight of zero would not hide a NaN that a forgotten token has left.
            let filled = places.expand_dims(1).lt(ends).select(values, values.scalar_like(0.0));
            let mixed = scores.softmax(-1).cast(self.dtype()).matmul(filled);
            let arguments = [queries, keys, values, scale, lengths];
            let mixed = mixed.standing_for(Composite::Attention(Reach::Filled), &arguments);
            Ok(mixed.reshape(&self.dims()))
        })
    }
}
