//! The expansion raises no warning of its own, and attributes pass through.
#![deny(warnings, missing_docs, unreachable_pub, unused_qualifications, unused_results)]
#![forbid(future_incompatible, nonstandard_style, unsafe_code, unused)]

use tilewright::{Float, graph, nn};

/// Shadows a name of the standard prelude, which the expansion must not rely on.
pub struct Vec;

graph!(
    /// Parameters.
    pub struct Head<D, const N: usize, E: Float = f32> {
        layers: [nn::Linear<D, D, E>; N],
    }

    /// Each layer in turn.
    #[inline]
    pub fn head<B, D, const N: usize, E: Float>(
        mut x: Tensor![E, B, D],
        p: Head<D, N, E>,
    ) -> Tensor![E, B, D] {
        for layer in p.layers {
            x = nn::linear(x, layer);
        }
        x
    }

    #[cfg(any())]
    fn absent(x: Tensor![f32, 3]) -> Tensor![f32, 4] {
        x
    }

    /// Only the caller knows whether these fit.
    fn grid<B>(
        x: Tensor![f32, B, 12],
        rows: usize,
        columns: usize,
    ) -> Tensor![f32, B, rows, columns] {
        x.reshape([B, rows, columns])
    }

    /// Each branch is right only for the sizes that take it.
    fn shortcut<In, Out>(x: Tensor![f32, In], w: Tensor![f32, In, Out]) -> Tensor![f32, Out] {
        if In == Out { x + x.matmul(w) } else { x.matmul(w) }
    }

    /// Flattening first gets past the lint on reordering.
    fn scramble<B, T>(x: Tensor![f32, B, T]) -> Tensor![f32, T, B] {
        x.flatten(0).reshape([T, B])
    }

    fn caller(x: Tensor![f32, 2, 12], w: Tensor![f32, 3, 5]) -> Tensor![f32, 5] {
        shortcut(grid(scramble(scramble(x)), 4, 3).slice(s![0, 0]), w)
    }
);

fn main() {
    assert_eq!(head::graph::<2, f32>().parameters().len(), 4);
    assert!(caller::graph().check(&tilewright::Bindings::new()).is_ok());
}
