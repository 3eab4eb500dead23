//! The commands and their options. The comments here are the text of `--help`.

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum, builder::Styles, value_parser};
use std::{env, path::PathBuf};
use tilewright::{SessionBuilder, Split, Store, onnx::Port};
use tilewright_ir::Printable;

/// Checks, runs and profiles ONNX models on a simulated tiled accelerator
#[derive(Parser)]
#[command(name = "tilewright", version, styles = STYLES, max_term_width = 100, after_help = "\
Examples:
  tilewright check model.onnx
  tilewright run model.onnx --input image=cat.npy --out results
  tilewright profile model.onnx --dim batch=16 --html report.html
  tilewright targets mk2 > my-chip.toml

The exit code is 0 on success, 1 for a refused model or input, and 2 for a wrong call.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

impl Arguments {
    /// Exits if the call is wrong, or asks for help.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|error| {
            // clap repeats a wrong argument as it is, and that may be the name of any file.
            let printable = env::args_os().map(|it| Printable(it.display()).to_string());
            Self::try_parse_from(printable).err().unwrap_or(error).exit()
        })
    }
}

const STYLES: Styles = Styles::styled()
    .header(anstyle::AnsiColor::Green.on_default().bold())
    .usage(anstyle::AnsiColor::Green.on_default().bold())
    .literal(anstyle::AnsiColor::Cyan.on_default().bold())
    .placeholder(anstyle::AnsiColor::Cyan.on_default());

#[derive(Subcommand)]
pub enum Command {
    /// Validate a model, and list its inputs and outputs
    Check(Check),
    /// Run a model on inputs from files
    #[command(after_help = "\
Symbolic dimensions come from the inputs' shapes.

Examples:
  tilewright run model.onnx --input ids=ids.npy --input mask=mask.npy
  tilewright run model.onnx --data test_data_set_0 --target host --out results
  tilewright run decoder.onnx --data step --keep past_key_values=present --context 256 --repeat 8")]
    Run(Run),
    /// Report a model's cycles and memory, without running it
    #[command(after_help = "\
A model that does not fit still gets its reports, and the exit code is 1.

Examples:
  tilewright profile model.onnx --dim batch=16 --html report.html
  tilewright profile model.onnx --target my-chip.toml --json")]
    Profile(Profile),
    /// Find the largest size that fits, or the fewest chips
    #[command(after_help = "\
Examples:
  tilewright fit model.onnx --largest batch --dim length=128
  tilewright fit llama.onnx --fewest-chips --store q8")]
    Fit(Fit),
    /// Profile every combination of some sizes and settings
    #[command(after_help = "\
A point that fails or does not fit says so, and stops nothing.

Examples:
  tilewright sweep model.onnx --vary batch=1,4,16 --vary chips=1,2,4 --html sweep.html
  tilewright sweep llama.onnx --target wormhole --vary dram.bytes_per_second=250e9,500e9")]
    Sweep(Sweep),
    /// Show what differs between two reports
    Compare(Compare),
    /// Print the graph! structs that fit a checkpoint
    #[command(after_help = "\
Only headers are read. Layers of `nn` are told by their shapes and names, so compare them with the
model's source.

Example:
  tilewright structs model.safetensors > src/model.rs")]
    Structs {
        /// A safetensors file, whole or cut after its header; the index of a sharded one; or a folder
        weights: PathBuf,
    },
    /// List the preset targets, or print one as a TOML file to edit
    Targets {
        /// A preset, or a target file to print in full
        name: Option<PathBuf>,
    },
}

#[derive(Args, Clone)]
pub struct ModelFile {
    /// Binary ONNX, or protobuf text if it ends in .txtpb, .textproto, .prototxt or .pbtxt
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
}

