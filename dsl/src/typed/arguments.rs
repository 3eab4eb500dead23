//! Slices, strides and paddings, as types.

use super::{
    size::{Const, Formula, Size},
    tuples::for_ranks,
};
use crate::{Builder, Dim, Slices};
use std::marker::PhantomData;
use tilewright_ir::rules::{Cut, DimOp};

const ZERO: Formula = Formula::Fixed(0);

/// Takes the positions `Start..Stop` of an axis, every `STEP`th, from the end if that is negative.
/// A position is a [`Size`] or a [`FromEnd`], and `Stop` may be [`End`].
#[derive(Debug)]
pub struct Span<Start, Stop = End, const STEP: i64 = 1>(PhantomData<(Start, Stop)>);

/// Takes a whole axis.
pub type All = Span<Const<0>>;

/// Takes one position of an axis, which goes.
#[derive(Debug)]
pub struct Pick<Position>(PhantomData<Position>);

/// The position `-N`, counted from the end of an axis.
#[derive(Debug)]
pub struct FromEnd<N>(PhantomData<N>);

/// The end of an axis.
#[derive(Debug)]
pub enum End {}

pub trait Position {
    const AT: Formula;
}

impl<N: Size> Position for N {
    const AT: Formula = N::FORMULA;
}

impl<N: Size> Position for FromEnd<N> {
    const AT: Formula = Formula::Apply(DimOp::Sub, &ZERO, &N::FORMULA);
}

pub trait Limit {
    const UNTIL: Option<Formula>;
}

impl<P: Position> Limit for P {
    const UNTIL: Option<Formula> = Some(P::AT);
}

impl Limit for End {
    const UNTIL: Option<Formula> = None;
}

pub trait AxisCut {
    const CUT: Cut<Formula>;
}

impl<P: Position> AxisCut for Pick<P> {
    const CUT: Cut<Formula> = Cut::Index(P::AT);
}

impl<Start: Position, Stop: Limit, const STEP: i64> AxisCut for Span<Start, Stop, STEP> {
    const CUT: Cut<Formula> = Cut::Range {
        start: Some(Start::AT),
        end: Stop::UNTIL,
        inclusive: false,
        step: Formula::Signed(STEP),
    };
}

#[diagnostic::on_unimplemented(
    message = "slice: `{Self}` is not a tuple of cuts",
    label = "expected a tuple of `All`, `Span<Start, Stop>` and `Pick<Position>`"
)]
pub trait Cuts {
    const CUTS: &'static [Cut<Formula>];
}

/// One entry for all axes, or one for each.
#[derive(Clone, Copy)]
pub enum Entries<T: 'static> {
    Shared(T),
    Each(&'static [T]),
}

impl<T: Copy> Entries<T> {
    pub(crate) const fn len(&self, axes: usize) -> usize {
        if let Self::Each(entries) = self { entries.len() } else { axes }
    }

    pub(crate) const fn get(&self, axis: usize) -> T {
        match self {
            Self::Shared(entry) => *entry,
            Self::Each(entries) => entries[axis],
        }
    }

    fn iter(self, axes: usize) -> impl Iterator<Item = T> {
        (0..self.len(axes)).map(move |axis| self.get(axis))
    }
}

#[diagnostic::on_unimplemented(
    message = "expected a size, or one for each spatial axis, found `{Self}`",
    label = "write a number as `Const::<2>`"
)]
pub trait SizePerAxis {
    const EACH: Entries<Formula>;
}

#[diagnostic::do_not_recommend]
impl<N: Size> SizePerAxis for N {
    const EACH: Entries<Formula> = Entries::Shared(N::FORMULA);
}

/// A size for both sides of an axis, or `(before, after)`.
pub trait Sides {
    const SIDES: [Formula; 2];
}

impl<N: Size> Sides for N {
    const SIDES: [Formula; 2] = [N::FORMULA; 2];
}

impl<Before: Size, After: Size> Sides for (Before, After) {
    const SIDES: [Formula; 2] = [Before::FORMULA, After::FORMULA];
}

#[diagnostic::on_unimplemented(
    message = "padding must be sizes, not `{Self}`",
    label = "expected a size such as `Const::<1>`, or a tuple of sizes or of `(before, after)`"
)]
pub trait Paddings {
    const PADDINGS: Entries<[Formula; 2]>;
}

#[diagnostic::do_not_recommend]
impl<N: Size> Paddings for N {
    const PADDINGS: Entries<[Formula; 2]> = Entries::Shared(N::SIDES);
}

macro_rules! ranked {
    ([$($leading:ident)*] $last:ident) => { ranked!($($leading)* $last); };
    ($($item:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($item: AxisCut),*> Cuts for ($($item,)*) {
            const CUTS: &'static [Cut<Formula>] = &[$($item::CUT),*];
        }

        #[diagnostic::do_not_recommend]
        impl<$($item: Size),*> SizePerAxis for ($($item,)*) {
            const EACH: Entries<Formula> = Entries::Each(&[$($item::FORMULA),*]);
        }

        #[diagnostic::do_not_recommend]
        impl<$($item: Sides),*> Paddings for ($($item,)*) {
            const PADDINGS: Entries<[Formula; 2]> = Entries::Each(&[$($item::SIDES),*]);
        }
    };
}

for_ranks!(ranked);

pub fn slices<C: Cuts>(g: &Builder) -> Slices<'_> {
    let cuts = C::CUTS.iter().map(|cut| cut.map(|bound| bound.dim(g).0));
    Slices { cuts: cuts.collect(), builder: None }
}

pub fn each_size<T: SizePerAxis>(g: &Builder, axes: usize) -> Vec<Dim<'_>> {
    T::EACH.iter(axes).map(|size| size.dim(g)).collect()
}

pub fn sides<P: Paddings>(g: &Builder, axes: usize) -> Vec<(Dim<'_>, Dim<'_>)> {
    P::PADDINGS.iter(axes).map(|[before, after]| (before.dim(g), after.dim(g))).collect()
}
