//! What a graph gives when it runs many batches in one step.

use crate::{
    DType, DiagnosticKind, Init, ValidationError,
    valid::{NodeId, Port, ValidGraph},
};

/// Makes these tensors the only outputs.
pub fn set_outputs(graph: &mut ValidGraph, outputs: Vec<Port>) {
    graph.outputs = outputs;
}

/// For each term, its sum over the batches so far, which starts again after every `batches`.
/// The sums and the count of the batches are new parameters, which start as zeros.
///
/// # Errors
/// If a term is `bool`.
pub fn running_sums(
    graph: &mut ValidGraph,
    terms: &[NodeId],
    batches: u32,
) -> Result<Vec<NodeId>, ValidationError> {
    let Some(&first) = terms.first() else { return Ok(Vec::new()) };
    if let Some(&term) = terms.iter().find(|&&term| graph[term].dtype == DType::Bool) {
        let cause = "a `Sum` anchor takes floats or integers, not bool; convert with `cast`";
        return Err(graph.mistake(term, DiagnosticKind::Type, cause.into()));
    }
    graph.extend(|extension| {
        let builder = extension.builder;
        let zero = Init::Constant(0.0);
        let is_first = builder.operator_at(extension.origin("sum anchor", first), &[], || {
            let batch = builder.own_buffer("batch", DType::U32, &[], zero);
            builder.update(batch, (batch + builder.constant(1_u32)) % builder.constant(batches));
            Ok(batch.eq(builder.constant(0_u32)))
        });
        let sums = terms.iter().enumerate().map(|(position, &id)| {
            builder.operator_at(extension.origin("sum anchor", id), &[], || {
                let dtype = extension.graph[id].dtype;
                let term = extension.value(id);
                let term = if dtype.is_float() { term.widened()? } else { term };
                let name = format!("sum.{position}");
                let before = builder.own_buffer(&name, term.dtype(), &term.dims(), zero);
                let sum = is_first.select(term, before + term);
                builder.update(before, sum);
                Ok(sum.cast(dtype))
            })
        });
        sums.collect()
    })
}
