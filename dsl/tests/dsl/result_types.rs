//! Operators with every form of argument that `graph!` takes, and the types that they give.
//!
//! Compiling this checks each declared type against the replay, and validation against the builder.

use tilewright::prelude::*;

graph!(
    fn sequences<B, T>(x: Tensor![f32, B, T, 6], ids: Tensor![i32, B, T]) -> Tensor![f32, B, T, 6] {
        let _: Tensor![f32, T] = x.sum([0, -1]) + x.prod((0, 2)) + x.log_sum_exp([0, 2]);
        let _: Tensor![f32] = x.mean(..) + x.var(..) + x.max(..) + x.min(..);
        let _: Tensor![f32, B, 1, 6] = x.mean_keepdims(1) + x.log_sum_exp_keepdims(-2);
        let _: Tensor![bool, B, T] = x.is_nan().any(-1) | x.le(0.0).all(2);
        let _: Tensor![i64, B, T, 1] = x.argmax_keepdims(-1) + x.argmin(2).expand_dims(2);
        let (values, positions) = x.top_k(2, -1);
        let _: Tensor![f32, B, T, 2] = values + x.gather_elements(positions, -1);
        let _: Tensor![f32, B, T, 6] =
            x.scatter(positions, values, 2).scatter_add(x.argsort(2), x, 2);
        let _: Tensor![bool, B, 9, T] = ids.one_hot(9, 1);
        let _: Tensor![f32, B, T, B, T] = x.gather(ids, -1);
        let at = ids.sum(..);
        let _: Tensor![f32, B, T, 6] = x.write_slice(at, x.read_slice(at, 2, 1), 1);
        let _: Tensor![f32, B, T, 6] = x.random_normal_like();
        let _: Tensor![f32, B, 4] = zeros::<f32>([B, 4]).random_uniform_like();

        let _: Tensor![f32, B, 6 * T] = x.flatten(1) + x.reshape([B, -1]);
        let _: Tensor![f32, 6, T, B] = x.transpose(0, -1) + x.permute([2, 1, 0]).flip(0);
        let _: Tensor![f32, 2, B, T, 6] = x.broadcast_to([2, B, T, 6]) + stack([x, x], 0);
        let _: Tensor![f32, B, T - 1, 3] = x.slice(s![.., 1.., ..;2]);
        let _: Tensor![f32, B, T] = x.slice(s![.., .., ..1]).squeeze(2) + x.slice(s![.., .., -1]);
        let _: Tensor![f32, B, T, 2] = add_n(x.split(3, -1));
        let _: Tensor![f32, B, 2 * T, 6] = x.tile([1, 2, 1]) + concat([x, x.tril(0).triu(-1)], 1);
        let _: Tensor![f32, B + 2, T + 2, 8] = x.pad(1, 0.0) + x.pad_edge([1, 1, 1]);
        let _: Tensor![f32, B, T + 3, 6] = x.pad_wrap([(0, 0), (1, 2), (0, 0)]);
        let _: Tensor![f32, B, T, 10] = x.pad_reflect((0, 0, (3, 1)));

        let _: Tensor![f32, B, T, T] = x.matmul(x.transpose(1, 2)).softmax(-1);
        let angles = arange(T).cast::<f32>().expand_dims(1) * full::<f32>([3], 0.1);
        let (weight, bias) = (ones::<f32>([6]), zeros::<f32>([6]));
        let x = x.layer_norm(weight, bias, 1e-5).rms_norm(weight, 1e-5);
        x.rotary(angles.cos(), angles.sin()).attention(x, x, None).clip(None, 6.0)
    }

    fn images<B, H, W>(small: Tensor![f32, B, 4, H, W]) -> Tensor![f32, B, 4, 2 * H, 2 * W] {
        let x = small.resize_nearest([2 * H, 2 * W]);
        let (w, v) = (ones::<f32>([4, 4, 3, 3]), ones::<f32>([4]));
        let _: Tensor![f32, B, 4, H, W] = x.conv2d(w, 2, 1) + x.max_pool2d(3, 2, [1, 1]);
        let _: Tensor![f32, B, 4, H, 2 * W] = x.avg_pool2d([2, 1], (2, 1), 0);
        let _: Tensor![f32, B, 4, 2 * H + 2, 2 * W + 2] = x.conv_transpose2d(w, 1, 0);
        let _: Tensor![f32, B, 8, 4 * H, 4 * W] = x.conv_transpose(w, 2, 1, 1, 1, 2);
        let _: Tensor![f32, B, 6, 2 * H, 2 * W] =
            x.conv(ones::<f32>([6, 2, 2, 2]), 1, [(3, 0), (1, 0)], [3, 1], 2);
        let _: Tensor![f32, B, 4, 5, W] = x.resize_nearest([5, W]) + x.resize_cubic((5, W));
        let _: Tensor![f32, B, 4, 2 * H, 7] = x.resize_linear([7]);
        x.batch_norm(v, v, v, v, 1e-5).group_norm(v, v, 2, 1e-5).instance_norm(v, v, 1e-5)
    }

    fn summed<B>(x: Tensor![f32, B, 3]) -> Tensor![f32, B] {
        let y: Tensor![f32, B] = escape!(x.builder().einsum("bi,bi->b", [x, x]));
        y
    }
);

#[test]
fn declared_types_hold_for_the_builder_too() {
    let batch = Bindings::new().bind("B", 2);
    sequences::graph().check(&batch.clone().bind("T", 5)).unwrap();
    images::graph().check(&batch.clone().bind("H", 3).bind("W", 5)).unwrap();
    summed::graph().check(&batch).unwrap();
}
