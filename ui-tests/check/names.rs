//! A misspelt name is one error.

use tilewright::prelude::*;

pub const WIDTH: usize = 12;

graph!(
    fn variable(hidden: Tensor![f32, 3]) {
        let _ = hiden + hidden;
    }

    fn constant(x: Tensor![f32, 3, 4]) {
        let _ = x.reshape([WIDHT]);
    }

    fn function(x: Tensor![f32, 3, 4]) {
        let _ = nn::jelu(x);
    }

    fn bare_function(x: Tensor![f32, 3]) {
        varible(x);
    }

    fn field(p: nn::Linear<4, 4>) {
        let _ = p.wieght;
    }

    fn structure(_p: nn::Lineal<4, 4>) {
        let _ = 1;
    }

    fn symbol<B>(_x: Tensor![f32, B, T]) {
        let _ = 1;
    }
);

fn main() {}
