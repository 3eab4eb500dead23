//! The numbers that a model writes beside its tensors, which have to survive their element type.
//!
//! Composites, gradients and importers use [`Builder::scalar`] and [`Builder::size`], which round.

use super::{Builder, Built, Dim, Value};
use crate::{
    DType, DiagnosticKind, Failure, Init,
    op::{Check, DimId, Op},
    rules::{Number, Quotient},
};
use std::collections::HashSet;

/// The divisions behind a dimension that may have left a remainder.
#[derive(Clone, Copy)]
pub(super) enum Rounding {
    Exact,
    Rounded(Quotient),
    /// Only a dimension that depends on a symbol has this.
    Open(DivisionsId),
    /// A quotient that depends on the turn of a loop.
    Running,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct DivisionsId(usize);

/// Divisions of which only validation knows whether they are exact.
#[derive(Clone, Copy, Debug)]
pub(super) enum Divisions {
    One(DimId, DimId),
    Both(DivisionsId, DivisionsId),
}

impl Builder {
    pub(super) fn open_rounding(&self, divisions: Divisions) -> Rounding {
        let all = &mut self.state.borrow_mut().divisions;
        all.push(divisions);
        Rounding::Open(DivisionsId(all.len() - 1))
    }

    /// That of a dimension which is computed from two others, neither known to be rounded.
    pub(super) fn joint_rounding(&self, a: Rounding, b: Rounding) -> Rounding {
        match (a, b) {
            (Rounding::Open(a), Rounding::Open(b)) => self.open_rounding(Divisions::Both(a, b)),
            (Rounding::Exact, only) | (only, _) => only,
        }
    }

    /// A model's integer as a tensor of rank 0. As a float, it must not have been rounded down.
    #[track_caller]
    pub fn integer_operand<'g>(&'g self, dim: Dim<'g>, dtype: DType) -> Value<'g> {
        self.operator("size", &[], || {
            let mut value = match dim.sum() {
                Some((builder, _)) => builder.running_operand(dim, dtype),
                None => self.push(Op::Size(self.intern(dim)?), &[])?,
            };
            if dtype.is_float() {
                dim.refuse_rounded()?;
                value = self.check_divisions(dim.rounding(), value)?;
            }
            Ok(value.as_operand(dtype))
        })
    }

    fn check_divisions<'g>(&'g self, rounding: Rounding, mut value: Value<'g>) -> Built<'g> {
        let Rounding::Open(root) = rounding else { return Ok(value) };
        let (mut pending, mut seen) = (vec![root], HashSet::new());
        while let Some(id) = pending.pop() {
            let divisions = self.state.borrow().divisions[id.0];
            match divisions {
                _ if !seen.insert(id) => {}
                Divisions::One(a, b) => value = self.check(Check::Divides(a, b), &[value])?,
                Divisions::Both(a, b) => pending.extend([b, a]),
            }
        }
        Ok(value)
    }
}

impl Dim<'_> {
    /// Fails if it is known to come from a division that left a remainder.
    pub fn refuse_rounded(self) -> Result<(), Failure> {
        match self.rounding() {
            Rounding::Rounded(quotient) => Number::Rounded(quotient).require_fit(DType::F64),
            Rounding::Running => {
                let cause = "a float comes from an integer division of a loop's index; write `t as f32 / n`";
                Err(Failure::new(DiagnosticKind::Value, cause))
            }
            Rounding::Exact | Rounding::Open(_) => Ok(()),
        }
    }
}

impl Value<'_> {
    /// A model's number, given as an `i64` or `f64` of rank 0, in a type that it must fit if
    /// validation can fold it.
    #[track_caller]
    pub fn as_operand(self, dtype: DType) -> Self {
        self.operator("scalar", &[], || {
            if !self.is_constant() {
                return Ok(self.cast(dtype));
            }
            Ok(self.builder.check(Check::Fits(dtype), &[self])?.cast(dtype))
        })
    }
}

impl Init {
    /// The number in it that a parameter of this type cannot take, if there is one.
    #[doc(hidden)]
    pub const fn misfit(self, dtype: DType) -> Option<Number> {
        let number = Number::Float(match self {
            Self::Constant(value) => value,
            Self::Uniform(spread) | Self::Normal(spread) if dtype.is_float() => spread,
            _ => return None,
        });
        if number.fits(dtype) { None } else { Some(number) }
    }
}
