//! The shapes of matrix products and attention.

use super::{
    axes::{HasAxis, Transpose},
    broadcast::Broadcast,
    tuples::{Append, Same},
};
use crate::{Dyn, seal::Seal};

/// A tensor of this shape can be multiplied by one of the shape `Right`.
pub trait MatMul<Right> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape of the product.
    type Output;
}

impl<Left: InnerFits<Right> + BatchesFit<Right, Product = T>, Right, T> MatMul<Right> for Left {
    const SEAL: Seal = Seal;

    type Output = T;
}

#[diagnostic::on_unimplemented(
    message = "matmul: inner dimensions differ: `{Self}` and `{Right}`",
    label = "the columns of the left must be the rows of the right"
)]
pub trait InnerFits<Right> {}

#[diagnostic::do_not_recommend]
impl<Left: Factor<LeftInner: Same<Right::RightInner>>, Right: Factor> InnerFits<Right> for Left {}

#[diagnostic::on_unimplemented(
    message = "matmul: batch dimensions do not broadcast: `{Self}` and `{Right}`",
    label = "all axes but the last two must be equal, or `One`"
)]
pub trait BatchesFit<Right> {
    type Product;
}

#[diagnostic::do_not_recommend]
impl<Left: Factor, Right: Factor, Batch, WithRows, T> BatchesFit<Right> for Left
where
    Left::Batch: Broadcast<Right::Batch, Output = Batch>,
    Batch: Append<Left::Rows, Output = WithRows>,
    WithRows: Append<Right::Columns, Output = T>,
{
    type Product = T;
}

/// The parts of a shape on either side of a product. A vector has no rows and no columns.
pub trait Factor {
    type Batch;
    type Rows;
    type LeftInner;
    type RightInner;
    type Columns;
}

macro_rules! factors {
    ($([$($generic:ident)*] $shape:ty: $batch:ty, $rows:ty, $left:ty, $right:ty, $columns:ty;)*) => {$(
        impl<$($generic),*> Factor for $shape {
            type Batch = $batch;
            type Rows = $rows;
            type LeftInner = $left;
            type RightInner = $right;
            type Columns = $columns;
        }
    )*};
}

// The first two have no inner size, so they fail `InnerFits` alone and give one error.
factors! {
    [] (): (), (), (), Dyn, ();
    [] Dyn: (), (), (), Dyn, ();
    [K] (K,): (), (), K, K, ();
    [M N] (M, N): (), (M,), N, M, (N,);
    [A M N] (A, M, N): (A,), (M,), N, M, (N,);
    [A B M N] (A, B, M, N): (A, B), (M,), N, M, (N,);
    [A B C M N] (A, B, C, M, N): (A, B, C), (M,), N, M, (N,);
    [A B C D M N] (A, B, C, D, M, N): (A, B, C, D), (M,), N, M, (N,);
}

/// Queries of this shape can attend to keys and values of the shapes `Keys` and `Values`.
#[diagnostic::on_unimplemented(
    message = "attention: queries `{Self}`, keys `{Keys}` and values `{Values}` do not fit",
    label = "expected `(.., T, D)`, `(.., S, D)` and `(.., S, V)`"
)]
pub trait Attend<Keys, Values> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape of the scores, to which a mask broadcasts.
    type Scores;
    /// The shape of the result.
    type Output;
}

#[diagnostic::do_not_recommend]
impl<Queries, Keys, Values, Turned, Scores, T> Attend<Keys, Values> for Queries
where
    Queries: HasAxis<-2> + MatMul<Turned, Output = Scores>,
    Keys: Transpose<-2, -1, Output = Turned>,
    Values: HasAxis<-2>,
    Scores: MatMul<Values, Output = T>,
{
    const SEAL: Seal = Seal;

    type Scores = Scores;
    type Output = T;
}

/// As [`Attend`], where the keys and values may have fewer heads, on axis -3, than the queries.
#[diagnostic::on_unimplemented(
    message = "attention: queries `{Self}`, keys `{Keys}` and values `{Values}` do not fit",
    label = "expected `(.., Heads, T, D)`, `(.., Groups, S, D)` and `(.., Groups, S, V)`"
)]
pub trait AttendInGroups<Keys, Values> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape of the scores, to which a mask broadcasts.
    type Scores;
    /// The shape of the result.
    type Output;
}

#[diagnostic::do_not_recommend]
impl<Queries, Keys, Values, K, V, Scores, T> AttendInGroups<Keys, Values> for Queries
where
    Queries: Spread<Keys, Values, Spread = (K, V)> + Attend<K, V, Scores = Scores, Output = T>,
{
    const SEAL: Seal = Seal;

    type Scores = Scores;
    type Output = T;
}

/// The shapes that keys and values would have with a head for each of these queries.
pub trait Spread<Keys, Values> {
    type Spread;
}

impl<T, D, Keys, Values> Spread<Keys, Values> for (T, D) {
    type Spread = (Keys, Values);
}

macro_rules! spread {
    ($([$($batch:ident)*])*) => {$(
        impl<$($batch,)* H, T, D, Keys, Values, K, V> Spread<Keys, Values> for ($($batch,)* H, T, D)
        where
            Keys: HasAxis<-3, With<H> = K>,
            Values: HasAxis<-3, With<H> = V>,
        {
            type Spread = (K, V);
        }
    )*};
}

spread!([] [A] [A B] [A B C]);
