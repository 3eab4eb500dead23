//! Adapters: training them, saving them alone, and merging them.

use crate::{harness::floats, sessions::setups};
use tempfile::NamedTempFile;
use tilewright::{
    Error, HostTensor, SessionBuilder,
    ndarray::{Array2, array},
    prelude::*,
};

graph!(
    struct Adapted {
        #[param(flatten)]
        base: nn::Linear<3, 2>,
        #[param(flatten)]
        lora: nn::Lora<3, 2, 1>,
    }

    fn plain(x: Tensor![f32, 2, 3], fc: nn::Linear<3, 2>) -> Tensor![f32, 2, 2] {
        fc.forward(x)
    }

    fn adapted(x: Tensor![f32, 2, 3], fc: Adapted) -> Tensor![f32, 2, 2] {
        let y = fc.base.forward(x) + fc.lora.forward(x, 2.0);
        let _loss = y.square().mean([0, 1]);
        y
    }
);

fn batch() -> Inputs {
    Inputs::new().with("x", array![[1.0_f32, 2.0, 3.0], [0.5, -1.0, 0.0]])
}

fn weights(tensors: &[(&str, HostTensor)]) -> Weights {
    let builder = tilewright_ir::Builder::new();
    for (name, values) in tensors {
        let shape = crate::harness::dims(values.shape());
        builder.output(
            &format!("{name}!"),
            builder.parameter(name, values.dtype(), &shape, Default::default()),
        );
    }
    let setup = Session::builder(&builder.finish()).target(Target::host());
    let setup = tensors.iter().fold(setup, |setup, (name, values)| setup.parameter(*name, values));
    setup.build().unwrap().weights().unwrap()
}

fn base() -> Weights {
    let weight = array![[1.0, 0.0, -1.0], [0.5, 2.0, 0.25]].mapv(bf16::from_f32);
    weights(&[("fc.weight", weight.into()), ("fc.bias", array![1.0_f32, -1.0].into())])
}

/// The bias is trained too, so both the base and the checkpoint have it.
fn training(setup: SessionBuilder) -> SessionBuilder {
    let setup = setup.initialize("fc.lora_A").initialize("fc.lora_B").seed(0);
    setup.train("_loss", AdamW::new(0.1)).freeze("fc.weight")
}

fn changes(session: &Session) -> Weights {
    let file = NamedTempFile::new().unwrap();
    session.save_changes(&file).unwrap();
    Weights::open(&file).unwrap()
}

fn parameters(weights: &Weights) -> Vec<&str> {
    weights.keys().filter(|key| !key.starts_with("tilewright.")).collect()
}

fn trained(setup: SessionBuilder) -> Session {
    let mut session = training(setup).weights(base()).build().unwrap();
    // Adapters start as no change.
    assert_eq!(floats(&session.run(batch()).unwrap()[0]), [-1.0, 4.25, 1.5, -2.75]);
    session.run(batch()).unwrap();
    session
}

#[test]
fn adapters_save_alone_resume_and_merge() {
    for (setup, plain) in setups(&adapted::graph()).into_iter().zip(setups(&plain::graph())) {
        let mut unbroken = trained(setup.clone());
        let (saved, whole) = (changes(&unbroken), unbroken.weights().unwrap());
        assert_eq!(parameters(&saved), ["fc.bias", "fc.lora_A.weight", "fc.lora_B.weight"]);
        let expected = [(); 2].map(|()| unbroken.run(batch()).unwrap());

        let setup = training(setup);
        let before = setup.clone().weights(base()).resume(saved.clone());
        for setup in [before, setup.resume(saved.clone()).weights(base())] {
            let mut resumed = setup.build().unwrap();
            assert_eq!(parameters(&changes(&resumed)), parameters(&saved));
            assert_eq!([(); 2].map(|()| resumed.run(batch()).unwrap()), expected);
        }

        for merged in [base().merge_lora(&saved, 2.0), whole.clone().merge_lora(&whole, 2.0)] {
            let mut session = plain.clone().weights(merged.unwrap()).build().unwrap();
            let (found, expected) =
                (floats(&session.run(batch()).unwrap()[0]), floats(&expected[0][0]));
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
        }
    }
}

