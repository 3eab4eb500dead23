//! A correction of low rank to a linear layer.

use crate::{Float, graph};

graph!(
    /// A LoRA adapter for a linear layer from `In` features to `Out`. It starts as no change. Put it
    /// beside the layer with `#[param(flatten)]`, and its parameters have PEFT's names, by which
    /// `Weights::merge_lora` finds them.
    #[derive(Debug)]
    #[track_caller]
    pub struct Lora<In, Out, Rank, E: Float = f32> {
        /// `[Rank, In]`, named `lora_A.weight`.
        #[param]
        #[param(name = "lora_A.weight")]
        pub down: Tensor![E, Rank, In],
        /// `[Out, Rank]`, named `lora_B.weight`.
        #[param]
        #[param(name = "lora_B.weight", init = zeros)]
        pub up: Tensor![E, Out, Rank],
    }

    impl<In, Out, Rank, E: Float> Lora<In, Out, Rank, E> {
        /// What to add to the layer's result: `scale * x * down^T * up^T`, from `[.., In]` to
        /// `[.., Out]`. PEFT's scale is `lora_alpha / Rank`.
        #[track_caller]
        pub fn forward<L>(self, x: Tensor![E, ..L, In], scale: f64) -> Tensor![E, ..L, Out] {
            (x.matmul(self.down.transpose(0, 1)) * scale).matmul(self.up.transpose(0, 1))
        }
    }
);
