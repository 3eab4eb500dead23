//! Branches and loops that the run decides, in plain Rust.

use crate::{Builder, Carried, Dim, Dyn, IntoDim, Tensor, language::Contents};
use tilewright_ir::{OpenBranch, OpenLoop};

impl Builder {
    /// Runs `first` if the condition, which has rank 0, is true, and otherwise `second`. Both are
    /// called once, here, and must give the same shapes. Only the one that runs can fail a batch.
    ///
    /// Each is handed `given`. Pass there what a branch changes, and return it first, so that it
    /// is changed in place. They may read any other tensor too.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2]);
    /// let y = g.if_else(x.sum(0).gt(2), x, |x| -x, |x| x);
    /// assert_eq!(y.eval().unwrap(), array![-1, -2].into_dyn());
    /// ```
    #[track_caller]
    pub fn if_else<'g, A: Carried<'g>, R: Carried<'g>>(
        &'g self,
        condition: Tensor<'g, bool, impl Single>,
        mut given: A,
        first: impl FnOnce(A) -> R,
        second: impl FnOnce(A) -> R,
    ) -> R {
        let before = Contents::of(&mut given);
        let mut open = OpenBranch::begin(condition.value, &before.tensors);
        before.restore(&mut given, &mut open.given().into_iter());
        let mut result = first(given.clone());
        let expected = Contents::of(&mut result);
        open.otherwise(expected.tensors.clone());
        before.restore(&mut given, &mut open.given().into_iter());
        let found = Contents::of(&mut second(given));
        let last = open.end(expected.successors(self, "if", found, "the result"));
        expected.restore(&mut result, &mut last.into_iter());
        result
    }

    /// Runs `body` `count` times on the target, on `initial` and then on what it gave last. It is
    /// called once, here, and must keep every shape. Its index picks a slice, as in `s![t]`, or
    /// stands beside a tensor.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let digits = g.constant(&array![[1], [2], [3]]);
    /// let number = g.repeat(3, g.zeros([1]), |t, sum: Tensor<i32>| sum * 10 + digits.slice(s![t]));
    /// assert_eq!(number.eval().unwrap(), array![123].into_dyn());
    /// ```
    #[track_caller]
    pub fn repeat<'g, T: Carried<'g>>(
        &'g self,
        count: impl IntoDim<'g>,
        mut initial: T,
        body: impl FnOnce(Dim<'g>, T) -> T,
    ) -> T {
        let before = Contents::of(&mut initial);
        let open = OpenLoop::counted(&self.0, count.into_dim(), &before.tensors);
        before.restore(&mut initial, &mut open.given().into_iter());
        let next = Contents::of(&mut body(Dim(open.index()), initial.clone()));
        let last = open.end(None, before.successors(self, "for", next, "the value"));
        before.restore(&mut initial, &mut last.into_iter());
        initial
    }

    /// As [`repeat`](Self::repeat), for as long as `condition` gives true. That is called twice:
    /// on `initial`, and on what `body` gives. No gradient flows through such a loop.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let y = g.repeat_while(g.constant(&array![40, 8]), |x| x.max(0).gt(10), |x| x / 2);
    /// assert_eq!(y.eval().unwrap(), array![10, 2].into_dyn());
    /// ```
    #[track_caller]
    pub fn repeat_while<'g, T: Carried<'g>, S: Single>(
        &'g self,
        mut initial: T,
        mut condition: impl FnMut(T) -> Tensor<'g, bool, S>,
        body: impl FnOnce(T) -> T,
    ) -> T {
        let before = Contents::of(&mut initial);
        let open = OpenLoop::conditional(condition(initial.clone()).value, &before.tensors);
        before.restore(&mut initial, &mut open.given().into_iter());
        let mut next = body(initial.clone());
        let tensors = before.successors(self, "while", Contents::of(&mut next), "the value");
        let last = open.end(Some(condition(next).value), tensors);
        before.restore(&mut initial, &mut last.into_iter());
        initial
    }
}

/// The shape of a condition.
#[diagnostic::on_unimplemented(
    message = "the condition must have rank 0, not the shape `{Self}`",
    label = "reduce it with `any` or `all`, or choose element by element with `select`"
)]
pub trait Single {}

#[diagnostic::do_not_recommend]
impl Single for () {}

#[diagnostic::do_not_recommend]
impl Single for Dyn {}
