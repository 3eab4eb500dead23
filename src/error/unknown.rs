//! Sizes from data that a report lacks.

use super::{Error, UnknownSize};
use tilewright_ir::{Printable, ValidationError, cut::NotWhole, shell_word};

#[doc(hidden)]
impl From<NotWhole> for Error {
    fn from(NotWhole { sizes, mistakes }: NotWhole) -> Self {
        match mistakes {
            Some(mistakes) if sizes.is_empty() => mistakes.into(),
            cause => Self::UnknownSizes { sizes, cause },
        }
    }
}

/// The first line stands alone in the table of a sweep.
pub(super) fn message(sizes: &[UnknownSize], cause: Option<&ValidationError>) -> String {
    let options = sizes.iter().map(|it| format!("--assume {}=N", shell_word(&it.name)));
    let options = Vec::from_iter(options).join(" ");
    let mut text = format!("a report needs sizes that come from data; give {options}");
    for UnknownSize { name, origin, most, .. } in sizes {
        let bound = most.map_or("has no known bound".into(), |most| format!("is at most {most}"));
        text += &format!("\n    `{}`, from {origin}, {bound}", Printable(name));
    }
    if let Some(cause) = cause {
        text += &format!("\n  with each bound taken as the size, validation fails: {cause}");
    }
    text + "\n  help: in Rust, call `assume(name, n)`, or run once and read `session.report()`"
}
