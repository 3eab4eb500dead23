//! From a graph to a program that is verified and reported on.

use crate::{
    error::Error,
    lower::lower,
    program::{BatchLoop, Program, verify},
    report::Report,
    target::{Partials, Target},
};
use std::sync::Arc;
use tilewright_ir::ValidGraph;

/// The program may not fit the target: its report says.
pub fn compile(
    graph: &Arc<ValidGraph>,
    batch_loop: BatchLoop,
    target: &Target,
    partials: Partials,
) -> Result<(Program, Report), Error> {
    let program = Program { batch_loop, ..lower(graph, target, partials)? };
    let report = Report::new(&program);
    let faults = if report.memory().fits() { verify(&program) } else { Vec::new() };
    if !faults.is_empty() {
        return Err(Error::FaultyProgram(faults.iter().map(ToString::to_string).collect()));
    }
    Ok((program, report))
}
