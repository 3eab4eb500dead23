//! Why a rule refuted an operator.

use super::{poly::Poly, shape::Shape, text::Text};

/// What a rule answers.
pub type Ruling<T = Shape> = Result<T, Fault>;

/// The cause of a refusal. Whoever reports it adds the operator and its operands.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Each `{}` stands for the next of `values`, or of `words` if it follows a backquote, and `[]`
    /// for `list`.
    template: &'static str,
    values: [Poly; 4],
    words: [Word; 3],
    list: Shape,
}

/// A copy of the start of something that the user wrote, which a fault outlives.
#[derive(Clone, Copy, Debug)]
struct Word {
    bytes: [u8; Self::CAPACITY],
    len: usize,
    is_cut: bool,
}

impl Word {
    const CAPACITY: usize = 40;
    const EMPTY: Self = Self { bytes: [0; _], len: 0, is_cut: false };

    const fn of(text: &str) -> Self {
        let len = text.floor_char_boundary(Self::CAPACITY);
        let mut word = Self { len, is_cut: len < text.len(), ..Self::EMPTY };
        word.bytes.split_at_mut(len).0.copy_from_slice(text.as_bytes().split_at(len).0);
        word
    }

    const fn write(&self, text: &mut Text) {
        text.push_bytes(self.bytes.split_at(self.len).0).push(if self.is_cut { "…" } else { "" });
    }
}

impl Fault {
    /// A refusal whose `{}`s show `values`, of which there are at most four.
    pub const fn new(template: &'static str, values: &[Poly]) -> Self {
        let mut fault = Self {
            template,
            values: [Poly::ZERO; _],
            words: [Word::EMPTY; _],
            list: Shape::SCALAR,
        };
        each!(i in 0, values.len() => { fault.values[i] = values[i]; });
        fault
    }

    /// The same, with `[]` showing `list`.
    pub const fn listing(mut self, list: &Shape) -> Self {
        self.list = *list;
        self
    }

    /// The same, with the `{}`s that follow a backquote showing `words`, of which there are at most three.
    pub const fn quoting(mut self, words: &[&str]) -> Self {
        each!(i in 0, words.len() => { self.words[i] = Word::of(words[i]); });
        self
    }

    /// Writes the cause.
    pub const fn write(&self, text: &mut Text, symbols: &[&str]) {
        let (mut rest, mut at, mut next, mut word) = (self.template.as_bytes(), 0, 0, 0);
        while at + 1 < rest.len() {
            if let (b'{', b'}') | (b'[', b']') = (rest[at], rest[at + 1]) {
                text.push_bytes(rest.split_at(at).0);
                if rest[at] == b'[' {
                    self.list.write(text, symbols);
                } else if at > 0 && rest[at - 1] == b'`' {
                    self.words[word].write(text);
                    word += 1;
                } else {
                    self.values[next].write(text, symbols);
                    next += 1;
                }
                (rest, at) = (rest.split_at(at + 2).1, 0);
            } else {
                at += 1;
            }
        }
        text.push_bytes(rest);
    }
}

/// Returns a [`Fault`] from a rule.
macro_rules! refute {
    ($template:literal $(, $value:expr)*; quoting $($word:expr),+) => {
        return Err($crate::rules::fault::Fault::new($template, &[$($value),*]).quoting(&[$($word),+]))
    };
    ($template:literal $(, $value:expr)* $(; $list:expr)?) => {
        return Err($crate::rules::fault::Fault::new($template, &[$($value),*])$(.listing($list))?)
    };
}
pub(super) use refute;
