//! Gradients from every target, held against finite differences of the evaluator in `f64`.

use crate::{
    harness::{Case, cumsum, dims, floats, shape_of, sliding, tensor},
    sessions::setups,
};
use ndarray::array;
use tilewright::{DataFlow, Error, Inputs, Session};
use tilewright_ir::{
    Bindings, Builder, DType, Dim, Graph, HostTensor, Value, evaluate,
    primitive::{Extreme, Padding, ReduceOp},
    rules::{Cut, Sight},
};

const REDUCTIONS: [ReduceOp; 4] = [ReduceOp::Sum, ReduceOp::Prod, ReduceOp::Max, ReduceOp::Min];

impl Case {
    fn uniform(&self, shape: &[usize], low: f64, high: f64) -> HostTensor {
        tensor(DType::F64, shape, || low + (high - low) * self.random.borrow_mut().f64())
    }

    /// An input within 0.9 of zero, without ties.
    fn x(&self, shape: &[usize]) -> Value<'_> {
        self.given(self.uniform(shape, -0.9, 0.9))
    }

    fn labels(&self, shape: &[usize], classes: i32) -> Value<'_> {
        self.given(tensor(DType::I64, shape, || self.random.borrow_mut().i32(0..classes).into()))
    }

    fn positive(&self, shape: &[usize]) -> Value<'_> {
        self.given(self.uniform(shape, 1.1, 2.0))
    }
}

/// The gradients of the output `loss` with respect to some inputs, from each target.
pub fn gradients(graph: &Graph, inputs: &Inputs, names: &[&str]) -> Vec<Vec<Vec<f64>>> {
    let anchors: Vec<String> = names.iter().map(|name| format!("{name}.grad")).collect();
    let one_batch = inputs.iter().map(|(name, values)| {
        let (shape, bytes) = ([&[1], values.shape()].concat(), values.as_bytes().to_vec());
        (name, HostTensor::from_bytes(values.dtype(), shape, bytes).unwrap())
    });
    let one_batch: Inputs = one_batch.collect();
    let found = setups(graph).map(|setup| {
        let setup =
            setup.differentiate("loss").data_flow(DataFlow::from_names(1, &anchors).unwrap());
        let outputs = setup.build().unwrap().run(&one_batch).unwrap();
        let gradient = |(name, anchor): (&&str, &String)| {
            let gradient = outputs.get(anchor).unwrap();
            assert_eq!(gradient.shape(), one_batch.get(name).unwrap().shape());
            floats(gradient)
        };
        names.iter().zip(&anchors).map(gradient).collect()
    });
    found.into()
}

/// Checks the gradient of a random weighted sum of the result, for every element of every input.
#[track_caller]
fn check(what: &str, build: impl FnOnce(&Case) -> Value) {
    const STEP: f64 = 1e-6;
    let case = Case::new(7);
    let y = build(&case);
    let weights = case.builder.constant(case.uniform(&shape_of(y), 0.5, 1.5));
    case.builder.output("loss", (y * weights).sum(&Vec::from_iter(0..y.rank() as i64), false));
    let (graph, inputs) = case.finish();
    let valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
    let varied: Vec<_> = inputs.iter().filter(|(_, values)| values.dtype().is_float()).collect();
    let found = gradients(&graph, &inputs, &varied.iter().map(|it| it.0).collect::<Vec<_>>());

    for (position, (name, values)) in varied.into_iter().enumerate() {
        for index in 0..values.len() {
            let loss = |change: f64| {
                let mut numbers = floats(values);
                numbers[index] += change;
                let moved = HostTensor::from_vec(values.shape(), numbers).unwrap();
                let inputs = inputs.clone().with(name, moved);
                floats(&evaluate(&valid, |name| inputs.get(name).cloned()).unwrap()[0])[0]
            };
            let expected = (loss(STEP) - loss(-STEP)) / (2.0 * STEP);
            for found in found.iter().map(|of_target| of_target[position][index]) {
                let is_close = (found - expected).abs() <= 1e-6 * (1.0 + expected.abs());
                assert!(is_close, "{what}: {name}[{index}] has {found}, not {expected}");
            }
        }
    }
}

macro_rules! check_methods {
    ($input:ident: $($method:ident)*) => {
        $(check(stringify!($method), |c| c.$input(&[2, 3]).$method());)*
    };
}

