//! ONNX's operators, as composites of the graph's.
//!
//! Each file has a family of operators and its rows of the table. A composite that fails gives a
//! poisoned value of rank 0, so code here reads axes with `dim`, and does not index `dims`.

mod activation;
mod attention;
mod convolution;
mod create;
mod detection;
mod elementwise;
mod follow;
mod fourier;
mod indexing;
mod layout;
mod linear;
mod loss;
mod microsoft;
mod node;
mod normalization;
mod operand;
mod operator;
mod packing;
mod pooling;
mod position;
mod quantization;
mod random;
mod recurrent;
mod reduction;
pub(crate) mod refusal;
mod resize;
mod sampling;
mod selection;
mod sequences;
mod slicing;
mod tensors;
mod windows;

use crate::body::Step;
pub(crate) use node::{Node, Precision};
pub(crate) use operand::{Container, Operand, SHAPE_ELEMENTS, as_condition, truth};
pub(crate) use operator::Form;
use operator::NEWEST_OPSET;
pub use operator::Operator;
pub(crate) use packing::unpacked;
pub(crate) use position::Position;
pub(crate) use refusal::{Outcome, Refusal, ensure, unsupported};
use std::{collections::BTreeMap, sync::LazyLock};

const CONTROL: &[Operator] = &[
    Operator::new("If", 1, Form::If).with(&["then_branch", "else_branch"]).steered_by(&[0]),
    Operator::new("Loop", 1, Form::Loop).with(&["body"]).steered_by(&[0, 1]),
    Operator::new("SequenceMap", 17, Form::SequenceMap).with(&["body"]),
    Operator::new("Scan", 9, Form::Scan).with(&[
        "body",
        "num_scan_inputs",
        "scan_input_axes",
        "scan_input_directions",
        "scan_output_axes",
        "scan_output_directions",
    ]),
];

static TABLE: LazyLock<BTreeMap<&str, &Operator>> = LazyLock::new(|| {
    let families = [
        CONTROL,
        activation::OPERATORS,
        attention::OPERATORS,
        convolution::OPERATORS,
        create::OPERATORS,
        detection::OPERATORS,
        elementwise::OPERATORS,
        fourier::OPERATORS,
        indexing::OPERATORS,
        layout::OPERATORS,
        linear::OPERATORS,
        loss::OPERATORS,
        microsoft::attention::OPERATORS,
        microsoft::blocks::OPERATORS,
        microsoft::fused::OPERATORS,
        microsoft::norms::OPERATORS,
        microsoft::quantized::OPERATORS,
        normalization::OPERATORS,
        packing::OPERATORS,
        pooling::OPERATORS,
        quantization::OPERATORS,
        random::OPERATORS,
        recurrent::OPERATORS,
        reduction::OPERATORS,
        resize::OPERATORS,
        sampling::OPERATORS,
        selection::OPERATORS,
        sequences::OPERATORS,
        slicing::OPERATORS,
    ];
    families.into_iter().flatten().map(|operator| (operator.name(), operator)).collect()
});

/// The operators that can be imported, in the order of their names.
pub fn operators() -> impl Iterator<Item = &'static Operator> {
    TABLE.values().copied()
}

pub(crate) fn find(name: &str) -> Option<&'static Operator> {
    TABLE.get(name).copied()
}

/// The operator of a step, unless its name, opset or attributes refuse it.
pub(crate) fn admit(step: &Step) -> Result<&'static Operator, String> {
    // Other domains count their own versions.
    if step.opset > NEWEST_OPSET && !step.operator.contains('.') {
        return Err(format!(
            "this needs a later release of tilewright than {}, which reads opsets up to \
             {NEWEST_OPSET} (ONNX 1.24); or convert the model to that opset",
            env!("CARGO_PKG_VERSION")
        ));
    }
    let operator = find(&step.operator).ok_or("the operator is not supported")?;
    if !operator.opsets().contains(&step.opset) {
        let (first, last) = operator.opsets().into_inner();
        return Err(format!("the operator is supported in opsets {first} to {last}"));
    }
    match step.attributes.iter().find(|(name, _)| !operator.attributes.contains(&name.as_str())) {
        Some((name, _)) => Err(format!("the attribute `{name}` is not supported")),
        None => Ok(operator),
    }
}
