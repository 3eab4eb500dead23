//! Composites that stay one node: whole where an engine has a kernel, and otherwise as their parts.

use crate::{
    gradients::gradients,
    harness::{Case, agree, gives, shape_of},
};
use tilewright::{DataFlow, Inputs, Session, Target};
use tilewright_ir::{
    Bindings, DType, Graph, Value,
    primitive::{Composite, Primitive, Reach},
    rules::Sight,
    validate,
};

#[test]
fn attention_and_silu_are_one_node_each() {
    let case = Case::new(1);
    let x = case.input(DType::F32, &[2, 5, 4]);
    case.output(x.causal_attention(x, x, None).silu());
    let graph = validate(&case.finish().0, &Bindings::new()).unwrap();
    let silu = &graph[graph.outputs()[0].node];
    assert_eq!(silu.primitive, Primitive::Composite(Composite::Silu));
    let attention = Composite::Attention(Reach::Causal);
    assert_eq!(graph[silu.operands[1]].primitive, Primitive::Composite(attention));
}

#[test]
fn the_host_stores_neither_scores_nor_a_causal_mask() {
    let (case, len) = (Case::new(1), 300);
    let x = case.input(DType::F32, &[1, len, 2]);
    case.output(x.causal_attention(x, x, None).silu());
    let session = Session::builder(&case.finish().0).target(Target::host()).build().unwrap();
    let listing = session.program().to_string();
    assert!(listing.contains("<- attention"), "{listing}");
    assert!(session.report().memory().total_bytes() < len * len, "{listing}");
}

/// Queries with equal scores, which give the mean of the values that they see.
fn causal_means<'g>(
    case: &'g Case,
    dtype: DType,
    count: usize,
    mask: Option<Value<'g>>,
) -> Value<'g> {
    let [queries, keys] = [count, 2].map(|len| case.numbers(dtype, &[1, len, 4], &[1.0]));
    queries.causal_attention(keys, case.numbers(dtype, &[1, 2, 1], &[8.0, 2.0]), mask)
}

#[test]
fn causal_queries_stand_at_the_last_keys() {
    for dtype in [DType::F16, DType::F32, DType::F64] {
        let all = [0.0, 0.0, 8.0, 5.0];
        for count in 1..=4 {
            gives(&all[4 - count..], |case| causal_means(case, dtype, count, None));
        }
        for (kind, mask) in [(DType::Bool, [0.0, 1.0]), (dtype, [f64::NEG_INFINITY, 0.0])] {
            gives(&[0.0, 0.0, 2.0], |case| {
                causal_means(case, dtype, 3, Some(case.numbers(kind, &[2], &mask)))
            });
        }
    }
}

#[test]
fn causal_attention_agrees_with_its_decomposition_for_shared_heads_and_any_lengths() {
    let listings = agree(|case| {
        for (queries, keys) in [(30, 30), (1, 19), (26, 41), (7, 3), (2, 0)] {
            let [k, v] = [(); 2].map(|()| case.input(DType::F32, &[2, 1, keys, 8]));
            case.output(case.input(DType::F32, &[2, 3, queries, 8]).causal_attention(k, v, None));
        }
    });
    assert_eq!(listings.matches("<- attention").count(), 4, "the host fuses those with keys");
}

#[test]
fn a_gradient_passes_through_the_decomposition() {
    let case = Case::new(1);
    let loss = causal_means(&case, DType::F32, 3, None).sum(&[0, 1, 2], false);
    case.builder.output("loss", loss);
    let (graph, inputs) = case.finish();
    let of_keys = [[0.75; 4], [-0.75; 4]].concat();
    for found in gradients(&graph, &inputs, &["t0", "t1", "t2"]) {
        assert_eq!(found, [&[0.0; 12][..], &of_keys, &[1.5, 0.5]]);
    }
}

/// A graph whose loss is a weighted sum of what `build` gives, from `f32` inputs that it takes as `dtype`.
fn weighted(dtype: DType, shapes: &[&[usize]], build: Build) -> (Graph, Inputs) {
    let case = Case::new(3);
    let inputs = shapes.iter().map(|shape| case.input(DType::F32, shape).cast(dtype));
    let y = build(&case, &Vec::from_iter(inputs));
    let terms = y * case.input(DType::F32, &shape_of(y)).cast(dtype);
    case.builder.output("loss", terms.sum(&Vec::from_iter(0..y.rank() as i64), false));
    case.finish()
}

