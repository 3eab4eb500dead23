//! Tuples, lists and optional values in the replay.

use super::{
    numbers::same_number,
    state::Replay,
    value::{Cells, Value, alike, all_alike},
};
use tilewright_ir::{
    each,
    rules::{Contents, Poly, Positions, Shape},
};

/// `?` for a value that did not fit the store.
macro_rules! stored {
    ($cells:expr) => {
        match $cells {
            Some(cells) => cells,
            None => return Value::Unknown,
        }
    };
}
pub(super) use stored;

impl Replay {
    pub const fn tuple(&mut self, items: &[Value]) -> Value {
        Value::Tuple(stored!(self.keep_all(items)))
    }

    pub const fn list(&mut self, items: &[Value]) -> Value {
        Value::List(stored!(self.keep_all(items)))
    }

    pub const fn slices(&mut self, cuts: &[Value]) -> Value {
        Value::Slices(stored!(self.keep_all(cuts)))
    }

    pub const fn repeat(&mut self, item: Value, len: Value) -> Value {
        Value::Repeat(stored!(self.keep(&item)), len.as_poly())
    }

    pub const fn optional(&mut self, item: Value, is_present: Value) -> Value {
        Value::Optional(stored!(self.keep(&item)), is_present.as_flag())
    }

    pub const fn range(&mut self, start: Value, end: Value) -> Value {
        let (first, len) = (start.as_poly(), end.as_poly().sub(&start.as_poly()));
        let len = if len.is_negative() { Poly::ZERO } else { len };
        Value::Taken(None, Positions { first, step: Poly::ONE, len })
    }

    /// `list` with one more item. Items that are alike take one cell, however many they are.
    pub(crate) const fn pushed(&mut self, list: &Value, item: &Value) -> Value {
        let len = self.length(list);
        match *list {
            _ if len.is(0) => return self.repeat(*item, Value::integer(1)),
            Value::Repeat(first, _) if self.are_alike(self.get(first), item) => {
                return Value::Repeat(first, len.add(&Poly::ONE));
            }
            _ => {}
        }
        let Some(len) = len.as_int() else { return self.defer() };
        let cells = stored!(self.reserve(len as usize + 1));
        each!(i in 0, cells.len => {
            let next = if i < len as usize { self.item_at(list, &Poly::size(i)) } else { *item };
            self.set_item(cells, i, next);
        });
        Value::List(cells)
    }

    pub(crate) const fn taken(&mut self, list: &Value, positions: Positions) -> Value {
        Value::Taken(Some(stored!(self.keep(list))), positions)
    }

    pub(crate) const fn pairs(&mut self, a: &Value, b: &Value) -> Value {
        Value::Pairs(stored!(self.keep(a)), stored!(self.keep(b)))
    }

    /// Joins lists of dimensions, for a shape with leading axes.
    pub const fn splice(&mut self, parts: &[Value]) -> Value {
        let mut len = 0;
        each!(i in 0, parts.len() => {
            let Value::List(part) = parts[i] else { return self.defer() };
            len += part.len;
        });
        let (cells, mut next) = (stored!(self.reserve(len)), 0);
        each!(i in 0, parts.len() => {
            if let Value::List(part) = parts[i] {
                each!(j in 0, part.len => { self.set_item(cells, next + j, self.item(part, j)); });
                next += part.len;
            }
        });
        Value::List(cells)
    }

    pub(crate) const fn dims_as_list(&mut self, dims: &[Poly]) -> Value {
        let cells = stored!(self.reserve(dims.len()));
        each!(i in 0, dims.len() => { self.set_item(cells, i, Value::size(dims[i])); });
        Value::List(cells)
    }

    /// The number of items of a list or tuple.
    pub(crate) const fn length(&self, list: &Value) -> Poly {
        match list {
            Value::List(cells) | Value::Tuple(cells) => Poly::size(cells.len),
            Value::Repeat(_, len) => *len,
            Value::Taken(_, positions) => positions.len,
            Value::Pairs(first, _) => self.length(self.get(*first)),
            _ => Poly::UNKNOWN,
        }
    }

