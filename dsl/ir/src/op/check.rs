//! Facts that validation has to settle, and that leave no primitive behind.

use crate::{
    DType, DiagnosticKind, Extent, Failure, HostTensor,
    attributes::CompareOp,
    ids::DimId,
    infer::Operands,
    rules::{self, Judge, Number, Poly, Quotient, Ruling, Shape, Text},
};
use std::{fmt, panic::RefUnwindSafe, sync::Arc};

/// The rule of a composite, or a fact that a function declares.
#[derive(Clone, Debug)]
pub enum Check {
    /// The shapes of the operands, and these dimensions, obey a rule.
    Rule(Rule, Vec<DimId>),
    /// The operand has this shape, or else the cause is this text followed by the shape.
    Shape(Vec<DimId>, String),
    /// Two dimensions compare so, or else the cause is this text followed by their values.
    Holds(DimId, CompareOp, DimId, DiagnosticKind, String),
    /// A dimension is not 0, or else this is the cause.
    Nonzero(DimId, DiagnosticKind, String),
    /// The operand, a constant `i64` or `f64` of rank 0, can take this type.
    Fits(DType),
    /// Dividing the first dimension by the second leaves nothing over.
    Divides(DimId, DimId),
}

/// A call of one of the [`rules`](crate::rules), on the shapes of operands and on dimensions.
#[derive(Clone)]
pub struct Rule(pub(crate) Arc<RuleFn>);

// `RefUnwindSafe` keeps a `Graph` so.
type RuleFn = dyn Fn(&mut Judge, &[&Shape], &[Poly]) -> Ruling + Send + Sync + RefUnwindSafe;

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule").finish_non_exhaustive()
    }
}

impl Check {
    pub(super) fn run(&self, given: &Operands, judge: &mut Judge) -> Result<(), Failure> {
        match self {
            Self::Rule(rule, dims) => {
                rule.0(judge, &Vec::from_iter(given.shapes), &given.list(dims)?)?;
            }
            Self::Shape(dims, cause) => {
                let declared = given.shape(dims)?;
                if !rules::may_match(judge, &given.shapes[0], &declared) {
                    let mut text = Text::EMPTY;
                    declared.write(&mut text, &given.graph.symbol_names());
                    return Err(Failure::new(
                        DiagnosticKind::Value,
                        format!("{cause}{}", text.as_str()),
                    ));
                }
            }
            Self::Nonzero(dim, kind, cause) => match (given.dim)(*dim)?.as_int() {
                Some(0) => return Err(Failure::new(*kind, cause)),
                known => judge.deferred |= known.is_none(),
            },
            Self::Fits(dtype) => match given.first.and_then(number_in) {
                Some(number) => number.require_fit(*dtype)?,
                None => judge.deferred = true,
            },
            Self::Divides(a, b) => match (given.dim)(*a)?.as_int().zip((given.dim)(*b)?.as_int()) {
                Some((a, b)) if let Some(quotient) = Quotient::inexact(a, b) => {
                    Number::Rounded(quotient).require_fit(DType::F64)?;
                }
                known => judge.deferred |= known.is_none(),
            },
            Self::Holds(left, op, right, kind, cause) => {
                let (left, right) = ((given.dim)(*left)?, (given.dim)(*right)?);
                match left.compare(*op, &right) {
                    Some(true) => {}
                    None => judge.deferred = true,
                    Some(false) => {
                        let symbols = given.graph.symbol_names();
                        let [left, right] = [left, right].map(|dim| Extent::of(&dim, &symbols));
                        return Err(Failure::new(
                            *kind,
                            format!("{cause} ({left} against {right})"),
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}

fn number_in(scalar: &HostTensor) -> Option<Number> {
    match scalar.dtype() {
        DType::I64 => scalar.integer_at(0).map(Number::Integer),
        _ => scalar.to_vec().ok()?.pop().map(Number::Float),
    }
}
