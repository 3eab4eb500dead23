//! Composites and layers against PyTorch and numpy. `make_fixture.py` has the same cases.

mod harness;

use harness::{Cases, compare};
use tilewright::{DType, prelude::*};

macro_rules! in_f32_and_f16 {
    ($($test:ident: $family:ident,)*) => {$(
        #[test]
        fn $test() {
            Cases::<f32>::check(stringify!($family), $family);
            Cases::<f16>::check(stringify!($family), $family);
        }
    )*};
}

in_f32_and_f16! {
    activations_match_pytorch: activations,
    reductions_match_pytorch: reductions,
    layouts_match_pytorch_and_numpy: layouts,
    indexing_matches_pytorch: indexing,
    convolutions_match_pytorch: convolutions,
    pooling_matches_pytorch: pooling,
    norms_match_pytorch: norms,
    products_and_attention_match_pytorch: products,
    editing_matches_pytorch: editing,
    patterns_match_pytorch: patterns,
    grouped_and_causal_attention_match_pytorch: heads,
}

#[test]
fn no_step_overflows_an_f16_where_the_result_does_not() {
    Cases::check("overflow", overflow);
}

fn activations<E: Float>(c: &Cases<E>) {
    let [ramp, block] = c.operands(["ramp", "block"]);
    c.case("relu", ramp.relu());
    c.case("sigmoid", ramp.sigmoid());
    c.case("gelu", ramp.gelu());
    c.case("gelu_tanh", ramp.gelu_tanh());
    c.case("silu", ramp.silu());
    c.case("softplus", ramp.softplus());
    c.case("mish", ramp.mish());
    c.case("hard_sigmoid", ramp.hard_sigmoid());
    c.case("hard_swish", ramp.hard_swish());
    c.case("leaky_relu", ramp.leaky_relu(0.2));
    c.case("elu", ramp.elu(1.5));
    c.case("softmax", block.softmax(1));
    c.case("log_softmax", block.log_softmax(-1));
    c.case("square", ramp.square());
    c.case("recip", ramp.recip());
    c.case("rsqrt", ramp.rsqrt());
    c.case("is_nan", ramp.sqrt().is_nan());
    c.case("is_infinite", (-1.0 / ramp).is_infinite());
    c.case("clip", ramp.clip(-1.0, 2.5));
    c.case("crossed clip", ramp.clip(1.0, -1.0));
    c.case("clamp", block.clamp(None, block.slice(s![0, 0])));
    c.case("select", block.gt(block.slice(s![0])).select(block, 9.0));
}

fn reductions<E: Float>(c: &Cases<E>) {
    let [block] = c.operands(["block"]);
    c.case("sum", block.sum([0, 2]));
    c.case("sum of all", block.sum(..));
    c.case("prod", block.prod_keepdims(0));
    c.case("mean", block.mean(1));
    c.case("mean_keepdims", block.mean_keepdims([0, -1]));
    c.case("var", block.var([1, 2]));
    c.case("var_keepdims", block.var_keepdims(0));
    c.case("max", block.max(-1));
    c.case("min", block.min_keepdims([0, 1]));
    c.case("log_sum_exp", block.log_sum_exp([0, 2]));
    c.case("log_sum_exp_keepdims", block.log_sum_exp_keepdims(1));
    c.case("argmax", block.round().argmax(1));
    c.case("argmin", block.round().argmin_keepdims(-1));
    c.case("argsort", block.round().argsort(-1));
    let (values, positions) = block.top_k(3, 1);
    c.case("top_k values", values);
    c.case("top_k positions", positions);
    c.case("cumsum", block.cumsum(1));
    c.case("any", block.gt(1.5).any(1));
    c.case("all", block.lt(1.5).all_keepdims(-1));
}

