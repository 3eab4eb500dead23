//! Inputs that stay on the target, fed by outputs.

use crate::{
    harness::{dims, floats, tensor},
    sessions::setups,
};
use ndarray::array;
use tilewright::{DataFlow, Error, Inputs, KeepError, Session, Target};
use tilewright_ir::{
    Bindings, Builder, DType, Dim, Graph, HostTensor, Value, bind_shapes, evaluate, rules::Cut,
    validate,
};

type Step = for<'g> fn(Value<'g>, Value<'g>) -> Value<'g>;

fn joined<'g>(past: Value<'g>, x: Value<'g>) -> Value<'g> {
    x.builder().concat(&[past, x], 1)
}

/// Attends to what `step` makes of `past: [2, P, 4]` and `x: [2, T, 4]`. The positions come from
/// the shape of `past`, so they would show any room that the graph were let see.
fn decoder(step: Step) -> Graph {
    let builder = Builder::new();
    let [past, x] = [("past.0", "P"), ("x", "T")].map(|(name, len)| {
        builder.input(name, DType::F32, &[2.into(), builder.symbol(len), 4.into()])
    });
    let present = step(past, x + builder.size(past.dim(1), DType::F32).sin());
    builder.output("present.0", present);
    builder.output("y", x.causal_attention(present, present, None));
    builder.finish()
}

fn tokens(count: usize, seed: u64) -> HostTensor {
    let mut random = fastrand::Rng::with_seed(seed);
    tensor(DType::F32, &[2, count, 4], || random.f64() - 0.5)
}

/// The evaluator's `present` and `y`.
fn fed(graph: &Graph, past: &HostTensor, x: &HostTensor) -> [HostTensor; 2] {
    let shapes = [("past.0", past.shape()), ("x", x.shape())];
    let valid = validate(graph, &bind_shapes(graph, Bindings::new(), shapes)).unwrap();
    let given = |name: &str| Some(if name == "x" { x } else { past }.clone());
    evaluate(&valid, given).unwrap().try_into().unwrap()
}

fn run(session: &mut Session, x: &HostTensor) -> Result<HostTensor, Error> {
    let outputs = session.run(Inputs::new().with("x", x))?;
    assert_eq!(outputs.len(), 1);
    Ok(outputs[0].clone())
}

#[test]
fn each_run_gives_what_the_graph_would_from_its_last_output() {
    let steps: [Step; 5] = [
        joined,
        |past, x| joined(joined(past, x), -x),
        // The past is read after the new tokens are written.
        |past, x| joined(past, x) + past.sum(&[1], true),
        |past, x| joined(x, past),
        // A window that slides.
        |past, x| {
            let all = joined(past, x);
            all.slice_axis(1, Cut::range((all.dim(1) - 6).max(0), all.dim(1)))
        },
    ];
    for (at, graph) in steps.map(decoder).iter().enumerate() {
        for (setup, first) in setups(graph).into_iter().zip([2, 0].into_iter().cycle()) {
            let mut past = tokens(first, 0);
            let setup = if first > 0 { setup.parameter("past.0", &past) } else { setup };
            let mut session =
                setup.keep("past", "present").context(20).bind("T", 3).build().unwrap();
            for (seed, count) in (1..).zip([3, 1, 1, 2, 1]) {
                let (x, expected);
                x = tokens(count, seed);
                [past, expected] = fed(graph, &past, &x);
                let (found, expected) =
                    (floats(&run(&mut session, &x).unwrap()), floats(&expected));
                let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3);
                assert!(is_close, "step {at}, run {seed}: {found:?}, not {expected:?}");
                assert_eq!(session.kept_length(), past.shape()[1]);
                assert_eq!(session.parameter("past.0").unwrap().shape(), past.shape());
            }
        }
    }
}

#[test]
fn a_full_cache_changes_nothing_and_forks_and_resets_have_their_own_lengths() {
    for setup in setups(&decoder(joined)) {
        let setup = setup.keep("past", "present").parameter("past.0", tokens(1, 0));
        let mut session = setup.context(4).bind("T", 2).build().unwrap();
        let first = run(&mut session, &tokens(2, 1)).unwrap();
        let mut fork = session.fork().unwrap();
        let error = run(&mut session, &tokens(2, 2)).unwrap_err();
        assert!(matches!(error, Error::CacheFull { needed: 5, room: 4, .. }), "{error}");
        let second = run(&mut session, &tokens(1, 3)).unwrap();
        assert_eq!([session.kept_length(), fork.kept_length()], [4, 3]);
        session.reset().unwrap();
        assert_eq!(run(&mut session, &tokens(2, 1)).unwrap(), first);
        assert_eq!(run(&mut fork, &tokens(1, 3)).unwrap(), second);
    }
}

