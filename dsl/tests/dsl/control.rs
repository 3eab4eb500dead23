//! Branches and loops that the run decides.

use crate::support::{mistake, run_flat, sessions};
use tilewright::{
    HostTensor,
    ndarray::{Array, arr0, array},
    prelude::*,
    typed::*,
};

/// The elements of the first output, which must be the same on every target.
#[track_caller]
fn everywhere<E: Element + PartialEq + std::fmt::Debug>(
    graph: &Graph,
    sizes: &[(&str, usize)],
    x: impl Into<HostTensor>,
) -> Vec<E> {
    let inputs = Inputs::new().with("x", x.into());
    let results =
        sessions(graph, sizes).map(|mut it| it.run(&inputs).unwrap()[0].to_vec().unwrap());
    assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    results[0].clone()
}

graph!(
    fn shrink<N>(mut x: Tensor![f32, N]) -> Tensor![f32, N] {
        while x.max(0) > 1.0 {
            x = x * 0.5;
        }
        if x.sum(0) > 2.0 { -x } else { x }
    }
);

fn shrinks(graph: &Graph) {
    let run = |x: [f32; 3]| everywhere::<f32>(graph, &[("N", 3)], Array::from_iter(x));
    assert_eq!(run([8.0, 1.0, -2.0]), [1.0, 0.125, -0.25]);
    assert_eq!(run([3.0, 3.0, 4.0]), [-0.75, -0.75, -1.0]);
    assert_eq!(run([0.5, 0.0, 1.0]), [0.5, 0.0, 1.0]);
}

#[test]
fn shrink_loops_and_branches_on_data() {
    shrinks(&shrink::graph());
}

#[test]
fn the_builders_loop_and_branch() {
    let g = Builder::new();
    let x = g.repeat_while(g.input::<f32>("x", [g.symbol("N")]), |x| x.max(0).gt(1.0), |x| x * 0.5);
    g.output("y", g.if_else(x.sum(0).gt(2.0), x, |x| -x, |x| x));
    shrinks(&g.finish());

    symbols!(N);
    let g = Builder::new();
    let x = g.typed_input::<f32, (N,)>("x");
    let x = g.repeat_while(x, |x| x.max(At::<0>).gt(1.0), |x| x * 0.5);
    g.output("y", g.if_else(x.sum(At::<0>).gt(2.0), (), |()| -x, |()| x));
    shrinks(&g.finish());

    let g = Builder::new();
    let (len, zero) = (g.symbol("T"), g.zeros::<i64>([1]));
    let x = g.input::<i64>("x", [len]);
    let (sum, _) =
        g.repeat(len, (zero, zero), |t, (sum, last)| (sum + last * t, x.slice(s![t..t + 1])));
    g.output("y", sum);
    assert_eq!(everywhere::<i64>(&g.finish(), &[("T", 3)], array![10_i64, 100, 7]), [210]);
}

#[test]
fn only_the_branch_that_is_taken_runs() {
    graph!(
        fn f(x: Tensor![i32]) -> Tensor![i32] {
            let mut bonus = x * 0;
            let (a, [b]) = if x == 0 {
                bonus += 7;
                (x, [x])
            } else if x < 0 {
                (x, [x])
            } else {
                (100 / x, [x])
            };
            a + b + bonus
        }
    );
    let results = [0, -3, 20].map(|x| everywhere::<i32>(&f::graph(), &[], arr0(x))[0]);
    assert_eq!(results, [7, -6, 25]);
}

