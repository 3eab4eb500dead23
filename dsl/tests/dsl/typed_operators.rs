//! Each typed operator gives the shape that its type says, and the values of its `Dyn` twin.

use tilewright::{ndarray::Array1, prelude::*, typed::*};

type C<const N: usize> = Const<N>;
const NONE: C<0> = Const;
const TWO: C<2> = Const;
const THREE: C<3> = Const;

/// A constant of varied positive values.
fn sample<S: Shape>(g: &Builder) -> Tensor<'_, f32, S> {
    let shape = g.typed_zeros::<f32, S>().shape();
    let count: i64 = shape.iter().map(|dim| dim.get().unwrap()).product();
    let values = Array1::from_iter((0..count).map(|i| 1.5 + ((i + count) as f32 * 2.1).sin()));
    g.constant(&values).reshape(shape).into_typed()
}

#[track_caller]
fn same<E: Element + PartialEq, S: Shape>(typed: Tensor<E, S>, twin: Tensor<E>) {
    assert_eq!(typed.into_typed::<S>().eval().unwrap(), twin.eval().unwrap());
}

/// Compares methods whose typed and `Dyn` arguments are the two lists.
macro_rules! twins {
    ($x:expr, $typed:tt, $untyped:tt: $($method:ident)+) => {
        $(same($x.$method $typed, $x.into_dyn().$method $untyped);)+
    };
}

#[test]
fn broadcasting() {
    let g = Builder::new();
    let (x, y) = (sample::<(C<2>, One, C<4>)>(&g), sample::<(C<3>, One)>(&g));
    let (a, b) = (x.into_dyn(), y.into_dyn());
    same::<_, (C<2>, C<3>, C<4>)>((x + y) * (y - x) / (x % y + 1), (a + b) * (b - a) / (a % b + 1));
    same((1.0 - x).relu() * 0.5_f32, (1.0 - a).relu() * 0.5);
    same(x.gt(1.5) & y.gt(1.5) | x.lt(y) ^ true, a.gt(1.5) & b.gt(1.5) | a.lt(b) ^ true);
    same(x.cast::<u8>() << y.cast::<u8>() >> 1, a.cast::<u8>() << b.cast::<u8>() >> 1);
    twins!(x, (y), (b): pow maximum minimum eq ne lt le gt ge);
    twins!(x, (1.0, 2.0), (1.0, 2.0): clip clamp);
    twins!(x + y, (None, y), (None, b): clip clamp);
    twins!(x.gt(1.5), (y, 0.0), (b, 0.0): select);
    same(add_n((x, y, x)), g.add_n([a, b, a]));
    same(add_n([x, x]), a + a);
    let deep = sample::<(C<2>, One, One, One, C<3>, One)>(&g);
    same::<_, (C<2>, One, One, C<2>, C<3>, C<4>)>(deep + x, deep.into_dyn() + a);
}

#[test]
fn reductions() {
    let g = Builder::new();
    let x = sample::<(C<2>, C<3>, C<4>)>(&g);
    twins!(x, (At::<1>), (1): sum prod max min mean var log_sum_exp argmax argmin argsort);
    twins!(x, (At::<-3>), (0): sum_keepdims prod_keepdims max_keepdims min_keepdims mean_keepdims);
    twins!(x, (At::<-1>), (2): var_keepdims log_sum_exp_keepdims argmax_keepdims argmin_keepdims);
    twins!(x, (At::<-2>), (1): cumsum softmax log_softmax flip);
    twins!(x, ((At::<-1>, At::<0>)), ([0, 2]): var var_keepdims);
    twins!(x, (..), (..): sum sum_keepdims);
    twins!(x.gt(1.0), (At::<1>), (1): any all any_keepdims all_keepdims);
    let (typed, twin) = (x.top_k(TWO, At::<1>), x.into_dyn().top_k(2, 1));
    same(typed.0, twin.0);
    same(typed.1, twin.1);
}

