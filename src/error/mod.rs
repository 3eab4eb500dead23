//! What can go wrong between a graph and its outputs.

mod keep;
mod mismatch;
mod size;
mod unknown;

pub use keep::KeepError;
pub use mismatch::{Mismatch, MismatchKind};
pub use size::SizeError;
pub use tilewright_ir::valid::UnknownSize;

use crate::data_flow::DataFlowError;
use std::{
    fmt, io,
    path::{Path, PathBuf},
};
use tilewright_backend::{self as backend, Bytes, OutOfMemory, Store};
use tilewright_ir::{
    BadValue, DType, DataError, Flaw, Origin, Place, Printable, TensorInfo, ValidationError,
    file::ReadError, primitive::Culprit, training::SettingError,
};

/// Any failure, from loading a model to reading its outputs. Every other error of tilewright
/// converts into it.
///
/// Its message is complete, causes included, and `Debug` prints the same.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph has mistakes, or its symbols have no fitting values.
    #[error(transparent)]
    Validation(#[from] ValidationError),
    /// Every parameter that is missing or does not fit, and every key that is left over.
    #[error("the weights do not fit the graph:{}", lines(&mismatch::in_brief(.0)))]
    Weights(Vec<Mismatch>),
    /// LoRA adapters do not fit the weights that they are to be merged into.
    #[error("the adapters cannot be merged: {}", Printable(cause))]
    #[non_exhaustive]
    Adapters {
        /// What is wrong, and with which key.
        cause: String,
    },
    /// A finite number of the weights would become infinite in the graph's type.
    #[error(
        "the weights hold {value:e} for `{}`, which is past the range of {dtype}; give the \
         parameter a wider type",
        Printable(name)
    )]
    #[non_exhaustive]
    WeightOverflow {
        /// The parameter.
        name: String,
        /// The first such number.
        value: f64,
        /// The parameter's type.
        dtype: DType,
    },
    /// A weight is too large for the [`Store`] that it is to be kept in, or in `Q8` and `Q4` is not finite.
    #[error(
        "parameter `{}` has the value {value:e}, which cannot be stored as {store}",
        Printable(name)
    )]
    #[non_exhaustive]
    Unstorable {
        /// The parameter.
        name: String,
        /// One such number.
        value: f64,
        /// What was asked for.
        store: Store,
    },
    /// Every input that is missing or does not fit.
    #[error("the inputs do not fit the graph:{}", lines(.0))]
    Inputs(Vec<Mismatch>),
    /// A symbol that is bound up to a size cannot vary, or not to what a run's inputs ask for.
    #[error(transparent)]
    Size(#[from] SizeError),
    /// The model cannot be laid over the chips as it was asked to be.
    #[error("the model cannot be split so: {cause}")]
    #[non_exhaustive]
    Split {
        /// Why not.
        cause: String,
    },
    /// An input cannot be kept from run to run, or not at the length that it has grown to.
    #[error(transparent)]
    Keep(#[from] KeepError),
    /// An ONNX model could not be read, imported or exported.
    #[cfg(feature = "onnx")]
    #[error(transparent)]
    Onnx(#[from] tilewright_onnx::Error),
    /// A file could not be read or written.
    #[error("{}: {}", Printable(path.display()), Printable(cause))]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file of a model or of weights was written to after it was opened, and before it was read.
    #[error("{} has changed since it was opened; open the model again", Printable(path.display()))]
    #[non_exhaustive]
    FileChanged {
        /// The file.
        path: PathBuf,
    },
    /// A file does not hold safetensors.
    #[error("{} is not a usable safetensors file: {}", Printable(path.display()), Printable(cause))]
    #[non_exhaustive]
    WeightsFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A text does not describe a target.
    #[error("{}line {line}: {}", in_file(path.as_deref()), Printable(cause))]
    #[non_exhaustive]
    TargetFile {
        /// The file, if the text came from one.
        path: Option<PathBuf>,
        /// The line of the mistake, from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// A target was changed into one that cannot exist.
    #[error("invalid target: {cause}")]
    #[non_exhaustive]
    InvalidTarget {
        /// Which figure is wrong, and what it must be.
        cause: String,
    },
    /// The model does not fit on the target's tiles.
    #[error(transparent)]
    OutOfMemory(Box<OutOfMemory>),
    /// A tensor is past the size that any target takes.
    #[error("{tensor} at {place} takes {}, and the limit for a tensor is {}", Bytes(*bytes), Bytes(*limit))]
    #[non_exhaustive]
    TooLarge {
        /// Its name, type and shape.
        tensor: TensorInfo,
        /// Where the model makes it.
        place: Place,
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
    /// This computer refused memory while an update was overwriting the parameters. The session
    /// neither runs nor gives them any more, so that no checkpoint holds a mixture.
    #[error(
        "the host refused memory in the middle of an update, so only some parameters have it; \
         resume from the last checkpoint"
    )]
    HalfUpdated,
    /// The threads could not be started.
    #[error("cannot start {threads} threads: {cause}")]
    #[non_exhaustive]
    Threads {
        /// The number asked for.
        threads: usize,
        /// Why not.
        cause: String,
    },
    /// A gather or scatter met an index outside `-bound..bound`, or an embedding one outside `0..bound`.
    #[error("{origin}: index {index} is out of range for an axis of length {bound}")]
    #[non_exhaustive]
    IndexOutOfRange {
        /// The operator and its place.
        origin: Origin,
        /// The index as it was given.
        index: i64,
        /// The length of the axis.
        bound: usize,
    },
    /// A slice at a position that the run computed reaches outside its axis.
    #[error(
        "{origin}: a slice of {len} from position {position} does not lie in an axis of length {bound}"
    )]
    #[non_exhaustive]
    SliceOutOfRange {
        /// The operator and its place.
        origin: Origin,
        /// Where the slice starts.
        position: i64,
        /// Its length.
        len: usize,
        /// The length of the axis.
        bound: usize,
    },
    /// The `while` loops of a batch took more turns than the session allows.
    #[error("{origin} has not ended within {limit} turns; if it would, raise `max_turns`")]
    #[non_exhaustive]
    TooManyTurns {
        /// The loop that took the last turn, and its place.
        origin: Origin,
        /// How many turns they may take together.
        limit: usize,
    },
    /// An integer was divided by zero.
    #[error("{origin}: integer division by zero")]
    #[non_exhaustive]
    DivisionByZero {
        /// The operator and its place.
        origin: Origin,
    },
    /// A sequence has more tokens than its `nn::KvCache` holds, or a kept input than its context.
    #[error(
        "{origin}: the cache is full: a sequence needs room for {needed} tokens, and has room for \
         {room}"
    )]
    #[non_exhaustive]
    CacheFull {
        /// The place that uses the cache.
        origin: Origin,
        /// The tokens that the sequence has, and the new ones.
        needed: usize,
        /// The most that it can have.
        room: usize,
    },
    /// A label of `cross_entropy` is outside `0..classes`.
    #[error("{origin}: {}", BadValue::Label { label: *label, classes: *classes })]
    #[non_exhaustive]
    LabelOutOfRange {
        /// The operator and its place.
        origin: Origin,
        /// The label as it was given.
        label: i64,
        /// The number of classes.
        classes: usize,
    },
    /// In a session that trains, the loss or the gradient of a parameter is NaN or infinite.
    #[error(
        "{}the loss at {place} is NaN or infinite; no parameter changed",
        if *in_gradient { "a gradient of " } else { "" }
    )]
    #[non_exhaustive]
    NotFinite {
        /// Where the model computes the loss.
        place: Place,
        /// Whether the loss itself is finite.
        in_gradient: bool,
    },
    /// With [`check_finite`](crate::SessionBuilder::check_finite), an operator gave NaN or an infinity.
    #[error("{origin}: its result has {}, and is the first that is not finite", if *has_nan { Flaw::NaN } else { Flaw::Infinity })]
    #[non_exhaustive]
    NotFiniteResult {
        /// The operator and its place.
        origin: Origin,
        /// Whether it has a NaN, and not only infinities.
        has_nan: bool,
    },
    /// A report needs sizes that come from data, which only a run or [`assume`](crate::SessionBuilder::assume) gives.
    #[error("{}", unknown::message(sizes, cause.as_ref()))]
    #[non_exhaustive]
    UnknownSizes {
        /// All that can be named so far. Others may follow from them.
        sizes: Vec<UnknownSize>,
        /// Why the graph is not valid with the most of those that have one, if it is not.
        cause: Option<ValidationError>,
    },
    /// A [`Study`](crate::Study) was asked something that makes no sense.
    #[error("{}", Printable(cause))]
    #[non_exhaustive]
    Study {
        /// What is wrong with the question.
        cause: String,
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
    #[error(
        "`{}` is a gradient, which needs a loss: call `train` or `differentiate`",
        Printable(anchor)
    )]
    #[non_exhaustive]
    NoLoss {
        /// The anchor's name.
        anchor: String,
    },
    /// A session that does not train was given a learning rate, or has an anchor on what an
    /// optimizer computes.
    #[error(
        "the session has no optimizer, and so no learning rate or gradient norm: build it with `train`"
    )]
    NoOptimizer,
    /// A setting of an optimizer is out of its range.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A session resumes with another optimizer, or other settings, than its checkpoint's.
    #[error(
        "the checkpoint was trained by {saved}, and the session has {given}; resume with the same, \
         or start the optimizer afresh with `weights`"
    )]
    #[non_exhaustive]
    OtherOptimizer {
        /// The checkpoint's optimizer, with the settings that differ.
        saved: String,
        /// The session's.
        given: String,
    },
    /// A session resumes from a checkpoint of changes, over other weights than they were made to.
    #[error(
        "the checkpoint holds changes to other weights: `{}` differs from what training began \
         with; give those, or start afresh with the checkpoint as a second `weights`",
        Printable(name)
    )]
    #[non_exhaustive]
    OtherBase {
        /// The first parameter that differs.
        name: String,
    },
    /// There is no output, parameter or tensor of this name.
    #[error("nothing is named `{}`; the names are {}", Printable(name), some_names(name, known))]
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
    /// Tilewright found a bug of its own, and refuses to go on.
    #[error("this is a bug in tilewright: {cause}")]
    #[non_exhaustive]
    Internal {
        /// What it found, in words.
        cause: String,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn unread(error: ReadError) -> Self {
        match error {
            ReadError::Changed(path) => Self::FileChanged { path },
            ReadError::Io(path, cause) => Self::Io { path, cause },
            ReadError::Memory(_, bytes) => Self::HostMemory { bytes },
        }
    }

    /// The error of an operator, for the fault of one of its primitives.
    fn bad_value(origin: Origin, fault: BadValue) -> Self {
        match fault {
            BadValue::Index { index, len } => Self::IndexOutOfRange { origin, index, bound: len },
            BadValue::Slice { position, len, bound } => {
                Self::SliceOutOfRange { origin, position, len, bound }
            }
            BadValue::CacheFull { needed, room } => Self::CacheFull { origin, needed, room },
            BadValue::Turns { limit } => Self::TooManyTurns { origin, limit },
            BadValue::Result(flaw) => Self::NotFiniteResult { origin, has_nan: flaw == Flaw::NaN },
            BadValue::DivisionByZero => Self::DivisionByZero { origin },
            BadValue::Label { label, classes } => Self::LabelOutOfRange { origin, label, classes },
            BadValue::NotFinite(culprit) => Self::NotFinite {
                place: origin.place().clone(),
                in_gradient: culprit != Culprit::Loss,
            },
        }
    }

    pub(crate) fn unknown_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::UnknownName { name: name.into(), known: known.into_iter().map(Into::into).collect() }
    }
}

