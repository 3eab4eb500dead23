//! `tilewright check`.

use crate::{
    arguments::Check,
    failure::Failure,
    files, inputs,
    terminal::{self, Progress, heading},
};
use std::collections::HashMap;
use tilewright::{
    Bindings, Extent, Graph, TensorInfo,
    onnx::{Model, Port},
};
use tilewright_ir::Printable;

pub fn check(arguments: &Check) -> Result<(), Failure> {
    let progress = Progress::start("checking");
    let mut model = files::read_model(&arguments.model.path)?;
    inputs::set_dims(&mut model, &arguments.dims)?;
    let graph = inputs::import(&model)?;
    let outputs = checked_outputs(&model, &graph)?;
    drop(progress);

    let list = |title: &str, tensors: Vec<String>| {
        let lines: String = tensors.iter().map(|tensor| format!("\n  {tensor}")).collect();
        terminal::print(heading(title) + &lines)
    };
    list("inputs", graph.inputs().iter().map(TensorInfo::to_string).collect())?;
    list("outputs", outputs)?;
    if !graph.symbols().is_empty() {
        let options = inputs::options("--dim", graph.symbols(), "N");
        terminal::note(format!("to check what depends on the open dimensions too, give {options}"));
    }
    Ok(())
}

/// Validates the graph and describes its outputs. A dimension that is left open is no mistake.
fn checked_outputs(model: &Model, graph: &Graph) -> Result<Vec<String>, Failure> {
    if let Ok(outputs) = graph.outputs_for(&Bindings::new()) {
        return Ok(outputs.iter().map(TensorInfo::to_string).collect());
    }
    graph.check_open().map_err(|error| Failure::Refused(error.to_string()))?;
    let declared: HashMap<_, _> = model.outputs().iter().map(|it| (it.name(), it)).collect();
    Ok(graph.outputs().iter().map(|it| open_output(it, declared[it.name()])).collect())
}

/// Where a length shows only once the dimensions are bound, the model's own word for it stands.
fn open_output(found: &TensorInfo, declared: &Port) -> String {
    let declared = declared.shape().filter(|shape| shape.len() == found.shape().len());
    let extents = found.shape().iter().enumerate().map(|(axis, extent)| match (extent, declared) {
        (Extent::Unknown, Some(declared)) => declared[axis].to_string(),
        _ => extent.to_string(),
    });
    format!(
        "{}: {}[{}]",
        Printable(found.name()),
        found.dtype(),
        extents.collect::<Vec<_>>().join(", ")
    )
}