#[test]
fn every_axis_of_every_rank() {
    macro_rules! axes {
        ($($shape:ty: $($axis:literal)+;)+) => {$(
            let g = Builder::new();
            let x = sample::<$shape>(&g);
            $(
                twins!(x, (At::<$axis>), ($axis): sum);
                twins!(x.sum(At::<0>), (At::<$axis>), ($axis): expand_dims);
            )+
        )+};
    }
    axes! {
        (C<2>,): 0 -1;
        (C<2>, C<3>): 0 1 -1 -2;
        (C<2>, C<3>, One): 0 1 2 -1 -2 -3;
        (C<2>, C<3>, One, C<4>): 0 1 2 3 -1 -2 -3 -4;
        (C<2>, C<3>, One, C<4>, C<5>): 0 1 2 3 4 -1 -2 -3 -4 -5;
        (C<2>, C<3>, One, C<4>, C<5>, C<6>): 0 1 2 3 4 5 -1 -2 -3 -4 -5 -6;
    }
}

#[test]
fn layout() {
    let g = Builder::new();
    let x = sample::<(C<2>, C<3>, C<4>)>(&g);
    let a = x.into_dyn();
    same(x.reshape::<(C<4>, Times<C<2>, C<3>>)>(), a.reshape([4, 6]));
    same::<_, (C<2>, C<12>)>(x.flatten(At::<1>), a.flatten(1));
    same(x.expand_dims(At::<1>).squeeze(At::<-3>), a);
    same(x.broadcast_to::<(C<5>, C<2>, C<3>, C<4>)>(), a.broadcast_to([5, 2, 3, 4]));
    twins!(x, (At::<0>, At::<-1>), (0, 2): transpose);
    twins!(x, (At::<1>, At::<1>), (1, 1): transpose);
    twins!(x, ((At::<-1>, At::<0>, At::<1>)), ([2, 0, 1]): permute);
    twins!(x, (1), (1): tril triu);
    twins!(x, (-x), (-a): same_type_shape);
    type Cuts = (Pick<FromEnd<One>>, All, Span<One, End, -2>);
    same(x.slice::<Cuts, (C<3>, C<2>)>(), a.slice(s![-1, .., 1..;-2]));
    same(x.slice::<(Span<C<0>, FromEnd<One>>,), (One, C<3>, C<4>)>(), a.slice(s![..-1]));
}

#[test]
fn splitting_and_joining() {
    let g = Builder::new();
    let (x, y) = (sample::<(C<2>, C<6>)>(&g), sample::<(C<2>, One)>(&g));
    let (a, b) = (x.into_dyn(), y.into_dyn());
    let parts: [Tensor<_, (_, C<2>)>; 3] = x.split(At::<1>);
    parts.into_iter().zip(a.split(3, 1)).for_each(|(part, twin)| same(part, twin));
    same::<_, (_, C<6>)>(concat(parts, At::<-1>), a);
    same::<_, (_, C<8>)>(concat((y, x, y), At::<1>), g.concat([b, a, b], 1));
    same(stack([x, -x, x], At::<1>), g.stack([a, -a, a], 1));
    same(stack((x, -x), At::<-1>), g.stack([a, -a], 2));
}

#[test]
fn padding_and_resampling() {
    let g = Builder::new();
    let x = sample::<(C<3>, C<4>)>(&g);
    let a = x.into_dyn();
    same::<_, (C<5>, C<7>)>(x.pad((One, (One, TWO)), 9.0), a.pad([(1, 1), (1, 2)], 9.0));
    same::<_, (C<7>, C<8>)>(x.pad_edge(TWO), a.pad_edge(2));
    same::<_, (C<7>, C<8>)>(x.pad_reflect(TWO), a.pad_reflect(2));
    same::<_, (C<7>, C<8>)>(x.pad_wrap(TWO), a.pad_wrap(2));
    same::<_, (C<3>, C<8>)>(x.tile((One, TWO)), a.tile([1, 2]));
    twins!(x, ((THREE,)), ([3]): resize_nearest resize_linear resize_cubic);
    twins!(x, ((TWO, THREE)), ([2, 3]): resize_linear);
}

#[test]
fn products() {
    let g = Builder::new();
    let (vector, matrix) = (sample::<(C<4>,)>(&g), sample::<(C<4>, C<5>)>(&g));
    let (left, right) = (sample::<(C<2>, One, C<3>, C<4>)>(&g), sample::<(C<6>, C<4>, C<5>)>(&g));
    twins!(vector, (vector), (vector): matmul);
    twins!(vector, (right), (right): matmul);
    twins!(left, (vector), (vector): matmul);
    twins!(left, (matrix), (matrix): matmul);
    twins!(left, (right), (right): matmul);

    let (keys, values) = (sample::<(C<5>, C<4>)>(&g), sample::<(C<5>, C<7>)>(&g));
    let mask = g.typed_ones::<bool, (C<3>, C<5>)>().tril(0);
    twins!(left, (keys, values, None), (keys, values, None): attention);
    twins!(left, (keys, values, mask), (keys, values, mask): attention);
    let angles = sample::<(C<3>, C<2>)>(&g);
    twins!(left, (angles.cos(), angles.sin()), (angles.cos(), angles.sin()): rotary);
}

