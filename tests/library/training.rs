//! Optimizers, held against PyTorch. `tools/training_reference.py` stored its values.

use crate::{
    harness::{dims, floats, tensor},
    sessions::setups,
};
use ndarray::{Array, array};
use std::{ops::Range, path::PathBuf};
use tilewright::{Anchor, DataFlow, Error, Inputs, Session, SessionBuilder, Weights};
use tilewright_ir::{
    Builder, DType, Graph, HostTensor, ParameterOptions, Role, Sliding,
    primitive::ReduceOp,
    training::{AdamW, Optimizer, Sgd},
};

pub fn stored(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "data", file].iter().collect()
}

pub fn pytorch() -> Weights {
    Weights::open(stored("pytorch.safetensors")).unwrap()
}

/// The script's network, with dropout before its last layer.
pub fn network(dtype: DType, dropout: f64) -> Graph {
    let builder = Builder::new();
    let declare = |name: &str, shape: &[usize]| {
        let role = if name.contains("running") { Role::Buffer } else { Role::Trained };
        let options = ParameterOptions { role, ..Default::default() };
        builder.parameter(name, dtype, &dims(shape), options)
    };
    let sliding = |stride: i64, padding: i64| Sliding {
        stride: vec![stride.into(); 2],
        padding: vec![(padding.into(), padding.into()); 2],
        dilation: vec![1.into(); 2],
    };
    let norm = ["weight", "bias", "running_mean", "running_var"]
        .map(|name| declare(&format!("norm.{name}"), &[3]));
    let features = builder
        .input("x", dtype, &dims(&[4, 2, 4, 4]))
        .conv(declare("conv.weight", &[3, 2, 3, 3]), &sliding(1, 1), 1.into())
        .batch_norm_training(norm, 1e-5, 0.1)
        .relu()
        .pool(ReduceOp::Max, &dims(&[2, 2]), &sliding(2, 0))
        .flatten(1)
        .dropout(dropout);
    let logits =
        features.matmul(declare("fc.weight", &[3, 12]).transpose(0, 1)) + declare("fc.bias", &[3]);
    let labels = builder.input("labels", DType::I64, &dims(&[4]));
    let targets = builder.input("targets", dtype, &dims(&[4, 3]));
    builder.output("entropy", logits.cross_entropy(labels));
    builder.output("error", logits.mean_squared_error(targets));
    builder.finish()
}

fn converted(values: &HostTensor, dtype: DType) -> HostTensor {
    if !values.dtype().is_float() {
        return values.clone();
    }
    let mut numbers = floats(values).into_iter();
    tensor(dtype, values.shape(), || numbers.next().unwrap())
}

/// Some of the script's ten batches.
pub fn batches(range: Range<usize>, dtype: DType) -> Inputs {
    let inputs = ["x", "labels", "targets"].map(|name| {
        let all = converted(pytorch().get(name).unwrap(), dtype);
        let each = all.as_bytes().len() / 10;
        let bytes = all.as_bytes()[range.start * each..range.end * each].to_vec();
        let shape = [&[range.len()], &all.shape()[1..]].concat();
        (name, HostTensor::from_bytes(all.dtype(), shape, bytes).unwrap())
    });
    inputs.into_iter().collect()
}

/// Gives a session the parameters that the script started from.
pub fn started(setup: SessionBuilder, dtype: DType) -> SessionBuilder {
    let stored = pytorch();
    let keys = stored.keys().filter_map(|key| Some((key, key.strip_prefix("start.")?)));
    keys.fold(setup, |setup, (key, name)| {
        setup.parameter(name, converted(stored.get(key).unwrap(), dtype))
    })
}

