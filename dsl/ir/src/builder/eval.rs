//! The values of a tensor of a graph that is still being built.

use super::Value;
use crate::{
    Bindings, DiagnosticKind, EvaluateError, Graph, HostTensor, ValidationError, caller_place,
    evaluate_nodes, origin_at, primitive::Primitive, valid::Port, validate,
};
use std::sync::Arc;

/// The evaluator holds each tensor whole, at up to 16 bytes an element.
const MAX_ELEMENTS: usize = 1 << 24;

impl Value<'_> {
    /// The values of a tensor that depends on constants alone, from the evaluator.
    #[track_caller]
    pub fn eval(self) -> Result<HostTensor, ValidationError> {
        let here = origin_at("eval", caller_place());
        if self.node().region.is_some() {
            let cause = "the tensor is inside a branch or loop that depends on data".into();
            return Err(ValidationError::one(DiagnosticKind::NotConstant, here, cause));
        }
        let mut parts = self.builder.state.borrow().parts.clone();
        parts.outputs = vec![Port { name: String::new(), node: self.id }];
        let graph = validate(&Graph(Arc::new(parts)), &Bindings::new())?;
        let wanted = graph.outputs()[0].node;

        let uses = graph.count_uses([wanted]);
        for (_, node) in graph.nodes().rev().filter(|(id, _)| uses[id.index()] > 0) {
            if matches!(node.primitive, Primitive::Input | Primitive::Parameter) {
                let name = node.name.as_deref().unwrap_or_default();
                let cause = format!("`{name}` is not constant; run the graph in a session");
                return Err(ValidationError::one(DiagnosticKind::NotConstant, here, cause));
            }
            let window = match &node.primitive {
                Primitive::Pool(_, windows) => windows.iter().map(|window| window.size).collect(),
                _ => Vec::new(),
            };
            let count = |shape: &[usize]| shape.iter().fold(1, |n, len| len.saturating_mul(n));
            if count(&node.shape).max(count(&window)) > MAX_ELEMENTS {
                let cause = format!("a tensor or window has over {MAX_ELEMENTS} elements");
                return Err(ValidationError::one(DiagnosticKind::TooLarge, here, cause));
            }
        }
        match evaluate_nodes(&graph, &[wanted], |_| None) {
            Ok(mut values) => Ok(values.remove(0)),
            Err(EvaluateError::Operator { origin, cause }) => {
                Err(ValidationError::one(DiagnosticKind::Value, origin, cause.to_string()))
            }
            Err(_) => unreachable!("no input or parameter is needed"),
        }
    }
}
