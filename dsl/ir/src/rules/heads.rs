//! Rules of attention in which several heads of queries share one of keys and values.

use super::{
    axes::rank,
    fault::{Ruling, refute},
    judge::Judge,
    matching::attention,
    poly::Poly,
    shape::Shape,
};

/// Which keys a query may see, before any mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// All of them.
    All,
    /// Those up to its own position, where the last query stands at the last key.
    Causal,
}

/// As [`attention`], where axis -3 of the keys and values divides that of the queries.
pub const fn grouped_attention(
    judge: &mut Judge,
    [queries, keys, values]: [&Shape; 3],
    mask: Option<&Shape>,
    sight: Sight,
) -> Ruling {
    let shape = attempt!(in_groups(judge, [queries, keys, values], mask));
    let (asked, known) = (queries.dims[queries.rank - 2], keys.dims[keys.rank - 2]);
    if matches!(sight, Sight::Causal) && !judge.may_be_at_most(&asked, &known) {
        refute!(
            "there are {} queries, but only {} keys; the queries stand at the last positions of \
             the keys",
            asked,
            known
        );
    }
    Ok(shape)
}

const fn in_groups(
    judge: &mut Judge,
    [queries, keys, values]: [&Shape; 3],
    mask: Option<&Shape>,
) -> Ruling {
    if queries.rank < 3 || keys.rank < 3 || values.rank < 3 {
        return attention(judge, [queries, keys, values], mask);
    }
    let (heads, groups) = (queries.dims[queries.rank - 3], keys.dims[keys.rank - 3]);
    if !judge.may_equal(&groups, &values.dims[values.rank - 3]) {
        refute!("the keys have {} heads, but the values {}", groups, values.dims[values.rank - 3]);
    }
    let divides = heads.equals(&groups)
        || judge.may_be_at_most(&Poly::ONE, &groups) && judge.may_divide(&heads, &groups);
    if !divides {
        refute!(
            "{} heads of queries do not divide among {} of keys; the heads come before the \
             positions, as in `[B, heads, T, width]`",
            heads,
            groups
        );
    }
    let (keys, values) = (keys.with(keys.rank - 3, heads), values.with(values.rank - 3, heads));
    let shape = attempt!(attention(judge, [queries, &keys, &values], mask));
    // The groups take an axis of their own.
    attempt!(rank(shape.rank + 1));
    Ok(shape)
}
