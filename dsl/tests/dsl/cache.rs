//! `nn::KvCache` as state. `reference` compares its numbers with PyTorch's.

use crate::support::{mistake, sessions};
use tilewright::{
    Error,
    ndarray::{Array2, array},
    prelude::*,
};

graph!(
    /// All scores are equal, so each token gives the mean of its sequence so far.
    fn means<B, T, Room>(
        x: Tensor![f32, B, T],
        kept: Tensor![i64, B],
        cache: &mut nn::KvCache<B, 1, Room, 1>,
    ) -> Tensor![f32, B, T] {
        cache.truncate(kept);
        let x = x.reshape([B, 1, T, 1]);
        cache.attend(x * 0.0, x, x).reshape([B, T])
    }

    fn grouped<Heads>(
        queries: Tensor![f32, 1, Heads, 1, 2],
        x: Tensor![f32, 1, 2, 1, 2],
        cache: &mut nn::KvCache<1, 2, 4, 2>,
    ) -> Tensor![f32, 1, Heads, 1, 2] {
        cache.attend(queries, x, x)
    }
);

fn run(session: &mut Session, x: [f32; 2], kept: [i64; 2]) -> Result<Vec<f32>, Error> {
    let inputs = Inputs::new().with("x", array![[x[0]], [x[1]]]);
    Ok(session.run(inputs.with("kept", array![kept[0], kept[1]]))?[0].to_vec()?)
}

#[test]
fn each_sequence_has_its_own_length_and_a_full_one_changes_nothing() {
    const ALL: i64 = i64::MAX;
    for mut session in sessions(&means::graph(), &[("B", 2), ("T", 1), ("Room", 2)]) {
        let session = &mut session;
        assert_eq!(run(session, [2.0, f32::NAN], [ALL, ALL]).unwrap()[0], 2.0);
        assert_eq!(run(session, [4.0, 10.0], [ALL, 0]).unwrap(), [3.0, 10.0]);

        let error = run(session, [6.0, 99.0], [ALL, ALL]).unwrap_err();
        assert!(matches!(error, Error::CacheFull { needed: 3, room: 2, .. }), "{error}");
        let text = error.to_string();
        assert!(text.contains("the cache is full") && text.contains("dsl/cache.rs:19"), "{text}");
        let error = run(session, [6.0, 99.0], [-1, ALL]).unwrap_err();
        assert!(matches!(error, Error::IndexOutOfRange { index: -1, .. }), "{error}");

        assert_eq!(run(session, [8.0, 20.0], [1, ALL]).unwrap(), [5.0, 15.0]);
        session.reset().unwrap();
        assert_eq!(run(session, [1.0, 7.0], [ALL, ALL]).unwrap(), [1.0, 7.0]);
    }
}

#[test]
fn the_host_works_in_memory_that_does_not_grow_with_the_room() {
    let working_bytes = |room: usize| {
        let setup = Session::builder(&means::graph()).target(Target::host());
        let mut session =
            setup.bind("B", 2).bind_up_to("T", 16).bind("Room", room).build().unwrap();
        let bytes = session.report().memory().total_bytes() - 2 * 2 * room * size_of::<f32>();
        let mut run = |x: Array2<f32>| {
            let inputs = Inputs::new().with("x", x).with("kept", array![9_i64, 1]);
            session.run(inputs).unwrap()[0].to_vec::<f32>().unwrap()
        };
        assert_eq!(run(array![[1.0, 3.0], [2.0, 8.0]]), [1.0, 2.0, 2.0, 5.0]);
        assert!((run(array![[5.0], [4.0]]).iter()).all(|mean| (mean - 3.0).abs() < 1e-6));
        bytes
    };
    assert_eq!(working_bytes(16), working_bytes(4096));
}

#[test]
fn heads_that_do_not_divide_among_the_groups_are_refused() {
    let text = mistake(&grouped::graph(), &[("Heads", 3)]).to_string();
    assert!(text.contains("3 heads of queries do not divide among 2"), "{text}");
}
