//! Every primitive, exported and imported again. The models stay in the ONNX test layout under
//! `target/tmp/exported`, where `.ci/onnx` gives them to `onnx.checker` and onnxruntime.

use crate::support::*;
use std::{fs, path::Path};
use tilewright_ir::{
    Builder, DType, Dim, Graph, HostTensor, ParameterOptions, Role, Sliding, Sums, Value, Yielded,
    primitive::{Extreme, Padding, Primitive, ReduceOp},
    rules::Cut,
};
use tilewright_onnx::{Error, Model, export, export_to_file, write_tensor};

const REDUCTIONS: [ReduceOp; 4] = [ReduceOp::Sum, ReduceOp::Prod, ReduceOp::Max, ReduceOp::Min];

/// Exports functions of `x: f32[b, 2, 2 * t + 1]`, whose elements lie between -3 and 3.
fn round_trip(name: &str, build: impl for<'g> Fn(Value<'g>) -> Vec<Value<'g>>) {
    let builder = Builder::new();
    let x = builder.input(
        "x",
        DType::F32,
        &[builder.symbol("b"), 2.into(), builder.symbol("t") * 2 + 1],
    );
    for (index, y) in build(x).into_iter().enumerate() {
        builder.output(
            &format!("y{index}"),
            if y.dtype().is_float() { y.cast(DType::F32) } else { y },
        );
    }
    let graph = builder.finish();
    let data_sets = [[1, 2, 5], [3, 2, 7]].map(|shape| {
        let values: Vec<f32> =
            (0..shape.iter().product()).map(|i: usize| (i * 7 % 23) as f32 / 4.0 - 2.75).collect();
        let inputs = vec![("x", tensor(&shape, &values))];
        let expected = try_run(&graph, &inputs).unwrap();
        (inputs, expected)
    });
    let model = check(name, &graph, &data_sets);
    assert_eq!(model.inputs()[0].to_string(), "x: f32[b, 2, 2 * t + 1]");
}

