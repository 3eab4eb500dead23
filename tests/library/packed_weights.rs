//! The host holds a matrix once, in the form that its products read.

use crate::harness::{dims, floats, tensor};
use ndarray::{Array1, Array2, Axis};
use tilewright::{Error, HostTensor, Inputs, Session, SessionBuilder, Target, Weights};
use tilewright_ir::{Builder, DType, Graph};

/// An embedding that is also the output layer, and between them a matrix stored as `[In, Out]`.
fn tied(dtype: DType, [count, width]: [usize; 2]) -> Graph {
    let builder = Builder::new();
    let weight = |name, shape| builder.parameter(name, dtype, &dims(shape), Default::default());
    let shapes = [[count, width], [width, width]];
    let (table, mix) = (weight("table", &shapes[0]), weight("mix", &shapes[1]));
    let ids = builder.input("ids", DType::I64, &[builder.symbol("T")]);
    builder.output("rows", table.gather(ids, 0));
    builder.output("y", table.gather(ids, 0).abs().matmul(mix).matmul(table.transpose(0, 1)));
    builder.finish()
}

fn on_host(graph: &Graph) -> SessionBuilder {
    Session::builder(graph).target(Target::host()).bind_up_to("T", 128)
}

/// Small integers, whose sums are exact.
fn matrix(dtype: DType, shape: [usize; 2], seed: u64) -> HostTensor {
    let mut random = fastrand::Rng::with_seed(seed);
    tensor(dtype, &shape, || random.i8(-1..=1).into())
}

fn array(values: &HostTensor) -> Array2<f64> {
    Array2::from_shape_vec([values.shape()[0], values.shape()[1]], floats(values)).unwrap()
}

fn checkpoint(table: &HostTensor, mix: &HostTensor) -> Weights {
    let graph = tied(table.dtype(), table.shape().try_into().unwrap());
    let setup = on_host(&graph).parameter("table", table).parameter("mix", mix);
    setup.build().unwrap().weights().unwrap()
}

fn ids(ids: impl IntoIterator<Item = i64>) -> Inputs {
    Inputs::new().with("ids", Array1::from_iter(ids))
}

#[track_caller]
fn assert_computes(session: &mut Session, table: &HostTensor, mix: &HostTensor, len: usize) {
    let (table, mix) = (array(table), array(mix));
    let count = table.nrows() as i64;
    let picked =
        Vec::from_iter((0..len as i64).map(|at| (at * 97 + count - 1) % (2 * count) - count));
    let positions = Vec::from_iter(picked.iter().map(|id| id.rem_euclid(count) as usize));
    let (outputs, rows) = (session.run(ids(picked)).unwrap(), table.select(Axis(0), &positions));
    assert_eq!(array(&outputs[0]), rows);
    assert_eq!(array(&outputs[1]), rows.abs().dot(&mix).dot(&table.t()));
}

#[test]
fn a_tied_embedding_is_held_once_at_every_size_and_in_forks() {
    // Both matrices are read in more than one piece.
    let shape @ [count, width] = [1088, 576];
    let (table, mix) = (matrix(DType::BF16, shape, 0), matrix(DType::BF16, [width; 2], 1));
    let setup = on_host(&tied(DType::F32, shape)).weights(checkpoint(&table, &mix));
    let (mut session, bytes) = (setup.build().unwrap(), 4 * (count + width) * width);
    assert_eq!(session.weight_bytes(), bytes);
    for len in [1, 3, 1] {
        assert_computes(&mut session, &table, &mix, len);
        assert_eq!([session.weight_bytes(), session.fork().unwrap().weight_bytes()], [bytes; 2]);
    }
    assert_eq!(session.parameter("table").unwrap(), matrix(DType::F32, shape, 0));
}

#[test]
fn packed_matrices_of_any_type_and_shape_are_gathered_read_and_replaced() {
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        for shape @ [_, width] in [[1, 1], [1, 5], [7, 1], [64, 3], [131, 9]] {
            let [table, other] = [0, 1].map(|seed| matrix(dtype, shape, seed));
            let mix = matrix(dtype, [width; 2], 2);
            let setup = on_host(&tied(dtype, shape)).weights(checkpoint(&table, &mix));
            let mut session = setup.build().unwrap();
            let (mut fork, bytes) = (session.fork().unwrap(), session.weight_bytes());
            fork.set_parameter("table", &other).unwrap();
            assert_eq!(fork.weight_bytes(), bytes);
            for len in [128, 0, 1] {
                assert_computes(&mut session, &table, &mix, len);
                assert_computes(&mut fork, &other, &mix, len);
            }
            assert_eq!([&session, &fork].map(|it| it.parameter("table").unwrap()), [table, other]);
        }
    }
}

#[test]
fn an_index_outside_a_packed_table_is_refused() {
    let mut session = on_host(&tied(DType::F32, [70, 16])).seed(0).build().unwrap();
    // The second panel has room for columns that the table lacks.
    for id in [70, -71] {
        let error = session.run(ids([0, id])).unwrap_err();
        assert!(matches!(error, Error::IndexOutOfRange { index, bound: 70, .. } if index == id));
    }
}

#[test]
fn a_matrix_that_is_read_in_two_ways_has_both_forms() {
    let values = matrix(DType::F32, [64, 64], 0);
    for is_summed in [false, true] {
        let builder = Builder::new();
        let w = builder.parameter("w", DType::F32, &dims(&[64, 64]), Default::default());
        let x = builder.input("x", DType::F32, &dims(&[64, 64]));
        builder.output("y", x.matmul(w) + if is_summed { w } else { x.matmul(w.transpose(0, 1)) });
        let setup = Session::builder(&builder.finish()).target(Target::host());
        let mut session = setup.parameter("w", &values).build().unwrap();
        assert_eq!(session.weight_bytes(), 2 * values.as_bytes().len());
        let (y, w) = (session.run(Inputs::new().with("x", &values)).unwrap(), array(&values));
        assert_eq!(array(&y[0]), w.dot(&w) + if is_summed { w.clone() } else { w.dot(&w.t()) });
    }
}
