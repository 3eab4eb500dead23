//! What can go wrong between a graph and its outputs.

mod bytes;
mod out_of_memory;

pub use bytes::Bytes;
pub(crate) use out_of_memory::Shortage;
pub use out_of_memory::{LiveTensor, OutOfMemory};

use crate::store::Store;
use tilewright_ir::{BadValue, DataError, Origin, Place, TensorInfo};

/// The facts of a failure. `tilewright::Error` is made from it, and has the words for users.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are those of `tilewright::Error`")]
pub enum Error {
    /// A text does not describe a target.
    TargetFile { line: usize, cause: String },
    /// A target was changed into one that cannot exist.
    InvalidTarget { cause: String },
    /// A model cannot be split over the chips as it was asked to be.
    Split { cause: String },
    /// A tensor is past the size that any target takes.
    TooLarge { tensor: TensorInfo, place: Place, bytes: usize, limit: usize },
    /// A weight has no number in the form that it is to be kept in.
    Unstorable { name: String, value: f64, store: Store },
    /// This computer refused to give the memory.
    HostMemory { bytes: usize },
    /// It did so while the parameters were being overwritten.
    HalfUpdated,
    /// One of an operator's primitives met a value that it cannot take.
    BadValue { origin: Origin, fault: BadValue },
    /// One batch failed. It committed nothing, and the batches before it stand.
    Batch { batch: usize, cause: Box<Error> },
    /// Bytes make no tensor of the type and shape that they should.
    Data(DataError),
    /// What the verifier found.
    FaultyProgram(Vec<String>),
}

impl Error {
    pub(crate) fn bad_value(origin: &Origin, fault: BadValue) -> Self {
        Self::BadValue { origin: origin.clone(), fault }
    }
}

impl From<DataError> for Error {
    fn from(error: DataError) -> Self {
        Self::Data(error)
    }
}
