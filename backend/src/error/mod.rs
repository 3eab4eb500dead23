//! What can go wrong between a graph and its outputs.

use crate::DataFlowError;
use std::{fmt, io, path::PathBuf};
use tilewright_ir::{DType, DataError, ValidationError, training::SettingError};

/// Any failure to build or run a session.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph has mistakes, or its symbols have no fitting values.
    #[error(transparent)]
    Validation(#[from] ValidationError),
    /// Every parameter that is missing or does not fit.
    #[error("the weights do not fit the graph:{}", lines(.0))]
    Weights(Vec<Mismatch>),
    /// Every input that is missing or does not fit.
    #[error("the inputs do not fit the graph:{}", lines(.0))]
    Inputs(Vec<Mismatch>),
    /// A file could not be read.
    #[error("cannot read {}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file does not hold safetensors.
    #[error("{} is not a usable safetensors file: {reason}", path.display())]
    #[non_exhaustive]
    WeightsFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A text does not describe a target.
    #[error("{}line {line}: {reason}", path.iter().map(|path| format!("{}, ", path.display())).collect::<String>())]
    #[non_exhaustive]
    TargetFile {
        /// The file, if the text came from one.
        path: Option<PathBuf>,
        /// The line of the mistake, from 1.
        line: usize,
        /// What is wrong there.
        reason: String,
    },
    /// The model does not fit on the target's tiles.
    #[error(transparent)]
    OutOfMemory(Box<OutOfMemory>),
    /// A tensor is past the size that any target takes.
    #[error("{tensor} takes {}, and the limit for a tensor is {}", Bytes(*bytes), Bytes(*limit))]
    #[non_exhaustive]
    TooLarge {
        /// Its name, type, shape and place.
        tensor: String,
        /// Its size.
        bytes: usize,
        /// The largest size allowed.
        limit: usize,
    },
    /// This computer refused to give the memory.
    #[error("the host cannot allocate {}", Bytes(*bytes))]
    #[non_exhaustive]
    HostMemory {
        /// The size of the request.
        bytes: usize,
    },
    /// The threads could not be started.
    #[error("cannot start {threads} threads: {reason}")]
    #[non_exhaustive]
    Threads {
        /// The number asked for.
        threads: usize,
        /// Why not.
        reason: String,
    },
    /// A gather or scatter met an index outside `-bound..bound`.
    #[error("{operator}: index {index} is out of range for an axis of length {bound}")]
    #[non_exhaustive]
    IndexOutOfRange {
        /// The operator and its place.
        operator: String,
        /// The index as it was given.
        index: i64,
        /// The length of the axis.
        bound: usize,
    },
    /// An integer was divided by zero.
    #[error("{operator}: integer division by zero")]
    #[non_exhaustive]
    DivisionByZero {
        /// The operator and its place.
        operator: String,
    },
    /// One batch of a step failed. It committed nothing, and the batches before it stand.
    #[error("batch {batch} (counted from 0) failed, and those before it stand: {cause}")]
    #[non_exhaustive]
    Batch {
        /// Its position on the inputs' leading axis.
        batch: usize,
        /// Why it failed.
        cause: Box<Error>,
    },
    /// An anchor or a data flow makes no sense.
    #[error(transparent)]
    DataFlow(#[from] DataFlowError),
    /// A gradient is anchored in a session that has no loss.
    #[error("`{anchor}` is a gradient, which needs a loss: call `train` or `differentiate`")]
    #[non_exhaustive]
    NoLoss {
        /// The anchor's name.
        anchor: String,
    },
    /// A session that does not train was given a learning rate.
    #[error("the session has no optimizer, and so no learning rate: build it with `train`")]
    NoOptimizer,
    /// A setting of an optimizer is out of its range.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A checkpoint could not be written. Any old file is as it was.
    #[error("cannot write {}: {source}", path.display())]
    #[non_exhaustive]
    Save {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// There is no output, parameter or tensor of this name.
    #[error("nothing is named `{name}`; the names are {}", some_names(name, known))]
    #[non_exhaustive]
    UnknownName {
        /// The name asked for.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },
    /// A tensor was read as another type than it has.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The verifier refused the program that lowering made.
    #[error("this is a bug in tilewright: the program is faulty:{}", lines(.0))]
    FaultyProgram(Vec<String>),
}

impl Error {
    pub(crate) fn unknown_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::UnknownName { name: name.into(), known: known.into_iter().map(Into::into).collect() }
    }
}

/// A large graph has thousands of names. Those that contain the wanted one are the likeliest.
fn some_names(wanted: &str, known: &[String]) -> String {
    const LISTED: usize = 20;
    let mut names: Vec<&String> = known.iter().collect();
    names.sort_by_key(|name| !name.contains(wanted));
    match names.split_at_checked(LISTED) {
        Some((listed, rest @ [_, ..])) => format!("{listed:?} and {} more", rest.len()),
        _ => format!("{names:?}"),
    }
}

/// The message, so that an error returned from `main` or unwrapped is readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn lines(items: &[impl fmt::Display]) -> String {
    items.iter().map(|item| format!("\n  {item}")).collect()
}

/// An input or a parameter that is not as the graph declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub(crate) name: String,
    pub(crate) expected: Option<(DType, Vec<usize>)>,
    pub(crate) found: Option<(DType, Vec<usize>)>,
    pub(crate) hint: Option<String>,
}

