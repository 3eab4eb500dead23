//! Closures, `map` and `push`. Each expected value is what the same Rust gives on numbers.

use crate::support::of_vector;
use tilewright::prelude::*;

graph!(
    fn shadowed(x: Tensor![f32, 1]) -> Tensor![f32, 1] {
        let shift = x + 1.0;
        let add = |y| y + shift;
        let shift = x * 100.0;
        let nested = |shift| add(shift) * 2.0;
        add(x) + nested(shift)
    }

    fn changing(x: Tensor![f32, 1]) -> Tensor![f32, 1] {
        let mut total = x;
        let first = move || total;
        let mut add = |y: Tensor![f32, 1]| total += y;
        add(x);
        if x.sum(0) > 0.0 {
            add(x * 10.0);
        }
        total + first() * 1000.0
    }

    fn on_any_shape(x: Tensor![f32, 4]) -> Tensor![f32, 2] {
        let halve = |y, rows| -> Tensor![f32, _] {
            if rows == 1 {
                return y;
            }
            y.reshape([rows, -1]).sum(0)
        };
        halve(x, 2) + halve(x, 4) + halve(x, 1).sum(0)
    }

    fn double<N>(x: Tensor![f32, N]) -> Tensor![f32, N] {
        x * 2.0
    }

    fn mapped(x: Tensor![f32, 4]) -> Tensor![f32, 6] {
        let negate = |y| -y;
        let [a, b] = x.split(2, 0).map(double);
        let parts = [a, b.slice(s![1..])].map(negate);
        concat(
            [concat(parts, 0), concat((0..3).map(|i| x.slice(s![i..i + 1]) * i).collect(), 0)],
            0,
        )
    }

    fn powers(x: Tensor![f32, 1], count: usize) -> Tensor![f32, count] {
        let (mut all, mut power) = (Vec::new(), x);
        for _ in 0..count {
            all.push(power);
            power *= x;
        }
        concat(all, 0)
    }

    fn three_powers(x: Tensor![f32, 1]) -> Tensor![f32, 4] {
        let mut all = vec![powers(x, 3)];
        all.push(x);
        concat(all, 0)
    }
);

#[test]
fn a_closure_sees_the_variables_of_its_own_place() {
    assert_eq!(of_vector(&shadowed::graph(), &[1.0]), [3.0 + 204.0]);
}

#[test]
fn a_closure_changes_what_it_borrows_and_copies_what_it_moves() {
    assert_eq!(of_vector(&changing::graph(), &[1.0]), [1012.0]);
    assert_eq!(of_vector(&changing::graph(), &[-1.0]), [-1002.0]);
}

#[test]
fn each_call_of_a_closure_has_its_own_shapes() {
    assert_eq!(of_vector(&on_any_shape::graph(), &[1.0, 2.0, 3.0, 4.0]), [24.0, 26.0]);
}

#[test]
fn map_takes_functions_and_closures() {
    let expected = [-2.0, -4.0, -8.0, 0.0, 2.0, 6.0];
    assert_eq!(of_vector(&mapped::graph(), &[1.0, 2.0, 3.0, 4.0]), expected);
}

#[test]
fn a_list_grows_by_push() {
    assert_eq!(of_vector(&three_powers::graph(), &[2.0]), [2.0, 4.0, 8.0, 2.0]);
}
