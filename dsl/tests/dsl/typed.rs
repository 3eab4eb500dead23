//! The typed builder's leaves, generic code, conversions, and what it leaves to validation.

use crate::support::{listed, mistake, run_flat};
use tilewright::{
    HostTensor, Init,
    ndarray::{arr1, arr2},
    prelude::*,
    typed::{bounds::*, *},
};

symbols!(B, T);

/// The only mistake of what `build` builds, which must be on the line that it returns.
#[track_caller]
fn assert_fails(sizes: &[(&str, usize)], message: &str, build: impl FnOnce(&Builder) -> u32) {
    let g = Builder::new();
    let line = build(&g);
    assert_eq!(mistake(&g.finish(), sizes).to_string(), format!("{}:{line}: {message}", file!()));
}

#[test]
fn leaves_have_the_shapes_of_their_types() {
    let g = Builder::new();
    let _ = g.typed_input::<i64, (B, Plus<Times<Const<3>, T>, One>)>("ids");
    let _ = g.typed_parameter::<f16, (Over<Const<7>, Const<2>>, Minus<Const<7>, One>)>("w");
    let _ = g.typed_buffer::<f32, ()>("count", Init::Constant(0.0));
    let graph = g.finish();
    assert_eq!(listed(graph.inputs()), ["ids: i64[B, 3 * T + 1]"]);
    assert_eq!(listed(graph.parameters()), ["w: f16[3, 6]", "count: f32[]"]);
}

#[test]
fn constants_and_sizes_have_their_values() {
    let g = Builder::new();
    type Three = (Const<3>,);
    let sum = g.typed_arange::<Const<3>>() * g.size::<Const<100>>()
        + g.typed_full::<_, Three>(10)
        + g.typed_ones::<_, Three>()
        + g.typed_zeros::<_, Three>()
        + g.typed_constant::<_, Three>(&arr1(&[1, 2, 3]));
    assert_eq!(sum.eval().unwrap(), arr1(&[12, 113, 214]).into_dyn());
}

#[test]
fn generic_code_broadcasts_without_bounds() {
    fn outer<'g, M: Size, N: Size>(
        column: Tensor<'g, i32, (M, One)>,
        row: Tensor<'g, i32, (N,)>,
    ) -> Tensor<'g, i32, (M, N)> {
        let mut product = column * row;
        product += row;
        product - column
    }

    fn polynomial<E: Numeric, S: Shape>(x: Tensor<E, S>) -> Tensor<E, S> {
        (x * x + 2 * x + 1).maximum(x)
    }

    fn totals<S: Shape + HasAxis<-1>>(x: Tensor<i32, S>) -> Tensor<i32, S::Without> {
        x.sum(At::<-1>)
    }

    let g = Builder::new();
    let row = g.typed_constant::<_, (Const<2>,)>(&arr1(&[1, 2]));
    let wide = outer(row.expand_dims(At::<1>), row);
    assert_eq!(wide.eval().unwrap(), arr2(&[[1, 3], [1, 4]]).into_dyn());
    assert_eq!(totals(polynomial(wide)).eval().unwrap(), arr1(&[20, 29]).into_dyn());
    let narrow = outer::<One, _>(g.typed_ones(), row);
    assert_eq!(narrow.eval().unwrap(), arr2(&[[1, 3]]).into_dyn());
}

#[test]
fn typed_code_and_graph_functions_call_each_other() {
    fn centre<N: Size>(x: Tensor<f32, (N, Const<2>)>) -> Tensor<f32, (N, Const<2>)> {
        x - x.mean_keepdims(At::<1>)
    }

    graph!(
        fn doubled<N>(x: Tensor![f32, N, 2]) -> Tensor![f32, N, 2] {
            let centred: Tensor![f32, N, 2] = escape!(centre::<B>(x.into_typed()).into_dyn());
            centred * 2.0
        }
    );

    let g = Builder::new();
    let x = g.typed_input::<f32, (B, Const<2>)>("x");
    g.output("y", doubled(x.into_dyn()).into_typed::<(B, Const<2>)>() + x);
    let x = HostTensor::from(&arr2(&[[1.0_f32, 3.0], [10.0, 0.0]]));
    assert_eq!(run_flat::<f32>(&g.finish(), &[("x", x)]), [[-1.0, 5.0, 20.0, -10.0]]);
}

#[test]
fn a_wrong_conversion_fails_validation() {
    let message = "into_typed: the tensor must be f32[3, 2]: x is f32[2, 3]";
    assert_fails(&[("B", 2), ("T", 3)], message, |g| {
        let _ = g.typed_input::<f32, (B, T)>("x").into_typed::<(T, B)>();
        line!() - 1
    });
}

#[test]
fn a_constant_of_another_shape_fails_validation() {
    let g = Builder::new();
    let _ = g.typed_constant::<_, (Const<3>,)>(&arr1(&[1, 2]));
    assert_eq!(mistake(&g.finish(), &[]).cause(), "the array must be i32[3]");
}

#[test]
fn a_slice_past_a_symbol_fails_validation() {
    let message = "slice: 0..9 is out of range for axis 0 of length 8: x is f32[8]";
    assert_fails(&[("T", 8)], message, |g| {
        let x = g.typed_input::<f32, (T,)>("x");
        let _ = x.slice::<(Span<Const<0>, Const<9>>,), (Const<9>,)>();
        line!() - 1
    });
}

#[test]
fn a_stated_result_that_build_defers_fails_validation() {
    let message = "max_pool1d: the result must be f32[1, 1, 4]: x is f32[1, 1, 9]";
    assert_fails(&[("T", 9)], message, |g| {
        let x = g.typed_input::<f32, (One, One, T)>("x");
        let _: Tensor<_, (_, _, Over<T, Const<2>>)> = x.max_pool1d(One, Const::<2>, Const::<0>);
        line!() - 1
    });
}

#[test]
fn an_uneven_split_of_a_symbol_fails_validation() {
    let message = "split: axis 0 of length 5 does not divide into 2 parts: x is f32[5]";
    assert_fails(&[("T", 5)], message, |g| {
        let x = g.typed_input::<f32, (T,)>("x");
        let [_, _]: [Tensor<_, (Over<T, Const<2>>,)>; 2] = x.split(At::<0>);
        line!() - 1
    });
}

#[test]
fn an_unbound_symbol_points_at_its_first_use() {
    assert_fails(&[], "symbol: `T` has no value; bind it to a size", |g| {
        let _ = g.typed_input::<f32, (Plus<T, One>,)>("x");
        line!() - 1
    });
}
