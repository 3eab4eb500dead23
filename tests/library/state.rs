//! State, and slices of it at positions that depend on data.

use crate::{
    harness::{dims, floats},
    sessions::setups,
};
use ndarray::array;
use tilewright::{DataFlow, Error, Inputs, Session, Target};
use tilewright_ir::{
    Builder, DType, Graph, Init, ParameterOptions, Role, Value, Yielded, rules::Cut,
};

pub fn kept<'g>(
    builder: &'g Builder,
    name: &str,
    role: Role,
    dtype: DType,
    shape: &[usize],
) -> Value<'g> {
    let init = if role == Role::State { Init::Auto } else { Init::Constant(0.0) };
    builder.parameter(name, dtype, &dims(shape), ParameterOptions { role, init, default: None })
}

#[derive(Clone, Copy, Debug)]
pub enum Written {
    Plainly,
    InBranch,
    InLoop,
}

/// Appends a column to a cache, gives the one at `wanted`, and counts the batches in a buffer.
pub fn cache(room: usize, written: Written) -> Graph {
    let builder = Builder::new();
    let cache = kept(&builder, "cache", Role::State, DType::F32, &[2, room]);
    let len = kept(&builder, "len", Role::State, DType::I64, &[]);
    let batches = kept(&builder, "batches", Role::Buffer, DType::F32, &[]);
    let x = builder.input("x", DType::F32, &dims(&[2, 1]));
    let next = match written {
        Written::Plainly => cache.write_slice(len, x, 1),
        Written::InBranch => {
            builder.branch(len.ge(len.scalar_like(0.0)), &[cache], |is_true, it| {
                if is_true { vec![it[0].write_slice(len, x, 1)] } else { it }
            })[0]
        }
        Written::InLoop => {
            let turn = |_, it: Vec<_>| Yielded {
                carried: vec![Value::write_slice(it[0], len, x, 1)],
                stacked: vec![],
            };
            builder.repeat(2.into(), &[cache], turn).carried[0]
        }
    };
    builder.output("y", next.read_slice(builder.input("wanted", DType::I32, &[]), 1.into(), 1));
    builder.update(cache, next);
    builder.update(len, len + len.scalar_like(1.0));
    builder.update(batches, batches + batches.scalar_like(1.0));
    builder.finish()
}

pub fn append(session: &mut Session, x: f32, wanted: i32) -> Result<Vec<f64>, Error> {
    let inputs = Inputs::new().with("x", array![[x], [-x]]).with("wanted", wanted);
    Ok(floats(&session.run(inputs)?[0]))
}

pub const WAYS: [Written; 3] = [Written::Plainly, Written::InBranch, Written::InLoop];

#[test]
fn a_failed_batch_takes_back_what_it_wrote_in_place() {
    for setup in WAYS.into_iter().flat_map(|written| setups(&cache(3, written))) {
        let mut session = setup.build().unwrap();
        assert_eq!(append(&mut session, 1.0, 0).unwrap(), [1.0, -1.0]);
        for wanted in [-1, 3] {
            let error = append(&mut session, 9.0, wanted).unwrap_err();
            assert!(
                matches!(error, Error::SliceOutOfRange { position, len: 1, bound: 3, .. } if position == i64::from(wanted))
            );
        }
        assert_eq!(floats(&session.parameter("cache").unwrap()), [1.0, 0.0, 0.0, -1.0, 0.0, 0.0]);
        assert_eq!(append(&mut session, 2.0, 0).unwrap(), [1.0, -1.0]);
        assert_eq!(append(&mut session, 3.0, 1).unwrap(), [2.0, -2.0]);
        assert!(matches!(
            append(&mut session, 4.0, 0),
            Err(Error::SliceOutOfRange { position: 3, .. })
        ));
    }
}

#[test]
fn writing_a_slice_of_state_costs_what_the_slice_does() {
    for written in WAYS {
        let [small, large] = [1 << 12, 1 << 24]
            .map(|room| Session::builder(&cache(room, written)).profile().unwrap());
        let [small, large] = [small, large].map(|report| report.cycles().unwrap().total());
        assert!(large < small + small / 4, "{written:?}: {small} and {large}");
        let on_host =
            Session::builder(&cache(1 << 24, written)).target(Target::host()).profile().unwrap();
        assert!(on_host.memory().total_bytes() < (8 << 24) + 4096, "{written:?}");
    }
}

#[test]
fn state_is_reset_and_not_saved_and_a_buffer_is_the_reverse() {
    for setup in setups(&cache(2, Written::Plainly)) {
        let mut session = setup.clone().build().unwrap();
        append(&mut session, 1.0, 0).unwrap();
        let weights = session.weights().unwrap();
        assert!(weights.keys().eq(["batches"]));
        session.reset().unwrap();
        for mut session in [session, setup.resume(weights).build().unwrap()] {
            assert_eq!(append(&mut session, 2.0, 1).unwrap(), [0.0, 0.0]);
            assert_eq!(floats(&session.parameter("cache").unwrap()), [2.0, 0.0, -2.0, 0.0]);
            assert_eq!(session.parameter("batches").unwrap(), 2.0_f32.into());
        }
    }
}

