//! The messages of a replay.

use super::{
    state::{Replay, Site},
    value::Value,
};
use crate::language::ElementType;
use tilewright_ir::{
    each,
    rules::{Fault, Poly},
};

/// Longer lists are shown by their length and what their items have in common.
const LISTED_ITEMS: usize = 8;

impl Replay {
    /// Reports that a rule refuted `operator`.
    pub(super) const fn refute(
        &mut self,
        site: Site,
        operator: &str,
        fault: &Fault,
        operands: &[Value],
    ) -> Value {
        if self.refutes(site, operator) {
            fault.write(&mut self.message, &self.symbols);
            self.write_operands(site, operands, false);
        }
        Value::Unknown
    }

    /// Appends `: x is f32[B, 784], w is f32[128, 10]`.
    pub(super) const fn write_operands(
        &mut self,
        site: Site,
        operands: &[Value],
        with_integers: bool,
    ) {
        let (mut names, mut separator) = (site.2, ": ");
        each!(i in 0, operands.len() => {
            let mut name;
            (name, names) = split_once(names, b'\n');
            if let [.., b'\t'] = name.as_bytes() {
                let mut index = 0;
                while !name.is_empty() {
                    let (item_name, item) = (split_once(name, b'\t').0, self.item_at(&operands[i], &Poly::int(index)));
                    self.write_operand(&mut separator, item_name, &item, false);
                    (name, index) = (split_once(name, b'\t').1, index + 1);
                }
            } else {
                self.write_operand(&mut separator, name, &operands[i], with_integers);
            }
        });
    }

    const fn write_operand(
        &mut self,
        separator: &mut &str,
        name: &str,
        value: &Value,
        with_integers: bool,
    ) {
        let is_number = matches!(value, Value::Integer(value, _) if value.as_int().is_some());
        if !name.is_empty() && (self.has_tensors(value) || with_integers && is_number) {
            self.message.push(separator).push(name).push(" is ");
            self.write_value(value);
            *separator = ", ";
        }
    }

    const fn has_tensors(&mut self, value: &Value) -> bool {
        match *value {
            Value::Tensor(..) | Value::Struct(..) => true,
            Value::Optional(item, _) => self.has_tensors(&{ *self.get(item) }),
            _ if value.is_list() || matches!(value, Value::Tuple(_)) => {
                let first = self.item_at(value, &Poly::ZERO);
                self.has_tensors(&first)
            }
            _ => false,
        }
    }

    pub(super) const fn write_value(&mut self, value: &Value) {
        match *value {
            Value::Tensor(element, shape) => {
                self.message.push(match element {
                    ElementType::Known(dtype) => dtype.name(),
                    ElementType::Generic(_, name) => name,
                    ElementType::Inferred | ElementType::Holding(_) => "_",
                });
                shape.write(&mut self.message, &self.symbols);
            }
            Value::Struct(ty, _, sizes) => {
                self.message.push(ty.name);
                each!(i in 0, ty.variables.len() => {
                    self.message.push(if i == 0 { "<" } else { ", " });
                    self.write_dim(&sizes[i]);
                });
                self.message.push(if ty.variables.is_empty() { "" } else { ">" });
            }
            Value::Integer(value, _) => self.write_dim(&value),
            Value::Optional(_, present) if present.is(0) => _ = self.message.push("None"),
            Value::Optional(item, _) => {
                self.write_items("Some(", &Value::Repeat(item, Poly::ONE), 1, ")")
            }
            Value::Tuple(cells) => self.write_items("(", value, cells.len, ")"),
            Value::List(cells) if cells.len <= LISTED_ITEMS => {
                self.write_items("[", value, cells.len, "]")
            }
            _ if value.is_list() => {
                let common = self.item_at(value, &Poly::UNKNOWN);
                self.message.push("[");
                self.write_value(&common);
                self.message.push("; ");
                self.write_dim(&self.length(value));
                self.message.push("]");
            }
            _ => _ = self.message.push("_"),
        }
    }

    const fn write_items(&mut self, open: &str, list: &Value, len: usize, close: &str) {
        self.message.push(open);
        each!(i in 0, len => {
            let item = self.item_at(list, &Poly::size(i));
            self.message.push(if i == 0 { "" } else { ", " });
            self.write_value(&item);
        });
        self.message.push(close);
    }

    pub(super) const fn write_dim(&mut self, dim: &Poly) {
        dim.write(&mut self.message, &self.symbols);
    }
}

const fn split_once(text: &str, separator: u8) -> (&str, &str) {
    each!(i in 0, text.len() => {
        if text.as_bytes()[i] == separator {
            return (text.split_at(i).0, text.split_at(i + 1).1);
        }
    });
    (text, "")
}
