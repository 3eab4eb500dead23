//! Matrix products.

use super::{
    node::{Node, required},
    operator::{Operator, one},
    refusal::Outcome,
    tensors::{scaled, shape, shaped_as},
};
use tilewright_ir::Value;

pub(super) const OPERATORS: &[Operator] = &[
    one("MatMul", 1, |n| Ok(n.input(0)?.matmul_to(n.sums(false), n.input(1)?))),
    one("Gemm", 7, gemm).with(&["alpha", "beta", "transA", "transB"]),
    one("Einsum", 12, |n| {
        Ok(n.builder.einsum_to(
            n.sums(false),
            &required(n.text("equation")?, "equation")?,
            &n.variadic()?,
        ))
    })
    .with(&["equation"]),
];

fn gemm<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let matrix = |index, transposed| -> Outcome<Value<'g>> {
        let x = n.input(index)?;
        shape::<2>(x)?;
        Ok(if n.flag(transposed, false)? { x.transpose(0, 1) } else { x })
    };
    let (alpha, beta) = (n.float("alpha", 1.0)?, n.float("beta", 1.0)?);
    let addend = n.optional(2).filter(|_| beta != 0.0);
    let sums = n.sums(alpha != 1.0 || addend.is_some());
    let product = scaled(matrix(0, "transA")?.matmul_to(sums, matrix(1, "transB")?), alpha);
    let Some(addend) = addend else { return Ok(product) };
    Ok(shaped_as(product + scaled(n.wide_bias(addend)?, beta), product))
}
