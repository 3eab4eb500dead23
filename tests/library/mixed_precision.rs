//! Training in `f16` and `bf16` follows training in `f32`, which `training` holds against PyTorch.

use crate::{
    harness::{dims, floats, tensor},
    sessions::setups,
    training::{batches, network, started},
};
use tilewright::{Anchor, DataFlow, Error, Inputs, Session, Target, Weights};
use tilewright_ir::{
    Builder,
    DType::{self, BF16, F16, F32},
    Graph, Init, ParameterOptions, Role,
    training::{AdamW, Optimizer, Sgd},
};

const SCALE: &str = "tilewright.loss_scale";

fn starting_at(value: f64) -> ParameterOptions {
    ParameterOptions { init: Init::Constant(value), ..Default::default() }
}

fn number(session: &Session, name: &str) -> f64 {
    floats(&session.parameter(name).unwrap())[0]
}

fn step(batches: usize, anchor: &str) -> DataFlow {
    DataFlow::from_names(batches, [anchor]).unwrap()
}

/// `(w - 3)^2`, from a `w` of 1.
fn distance(dtype: DType) -> Graph {
    let builder = Builder::new();
    let w = builder.parameter("w", dtype, &[], starting_at(1.0));
    builder.output("loss", (w - w.scalar_like(3.0)).square());
    builder.finish()
}

#[test]
fn steps_that_are_too_small_for_a_weight_add_up() {
    for optimizer in [Optimizer::from(AdamW::new(1e-3)), Sgd::new(1e-4).into()] {
        let [exact, halves @ ..] = [F32, F16, BF16].map(|dtype| {
            let setup = Session::builder(&distance(dtype)).target(Target::host());
            let mut session =
                setup.train("loss", optimizer).data_flow(step(3000, "loss")).build().unwrap();
            session.run(Inputs::new()).unwrap();
            number(&session, "w")
        });
        assert!(exact > 1.9 && halves.iter().all(|w| (w - exact).abs() < 0.02), "{halves:?}");
    }
}

#[test]
fn a_weight_that_is_set_overrules_its_master() {
    for setup in setups(&distance(BF16)) {
        let mut session = setup.train("loss", Sgd::new(0.25)).build().unwrap();
        session.run(Inputs::new()).unwrap();
        session.set_parameter("w", half::bf16::from_f32(7.0)).unwrap();
        session.run(Inputs::new()).unwrap();
        assert_eq!(number(&session, "w"), 5.0);
    }
}

/// By how much a classifier of two layers lowers its loss in 600 batches.
fn progress(dtype: DType) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    let mut uniform =
        |shape: &[usize], bound: f64| tensor(F32, shape, || (2.0 * random.f64() - 1.0) * bound);
    let builder = Builder::new();
    let x = builder.constant(uniform(&[64, 32], 2.0));
    let labels = x.matmul(builder.constant(uniform(&[32, 10], 1.0))).argmax(1, false);
    let mut weight = |name, shape: [usize; 2]| {
        let mut values = floats(&uniform(&shape, (shape[0] as f64).powf(-0.5))).into_iter();
        let default = Some(tensor(dtype, &shape, || values.next().unwrap()));
        builder.parameter(
            name,
            dtype,
            &dims(&shape),
            ParameterOptions { default: default.map(Into::into), ..starting_at(0.0) },
        )
    };
    let hidden = x.cast(dtype).matmul(weight("hidden", [32, 64])).relu();
    builder.output("loss", hidden.matmul(weight("head", [64, 10])).cross_entropy(labels));
    let setup = Session::builder(&builder.finish()).target(Target::host());
    let setup = setup.train("loss", AdamW::new(5e-5)).data_flow(step(600, "loss"));
    let losses = floats(&setup.build().unwrap().run(Inputs::new()).unwrap()[0]);
    losses[0] - losses[599]
}

