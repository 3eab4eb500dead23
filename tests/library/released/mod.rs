//! What users stored with a release opens, whole, in every later one.
//!
//! Each folder here was written by the release that it is named for, from `model.rs`, and is never
//! written again. Release 0.1.0 is commit 13ce56d.

mod model;

use std::{collections::BTreeSet, fs, path::PathBuf};
use tilewright::{Error, prelude::*};

fn stored(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/library/released/0.1.0", file].iter().collect()
}

fn checkpoint(name: &str) -> Weights {
    Weights::open(stored(&format!("{name}.safetensors"))).unwrap()
}

#[test]
fn checkpoints_resume_where_they_stopped() -> Result<(), Error> {
    // The next losses in the release, and how far rounding may move them.
    let expected = [
        ([0.899_044_7, 0.949_810_56, 0.767_258_17], 1e-5),
        ([0.905_273_44, 0.942_382_8, 0.807_128_9], 4e-3),
        ([0.906_25, 0.945_312_5, 0.808_593_75], 2e-2),
    ];
    for ((name, setup), (losses, tolerance)) in model::trainings().into_iter().zip(expected) {
        let checkpoint = checkpoint(name);
        let mut session = setup.resume(checkpoint.clone()).build()?;
        for key in checkpoint.keys() {
            assert_eq!(Some(&session.parameter(key)?), checkpoint.get(key), "{name}: {key}");
        }
        for expected in losses {
            let loss = session.run(model::batch())?.array::<f32>("output")?[[]];
            assert!((loss - expected).abs() < tolerance, "{name}: {loss}, not {expected}");
        }
    }
    Ok(())
}

#[test]
fn a_checkpoint_without_settings_still_shows_that_it_had_momentum() {
    let [(name, setup), ..] = model::trainings();
    let error = setup.train("output", Sgd::new(0.1)).resume(checkpoint(name)).build().unwrap_err();
    let expected = "by Sgd with momentum above 0, and the session has Sgd with momentum 0.0";
    assert!(error.to_string().contains(expected), "{error}");
}

#[test]
fn target_files_keep_every_figure() -> Result<(), Error> {
    let figures = |toml: &str| -> BTreeSet<String> {
        toml.lines().filter_map(|line| Some(line.split('#').next()?.trim().to_owned())).collect()
    };
    for name in ["mk1", "mk2", "bow", "tiny"] {
        let path = stored(&format!("{name}.toml"));
        let read = figures(&Target::open(&path)?.to_toml());
        let written = figures(&fs::read_to_string(&path).unwrap());
        assert_eq!(written.difference(&read).next(), None, "{name}");
    }
    Ok(())
}

#[cfg(feature = "onnx")]
#[test]
fn an_exported_model_and_its_checkpoint_give_the_numbers_of_onnxruntime() -> Result<(), Error> {
    let expected = [0.083_588_8, 0.065_158_9, -0.144_716_6, -0.202_034_5, 0.184_052_5, -0.090_098];
    let exported = tilewright::onnx::Model::open(stored("classify.onnx"))?.graph()?;
    let written = Session::builder(&model::classify::graph()).weights(checkpoint("sgd-f32"));
    for setup in [Session::builder(&exported), written] {
        let outputs = setup.bind("B", 2).build()?.run(Inputs::new().with("x", model::images(2)))?;
        let logits = outputs.array::<f32>("output")?;
        assert_eq!(logits.shape(), [2, 3]);
        assert!(logits.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{logits}");
    }
    Ok(())
}
