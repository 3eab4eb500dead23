//! Rust's own operators, fields, indexing and literals in the replay.

use super::{
    scope::Scope,
    state::{Replay, Site},
    value::{FREE, Value},
};
use crate::{
    language::{ElementType, MAX_STRUCT_SIZES, StructType, pattern_positions},
    text::same_text,
};
use tilewright_ir::{
    DType, each,
    primitive::CompareOp,
    rules::{self, Cut, DimOp, Fault, Poly, Shape},
};

impl Replay {
    /// `a op b`. `on_dims` is what it does to two dimensions.
    pub const fn binary(
        &mut self,
        site: Site,
        name: &str,
        on_dims: Option<DimOp>,
        sides: [Value; 2],
    ) -> Value {
        match (&sides, on_dims) {
            (
                [Value::Tensor(ElementType::Inferred, a), Value::Tensor(element, b)]
                | [Value::Tensor(element, a), Value::Tensor(_, b)],
                _,
            ) => match rules::broadcast(&mut self.judge, a, b) {
                Ok(shape) => Value::Tensor(*element, shape),
                Err(fault) => self.refute(site, name, &fault, &sides),
            },
            ([Value::Integer(a), Value::Integer(b)], Some(op)) => match op.refusal(b) {
                Some(cause) => self.refute(site, name, &Fault::new(cause, &[]), &[]),
                None => Value::Integer(a.apply(op, b)),
            },
            ([Value::Integer(_) | Value::Float, Value::Integer(_) | Value::Float], _) => {
                Value::Float
            }
            _ => self.broadcast(site, name, &sides),
        }
    }

    /// The tensor that operands broadcast to, with the element type of the last tensor among them.
    pub(super) const fn broadcast(&mut self, site: Site, name: &str, operands: &[Value]) -> Value {
        let (mut element, mut shape) = (ElementType::Inferred, Shape::SCALAR);
        each!(i in 0, operands.len() => {
            let mut operand = &operands[i];
            if let Value::Optional(item, present) = *operand {
                operand = if present.is(0) { &Value::Float } else { self.get(item) };
            }
            match *operand {
                Value::Tensor(found, other) => match rules::broadcast(&mut self.judge, &shape, &other) {
                    Ok(both) => (element, shape) = (found, both),
                    Err(fault) => return self.refute(site, name, &fault, operands),
                },
                Value::Unknown => return self.defer(),
                _ => {}
            }
        });
        Value::Tensor(element, shape)
    }

    /// `-value` or `!value`.
    pub const fn negate(&mut self, value: Value) -> Value {
        match value {
            Value::Integer(value) => Value::Integer(Poly::ZERO.sub(&value)),
            Value::Flag(flag) => Value::Flag(Poly::ONE.sub(&flag)),
            _ => value,
        }
    }

    pub const fn compare(&mut self, site: Site, op: CompareOp, sides: [Value; 2]) -> Value {
        match &sides {
            [Value::Integer(a), Value::Integer(b)] => match a.compare(op, b) {
                Some(holds) => Value::flag(holds),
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
            [Value::Class(_), Value::Class(_)] | [Value::Float, Value::Float] => Value::Flag(FREE),
            _ => {
                let names = ["eq", "ne", "lt", "le", "gt", "ge"];
                with_element(
                    self.broadcast(site, names[op as usize], &sides),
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
        if let Value::Struct(ty, element, sizes) = &value
            && let Some(index) = field_index(ty, name)
        {
            let mut scope = Scope::UNBOUND;
            scope.variables.split_at_mut(MAX_STRUCT_SIZES).0.copy_from_slice(sizes);
            scope.elements[0] = *element;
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
        Value::Struct(ty, scope.elements[0], sizes)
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

pub(super) const fn with_element(value: Value, element: ElementType) -> Value {
    if let Value::Tensor(_, shape) = value { Value::Tensor(element, shape) } else { value }
}
