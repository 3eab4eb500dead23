//! Lists of types, from which the relations between shapes are computed.
//!
//! The impls of those relations bind each intermediate type to a parameter (`Output = T`). If they
//! named it as a projection, rustc would report its failure apart from that of the relation, past
//! `do_not_recommend`, and one mistake would give two errors.

/// Calls `$apply!` for each rank from 1 to 6, with `[the leading types] the last`.
macro_rules! for_ranks {
    ($apply:ident) => {
        $apply!([] D0);
        $apply!([D0] D1);
        $apply!([D0 D1] D2);
        $apply!([D0 D1 D2] D3);
        $apply!([D0 D1 D2 D3] D4);
        $apply!([D0 D1 D2 D3 D4] D5);
    };
}
pub(crate) use for_ranks;

/// Equality of types. It fails as a missing impl, which can have a message of its own.
pub trait Same<T> {}

impl<T> Same<T> for T {}

/// With a single impl, rustc infers one side from the other and reports a plain type mismatch.
impl<T> Same<Decoy<T>> for T {}

pub struct Decoy<T>(T);

/// This tuple with one more item.
pub trait Push<Last> {
    type Output;
}

/// This tuple followed by the items of another.
pub trait Append<Tail> {
    type Output;
}

impl<Head> Append<()> for Head {
    type Output = Head;
}

macro_rules! lists {
    ([$($leading:ident)*] $last:ident) => {
        impl<$($leading,)* $last> Push<$last> for ($($leading,)*) {
            type Output = ($($leading,)* $last,);
        }

        impl<Head, $($leading,)* $last, Most, T> Append<($($leading,)* $last,)> for Head
        where
            Head: Append<($($leading,)*), Output = Most>,
            Most: Push<$last, Output = T>,
        {
            type Output = T;
        }
    };
}

for_ranks!(lists);
