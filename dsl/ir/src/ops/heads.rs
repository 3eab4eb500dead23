//! Attention in which several heads of queries share one of keys and values.

use crate::{
    Dim, Value,
    primitive::CompareOp,
    rules::{self, Sight},
};

impl<'g> Value<'g> {
    /// As [`attention`](Self::attention), where axis -3 of the keys and values divides that of the
    /// queries. Neighbouring heads of queries share a head.
    #[track_caller]
    pub fn grouped_attention(
        self,
        [keys, values]: [Self; 2],
        mask: Option<Self>,
        sight: Sight,
    ) -> Self {
        let others: Vec<Self> = [keys, values].into_iter().chain(mask).collect();
        let name = if sight == Sight::Causal { "causal_attention" } else { "grouped_attention" };
        self.operator(name, &others, || {
            let queries = self.obeying(&others, &[], move |judge, shapes, _| {
                let (operands, mask) = ([shapes[0], shapes[1], shapes[2]], shapes.get(3).copied());
                rules::grouped_attention(judge, operands, mask, sight)
            })?;
            let attend = |queries: Self, [keys, values]: [Self; 2], mask| match sight {
                Sight::All => queries.attention(keys, values, mask),
                Sight::Causal => queries.causal_attention(keys, values, mask),
            };
            let (heads, groups) = (self.dim(-3), keys.dim(-3));
            if [self, keys, values].iter().any(|operand| operand.rank() < 3)
                || groups.get() == Some(1)
                || groups.compare(CompareOp::Eq, heads) == Some(true)
            {
                return Ok(attend(queries, [keys, values], mask));
            }

            // The keys and values broadcast over the heads of their group, and are not copied.
            let split = [groups, heads / groups.max(1)];
            let mask = mask.map(|mask| match mask.rank() {
                ..3 => mask,
                _ if mask.dim(-3).get() == Some(1) => mask.expand_dims(-3),
                _ => {
                    let of_each_head = mask.broadcast_to(&mask.with_heads(1, &[heads]));
                    of_each_head.reshape(&mask.with_heads(1, &split))
                }
            });
            let shared = [keys, values].map(|operand| operand.expand_dims(-3));
            let mixed = attend(queries.reshape(&self.with_heads(1, &split)), shared, mask);
            mixed.builder().admit(&[mixed])?;
            Ok(mixed.reshape(&mixed.with_heads(2, &[heads])))
        })
    }

    /// Its dimensions, with `heads` in the place of so many axes before the last two.
    fn with_heads(self, axes: usize, heads: &[Dim<'g>]) -> Vec<Dim<'g>> {
        let (dims, matrix) = (self.dims(), self.rank() - 2);
        [&dims[..matrix - axes], heads, &dims[matrix..]].concat()
    }
}
