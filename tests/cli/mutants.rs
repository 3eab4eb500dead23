//! Sound models with a few numbers, names or types changed: none may panic, from parsing to running.

use crate::{
    harness::{F32, input, ints, node, subgraph},
    mutator::{mutate, runs},
};

fn seeds() -> Vec<String> {
    let window = [
        "'strides' ints: 2 ints: 1",
        "'pads' ints: 1 ints: 0 ints: 1 ints: 1",
        "'dilations' ints: 1 ints: 2",
    ];
    let pool = [&window[..], &["'kernel_shape' ints: 2 ints: 2", "'ceil_mode' i: 1"]].concat();
    let body = subgraph("i c v", &node("r = Add v x", &[]), "c r v");
    let (sizes, pads) = (ints("s", &[1, 2, 7, 3]), ints("p", &[0, 0, 1, -1, 0, 1, 2, 0]));
    let branch = |side: &str, of: &str| {
        format!("'{side}_branch' {}", subgraph("", &node(&format!("r = Neg {of}"), &[]), "r"))
    };
    let graphs = [
        node("y = Conv x x", &window[..2]),
        node("y = ConvTranspose x w", &window),
        node("z y = MaxPool x", &pool),
        node("y = AveragePool x", &pool),
        sizes + &node("y = Resize x _ _ s", &["'mode' s: 'linear'", "'antialias' i: 1"]),
        pads + &node("y = Pad x p", &["'mode' s: 'reflect'"]),
        ints("a", &[-1]) + &ints("b", &[0]) + &node("y = Slice x a b a a", &[]),
        ints("k", &[2])
            + &node("t i = TopK x k", &["'axis' i: 2"])
            + &node("y = ScatterElements x i t", &["'axis' i: 2"]),
        ints("s", &[0, -1, 5])
            + &node("r = Reshape x s", &[])
            + &node("y = LayerNormalization r r", &[]),
        node("s = Shape x", &["'start' i: 1"])
            + &node("c = ConstantOfShape s", &[])
            + &node("y = MatMul x c", &[]),
        node("a b = Split x", &["'axis' i: 3"])
            + &node("c = Concat b a", &["'axis' i: -1"])
            + &node("y = Softmax c", &[]),
        node("e = Cos x", &[])
            + &node("at = NonZero e", &[])
            + &node("y = Gather x at", &["'axis' i: 2"]),
        node("z i j y = Unique x", &["'axis' i: 2", "'sorted' i: 0"]),
        ints("k", &[1, 2])
            + &node("u = ReduceMax x", &["'keepdims' i: 0"])
            + &node("c = Cast u", &["'to' i: 7"])
            + &node("s = Add c k", &[])
            + &node("e = Expand u s", &[])
            + &node("y = Sin e", &[]),
        ints("s", &[1, -1, 4])
            + &ints("k", &[9])
            + &node("b = Reshape x s", &[])
            + &node("t = Transpose b", &["'perm' ints: 0 ints: 2 ints: 1"])
            + &node("y = NonMaxSuppression b t k", &["'center_point_box' i: 1"]),
        ints("s", &[2, 4])
            + &ints("k", &[0, 1])
            + &node("r = Reshape w s", &[])
            + &node("y = RoiAlign x r k", &["'output_height' i: 2", "'sampling_ratio' i: 2"]),
        ints("k", &[2, 3])
            + &ints("at", &[1])
            + &node("p = SplitToSequence x k", &["'axis' i: 2"])
            + &node("r = RandomNormalLike x", &["'scale' f: 2"])
            + &node("q = SequenceInsert p r at", &[])
            + &node("y = ConcatFromSequence q", &["'axis' i: 2"]),
        node("t = ReduceMax w", &[])
            + &node("y = If t", &[&branch("then", "x"), &branch("else", "w")]),
        ints("m", &[3]) + &node("z y = Loop m _ x", &[&format!("'body' {body}")]),
    ];
    let leaves =
        input("x", F32, &["n", "2", "5", "5"]) + " " + &input("w", F32, &["2", "1", "2", "2"]);
    graphs
        .map(|graph| {
            format!(
                "opset_import {{ version: 19 }} graph {{ {leaves} {graph} output {{ name: 'y' }} }}"
            )
        })
        .into()
}

/// An initializer whose `count` entries of `int32_data` are all 2.
fn twos(name: &str, dtype: u8, dims: &[usize], count: usize) -> String {
    let dims: String = dims.iter().map(|len| format!("dims: {len} ")).collect();
    // A list is one word, which leaves more of the changes to what matters.
    let data = format!("int32_data:[{}] int32_data: 2", vec!["2"; count - 1].join(","));
    format!("initializer {{ name: {name:?} data_type: {dtype} {dims} {data} }} ")
}

