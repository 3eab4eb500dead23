//! Declared types in the replay: the values that they stand for, and the values that fit them.

use super::{
    lists::stored,
    scope::Scope,
    state::{Replay, Site},
    suspicions::keep_marks,
    value::Value,
};
use crate::language::{
    BINDING_ROUNDS, ElementType, MAX_PACKS, MAX_STRUCT_SIZES, Member, Signature, Size, Type,
};
use tilewright_ir::{
    each,
    rules::{self, MAX_RANK, Poly, Shape},
};

/// Of a longer list, only the first item is compared.
const MAX_COMPARED: i64 = 1024;

impl Replay {
    /// The value that a declared type stands for.
    pub const fn instance(&mut self, scope: &Scope, ty: &Type) -> Value {
        match ty {
            Type::Tensor(element, leading, sizes) => {
                let mut shape = match leading {
                    None => Shape::SCALAR,
                    Some(leading) => stored!(scope.leading[leading.0]),
                };
                if shape.rank + sizes.len() > MAX_RANK {
                    return self.defer();
                }
                let mut sizes = *sizes;
                while let [size, rest @ ..] = sizes {
                    shape.dims[shape.rank] = match size {
                        Size::Variable(variable) => scope.variables[variable.0],
                        _ => scope.evaluate(size),
                    };
                    (sizes, shape.rank) = (rest, shape.rank + 1);
                }
                Value::Tensor(scope.element(*element), shape)
            }
            Type::Struct(ty, sizes, given) => {
                let mut dims = [Poly::ZERO; MAX_STRUCT_SIZES];
                each!(i in 0, sizes.len() => { dims[i] = scope.evaluate(&sizes[i]); });
                let mut elements = [ElementType::Inferred; MAX_PACKS];
                each!(i in 0, ty.elements.len() => {
                    elements[i] = if i < given.len() { scope.element(given[i]) } else { ElementType::Known(ty.elements[i]) };
                });
                Value::Struct(ty, elements, dims)
            }
            Type::List(item, len) => {
                let item = self.instance(scope, item);
                self.repeat(item, Value::size(scope.evaluate(len)))
            }
            Type::Optional(item, when) => {
                let item = self.instance(scope, item);
                self.optional(item, Value::Flag(scope.evaluate(when)))
            }
            Type::Tuple(types) => {
                let cells = stored!(self.reserve(types.len()));
                each!(i in 0, types.len() => {
                    let item = self.instance(scope, &types[i]);
                    self.set_item(cells, i, item);
                });
                Value::Tuple(cells)
            }
            Type::Integer(size) => Value::size(scope.evaluate(size)),
            Type::Flag(size) => Value::Flag(scope.evaluate(size)),
            Type::Float => Value::Float(None),
            Type::Config(_) => Value::CONSTANTS,
        }
    }

    /// An argument, as a body sees it. `given` is empty where a function is checked on its own.
    pub const fn argument(
        &mut self,
        scope: &Scope,
        signature: &Signature,
        given: &[Value],
        index: usize,
    ) -> Value {
        match &signature.arguments[index].ty {
            Type::Float if index < given.len() => given[index].to_float(),
            Type::Integer(_) if index < given.len() && given[index].is_rounded() => given[index],
            Type::Tensor(..) | Type::Struct(..) if scope.is_exact => given[index],
            Type::Config(_) if index < given.len() => given[index],
            Type::Config(settings) => {
                let config = Value::CONSTANTS.part(signature.arguments[index].name);
                each!(i in 0, settings.len() => {
                    if let (Size::Variable(variable), path) = &settings[i]
                        && let Value::Config(id) = config.part(path)
                        && variable.0 < rules::MAX_SYMBOLS
                    {
                        self.settings[variable.0] = Some(id);
                    }
                });
                config
            }
            ty => {
                let mut value = self.instance(scope, ty);
                if index < given.len()
                    && let (Value::Tensor(_, declared), Value::Tensor(_, found)) =
                        (&mut value, &given[index])
                {
                    keep_marks(declared, found);
                }
                value
            }
        }
    }