fn layouts<E: Float>(c: &Cases<E>) {
    let [block, image, volume] = c.operands(["block", "image", "volume"]);
    let (corner, sides) = (block.slice(s![..2, ..2, ..3]), [(0, 0), (1, 0), (9, 2)]);
    c.case("reshape", block.reshape([7, -1]));
    c.case("flatten", block.transpose(0, 2).flatten(1));
    c.case("permute", block.permute([1, 2, 0]));
    c.case("squeeze", block.slice(s![.., 2..3]).squeeze(1).expand_dims(-1));
    c.case("broadcast_to", block.slice(s![0, .., 1..2]).broadcast_to([2, 5, 3]));
    c.case("flip", block.flip(1));
    c.case("tril", block.tril(-1));
    c.case("triu", block.triu(2));
    c.case("tril of all", block.tril(100));
    c.case("pad", block.pad([(0, 0), (0, 2), (1, 0)], -3.0));
    c.case("pad_edge", corner.pad_edge(sides));
    c.case("pad_reflect", corner.pad_reflect(sides));
    c.case("pad_wrap", corner.pad_wrap(sides));
    c.case("tile", block.slice(s![.., ..2, ..3]).tile([2, 1, 3]));
    c.case("split", image.split(2, 1)[1]);
    c.case("concat", c.g.concat([block, block.slice(s![.., ..2]), -block], 1));
    c.case("stack", c.g.stack([block, -block], -2));
    c.case("add_n", c.g.add_n([block, block.slice(s![0]), block.slice(s![0, 0])]));
    c.case("resize_nearest", image.resize_nearest([3, 8]));
    c.case("resize_linear", image.resize_linear([3, 8]));
    c.case("resize_linear 3-D", volume.resize_linear([4, 3, 5]));
    c.case("resize_cubic", image.resize_cubic([9, 3]));
}

fn indexing<E: Float>(c: &Cases<E>) {
    let [block, updates] = c.operands(["block", "updates"]);
    let [rows, picks, distinct] = ["rows", "picks", "distinct"].map(|name| c.indices(name));
    c.case("gather", block.gather(rows.cast::<i8>(), 1));
    c.case("gather_elements", block.gather_elements(picks.cast::<u64>(), 2));
    c.case("scatter", block.scatter(distinct, updates, 2));
    c.case("scatter_add", block.scatter_add(picks.cast::<i32>(), updates, -1));
    c.case("one_hot", picks.slice(s![0]).one_hot(7, 1));
}

fn convolutions<E: Float>(c: &Cases<E>) {
    let [signal, image, volume] = c.operands(["signal", "image", "volume"]);
    let [w1, w2, w3, g1, g2, g3, depthwise] =
        c.operands(["w1", "w2", "w3", "g1", "g2", "g3", "depthwise"]);
    c.case("1-D", signal.conv1d(w1, 2, 1));
    c.case("2-D", image.conv2d(w2, [2, 1], [1, 2]));
    c.case("3-D", volume.conv3d(w3, 2, 1));
    c.case("1-D in full", signal.conv(g1, 3, [(3, 0)], 2, 2));
    c.case("2-D in full", image.conv(g2, [1, 2], [(0, 3), (2, 1)], [3, 2], 2));
    c.case("3-D in full", volume.conv(g3, [1, 3, 1], [(1, 0), (1, 1), (0, 2)], 2, 2));
    c.case("depthwise", image.conv(depthwise, 2, 1, 1, 4));
    c.case("transposed 1-D", signal.conv_transpose1d(g1, 2, 1));
    c.case("transposed 2-D", image.conv_transpose2d(g2, [1, 2], [0, 1]));
    c.case("transposed 3-D", volume.conv_transpose3d(g3, [2, 1, 1], 0));
    c.case("transposed 1-D in full", signal.conv_transpose(g1, 3, 1, 2, 2, 2));
    c.case("transposed 2-D in full", image.conv_transpose(g2, 2, [3, 4], [1, 0], [1, 2], 2));
    c.case("transposed 3-D in full", volume.conv_transpose(g3, 2, [1, 2, 3], 1, 1, 2));
    c.case("transposed, cut unevenly", signal.conv_transpose1d(g1, 2, [(5, 1)]));
}

