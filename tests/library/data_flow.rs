//! Data flows, and what their anchors return.

use crate::{
    harness::{dims, floats, tensor},
    sessions::setups,
};
use ndarray::{Array, Array2, array};
use tilewright::{Anchor, DataFlow, DataFlowError, Error, Inputs, Session};
use tilewright_ir::{Builder, DType, Graph, HostTensor};

#[test]
fn the_default_data_flow_anchors_nothing() {
    let flow = DataFlow::default();
    assert_eq!((flow.anchors().len(), flow.batches_per_step()), (0, 0));
    assert!(!flow.is_anchored("one"));
}

#[test]
fn anchors_are_listed_by_name_with_their_kinds() {
    let flow = DataFlow::new(5, [("two", Anchor::Final), ("one", Anchor::All)]).unwrap();
    assert_eq!(flow.batches_per_step(), 5);
    assert_eq!(Vec::from_iter(flow.anchors()), [("one", Anchor::All), ("two", Anchor::Final)]);
    let kinds = ["one", "two", "three"].map(|name| flow.anchor(name));
    assert_eq!(kinds, [Some(Anchor::All), Some(Anchor::Final), None]);
    assert!(flow.is_anchored("one") && !flow.is_anchored("three"));
    assert_eq!(flow.clone(), flow);
}

#[test]
fn only_every_n_has_a_period() {
    let flow = DataFlow::new(6, [("one", Anchor::EveryN(2)), ("two", Anchor::Final)]).unwrap();
    assert_eq!(flow.period("one"), Ok(2));
    assert!(matches!(flow.period("two"), Err(DataFlowError::NotPeriodic { .. })));
    assert!(matches!(flow.period("three"), Err(DataFlowError::NotAnchored { .. })));
}

#[test]
fn a_period_may_not_exceed_the_batches() {
    let error = DataFlow::new(5, [("one", Anchor::EveryN(6))]).unwrap_err();
    assert_eq!(error.to_string(), "`one`: the period 6 exceeds the 5 batches per step");
}

#[test]
fn a_period_must_divide_the_batches() {
    let error = DataFlow::new(5, [("one", Anchor::EveryN(3))]).unwrap_err();
    assert_eq!(error.to_string(), "`one`: the period 3 does not divide the 5 batches per step");
}

#[test]
fn a_list_of_names_is_all_or_one_given_kind() {
    let each = |anchor| DataFlow::new(3, [("one", anchor), ("two", anchor)]);
    assert_eq!(DataFlow::from_names(3, ["one", "two"]), each(Anchor::All));
    assert_eq!(DataFlow::from_names_with(3, ["one", "two"], Anchor::Sum), each(Anchor::Sum));
}

#[test]
fn anchors_parse_in_any_letter_case() {
    use Anchor::*;
    let texts = [("ALL", All), ("final", Final), (" Sum", Sum), ("everyN( 4 )", EveryN(4))];
    for (text, anchor) in texts {
        assert_eq!((text.parse(), anchor.to_string().parse()), (Ok(anchor), Ok(anchor)));
    }
    for wrong in ["EveryN", "EveryN(-1)", "EveryN(0)", "Final(2)", "last"] {
        let parsed = wrong.parse::<Anchor>();
        assert!(matches!(parsed, Err(DataFlowError::Parse { text, .. }) if text == wrong));
    }
}

#[test]
fn senseless_data_flows_are_refused() {
    use DataFlowError::*;
    assert!(matches!(DataFlow::new(4, [("a", Anchor::EveryN(0))]), Err(ZeroPeriod { .. })));
    assert_eq!(DataFlow::from_names(0, ["a"]), Err(NoBatches));
    assert!(matches!(DataFlow::from_names(1, ["a", "a"]), Err(AnchoredTwice { .. })));
    assert!(matches!(DataFlow::from_names(usize::MAX, ["a"]), Err(TooManyBatches { .. })));
}

/// `y = -doubled`, where `doubled = x + x` and `x` is `[W]`.
fn doubling(dtype: DType) -> Graph {
    let builder = Builder::new();
    let x = builder.input("x", dtype, &[builder.symbol("W")]);
    let doubled = (x + x).named("doubled");
    doubled.gt(x).named("grew");
    builder.output("y", -doubled);
    builder.finish()
}

/// The batches 1, 2, .. 8, each of `width` equal elements.
fn one_to_eight(width: usize) -> Inputs {
    Inputs::new().with("x", Array2::from_shape_fn((8, width), |(batch, _)| batch as f32 + 1.0))
}

