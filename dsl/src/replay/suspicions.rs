//! Finding the steps whose shapes agree, but that are seldom meant.

use super::{
    state::{Replay, Site},
    value::Value,
    warnings::lints,
};
use crate::language::ElementType;
use tilewright_ir::{
    DType, each,
    rules::{self, Contents, DimOp, Poly, Shape, Tangle},
};

/// An axis that the user added, and so wants to broadcast.
const ADDED_AXIS: Poly = Poly::ONE.named(1);

impl Replay {
    /// Looks at a method of `x`, which is `operands[0]`, and gives its result its contents.
    pub(crate) const fn lint_method(
        &mut self,
        site: Site,
        name: &[u8],
        operands: &[Value],
        result: &mut Shape,
    ) {
        let [Value::Tensor(element, x), arguments @ ..] = operands else { return };
        result.contents = match (name, x.contents) {
            (b"reshape" | b"rearrange" | b"expand_dims", _) => {
                if matches!(name, b"reshape") && self.is_tangled(x, result, &arguments[0]) {
                    self.warn(site, lints::tangled_reshape);
                }
                mark_added_axis(
                    x,
                    result,
                    if matches!(name, b"expand_dims") { arguments } else { &[] },
                );
                x.contents
            }
            (b"softmax" | b"log_softmax" | b"cross_entropy" | b"cross_entropy_with", contents) => {
                let is_loss = matches!(name, b"cross_entropy" | b"cross_entropy_with");
                let is_last = matches!(arguments, [Value::Integer(axis, _)] if axis.is(-1) || axis.is(x.rank as i64 - 1));
                match contents {
                    Contents::Distribution if is_loss || is_last => {
                        self.warn(site, lints::softmax_twice)
                    }
                    Contents::Probabilities if is_loss => self.warn(site, lints::softmax_twice),
                    Contents::MaskAdded => self.warn(site, lints::zero_one_mask),
                    _ => self.lint_axis(
                        site,
                        x,
                        if is_loss { &const { [Value::integer(-1)] } } else { arguments },
                    ),
                }
                match (name, is_last) {
                    (b"softmax", true) => Contents::Distribution,
                    (b"softmax", false) => Contents::Probabilities,
                    _ => Contents::Any,
                }
            }
            (b"argmax" | b"argmin" | b"argmax_keepdims" | b"argmin_keepdims", _) => {
                self.lint_axis(site, x, arguments);
                Contents::Any
            }
            (b"attention" | b"causal_attention" | b"grouped_attention", _)
                if let [_, _, Value::Tensor(_, mask), ..] = arguments =>
            {
                if matches!(mask.contents, Contents::ZerosAndOnes) {
                    self.warn(site, lints::zero_one_mask);
                }
                Contents::Any
            }
            (
                b"eq" | b"ne" | b"lt" | b"le" | b"gt" | b"ge" | b"maximum" | b"minimum" | b"pow",
                _,
            ) if let [a, b] = operands => self.lint_binary(site, None, &[*a, *b]),
            // The axis was added to the indices, and not to what they pick.
            (b"gather_elements", _) if marks(result) % 2 == 1 => {
                result.dims[result.rank - 1] = Poly::ONE;
                Contents::Any
            }
            (b"sigmoid", _) => Contents::Probabilities,
            (b"cast", _) if matches!(element, ElementType::Known(DType::Bool)) => {
                Contents::ZerosAndOnes
            }
            (_, Contents::Any) => Contents::Any,
            (b"tril" | b"triu", Contents::Ones | Contents::ZerosAndOnes) => Contents::ZerosAndOnes,
            (
                b"broadcast_to" | b"cast" | b"dropout" | b"flatten" | b"label" | b"named"
                | b"permute" | b"repeat_interleave" | b"slice" | b"squeeze" | b"stop_gradient"
                | b"tile" | b"transpose",
                contents,
            ) => contents,
            _ => Contents::Any,
        };
    }

    /// Whether a reshape to `written` is, with what assertions and a -1 say.
    const fn is_tangled(&mut self, x: &Shape, result: &Shape, written: &Value) -> bool {
        match rules::tangle(&self.judge.facts.shape(x), &self.judge.facts.shape(result)) {
            Tangle::None => false,
            Tangle::Sure => true,
            Tangle::UnlessInferred => {
                let mut has_rest = false;
                each!(i in 0, result.rank => { has_rest |= self.item_at(written, &Poly::size(i)).as_poly().is(-1); });
                !has_rest
            }
        }
    }

