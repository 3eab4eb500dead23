//! What the programs that run pretrained models share: their options, and the models' files.

use crate::download::{self, Settings};
use anyhow::{Context, Result, anyhow, ensure};
use std::{
    env,
    fmt::Display,
    io::{self, ErrorKind, Write},
    path::PathBuf,
    process::ExitCode,
};
use tilewright::{Graph, Session, SessionBuilder, Target, ndarray::ArrayView2};
use tokenizers::Tokenizer;

/// Where a model comes from, and where it runs.
#[derive(clap::Args)]
pub struct Options {
    /// Read the model's files from this folder, not from the Hugging Face hub
    #[arg(long, value_name = "DIR")]
    weights: Option<PathBuf>,
    /// The chip to simulate, or `host` for none
    #[arg(long, default_value = "mk2", value_parser = preset)]
    target: Target,
}

impl Options {
    /// A builder for `graph` with the target, and with the weights of a repository on the hub.
    ///
    /// # Errors
    /// If `model.safetensors` is missing or damaged.
    pub fn session(&self, graph: &Graph, repository: &str) -> Result<SessionBuilder> {
        let weights = crate::open_weights(self.file(repository, "model.safetensors")?)?;
        Ok(Session::builder(graph).target(self.target.clone()).weights(weights))
    }

    /// A repository's tokenizer, without the padding and truncation that its file may ask for.
    ///
    /// # Errors
    /// If `tokenizer.json` is missing or damaged.
    pub fn tokenizer(&self, repository: &str) -> Result<Tokenizer> {
        let path = self.file(repository, "tokenizer.json")?;
        let unreadable = |error| anyhow!("cannot read {}: {error}", path.display());
        let mut tokenizer = Tokenizer::from_file(&path).map_err(unreadable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        Ok(tokenizer)
    }

    fn file(&self, repository: &str, name: &str) -> Result<PathBuf> {
        let Some(folder) = &self.weights else {
            let settings = Settings::read(|variable| env::var(variable).ok())?;
            return download::cached(&settings, repository, name).with_context(|| {
                format!("cannot get {name} of {repository} (--weights reads a folder instead)")
            });
        };
        ensure!(folder.is_dir(), "--weights: {} is not a folder", folder.display());
        let path = folder.join(name);
        ensure!(path.exists(), "{} has no {name}; copy it from {repository}", folder.display());
        Ok(path)
    }
}

fn preset(name: &str) -> Result<Target> {
    let names: Vec<_> = Target::presets().map(|target| target.name().to_owned()).collect();
    Target::preset(name).with_context(|| format!("the targets are {}", names.join(", ")))
}

/// Prints a program's error, if it has one, with its causes and without a backtrace.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

/// Prints a line. Unlike `println!`, it lets a reader such as `head` stop early.
///
/// # Errors
/// If the output cannot be written.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Prints a matrix as JSON, an array for each row.
///
/// # Errors
/// If the output cannot be written.
pub fn print_json(matrix: ArrayView2<f32>) -> Result<()> {
    let rows: Vec<_> = matrix.outer_iter().map(|row| row.to_vec()).collect();
    print(serde_json::to_string(&rows)?)
}
