//! Empty tensors, and arguments at the ends of `i64`: the right values or an error, never a panic.

use tilewright::{
    DiagnosticKind,
    ndarray::{ArrayD, array},
    prelude::*,
};

const MIN: i64 = i64::MIN;
const MAX: i64 = i64::MAX;

/// Builds on `[[[1, 2, 3]]]`.
type Build = for<'g> fn(Tensor<'g, f32>) -> Tensor<'g, f32>;

fn graph_of(build: Build) -> Graph {
    let g = Builder::new();
    g.output("y", build(g.input("x", [1, 1, 3])));
    g.finish()
}

#[track_caller]
fn assert_all_give(cases: &[(Build, &[f32])]) {
    let x = array![[[1.0_f32, 2.0, 3.0]]];
    for (index, &(build, expected)) in cases.iter().enumerate() {
        let graph = graph_of(build);
        let mut found: Vec<ArrayD<f32>> = crate::support::run(&graph, &[("x", (&x).into())]);
        for target in [Target::tiny(), Target::mk2(), Target::host()] {
            let mut session = Session::builder(&graph).target(target).build().unwrap();
            found.push(session.run(Inputs::new().with("x", &x)).unwrap().array("y").unwrap());
        }
        for found in found {
            // As text, so that NaN equals NaN.
            let found: Vec<f32> = found.iter().map(|value| value + 0.0).collect();
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "case {index}");
        }
    }
}

