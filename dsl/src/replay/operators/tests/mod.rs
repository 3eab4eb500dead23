//! Random chains of operators go through the replay and the builder together. What either says of
//! symbolic shapes must agree with validation and the evaluator on numbers.

mod chain;
mod table;

use crate::{Builder, ops};
use chain::{Chain, Numbers, Verdict};
use std::collections::BTreeSet;
use table::{Operator, operators};
use tilewright_ir::{
    BadValue, Bindings, EvaluateError, HostTensor, ValidGraph, evaluate, rules::Shape,
};

/// Values of the symbols `B` and `T`.
const SIZES: [[i64; 2]; 7] = [[0, 3], [2, 0], [1, 1], [2, 3], [4, 2], [12, 6], [7, 37]];
/// How many chains that validate must end in each operator, with a shape that the replay knew.
const WITNESSES: usize = 3;
const CHAINS_PER_OPERATOR: usize = 20;

/// Checks a chain that ends in `last`. Says whether it validated with the predicted shape.
fn check_chain(last: &Operator, all: &[Operator], numbers: Numbers) -> bool {
    let g = Builder::new();
    let chain = Chain::new(&g, numbers);
    let reshaping: Vec<_> = all.iter().filter(|operator| operator.reshapes).collect();
    let earlier = (0..fastrand::usize(..3)).map(|_| *fastrand::choice(&reshaping).unwrap());
    let is_whole = earlier.chain([last]).all(|operator| chain.extend(operator));
    let (verdict, predicted, claimed, story) = chain.conclude();
    let graph = g.finish();

    let (mut failures, mut is_witness) = (0, false);
    for sizes @ [b, t] in SIZES {
        let story = format!("{story}\nwith B = {b} and T = {t}");
        let valid = match tilewright_ir::validate(
            &graph,
            &Bindings::new().bind("B", b as _).bind("T", t as _),
        ) {
            Ok(valid) => valid,
            Err(error) => {
                let may_fail = verdict != Verdict::Proved || numbers == Numbers::Extreme;
                assert!(may_fail, "proved, but fails: {story}\n{error}");
                failures += 1;
                continue;
            }
        };
        let found = &valid[valid.outputs()[0].node].shape;
        let values = |shape: &Shape| -> Vec<Option<usize>> {
            shape.as_slice().iter().map(|dim| Some(dim.at(&sizes)? as usize)).collect()
        };
        let fits = |known: &[Option<usize>]| {
            known.len() == found.len()
                && known.iter().zip(found).all(|(known, &len)| known.is_none_or(|it| it == len))
        };
        assert!(fits(&values(&claimed)), "the builder is wrong about {found:?}: {story}");
        if let Some(predicted) = predicted.as_ref().map(values) {
            let is_right = fits(&predicted);
            assert!(is_right || verdict != Verdict::Proved, "not {predicted:?}: {story}");
            is_witness |= is_whole && is_right && !predicted.contains(&None);
        }
        if b <= 2 && numbers == Numbers::Small {
            check_evaluation(&valid, &story);
        }
    }
    assert!(verdict != Verdict::Refuted || failures > 0, "refuted, but works: {story}");
    is_witness
}

fn check_evaluation(graph: &ValidGraph, story: &str) {
    if graph.nodes().any(|(_, node)| node.shape.iter().product::<usize>() > 200) {
        return;
    }
    let zeros = |name: &str| {
        let node = &graph[graph.find(name)?];
        let bytes = vec![0; node.shape.iter().product::<usize>() * node.dtype.size()];
        HostTensor::from_bytes(node.dtype, &node.shape[..], bytes).ok()
    };
    match evaluate(graph, zeros) {
        Ok(outputs) => {
            assert_eq!(outputs[0].shape(), graph[graph.outputs()[0].node].shape, "{story}");
        }
        // Whether the user's own indices are in range is no matter of shapes.
        Err(EvaluateError::Operator { cause: BadValue::Index { len: 0, .. }, origin })
            if ["gather", "scatter"].iter().any(|it| origin.operator().starts_with(it)) => {}
        Err(EvaluateError::Operator { cause: BadValue::Label { classes: 0, .. }, .. }) => {}
        Err(EvaluateError::Operator { cause: BadValue::Slice { bound: 0, .. }, .. }) => {}
        Err(error) => panic!("valid, but fails: {story}\n{error}"),
    }
}

#[test]
fn verdicts_and_shapes_agree_with_validation_and_the_evaluator() {
    fastrand::seed(1);
    let all = operators();
    for operator in &all {
        let least = if operator.reshapes { CHAINS_PER_OPERATOR } else { WITNESSES };
        let (mut chains, mut witnesses) = (0, 0);
        while chains < least || witnesses < WITNESSES {
            assert!(chains < 2000, "the replay does not know the shape of `{}`", operator.name);
            witnesses += usize::from(check_chain(operator, &all, Numbers::Small));
            chains += 1;
        }
    }
}

#[test]
fn extreme_arguments_give_errors_and_never_panic() {
    fastrand::seed(2);
    let all = operators();
    for operator in all.iter().filter(|operator| operator.reshapes) {
        for _ in 0..CHAINS_PER_OPERATOR {
            check_chain(operator, &all, Numbers::Extreme);
        }
    }
}

#[test]
fn the_table_has_every_method_of_tensors() {
    let tested: BTreeSet<&str> = operators().iter().map(|operator| operator.name).collect();
    for name in ops::NAMES.concat() {
        // `nn` tests the operators that only it can call.
        assert!(
            tested.contains(name) || name.ends_with("_with_bias") || name.contains("within"),
            "`{name}` needs a row in table.rs"
        );
    }
}

/// The replay finds a rule by the method's name alone.
#[test]
fn no_two_operators_share_a_name() {
    let names = ops::NAMES.concat();
    assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len());
}
