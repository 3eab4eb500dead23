//! Signatures and structs.

use tilewright::prelude::*;

graph!(
    enum Activation {}

    struct Pair<D>(Tensor![f32, D], Tensor![f32, D]);

    struct Config {
        heads: usize,
    }

    struct Unconditional {
        bias: Option<Tensor![f32, 3]>,
    }

    struct NotOptional<D> {
        #[param(when = D > 1)]
        bias: Tensor![f32, D],
    }

    struct NoCondition<D> {
        #[param(when = D)]
        bias: Option<Tensor![f32, D]>,
    }

    struct UnknownOption {
        #[param(rename = "w")]
        weight: Tensor![f32, 3],
    }

    struct UnknownInit {
        #[param(init = xavier)]
        weight: Tensor![f32, 3],
    }

    struct FiveTypes<A: Float, B: Float, C: Float, D: Float, E: Float> {}

    struct Wide<D0, D1, D2, D3, D4, D5, D6, D7, D8, D9, D10, D11, D12> {}

    fn method(self) {}

    fn pattern((a, b): (Tensor![f32], Tensor![f32])) {}

    fn no_tensor(n: usize) {}

    fn undetermined<D>(x: Tensor![f32, 3 * D]) {}

    fn open_argument(x: Tensor![f32, _]) {}

    fn reference(x: (&mut Tensor![f32],)) {}

    fn no_element<B>(x: Tensor![B, 3]) {}

    fn float_dimension(x: Tensor![f32, 3.0]) {}

    fn trailing_axes<L>(x: Tensor![f32, 3, ..L]) {}

    fn lifetime<'a>(x: Tensor![f32]) {}

    fn element_first<E: Float, B>(x: Tensor![E, B]) {}

    fn default_dimension<B = f32>(x: Tensor![f32, B]) {}

    fn where_clause<E>(x: Tensor![E])
    where
        E: Float,
    {
    }
);

fn main() {}