type Build = for<'g> fn(&'g Case, &[Value<'g>]) -> Value<'g>;

/// In `f64` the gradient comes from the parts, which finite differences check.
#[track_caller]
fn assert_gradients_are_those_in_f64(shapes: &[&[usize]], build: Build) {
    let names = &["t0", "t1", "t2", "t3"][..shapes.len()];
    let [narrow, wide] = [DType::F32, DType::F64].map(|dtype| {
        let (graph, inputs) = weighted(dtype, shapes, build);
        gradients(&graph, &inputs, names)
    });
    for found in narrow {
        for (found, expected) in found.concat().into_iter().zip(wide[0].concat()) {
            assert!((found - expected).abs() < 1e-4, "{found} is not {expected} for {shapes:?}");
        }
    }
}

#[test]
fn the_rule_of_attention_gives_the_gradients_of_its_parts() {
    for (queries, keys) in [(53, 53), (1, 19), (6, 21)] {
        let shapes: [&[usize]; 3] = [&[1, 4, queries, 3], &[1, 2, keys, 3], &[1, 2, keys, 5]];
        assert_gradients_are_those_in_f64(&shapes, |_, x| {
            x[0].grouped_attention([x[1], x[2]], None, Sight::Causal)
        });
    }
    assert_gradients_are_those_in_f64(&[&[1, 7, 3], &[1, 3, 3]], |_, x| {
        x[0].causal_attention(x[1], x[1], None)
    });
    let shapes: [&[usize]; 4] = [&[5, 4], &[2, 1, 6, 4], &[2, 3, 6, 2], &[5, 6]];
    assert_gradients_are_those_in_f64(&shapes, |_, x| x[0].attention(x[1], x[2], Some(x[3])));
    assert_gradients_are_those_in_f64(&shapes[..3], |_, x| x[0].attention(x[1], x[2], None));
    assert_gradients_are_those_in_f64(&[&[2, 3, 5, 4]], |case, x| {
        let mask = case.numbers(DType::Bool, &[2, 1, 5, 5], &[0.0, 0.0, 1.0, 1.0]);
        let once = x[0].causal_attention(x[0], x[0], Some(mask));
        once.attention(x[0], x[0], None) + once.attention(x[0], x[0], None).silu()
    });
}

#[test]
fn the_host_stores_no_scores_for_a_gradient() {
    let len = 300;
    let (graph, _) =
        weighted(DType::F32, &[&[1, len, 2]], |_, x| x[0].causal_attention(x[0], x[0], None));
    let flow = DataFlow::from_names(1, ["t0.grad"]).unwrap();
    let setup = Session::builder(&graph).target(Target::host()).differentiate("loss");
    let session = setup.data_flow(flow).build().unwrap();
    let listing = session.program().to_string();
    assert_eq!(listing.matches("<- attentiongradients").count(), 1, "{listing}");
    assert!(session.report().memory().total_bytes() < len * len, "{listing}");
}

#[test]
fn the_host_takes_a_formula_with_branches_in_one_pass() {
    let on_the_host = |listings: String| {
        listings.split("program for").nth(1).unwrap().matches("compute ").count()
    };
    let diamond = agree(|case| {
        let [x, y] = [&[9, 130][..], &[130]].map(|shape| case.input(DType::F32, shape));
        let shared = (x * y).tanh();
        case.output((shared * x + y).abs().sqrt() - shared.exp() / (y * y + x.scalar_like(1.0)));
    });
    // The divisor is smaller than the result, and so is computed apart.
    assert_eq!(on_the_host(diamond), 2);
    let repeated = agree(|case| {
        let [x, y] = [[40, 30], [30, 40]].map(|shape| case.input(DType::F32, &shape));
        let cheap = (x * x.scalar_like(0.5)).transpose(0, 1);
        case.output(y.sin() + cheap);
        case.output(y.cos().lt(cheap));
    });
    assert!(on_the_host(repeated) <= 3);
}

#[test]
fn the_host_multiplies_bytes_without_widening_them() {
    let product = |right: &[usize], zeros: [&[usize]; 2]| {
        agree(|case| {
            let (a, b) = (case.input(DType::U8, &[2, 5, 37]), case.input(DType::I8, right));
            let zeros = [case.input(DType::U8, zeros[0]), case.input(DType::I8, zeros[1])];
            case.output(a.integer_matmul(b, zeros));
            case.output(a.integer_matmul(case.parameter(DType::I8, right), zeros));
        })
    };
    assert!(product(&[37, 70], [&[], &[]]).contains("<- integermatmul"));
    assert!(product(&[37, 70], [&[2, 5, 1], &[70]]).contains("<- integermatmul"));
    assert!(!product(&[37, 70], [&[5, 1], &[70]]).contains("<- integermatmul"));
    assert!(!product(&[2, 37, 3], [&[], &[]]).contains("<- integermatmul"));
}
