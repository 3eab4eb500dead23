//! Runs folders in the ONNX test layout (`model.onnx` beside `test_data_set_*`) on `mk2` and `host`.
//!
//! `cargo test --test conformance -- [--at-least N] [--of-largest TOLERANCE] FOLDER...`
//!
//! It fails on a wrong result, on a crash, and if fewer than `N` folders pass, which is all of
//! them by default. Elements are compared at the tolerances of ONNX's suite, or with
//! `--of-largest` relative to the largest expected value.

use std::{
    error::Error,
    fs, panic,
    path::{Path, PathBuf},
    process::ExitCode,
};
use tilewright::{
    Inputs, Session, Target,
    onnx::{self, Model},
};
use tilewright_ir::{DType, HostTensor};

enum Verdict {
    Refused(String),
    Wrong(String),
}

impl From<onnx::Error> for Verdict {
    fn from(error: onnx::Error) -> Self {
        match error {
            onnx::Error::Unsupported(places) => Self::Refused(places[0].to_string()),
            other => Self::Wrong(other.to_string()),
        }
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (mut at_least, mut of_largest, mut folders) = (None, None, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--at-least" => at_least = Some(arguments.next().unwrap_or_default().parse()?),
            "--of-largest" => of_largest = Some(arguments.next().unwrap_or_default().parse()?),
            _ => folders.push(PathBuf::from(argument)),
        }
    }

    let (mut passed, mut refused, mut wrong) = (0, 0, 0);
    for folder in &folders {
        let name = folder.file_name().unwrap_or_default().display();
        let verdict = panic::catch_unwind(|| check_folder(folder, of_largest));
        match verdict.unwrap_or_else(|_| Err(Verdict::Wrong("it crashed".into()))) {
            Ok(()) => passed += 1,
            Err(Verdict::Refused(cause)) => {
                refused += 1;
                println!("refused {name}: {cause}");
            }
            Err(Verdict::Wrong(cause)) => {
                wrong += 1;
                println!("WRONG {name}: {cause}");
            }
        }
    }
    let needed = at_least.unwrap_or(folders.len());
    println!("{passed} passed ({needed} must), {refused} refused, {wrong} wrong");
    Ok(if wrong == 0 && passed >= needed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check_folder(folder: &Path, of_largest: Option<f64>) -> Result<(), Verdict> {
    let model = Model::open(folder.join("model.onnx"))?;
    if model.inputs().iter().any(|port| port.dtype().is_none()) {
        // Its data files hold no tensors that could be read.
        model.graph()?;
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let data_sets: Vec<PathBuf> =
        entries.filter(|path| path.join("output_0.pb").exists()).collect();
    if data_sets.is_empty() {
        return Err(Verdict::Wrong("there is no data set".into()));
    }
    data_sets.iter().try_for_each(|data| check_data_set(model.clone(), data, of_largest))
}

fn check_data_set(mut model: Model, data: &Path, of_largest: Option<f64>) -> Result<(), Verdict> {
    let mut inputs = Inputs::new();
    for (index, port) in model.inputs().to_vec().iter().enumerate() {
        let value = onnx::read_tensor(data.join(format!("input_{index}.pb")))?;
        if model.needs_value(port.name()) {
            model.set_value(port.name(), value)?;
        } else {
            inputs = inputs.with(port.name(), value);
        }
    }
    // Symbols stay open where they can, since that is the harder way.
    let graph = model.graph().or_else(|_| {
        inputs.iter().try_for_each(|(name, value)| model.set_shape(name, value.shape()))?;
        model.graph()
    })?;
    for target in [Target::mk2(), Target::host()] {
        let target_name = target.name().to_owned();
        let wrong = |cause: String| Verdict::Wrong(format!("on {target_name}: {cause}"));
        let session = Session::builder(&graph).target(target).bind_inputs(&inputs).build();
        let outputs = session.and_then(|mut session| session.run(&inputs));
        let outputs = outputs.map_err(|error| wrong(error.to_string()))?;
        for (index, port) in model.outputs().iter().enumerate() {
            let expected = onnx::read_tensor(data.join(format!("output_{index}.pb")))?;
            let found = outputs.get(port.name()).expect("a session gives every output");
            compare(found, &expected, of_largest)
                .map_err(|cause| wrong(format!("{port}: {cause}")))?;
        }
    }
    Ok(())
}

fn compare(
    found: &HostTensor,
    expected: &HostTensor,
    of_largest: Option<f64>,
) -> Result<(), String> {
    if (found.dtype(), found.shape()) != (expected.dtype(), expected.shape()) {
        return Err(format!("found {found:?}, expected {expected:?}"));
    }
    let (Some(values), Some(wanted)) = (floats(found), floats(expected)) else {
        return if found == expected { Ok(()) } else { Err("the integers differ".into()) };
    };
    let largest = wanted.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let relative = if expected.dtype() == DType::BF16 { 1.0 / 64.0 } else { 1e-3 };
    let is_close = |a: f64, b: f64| {
        let allowed = of_largest.map_or(1e-7 + relative * b.abs(), |share| share * largest);
        a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= allowed)
    };
    match values.iter().zip(&wanted).position(|(&a, &b)| !is_close(a, b)) {
        Some(at) => Err(format!("element {at} is {}, not {}", values[at], wanted[at])),
        None => Ok(()),
    }
}

fn floats(tensor: &HostTensor) -> Option<Vec<f64>> {
    fn widen<E: tilewright_ir::Element + Into<f64>>(tensor: &HostTensor) -> Option<Vec<f64>> {
        Some(tensor.to_vec::<E>().ok()?.into_iter().map(Into::into).collect())
    }
    let readers = [widen::<f32>, widen::<f64>, widen::<half::f16>, widen::<half::bf16>];
    readers.into_iter().find_map(|read| read(tensor))
}
