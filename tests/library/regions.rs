//! Branches and loops that depend on data.

use crate::{
    harness::{Case, dims, floats},
    sessions::setups,
};
use ndarray::{Array1, array};
use tilewright::{DataFlow, Error, Inputs, RegionKind, Session, Sgd, Target};
use tilewright_ir::{Builder, DType, DiagnosticKind, Dim, Graph, Value, Yielded, rules::Cut};

fn exceeds(x: Value, bound: f64) -> Value {
    x.gt(x.scalar_like(bound))
}

/// Halves `x` until no element is above 1, and negates it if the sum is then above 2.
fn shrink() -> Graph {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &dims(&[3]));
    let is_large = |x| exceeds(Value::max(x, &[0], false), 1.0);
    let x = builder.repeat_while(is_large(x), &[x], |_, given| {
        let halved = given[0] * x.scalar_like(0.5);
        (is_large(halved), vec![halved])
    })[0];
    let signed = |is_true, _| vec![if is_true { -x } else { x }];
    builder.output("y", builder.branch(exceeds(x.sum(&[0], false), 2.0), &[], signed)[0]);
    builder.finish()
}

#[test]
fn each_run_takes_its_own_turns_and_branch() {
    for setup in setups(&shrink()) {
        let mut session = setup.build().unwrap();
        for (x, y) in [
            ([8.0_f32, 2.0, 1.0], [1.0, 0.25, 0.125]),
            ([0.5, 0.25, 1.0], [0.5, 0.25, 1.0]),
            ([3.0, 3.0, 3.0], [-0.75; 3]),
        ] {
            let outputs = session.run(Inputs::new().with("x", Array1::from_iter(x))).unwrap();
            assert_eq!(floats(&outputs[0]), y);
        }
    }
}

#[test]
fn an_endless_loop_ends_at_a_limit_that_can_be_moved() {
    let [host, mk2, ..] = setups(&shrink());
    let given = |x: f32| Inputs::new().with("x", array![x, 0.0, 0.0]);
    let error = host.build().unwrap().run(given(f32::INFINITY)).unwrap_err();
    assert!(matches!(error, Error::TooManyTurns { limit: 100_000, .. }), "{error}");
    let mut session = mk2.max_turns(3).build().unwrap();
    assert!(matches!(session.run(given(9.0)), Err(Error::TooManyTurns { limit: 3, .. })));
    assert_eq!(floats(&session.run(given(8.0)).unwrap()[0])[0], 1.0);
}

#[test]
fn only_the_branch_that_is_taken_can_fail() {
    let builder = Builder::new();
    let [divisor, limit] = ["divisor", "limit"].map(|name| builder.input(name, DType::I32, &[]));
    let quotient = builder.branch(divisor.ne(limit), &[], |is_true, _| {
        vec![if is_true { divisor.scalar_like(12.0) / divisor } else { limit }]
    });
    builder.output("y", quotient[0]);
    for setup in setups(&builder.finish()) {
        let mut session = setup.build().unwrap();
        let mut run = |divisor: i32, limit: i32| {
            session.run(Inputs::new().with("divisor", divisor).with("limit", limit))
        };
        assert_eq!([&run(4, 0).unwrap()[0], &run(0, 0).unwrap()[0]], [&3.into(), &0.into()]);
        assert!(matches!(run(0, 1), Err(Error::DivisionByZero { .. })));
    }
}

/// A recurrent layer that skips some of its steps, with a loop inside each. `unrolls` builds the
/// same of plain operators.
fn recurrent(dtype: DType, steps: usize, unrolls: bool) -> (Graph, Inputs) {
    fn repeated<'g>(
        count: usize,
        first: Value<'g>,
        unrolls: bool,
        turn: impl Fn(Value<'g>, Value<'g>) -> Value<'g>,
    ) -> (Value<'g>, Value<'g>) {
        let builder = first.builder();
        if !unrolls {
            let all = builder.repeat(dims(&[count])[0], &[first], |index, given| {
                let next = turn(index, given[0]);
                Yielded { carried: vec![next], stacked: vec![next] }
            });
            return (all.carried[0], all.stacked[0]);
        }
        let mut all = vec![first];
        (0..count).for_each(|index| all.push(turn(builder.constant(index as i64), all[index])));
        (all[count], builder.stack(&all, 0).slice(&[Cut::range(1.into(), dims(&[count + 1])[0])]))
    }

    let case = Case::new(2);
    let x = case.input(dtype, &[steps, 2, 4]).named("x");
    let first = case.input(dtype, &[2, 4]).named("first");
    let w = case.parameter(dtype, &[4, 4]).named("w");
    let (last, all) = repeated(steps, first, unrolls, |step, hidden| {
        let row =
            if unrolls { x.gather(step, 0) } else { x.read_slice(step, 1.into(), 0).squeeze(0) };
        let mixed =
            || repeated(2, hidden, unrolls, |_, it| (it.matmul(w.transpose(0, 1)) + row).tanh()).0;
        let (is_mixed, kept) = (exceeds(row.sum(&[0, 1], false), 0.0), || hidden * row);
        if unrolls {
            return is_mixed.select(mixed(), kept());
        }
        case.builder
            .branch(is_mixed, &[], |is_true, _| vec![if is_true { mixed() } else { kept() }])[0]
    });
    case.builder.output("loss", last.sum(&[0, 1], false) + all.square().sum(&[0, 1, 2], false));
    case.finish()
}

