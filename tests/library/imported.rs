//! ONNX's recurrent layers, random operators and spelled-out functions in sessions.

use crate::{harness::floats, sessions::setups};
use ndarray::Array;
use tilewright::{DataFlow, Graph, Inputs, Partials, Session, Target, onnx::Model};

/// The sum of what an LSTM of one unit gives in both directions, over `t` steps.
fn lstm() -> Graph {
    let text = "opset_import { version: 14 } graph {
        input { name: 'x' type { tensor_type { elem_type: 1 shape {
            dim { dim_param: 't' } dim { dim_value: 1 } dim { dim_value: 1 } } } } }
        initializer { name: 'w' data_type: 1 dims: [2, 4, 1]
            float_data: [-0.3, -0.175, -0.05, 0.075, 0.2, 0.325, 0.45, 0.575] }
        node { op_type: 'LSTM' input: ['x', 'w', 'w'] output: 'y'
            attribute { name: 'direction' s: 'bidirectional' } }
        node { op_type: 'ReduceSum' input: 'y' output: 'loss' }
        output { name: 'loss' } }";
    Model::from_text(text).unwrap().graph().unwrap()
}

fn gradients() -> DataFlow {
    DataFlow::from_names(1, ["loss", "w.grad", "x.grad"]).unwrap()
}

#[test]
fn an_lstm_has_the_gradients_of_pytorch() {
    let expected: [(&str, &[f64]); 3] = [
        ("loss", &[0.40514]),
        (
            "w.grad",
            &[0.045154, 0.028094, -0.01008, 0.067471, 0.457185, 0.263959, -0.06608, 0.291685],
        ),
        ("x.grad", &[0.195756, 0.252974, 0.19535]),
    ];
    let x = Array::from_shape_vec([1, 3, 1, 1], vec![0.5_f32, -1.0, 2.0]).unwrap();
    for setup in setups(&lstm()) {
        let setup = setup.bind("t", 3).differentiate("loss").data_flow(gradients());
        let outputs = setup.build().unwrap().run(Inputs::new().with("x", x.clone())).unwrap();
        for (index, (name, expected)) in expected.into_iter().enumerate() {
            let found = floats(&outputs[index]);
            let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
            assert!(is_close && found.len() == expected.len(), "{name}: {found:?}");
        }
    }
}

#[test]
fn a_longer_lstm_has_the_same_loops_and_linear_cycles_with_its_gradients() {
    let [short, long] = [500, 50_000].map(|steps| {
        let setup = Session::builder(&lstm()).bind("t", steps).differentiate("loss");
        setup.data_flow(gradients()).profile().unwrap()
    });
    // Forwards and backwards, in each direction.
    assert_eq!([short.regions().len(), long.regions().len()], [4, 4]);
    let growth = long.cycles().unwrap().total() as f64 / short.cycles().unwrap().total() as f64;
    assert!((90.0..110.0).contains(&growth), "{growth}");
}

/// PyTorch spells it out before opset 20, with constants of the model's type.
#[test]
fn a_gelu_in_f16_is_the_same_however_it_is_written() {
    let whole = "node { op_type: 'Gelu' input: 'h' output: 'y' }";
    let spelled_out = "
        initializer { name: 'root' data_type: 10 int32_data: 15784 }
        initializer { name: 'one' data_type: 10 int32_data: 15360 }
        initializer { name: 'half' data_type: 10 int32_data: 14336 }
        node { op_type: 'Div' input: ['h', 'root'] output: 'scaled' }
        node { op_type: 'Erf' input: 'scaled' output: 'erf' }
        node { op_type: 'Add' input: ['erf', 'one'] output: 'gate' }
        node { op_type: 'Mul' input: ['h', 'gate'] output: 'twice' }
        node { op_type: 'Mul' input: ['twice', 'half'] output: 'y' }";
    let [whole, spelled_out] = [whole, spelled_out].map(|nodes| {
        let text = format!(
            "opset_import {{ version: 20 }} graph {{
            input {{ name: 'x' type {{ tensor_type {{ elem_type: 10 shape {{
                dim {{ dim_param: 'n' }} dim {{ dim_value: 1 }} }} }} }} }}
            initializer {{ name: 'w' data_type: 10 dims: [1, 1] int32_data: 15360 }}
            node {{ op_type: 'MatMul' input: ['x', 'w'] output: 'h' }}
            {nodes} output {{ name: 'y' }} }}"
        );
        let graph = Model::from_text(&text).unwrap().graph().unwrap();
        let x = Array::from_shape_vec([4, 1], vec![-3.0, -0.5, 1.0, 3.0]).unwrap();
        for setup in setups(&graph) {
            let inputs = Inputs::new().with("x", x.mapv(half::f16::from_f32));
            let found = floats(&setup.bind("n", 4).build().unwrap().run(inputs).unwrap()[0]);
            for (found, expected) in found.iter().zip([-0.0040497, -0.154269, 0.841345, 2.99595]) {
                assert!((found / expected - 1.0).abs() < 1e-3, "{found} is not {expected}");
            }
        }
        let setup = Session::builder(&graph).bind("n", 1 << 22).partials(Partials::F16);
        setup.profile().unwrap().cycles().unwrap().compute() as f64
    });
    assert!((spelled_out / whole - 1.0).abs() < 0.05, "{spelled_out} against {whole}");
}

