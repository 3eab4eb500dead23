//! What the rule of an operator is given, and what becomes of its ruling.

use super::{
    arguments::{Step, Stop},
    state::{Replay, Site},
    value::Value,
};
use crate::language::ElementType;
use tilewright_ir::rules::Shape;

/// A call of a method of a tensor.
pub(crate) struct MethodCall<'a> {
    pub(crate) name: &'a [u8],
    /// The type in its turbofish.
    pub(crate) named: ElementType,
    /// The tensor, then the arguments.
    pub(crate) operands: &'a [Value],
    pub(crate) element: ElementType,
    pub(crate) shape: &'a Shape,
}

impl Replay {
    pub(crate) const fn conclude(
        &mut self,
        site: Site,
        name: &str,
        step: &Step,
        operands: &[Value],
    ) -> Value {
        match step {
            Ok(value) => *value,
            Err(Stop::Deferred) => self.defer(),
            Err(Stop::Refuted(fault)) => self.refute(site, name, fault, operands),
            Err(Stop::Misfit(number, dtype)) => {
                if self.refutes(site, name) {
                    number.write_misfit(&mut self.message, *dtype);
                    self.write_operands(site, operands, false);
                }
                Value::Unknown
            }
            Err(Stop::Unsupported) => self.unsupported(site, "an operator", name),
        }
    }
}

#[cfg(test)]
mod tests;
