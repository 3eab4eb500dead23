//! What validation reports.

use crate::{
    BadValue, DType, Origin, Place, Printable, TensorInfo,
    rules::{Fault, Number, Text},
};
use std::fmt;

/// The kind of a mistake in a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiagnosticKind {
    /// An operand has the wrong element type, or an argument is the wrong kind of thing.
    Type,
    /// A shape, axis, bound or other value does not fit its operator.
    Value,
    /// Something that must be known before the graph runs is not.
    NotConstant,
    /// An `assert!` does not hold.
    Assertion,
    /// A symbol was given no value.
    UnboundSymbol,
    /// A name is taken twice, is reserved, or names nothing.
    Name,
    /// A tensor or dimension belongs to another graph.
    ForeignTensor,
    /// A size does not fit in an `isize`.
    TooLarge,
}

/// Why an operator cannot be built. Validation turns it into a [`Diagnostic`].
#[derive(Clone, Debug)]
pub enum Failure {
    /// Its shape rule refuted it.
    Rule(Box<Fault>),
    /// It has no result for its constant operands.
    Values(BadValue),
    /// Any other cause.
    Other(DiagnosticKind, String),
    /// It depends on something that failed, and that is the mistake to report.
    Poisoned,
}

impl Failure {
    /// A failure of this kind and cause.
    pub fn new(kind: DiagnosticKind, cause: impl Into<String>) -> Self {
        Self::Other(kind, cause.into())
    }

    pub(crate) fn explain(&self, symbols: &[&str]) -> Option<(DiagnosticKind, String)> {
        match self {
            Self::Rule(fault) => {
                let mut text = Text::EMPTY;
                fault.write(&mut text, symbols);
                Some((DiagnosticKind::Value, text.as_str().to_owned()))
            }
            Self::Values(fault) => Some((DiagnosticKind::Value, fault.to_string())),
            Self::Other(kind, cause) => Some((*kind, cause.clone())),
            Self::Poisoned => None,
        }
    }
}

impl Number {
    pub(crate) fn require_fit(self, dtype: DType) -> Result<(), Failure> {
        if self.fits(dtype) {
            return Ok(());
        }
        let mut text = Text::EMPTY;
        self.write_misfit(&mut text, dtype);
        if let Self::Rounded(_) = self {
            text.push(" (outside `graph!`, `Scalar::from` is that cast)");
        }
        Err(Failure::new(DiagnosticKind::Value, text.as_str()))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Rule(Box::new(fault))
    }
}

/// One mistake in a graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub(crate) kind: DiagnosticKind,
    pub(crate) origin: Origin,
    pub(crate) cause: String,
    pub(crate) operands: Vec<TensorInfo>,
    /// The functions around it and where each was called, innermost first.
    pub(crate) calls: Vec<(&'static str, Place)>,
}

impl Diagnostic {
    /// One that names no operands and no calls.
    pub(crate) fn new(kind: DiagnosticKind, origin: Origin, cause: String) -> Self {
        Self { kind, origin, cause, operands: Vec::new(), calls: Vec::new() }
    }

    /// What kind of mistake it is.
    pub fn kind(&self) -> DiagnosticKind {
        self.kind
    }

    /// The operator or function that refused, as the model wrote it.
    pub fn operator(&self) -> &str {
        &self.origin.operator
    }

    /// The label that the model gave to this use of the operator.
    pub fn label(&self) -> Option<&str> {
        self.origin.label.as_deref()
    }

    /// Where the operator was written.
    pub fn place(&self) -> &Place {
        &self.origin.place
    }

    /// What is wrong, in words.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The operator's operands.
    pub fn operands(&self) -> &[TensorInfo] {
        &self.operands
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), Printable(self.operator()))?;
        if let Some(label) = self.label() {
            write!(f, " `{}`", Printable(label))?;
        }
        write!(f, ": {}", Printable(&self.cause))?;
        for (position, operand) in self.operands.iter().enumerate() {
            let separator = if position == 0 { ": " } else { ", " };
            write!(f, "{separator}{} is {}", Printable(&operand.name), operand.type_text())?;
        }
        for (function, place) in &self.calls {
            write!(f, "\n    in `{function}`, called at {place}")?;
        }
        Ok(())
    }
}

/// Every independent mistake in a graph.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.summary())]
pub struct ValidationError {
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl ValidationError {
    pub(crate) fn one(kind: DiagnosticKind, origin: Origin, cause: String) -> Self {
        Self { diagnostics: vec![Diagnostic::new(kind, origin, cause)] }
    }

    /// The mistakes, of which there is at least one, in the order that the graph was built.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    fn summary(&self) -> String {
        let lines: Vec<String> = self.diagnostics.iter().map(Diagnostic::to_string).collect();
        match lines.as_slice() {
            [only] => only.clone(),
            _ => format!("the graph has {} mistakes:\n{}", lines.len(), lines.join("\n")),
        }
    }
}

/// As `Display`, since `?` in `main` and `unwrap` print this.
impl fmt::Debug for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