#[test]
fn random_operators_have_their_distributions_and_follow_the_seed() {
    let text = "opset_import { version: 22 } graph {
        initializer { name: 'logits' data_type: 1 dims: [1, 4] float_data: [0, -inf, 1.0986123, -inf] }
        initializer { name: 'share' data_type: 1 float_data: 0.2 }
        initializer { name: 'training' data_type: 9 int32_data: 1 }
        node { op_type: 'RandomUniform' output: 'uniform' attribute { name: 'shape' ints: 10000 }
            attribute { name: 'low' f: 1 } attribute { name: 'high' f: 4 } }
        node { op_type: 'RandomNormalLike' input: 'uniform' output: 'normal'
            attribute { name: 'mean' f: -3 } attribute { name: 'scale' f: 2 } }
        node { op_type: 'Shape' input: 'normal' output: 'shape' }
        node { op_type: 'Expand' input: ['share', 'shape'] output: 'shares' }
        node { op_type: 'Bernoulli' input: 'shares' output: 'coins' }
        node { op_type: 'Dropout' input: ['shares', 'share', 'training'] output: 'dropped' }
        node { op_type: 'Multinomial' input: 'logits' output: 'classes'
            attribute { name: 'sample_size' i: 10000 } }
        output [{ name: 'uniform' }, { name: 'normal' }, { name: 'coins' }, { name: 'dropped' },
            { name: 'classes' }] }";
    let graph = Model::from_text(text).unwrap().graph().unwrap();
    let [host, chip, ..] = setups(&graph);
    let [outputs, on_chip, other] = [host.clone().seed(1), chip.seed(1), host.seed(2)]
        .map(|setup| setup.build().unwrap().run(Inputs::new()).unwrap());
    assert!(outputs[4] == on_chip[4] && outputs[4] != other[4]);
    let classes = outputs[4].to_vec::<i32>().unwrap();
    assert!(classes.iter().all(|class| [0, 2].contains(class)));
    let drawn = (0..4).map(|at| floats(&outputs[at]));
    let drawn = drawn.chain([classes.into_iter().map(f64::from).collect()]).map(Array::from);
    let moments = [(2.5, 0.75), (-3.0, 4.0), (0.2, 0.16), (0.2, 0.01), (1.5, 0.75_f64)];
    for (drawn, (mean, variance)) in drawn.zip(moments) {
        assert!((drawn.mean().unwrap() - mean).abs() < 0.04 * variance.sqrt(), "{drawn}");
        assert!((drawn.var(0.0) / variance - 1.0).abs() < 0.06, "{drawn}");
    }
}

#[test]
fn weights_of_four_bits_stay_small_and_round_the_input_only_if_the_file_asks() {
    // Each byte has the codes 9 and 6, which are 1 and -2. The second block's scale is not an `f16`.
    let (bytes, scales) = ([0x69; 64 * 32], [1.0, 4097.0].repeat(64));
    let x = Array::from_shape_fn([1, 64], |(_, at)| if at % 32 == 0 { 127.0_f32 } else { 0.25 });
    for (accuracy_level, block_sum) in [(0, 127.0 + 0.25 * (15.0 - 32.0)), (4, 127.0)] {
        let text = format!(
            "opset_import {{ domain: 'com.microsoft' version: 1 }} graph {{
            input {{ name: 'x' type {{ tensor_type {{ elem_type: 1 shape {{
                dim {{ dim_value: 1 }} dim {{ dim_value: 64 }} }} }} }} }}
            initializer {{ name: 'w' data_type: 2 dims: [64, 2, 16] int32_data: {bytes:?} }}
            initializer {{ name: 's' data_type: 1 dims: 128 float_data: {scales:?} }}
            node {{ op_type: 'MatMulNBits' domain: 'com.microsoft' input: ['x', 'w', 's'] output: 'y'
                attribute {{ name: 'K' i: 64 }} attribute {{ name: 'N' i: 64 }}
                attribute {{ name: 'block_size' i: 32 }}
                attribute {{ name: 'accuracy_level' i: {accuracy_level} }} }}
            output {{ name: 'y' }} }}"
        );
        let graph = Model::from_text(&text).unwrap().graph().unwrap();
        let mut session = Session::builder(&graph).target(Target::host()).build().unwrap();
        let outputs = session.run(Inputs::new().with("x", x.clone())).unwrap();
        assert_eq!(floats(&outputs[0]), [block_sum * 4098.0; 64]);
        assert_eq!(session.weight_bytes(), bytes.len() + 4 * scales.len());
        assert!(session.report().memory().resident_bytes() < 4 * 64 * 64);
    }
}
