//! The edges of shapes, numbers, graphs and threads. `agree` holds each target to the evaluator.

use crate::{
    harness::{Case, agree, cumsum, dims, floats, sliding, tensor},
    sessions::setups,
};
use ndarray::{Array, ArrayView2, ShapeBuilder, array, s};
use std::{sync::Barrier, thread};
use tilewright::{Anchor, DataFlow, Error, Inputs, Session};
use tilewright_ir::{
    Bindings, Builder,
    DType::{self, *},
    HostTensor, Value,
    autodiff::differentiate,
    evaluate_nodes,
    primitive::{Extreme, ReduceOp},
    rules::Cut,
    training::Sgd,
    validate,
};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const FLOATS: [DType; 4] = [F16, BF16, F32, F64];

fn output_all<'g>(case: &'g Case, values: impl IntoIterator<Item = Value<'g>>) {
    values.into_iter().for_each(|value| case.output(value));
}

/// An input that repeats these numbers.
fn cycling<'g>(case: &'g Case, dtype: DType, shape: &[usize], numbers: &[f64]) -> Value<'g> {
    let mut numbers = numbers.iter().copied().cycle();
    case.given(tensor(dtype, shape, || numbers.next().unwrap()))
}

#[test]
fn an_empty_batch_passes_through_every_kind_of_operator() {
    agree(|case| {
        let (x, vector) = (case.input(F32, &[0, 6]), case.parameter(F32, &[6]));
        let (images, none) = (case.input(F32, &[0, 2, 5, 5]), case.input(I64, &[0]));
        let (table, windows) = (case.parameter(F32, &[6, 4]), sliding(&[[1, 1, 1, 1]; 2]));
        let heads = case.input(F32, &[0, 2, 3, 4]);
        output_all(case, [x + vector, x.gelu().cast(I8), x.transpose(0, 1), x.flip(1)]);
        output_all(case, [x.matmul(table), x.softmax(1), x.layer_norm(vector, vector, 1e-5)]);
        output_all(case, [x.argmax(1, false), x.argsort(1, Extreme::Max), cumsum(x, 1)]);
        output_all(
            case,
            [table.gather(none, 0), vector.scatter(none, x.sum(&[1], false), 0, None)],
        );
        case.output(images.conv(case.parameter(F32, &[3, 2, 3, 3]), &windows, 1.into()));
        case.output(images.pool(ReduceOp::Max, &dims(&[3, 3]), &windows));
        case.output(heads.attention(heads, heads, None));
    });
}

#[test]
fn work_along_an_empty_axis_gives_the_identity() {
    for dtype in [F32, F16] {
        agree(|case| {
            let (x, full) = (case.input(dtype, &[5, 0]), case.input(dtype, &[5, 3]));
            output_all(
                case,
                [Value::sum, Value::prod, Value::max, Value::min, Value::mean]
                    .map(|reduce| reduce(x, &[1], false)),
            );
            output_all(case, [x.softmax(1), cumsum(x, 1), x.argsort(1, Extreme::Min)]);
            case.output((x.matmul(case.parameter(dtype, &[0, 3])) + full).relu());
            case.output(case.builder.concat(&[x, full, x], 1));
            case.output(full.slice_axis(1, Cut::range(2.into(), 2.into())));

            let (no_channels, filters) = (&[1, 0, 4], case.parameter(dtype, &[2, 0, 3]));
            let windows = sliding(&[[1, 1, 0, 0]]);
            case.output(case.input(dtype, no_channels).conv(filters, &windows, 1.into()));
            let no_keys = case.input(dtype, &[1, 2, 0, 4]);
            case.output(case.input(dtype, &[1, 2, 3, 4]).attention(no_keys, no_keys, None));
        });
    }
}

#[test]
fn no_index_is_within_an_empty_axis() {
    let case = Case::new(0);
    case.output(case.input(F32, &[0, 3]).gather(case.given(array![0_i64].into()), 0));
    let (graph, inputs) = case.finish();
    for setup in setups(&graph) {
        let outcome = setup.build().unwrap().run(&inputs);
        assert!(matches!(outcome, Err(Error::IndexOutOfRange { bound: 0, .. })), "{outcome:?}");
    }
}

#[test]
fn empty_tensors_are_anchored_trained_and_saved() {
    let builder = Builder::new();
    let x = builder.input("x", F32, &dims(&[0]));
    let empty = builder.parameter("empty", F32, &dims(&[0]), Default::default());
    let w = builder.parameter("w", F32, &[], Default::default());
    builder.output("loss", (x * empty).named("product").sum(&[0], false) + w);
    let anchors = [("x", Anchor::All), ("product", Anchor::Sum), ("empty.grad", Anchor::Final)];
    let file = tempfile::NamedTempFile::new().unwrap();
    for setup in setups(&builder.finish()) {
        let setup = setup.train("loss", Sgd::new(1.0).momentum(0.5)).seed(0);
        let mut session = setup.data_flow(DataFlow::new(2, anchors).unwrap()).build().unwrap();
        let outputs = session.run(Inputs::new().with("x", Array::<f32, _>::zeros((2, 0)))).unwrap();
        let shapes = Vec::from_iter(outputs.iter().map(|(_, values)| values.shape()));
        assert_eq!(shapes, [&[0][..], &[0], &[2, 0]]);

        session.save(file.path()).unwrap();
        let saved = tilewright::Weights::open(file.path()).unwrap();
        assert_eq!(saved.get("empty").unwrap().shape(), [0]);
        assert_eq!(saved.get("w"), Some(&(-2.5_f32).into()));
    }
}

