//! The mistakes of `check/editing.rs`, mended.

use tilewright::{
    Tensor,
    typed::{At, Const, One, symbols},
};

symbols!(pub B, pub T);

type Matrix<'g, E = f32> = Tensor<'g, E, (B, Const<4>)>;
type Heads<'g, const N: usize, const D: usize> = Tensor<'g, f32, (Const<N>, T, Const<D>)>;

pub fn axis_of_the_parts(x: Matrix) {
    let _ = x.split_with_sizes((One, Const::<3>), At::<1>);
}

pub fn larger_mask(x: Matrix, mask: Tensor<bool, (Const<4>,)>) {
    let _ = x.masked_fill(mask, 0.0);
}

pub fn width_of_the_keys(q: Heads<8, 4>, k: Heads<2, 4>) {
    let _ = q.causal_attention(k, k, None);
}

pub fn sizes_without_names(x: Matrix) {
    let _: Matrix = x.rearrange("b (h d) -> b (d h)", [("h", 2)]);
}

pub fn position_that_is_a_float(x: Matrix) {
    let _ = x.read_slice(1, One, At::<1>);
}

fn main() {}
