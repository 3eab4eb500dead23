//! Rust's own operators, fields, indexing and literals in the replay.

use super::{
    arguments::{Step, Stop, rule},
    numbers::{compare_floats, on_floats},
    scope::Scope,
    state::{Replay, Site},
    value::{FREE, Value},
};
use crate::{
    language::{ElementType, MAX_STRUCT_SIZES, StructType, pattern_positions},
    text::same_text,
};
use tilewright_ir::{
    DType, attempt, each,
    primitive::CompareOp,
    rules::{self, Contents, Cut, DimOp, Fault, Number, Poly, Shape},
};

impl Replay {
    /// `a op b`. `on_dims` is what it does to two dimensions.
    pub(crate) const fn binary(
        &mut self,
        site: Site,
        name: &str,
        on_dims: Option<DimOp>,
        sides: &[Value; 2],
    ) -> Value {
        match (sides, on_dims) {
            (
                [
                    Value::Tensor(element @ (ElementType::Known(_) | ElementType::Generic(..)), a),
                    Value::Tensor(ElementType::Known(_) | ElementType::Generic(..), b),
                ],
                _,
            ) => match rules::broadcast(&mut self.judge, a, b) {
                Ok(mut shape) => {
                    shape.contents = self.lint_binary(site, on_dims, sides);
                    Value::Tensor(*element, shape)
                }
                Err(fault) => self.refute(site, name, &fault, sides),
            },
            ([a @ Value::Integer(..), b @ Value::Integer(divisor, _)], Some(op)) => {
                match op.refusal(divisor) {
                    Some(cause) => self.refute(site, name, &Fault::new(cause, &[]), &[]),
                    None => self.on_integers(a, op, b),
                }
            }
            (
                [Value::Integer(..) | Value::Float(_), Value::Integer(..) | Value::Float(_)],
                Some(op),
            ) => on_floats(op, sides),
            _ => self.on_tensors(site, (name, on_dims), sides),
        }
    }

    const fn on_tensors(
        &mut self,
        site: Site,
        (name, op): (&str, Option<DimOp>),
        sides: &[Value; 2],
    ) -> Value {
        let mut step = self.elementwise(sides);
        if let Ok(Value::Tensor(_, shape)) = &mut step {
            shape.contents = self.lint_binary(site, op, sides);
        }
        self.conclude(site, name, &step, sides)
    }

    /// The tensor that operands of one element type broadcast to.
    pub(crate) const fn elementwise(&mut self, operands: &[Value]) -> Step {
        let shape = attempt!(self.broadcast(operands));
        Ok(Value::Tensor(attempt!(self.common_type(ElementType::Inferred, operands)), shape))
    }

    pub(crate) const fn broadcast(&mut self, operands: &[Value]) -> Step<Shape> {
        let mut shape = Shape::SCALAR;
        each!(i in 0, operands.len() => {
            let mut operand = &operands[i];
            if let Value::Optional(item, present) = *operand {
                operand = if present.is(0) { &Value::UNIT } else { self.get(item) };
            }
            match *operand {
                Value::Tensor(_, other) => shape = rule!(rules::broadcast(&mut self.judge, &shape, &other)),
                Value::Unknown => return Err(Stop::Deferred),
                _ => {}
            }
        });
        Ok(shape)
    }

    /// `-value` or `!value`.
    pub const fn negate(&mut self, value: Value) -> Value {
        match value {
            Value::Integer(value, quotient) => Value::Integer(Poly::ZERO.sub(&value), quotient),
            Value::Float(Some(Number::Float(value))) => Value::float(-value),
            Value::Flag(flag) => Value::Flag(Poly::ONE.sub(&flag)),
            Value::Tensor(element, shape) => {
                Value::Tensor(element, Shape { contents: Contents::Any, ..shape })
            }
            _ => value,
        }
    }

