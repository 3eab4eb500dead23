//! A `KvCache` under gradients, and in an exported model. The numbers are those of PyTorch's
//! attention over the joined keys and values.

use crate::{harness::floats, sessions::setups};
use tilewright::{
    HostTensor,
    ndarray::{Array, Dimension, IntoDimension},
    prelude::*,
};

graph!(
    fn step(x: Tensor![f32, 1, 2, 2, 2], cache: &mut nn::KvCache<1, 1, 6, 2>) -> Tensor![f32] {
        let (keys, values) = (x.slice(s![.., ..1]), x.slice(s![.., 1..]));
        cache.attend(x, keys, values).square().sum([0, 1, 2, 3])
    }
);

/// `sin(first), sin(first + 1), ...`
fn waves(first: usize, shape: impl IntoDimension) -> HostTensor {
    let shape = shape.into_dimension();
    let values = (first..first + shape.size()).map(|at| (at as f32).sin());
    Array::from_shape_vec(shape, values.collect()).unwrap().into()
}

/// For `x` from 0, and then from 8.
const LOSSES: [f64; 2] = [3.6532, 1.14097];
const GRADIENTS: [[f64; 8]; 2] = [
    [-0.03784, 0.18994, -0.00244, -0.15891, -4.0897, -4.2339, -1.26199, -0.00247],
    [0.17069, 0.08347, -0.43699, -0.77214, -1.07351, 0.4061, 0.49395, 0.56495],
];

#[track_caller]
fn assert_close(found: &HostTensor, expected: &[f64]) {
    let found = floats(found);
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
    assert!(is_close && found.len() == expected.len(), "{found:?}, not {expected:?}");
}

#[test]
fn gradients_reach_the_new_tokens_through_a_cache() {
    let flow = DataFlow::from_names(1, ["output", "x.grad"]).unwrap();
    for setup in setups(&step::graph()) {
        let mut session = setup.differentiate("output").data_flow(flow.clone()).build().unwrap();
        for run in 0..2 {
            let outputs = session.run(Inputs::new().with("x", waves(8 * run, [1, 1, 2, 2, 2])));
            let outputs = outputs.unwrap();
            assert_close(&outputs[0], &[LOSSES[run]]);
            assert_close(&outputs[1], &GRADIENTS[run]);
        }
    }
}

#[cfg(feature = "onnx")]
#[test]
fn an_exported_cache_goes_on_from_its_outputs_until_it_is_full() {
    let bytes = tilewright::onnx::export(&step::graph(), |_| None).unwrap();
    for setup in setups(&tilewright::onnx::Model::from_bytes(bytes).unwrap().graph().unwrap()) {
        let mut session = setup.keep("cache.", "next.cache.").build().unwrap();
        let mut run = |at: usize| session.run(Inputs::new().with("x", waves(8 * at, [1, 2, 2, 2])));
        for (at, loss) in LOSSES.into_iter().enumerate() {
            assert_close(&run(at).unwrap()[0], &[loss]);
        }
        run(2).unwrap();
        assert!(matches!(run(3), Err(tilewright::Error::IndexOutOfRange { .. })));
    }
}
