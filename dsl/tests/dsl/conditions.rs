//! `&&` and `||`.

use crate::support::{mistake, run_flat};
use tilewright::{ndarray::array, prelude::*};

graph!(
    fn guarded<const N: usize>(
        x: Tensor![f32, 1],
        others: [Tensor![f32, 1]; N],
    ) -> Tensor![f32, 2] {
        let both = if N > 2 && others[2].dim(0) == 1 { others[2] } else { x };
        let either = if N == 0 || 6 / N == 2 { x } else { -x };
        concat([both, either], 0)
    }

    fn without_others(x: Tensor![f32, 1]) -> Tensor![f32, 2] {
        guarded(x, [x; 0])
    }

    fn with_others(x: Tensor![f32, 1]) -> Tensor![f32, 4] {
        concat([guarded(x, [x; 2]), guarded(x, [x, x, x * 5])], 0)
    }

    fn even_or_small<T>(x: Tensor![f32, T]) -> Tensor![f32, T] {
        assert!(T > 0 && (T < 4 || T % 2 == 0));
        if T > 4 && false { -x } else { x }
    }
);

#[test]
fn the_right_side_is_skipped_where_the_left_decides() {
    let given = [("x", array![2.0_f32].into())];
    assert_eq!(run_flat::<f32>(&without_others::graph(), &given), [[2.0, 2.0]]);
    assert_eq!(run_flat::<f32>(&with_others::graph(), &given), [[2.0, -2.0, 10.0, 2.0]]);
}

#[test]
fn open_sides_wait_for_validation() {
    for size in [1, 3, 6] {
        even_or_small::graph().check(&Bindings::new().bind("T", size)).unwrap();
    }
    for size in [0, 5] {
        assert_eq!(mistake(&even_or_small::graph(), &[("T", size)]).operator(), "assert");
    }
}
