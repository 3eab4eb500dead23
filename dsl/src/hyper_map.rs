//! Applying a function to the leaves of equally nested tuples, arrays and `Vec`s.

use crate::{Builder, element::Instance, list::for_tuples, seal::Seal};
use tilewright_ir::{DiagnosticKind, Failure};

/// A tensor or a scalar, or a tuple, array or `Vec` of nests whose leaves have one type.
#[diagnostic::on_unimplemented(
    message = "hyper_map: `{Self}` is not a nest of tensors or scalars of one type",
    label = "expected tuples, arrays and `Vec`s whose leaves have one type"
)]
pub trait Nest {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The type of its leaves.
    type Leaf;
    /// Its tuples, arrays and `Vec`s, without the leaves.
    type Nesting: Nesting;

    #[doc(hidden)]
    fn into_nested(self) -> Nested<Self, Self::Leaf>;
}

/// The nesting of `N`, with leaves of type `T`.
type Nested<N, T> = <<N as Nest>::Nesting as Nesting>::Of<T>;

/// Stands for each leaf where a message shows the nesting of a [`Nest`].
#[derive(Debug)]
pub enum Leaf {}

/// Tuples, arrays and `Vec`s around [`Leaf`].
pub trait Nesting {
    type Of<T>;

    fn map<A, T>(a: Self::Of<A>, f: &mut impl FnMut(A) -> T) -> Self::Of<T>;

    fn zip<A, B>(a: Self::Of<A>, b: Self::Of<B>, walk: &mut Walk) -> Self::Of<(A, B)>;
}

#[diagnostic::on_unimplemented(
    message = "hyper_map: the kinds or lengths differ: `{N}` and `{Self}`",
    label = "tuples pair with tuples, arrays with arrays, `Vec`s with `Vec`s and leaves with leaves"
)]
pub trait SameNesting<N: Nesting>: Nesting {
    fn convert<T>(nest: Self::Of<T>) -> N::Of<T>;
}

#[diagnostic::do_not_recommend]
impl<N: Nesting> SameNesting<N> for N {
    fn convert<T>(nest: N::Of<T>) -> N::Of<T> {
        nest
    }
}

/// Where a zip is, and the first pair of `Vec`s that it found to differ in length.
#[derive(Default)]
pub struct Walk {
    path: Vec<usize>,
    mismatch: Option<String>,
}

impl Walk {
    fn zip_item<N: Nesting, A, B>(&mut self, at: usize, a: N::Of<A>, b: N::Of<B>) -> N::Of<(A, B)> {
        self.path.push(at);
        let zipped = N::zip(a, b, self);
        self.path.pop();
        zipped
    }

