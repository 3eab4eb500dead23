//! Clipping, schedules, groups and ignored labels. `tools/training_reference.py` stored PyTorch's values.

use crate::{harness::floats, sessions::setups, training::stored};
use std::ops::Range;
use tilewright::{
    Error, Group, HostTensor, Optimizer, Schedule, SessionBuilder,
    ndarray::{Array, Axis, arr0, arr2, array},
    prelude::*,
};

const NORM: &str = "tilewright.gradient_norm";
const RATE: &str = "tilewright.learning_rate";

graph!(
    struct Network<E: Float> {
        embed: nn::Embedding<7, 6, E>,
        fc: nn::Linear<6, 8, E>,
        norm: nn::LayerNorm<8, E>,
        head: nn::Linear<8, 7, E>,
    }

    fn loss<E: Float>(
        ids: Tensor![i64, 3, 5],
        labels: Tensor![i64, 3, 5],
        #[param(flatten)] p: Network<E>,
    ) -> Tensor![E] {
        let features = p.norm.forward(p.fc.forward(p.embed.forward(ids)).gelu(), 1e-5);
        p.head.forward(features).cross_entropy_with(labels, -100, 0.1)
    }

    fn padded(logits: Tensor![f32, 2, 3], labels: Tensor![i32, 2]) -> Tensor![f32] {
        logits.cross_entropy_with(labels, -100, 0.0)
    }

    fn linear(x: Tensor![f32, 2], #[param] w: Tensor![f32, 2]) -> Tensor![f32] {
        (w * x).sum(0)
    }
);

fn pytorch() -> Weights {
    Weights::open(stored("tuned.safetensors")).unwrap()
}

fn optimizers() -> [(&'static str, Optimizer); 2] {
    [
        ("adamw", AdamW::new(0.05).weight_decay(0.2).into()),
        ("sgd", Sgd::new(0.3).momentum(0.5).weight_decay(0.2).into()),
    ]
}

/// The script's settings, for steps of five batches.
fn tuned(setup: SessionBuilder, optimizer: Optimizer) -> SessionBuilder {
    setup
        .weights(pytorch().with_prefix("start").allow_rounding())
        .train("output", optimizer)
        .clip_gradients(1.0)
        .schedule(Schedule::cosine(20, 0.1).warm_up(4))
        .group(Group::named("embed").weight_decay(0.7).rate_factor(0.5))
        .group(Group::named("embed.weight").weight_decay(0.02))
        .group(Group::vectors().weight_decay(0.0))
        .group(Group::named("head.*").rate_factor(2.0))
        .data_flow(DataFlow::from_names(5, ["output", NORM, RATE]).unwrap())
}

fn batches(range: Range<usize>) -> Inputs {
    let part = |name| {
        let all = pytorch().get(name).unwrap().to_array::<i64>().unwrap();
        (name, HostTensor::from(all.slice_axis(Axis(0), range.clone().into()).to_owned()))
    };
    ["ids", "labels"].map(part).into_iter().collect()
}

fn assert_matches_pytorch(graph: &Graph, tolerance: f64) {
    let expected = pytorch();
    let assert_close = |found: Vec<f64>, key: String| {
        let expected = floats(expected.get(&key).unwrap());
        assert_eq!(found.len(), expected.len());
        let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance);
        assert!(is_close, "{key} is {found:?}, not {expected:?}");
    };
    for (run, optimizer) in optimizers() {
        let norms = floats(expected.get(&format!("norms.{run}")).unwrap());
        assert!(norms.iter().any(|&it| it > 1.1) && norms.iter().any(|&it| it < 0.9));
        for setup in setups(graph) {
            let mut session = tuned(setup, optimizer).build().unwrap();
            let steps = [0, 5, 10, 15].map(|first| session.run(batches(first..first + 5)).unwrap());
            for (anchor, key) in [("output", "losses"), (NORM, "norms"), (RATE, "rates")] {
                let found = steps.iter().flat_map(|step| floats(step.get(anchor).unwrap()));
                assert_close(found.collect(), format!("{key}.{run}"));
            }
            for name in graph.parameters().iter().map(|parameter| parameter.name()) {
                assert_close(floats(&session.parameter(name).unwrap()), format!("{run}.{name}"));
            }
        }
    }
}

