//! `&mut` arguments, and state in the builders.

use crate::support::{listed, mistake, sessions};
use tilewright::{Init, State, ndarray::array, prelude::*, typed::*};

graph!(
    struct Stats {
        total: Tensor![f32, 4],
        rows: Tensor![i64],
    }

    fn observe<T>(x: Tensor![f32, T, 4], stats: &mut Stats) -> Tensor![f32, 4] {
        stats.total += x.sum(0);
        stats.rows += T;
        stats.total / stats.rows.cast::<f32>()
    }
);

fn floats(session: &mut Session, inputs: Inputs) -> Vec<f32> {
    session.run(inputs).unwrap()[0].to_vec().unwrap()
}

fn keeps_a_running_mean(graph: &Graph) {
    assert_eq!(listed(graph.state()), ["stats.total: f32[4]", "stats.rows: i64[]"]);
    assert!(graph.parameters().is_empty());
    let rows =
        |last: f32| Inputs::new().with("x", array![[1.0, 2.0, 3.0, last], [3.0, 2.0, 1.0, last]]);
    for mut session in sessions(graph, &[("T", 2)]) {
        assert_eq!(floats(&mut session, rows(1.0)), [2.0, 2.0, 2.0, 1.0]);
        assert_eq!(floats(&mut session, rows(5.0)), [2.0, 2.0, 2.0, 3.0]);
        session.reset().unwrap();
        assert_eq!(floats(&mut session, rows(5.0)), [2.0, 2.0, 2.0, 5.0]);
    }
}

#[test]
fn observe_keeps_its_state_until_reset() {
    keeps_a_running_mean(&observe::graph());
}

#[test]
fn plain_rust_lends_a_struct_of_state() {
    let g = Builder::new();
    let mut stats = g.state_struct::<Stats>("stats", [0; 0]);
    g.output("y", observe(g.input("x", (g.symbol("T"), 4)), &mut stats));
    drop(stats);
    keeps_a_running_mean(&g.finish());
}

graph!(
    struct Cache<N> {
        keys: Tensor![f32, N],
        len: Tensor![i64],
    }

    struct Memory {
        #[param(init = constant(10.0))]
        scale: Tensor![f32],
        #[param(buffer)]
        runs: Tensor![f32],
    }

    fn count(n: &mut Tensor![f32]) {
        *n += 1.0;
    }

    fn append<N>(x: Tensor![f32, 1], cache: &mut Cache<N>) {
        cache.keys = cache.keys.write_slice(cache.len, x, 0);
        cache.len += 1;
    }

    fn append_twice<N>(x: Tensor![f32, 1], cache: &mut Cache<N>) {
        append(x, cache);
        append(-x, &mut *cache);
    }

    fn layers(
        x: Tensor![f32, 1],
        caches: &mut [Cache<4>; 2],
        memory: &mut Memory,
    ) -> Tensor![f32, 9] {
        append_twice(x, &mut caches[0]);
        if x.sum(0) > 1.5 {
            append(x * memory.scale, &mut caches[caches.len() - 1]);
        }
        for i in 0..2 {
            caches[i].keys = caches[i].keys * 1.0;
        }
        count(&mut memory.runs);
        concat([caches[0].keys, caches[1].keys, memory.runs.reshape([1])], 0)
    }
);

#[test]
fn parts_of_state_are_passed_on_and_a_buffer_survives_reset() {
    let graph = layers::graph();
    assert_eq!(listed(graph.parameters()), ["memory.runs: f32[]"]);
    assert_eq!(graph.state()[2].to_string(), "caches.1.keys: f32[4]");
    let x = |x: f32| Inputs::new().with("x", array![x]);
    for mut session in sessions(&graph, &[]) {
        assert_eq!(floats(&mut session, x(1.0)), [1., -1., 0., 0., 0., 0., 0., 0., 1.]);
        assert_eq!(floats(&mut session, x(2.0)), [1., -1., 2., -2., 20., 0., 0., 0., 2.]);
        assert!(session.run(x(3.0)).is_err(), "the first cache is full");
        session.reset().unwrap();
        assert_eq!(floats(&mut session, x(4.0)), [4., -4., 0., 0., 40., 0., 0., 0., 3.]);
        assert_eq!(Vec::from_iter(session.weights().unwrap().keys()), ["memory.runs"]);
    }
}

#[test]
fn parts_of_a_plain_variable_change_only_that_variable() {
    graph!(
        fn f(x: Tensor![f32, 1], #[param(buffer)] mut offset: Tensor![f32]) -> Tensor![f32, 4] {
            let (mut list, mut pair) = ([x; 2], (x, x));
            list[1] *= 3.0;
            count(&mut offset);
            pair.0 += offset;
            concat([list[0], list[1], pair.0, pair.1], 0)
        }
    );
    for mut session in sessions(&f::graph(), &[]) {
        for _ in 0..2 {
            assert_eq!(
                floats(&mut session, Inputs::new().with("x", array![2.0_f32])),
                [2., 6., 3., 2.]
            );
        }
    }
}

