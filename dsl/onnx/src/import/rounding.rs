//! Keeps `f16` and `bf16` results in `f32` from one node of arithmetic to the next.
//!
//! Exporters spell norms, attention and biases out in steps that need not fit the narrow type,
//! although their result does. A tensor is rounded once anything but arithmetic reads it, so the
//! operands of products stay narrow.

use crate::{
    body::{Body, Step, TensorId},
    operators::{Node, Precision},
};
use std::collections::HashMap;
use tilewright_ir::{DType, Sums};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It takes and gives unrounded values.
    Arithmetic,
    /// It only picks or moves values, so it passes on unrounded ones if its readers take them.
    Exact,
    /// It takes rounded values, and gives unrounded ones.
    Product,
    /// It reads no values.
    Shape,
}

fn role(step: &Step) -> Option<Role> {
    Some(match step.operator.as_str() {
        "Add" | "Sub" | "Mul" | "Div" | "Pow" | "Sqrt" | "Reciprocal" | "Exp" | "Log" | "Sum"
        | "Mean" | "ReduceSum" | "ReduceMean" | "ReduceL1" | "ReduceL2" | "ReduceSumSquare"
        | "ReduceProd" | "ReduceLogSum" | "CumSum" | "AveragePool" | "GlobalAveragePool"
        | "LpPool" | "GlobalLpPool" | "Softmax" | "LogSoftmax" | "Erf" => Role::Arithmetic,
        "Abs" | "Neg" | "Max" | "Min" | "Clip" | "Where" | "ReduceMax" | "Identity" | "Reshape"
        | "Flatten" | "Squeeze" | "Unsqueeze" | "Expand" | "Transpose" | "Tile" | "Pad"
        | "Slice" | "Concat" | "Gather" | "Relu" | "Sign" | "ReduceMin" => Role::Exact,
        "MatMul" | "Gemm" | "Einsum" | "Conv" | "ConvTranspose" => Role::Product,
        "Shape" | "Size" => Role::Shape,
        _ => return None,
    })
}

/// For each tensor that the steps of a body read, whether all of them take it unrounded.
pub(super) struct Readers(HashMap<TensorId, bool>);

impl Readers {
    pub(super) fn of(body: &Body) -> Self {
        let mut readers = Self(HashMap::new());
        for step in body.steps.iter().rev() {
            let takes_unrounded = match role(step) {
                Some(Role::Shape) => continue,
                Some(Role::Exact) => readers.want_unrounded(step),
                role => role == Some(Role::Arithmetic),
            };
            step.reads().for_each(|id| *readers.0.entry(id).or_insert(true) &= takes_unrounded);
        }
        readers
    }

    fn want_unrounded(&self, step: &Step) -> bool {
        matches!(step.outputs[..], [Some(id)] if self.0.get(&id) == Some(&true))
    }

    /// `None` unless the node computes narrow floats, and may leave the rounding to the importer.
    pub(super) fn precision(&self, node: &Node) -> Option<Precision> {
        let mut dtypes = node.values().into_iter().map(|value| value.dtype());
        let dtype = dtypes.find(|&dtype| dtype != DType::Bool)?;
        // Widening must not hide types that differ. Only an exponent may.
        let fits = node.step.operator == "Pow" || dtypes.all(|it| it == dtype || !it.is_float());
        if !fits || !matches!(dtype, DType::F16 | DType::BF16) {
            return None;
        }
        let is_wanted = self.want_unrounded(node.step);
        let reads_wide = match role(node.step)? {
            Role::Arithmetic => is_wanted || node.has_unrounded_input(),
            Role::Exact => is_wanted && node.has_unrounded_input(),
            Role::Product | Role::Shape => false,
        };
        let sums = if is_wanted { Sums::Wide } else { Sums::Rounded };
        (role(node.step)? != Role::Shape).then_some(Precision { dtype, reads_wide, sums })
    }
}
