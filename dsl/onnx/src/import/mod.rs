//! Builds the graph of a model, node by node.

mod branch;
mod constants;
mod importer;
mod loops;
mod rounding;
mod subgraph;
mod turns;

use crate::{
    Error, Port, Unsupported,
    body::{Body, TensorId},
    operators::{Form, Operand},
};
pub(crate) use constants::Flow;
use importer::{Importer, origin};
use std::collections::{HashMap, HashSet};
use tilewright_ir::{Builder, Dim, Extent, Graph, LazyTensor, Place};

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
    let (builder, body) = (Builder::new(), source.body);
    let open = body.inputs.iter().copied().filter(|id| !source.values.contains_key(id));
    let constants = Flow::of(body).constants(open.collect());
    let mut importer = Importer::new(&builder, source.names, constants, source.wants_proof);
    let mut ports = source.inputs.iter();
    for &id in &body.inputs {
        match source.values.get(&id) {
            Some(value) => importer.add_weight(id, Ok(value))?,
            None => add_input(&mut importer, id, ports.next().expect("an open input has a port")),
        }
    }
    for (id, stored) in &body.initializers {
        importer.add_weight(*id, source.values.get(id).map_or(stored.as_ref(), Ok))?;
    }
    add_steps(&mut importer, body)?;

    let mut listed = HashSet::new();
    for (port, &id) in
        source.outputs.iter().zip(&body.outputs).filter(|(_, id)| listed.insert(**id))
    {
        let operand = port.dtype.clone().and_then(|_| importer.operand(id));
        match operand {
            Err(cause) => importer.refuse(Unsupported::tensor(&port.name, cause)),
            Ok(None) => {}
            Ok(Some(Operand { value, .. })) => {
                if !value.is_poisoned() && port.dtype().is_some_and(|dtype| dtype != value.dtype())
                {
                    return Err(Error::Malformed {
                        cause: format!("the output {port} is really {value:?}"),
                    });
                }
                builder.operator_at(origin("output", port.name.as_str()), &[], || {
                    builder.output(&port.name, value);
                    Ok(value)
                });
            }
        }
    }
    importer.finish()?;
    Ok(builder.finish())
}

fn add_input(importer: &mut Importer, id: TensorId, port: &Port) {
    let builder = importer.builder;
    let declared = port.dtype.clone().and_then(|dtype| {
        let dtype = dtype.ok_or("the input has no type; give it a value")?;
        Ok((dtype, port.shape().ok_or("the input has no shape; give it one")?))
    });
    let value = declared.map(|(dtype, shape)| {
        let dim = |extent: &Extent| match extent {
            Extent::Fixed(len) => Dim::from_integer(*len),
            Extent::Symbolic(name) => {
                builder.symbol_at(name, Place::Node(port.name.as_str().into()))
            }
            _ => unreachable!("each open axis of an input has a name"),
        };
        builder.operator_at(origin("input", port.name.as_str()), &[], || {
            Ok(builder.input(&port.name, dtype, &shape.iter().map(dim).collect::<Vec<_>>()))
        })
    });
    let value = value.map_err(|cause| importer.refuse(Unsupported::tensor(&port.name, cause)));
    importer.set(id, value.ok().map(Operand::from), Some(id));
}

fn add_steps(importer: &mut Importer, body: &Body) -> Result<(), Error> {
    let readers = rounding::Readers::of(body);
    for step in &body.steps {
        let Some((operator, mut node)) = importer.prepare(step)? else { continue };
        node.precision = readers.precision(&node);
        let outputs = match operator.form {
            Form::One(build) => importer.build(operator, &node, |node| Ok(vec![build(node)?])),
            Form::Many(build) => importer.build(operator, &node, build),
            Form::If => branch::import(importer, &node, add_steps),
            Form::Loop => loops::import_loop(importer, &node, add_steps),
            Form::Scan => loops::import_scan(importer, &node, add_steps),
        };
        importer.complete(operator, &node, outputs)?;
    }
    Ok(())
}
