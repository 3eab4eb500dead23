//! One session for inputs of many sizes.

use crate::{
    harness::{dims, floats, sliding, tensor},
    sessions::setups,
    state::kept,
};
use ndarray::{Array1, array};
use tilewright::{
    AdamW, Anchor,
    DType::{F32, I64},
    DataFlow, Error, Graph, HostTensor, Inputs, Session, SizeError, Target,
};
use tilewright_ir::{Builder, Role, Yielded};

fn ramp(shape: &[usize]) -> HostTensor {
    let mut numbers = (0..).map(|index| f64::from(index % 11 - 5) / 8.0);
    tensor(F32, shape, || numbers.next().unwrap())
}

/// Appends `T` numbers to a cache, at once or in a loop, and gives the sum of the cache.
fn appending(in_loop: bool) -> Graph {
    let builder = Builder::new();
    let cache = kept(&builder, "cache", Role::State, F32, &[8]);
    let len = kept(&builder, "len", Role::State, I64, &[]);
    let count = builder.symbol("T");
    let x = builder.input("x", F32, &[count]);
    let next = if in_loop {
        let all = builder.repeat(count, &[cache], |turn, given| Yielded {
            carried: vec![given[0].write_slice(len + turn, x.read_slice(turn, 1.into(), 0), 0)],
            stacked: vec![],
        });
        all.carried[0]
    } else {
        cache.write_slice(len, x, 0)
    };
    builder.update(cache, next);
    builder.update(len, len + x.eq(x).cast(I64).sum(&[0], false));
    builder.output("sum", next.sum(&[0], false));
    builder.finish()
}

fn append(session: &mut Session, x: &[f32]) -> Result<f64, Error> {
    Ok(floats(&session.run(Inputs::new().with("x", Array1::from(x.to_vec())))?[0])[0])
}

#[test]
fn state_carries_from_size_to_size() {
    for setup in [false, true].into_iter().flat_map(|in_loop| setups(&appending(in_loop))) {
        let mut session = setup.bind_up_to("T", 4).build().unwrap();
        assert_eq!(append(&mut session, &[1.0, 2.0, 3.0]).unwrap(), 6.0);
        assert_eq!(append(&mut session, &[4.0]).unwrap(), 10.0);
        let mut fork = session.fork().unwrap();
        assert_eq!(append(&mut session, &[5.0, 6.0]).unwrap(), 21.0);
        assert!(matches!(append(&mut session, &[9.0; 4]), Err(Error::SliceOutOfRange { .. })));
        assert_eq!(append(&mut session, &[7.0]).unwrap(), 28.0);
        let cache = floats(&session.parameter("cache").unwrap());
        assert_eq!(cache, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 0.0]);
        session.reset().unwrap();
        assert_eq!(append(&mut session, &[1.0, 1.0]).unwrap(), 2.0);
        assert_eq!(append(&mut fork, &[10.0; 4]).unwrap(), 50.0);
    }
}

#[test]
fn a_run_of_no_elements_keeps_the_state() {
    for setup in setups(&appending(false)) {
        let mut session = setup.bind_up_to("T", 4).build().unwrap();
        let sums = [&[1.0, 2.0][..], &[], &[3.0]].map(|x| append(&mut session, x).unwrap());
        assert_eq!(sums, [3.0, 3.0, 6.0]);
    }
}

