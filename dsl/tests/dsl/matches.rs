//! `match` and `if let`.

use crate::support::{mistake, of_vector};
use tilewright::prelude::*;

#[derive(Clone, Copy)]
enum Activation {
    Relu,
    Leaky { slope: f64 },
    Identity,
}

const HIDDEN: Activation = Activation::Leaky { slope: 0.5 };
const OTHERS: [Activation; 2] = [Activation::Relu, Activation::Identity];
const FIRST: Activation = OTHERS[0];
const NAME: &str = "swish";
const SHIFT: Option<usize> = Some(3);
const SEVEN: usize = 7;

graph!(
    fn on_constants(x: Tensor![f32, 2]) -> Tensor![f32, 6] {
        let leaky = match HIDDEN {
            Activation::Relu | Activation::Identity => x.matmul(zeros([5, 5])),
            Activation::Leaky { slope } if slope > 0.9 => x,
            Activation::Leaky { slope } => x.maximum(x * slope),
        };
        let plain = match (FIRST, NAME) {
            (Activation::Relu, "gelu") => x,
            (Activation::Relu, "swish" | "silu") => x.relu(),
            _ => -x,
        };
        concat([leaky, plain, if let Some(shift) = SHIFT { x + shift } else { x }], 0)
    }

    fn on_arguments(x: Tensor![f32, 1], kind: usize, negates: bool) -> Tensor![f32, 1] {
        match (kind, negates) {
            (0, false) => x,
            (0, true) => -x,
            (1 | 2, _) => x * 10.0,
            (SEVEN, _) => x * 70.0,
            (few @ 3..=5, _) => x * few,
            (many, _) if many % 2 == 0 => x + many,
        }
    }

    fn on_types<E: Float>(
        x: Tensor![f32, 1],
        #[param(init = ones)] _like: Tensor![E],
    ) -> Tensor![f32, 1] {
        match dtype(_like) {
            f16 | bf16 => x * 16.0,
            f32 => x * 32.0,
            _ => x * 64.0,
        }
    }

    fn shifted(x: Tensor![f32, 1], shift: Option<Tensor![f32, 1]>) -> Tensor![f32, 1] {
        match shift {
            None => x * 100.0,
            Some(shift) => x + shift,
        }
    }

    fn on_options_and_data(x: Tensor![f32, 1]) -> Tensor![f32, 1] {
        match x.sum(0) > 0.0 {
            true => shifted(x, Some(x)),
            false => shifted(x, None),
        }
    }
);

#[test]
fn a_constant_matches_as_in_rust() {
    assert_eq!(of_vector(&on_constants::graph(), &[-2.0, 4.0]), [-1.0, 4.0, 0.0, 4.0, 1.0, 7.0]);
}

#[test]
fn the_first_arm_that_matches_is_taken() {
    let cases = [
        (0, false, 1.0),
        (0, true, -1.0),
        (2, true, 10.0),
        (7, false, 70.0),
        (4, true, 4.0),
        (8, true, 9.0),
    ];
    for (kind, negates, expected) in cases {
        assert_eq!(of_vector(&on_arguments::graph(kind, negates), &[1.0]), [expected], "{kind}");
    }
    let text = mistake(&on_arguments::graph(9, true), &[]).to_string();
    assert!(text.contains("no arm matches `(kind, negates)`"), "{text}");
}

#[test]
fn an_element_type_matches_by_name() {
    let x = || ("x", tilewright::ndarray::array![1.0_f32].into());
    let like = ("_like", tilewright::ndarray::arr0(0.0_f64).into());
    assert_eq!(crate::support::run_flat::<f32>(&on_types::graph::<f64>(), &[x(), like]), [[64.0]]);
    let like = ("_like", tilewright::ndarray::arr0(0.0_f32).into());
    assert_eq!(crate::support::run_flat::<f32>(&on_types::graph::<f32>(), &[x(), like]), [[32.0]]);
}

#[test]
fn options_and_run_time_flags_match() {
    assert_eq!(of_vector(&on_options_and_data::graph(), &[2.0]), [4.0]);
    assert_eq!(of_vector(&on_options_and_data::graph(), &[-2.0]), [-200.0]);
}
