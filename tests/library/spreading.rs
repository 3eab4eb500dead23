//! Operators whose rows are spread over tiles, or taken in turns, give the evaluator's numbers.

use crate::harness::{Case, agree, cumsum};
use tilewright::{Session, Target};
use tilewright_ir::{
    DType::{self, BF16, Bool, F16, F32, F64, I8, I32, I64, U8, U64},
    Value,
    primitive::{
        Extreme::{Max, Min},
        ReduceOp,
    },
};

const ODD_NUMBERS: [f64; 11] = [
    0.0,
    -0.0,
    f64::NAN,
    3.0,
    f64::INFINITY,
    -1e-40,
    -f64::NAN,
    f64::NEG_INFINITY,
    -2.5,
    1e30,
    -1e30,
];

fn scattered<'g>(case: &'g Case, dtype: DType, shape: &[usize]) -> Value<'g> {
    let random = |_| case.random.borrow_mut().f64() * 250.0 - 125.0;
    case.numbers(
        dtype,
        shape,
        &Vec::from_iter((0..shape.iter().product()).map(|it: usize| random(it))),
    )
}

#[test]
fn a_sort_merges_runs() {
    for dtype in [F16, F32, F64, I8, I64, U8, U64] {
        let listings = agree(|case| {
            case.output(scattered(case, dtype, &[1, 1501]).argsort(1, Max));
            case.output(scattered(case, dtype, &[2, 777, 1]).argsort(1, Min));
            for first in [Max, Min] {
                case.output(case.numbers(dtype, &[900], &ODD_NUMBERS).argsort(0, first));
            }
        });
        assert!(listings.contains("mergeruns"), "{listings}");
    }
}

#[test]
fn the_top_of_a_long_row_is_that_of_its_runs() {
    for count in [1, 5, 40, 300, 1100] {
        let listings = agree(|case| {
            for (dtype, first) in [(F32, Max), (I32, Min)] {
                let (values, positions) =
                    scattered(case, dtype, &[2003, 2]).top_k(count.into(), 0, first);
                case.output(values);
                case.output(positions);
            }
        });
        assert!(listings.contains("mergeruns"), "{listings}");
    }
}

#[test]
fn the_first_nan_of_a_long_row_is_both_its_extremes() {
    let listings = agree(|case| {
        let mut numbers = vec![1.0; 3001];
        (numbers[700], numbers[900]) = (f64::INFINITY, f64::NEG_INFINITY);
        (numbers[2000], numbers[2900]) = (f64::NAN, f64::NAN);
        let x = case.numbers(F32, &[3001], &numbers);
        case.output(x.argmax(0, false));
        case.output(x.argmin(0, false));
    });
    assert!(listings.contains("mergeruns"), "{listings}");
}

#[test]
fn a_running_sum_goes_on_from_run_to_run() {
    for dtype in [F16, BF16, F32, F64, I8, I64] {
        let listings = agree(|case| {
            case.output(cumsum(case.input(dtype, &[5003]), 0));
            case.output(cumsum(case.input(dtype, &[1, 1024, 2]), 1));
            case.output(cumsum(case.input(dtype, &[2, 1025, 3]).flip(1), 1));
        });
        assert!(listings.contains("sumruns"), "{listings}");
    }
}

#[test]
fn attention_takes_its_keys_in_blocks() {
    for dtype in [F32, F16] {
        let listings = agree(|case| {
            for [queries, keys] in [[1, 300], [37, 37], [5, 90], [9, 4]] {
                let [k, v] = [8, 5].map(|width| case.input(dtype, &[2, 1, keys, width]));
                let q = case.input(dtype, &[2, 2, queries, 8]);
                case.output(q.attention(k, v, None));
                case.output(q.causal_attention(k, v, None));
                case.output(q.attention(k, v, Some(case.input(Bool, &[2, 1, 1, keys]))));
                case.output(q.causal_attention(k, v, Some(case.input(dtype, &[queries, keys]))));
            }
        });
        let (_, on_chips) = listings.split_once("program for mk2").unwrap();
        assert!(
            on_chips.contains("blockedattention") && !on_chips.contains("softmax"),
            "{on_chips}"
        );
    }
}

#[test]
fn attention_with_more_scores_than_memory_is_the_evaluators() {
    // The scores take 1.4 MB, and `tiny` has 1 MiB.
    agree(|case| {
        let [q, k, v] = [(); 3].map(|()| case.input(F32, &[1, 600, 4]));
        case.output(q.causal_attention(k, v, None));
    });
}

#[test]
fn a_block_that_is_hidden_or_far_lower_weighs_nothing() {
    agree(|case| {
        let [q, k, v] = [2, 240, 240].map(|len| case.input(F32, &[1, len, 4]));
        for low in [f64::NEG_INFINITY, -1e9] {
            let bias = [[low; 200].as_slice(), &[0.0; 40], &[low; 240]].concat();
            case.output(q.attention(k, v, Some(case.numbers(F32, &[2, 240], &bias))));
        }
    });
}

#[test]
fn a_scatter_takes_its_updates_in_rounds() {
    for (dtype, op) in [(F32, None), (F16, Some(ReduceOp::Sum)), (I32, Some(ReduceOp::Max))] {
        let listings = agree(|case| {
            let (at, updates) = (case.indices(&[9000], 50), case.input(dtype, &[9000]));
            case.output(case.input(dtype, &[50]).scatter(at, updates, 0, op));
            let (at, updates) = (case.indices(&[900, 1], 7), case.input(dtype, &[900, 3]));
            case.output(case.parameter(dtype, &[7, 3]).scatter_nd(at, updates, op));
        });
        let takes_rounds =
            |line: &str| line.starts_with("          compute") && line.contains("scatter");
        assert!(listings.lines().any(takes_rounds), "{listings}");
    }
}

#[test]
fn a_chain_of_concats_is_one() {
    let listings = agree(|case| {
        let parts = (0..12).map(|index| case.input(F32, &[index % 5 * 9, 3]));
        let chain = parts.enumerate().reduce(|(_, all), (index, part)| {
            (index, case.builder.concat(&if index % 3 == 0 { [part, all] } else { [all, part] }, 0))
        });
        case.output(chain.unwrap().1);
    });
    assert_eq!(listings.matches("assemble").count(), listings.matches("program for").count());
}

#[test]
fn many_small_tensors_are_dealt_out_over_the_tiles() {
    // Each is on one tile, and together they take 19 KB.
    let case = Case::new(1);
    let x = case.input(F32, &[2]);
    (0..2400).for_each(|index| case.output(x * x.scalar_like(index.into())));
    let (graph, inputs) = case.finish();
    let run = |setup: tilewright::SessionBuilder| setup.build().unwrap().run(&inputs).unwrap();
    let cramped = Session::builder(&graph).target(Target::tiny().with_tile_bytes(6 << 10).unwrap());
    let expected = run(Session::builder(&graph).target(Target::tiny()));
    assert!(run(cramped.clone()) == expected && run(cramped.literal(true)) == expected);
}
