//! Every construct of the macros, under lints that a crate may forbid. Both rustc and clippy read it.
#![forbid(
    warnings,
    dead_code,
    elided_lifetimes_in_paths,
    let_underscore,
    missing_copy_implementations,
    missing_debug_implementations,
    missing_docs,
    non_local_definitions,
    nonstandard_style,
    noop_method_call,
    private_interfaces,
    redundant_imports,
    rust_2018_idioms,
    single_use_lifetimes,
    trivial_casts,
    trivial_numeric_casts,
    unexpected_cfgs,
    unreachable_pub,
    unsafe_code,
    unused,
    unused_lifetimes,
    unused_qualifications,
    unused_results
)]
#![forbid(clippy::all, clippy::nursery, clippy::pedantic)]
#![forbid(
    clippy::allow_attributes,
    clippy::allow_attributes_without_reason,
    clippy::arithmetic_side_effects,
    clippy::as_conversions,
    clippy::default_numeric_fallback,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::missing_asserts_for_indexing,
    clippy::panic,
    clippy::shadow_reuse,
    clippy::shadow_same,
    clippy::shadow_unrelated,
    clippy::unwrap_used
)]

use tilewright::{DTypeClass, Dim, Parameters, Slices, prelude::*, typed::symbols};

const RATES: [f64; 2] = [0.5, 0.25];
const WIDTH: usize = 4;
const LABEL: &str = "head";

/// Only a function that nothing calls uses this.
const fn unchanged<T>(value: T) -> T {
    value
}

graph!(
    /// Parameters.
    #[derive(Debug)]
    pub struct Head<D, const N: usize, E: Float = f32> {
        layers: [nn::Linear<D, D, E>; N],
        #[param(init = constant(1.0 / 3.0), when = D > 1)]
        scale: Option<Tensor![E, D]>,
        _never_read: Tensor![E, WIDTH],
    }

    struct NeverUsed {
        #[param(init = ones)]
        _weight: Tensor![f32, 2],
    }

    struct Pair<D> {
        left: Tensor![f32, D],
        right: Tensor![f32, D],
    }

    /// Each layer in turn.
    pub fn head<L, D, const N: usize, E: Float>(
        mut x: Tensor![E, ..L, D],
        p: Head<D, N, E>,
    ) -> Tensor![E, ..L, D] {
        for (i, layer) in p.layers.iter().enumerate() {
            x += nn::linear(x, layer) * -(i + 1);
        }
        if let Some(scale) = p.scale { x * scale } else { x.reshape([..L, D]) }
    }

    fn never_called<B, D>(
        x: Tensor![f32, B, D],
        mask: Option<Tensor![bool, B, D]>,
        only_in_a_type: usize,
        _sized: Tensor![f32, only_in_a_type],
        only_in_an_escape: Tensor![f32, D],
        rate: f64,
        first: bool,
        second: bool,
    ) -> (Pair<D>, [Tensor![f32]; 2]) {
        assert!(B > 0 && (first || !second), "why");
        assert_eq!(D % 2, 0);
        let (mut y, mut unread, name) = (x, x, LABEL);
        let [a, .., b] = x.split(2, 1);
        let (c, _) = concat([a, b], 1).label(name).top_k(D, -1);
        if is_instance(x, Float) && dtype(x) != f16 {
            y = y + c;
        } else if mask.is_some() {
            unread = -unread;
            y = unread;
        }
        for scale in RATES {
            y = select(y > scale, y, rate) / sqrt(D) * (B / 2) as f32;
        }
        let mut held = only_in_an_escape * 2;
        held = { held + y.slice(s![0, ..;-1]) };
        let left: Tensor![f32, D] = escape!(unchanged(held));
        let right: Tensor![f32, D] = escape!(left * D);
        let sums = hyper_map(|t| t.sum(..) + zeros::<f32>([]), [left; 2]);
        let _ = x.attention(x, x, None) + twice(x, Some(x));
        (Pair { left, right }, sums)
    }

    fn twice<B, D>(x: Tensor![f32, B, D], y: Option<Tensor![f32, B, D]>) -> Tensor![f32, B, D] {
        if let Some(y) = y { x + y } else { x }
    }

    /// State, and what the run decides.
    pub fn stateful<T>(
        mut x: Tensor![f32, T],
        heads: &mut [Head<T, 1>; 2],
        total: &mut Tensor![f32],
        only_read: &mut Tensor![f32],
    ) -> Tensor![f32, T] {
        for t in (1..T).rev().step_by(2) {
            add(total, x.slice(s![t]));
        }
        while x.max(0) > *only_read {
            x *= 0.5;
            heads[0].layers[0].bias += x;
        }
        if *total > 0.0 {
            add(&mut *total, x.sum(0));
        }
        if x.sum(0) > 0.0 { x } else { -x }
    }

    fn add(total: &mut Tensor![f32], x: Tensor![f32]) {
        *total += x;
    }

    fn nothing(_x: Tensor![f32]) {}
);

// A second block calls the first as it would another module.
graph!(
    pub(crate) fn caller(x: Tensor![f32, 2, WIDTH]) -> Tensor![f32, 2, WIDTH] {
        twice(x, None)
    }
);

symbols!(
    /// The samples.
    pub Batch,
    NeverBound
);

/// Uses names that the expansions use too, and `s!` outside `graph!`.
#[must_use]
pub fn plain<'g, E: Element>(_: &impl Parameters<'g>, _: DTypeClass, at: Dim<'g>) -> Slices<'g> {
    let _: Option<Tensor<'g, E>> = None;
    s![at, 1..;2, ..=-1, ..]
}

/// How to mix.
#[derive(Clone, Copy, Debug)]
pub struct Mixing {
    /// How many features there are.
    pub width: usize,
    /// What multiplies them, if anything.
    pub gain: Option<f64>,
}

graph!(
    /// A running sum.
    #[derive(Debug)]
    pub struct Running<D> {
        total: Tensor![f32, D],
        layers: Vec<nn::Linear<D, D>>,
    }

    impl<D> Running<D> {
        /// Adds to it.
        pub fn add(&mut self, x: Tensor![f32, D]) -> Tensor![f32, D] {
            let scaled = |y, by| y * by;
            for layer in self.layers {
                self.total += scaled(layer.forward(x), 2);
            }
            self.total
        }
    }

    /// Methods, closures, arms and returns.
    pub fn mixed(
        x: Tensor![f32, mixing.width],
        sum: &mut Running<{ mixing.width }>,
        mixing: &Mixing,
    ) -> Tensor![f32, _] {
        for i in 0..2 {
            if i == mixing.width {
                return x;
            }
        }
        let y = match mixing.gain {
            Some(gain) if gain > 0.0 => x * gain,
            _ => x.rearrange("(a b) -> (b a)", a = 1),
        };
        if y.sum(0) > 0.0 {
            return sum.add(y);
        }
        #[allow(tilewright::axis_of_one)]
        concat(y.split(1, 0).map(|part| -part), 0)
    }
);
