//! Dotted names, and the patterns that stand for all under one.

use crate::error::Error;

/// Whether `name` is `pattern` or lies under it. A `*` in the pattern is any one part.
pub(crate) fn covers(pattern: &str, name: &str) -> bool {
    let mut parts = name.split('.');
    pattern.split('.').all(|wanted| parts.next().is_some_and(|it| wanted == "*" || wanted == it))
}

pub(crate) fn any_covers(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| covers(pattern, name))
}

/// A pattern that covers none of the names is a misspelling.
pub(crate) fn check_all_cover<'a>(
    patterns: &[String],
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), Error> {
    match patterns.iter().find(|pattern| !names.clone().any(|name| covers(pattern, name))) {
        Some(pattern) => Err(Error::unknown_name(pattern, names)),
        None => Ok(()),
    }
}

/// `a`, `a.b` and `a.b.c` for the name `a.b.c`.
pub(crate) fn prefixes(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('.').map(|(end, _)| &name[..end]).chain([name])
}
