//! What the programs that run pretrained models share: their options, and the models' files.

use crate::download::{self, Absent, Settings};
use anyhow::{Context, Result, anyhow, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    fmt::Display,
    fs,
    io::{self, ErrorKind, Write},
    ops::ControlFlow,
    path::{Path, PathBuf},
    process::ExitCode,
};
use tilewright::{Graph, Session, SessionBuilder, Split, Target, Weights, ndarray::ArrayView2};
use tokenizers::Tokenizer;

/// Where a model comes from, and where it runs.
#[derive(clap::Args)]
pub struct Options {
    /// Read the model's files from this folder, not from the Hugging Face hub
    #[arg(long, value_name = "DIR")]
    weights: Option<PathBuf>,
    /// The chip to simulate, as a preset or a target file, or `host` for none
    #[arg(long, default_value = "mk2", value_parser = target)]
    target: Target,
    /// How many such chips there are [default: as the target says]
    #[arg(long, value_name = "N")]
    chips: Option<usize>,
    /// How the model is laid over them: auto, tensor, pipeline or replicas
    #[arg(long, value_name = "HOW", default_value = "auto")]
    split: Split,
}

impl Options {
    /// A builder for `graph` with the target, and with the weights of a repository on the hub.
    ///
    /// # Errors
    /// If `model.safetensors` is missing or damaged.
    pub fn session(&self, graph: &Graph, repository: &str) -> Result<SessionBuilder> {
        let weights = crate::open_weights(self.file(repository, "model.safetensors")?)?;
        Ok(self.builder(graph)?.weights(weights))
    }

    /// A builder for `graph` with the target.
    ///
    /// # Errors
    /// If the target cannot have so many chips.
    pub fn builder(&self, graph: &Graph) -> Result<SessionBuilder> {
        let target = self.target.clone().with_chips(self.chips.unwrap_or(self.target.chips()))?;
        Ok(Session::builder(graph).target(target).split(self.split))
    }

    /// A repository's weights, from one file or from shards.
    ///
    /// # Errors
    /// If a file is missing or damaged.
    pub fn weights(&self, repository: &str) -> Result<Weights> {
        if let Some(folder) = &self.weights {
            return Ok(Weights::open(folder)?);
        }
        if let Some(path) = self.optional_file(repository, "model.safetensors")? {
            return Ok(Weights::open(path)?);
        }
        let index = self.file(repository, "model.safetensors.index.json");
        let index = index.context("there is no model.safetensors")?;
        let shards: BTreeMap<String, String> =
            serde_json::from_value(read_json(&index)?["weight_map"].take())
                .with_context(|| format!("{} has no valid `weight_map`", index.display()))?;
        for shard in BTreeSet::from_iter(shards.values()) {
            let is_plain = shard.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            ensure!(is_plain, "{} names the shard {shard:?}, not a plain file", index.display());
            self.file(repository, shard)?;
        }
        Ok(Weights::open(index)?)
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

    /// As [`file`](Self::file), for one that a model may lack.
    ///
    /// # Errors
    /// If the hub fails.
    pub fn optional_file(&self, repository: &str, name: &str) -> Result<Option<PathBuf>> {
        match self.file(repository, name) {
            Err(error) if error.is::<Absent>() => Ok(None),
            found => found.map(Some),
        }
    }

    /// The path of a repository's file, which is downloaded if need be.
    ///
    /// # Errors
    /// If there is no such file, or the hub fails.
    pub fn file(&self, repository: &str, name: &str) -> Result<PathBuf> {
        let Some(folder) = &self.weights else {
            let settings = Settings::read(|variable| env::var(variable).ok())?;
            return download::cached(&settings, repository, name).with_context(|| {
                format!("cannot get {name} of {repository} (--weights reads a folder instead)")
            });
        };
        ensure!(folder.is_dir(), "--weights: {} is not a folder", folder.display());
        let path = folder.join(name);
        let absent = format!("{} has no {name}; copy it from {repository}", folder.display());
        ensure!(path.exists(), Absent(absent));
        Ok(path)
    }
}

fn target(name: &str) -> Result<Target> {
    if Target::preset(name).is_none() && Path::new(name).is_file() {
        return Ok(Target::open(name)?);
    }
    let names: Vec<_> = Target::presets().map(|target| target.name().to_owned()).collect();
    Target::preset(name)
        .with_context(|| format!("it is no file, and the presets are {}", names.join(", ")))
}

/// A file of text.
///
/// # Errors
/// If it cannot be read.
pub fn read_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// A file of JSON.
///
/// # Errors
/// If it cannot be read, or does not hold an object.
pub fn read_json(path: &Path) -> Result<serde_json::Value> {
    let object = serde_json::from_str(&read_text(path)?).map(serde_json::Value::Object);
    object.with_context(|| format!("cannot read {}", path.display()))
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
    stream(format_args!("{text}\n")).map(drop)
}

/// Shows a piece of text at once, and says whether anybody still reads.
///
/// # Errors
/// If the output cannot be written.
pub fn stream(text: impl Display) -> Result<ControlFlow<()>> {
    match write!(io::stdout(), "{text}").and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        written => written.map(ControlFlow::Continue).context("cannot write the output"),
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
