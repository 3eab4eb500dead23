//! The `forward` of the layers of `nn`.

use tilewright::prelude::*;

graph!(
    fn wrong_width<B>(x: Tensor![f32, B, 64], p: nn::Linear<32, 64>) {
        let _ = p.forward(x);
    }

    fn kernel_too_large<B>(x: Tensor![f32, B, 3, 4, 4], p: nn::Conv2d<3, 8, 7>) {
        let _ = p.forward(x, 2, 1);
    }

    fn channels_last<B>(x: Tensor![f32, B, 100, 80], p: nn::Conv1d<80, 8, 3>) {
        let _ = p.forward(x, 1, 1);
    }
);

fn main() {}