#[test]
fn each_size_gives_the_bits_and_the_report_of_a_session_bound_to_it() {
    let builder = Builder::new();
    let [batch, side] = ["B", "S"].map(|name| builder.symbol(name));
    let image = builder.input("image", F32, &[batch, 8.into(), side, side]);
    let weight = |name, shape| builder.parameter(name, F32, &dims(shape), Default::default());
    let x = image.conv(weight("filters", &[16, 8, 3, 3]), &sliding(&[[1; 4]; 2]), 1.into());
    builder.output("y", x.transpose(1, 3).matmul(weight("fc", &[5, 16]).transpose(0, 1)));
    for setup in setups(&builder.finish()).map(|setup| setup.seed(3)) {
        let open = setup.clone().bind_up_to("B", 3).bind_up_to("S", 8);
        let mut session = open.clone().build().unwrap();
        assert_eq!(session.report().to_json(), open.profile().unwrap().to_json());
        for (turn, [batch, side]) in
            [[1, 8], [3, 1], [2, 5], [1, 8], [3, 8]].into_iter().enumerate()
        {
            let fc = tensor(F32, &[5, 16], || (turn / 2) as f64 - 0.5);
            if turn % 2 == 0 {
                session.set_parameter("fc", &fc).unwrap();
            }
            let inputs = Inputs::new().with("image", ramp(&[batch, 8, side, side]));
            let mut fixed = setup.clone().bind_inputs(&inputs).parameter("fc", fc).build().unwrap();
            assert_eq!(session.run(&inputs).unwrap(), fixed.run(&inputs).unwrap());
            assert_eq!(session.report().to_json(), fixed.report().to_json());
        }
    }
}

#[test]
fn training_goes_on_across_sizes_as_it_would_through_checkpoints() {
    let builder = Builder::new();
    let x = builder.input("x", F32, &[builder.symbol("B"), 3.into()]);
    let y = x.matmul(builder.parameter("w", F32, &dims(&[3, 2]), Default::default()));
    builder.output("y", y);
    builder.output("loss", (y * y).sum(&[0, 1], false));
    let flow = DataFlow::new(2, [("loss", Anchor::All), ("y", Anchor::Sum)]).unwrap();
    for setup in setups(&builder.finish()) {
        let setup = setup.train("loss", AdamW::new(0.1)).data_flow(flow.clone());
        let mut session = setup.clone().bind_up_to("B", 6).seed(0).build().unwrap();
        let mut checkpoint = session.weights().unwrap();
        for batch in [4, 1, 2, 6, 4] {
            let inputs = Inputs::new().with("x", ramp(&[2, batch, 3]));
            let mut fixed = setup.clone().bind("B", batch).resume(checkpoint).build().unwrap();
            assert_eq!(session.run(&inputs).unwrap(), fixed.run(&inputs).unwrap());
            checkpoint = fixed.weights().unwrap();
        }
        assert_eq!(session.parameter("w").ok().as_ref(), checkpoint.get("w"));
        assert_eq!(session.parameter("tilewright.adamw.step").unwrap(), 10_u32.into());
    }
}

#[test]
fn a_size_that_trains_other_parameters_is_refused() {
    let builder = Builder::new();
    let [scale, bias] =
        ["scale", "bias"].map(|name| builder.parameter(name, F32, &[], Default::default()));
    let x = builder.input("x", F32, &[builder.symbol("T")]);
    builder.output("loss", (x * scale).sum(&[0], false) + bias);
    let setup = Session::builder(&builder.finish()).train("loss", AdamW::new(0.1));
    let mut session = setup.seed(0).bind_up_to("T", 2).build().unwrap();
    assert!(matches!(append(&mut session, &[]), Err(Error::Size(SizeError::TrainsOthers { .. }))));
    assert_eq!(append(&mut session, &[1.0]).unwrap(), 0.0);
}