#[test]
fn gradients_through_nested_regions_are_those_of_the_unrolled_graph() {
    let flow = DataFlow::from_names(1, ["loss", "first.grad", "w.grad", "x.grad"]).unwrap();
    for steps in [0, 1, 6] {
        let (unrolled, inputs) = recurrent(DType::F64, steps, true);
        let batch = |(name, values): (&str, &tilewright_ir::HostTensor)| {
            let (shape, bytes) = ([&[1], values.shape()].concat(), values.as_bytes().to_vec());
            (
                name.to_owned(),
                tilewright_ir::HostTensor::from_bytes(values.dtype(), shape, bytes).unwrap(),
            )
        };
        let inputs: Inputs = inputs.iter().map(batch).collect();
        let run = |setup: tilewright::SessionBuilder| {
            setup
                .differentiate("loss")
                .data_flow(flow.clone())
                .build()
                .unwrap()
                .run(&inputs)
                .unwrap()
        };
        let expected = run(Session::builder(&unrolled).target(Target::host()));
        for found in setups(&recurrent(DType::F64, steps, false).0).map(run) {
            for ((name, found), (_, expected)) in found.iter().zip(expected.iter()) {
                let (found, expected) = (floats(found), floats(expected));
                let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-9);
                assert!(is_close, "{name} in {steps} steps: {found:?}, not {expected:?}");
            }
        }
    }
}

#[test]
fn a_longer_loop_has_the_same_steps_and_its_gradient_is_linear() {
    let [short, long] = [500, 50_000].map(|steps| {
        let (graph, _) = recurrent(DType::F32, steps, false);
        let flow = DataFlow::from_names(1, ["x.grad"]).unwrap();
        Session::builder(&graph).differentiate("loss").data_flow(flow).profile().unwrap()
    });
    assert_eq!(short.regions().len(), long.regions().len());
    let growth = long.cycles().unwrap().total() as f64 / short.cycles().unwrap().total() as f64;
    assert!((90.0..110.0).contains(&growth), "{growth}");
}

#[test]
fn a_gradient_through_a_while_is_refused_at_its_line() {
    let builder = Builder::new();
    let w = builder.parameter("w", DType::F32, &[], Default::default());
    let last = builder
        .repeat_while(exceeds(w, 1.0), &[w], |_, it| (exceeds(it[0], 2.0), vec![it[0].sqrt()]));
    builder.output("through", last[0]);
    builder.output("beside", last[0].stop_gradient() * w);
    let setup = Session::builder(&builder.finish());
    let setup = setup.data_flow(DataFlow::from_names(1, ["w.grad"]).unwrap());
    let message = setup.clone().differentiate("through").profile().unwrap_err().to_string();
    assert!(message.contains("while: no gradient can pass"), "{message}");
    setup.differentiate("beside").profile().unwrap();
}