#[doc(hidden)]
impl From<backend::Error> for Error {
    fn from(error: backend::Error) -> Self {
        use backend::Error as Backend;
        match error {
            Backend::TargetFile { line, cause } => Self::TargetFile { path: None, line, cause },
            Backend::Split { cause } => Self::Split { cause },
            Backend::InvalidTarget { cause } => Self::InvalidTarget { cause },
            Backend::TooLarge { tensor, place, bytes, limit } => {
                Self::TooLarge { tensor, place, bytes, limit }
            }
            Backend::Unstorable { name, value, store } => Self::Unstorable { name, value, store },
            Backend::HostMemory { bytes } => Self::HostMemory { bytes },
            Backend::HalfUpdated => Self::HalfUpdated,
            Backend::BadValue { origin, fault } => Self::bad_value(origin, fault),
            Backend::Batch { batch, cause } => {
                Self::Batch { batch, cause: Box::new((*cause).into()) }
            }
            Backend::Data(error) => Self::Data(error),
            Backend::FaultyProgram(faults) => {
                Self::Internal { cause: format!("the program is faulty:{}", lines(&faults)) }
            }
        }
    }
}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        Self::OutOfMemory(Box::new(error))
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

fn in_file(path: Option<&Path>) -> String {
    path.map(|path| format!("{}, ", Printable(path.display()))).unwrap_or_default()
}

fn lines(items: &[impl fmt::Display]) -> String {
    items.iter().map(|item| format!("\n  {}", Printable(item))).collect()
}
