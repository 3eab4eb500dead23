//! Writes a graph as an ONNX model.

mod dims;
mod elementwise;
mod files;
mod layout;
mod nodes;
mod regions;
mod scopes;
mod windows;
mod writer;

use crate::{
    Error,
    proto::{GraphProto, ModelProto, OperatorSetIdProto},
};
use dims::Dims;
use regions::Regions;
use std::{collections::HashMap, path::Path};
use tilewright_ir::{
    Extent, Graph, HostTensor, Role, TensorInfo,
    graph::Parts,
    valid::{Parameter, Port},
};
use writer::{Wire, Writer, value_info};

/// The first that has `Gelu`, and old enough for the runtimes in use.
const OPSET: i64 = 20;
const IR_VERSION: i64 = 9;
/// Other protobuf libraries read no longer message.
const MAX_BYTES: usize = i32::MAX as usize;

/// A binary ONNX model, of opset 20, that computes the outputs of `graph`.
///
/// Symbolic dimensions stay symbolic. `parameters` gives the values of each parameter by name;
/// where it gives none, the parameter's default counts, which an imported weight has. Updates of
/// parameters are left out. A tensor of state becomes an input of its name, and its next value
/// the output `next.NAME`.
///
/// For the present parameters of a session, take its `weights()`, and pass
/// `|name| weights.get(name).cloned()`. Read those of a file with `into_memory()` first, so that a
/// failure to read it is an error, and no missing value.
///
/// # Errors
/// [`Error::Export`] if the graph has a mistake, a parameter has no fitting value, no input or
/// parameter determines a symbol, or the stride of a window is symbolic. [`Error::TooLarge`] if
/// the model would pass 2 GiB. [`Error::FileChanged`] or [`Error::Io`] if a default cannot be read.
pub fn export(
    graph: &Graph,
    parameters: impl FnMut(&str) -> Option<HostTensor>,
) -> Result<Vec<u8>, Error> {
    files::to_bytes(&model(graph, parameters)?, MAX_BYTES)
}

/// Writes what [`export`] gives to a file, atomically. The weights of a model that would pass 2 GiB
/// go to a second file, whose name is that of the first with `.data` added.
///
/// # Errors
/// Those of [`export`], and [`Error::Io`]. [`Error::TooLarge`] only if the path is a pipe or device.
pub fn export_to_file(
    path: impl AsRef<Path>,
    graph: &Graph,
    parameters: impl FnMut(&str) -> Option<HostTensor>,
) -> Result<(), Error> {
    files::write(path.as_ref(), model(graph, parameters)?, MAX_BYTES)
}

fn model(
    graph: &Graph,
    parameters: impl FnMut(&str) -> Option<HostTensor>,
) -> Result<ModelProto, Error> {
    Ok(ModelProto {
        ir_version: Some(IR_VERSION),
        producer_name: "tilewright".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        opset_import: vec![OperatorSetIdProto { domain: String::new(), version: Some(OPSET) }],
        graph: Some(translate(graph, parameters)?),
        functions: Vec::new(),
    })
}

fn translate(
    graph: &Graph,
    mut parameters: impl FnMut(&str) -> Option<HostTensor>,
) -> Result<GraphProto, Error> {
    graph.check_open().map_err(|error| Error::Export { cause: error.to_string() })?;
    let parts = Parts::of(graph);
    let (state, saved): (Vec<_>, Vec<_>) =
        parts.parameters.iter().partition(|it| it.role == Role::State);
    let (inputs, outputs) = ports(parts, &state);
    let ports = inputs.iter().chain(&outputs).map(|port| &port.name);
    let writer = Writer::new(ports.chain(saved.iter().map(|p| &p.name)).cloned());

    let mut wires: Vec<Option<Wire>> = vec![None; parts.nodes.len()];
    for port in &inputs {
        wires[port.node.index()] = Some(writer.input(&port.name, parts[port.node].dtype));
    }
    let mut unfit = Vec::new();
    for Parameter { name, node, default, .. } in saved {
        let info = parts.info(name, *node);
        let default = || default.as_ref().map(|it| it.read().map_err(Error::unread));
        match parameters(name).map(Ok).or_else(default).transpose()? {
            Some(value) if fits(&value, &info) => {
                wires[node.index()] = Some(writer.initializer(name, &value))
            }
            Some(value) => {
                let (dtype, shape) = (value.dtype(), value.shape());
                unfit.push(format!("the parameter {info} is given as {dtype}{shape:?}"));
            }
            None => unfit.push(format!("the parameter {info} has no value")),
        }
    }
    if !unfit.is_empty() {
        return Err(Error::Export { cause: unfit.join("\n") });
    }

    let mut dims = Dims::new(parts, &writer, &wires)?;
    let mut regions = Regions::new(parts);
    for (index, node) in parts.nodes.iter().enumerate() {
        dims.advance(index, &wires);
        if wires[index].is_none() {
            let operands: Vec<Wire> =
                node.operands.iter().filter_map(|id| wires[id.index()]).collect();
            let origin = &parts[node.origin].origin;
            writer.name_after(node.name.as_deref().unwrap_or(origin.operator()));
            writer.write_to(node.region);
            let wire = (regions.translate(index, &wires, &dims))
                .map_or_else(|| nodes::translate(node, &operands, &dims), Ok);
            let refuse = |cause| Error::Export {
                cause: format!("{}: {}: {cause}", origin.place(), origin.operator()),
            };
            wires[index] = Some(wire.map_err(refuse)?);
        }
    }
    for port in &outputs {
        writer.output(&port.name, wires[port.node.index()].expect("every node has a wire"))?;
    }
    let info = |port: &Port| {
        let info = parts.info(&port.name, port.node);
        value_info(&port.name, info.dtype(), info.shape())
    };
    let [input, output] = [inputs, outputs].map(|list| list.iter().map(info).collect());
    writer.finish(input, output)
}

/// The model's inputs and outputs: those of the graph, and then one of each for each tensor of state.
fn ports(parts: &Parts, state: &[&Parameter]) -> (Vec<Port>, Vec<Port>) {
    let next: HashMap<_, _> = parts.updates.iter().map(|it| (it.parameter, it.value)).collect();
    let (mut inputs, mut outputs) = (parts.inputs.clone(), parts.outputs.clone());
    for Parameter { name, node, .. } in state {
        inputs.push(Port { name: name.clone(), node: *node });
        outputs.push(Port { name: format!("next.{name}"), node: *next.get(node).unwrap_or(node) });
    }
    (inputs, outputs)
}

fn fits(value: &HostTensor, info: &TensorInfo) -> bool {
    let allows = |(extent, &len): (&Extent, &usize)| !matches!(*extent, Extent::Fixed(fixed) if fixed != len);
    (value.dtype(), value.shape().len()) == (info.dtype(), info.shape().len())
        && info.shape().iter().zip(value.shape()).all(allows)
}