fn pooling<E: Float>(c: &Cases<E>) {
    let [signal, image, volume] = c.operands(["signal", "image", "volume"]);
    c.case("max 1-D", signal.max_pool1d(3, 2, 1));
    c.case("max 2-D", image.max_pool2d([3, 2], [2, 1], [1, 0]));
    c.case("max 3-D", volume.max_pool3d(2, 2, 1));
    c.case("max, padded unevenly", image.max_pool2d(2, 2, [(0, 1), (0, 1)]));
    c.case("avg 1-D", signal.avg_pool1d(4, 3, 2));
    c.case("avg 2-D", image.avg_pool2d(3, 2, 1));
    c.case("avg 3-D", volume.avg_pool3d([2, 3, 1], [1, 2, 3], 0));
}

fn norms<E: Float>(c: &Cases<E>) {
    let [block, signal, image, volume] = c.operands(["block", "signal", "image", "volume"]);
    let [weight, bias, mean, variance, gain, shift] =
        c.operands(["weight", "bias", "mean", "variance", "gain", "shift"]);
    let features = signal.slice(s![.., .., 0]);
    c.case("layer", block.layer_norm(gain, shift, 0.1));
    c.case("rms", block.rms_norm(gain, 0.1));
    c.case("batch", image.batch_norm(weight, bias, mean, variance, 0.1));
    c.case("batch of rank 2", features.batch_norm(weight, bias, mean, variance, 0.1));
    c.case("group", image.group_norm(weight, bias, 2, 0.1));
    c.case("one group", signal.group_norm(weight, bias, 1, 0.1));
    c.case("instance", volume.instance_norm(weight, bias, 0.1));
}

fn products<E: Float>(c: &Cases<E>) {
    let [ramp, block, q, k, v, added, angles] =
        c.operands(["ramp", "block", "q", "k", "v", "added", "angles"]);
    let [vector, one_q, one_k, one_v] = [block, q, k, v].map(|x| x.slice(s![0, 0]));
    c.case("matmul", block.matmul(v));
    c.case("row", vector.matmul(v));
    c.case("column", block.matmul(vector));
    c.case("dot", ramp.matmul(ramp));
    c.case("attention", q.attention(k, v, None));
    c.case("causal", q.attention(k, v, c.g.ones::<bool>([5, 7]).tril(0)));
    c.case("bool mask", q.attention(k, v, added.gt(-1.0)));
    c.case("added mask", q.attention(k, v, added));
    c.case("shared keys", q.attention(k.slice(s![.., ..1]), v.slice(s![.., ..1]), None));
    c.case("attention of rank 2", one_q.attention(one_k, one_v, None));
    c.case("rotary", q.rotary(angles.cos(), angles.sin()));
    c.case("einsum", c.g.einsum("bhtd,bhsd->hts", [q, k]));
    c.case("einsum of three", c.g.einsum("...td,...sd,...sv->...vt", [q, k, v]));
    c.case("einsum of a diagonal", c.g.einsum("bhsh", [v]));
}

fn editing<E: Float>(c: &Cases<E>) {
    let [block, image] = c.operands(["block", "image"]);
    let (parts, corner) = (block.split_with_sizes([2, 0, 5], -1), block.slice(s![0, ..3, ..2]));
    c.case("first part", parts[0]);
    c.case("empty part", parts[1]);
    c.case("last part", parts[2]);
    c.case("repeat_interleave", block.repeat_interleave(3, 1));
    c.case("roll", block.roll(2, -1));
    c.case("roll of two axes", image.roll([-3, 12], [2, 3]));
    c.case("masked_fill", block.masked_fill(block.slice(s![0]).gt(0.5), f32::NEG_INFINITY));
    c.case("assigned number", block.slice_assign(s![1.., -2], 3.0));
    c.case("assigned steps", block.slice_assign(s![..;2, 1..4, 1..;3], -corner));
    c.case("rpow", block.rpow(3.0));
}