#[test]
fn what_reads_the_old_value_still_sees_it() {
    let builder = Builder::new();
    let [a, b] = ["a", "b"].map(|name| kept(&builder, name, Role::State, DType::F32, &[2]));
    let x = builder.input("x", DType::F32, &dims(&[1]));
    builder.update(a, b.write_slice(builder.constant(0_i64), x, 0));
    builder.update(b, a.write_slice(builder.constant(1_i64), x, 0));
    builder.output("old", a);
    for setup in setups(&builder.finish()) {
        let mut session = setup.build().unwrap();
        let old = [1.0_f32, 2.0, 3.0]
            .map(|x| floats(&session.run(Inputs::new().with("x", array![x])).unwrap()[0]));
        assert_eq!(old, [[0.0, 0.0], [1.0, 0.0], [2.0, 1.0]]);
        assert_eq!(floats(&session.parameter("b").unwrap()), [2.0, 3.0]);
    }
}

#[test]
fn slices_have_gradients() {
    let builder = Builder::new();
    let [x, part] =
        [("x", 4), ("part", 2)].map(|(name, len)| builder.input(name, DType::F32, &dims(&[len])));
    let at = builder.input("at", DType::U8, &[]);
    let read = x.write_slice(at, part, 0).read_slice(at - at.scalar_like(1.0), 2.into(), 0);
    builder.output("loss", (read * builder.constant(array![3.0_f32, 5.0])).sum(&[0], false));
    let flow = DataFlow::from_names(1, ["part.grad", "x.grad"]).unwrap();
    for setup in setups(&builder.finish()) {
        let mut session = setup.differentiate("loss").data_flow(flow.clone()).build().unwrap();
        let inputs = Inputs::new().with("x", array![[0.0_f32, 0.0, 0.0, 0.0]]);
        let outputs = session
            .run(inputs.with("part", array![[0.0_f32, 0.0]]).with("at", array![2_u8]))
            .unwrap();
        assert_eq!(
            [floats(&outputs[0]), floats(&outputs[1])],
            [vec![5.0, 0.0], vec![0.0, 3.0, 0.0, 0.0]]
        );
    }
}

#[test]
fn a_failed_batch_takes_back_a_loop_that_wrote_more_than_the_state_holds() {
    let builder = Builder::new();
    let rows = kept(&builder, "rows", Role::State, DType::I64, &[8, 128]);
    let [x, room] = ["x", "room"].map(|name| builder.input(name, DType::I64, &[]));
    let all = builder.repeat(40.into(), &[rows], |turn, it| {
        // The later rows are first written when the parts have long outgrown the whole.
        let at = turn / x.scalar_like(5.0) + room;
        let row = (x + turn).broadcast_to(&dims(&[1, 128]));
        Yielded { carried: vec![it[0].write_slice(at, row, 0)], stacked: vec![] }
    });
    builder.update(rows, all.carried[0]);
    builder.output("y", x);
    let expected = ndarray::Array2::from_shape_fn((8, 128), |(row, _)| 100 + 5 * row as i64 + 4);
    for setup in setups(&builder.finish()) {
        let mut session = setup.build().unwrap();
        let mut run =
            |x: i64, room: i64| session.run(Inputs::new().with("x", x).with("room", room));
        run(100, 0).unwrap();
        for room in [1, 7] {
            assert!(matches!(run(0, room), Err(Error::SliceOutOfRange { position: 8, .. })));
        }
        assert_eq!(session.parameter("rows").unwrap(), expected.clone().into());
    }
}

#[test]
fn an_old_row_that_is_read_after_a_write_costs_what_the_row_does() {
    // Moves the first row to the second, puts `x` in its place, and gives it plus `x`.
    let shift = |room| {
        let builder = Builder::new();
        let rows = kept(&builder, "rows", Role::State, DType::F32, &[room, 2]);
        let x = builder.input("x", DType::F32, &dims(&[1, 2]));
        let first = Cut::range(0.into(), 1.into());
        let (old, column) = (rows.slice(&[first]), rows.transpose(0, 1).slice_axis(1, first));
        let moved = rows.write_slice(builder.constant(1_i64), old, 0);
        builder.update(rows, moved.write_slice(builder.constant(0_i64), x, 0));
        builder.output("y", column.transpose(0, 1) + x);
        builder.finish()
    };
    for setup in setups(&shift(3)) {
        let mut session = setup.build().unwrap();
        let sums = [1.0_f32, 2.0]
            .map(|x| floats(&session.run(Inputs::new().with("x", array![[x, -x]])).unwrap()[0]));
        assert_eq!(sums, [[1.0, -1.0], [3.0, -3.0]]);
        assert_eq!(floats(&session.parameter("rows").unwrap()), [2.0, -2.0, 1.0, -1.0, 0.0, 0.0]);
    }
    let on_host = Session::builder(&shift(1 << 20)).target(Target::host()).profile().unwrap();
    assert!(on_host.memory().total_bytes() < (8 << 20) + 4096);
}
