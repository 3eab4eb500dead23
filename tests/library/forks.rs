//! Sessions that go on from another.

use crate::{
    harness::{dims, floats},
    sessions::setups,
    state::{WAYS, append, cache},
    training::{batches, network, started},
};
use ndarray::{Array2, array};
use tilewright::{AdamW, DType::F32, DataFlow, Error, HostTensor, Inputs, Session, Target};
use tilewright_ir::Builder;

#[test]
fn a_fork_has_the_state_so_far_and_then_its_own() {
    let held = |session: &Session| floats(&session.parameter("cache").unwrap());
    for setup in WAYS.into_iter().flat_map(|written| setups(&cache(2, written))) {
        let mut first = setup.build().unwrap();
        let unused = first.fork().unwrap();
        append(&mut first, 1.0, 0).unwrap();
        let mut second = first.fork().unwrap();
        append(&mut first, 2.0, 0).unwrap();
        assert_eq!(append(&mut second, 3.0, 0).unwrap(), [1.0, -1.0]);
        assert_eq!(held(&first), [1.0, 2.0, -1.0, -2.0]);
        first.reset().unwrap();
        assert_eq!(held(&second), [1.0, 3.0, -1.0, -3.0]);
        assert_eq!(second.parameter("batches").unwrap(), 2.0_f32.into());
        second.reset().unwrap();
        assert!([first, second, unused].iter().all(|session| held(session) == [0.0; 4]));
    }
}

#[test]
fn a_fork_trains_on_as_the_session_would() {
    for setup in setups(&network(F32, 0.25)) {
        let flow = DataFlow::from_names(5, ["entropy"]).unwrap();
        let setup = setup.train("entropy", AdamW::new(0.1)).data_flow(flow).threads(2);
        let mut session = started(setup, F32).seed(1).build().unwrap();
        session.run(batches(0..5, F32)).unwrap();
        session.set_learning_rate(0.03).unwrap();
        let mut fork = session.fork().unwrap();
        let expected = session.run(batches(5..10, F32)).unwrap();
        drop(session);
        assert_eq!(fork.run(batches(5..10, F32)).unwrap(), expected);
    }
}

#[test]
fn a_fork_shares_a_parameter_until_one_of_them_sets_it() {
    let builder = Builder::new();
    let weight = builder.parameter("w", F32, &dims(&[2, 1]), Default::default());
    builder.output("y", builder.input("x", F32, &dims(&[1, 2])).matmul(weight));
    let run = |session: &mut Session| {
        floats(&session.run(Inputs::new().with("x", array![[1.0_f32, 10.0]])).unwrap()[0])
    };
    for setup in setups(&builder.finish()) {
        let mut first = setup.parameter("w", array![[1.0_f32], [2.0]]).build().unwrap();
        let mut second = first.fork().unwrap();
        let [ours, theirs] = [&first, &second].map(|session| session.parameter("w").unwrap());
        assert_eq!(ours.as_bytes().as_ptr(), theirs.as_bytes().as_ptr());
        second.set_parameter("w", array![[3.0_f32], [4.0]]).unwrap();
        let mut third = second.fork().unwrap();
        assert_eq!([&mut first, &mut second, &mut third].map(run), [[21.0], [43.0], [43.0]]);
    }
}

#[test]
fn the_host_updates_in_place_where_nobody_else_sees_it() {
    let (builder, shape) = (Builder::new(), [200, 300]);
    let weight = builder.parameter("w", F32, &dims(&shape), Default::default());
    let y = builder.input("x", F32, &dims(&[1, 300])).matmul(weight.transpose(0, 1));
    builder.output("loss", y.sum(&[0, 1], false));
    let given = HostTensor::from(Array2::from_elem(shape, 2.0_f32));
    let setup = Session::builder(&builder.finish()).target(Target::host()).parameter("w", &given);
    let mut session = setup.train("loss", AdamW::new(0.5).weight_decay(0.0)).build().unwrap();
    // The parameter, its gradient and two moments.
    let copies = session.report().memory().total_bytes() as f64 / given.as_bytes().len() as f64;
    assert!(copies < 4.1, "{copies}\n{}", session.program());

    let batch = |x: f32| Inputs::new().with("x", Array2::from_elem([1, 300], x));
    let is_all =
        |values: &HostTensor, x: f64| floats(values).iter().all(|it| (it - x).abs() < 1e-5);
    // With a steady gradient, each step of Adam is the learning rate.
    for before in [2.0, 1.5] {
        let (fork, weights) = (session.fork().unwrap(), session.weights().unwrap());
        assert!(matches!(session.run(batch(f32::NAN)), Err(Error::NotFinite { .. })));
        session.run(batch(1.0)).unwrap();
        assert!(is_all(&session.parameter("w").unwrap(), before - 0.5));
        assert!(is_all(&fork.parameter("w").unwrap(), before));
        assert!(is_all(weights.get("w").unwrap(), before) && is_all(&given, 2.0));
    }
}