fn patterns<E: Float>(c: &Cases<E>) {
    let [block, signal, image, volume] = c.operands(["block", "signal", "image", "volume"]);
    let (cropped, sizes) = (image.slice(s![.., .., ..6, ..4]), [("p", 3), ("q", 2)]);
    let factors = [s![0], s![1, .., ..1], s![2]].map(|slices| block.slice(slices));
    c.case("heads", signal.rearrange("b (d h) t -> b h t d", [("h", 2)]));
    c.case("patches", cropped.rearrange("b c (h p) (w q) -> b (h w) (p q c)", sizes));
    c.case(
        "pixel shuffle",
        image.rearrange("b (c p q) h w -> b c (h p) (w q)", [("p", 2), ("q", 2)]),
    );
    c.case("any axes", volume.rearrange("1 ... w -> w () (...)", []));
    c.case("scores", nn::einsum("btd,bsd->bts", [block, block]));
    c.case("implicit", nn::einsum("b...a,B...a", [block, block.slice(s![..2])]));
    c.case("broadcast", nn::einsum("ij,ij,kj->ki", factors));
}

fn heads<E: Float>(c: &Cases<E>) {
    let [q, k, v, bias] = c.operands(["queries", "keys", "values", "head bias"]);
    let [one_q, one_k, one_v] = [q, k, v].map(|x| x.slice(s![0, 0]));
    let of_samples = bias.slice(s![..2]).expand_dims(1).gt(-1.0);
    c.case("grouped", q.grouped_attention(k, v, None));
    c.case("mask of each head", q.grouped_attention(k, v, bias));
    c.case("mask of each sample", q.grouped_attention(k, v, of_samples));
    c.case("causal", k.causal_attention(k, v, None));
    c.case("causal, with a cache", q.causal_attention(k, v, None));
    c.case("causal, with a bool mask", q.causal_attention(k, v, bias.gt(-1.0)));
    c.case("causal, with an added mask", q.causal_attention(k, v, bias));
    c.case("causal of rank 2", one_q.causal_attention(one_k, one_v, None));
}

fn overflow(c: &Cases<f16>) {
    let [large, near, wide] = c.operands(["large", "near", "wide"]);
    let [ones, zeros] = [1.0, 0.0].map(|value| move |len: usize| c.g.full::<f16>([len], value));
    let (mean, variance) = (ones(4) * 1024.0, ones(4) / 8192.0);
    c.case("mean", large.mean(-1));
    c.case("var", (large / 32.0).var(-1));
    c.case("avg_pool", large.avg_pool1d(9, 7, 0));
    c.case("softplus", (large.slice(s![0]) - 12288.0).softplus());
    c.case("softmax", near.softmax(-1));
    c.case("log_softmax", near.log_softmax(-1));
    c.case("log_sum_exp", near.log_sum_exp(-1));
    c.case("layer_norm", large.layer_norm(ones(37), zeros(37), 1e-5));
    c.case("rms_norm", large.rms_norm(ones(37), 1e-5));
    c.case("group_norm", large.group_norm(ones(4), zeros(4), 2, 1e-5));
    c.case("batch_norm", near.batch_norm(ones(4), zeros(4), mean, variance, 1e-5));
    c.case("attention", (wide * 2.0).attention(wide, wide, None));
}