#[track_caller]
fn assert_matches_pytorch(run: &str, loss: &str, optimizer: Optimizer, frozen: Option<&str>) {
    let expected = pytorch();
    for (dtype, tolerance) in [(DType::F64, 1e-11), (DType::F32, 1e-4)] {
        let assert_close = |found: Vec<f64>, key: String| {
            let expected = floats(expected.get(&key).unwrap());
            assert_eq!(found.len(), expected.len());
            let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance);
            assert!(is_close, "{key} in {dtype} is {found:?}, not {expected:?}");
        };
        let graph = network(dtype, 0.0);
        for setup in setups(&graph) {
            let setup = frozen.into_iter().fold(started(setup, dtype), SessionBuilder::freeze);
            let flow = DataFlow::from_names(5, [loss]).unwrap();
            let mut session = setup.train(loss, optimizer).data_flow(flow).build().unwrap();
            let mut losses = floats(&session.run(batches(0..5, dtype)).unwrap()[0]);
            session.set_learning_rate(0.03).unwrap();
            losses.extend(floats(&session.run(batches(5..10, dtype)).unwrap()[0]));
            assert_close(losses, format!("losses.{run}"));
            for name in graph.parameters().iter().map(|parameter| parameter.name()) {
                assert_close(floats(&session.parameter(name).unwrap()), format!("{run}.{name}"));
            }
        }
    }
}

#[test]
fn ten_steps_of_sgd_match_pytorch() {
    assert_matches_pytorch("sgd", "entropy", Sgd::new(0.1).into(), None);
}

#[test]
fn ten_steps_with_momentum_and_weight_decay_match_pytorch() {
    let sgd = Sgd::new(0.1).momentum(0.9).weight_decay(0.05);
    assert_matches_pytorch("momentum", "entropy", sgd.into(), None);
}

#[test]
fn ten_steps_of_adamw_match_pytorch() {
    assert_matches_pytorch("adamw", "entropy", AdamW::new(0.1).into(), None);
}

#[test]
fn ten_steps_of_a_tuned_adamw_with_a_frozen_layer_match_pytorch() {
    let adamw = AdamW::new(0.1).betas(0.5, 0.9).epsilon(1e-3).weight_decay(0.3);
    assert_matches_pytorch("tuned", "error", adamw.into(), Some("conv"));
}

/// `loss = sum(scaled^2)`, where `scaled = w * x`. Nothing reads `spare`.
fn scaling(dtype: DType) -> Graph {
    let builder = Builder::new();
    let [w, _] = ["w", "spare"].map(|name| {
        let default = Some(tensor(dtype, &[2], || 1.0).into());
        builder.parameter(
            name,
            dtype,
            &dims(&[2]),
            ParameterOptions { default, ..Default::default() },
        )
    });
    let scaled = (w * builder.input("x", dtype, &dims(&[2]))).named("scaled");
    scaled.argmax(0, false).named("largest");
    builder.output("loss", scaled.square().sum(&[0], false));
    builder.finish()
}

#[test]
fn gradients_of_parameters_and_intermediates_are_anchored_while_training() {
    let anchors = [("w", Anchor::Final), ("w.grad", Anchor::Sum), ("scaled.grad", Anchor::All)];
    for setup in setups(&scaling(DType::F32)) {
        let setup =
            setup.train("loss", Sgd::new(0.25)).data_flow(DataFlow::new(2, anchors).unwrap());
        let mut session = setup.build().unwrap();
        let outputs = session.run(Inputs::new().with("x", array![[1.0_f32, 2.0], [1.0, 1.0]]));
        let found = |name| floats(outputs.as_ref().unwrap().get(name).unwrap());
        // The gradients of `w` are [2, 8] and then [1, -2].
        assert_eq!(found("scaled.grad"), [2.0, 4.0, 1.0, -2.0]);
        assert_eq!((found("w.grad"), found("w")), (vec![3.0, 6.0], vec![0.5, -1.0]));
        assert_eq!(floats(&session.parameter("w").unwrap()), [0.25, -0.5]);
    }
}

