//! What a graph gains when a step has many batches, or a batch many micro-batches.

use crate::{
    DType, DataError, DiagnosticKind, HostTensor, Init, Role, STATE_PREFIX, ValidationError, Value,
    ops::random::PER_BATCH,
    sections::{Section, Sharing},
    valid::{NodeId, Port, RANDOM, ValidGraph},
};
use std::collections::HashSet;

/// How many micro-batches each replica's random numbers are ahead of those of the one before it.
const REPLICA_LEAD: i32 = 1 << 20;

/// The micro-batches that make one batch.
#[derive(Clone, Copy, Debug)]
pub struct MicroBatches {
    /// Those that each replica takes in turn.
    pub accumulation: usize,
    /// The copies of the model.
    pub replicas: usize,
}

impl MicroBatches {
    /// Those of all replicas.
    pub fn count(self) -> usize {
        self.accumulation * self.replicas
    }
}

/// Makes these tensors the only outputs. Gives how many parameters last from step to step, and puts
/// the others after them.
pub fn set_outputs(graph: &mut ValidGraph, outputs: Vec<Port>) -> usize {
    let passing = &graph.batching.passing;
    graph.outputs = outputs;
    graph.parameters.sort_by_key(|parameter| passing.contains(&parameter.node));
    graph.parameters.len() - passing.len()
}

/// For each term, its sum over the times that it has been computed, which starts again after every
/// `period`. The sums and their counter are new parameters, which start as zeros.
///
/// # Errors
/// If a term is `bool`.
pub fn running_sums(
    graph: &mut ValidGraph,
    terms: &[NodeId],
    period: u32,
) -> Result<Vec<NodeId>, ValidationError> {
    let Some(&first) = terms.first() else { return Ok(Vec::new()) };
    if let Some(&term) = terms.iter().find(|&&term| graph[term].dtype == DType::Bool) {
        let cause = "a `Sum` anchor takes floats or integers, not bool; convert with `cast`";
        return Err(graph.mistake(term, DiagnosticKind::Type, cause.into()));
    }
    let before = graph.parameters.len();
    let sums = graph.extend(|extension| {
        let builder = extension.builder;
        let zero = Init::Constant(0.0);
        let is_first = builder.operator_at(extension.origin("sum anchor", first), &[], || {
            let count = builder.own_buffer(&format!("sum.{before}"), DType::U32, &[], zero);
            builder.update(count, (count + builder.constant(1_u32)) % builder.constant(period));
            Ok(count.eq(builder.constant(0_u32)))
        });
        let sums = terms.iter().zip(before + 1..).map(|(&id, position)| {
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
    })?;
    graph.batching.passing.extend(graph.parameters[before..].iter().map(|it| it.node));
    Ok(sums)
}

/// For each float term, a new parameter that holds its sum over a batch's micro-batches, in at least
/// `f32`. Each term comes with the tensor whose name and line the sum goes by.
pub(crate) fn accumulate(
    graph: &mut ValidGraph,
    terms: &[(NodeId, NodeId)],
) -> Result<Vec<NodeId>, ValidationError> {
    let sums = graph.extend(|extension| {
        let builder = extension.builder;
        let sum = |&(like, term): &(NodeId, NodeId)| -> Value {
            builder.operator_at(extension.origin("accumulate", like), &[], || {
                let (term, info) = (extension.value(term).widened()?, extension.graph.info(like));
                let name = format!("accumulated.{}.{}", like.index(), info.name);
                let sum =
                    builder.own_buffer(&name, term.dtype(), &term.dims(), Init::Constant(0.0));
                builder.update(sum, term + sum);
                Ok(sum)
            })
        };
        terms.iter().map(sum).collect()
    })?;
    graph.batching.accumulators.extend(&sums);
    graph.batching.passing.extend(&sums);
    Ok(sums)
}

/// Ends the sections of a micro-batch, of which the second began at the node `backward`, if at all.
/// What is added from now on runs once for a batch.
pub(crate) fn end_micro_batch(
    graph: &mut ValidGraph,
    backward: Option<usize>,
    micro_batches: MicroBatches,
) {
    let check = graph.nodes.len();
    if backward.is_some() || micro_batches.count() > 1 {
        graph.batching.starts = Some([backward.unwrap_or(check), check]);
    }
    let (random, batching) = (graph.random_state(), &mut graph.batching);
    let changed = HashSet::<NodeId>::from_iter(graph.updates.iter().map(|it| it.parameter));
    for (position, parameter) in
        graph.parameters.iter().enumerate().filter(|_| micro_batches.replicas > 1)
    {
        let node = parameter.node;
        let is_own = parameter.role == Role::State
            || Some(position) == random
            || batching.passing.contains(&node);
        if batching.accumulators.contains(&node) {
            batching.shared.insert(node, Sharing::Sum);
        } else if changed.contains(&node) && !is_own {
            batching.shared.insert(node, Sharing::First);
        }
    }
}

impl ValidGraph {
    /// Each section but the first, with the position of its first node. One plain pass has none.
    pub fn sections(&self) -> impl Iterator<Item = (Section, usize)> + use<> {
        let checked = self.assertions.iter().map(|id| id.index() + 1).max().unwrap_or(0);
        self.batching.starts.into_iter().flat_map(move |[backward, check]| {
            [
                (Section::Backward, backward),
                (Section::Check, check),
                (Section::Apply, checked.max(check)),
            ]
        })
    }

    /// Whether it has a backward section that leads to an update.
    pub fn trains(&self) -> bool {
        self.batching.starts.is_some_and(|[backward, check]| backward < check)
    }

    /// Whether a node is a parameter that each batch starts as zeros, and each micro-batch adds to.
    pub fn accumulates(&self, id: NodeId) -> bool {
        self.batching.accumulators.contains(&id)
    }

    /// How replicas share a parameter. Without that, each has its own or they compute the same.
    pub fn sharing(&self, id: NodeId) -> Option<Sharing> {
        self.batching.shared.get(&id).copied()
    }

    /// The position of the parameter that is the state of the random numbers, if it draws any.
    pub fn random_state(&self) -> Option<usize> {
        self.parameters.iter().position(|it| it.name.strip_prefix(STATE_PREFIX) == Some(RANDOM))
    }
}

/// The state of a replica's random numbers, from that of the first replica's. A checkpoint thus needs
/// only that.
///
/// # Errors
/// If that is no `i32`.
pub fn random_state_of(replica: usize, first: &HostTensor) -> Result<HostTensor, DataError> {
    let lead = PER_BATCH.wrapping_mul(REPLICA_LEAD).wrapping_mul(replica as i32);
    Ok(first.to_vec::<i32>()?[0].wrapping_add(lead).into())
}
