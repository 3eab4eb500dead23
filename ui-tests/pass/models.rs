//! Models as a user writes them, which must pass the check and validate.

use tilewright::prelude::*;

graph!(
    pub struct Lstm<In, H> {
        weight_ih: Tensor![f32, 4 * H, In],
        weight_hh: Tensor![f32, 4 * H, H],
        bias: Tensor![f32, 4 * H],
    }

    pub fn lstm<B, In, H>(
        xs: Tensor![f32, B, steps, In],
        p: Lstm<In, H>,
        steps: usize,
    ) -> (Tensor![f32, B, steps, H], Tensor![f32, B, H]) {
        let (mut h, mut c) = (zeros([B, H]), zeros([B, H]));
        let mut all = zeros([B, 0, H]);
        for t in 0..steps {
            let x = xs.slice(s![.., t]);
            let gates = x.matmul(p.weight_ih.transpose(0, 1))
                + h.matmul(p.weight_hh.transpose(0, 1))
                + p.bias;
            let [i, f, g, o] = gates.split(4, -1);
            c = f.sigmoid() * c + i.sigmoid() * g.tanh();
            h = o.sigmoid() * c.tanh();
            all = concat([all, h.expand_dims(1)], 1);
        }
        (all, c)
    }

    pub struct Double<In, Out> {
        first: nn::Conv2d<In, Out, 3>,
        second: nn::Conv2d<Out, Out, 3>,
    }

    pub struct Unet {
        down1: Double<3, 16>,
        down2: Double<16, 32>,
        up: Tensor![f32, 32, 16, 2, 2],
        merge: Double<32, 16>,
        head: nn::Conv2d<16, 2, 1>,
    }

    fn double<B, In, H, W, Out>(
        x: Tensor![f32, B, In, H, W],
        p: Double<In, Out>,
    ) -> Tensor![f32, B, Out, H, W] {
        nn::conv2d(nn::conv2d(x, p.first, 1, 1).relu(), p.second, 1, 1).relu()
    }

    pub fn unet<B, H, W>(x: Tensor![f32, B, 3, H, W], p: Unet) -> Tensor![f32, B, 2, H, W] {
        let skip = double(x, p.down1);
        let low = double(skip.max_pool2d(2, 2, 0), p.down2);
        let up = low.conv_transpose2d(p.up, 2, 0);
        nn::conv2d(double(concat([skip, up], 1), p.merge), p.head, 1, 0)
    }

    pub struct Llama<D, KV, F> {
        norm1: nn::RmsNorm<D>,
        q: Tensor![f32, D, D],
        k: Tensor![f32, D, KV],
        v: Tensor![f32, D, KV],
        o: Tensor![f32, D, D],
        norm2: nn::RmsNorm<D>,
        gate: Tensor![f32, D, F],
        up: Tensor![f32, D, F],
        down: Tensor![f32, F, D],
    }

    pub fn llama_block<B, T, D, KV, F>(
        x: Tensor![f32, B, T, D],
        p: Llama<D, KV, F>,
        heads: usize,
    ) -> Tensor![f32, B, T, D] {
        let width = D / heads;
        let shared = KV / width;
        let frequency = (arange(width / 2).cast::<f32>() * (-2.0 * 10000.0.log() / width)).exp();
        let angle = arange(T).cast::<f32>().expand_dims(1) * frequency;
        let (cos, sin) = (angle.cos(), angle.sin());
        let h = nn::rms_norm(x, p.norm1, 1e-5);
        let q =
            h.matmul(p.q).reshape([B, T, shared, heads / shared, width]).permute([0, 2, 3, 1, 4]);
        let k = h.matmul(p.k).reshape([B, T, shared, 1, width]).permute([0, 2, 3, 1, 4]);
        let v = h.matmul(p.v).reshape([B, T, shared, 1, width]).permute([0, 2, 3, 1, 4]);
        let mask = ones::<bool>([T, T]).tril(0);
        let mixed = q.rotary(cos, sin).attention(k.rotary(cos, sin), v, mask);
        let x = x + mixed.permute([0, 3, 1, 2, 4]).reshape([B, T, D]).matmul(p.o);
        let h = nn::rms_norm(x, p.norm2, 1e-5);
        x + (h.matmul(p.gate).silu() * h.matmul(p.up)).matmul(p.down)
    }

    pub fn llama<B, T>(
        mut x: Tensor![f32, B, T, 64],
        layers: [Llama<64, 16, 172>; 2],
    ) -> Tensor![f32, B, T, 64] {
        for p in layers {
            x = llama_block(x, p, 8);
        }
        x
    }

    pub struct VitBlock<D> {
        norm: nn::LayerNorm<D>,
        qkv: nn::Linear<D, { 3 * D }>,
        proj: nn::Linear<D, D>,
    }

    pub struct Vit<D, const N: usize> {
        patch: nn::Conv2d<3, D, 16>,
        cls: Tensor![f32, 1, 1, D],
        position: Tensor![f32, 1, 197, D],
        blocks: [VitBlock<D>; N],
        head: nn::Linear<D, 10>,
    }

    pub fn vit<B>(image: Tensor![f32, B, 3, 224, 224], p: Vit<48, 2>) -> Tensor![f32, B, 10] {
        let patches = nn::conv2d(image, p.patch, 16, 0).flatten(2).transpose(1, 2);
        let mut x = concat([p.cls.broadcast_to([B, 1, 48]), patches], 1) + p.position;
        for block in p.blocks {
            let [q, k, v] = nn::linear(nn::layer_norm(x, block.norm, 1e-6), block.qkv).split(3, -1);
            x += nn::linear(nn::attention(q, k, v, 4, None), block.proj);
        }
        nn::linear(x.slice(s![.., 0]), p.head)
    }
);

fn main() {
    let sizes = |names: &[&str]| names.iter().fold(Bindings::new(), |all, &name| all.bind(name, 4));
    lstm::graph(3).check(&sizes(&["B", "In", "H"])).unwrap();
    unet::graph().check(&sizes(&["B", "H", "W"])).unwrap();
    llama::graph().check(&sizes(&["B", "T"])).unwrap();
    vit::graph().check(&sizes(&["B"])).unwrap();
}