    /// The axes of `..L`, as a list.
    pub const fn leading(&mut self, scope: &Scope, index: usize) -> Value {
        self.dims_as_list(stored!(&scope.leading[index]).as_slice())
    }

    /// The scope that `values` imply for the members of `owner`, unless one of them does not fit.
    pub(super) const fn unify(
        &mut self,
        site: Site,
        (owner, kind): (&str, &str),
        members: &[Member],
        values: &[Value],
    ) -> Option<Scope> {
        if members.len() != values.len() {
            return None;
        }
        if let Some((scope, has_unknown)) = Scope::of_plain(members, values) {
            self.judge.deferred |= has_unknown;
            return Some(scope);
        }
        self.unify_in_rounds(site, (owner, kind), members, values)
    }

    /// As [`unify`](Self::unify), for any types.
    const fn unify_in_rounds(
        &mut self,
        site: Site,
        (owner, kind): (&str, &str),
        members: &[Member],
        values: &[Value],
    ) -> Option<Scope> {
        let mut scope = Scope::UNBOUND;
        each!(round in 0, BINDING_ROUNDS => {
            each!(i in 0, members.len() => {
                if members[i].ty.binding_round() == round {
                    self.bind(&mut scope, &members[i].ty, &values[i]);
                }
            });
        });
        each!(i in 0, members.len() => {
            let expected = self.instance(&scope, &members[i].ty);
            // A comparison of a loop's index is a `bool` to rustc, and a tensor here.
            let lacks_rank = matches!((&values[i], &members[i].ty), (Value::Tensor(_, shape), ty @ Type::Tensor(..)) if !ty.allows_rank(shape.rank));
            if lacks_rank || !self.fits(&values[i], &expected) {
                if self.refutes(site, owner) {
                    self.message.push(kind).push(" `").push(members[i].name).push("` must ");
                    self.write_expected(&members[i].ty, &values[i], &expected);
                    self.write_operands(site, values, true);
                }
                return None;
            }
        });
        Some(scope)
    }

    const fn write_expected(&mut self, ty: &Type, found: &Value, expected: &Value) {
        if let (Type::Tensor(_, leading, sizes), Value::Tensor(_, shape)) = (ty, found)
            && !ty.allows_rank(shape.rank)
        {
            self.message.push(if leading.is_some() { "have at least " } else { "have " });
            self.message.push_int(sizes.len() as i128).push(if sizes.len() == 1 {
                " axis"
            } else {
                " axes"
            });
        } else {
            self.message.push("be ");
            self.write_value(expected);
        }
    }

    const fn bind(&mut self, scope: &mut Scope, ty: &Type, value: &Value) {
        match (ty, value) {
            (Type::Tensor(element, leading, sizes), Value::Tensor(found, shape))
                if ty.allows_rank(shape.rank) =>
            {
                let first = shape.rank - sizes.len();
                if let Some(leading) = leading
                    && scope.leading[leading.0].is_none()
                {
                    scope.leading[leading.0] = Some(shape.leading(first));
                }
                each!(i in 0, sizes.len() => { scope.bind_size(&sizes[i], &shape.dims[first + i]); });
                scope.bind_element(*element, *found);
            }
            (Type::Config(settings), _) => {
                each!(i in 0, settings.len() => {
                    let (size, path) = &settings[i];
                    scope.bind_size(size, &self.setting_symbol(&value.part(path), path.split_at(1).1));
                });
            }
            (Type::Struct(_, sizes, elements), Value::Struct(_, found, dims)) => {
                each!(i in 0, sizes.len() => { scope.bind_size(&sizes[i], &dims[i]); });
                each!(i in 0, elements.len() => { scope.bind_element(elements[i], found[i]); });
            }
            (Type::List(item, len), _) => {
                scope.bind_size(len, &self.length(value));
                let first = self.item_at(value, &Poly::ZERO);
                self.bind(scope, item, &first);
            }
            (Type::Optional(item, when), Value::Optional(found, present)) => {
                scope.bind_size(when, &Value::Flag(*present).as_poly());
                self.bind(scope, item, &{ *self.get(*found) });
            }
            (Type::Tuple(types), Value::Tuple(cells)) if types.len() == cells.len => {
                each!(i in 0, types.len() => { self.bind(scope, &types[i], &self.item(*cells, i)); });
            }
            (Type::Integer(size) | Type::Flag(size), _) => scope.bind_size(size, &value.as_poly()),
            _ => {}
        }
    }

