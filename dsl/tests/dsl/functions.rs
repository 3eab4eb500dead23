use crate::support::{listed, run, run_flat};
use tilewright::{ndarray::array, prelude::*};

const LAYERS: usize = 3;

graph!(
    pub struct Block<D> {
        norm: nn::LayerNorm<D>,
        qkv: Tensor![f32, D, 3 * D],
        proj: Tensor![f32, D, D],
    }

    pub fn block<B, T, D>(
        x: Tensor![f32, B, T, D],
        p: Block<D>,
        heads: usize,
    ) -> Tensor![f32, B, T, D] {
        let qkv = nn::layer_norm(x, p.norm, 1e-5).matmul(p.qkv);
        let qkv = qkv.reshape([B, T, 3 * heads, D / heads]).transpose(1, 2);
        let q = qkv.slice(s![.., 0..heads]);
        let k = qkv.slice(s![.., heads..2 * heads]);
        let v = qkv.slice(s![.., 2 * heads..]);
        let scores = q.matmul(k.transpose(2, 3)) / sqrt(D / heads);
        let mixed = scores.softmax(-1).matmul(v).transpose(1, 2);
        x + mixed.reshape([B, T, -1]).matmul(p.proj)
    }

    pub fn encoder<B, T>(
        mut x: Tensor![f32, B, T, 768],
        blocks: [Block<768>; LAYERS],
    ) -> Tensor![f32, B, T, 768] {
        for p in blocks {
            x = block(x, p, 12);
        }
        x
    }
);

#[test]
fn a_transformer_has_the_inputs_parameters_and_names_that_it_declares() {
    let graph = encoder::graph();
    assert_eq!(listed(graph.inputs()), ["x: f32[B, T, 768]"]);
    assert_eq!(listed(graph.outputs()), ["output: f32[B, T, 768]"]);
    let parameters = listed(graph.parameters());
    assert_eq!(parameters.len(), 4 * LAYERS);
    assert_eq!(parameters[4], "blocks.1.norm.weight: f32[768]");
    let valid =
        tilewright_ir::validate(&graph, &Bindings::new().bind("B", 2).bind("T", 5)).unwrap();
    assert_eq!(valid[valid.find("block.2/scores").unwrap()].shape, [2, 12, 5, 5]);
}

#[test]
fn every_symbol_of_a_generic_layer_can_stay_open() {
    let bindings = Bindings::new().bind("B", 1).bind("T", 3).bind("D", 8);
    let valid = tilewright_ir::validate(&block::graph(2), &bindings).unwrap();
    assert_eq!(valid[valid.find("q").unwrap()].shape, [1, 2, 3, 4]);
}

#[test]
fn scalars_and_dimensions_stand_beside_tensors() {
    const SHIFT: f32 = 0.5;
    graph!(
        fn scale<N>(x: Tensor![f32, N], gain: f64) -> (Tensor![f32, N], Tensor![f32, N]) {
            let mut y = (1.0 - x).relu() * gain + SHIFT;
            y /= sqrt(N);
            (y, -x * (N as f32 / 2.0) + N - 1)
        }
    );
    let outputs =
        run_flat::<f32>(&scale::graph(3.0), &[("x", array![0.0_f32, 1.0, 2.0, -1.0].into())]);
    assert_eq!(outputs, [[1.75, 0.25, 0.25, 3.25], [3.0, 1.0, -1.0, 5.0]]);
}

#[test]
fn leading_axes_serve_every_rank() {
    graph!(
        fn pairs<L, D>(x: Tensor![i64, ..L, D]) -> Tensor![i64, ..L, D / 2] {
            x.reshape([..L, D / 2, 2]).sum(-1)
        }

        fn twice(
            x: Tensor![i64, 4],
            y: Tensor![i64, 2, 1, 2],
        ) -> (Tensor![i64, 2], Tensor![i64, 2, 1, 1]) {
            (pairs(x), pairs(y))
        }
    );
    let given =
        [("x", array![1_i64, 2, 3, 4].into()), ("y", array![[[5_i64, 6]], [[7, 8]]].into())];
    assert_eq!(run_flat::<i64>(&twice::graph(), &given), [[3, 7], [11, 15]]);
}

#[test]
fn one_model_serves_any_depth_and_element_type() {
    graph!(
        struct Chain<D, const N: usize, E: Float = f32> {
            gains: [Tensor![E, D]; N],
        }

        fn chain<D, const N: usize, E: Float>(
            mut x: Tensor![E, D],
            p: Chain<D, N, E>,
        ) -> Tensor![E, D] {
            for i in (0..N).rev() {
                x = x * p.gains[i] + i;
            }
            if is_instance(x, f16) { -x } else { x }
        }
    );
    let half = |value: f32| array![f16::from_f32(value)].into();
    let given = [("x", half(1.0)), ("p.gains.0", half(2.0)), ("p.gains.1", half(3.0))];
    assert_eq!(run_flat::<f16>(&chain::graph::<2, f16>(), &given), [[f16::from_f32(-8.0)]]);
    assert_eq!(listed(chain::graph::<1, f64>().parameters()), ["p.gains.0: f64[D]"]);
}