/// Inputs, and the outputs that they must give.
type DataSet = (Vec<(&'static str, HostTensor)>, Vec<HostTensor>);

fn check(name: &str, graph: &Graph, data_sets: &[DataSet]) -> Model {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("exported").join(name);
    fs::create_dir_all(&folder).unwrap();
    export_to_file(folder.join("model.onnx"), graph, |_| None).unwrap();
    let model = Model::open(folder.join("model.onnx")).unwrap();
    let imported = model.graph().unwrap();

    for (set, (inputs, expected)) in data_sets.iter().enumerate() {
        let data = folder.join(format!("test_data_set_{set}"));
        fs::create_dir_all(&data).unwrap();
        for (index, (name, value)) in inputs.iter().enumerate() {
            write_tensor(data.join(format!("input_{index}.pb")), name, value).unwrap();
        }
        let found = try_run(&imported, inputs).unwrap();
        assert_eq!(found.len(), expected.len());
        for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
            assert!(
                is_close(found, expected),
                "{name}, output {index}: {found:?} against {expected:?}"
            );
            write_tensor(data.join(format!("output_{index}.pb")), "y", expected).unwrap();
        }
    }
    model
}

fn is_close(found: &HostTensor, expected: &HostTensor) -> bool {
    let (Ok(a), Ok(b)) = (found.to_vec::<f32>(), expected.to_vec::<f32>()) else {
        return found == expected;
    };
    let close = |(a, b): (&f32, &f32)| {
        a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-5 * b.abs()
    };
    found.shape() == expected.shape() && a.iter().zip(&b).all(close)
}

#[test]
fn functions_of_floats() {
    round_trip("floats", |x| {
        let functions = [
            Value::abs,
            Value::sign,
            Value::relu,
            Value::floor,
            Value::ceil,
            Value::round,
            Value::sqrt,
            Value::exp,
            Value::expm1,
            Value::log,
            Value::log1p,
            Value::sin,
            Value::cos,
            Value::tan,
            Value::asin,
            Value::acos,
            Value::atan,
            Value::sinh,
            Value::cosh,
            Value::tanh,
            Value::asinh,
            Value::acosh,
            Value::atanh,
            Value::erf,
            Value::sigmoid,
            Value::gelu,
            Value::gelu_tanh,
            Value::stop_gradient,
        ];
        let (tiny, row) =
            (x * x.scalar_like(1e-8), x.slice(&[Cut::Index(0.into()), Cut::Index(0.into())]));
        let others =
            [tiny.expm1(), tiny.log1p(), x.softmax(1), x.layer_norm(row, row.abs(), 1e-5), x / row];
        functions.into_iter().map(|apply| apply(x)).chain(others).collect()
    });
}

/// Small whole numbers, which are negative too where the type allows.
fn whole(x: Value, dtype: DType) -> Value {
    x.cast(DType::I64).cast(dtype)
}

#[test]
fn arithmetic_of_every_type() {
    for &dtype in DType::ALL.iter().filter(|&&dtype| dtype != DType::Bool) {
        round_trip(&format!("arithmetic-{dtype}"), |x| {
            let (a, b, two) =
                (whole(x, dtype), whole(x.flip(2), dtype), x.builder().scalar(2.0, dtype));
            let small = whole(x.abs(), dtype);
            let mut all = vec![
                -a,
                a.abs(),
                a.sign(),
                a.relu(),
                a + b,
                a - b,
                a * b,
                a / two,
                a % two,
                small.pow(two),
            ];
            all.extend([
                a.maximum(b),
                a.minimum(b),
                small.apply("cumsum", Primitive::CumSum(2), &[]),
                small.matmul(small.transpose(1, 2)),
            ]);
            all.extend([small.sum(&[0, 2], false), small.prod(&[1], true)]);
            if dtype.is_integer() {
                all.extend([
                    !a,
                    a & b,
                    a | b,
                    a ^ b,
                    a << b,
                    a >> b,
                    a >> (two * two * two * two * two * two),
                ]);
            }
            all
        });
    }
}

#[test]
fn ordering_and_moving_of_every_type() {
    for &dtype in DType::ALL {
        round_trip(&format!("moving-{dtype}"), |x| {
            let (a, b, builder) =
                (whole(x.abs(), dtype), whole(x.flip(2).abs(), dtype), x.builder());
            let (order, none) = (x.argsort(2, Extreme::Max), Dim::fixed(0));
            let gaps = Padding { before: 1.into(), after: x.dim(0), between: x.dim(0) };
            let whole_axis = Padding { before: none, after: none, between: none };
            let mut all =
                vec![a.eq(b), a.ne(b), a.lt(b), a.le(b), a.gt(b), a.ge(b), a.lt(b).select(a, b)];
            all.extend([
                a.max(&[2], false),
                a.min(&[1], true),
                a.argmax(2, false),
                a.argmin(0, true),
                a.argsort(2, Extreme::Min),
            ]);
            all.extend([
                a.flatten(0),
                a.permute(&[2, 0, 1]),
                a.broadcast_to(&[&[2.into()], &a.dims()[..]].concat()),
            ]);
            all.extend([
                builder.concat(&[a, b], 0),
                a.pad(&[whole_axis, whole_axis, gaps], a.scalar_like(1.0)),
            ]);
            all.extend([
                a.gather(order, 2),
                a.gather_elements(order, 2),
                a.scatter(order, b, 2, None),
            ]);
            all
        });
    }
}

#[test]
fn logic_and_combining_scatters() {
    round_trip("logic", |x| {
        let (a, b, halves) = (x.lt(x.flip(2)), x.lt(x.flip(1)), x.abs().cast(DType::I64));
        let scatters = REDUCTIONS.map(|op| x.scatter(halves, x.flip(2), 2, Some(op)));
        [!a, a & b, a | b, a ^ b].into_iter().chain(scatters).collect()
    });
}

#[test]
fn casts_that_saturate() {
    round_trip("saturation", |x| {
        let large = [100.0, 3e4, 3e9].map(|scale| x * x.scalar_like(scale));
        let types = [DType::U8, DType::I8, DType::U16, DType::I16, DType::U32, DType::I32];
        large.into_iter().flat_map(|x| types.map(|dtype| x.cast(dtype))).collect()
    });
}

#[test]
fn slices_and_dimensions() {
    round_trip("slices", |x| {
        let (builder, len, batch) = (x.builder(), x.dim(2), x.dim(0));
        let range = |start, end, inclusive, step| Cut::Range {
            start: Some(start),
            end: Some(end),
            inclusive,
            step,
        };
        let cuts = [
            Cut::Index((-1).into()),
            Cut::Index(batch - 2),
            Cut::every(-2),
            range(1.into(), (-1).into(), true, 2.into()),
            range(1.into(), len - 1, false, (-3).into()),
            range(0.into(), Dim::fixed(0) - batch, true, batch - 2),
            range(3.into(), 1.into(), false, (-1).into()),
        ];
        let sizes = [
            (batch - len) / 3,
            (batch - len) % 3,
            len.min(6),
            len.max(6),
            builder.arange(len).element(3),
        ];
        let mut all: Vec<Value> = cuts.into_iter().map(|cut| x.slice_axis(2, cut)).collect();
        all.extend(sizes.map(|dim| builder.size(dim, DType::I64)));
        all.extend([builder.arange(len * batch), x, builder.constant(1.5_f32)]);
        all
    });
}

#[test]
fn convolutions_and_pools() {
    for dtype in [DType::F32, DType::I32] {
        round_trip(&format!("pools-{dtype}"), |x| {
            let slidings = [sliding(1.into()), sliding(x.dim(0))];
            let pools =
                |sliding| REDUCTIONS.map(|op| whole(x, dtype).pool(op, &[3.into()], sliding));
            slidings.iter().flat_map(pools).collect()
        });
        round_trip(&format!("convolutions-{dtype}"), |x| {
            let options = ParameterOptions {
                default: Some(ramp(&[2, 1, 3]).into()),
                ..ParameterOptions::default()
            };
            let weight =
                x.builder().parameter("w", DType::F32, &[2.into(), 1.into(), 3.into()], options);
            let (a, weight, two) = (whole(x, dtype), weight.cast(dtype), Dim::fixed(2));
            let transposed = a.conv_transpose(weight, &sliding(1.into()), &[1.into()], two);
            vec![
                a.conv(weight, &sliding(1.into()), two),
                a.conv(weight, &sliding(x.dim(0)), two),
                transposed,
            ]
        });
    }
}

#[test]
fn composites_of_products() {
    for dtype in [DType::F16, DType::BF16, DType::F32] {
        round_trip(&format!("composites-{dtype}"), |x| {
            let (a, large) = (x.cast(dtype), (x * x.scalar_like(256.0)).cast(dtype));
            let steps = x.builder().arange(x.dim(2));
            // The first query sees nothing, and the others only the key before their own.
            let seen = (steps.expand_dims(1) - steps).eq(steps.scalar_like(1.0));
            let added = seen.select(a.scalar_like(0.0), a.scalar_like(f64::NEG_INFINITY));
            let rows = large.transpose(1, 2);
            let undilated = Sliding { dilation: vec![1.into()], ..sliding(1.into()) };
            vec![
                rows.attention(rows, rows, Some(seen)),
                rows.attention(rows, rows, Some(added)),
                large.conv_to(Sums::Wide, large, &undilated, 1.into()),
                a.conv_transpose(a.transpose(0, 1), &undilated, &[1.into()], 1.into()),
            ]
        });
    }
}

fn sliding(after: Dim) -> Sliding {
    Sliding { stride: vec![2.into()], padding: vec![(2.into(), after)], dilation: vec![2.into()] }
}

fn total(x: Value) -> Value {
    x.flatten(0).sum(&[0], false)
}

/// True for one data set, and false for the other.
fn is_one_sample(x: Value) -> Value {
    x.builder().size(x.dim(0), DType::F32).lt(total(x.abs()).minimum(x.scalar_like(2.0)))
}

/// Every other element of the last axis, whose length no polynomial gives.
fn thinned(x: Value) -> Value {
    x.slice_axis(-1, Cut::range(0.into(), x.dim(-1).min(6))).slice_axis(-1, Cut::every(2))
}

#[test]
fn branches() {
    round_trip("branches", |x| {
        let (builder, condition) = (x.builder(), is_one_sample(x));
        let mut all = builder.branch(condition, &[x, -x], |is_true, given| {
            let part = thinned(given[0].abs());
            let raised = part + x.scalar_like(1.0).broadcast_to(&part.dims());
            let inner = builder.branch(total(x).gt(x.scalar_like(-1.0)), &[], |is_true, _| {
                vec![if is_true { raised } else { -raised }]
            });
            match is_true {
                true => vec![given[0] * given[1], given[1], inner[0], condition],
                false => vec![given[0], given[0] - given[1], part, builder.constant(true)],
            }
        });
        // Only the branch that is taken can fail.
        let divisor = condition.cast(DType::I64);
        all.extend(builder.branch(condition, &[], |is_true, _| {
            vec![if is_true { divisor / divisor } else { divisor }]
        }));
        all
    });
}

#[test]
fn counted_loops() {
    round_trip("counted-loops", |x| {
        let builder = x.builder();
        let counts = [x.dim(2), x.dim(0) - 1, x.dim(0) - 2, 3.into(), 0.into()];
        let each = counts.map(|count| {
            builder.repeat(count, &[x, -x, thinned(x)], |turn, given| {
                let column = x.read_slice(turn, 1.into(), 2);
                let inner = builder.repeat(x.dim(0), &[given[0]], |row, given| {
                    let row = x.read_slice(row, 1.into(), 0).abs();
                    Yielded { carried: vec![given[0] + row * column], stacked: vec![row] }
                });
                let ones = x.scalar_like(1.0).broadcast_to(&given[2].dims());
                let swapped = vec![given[1], inner.carried[0], given[2] + ones];
                Yielded { carried: swapped, stacked: vec![turn, column, x, inner.stacked[0]] }
            })
        });
        each.into_iter().flat_map(|all| [all.carried, all.stacked].concat()).collect()
    });
}

#[test]
fn loops_that_end_by_data() {
    round_trip("while-loops", |x| {
        let builder = x.builder();
        let each = [1.0, 1000.0].map(|bound| {
            let is_large = |x| total(Value::abs(x)).gt(x.scalar_like(bound));
            builder.repeat_while(is_large(x), &[x, builder.constant(-1_i64)], |turn, given| {
                let next =
                    builder.branch(is_one_sample(given[0]), &given[..1], |is_true, given| {
                        vec![given[0] * x.scalar_like(if is_true { 0.5 } else { -0.25 })]
                    })[0];
                (is_large(next), vec![next, turn])
            })
        });
        each.concat()
    });
}

#[test]
fn slices_at_a_computed_position() {
    for &dtype in DType::ALL {
        round_trip(&format!("positions-{dtype}"), |x| {
            let (a, position) = (whole(x.abs(), dtype), is_one_sample(x).cast(DType::I32));
            let each = [2.into(), x.dim(2) - 1, 0.into()].map(|len| {
                let part = a.flip(2).read_slice(position, len, 2);
                [part, a.write_slice(position, part, 2)]
            });
            let row = a.read_slice(position, 1.into(), 1).flip(2);
            [each.as_flattened(), &[a.write_slice(position, row, 1)]].concat()
        });
    }
}

#[test]
fn labels_of_a_loss() {
    round_trip("labels", |x| vec![x.cross_entropy(x.argmin(2, false))]);
    round_trip("ignored", |x| vec![x.cross_entropy_with(x.argmin(2, false), 0, 0.25)]);
}

#[test]
fn a_position_label_or_id_out_of_range_still_fails() {
    let builds: [for<'g> fn(Value<'g>, Value<'g>) -> Value<'g>; 4] = [
        |x, at| x.read_slice(at, 1.into(), 0),
        |x, at| x.write_slice(at, x.slice(&[Cut::range(0.into(), 1.into())]), 0),
        |x, at| x.cross_entropy(at),
        |x, at| x.gather_within(at),
    ];
    for build in builds {
        let builder = Builder::new();
        let x = builder.input("x", DType::F32, &[3.into()]);
        builder.output("y", build(x, builder.input("at", DType::I64, &[])));
        let model = Model::from_bytes(export(&builder.finish(), |_| None).unwrap()).unwrap();
        let run =
            |at: i64| try_run(&model.graph().unwrap(), &[("x", ramp(&[3])), ("at", at.into())]);
        assert!(run(2).is_ok());
        for at in [-1, 3, i64::MIN, i64::MAX] {
            assert!(run(at).unwrap_err().contains("out of range"), "{at}");
        }
    }
}

#[test]
fn state_is_an_input_and_an_output() {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &[2.into()]);
    let [sum, kept] =
        [("stats.sum", 2.into()), ("kept", builder.symbol("n"))].map(|(name, len)| {
            let options = ParameterOptions { role: Role::State, ..ParameterOptions::default() };
            builder.parameter(name, DType::F32, &[len], options)
        });
    builder.update(sum, sum + x);
    builder.output("y", sum * total(kept));
    let pair = |a: f32, b: f32| tensor(&[2], &[a, b]);
    let inputs = vec![("x", pair(1.0, 2.0)), ("stats.sum", pair(10.0, 20.0)), ("kept", ramp(&[3]))];
    let outputs = vec![pair(30.0, 60.0), pair(11.0, 22.0), ramp(&[3])];
    let model = check("state", &builder.finish(), &[(inputs, outputs)]);
    let outputs: Vec<String> = model.outputs().iter().map(ToString::to_string).collect();
    assert_eq!(outputs, ["y: f32[2]", "next.stats.sum: f32[2]", "next.kept: f32[n]"]);
}

