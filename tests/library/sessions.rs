//! Inputs, outputs, run errors and updates.

use crate::harness::{Case, dims};
use half::f16;
use ndarray::{Array, array};
use tilewright::{Error, Inputs, MismatchKind, Partials, Session, SessionBuilder, Target};
use tilewright_ir::{Builder, DType, Graph, HostTensor, Place};

/// Each target, and literal mode.
pub fn setups(graph: &Graph) -> [SessionBuilder; 4] {
    let on = |target| Session::builder(graph).target(target);
    [on(Target::host()), on(Target::mk2()), on(Target::tiny()), on(Target::tiny()).literal(true)]
}

fn sum_of_three() -> Graph {
    let builder = Builder::new();
    let shape = [builder.symbol("B"), 2.into()];
    let [a, b, c] = ["a", "b", "c"].map(|name| builder.input(name, DType::F32, &shape));
    builder.output("sum", a + b + c);
    builder.finish()
}

#[test]
fn symbols_come_from_example_inputs_and_sessions_move_between_threads() {
    let x = array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let inputs: Inputs = ["a", "b", "c"].into_iter().map(|name| (name, x.t())).collect();
    assert!(matches!(Session::builder(&sum_of_three()).build(), Err(Error::Validation(_))));

    let mut session = Session::builder(&sum_of_three()).bind_inputs(&inputs).build().unwrap();
    let outputs = std::thread::spawn(move || session.run(inputs)).join().unwrap().unwrap();
    assert_eq!(outputs.array::<f32>("sum").unwrap(), (&x.t() * 3.0).into_dyn());
    assert_eq!(outputs[0].shape(), [3, 2]);
    assert!(matches!(outputs.array::<f64>("sum"), Err(Error::Data(_))));
    let unknown = outputs.array::<f32>("total").unwrap_err().to_string();
    assert_eq!(unknown, "nothing is named `total`; the names are [\"sum\"]");
}

#[test]
fn every_wrong_input_is_named_at_once() {
    let mut session = Session::builder(&sum_of_three()).bind("B", 1).build().unwrap();
    let inputs =
        Inputs::new().with("a", array![[1.0f64, 2.0]]).with("b", array![1.0f32]).with("d", 1u8);
    let error = session.run(inputs).unwrap_err();
    let expected = "the inputs do not fit the graph:
  `d`: the graph has no such name
  `a`: expected f32[1, 2], found f64[1, 2]
  `b`: expected f32[1, 2], found f32[1]
  `c`: expected f32[1, 2], found nothing";
    assert_eq!(error.to_string(), expected);
    let Error::Inputs(mismatches) = error else { panic!("{error}") };
    let kinds: Vec<_> = mismatches.iter().map(|mismatch| mismatch.kind()).collect();
    use MismatchKind::*;
    assert_eq!(kinds, [Unknown, DType, Shape, Missing]);
}

#[test]
fn run_errors_name_their_operator_and_commit_nothing() {
    let builder = Builder::new();
    let table = builder.parameter("table", DType::I32, &dims(&[300]), Default::default());
    let indices = builder.input("indices", DType::I64, &dims(&[2]));
    let [first, second] = ["first", "second"].map(|name| builder.input(name, DType::I32, &[]));
    let found = table.gather(indices, 0).label("lookup");
    builder.output("y", ((found / first).label("one") % second).label("two"));
    builder.update(table, table + table.scalar_like(1.0));
    let graph = builder.finish();

    for setup in setups(&graph) {
        let mut session = setup.parameter("table", Array::from_iter(0..300)).build().unwrap();
        let mut run = |index: i64, first: i32, second: i32| {
            let inputs = Inputs::new().with("indices", array![-1, index]);
            session.run(inputs.with("first", first).with("second", second))
        };
        let Err(Error::IndexOutOfRange { origin, index: 300, bound: 300, .. }) = run(300, 1, 1)
        else {
            panic!("300 is out of range");
        };
        assert_eq!((origin.operator(), origin.label()), ("gather", Some("lookup")));
        assert!(matches!(origin.place(), Place::Source(line) if line.file() == file!()));
        assert!(run(0, 0, 1).unwrap_err().to_string().starts_with("div `one` at"));
        assert!(run(0, 1, 0).unwrap_err().to_string().starts_with("rem `two` at"));
        assert_eq!(run(7, 1, 1000).unwrap()[0], array![299, 7].into());
        assert_eq!(run(7, 1, 1000).unwrap()[0], array![300, 8].into());
    }
}

