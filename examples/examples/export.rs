//! Writes one of the models in `graph!` as ONNX, with its weights and its symbolic dimensions.

use std::{env, error::Error, ffi::OsString, fs, process::ExitCode};
use tilewright::{Graph, Weights, onnx};
use tilewright_examples::graph_named;

const USAGE: &str = "usage: export MODEL WEIGHTS.safetensors OUTPUT.onnx
MODEL is digits, minilm, resnet18, resnet50 or distilgpt2";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let [model, weights, output] = &arguments[..] else { return wrong_call() };
    let Some(graph) = model.to_str().and_then(graph_named) else { return wrong_call() };
    match export(&graph, weights, output) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn wrong_call() -> ExitCode {
    eprintln!("{USAGE}");
    ExitCode::from(2)
}

fn export(graph: &Graph, weights: &OsString, output: &OsString) -> Result<(), Box<dyn Error>> {
    if fs::canonicalize(output)
        .is_ok_and(|it| fs::canonicalize(weights).is_ok_and(|read| read == it))
    {
        return Err("the output would replace the weights".into());
    }
    let weights = Weights::open(weights)?.into_memory()?;
    Ok(onnx::export_to_file(output, graph, |name| weights.get(name).cloned())?)
}