#[test]
fn twenty_steps_match_pytorch() {
    assert_matches_pytorch(&loss::graph::<f32>(), 1e-4);
    assert_matches_pytorch(&loss::graph::<f64>(), 1e-10);
}

#[test]
fn the_loss_scale_counts_neither_in_the_norm_nor_in_the_clipping() {
    assert_matches_pytorch(&loss::graph::<f16>(), 3e-2);
}

#[test]
fn a_schedule_goes_on_from_a_checkpoint() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (_, optimizer) in optimizers() {
        let setup = tuned(Session::builder(&loss::graph::<f32>()), optimizer);
        let mut unbroken = setup.clone().build().unwrap();
        unbroken.run(batches(0..5)).unwrap();
        unbroken.save(&file).unwrap();
        let mut resumed = setup.resume(Weights::open(&file).unwrap()).build().unwrap();
        assert_eq!(resumed.run(batches(5..10)).unwrap(), unbroken.run(batches(5..10)).unwrap());
    }
}

#[test]
fn resuming_notices_each_changed_setting() {
    let (file, adamw) = (tempfile::NamedTempFile::new().unwrap(), optimizers()[0].1);
    let plain = Session::builder(&loss::graph::<f32>()).target(Target::host());
    let (setup, plain) =
        (|| tuned(plain.clone(), adamw), plain.clone().train("output", adamw).seed(0));
    let resumed = |first: SessionBuilder, second: SessionBuilder| {
        first.build().unwrap().save(&file).unwrap();
        second.resume(Weights::open(&file).unwrap()).build()
    };
    let cosine =
        |end, floor, warm_up| setup().schedule(Schedule::cosine(end, floor).warm_up(warm_up));
    let fc = || Group::named("fc.weight");
    for (other, theirs, ours) in [
        (setup().clip_gradients(2.0), "with max_norm 1.0", "with max_norm 2.0"),
        (cosine(30, 0.1, 4), "with cosine_updates 20.0", "with cosine_updates 30.0"),
        (cosine(20, 0.0, 4), "with cosine_floor 0.1", "with cosine_floor 0.0"),
        (cosine(20, 0.1, 0), "with warm_up 4.0", "with warm_up 0.0"),
        (setup().group(fc().rate_factor(3.0)), "factor.fc.weight 1.0", "factor.fc.weight 3.0"),
        (setup().group(fc().weight_decay(0.0)), "decay.fc.weight 0.2", "decay.fc.weight 0.0"),
        (plain, "cosine_floor 0.1, and 8 more", "cosine_floor 0.0, and 8 more"),
    ] {
        let forth = (resumed(setup(), other.clone()), [theirs, ours]);
        for (outcome, [theirs, ours]) in [forth, (resumed(other, setup()), [ours, theirs])] {
            let Err(Error::OtherOptimizer { saved, given, .. }) = outcome else { panic!("{ours}") };
            assert!(saved.ends_with(theirs) && given.ends_with(ours), "{saved}; {given}");
        }
    }
    resumed(setup(), setup().group(fc().weight_decay(0.2)).freeze("head")).unwrap();
}

