//! Signatures that do not fit their checkpoint. `pass/checkpoints.rs` mends them.

use tilewright::prelude::*;

graph!(
    #[checkpoint("weights/linear.safetensors")]
    fn transposed(#[param(name = "fc.weight")] w: Tensor![f32, 784, 10], #[param(name = "fc.bias")] b: Tensor![f32, 10]) -> Tensor![f32, 784, 10] {
        w + b
    }

    #[checkpoint("weights/header.safetensors")]
    fn wrong_size(_x: Tensor![f32], #[param(name = "fc")] _p: nn::Linear<784, 12>) {}

    #[checkpoint("weights/sharded")]
    fn wrong_type(#[param(name = "fc")] _p: nn::Linear<784, 10, f16>) {}

    #[checkpoint("weights/linear.safetensors")]
    fn misspelt(#[param(name = "fc1")] _p: nn::Linear<784, 10>) {}

    #[checkpoint("weights/linear.safetensors")]
    fn unused(#[param(name = "fc")] _p: nn::LinearNoBias<784, 10>) {}

    #[checkpoint("weights/linear.safetensors")]
    fn new_head(#[param(name = "fc")] _p: nn::Linear<784, 10>, _head: nn::LinearNoBias<10, 2>) {}

    #[checkpoint("weights/linear.safetensors", initialize = "haed")]
    fn initializes_nothing(#[param(name = "fc")] _p: nn::Linear<784, 10>) {}

    #[checkpoint("weights/linear.safetensors")]
    fn state_is_not_saved(#[param(name = "fc.weight")] _w: &mut Tensor![f32, 10, 784], #[param(name = "fc.bias")] _b: Tensor![f32, 10]) {}

    #[checkpoint("weights/deep.safetensors", ignore = ["net.pooler", "other"])]
    fn no_prefix(#[param(name = "layers")] _p: [Layer<2, f16>; 2]) {}

    #[checkpoint("weights/deep.safetensors", prefix = "net", ignore = "pooler")]
    fn too_shallow(#[param(name = "layers")] _p: [Layer<2, f16>; 1]) {}

    #[checkpoint("weights/deep.safetensors", prefix = "net", ignore = "pooler")]
    fn too_deep(#[param(name = "layers")] _p: [Layer<2, f16>; 12]) {}

    #[checkpoint("weights/deep.safetensors", prefix = "net", ignore = "pooler")]
    fn depths_differ<const N: usize>(#[param(name = "layers")] _p: [Layer<2, f16>; N], _more: [nn::RmsNorm<2>; N]) {}

    #[checkpoint("weights/deep.safetensors", prefix = "net", ignore = "pooler")]
    fn no_such_depth<const N: usize>(_xs: [Tensor![f32]; N], #[param(name = "layers")] _p: [Layer<2, f16>; 3 * N]) {}

    #[checkpoint("weights/uneven.safetensors")]
    fn sizes_differ<D, E: Float>(_x: Tensor![E, D], #[param(name = "layers")] _p: [Tensor![E, 3 * D, D]; 2]) {}

    #[checkpoint("weights/uneven.safetensors", initialize = "layers.1")]
    fn types_differ<E: Float>(#[param(name = "layers")] _p: [Tensor![E, 6, 2]; 3]) {}

    #[checkpoint("weights/odd.safetensors")]
    fn odd<E: Float>(#[param(name = "scale")] _a: Tensor![f32, 2], #[param(name = "steps")] _b: Tensor![E, 2]) {}

    #[checkpoint("weights/mixed.safetensors", ignore = "w.2")]
    fn other_half(#[param(name = "w")] _p: [Tensor![bf16, 2]; 2]) {}

    #[checkpoint("weights/mixed.safetensors", allow_rounding)]
    fn not_to_integers(#[param(name = "w")] _p: [Tensor![i64, 2]; 3]) {}

    #[checkpoint("weights/no_bias.safetensors", prefix = "net")]
    fn no_bias(#[param(name = "k_proj")] _a: nn::Linear<2, 2>, #[param(name = "conv")] _b: nn::Conv1d<2, 2, 3>, #[param(name = "norm")] _c: nn::LayerNorm<2>) {}

    struct Layer<D, E: Float> {
        up: nn::Linear<D, { 4 * D }, E>,
    }
);

fn main() {}