#[test]
fn functions_of_one_element() {
    check_methods!(x: abs sign relu floor ceil round exp expm1 log1p sin cos tan asin acos atan sinh
        cosh tanh asinh atanh erf sigmoid gelu gelu_tanh square silu softplus mish hard_swish);
    check_methods!(positive: sqrt log acosh recip rsqrt);
    check("neg", |c| -c.x(&[3]));
    check("cast", |c| (c.positive(&[3]).cast(DType::I32).cast(DType::F64)) * c.x(&[3]));
}

#[test]
fn functions_of_two_elements_broadcast() {
    let shapes: [[&[usize]; 2]; 4] =
        [[&[2, 3], &[2, 3]], [&[2, 1, 3], &[4, 1]], [&[], &[2, 2]], [&[1, 3], &[]]];
    for [a, b] in shapes {
        check("add", |c| c.x(a) + c.x(b));
        check("sub", |c| c.x(a) - c.x(b));
        check("mul", |c| c.x(a) * c.x(b));
        check("div", |c| c.x(a) / c.positive(b));
        check("rem", |c| c.positive(a) % c.x(b));
        check("pow", |c| c.positive(a).pow(c.x(b)));
        check("maximum", |c| c.x(a).maximum(c.x(b)));
        check("minimum", |c| c.x(a).minimum(c.x(b)));
        check("select", |c| c.input(DType::Bool, &[2, 1, 1, 1]).select(c.x(a), c.x(b)));
    }
    check("powers of zero", |c| {
        c.given(array![0.0_f64, -1.5, 0.0].into())
            .pow(c.builder.constant(array![0.0_f64, 3.0, 2.0]))
    });
    check("zero to a power", |c| c.builder.constant(0.0).pow(c.positive(&[2])));
}

#[test]
fn a_table_that_is_gathered_and_multiplied() {
    check("tied", |c| {
        let table = c.x(&[4, 3]);
        let rows = table.gather(c.indices(&[2, 3], 4), 0) + table.gather(c.indices(&[3], 4), 0);
        rows.matmul(table.transpose(0, 1))
    });
}

#[test]
fn rearrangements() {
    let range = |start: i64, end: i64, step: i64| Cut::Range {
        start: Some(start.into()),
        end: Some(end.into()),
        inclusive: false,
        step: step.into(),
    };
    check("reshape", |c| c.x(&[2, 6]).reshape(&dims(&[3, 4])));
    check("permute", |c| c.x(&[2, 3, 4]).permute(&[1, 2, 0]));
    check("broadcast", |c| c.x(&[3, 1]).broadcast_to(&dims(&[2, 3, 4])));
    check("slice", |c| c.x(&[7, 6]).slice(&[range(1, 7, 2), range(0, 5, -3)]));
    check("index", |c| c.x(&[3, 4]).slice(&[Cut::Index(1.into()), Cut::every(-1)]));
    check("concat", |c| {
        let twice = c.x(&[2, 2]);
        c.builder.concat(&[twice, c.x(&[2, 0]), c.x(&[2, 3]), twice], 1)
    });
    let padding = |before: i64, after, between| Padding { before, after, between }.map(Dim::from);
    check("pad", |c| c.x(&[2, 3]).pad(&[padding(1, 0, 2), padding(0, 2, 1)], c.x(&[])));
    check("pad of nothing", |c| c.x(&[0]).pad(&[padding(1, 2, 0)], c.x(&[])));
    check("unused", |c| [c.x(&[2]), c.x(&[3])][0]);
}

#[test]
fn reductions_and_normalisations() {
    for axes in [&[1][..], &[0, 2], &[0, 1, 2]] {
        check("sum", |c| c.x(&[2, 3, 2]).sum(axes, false));
        check("prod", |c| c.positive(&[2, 3, 2]).prod(axes, true));
        check("max", |c| c.x(&[2, 3, 2]).max(axes, false));
        check("min", |c| c.x(&[2, 3, 2]).min(axes, true));
        check("var", |c| c.x(&[2, 3, 2]).var(axes, false));
    }
    check("prod with zeros", |c| {
        c.given(array![[2.0_f64, 0.0, 3.0], [0.0, 5.0, 0.0]].into()).prod(&[1], false)
    });
    for axis in [0, 1] {
        check("cumsum", |c| cumsum(c.x(&[3, 4]), axis));
        check("softmax", |c| c.x(&[3, 4]).softmax(axis));
        check("log_softmax", |c| c.x(&[3, 4]).log_softmax(axis));
        check("top_k", |c| c.x(&[3, 4]).top_k(2.into(), axis, Extreme::Max).0);
    }
    check("layer_norm", |c| c.x(&[2, 2, 5]).layer_norm(c.x(&[5]), c.x(&[5]), 1e-3));
    check("group_norm", |c| c.x(&[2, 4, 3]).group_norm(c.x(&[4]), c.x(&[4]), 2.into(), 1e-3));
    check("cross_entropy", |c| c.x(&[2, 3, 4]).cross_entropy(c.labels(&[2, 3], 4)));
    check("smoothed", |c| c.x(&[2, 3, 4]).cross_entropy_with(c.labels(&[2, 3], 4), 1, 0.25));
    check("mean_squared_error", |c| c.x(&[2, 3]).mean_squared_error(c.x(&[2, 3])));
}

