//! Activations and products, fused with their neighbours.

use super::with_channels_first;
use crate::operators::{
    activation::{elu, hard_sigmoid, in_f32, leaky_relu, softsign, swish, thresholded},
    convolution::{CONV_OPTIONS, convolve, with_bias},
    linear::{gemm, transposed},
    node::{Node, required},
    operator::{Operator, one},
    refusal::{Outcome, ensure, unsupported},
    tensors::{ZERO, narrow, scaled, shaped_as},
};
use tilewright_ir::{Sums, Value};

const MATMUL_OPTIONS: &[&str] = &["alpha", "transA", "transB", "transBatchA", "transBatchB"];

pub(in crate::operators) const OPERATORS: &[Operator] = &[
    one("com.microsoft.Gelu", 1, |n| Ok(n.input(0)?.gelu())),
    one("com.microsoft.BiasGelu", 1, |n| in_f32(n, |x| Ok(plus(n, x, 1)?.gelu()))),
    one("com.microsoft.FastGelu", 1, |n| in_f32(n, |x| Ok(plus(n, x, 1)?.gelu_tanh()))),
    one("com.microsoft.QuickGelu", 1, |n| in_f32(n, |x| Ok(swish(x, n.float("alpha", 1.702)?))))
        .with(&["alpha"]),
    one("com.microsoft.BiasAdd", 1, |n| in_f32(n, |x| plus(n, plus(n, x, 1)?, 2))),
    one("com.microsoft.BiasSplitGelu", 1, |n| {
        in_f32(n, |x| {
            let (x, half) = (plus(n, x, 1)?, x.dim(-1) / 2);
            n.require_equal(half * 2, x.dim(-1), "the last axis must have two halves")?;
            Ok(narrow(x, -1, ZERO, half) * narrow(x, -1, half, half).gelu())
        })
    }),
    one("com.microsoft.GemmFastGelu", 1, |n| {
        let [x, weights] = n.inputs()?;
        Ok(plus(n, x.matmul_to(Sums::Wide, weights), 2)?.gelu_tanh().cast(x.dtype()))
    }),
    one("com.microsoft.FusedMatMul", 1, matmul).with(MATMUL_OPTIONS),
    one("com.microsoft.TransposeMatMul", 1, matmul).with(MATMUL_OPTIONS),
    one("com.microsoft.FusedGemm", 1, |n| {
        let names = ["activation_alpha", "activation_beta", "activation_gamma"];
        let given = names.iter().filter_map(|name| n.optional_float(name).transpose());
        activate(n, gemm(n)?, &given.collect::<Outcome<Vec<_>>>()?)
    })
    .with(&[
        "activation",
        "activation_alpha",
        "activation_beta",
        "activation_gamma",
        "alpha",
        "beta",
        "transA",
        "transB",
    ]),
    one("com.microsoft.FusedConv", 1, |n| {
        let y = plus(n, with_bias(n, convolve(n, n.input(0)?, n.input(1)?)?, 2)?.wide(), 3)?;
        activate(n, y, &n.floats("activation_params")?.unwrap_or_default())
    })
    .with(&[
        "activation",
        "activation_params",
        "auto_pad",
        "dilations",
        "group",
        "kernel_shape",
        "pads",
        "strides",
    ]),
    one("com.microsoft.NhwcConv", 1, |n| {
        let [x, weight] = n.inputs()?;
        // The weight has its channels last too.
        let weight = weight.permute(&[0, 3, 1, 2]);
        let y = with_channels_first(x, true, |x| with_bias(n, convolve(n, x, weight)?, 2))?;
        Ok(y.cast(x.dtype()))
    })
    .with(CONV_OPTIONS),
];

/// Adds an optional input to wide numbers, whose shape stays.
pub(super) fn plus<'g>(n: &Node<'_, 'g>, x: Value<'g>, input: usize) -> Outcome<Value<'g>> {
    n.optional(input).map_or(Ok(x), |addend| Ok(shaped_as(x + n.wide_bias(addend)?, x)))
}

fn matmul<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let operand = |index, batch_flag, flag| {
        let mut x = n.input(index)?;
        if n.flag(batch_flag, false)? {
            // The rows come before the batch.
            let last = x.rank() as i64 - 1;
            ensure!(last >= 2, "`{batch_flag}` needs a batch");
            x = x.permute(&(1..last).chain([0, last]).collect::<Vec<_>>());
        }
        transposed(n, x, flag)
    };
    let (a, b) = (operand(0, "transBatchA", "transA")?, operand(1, "transBatchB", "transB")?);
    Ok(scaled(a.matmul_to(Sums::Wide, b), n.float("alpha", 1.0)?).cast(a.dtype()))
}

/// Applies the node's `activation`, and rounds to the type of its first input.
fn activate<'g>(n: &Node<'_, 'g>, x: Value<'g>, parameters: &[f32]) -> Outcome<Value<'g>> {
    let (x, name) = (x.wide(), n.text("activation")?.unwrap_or_default());
    let given = |index: usize| {
        required(parameters.get(index).map(|&it| f64::from(it)), "a parameter of the activation")
    };
    let y = match name.as_str() {
        "" => x,
        "Relu" => x.relu(),
        "Tanh" => x.tanh(),
        "Sigmoid" => x.sigmoid(),
        "Softplus" => x.softplus(),
        "Softsign" => softsign(x),
        "HardSwish" => x.hard_swish(),
        "LeakyRelu" => leaky_relu(x, given(0)?),
        "Elu" => elu(x, given(0)?),
        "Selu" => scaled(elu(x, given(0)?), given(1)?),
        "ThresholdedRelu" => thresholded(x, given(0)?),
        "HardSigmoid" => hard_sigmoid(x, given(0)?, given(1)?),
        "Clip" => x.clamp(Some(x.scalar_like(given(0)?)), Some(x.scalar_like(given(1)?))),
        _ => return Err(unsupported(format!("the activation `{name}` is not supported"))),
    };
    Ok(y.cast(n.input(0)?.dtype()))
}