#[derive(Args, Clone)]
pub struct Machine {
    /// A preset (mk1, mk2, bow, c600, wormhole, tiny, host) or a TOML file
    #[arg(long, value_name = "T", default_value = "mk2")]
    pub target: PathBuf,
    /// How many such chips there are [default: as the target says]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=4096))]
    pub chips: Option<u16>,
    /// How the model is laid over them: auto, tensor, pipeline or replicas
    #[arg(long, value_name = "HOW", default_value = "auto")]
    pub split: Split,
    /// Pin the layer whose weights are under NAME to a stage of the pipeline; may be repeated
    #[arg(long = "stage", value_name = "NAME=N", value_parser = dim)]
    pub stages: Vec<(String, usize)>,
    /// The type in which the chip sums products of f16
    #[arg(long, value_name = "TYPE", default_value = "f32")]
    pub partials: Partials,
    /// How the weights of products and embeddings are kept: f32 (as they are), f16, bf16, q8 or q4
    #[arg(long, value_name = "FORMAT", default_value = "f32")]
    pub store: Store,
}

impl Machine {
    pub fn apply(&self, builder: SessionBuilder) -> SessionBuilder {
        let builder = self.stages.iter().fold(builder, |builder, it| builder.stage(&it.0, it.1));
        builder.partials(self.partials.into()).store(self.store).split(self.split)
    }
}

#[derive(Args, Clone)]
pub struct Keep {
    /// Keep each input that starts with IN on the target, fed by the output that has OUT in that
    /// place; may be repeated
    #[arg(long = "keep", value_name = "IN=OUT", value_parser = starts)]
    pub starts: Vec<(String, String)>,
    /// The length up to which a kept input may grow [default: what the first run needs]
    #[arg(long, value_name = "N", requires = "starts")]
    pub context: Option<usize>,
}

impl Keep {
    pub fn covers(&self, input: &str) -> bool {
        self.starts.iter().any(|(start, _)| input.starts_with(start))
    }

    pub fn apply(&self, builder: SessionBuilder) -> SessionBuilder {
        let builder = self.starts.iter().fold(builder, |builder, it| builder.keep(&it.0, &it.1));
        self.context.into_iter().fold(builder, SessionBuilder::context)
    }

    /// Whether an output feeds one of these inputs, and so stays on the target.
    pub fn feeds(&self, output: &str, inputs: &[Port]) -> bool {
        let mut fed =
            self.starts.iter().filter_map(|it| Some(it.0.clone() + output.strip_prefix(&it.1)?));
        fed.any(|fed| inputs.iter().any(|input| input.name() == fed))
    }
}

#[derive(Args, Clone)]
pub struct Dims {
    /// Give a symbolic dimension its size; may be repeated
    #[arg(long = "dim", value_name = "NAME=N", value_parser = dim)]
    pub sizes: Vec<(String, usize)>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub model: ModelFile,
    #[command(flatten)]
    pub dims: Dims,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub model: ModelFile,
    #[command(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    pub keep: Keep,
    /// Read an input from a .npy or TensorProto .pb file; may be repeated
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = input)]
    pub inputs: Vec<(String, PathBuf)>,
    /// Read DIR/input_0.pb, DIR/input_1.pb and so on, in the order of the model's inputs
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Write DIR/output_0.npy and so on, in place of a summary, and remove an earlier run's
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The format of the files under --out
    #[arg(long, default_value = "npy", requires = "out")]
    pub format: Format,
    /// Use this many threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Run this many times: to time it, or with --keep each going on from the last
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Simulate each tile's real memory and strict phases: slower, with the same results
    #[arg(long)]
    pub literal: bool,
    /// Fail at the first operator whose result has a NaN or an infinity
    #[arg(long)]
    pub check_finite: bool,
    /// Print only a JSON object of timings: load_ms, lower_ms and run_ms
    #[arg(long)]
    pub json: bool,
}

