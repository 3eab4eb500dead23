//! Scaled dot-product attention.

mod fused;
mod gradients;

use crate::buffer::Scratch;
use crate::dense::{Widened, dense, view_of, write_as};
use crate::layout::Layout;
use crate::movement::copy_into;
use crate::normalize::softmax;
use crate::ops::Type;
use crate::product::{Epilogue, matmul};
use crate::threads::Threads;
use crate::view::View;
use fused::Fused;

/// `softmax(scale * query x transpose(key) + mask) x value`, without storing all the scores.
///
/// The operands are floats, all `f64` or none, and their leading axes (batch and head) broadcast.
/// The result has the type of the values.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    /// `[.., queries, depth]`.
    pub query: View<'a>,
    /// `[.., keys, depth]`.
    pub key: View<'a>,
    /// `[.., keys, width]`.
    pub value: View<'a>,
    /// Broadcasts to `[.., queries, keys]`.
    pub mask: Option<View<'a>>,
    /// Whether query `i` sees only the first `keys - queries + i + 1` keys, and at least one.
    pub causal: bool,
    /// Multiplies the scores before the mask is added.
    pub scale: f64,
}

impl Attention<'_> {
    /// Writes `[.., queries, width]` to the block of `out` that `layout` picks. A layout other than
    /// the dense one can put the heads of each query side by side.
    pub fn run(&self, out: &mut [u8], layout: &Layout, threads: Threads) {
        if layout.is_empty() {
            return;
        }
        let (ty, last) = (self.value.ty(), layout.shape().len() - 1);
        let keys = self.key.shape()[self.key.shape().len() - 2];
        let scores = Layout::dense(layout.slice(last, 0, 1, keys).shape());
        let mut mixed = Scratch::<u8>::new(layout.len() * ty.size());
        if ty == Type::F64 {
            self.step_by_step(scores.shape(), &mut mixed, threads);
        } else {
            let [query, key, value] =
                [&self.query, &self.key, &self.value].map(|x| Widened::new(x, threads));
            let mask = self.mask.as_ref().map(|mask| Widened::new(mask, threads));
            let mask = mask
                .as_ref()
                .map(Widened::view)
                .map(|mask| mask.with_layout(mask.layout().broadcast(scores.shape())));
            let wide = Attention {
                query: query.view(),
                key: key.view(),
                value: value.view(),
                mask,
                ..*self
            };
            write_as(ty, &mut mixed, threads, |out| {
                Fused::new(wide, layout.shape()).run(out, threads)
            });
        }
        copy_into(&View::dense(ty, &mixed, layout.shape()), out, layout, threads);
    }

    /// As [`run`](Self::run), where each entry of the first axis has only as many keys and values
    /// as the `i64` vector `lengths` says. The others are not read.
    ///
    /// # Panics
    /// If there is a mask, an operand lacks an axis of the result, or a length is out of range.
    pub fn run_within(&self, lengths: &View, out: &mut [u8], layout: &Layout, threads: Threads) {
        assert!(self.mask.is_none(), "the lengths take the place of a mask");
        let positions = layout.shape().len() - 2;
        for (sequence, &length) in dense::<i64>(lengths, threads).iter().enumerate() {
            let length = usize::try_from(length).expect("a length is not negative");
            let own = |all: &Layout| all.slice(0, sequence, 1, 1);
            let query = self.query.with_layout(own(self.query.layout()));
            let [key, value] = [self.key, self.value]
                .map(|x| x.with_layout(own(x.layout()).slice(positions, 0, 1, length)));
            Attention { query, key, value, ..*self }.run(out, &own(layout), threads);
        }
    }

    /// How many keys a query sees, if the attention is causal.
    fn seen_by(&self, query: usize) -> usize {
        let [queries, keys] = [self.query, self.key].map(|x| x.shape()[x.shape().len() - 2]);
        (keys + query + 1).saturating_sub(queries).max(1).min(keys)
    }

    /// For `f64`, which has no fused kernel.
    fn step_by_step(&self, shape: &[usize], out: &mut [u8], threads: Threads) {
        let (rank, len) = (self.key.shape().len(), shape.iter().product());
        let key = self.key.with_layout(self.key.layout().transpose(rank - 2, rank - 1));
        let queries = Layout::dense(shape).slice(shape.len() - 1, 0, 1, self.key.shape()[rank - 1]);
        let query = self.query.with_layout(self.query.layout().broadcast(queries.shape()));
        let (mut scores, mut weights) = (Scratch::<f64>::new(len), Scratch::<f64>::new(len));
        matmul(&query, &key, &Epilogue::default(), scores.bytes_mut(), threads);
        scores.iter_mut().for_each(|score| *score *= self.scale);
        if let Some(mask) = self.mask {
            let mask = dense::<f64>(&mask.with_layout(mask.layout().broadcast(shape)), threads);
            scores.iter_mut().zip(mask.iter()).for_each(|(score, mask)| *score += mask);
        }
        if self.causal && len > 0 {
            let queries = (0..shape[shape.len() - 2]).cycle();
            for (scores, query) in scores.chunks_mut(shape[shape.len() - 1]).zip(queries) {
                scores[self.seen_by(query)..].iter_mut().for_each(|it| *it += f64::NEG_INFINITY);
            }
        }
        softmax(&view_of(&scores, shape), shape.len() - 1, weights.bytes_mut(), threads);
        matmul(&view_of(&weights, shape), &self.value, &Epilogue::default(), out, threads);
    }
}