#[test]
fn matrix_products_broadcast() {
    let shapes: [[&[usize]; 2]; 7] = [
        [&[2, 3], &[3, 4]],
        [&[2, 2, 3], &[3, 2]],
        [&[2, 3], &[2, 3, 2]],
        [&[2, 1, 2, 3], &[3, 3, 2]],
        [&[2, 3], &[1, 1, 3, 2]],
        [&[3], &[3, 2]],
        [&[2, 3], &[3]],
    ];
    for [a, b] in shapes {
        check("matmul", |c| c.x(a).matmul(c.x(b)));
    }
    check("attention", |c| c.x(&[2, 3, 2]).attention(c.x(&[2, 4, 2]), c.x(&[2, 4, 3]), None));
}

#[test]
fn convolutions_are_strided_dilated_padded_and_grouped() {
    let conv = |x: &[usize], weight: &[usize], axes: &[[i64; 4]], groups: i64| {
        let what = format!("conv of {x:?} by {weight:?} with {axes:?}");
        check(&what, |c| c.x(x).conv(c.x(weight), &sliding(axes), groups.into()));
    };
    conv(&[2, 2, 3, 3], &[2, 2, 3, 3], &[[1, 1, 1, 1]; 2], 1);
    conv(&[2, 4, 4, 3], &[6, 2, 3, 2], &[[2, 1, 1, 1], [1, 2, 0, 1]], 2);
    conv(&[1, 3, 4, 4], &[3, 1, 2, 2], &[[2, 1, 0, 0], [3, 1, 0, 0]], 3);
    conv(&[1, 2, 3, 2, 3], &[2, 1, 2, 1, 2], &[[2, 1, 1, 0], [1, 1, 0, 0], [1, 2, 0, 1]], 2);
    // Every way in which windows can miss the ends of the input, or meet only padding.
    for [stride, dilation] in [[1, 1], [2, 1], [3, 2], [4, 1]] {
        for [before, after] in [[0, 0], [0, 1], [4, 0], [3, 5]] {
            conv(&[2, 1, 5], &[1, 1, 2], &[[stride, dilation, before, after]], 1);
        }
    }
    check("conv_transpose", |c| {
        let sliding = sliding(&[[2, 1, 1, 0]]);
        c.x(&[2, 2, 3]).conv_transpose(c.x(&[2, 2, 3]), &sliding, &[1.into()], 2.into())
    });
}

#[test]
fn pooling_windows_abut_overlap_or_leave_gaps() {
    for op in REDUCTIONS {
        let pool = |x: &[usize], size: &[usize], axes: &[[i64; 4]]| {
            let what = format!("{op:?} pool of {x:?} by {size:?} with {axes:?}");
            check(&what, |c| c.x(x).pool(op, &dims(size), &sliding(axes)));
        };
        pool(&[2, 2, 4, 5], &[2, 2], &[[2, 1, 0, 0]; 2]);
        pool(&[1, 2, 5, 4], &[3, 3], &[[2, 1, 1, 1], [3, 1, 1, 1]]);
        pool(&[2, 1, 9], &[2], &[[4, 2, 0, 0]]);
        pool(&[1, 1, 3, 3, 3], &[2, 3, 2], &[[1, 1, 0, 1], [1, 1, 0, 0], [1, 2, 1, 1]]);
    }
}

#[test]
fn gathers_and_scatters_meet_an_index_twice() {
    for axis in [0, 1] {
        check("gather", |c| c.x(&[3, 3]).gather(c.indices(&[2, 4], 3), axis));
        check("gather of one", |c| c.x(&[3, 3]).gather(c.indices(&[], 3), axis));
        let many: &[usize] = if axis == 0 { &[5, 3] } else { &[3, 5] };
        check("gather_elements", |c| c.x(&[3, 3]).gather_elements(c.indices(many, 3), axis));
        for op in REDUCTIONS.map(Some).into_iter().chain([None]) {
            let what = format!("scatter by {op:?}");
            check(&what, |c| c.x(&[3, 3]).scatter(c.indices(many, 3), c.x(many), axis, op));
        }
    }
}