#[test]
fn tensors_of_rank_0() {
    for dtype in [F32, F16, I64] {
        agree(|case| {
            let (a, b) = (case.input(dtype, &[]), case.parameter(dtype, &[]));
            let vector = case.input(dtype, &[70]);
            output_all(case, [a * b, -a, a.lt(b).select(a, b), a.cast(Bool), a.sum(&[], false)]);
            output_all(
                case,
                [a + vector, a.broadcast_to(&dims(&[3, 50])), a.reshape(&dims(&[1, 1]))],
            );
            output_all(case, [vector.max(&[0], false) - a, vector.argmin(0, false)]);
            output_all(
                case,
                [vector.gather(case.indices(&[], 70), 0), case.builder.stack(&[a, b], 0)],
            );
        });
    }
}

#[test]
fn a_fully_masked_softmax_row_is_nan_and_spoils_no_other() {
    for (dtype, len) in [(F32, 3), (F16, 40), (F32, 6000)] {
        agree(|case| {
            let rows = [&[-INF][..], &[-INF, 1.0, 2.0], &[0.5, INF], &[0.0, 1.0, NAN], &[1.0, 2.0]];
            let x = case.builder.stack(&rows.map(|row| cycling(case, dtype, &[len], row)), 0);
            output_all(case, [x.softmax(1), x.log_softmax(1), x.transpose(0, 1).softmax(0)]);
        });
    }

    let builder = Builder::new();
    builder.output("y", builder.input("x", F64, &dims(&[2, 2])).softmax(1));
    for setup in setups(&builder.finish()) {
        let inputs = Inputs::new().with("x", array![[-INF, -INF], [-INF, 3.0]]);
        let y = floats(&setup.build().unwrap().run(inputs).unwrap()[0]);
        assert_eq!(format!("{y:?}"), "[NaN, NaN, 0.0, 1.0]");
    }
}

#[test]
fn nan_and_infinity_in_extremes_and_bounds() {
    for dtype in FLOATS {
        agree(|case| {
            let specials = [NAN, INF, -INF, 0.0, 2.0, -2.0];
            let (a, b) =
                (cycling(case, dtype, &[6, 1], &specials), cycling(case, dtype, &[42], &specials));
            let [low, high] = [-1.0, 1.0].map(|bound| Some(a.scalar_like(bound)));
            output_all(case, [a.maximum(b), a.minimum(b), a.eq(b), a.ne(b), a.le(b)]);
            output_all(case, [b.clip(low, high), b.clip(None, high), b.clamp(Some(a), high)]);
            output_all(case, [b.relu(), b.sign(), b.argsort(0, Extreme::Max)]);

            // Wherever the one NaN of a row is, some tile holds it.
            let one_nan = Vec::from_iter((0..68).map(|at| if at == 0 { NAN } else { -INF }));
            let x = cycling(case, dtype, &[70, 67], &one_nan);
            output_all(case, [x.max(&[1], false), x.min(&[0], false), x.argmin(1, false)]);
            let windows = sliding(&[[2, 1, 1, 1]]);
            case.output(x.expand_dims(0).pool(ReduceOp::Max, &dims(&[3]), &windows));
        });
    }
}

#[test]
fn nan_and_infinity_in_arithmetic() {
    for dtype in FLOATS {
        agree(|case| {
            use Value as V;
            let specials = [NAN, INF, -INF, 0.0, 1.0, -1.0];
            let (a, b) =
                (cycling(case, dtype, &[6, 1], &specials), cycling(case, dtype, &[42], &specials));
            output_all(case, [a + b, a * b, a / b, a % b, a.pow(b), b * b.scalar_like(0.0)]);
            let functions =
                [V::exp, V::expm1, V::log, V::sqrt, V::tanh, V::sigmoid, V::erf, V::sin];
            output_all(case, functions.map(|function| function(b)));
            output_all(case, [b.gelu(), b.gelu_tanh(), b.round(), cumsum(b, 0)]);

            // A product keeps the NaN of `0 * inf`, and so does an activation fused into it.
            let weights = case.parameter(dtype, &[1, 40]);
            output_all(case, [a.matmul(weights), a.matmul(weights).relu()]);
        });
    }
}

