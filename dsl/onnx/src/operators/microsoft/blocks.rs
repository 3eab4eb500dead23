//! Products and gathers of weights that are quantised in blocks.

use super::fused::plus;
use crate::{
    operators::{
        node::Node,
        operator::{Operator, one},
        packing::{codes_of, numbers_of},
        quantization::{for_blocks, in_blocks},
        refusal::{Outcome, ensure, unsupported},
        tensors::{ONE, ZERO, along, div_ceil, filled, narrow, shaped_as, size},
    },
    tensor::vector,
};
use tilewright_ir::{
    DType, Dim, Value,
    primitive::{Composite, Quantized},
};

pub(in crate::operators) const OPERATORS: &[Operator] = &[
    one("com.microsoft.MatMulNBits", 1, matmul).with(&[
        "K",
        "N",
        "accuracy_level",
        "bits",
        "block_size",
        "weight_prepacked",
    ]),
    one("com.microsoft.MatMulBnb4", 1, matmul_by_table).with(&[
        "K",
        "N",
        "block_size",
        "quant_type",
        "training_mode",
        "transB",
    ]),
    one("com.microsoft.GatherBlockQuantized", 1, gather).with(&[
        "bits",
        "block_size",
        "gather_axis",
        "quantize_axis",
    ]),
];

/// The first half of the codes of bitsandbytes' FP4. The second has their negatives.
const FP4: [f32; 8] = [0.0, 1.0 / 192.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.5, 1.0 / 6.0, 0.25];

/// The quantiles of a normal distribution that its NF4 has.
const NF4: [f32; 16] = [
    -1.0,
    -0.696_192_8,
    -0.525_073_05,
    -0.394_917_5,
    -0.284_441_38,
    -0.184_773_43,
    -0.091_050_036,
    0.0,
    0.079_580_3,
    0.160_930_2,
    0.246_112_3,
    0.337_915_24,
    0.440_709_83,
    0.562_617,
    0.722_956_84,
    1.0,
];

fn bits(n: &Node) -> Outcome<u8> {
    match n.int("bits", 4)? {
        bits @ (2 | 4 | 8) => Ok(bits as u8),
        bits => Err(unsupported(format!("`bits` cannot be {bits}"))),
    }
}

/// The zero point of codes that come without one.
fn middle(like: Value, bits: u8) -> Value {
    like.scalar_like((1 << (bits - 1)).into())
}

/// The input, the bytes of the weights and their wide scales, and the weights' `[N, K]`.
fn factors<'g>(n: &Node<'_, 'g>) -> Outcome<([Value<'g>; 3], [Dim<'g>; 2])> {
    let [x, bytes, scales] = n.inputs()?;
    ensure!(bytes.dtype() == DType::U8, "the weights cannot be {}", bytes.dtype());
    ensure!(x.dtype().is_float(), "the input cannot be {}", x.dtype());
    let shape = [n.positive("N", None)?, n.positive("K", None)?].map(Dim::fixed);
    Ok(([x, bytes, scales.wide()], shape))
}

fn matmul<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    n.refuse_flags(&["weight_prepacked"])?;
    let may_round = n.int("accuracy_level", 0)? == 4;
    let ([input, bytes, scales], [columns, depth]) = factors(n)?;
    let (x, bits, block) = (input.wide(), bits(n)?, n.positive("block_size", None)?);
    ensure!(block % 8 == 0, "`block_size` cannot be {block}");
    let (zeros, groups) = (n.optional(3), n.optional(4));
    if bytes.dims().iter().any(|len| len.get() == Some(0)) {
        // The file leaves this projection out.
        let y = x.matmul(filled(x, 0.0, &[depth, columns]));
        return Ok(plus(n, filled(y, 0.0, &y.dims()), 5)?.cast(input.dtype()));
    }
    let (blocks, per_byte) = (div_ceil(depth, block), i64::from(8 / bits));
    let bytes = bytes.reshape(&[columns, blocks, (block / per_byte).into()]);
    let scales = scales.reshape(&[columns, blocks]);
    let zeros = zeros.map(|zeros| match zeros.dtype() {
        DType::U8 => zeros.reshape(&[columns, div_ceil(blocks, per_byte)]),
        _ => zeros.wide().reshape(&[columns, blocks]),
    });

    let offsets = zeros.map(|zeros| match zeros.dtype() {
        DType::U8 => narrow(codes_of(zeros, bits), 1, ZERO, blocks).cast(x.dtype()),
        _ => zeros,
    });
    let dequantized = |codes: Value<'g>, spread: &dyn Fn(Value<'g>) -> Value<'g>| {
        (codes.cast(x.dtype()) - offsets.map_or_else(|| middle(x, bits), spread)) * spread(scales)
    };
    let codes = codes_of(bytes, bits);
    let rows = |blocked: Value<'g>| narrow(blocked.flatten(1), 1, ZERO, depth);
    let weights = match groups.map(|groups| narrow(groups, 0, ZERO, depth)) {
        None => rows(dequantized(codes, &|it| it.expand_dims(2))),
        Some(groups) => dequantized(rows(codes), &|it| it.gather(groups, 1)),
    };
    let mut y = x.matmul(weights.transpose(0, 1));
    if groups.is_none() {
        let arguments = Vec::from_iter([x, bytes, scales].into_iter().chain(zeros));
        y = y.standing_for(Composite::QuantizedMatMul(Quantized { bits, may_round }), &arguments);
    }
    Ok(plus(n, y, 5)?.cast(input.dtype()))
}

