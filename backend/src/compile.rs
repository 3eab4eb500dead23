//! From a graph to a program that is verified and reported on.

use crate::{
    engine::engine_of,
    error::Error,
    geometry::volume,
    program::{BatchLoop, Executable, verify_sends},
    report::Report,
    split::{Request, Splitting},
    store::Precision,
    target::Target,
};
use std::sync::Arc;
use tilewright_ir::ValidGraph;

/// No tensor may be larger. It keeps every sum of sizes far from overflowing.
const MAX_TENSOR_BYTES: usize = 1 << 40;

/// The program may not fit the target: its report says.
pub fn compile(
    graph: &Arc<ValidGraph>,
    batch_loop: BatchLoop,
    target: &Target,
    precision: &Precision,
    splitting: &Splitting,
) -> Result<(Executable, Report), Error> {
    check_sizes(graph)?;
    splitting.check((target.chips() / batch_loop.replicas()).max(1))?;
    let engine = engine_of(target);
    let request = Request { graph, batch_loop: &batch_loop, target, precision, splitting };
    let program = engine.lower(&request)?;
    let (report, mut faults) = (Report::new(&program, target, precision), Vec::new());
    // Sums of cycles stop there.
    if report.cycles().is_some_and(|cycles| cycles.total() == u64::MAX) {
        let cause = "a run would take it 2^64 cycles or more, which no report counts".into();
        return Err(Error::InvalidTarget { cause });
    }
    if report.memory().fits() {
        faults.extend(program.stages.iter().flat_map(|stage| engine.verify(stage)));
        faults.extend(verify_sends(&program.stages));
    }
    if !faults.is_empty() {
        return Err(Error::FaultyProgram(faults.iter().map(ToString::to_string).collect()));
    }
    Ok((program, report))
}

fn check_sizes(graph: &ValidGraph) -> Result<(), Error> {
    // What a gradient could keep of a loop, and does not, may be very large.
    let uses = graph.count_uses(graph.roots());
    for (id, node) in
        graph.nodes().filter(|(id, it)| uses[id.index()] > 0 || it.operands.is_empty())
    {
        let bytes = volume(&node.shape) * node.dtype.size();
        if bytes > MAX_TENSOR_BYTES {
            let (tensor, place) = (graph.info(id), graph.origin_of(id).place().clone());
            return Err(Error::TooLarge { tensor, place, bytes, limit: MAX_TENSOR_BYTES });
        }
    }
    Ok(())
}