#[test]
fn the_builders_keep_what_is_assigned() {
    let g = Builder::new();
    {
        let mut typed = g.typed_state::<f32, (Const<1>,)>("typed", Init::Constant(1.0));
        let mut plain = g.state::<f32>("plain", [0; 0], Init::Auto);
        let mut saved = State::new(g.buffer::<f32>("saved", [0; 0], Init::Constant(0.0)));
        *typed *= 2.0;
        count(&mut plain);
        count(&mut saved);
        g.output("y", typed.into_dyn() + *plain * 10.0 + *saved * 100.0);
    }
    for mut session in sessions(&g.finish(), &[]) {
        assert_eq!(floats(&mut session, Inputs::new()), [112.0]);
        assert_eq!(floats(&mut session, Inputs::new()), [224.0]);
        session.reset().unwrap();
        assert_eq!(floats(&mut session, Inputs::new()), [312.0]);
    }
}

#[test]
fn validation_finds_state_that_changes_its_shape() {
    graph!(
        fn grows(h: &mut Tensor![f32, 2]) {
            let longer: Tensor![f32, _] = escape!(h.tile([2]));
            *h = longer;
        }
    );
    let found = mistake(&grows::graph(), &[]).to_string();
    assert!(found.contains("assign: `h` must stay f32[2]"), "{found}");

    let g = Builder::new();
    let mut h = g.state::<f32>("h", [2], Init::Auto);
    *h = h.tile([2]);
    drop(h);
    let found = mistake(&g.finish(), &[]).to_string();
    assert!(
        found.contains("tests/dsl/state.rs") && found.contains("state must stay f32[2]"),
        "{found}"
    );
}

#[test]
fn a_cache_that_is_written_in_a_branch_in_a_loop_is_not_copied() {
    graph!(
        fn keep_positive<T, N>(x: Tensor![f32, T], caches: &mut [Cache<N>; 2]) -> Tensor![i64] {
            for t in 0..T {
                if x.slice(s![t]) > 0.0 {
                    append(x.slice(s![t..t + 1]), &mut caches[1]);
                }
            }
            caches[1].len
        }
    );
    let cycles = |room| {
        let setup = Session::builder(&keep_positive::graph()).target(Target::mk2());
        setup.bind("T", 4).bind("N", room).build().unwrap().report().cycles().unwrap().total()
    };
    let (small, large) = (cycles(1 << 12), cycles(1 << 22));
    assert!(large < 2 * small, "{small} cycles became {large}");
}

#[test]
fn an_argument_reads_the_state_that_the_call_is_lent() {
    graph!(
        fn exchange(held: &mut Tensor![f32], next: Tensor![f32]) -> Tensor![f32] {
            let before = *held;
            *held = next;
            before
        }

        fn f(x: Tensor![f32], held: &mut Tensor![f32]) -> Tensor![f32] {
            exchange(held, *held + x).square() + *held
        }
    );
    for mut session in sessions(&f::graph(), &[]) {
        let mut run = || floats(&mut session, Inputs::new().with("x", 3.0_f32));
        assert_eq!([run(), run()], [[3.0], [15.0]]);
    }
}

graph!(
    fn bump(n: &mut Tensor![f32]) -> Tensor![f32] {
        *n += 10.0;
        *n * 0.5
    }

    fn assigned_on_the_right(x: Tensor![f32], n: &mut Tensor![f32]) -> Tensor![f32] {
        let (mut y, mut z) = (x, x);
        *n += bump(n);
        y -= bump(&mut y);
        z *= {
            z += 3.0;
            x + 1.0
        };
        z = z + bump(&mut z);
        *n * 10000.0 + y * 100.0 + z
    }
);

#[test]
fn a_compound_assignment_reads_its_target_after_the_right_side_as_rust_does() {
    fn bump(n: &mut f32) -> f32 {
        *n += 10.0;
        *n * 0.5
    }
    let (x, mut n) = (2.0, 0.0);
    let (mut y, mut z) = (x, x);
    n += bump(&mut n);
    y -= bump(&mut y);
    z *= {
        z += 3.0;
        x + 1.0
    };
    let before = z;
    let expected = n * 10000.0 + y * 100.0 + (before + bump(&mut z));
    for mut session in sessions(&assigned_on_the_right::graph(), &[]) {
        assert_eq!(floats(&mut session, Inputs::new().with("x", x)), [expected]);
    }
}

graph!(
    fn assigned_in_operands(x: Tensor![f32]) -> [Tensor![f32]; 5] {
        let (mut a, mut b, mut c, mut d, mut e) = (x, x, x, x, x);
        [
            a + [bump(&mut a); 2][0],
            b + hyper_map(|it| it * 1.0, {
                b += 10.0;
                (b * 0.5, x)
            })
            .0,
            c + (bump(&mut c), x).slice(s![..1]).0,
            (bump(&mut d), x).1 + d,
            (bump(&mut e), x).slice(s![1..]).0 + e,
        ]
    }
);

#[test]
fn every_operand_runs_once_from_left_to_right() {
    for mut session in sessions(&assigned_in_operands::graph(), &[]) {
        let outputs = session.run(Inputs::new().with("x", 2.0_f32)).unwrap();
        let found = outputs.iter().flat_map(|(_, it)| it.to_vec::<f32>().unwrap());
        // A bump makes 12 of 2, and gives 6.
        assert_eq!(found.collect::<Vec<_>>(), [8.0, 8.0, 8.0, 14.0, 14.0]);
    }
}
