//! Slices against ndarray's own.

use fastrand::Rng;
use tilewright::{
    DiagnosticKind,
    ndarray::{self, Array, Array3, ArrayD},
    prelude::*,
};

const SHAPE: [usize; 3] = [5, 7, 3];

fn numbers() -> Array3<i32> {
    Array::from_iter(0..105).into_shape_with_order(SHAPE).unwrap()
}

/// Random slices of `x` in every form of `s!`, each with what ndarray takes.
fn random_slices<'g>(x: Tensor<'g, i32>, random: &mut Rng) -> [(Tensor<'g, i32>, ArrayD<i32>); 6] {
    let numbers = numbers();
    let [a, b, c, d] = [5, 5, 7, 7].map(|len| random.isize(-len..=len));
    let [i, j, k] = [5, 7, 3].map(|len| random.isize(-len..len));
    let [m, n] = [(); 2].map(|()| random.choice([-8, -3, -2, -1, 1, 1, 2, 3, 8]).unwrap());
    macro_rules! both {
        ($($cut:tt)*) => {
            (x.slice(s![$($cut)*]), numbers.slice(ndarray::s![$($cut)*]).to_owned().into_dyn())
        };
    }
    [
        both![a..b, c..d, ..],
        both![a..b;m, c..d;n, k],
        both![a..;m, ..d;n, ..;m],
        both![a..=i;m, ..=j;n, k..],
        both![i, c.., ..=k],
        both![i, j, k],
    ]
}

#[test]
fn slices_take_what_ndarray_takes() {
    let (g, mut random) = (Builder::new(), Rng::with_seed(1));
    let (x, mut expected) = (g.input::<i32>("x", SHAPE), Vec::new());
    for _ in 0..40 {
        for (slice, values) in random_slices(x, &mut random) {
            g.output(&expected.len().to_string(), slice);
            expected.push(values);
        }
    }
    let graph = g.finish();
    assert_eq!(crate::support::run::<i32>(&graph, &[("x", numbers().into())]), expected);
    for target in [Target::tiny(), Target::mk2(), Target::host()] {
        let mut session = Session::builder(&graph).target(target).build().unwrap();
        let outputs = session.run(Inputs::new().with("x", numbers())).unwrap();
        for (index, expected) in expected.iter().enumerate() {
            assert_eq!(&outputs.array::<i32>(&index.to_string()).unwrap(), expected, "{index}");
        }
    }
}

#[test]
fn a_bound_out_of_range_is_never_clamped() {
    for slices in [s![..6], s![..=5], s![6..], s![-6..], s![..-6], s![5], s![-6], s![..;0]] {
        let g = Builder::new();
        let error = g.constant(&numbers()).slice(slices).eval().unwrap_err();
        assert_eq!(error.diagnostics()[0].kind(), DiagnosticKind::Value, "{error}");
    }
}
