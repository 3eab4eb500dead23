//! The sizes and element types that a signature leaves open, which the file decides.

use super::table::Checkpoint;
use crate::language::{ElementType, MAX_PACKS, MAX_VARIABLES, Size, Variable};
use tilewright_ir::{
    DType, each,
    rules::{DimOp, Poly, Text},
};

/// What the variables of a struct stand for. The function's own scope is `None`.
pub(super) type Scope<'a> = Option<&'a Arguments<'a>>;

pub(super) struct Arguments<'a> {
    pub(super) outer: Scope<'a>,
    pub(super) sizes: &'static [Size],
    /// The first ones. The others are the defaults.
    pub(super) elements: &'static [ElementType],
    pub(super) defaults: &'static [DType],
}

/// A value, and the key that gave it. A depth has none.
type Decided<T> = Option<(T, Option<usize>)>;

pub(super) struct Variables {
    sizes: [Decided<i64>; MAX_VARIABLES],
    elements: [Decided<DType>; MAX_PACKS],
    /// How many have a value.
    pub(super) decided: usize,
    /// Whether a size was passed over, since too little was known.
    pub(super) has_skipped: bool,
}

/// An element type in the function's own terms.
const fn resolved(element: ElementType, scope: Scope) -> ElementType {
    match (element, scope) {
        (ElementType::Generic(i, _), Some(given)) if i < given.elements.len() => {
            resolved(given.elements[i], given.outer)
        }
        (ElementType::Generic(i, _), Some(given)) => ElementType::Known(given.defaults[i]),
        _ => element,
    }
}

impl Variables {
    pub(super) const OPEN: Self = Self {
        sizes: [None; MAX_VARIABLES],
        elements: [None; MAX_PACKS],
        decided: 0,
        has_skipped: false,
    };

    pub(super) const fn value(&self, size: &Size, scope: Scope) -> Option<i64> {
        match (size, scope) {
            (Size::Fixed(value) | Size::Named(value, _), _) => Some(*value),
            (Size::Variable(Variable(i)), Some(given)) => self.value(&given.sizes[*i], given.outer),
            (Size::Variable(Variable(i)), None) => match self.sizes[*i] {
                Some((value, _)) => Some(value),
                None => None,
            },
            (Size::Apply(_, a, b) | Size::Compare(_, a, b), _) => {
                let (Some(a), Some(b)) = (self.value(a, scope), self.value(b, scope)) else {
                    return None;
                };
                match size {
                    Size::Apply(op, ..) => op.on_numbers(a, b),
                    Size::Compare(op, ..) => {
                        Some(matches!(Poly::int(a).compare(*op, &Poly::int(b)), Some(true)) as i64)
                    }
                    _ => None,
                }
            }
            (Size::Any, _) => None,
        }
    }

    /// Whether `size` can be `found`. If that decides a variable, it is put down to `key`.
    pub(super) const fn fit(
        &mut self,
        size: &Size,
        scope: Scope,
        found: i64,
        key: Option<usize>,
    ) -> bool {
        if let Some(value) = self.value(size, scope) {
            return value == found;
        }
        let (open, target) = match (size, scope) {
            (Size::Variable(Variable(i)), Some(given)) => {
                return self.fit(&given.sizes[*i], given.outer, found, key);
            }
            (Size::Variable(Variable(i)), None) if found >= 0 => {
                self.sizes[*i] = Some((found, key));
                self.decided += 1;
                return true;
            }
            (Size::Variable(_), None) => return false,
            (Size::Apply(op, a, b), _) => match (op, self.value(a, scope), self.value(b, scope)) {
                (DimOp::Add, Some(known), None) => (b, found.checked_sub(known)),
                (DimOp::Add, None, Some(known)) => (a, found.checked_sub(known)),
                (DimOp::Sub, Some(known), None) => (b, known.checked_sub(found)),
                (DimOp::Sub, None, Some(known)) => (a, found.checked_add(known)),
                (DimOp::Mul, Some(0), None) | (DimOp::Mul, None, Some(0)) => return found == 0,
                (DimOp::Mul, Some(known), None) => (b, exact_quotient(found, known)),
                (DimOp::Mul, None, Some(known)) => (a, exact_quotient(found, known)),
                // It overflows, or divides by zero.
                (_, Some(_), Some(_)) => return false,
                _ => return self.skip(),
            },
            _ => return self.skip(),
        };
        matches!(target, Some(target) if self.fit(open, scope, target, key))
    }

    const fn skip(&mut self) -> bool {
        self.has_skipped = true;
        true
    }

