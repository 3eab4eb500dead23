//! Parts of a pattern's text.

/// Some bytes of a text. Cutting a string is slow in a constant, so only messages do that.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: usize,
    pub(super) end: usize,
}

impl Span {
    pub(super) const EMPTY: Self = Self { start: 0, end: 0 };

    /// The character that starts at this byte.
    pub(super) const fn character(text: &str, start: usize) -> Self {
        Self { start, end: text.ceil_char_boundary(start + 1) }
    }

    /// Its text, without white space around it.
    pub(super) const fn of(self, text: &str) -> &str {
        text.split_at(self.end).0.split_at(self.start).1.trim_ascii()
    }
}

/// What lies before the first `->`, and what lies after it if there is one.
pub(super) const fn around_arrow(text: &[u8]) -> (Span, Option<Span>) {
    let (len, mut rest) = (text.len(), text);
    while let [first, tail @ ..] = rest {
        if let (b'-', [b'>', after @ ..]) = (*first, tail) {
            let start = len - after.len();
            return (Span { start: 0, end: start - 2 }, Some(Span { start, end: len }));
        }
        rest = tail;
    }
    (Span { start: 0, end: len }, None)
}

/// Whether `...` starts at this byte.
pub(super) const fn is_ellipsis(text: &[u8], at: usize) -> bool {
    matches!(text.split_at(at).1, [b'.', b'.', b'.', ..])
}