#[test]
fn f16_parameters_have_f32_state_and_unused_ones_stay() {
    let adamw = AdamW::new(0.25).betas(0.0, 0.999).weight_decay(1.0);
    let mut session = Session::builder(&scaling(DType::F16)).train("loss", adamw).build().unwrap();
    // In f16 the square of the first gradient would overflow, and the epsilon would be 0.
    let x = array![100.0, 0.0].mapv(half::f16::from_f32);
    session.run(Inputs::new().with("x", x)).unwrap();
    assert_eq!(floats(&session.parameter("w").unwrap()), [0.5, 0.75]);
    assert_eq!(floats(&session.parameter("spare").unwrap()), [1.0, 1.0]);
}

#[test]
fn what_cannot_be_trained_is_explained() {
    let setup = || Session::builder(&scaling(DType::F32));
    let refused = |setup: SessionBuilder, expected: &str| {
        let message = setup.build().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    };
    let sgd = Sgd::new(0.1);
    refused(setup().train("los", sgd), "nothing is named `los`");
    refused(setup().train("scaled", sgd), "mul: a loss must be one float, and this is f32[2]");
    refused(setup().train("largest", sgd), "a loss must be one float, and this is i64[]");
    refused(setup().train("loss", sgd).freeze("spa"), "nothing is named `spa`");
    refused(setup().train("loss", sgd).freeze("w"), "no gradient flows from the loss");
    refused(setup().train("loss", Sgd::new(f64::NAN)), "learning rate is NaN, and must be from 0");
    refused(setup().train("loss", Sgd::new(1e300)), "is 1e300, and must be from 0 to 3.4e38");
    // Each setting is in range, and their product would make the parameters NaN.
    let quick = || tilewright::Group::named("w").rate_factor(1e30);
    let overflows = "when the other settings multiply it";
    refused(setup().train("loss", Sgd::new(1e10)).group(quick()), overflows);
    refused(setup().train("loss", AdamW::new(1e38)), overflows);
    refused(setup().train("loss", AdamW::new(1e20).weight_decay(1e20)), overflows);
    let mut session = setup().seed(0).train("loss", sgd).group(quick()).build().unwrap();
    assert!(session.set_learning_rate(1e10).unwrap_err().to_string().contains(overflows));
    refused(
        setup().train("loss", sgd.momentum(1.0)),
        "momentum is 1.0, and must be at least 0 and",
    );
    refused(setup().train("loss", AdamW::new(0.1).epsilon(0.0)), "epsilon is 0");
    let flow = DataFlow::from_names(1, ["largest.grad"]).unwrap();
    refused(setup().differentiate("loss").data_flow(flow), "only floats have gradients");

    let builder = Builder::new();
    let w = builder.parameter("w", DType::F32, &[], Default::default());
    builder.update(w, -w);
    builder.output("loss", w.square());
    refused(Session::builder(&builder.finish()).train("loss", sgd), "the graph updates `w` itself");

    let set_rate = |setup: SessionBuilder, rate| setup.build().unwrap().set_learning_rate(rate);
    assert!(matches!(set_rate(setup(), 0.1), Err(Error::NoOptimizer)));
    assert!(matches!(set_rate(setup().train("loss", sgd), -0.1), Err(Error::Setting(_))));
}

#[test]
fn a_learning_rate_is_checked_as_a_parameter_too() {
    let setup = Session::builder(&scaling(DType::F32)).train("loss", Sgd::new(0.1));
    let name = "tilewright.sgd.learning_rate";
    assert!(matches!(setup.clone().parameter(name, f32::NAN).build(), Err(Error::Setting(_))));
    let mut session = setup.build().unwrap();
    assert!(matches!(session.set_parameter(name, -1.0_f32), Err(Error::Setting(_))));
    assert_eq!(session.parameter(name).unwrap(), 0.1_f32.into());
}