    fn compare_lengths(&mut self, a: usize, b: usize) {
        if a != b && self.mismatch.is_none() {
            let path: String = self.path.iter().map(|index| format!("[{index}]")).collect();
            let at = if path.is_empty() { "" } else { " at " };
            self.mismatch = Some(format!("the list lengths differ ({a} and {b}){at}{path}"));
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Instance> Nest for T {
    const SEAL: Seal = Seal;

    type Leaf = T;
    type Nesting = Leaf;

    fn into_nested(self) -> T {
        self
    }
}

impl Nesting for Leaf {
    type Of<T> = T;

    fn map<A, T>(a: A, f: &mut impl FnMut(A) -> T) -> T {
        f(a)
    }

    fn zip<A, B>(a: A, b: B, _: &mut Walk) -> (A, B) {
        (a, b)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Nest> Nest for Vec<T> {
    const SEAL: Seal = Seal;

    type Leaf = T::Leaf;
    type Nesting = Vec<T::Nesting>;

    fn into_nested(self) -> Nested<Self, T::Leaf> {
        self.into_iter().map(T::into_nested).collect()
    }
}

impl<N: Nesting> Nesting for Vec<N> {
    type Of<T> = Vec<N::Of<T>>;

    fn map<A, T>(a: Self::Of<A>, f: &mut impl FnMut(A) -> T) -> Self::Of<T> {
        a.into_iter().map(|item| N::map(item, f)).collect()
    }

    fn zip<A, B>(a: Self::Of<A>, b: Self::Of<B>, walk: &mut Walk) -> Self::Of<(A, B)> {
        walk.compare_lengths(a.len(), b.len());
        let pairs = a.into_iter().zip(b).enumerate();
        pairs.map(|(at, (a, b))| walk.zip_item::<N, A, B>(at, a, b)).collect()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Nest, const LEN: usize> Nest for [T; LEN] {
    const SEAL: Seal = Seal;

    type Leaf = T::Leaf;
    type Nesting = [T::Nesting; LEN];

    fn into_nested(self) -> Nested<Self, T::Leaf> {
        self.map(T::into_nested)
    }
}

impl<N: Nesting, const LEN: usize> Nesting for [N; LEN] {
    type Of<T> = [N::Of<T>; LEN];

    fn map<A, T>(a: Self::Of<A>, f: &mut impl FnMut(A) -> T) -> Self::Of<T> {
        a.map(|item| N::map(item, f))
    }

    fn zip<A, B>(a: Self::Of<A>, b: Self::Of<B>, walk: &mut Walk) -> Self::Of<(A, B)> {
        let mut others = b.into_iter().enumerate();
        a.map(|a| {
            let (at, b) = others.next().expect("both arrays have LEN items");
            walk.zip_item::<N, A, B>(at, a, b)
        })
    }
}

macro_rules! tuple {
    ($($item:ident $index:tt),*) => {
        #[diagnostic::do_not_recommend]
        impl<T, $($item: Nest<Leaf = T>),*> Nest for ($($item,)*) {
            const SEAL: Seal = Seal;

            type Leaf = T;
            type Nesting = ($($item::Nesting,)*);

            fn into_nested(self) -> Nested<Self, T> {
                ($(self.$index.into_nested(),)*)
            }
        }

        impl<$($item: Nesting),*> Nesting for ($($item,)*) {
            type Of<T> = ($($item::Of<T>,)*);

            fn map<X, T>(x: Self::Of<X>, f: &mut impl FnMut(X) -> T) -> Self::Of<T> {
                ($($item::map(x.$index, f),)*)
            }

            fn zip<X, Y>(x: Self::Of<X>, y: Self::Of<Y>, walk: &mut Walk) -> Self::Of<(X, Y)> {
                ($(walk.zip_item::<$item, X, Y>($index, x.$index, y.$index),)*)
            }
        }
    };
}

for_tuples!(tuple);

impl Builder {
    /// Applies `f` to each leaf of nested tuples, arrays and `Vec`s, and returns the same nesting.
    /// The leaves are tensors or scalars of one Rust type, so `Dyn` tensors may differ in shape.
    ///
    /// ```
    /// use tilewright::prelude::*;
    ///
    /// let g = Builder::new();
    /// let [a, b] = [g.input::<f32>("a", [2]), g.input("b", [3, 4])];
    /// let signs = g.hyper_map(|x| x.gt(0.0), (a, vec![b]));
    /// assert_eq!(format!("{signs:?}"), "(bool[2], [bool[3, 4]])");
    /// ```
    pub fn hyper_map<A: Nest, T>(&self, mut f: impl FnMut(A::Leaf) -> T, a: A) -> Nested<A, T> {
        A::Nesting::map(a.into_nested(), &mut f)
    }

    /// As [`hyper_map`](Self::hyper_map), over the leaves of two equal nestings.
    ///
    /// Kinds, and the lengths of tuples and arrays, are compared by `cargo check`. `Vec`s of
    /// different lengths are a validation error, and the result then has the shorter length.
    ///
    /// ```
    /// use tilewright::prelude::*;
    ///
    /// let g = Builder::new();
    /// let [a, b] = [g.input::<f32>("a", [2]), g.input("b", [3, 4])];
    /// let scaled = g.hyper_map2(|x, factor| x * factor, (a, [a, b]), (0.5, [2.0, 3.0]));
    /// assert_eq!(format!("{scaled:?}"), "(f32[2], [f32[2], f32[3, 4]])");
    /// ```
    #[track_caller]
    pub fn hyper_map2<A: Nest, B: Nest<Nesting: SameNesting<A::Nesting>>, T>(
        &self,
        mut f: impl FnMut(A::Leaf, B::Leaf) -> T,
        a: A,
        b: B,
    ) -> Nested<A, T> {
        let mut walk = Walk::default();
        let pairs = zip::<A::Nesting, _, _>(a.into_nested(), b, &mut walk);
        self.report(walk);
        A::Nesting::map(pairs, &mut |(a, b)| f(a, b))
    }

    /// As [`hyper_map2`](Self::hyper_map2), over three equal nestings.
    #[track_caller]
    pub fn hyper_map3<A: Nest, B, C, T>(
        &self,
        mut f: impl FnMut(A::Leaf, B::Leaf, C::Leaf) -> T,
        a: A,
        b: B,
        c: C,
    ) -> Nested<A, T>
    where
        B: Nest<Nesting: SameNesting<A::Nesting>>,
        C: Nest<Nesting: SameNesting<A::Nesting>>,
    {
        let mut walk = Walk::default();
        let pairs = zip::<A::Nesting, _, _>(a.into_nested(), b, &mut walk);
        let triples = zip::<A::Nesting, _, _>(pairs, c, &mut walk);
        self.report(walk);
        A::Nesting::map(triples, &mut |((a, b), c)| f(a, b, c))
    }

    #[track_caller]
    fn report(&self, walk: Walk) {
        if let Some(cause) = walk.mismatch {
            self.0.fail("hyper_map", Failure::new(DiagnosticKind::Value, cause));
        }
    }
}

fn zip<N: Nesting, A, B: Nest<Nesting: SameNesting<N>>>(
    a: N::Of<A>,
    b: B,
    walk: &mut Walk,
) -> N::Of<(A, B::Leaf)> {
    N::zip(a, B::Nesting::convert(b.into_nested()), walk)
}
