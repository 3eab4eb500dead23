//! The rule of each free function of the language, by name.

use crate::language::ElementType;
use crate::replay::{FREE, Replay, Site, Step, Stop, Value, function_of, int, rule, tensor};
use tilewright_ir::{
    DType, attempt, each,
    rules::{self, Contents, DimOp, Fault, Poly, Positions, Shape},
};

/// How the tensors of a list come together.
#[derive(Clone, Copy)]
enum Joining {
    Concat(i64),
    Stack(i64),
    Sum,
}

impl Replay {
    /// A free function. `element` is the type in its turbofish.
    pub const fn builtin(
        &mut self,
        site: Site,
        name: &str,
        element: ElementType,
        operands: &[Value],
    ) -> Value {
        let mut step = match name.as_bytes() {
            b"select" | b"dtype" | b"same_type_shape" => {
                self.tensor_method(name, element, operands)
            }
            name => self.free_function(name, element, operands),
        };
        if let Ok(Value::Tensor(_, result)) = &mut step {
            result.contents =
                if matches!(name.as_bytes(), b"ones") { Contents::Ones } else { Contents::Any };
        }
        self.conclude(site, name, &step, operands)
    }

    const fn free_function(
        &mut self,
        name: &[u8],
        element: ElementType,
        operands: &[Value],
    ) -> Step {
        Ok(match (name, operands) {
            (b"concat", [parts, axis]) => {
                attempt!(self.joined(parts, Joining::Concat(attempt!(int(axis)))))
            }
            (b"stack", [parts, axis]) => {
                attempt!(self.joined(parts, Joining::Stack(attempt!(int(axis)))))
            }
            (b"add_n", [terms]) => attempt!(self.joined(terms, Joining::Sum)),
            (b"arange", [len]) => {
                let shape = Shape::SCALAR.leading(1).with(0, len.as_poly());
                Value::tensor(DType::I64, rule!(rules::sizes(&mut self.judge, &shape)))
            }
            (b"zeros" | b"ones" | b"full", [shape, value @ ..]) => {
                let shape = attempt!(self.dims(shape, 1));
                let element = attempt!(self.common_type(element, value));
                let value =
                    if let [Value::Tensor(_, value)] = value { value } else { &Shape::SCALAR };
                Value::Tensor(element, rule!(rules::broadcast_to(&mut self.judge, value, &shape)))
            }
            (b"constant", [values]) => {
                attempt!(self.constant(values))
            }

            (b"sqrt", _) => function_of(operands),
            (b"min", [a, b]) => self.on_integers(a, DimOp::Min, b),
            (b"max", [a, b]) => self.on_integers(a, DimOp::Max, b),
            (b"is_subclass" | b"is_instance", [inner, outer]) => match (class_of(inner), outer) {
                (Value::Class(Some(inner)), Value::Class(Some(outer))) => {
                    Value::flag(inner.is_within(*outer))
                }
                _ => Value::Flag(FREE),
            },
            (b"is_some", [part]) => self.unwrap(*part).0,
            (b"is_none", [part]) => Value::Flag(Poly::ONE.sub(&self.unwrap(*part).0.as_flag())),

            (b"new_list", _) => self.list(&[]),
            (b"push", [item, list]) => self.pushed(list, item),
            (b"rev", [list]) => {
                let len = self.length(list);
                self.taken(list, Positions { first: len.sub(&Poly::ONE), step: Poly::int(-1), len })
            }
            (b"step_by", [list, step]) => {
                let (len, step) = (self.length(list), step.as_poly());
                if !self.judge.may_be_at_most(&Poly::ONE, &step) {
                    return Err(Stop::Refuted(Fault::new("the step is {}", &[step])));
                }
                let len = len.sub(&Poly::ONE).div(&step).add(&Poly::ONE);
                self.taken(list, Positions { first: Poly::ZERO, step, len })
            }
            (b"enumerate", [list]) => {
                let numbers = self.range(Value::integer(0), Value::size(self.length(list)));
                self.pairs(&numbers, list)
            }
            (b"zip", [a, b]) => {
                let lengths = (self.length(a), self.length(b));
                rule!(rules::same_length(&mut self.judge, &lengths.0, &lengths.1));
                self.pairs(a, b)
            }
            (b"hyper_map", [a, b]) => {
                rule!(rules::same_length(&mut self.judge, &a.as_poly(), &b.as_poly()));
                *a
            }
            _ => return Err(Stop::Unsupported),
        })
    }

    const fn joined(&mut self, parts: &Value, joining: Joining) -> Step {
        let len = self.length(parts);
        if !self.judge.may_be_at_most(&Poly::ONE, &len) {
            return Err(Stop::Refuted(Fault::new("the list is empty", &[])));
        }
        let Value::Tensor(mut element, mut shape) = self.item_at(parts, &Poly::ZERO) else {
            return Err(Stop::Deferred);
        };
        if let Joining::Concat(axis) = joining {
            let axis = rule!(rules::axis(axis, shape.rank));
            if self.is_uniform(parts) {
                shape.dims[axis] = shape.dims[axis].mul(&len);
            }
        }
        if !self.is_uniform(parts) {
            each!(i in 1, attempt!(int(&Value::size(len))) => {
                let next = self.item_at(parts, &Poly::int(i));
                if let Value::Tensor(other, _) = &next
                    && (element.is_inferred() || other.is_inferred())
                {
                    element = attempt!(self.common_type(element, &[Value::Tensor(element, shape), next]));
                }
                let (judge, next) = (&mut self.judge, attempt!(tensor(&next)));
                shape = rule!(match joining {
                    Joining::Concat(axis) => rules::concat(judge, &shape, next, axis),
                    Joining::Stack(_) => rules::same_shape(judge, &shape, next),
                    Joining::Sum => rules::broadcast(judge, &shape, next),
                });
            });
        }
        if let Joining::Stack(axis) = joining {
            shape = rule!(rules::stack(&shape, len, axis));
        }
        Ok(Value::Tensor(element, shape))
    }

    const fn constant(&mut self, values: &Value) -> Step {
        if let Some(dtype) = scalar_type(values) {
            let dtype = if dtype.is_float() { DType::F32 } else { dtype };
            attempt!(self.give_type(ElementType::Known(dtype), &[*values]));
            return Ok(Value::tensor(dtype, Shape::SCALAR));
        }
        let len = self.length(values);
        let Some(cells) = self.reserve(attempt!(int(&Value::size(len))) as usize) else {
            return Err(Stop::Deferred);
        };
        each!(i in 0, cells.len => {
            let item = self.item_at(values, &Poly::size(i));
            let row = attempt!(self.constant(&item));
            self.set_item(cells, i, row);
        });
        self.joined(&Value::List(cells), Joining::Stack(0))
    }
}

const fn scalar_type(value: &Value) -> Option<DType> {
    match value {
        Value::Integer(..) => Some(DType::I64),
        Value::Float(_) => Some(DType::F64),
        Value::Flag(_) => Some(DType::Bool),
        _ => None,
    }
}

/// A class as it is, and the element type of anything else.
const fn class_of(value: &Value) -> Value {
    match (value, scalar_type(value)) {
        (Value::Tensor(element, _), _) => Value::element(*element),
        (_, Some(dtype)) => Value::element(ElementType::Known(dtype)),
        _ => *value,
    }
}
