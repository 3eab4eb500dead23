//! Random numbers on the tiles.

use crate::{harness::dims, sessions::setups};
use ndarray::{Array1, Array2, Axis, Ix2};
use tilewright::{DataFlow, Inputs, Session, SessionBuilder, Target};
use tilewright_ir::{Bindings, Builder, DType, Graph};

const LEN: usize = 10_000;
const BATCHES: usize = 4;

fn two_dropouts(probability: f64) -> Graph {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &dims(&[LEN]));
    let first = x.dropout(probability);
    builder.output("first", first);
    builder.output("second", x.dropout(probability));
    builder.output("loss", first.sum(&[0], false));
    builder.finish()
}

/// What becomes of ones in both dropouts, and the gradient through the first.
fn run(setup: SessionBuilder) -> [Array2<f32>; 3] {
    let names = ["first", "second", "x.grad"];
    let setup =
        setup.differentiate("loss").data_flow(DataFlow::from_names(BATCHES, names).unwrap());
    let inputs = Inputs::new().with("x", Array2::<f32>::ones((BATCHES, LEN)));
    let outputs = setup.build().unwrap().run(inputs).unwrap();
    names.map(|name| outputs.array(name).unwrap().into_dimensionality::<Ix2>().unwrap())
}

#[test]
fn every_target_draws_the_same_numbers_and_the_gradient_follows_them() {
    let found = setups(&two_dropouts(0.75)).map(|setup| run(setup.seed(3)));
    assert!(found.iter().all(|other| *other == found[0]));
    let [first, _, gradient] = &found[0];
    assert!(first.iter().all(|&value| value == 0.0 || value == 4.0));
    assert_eq!(gradient, first);
}

#[test]
fn seeds_batches_layers_and_neighbours_are_independent() {
    let mut masks: Vec<Array1<f32>> = Vec::new();
    for seed in [0, 1] {
        for kept in &run(Session::builder(&two_dropouts(0.75)).seed(seed))[..2] {
            masks.extend(kept.axis_iter(Axis(0)).map(|mask| &mask / 4.0));
        }
    }
    // Within 4.5 standard deviations of a binomial count.
    let assert_share = |count: f32, share: f32| {
        let deviation = (LEN as f32 * share * (1.0 - share)).sqrt();
        assert!((count - LEN as f32 * share).abs() < 4.5 * deviation, "{count} for {share}");
    };
    for (position, mask) in masks.iter().enumerate() {
        assert_share(mask.sum(), 0.25);
        assert_share(mask.windows(2).into_iter().map(|pair| pair.product()).sum(), 0.0625);
        masks[..position].iter().for_each(|other| assert_share(mask.dot(other), 0.0625));
    }
}

#[test]
fn a_probability_lies_between_none_and_all() {
    for (probability, left) in [(0.0, 1.0), (1.0, 0.0)] {
        let [first, _, gradient] = run(Session::builder(&two_dropouts(probability)));
        assert!(first.iter().chain(&gradient).all(|&value| value == left));
    }
    for probability in [-0.1, 1.5, f64::NAN] {
        let error = two_dropouts(probability).check(&Bindings::new()).unwrap_err();
        let expected = format!("the probability {probability} is not in 0..=1");
        assert_eq!(error.diagnostics()[0].cause(), expected);
    }
}

#[test]
fn each_element_is_dropped_as_often_as_asked() {
    let builder = Builder::new();
    builder.output("y", builder.constant(Array1::<f32>::ones(64)).dropout(0.25));
    let setup = Session::builder(&builder.finish()).target(Target::host());
    let setup = setup.data_flow(DataFlow::from_names(4000, ["y"]).unwrap());
    let kept = setup.build().unwrap().run(Inputs::new()).unwrap().array::<f32>("y").unwrap();
    let means = kept.mean_axis(Axis(0)).unwrap();
    assert!(means.iter().all(|mean| (mean - 1.0).abs() < 0.04), "{means}");
}
