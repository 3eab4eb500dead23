//! Symbols that are bound up to a size, and what they cannot be.

use tilewright_ir::Printable;

/// A mistake with a symbol of [`bind_up_to`](crate::SessionBuilder::bind_up_to).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SizeError {
    /// An input is larger than the session was built for.
    #[error(
        "`{}` is {size} in the input `{}`, and the session was built for up to {bound}",
        Printable(symbol),
        Printable(input)
    )]
    #[non_exhaustive]
    PastBound {
        /// The symbol.
        symbol: String,
        /// The input that shows it.
        input: String,
        /// Its value there.
        size: usize,
        /// The most that it may be.
        bound: usize,
    },
    /// Two inputs give a symbol different values.
    #[error(
        "`{}` is {} in the input `{}`, but {} in `{}`",
        Printable(symbol),
        sizes[0],
        Printable(&inputs[0]),
        sizes[1],
        Printable(&inputs[1])
    )]
    #[non_exhaustive]
    InputsDisagree {
        /// The symbol.
        symbol: String,
        /// The two inputs.
        inputs: [String; 2],
        /// Its value in each.
        sizes: [usize; 2],
    },
    /// No input has an axis whose length gives the symbol's value.
    #[error(
        "no input has an axis that shows `{}`, so a run cannot choose it; use `bind` for it",
        Printable(symbol)
    )]
    #[non_exhaustive]
    NotInInputs {
        /// The symbol.
        symbol: String,
    },
    /// A parameter, a buffer or state would change with the symbol, and all sizes share them.
    #[error(
        "the shape of `{}` depends on `{}`, but all sizes share the parameters and state; \
         give it a symbol of its own, with `bind`",
        Printable(parameter),
        Printable(symbol)
    )]
    #[non_exhaustive]
    InParameter {
        /// The symbol.
        symbol: String,
        /// The parameter, buffer or state.
        parameter: String,
    },
    /// At this size the optimizer would keep state for other parameters than at the largest.
    #[error(
        "at this value of `{}` the loss depends on other parameters than at the bound, as when an \
         input is empty; all sizes must train the same",
        Printable(symbol)
    )]
    #[non_exhaustive]
    TrainsOthers {
        /// A symbol that is below its bound.
        symbol: String,
    },
}
