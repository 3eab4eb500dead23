//! Rust that the language does not have.

use tilewright::prelude::*;

#[allow(non_upper_case_globals)]
pub const gain: f64 = 2.0;

pub fn plain(x: Tensor<f32>) -> Tensor<f32> {
    x
}

pub trait Twice {
    fn twice(self) -> Self;
}

impl Twice for Tensor<'_, f32> {
    fn twice(self) -> Self {
        self + self
    }
}

graph!(
    fn plain_function(x: Tensor![f32, 3, 4]) {
        let _ = plain(x);
    }

    fn extension_method(x: Tensor![f32, 3, 4]) {
        let _ = x.twice();
    }

    fn associated_function(_x: Tensor![f32, 3]) {
        let _ = String::new();
    }

    fn closure(x: Tensor![f32, 3, 4]) {
        let add = |y| x + y;
        let _ = (add, x);
    }

    fn called_value(x: Tensor![f32, 3, 4]) {
        let _ = (x)(1);
    }

    fn endless_loop(_x: Tensor![f32, 3]) {
        loop {}
    }

    fn leaving(_x: Tensor![f32, 3]) {
        for _ in 0..2 {
            break;
        }
    }

    fn skipping(_x: Tensor![f32, 3]) {
        for _ in 0..2 {
            continue;
        }
    }

    fn trying(x: Tensor![f32, 3]) {
        let _ = x.relu()?;
    }

    fn panicking(_x: Tensor![f32, 3]) {
        unreachable!()
    }

    fn return_from_while(x: Tensor![f32]) {
        while x > 0.0 {
            return;
        }
    }

    fn return_from_open_loop<T>(x: Tensor![f32, T]) -> Tensor![f32] {
        for t in 0..T {
            if x.slice(s![t]) > 0.0 {
                return x.slice(s![t]);
            }
        }
        x.sum(0)
    }

    fn return_as_operand(x: Tensor![f32, 3]) -> Tensor![f32, 3] {
        x + return x
    }

    fn walking_mutably(xs: &mut [Tensor![f32, 3]; 2]) {
        for x in xs.iter_mut() {
            *x += 1.0;
        }
    }

    fn mutable_reference(x: Tensor![f32, 3, 4]) {
        let _ = &mut x;
    }

    fn unsafe_block(_x: Tensor![f32, 3]) {
        unsafe {}
    }

    fn other_macro(x: Tensor![f32, 3, 4]) {
        println!("{x:?}");
    }

    fn let_without_value(_x: Tensor![f32, 3]) {
        let y;
    }

    fn struct_pattern(p: nn::Linear<4, 4>) {
        let nn::Linear { weight, .. } = p;
    }

    fn other_if_let(x: Tensor![f32, 3, 4]) {
        if let [y] = [x] {}
    }

    fn assignment_to_a_result(x: Tensor![f32, 3]) {
        x.relu() = x;
    }

    fn nested_assignment(mut x: Tensor![f32, 3]) {
        let _ = (x += 1.0) + x;
    }

    fn assignment_as_value(mut x: Tensor![f32, 3]) {
        let _ = (x = x);
    }

    fn character(_x: Tensor![f32, 3]) {
        let _ = 'a';
    }

    fn pointer_cast(x: Tensor![f32, 3, 4]) {
        let _ = x as bool;
    }

    fn struct_update(p: nn::Linear<4, 4>) {
        let _ = nn::Linear { ..p }.bias;
    }

    fn tuple_struct_literal(x: Tensor![f32, 3, 4]) {
        let _ = nn::Linear { 0: x }.bias;
    }

    fn ordered_types(x: Tensor![f32, 3, 4]) {
        let _ = dtype(x) < f64;
    }

    fn lower_case_constant(x: Tensor![f32, 3, 4]) {
        let _ = x * gain;
    }
);

fn main() {}