#[test]
fn what_cannot_be_exported_is_named() {
    let cause = |build: for<'g> fn(&'g Builder) -> Value<'g>| {
        let builder = Builder::new();
        builder.output("y", build(&builder));
        match export(&builder.finish(), |name| (name == "given").then(|| ramp(&[3]))) {
            Err(Error::Export { cause, .. }) => cause,
            other => panic!("{other:?}"),
        }
    };
    let missing = cause(|b| {
        ["given", "w"]
            .map(|name| b.parameter(name, DType::F32, &[2.into()], ParameterOptions::default()))[0]
    });
    assert_eq!(
        missing,
        "the parameter given: f32[2] is given as f32[3]\nthe parameter w: f32[2] has no value"
    );
    assert!(cause(|b| b.arange(b.symbol("n"))).contains("determines the symbol `n`"));
    assert!(cause(|b| b.arange(b.symbol("n")).sqrt()).contains("sqrt: takes floats"));
    assert!(cause(|b| -b.input("y", DType::F32, &[])).contains("has the name of an input"));
    let leaked = cause(|b| {
        let (x, mut len) = (b.input("x", DType::F32, &[b.symbol("n")]), Dim::fixed(0));
        b.repeat(2.into(), &[x], |_, carried| {
            len = thinned(carried[0]).dim(0);
            Yielded { carried, stacked: Vec::new() }
        });
        b.arange(len)
    });
    assert!(leaked.contains("in a branch or loop that has ended"), "{leaked}");
}