#[test]
fn a_result_left_open_takes_its_size_from_the_body() {
    graph!(
        fn halve<B, H, W>(x: Tensor![f32, B, 1, H, W]) -> Tensor![f32, B, 1, _, _] {
            x.max_pool2d(2, 2, 0)
        }

        fn quarter<B>(x: Tensor![f32, B, 1, 9, 4]) -> Tensor![f32, B, 2] {
            halve(halve(x)).flatten(1)
        }
    );
    assert_eq!(listed(quarter::graph().outputs()), ["output: f32[B, 2]"]);
}

#[test]
fn conditions_on_constants_pick_a_branch() {
    const WIDTHS: [usize; 3] = [1, 3, 2];
    graph!(
        fn grow(
            x: Tensor![i32, 1],
            negate: bool,
            shift: Option<Tensor![i32, 1]>,
        ) -> Tensor![i32, _] {
            let mut y = x;
            for (i, width) in WIDTHS.iter().enumerate() {
                if width > 1 && i != 2 {
                    y = concat([y, full([width], i)], 0);
                } else if !negate {
                    y *= 10;
                }
            }
            if let Some(shift) = shift { y + shift } else { y }
        }
    );
    let given = [("x", array![2_i32].into()), ("shift", array![5_i32].into())];
    assert_eq!(run_flat::<i32>(&grow::graph(true, true), &given), [[7, 6, 6, 6]]);
    assert_eq!(run_flat::<i32>(&grow::graph(false, false), &given), [[200, 10, 10, 10]]);
}

#[test]
fn comparisons_of_tensors_give_masks() {
    graph!(
        fn band<N>(x: Tensor![f32, N]) -> Tensor![f32, N] {
            select((0.0 < x) & !(x >= 2.0), x, f32::NEG_INFINITY)
        }
    );
    let outputs = run_flat::<f32>(&band::graph(), &[("x", array![0.0_f32, 1.0, 2.0].into())]);
    assert_eq!(outputs, [[f32::NEG_INFINITY, 1.0, f32::NEG_INFINITY]]);
}

mod elsewhere {
    use tilewright::prelude::*;

    const WIDTH: usize = 2;

    graph!(
        pub fn double<B>(x: Tensor![f32, B, WIDTH]) -> Tensor![f32, B, 2 * WIDTH] {
            concat([x, x], 1)
        }
    );
}

#[test]
fn a_callee_keeps_the_constants_of_its_own_module() {
    use elsewhere::double as widen;
    // Neither may be confused with the callee's constant, or with the symbol.
    const WIDTH: usize = 4;
    const B: usize = 7;
    graph!(
        fn caller<B>(x: Tensor![f32, B, 2]) -> Tensor![f32, B, WIDTH] {
            widen(x) + elsewhere::double(x)
        }
    );
    assert!(caller::graph().check(&Bindings::new().bind("B", B)).is_ok());
}

#[test]
fn plain_rust_and_the_macro_call_each_other() {
    fn repeat<'g>(x: Tensor<'g, f32>, times: usize) -> Tensor<'g, f32> {
        x.builder().concat(vec![x; times], 0)
    }
    graph!(
        fn thrice<N>(x: Tensor![f32, N]) -> Tensor![f32, N, 3] {
            let long: Tensor![f32, 3 * N] = escape!(repeat(x, 3).reshape([3 * N]));
            long.reshape([3, N]).transpose(0, 1)
        }
    );
    let g = Builder::new();
    g.output("y", thrice(g.input("x", [2])));
    let y = run::<f32>(&g.finish(), &[("x", array![1.0_f32, 2.0].into())]);
    assert_eq!(y[0], array![[1.0, 1.0, 1.0], [2.0, 2.0, 2.0]].into_dyn());
}

#[test]
fn classes_of_element_types_answer_as_documented() {
    graph!(
        fn classes(x: Tensor![u8, 1]) -> Tensor![bool, 10] {
            constant([
                is_subclass(dtype(x), Uint),
                is_subclass(Bool, Number),
                is_subclass(f16, Float),
                is_instance(5.0, Float),
                dtype(same_type_shape(x, x)) == u8,
                is_subclass(u8, Int),
                is_subclass(Float, f32),
                is_subclass(i32, i64),
                is_instance(x, u16),
                is_instance(true, Int),
            ])
        }
    );
    let answers = run_flat::<bool>(&classes::graph(), &[]);
    assert_eq!(answers, [[true, true, true, true, true, false, false, false, false, false]]);
}

graph!(
    fn total_along(x: Tensor![f32, 2, 3], axis: i64, twice: bool) -> Tensor![f32, _] {
        let total = x.sum(axis);
        escape!(if twice.get() == Some(true) { total * 2.0 } else { total })
    }
);

#[test]
fn plain_arguments_keep_their_declared_types() {
    let g = Builder::new();
    let x = g.constant(&tilewright::ndarray::array![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(total_along(x, -1, true).eval().unwrap().as_slice().unwrap(), [12.0, 30.0]);
    assert_eq!(total_along::graph(-1, false).outputs()[0].to_string(), "output: f32[2]");
    assert_eq!(total_along::graph(0_i64, false).outputs()[0].to_string(), "output: f32[3]");
}