#[test]
fn updates_read_the_old_values_and_the_host_can_read_and_write_parameters() {
    let builder = Builder::new();
    let [a, b, fixed] = ["a", "b", "fixed"]
        .map(|name| builder.parameter(name, DType::F32, &dims(&[19, 19]), Default::default()));
    builder.output("old", a);
    builder.update(a, b.transpose(0, 1));
    builder.update(b, a.matmul(b).matmul(fixed.transpose(0, 1)));
    let graph = builder.finish();
    let matrix =
        |step: usize| Array::from_shape_fn((19, 19), |(i, j)| ((i * step + j) % 3) as f32 - 1.0);

    for setup in setups(&graph) {
        let (mut a, mut b, mut fixed) = (matrix(1), matrix(2), matrix(3));
        let mut session =
            setup.parameter("a", &a).parameter("b", &b).parameter("fixed", &fixed).build().unwrap();
        for step in 0..2 {
            assert_eq!(
                session.run(Inputs::new()).unwrap()[0].to_array::<f32>().unwrap(),
                a.clone().into_dyn()
            );
            (a, b) = (b.t().to_owned(), a.dot(&b).dot(&fixed.t()));
            for (name, values) in [("a", &a), ("b", &b), ("fixed", &fixed)] {
                assert_eq!(
                    session.parameter(name).unwrap().to_array::<f32>().unwrap(),
                    values.clone().into_dyn()
                );
            }
            (a, fixed) = (matrix(step + 4), matrix(step + 5));
            session.set_parameter("a", &a).unwrap();
            session.set_parameter("fixed", &fixed).unwrap();
        }
        assert!(matches!(session.set_parameter("a", 1.0f32), Err(Error::Weights(_))));
        assert!(matches!(session.parameter("c"), Err(Error::UnknownName { .. })));
    }
}

#[test]
fn f16_partials_change_the_numbers() {
    let case = Case::new(0);
    let column = |first: f32| {
        let values = (0..4096).map(|i| f16::from_f32(if i == 0 { first } else { 1.0 / 16.0 }));
        case.given(HostTensor::from_vec([4096, 1], values.collect()).unwrap())
    };
    case.output(column(256.0).transpose(0, 1).matmul(column(64.0)));
    let (graph, inputs) = case.finish();
    let run = |partials, literal| {
        let setup =
            Session::builder(&graph).target(Target::tiny()).partials(partials).literal(literal);
        setup.build().unwrap().run(&inputs).unwrap()[0].to_vec::<f16>().unwrap()[0].to_f32()
    };
    // The exact product is 16384 + 4095 / 256. There f16 has steps of 16, which swallow small sums.
    assert_eq!(run(Partials::F32, false), 16400.0);
    assert_eq!([run(Partials::F16, false), run(Partials::F16, true)], [16384.0; 2]);
}

#[test]
fn a_long_chain_needs_no_recursion() {
    let builder = Builder::new();
    let x = builder.input("x", DType::I32, &dims(&[2]));
    builder.output("y", (0..5_000).fold(x, |y, _| y.flip(0) + x));
    for setup in setups(&builder.finish()) {
        let outputs = setup.build().unwrap().run(Inputs::new().with("x", array![1, 0])).unwrap();
        assert_eq!(outputs[0], array![2501, 2500].into());
    }
}