#[test]
fn changes_keep_all_that_the_base_could_not_give_again() {
    let setup = Session::builder(&adapted::graph()).target(Target::host());
    let saved = changes(&trained(setup.clone()));
    let error = training(setup.clone()).resume(saved.clone()).build().unwrap_err().to_string();
    assert!(error.contains("`fc.weight`") && error.contains("holds only changes"), "{error}");

    let frozen = training(setup.clone()).freeze("fc.lora_A").freeze("fc.bias").weights(base());
    assert_eq!(parameters(&changes(&frozen.clone().build().unwrap())), parameters(&saved)[1..]);
    let mut resumed = frozen.resume(saved.clone()).build().unwrap();
    assert_eq!(parameters(&changes(&resumed)), parameters(&saved));
    resumed.set_parameter("fc.weight", Array2::<f32>::zeros((2, 3))).unwrap();
    assert!(parameters(&changes(&resumed)).contains(&"fc.weight"));

    // A whole checkpoint of such a session again takes the place of the weights before it.
    let other = weights(&[("stray", 1.0_f32.into())]);
    training(setup).weights(other).resume(resumed.weights().unwrap()).build().unwrap();
}

#[test]
fn changes_resume_only_over_the_weights_that_they_were_made_to() {
    let setup = Session::builder(&adapted::graph()).target(Target::host());
    let saved = changes(&trained(setup.clone()));
    let in_f32 =
        |last: f32| weights(&[("fc.weight", array![[1.0, 0.0, -1.0], [0.5, 2.0, last]].into())]);
    let unfrozen = setup.clone().train("_loss", AdamW::new(0.1));
    // The fingerprints outlive a session that only infers.
    let again = changes(&setup.clone().weights(base()).resume(saved.clone()).build().unwrap());
    for (setup, saved) in
        [(training(setup.clone()), &saved), (setup.clone(), &saved), (training(setup), &again)]
    {
        let setup = setup.resume(saved.clone());
        setup.clone().weights(in_f32(0.25)).build().unwrap();
        let error = setup.weights(in_f32(0.25_f32.next_up())).build().unwrap_err();
        assert!(matches!(&error, Error::OtherBase { name, .. } if name == "fc.weight"), "{error}");
    }
    // As the message says, the changes can still be laid over other weights.
    unfrozen.weights(in_f32(1.0)).weights(saved).build().unwrap();
}

#[test]
fn merging_adds_the_scaled_product_or_says_why_not() {
    let down = || ("model.fc.lora_A.weight", array![[1.0_f32, 2.0, 3.0]].into());
    let up = || ("model.fc.lora_B.weight", array![[1.0_f32], [-2.0]].into());
    let merge = |all: &[_], scale| base().merge_lora(&weights(all).with_prefix("model"), scale);
    let merged = merge(&[down(), up()], 0.5).unwrap();
    assert_eq!(parameters(&merged), ["fc.bias", "fc.weight"]);
    assert_eq!(
        merged.get("fc.weight"),
        Some(&array![[1.5_f32, 1.0, 0.5], [-0.5, 0.0, -2.75]].into())
    );

    let elsewhere = [("model.x.lora_A.weight", down().1), ("model.x.lora_B.weight", up().1)];
    for (outcome, expected) in [
        (merge(&[("model.fc.bias", down().1)], 1.0), "no key ends in `lora_A.weight`"),
        (merge(&[down()], 1.0), "there is no `fc.lora_B.weight`"),
        (merge(&[up()], 1.0), "there is no `fc.lora_A.weight`"),
        (merge(&elsewhere, 1.0), "there is no `x.weight`"),
        (merge(&[down(), (up().0, down().1)], 1.0), "is [2, 3], and its adapter is [1, 3] times"),
        (merge(&[down(), (up().0, array![[1], [2]].into())], 1.0), "is not of f16"),
        (merge(&[down(), up()], f64::NAN), "the scale is NaN"),
    ] {
        let Err(Error::Adapters { cause, .. }) = outcome else { panic!("{expected}") };
        assert!(cause.contains(expected), "{cause}");
    }
}
