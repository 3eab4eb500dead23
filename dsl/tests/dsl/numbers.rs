//! Numbers beside tensors, as validation judges them. `ui-tests/check/numbers.rs` has what
//! `cargo check` finds.

use crate::support::{mistake, run_flat};
use tilewright::{
    DiagnosticKind, Dim, HostTensor, Init, Scalar,
    ndarray::array,
    prelude::*,
    typed::{Const, Over},
};

/// The cause of the one mistake that `build` makes with `x: E[2]` and `T` bound to 7, if any.
fn refusal<E: Element>(build: impl for<'g> Fn(Tensor<'g, E>, Dim<'g>)) -> Option<String> {
    let g = Builder::new();
    build(g.input("x", [2]), g.symbol("T"));
    let graph = g.finish();
    graph.check(&Bindings::new().bind("T", 7)).err()?;
    let mistake = mistake(&graph, &[("T", 7)]);
    assert_eq!(
        (mistake.kind(), mistake.place().to_string().contains("numbers.rs")),
        (DiagnosticKind::Value, true)
    );
    Some(mistake.cause().to_owned())
}

#[track_caller]
fn assert_refused<E: Element>(start: &str, build: impl for<'g> Fn(Tensor<'g, E>, Dim<'g>)) {
    let cause = refusal(build).expect("it is accepted");
    assert!(cause.starts_with(start), "{cause}");
}

type Use = for<'g> fn(Tensor<'g, f16>, Scalar<'g>) -> Tensor<'g, f16>;

const USES: [Use; 17] = [
    |x, n| x + n,
    |x, n| n - x,
    |x, n| x * n,
    |x, n| n / x,
    |x, n| x % n,
    |x, n| x.pow(n),
    |x, n| x.maximum(n),
    |x, n| x.lt(n).cast(),
    |x, n| x.gt(0).select(x, n),
    |x, n| x.gt(0).select(n, 0.0),
    |x, n| x.pad(1, n),
    |x, n| x.clip(n, None),
    |x, n| x.clamp(None, n),
    |x, n| x.leaky_relu(n),
    |x, n| x.elu(n),
    |x, n| x.builder().full([2], n),
    |x, n| (x.into_typed::<(Const<2>,)>() * n).into_dyn(),
];

#[test]
fn every_operator_that_takes_a_number_checks_it() {
    for apply in USES {
        assert_refused("-1e9 is infinite in f16", |x, _| _ = apply(x, (-1e9).into()));
        assert_refused("1e-8 is zero in f16", |x, _| _ = apply(x, 1e-8.into()));
        assert_refused("7e9 is infinite in f16", |x, t| _ = apply(x, t * Scalar::from(1e9)));
        assert_refused("70000 is infinite in f16", |x, t| _ = apply(x, (t * 10_000).into()));
        let one = Scalar::from(1.0);
        assert_refused("the integer quotient 7 / 2", |x, t| _ = apply(x, one * (t / 2)));
        assert_refused("the integer quotient 1 / 64", |x, _| {
            _ = apply(x, one * (Dim::from(1) / 64));
        });
        for number in [0.0, -65504.0, 6e-8, f64::NEG_INFINITY, f64::NAN] {
            assert_eq!(refusal(|x, _| _ = apply(x, number.into())), None);
        }
    }
}

#[test]
fn a_float_is_refused_exactly_where_its_type_loses_it() {
    fn agrees<E: Float>(edges: [f32; 2], convert: fn(f32) -> f32) {
        for edge in edges {
            for value in [edge.next_down(), edge, edge.next_up(), -edge] {
                let is_lost = convert(value) == 0.0 || convert(value).is_infinite();
                assert_eq!(refusal::<E>(|x, _| _ = x * value).is_some(), is_lost, "{value}");
            }
        }
    }
    agrees::<f16>([65520.0, 0.5_f32.powi(25)], |value| f16::from_f32(value).into());
    agrees::<bf16>([0x7f7f_8000, 0x8000].map(f32::from_bits), |value| bf16::from_f32(value).into());
    assert_refused::<f32>("1e39 is infinite in f32", |x, _| _ = x * 1e39);
    assert_refused::<f32>("1e-46 is zero in f32", |x, _| _ = x * 1e-46);
    assert_refused::<bf16>("-3.40282e38 is infinite in bf16", |x, _| _ = x + f32::MIN);
    assert_refused::<f16>("100000 is infinite in f16", |x, _| _ = x / 100_000);
    assert_eq!(refusal::<f64>(|x, _| _ = x * f64::MAX * 5e-324), None);
}