#[test]
fn indexing() {
    let g = Builder::new();
    let x = sample::<(C<2>, C<3>, C<4>)>(&g);
    let updates = sample::<(C<2>, C<5>, C<4>)>(&g);
    let ids = updates.cast::<i64>();
    twins!(x, (ids, At::<1>), (ids.into_dyn(), 1): gather gather_elements);
    twins!(x, (ids, updates, At::<1>), (ids.into_dyn(), updates, 1): scatter scatter_add);
    twins!(ids, (THREE, At::<1>), (3, 1): one_hot);
    let at = g.typed_ones::<i32, ()>();
    let part = sample::<(C<2>, C<2>, C<4>)>(&g);
    twins!(x, (at, TWO, At::<-1>), (at.into_dyn(), 2, -1): read_slice);
    twins!(x, (at, part, At::<1>), (at.into_dyn(), part, 1): write_slice);
}

#[test]
fn norms() {
    let g = Builder::new();
    let (x, w) = (sample::<(C<2>, C<4>, C<4>)>(&g), sample::<(C<4>,)>(&g));
    twins!(x, (w, -w, 0.1), (w, -w, 0.1): layer_norm instance_norm);
    twins!(x, (w, 0.1), (w, 0.1): rms_norm);
    twins!(x, (w, -w, w + 1, w * w, 0.1), (w, -w, w + 1, w * w, 0.1): batch_norm);
    twins!(x, (w, -w, TWO, 0.1), (w, -w, 2, 0.1): group_norm);
}

#[test]
fn windows() {
    let g = Builder::new();
    let (x, w) = (sample::<(One, C<2>, C<7>)>(&g), sample::<(C<2>, C<2>, C<3>)>(&g));
    let a = x.into_dyn();
    same::<_, (_, _, C<4>)>(x.conv1d(w, TWO, One), a.conv1d(w, 2, 1));
    same::<_, (_, _, C<13>)>(x.conv_transpose1d(w, TWO, One), a.conv_transpose1d(w, 2, 1));
    same::<_, (_, _, C<4>)>(x.max_pool1d(THREE, TWO, One), a.max_pool1d(3, 2, 1));
    same::<_, (_, _, C<4>)>(x.avg_pool1d(THREE, TWO, One), a.avg_pool1d(3, 2, 1));

    let w = sample::<(C<2>, One, C<2>)>(&g);
    same::<_, (One, C<2>, C<3>)>(x.conv(w, TWO, One, THREE, TWO), a.conv(w, 2, 1, 3, 2));
    let spread = x.conv_transpose(w, TWO, NONE, One, THREE, TWO);
    same::<_, (One, C<2>, C<17>)>(spread, a.conv_transpose(w, 2, 0, 1, 3, 2));

    let (x, w) = (sample::<(One, C<2>, C<5>, C<6>)>(&g), sample::<(C<3>, C<2>, C<3>, C<2>)>(&g));
    let a = x.into_dyn();
    let y = x.conv2d(w, (TWO, One), (NONE, (One, NONE)));
    same::<_, (_, _, C<2>, C<6>)>(y, a.conv2d(w, [2, 1], [(0, 0), (1, 0)]));
    let twin = y.into_dyn().conv_transpose2d(w, 1, 0);
    same::<_, (_, _, C<4>, C<7>)>(y.conv_transpose2d(w, One, NONE), twin);
    same::<_, (_, _, C<2>, C<2>)>(
        x.max_pool2d((TWO, THREE), TWO, NONE),
        a.max_pool2d([2, 3], 2, 0),
    );
    same::<_, (_, _, C<2>, C<3>)>(x.avg_pool2d(TWO, TWO, NONE), a.avg_pool2d(2, 2, 0));

    let (x, w) = (x.expand_dims(At::<2>), sample::<(C<2>, C<2>, One, C<2>, C<2>)>(&g));
    let a = x.into_dyn();
    same::<_, (_, _, One, C<4>, C<5>)>(x.conv3d(w, One, NONE), a.conv3d(w, 1, 0));
    same::<_, (_, _, One, C<6>, C<7>)>(
        x.conv_transpose3d(w, One, NONE),
        a.conv_transpose3d(w, 1, 0),
    );
    same::<_, (_, _, One, C<3>, C<3>)>(x.max_pool3d(One, TWO, NONE), a.max_pool3d(1, 2, 0));
    same::<_, (_, _, One, C<3>, C<3>)>(x.avg_pool3d(One, TWO, NONE), a.avg_pool3d(1, 2, 0));
}

