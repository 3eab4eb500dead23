use crate::support::{mistake, run_flat};
use tilewright::{DiagnosticKind, Graph, HostTensor, ndarray::array, prelude::*};

fn x() -> [(&'static str, HostTensor); 1] {
    [("x", array![1_i64].into())]
}

#[test]
fn tuples_and_lists_slice_by_integers_bools_and_constant_tensors() {
    graph!(
        fn sums(x: Tensor![i64, 1]) -> [Tensor![i64, 1]; 7] {
            let six = (x, x * 2, x * 4, x * 8, x * 16, x * 32);
            let list = [x, x * 2, x * 4];
            [
                add_n(six.slice(s![..])),
                add_n(six.slice(s![..constant(3)])),
                add_n(six.slice(s![constant([true])..])),
                add_n(six.slice(s![2..constant([5])])),
                add_n(six.slice(s![true..-1;2])),
                add_n(list.slice(s![-2..])),
                list.slice(s![..;-1])[0],
            ]
        }
    );
    assert_eq!(run_flat::<i64>(&sums::graph(), &x()), [[63], [7], [62], [28], [10], [6], [4]]);
}

#[test]
fn a_tuple_sliced_by_literals_may_mix_types() {
    graph!(
        fn mixed(x: Tensor![i64, 1]) -> Tensor![i64, 1] {
            let (flag, count) = (x, x > 0, 5).slice(s![1..]);
            flag.select(x * count, 0)
        }
    );
    assert_eq!(run_flat::<i64>(&mixed::graph(), &x()), [[5]]);
}

#[test]
fn hyper_map_keeps_the_nesting_and_lets_leaves_differ() {
    graph!(
        fn twice<N>(x: Tensor![i64, N]) -> Tensor![i64, N] {
            x * 2
        }

        fn mapped(
            x: Tensor![i64, 1],
        ) -> (Tensor![i64, 1], Tensor![i64, 2], Tensor![i64, 1], Tensor![i64, 3]) {
            let left = (x.cast::<f32>(), [arange(2), 2]);
            let (a, [b, c]) = hyper_map(|a, b| a + b, left, (0.5, [x, 3]));
            let doubled = hyper_map(twice, arange(3).split(3, 0));
            ((a * 2.0).cast::<i64>(), b, x * c, concat(doubled, 0))
        }
    );
    assert_eq!(
        run_flat::<i64>(&mapped::graph(), &x()),
        [vec![3], vec![1, 2], vec![5], vec![0, 2, 4]]
    );
}

#[test]
fn hyper_map_walks_arguments_of_any_depth() {
    graph!(
        fn dots<const N: usize>(
            a: [(Tensor![i64, 1], Tensor![i64, 1]); N],
            b: [(Tensor![i64, 1], Tensor![i64, 1]); N],
        ) -> Tensor![i64, 1] {
            let products = hyper_map(|a, b| a * b, a, b);
            products[0].0 + products[N - 1].1
        }
    );
    let names = ["a.0.0", "a.1.1", "b.0.0", "b.1.1"];
    let given: Vec<_> =
        names.into_iter().zip([2_i64, 3, 5, 7].map(|value| array![value].into())).collect();
    assert_eq!(run_flat::<i64>(&dots::graph::<2>(), &given), [[31]]);
}

#[test]
fn assignment_and_patterns_swap_as_in_rust() {
    graph!(
        fn fibonacci(x: Tensor![i64, 1]) -> Tensor![i64, 1] {
            let (mut a, mut b) = (x, x);
            for _ in 1..=5 {
                (a, b) = (b, a + b);
            }
            let (a, b) = (b, a);
            a * 100 + b
        }
    );
    assert_eq!(run_flat::<i64>(&fibonacci::graph(), &x()), [[1308]]);
}

fn sliced_by(stop: i64, step: i64) -> Graph {
    let g = Builder::new();
    let x = g.input::<f32>("x", [2]);
    g.output("y", g.add_n(g.slice_list((x, x, x), s![..stop;step])));
    g.finish()
}

#[test]
fn a_run_time_step_of_zero_or_bound_out_of_range_fails_validation() {
    assert!(sliced_by(3, 2).check(&Bindings::new()).is_ok());
    let found = mistake(&sliced_by(3, 0), &[]);
    assert_eq!((found.kind(), found.operator()), (DiagnosticKind::Value, "slice"));
    assert!(found.cause().contains("the step is 0"));
    assert!(mistake(&sliced_by(4, 1), &[]).cause().contains("0..4 is out of range"));
}

#[test]
fn tensor_bounds_are_checked_by_validation() {
    graph!(
        fn past(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
            add_n((x, x).slice(s![..constant(3)]))
        }

        fn unknown(x: Tensor![f32, 2], stop: Tensor![i64, 1]) -> Tensor![f32, 2] {
            add_n((x, x).slice(s![..stop]))
        }
    );
    assert_eq!(mistake(&past::graph(), &[]).kind(), DiagnosticKind::Value);
    assert_eq!(mistake(&unknown::graph(), &[]).kind(), DiagnosticKind::NotConstant);
}

#[test]
fn a_pattern_skips_items_with_two_dots() {
    graph!(
        fn ends<const N: usize>(xs: [Tensor![i64, 1]; N]) -> Tensor![i64, 2] {
            let [first, .., last] = xs;
            concat([first, last], 0)
        }

        fn picks(x: Tensor![i64, 4]) -> Tensor![i64, 7] {
            let (largest, ..) = x.top_k(1, 0);
            let (.., position) = x.top_k(1, 0);
            let (a, .., b) = (largest * 2, 0.5, true, largest * 3);
            let [_, second, ..] = x.split(4, 0);
            concat([largest, position, a, b, second, ends(x.split(4, 0))], 0)
        }
    );
    let given = [("x", tilewright::ndarray::array![5_i64, 6, 9, 7].into())];
    assert_eq!(run_flat::<i64>(&picks::graph(), &given), [[9, 2, 18, 27, 6, 5, 7]]);
    let too_short = mistake(&ends::graph::<1>(), &[]);
    assert_eq!(too_short.cause(), "the pattern names 2 items, but the list has 1");
}
