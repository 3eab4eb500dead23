//! Common layers, written in `graph!`. Their parameters have PyTorch's names and layouts, so its
//! checkpoints load unchanged. Messages and reports point at the line that calls a layer, and at
//! the field or argument that holds its parameters.
//!
//! A struct's `forward` is its function, with the same further arguments: `p.forward(x, 1e-5)` is
//! `nn::layer_norm(x, p, 1e-5)`. Its weights stay parameters inside a struct that is `&mut` state.
//!
//! All of it serves both `graph!` and plain Rust. `graph!` gives a struct its dimensions, and its
//! element type unless that is `f32`, as in `nn::Conv2d<3, 64, 7>` or `nn::Linear<D, { 4 * D }, f16>`.
//! Plain Rust gives the dimensions to [`Builder::parameter_struct`](crate::Builder::parameter_struct).

mod cache;
mod lora;
mod rotary;

pub use cache::KvCache;
pub use lora::Lora;
pub use rotary::{rotary_tables, rotary_tables_with};

use crate::{
    Builder, Float, Integer, IntoList, Numeric, Tensor, graph,
    language::ElementType,
    replay::{Replay, Site, Value},
};

/// numpy's `einsum`, as matrix products from left to right. In `graph!`, `cargo check` checks the
/// equation.
///
/// It has a letter for each axis of each operand, with commas between the operands. The letters
/// after `->` are the axes of the result, and the others are summed over. Without `->`, the result
/// has the letters that occur once, in alphabetical order. `...` stands for any number of axes, and
/// an axis of length 1 broadcasts.
///
/// ```
/// # use tilewright::{ndarray::array, prelude::*};
/// # let g = Builder::new();
/// let x = g.constant(&array![[1, 2], [3, 4]]);
/// assert_eq!(nn::einsum("td,sd->ts", [x, x]).eval().unwrap(), array![[5, 11], [11, 25]].into_dyn());
/// assert_eq!(nn::einsum("...d,...d", [x, x]).eval().unwrap(), array![5, 25].into_dyn());
/// ```
#[track_caller]
pub fn einsum<'g, E: Numeric>(
    equation: &str,
    operands: impl IntoList<Tensor<'g, E>>,
) -> Tensor<'g, E> {
    let operands = operands.into_list();
    // An empty list names no graph. Whatever is built from it is refused as foreign.
    let g =
        operands.first().map_or_else(|| &*Box::leak(Box::<Builder>::default()), |x| x.builder());
    g.einsum(equation, operands)
}

/// How `graph!` checks a call of the function of this name.
#[doc(hidden)]
#[expect(non_camel_case_types, reason = "one `use` has to import both")]
pub struct einsum {}

impl einsum {
    #[doc(hidden)]
    pub const fn __replay_call(
        replay: &mut Replay,
        site: Site,
        _: &str,
        _: &[ElementType],
        arguments: &[Value],
    ) -> Value {
        replay.einsum(site, arguments)
    }
}