#[test]
fn losses() {
    let g = Builder::new();
    let (x, labels) = (sample::<(C<2>, C<3>)>(&g), sample::<(C<2>,)>(&g).cast::<i64>());
    twins!(x, (labels), (labels.into_dyn()): cross_entropy);
    twins!(x, (labels, 1, 0.25), (labels.into_dyn(), 1, 0.25): cross_entropy_with);
    twins!(x, (-x), (-x): mean_squared_error);
}

#[test]
fn training_layers_keep_the_shape() {
    let g = Builder::new();
    let w = sample::<(C<3>,)>(&g);
    let [mean, variance] = ["mean", "variance"]
        .map(|name| g.typed_buffer::<f32, (C<3>,)>(name, tilewright::Init::Constant(1.0)));
    let y = sample::<(C<2>, C<3>)>(&g).batch_norm_training(w, w, mean, variance, 1e-5, 0.1);
    g.output("y", y.dropout(0.5));
    let graph = g.finish();
    graph.check(&Bindings::new()).unwrap();
    assert_eq!(graph.outputs()[0].to_string(), "y: f32[2, 3]");
}

#[test]
fn editing() {
    let g = Builder::new();
    let (x, row) = (sample::<(C<2>, C<3>, C<4>)>(&g), sample::<(C<4>,)>(&g));
    let a = x.into_dyn();
    let ((first, second), twins) =
        (x.split_with_sizes((One, THREE), At::<-1>), a.split_with_sizes([1, 3], 2));
    same::<_, (C<2>, C<3>, One)>(first, twins[0]);
    same::<_, (C<2>, C<3>, C<3>)>(second, twins[1]);
    same::<_, (_, C<6>, _)>(x.repeat_interleave(TWO, At::<1>), a.repeat_interleave(2, 1));
    twins!(x, (-1, At::<1>), (-1, 1): roll);
    twins!(x, ([1, 2], (At::<2>, At::<1>)), ([1, 2], [2, 1]): roll);
    twins!(x, (row.gt(1.5), 0.0), (row.into_dyn().gt(1.5), 0.0): masked_fill);
    twins!(x, (row), (row): rpow);
    let assigned = x.slice_assign::<(Pick<One>, Span<C<0>, End, 2>), _>(row);
    same(assigned, a.slice_assign(s![1, ..;2], row));
}

#[test]
fn patterns() {
    let g = Builder::new();
    let (x, w) = (sample::<(C<3>, C<4>)>(&g), sample::<(C<2>, C<4>)>(&g));
    let (pattern, sizes) = ("t (h d) -> h t d", [("h", 2)]);
    same::<_, (C<2>, C<3>, C<2>)>(
        x.rearrange(pattern, sizes),
        x.into_dyn().rearrange(pattern, sizes),
    );
    let twin = nn::einsum("td,od->to", [x.into_dyn(), w.into_dyn()]);
    same::<_, (C<3>, C<2>)>(einsum("td,od->to", (x, w)), twin);

    let wrong: Tensor<f32, (C<3>, C<4>)> = x.rearrange("t d -> d t", []);
    let error = wrong.eval().unwrap_err().to_string();
    assert!(error.contains("rearrange: the result must be f32[3, 4]"), "{error}");
}

#[test]
fn grouped_heads() {
    let g = Builder::new();
    let (q, k) = (sample::<(C<2>, C<4>, C<2>, C<3>)>(&g), sample::<(C<2>, C<2>, C<5>, C<3>)>(&g));
    let (v, mask) = (sample::<(C<2>, C<2>, C<5>, One)>(&g), sample::<(C<4>, One, C<5>)>(&g));
    twins!(q, (k, v, None), (k, v, None): grouped_attention causal_attention);
    twins!(q, (k, v, mask), (k, v, mask): grouped_attention causal_attention);
    let x = sample::<(C<2>, C<3>)>(&g);
    twins!(x, (x, x, None), (x, x, None): causal_attention);
}
