//! Fronts for the procedural macros, which have no `$crate` of their own.

/// Defines functions on tensors, and structs of parameters, whose shapes `cargo check` proves.
///
/// ```
/// use tilewright::prelude::*;
///
/// graph!(
///     struct Mlp<In, Out> {
///         hidden: nn::Linear<In, 128>,
///         output: nn::Linear<128, Out>,
///     }
///
///     fn classify<B>(x: Tensor![f32, B, 784], mlp: Mlp<784, 10>) -> Tensor![f32, B, 10] {
///         let h = nn::linear(x, mlp.hidden).relu();
///         nn::linear(h, mlp.output).softmax(-1)
///     }
/// );
///
/// let graph = classify::graph();
/// assert_eq!(graph.parameters()[0].to_string(), "mlp.hidden.weight: f32[128, 784]");
/// ```
///
/// Everything inside parses as Rust, so rustfmt formats it. `docs/language.md` is the reference.
#[macro_export]
macro_rules! graph {
    ($($item:tt)*) => {
        $crate::__private::graph! { $crate; $($item)* }
    };
}

/// Says what to take from each axis, for [`Tensor::slice`](crate::Tensor::slice).
///
/// It means what it means in ndarray: `a..b;step` takes every `step`th element of a range, from its
/// end if `step` is negative; a negative position counts from the end; and a bare index drops the
/// axis. Axes left out at the end are taken whole. A bound out of range is an error.
///
/// ```
/// use tilewright::prelude::*;
///
/// let g = Builder::new();
/// let x = g.input::<f32>("x", [4, 10, 3]);
/// assert_eq!(format!("{:?}", x.slice(s![-1, 2..;2])), "f32[4, 3]");
/// ```
#[macro_export]
macro_rules! s {
    ($($cut:tt)*) => {
        $crate::__private::s! { $crate; $($cut)* }
    };
}