graph!(
    /// The parameters of [`linear`], from `In` features to `Out`.
    #[derive(Debug)]
    #[track_caller]
    pub struct Linear<In, Out, E: Float = f32> {
        /// `[Out, In]`.
        #[param]
        pub weight: Tensor![E, Out, In],
        /// `[Out]`.
        #[param]
        pub bias: Tensor![E, Out],
    }

    impl<In, Out, E: Float> Linear<In, Out, E> {
        /// [`linear`] with these parameters.
        #[track_caller]
        pub fn forward<L>(self, x: Tensor![E, ..L, In]) -> Tensor![E, ..L, Out] {
            linear(x, self)
        }
    }

    /// `x * weight^T + bias`, from `[.., In]` to `[.., Out]`.
    #[track_caller]
    pub fn linear<L, In, Out, E: Float>(
        x: Tensor![E, ..L, In],
        p: Linear<In, Out, E>,
    ) -> Tensor![E, ..L, Out] {
        x.matmul_with_bias(p.weight.transpose(0, 1), p.bias)
    }

    /// The parameters of [`linear_no_bias`], from `In` features to `Out`.
    #[derive(Debug)]
    #[track_caller]
    pub struct LinearNoBias<In, Out, E: Float = f32> {
        /// `[Out, In]`.
        #[param]
        pub weight: Tensor![E, Out, In],
    }

    impl<In, Out, E: Float> LinearNoBias<In, Out, E> {
        /// [`linear_no_bias`] with these parameters.
        #[track_caller]
        pub fn forward<L>(self, x: Tensor![E, ..L, In]) -> Tensor![E, ..L, Out] {
            linear_no_bias(x, self)
        }
    }

    /// `x * weight^T`, from `[.., In]` to `[.., Out]`.
    #[track_caller]
    pub fn linear_no_bias<L, In, Out, E: Float>(
        x: Tensor![E, ..L, In],
        p: LinearNoBias<In, Out, E>,
    ) -> Tensor![E, ..L, Out] {
        x.matmul(p.weight.transpose(0, 1))
    }

    /// The parameters of [`embedding`]: `Count` vectors of length `D`.
    #[derive(Debug)]
    #[track_caller]
    pub struct Embedding<Count, D, E: Float = f32> {
        /// `[Count, D]`.
        #[param]
        #[param(init = normal(1.0))]
        pub weight: Tensor![E, Count, D],
    }

    impl<Count, D, E: Float> Embedding<Count, D, E> {
        /// [`embedding`] with these parameters.
        #[track_caller]
        pub fn forward<L, I: Integer>(self, ids: Tensor![I, ..L]) -> Tensor![E, ..L, D] {
            embedding(ids, self)
        }
    }

    /// The vector of each id, from `[..]` to `[.., D]`. As in PyTorch, an id outside `0..Count` fails
    /// the run: a negative one does not count from the end.
    #[track_caller]
    pub fn embedding<L, Count, D, I: Integer, E: Float>(
        ids: Tensor![I, ..L],
        p: Embedding<Count, D, E>,
    ) -> Tensor![E, ..L, D] {
        p.weight.gather_within(ids)
    }

    /// The parameters of [`layer_norm`] over `D` features.
    #[derive(Debug)]
    #[track_caller]
    pub struct LayerNorm<D, E: Float = f32> {
        /// `[D]`.
        #[param]
        #[param(init = ones)]
        pub weight: Tensor![E, D],
        /// `[D]`.
        #[param]
        pub bias: Tensor![E, D],
    }

    impl<D, E: Float> LayerNorm<D, E> {
        /// [`layer_norm`] with these parameters.
        #[track_caller]
        pub fn forward<L>(self, x: Tensor![E, ..L, D], epsilon: f64) -> Tensor![E, ..L, D] {
            layer_norm(x, self, epsilon)
        }
    }

    /// Normalises the last axis of `[.., D]`, then scales and shifts it.
    #[track_caller]
    pub fn layer_norm<L, D, E: Float>(
        x: Tensor![E, ..L, D],
        p: LayerNorm<D, E>,
        epsilon: f64,
    ) -> Tensor![E, ..L, D] {
        x.layer_norm(p.weight, p.bias, epsilon)
    }

    /// The parameters of [`rms_norm`] over `D` features.
    #[derive(Debug)]
    #[track_caller]
    pub struct RmsNorm<D, E: Float = f32> {
        /// `[D]`.
        #[param]
        #[param(init = ones)]
        pub weight: Tensor![E, D],
    }

    impl<D, E: Float> RmsNorm<D, E> {
        /// [`rms_norm`] with these parameters.
        #[track_caller]
        pub fn forward<L>(self, x: Tensor![E, ..L, D], epsilon: f64) -> Tensor![E, ..L, D] {
            rms_norm(x, self, epsilon)
        }
    }

    /// Divides the last axis of `[.., D]` by its root mean square, then scales it.
    #[track_caller]
    pub fn rms_norm<L, D, E: Float>(
        x: Tensor![E, ..L, D],
        p: RmsNorm<D, E>,
        epsilon: f64,
    ) -> Tensor![E, ..L, D] {
        x.rms_norm(p.weight, epsilon)
    }

    /// The parameters of [`batch_norm2d`] over `C` channels.
    #[derive(Debug)]
    #[track_caller]
    pub struct BatchNorm<C, E: Float = f32> {
        /// `[C]`.
        #[param]
        #[param(init = ones)]
        pub weight: Tensor![E, C],
        /// `[C]`.
        #[param]
        pub bias: Tensor![E, C],
        /// `[C]`, not trained.
        #[param(buffer)]
        pub running_mean: Tensor![E, C],
        /// `[C]`, not trained.
        #[param(buffer, init = ones)]
        pub running_var: Tensor![E, C],
    }

    impl<C, E: Float> BatchNorm<C, E> {
        /// [`batch_norm2d`] with these parameters.
        #[track_caller]
        pub fn forward<B, H, W>(
            self,
            x: Tensor![E, B, C, H, W],
            epsilon: f64,
        ) -> Tensor![E, B, C, H, W] {
            batch_norm2d(x, self, epsilon)
        }

        /// [`batch_norm2d_training`] with these parameters.
        #[track_caller]
        pub fn forward_training<B, H, W>(
            self,
            x: Tensor![E, B, C, H, W],
            epsilon: f64,
            momentum: f64,
            training: bool,
        ) -> Tensor![E, B, C, H, W] {
            batch_norm2d_training(x, self, epsilon, momentum, training)
        }
    }

    /// Normalises each channel of `[B, C, H, W]` by its running statistics.
    #[track_caller]
    pub fn batch_norm2d<B, C, H, W, E: Float>(
        x: Tensor![E, B, C, H, W],
        p: BatchNorm<C, E>,
        epsilon: f64,
    ) -> Tensor![E, B, C, H, W] {
        x.batch_norm(p.weight, p.bias, p.running_mean, p.running_var, epsilon)
    }

    /// The parameters of [`group_norm2d`] over `C` channels.
    #[derive(Debug)]
    #[track_caller]
    pub struct GroupNorm<C, E: Float = f32> {
        /// `[C]`.
        #[param]
        #[param(init = ones)]
        pub weight: Tensor![E, C],
        /// `[C]`.
        #[param]
        pub bias: Tensor![E, C],
    }

    impl<C, E: Float> GroupNorm<C, E> {
        /// [`group_norm2d`] with these parameters.
        #[track_caller]
        pub fn forward<B, H, W>(
            self,
            x: Tensor![E, B, C, H, W],
            groups: usize,
            epsilon: f64,
        ) -> Tensor![E, B, C, H, W] {
            group_norm2d(x, self, groups, epsilon)
        }
    }

    /// Normalises each of `groups` groups of the channels of `[B, C, H, W]`.
    #[track_caller]
    pub fn group_norm2d<B, C, H, W, E: Float>(
        x: Tensor![E, B, C, H, W],
        p: GroupNorm<C, E>,
        groups: usize,
        epsilon: f64,
    ) -> Tensor![E, B, C, H, W] {
        x.group_norm(p.weight, p.bias, groups, epsilon)
    }

    /// The parameters of [`conv1d`], from `In` channels to `Out`, with a kernel of `K`.
    #[derive(Debug)]
    #[track_caller]
    pub struct Conv1d<In, Out, K, E: Float = f32> {
        /// `[Out, In, K]`.
        #[param]
        pub weight: Tensor![E, Out, In, K],
        /// `[Out]`.
        #[param]
        pub bias: Tensor![E, Out],
    }

    impl<In, Out, K, E: Float> Conv1d<In, Out, K, E> {
        /// [`conv1d`] with these parameters.
        #[track_caller]
        pub fn forward<B, T>(
            self,
            x: Tensor![E, B, In, T],
            stride: usize,
            padding: usize,
        ) -> Tensor![E, B, Out, _] {
            conv1d(x, self, stride, padding)
        }
    }

    /// Convolves `[B, In, T]`, and adds a bias to each channel.
    #[track_caller]
    pub fn conv1d<B, In, T, Out, K, E: Float>(
        x: Tensor![E, B, In, T],
        p: Conv1d<In, Out, K, E>,
        stride: usize,
        padding: usize,
    ) -> Tensor![E, B, Out, _] {
        x.conv_with_bias(p.weight, stride, padding, p.bias.reshape([Out, 1]))
    }

    /// The parameters of [`conv1d_no_bias`], from `In` channels to `Out`, with a kernel of `K`.
    #[derive(Debug)]
    #[track_caller]
    pub struct Conv1dNoBias<In, Out, K, E: Float = f32> {
        /// `[Out, In, K]`.
        #[param]
        pub weight: Tensor![E, Out, In, K],
    }

    impl<In, Out, K, E: Float> Conv1dNoBias<In, Out, K, E> {
        /// [`conv1d_no_bias`] with these parameters.
        #[track_caller]
        pub fn forward<B, T>(
            self,
            x: Tensor![E, B, In, T],
            stride: usize,
            padding: usize,
        ) -> Tensor![E, B, Out, _] {
            conv1d_no_bias(x, self, stride, padding)
        }
    }

    /// Convolves `[B, In, T]`, as before a norm, which would undo a bias.
    #[track_caller]
    pub fn conv1d_no_bias<B, In, T, Out, K, E: Float>(
        x: Tensor![E, B, In, T],
        p: Conv1dNoBias<In, Out, K, E>,
        stride: usize,
        padding: usize,
    ) -> Tensor![E, B, Out, _] {
        x.conv1d(p.weight, stride, padding)
    }

    /// The parameters of [`conv2d`], from `In` channels to `Out`, with a kernel of `K` by `K`.
    #[derive(Debug)]
    #[track_caller]
    pub struct Conv2d<In, Out, K, E: Float = f32> {
        /// `[Out, In, K, K]`.
        #[param]
        pub weight: Tensor![E, Out, In, K, K],
        /// `[Out]`.
        #[param]
        pub bias: Tensor![E, Out],
    }

    impl<In, Out, K, E: Float> Conv2d<In, Out, K, E> {
        /// [`conv2d`] with these parameters.
        #[track_caller]
        pub fn forward<B, H, W>(
            self,
            x: Tensor![E, B, In, H, W],
            stride: usize,
            padding: usize,
        ) -> Tensor![E, B, Out, _, _] {
            conv2d(x, self, stride, padding)
        }
    }

    /// Convolves `[B, In, H, W]`, and adds a bias to each channel.
    #[track_caller]
    pub fn conv2d<B, In, H, W, Out, K, E: Float>(
        x: Tensor![E, B, In, H, W],
        p: Conv2d<In, Out, K, E>,
        stride: usize,
        padding: usize,
    ) -> Tensor![E, B, Out, _, _] {
        x.conv_with_bias(p.weight, stride, padding, p.bias.reshape([Out, 1, 1]))
    }

    /// The parameters of [`conv2d_no_bias`], from `In` channels to `Out`, with a kernel of `K` by `K`.
    #[derive(Debug)]
    #[track_caller]
    pub struct Conv2dNoBias<In, Out, K, E: Float = f32> {
        /// `[Out, In, K, K]`.
        #[param]
        pub weight: Tensor![E, Out, In, K, K],
    }

    impl<In, Out, K, E: Float> Conv2dNoBias<In, Out, K, E> {
        /// [`conv2d_no_bias`] with these parameters.
        #[track_caller]
        pub fn forward<B, H, W>(
            self,
            x: Tensor![E, B, In, H, W],
            stride: usize,
            padding: usize,
        ) -> Tensor![E, B, Out, _, _] {
            conv2d_no_bias(x, self, stride, padding)
        }
    }

    /// Convolves `[B, In, H, W]`, as before a norm, which would undo a bias.
    #[track_caller]
    pub fn conv2d_no_bias<B, In, H, W, Out, K, E: Float>(
        x: Tensor![E, B, In, H, W],
        p: Conv2dNoBias<In, Out, K, E>,
        stride: usize,
        padding: usize,
    ) -> Tensor![E, B, Out, _, _] {
        x.conv2d(p.weight, stride, padding)
    }

    /// `x / 2 * (1 + erf(x / sqrt(2)))`, as [`Tensor::gelu`](crate::Tensor::gelu).
    #[track_caller]
    pub fn gelu<L, E: Float>(x: Tensor![E, ..L]) -> Tensor![E, ..L] {
        x.gelu()
    }

    /// Multi-head attention of queries `[B, T, D]` to keys and values `[B, S, D]`. `keep`, if it is
    /// given, is `[B, S]` and false at the positions to ignore.
    #[track_caller]
    pub fn attention<B, T, S, D, E: Float>(
        queries: Tensor![E, B, T, D],
        keys: Tensor![E, B, S, D],
        values: Tensor![E, B, S, D],
        heads: usize,
        keep: Option<Tensor![bool, B, S]>,
    ) -> Tensor![E, B, T, D] {
        assert!(D % heads == 0, "the width must divide into the heads");
        let mask = if let Some(keep) = keep { Some(keep.reshape([B, 1, 1, S])) } else { None };
        let mixed = split_heads(queries, heads).attention(
            split_heads(keys, heads),
            split_heads(values, heads),
            mask,
        );
        mixed.transpose(1, 2).reshape([B, T, D])
    }

    /// Multi-head attention over `[B, T, D]`, in which no position sees a later one.
    #[track_caller]
    pub fn causal_attention<B, T, D, E: Float>(
        queries: Tensor![E, B, T, D],
        keys: Tensor![E, B, T, D],
        values: Tensor![E, B, T, D],
        heads: usize,
    ) -> Tensor![E, B, T, D] {
        assert!(D % heads == 0, "the width must divide into the heads");
        let mixed = split_heads(queries, heads).causal_attention(
            split_heads(keys, heads),
            split_heads(values, heads),
            None,
        );
        mixed.transpose(1, 2).reshape([B, T, D])
    }

    #[track_caller]
    fn split_heads<B, T, D, E: Float>(
        x: Tensor![E, B, T, D],
        heads: usize,
    ) -> Tensor![E, B, heads, T, D / heads] {
        x.reshape([B, T, heads, D / heads]).transpose(1, 2)
    }

    /// [`Tensor::dropout`](crate::Tensor::dropout) if `training`, and otherwise `x`.
    #[track_caller]
    pub fn dropout<L, E: Float>(
        x: Tensor![E, ..L],
        probability: f64,
        training: bool,
    ) -> Tensor![E, ..L] {
        if training { x.dropout(probability) } else { x }
    }

    /// If `training`, normalises each channel of `[B, C, H, W]` by the statistics of the batch, and
    /// moves the running ones towards those by the share `momentum`. Otherwise it is [`batch_norm2d`].
    #[track_caller]
    pub fn batch_norm2d_training<B, C, H, W, E: Float>(
        x: Tensor![E, B, C, H, W],
        p: BatchNorm<C, E>,
        epsilon: f64,
        momentum: f64,
        training: bool,
    ) -> Tensor![E, B, C, H, W] {
        if training {
            x.batch_norm_training(
                p.weight,
                p.bias,
                p.running_mean,
                p.running_var,
                epsilon,
                momentum,
            )
        } else {
            batch_norm2d(x, p, epsilon)
        }
    }
);