#[test]
fn one_loss_is_trained_and_another_differentiated() {
    let builder = Builder::new();
    let w = builder.parameter("w", DType::F32, &[], Default::default());
    builder.output("square", w.square());
    builder.output("negated", -w);
    let flow = DataFlow::new(1, [("w.grad", Anchor::Final)]).unwrap();
    let setup = Session::builder(&builder.finish()).parameter("w", 4.0_f32).data_flow(flow);
    for setup in [
        setup.clone().train("square", Sgd::new(0.25)).differentiate("negated"),
        setup.differentiate("negated").train("square", Sgd::new(0.25)),
    ] {
        let mut session = setup.build().unwrap();
        assert_eq!(session.run(Inputs::new()).unwrap()[0], (-1.0_f32).into());
        assert_eq!(session.parameter("w").unwrap(), 2.0_f32.into());
    }
}

#[test]
fn a_batch_that_is_not_finite_fails_and_changes_nothing() {
    let builder = Builder::new();
    let w = builder.parameter("w", DType::F32, &dims(&[2]), Default::default());
    let [x, offset] = ["x", "offset"].map(|name| builder.input(name, DType::F32, &dims(&[2])));
    builder.output("loss", ((w - x).sqrt() + offset).sum(&[0], false));
    let inputs = |x: f32, offset: f32| {
        Inputs::new().with("x", array![0.0, x]).with("offset", array![0.0, offset])
    };
    for setup in setups(&builder.finish()) {
        for optimizer in [Optimizer::from(Sgd::new(1.0).momentum(0.5)), AdamW::new(1.0).into()] {
            let setup = setup.clone().parameter("w", array![4.0_f32, 4.0]).train("loss", optimizer);
            let [mut session, mut undisturbed] = [(); 2].map(|()| setup.clone().build().unwrap());
            // Both are NaN, then the gradient alone is infinite, then the loss alone.
            for (x, offset) in [(5.0, 0.0), (4.0, 0.0), (0.0, f32::NEG_INFINITY)] {
                let outcome = session.run(inputs(x, offset));
                assert!(matches!(outcome, Err(Error::NotFinite { .. })), "{outcome:?}");
            }
            for _ in 0..3 {
                let batch = inputs(0.0, 0.0);
                assert_eq!(session.run(&batch).unwrap(), undisturbed.run(&batch).unwrap());
            }
        }
    }
}

#[test]
fn a_label_outside_the_classes_is_refused_as_it_was_given() {
    let builder = Builder::new();
    let logits = builder.input("logits", DType::F32, &dims(&[2, 200]));
    builder.output("loss", logits.cross_entropy(builder.input("labels", DType::I32, &dims(&[2]))));
    let gradient_only = DataFlow::new(1, [("logits.grad", Anchor::Final)]).unwrap();
    for setup in setups(&builder.finish()) {
        let mut forward = setup.clone().build().unwrap();
        let mut backward =
            setup.differentiate("loss").data_flow(gradient_only.clone()).build().unwrap();
        for wrong in [-1, -100, -200, -201, 200, i32::MIN] {
            let inputs = Inputs::new().with("logits", Array::<f32, _>::zeros((2, 200)));
            let error = forward.run(inputs.with("labels", array![0, wrong])).unwrap_err();
            let inputs = Inputs::new().with("logits", Array::<f32, _>::zeros((1, 2, 200)));
            let step = backward.run(inputs.with("labels", array![[0, wrong]]));
            let Err(Error::Batch { cause, .. }) = step else { panic!("{wrong} has a gradient") };
            for error in [error, *cause] {
                let Error::LabelOutOfRange { label, classes, .. } = error else {
                    panic!("{error}")
                };
                assert_eq!((label, classes), (wrong.into(), 200));
            }
        }
    }

    let builder = Builder::new();
    let loss = builder.constant(array![0.0_f32, 1.0]).cross_entropy(builder.constant(-1_i64));
    let error = loss.eval().unwrap_err().to_string();
    assert!(error.contains("the label -1 is not one of the classes 0..2"), "{error}");
}
