//! Each other message that a bound of the typed builder gives.

use tilewright::{
    Builder, Tensor,
    typed::{At, Const, One, add_n, concat, stack, symbols},
};

symbols!(pub B, pub T);

type Matrix<'g, E = f32> = Tensor<'g, E, (B, Const<4>)>;
type Vector<'g, const N: usize> = Tensor<'g, f32, (Const<N>,)>;

pub fn no_size(g: &Builder) {
    let _ = g.size::<usize>();
}

pub fn no_shape(g: &Builder) {
    let _ = g.typed_input::<f32, Const<4>>("x");
}

pub fn untyped_operand(x: Matrix, y: Tensor<f32>) {
    let _ = x * y;
}

pub fn float_beside_integers(x: Matrix<i32>) {
    let _ = x * 2.0;
}

pub fn assignment_widens<'g>(x: Matrix<'g>, v: Vector<'g, 4>) {
    let mut total = v;
    total += x;
    let _ = total;
}

pub fn comparison(x: Matrix, v: Vector<5>) {
    let _ = x.lt(v).any(..);
}

pub fn select(x: Matrix, v: Vector<5>) {
    let _ = x.gt(0.0).select(v, 0.0).sum(..);
}

pub fn bound(x: Matrix, v: Vector<5>) {
    let _ = x.clamp(v, None);
}

pub fn product_types(x: Matrix<f64>, v: Vector<4>) {
    let _ = x.matmul(v).sum(..);
}

pub fn batches(x: Tensor<f32, (B, T, T)>, y: Tensor<f32, (T, T, T)>) {
    let _ = x.matmul(y).sum(..);
}

pub fn attention(q: Matrix, k: Tensor<f32, (T, Const<5>)>) {
    let _ = q.attention(k, k, None).sum(..);
}

pub fn mask(q: Matrix, k: Tensor<f32, (T, Const<4>)>, mask: Tensor<bool, (T, B)>) {
    let _ = q.attention(k, k, mask).sum(..);
}

pub fn reduction(x: Matrix) {
    let _ = x.sum(At::<-3>).sum(..);
}

pub fn repeated_axis(x: Matrix) {
    let _ = x.mean((At::<1>, At::<-1>)).sum(..);
}

pub fn new_axis(x: Matrix) {
    let _ = x.expand_dims(At::<3>).sum(..);
}

pub fn squeeze(x: Tensor<f32, (B, One)>) {
    let _ = x.squeeze(At::<0>).sum(..);
}

pub fn transpose(x: Matrix) {
    let _ = x.transpose(At::<0>, At::<2>).sum(..);
}

pub fn permute(x: Tensor<f32, (B, T, One)>) {
    let _ = x.permute((At::<1>, At::<0>)).sum(..);
}

pub fn broadcast_to(x: Matrix) {
    let _ = x.broadcast_to::<(B, T, Const<4>)>();
}

pub fn no_cuts(x: Matrix) {
    let _: Vector<4> = x.slice::<(One,), _>();
}

pub fn no_padding(v: Vector<4>) {
    let _: Vector<6> = v.pad(1, 0.0);
}

pub fn fill(v: Vector<4>) {
    let _: Vector<6> = v.pad(One, v);
}

pub fn triangle(v: Vector<4>) {
    let _ = v.tril(0);
}

pub fn same_shape(a: Vector<4>, b: Vector<3>) {
    let _ = a.same_type_shape(b);
}

pub fn gather(x: Matrix, ids: Tensor<i64, (T,)>) {
    let _ = x.gather(ids, At::<2>).sum(..);
}

pub fn gather_elements(x: Matrix, ids: Tensor<i64, (T, One)>) {
    let _ = x.gather_elements(ids, At::<1>).sum(..);
}

pub fn scatter(x: Matrix, ids: Tensor<i64, (B, One)>) {
    let _ = x.scatter(ids, x, At::<1>);
}

pub fn norm(x: Matrix, v: Vector<5>) {
    let _ = x.layer_norm(v, v, 1e-5);
}

pub fn mixed_parts(x: Matrix, n: Matrix<i32>) {
    let _ = add_n((x, n)).sum(..);
}

pub fn stacked(a: Vector<4>, b: Vector<3>) {
    let _ = stack((a, b), At::<0>).sum(..);
}

pub fn summed(x: Matrix, v: Vector<3>) {
    let _ = add_n((x, v, x)).sum(..);
}

pub fn pool_rank(x: Tensor<f32, (B, Const<8>)>) {
    let _: Tensor<f32, (B, One, Const<4>)> = x.max_pool1d(Const::<2>, Const::<2>, Const::<0>);
}

pub fn conv_rank(x: Tensor<f32, (B, T)>, w: Tensor<f32, (One, One, One)>) {
    let _: Tensor<f32, (B, One, T)> = x.conv1d(w, One, Const::<0>);
}

pub fn concat_axis(x: Matrix) {
    let _: Tensor<f32, (B, Const<8>)> = concat((x, x), At::<2>);
}

pub fn permuted_axis(x: Matrix) {
    let _ = x.permute((At::<2>, At::<0>)).sum(..);
}

pub fn reduced_axes(x: Matrix) {
    let _ = x.max((At::<0>, At::<2>)).sum(..);
}

pub fn flattened_axis(x: Matrix) {
    let _: Matrix = x.flatten(At::<2>);
}

pub fn split_axis(x: Matrix) {
    let [_, _]: [Tensor<f32, (B, Const<2>)>; 2] = x.split(At::<2>);
}

pub fn resized_axes(v: Vector<4>) {
    let _ = v.resize_linear((T, T)).sum(..);
}

pub fn float_operator(x: Matrix<i32>) {
    let _ = x.softmax(At::<1>).sum(..);
}

pub fn weight_type(x: Tensor<f32, (B, One, T)>, w: Tensor<f64, (One, One, One)>) {
    let _: Tensor<f32, (B, One, T)> = x.conv1d(w, One, Const::<0>);
}

pub fn labels(x: Matrix, labels: Tensor<i64, (T,)>) {
    let _ = x.cross_entropy(labels);
}

pub fn target(x: Matrix, y: Tensor<f32, (B, One)>) {
    let _ = x.mean_squared_error(y);
}

pub fn no_stride(x: Tensor<f32, (B, One, Const<8>)>) {
    let _: Tensor<f32, (B, One, Const<4>)> = x.avg_pool1d(Const::<2>, 2, Const::<0>);
}

pub fn transposed_channels(x: Tensor<f32, (B, Const<3>, T)>, w: Tensor<f32, (Const<2>, One, One)>) {
    let _: Tensor<f32, (B, One, T)> = x.conv_transpose1d(w, One, Const::<0>);
}

pub fn part_width(x: Matrix, at: Tensor<i64, ()>, part: Tensor<f32, (One, Const<3>)>) {
    let _ = x.write_slice(at, part, At::<0>);
}

fn main() {}