#[test]
fn a_refused_size_is_named_and_leaves_the_session_usable() {
    let builder = Builder::new();
    let [a, b] = ["a", "b"].map(|name| builder.input(name, F32, &[builder.symbol("T")]));
    builder.output("y", (a + b).reshape(&[2.into(), (-1).into()]).sum(&[1], false));
    let setup = Session::builder(&builder.finish()).target(Target::host());
    let mut session = setup.clone().bind_up_to("T", 6).build().unwrap();
    let inputs =
        |a, b| Inputs::new().with("a", Array1::<f32>::ones(a)).with("b", Array1::<f32>::ones(b));
    let mut refusal = |refused: Inputs| {
        let error = session.run(refused).unwrap_err();
        assert_eq!(session.run(inputs(4, 4)).unwrap()[0], array![4.0_f32, 4.0].into());
        error
    };

    let error = refusal(inputs(8, 8));
    assert!(matches!(error, Error::Size(SizeError::PastBound { size: 8, bound: 6, .. })));
    assert_eq!(
        error.to_string(),
        "`T` is 8 in the input `a`, and the session was built for up to 6"
    );
    let error = refusal(inputs(2, 4));
    assert!(matches!(error, Error::Size(SizeError::InputsDisagree { sizes: [2, 4], .. })));
    assert_eq!(error.to_string(), "`T` is 2 in the input `a`, but 4 in `b`");
    assert!(matches!(refusal(inputs(3, 3)), Error::Validation(_)));
    for wrong in [
        inputs(2, 2).with("b", array![1, 1]),
        inputs(2, 2).with("a", 1.0_f32),
        inputs(4, 4).with("c", 1),
    ] {
        assert!(matches!(refusal(wrong), Error::Inputs(mismatches) if mismatches.len() == 1));
    }
    assert!(matches!(refusal(Inputs::new()), Error::Inputs(mismatches) if mismatches.len() == 2));

    assert!(matches!(setup.clone().bind_up_to("T", 5).build(), Err(Error::Validation(_))));
    let mut fixed = setup.bind_up_to("T", 6).bind("T", 4).build().unwrap();
    assert!(matches!(fixed.run(inputs(2, 2)), Err(Error::Inputs(_))));
}

#[test]
fn a_symbol_that_cannot_vary_is_refused_at_build() {
    let builder = Builder::new();
    let [len, width, copies] = ["T", "D", "N"].map(|name| builder.symbol(name));
    let x = builder.input("x", F32, &[len, width]);
    let weight = builder.parameter("w", F32, &[x.dims()[1], 2.into()], Default::default());
    builder.output("y", x.matmul(weight).broadcast_to(&[copies, len, 2.into()]));
    let setup = Session::builder(&builder.finish()).seed(0).bind("T", 2).bind("D", 2).bind("N", 2);
    let built = |symbol| setup.clone().bind_up_to(symbol, 4).build();
    built("T").unwrap();
    assert!(
        matches!(built("N"), Err(Error::Size(SizeError::NotInInputs { symbol, .. })) if symbol == "N")
    );
    let error = built("D").unwrap_err();
    assert!(matches!(error, Error::Size(SizeError::InParameter { .. })));
    assert!(error.to_string().starts_with("the shape of `w` depends on `D`"), "{error}");
    assert!(built("typo").unwrap_err().to_string().contains("no symbol `typo`"));
    let too_large = setup.target(Target::tiny()).bind_up_to("T", 1 << 20).build();
    assert!(matches!(too_large, Err(Error::OutOfMemory(_))));
}

#[test]
fn state_whose_shape_only_validation_knows_is_refused_at_another_size() {
    let builder = Builder::new();
    let x = builder.input("x", F32, &[builder.symbol("T")]);
    let halved = x.slice_axis(0, tilewright_ir::rules::Cut::every(2));
    let options = tilewright_ir::ParameterOptions { role: Role::State, ..Default::default() };
    let total = builder.parameter("total", F32, &halved.dims(), options);
    builder.update(total, total + halved);
    builder.output("sum", total.sum(&[0], false));
    let mut session = Session::builder(&builder.finish()).bind_up_to("T", 4).build().unwrap();
    assert_eq!(append(&mut session, &[1.0; 4]).unwrap(), 0.0);
    let error = append(&mut session, &[1.0; 2]).unwrap_err();
    assert!(error.to_string().starts_with("the shape of `total` depends on `T`"), "{error}");
    assert_eq!(append(&mut session, &[1.0; 4]).unwrap(), 2.0);
}
