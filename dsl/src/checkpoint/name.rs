//! The name of a parameter, as the walk builds it. It is spelt out only for a message.

use tilewright_ir::{each, rules::Text};

/// A set of the patterns of `initialize`, as a bit for each.
pub(super) type Patterns = u64;

#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    parent: Option<&'a Name<'a>>,
    /// What it adds to its parent.
    key: &'a [u8],
    is_empty: bool,
    /// FNV-1a of the whole, as in `macros/src/files/checkpoint.rs`.
    pub(super) hash: u64,
    patterns: &'static [&'static [&'static str]],
    /// How many parts it has, while there are candidates.
    parts: usize,
    /// The patterns that are longer than it, and agree with it so far.
    pub(super) candidates: Patterns,
    /// Those that cover it.
    pub(super) covering: Patterns,
}

impl<'a> Name<'a> {
    pub(super) const fn root(patterns: &'static [&'static [&'static str]]) -> Self {
        Self {
            parent: None,
            key: &[],
            is_empty: true,
            hash: 0xcbf2_9ce4_8422_2325,
            patterns,
            parts: 0,
            candidates: ((1_u128 << patterns.len()) - 1) as Patterns,
            covering: 0,
        }
    }

    /// This name, a dot and `key`, which may have dots too.
    pub(super) const fn join(&'a self, key: &'a [u8]) -> Self {
        const PRIME: u128 = 0x100_0000_01b3;
        if self.is_empty && key.is_empty() {
            return *self;
        }
        let (mut hash, mut rest) = (self.hash, key);
        if !self.is_empty {
            hash = ((hash ^ b'.' as u64) as u128 * PRIME) as u64;
        }
        while let [byte, later @ ..] = rest {
            (hash, rest) = (((hash ^ *byte as u64) as u128 * PRIME) as u64, later);
        }
        let mut name = Self { parent: Some(self), key, is_empty: false, hash, ..*self };
        let mut rest = Some(key);
        while name.candidates != 0
            && let Some(parts) = rest
        {
            let part;
            (part, rest) = first_part(parts);
            name.narrow(part);
        }
        name
    }

    const fn narrow(&mut self, part: &[u8]) {
        each!(i in 0, self.patterns.len() => {
            let (pattern, bit) = (self.patterns[i], 1 << i);
            if self.candidates & bit != 0 {
                let wanted = pattern[self.parts].as_bytes();
                if !matches!(wanted, b"*") && !is_same(wanted, part) {
                    self.candidates &= !bit;
                } else if pattern.len() == self.parts + 1 {
                    self.candidates &= !bit;
                    self.covering |= bit;
                }
            }
        });
        self.parts += 1;
    }

    pub(super) const fn write(&self, text: &mut Text) {
        if let Some(parent) = self.parent
            && let Ok(key) = str::from_utf8(self.key)
        {
            parent.write(text);
            text.push(if parent.is_empty { "" } else { "." }).push(key);
        }
    }
}

/// The decimal digits of a position in a list.
pub(super) const fn digits(mut number: usize, room: &mut [u8; 20]) -> &[u8] {
    let mut first = room.len();
    while number > 0 || first == room.len() {
        first -= 1;
        room[first] = b'0' + (number % 10) as u8;
        number /= 10;
    }
    room.split_at(first).1
}

/// What stands before the first dot, and what follows it.
pub(super) const fn first_part(name: &[u8]) -> (&[u8], Option<&[u8]>) {
    each!(i in 0, name.len() => {
        if name[i] == b'.' {
            return (name.split_at(i).0, Some(name.split_at(i + 1).1));
        }
    });
    (name, None)
}

pub(super) const fn is_same(mut a: &[u8], mut b: &[u8]) -> bool {
    while let ([x, later_a @ ..], [y, later_b @ ..]) = (a, b)
        && *x == *y
    {
        (a, b) = (later_a, later_b);
    }
    a.is_empty() && b.is_empty()
}
