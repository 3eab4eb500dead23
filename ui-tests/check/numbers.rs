//! Numbers that a tensor's type would turn into others.

use tilewright::prelude::*;

const WIDTH: usize = 64;
const LOWEST: f32 = f32::MIN;
const SCALES: [f64; 2] = [1.0, 1e-8];

graph!(
    fn literals(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
        x * (1 / 64)
    }

    fn through_let_and_arithmetic<E: Float>(x: Tensor![E, 2]) -> Tensor![E, 2] {
        let share = 1 / WIDTH;
        (0.5 * (2 - share)).sqrt() - x
    }

    fn exponent(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
        x.pow(1 / 2)
    }

    fn probability(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
        nn::dropout(x, 1 / 10, true)
    }

    fn inverse<N>(x: Tensor![f32, N]) -> Tensor![f32, N] {
        x * (6 / N)
    }

    fn generic_size(x: Tensor![f32, 3], y: Tensor![f32, 4]) -> Tensor![f32, 4] {
        inverse(x).sum(0) + inverse(y)
    }

    fn times(x: Tensor![f32, 2], by: usize) -> Tensor![f32, 2] {
        x * by
    }

    fn integer_argument(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
        times(times(x, 3), 7 / 2)
    }

    fn mask(keep: Tensor![f16, 2]) -> Tensor![f16, 2] {
        (1.0 - keep) * -1e9
    }

    fn shifted<E: Float>(x: Tensor![E, 2], by: f64) -> Tensor![E, 2] {
        x + by
    }

    fn float_argument(x: Tensor![f16, 2]) -> Tensor![f16, 2] {
        shifted(shifted(x, 1e-3), 1e-3 * 1e-9)
    }

    fn floored<E: Float>(x: Tensor![E, 2]) -> Tensor![E, 2] {
        x.clip(1e-12, None)
    }

    fn generic_element(x: Tensor![f32, 2]) -> Tensor![f16, 2] {
        floored(floored(x).cast::<f16>())
    }

    fn selected(x: Tensor![bf16, 2]) -> Tensor![bf16, 2] {
        select(x > 0, x, LOWEST)
    }

    fn inferred_beside(x: Tensor![f16, 2]) -> Tensor![f16, 2] {
        x + select(x > 0, 0.0, -1e9)
    }

    fn inferred_from_the_result(_x: Tensor![f16, 2]) -> Tensor![f16, 2] {
        full([2], 1e5)
    }

    fn compared(x: Tensor![f16, 2]) -> Tensor![bool, 2] {
        70000 < x
    }

    fn padded(x: Tensor![f16, 2]) -> Tensor![f16, 4] {
        x.pad(1, -1e9)
    }

    fn slopes(mut x: Tensor![f16, 2]) -> Tensor![f16, 2] {
        for scale in SCALES {
            x = x.leaky_relu(scale);
        }
        x
    }

    fn listed(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
        x * constant([1.0, 1e39])
    }

    fn bytes(x: Tensor![u8, 2]) -> Tensor![u8, 2] {
        x + 256
    }

    struct Starts {
        #[param(init = constant(-1e9))]
        bias: Tensor![f16, 2],
    }

    struct Spread {
        #[param(init = uniform(1 / WIDTH))]
        weight: Tensor![f32, 2],
    }
);

// These are right.
graph!(
    fn by_type<E: Float>(x: Tensor![E, 2]) -> Tensor![E, 2] {
        if dtype(x) == f16 { x * -1e4 } else { x * -1e9 }
    }

    fn by_value(x: Tensor![f16, 2], scale: f64) -> Tensor![f16, 2] {
        if scale < 1e3 { x * scale } else { x }
    }

    fn by_size<N>(x: Tensor![f16, N]) -> Tensor![f16, N] {
        if N % 2 == 0 { x * (N / 2) } else { x * (N / 2) as f32 }
    }

    fn right(x: Tensor![f16, 2], ids: Tensor![i32, 3], p: nn::LayerNorm<2, f16>) -> Tensor![f16] {
        let x = nn::layer_norm(by_value(by_type(x), 1e9), p, 1e-12);
        (x * (WIDTH / 8)).slice(s![1 / 2]) + by_size((ids * (7 / 2)).cast::<f16>()).sum(0)
    }
);

fn main() {}
