//! Gradients of what the loss does not depend on in a run, which add nothing however steep they are.

use crate::{
    gradients::gradients,
    harness::{Case, dims, floats},
};
use tilewright_ir::{
    Bindings, DType, Value, Yielded, autodiff::differentiate, evaluate_nodes, primitive::Primitive,
    validate,
};

fn either<'g>(
    condition: Value<'g>,
    then: impl Fn() -> Value<'g>,
    otherwise: impl Fn() -> Value<'g>,
) -> Value<'g> {
    let side = |is_true, _| vec![if is_true { then() } else { otherwise() }];
    condition.builder().branch(condition, &[], side)[0]
}

fn turns<'g, const N: usize>(
    count: i64,
    first: [Value<'g>; N],
    turn: impl FnOnce(Value<'g>, [Value<'g>; N]) -> [Value<'g>; N],
) -> [Value<'g>; N] {
    let turn = |index, given: Vec<_>| Yielded {
        carried: turn(index, given.try_into().unwrap()).into(),
        stacked: vec![],
    };
    first[0].builder().repeat(count.into(), &first, turn).carried.try_into().unwrap()
}

/// A function of `x` and two conditions.
type Function = for<'g> fn(Value<'g>, Value<'g>, Value<'g>) -> Value<'g>;

const INF: f64 = f64::INFINITY;

/// With eager PyTorch's gradients at 0, for the conditions (false, false), (false, true), and so on.
const FUNCTIONS: [(Function, [f64; 4]); 9] = [
    (
        |x, c, _| {
            let r = x.sqrt();
            either(c, || r, || x)
        },
        [1.0, 1.0, INF, INF],
    ),
    (
        |x, c, _| {
            let r = (x.sqrt() + x).exp() * x.exp();
            either(c, || x + x, || r)
        },
        [INF, INF, 2.0, 2.0],
    ),
    (
        |x, c, d| {
            let r = x.sqrt();
            either(c, || either(d, || r, || -x), || x)
        },
        [1.0, 1.0, -1.0, INF],
    ),
    (
        |x, c, d| {
            let r = x.sqrt();
            either(c, || r, || x) + either(d, || r, || x)
        },
        [2.0, INF, INF, INF],
    ),
    (
        |x, c, d| {
            let r = x.sqrt();
            let s = either(c, || r.exp(), || x);
            either(d, || s, || -x)
        },
        [-1.0, 1.0, -1.0, INF],
    ),
    (
        |x, c, _| {
            let r = x.sqrt();
            turns(3, [x], |_, [a]| [either(c, || a + r, || a + x)])[0]
        },
        [4.0, 4.0, INF, INF],
    ),
    // Only the second turn has a finite slope.
    (
        |x, c, _| {
            turns(2, [x], |turn, [a]| {
                let r = (x + turn.cast(x.dtype())).sqrt();
                [either(c | turn.ne(turn.scalar_like(0.0)), || a + r, || a)]
            })[0]
        },
        [1.5, 1.5, INF, INF],
    ),
    // Nothing reads the root that the last turn takes.
    (
        |x, _, _| {
            turns(2, [x, x + x.scalar_like(1.0)], |_, [sum, a]| {
                [sum + a, a.sqrt() - x.scalar_like(1.0)]
            })[0]
        },
        [2.5; 4],
    ),
    // Nor the first value of `a`, nor what a loop without turns would.
    (
        |x, _, _| {
            turns(2, [x.sqrt(), x.sqrt()], |_, [_, b]| [turns(0, [x], |_, [a]| [a + b])[0], b])[0]
        },
        [1.0; 4],
    ),
];

#[test]
fn what_a_run_leaves_unread_gives_the_gradients_of_eager_pytorch() {
    for (at, (function, expected)) in FUNCTIONS.into_iter().enumerate() {
        for (conditions, expected) in expected.into_iter().enumerate() {
            let case = Case::new(1);
            let x = case.numbers(DType::F32, &[], &[0.0]);
            let [c, d] =
                [2, 1].map(|bit| case.numbers(DType::Bool, &[], &[(conditions & bit) as f64]));
            case.builder.output("loss", function(x, c, d));
            let (graph, inputs) = case.finish();
            for found in gradients(&graph, &inputs, &["t0"]) {
                assert_eq!(found, [[expected]], "function {at}, conditions {conditions:02b}");
            }
        }
    }
}

#[test]
fn a_layer_that_only_the_other_side_reads_may_be_nan() {
    let case = Case::new(1);
    let w = case.input(DType::F32, &[4, 4]);
    let x = case.numbers(DType::F32, &[4, 4], &[f64::NAN]);
    let scores = x.matmul(w).softmax(-1).matmul(w);
    let y = either(case.numbers(DType::Bool, &[], &[0.0]), || scores, || w);
    case.builder.output("loss", y.sum(&[0, 1], false));
    let (graph, inputs) = case.finish();
    for found in gradients(&graph, &inputs, &["t0"]) {
        assert_eq!(found, [[1.0; 16]]);
    }
}