    /// Whether `found` may have the sizes of `expected`. rustc has checked the rest.
    pub(super) const fn fits(&mut self, found: &Value, expected: &Value) -> bool {
        match (found, expected) {
            (Value::Tensor(_, a), Value::Tensor(_, b)) => rules::may_match(&mut self.judge, a, b),
            (Value::Struct(ty, _, a), Value::Struct(_, _, b)) => {
                each!(i in 0, ty.variables.len() => {
                    if !self.judge.may_equal(&a[i], &b[i]) {
                        return false;
                    }
                });
                true
            }
            (Value::Optional(a, present), Value::Optional(b, wanted)) => {
                let clashes =
                    matches!((present.as_int(), wanted.as_int()), (Some(a), Some(b)) if a != b);
                !clashes && (present.is(0) || self.fits(&{ *self.get(*a) }, &{ *self.get(*b) }))
            }
            (Value::Unknown, _) | (_, Value::Unknown) => matches!(self.defer(), Value::Unknown),
            (
                _,
                Value::Repeat(..)
                | Value::Tuple(_)
                | Value::List(_)
                | Value::Taken(..)
                | Value::Pairs(..),
            ) => {
                let len = self.length(found);
                if !self.judge.may_equal(&len, &{ self.length(expected) }) {
                    return false;
                }
                let distinct = match len.as_int() {
                    Some(len @ ..=MAX_COMPARED)
                        if !self.is_uniform(found) || !self.is_uniform(expected) =>
                    {
                        len
                    }
                    _ => 1,
                };
                each!(i in 0, distinct => {
                    let (a, b) = (self.item_at(found, &Poly::int(i)), self.item_at(expected, &Poly::int(i)));
                    if !self.fits(&a, &b) {
                        return false;
                    }
                });
                true
            }
            _ => true,
        }
    }

    /// `value`, which `operator` declares to be of type `ty`. `subject` names it in the message.
    pub const fn expect(
        &mut self,
        site: Site,
        (operator, subject): (&str, &str),
        scope: &Scope,
        ty: &Type,
        value: Value,
    ) -> Value {
        let declared = self.instance(scope, ty);
        if let (Value::Tensor(ElementType::Holding(_), _), Value::Tensor(element, _)) =
            (&value, &declared)
            && let Err(stop) = self.give_type(*element, &[value])
        {
            self.conclude(site, operator, &Err(stop), &[]);
        }
        if self.fits(&value, &declared) {
            return self.refine(declared, value);
        }
        if self.refutes(site, operator) {
            self.message.push(subject).push(" is ");
            self.write_value(&value);
            self.message.push(", but is declared as ");
            self.write_value(&declared);
        }
        declared
    }

    /// `declared`, with what it leaves open taken from `found`.
    const fn refine(&mut self, declared: Value, found: Value) -> Value {
        match (declared, found) {
            (Value::Tensor(element, mut shape), Value::Tensor(_, other)) => {
                each!(i in 0, shape.rank => {
                    if shape.dims[i].is_unknown() {
                        shape.dims[i] = other.dims[i];
                    }
                });
                keep_marks(&mut shape, &other);
                Value::Tensor(element, shape)
            }
            (Value::Tuple(cells), Value::Tuple(other)) => {
                each!(i in 0, cells.len => {
                    let item = self.refine(self.item(cells, i), self.item(other, i));
                    self.set_item(cells, i, item);
                });
                declared
            }
            (_, Value::Unknown) => declared,
            _ => found,
        }
    }
}

#[cfg(test)]
mod tests;