#[track_caller]
fn assert_gradient<T: tilewright_ir::Element>(x: &[T], loss: fn(Value) -> Value, expected: &[f64]) {
    let builder = Builder::new();
    let y = loss(builder.input("x", T::DTYPE, &dims(&[x.len()])));
    builder.output("loss", y.sum(&Vec::from_iter(0..y.rank() as i64), false));
    let inputs = Inputs::new().with("x", ndarray::aview1(x));
    for found in gradients(&builder.finish(), &inputs, &["x"]) {
        assert_eq!(found[0], expected);
    }
}

#[test]
fn stop_gradient_cuts_one_path_and_casts_pass_the_gradient_on() {
    assert_gradient(&[2.0, 3.0], |x| x * x.stop_gradient(), &[2.0, 3.0]);
    assert_gradient(&[2.0], |x| x.stop_gradient().square(), &[0.0]);
    assert_gradient(&[2.0_f32, 3.0], |x| x.cast(DType::F16).square(), &[4.0, 6.0]);
    assert_gradient(&[half::f16::from_f32(300.0)], |x| x.gelu_tanh(), &[1.0]);
}

#[test]
fn ties_go_as_in_pytorch() {
    let x = [1.0, 3.0, 3.0, 0.0];
    assert_gradient(&x, |x| x.max(&[0], false), &[0.0, 0.5, 0.5, 0.0]);
    assert_gradient(&x, |x| x.maximum(x.scalar_like(1.0)), &[0.5, 1.0, 1.0, 0.0]);
    assert_gradient(&x, |x| x.relu(), &[1.0, 1.0, 1.0, 0.0]);
    let pooled: fn(Value) -> Value = |x| {
        x.reshape(&dims(&[1, 1, 4])).pool(ReduceOp::Max, &dims(&[4]), &sliding(&[[1, 1, 0, 0]]))
    };
    assert_gradient(&x, pooled, &[0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn the_backward_pass_points_at_the_forward_line() {
    let builder = Builder::new();
    let table = builder.input("table", DType::F32, &dims(&[3]));
    let (found, line) = (table.gather(builder.input("id", DType::I64, &[]), 0), line!());
    builder.output("loss", found.label("lookup"));
    // Only the gradient is wanted, so the forward gather does not run.
    let flow = DataFlow::from_names(1, ["table.grad"]).unwrap();
    let setup = Session::builder(&builder.finish()).differentiate("loss").data_flow(flow);
    let inputs = Inputs::new().with("table", array![[0.0_f32, 0.0, 0.0]]).with("id", array![3_i64]);
    let Err(Error::Batch { cause, .. }) = setup.build().unwrap().run(inputs) else {
        panic!("3 is out of range");
    };
    let operator = format!("gradient of gather `lookup` at {}:{line}", file!());
    let expected = format!("{operator}: index 3 is out of range for an axis of length 3");
    assert_eq!(cause.to_string(), expected);
}

#[test]
fn a_tensor_with_many_readers_sums_their_gradients() {
    let chain: fn(Value) -> Value = |x| (0..100).fold(x, |y, _| y.flip(0) + x);
    assert_gradient(&[1.0, 0.0], chain, &[101.0; 2]);
}

#[test]
fn editing_patterns_and_grouped_heads() {
    check("split_with_sizes", |c| c.x(&[2, 4]).split_with_sizes(&dims(&[1, 3]), 1)[1]);
    check("repeat_interleave", |c| c.x(&[2, 3]).repeat_interleave(2.into(), 0));
    check("roll", |c| c.x(&[2, 3]).roll(&dims(&[1, 2]), &[0, 1]));
    check("masked_fill", |c| c.x(&[2, 3]).masked_fill(c.input(DType::Bool, &[3]), c.x(&[])));
    check("slice_assign", |c| {
        c.x(&[2, 5]).slice_assign(&[Cut::Index((-1).into()), Cut::every(-2)], c.x(&[3]))
    });
    check("rearrange", |c| c.x(&[2, 6]).rearrange("t (h d) -> h (d t)", &[("h", 2.into())]));
    check("einsum", |c| c.builder.einsum("ii,ij->j", &[c.x(&[2, 2]), c.x(&[2, 3])]));
    for sight in [Sight::All, Sight::Causal] {
        check("grouped_attention", |c| {
            let sources = [c.x(&[2, 3, 2]), c.x(&[2, 3, 1])];
            c.x(&[4, 2, 2]).grouped_attention(sources, Some(c.x(&[4, 1, 3])), sight)
        });
    }
}
