//! A change that was tried, and found to help.

use std::fmt;
use tilewright_ir::Printable;

/// A change with which the model was lowered again, and found to fit or to be quicker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advice {
    text: String,
    flags: String,
    call: String,
}

// This is no method, since users see those.
/// A piece of advice.
pub fn advice(text: String, flags: String, call: String) -> Advice {
    Advice { text, flags, call }
}

impl Advice {
    /// What it changes, and what came of that.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What to add to the command.
    pub fn flags(&self) -> &str {
        &self.flags
    }

    /// What to call on the session's builder.
    pub fn call(&self) -> &str {
        &self.call
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: `{}`, or in Rust `{}`",
            Printable(&self.text),
            Printable(&self.flags),
            Printable(&self.call)
        )
    }
}
