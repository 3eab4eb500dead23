//! Calls of methods. The rule of a tensor's operator is a part of its declaration, in `ops`.

use crate::replay::{MethodCall, Replay, Site, Step, Stop, Value, function_of, int, rule};
use crate::{language::ElementType, ops};
use tilewright_ir::{
    attempt,
    rules::{self, DimOp},
};

impl Replay {
    /// A method of `operands[0]`. `element` is the type in its turbofish.
    pub const fn method(
        &mut self,
        site: Site,
        name: &str,
        element: ElementType,
        operands: &[Value],
    ) -> Value {
        let step = match (operands, name.as_bytes()) {
            ([Value::Tensor(..), ..], _) => {
                let mut step = self.tensor_method(name, element, operands);
                if let Ok(Value::Tensor(_, result)) = &mut step {
                    self.lint_method(site, name.as_bytes(), operands, result);
                }
                step
            }
            // The function mentions no struct that leads to this one.
            ([Value::Unknown | Value::Struct(..), ..], _) => Err(Stop::Deferred),
            ([Value::Float(_), ..], b"sqrt" | b"log" | b"pow") => Ok(function_of(operands)),
            ([a @ Value::Integer(..), b], b"min") => Ok(self.on_integers(a, DimOp::Min, b)),
            ([a @ Value::Integer(..), b], b"max") => Ok(self.on_integers(a, DimOp::Max, b)),
            ([list], b"len") => Ok(Value::size(self.length(list))),
            ([list, slices], b"slice") => self.slice_list(list, slices),
            _ => Err(Stop::Unsupported),
        };
        self.conclude(site, name, &step, operands)
    }

    const fn slice_list(&mut self, list: &Value, slices: &Value) -> Step {
        let (len, cuts) = (self.length(list), attempt!(self.cuts(slices)));
        let positions = rule!(rules::slice_list(&mut self.judge, &len, cuts.as_slice()));
        Ok(self.taken(list, positions))
    }

    pub(super) const fn tensor_method(
        &mut self,
        name: &str,
        named: ElementType,
        operands: &[Value],
    ) -> Step {
        let [Value::Tensor(element, shape), ..] = operands else { return Err(Stop::Deferred) };
        let call = MethodCall { name: name.as_bytes(), named, operands, element: *element, shape };
        // These add nothing to the graph, so they are no operators.
        Ok(match (call.name, operands) {
            (b"named" | b"label", _) => operands[0],
            (b"dtype", _) => Value::element(*element),
            (b"shape", _) => self.dims_as_list(shape.as_slice()),
            (b"dim", [_, axis]) => {
                Value::size(shape.dims[rule!(rules::axis(attempt!(int(axis)), shape.rank))])
            }
            _ => return ops::replay(self, &call),
        })
    }
}