/// The blocks run on from row to row, and the first code of a byte has its high bits.
fn matmul_by_table<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    n.ignore(&["training_mode"]);
    let ([x, bytes, scales], [columns, depth]) = factors(n)?;
    let table = match n.required_int("quant_type")? {
        0 => [FP4, FP4.map(|number| -number)].concat(),
        1 => NF4.to_vec(),
        other => return Err(unsupported(format!("`quant_type` cannot be {other}"))),
    };
    let pairs = (0..256).flat_map(|byte| [table[byte / 16], table[byte % 16]]).collect();
    let pairs = n.builder.constant(vector(pairs)).reshape(&[256, 2].map(Dim::fixed));
    let numbers = narrow(pairs.gather(bytes, 0).flatten(0), 0, ZERO, columns * depth);
    let block = n.positive("block_size", None)?.into();
    let scales = for_blocks(n, scales.flatten(0), numbers, 0, block)?;
    let weights = in_blocks(numbers, 0, block, |it| Ok(it * scales))?.reshape(&[columns, depth]);
    let weights = if n.flag("transB", true)? { weights.transpose(0, 1) } else { weights };
    Ok(x.wide().matmul(weights).cast(x.dtype()))
}

/// Only what is taken is dequantised. An index out of range takes zeros.
fn gather<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [table, indices, scales] = n.inputs()?;
    let (axis, blocked) = (table.axis(n.int("gather_axis", 0)?)?, n.int("quantize_axis", 1)?);
    let (blocked, len) = (table.axis(blocked)?, table.dim(axis as i64));
    ensure!(indices.dtype().is_integer(), "the indices cannot be {}", indices.dtype());
    let at = along(indices.cast(DType::I64), 0, 1);
    let at = at.lt(size(at, ZERO)).select(at + size(at, len), at);
    let is_inside = at.ge(size(at, ZERO)) & at.lt(size(at, len));
    let at = is_inside.select(at, size(at, ZERO));

    let numbers = taken(n, 0, axis, at)?.cast(scales.wide().dtype());
    let block = match n.int("block_size", 128)? {
        0 => numbers.dim(blocked as i64).max(table.dim(blocked as i64)).max(1),
        _ => n.positive("block_size", Some(128))?.into(),
    };
    let of_blocks = if axis == blocked { at / size(at, block) } else { at };
    let factors = match scales.dim(axis as i64).get() {
        Some(1) => scales.wide(),
        _ => scales.gather(of_blocks, axis as i64).wide(),
    };
    let zeros = match n.optional(3) {
        Some(_) => narrow(taken(n, 3, axis, of_blocks)?, -1, ZERO, factors.dim(-1).max(ONE)),
        None if n.operand(0)?.narrow.is_some() => filled(factors, 0.0, &factors.dims()),
        None => middle(factors, bits(n)?).broadcast_to(&factors.dims()),
    };
    let zeros = zeros.cast(factors.dtype());
    let rows = if axis == blocked {
        shaped_as((numbers - zeros) * factors, numbers)
    } else {
        let [zeros, factors] =
            [zeros, factors].map(|it| for_blocks(n, it, numbers, blocked, block));
        in_blocks(numbers, blocked, block, |numbers| Ok((numbers - zeros?) * factors?))?
    };
    let rows = along(is_inside, axis, table.rank()).select(rows, rows.scalar_like(0.0));
    let mut shape: Vec<Dim> = (0..table.rank() as i64).map(|axis| rows.dim(axis)).collect();
    shape.splice(axis..=axis, indices.dims());
    Ok(rows.reshape(&shape).cast(scales.dtype()))
}

/// The numbers at some positions of an input, which is of a narrow type or of bytes full of codes.
fn taken<'g>(n: &Node<'_, 'g>, input: usize, axis: usize, at: Value<'g>) -> Outcome<Value<'g>> {
    let operand = n.operand(input)?;
    let (x, is_last) = (operand.value, axis + 1 >= operand.value.rank());
    let Some(of) = operand.narrow else {
        ensure!(x.dtype() == DType::U8, "input {input} cannot be {}", x.dtype());
        ensure!(!is_last || bits(n)? == 8, "codes that share a byte cannot be gathered apart");
        return Ok(codes_of(x.gather(at, axis as i64), bits(n)?));
    };
    n.ignore(&["bits"]);
    let (per_byte, mut shape) = (i64::from(8 / of.bits), x.dims());
    let has_whole_rows = !is_last && x.dim(-1).get().is_some_and(|len| len % per_byte == 0);
    Ok(match operand.bytes.filter(|_| has_whole_rows) {
        Some(bytes) => {
            shape[x.rank() - 1] = x.dim(-1) / per_byte;
            numbers_of(bytes.reshape(&shape).gather(at, axis as i64), of)
        }
        None => x.gather(at, axis as i64),
    })
}