graph!(
    fn digit(number: Tensor![i64], x: Tensor![i64]) -> Tensor![i64] {
        number * 10 + x
    }

    fn walks<T>(x: Tensor![i64, T]) -> Tensor![i64, 8] {
        let mut n = [zeros([]); 8];
        for t in 0..T {
            n[0] = digit(n[0], x.slice(s![t]));
            n[1] = digit(n[1], x.slice(s![-1 - t]));
            n[2] = digit(n[2], constant((t - 2) / 2 + (t - 3) % 2 + min(t * t, 3) + 1));
            if t % 2 == 1 && t > 1 {
                n[3] += t;
            }
        }
        for t in (1..T).rev() {
            n[4] = digit(n[4], x.slice(s![t - 1..=t]).sum(0));
        }
        for t in (0..T).step_by(2).rev() {
            n[5] = digit(n[5], x.read_slice(t, 1, 0).sum(0));
        }
        for i in 0..T / 2 {
            for j in 0..2 {
                n[6] = digit(n[6], x.slice(s![2 * i + j..2 * i + j + 1]).sum(0));
            }
            for j in 1..T {
                n[7] += i * j;
            }
        }
        stack(n, 0)
    }
);

#[test]
fn a_loop_over_a_symbol_gives_what_the_unrolled_one_does() {
    let x = array![1_i64, 2, 3, 4, 5];
    let expected = [12345, 54321, 11546, 3, 9753, 531, 1234, 10];
    assert_eq!(everywhere::<i64>(&walks::graph(), &[("T", 5)], x.clone()), expected);

    let g = Builder::new();
    g.output("y", walks(g.input("x", [5])));
    let unrolled = g.finish();
    assert_eq!(run_flat::<i64>(&unrolled, &[("x", x.into())]), [expected]);
    assert!(sessions(&unrolled, &[])[1].report().regions().is_empty());
    assert_eq!(everywhere::<i64>(&walks::graph(), &[("T", 0)], Array::<i64, _>::zeros(0)), [0; 8]);
}

#[test]
fn the_index_writes_a_slice_and_stands_beside_floats() {
    graph!(
        fn f<B, T>(x: Tensor![f32, B, T]) -> Tensor![f32, B, T] {
            let mut y = zeros([B, T]);
            for t in 0..T {
                let column = x.slice(s![.., t]) * t + t as f32 / T;
                y = y.write_slice(T - 1 - t, column.expand_dims(1), 1);
            }
            y
        }
    );
    let x = array![[1.0_f32, 2.0], [3.0, 4.0]];
    assert_eq!(everywhere::<f32>(&f::graph(), &[("B", 2), ("T", 2)], x), [2.5, 0.0, 4.5, 0.0]);
}

#[test]
fn a_loop_whose_caller_gives_its_length_may_change_shapes() {
    graph!(
        fn reversed<T>(x: Tensor![i64, T]) -> Tensor![i64, T] {
            let mut all = zeros([0]);
            for t in 0..T {
                all = concat([x.slice(s![t..t + 1]), all], 0);
            }
            all
        }

        fn f(x: Tensor![i64, 3]) -> Tensor![i64, 3] {
            reversed(x)
        }
    );
    assert_eq!(everywhere::<i64>(&f::graph(), &[], array![1_i64, 2, 3]), [3, 2, 1]);
    let found = mistake(&reversed::graph(), &[("T", 3)]).to_string();
    assert!(found.contains("for: each turn must keep i64[0]"), "{found}");
}

#[test]
fn a_condition_may_change_state() {
    graph!(
        fn is_small(n: &mut Tensor![i64]) -> Tensor![bool] {
            *n += 1;
            *n < 4
        }

        fn f(mut x: Tensor![i64], n: &mut Tensor![i64]) -> Tensor![i64] {
            while is_small(n) {
                x = x * 10 + *n;
            }
            x * 10 + *n
        }
    );
    for mut session in sessions(&f::graph(), &[]) {
        let mut run =
            || session.run(Inputs::new().with("x", 0_i64)).unwrap()[0].to_vec::<i64>().unwrap();
        assert_eq!([run(), run()], [[1234], [5]]);
    }
}

#[test]
fn an_escape_in_a_branch_takes_a_list() {
    graph!(
        fn f(x: Tensor![i64, 2]) -> Tensor![i64, 1] {
            let parts = x.split(2, 0);
            if x.sum(0) > 0 {
                let sum: Tensor![i64, 1] = escape!(x.builder().add_n(parts));
                sum
            } else {
                parts[0]
            }
        }
    );
    assert_eq!(everywhere::<i64>(&f::graph(), &[], array![1_i64, 2]), [3]);
}

