//! Short ways to write models as text, and to run them.

use tilewright_ir::{
    Bindings, Element, Graph, HostTensor,
    cut::{Progress, next_part},
    evaluate,
};
use tilewright_onnx::{Error, Model};

pub const F32: i32 = 1;
pub const I64: i32 = 7;
pub const BOOL: i32 = 9;

/// An input whose shape is a list of numbers and symbols, such as `"n 3"`.
pub fn input(name: &str, dtype: i32, shape: &str) -> String {
    let dim = |dim: &str| match dim.parse::<i64>() {
        Ok(len) => format!("dim {{ dim_value: {len} }}"),
        Err(_) => format!("dim {{ dim_param: '{dim}' }}"),
    };
    let dims: String = shape.split_whitespace().map(dim).collect();
    format!(
        "input {{ name: '{name}' type {{ tensor_type {{ elem_type: {dtype} shape {{ {dims} }} }} }} }}"
    )
}

pub fn ints(name: &str, values: &[i64]) -> String {
    format!(
        "initializer {{ name: '{name}' data_type: 7 dims: {} int64_data: {values:?} }}",
        values.len()
    )
}

pub fn int(name: &str, value: i64) -> String {
    format!("initializer {{ name: '{name}' data_type: 7 int64_data: {value} }}")
}

pub fn floats(name: &str, shape: &[usize], values: &[f32]) -> String {
    format!("initializer {{ name: '{name}' data_type: 1 dims: {shape:?} float_data: {values:?} }}")
}

/// An initializer of a type of at most 8 bits.
pub fn packed(name: &str, dtype: i32, shape: &[usize], bytes: &[u8]) -> String {
    format!(
        "initializer {{ name: '{name}' data_type: {dtype} dims: {shape:?} int32_data: {bytes:?} }}"
    )
}

/// A node from `"y z = Op a _ b"`, where `_` is left out, and attributes such as `("axis", "i: 1")`.
pub fn node_with(line: &str, attributes: &[(&str, &str)]) -> String {
    let (outputs, call) = line.split_once(" = ").unwrap();
    let (operator, inputs) = call.split_once(' ').unwrap_or((call, ""));
    let [inputs, outputs] = [inputs, outputs].map(|names| {
        names.split_whitespace().map(|name| if name == "_" { "" } else { name }).collect::<Vec<_>>()
    });
    let attributes: String = attributes
        .iter()
        .map(|(name, value)| format!("attribute {{ name: '{name}' {value} }}"))
        .collect();
    format!("node {{ op_type: '{operator}' input: {inputs:?} output: {outputs:?} {attributes} }}")
}

pub fn node(line: &str) -> String {
    node_with(line, &[])
}

/// The value of an attribute.
pub fn subgraph(parts: &[String], outputs: &[&str]) -> String {
    let outputs: String =
        outputs.iter().map(|name| format!("output {{ name: '{name}' }}")).collect();
    format!("g {{ {} {outputs} }}", parts.concat())
}

/// The text of a model whose output is `y`.
pub fn text(opset: i64, parts: &[String]) -> String {
    format!(
        "opset_import {{ version: {opset} }} graph {{ {} output {{ name: 'y' }} }}",
        parts.join("\n")
    )
}

pub fn model(opset: i64, parts: &[String]) -> Model {
    Model::from_text(&text(opset, parts)).unwrap()
}

pub fn tensor<E: Element>(shape: &[usize], values: &[E]) -> HostTensor {
    HostTensor::from_vec(shape, values.to_vec()).unwrap()
}

/// `0, 1, 2, ...` in a shape.
pub fn ramp(shape: &[usize]) -> HostTensor {
    tensor(shape, &(0..shape.iter().product::<usize>()).map(|i| i as f32).collect::<Vec<_>>())
}

/// The outputs, or the message of validation or of the run.
pub fn try_run(graph: &Graph, inputs: &[(&str, HostTensor)]) -> Result<Vec<HostTensor>, String> {
    let shapes = inputs.iter().map(|(name, value)| (*name, value.shape()));
    let bindings = tilewright_ir::bind_shapes(graph, Bindings::new(), shapes);
    let mut progress = Progress::default();
    loop {
        let part = next_part(graph, &bindings, &progress).map_err(|error| error.to_string())?;
        let own = |name: &str| Some(inputs.iter().find(|input| input.0 == name)?.1.clone());
        let taken = match part.is_first() {
            true => part.inputs().iter().filter_map(|port| own(&port.name)).collect(),
            false => progress.inputs_of(&part),
        };
        let position = |name: &str| part.inputs().iter().position(|port| port.name == name);
        let given = |name: &str| own(name).or_else(|| taken.get(position(name)?).cloned());
        let outputs = evaluate(&part, given).map_err(|error| error.to_string())?;
        if part.is_last() {
            return Ok(outputs);
        }
        progress.record(&part, taken, outputs);
    }
}

/// The shape and values of the first output.
pub fn run(model: &Model, inputs: &[(&str, HostTensor)]) -> (Vec<usize>, Vec<f32>) {
    let y = try_run(&model.graph().unwrap(), inputs).unwrap().remove(0);
    (y.shape().to_vec(), y.to_vec().unwrap())
}

/// Each line of the refusal of a model.
pub fn refusals(model: &Model) -> Vec<String> {
    match model.graph() {
        Err(Error::Unsupported(places)) => places.iter().map(ToString::to_string).collect(),
        other => panic!("expected a refusal, found {other:?}"),
    }
}