    /// The item at an index, or what all items have in common if the index is no number.
    pub(crate) const fn item_at(&mut self, list: &Value, index: &Poly) -> Value {
        match *list {
            Value::List(cells) | Value::Tuple(cells) => match index.as_int() {
                Some(index) if (index as usize) < cells.len => self.item(cells, index as usize),
                None if cells.len > 0 => {
                    let mut common = self.item(cells, 0);
                    each!(i in 1, cells.len => { common = self.join(common, self.item(cells, i)); });
                    common
                }
                _ => self.defer(),
            },
            Value::Repeat(item, _) => *self.get(item),
            Value::Taken(source, Positions { first, step, .. }) => {
                let position = first.add(&index.mul(&step));
                let Some(source) = source else { return Value::size(position) };
                let source = *self.get(source);
                self.item_at(&source, &position)
            }
            Value::Pairs(a, b) => {
                let (a, b) = (*self.get(a), *self.get(b));
                let pair = [self.item_at(&a, index), self.item_at(&b, index)];
                self.tuple(&pair)
            }
            _ => self.defer(),
        }
    }

    /// Whether a list's items are known to be alike.
    pub(crate) const fn is_uniform(&self, list: &Value) -> bool {
        match *list {
            Value::Repeat(..) => true,
            Value::Taken(Some(source), _) => self.is_uniform(self.get(source)),
            Value::Pairs(a, b) => self.is_uniform(self.get(a)) && self.is_uniform(self.get(b)),
            _ => false,
        }
    }

    /// Whether the replay cannot tell two values apart.
    pub(super) const fn are_alike(&self, a: &Value, b: &Value) -> bool {
        match (a, b) {
            (Value::Tensor(_, a), Value::Tensor(_, b)) => {
                a.rank == b.rank && all_alike(&a.dims, &b.dims, a.rank)
            }
            (Value::Struct(ty, _, a), Value::Struct(_, _, b)) => {
                all_alike(a, b, ty.variables.len())
            }
            (Value::Integer(a, p), Value::Integer(b, q)) => {
                alike(a, b) && p.is_some() == q.is_some()
            }
            (Value::Flag(a), Value::Flag(b)) => alike(a, b),
            (Value::Float(a), Value::Float(b)) => same_number(*a, *b),
            (Value::Tuple(a), Value::Tuple(b)) | (Value::List(a), Value::List(b)) => {
                self.are_all_alike(self.items(*a), self.items(*b))
            }
            (Value::Repeat(a, m), Value::Repeat(b, n))
            | (Value::Optional(a, m), Value::Optional(b, n)) => {
                alike(m, n) && self.are_alike(self.get(*a), self.get(*b))
            }
            (Value::Unknown, Value::Unknown) => true,
            _ => false,
        }
    }

    pub(super) const fn are_all_alike(&self, a: &[Value], b: &[Value]) -> bool {
        if a.len() != b.len() {
            return false;
        }
        each!(i in 0, a.len() => {
            if !self.are_alike(&a[i], &b[i]) {
                return false;
            }
        });
        true
    }

    const fn join_items(&mut self, a: Cells, b: Cells) -> Option<Cells> {
        let Some(cells) = self.reserve(a.len) else { return None };
        each!(i in 0, a.len => {
            let item = self.join(self.item(a, i), self.item(b, i));
            self.set_item(cells, i, item);
        });
        Some(cells)
    }

    /// What is known of a value that is one of two.
    pub const fn join(&mut self, a: Value, b: Value) -> Value {
        match (a, b) {
            (Value::Skipped, taken) | (taken, Value::Skipped) => taken,
            // A step that failed is in a branch that does not run with these shapes.
            (Value::Unknown, other) | (other, Value::Unknown)
                if self.is_probing && self.failed.is_some() =>
            {
                other
            }
            (Value::Tensor(element, mut shape), Value::Tensor(_, other))
                if self.are_alike(&a, &b) =>
            {
                if shape.contents as u8 != other.contents as u8 {
                    shape.contents = Contents::Any;
                }
                Value::Tensor(element, shape)
            }
            _ if self.are_alike(&a, &b) => a,
            (Value::Tensor(element, mut shape), Value::Tensor(_, other))
                if shape.rank == other.rank =>
            {
                each!(i in 0, shape.rank => {
                    if !shape.dims[i].equals(&other.dims[i]) {
                        shape.dims[i] = Poly::UNKNOWN;
                    }
                });
                self.defer();
                Value::Tensor(element, Shape { contents: Contents::Any, ..shape })
            }
            (Value::Tuple(a), Value::Tuple(b)) if a.len == b.len => {
                Value::Tuple(stored!(self.join_items(a, b)))
            }
            (Value::List(a), Value::List(b)) if a.len == b.len => {
                Value::List(stored!(self.join_items(a, b)))
            }
            (Value::Integer(a, _), Value::Integer(b, _)) => {
                self.defer();
                Value::size(if a.equals(&b) { a } else { Poly::UNKNOWN })
            }
            (Value::Float(_), Value::Float(_)) => self.defer().to_float(),
            _ => self.defer(),
        }
    }
}