#[test]
fn a_cache_that_was_read_can_be_put_back() {
    for setup in setups(&decoder(joined)) {
        let setup = setup.keep("past", "present").parameter("past.0", tokens(2, 0));
        let mut session = setup.context(6).bind("T", 1).build().unwrap();
        let start = session.parameter("past.0").unwrap();
        assert_eq!(start, tokens(2, 0));
        let first = run(&mut session, &tokens(1, 1)).unwrap();
        let error = session.set_parameter("past.0", tokens(7, 0)).unwrap_err();
        assert!(matches!(error, Error::Weights(_)) && session.kept_length() == 3, "{error}");
        session.set_parameter("past.0", start).unwrap();
        assert_eq!(run(&mut session, &tokens(1, 1)).unwrap(), first);
    }
}

#[test]
fn state_of_one_shape_is_replaced_in_each_batch() {
    let builder = Builder::new();
    let [sum, x] = ["sum", "x"].map(|name| builder.input(name, DType::F32, &dims(&[2])));
    builder.output("next", sum + x);
    builder.output("y", sum * x);
    for setup in setups(&builder.finish()) {
        let setup = setup.keep("sum", "next").parameter("sum", array![1.0_f32, 2.0]);
        let mut session = setup.data_flow(DataFlow::from_names(2, ["y"]).unwrap()).build().unwrap();
        for y in [[1.0, 2.0, 4.0, 6.0], [4.0, 5.0, 10.0, 12.0]] {
            let outputs = session.run(Inputs::new().with("x", array![[1.0_f32, 1.0], [2.0, 2.0]]));
            assert_eq!(floats(&outputs.unwrap()[0]), y);
        }
    }
}

#[test]
fn appending_costs_the_same_however_long_the_cache_is() {
    let builder = Builder::new();
    let past = builder.input("past", DType::F32, &[8.into(), builder.symbol("P"), 64.into()]);
    let present = joined(past, builder.input("x", DType::F32, &dims(&[8, 1, 64])));
    builder.output("present", present);
    builder.output("y", present.slice_axis(1, Cut::Index(Dim::fixed(0))).exp());
    let setup = Session::builder(&builder.finish()).keep("past", "present").context(4096);
    let profile =
        |target: Target, len| setup.clone().target(target).bind("P", len).profile().unwrap();
    let [short, long] = [3, 4000].map(|len| profile(Target::mk2(), len).cycles().unwrap().total());
    assert!(long < short + short / 10, "{short} and {long}");
    let room = 8 * 4096 * 64 * size_of::<f32>();
    assert!(profile(Target::host(), 4000).memory().total_bytes() < room + room / 100);
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let setup = Session::builder(&decoder(joined)).target(Target::host()).bind("T", 1);
    let refusal = |setup: tilewright::SessionBuilder| match setup.build() {
        Err(Error::Keep(error)) => error,
        other => panic!("{other:?}"),
    };
    let kept = setup.clone().keep("past", "present");
    assert!(matches!(refusal(setup.clone().keep("pest", "present")), KeepError::NoInput { .. }));
    assert!(matches!(refusal(setup.keep("past", "next")), KeepError::NoOutput { .. }));
    assert!(matches!(refusal(kept.clone().keep("past.0", "y")), KeepError::FedTwice { .. }));
    assert!(matches!(refusal(kept.clone().context(usize::MAX)), KeepError::Context { .. }));
    let flow = DataFlow::from_names(2, ["y"]).unwrap();
    assert!(matches!(refusal(kept.clone().data_flow(flow)), KeepError::GrowsInStep { .. }));
    let flat = kept.clone().parameter("past.0", array![1.0_f32]).build();
    assert!(matches!(flat, Err(Error::Inputs(_))), "{flat:?}");
    let short = kept.bind("P", 9).context(4).profile();
    assert!(matches!(short, Err(Error::CacheFull { needed: 10, room: 4, .. })), "{short:?}");

    let builder = Builder::new();
    let past = builder.input("past", DType::F32, &dims(&[1, 2]));
    builder.output("longer", joined(past, past));
    builder.output("wider", joined(past, past).cast(DType::F64));
    builder.output("turned", past.transpose(0, 1));
    let setup = Session::builder(&builder.finish()).target(Target::host()).context(99);
    for output in ["wider", "turned"] {
        assert!(matches!(refusal(setup.clone().keep("past", output)), KeepError::Unlike { .. }));
    }
    let mut session = setup.keep("past", "longer").build().unwrap();
    session.run(Inputs::new()).unwrap();
    let second = session.run(Inputs::new());
    assert!(matches!(second, Err(Error::Keep(KeepError::FixedShape { .. }))), "{second:?}");
}
