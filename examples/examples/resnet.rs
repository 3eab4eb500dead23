//! Classifies an image with ResNet-18 or ResNet-50.

use anyhow::Result;
use clap::{Parser, ValueEnum};
use std::{path::PathBuf, process::ExitCode};
use tilewright_examples::{hub, imagenet, resnet};

/// Classifies an image with a ResNet, on a simulated chip
#[derive(Parser)]
struct Arguments {
    /// A JPEG or PNG file
    image: PathBuf,
    /// Which of timm's models to run
    #[arg(long, default_value = "resnet18")]
    model: Model,
    /// Print only the 1,000 logits, as an array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: hub::Options,
}

#[derive(Clone, ValueEnum)]
enum Model {
    Resnet18,
    Resnet50,
}

fn main() -> ExitCode {
    hub::exit_code(run(Arguments::parse()))
}

fn run(Arguments { image, model, json, options }: Arguments) -> Result<()> {
    let pixels = imagenet::preprocess::for_resnet(&image)?;
    let (graph, repository) = match model {
        Model::Resnet18 => (resnet::resnet18::graph(), "timm/resnet18.a1_in1k"),
        Model::Resnet50 => (resnet::resnet50::graph(), "timm/resnet50.a1_in1k"),
    };
    imagenet::classify(options.session(&graph, repository)?, pixels, json)
}