#[test]
fn a_report_gives_each_branch_and_one_turn_and_what_it_assumes() {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &dims(&[64, 64]));
    let condition = builder.input("is_cheap", DType::Bool, &[]);
    let all = builder.repeat(builder.symbol("T"), &[x], |_, given| {
        let next = |is_cheap, it: Vec<_>| {
            vec![if is_cheap { Value::abs(it[0]) } else { Value::matmul(it[0], x) }]
        };
        Yielded { carried: builder.branch(condition, &given, next), stacked: Vec::new() }
    });
    builder.output("y", all.carried[0]);
    let setup = Session::builder(&builder.finish());
    let [none, ten] = [0, 10].map(|turns| setup.clone().bind("T", turns).profile().unwrap());
    let assumed: Vec<_> = ten.regions().iter().map(|it| (it.kind(), it.assumed_turns())).collect();
    assert_eq!(assumed, [(RegionKind::For, 10), (RegionKind::Then, 0), (RegionKind::Else, 1)]);
    let [turn, cheap, costly] = [0, 1, 2].map(|at| ten.regions()[at].cycles_per_turn());
    assert!(0 < cheap && cheap < costly && costly < turn);
    assert_eq!(ten.cycles().unwrap().total() - none.cycles().unwrap().total(), 10 * turn);
    assert_eq!([none.flops(), ten.flops()], [0, 10 * 2 * 64 * 64 * 64]);
    assert!(ten.to_string().contains("cycles if true, assumed not taken"), "{ten}");
}

#[test]
fn mistakes_in_regions_are_named() {
    let refused = |expected: &str, build: for<'g> fn(&'g Builder, Value<'g>, Value<'g>)| {
        let builder = Builder::new();
        let x = builder.parameter("x", DType::F32, &dims(&[4]), Default::default());
        build(&builder, x, builder.input("condition", DType::Bool, &[]));
        let error = Session::builder(&builder.finish()).profile().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    };
    refused("if: the condition must be bool[]", |g, x, _| _ = g.branch(x, &[], |_, _| vec![]));
    refused("if: both branches must give f32[4]", |g, x, condition| {
        g.branch(condition, &[], |is_true, _| vec![if is_true { x } else { x.expand_dims(0) }]);
    });
    refused("while: each turn must keep f32[4]", |g, x, condition| {
        g.repeat_while(condition, &[x], |_, it| (condition, vec![g.concat(&[it[0], x], 0)]));
    });
    refused("each turn must keep 1 tensors, not 0", |g, x, condition| {
        g.repeat_while(condition, &[x], |_, _| (condition, vec![]));
    });
    refused("made in a branch or loop that has ended", |g, x, condition| {
        let mut leaked = x;
        g.branch(condition, &[], |_, _| {
            leaked = x.exp();
            vec![]
        });
        g.output("y", leaked);
    });
    refused("an update of a parameter cannot be inside", |g, x, condition| {
        g.branch(condition, &[], |_, _| {
            g.update(x, -x);
            vec![]
        });
    });
}

#[test]
fn a_tensor_inside_a_region_is_no_anchor() {
    let builder = Builder::new();
    let condition = builder.input("condition", DType::Bool, &[]);
    builder.branch(condition, &[], |_, _| vec![(!condition).named("inner")]);
    let setup = Session::builder(&builder.finish());
    let built = setup.data_flow(DataFlow::from_names(1, ["inner"]).unwrap()).build();
    let Err(Error::Validation(error)) = built else { panic!("{built:?}") };
    assert_eq!(error.diagnostics()[0].kind(), DiagnosticKind::Value);
}

#[test]
fn a_slice_that_is_longer_than_its_axis_fails_only_if_it_runs() {
    // Doubles each pair of neighbours in turn, `T + extra` times.
    let pairs = |extra: i64| {
        let builder = Builder::new();
        let count = builder.symbol("T");
        let x = builder.input("x", DType::F32, &[count]);
        let all = builder.repeat(count + extra, &[x], |turn, given| {
            let pair = given[0].read_slice(turn, 2.into(), 0);
            Yielded { carried: vec![given[0].write_slice(turn, pair + pair, 0)], stacked: vec![] }
        });
        builder.output("loss", all.carried[0].sum(&[0], false));
        builder.finish()
    };
    let ones = |len| Inputs::new().with("x", Array1::<f32>::ones(len));
    for setup in setups(&pairs(-1)) {
        let mut session = setup.clone().bind_up_to("T", 3).build().unwrap();
        let losses = [3, 1, 2].map(|len| floats(&session.run(ones(len)).unwrap()[0])[0]);
        assert_eq!(losses, [8.0, 1.0, 4.0]);

        let flow = DataFlow::from_names(1, ["x.grad"]).unwrap();
        let mut session = setup.bind("T", 1).differentiate("loss").data_flow(flow).build().unwrap();
        let gradients = session.run(Inputs::new().with("x", array![[5.0_f32]])).unwrap();
        assert_eq!(floats(&gradients[0]), [1.0]);
    }
    for setup in setups(&pairs(0)) {
        let failure = setup.bind("T", 1).build().unwrap().run(ones(1));
        assert!(matches!(failure, Err(Error::SliceOutOfRange { .. })), "{failure:?}");
    }
}