#[test]
fn a_classifier_learns_as_much_at_a_small_rate_as_in_f32() {
    let [exact, halves @ ..] = [F32, F16, BF16].map(progress);
    println!("the loss falls by {exact} in f32, and by {halves:?} in f16 and bf16");
    assert!(exact > 0.3 && halves.iter().all(|it| (it / exact - 1.0).abs() < 0.1));
}

#[test]
fn gradients_of_cross_entropy_do_not_underflow() {
    // The gradient of a wrong class's logit is `1 / (ROWS * CLASSES)`, which rounds to 0 in f16.
    const ROWS: usize = 8192;
    const CLASSES: usize = 4100;
    let builder = Builder::new();
    let bias = builder.parameter("bias", F16, &dims(&[CLASSES]), starting_at(0.0));
    let labels = builder.constant(0_i64).broadcast_to(&dims(&[ROWS]));
    builder.output("loss", bias.broadcast_to(&dims(&[ROWS, CLASSES])).cross_entropy(labels));
    let setup = Session::builder(&builder.finish()).target(Target::host());
    let setup = setup.data_flow(step(1, "bias.grad"));
    for setup in [setup.clone().differentiate("loss"), setup.train("loss", Sgd::new(1.0))] {
        let gradient = floats(&setup.build().unwrap().run(Inputs::new()).unwrap()[0]);
        assert!((gradient[1] * CLASSES as f64 - 1.0).abs() < 2e-3, "{}", gradient[1]);
    }
}

/// `sum(w * x * 2)`, in `f16` up to the sum. The gradient of `w` is `2 * x`.
fn product() -> Graph {
    let builder = Builder::new();
    let w = builder.parameter("w", F32, &[], starting_at(0.0));
    let product = w.cast(F16) * builder.input("x", F16, &[]);
    builder.output("loss", product.cast(F32) * builder.constant(2.0_f32));
    builder.finish()
}

fn x(values: &[f64]) -> Inputs {
    let mut numbers = values.iter().copied();
    Inputs::new().with("x", tensor(F16, &[values.len()], || numbers.next().unwrap()))
}

#[test]
fn an_overflow_that_the_scale_caused_costs_no_update() {
    for setup in setups(&product()) {
        let flow = DataFlow::new(3, [("w.grad", Anchor::All), ("loss", Anchor::Sum)]).unwrap();
        let setup = setup.train("loss", Sgd::new(1.0 / 1024.0)).data_flow(flow);
        let mut session = setup.build().unwrap();
        let outputs = session.run(x(&[0.125, 64.0, 1024.0])).unwrap();
        assert_eq!(floats(outputs.get("w.grad").unwrap()), [0.25, 128.0, 2048.0]);
        assert_eq!(number(&session, "w"), -(0.25 + 128.0 + 2048.0) / 1024.0);
        assert_eq!(floats(outputs.get("loss").unwrap()), [-(0.03125 + 256.5)]);
        assert_eq!(number(&session, SCALE), 16.0);
    }
}

#[test]
fn an_overflow_of_the_models_own_fails_and_leaves_the_scale() {
    for setup in setups(&product()) {
        let setup = setup.train("loss", Sgd::new(1.0)).data_flow(step(1, "loss"));
        let mut session = setup.build().unwrap();
        for (value, is_gradient) in [(60_000.0, true), (f64::NAN, false)] {
            let Err(Error::Batch { cause, .. }) = session.run(x(&[value])) else { panic!() };
            assert!(
                matches!(*cause, Error::NotFinite { in_gradient, .. } if in_gradient == is_gradient)
            );
            assert_eq!([number(&session, "w"), number(&session, SCALE)], [0.0, 65_536.0]);
        }
        assert!(matches!(session.set_parameter(SCALE, f32::INFINITY), Err(Error::Setting(_))));
    }
}

#[test]
fn an_anchored_gradient_is_infinite_only_if_it_would_be_without_the_scale() {
    for setup in setups(&product()) {
        for (w, expected) in [(1024.0_f32, 2048.0), (60_000.0, f64::INFINITY)] {
            let setup = setup.clone().parameter("w", w).data_flow(step(1, "x.grad"));
            let mut session = setup.train("loss", Sgd::new(0.1)).build().unwrap();
            assert_eq!(floats(&session.run(x(&[0.0])).unwrap()[0]), [expected]);
        }
    }
}

