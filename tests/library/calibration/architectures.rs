//! The graphs that were measured. The models are as an inference compiler gets them:
//! batch norms are folded into their convolutions, and attention is spelt out. They are rounded
//! only where the importer would round their ONNX files.

use crate::harness::{dims, sliding};
use std::cell::Cell;
use tilewright_ir::{
    Builder,
    DType::{self, BF16, F16, F32, I32, I64},
    Graph, Sums, Value,
    primitive::ReduceOp,
    rules::Cut,
};

#[derive(Default)]
struct Layers {
    builder: Builder,
    weights: Cell<usize>,
}

impl Layers {
    fn weight(&self, shape: &[usize]) -> Value<'_> {
        let name = format!("w{}", self.weights.replace(self.weights.get() + 1));
        self.builder.parameter(&name, F16, &dims(shape), Default::default())
    }

    fn linear<'g>(&'g self, x: Value<'g>, from: usize, to: usize) -> Value<'g> {
        x.matmul_to(Sums::Wide, self.weight(&[from, to])) + self.weight(&[to]).wide()
    }

    fn norm<'g>(&'g self, x: Value<'g>, width: usize) -> Value<'g> {
        x.cast(F16).layer_norm(self.weight(&[width]), self.weight(&[width]), 1e-5)
    }

    fn conv<'g>(&'g self, x: Value<'g>, channels: usize, size: usize, stride: i64) -> Value<'g> {
        let filters = self.weight(&[channels, x.dim(1).get().unwrap() as usize, size, size]);
        let windows = sliding(&[[stride, 1, size as i64 / 2, size as i64 / 2]; 2]);
        x.conv_to(Sums::Wide, filters, &windows, 1.into()).add_bias(self.weight(&[channels, 1, 1]))
    }
}

/// Either operand may be a parameter, and is otherwise an input.
pub fn product(dtype: DType, [m, k, n]: [usize; 3], are_parameters: [bool; 2]) -> Graph {
    let builder = Builder::new();
    let operand = |name, shape: [usize; 2], is_parameter| match is_parameter {
        true => builder.parameter(name, dtype, &dims(&shape), Default::default()),
        false => builder.input(name, dtype, &dims(&shape)),
    };
    let (a, b) = (operand("a", [m, k], are_parameters[0]), operand("b", [k, n], are_parameters[1]));
    builder.output("y", a.matmul(b));
    builder.finish()
}

/// Version 1.5, which strides in the 3 x 3 convolutions.
pub fn resnet50(batch: usize) -> Graph {
    let net = Layers::default();
    let image = net.builder.input("image", F16, &dims(&[batch, 3, 224, 224]));
    let stem = net.conv(image, 64, 7, 2).relu();
    let mut x = stem.pool(ReduceOp::Max, &dims(&[3, 3]), &sliding(&[[2, 1, 1, 1]; 2]));
    for (stage, blocks) in [3, 4, 6, 3].into_iter().enumerate() {
        for block in 0..blocks {
            let (width, stride) = (64 << stage, if block == 0 && stage > 0 { 2 } else { 1 });
            let y = net.conv(net.conv(x, width, 1, 1).relu(), width, 3, stride).relu();
            let y = net.conv(y, 4 * width, 1, 1);
            x = (y + if block == 0 { net.conv(x, 4 * width, 1, stride) } else { x }).relu();
        }
    }
    net.builder.output("logits", net.linear(x.mean(&[2, 3], false), 2048, 1000).cast(F16));
    net.builder.finish()
}