#[test]
fn a_branch_can_guard_a_slice_that_is_longer_than_its_axis() {
    let guarded = |is_taken: f64| {
        let case = Case::new(1);
        let (x, at) = (case.numbers(DType::F32, &[1, 3], &[4.0]), case.builder.constant(0_i64));
        let part = |is_true: bool, _| {
            let pair = if is_true { x.read_slice(at, 2.into(), 0) } else { x };
            vec![(pair * pair).sum(&[0, 1], false)]
        };
        let loss = case.builder.branch(case.numbers(DType::Bool, &[], &[is_taken]), &[], part)[0];
        case.builder.output("loss", loss);
        case
    };
    guarded(0.0).check();
    let (graph, inputs) = guarded(0.0).finish();
    for found in crate::gradients::gradients(&graph, &inputs, &["t0"]) {
        assert_eq!(found, [[8.0; 3]]);
    }
    let (graph, inputs) = guarded(1.0).finish();
    for setup in setups(&graph) {
        let failure = setup.build().unwrap().run(&inputs);
        assert!(matches!(failure, Err(Error::SliceOutOfRange { .. })), "{failure:?}");
    }
}

/// Requires these gradients of the output `loss` with respect to the first input, of every target.
#[track_caller]
fn has_gradient(expected: &[f64], loss: impl FnOnce(&Case) -> Value) {
    let case = Case::new(1);
    case.builder.output("loss", loss(&case));
    let (graph, inputs) = case.finish();
    for found in crate::gradients::gradients(&graph, &inputs, &["t0"]) {
        assert_eq!(found, [expected]);
    }
}

fn fold<'g>(
    count: Dim<'g>,
    first: Value<'g>,
    turn: impl FnOnce(Value<'g>, Value<'g>) -> Value<'g>,
) -> Value<'g> {
    let turn = |index, it: Vec<_>| Yielded { carried: vec![turn(index, it[0])], stacked: vec![] };
    first.builder().repeat(count, &[first], turn).carried[0]
}

fn only_if<'g>(
    condition: Value<'g>,
    x: Value<'g>,
    then: impl Fn(Value<'g>) -> Value<'g>,
) -> Value<'g> {
    let side = |is_true, it: Vec<_>| if is_true { vec![then(it[0])] } else { it };
    x.builder().branch(condition, &[x], side)[0]
}

#[test]
fn what_does_not_run_adds_nothing_to_a_gradient() {
    // Each leaves `x` as it is, and would take the root of -1 if it ran.
    let ways: [for<'g> fn(Value<'g>, Value<'g>) -> Value<'g>; 7] = [
        |x, _| fold(0.into(), x, |_, a| a + x.sqrt()),
        |x, _| fold(2.into(), x, |_, a| fold(0.into(), a, |_, b| b + x.sqrt() + a.sqrt())),
        |x, _| fold(0.into(), x, |_, a| fold(2.into(), a, |_, b| b + x.sqrt())),
        |x, no| only_if(no, x, |a| a + x.expand_dims(0).sqrt().squeeze(0)),
        |x, no| only_if(no, x, |a| fold(2.into(), a, |_, b| b + x.sqrt())),
        |x, no| only_if(!no, x, |a| fold(0.into(), a, |_, b| b + x.sqrt())),
        |x, no| fold(2.into(), x, |_, a| only_if(no, a, |b| b + x.sqrt())),
    ];
    for way in ways {
        has_gradient(&[1.0], |case| {
            way(case.numbers(DType::F32, &[], &[-1.0]), case.numbers(DType::Bool, &[], &[0.0]))
        });
    }
}

#[test]
fn a_parameter_that_only_a_loop_without_turns_reads_is_trained_by_zero() {
    let builder = Builder::new();
    let count = builder.symbol("T") - 1;
    let x = builder.input("x", DType::F32, &[count + 1]).sum(&[0], false);
    let w = builder.parameter("w", DType::F32, &[], Default::default());
    builder.output("loss", fold(count, x, |_, sum| sum + w / builder.size(count, DType::F32)));
    for setup in setups(&builder.finish()) {
        let setup = setup.parameter("w", 1.0_f32).train("loss", Sgd::new(0.25));
        setup.clone().bind("T", 1).profile().unwrap();
        let mut session = setup.bind_up_to("T", 3).build().unwrap();
        for (len, w) in [(1, 1.0), (3, 0.75), (1, 0.75)] {
            session.run(Inputs::new().with("x", Array1::<f32>::ones(len))).unwrap();
            assert_eq!(floats(&session.parameter("w").unwrap()), [w]);
        }
    }
}