#[test]
fn what_every_run_reads_is_not_masked() {
    let case = Case::new(1);
    let (w, c) = (case.input(DType::F32, &[4, 4]), case.input(DType::Bool, &[]));
    let [h] = turns(5, [w.exp()], |_, [h]| [h.matmul(w).tanh()]);
    case.builder.output("loss", either(c, || h * w, || h.exp()).sum(&[0, 1], false));
    let mut graph = validate(&case.finish().0, &Bindings::new()).unwrap();
    let (loss, w) = (graph.outputs()[0].node, graph.inputs()[0].node);
    differentiate(&mut graph, loss, &[w], None).unwrap();
    assert!(graph.nodes().all(|(_, node)| node.primitive != Primitive::Select));
}

const VARIABLES: usize = 3;

enum Statement {
    Copy {
        to: usize,
        from: usize,
    },
    Mix {
        to: usize,
        from: [usize; 2],
    },
    /// Keeps the value, at an infinite slope.
    Steepen {
        to: usize,
        from: usize,
    },
    /// The condition is an input, with a value for each turn of the innermost loop.
    If {
        holds: [bool; 3],
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    For {
        count: usize,
        body: Vec<Statement>,
    },
}

fn statements(random: &mut fastrand::Rng, depth: usize) -> Vec<Statement> {
    let count = if depth == 3 { 5 } else { random.usize(0..4) };
    let statement = |_| {
        let [to, from, other] = [(); 3].map(|()| random.usize(..VARIABLES));
        match random.usize(..if depth == 0 { 4 } else { 7 }) {
            0 => Statement::Copy { to, from },
            1 | 2 => Statement::Mix { to, from: [from, other] },
            3 => Statement::Steepen { to, from },
            4 => Statement::For { count: random.usize(..4), body: statements(random, depth - 1) },
            _ => Statement::If {
                holds: [(); 3].map(|()| random.bool()),
                then: statements(random, depth - 1),
                otherwise: statements(random, depth - 1),
            },
        }
    };
    (0..count).map(statement).collect()
}

/// A value and its derivative, or `None` if an infinite slope lies on the way to it.
type Dual = (f64, Option<f64>);

/// Runs the statements in plain Rust.
fn execute(statements: &[Statement], turn: usize, values: &mut [Dual; VARIABLES]) {
    for statement in statements {
        match *statement {
            Statement::Copy { to, from } => values[to] = values[from],
            Statement::Mix { to, from } => {
                let [(a, da), (b, db)] = from.map(|at| values[at]);
                values[to] =
                    (a.cos() * b, da.zip(db).map(|(da, db)| a.cos() * db - a.sin() * da * b));
            }
            Statement::Steepen { to, from } => values[to] = (values[from].0, None),
            Statement::If { holds, ref then, ref otherwise } => {
                execute(if holds[turn] { then } else { otherwise }, turn, values);
            }
            Statement::For { count, ref body } => {
                (0..count).for_each(|turn| execute(body, turn, values))
            }
        }
    }
}

fn build<'g>(
    case: &'g Case,
    statements: &[Statement],
    turn: Value<'g>,
    mut values: Vec<Value<'g>>,
) -> Vec<Value<'g>> {
    for statement in statements {
        match *statement {
            Statement::Copy { to, from } => values[to] = values[from],
            Statement::Mix { to, from: [a, b] } => values[to] = values[a].cos() * values[b],
            Statement::Steepen { to, from } => {
                let x = values[from];
                values[to] = x + (x - x.stop_gradient()).sqrt();
            }
            Statement::If { holds, ref then, ref otherwise } => {
                let holds = case.numbers(DType::Bool, &[3], &holds.map(f64::from)).gather(turn, 0);
                values = case.builder.branch(holds, &values, |is_true, given| {
                    build(case, if is_true { then } else { otherwise }, turn, given)
                });
            }
            Statement::For { count, ref body } => {
                let turn = |turn, given| Yielded {
                    carried: build(case, body, turn, given),
                    stacked: vec![],
                };
                values = case.builder.repeat(dims(&[count])[0], &values, turn).carried;
            }
        }
    }
    values
}

#[test]
fn a_gradient_is_finite_exactly_if_no_infinite_slope_lies_on_the_path_that_ran() {
    let mut finite = 0;
    for seed in 0..400 {
        let program = statements(&mut fastrand::Rng::with_seed(seed), 3);
        let mut expected = [(0.5, Some(1.0)); VARIABLES];
        execute(&program, 0, &mut expected);

        let case = Case::new(seed);
        let x = case.numbers(DType::F64, &[], &[0.5]);
        let values = build(&case, &program, case.builder.constant(0_i64), vec![x; VARIABLES]);
        case.builder.output("loss", values[0]);
        let (graph, inputs) = case.finish();
        let mut valid = validate(&graph, &Bindings::new()).unwrap();
        let (loss, x) = (valid.outputs()[0].node, valid.inputs()[0].node);
        let gradient = differentiate(&mut valid, loss, &[x], None).unwrap()[0].node;
        let mut found = floats(
            &evaluate_nodes(&valid, &[gradient], |name| inputs.get(name).cloned()).unwrap()[0],
        );
        if seed % 20 == 0 {
            found.extend(gradients(&graph, &inputs, &["t0"]).concat().concat());
        }
        for found in found {
            let is_right = expected[0].1.map_or(!found.is_finite(), |it| (it - found).abs() < 1e-9);
            assert!(is_right, "seed {seed}: {found}, not {:?}", expected[0].1);
        }
        finite += usize::from(expected[0].1.is_some());
    }
    assert!((100..300).contains(&finite), "{finite}");
}
