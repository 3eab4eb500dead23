//! The tilewright side of `tools/benchmark_training.py`: loads one model, and takes a step of AdamW
//! for each line read. It prints the seconds of each step, and its loss.

use std::{env, error::Error, io, time::Instant};
use tilewright::prelude::*;
use tilewright_examples::{gpt2, llama, open_weights, resnet};

const USAGE: &str = "usage: timed_training MODEL WEIGHTS THREADS RATE BATCH.safetensors";

const SMOLLM: llama::Config = llama::Config {
    vocabulary: 49152,
    layers: 30,
    width: 576,
    hidden: 1536,
    heads: 9,
    groups: 3,
    head: 64,
    qkv_bias: 0,
    output_bias: 0,
    mlp_bias: 0,
    epsilon: 1e-5,
    theta: 1e5,
    scaling: None,
};

graph!(
    fn gpt2_loss<B, T>(
        input_ids: Tensor![i64, B, T],
        labels: Tensor![i64, B, T],
        transformer: gpt2::Gpt2,
    ) -> Tensor![f32] {
        gpt2::logits(input_ids, transformer).cross_entropy(labels)
    }

    fn resnet_loss<B, H, W>(
        image: Tensor![f32, B, 3, H, W],
        labels: Tensor![i64, B],
        #[param(flatten)] p: resnet::ResNet18,
    ) -> Tensor![f32] {
        resnet::resnet18(image, p).cross_entropy(labels)
    }
);

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [model, weights, threads, rate, batch] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let graph = match model.as_str() {
        "smollm" => llama::loss::graph(false, 0, &SMOLLM),
        "distilgpt2" => gpt2_loss::graph(),
        "resnet18" => resnet_loss::graph(),
        _ => return Err(format!("no model is called {model}").into()),
    };
    let batch = Weights::open(batch)?;
    let batch: Inputs =
        batch.keys().filter_map(|key| Some((key.to_owned(), batch.get(key)?.clone()))).collect();
    let builder = Session::builder(&graph);
    // The weights of a model have no fingerprint of a text.
    let builder = if model == "smollm" { builder.parameter("fingerprint", 0_u64) } else { builder };
    let mut session = builder
        .target(Target::host())
        .threads(threads.parse()?)
        .bind_inputs(&batch)
        .weights(open_weights(weights)?)
        .train("output", AdamW::new(rate.parse()?))
        .build()?;

    for line in io::stdin().lines() {
        line?;
        let start = Instant::now();
        let loss = session.run(&batch)?[0].to_vec::<f32>()?[0];
        println!("{} {loss}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
