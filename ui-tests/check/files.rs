//! Files that `#[checkpoint]` cannot use, and wrong forms of both attributes.

use tilewright::prelude::*;

graph!(
    #[checkpoint("weights/absent.safetensors")]
    fn missing(_x: Tensor![f32]) {}

    #[checkpoint("weights/empty.safetensors")]
    fn empty(_x: Tensor![f32]) {}

    #[checkpoint("weights/short_header.safetensors")]
    fn cut_in_the_header(_x: Tensor![f32]) {}

    #[checkpoint("weights/short_data.safetensors")]
    fn cut_in_the_data(_x: Tensor![f32]) {}

    #[checkpoint("weights/twice.safetensors")]
    fn damaged(_x: Tensor![f32]) {}

    #[checkpoint("weights/pointer.safetensors")]
    fn pointer(_x: Tensor![f32]) {}

    #[checkpoint("weights/pytorch/model.bin")]
    fn foreign(_x: Tensor![f32]) {}

    #[checkpoint("weights/pytorch")]
    fn folder_of_none(_x: Tensor![f32]) {}

    #[checkpoint("weights")]
    fn folder_of_many(_x: Tensor![f32]) {}

    #[checkpoint("weights/sharded/stale.json")]
    fn stale_index(_x: Tensor![f32]) {}

    #[checkpoint("weights/sharded/incomplete.json")]
    fn missing_shard(_x: Tensor![f32]) {}

    #[checkpoint("weights/sharded/outside.json")]
    fn shard_elsewhere(_x: Tensor![f32]) {}

    #[checkpoint("weights/sharded/config.json")]
    fn no_index(_x: Tensor![f32]) {}

    #[checkpoint("weights/linear.safetensors", prefix = "bert")]
    fn unknown_prefix(_x: Tensor![f32]) {}

    #[checkpoint("weights/linear.safetensors", freeze = "fc")]
    fn unknown_option(_x: Tensor![f32]) {}

    #[checkpoint(prefix = "fc")]
    fn no_path(_x: Tensor![f32]) {}

    #[checkpoint("weights/linear.safetensors")]
    struct NoFunction {
        fc: nn::Linear<784, 10>,
    }

    #[onnx]
    fn no_model(x: Tensor![f32]) -> Tensor![f32];

    #[onnx("model.onnx")]
    fn with_body(x: Tensor![f32]) -> Tensor![f32] {
        x
    }

    #[onnx("model.onnx")]
    fn with_parameters(x: Tensor![f32], p: nn::Linear<2, 2>) -> Tensor![f32];

    #[onnx("model.onnx")]
    fn no_result(x: Tensor![f32]);

    // These cases are built without the feature.
    #[onnx("model.onnx")]
    fn backbone<B>(image: Tensor![f32, B, 3, 8, 8]) -> Tensor![f32, B, 4];

    fn channels_last<B>(image: Tensor![f32, B, 8, 8, 3]) -> Tensor![f32, B, 4] {
        backbone(image)
    }
);

fn main() {}