#[test]
fn each_kind_returns_its_values_of_inputs_intermediates_and_outputs() {
    let kinds: [(Anchor, &[usize], &[f32]); 5] = [
        (Anchor::All, &[8, 40], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]),
        (Anchor::EveryN(4), &[2, 40], &[4.0, 8.0]),
        (Anchor::EveryN(8), &[1, 40], &[8.0]),
        (Anchor::Final, &[40], &[8.0]),
        (Anchor::Sum, &[40], &[36.0]),
    ];
    let inputs = one_to_eight(40);
    for (anchor, shape, values) in kinds {
        let flow = DataFlow::from_names_with(8, ["y", "x", "doubled"], anchor).unwrap();
        let times = |factor: f32| {
            let values = values.iter().flat_map(|value| [value * factor; 40]).collect();
            HostTensor::from_vec(shape, values).unwrap()
        };
        let expected = [("doubled", &times(2.0)), ("x", &times(1.0)), ("y", &times(-2.0))];
        for setup in setups(&doubling(DType::F32)) {
            let mut session = setup.data_flow(flow.clone()).bind_inputs(&inputs).build().unwrap();
            for _ in 0..2 {
                assert_eq!(Vec::from_iter(session.run(&inputs).unwrap().iter()), expected);
            }
        }
    }
}

#[test]
fn sums_of_f16_accumulate_in_f32() {
    let flow = DataFlow::new(9, [("x", Anchor::Sum)]).unwrap();
    let mut terms = [2048.0].into_iter().chain([1.0; 8]);
    let inputs = Inputs::new().with("x", tensor(DType::F16, &[9, 1], || terms.next().unwrap()));
    let setup = Session::builder(&doubling(DType::F16)).bind("W", 1).data_flow(flow);
    let sum = &setup.build().unwrap().run(inputs).unwrap()[0];
    assert_eq!((sum.dtype(), floats(sum)), (DType::F16, vec![2056.0]));
}

#[test]
fn the_report_counts_what_crosses_the_host_link() {
    let setup = Session::builder(&doubling(DType::F32)).bind("W", 50_000);
    let once = setup.profile().unwrap().cycles().unwrap();
    let flowing = |anchor| setup.clone().data_flow(DataFlow::new(8, [("y", anchor)]).unwrap());
    let cycles = |anchor| flowing(anchor).profile().unwrap().cycles().unwrap();
    // The input and the output are of one size.
    let stream = once.host() / 2;
    let kinds = [Anchor::All, Anchor::EveryN(4), Anchor::Final, Anchor::Sum];
    assert_eq!(kinds.map(|anchor| cycles(anchor).host()), [16, 10, 9, 9].map(|n| n * stream));
    assert_eq!(cycles(Anchor::All).total(), 8 * once.total());
    assert!(cycles(Anchor::Sum).compute() > cycles(Anchor::Final).compute());

    let listing = flowing(Anchor::EveryN(4)).build().unwrap().program().to_string();
    assert!(listing.contains("repeat for 8 batches:") && listing.contains("once in 4 batches"));
}

#[test]
fn a_wrong_leading_axis_is_explained() {
    let flow = DataFlow::from_names(8, ["y"]).unwrap();
    let setup = Session::builder(&doubling(DType::F32)).bind("W", 2).data_flow(flow);
    let error = setup.build().unwrap().run(Inputs::new().with("x", array![1.0_f32, 2.0]));
    let expected = "the inputs do not fit the graph:\n  `x`: expected f32[8, 2], found f32[2] \
        (the leading axis is the data flow's 8 batches per step, and each batch is [2])";
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn anchors_that_the_graph_cannot_give_are_refused() {
    let refusal = |name, anchor| {
        let flow = DataFlow::new(2, [(name, anchor)]).unwrap();
        Session::builder(&doubling(DType::F32)).bind("W", 2).data_flow(flow).build().unwrap_err()
    };
    let unknown = r#"nothing is named `z`; the names are ["doubled", "grew", "x", "y"]"#;
    assert_eq!(refusal("z", Anchor::All).to_string(), unknown);
    assert!(matches!(refusal("x.grad", Anchor::All), Error::NoLoss { .. }));
    assert!(
        refusal("grew", Anchor::Sum).to_string().contains("takes floats or integers, not bool")
    );
}

#[test]
fn a_failed_batch_commits_nothing_and_those_before_it_stand() {
    let builder = Builder::new();
    let total = builder.parameter("total", DType::I32, &dims(&[20]), Default::default());
    let divisor = builder.input("divisor", DType::I32, &[]);
    builder.update(total, total + divisor);
    builder.output("share", builder.constant(12) / divisor);
    let flow = DataFlow::new(4, [("share", Anchor::Sum)]).unwrap();

    for setup in setups(&builder.finish()) {
        let mut session = setup.seed(0).data_flow(flow.clone()).build().unwrap();
        let error = session.run(Inputs::new().with("divisor", array![1, 2, 0, 4])).unwrap_err();
        assert!(error.to_string().starts_with("batch 2 (counted from 0) failed"), "{error}");
        let Error::Batch { batch: 2, cause, .. } = error else { panic!("{error}") };
        assert!(matches!(*cause, Error::DivisionByZero { .. }));
        assert_eq!(session.parameter("total").unwrap(), Array::from_elem(20, 3).into());

        // The sums of the broken step are gone.
        let outputs = session.run(Inputs::new().with("divisor", array![1, 2, 3, 4])).unwrap();
        assert_eq!(outputs[0], (12 + 6 + 4 + 3).into());
        assert_eq!(Vec::from_iter(session.weights().unwrap().keys()), ["total"]);
    }
}