/// Fused and quantised models. An operator with a star is of onnxruntime's domain.
fn published_seeds() -> Vec<String> {
    let floats = |name: &str, dims: &[&str]| input(name, F32, dims) + " ";
    let (u8, i32, f8, i4) = (2, 6, 17, 22);
    let heads = ["'num_heads' i: 2", "'unidirectional' i: 1"];
    let grouped =
        ["'num_heads' i: 2", "'kv_num_heads' i: 1", "'do_rotary' i: 1", "'local_window_size' i: 3"];
    let blocks =
        ["'K' i: 4", "'N' i: 2", "'block_size' i: 32", "'bits' i: 4", "'accuracy_level' i: 4"];
    let graphs = [
        floats("w", &["4", "12"])
            + &twos("m", i32, &[2], 2)
            + &floats("p", &["2", "n", "2", "1", "2"])
            + &node("y z = *Attention x w _ m p", &heads),
        floats("p", &["n", "2", "1", "2"])
            + &floats("b", &["12"])
            + &node("y k v = *MultiHeadAttention x x x b _ _ p p", &heads),
        floats("k", &["n", "3", "2"])
            + &floats("p", &["n", "1", "4", "2"])
            + &floats("c", &["9", "1"])
            + &twos("l", i32, &[2], 2)
            + &ints("t", &[3])
            + &node("y z = *GroupQueryAttention x k k p p l t c c", &grouped),
        floats("c", &["9", "1"])
            + &ints("p", &[1])
            + &node(
                "y = *RotaryEmbedding x p c c",
                &["'num_heads' i: 2", "'rotary_embedding_dim' i: 2"],
            ),
        floats("g", &["4"])
            + &floats("e", &["5", "4"])
            + &twos("i", i32, &[2, 3], 6)
            + &node("z m = *EmbedLayerNormalization i i e e e g g i", &[])
            + &node("y _ _ s = *SkipLayerNormalization z x g g g", &["'epsilon' f: 0.1"]),
        twos("w", u8, &[2, 1, 16], 32)
            + &floats("s", &["2"])
            + &twos("z", u8, &[2], 2)
            + &node("y = *MatMulNBits x w s z _ s", &blocks),
        twos("w", u8, &[4], 4)
            + &floats("s", &["1"])
            + &node("y = *MatMulBnb4 x w s", &[&blocks[..3], &["'quant_type' i: 1"]].concat()),
        twos("w", i4, &[3, 4], 6)
            + &floats("s", &["3", "2"])
            + &twos("z", i4, &[3, 2], 3)
            + &ints("i", &[1, -1])
            + &node(
                "y = *GatherBlockQuantized w i s z",
                &["'block_size' i: 2", "'gather_axis' i: 0", "'quantize_axis' i: 1"],
            ),
        floats("s", &["n", "2", "4"])
            + &twos("z", f8, &[2, 2, 4], 16)
            + &node(
                "q = QuantizeLinear x s z",
                &["'block_size' i: 2", "'axis' i: 1", "'saturate' i: 0"],
            )
            + &node("y = DequantizeLinear q s z", &["'block_size' i: 2", "'axis' i: 1"]),
        floats("s", &[])
            + &twos("z", u8, &[], 1)
            + &node("q = QuantizeLinear x s z", &[])
            + &node("c = *QLinearConcat s z q s z q s z", &["'axis' i: 1"])
            + &node(
                "y = *QLinearAveragePool c s z s z",
                &["'kernel_shape' ints: 2", "'channels_last' i: 1"],
            ),
        twos("c", u8, &[2, 3], 6)
            + &ints("k", &[3])
            + &node("p = Pack c", &["'radix' i: 3", "'group_size' i: 5"])
            + &node("y = Unpack p k", &["'bits' i: 2", "'axis' i: 1"]),
    ];
    let imports = "opset_import { version: 29 } opset_import { domain: 'com.microsoft' version:1 }";
    let model = |graph: String| {
        let graph = graph.replace("op_type: \"*", "domain: 'com.microsoft' op_type: \"");
        format!(
            "{imports} graph {{ {} {graph} output {{ name: 'y' }} }}",
            floats("x", &["n", "3", "4"])
        )
    };
    graphs.map(model).into()
}

#[test]
fn no_mutant_panics() {
    let (mut random, mut survivors) = (fastrand::Rng::with_seed(1), 0);
    for seed in seeds().into_iter().chain(published_seeds()) {
        assert!(runs(&seed), "{seed}");
        for _ in 0..100 {
            let mutant = mutate(&seed, &mut random);
            let ran = std::panic::catch_unwind(|| runs(&mutant));
            survivors += usize::from(ran.unwrap_or_else(|_| panic!("{mutant}")));
        }
    }
    assert!(survivors > 100, "only {survivors} mutants run");
}