    pub const fn compare(&mut self, site: Site, op: CompareOp, sides: [Value; 2]) -> Value {
        match &sides {
            [Value::Integer(a, _), Value::Integer(b, _)] => match a.compare(op, b) {
                Some(holds) => Value::flag(holds),
                None if self.depends_on_index(&a.sub(b)) => {
                    Value::tensor(DType::Bool, Shape::SCALAR)
                }
                None => Value::Flag(Poly::UNKNOWN),
            },
            [Value::Class(Some(a)), Value::Class(Some(b))] => match op {
                CompareOp::Eq | CompareOp::Ne => {
                    Value::flag(a.is_within(*b) == matches!(op, CompareOp::Eq))
                }
                _ => self.refute(
                    site,
                    "compare",
                    &Fault::new("element types have no order", &[]),
                    &[],
                ),
            },
            [Value::Flag(a), Value::Flag(b)] => match (a.as_int(), b.as_int()) {
                (Some(_), Some(_)) => Value::flag(matches!(a.compare(op, b), Some(true))),
                _ if a.is_unknown() || b.is_unknown() => Value::Flag(Poly::UNKNOWN),
                _ => Value::Flag(FREE),
            },
            [Value::Class(_), Value::Class(_)] => Value::Flag(FREE),
            [Value::Float(a), Value::Float(b)] => compare_floats(*a, op, *b),
            _ => {
                let names = ["eq", "ne", "lt", "le", "gt", "ge"];
                with_element(
                    self.on_tensors(site, (names[op as usize], None), &sides),
                    ElementType::Known(DType::Bool),
                )
            }
        }
    }

    /// A range inside `s![..]`. A bound that is left out is [`Value::All`].
    pub const fn cut(&mut self, [start, end, step]: [Value; 3], inclusive: bool) -> Value {
        const fn bound(value: &Value) -> Option<Poly> {
            if matches!(value, Value::All) { None } else { Some(value.as_poly()) }
        }
        Value::Cut(Cut::Range {
            start: bound(&start),
            end: bound(&end),
            inclusive,
            step: step.as_poly(),
        })
    }

    pub const fn tuple_field(&mut self, tuple: Value, index: usize) -> Value {
        self.item_at(&tuple, &Poly::size(index))
    }

    pub const fn field(&mut self, value: Value, name: &str) -> Value {
        if let Value::Struct(ty, elements, sizes) = &value
            && let Some(index) = field_index(ty, name)
        {
            let mut scope = Scope::UNBOUND;
            each!(i in 0, ty.variables.len() => { scope.variables[i] = sizes[i]; });
            scope.elements = *elements;
            return self.instance(&scope, &ty.fields[index].ty);
        }
        self.defer()
    }

    pub const fn index(&mut self, site: Site, operands: [Value; 2]) -> Value {
        let (len, index) = (self.length(&operands[0]), operands[1].as_poly());
        match rules::index_list(&mut self.judge, &len, &index) {
            Ok(()) => self.item_at(&operands[0], &index),
            // The condition around it may be what keeps the index in range.
            Err(_) if self.doubtful_branches > 0 => self.defer(),
            Err(fault) => self.refute(site, "index", &fault, &operands),
        }
    }

    /// The items of a list or tuple, for a pattern that names `N` of them, `rest` before its `..`.
    pub const fn unpack<const N: usize>(
        &mut self,
        site: Site,
        rest: Option<usize>,
        list: Value,
    ) -> [Value; N] {
        let (mut items, len) = ([Value::Unknown; N], self.length(&list));
        match pattern_positions::<N>(&mut self.judge, rest, &len) {
            Ok(positions) => each!(i in 0, N => { items[i] = self.item_at(&list, &positions[i]); }),
            Err(fault) => _ = self.refute(site, "let", &fault, &[list]),
        }
        items
    }

    /// A struct literal, with its fields as they were written.
    pub const fn literal<const N: usize>(
        &mut self,
        site: Site,
        ty: &'static StructType,
        names: [&str; N],
        values: [Value; N],
    ) -> Value {
        let mut ordered = [Value::Unknown; N];
        each!(i in 0, N => {
            match field_index(ty, names[i]) {
                Some(index) if index < N => ordered[index] = values[i],
                _ => return self.defer(),
            }
        });
        // The site lists the fields as they were written, which is not the order of `ordered`.
        let Some(scope) =
            self.unify(Site(site.0, site.1, ""), (ty.name, "field"), ty.fields, &ordered)
        else {
            if matches!(self.failed, Some(failed) if failed.0 == site.0) {
                self.write_operands(site, &values, false);
            }
            return self.defer();
        };
        let mut sizes = [Poly::ZERO; MAX_STRUCT_SIZES];
        each!(i in 0, ty.variables.len() => { sizes[i] = scope.variables[i]; });
        Value::Struct(ty, scope.elements, sizes)
    }
}

const fn field_index(ty: &StructType, name: &str) -> Option<usize> {
    each!(i in 0, ty.fields.len() => {
        if same_text(ty.fields[i].name, name) {
            return Some(i);
        }
    });
    None
}

pub(crate) const fn with_element(value: Value, element: ElementType) -> Value {
    if let Value::Tensor(_, shape) = value { Value::Tensor(element, shape) } else { value }
}