#[test]
fn an_infinite_gradient_that_is_watched_harms_neither_training_nor_later_batches() {
    let builder = Builder::new();
    let w = builder.parameter("w", F16, &[], starting_at(1.0));
    let tiny = builder.constant(2_f32.powi(-26));
    let x = builder.input("x", F16, &[]);
    let root = (x.sqrt() + w) * x.scalar_like(64.0);
    builder.output("loss", root.cast(F32) * tiny);
    let setup = Session::builder(&builder.finish()).target(Target::host());
    let setup = setup.train("loss", Sgd::new(2_f64.powi(16))).data_flow(step(2, "x.grad"));
    let mut session = setup.build().unwrap();
    let gradients = floats(&session.run(self::x(&[0.0, 1.0])).unwrap()[0]);
    assert!(!gradients[0].is_finite() && gradients[1] == 2_f64.powi(-21), "{gradients:?}");
    assert_eq!(number(&session, "w"), 1.0 - 2.0 / 16.0);
}

#[test]
fn the_gradient_of_a_weight_that_is_used_often_does_not_stall() {
    let builder = Builder::new();
    let w = builder.parameter("w", BF16, &[], starting_at(0.0));
    builder.output("loss", (1..1000).fold(w, |sum, _| sum + w));
    let setup = Session::builder(&builder.finish()).target(Target::host()).differentiate("loss");
    let mut session = setup.data_flow(step(1, "w.grad")).build().unwrap();
    assert_eq!(floats(&session.run(Inputs::new()).unwrap()[0]), [1000.0]);
}

#[test]
fn the_scale_grows_back() {
    let setup = Session::builder(&product()).target(Target::host()).parameter(SCALE, 2.0_f32);
    let mut session =
        setup.train("loss", Sgd::new(0.0)).data_flow(step(400, "loss")).build().unwrap();
    session.run(x(&[1.0; 400])).unwrap();
    assert_eq!(number(&session, SCALE), 16.0);
}

#[test]
fn running_statistics_do_not_stall() {
    let builder = Builder::new();
    let vectors = ["weight", "bias", "mean", "variance"].map(|name| {
        builder.parameter(
            name,
            BF16,
            &dims(&[1]),
            ParameterOptions { role: Role::Buffer, ..starting_at(1.0) },
        )
    });
    let x = builder.constant(ndarray::array![[1.0_f32], [2.0]]).cast(BF16);
    builder.output("y", x.batch_norm_training(vectors, 1e-5, 0.002));
    let setup = Session::builder(&builder.finish()).target(Target::host());
    let mut session = setup.data_flow(step(500, "y")).build().unwrap();
    session.run(Inputs::new()).unwrap();
    let kept = 0.998_f64.powi(500);
    assert!((number(&session, "mean") - (1.5 - 0.5 * kept)).abs() < 4e-3);
    assert!((number(&session, "variance") - (0.5 + 0.5 * kept)).abs() < 4e-3);
}

#[test]
fn resuming_gives_the_bits_of_training_straight_through() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for dtype in [F16, BF16] {
        for setup in setups(&network(dtype, 0.25)) {
            let setup = setup.train("entropy", AdamW::new(1e-3)).data_flow(step(5, "entropy"));
            let mut straight = started(setup.clone(), dtype).build().unwrap();
            straight.run(batches(0..5, dtype)).unwrap();
            straight.save(&file).unwrap();
            let mut resumed = setup.resume(Weights::open(&file).unwrap()).build().unwrap();
            let rest = batches(5..10, dtype);
            assert_eq!(resumed.run(&rest).unwrap(), straight.run(&rest).unwrap());
            let master = "tilewright.master.fc.weight";
            assert_eq!(resumed.parameter(master).unwrap(), straight.parameter(master).unwrap());
        }
    }
}
