//! An operator on `f16` or `bf16` rounds once, however large or fine its steps are.

use crate::harness::{Case, agree, floats, gives, sliding, tensor};
use tilewright::{Partials, Session, Target};
use tilewright_ir::{Builder, DType, DType::F16, Interpolation, Sums, Value};

#[test]
fn scores_may_pass_the_range_and_the_precision_of_their_type() {
    // The scores are 131,072 apart from the last term, which gives the second key 32 more.
    for dtype in [F16, DType::BF16] {
        gives(&[3.0], |case| {
            let query = case.numbers(dtype, &[1, 1, 4], &[512.0, 0.0, 0.0, 8.0]);
            let keys = [512.0, 0.0, 0.0, 0.0, 512.0, 0.0, 0.0, 8.0];
            let values = case.numbers(dtype, &[1, 2, 1], &[1.0, 3.0]);
            query.attention(case.numbers(dtype, &[1, 2, 4], &keys), values, None)
        });
    }
}

#[test]
fn wide_sums_are_costed_and_summed_as_those_of_an_f16_product() {
    let setup = |dtype, partials| {
        let case = Case::new(1);
        let x = case.input(dtype, &[256, 256]);
        case.output(x.matmul_to(Sums::Wide, x));
        let (graph, _) = case.finish();
        Session::builder(&graph).target(Target::tiny()).partials(partials)
    };
    let seconds = |dtype, partials| setup(dtype, partials).profile().unwrap().seconds().unwrap();
    assert!(seconds(F16, Partials::F32) * 1.5 < seconds(DType::F32, Partials::F32));
    assert!(seconds(F16, Partials::F16) < seconds(F16, Partials::F32));
}

#[test]
fn every_kind_of_product_leaves_wide_sums() {
    for dtype in [F16, DType::BF16] {
        agree(|case| {
            let large = |shape: &[usize]| {
                let x = case.input(dtype, shape);
                x * x.scalar_like(4096.0)
            };
            let (rows, image) = (large(&[2, 9, 300]), large(&[1, 8, 6, 6]));
            for weight in [case.parameter(dtype, &[300, 20]), large(&[2, 300, 20])] {
                let sums = rows.matmul_to(Sums::Wide, weight);
                case.output(sums + case.parameter(dtype, &[20]).wide());
            }
            for (filters, groups) in [(16, 1), (2, 1), (8, 8)] {
                let weight = case.parameter(dtype, &[filters, 8 / groups, 3, 3]);
                let (sliding, groups) = (sliding(&[[1; 4]; 2]), (groups as i64).into());
                case.output(image.conv_to(Sums::Wide, weight, &sliding, groups));
            }
        });
    }
}

#[test]
fn sums_and_products_overflow_only_at_the_end() {
    gives(&[40000.0], |case| {
        let x = case.numbers(F16, &[1], &[40000.0]);
        case.builder.add_n(&[x, x, -x])
    });
    gives(&[2048.0; 4], |case| {
        let [large, small] = [512.0, 1.0 / 512.0].map(|it| case.numbers(F16, &[2, 2], &[it]));
        case.builder.einsum("ij,jk,kl->il", &[large, large, small])
    });
    gives(&[128.0], |case| {
        let large = case.numbers(F16, &[4], &[32768.0]);
        case.builder.einsum("i,j->j", &[large, case.numbers(F16, &[1], &[1.0 / 1024.0])])
    });
    gives(&[0.0; 2], |case| {
        let x = case.numbers(F16, &[4], &[40000.0]);
        let two = case.numbers(F16, &[2], &[2.0]);
        x.rotary(two, two).split(2, 0)[0]
    });
}

#[test]
fn norms_overflow_only_at_the_end() {
    // The difference from the mean, and then the scale, are what does not fit.
    for (x, vectors, expected) in [
        (40000.0, [1.0, 0.0, -40000.0, 16.0], 20000.0),
        (1.0 / 1024.0, [1024.0, 0.0, 0.0, 1.0 / 16384.0], 128.0),
    ] {
        gives(&[expected], |case| {
            let vectors = vectors.map(|it| case.numbers(F16, &[1], &[it]));
            case.numbers(F16, &[1, 1], &[x]).batch_norm(vectors, 0.0)
        });
    }
    gives(&[-32768.0, -32768.0, -32768.0, -32768.0, 49152.0], |case| {
        let [weight, bias] = [32768.0, -16384.0].map(|it| case.numbers(F16, &[1], &[it]));
        case.numbers(F16, &[1, 1, 5], &[0.0, 0.0, 0.0, 0.0, 5.0]).instance_norm(weight, bias, 0.0)
    });
}

/// What each composite gives in `f64` is checked against PyTorch elsewhere.
#[test]
fn composites_are_within_half_a_step_of_their_exact_results() {
    type Build = for<'g> fn(Value<'g>) -> Value<'g>;
    let composites: [(&str, Build); 11] = [
        ("silu", |x| x.silu()),
        ("softplus", |x| x.softplus()),
        ("mish", |x| x.mish()),
        ("elu", |x| x.elu(x.scalar_like(1.75))),
        ("hard_sigmoid", |x| x.hard_sigmoid()),
        ("hard_swish", |x| x.hard_swish()),
        ("rsqrt", |x| x.abs().rsqrt()),
        ("rms_norm", |x| x.rms_norm(x.flip(0), 1e-5)),
        ("rotary", |x| x.rotary(x.split(2, 0)[1], x.flip(0).split(2, 0)[1])),
        ("add_n", |x| x.builder().add_n(&[x, x.flip(0).abs(), -x])),
        ("resize", |x| {
            x.reshape(&[8.into(), 8.into()]).resize(&[11.into(), 13.into()], Interpolation::Linear)
        }),
    ];
    let mut random = fastrand::Rng::with_seed(8);
    for (dtype, half_step) in [(F16, 2_f64.powi(-11)), (DType::BF16, 2_f64.powi(-8))] {
        let x = tensor(dtype, &[64], || random.f64() * 12.0 - 6.0);
        for (name, build) in composites {
            let builder = Builder::new();
            let x = builder.constant(x.clone());
            let [found, exact] = [x, x.cast(DType::F64)].map(|x| floats(&build(x).eval().unwrap()));
            for (found, exact) in found.into_iter().zip(exact) {
                let error = (found - exact).abs();
                assert!(error <= exact.abs() * half_step + 1e-6, "{name}: {found}, not {exact}");
            }
        }
    }
    agree(|case| composites.iter().for_each(|it| case.output(it.1(case.input(F16, &[64])))));
}