#[test]
fn validation_refuses_what_an_index_cannot_be() {
    graph!(
        fn prefix<T>(x: Tensor![f32, T], total: &mut Tensor![f32]) {
            for t in 0..T {
                *total += x.slice(s![..t]).sum(0);
            }
        }

        fn item<T>(x: Tensor![f32, T], xs: &mut [Tensor![f32]; 2]) {
            for t in 0..T {
                xs[t] = x.sum(0);
            }
        }

        fn size<T>(x: Tensor![f32, T], total: &mut Tensor![f32]) {
            for t in 0..T {
                *total += x.sum(0) + ones([t]).sum(0);
            }
        }

        fn triangle<T>(x: Tensor![f32, T], total: &mut Tensor![f32]) {
            for t in 0..T {
                for _ in 0..t {
                    *total += x.sum(0);
                }
            }
        }

        fn share<T>(x: Tensor![f32, T], total: &mut Tensor![f32]) {
            for t in 0..T {
                *total += x.sum(0) * (t / T);
            }
        }

        fn byte<T>(x: Tensor![u8, T], last: &mut Tensor![u8]) {
            for t in 0..T {
                *last = x.max(0) + t;
            }
        }

        fn flag<T>(mut x: Tensor![f32, T]) -> Tensor![f32, T] {
            for t in 0..T {
                x = nn::dropout(x, 0.5, t > 0);
            }
            x
        }

        fn counts<T>(x: Tensor![f32, T]) -> Tensor![f32, T] {
            let mut n = 0;
            for _ in 0..T / 2 {
                n += 1;
            }
            x * n
        }
    );
    let cases = [
        (prefix::graph(), "slice: the length of a slice cannot depend on the index of a loop"),
        (item::graph(), "index: the index cannot depend on the index of a loop"),
        (size::graph(), "ones: a size cannot depend on the index of a loop"),
        (triangle::graph(), "for: the length of a range cannot depend on the index of a loop"),
        (share::graph(), "mul: a float comes from an integer division of a loop's index"),
        (byte::graph(), "299"),
        (flag::graph(), "a `bool` argument cannot depend on the index of a loop"),
        (counts::graph(), "for: `n` holds a plain value"),
    ];
    for (graph, expected) in cases {
        let found =
            graph.check(&Bindings::new().bind("T", 300)).unwrap_err().diagnostics()[0].to_string();
        assert!(found.contains("tests/dsl/control.rs") && found.contains(expected), "{found}");
    }
    byte::graph().check(&Bindings::new().bind("T", 256)).unwrap();
}

#[test]
fn validation_refuses_a_list_that_grows_in_a_loop() {
    let g = Builder::new();
    let x = g.input::<f32>("x", [2]);
    g.output("y", g.repeat(2, vec![x], |_, list| vec![list[0], x])[0]);
    let found = mistake(&g.finish(), &[]).to_string();
    assert!(found.ends_with("for: a list or option in the value must keep its length"), "{found}");
}

#[test]
fn the_gradient_follows_the_branch_that_is_taken() {
    graph!(
        fn f(
            mut x: Tensor![f32, 2],
            #[param(init = constant(3.0))] w: Tensor![f32],
        ) -> Tensor![f32] {
            if x.sum(0) > 0.0 {
                x = x * w * w;
            }
            (x * w).sum(0)
        }
    );
    let flow = DataFlow::from_names(1, ["w.grad"]).unwrap();
    let setup = Session::builder(&f::graph()).seed(0).differentiate("output").data_flow(flow);
    let mut session = setup.build().unwrap();
    for (x, expected) in [(1.0_f32, 54.0), (-1.0, -2.0)] {
        let outputs = session.run(Inputs::new().with("x", array![[x, x]])).unwrap();
        assert_eq!(outputs[0].to_vec::<f32>().unwrap(), [expected]);
    }
}
