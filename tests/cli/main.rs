//! The `tilewright` program, called as a user calls it.

mod bad_input;
mod calls;
mod harness;
mod keep;
mod manual;
mod mutants;
mod mutator;
mod names;
mod npy;
mod profile;
mod questions;
mod reading;
mod run;
mod scale;
mod structs;
mod targets;
#[cfg(unix)]
mod writing;