#[test]
fn casts_saturate_and_take_nan_to_zero() {
    let numbers = [NAN, INF, -INF, 1e30, -1e30, 70_000.0, 256.0, -129.0, -0.9, 0.9, -0.0];
    for from in FLOATS {
        agree(|case| {
            let x = cycling(case, from, &[37], &numbers);
            output_all(case, DType::ALL.iter().map(|&to| x.cast(to)));
        });
    }

    let builder = Builder::new();
    builder.output("y", builder.input("x", F64, &dims(&[numbers.len()])).cast(I16));
    for setup in setups(&builder.finish()) {
        let outputs =
            setup.build().unwrap().run(Inputs::new().with("x", Array::from_iter(numbers)));
        assert_eq!(outputs.unwrap()[0].to_vec(), Ok(numbers.map(|x| x as i16).to_vec()));
    }
}

#[test]
fn an_output_may_be_an_input_a_constant_or_another_output() {
    for shape in [&[][..], &[0], &[33, 47]] {
        agree(|case| {
            let (x, constant) = (case.input(F32, shape), case.constant(F32, shape));
            let (sum, _unread) = (x + constant, case.input(F32, shape));
            output_all(case, [x, constant, -constant, sum, sum, x, sum.relu(), x.stop_gradient()]);
        });
    }
    agree(|case| case.output(case.constant(I32, &[5])));
    agree(|case| case.output(case.input(Bool, &[5])));
}

#[test]
fn outputs_keep_their_values_through_later_runs() {
    let builder = Builder::new();
    let x = builder.input("x", I32, &dims(&[2]));
    let last = builder.parameter("last", I32, &dims(&[2]), Default::default());
    builder.update(last, x);
    builder.output("x", x);
    builder.output("last", last);
    for setup in setups(&builder.finish()) {
        let mut session = setup.seed(0).build().unwrap();
        let runs = [1, 2, 3].map(|n| session.run(Inputs::new().with("x", array![n, n])).unwrap());
        let firsts = runs.map(|run| [0, 1].map(|output| run[output].to_vec::<i32>().unwrap()[0]));
        assert_eq!(firsts, [[1, 0], [2, 1], [3, 2]]);
    }
}

#[test]
fn arrays_may_have_any_memory_order() {
    let builder = Builder::new();
    let w = builder.parameter("w", I32, &dims(&[3, 4]), Default::default());
    builder.output("y", builder.input("x", I32, &dims(&[3, 4])) * w);
    let number = |(row, column): (usize, usize)| (10 * row + column) as i32;
    let (large, by_columns) =
        (Array::from_shape_fn((8, 8), number), Array::from_shape_fn((3, 4).f(), number));
    let row = large.slice(s![5, ..4]);
    let views: [ArrayView2<i32>; 5] = [
        by_columns.view(),
        large.slice(s![..4, ..3]).reversed_axes(),
        large.slice(s![1..7;2, ..;2]),
        by_columns.slice(s![..;-1, ..;-1]),
        row.broadcast((3, 4)).unwrap(),
    ];
    for setup in setups(&builder.finish()) {
        for view in views {
            let mut session = setup.clone().parameter("w", view).build().unwrap();
            let outputs = session.run(Inputs::new().with("x", view)).unwrap();
            assert_eq!(outputs.array::<i32>("y").unwrap(), (&view * &view).into_dyn());
        }
    }
}

#[test]
fn sessions_that_share_a_graph_and_a_pool_run_at_once() {
    let case = Case::new(3);
    let (x, w) = (case.input(F32, &[40, 64]), case.parameter(F32, &[64, 64]));
    case.builder.update(w, w.transpose(0, 1).tanh());
    case.output(x.matmul(w).softmax(1));
    let (graph, inputs) = case.finish();
    let sessions = || setups(&graph).into_iter().flat_map(|it| [it.clone(), it.threads(2)]);
    let steps = |mut session: Session| [(); 4].map(|()| session.run(&inputs).unwrap());

    let alone = Vec::from_iter(sessions().map(|setup| steps(setup.build().unwrap())));
    let start = &Barrier::new(alone.len());
    let together = thread::scope(|scope| {
        let threads = Vec::from_iter(sessions().map(|setup| {
            let session = setup.build().unwrap();
            scope.spawn(move || {
                start.wait();
                steps(session)
            })
        }));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    assert_eq!(together, alone);
}

/// The stack would not hold even three bytes for each operator.
#[test]
fn a_chain_of_100_000_operators_validates_differentiates_and_drops_without_recursion() {
    const OPERATORS: usize = 100_000;
    let work = || {
        let builder = Builder::new();
        let x = builder.input("x", F64, &[builder.symbol("N")]);
        builder.output("y", (0..OPERATORS).fold(x, |y, _| -y));
        let mut graph = validate(&builder.finish(), &Bindings::new().bind("N", 1)).unwrap();
        let [x, y] = ["x", "y"].map(|name| graph.find(name).unwrap());
        let gradient = differentiate(&mut graph, y, &[x], None).unwrap()[0].node;
        evaluate_nodes(&graph, &[y, gradient], |_| Some(array![3.0].into())).unwrap()
    };
    let found = thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
    assert_eq!(found, [array![3.0], array![1.0]].map(HostTensor::from));
}
