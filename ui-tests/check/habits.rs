//! What other libraries would accept.

use tilewright::prelude::*;

graph!(
    fn spread_shape(x: Tensor![f32, 4]) {
        let _ = x.reshape(2, 2);
    }

    fn no_axis(x: Tensor![f32, 4]) {
        let _ = concat([x, x]);
    }

    fn missing_argument(x: Tensor![f32, 4]) {
        let _ = x.softmax();
    }

    fn foreign_method(x: Tensor![f32, 4]) {
        let _ = x.unsqueeze(0);
    }

    fn larger_of_two(x: Tensor![f32, 4]) {
        let _ = x.max(0.0);
    }

    fn bare_range(x: Tensor![f32, 4]) {
        let _ = x.slice(0..2);
    }

    fn python_range(x: Tensor![f32, 4, 4]) {
        let _ = x.slice(s![.., 1:2]);
    }

    fn python_step(x: Tensor![f32, 4]) {
        let _ = x.slice(s![::2]);
    }

    fn masks_as_conditions(x: Tensor![f32, 4]) {
        let _ = x > 0.0 && x < 1.0;
    }

    fn open_range_in_brackets<T>(_x: Tensor![f32, T], p: nn::Embedding<9, 4>) {
        let _ = p.weight[..T];
    }

    fn range_in_brackets(x: Tensor![f32, 4]) {
        let _ = x[1..3];
    }

    fn slice_in_brackets(x: Tensor![f32, 4, 4]) {
        let _ = x[s![.., ..2]];
    }

    fn assigned_slice(mut x: Tensor![f32, 4]) {
        x[..2] = 0.0;
    }
);

fn main() {}