fn empty(x: Tensor<'_, f32>) -> Tensor<'_, f32> {
    x.slice(s![.., .., ..0])
}

#[test]
fn an_empty_axis_reduces_to_the_identity() {
    assert_all_give(&[
        (|x| empty(x).sum(-1), &[0.0]),
        (|x| empty(x).prod(-1), &[1.0]),
        (|x| empty(x).max(-1), &[f32::NEG_INFINITY]),
        (|x| empty(x).min(-1), &[f32::INFINITY]),
        (|x| empty(x).mean(-1), &[f32::NAN]),
        (|x| empty(x).log_sum_exp(-1), &[f32::NEG_INFINITY]),
        (|x| empty(x).gt(0.0).any(-1).cast(), &[0.0]),
        (|x| empty(x).gt(0.0).all(-1).cast(), &[1.0]),
        (|x| empty(x).matmul(empty(x).transpose(1, 2)), &[0.0]),
        (|x| empty(x).attention(empty(x), x, None), &[1.0, 2.0, 3.0]),
    ]);
}

#[test]
fn empty_tensors_pass_through_other_operators() {
    assert_all_give(&[
        (|x| empty(x).log_softmax(-1).cumsum(-1).flip(-1).tril(0).tile([2, 2, 2]), &[]),
        (|x| x.top_k(0, -1).0.resize_linear([0]).pad_reflect([1, 1, 0]), &[]),
        (|x| x.slice(s![..0]).conv1d(x, 1, 1).conv_transpose1d(x, 2, 0).avg_pool1d(2, 1, 0), &[]),
        (|x| empty(x).pad([0, 0, 1], 7.0), &[7.0, 7.0]),
        (|x| empty(x).conv1d(x, 1, 2), &[0.0, 0.0]),
        (|x| x.builder().concat([empty(x), x, empty(x)], -1), &[1.0, 2.0, 3.0]),
        (
            |x| {
                let none = empty(x).flatten(0);
                x.slice(s![.., ..0]).instance_norm(none, none, 1e-5)
            },
            &[],
        ),
    ]);
}

#[test]
fn layers_add_their_bias_before_they_round() {
    use tilewright::half::f16;
    let g = Builder::new();
    let x = g.full::<f16>([1, 2, 1, 1], 200);
    g.output("convolved", nn::conv2d(x, g.parameter_struct("conv", [2, 1, 1]), 1, 0));
    g.output("mapped", nn::linear(x.flatten(1), g.parameter_struct("linear", [2, 1])));
    let (weight, bias) = (f16::from_f32(200.0), array![f16::from_f32(-40000.0)]);
    let given = [
        ("conv.weight", (&array![[[[weight]], [[weight]]]]).into()),
        ("conv.bias", (&bias).into()),
        ("linear.weight", (&array![[weight, weight]]).into()),
        ("linear.bias", (&bias).into()),
    ];
    assert_eq!(crate::support::run_flat::<f16>(&g.finish(), &given), [[-bias[0]]; 2]);
}

#[test]
fn huge_steps_and_diagonals_that_make_sense_work() {
    assert_all_give(&[
        (|x| x.slice(s![.., .., ..;MAX]), &[1.0]),
        (|x| x.slice(s![.., .., ..;-MAX]), &[3.0]),
        (|x| x.slice(s![.., .., ..;MIN]), &[3.0]),
        (|x| x.tril(MAX) + x.triu(MIN), &[2.0, 4.0, 6.0]),
        (|x| x.tril(MIN) + x.triu(MAX), &[0.0, 0.0, 0.0]),
        (|x| x.max_pool1d(2, MAX, 0), &[2.0]),
        (|x| x.conv1d(x, MAX, 0), &[14.0]),
        (|x| x.conv(x.slice(s![.., .., 1..2]), 1, 0, MAX, 1), &[2.0, 4.0, 6.0]),
        (|x| x.slice(s![.., .., ..1]).conv_transpose1d(x, MAX, 0), &[1.0, 2.0, 3.0]),
    ]);
}

#[test]
fn huge_bounds_and_paddings_are_one_error() {
    let cases: &[Build] = &[
        |x| x.slice(s![MIN..]),
        |x| x.slice(s![..MIN]),
        |x| x.slice(s![MAX..]),
        |x| x.slice(s![..=MAX]),
        |x| x.slice(s![MIN]),
        |x| x.slice(s![MAX]),
        |x| x.slice(s![..u64::MAX]),
        |x| x.pad(MAX, 0.0),
        |x| x.pad(MIN, 0.0),
        |x| x.pad(1_i64 << 40, 0.0),
        |x| x.pad_reflect([0, 0, MAX]),
        |x| x.reshape([MAX, MAX, -1]),
        |x| x.reshape([MIN, -1]),
        |x| x.broadcast_to([MAX, 1, 3]),
        |x| x.tile([1, 1, MAX]),
        |x| x.resize_cubic([MAX]),
        |x| x.expand_dims(MIN),
        |x| x.sum(MAX),
        |x| x.top_k(MIN, 0).0,
        |x| x.split(MAX, 0)[0],
        |x| x.conv1d(x, MIN, 0),
        |x| x.conv1d(x, 1, MAX),
        |x| x.conv(x, 1, 0, MAX, 1),
        |x| x.conv(x, 1, 0, 1, MAX),
        |x| x.conv_transpose1d(x, MAX, 0),
        |x| x.max_pool1d(MAX, 1, 0),
        |x| empty(x).argmax(-1).cast(),
    ];
    for &build in cases {
        let found = crate::support::mistake(&graph_of(build), &[]);
        assert!(
            matches!(found.kind(), DiagnosticKind::Value | DiagnosticKind::TooLarge),
            "{found}"
        );
    }
}

/// `cargo check` must get through these, and leave them to validation.
#[test]
fn declared_sizes_that_no_tensor_has_are_typed_errors() {
    const HUGE: usize = usize::MAX;
    graph!(
        fn overflowing(x: Tensor![f32, HUGE, HUGE * HUGE]) -> Tensor![f32] {
            x.pad(HUGE, 0.0).tile([HUGE, HUGE]).sum(..)
        }

        fn too_many_elements(x: Tensor![f32, 4294967296, 4294967296]) -> Tensor![f32, _] {
            x.flatten(0)
        }

        fn negative(_x: Tensor![f32, 2 - 3]) {}

        fn divided_by_zero(_x: Tensor![f32, 2 / 0]) {}

        fn nine_axes(_x: Tensor![f32, 1, 1, 1, 1, 1, 1, 1, 1, 1]) {}

        fn long_list(xs: [Tensor![f32, 2]; 1_000_000_000]) -> [usize; 1_000_000_000] {
            for (i, x) in xs.iter().enumerate() {
                let _ = x * i;
            }
            0..1_000_000_000
        }

        fn long_loop(mut x: Tensor![f32, 2]) {
            for _ in 0..9_223_372_036_854_775_807 {
                x = concat([x, x], 0);
            }
        }
    );
    for graph in [
        overflowing::graph(),
        too_many_elements::graph(),
        negative::graph(),
        divided_by_zero::graph(),
        nine_axes::graph(),
        long_list::graph(),
        long_loop::graph(),
    ] {
        let error = graph.check(&Bindings::new()).unwrap_err();
        assert_eq!(error.diagnostics()[0].place().to_string().split(':').next(), Some(file!()));
    }
}