    /// A function that suits all sizes may be called with 1, and a loop may start from it.
    const fn lint_axis(&mut self, site: Site, x: &Shape, axis: &[Value]) {
        if let [Value::Integer(axis, _)] = axis
            && let Some(axis) = axis.as_int()
            && x.dims[(if axis < 0 { axis + x.rank as i64 } else { axis }) as usize].is(1)
            && self.depth + self.varying_loops == 0
        {
            self.warn(site, lints::axis_of_one);
        }
    }

    /// Looks at arithmetic or a comparison, and gives the contents of its result.
    pub(super) const fn lint_binary(
        &mut self,
        site: Site,
        op: Option<DimOp>,
        sides: &[Value; 2],
    ) -> Contents {
        match sides {
            [Value::Tensor(_, a), Value::Tensor(_, b)] => {
                if a.rank != b.rank && (is_column_of(a, b) || is_column_of(b, a)) {
                    self.warn(site, lints::column_broadcast);
                }
                match (a.contents, op, b.contents) {
                    (Contents::ZerosAndOnes, Some(DimOp::Mul), Contents::ZerosAndOnes) => {
                        Contents::ZerosAndOnes
                    }
                    (Contents::Any, Some(DimOp::Add), Contents::ZerosAndOnes)
                    | (Contents::ZerosAndOnes, Some(DimOp::Add), Contents::Any) => {
                        Contents::MaskAdded
                    }
                    _ => Contents::Any,
                }
            }
            [number, Value::Tensor(_, Shape { contents: Contents::ZerosAndOnes, .. })]
                if matches!(op, Some(DimOp::Sub))
                    && matches!(
                        number.to_float(),
                        Value::Float(Some(rules::Number::Float(1.0)))
                    ) =>
            {
                Contents::ZerosAndOnes
            }
            _ => Contents::Any,
        }
    }

    /// Whether a value says something to the lints that its declared type does not.
    pub(super) const fn has_marks(&self, value: &Value) -> bool {
        match value {
            Value::Tensor(_, shape) => marks(shape) != 0,
            Value::Tuple(cells) => {
                each!(i in 0, cells.len => {
                    if self.has_marks(&self.items(*cells)[i]) {
                        return true;
                    }
                });
                false
            }
            _ => false,
        }
    }
}

/// 0 unless its contents are known, or its last axis was added.
pub(super) const fn marks(shape: &Shape) -> u64 {
    2 * shape.contents as u64
        + (shape.rank > 0 && shape.dims[shape.rank - 1].shares_name(&ADDED_AXIS)) as u64
}

/// Gives a `declared` shape the marks of the tensor that was `found` to fit it.
pub(super) const fn keep_marks(declared: &mut Shape, found: &Shape) {
    declared.contents = found.contents;
    if declared.rank == found.rank && marks(found) % 2 == 1 {
        declared.dims[found.rank - 1] = ADDED_AXIS;
    }
}

/// The new axis is at `axis`, if one is given, and is otherwise a last one that `x` lacks.
const fn mark_added_axis(x: &Shape, result: &mut Shape, axis: &[Value]) {
    if let [Value::Integer(axis, _)] = axis
        && let Some(axis) = axis.as_int()
    {
        result.dims[(if axis < 0 { axis + result.rank as i64 } else { axis }) as usize] =
            ADDED_AXIS;
    } else if result.rank > 0
        && result.dims[result.rank - 1].is(1)
        && (x.rank == 0 || !x.dims[x.rank - 1].is(1) || marks(x) % 2 == 1)
    {
        result.dims[result.rank - 1] = ADDED_AXIS;
    }
}

/// Whether `column` ends as `row` does, but for a last axis of 1 that the user did not add.
const fn is_column_of(column: &Shape, row: &Shape) -> bool {
    if row.rank == 0 || column.rank <= row.rank {
        return false;
    }
    let (last, len) = (&column.dims[column.rank - 1], &row.dims[row.rank - 1]);
    last.is(1)
        && !last.shares_name(&ADDED_AXIS)
        && !len.is(1)
        && column.dims[column.rank - 2].equals(len)
}