/// With heads of 64, and the head for question answering.
pub fn bert(layers: usize, width: usize, batch: usize, tokens: usize) -> Graph {
    let net = Layers::default();
    let [words, mask, segments] = ["words", "mask", "segments"]
        .map(|name| net.builder.input(name, I32, &dims(&[batch, tokens])));
    let scalar = |value| net.builder.scalar(value, F32);
    let bias = ((scalar(1.0) - mask.cast(F32)) * scalar(-1e4)).expand_dims(1).expand_dims(1);
    let embedded = |count, ids| net.weight(&[count, width]).gather(ids, 0).wide();
    let x = embedded(30_522, words) + embedded(2, segments) + net.weight(&[tokens, width]).wide();
    let mut x = net.norm(x, width);
    for _ in 0..layers {
        let heads = dims(&[batch, tokens, width / 64, 64]);
        let [queries, keys, values] = [F32, F16, F16]
            .map(|dtype| net.linear(x, width, width).cast(dtype).reshape(&heads).transpose(1, 2));
        let queries = (queries * scalar(0.125)).cast(F16);
        let scores = queries.matmul_to(Sums::Wide, keys.transpose(2, 3)) + bias;
        let mixed = scores.softmax(3).cast(F16).matmul(values).transpose(1, 2).flatten(2);
        x = net.norm(x.wide() + net.linear(mixed, width, width), width);
        let hidden = net.linear(x, width, 4 * width).cast(F16).gelu();
        x = net.norm(x.wide() + net.linear(hidden, 4 * width, width), width);
    }
    let logits = net.linear(x, width, 2).cast(F16);
    for (at, name) in (0_i64..).zip(["start", "end"]) {
        net.builder.output(name, logits.slice_axis(2, Cut::range(at.into(), (at + 1).into())));
    }
    net.builder.finish()
}

/// One token of a Llama 3 in `bf16`, with 32 heads of queries over 8 of keys, after so many in its cache.
pub fn llama([layers, width, hidden]: [usize; 3], is_tied: bool, cached: usize) -> Graph {
    let (builder, count, head) = (Builder::new(), Cell::new(0), width / 32);
    let weight = |shape: &[usize]| {
        let name = format!("w{}", count.replace(count.get() + 1));
        builder.parameter(&name, BF16, &dims(shape), Default::default())
    };
    let [token, position] = ["token", "position"].map(|name| builder.input(name, I64, &dims(&[1])));
    let mask = builder.input("mask", I64, &dims(&[cached + 1])).cast(F32);
    let bias = (mask.scalar_like(1.0) - mask) * mask.scalar_like(-1e4);
    let [cos, sin] = [(); 2].map(|()| weight(&[cached + 1, head / 2]).gather(position, 0));
    let table = weight(&[128_256, width]);
    let mut x = table.gather(token, 0);
    for layer in 0..layers {
        let y = x.rms_norm(weight(&[width]), 1e-5);
        let heads = |each: usize| {
            y.matmul(weight(&[width, 8 * each * head])).reshape(&dims(&[8, each, head]))
        };
        let queries = heads(4).rotary(cos, sin);
        let [keys, values] =
            [("key", heads(1).rotary(cos, sin)), ("value", heads(1))].map(|(kind, new)| {
                let past =
                    builder.input(&format!("past.{layer}.{kind}"), BF16, &dims(&[8, cached, head]));
                let present = builder.concat(&[past, new], 1);
                builder.output(&format!("present.{layer}.{kind}"), present);
                present
            });
        let queries = queries * queries.scalar_like((head as f64).powf(-0.5));
        let scores = queries.matmul_to(Sums::Wide, keys.transpose(1, 2)) + bias;
        let mixed = scores.softmax(2).cast(BF16).matmul(values).reshape(&dims(&[1, width]));
        x = x + mixed.matmul(weight(&[width, width]));
        let y = x.rms_norm(weight(&[width]), 1e-5);
        let [gate, up] = [(); 2].map(|()| y.matmul(weight(&[width, hidden])));
        x = x + (gate.silu() * up).matmul(weight(&[hidden, width]));
    }
    let head = if is_tied { table.transpose(0, 1) } else { weight(&[width, 128_256]) };
    builder.output("logits", x.rms_norm(weight(&[width]), 1e-5).matmul(head));
    builder.finish()
}
