//! Misuse of what the language has.

use tilewright::prelude::*;

graph!(
fn escape_without_type(x: Tensor![f32, 3, 4]) {
let _ = escape!(x);
}

fn recursion(x: Tensor![f32, 3, 4]) {
let _ = recursion(x);
}

fn ping(x: Tensor![f32, 3]) {
pong(x);
}

fn pong(x: Tensor![f32, 3]) {
ping(x);
}

fn assignment_that_may_be_skipped(mut x: Tensor![f32, 3]) {
let _ = false && { x = -x; true };
}

fn two_rests(x: Tensor![f32, 3]) {
let (.., _, ..) = (x, x, x);
}

fn variable_called(x: Tensor![f32, 3, 4]) {
let _ = x(1);
}

fn dimension_in_turbofish(x: Tensor![f32, 3, 4]) {
let _ = nn::gelu::<3>(x);
}

fn literal_with_dimensions(x: Tensor![f32, 3, 4]) {
let _ = nn::RmsNorm::<4> { weight: x }.weight;
}

fn open_range(_x: Tensor![f32, 3]) {
for _ in 0.. {}
}

fn step_of_an_index(x: Tensor![f32, 3, 4]) {
let _ = x.slice(s![1;2]);
}

fn bare_leading_axes<L>(x: Tensor![f32, ..L]) {
let _ = x.reshape([L]);
}

fn assignment_to_a_symbol<T>(_x: Tensor![f32, T]) {
T = 3;
}

fn local_in_a_type(x: Tensor![f32, 3, 4]) {
let n = 3;
let _y: Tensor![f32, n, 4] = x;
}

fn assert_of_nothing(_x: Tensor![f32, 3]) {
assert!();
}

fn formatted_assert<T>(_x: Tensor![f32, T]) {
assert!(T > 0, "{}", T);
}

fn inner_item(_x: Tensor![f32, 3]) {
fn inner() {}
}

fn broken_syntax(x: Tensor![f32, 3, 4]) {
let = x;
}

fn deep_nesting(x: Tensor![f32, 3, 4]) {
let _ = (((((((((((((((((((((((((((((((((((((((((((((((((x)))))))))))))))))))))))))))))))))))))))))))))))));
}
);

fn main() {}
