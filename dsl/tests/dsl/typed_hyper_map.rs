//! `hyper_map` in plain Rust.

use crate::support::mistake;
use tilewright::{
    DiagnosticKind,
    ndarray::{arr1, arr2},
    prelude::*,
};

#[test]
fn leaves_are_paired_by_position_and_keep_their_nesting() {
    let g = Builder::new();
    let (row, column) = (g.constant(&arr1(&[1, 2])), g.constant(&arr2(&[[3], [4]])));
    let (first, [rest]) =
        g.hyper_map2(|x, factor| x * factor, (row, [vec![column, row]]), (10, [vec![100, -1]]));
    assert_eq!(first.eval().unwrap(), arr1(&[10, 20]).into_dyn());
    assert_eq!(rest[0].eval().unwrap(), arr2(&[[300], [400]]).into_dyn());
    assert_eq!(rest[1].eval().unwrap(), arr1(&[-1, -2]).into_dyn());
}

#[test]
fn one_and_three_nests_of_scalars() {
    let g = Builder::new();
    assert_eq!(g.hyper_map(|n| n > 1, (1, [2, 0])), (false, [true, false]));
    let digits = |a, b, c| 100 * a + 10 * b + c;
    assert_eq!(g.hyper_map3(digits, (1, [2]), (3, [4]), (5, [6])), (135, [246]));
}

#[test]
fn vecs_of_different_lengths_fail_validation_and_say_where() {
    let g = Builder::new();
    let x = g.input::<f32>("x", [2]);
    let line = line!() + 1;
    let (_, [sums]) = g.hyper_map2(|a, b| a + b, (x, [vec![x]]), (x, [vec![x, x]]));
    g.output("y", sums[0]);
    let found = mistake(&g.finish(), &[]);
    assert_eq!(found.kind(), DiagnosticKind::Value);
    let message = "hyper_map: the list lengths differ (1 and 2) at [1][0]";
    assert_eq!(found.to_string(), format!("{}:{line}: {message}", file!()));
}

#[test]
fn a_third_vec_is_compared_too() {
    let g = Builder::new();
    g.hyper_map3(|a, b, c| a + b + c, vec![1, 2], vec![3, 4], vec![5]);
    assert_eq!(mistake(&g.finish(), &[]).cause(), "the list lengths differ (2 and 1)");
}
