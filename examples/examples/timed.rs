//! The tilewright side of `tools/benchmark.py`: loads one model, and times a run for each line read.
//! `tools/check_model_exports.py` gets its numbers from it too.
//!
//! It prints the seconds that loading and lowering take, then those of lowering alone, then those
//! of each run. When its input ends, it writes the bytes of the model's first output to a file.

use std::{
    env,
    error::Error,
    fs, io,
    time::{Duration, Instant},
};
use tilewright::{Graph, Inputs, Session, Target, Weights, onnx};
use tilewright_examples::{graph_named, open_weights};

const USAGE: &str = "usage: timed MODEL FILE TARGET THREADS INPUTS.safetensors OUTPUT";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [model, file, target, threads, inputs, output] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let target = Target::preset(target).ok_or_else(|| format!("no target is called {target}"))?;
    let tensors = Weights::open(inputs)?;

    let start = Instant::now();
    let (graph, weights) = load(model, file)?;
    let inputs = inputs_of(&graph, &tensors)?;
    let builder = || Session::builder(&graph).target(target.clone()).bind_inputs(&inputs);
    let threads = threads.parse()?;
    let mut session = match weights {
        Some(weights) => builder().weights(weights).threads(threads).build()?,
        None => builder().threads(threads).build()?,
    };
    print_seconds(start.elapsed());

    let start = Instant::now();
    builder().threads(threads).profile()?;
    print_seconds(start.elapsed());

    for line in io::stdin().lines() {
        line?;
        let start = Instant::now();
        session.run(&inputs)?;
        print_seconds(start.elapsed());
    }
    Ok(fs::write(output, session.run(&inputs)?[0].as_bytes())?)
}

fn load(model: &str, file: &str) -> Result<(Graph, Option<Weights>)> {
    if model == "onnx" {
        return Ok((onnx::Model::open(file)?.graph()?, None));
    }
    let graph = graph_named(model).ok_or_else(|| format!("no model is called {model}"))?;
    Ok((graph, Some(open_weights(file)?)))
}

fn inputs_of(graph: &Graph, tensors: &Weights) -> Result<Inputs> {
    let input = |name: &str| match tensors.get(name) {
        Some(values) => Ok((name.to_owned(), values.clone())),
        None => Err(format!("the inputs lack {name}").into()),
    };
    graph.inputs().iter().map(|info| input(info.name())).collect()
}

fn print_seconds(time: Duration) {
    println!("{}", time.as_secs_f64());
}
