//! Early `return`.

use crate::support::{of_vector, sessions};
use tilewright::{ndarray::array, prelude::*};

graph!(
    fn sign(x: Tensor![f32, 1]) -> Tensor![f32, 1] {
        if x.sum(0) > 0.0 {
            return ones([1]);
        } else if x.sum(0) < -5.0 {
            return x;
        }
        let y = if x.sum(0) == 0.0 { return x } else { x * 0.0 };
        return y - 1.0;
    }

    fn first_turns(mut x: Tensor![f32, 1], stop: usize, skips: bool) -> Tensor![f32, 1] {
        for i in 0..3 {
            for j in 0..2 {
                if 2 * i + j == stop {
                    return x;
                }
                x += 1.0;
            }
            x *= 10.0;
        }
        if stop > 6 {
            let x = x + 0.5;
            if skips {
                return x;
            }
        }
        -x
    }

    fn scaled(x: Tensor![f32, 1], scale: Option<Tensor![f32, 1]>) -> Tensor![f32, 1] {
        let Some(scale) = scale else { return x };
        x * scale
    }

    fn hidden(x: Tensor![f32, 1], other: Option<Tensor![f32, 1]>) -> Tensor![f32, 1] {
        let mut total = x;
        if let Some(x) = other {
            total += x;
        } else {
            return total;
        }
        total * x
    }

    fn options(x: Tensor![f32, 1]) -> Tensor![f32, 4] {
        concat([scaled(x, None), scaled(x, Some(x)), hidden(x, None), hidden(x, Some(x * 2.0))], 0)
    }

    fn count_positive(x: Tensor![f32], count: &mut Tensor![f32]) -> Tensor![f32] {
        *count += 0.5;
        if x <= 0.0 {
            return -*count;
        }
        *count += 0.5;
        *count
    }
);

#[test]
fn the_run_decides_a_return() {
    for (x, expected) in [(3.0, 1.0), (-7.0, -7.0), (0.0, 0.0), (-2.0, -1.0)] {
        assert_eq!(of_vector(&sign::graph(), &[x]), [expected]);
    }
}

#[test]
fn a_return_leaves_loops_and_nested_branches() {
    let cases = [
        (0, false, 0.0),
        (1, false, 1.0),
        (3, false, 21.0),
        (6, true, -2220.0),
        (7, true, 2220.5),
        (7, false, -2220.0),
    ];
    for (stop, skips, expected) in cases {
        assert_eq!(of_vector(&first_turns::graph(stop, skips), &[0.0]), [expected], "{stop}");
    }
}

#[test]
fn what_follows_a_return_keeps_its_variables() {
    assert_eq!(of_vector(&options::graph(), &[3.0]), [3.0, 9.0, 3.0, 27.0]);
}

#[test]
fn state_keeps_what_was_assigned_before_a_return() {
    for mut session in sessions(&count_positive::graph(), &[]) {
        let counts = [1.0_f32, -1.0, 1.0].map(|x| {
            let x = array![x].into_shape_with_order(()).unwrap();
            session.run(Inputs::new().with("x", x)).unwrap()[0].to_vec::<f32>().unwrap()[0]
        });
        assert_eq!(counts, [1.0, -1.5, 2.5]);
    }
}

graph!(
    fn nested(x: Tensor![f32, 1], kind: usize) -> Tensor![f32, 1] {
        let y = match kind {
            0 => return x,
            1 => x * 2.0,
            _ => x * 3.0,
        };
        y + within(x)
    }

    fn within(x: Tensor![f32, 1]) -> Tensor![f32, 1] {
        if x.sum(0) > 0.0 {
            if x.sum(0) < 5.0 {
                return x * 100.0;
            }
        }
        x
    }
);

#[test]
fn several_branches_go_on() {
    for (kind, x, expected) in [(0, 1.0, 1.0), (1, 1.0, 102.0), (2, 6.0, 24.0), (2, -1.0, -4.0)] {
        assert_eq!(of_vector(&nested::graph(kind), &[x]), [expected]);
    }
}
