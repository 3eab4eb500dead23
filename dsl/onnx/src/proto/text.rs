//! The elements of protobuf's text format.

use super::guard::Guard;
use crate::Error;

const LINE_ENDS: [char; 2] = ['\n', '\r'];

pub(crate) struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    pub(super) guard: Guard,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self { text, rest: text, guard: Guard::default() }
    }

    pub(super) fn error(&self, cause: &str) -> Error {
        let read = &self.text[..self.text.len() - self.rest.len()];
        let line = read.matches(LINE_ENDS).count() - read.matches("\r\n").count() + 1;
        let column = read.chars().rev().take_while(|c| !LINE_ENDS.contains(c)).count() + 1;
        Error::Parse { cause: format!("line {line}, column {column}: {cause}") }
    }

    /// The next character that is neither space nor comment.
    pub(super) fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|c| !LINE_ENDS.contains(&c)).trim_start();
        }
        self.rest.chars().next()
    }

    fn eat(&mut self, mark: char) -> bool {
        let found = self.peek() == Some(mark);
        if found {
            self.rest = &self.rest[mark.len_utf8()..];
        }
        found
    }

    /// A name or number, which `convert` must accept.
    pub(super) fn word<T>(
        &mut self,
        expected: &str,
        convert: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, Error> {
        let next = self.peek();
        let is_part = |c: char| c.is_alphanumeric() || "_+-.".contains(c);
        let (word, rest) =
            self.rest.split_at(self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()));
        let value =
            Some(word).filter(|word| !word.is_empty()).and_then(convert).ok_or_else(|| {
                self.error(&match next {
                    None => format!("expected {expected}, but the text ends"),
                    Some(next) if word.is_empty() => format!("expected {expected}, found {next:?}"),
                    Some(_) => format!("expected {expected}, found `{word:.40}`"),
                })
            })?;
        self.rest = rest;
        Ok(value)
    }

    /// One or more quoted strings, joined.
    pub(super) fn quoted(&mut self) -> Result<Vec<u8>, Error> {
        if !matches!(self.peek(), Some('"' | '\'')) {
            return Err(self.error("expected a quoted string"));
        }
        let mut bytes = Vec::new();
        while let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.eat(quote)) {
            loop {
                let end = self.rest.find([quote, '\\', '\n']).unwrap_or(self.rest.len());
                bytes.extend_from_slice(&self.rest.as_bytes()[..end]);
                self.rest = &self.rest[end..];
                if self.rest.starts_with(quote) {
                    self.rest = &self.rest[1..];
                    break;
                }
                let escaped = self.rest.strip_prefix('\\');
                let escaped = escaped.ok_or_else(|| self.error("the string is not closed"))?;
                self.rest =
                    unescape(escaped, &mut bytes).ok_or_else(|| self.error("unknown escape"))?;
            }
        }
        Ok(bytes)
    }

    /// What follows a field's name: one value or a list of them, each read by `read`.
    pub(super) fn values(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.eat(':');
        if !self.eat('[') {
            read(self)?;
        } else if !self.eat(']') {
            read(self)?;
            while self.eat(',') {
                read(self)?;
            }
            if !self.eat(']') {
                return Err(self.error("expected `,` or `]`"));
            }
        }
        _ = self.eat(',') || self.eat(';');
        Ok(())
    }

    /// A message in brackets, each field of which `read` reads.
    pub(super) fn bracketed(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let brackets = [('{', '}'), ('<', '>')].into_iter().find(|&(open, _)| self.eat(open));
        let (_, close) = brackets.ok_or_else(|| self.error("expected `{`"))?;
        self.guard.enter()?;
        while !self.eat(close) {
            read(self)?;
        }
        self.guard.leave();
        Ok(())
    }

    /// Passes over what follows a field's name.
    pub(super) fn skip_values(&mut self) -> Result<(), Error> {
        self.values(|parser| match parser.peek() {
            Some('"' | '\'') => parser.quoted().map(drop),
            Some('{' | '<') => parser.bracketed(|parser| {
                parser.word("a field", Some)?;
                parser.skip_values()
            }),
            _ => parser.word("a value", Some).map(drop),
        })
    }
}

/// Reads what follows a backslash, and gives the rest of the text.
fn unescape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let number = |digits: &'a str, radix: u32, most: usize| {
        let len = digits.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        Some((u32::from_str_radix(&digits[..len], radix).ok()?, &digits[len..]))
    };
    let (first, after) = text.split_at_checked(1)?;
    let (byte, rest) = match first {
        "u" | "U" => {
            let (code, rest) = number(after, 16, if first == "u" { 4 } else { 8 })?;
            bytes.extend_from_slice(char::from_u32(code)?.to_string().as_bytes());
            return Some(rest);
        }
        "x" | "X" => number(after, 16, 2)?,
        _ => match "abfnrtv?\\'\"".find(first) {
            Some(index) => (b"\x07\x08\x0c\n\r\t\x0b?\\'\""[index].into(), after),
            None => number(text, 8, 3)?,
        },
    };
    bytes.push(byte.try_into().ok()?);
    Some(rest)
}

/// A decimal, octal or hexadecimal integer.
pub(super) fn integer<T: TryFrom<i128>>(word: &str) -> Option<T> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    (sign * i128::from(magnitude.ok()?)).try_into().ok()
}

/// A number, `inf` or `nan`, perhaps with C's suffix.
pub(super) fn float<T: std::str::FromStr>(word: &str) -> Option<T> {
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}
