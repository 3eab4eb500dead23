//! Matrix products.

use super::{
    node::{Node, required},
    operator::{Operator, one},
    refusal::Outcome,
    tensors::{scaled, shape, shaped_as},
};
use tilewright_ir::{Sums, Value};

pub(super) const OPERATORS: &[Operator] = &[
    one("MatMul", 1, |n| Ok(n.input(0)?.matmul_to(n.sums(false), n.input(1)?))),
    one("Gemm", 6, gemm).with(&["alpha", "beta", "broadcast", "transA", "transB"]),
    one("GroupedMatMul", 29, grouped).with(&["transB"]),
    one("Einsum", 12, |n| {
        Ok(n.builder.einsum_to(
            n.sums(false),
            &required(n.text("equation")?, "equation")?,
            &n.variadic()?,
        ))
    })
    .with(&["equation"]),
];

/// `x` with its last two axes swapped, if it has two and an attribute says so.
pub(super) fn transposed<'g>(n: &Node<'_, 'g>, x: Value<'g>, flag: &str) -> Outcome<Value<'g>> {
    Ok(if n.flag(flag, false)? && x.rank() > 1 { x.transpose(-2, -1) } else { x })
}

pub(super) fn gemm<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    n.ignore(&["broadcast"]);
    let matrix = |index, flag| transposed(n, n.input(index)?, flag);
    shape::<2>(n.input(1)?)?;
    if n.opset() < 29 {
        shape::<2>(n.input(0)?)?;
    }
    let (alpha, beta) = (n.float("alpha", 1.0)?, n.float("beta", 1.0)?);
    let addend = n.optional(2).filter(|_| beta != 0.0);
    let sums = n.sums(alpha != 1.0 || addend.is_some());
    let product = scaled(matrix(0, "transA")?.matmul_to(sums, matrix(1, "transB")?), alpha);
    let Some(addend) = addend else { return Ok(product) };
    Ok(shaped_as(product + scaled(n.wide_bias(addend)?, beta), product))
}

/// Every row meets every group, since gathering a matrix for each row would take far more memory.
fn grouped<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, weights, chosen] = n.inputs()?;
    let weights = transposed(n, weights, "transB")?;
    let ([_, _], [_, _, columns], [rows, count]) = (shape(x)?, shape(weights)?, shape(chosen)?);
    let all = x.matmul_to(Sums::Wide, weights).transpose(0, 1);
    let y = all.gather_elements(chosen.expand_dims(2).broadcast_to(&[rows, count, columns]), 1);
    let Some(bias) = n.optional(3) else { return Ok(y.cast(x.dtype())) };
    Ok(shaped_as(y + n.wide_bias(bias.gather(chosen, 0))?, y).cast(x.dtype()))
}