#[test]
fn a_schedule_waits_for_a_failed_batch_and_stays_at_its_floor() {
    for setup in setups(&linear::graph()) {
        let setup = setup.seed(0).train("output", Sgd::new(1.0)).clip_gradients(1.0);
        let setup = setup.schedule(Schedule::cosine(3, 0.25).warm_up(2));
        let flow = DataFlow::from_names(1, [NORM, RATE]).unwrap();
        let mut session = setup.data_flow(flow).build().unwrap();
        session.set_learning_rate(2.0).unwrap();
        for rate in [0.0, 1.0, 2.0, 0.5, 0.5, 0.5] {
            // The gradient of the second is finite, and its norm is not.
            for x in [f32::NAN, 1e30] {
                let error = session.run(Inputs::new().with("x", array![[x, 0.0]])).unwrap_err();
                assert!(error.to_string().contains("NaN or infinite"), "{error}");
            }
            let outputs = session.run(Inputs::new().with("x", array![[3.0_f32, 4.0]])).unwrap();
            assert_eq!([floats(&outputs[0]), floats(&outputs[1])], [[5.0], [rate]]);
        }
        let w = floats(&session.parameter("w").unwrap());
        assert!((w[0] + 4.5 * 0.6).abs() < 1e-5 && (w[1] + 4.5 * 0.8).abs() < 1e-5, "{w:?}");
    }
}

#[test]
fn settings_that_make_no_sense_are_explained() {
    let untrained = Session::builder(&linear::graph()).seed(0);
    let setup = || untrained.clone().train("output", Sgd::new(0.1));
    for (setup, expected) in [
        (setup().clip_gradients(0.0), "largest norm is 0.0"),
        (setup().clip_gradients(f64::NAN), "largest norm is NaN"),
        (setup().schedule(Schedule::cosine(0, 0.0)), "number of updates is 0"),
        (setup().schedule(Schedule::cosine(5, 0.0).warm_up(5)), "must be above the warm-up's"),
        (setup().schedule(Schedule::cosine(5, 1.5)), "floor is 1.5"),
        (setup().schedule(Schedule::constant().warm_up(usize::MAX)), "must be below 2^32"),
        (setup().group(Group::named("v").weight_decay(0.0)), "nothing is named `v`"),
        (setup().group(Group::vectors().rate_factor(-1.0)), "rate factor is -1.0"),
        (setup().group(Group::vectors().weight_decay(f64::NAN)), "weight decay is NaN"),
        (untrained.clone().data_flow(DataFlow::from_names(1, [NORM]).unwrap()), "no optimizer"),
    ] {
        let message = setup.build().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn ignored_labels_add_nothing_even_if_all_are() {
    let flow = DataFlow::from_names(1, ["logits.grad", "output"]).unwrap();
    for setup in setups(&padded::graph()) {
        let mut session = setup.differentiate("output").data_flow(flow.clone()).build().unwrap();
        let mut run = |labels: [i32; 2]| {
            let logits = array![[[f32::NEG_INFINITY, 0.0, 0.0], [f32::NEG_INFINITY, 1.0, 2.0]]];
            session.run(Inputs::new().with("logits", logits).with("labels", arr2(&[labels])))
        };
        let one = run([1, -100]).unwrap();
        assert_eq!(floats(&one[0]), [0.0, -0.5, 0.5, 0.0, 0.0, 0.0]);
        assert!((floats(&one[1])[0] - 2_f64.ln()).abs() < 1e-6);
        let none = run([-100, -100]).unwrap();
        assert_eq!((floats(&none[0]), floats(&none[1])), (vec![0.0; 6], vec![0.0]));
        for wrong in [-1, 3] {
            let message = run([-100, wrong]).unwrap_err().to_string();
            assert!(message.ends_with(&format!("label {wrong} is not one of the classes 0..3")));
        }
    }
}

#[test]
fn the_padding_label_points_to_the_loss_that_ignores_it() {
    let g = Builder::new();
    let logits = g.constant(&Array::<f32, _>::zeros(3));
    let smoothed = logits.cross_entropy_with(g.constant(&arr0(0)), -100, 1.5).eval().unwrap_err();
    assert!(smoothed.to_string().contains("the smoothing 1.5 is not in 0..=1"), "{smoothed}");

    let g = Builder::new();
    g.output("y", g.zeros::<f32>([1, 3]).cross_entropy(g.input::<i64>("labels", [1])));
    let mut session = Session::builder(&g.finish()).build().unwrap();
    let error = session.run(Inputs::new().with("labels", array![-100_i64])).unwrap_err();
    assert!(error.to_string().contains("`cross_entropy_with(labels, -100, 0.0)`"), "{error}");
}