/// A model at one size on one target.
#[derive(Args, Clone)]
pub struct Subject {
    #[command(flatten)]
    pub model: ModelFile,
    #[command(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    pub keep: Keep,
    #[command(flatten)]
    pub dims: Dims,
    /// What a size that comes from data is taken to be [default: 0 or its most, if that is known]; may be repeated
    #[arg(long = "assume", value_name = "NAME=N", value_parser = dim)]
    pub assumed: Vec<(String, usize)>,
    /// Take an input's shape from a .npy or .pb file, and its values if they determine a shape
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = input)]
    pub inputs: Vec<(String, PathBuf)>,
    /// Overrule a dimension, a key of the target's file, or target, chips, split, store or partials; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub set: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Pages {
    /// Write a web page with charts, which works offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Write the graph and its costs for Graphviz
    #[arg(long, value_name = "FILE")]
    pub dot: Option<PathBuf>,
}

#[derive(Args)]
pub struct Profile {
    #[command(flatten)]
    pub subject: Subject,
    /// Print the report as a JSON object, in place of a table
    #[arg(long)]
    pub json: bool,
    /// Print the steps that the target would take, in place of the report
    #[arg(long, conflicts_with = "json")]
    pub program: bool,
    /// Try no changes, and so give no advice: several times quicker
    #[arg(long)]
    pub no_advice: bool,
    #[command(flatten)]
    pub pages: Pages,
}

#[derive(Args)]
#[command(group = ArgGroup::new("question").required(true))]
pub struct Fit {
    #[command(flatten)]
    pub subject: Subject,
    /// Find the largest size of this dimension that fits
    #[arg(long, value_name = "DIM", group = "question")]
    pub largest: Option<String>,
    /// Find the fewest chips on which the model fits
    #[arg(long, group = "question")]
    pub fewest_chips: bool,
    /// Print only a JSON object with the answer
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub pages: Pages,
}

#[derive(Args)]
pub struct Sweep {
    #[command(flatten)]
    pub subject: Subject,
    /// Try each value of a key, as --set has them, with all values of the others; may be repeated
    #[arg(long = "vary", value_name = "KEY=A,B,C", value_parser = values, required = true)]
    pub varied: Vec<(String, Vec<String>)>,
    /// Take only the Ith of N shares of the points, counted from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard, default_value = "1/1")]
    pub shard: (usize, usize),
    /// Print the points as a JSON object, in place of a table
    #[arg(long)]
    pub json: bool,
    /// Write the points as CSV
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Write a web page with plots, which works offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Compare {
    /// A report, as `profile --json` prints it
    #[arg(value_name = "A.json")]
    pub first: PathBuf,
    /// The report to hold against it
    #[arg(value_name = "B.json")]
    pub second: PathBuf,
    /// Write a web page with the two side by side, which works offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Partials {
    F32,
    F16,
}

impl From<Partials> for tilewright::Partials {
    fn from(partials: Partials) -> Self {
        match partials {
            Partials::F32 => Self::F32,
            Partials::F16 => Self::F16,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Npy,
    Pb,
}

fn dim(text: &str) -> Result<(String, usize), String> {
    let parts = text.rsplit_once('=').filter(|(name, _)| !name.is_empty());
    let (name, size) = parts.ok_or("expected NAME=N, such as batch=8")?;
    Ok((name.into(), size.parse().map_err(|_| format!("`{size}` is not a size"))?))
}

fn input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, file)| !name.is_empty() && !file.is_empty());
    let (name, file) = parts.ok_or("expected NAME=FILE, such as x=x.npy")?;
    Ok((name.into(), file.into()))
}

fn starts(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(input, _)| !input.is_empty());
    let (input, output) = parts.ok_or("expected IN=OUT, such as past_key_values=present")?;
    Ok((input.into(), output.into()))
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.rsplit_once('=').filter(|(key, value)| !key.is_empty() && !value.is_empty());
    let (key, value) = parts.ok_or("expected a key, `=` and a value, such as chips=2")?;
    Ok((key.into(), value.trim().into()))
}

fn values(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (key, values) = setting(text)?;
    Ok((key, values.split(',').map(|value| value.trim().into()).collect()))
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let parts = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    parts.ok_or("expected I/N, such as 3/8")
}