#[test]
fn a_rounded_quotient_stays_one_through_arithmetic() {
    let start = "the integer quotient 7 / 2 rounds down to 3";
    assert_refused::<f32>(start, |x, t| _ = x * (t / 2));
    assert_refused::<f64>(start, |x, t| _ = (t / 7 + -(t / 2) * 4).max(1) - x);
    assert_refused::<f32>(start, |x, t| _ = x * (t * (Dim::from(7) / 2)));
    assert_refused::<f32>(start, |x, _| _ = x * x.builder().size::<Over<Const<7>, Const<2>>>());
    assert_refused::<f32>(start, |x, _| _ = x.dropout(Dim::from(7) / 2));
    assert_refused::<f32>(start, |x, _| _ = x.rms_norm(x, Dim::from(7) / 2));
    assert_refused::<f32>(start, |x, t| {
        _ = x * (0..100).fold(t / 2, |doubled, _| doubled.max(doubled));
    });
}

#[test]
fn sizes_integer_tensors_and_epsilons_take_what_they_took() {
    assert_eq!(refusal::<i32>(|x, t| _ = x * (t / 2)), None);
    assert_eq!(refusal::<f32>(|x, t| _ = x * (t / 7) * ((t - t % 2) / 2)), None);
    assert_eq!(refusal::<f32>(|x, t| _ = x * x.tile([t / 2]).dim(0)), None);
    assert_eq!(refusal::<f16>(|x, _| _ = x.layer_norm(x, x, 1e-12)), None);
}

#[test]
fn the_start_of_a_parameter_must_fit_its_type() {
    fn declare<E: Element>(init: Init) -> impl for<'g> Fn(Tensor<'g, E>, Dim<'g>) {
        move |x, _| _ = x.builder().parameter_with::<E>("w", [2], init)
    }
    assert_refused::<f16>("-1e9 is infinite in f16", declare(Init::Constant(-1e9)));
    assert_refused::<f16>("100000 is infinite in f16", declare(Init::Uniform(1e5)));
    assert_refused::<f16>("1e-9 is zero in f16", declare(Init::Normal(1e-9)));
    assert_refused::<i32>("0.5 does not fit i32", declare(Init::Constant(0.5)));
    assert_refused::<u8>("-1 does not fit u8", declare(Init::Constant(-1.0)));
    assert_eq!(refusal::<u8>(declare(Init::Constant(255.0))), None);
}

graph!(
    struct Half<N> {
        weight: Tensor![f32, N],
    }

    fn scaled<N>(x: Tensor![f32, N], by: usize) -> Tensor![f32, N] {
        x / sqrt(by)
    }

    fn halved<N>(x: Tensor![f32, N]) -> Tensor![f32, N] {
        let half = N / 2;
        scaled(x, half)
    }

    fn masked<E: Float>(mask: Tensor![E, 2], low: f64) -> Tensor![E, 2] {
        (1.0 - mask) * low
    }

    fn mean<N>(p: Half<N>) -> Tensor![f32] {
        p.weight.sum(0) / N
    }

    fn meant<N>(x: Tensor![f32, N], p: Half<{ N / 2 }>) -> [Tensor![f32]; 4] {
        let (mut indexed, middle) = (x.sum(0), x.slice(s![N / 2]));
        for i in 5 / 2..4 {
            indexed *= i;
        }
        [middle * (N / 2) as f32, middle * (N as f32 / 2), mean(p), indexed]
    }
);

#[test]
fn validation_finds_what_depends_on_symbols_and_on_the_arguments_of_graph() {
    let cause = mistake(&halved::graph(), &[("N", 7)]).cause().to_owned();
    assert!(cause.starts_with("the integer quotient 7 / 2 rounds down to 3"), "{cause}");
    let x = HostTensor::from(array![2.0_f32, 4.0, 6.0, 8.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(run_flat::<f32>(&halved::graph(), &[("x", x)])[0][..4], [1.0, 2.0, 3.0, 4.0]);

    let cause = mistake(&masked::graph::<f16>(-1e9), &[]).cause().to_owned();
    assert!(cause.starts_with("-1e9 is infinite in f16"), "{cause}");
    masked::graph::<bf16>(-1e9).check(&Bindings::new()).unwrap();
}

#[test]
fn a_cast_a_size_and_an_index_may_round_down() {
    let given = [("x", array![1.0_f32, 2.0, 4.0].into()), ("p.weight", array![5.0_f32].into())];
    assert_eq!(run_flat::<f32>(&meant::graph(), &given), [[2.0], [3.0], [5.0], [42.0]]);
}
