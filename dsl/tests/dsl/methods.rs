//! `impl` blocks, and structs of two element types.

use crate::support::{listed, sessions};
use tilewright::{ndarray::array, prelude::*};

mod parts {
    use tilewright::prelude::*;

    graph!(
        pub struct Sum<D> {
            pub total: Tensor![f32, D],
            #[param]
            #[param(init = constant(2.0))]
            pub gain: Tensor![f32],
        }
    );

    graph!(
        impl<D> Sum<D> {
            pub fn add(&mut self, x: Tensor![f32, D]) {
                self.total += x * self.gain;
            }

            pub fn mean(&self) -> Tensor![f32] {
                self.total.mean(0)
            }
        }

        impl<D> Sum<D> {
            pub fn len(self) -> usize {
                D
            }

            #[cfg(any())]
            pub fn left_out(self) {}

            pub fn doubled(mut self) -> Self {
                self.total *= 2.0;
                Self { total: self.total, gain: self.gain }
            }
        }
    );
}

graph!(
    struct Pair {
        sums: [parts::Sum<2>; 2],
    }

    impl Pair {
        fn step(&mut self, x: Tensor![f32, 2], into: &mut parts::Sum<2>) -> Tensor![f32, 2] {
            for i in 0..self.sums.len() {
                if x.sum(0) > i {
                    self.sums[i].add(x + self.sums[i].total * 0.0);
                }
            }
            into.add(x);
            self.sums[0].total + self.sums[1].doubled().total
        }
    }

    fn tally<T>(rows: Tensor![f32, T, 2], pair: &mut Pair, all: &mut parts::Sum<2>) -> Tensor![f32, 2] {
        let mut last = zeros([2]);
        for t in 0..T {
            last = pair.step(rows.slice(s![t]), all);
        }
        last + all.mean() * all.len() * 100.0
    }
);

#[test]
fn methods_change_state_in_lists_branches_and_loops() {
    let graph = tally::graph();
    assert_eq!(graph.state().len(), 3);
    assert_eq!(listed(graph.parameters())[2], "all.gain: f32[]");
    let rows = Inputs::new().with("rows", array![[0.5_f32, 0.0], [1.0, 1.0], [-1.0, 0.0]]);
    for mut session in sessions(&graph, &[("T", 3)]) {
        let mut run = || session.run(&rows).unwrap()[0].to_vec::<f32>().unwrap();
        assert_eq!(run(), [307.0, 306.0]);
        assert_eq!(run(), [614.0, 612.0]);
    }
}

graph!(
    struct Quantised<In, Out, Q: Integer = i8, E: Float = f32> {
        weight: Tensor![Q, In, Out],
        scale: Tensor![E, Out],
    }

    impl<In, Out, Q: Integer, E: Float> Quantised<In, Out, Q, E> {
        fn forward<L>(self, x: Tensor![E, ..L, In]) -> Tensor![E, ..L, Out] {
            x.matmul(self.stored::<E>()) * self.scale
        }

        fn stored<To: Float>(self) -> Tensor![To, In, Out] {
            self.weight.cast::<To>()
        }
    }

    fn two_layers<B>(
        x: Tensor![f32, B, 2],
        a: Quantised<2, 3>,
        b: Quantised<3, 1, i16, f64>,
    ) -> Tensor![f64, B, 1] {
        b.forward(a.forward(x).cast::<f64>())
    }
);

#[test]
fn a_struct_has_two_element_types() {
    let expected =
        ["a.weight: i8[2, 3]", "a.scale: f32[3]", "b.weight: i16[3, 1]", "b.scale: f64[1]"];
    assert_eq!(listed(two_layers::graph().parameters()), expected);
    two_layers::graph().check(&Bindings::new().bind("B", 5)).unwrap();
}

#[test]
fn plain_rust_calls_a_method() {
    let g = Builder::new();
    let layer: Quantised = g.parameter_struct("q", [2, 3]);
    g.output("y", layer.forward(g.input("x", [4, 2])));
    assert_eq!(listed(g.finish().outputs()), ["y: f32[4, 3]"]);
}

graph!(
    fn changes_a_clone(x: Tensor![f32, 2], sum: &mut parts::Sum<2>) -> Tensor![f32, 2] {
        sum.clone().add(x);
        sum.total + x
    }
);

#[test]
fn a_clone_of_state_is_no_state() {
    let inputs = Inputs::new().with("x", array![1.0_f32, 2.0]);
    for mut session in sessions(&changes_a_clone::graph(), &[]) {
        assert_eq!(session.run(&inputs).unwrap()[0].to_vec::<f32>().unwrap(), [1.0, 2.0]);
    }
}

macro_rules! chain_of_methods {
    ($last:ident $($name:ident $inner:ident)*) => {
        graph!(
            struct Deep {
                gain: Tensor![f32],
            }

            impl Deep {
                fn $last<L>(self, x: Tensor![f32, ..L]) -> Tensor![f32, ..L] {
                    x * self.gain
                }

                $(fn $name<L>(self, x: Tensor![f32, ..L]) -> Tensor![f32, ..L] {
                    self.$inner(x)
                })*
            }
        );
    };
}

// Deeper than rustc lets a constant recurse.
chain_of_methods!(a b a c b d c e d f e g f h g i h j i k j l k m l n m o n p o q p r q s r t s u t v u w v y w z y);

#[test]
fn methods_nest_deeply() {
    let g = Builder::new();
    let deep: Deep = g.parameter_struct("p", [0; 0]);
    g.output("y", deep.z(g.input("x", [3])));
    assert_eq!(listed(g.finish().outputs()), ["y: f32[3]"]);
}
