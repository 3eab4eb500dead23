//! The shapes of real models, without their weights.

use crate::harness::{dims, sliding};
use tilewright_ir::{
    Builder,
    DType::{Bool, F32, I64},
    Graph, Init, ParameterOptions, Value,
    primitive::ReduceOp,
};

struct Layers<'g> {
    builder: &'g Builder,
    count: usize,
}

impl<'g> Layers<'g> {
    fn parameter(&mut self, shape: &[usize], init: Init) -> Value<'g> {
        self.count += 1;
        let options = ParameterOptions { init, ..Default::default() };
        self.builder.parameter(&format!("p{}", self.count), F32, &dims(shape), options)
    }

    fn ones(&mut self, len: usize) -> Value<'g> {
        self.parameter(&[len], Init::Constant(1.0))
    }

    #[track_caller]
    fn linear(&mut self, x: Value<'g>, from: usize, to: usize) -> Value<'g> {
        let weight = self.parameter(&[to, from], Init::Auto);
        x.matmul(weight.transpose(0, 1)) + self.parameter(&[to], Init::Auto)
    }

    fn norm(&mut self, x: Value<'g>, width: usize) -> Value<'g> {
        x.layer_norm(self.ones(width), self.parameter(&[width], Init::Auto), 1e-5)
    }

    fn block(&mut self, x: Value<'g>, mask: Value<'g>, width: usize) -> Value<'g> {
        let split = [x.dim(0), x.dim(1), 12.into(), (width as i64 / 12).into()];
        let [q, k, v] =
            [(); 3].map(|()| self.linear(x, width, width).reshape(&split).transpose(1, 2));
        let mixed = q.attention(k, v, Some(mask)).transpose(1, 2).flatten(2);
        let mixed = self.linear(mixed, width, width);
        let x = self.norm(x + mixed, width);
        let hidden = self.linear(x, width, 4 * width).gelu();
        let hidden = self.linear(hidden, 4 * width, width);
        self.norm(x + hidden, width)
    }

    #[track_caller]
    fn conv(&mut self, x: Value<'g>, channels: usize, size: usize, stride: i64) -> Value<'g> {
        let from = x.dim(1).get().unwrap() as usize;
        let filters = self.parameter(&[channels, from, size, size], Init::Auto);
        let padding = size as i64 / 2;
        let x = x.conv(filters, &sliding(&[[stride, 1, padding, padding]; 2]), 1.into());
        x.batch_norm([(); 4].map(|()| self.ones(channels)), 1e-5)
    }
}

/// Six layers of twelve heads over 128 tokens. `tied` adds logits from the embedding table.
fn transformer(width: usize, vocabulary: usize, tied: bool) -> Graph {
    let builder = Builder::new();
    let mut layers = Layers { builder: &builder, count: 0 };
    let ids = builder.input("ids", I64, &[builder.symbol("B"), 128.into()]);
    let mask = builder.input("mask", Bool, &ids.dims()).expand_dims(1).expand_dims(1);
    let table = layers.parameter(&[vocabulary, width], Init::Auto).named("table");
    let positions =
        layers.parameter(&[512, width], Init::Auto).gather(builder.arange(128.into()), 0);
    let x = layers.norm(table.gather(ids, 0) + positions, width);
    let x = (0..6).fold(x, |x, _| layers.block(x, mask, width));
    builder.output("output", if tied { x.matmul(table.transpose(0, 1)) } else { x });
    builder.finish()
}

pub fn minilm() -> Graph {
    transformer(384, 30522, false)
}

pub fn distilgpt2() -> Graph {
    transformer(768, 50257, true)
}

pub fn resnet50() -> Graph {
    let builder = Builder::new();
    let mut layers = Layers { builder: &builder, count: 0 };
    let image =
        builder.input("image", F32, &[builder.symbol("B"), 3.into(), 224.into(), 224.into()]);
    let stem = layers.conv(image, 64, 7, 2).relu();
    let mut x = stem.pool(ReduceOp::Max, &dims(&[3, 3]), &sliding(&[[2, 1, 1, 1]; 2]));
    for (stage, blocks) in [3, 4, 6, 3].into_iter().enumerate() {
        for block in 0..blocks {
            let (width, stride) = (64 << stage, if block == 0 && stage > 0 { 2 } else { 1 });
            let y = layers.conv(x, width, 1, 1).relu();
            let y = layers.conv(y, width, 3, stride).relu();
            let y = layers.conv(y, 4 * width, 1, 1);
            x = (y + if block == 0 { layers.conv(x, 4 * width, 1, stride) } else { x }).relu();
        }
    }
    builder.output("output", layers.linear(x.mean(&[2, 3], false), 2048, 1000));
    builder.finish()
}
