//! Operators that overwrite or shift parts of a tensor, against ndarray, with symbols and in loops.

use crate::support::{mistake, run, sessions};
use fastrand::Rng;
use tilewright::{
    ndarray::{self, Array, Array3, ArrayD, array},
    prelude::*,
};

fn numbers() -> Array3<i32> {
    Array::from_iter(0..60).into_shape_with_order([5, 4, 3]).unwrap()
}

/// `x` with random slices negated, in every form of `s!`, each with what ndarray makes of that.
fn negated<'g>(x: Tensor<'g, i32>, random: &mut Rng) -> [(Tensor<'g, i32>, ArrayD<i32>); 6] {
    let [a, b, c, d] = [5, 5, 4, 4].map(|len| random.isize(-len..=len));
    let [i, j, k] = [5, 4, 3].map(|len| random.isize(-len..len));
    let [m, n] = [(); 2].map(|()| random.choice([-8, -3, -2, -1, 1, 1, 2, 3, 8]).unwrap());
    macro_rules! both {
        ($($cut:tt)*) => {{
            let mut expected = numbers();
            expected.slice_mut(ndarray::s![$($cut)*]).mapv_inplace(|x| -x);
            (x.slice_assign(s![$($cut)*], -x.slice(s![$($cut)*])), expected.into_dyn())
        }};
    }
    [
        both![a..b, c..d, ..],
        both![a..b;m, c..d;n, k],
        both![a..;m, ..d;n, ..;m],
        both![a..=i;m, ..=j;n, k..],
        both![.., .., ..],
        both![i, j, k],
    ]
}

#[test]
fn slice_assign_writes_where_ndarray_does() {
    let (g, mut random) = (Builder::new(), Rng::with_seed(1));
    let (x, mut expected) = (g.input::<i32>("x", (g.symbol("N"), 4, 3)), Vec::new());
    for _ in 0..12 {
        for (result, values) in negated(x, &mut random) {
            assert_eq!(format!("{result:?}"), "i32[N, 4, 3]");
            g.output(&expected.len().to_string(), result);
            expected.push(values);
        }
    }
    let graph = g.finish();
    assert_eq!(run::<i32>(&graph, &[("x", numbers().into())]), expected);
    for mut session in sessions(&graph, &[("N", 5)]) {
        let outputs = session.run(Inputs::new().with("x", numbers())).unwrap();
        for (index, expected) in expected.iter().enumerate() {
            assert_eq!(&outputs.array::<i32>(&index.to_string()).unwrap(), expected, "{index}");
        }
    }
}

graph!(
    fn rows<T>(x: Tensor![i32, T]) -> (Tensor![i32, T, T], Tensor![i32, 2 * T]) {
        let mut shifted = zeros::<i32>([T, T]);
        let mut pairs = zeros::<i32>([2 * T]);
        for t in 0..T {
            shifted = shifted.slice_assign(s![-1 - t], x.roll(t - 1, 0));
            pairs = pairs.slice_assign(
                s![2 * t..2 * t + 2;-1],
                x.slice(s![t]) * constant([1, -1]).cast::<i32>(),
            );
        }
        (shifted, pairs)
    }
);

#[test]
fn the_index_of_a_loop_picks_the_slice_and_the_shift() {
    for mut session in sessions(&rows::graph(), &[("T", 3)]) {
        let outputs = session.run(Inputs::new().with("x", array![1, 2, 3])).unwrap();
        assert_eq!(outputs[0].to_vec::<i32>().unwrap(), [3, 1, 2, 1, 2, 3, 2, 3, 1]);
        assert_eq!(outputs[1].to_vec::<i32>().unwrap(), [-1, 1, -2, 2, -3, 3]);
    }
}

#[test]
fn sizes_and_shifts_may_be_symbols() {
    let g = Builder::new();
    let (x, len) = (g.input::<i32>("x", [g.symbol("T")]), g.symbol("S"));
    let rest = x.split_with_sizes((2, len), 0)[1];
    let y = rest.roll(x.dim(0), 0).repeat_interleave(len, 0);
    assert_eq!(format!("{y:?}"), "i32[S * S]");
    g.output("y", y);
    let graph = g.finish();
    for mut session in sessions(&graph, &[("T", 5), ("S", 3)]) {
        let outputs = session.run(Inputs::new().with("x", array![1, 2, 3, 4, 5])).unwrap();
        assert_eq!(outputs[0].to_vec::<i32>().unwrap(), [4, 4, 4, 5, 5, 5, 3, 3, 3]);
    }
    let found = mistake(&graph, &[("T", 5), ("S", 2)]);
    assert_eq!(found.cause(), "the sizes add up to 4, but axis 0 has length 5");
    assert_eq!(
        (found.operator(), found.place().to_string().contains(file!())),
        ("split_with_sizes", true)
    );
}

#[test]
fn the_index_of_a_loop_is_a_position_in_plain_rust() {
    let g = Builder::new();
    let x = g.constant(&array![1, 2, 3]);
    let reversed = g.repeat(3, x, |t, y| y.write_slice(2 - t, x.read_slice(t, 1, 0), 0));
    assert_eq!(reversed.eval().unwrap(), array![3, 2, 1].into_dyn());
}
