//! The `tilewright` program: checks, runs and profiles ONNX models, and writes the structs for a
//! checkpoint.
//!
//! It deals with arguments, files and the terminal, and knows nothing of operators or tiles.
#![forbid(unsafe_code)]

mod arguments;
mod check;
mod failure;
mod files;
mod inputs;
mod npy;
mod out_folder;
mod profile;
mod repeat;
mod run;
mod structs;
mod subject;
mod summary;
mod sweep;
mod targets;
mod terminal;
mod writes;

use arguments::{Arguments, Command};
use std::process::ExitCode;

fn main() -> ExitCode {
    let outcome = match Arguments::read().command {
        Command::Check(arguments) => check::check(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Profile(arguments) => profile::profile(&arguments),
        Command::Fit(arguments) => profile::fit(&arguments),
        Command::Sweep(arguments) => sweep::sweep(&arguments),
        Command::Compare(arguments) => sweep::compare(&arguments),
        Command::Structs { weights } => structs::print(&weights),
        Command::Targets { name } => targets::show(name.as_deref()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::error(&failure);
            failure.exit_code()
        }
    }
}