    /// Whether `element` can take `found`, which is the type of `key`. A session has the same rule,
    /// in `src/weights/convert.rs`.
    pub(super) const fn fit_element(
        &mut self,
        checkpoint: &Checkpoint,
        (element, scope): (ElementType, Scope),
        found: DType,
        key: usize,
    ) -> bool {
        match resolved(element, scope) {
            ElementType::Known(dtype) if dtype.is_float() && found.is_float() => {
                checkpoint.may_round || !Self::rounds(element, scope, found)
            }
            ElementType::Known(dtype) => dtype as u8 == found as u8,
            ElementType::Generic(i, _) => {
                if let Some((dtype, _)) = self.elements[i] {
                    // Some type is wide enough for all floats.
                    return dtype as u8 == found as u8 || dtype.is_float() && found.is_float();
                }
                let bounds = checkpoint.bounds[i];
                each!(bound in 0, bounds.len() => {
                    if !bounds[bound].admits(found) {
                        return false;
                    }
                });
                self.elements[i] = Some((found, Some(key)));
                true
            }
            _ => true,
        }
    }

    /// Whether `element` is a float that lacks some numbers of the float `found`.
    pub(super) const fn rounds(element: ElementType, scope: Scope, found: DType) -> bool {
        matches!(resolved(element, scope), ElementType::Known(dtype)
            if dtype.is_float() && found.is_float()
                && dtype as u8 != found as u8 && dtype.size() <= found.size())
    }

    /// Whether `element` is surely no float.
    pub(super) const fn is_integral(element: ElementType, scope: Scope) -> bool {
        matches!(resolved(element, scope), ElementType::Known(dtype) if !dtype.is_float())
    }

    /// Writes the type or, with the reason for it, the name of a generic one.
    pub(super) const fn write_element(
        &self,
        checkpoint: &Checkpoint,
        (element, scope): (ElementType, Scope),
        text: &mut Text,
        reasons: &mut Text,
    ) {
        match resolved(element, scope) {
            ElementType::Known(dtype) => _ = text.push(dtype.name()),
            ElementType::Generic(i, name) => {
                text.push(name);
                if let Some((dtype, key)) = self.elements[i] {
                    write_source(
                        checkpoint,
                        key,
                        reasons.push("; ").push(name).push(" is ").push(dtype.name()),
                    );
                } else if let [bound, ..] = checkpoint.bounds[i] {
                    reasons.push("; ").push(name).push(" is a `").push(bound.name()).push("`");
                }
            }
            _ => _ = text.push("_"),
        }
    }

    /// Writes `size` in the function's terms, and gives a bit for each variable in it.
    pub(super) const fn write_size(
        checkpoint: &Checkpoint,
        (size, scope): (&Size, Scope),
        is_operand: bool,
        text: &mut Text,
    ) -> u64 {
        if let Some(value) = Self::OPEN.value(size, scope) {
            text.push_int(value as i128);
            return 0;
        }
        match (size, scope) {
            (Size::Variable(Variable(i)), Some(given)) => {
                Self::write_size(checkpoint, (&given.sizes[*i], given.outer), is_operand, text)
            }
            (Size::Variable(Variable(i)), None) => {
                text.push(checkpoint.signature.variables[*i].0);
                1 << *i
            }
            (Size::Apply(op, a, b), _) => {
                text.push(if is_operand { "(" } else { "" });
                let left = Self::write_size(checkpoint, (a, scope), true, text);
                text.push(match op {
                    DimOp::Add => " + ",
                    DimOp::Sub => " - ",
                    DimOp::Mul => " * ",
                    DimOp::Div => " / ",
                    DimOp::Rem => " % ",
                    DimOp::Min => " && ",
                    DimOp::Max => " || ",
                });
                let right = Self::write_size(checkpoint, (b, scope), true, text);
                text.push(if is_operand { ")" } else { "" });
                left | right
            }
            _ => {
                text.push("_");
                0
            }
        }
    }

    /// Says what those of `variables` are that have a value.
    pub(super) const fn write_reasons(
        &self,
        checkpoint: &Checkpoint,
        variables: u64,
        text: &mut Text,
    ) {
        each!(i in 0, checkpoint.signature.variables.len() => {
            if variables & 1 << i != 0
                && let Some((value, key)) = self.sizes[i]
            {
                text.push("; ").push(checkpoint.signature.variables[i].0).push(" is ");
                write_source(checkpoint, key, text.push_int(value as i128));
            }
        });
    }
}

const fn write_source(checkpoint: &Checkpoint, key: Option<usize>, text: &mut Text) {
    match key {
        Some(key) => text.push(" in `").push(checkpoint.keys[key].text).push("`"),
        None => text.push(" by the number of layers"),
    };
}

const fn exact_quotient(a: i64, b: i64) -> Option<i64> {
    if matches!(a.checked_rem(b), Some(0)) { a.checked_div(b) } else { None }
}
