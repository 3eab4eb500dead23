//! Operators along axes.

use crate::{
    Float, Numeric, Tensor,
    typed::{
        axes::{At, AxesOf, HasAxis},
        check::Check,
        convert::Shaped,
        shape::Shape,
        size::{One, Size},
    },
};
use tilewright_ir::{Element, rules};

macro_rules! reductions {
    (where $element:ty: $bound:tt, A: $axes:path; $($name:ident $keeping:ident $what:literal),*) => {$(
        #[doc = concat!($what, " along one [`At`], a tuple of them, or `..` for all. The axes go.")]
        #[track_caller]
        pub fn $name<A: $axes>(self, _axes: A) -> Shaped<'g, $element, A::Dropped>
        where
            $element: $bound,
        {
            self.into_dyn().$name(A::AXES).assume()
        }

        #[doc = concat!($what, " along axes that stay, as [`One`].")]
        #[track_caller]
        pub fn $keeping<A: $axes>(self, _axes: A) -> Shaped<'g, $element, A::Kept>
        where
            $element: $bound,
        {
            self.into_dyn().$keeping(A::AXES).assume()
        }
    )*};
}

macro_rules! along_an_axis {
    ($($(#[$doc:meta])* $name:ident where E: $bound:tt, S: [$($axis:tt)*] => $element:ty, $shape:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<const AXIS: i64>(self, _axis: At<AXIS>) -> Shaped<'g, $element, $shape>
        where
            S: $($axis)*,
            E: $bound,
        {
            self.into_dyn().$name(AXIS).assume()
        }
    )*};
}

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    reductions!(where E: Numeric, A: AxesOf<S>;
        sum sum_keepdims "The sum",
        prod prod_keepdims "The product",
        max max_keepdims "The largest element",
        min min_keepdims "The smallest element"
    );
    reductions!(where E: Float, A: AxesOf<S>;
        mean mean_keepdims "The mean",
        var var_keepdims "The variance, without Bessel's correction,",
        log_sum_exp log_sum_exp_keepdims "`log(sum(exp(x)))`, without overflow,"
    );

    along_an_axis! {
        /// The position of the first largest element along an axis, which goes.
        argmax where E: Element, S: [HasAxis<AXIS>] => i64, S::Without;
        /// The position of the first largest element along an axis, which stays, as [`One`].
        argmax_keepdims where E: Element, S: [HasAxis<AXIS>] => i64, S::With<One>;
        /// The position of the first smallest element along an axis, which goes.
        argmin where E: Element, S: [HasAxis<AXIS>] => i64, S::Without;
        /// The position of the first smallest element along an axis, which stays, as [`One`].
        argmin_keepdims where E: Element, S: [HasAxis<AXIS>] => i64, S::With<One>;
        /// The positions that sort an axis stably, smallest first.
        argsort where E: Element, S: [HasAxis<AXIS>] => i64, S;
        /// The running sum along an axis.
        cumsum where E: Numeric, S: [HasAxis<AXIS>] => E, S;
        /// `exp(x) / sum(exp(x))` along an axis.
        softmax where E: Float, S: [HasAxis<AXIS>] => E, S;
        /// `log(softmax(x))` along an axis.
        log_softmax where E: Float, S: [HasAxis<AXIS>] => E, S;
        /// Reverses an axis.
        flip where E: Element, S: [HasAxis<AXIS>] => E, S;
    }

    /// The `K` largest elements along an axis, largest first, and their positions. `cargo build`
    /// checks that the axis has so many.
    #[track_caller]
    pub fn top_k<K: Size, T, const AXIS: i64>(
        self,
        _count: K,
        _axis: At<AXIS>,
    ) -> (Shaped<'g, E, T>, Shaped<'g, i64, T>)
    where
        S: HasAxis<AXIS, With<K> = T>,
    {
        const { check_top_k::<E, S, K>(AXIS) };
        let (values, positions) = self.into_dyn().top_k(self.builder().size::<K>(), AXIS);
        (values.assume(), positions.assume())
    }
}

impl<'g, S: Shape> Tensor<'g, bool, S> {
    reductions!(where bool: Element, A: AxesOf<S>;
        any any_keepdims "Whether any element is true",
        all all_keepdims "Whether every element is true"
    );
}

#[track_caller]
const fn check_top_k<E: Element, S: Shape, K: Size>(axis: i64) {
    let (mut check, x) = Check::of::<E, S>("top_k");
    let count = check.size(&K::FORMULA);
    let ruling = rules::top_k(&mut check.judge, &x, &count, axis);
    check.pass(ruling);
}