graph!(
    struct Layers {
        embedding: nn::Embedding<11, 6>,
        linear: nn::Linear<6, 5>,
        layer_norm: nn::LayerNorm<6>,
        rms_norm: nn::RmsNorm<6>,
        conv: nn::Conv2d<4, 3, 3>,
        batch_norm: nn::BatchNorm<4>,
        group_norm: nn::GroupNorm<4>,
    }

    fn layers(
        ids: Tensor![i64, 2, 5],
        image: Tensor![f32, 2, 4, 7, 5],
        memory: Tensor![f32, 2, 7, 6],
        keep: Tensor![bool, 2, 7],
        p: Layers,
    ) -> (
        Tensor![f32, 2, 5, 5],
        [Tensor![f32, 2, 5, 6]; 2],
        Tensor![f32, 2, 3, 4, 3],
        [Tensor![f32, 2, 4, 7, 5]; 2],
        [Tensor![f32, 2, 5, 6]; 3],
    ) {
        let x = nn::embedding(ids, p.embedding);
        (
            nn::gelu(nn::linear(x, p.linear)),
            [nn::layer_norm(x, p.layer_norm, 0.1), nn::rms_norm(x, p.rms_norm, 0.1)],
            nn::conv2d(image, p.conv, 2, 1),
            [
                nn::batch_norm2d(image, p.batch_norm, 0.1),
                nn::group_norm2d(image, p.group_norm, 2, 0.1),
            ],
            [
                nn::attention(x, memory, -memory, 3, None),
                nn::attention(x, memory, -memory, 3, Some(keep)),
                nn::causal_attention(x, x, -x, 3),
            ],
        )
    }

    fn methods(
        ids: Tensor![i64, 2, 5],
        image: Tensor![f32, 2, 4, 7, 5],
        p: Layers,
    ) -> (
        Tensor![f32, 2, 5, 5],
        [Tensor![f32, 2, 5, 6]; 2],
        Tensor![f32, 2, 3, 4, 3],
        [Tensor![f32, 2, 4, 7, 5]; 3],
    ) {
        let x = p.embedding.forward(ids);
        let linear = nn::LinearNoBias { weight: p.linear.weight };
        let conv = nn::Conv2dNoBias { weight: p.conv.weight };
        (
            p.linear.forward(x) + linear.forward(x),
            [p.layer_norm.forward(x, 0.1), p.rms_norm.forward(x, 0.1)],
            p.conv.forward(image, 2, 1) + conv.forward(image, 2, 1),
            [
                p.batch_norm.forward(image, 0.1),
                p.group_norm.forward(image, 2, 0.1),
                p.batch_norm.forward_training(image, 0.1, 0.5, true),
            ],
        )
    }
);

#[test]
fn forward_matches_pytorchs_modules() {
    compare("methods", &methods::graph(), DType::F32);
}

#[test]
fn layers_load_pytorchs_parameters_and_match_its_modules() {
    compare("layers", &layers::graph(), DType::F32);
}

graph!(
    fn decode<E: Float>(
        all_queries: Tensor![f32, 2, 6, 5, 4],
        all_keys: Tensor![f32, 2, 2, 5, 4],
        all_values: Tensor![f32, 2, 2, 5, 4],
        kept: Tensor![i64, 2],
        frequencies: Tensor![f32, 2],
    ) -> (Tensor![f32, 2, 6, 3, 4], Tensor![f32, 2, 6, 2, 4], Tensor![f32, 2, 1, 2, 2]) {
        // NaN shows if anything past a sequence's length is used.
        let stale = full::<E>([2, 7, 2, 4], f64::NAN);
        let mut cache = nn::KvCache { keys: stale, values: stale, lengths: zeros::<i64>([2]) };
        let step = |first, count| {
            let part = |x| x.slice(s![.., .., first..first + count]).cast::<E>();
            let (cos, sin) = nn::rotary_tables(cache.positions(count), 4, 100.0);
            let turned = |x| part(x).rotary(cos.cast::<E>(), sin.cast::<E>());
            cache.attend(turned(all_queries), turned(all_keys), part(all_values)).cast::<f32>()
        };
        let prompt = step(0, 3);
        cache.truncate(kept);
        let rest = step(3, 2);
        (prompt, rest, nn::rotary_tables_with(cache.positions(2), frequencies).1)
    }
);

#[test]
fn a_cache_with_rotary_tables_matches_pytorch_on_whole_sequences() {
    compare("cache", &decode::graph::<f64>(), DType::F64);
    compare("cache", &decode::graph::<f32>(), DType::F32);
    compare("cache", &decode::graph::<f16>(), DType::F16);
}