/// How a tensor differs from its declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MismatchKind {
    /// It was not given.
    Missing,
    /// The graph has nothing of that name.
    Unknown,
    /// Its element type differs, and perhaps its shape too.
    DType,
    /// Its shape differs.
    Shape,
}

impl Mismatch {
    /// The tensor's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How it differs.
    pub fn kind(&self) -> MismatchKind {
        match (&self.expected, &self.found) {
            (None, _) => MismatchKind::Unknown,
            (_, None) => MismatchKind::Missing,
            (Some(expected), Some(found)) if expected.0 != found.0 => MismatchKind::DType,
            _ => MismatchKind::Shape,
        }
    }

    /// The type and shape that the graph declares, if it knows the name.
    pub fn expected(&self) -> Option<(DType, &[usize])> {
        self.expected.as_ref().map(|(dtype, shape)| (*dtype, &shape[..]))
    }

    /// The type and shape that were given, if any were.
    pub fn found(&self) -> Option<(DType, &[usize])> {
        self.found.as_ref().map(|(dtype, shape)| (*dtype, &shape[..]))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |(dtype, shape): &(DType, Vec<usize>)| format!("{dtype}{shape:?}");
        let found = self.found.as_ref().map_or_else(|| "nothing".into(), show);
        match self.expected.as_ref().map(show) {
            Some(expected) => write!(f, "`{}`: expected {expected}, found {found}", self.name)?,
            None => write!(f, "`{}`: the graph has no such name", self.name)?,
        }
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

/// Why a model does not fit: the fullest tile, at its fullest step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct OutOfMemory {
    pub(crate) target: String,
    pub(crate) tile: usize,
    pub(crate) step: usize,
    pub(crate) operator: Option<String>,
    pub(crate) needed: usize,
    pub(crate) available: usize,
    pub(crate) reserved: usize,
    pub(crate) resident: usize,
    pub(crate) has_wide_floats: bool,
    pub(crate) largest: Vec<LiveTensor>,
}

/// A tensor that takes room on a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveTensor {
    pub(crate) description: String,
    pub(crate) bytes: usize,
}

impl LiveTensor {
    /// Its name, type, shape and source line.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The bytes that it takes on the tile.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl OutOfMemory {
    /// The tile that needs the most.
    pub fn tile(&self) -> usize {
        self.tile
    }

    /// The step of the program at which the most is live on that tile.
    pub fn step(&self) -> usize {
        self.step
    }

    /// The bytes that the tile needs, with its code.
    pub fn needed(&self) -> usize {
        self.needed
    }

    /// The bytes that a tile has.
    pub fn available(&self) -> usize {
        self.available
    }

    /// The largest tensors on that tile at that step, largest first.
    pub fn largest(&self) -> &[LiveTensor] {
        &self.largest
    }
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, tile, step, .. } = self;
        let (needed, available) = (Bytes(self.needed), Bytes(self.available));
        write!(
            f,
            "the model does not fit on {target}: tile {tile} needs {needed} and has {available}"
        )?;
        write!(f, "\n  the most is live at step {step}")?;
        self.operator.iter().try_for_each(|operator| write!(f, ", {operator}"))?;
        let (reserved, resident) = (Bytes(self.reserved), Bytes(self.resident));
        write!(f, "\n  code takes {reserved} and parameters {resident}; the largest tensors are:")?;
        for tensor in &self.largest {
            write!(f, "\n  {:>12}  {}", Bytes(tensor.bytes), tensor.description)?;
        }
        let helps = [
            (self.reserved + self.resident < self.available, "a smaller batch, "),
            (self.has_wide_floats, "f16, "),
        ];
        let helps: String = helps.iter().filter(|help| help.0).map(|help| help.1).collect();
        write!(f, "\n  help: try {helps}a target with more memory, or `host`")
    }
}

/// A size, in the unit that suits it.
pub(crate) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        f.pad(&match self.0.checked_ilog(1024).unwrap_or(0) {
            0 => format!("{} B", self.0),
            power => format!(
                "{:.1} {}",
                self.0 as f64 / 1024f64.powi(power as i32),
                UNITS[power as usize]
            ),
        })
    }
}
