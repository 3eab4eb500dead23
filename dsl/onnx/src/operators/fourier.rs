//! Fourier transforms, as matrix products. The last axis holds a real part, or both parts.

use super::{
    node::{Node, required},
    operand::known,
    operator::{Operator, one},
    refusal::{Outcome, ensure, unsupported},
    tensors::{ZERO, narrow, pick, shape, size},
};
use std::f64::consts::TAU;
use tilewright_ir::{DType, Dim, Value};

pub(super) const OPERATORS: &[Operator] = &[
    one("DFT", 17, dft)
        .with(&["axis", "inverse", "onesided"])
        .fixing(&[(1, "dft_length"), (2, "axis")]),
    one("STFT", 17, stft).with(&["onesided"]).fixing(&[(1, "frame_step"), (3, "frame_length")]),
];

/// Transforms the last axis but one, in `f64`, to `count` of the `period` frequencies.
fn transform<'g>(x: Value<'g>, period: Dim<'g>, count: Dim<'g>, sign: f64) -> Outcome<Value<'g>> {
    let (builder, parts) = (x.builder(), known(x.dim(-1), "the number of parts")?);
    ensure!(matches!(parts, 1 | 2), "the last axis must have length 1 or 2");
    let turns =
        builder.arange(x.dim(-2)).expand_dims(1) * builder.arange(count) % size(x, period.max(1));
    let angles =
        turns.cast(DType::F64) * x.scalar_like(sign * TAU) / builder.size(period, DType::F64);
    let [cos, sin] = [angles.cos(), angles.sin()];
    let real = pick(x, -1, 0);
    let mut result = [real.matmul(cos), real.matmul(sin)];
    if parts == 2 {
        let imaginary = pick(x, -1, 1);
        result = [result[0] - imaginary.matmul(sin), result[1] + imaginary.matmul(cos)];
    }
    Ok(builder.stack(&result, -1))
}

fn dft<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (input, is_inverse, is_onesided) =
        (n.input(0)?, n.flag("inverse", false)?, n.flag("onesided", false)?);
    let axis =
        if n.opset() < 20 { n.int("axis", 1)? } else { n.optional_integer(2)?.unwrap_or(-2) };
    ensure!(input.axis(axis)? + 1 < input.rank(), "the last axis holds the parts of a number");
    if is_inverse && !is_onesided {
        return Err(unsupported("only the inverse of a one-sided spectrum is supported"));
    }
    let len = input.dim(axis);
    let period = n.optional(1).map(|_| n.dim(1)).transpose()?.unwrap_or(if is_inverse {
        len * 2 - 2
    } else {
        len
    });
    let half = period / 2 + 1;
    let x = input.cast(DType::F64).transpose(axis, -2);
    let x = narrow(x, -2, ZERO, len.min(if is_inverse { half } else { period }));
    let y = if is_inverse {
        // Each frequency also stands for its mirror image, unless it is its own.
        let doubled = n.builder.arange(x.dim(-2)).expand_dims(1) * size(x, 2.into());
        let is_single = (doubled % size(x, period.max(1))).eq(size(x, ZERO));
        let sums = transform(is_single.select(x, x + x), period, period, 1.0)?;
        narrow(sums, -1, ZERO, 1.into()) / n.builder.size(period, DType::F64)
    } else {
        transform(x, period, if is_onesided { half } else { period }, -1.0)?
    };
    Ok(y.transpose(axis, -2).cast(input.dtype()))
}

fn stft<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (signal, step, window) = (n.input(0)?, n.dim(1)?, n.optional(2));
    // PyTorch writes a real signal without its last axis, which onnxruntime takes.
    let signal = if signal.rank() == 2 { signal.expand_dims(2) } else { signal };
    let given = n.optional(3).map(|_| n.dim(3)).transpose()?;
    let len = required(given.or(window.map(|window| window.dim(0))), "frame_length")?;
    let starts = n.builder.arange((shape::<3>(signal)?[1] - len) / step + 1) * size(signal, step);
    let frames = signal.gather(starts.expand_dims(1) + n.builder.arange(len), 1).wide();
    let frames = window.map_or(frames, |window| frames * window.wide().reshape(&[len, 1.into()]));
    let count = if n.flag("onesided", true)? { len / 2 + 1 } else { len };
    Ok(transform(frames.cast(DType::F64), len, count, -1.0)?.cast(signal.dtype()))
}
