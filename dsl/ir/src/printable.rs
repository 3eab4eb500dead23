//! Text from a file, made safe to print.

use std::fmt::{self, Display, Write};

/// Prints a value on one line, and spells out what a terminal would obey or hide: control
/// characters, changes of the writing direction, and all white space but the space.
///
/// Whatever prints a name or a path wraps it in this. Wrapping twice changes nothing more. The
/// escapes are those of JSON and TOML, so a line of either keeps its meaning.
///
/// ```
/// # use tilewright_ir::Printable;
/// assert_eq!(Printable("é\x1b[2J\n").to_string(), r"é\u001b[2J\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = String::new();
        for c in self.0.to_string().chars() {
            match c {
                '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
                _ if is_hidden(c) => write!(shown, "\\u{:04x}", u32::from(c))?,
                _ => shown.push(c),
            }
        }
        f.pad(&shown)
    }
}

/// As [`Printable`], for a text whose line ends are its own.
pub fn printable_lines(text: &str) -> String {
    let lines: Vec<String> = text.split('\n').map(|line| Printable(line).to_string()).collect();
    lines.join("\n")
}

fn is_hidden(c: char) -> bool {
    // Unicode's property Bidi_Control.
    let sets_direction = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    sets_direction || c.is_control() || c.is_whitespace() && c != ' '
}

/// A text as one word of a shell's command.
pub fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "_-./:".contains(c)) {
        text.into()
    } else if Printable(text).to_string() == text {
        format!("'{}'", text.replace('\'', r"'\''"))
    } else {
        format!("$'{}'", Printable(text.replace('\\', r"\\").replace('\'', r"\'")))
    }
}
