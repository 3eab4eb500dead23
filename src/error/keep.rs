//! Inputs that cannot be kept from run to run.

use tilewright_ir::{DType, Printable};

/// A mistake with what [`keep`](crate::SessionBuilder::keep) covers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeepError {
    /// No input's name starts so.
    #[error("no input starts with `{}`, so there is nothing to keep", Printable(start))]
    #[non_exhaustive]
    NoInput {
        /// The start of the name.
        start: String,
    },
    /// The graph lacks the output that would feed an input.
    #[error("there is no output `{}` to feed `{}`", Printable(output), Printable(input))]
    #[non_exhaustive]
    NoOutput {
        /// The kept input.
        input: String,
        /// The name that its output would have.
        output: String,
    },
    /// Two outputs would feed one input.
    #[error(
        "both `{}` and `{}` would feed `{}`",
        Printable(&outputs[0]),
        Printable(&outputs[1]),
        Printable(input)
    )]
    #[non_exhaustive]
    FedTwice {
        /// The kept input.
        input: String,
        /// The two outputs.
        outputs: [String; 2],
    },
    /// An output differs from its input in type, or in more than the length of the axis that grows.
    #[error(
        "`{}` is {}{:?} and cannot feed `{}`, which is kept as {}{:?}; only an axis that grows in \
         the first run may differ, and only one",
        Printable(output),
        found.0,
        found.1,
        Printable(input),
        kept.0,
        kept.1
    )]
    #[non_exhaustive]
    Unlike {
        /// The kept input.
        input: String,
        /// Its type and shape.
        kept: (DType, Box<[usize]>),
        /// The output that feeds it.
        output: String,
        /// Its type and shape.
        found: (DType, Box<[usize]>),
    },
    /// The graph does not take an input in the shape that it has grown to.
    #[error(
        "`{}` now has the shape {held:?}, and the model takes it only as {taken:?}; a cache can \
         grow only if its length is a symbolic dimension of its own",
        Printable(input)
    )]
    #[non_exhaustive]
    FixedShape {
        /// The kept input.
        input: String,
        /// The shape that the last run left.
        held: Vec<usize>,
        /// The shape that the graph takes.
        taken: Vec<usize>,
    },
    /// The batches of one step would each need another length of an input.
    #[error(
        "`{}` grows with each batch, so a step can have only one; run each batch on its own",
        Printable(input)
    )]
    #[non_exhaustive]
    GrowsInStep {
        /// The kept input.
        input: String,
    },
    /// The room's size in bytes overflows.
    #[error("a context of {context} is too large for `{}`", Printable(input))]
    #[non_exhaustive]
    Context {
        /// The kept input.
        input: String,
        /// The length that it was to have room for.
        context: usize,
    },
}
