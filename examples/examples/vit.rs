//! Classifies an image with a vision transformer.

use anyhow::Result;
use clap::Parser;
use std::{path::PathBuf, process::ExitCode};
use tilewright_examples::{hub, imagenet, vit};

/// Classifies an image with ViT-Base, on a simulated chip
#[derive(Parser)]
struct Arguments {
    /// A JPEG or PNG file
    image: PathBuf,
    /// Print only the 1,000 logits, as an array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: hub::Options,
}

fn main() -> ExitCode {
    hub::exit_code(run(Arguments::parse()))
}

fn run(Arguments { image, json, options }: Arguments) -> Result<()> {
    let pixels = imagenet::preprocess::for_vit(&image)?;
    let model = options.session(&vit::classify::graph(), "google/vit-base-patch16-224")?;
    imagenet::classify(model, pixels, json)
}
