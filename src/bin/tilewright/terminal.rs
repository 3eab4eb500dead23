//! Standard output and standard error. Only terminals get colour and progress.

use crate::failure::Failure;
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};
use tilewright_ir::{Printable, printable_lines};

const HEADING: Style = AnsiColor::Cyan.on_default().bold();
const ERROR: Style = AnsiColor::Red.on_default().bold();
const NOTE: Style = AnsiColor::Yellow.on_default().bold();

pub fn heading(text: &str) -> String {
    format!("{HEADING}{}{HEADING:#}", Printable(text))
}

/// Prints a line for people, which may have colours. Its names are [`Printable`] already.
pub fn print(text: impl Display) -> Result<(), Failure> {
    write_line(anstream::stdout(), text)
}

/// Prints a line for programs, exactly as it is.
pub fn print_data(text: impl Display) -> Result<(), Failure> {
    write_line(io::stdout(), text)
}

fn write_line(mut stream: impl Write, text: impl Display) -> Result<(), Failure> {
    match writeln!(stream, "{text}") {
        // A reader such as `head` may stop when it has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Refused(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn error(message: impl Display) {
    tell(ERROR, "error", message);
}

pub fn note(message: impl Display) {
    tell(NOTE, "note", message);
}

fn tell(style: Style, kind: &str, message: impl Display) {
    let message = printable_lines(&message.to_string());
    // If standard error fails, there is nowhere left to say so.
    _ = writeln!(anstream::stderr(), "{style}{kind}:{style:#} {message}");
}

/// A spinner on standard error, which is erased when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(activity: &str) -> Self {
        let style = ProgressStyle::with_template("{spinner:.cyan} {wide_msg} {elapsed:.dim}");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.expect("the template is well formed"))
            .with_message(activity.to_owned())
            .with_finish(ProgressFinish::AndClear);
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Self(spinner)
    }

    pub fn now(&self, activity: String) {
        self.0.set_message(Printable(activity).to_string());
    }
}
