//! Builds the graph of a model, node by node.

mod branch;
mod call;
mod constants;
mod importer;
mod loops;
mod rounding;
mod subgraph;
mod turns;

use crate::{
    Error, Port, Unsupported,
    body::{Body, Step, TensorId},
    operators::{Form, Operand, refusal::invalid},
};
pub use call::Caller;
pub(crate) use call::call;
pub(crate) use constants::Flow;
use importer::{Importer, origin};
use std::collections::{HashMap, HashSet};
use tilewright_ir::{Builder, Dim, Extent, Graph, LazyTensor, Place, Value};

/// A model, and what the user has fixed in it.
pub(crate) struct Source<'a> {
    pub(crate) body: &'a Body,
    pub(crate) names: &'a [String],
    /// Those of the body's inputs that are not in `values`, in order.
    pub(crate) inputs: &'a [Port],
    pub(crate) outputs: &'a [Port],
    pub(crate) values: &'a HashMap<TensorId, LazyTensor>,
    /// Whether to refuse a region or slice whose shapes may turn out to depend on data.
    pub(crate) wants_proof: bool,
}

pub(crate) fn graph(source: &Source) -> Result<Graph, Error> {
    let builder = Builder::new();
    for (port, value) in outputs(&builder, source, None, |port| new_input(&builder, port))? {
        builder.operator_at(origin("output", port.name.as_str()), &[], || {
            builder.output(&port.name, value);
            Ok(value)
        });
    }
    Ok(builder.finish())
}

/// Adds the model's nodes, and gives its outputs. One that is listed twice comes once, unless the
/// model has a caller. `input` gives the value of each input in turn, or the words that refuse it.
fn outputs<'a, 'g>(
    builder: &'g Builder,
    source: &Source<'a>,
    caller: Option<Caller<'a>>,
    mut input: impl FnMut(&Port) -> Result<Value<'g>, String>,
) -> Result<Vec<(&'a Port, Value<'g>)>, Error> {
    let body = source.body;
    let open = body.inputs.iter().copied().filter(|id| !source.values.contains_key(id));
    let constants = Flow::of(body).constants(open.collect());
    let mut importer = Importer::new(builder, source.names, constants, source.wants_proof);
    let statistics = running_statistics(body);
    let add_weight = |importer: &mut Importer, id, stored| {
        importer.add_weight(id, stored, statistics.contains(&id), caller)
    };
    let mut ports = source.inputs.iter();
    for &id in &body.inputs {
        if let Some(value) = source.values.get(&id) {
            add_weight(&mut importer, id, Ok(value))?;
            continue;
        }
        let port = ports.next().expect("an open input has a port");
        let value =
            input(port).map_err(|cause| importer.refuse(Unsupported::tensor(&port.name, cause)));
        importer.set(id, value.ok().map(Operand::from), Some(id));
    }
    for (id, stored) in &body.initializers {
        add_weight(&mut importer, *id, source.values.get(id).map_or(stored.as_ref(), Ok))?;
    }
    add_steps(&mut importer, body)?;

    let (mut listed, mut outputs) = (HashSet::new(), Vec::new());
    for (port, &id) in source.outputs.iter().zip(&body.outputs) {
        if !listed.insert(id) && caller.is_none() {
            continue;
        }
        match port.dtype.clone().and_then(|_| importer.output(id)) {
            Err(cause) => importer.refuse(Unsupported::tensor(&port.name, cause)),
            Ok(None) => {}
            Ok(Some(Operand { container: Some(_), .. })) => {
                let cause = "a sequence or an empty optional cannot be an output".into();
                importer.refuse(Unsupported::tensor(&port.name, cause));
            }
            Ok(Some(Operand { value, .. })) => {
                if !value.is_poisoned() && port.dtype().is_some_and(|dtype| dtype != value.dtype())
                {
                    return Err(Error::Malformed {
                        cause: format!("the output {port} is really {value:?}"),
                    });
                }
                outputs.push((port, value));
            }
        }
    }
    importer.finish()?;
    Ok(outputs)
}

fn new_input<'g>(builder: &'g Builder, port: &Port) -> Result<Value<'g>, String> {
    let dtype = port.dtype.clone()?.ok_or("the input has no type; give it a value")?;
    let shape = port.shape().ok_or("the input has no shape; give it one")?;
    let dim = |extent: &Extent| match extent {
        Extent::Fixed(len) => Dim::from_integer(*len),
        Extent::Symbolic(name) => builder.symbol_at(name, Place::Node(port.name.as_str().into())),
        _ => unreachable!("each open axis of an input has a name"),
    };
    Ok(builder.operator_at(origin("input", port.name.as_str()), &[], || {
        Ok(builder.input(&port.name, dtype, &shape.iter().map(dim).collect::<Vec<_>>()))
    }))
}

/// The means and variances of batch norms. A gradient step could make a variance negative.
fn running_statistics(body: &Body) -> HashSet<TensorId> {
    let norms = body.steps.iter().filter(|step| step.operator == "BatchNormalization");
    let mut statistics: HashSet<_> =
        norms.flat_map(|step| step.inputs.iter().skip(3).flatten().copied()).collect();
    statistics.extend(body.steps.iter().flat_map(Step::subgraphs).flat_map(running_statistics));
    // PyTorch writes equal weights once, and copies them.
    for step in body.steps.iter().rev().filter(|step| step.operator == "Identity") {
        if step.outputs.iter().flatten().any(|id| statistics.contains(id)) {
            statistics.extend(step.inputs.iter().flatten());
        }
    }
    statistics
}

fn add_steps(importer: &mut Importer, body: &Body) -> Result<(), Error> {
    importer.unpack(body);
    let readers = rounding::Readers::of(body);
    for step in &body.steps {
        let Some((operator, mut node)) = importer.prepare(step)? else { continue };
        node.precision = readers.precision(&node);
        let outputs = node.admit_narrow().and_then(|()| match operator.form {
            Form::Container(build) => node.within(operator.name(), || Ok(vec![build(&node)?])),
            Form::SequenceMap => loops::import_map(importer, &node, add_steps),
            form if let Some(index) = node.first_container()
                && !(matches!(form, Form::Loop) && index >= 2) =>
            {
                match operator.name() {
                    "Identity" => node.operand(0).map(|it| vec![it.clone()]),
                    _ => Err(invalid(format!("input {index} is no tensor"))),
                }
            }
            Form::One(build) => importer.build(operator, &node, |node| Ok(vec![build(node)?])),
            Form::Many(build) => importer.build(operator, &node, build),
            Form::If => branch::import(importer, &node, add_steps),
            Form::Loop => loops::import_loop(importer, &node, add_steps),
            Form::Scan => loops::import_scan(importer, &node, add_steps),
        });
        importer.complete(operator, &node, outputs)?;
    }
    Ok(())
}
