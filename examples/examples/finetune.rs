//! Teaches a Llama or a Qwen2 a text, with LoRA.

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use std::{path::PathBuf, process::ExitCode};
use tilewright_examples::{
    hub,
    llama::{
        self,
        config::Description,
        finetune::{Settings, Trainer},
    },
};

/// Trains LoRA adapters on a text, for `llama --adapters`. Run it again to go on where it stopped
#[derive(Parser)]
#[command(mut_arg("target", |target| target.default_value("host")))]
struct Arguments {
    /// A file of text
    text: PathBuf,
    /// A model on the Hugging Face hub
    #[arg(long, value_name = "ID", conflicts_with = "weights")]
    #[arg(default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    #[command(flatten)]
    options: hub::Options,
    #[command(flatten)]
    settings: Settings,
}

fn main() -> ExitCode {
    hub::exit_code(run(&Arguments::parse()))
}

fn run(Arguments { text, model, options, settings }: &Arguments) -> Result<()> {
    let text = hub::read_text(text)?;
    let file = hub::read_json(&options.file(model, "config.json")?)?;
    let description = Description::read(&file).context("config.json")?;
    let most = description.positions;
    ensure!(settings.length <= most, "--length is past the model's limit of {most}");
    let text = options.tokenizer(model)?.encode(text, true).map_err(Error::from_boxed)?;
    let weights = options.weights(model)?.ignore(llama::FREQUENCIES);
    let graph =
        llama::loss::graph(description.has_head(&weights), settings.rank, &description.config);
    let mut trainer =
        Trainer::new(options.builder(&graph)?, &graph, weights, text.get_ids(), settings)?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(settings.steps as u64).with_style(style);
    let bar = bar.with_position(trainer.done() as u64);
    bar.reset_eta();
    if trainer.done() > 0 {
        eprintln!("resuming after step {} of {}", trainer.done(), settings.steps);
    }
    while trainer.done() < settings.steps {
        let [loss, norm, rate] = trainer.step()?;
        let step = trainer.done();
        bar.inc(1);
        bar.suspend(|| {
            hub::print(format!("step {step}: loss {loss:.4}, norm {norm:.3}, rate {rate:.2e}"))
        })?;
    }
    bar.finish_and_clear();
    eprintln!("the adapters are in {}; `llama --adapters` takes them", settings.out.display());
    Ok(())
}
