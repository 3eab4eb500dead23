//! Holds the user's tensors against the graph's declarations.

use crate::{
    data_flow::DataFlow,
    error::{Error, Mismatch, MismatchKind},
    tensors::Inputs,
};
use std::collections::HashSet;
use tilewright_ir::{
    DType, HostTensor, ValidGraph,
    training::{self, LearningRate},
    valid::Node,
};

/// The inputs in the graph's order. Each has the data flow's leading axes.
pub(super) fn inputs(
    graph: &ValidGraph,
    flow: &DataFlow,
    inputs: &Inputs,
) -> Result<Vec<HostTensor>, Error> {
    let mut mismatches =
        unknown(inputs.iter(), graph.inputs().iter().map(|port| port.name.as_str()));
    let mut tensors = Vec::new();
    for port in graph.inputs() {
        let Node { dtype, shape: of_batch, .. } = &graph[port.node];
        let shape = [&flow.leading_axes()[..], of_batch].concat();
        match matching(&port.name, *dtype, &shape, inputs.get(&port.name)) {
            Ok(values) => tensors.push(values),
            Err(mismatch) => {
                let hint =
                    explain_axes(flow, of_batch).filter(|_| mismatch.kind() == MismatchKind::Shape);
                mismatches.push(Mismatch { hint, ..*mismatch });
            }
        }
    }
    if mismatches.is_empty() { Ok(tensors) } else { Err(Error::Inputs(mismatches)) }
}

fn explain_axes(flow: &DataFlow, of_batch: &[usize]) -> Option<String> {
    let batches = Some(flow.batches_per_step()).filter(|&batches| batches > 0)?;
    let later = [(flow.accumulation, "accumulated micro-batches"), (flow.replicas, "replicas")];
    let later =
        later.into_iter().filter_map(|(count, what)| Some(format!(", then its {} {what}", count?)));
    let (axes, each) = match String::from_iter(later) {
        later if later.is_empty() => {
            (format!("axis is the data flow's {batches} batches per step"), "batch")
        }
        later => {
            (format!("axes are the data flow's {batches} batches per step{later}"), "micro-batch")
        }
    };
    Some(format!("the leading {axes}, and each {each} is {of_batch:?}"))
}

pub(super) fn tensor(
    name: &str,
    declared: &Node,
    given: &HostTensor,
) -> Result<HostTensor, Box<Mismatch>> {
    matching(name, declared.dtype, &declared.shape, Some(given))
}

pub(super) fn missing(name: &str, declared: &Node, hint: Option<String>) -> Mismatch {
    let expected = Some((declared.dtype, declared.shape.clone()));
    Mismatch { name: name.into(), expected, found: None, nearest: None, hint }
}

/// Of the parameters, only the learning rate and the loss scale have a range.
pub(super) fn setting(
    learning_rate: Option<&LearningRate>,
    name: &str,
    values: &HostTensor,
) -> Result<(), Error> {
    if training::loss_scales().iter().any(|(_, scale)| scale == name) {
        training::check_loss_scale(values.to_vec()?[0])?;
    }
    let Some(learning_rate) = learning_rate.filter(|it| it.name == name) else { return Ok(()) };
    let rate = match values.dtype() {
        DType::F64 => values.to_vec::<f64>()?[0],
        _ => values.to_vec::<f32>()?[0].into(),
    };
    Ok(learning_rate.check(rate)?)
}

fn matching(
    name: &str,
    dtype: DType,
    shape: &[usize],
    given: Option<&HostTensor>,
) -> Result<HostTensor, Box<Mismatch>> {
    match given {
        Some(given) if given.dtype() == dtype && given.shape() == shape => Ok(given.clone()),
        _ => {
            let expected = Some((dtype, shape.to_vec()));
            Err(Box::new(Mismatch { expected, ..undeclared(name, given) }))
        }
    }
}

/// A mismatch for each given tensor whose name is not declared.
pub(super) fn unknown<'a>(
    given: impl Iterator<Item = (&'a str, &'a HostTensor)>,
    declared: impl Iterator<Item = &'a str>,
) -> Vec<Mismatch> {
    let declared: HashSet<&str> = declared.collect();
    let unknown = given.filter(|(name, _)| !declared.contains(name));
    unknown.map(|(name, values)| undeclared(name, Some(values))).collect()
}

pub(super) fn undeclared(name: &str, given: Option<&HostTensor>) -> Mismatch {
    let found = given.map(|given| (given.dtype(), given.shape().to_vec()));
    Mismatch { name: name.into(), expected: None, found, nearest: None, hint: None }
}