#[test]
fn constants_fail_only_in_a_region_that_runs() {
    let faults: [for<'g> fn(Value<'g>, Value<'g>) -> Value<'g>; 4] = [
        |_, three| three / (three - three),
        |_, three| (three % (three - three)).as_operand(DType::I32).cast(DType::I64),
        |table, three| table.gather(three, 0),
        |table, three| table.read_slice(three, 1.into(), 0).squeeze(0),
    ];
    // The builder folds numbers, and validation what depends on a symbol.
    for (fault, is_symbol) in faults.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let builder = Builder::new();
        let (symbol, table) = (builder.symbol("T"), builder.constant(array![1_i64, 2, 3]));
        let three = builder.size(if is_symbol { symbol } else { 3.into() }, DType::I64);
        let first = fold(symbol - 3, three, |_, _| fault(table, three));
        let condition = builder.input("go", DType::Bool, &[]);
        builder.output("y", only_if(condition, first, |_| fault(table, three)));
        for setup in setups(&builder.finish()) {
            let mut session = setup.bind("T", 3).build().unwrap();
            assert_eq!(session.run(Inputs::new().with("go", false)).unwrap()[0], 3_i64.into());
            let error = session.run(Inputs::new().with("go", true)).unwrap_err();
            assert!(
                matches!(
                    error,
                    Error::DivisionByZero { .. }
                        | Error::IndexOutOfRange { .. }
                        | Error::SliceOutOfRange { .. }
                ),
                "{error}"
            );
        }
    }
}

#[test]
fn the_result_of_a_while_has_a_gradient() {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &[]);
    let y = builder.repeat_while(exceeds(x, 1.0), &[x], |_, it| {
        let halved = it[0] * x.scalar_like(0.5);
        (exceeds(halved, 1.0), vec![halved])
    })[0];
    builder.output("loss", y.named("y").square());
    let flow = DataFlow::from_names(1, ["y.grad"]).unwrap();
    for setup in setups(&builder.finish()) {
        let mut session = setup.differentiate("loss").data_flow(flow.clone()).build().unwrap();
        let outputs = session.run(Inputs::new().with("x", array![3.0_f32])).unwrap();
        assert_eq!(floats(&outputs[0]), [2.0 * 0.75]);
    }
}

/// Makes each row after the first twice the one before it, and sums all.
fn doubled_rows(x: Value) -> Value {
    let rows = fold(x.dim(0) - 1, x, |turn, rows| {
        let row = rows.read_slice(turn, 1.into(), 0);
        rows.write_slice(turn + turn.scalar_like(1.0), row + row, 0)
    });
    rows.cast(DType::F32).sum(&[0, 1], false)
}

/// Sums each row times its number, and the last row once more in each turn.
fn gathered_rows(x: Value) -> Value {
    let sums = fold(x.dim(0), x.scalar_like(0.0).broadcast_to(&[x.dim(1)]), |turn, sums| {
        let last = turn.minimum(turn.scalar_like(-1.0)).expand_dims(0);
        sums + x.gather(turn, 0) * turn.cast(x.dtype()) + x.gather(last, 0).squeeze(0)
    });
    sums.sum(&[0], false)
}

#[test]
fn the_gradient_of_a_row_costs_a_turn_what_the_row_does() {
    let ways = [
        (doubled_rows as fn(Value) -> Value, DType::F16, [7.0, 7.0, 0.0, 0.0, 0.0, 0.0]),
        (gathered_rows, DType::F32, [0.0, 0.0, 1.0, 1.0, 5.0, 5.0]),
    ];
    for (loss, dtype, expected) in ways {
        has_gradient(&expected, |case| loss(case.input(dtype, &[3, 2])));
        let [short, long] = [200, 2000].map(|rows| {
            let builder = Builder::new();
            builder.output("loss", loss(builder.input("x", dtype, &dims(&[rows, 64]))));
            let target = Target::tiny().with_tile_bytes(1 << 22).unwrap();
            let setup = Session::builder(&builder.finish()).target(target).differentiate("loss");
            let report = setup.data_flow(DataFlow::from_names(1, ["x.grad"]).unwrap()).profile();
            report.unwrap().regions().last().unwrap().cycles_per_turn()
        });
        assert!(long < short + short / 4, "{dtype}: {short} and {long}");
    }
}
