//! The engine of this computer: one memory, and kernels that use the threads themselves.

mod attention;
mod chains;
mod computer;
mod dialect;
mod finish;
mod integers;
mod quantized;
mod reductions;

pub(crate) use computer::HostComputer;

use crate::{
    Precision, Target,
    emit::Emitter,
    geometry::{Dims, Partition},
    ops::{Op, translate},
    program::{BufferId, Compute, Program, Step},
};
use dialect::HostDialect;
use std::sync::Arc;
use tilewright_ir::ValidGraph;

pub(crate) fn lower(graph: &Arc<ValidGraph>, target: &Target, precision: &Precision) -> Program {
    let mut ops = translate(graph, precision, |uses, _| HostDialect::new(graph, uses));
    chains::join(&mut ops);
    reductions::hasten(&mut ops);
    Emitter::new(graph, &ops, target, None).emit(compute)
}

/// One step, of one cell.
fn compute(emitter: &mut Emitter, op @ Op { work, operands, nodes, .. }: &Op) -> BufferId {
    let whole: Dims = work.space.iter().map(|&len| len.max(1)).collect();
    let partition = Arc::new(Partition::new(&work.space, &whole, 1, 1));
    let operands = operands.iter().map(|&tensor| emitter.place(tensor, None)).collect();
    let layout = partition.results.clone();
    let result = (emitter.parameter_to_overwrite(op))
        .unwrap_or_else(|| emitter.temporary(work.result_dtype(), nodes[nodes.len() - 1], layout));
    let (work, nodes) = (Arc::new(work.clone()), nodes.clone());
    let compute = Compute {
        work,
        partition,
        operands,
        result,
        scratch: None,
        outbox: None,
        overwrites: None,
        nodes,
    };
    emitter.program.steps.push(Step::Compute(compute));
    result
}
