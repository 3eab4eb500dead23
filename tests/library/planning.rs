//! What the planner does to make a model fit, and to keep the tiles busy.

use crate::{
    harness::{agree, cumsum, dims, sliding},
    models,
};
use tilewright::{Report, Session, Target};
use tilewright_ir::{Builder, DType::F32, Graph, Value};

/// The bytes of a 64 x 512 matrix on each tile of `tiny`.
const SHARE: usize = 64 * 512 * 4 / 16;

/// The memory that the fullest tile of `tiny` needs beyond its code, for a function of that matrix.
fn needed(function: impl for<'g> Fn(Value<'g>) -> Value<'g>) -> usize {
    let builder = Builder::new();
    builder.output("y", function(builder.input("x", F32, &dims(&[64, 512]))));
    let report = Session::builder(&builder.finish()).target(Target::tiny()).profile().unwrap();
    report.memory().max_tile_bytes() - 1024
}

fn profile(graph: &Graph, batch: usize, target: Target) -> Report {
    Session::builder(graph).bind("B", batch).target(target).profile().unwrap()
}

#[test]
fn a_result_takes_the_place_of_an_operand_that_is_spent() {
    assert_eq!(needed(|x| cumsum(x.softmax(1), 1).softmax(1)), SHARE);
    assert_eq!(needed(|x| cumsum(x.softmax(1), 1) + x), 2 * SHARE);
}

#[test]
fn an_operand_that_is_still_wanted_is_left_alone() {
    let listings = agree(|case| {
        let x = case.input(F32, &[40, 40]).softmax(1);
        let kept = x.softmax(0);
        case.output(kept);
        case.output((kept.softmax(1) + x.transpose(0, 1)).softmax(1) * x);
    });
    assert!(listings.contains(", over %"), "{listings}");
}

#[test]
fn branches_are_finished_one_at_a_time() {
    let needed = needed(|x| {
        let branches: Vec<Value> = (0..6).map(|_| x.softmax(1)).collect();
        let sums: Vec<Value> = branches.iter().map(|branch| branch.sum(&[1], true)).collect();
        sums.into_iter().reduce(|a, b| a + b).unwrap()
    });
    assert!((2 * SHARE..3 * SHARE).contains(&needed), "{needed}");
}

#[test]
fn real_models_reach_a_fair_share_of_the_peak() {
    for (graph, batch, share) in [(models::minilm(), 8, 0.25), (models::resnet50(), 16, 0.2)] {
        let report = profile(&graph, batch, Target::mk2());
        let (cycles, peak) = (report.cycles().unwrap(), 32.0 * 1472.0);
        let reached = report.flops() as f64 / (cycles.total() - cycles.host()) as f64 / peak;
        assert!(reached >= share && (reached - report.share_of_peak()).abs() < 1e-9, "{report}");
    }
}

#[test]
fn a_tight_fit_is_planned_frugally_and_stays_quick() {
    let half = Target::mk2().with_tiles(736).unwrap();
    let [roomy, tight] = [624, 256].map(|kib| {
        profile(&models::resnet50(), 4, half.clone().with_tile_bytes(kib << 10).unwrap())
    });
    assert!(roomy.memory().max_tile_bytes() > 256 << 10 && tight.memory().fits(), "{tight}");
    assert!(tight.seconds().unwrap() < 2.0 * roomy.seconds().unwrap(), "{roomy}\n{tight}");
}

#[test]
fn a_pointwise_convolution_receives_only_the_pixels_that_its_stride_reads() {
    let cycles = |side: usize, stride: i64| {
        let builder = Builder::new();
        let x = builder.input("x", F32, &dims(&[16, 512, side, side])).softmax(3);
        let filters = builder.parameter("w", F32, &dims(&[1024, 512, 1, 1]), Default::default());
        builder.output("y", x.conv(filters, &sliding(&[[stride, 1, 0, 0]; 2]), 1.into()));
        let report = Session::builder(&builder.finish()).profile().unwrap();
        let conv = report.operators().iter().find(|it| it.flops() > 0).unwrap().cycles();
        conv.total() - conv.host()
    };
    assert!(cycles(28, 2) < cycles(14, 1) * 11 / 10);
}

#[test]
fn a_product_that_nearly_fills_the_chip_keeps_most_of_its_rate() {
    let share = |n: usize| {
        let builder = Builder::new();
        let a = builder.input("a", F32, &dims(&[8192, 8192]));
        builder.output("y", a.matmul(builder.input("b", F32, &dims(&[8192, n]))));
        let report = Session::builder(&builder.finish()).profile().unwrap();
        assert!(report.memory().fits(), "{report}");
        report.share_of_peak()
    };
    assert!(share(7000) > 0.75 * share(2048), "{} {}", share(7000), share(2048));
}

#[test]
fn more_memory_never_gives_a_much_slower_plan() {
    let builder = Builder::new();
    let x = builder.input("x", F32, &dims(&[24, 512]));
    builder.output("y", x.matmul(builder.input("w", F32, &dims(&[512, 3000]))).softmax(1));
    let (model, mut best) = (Session::builder(&builder.finish()), u64::MAX);
    for kib in (440..=520).step_by(10) {
        let target = Target::tiny().with_tile_bytes(kib << 10).unwrap();
        let report = model.clone().target(target).profile().unwrap();
        let cycles = report.cycles().unwrap().total();
        best = best.min(cycles);
        assert!(report.memory().fits() && cycles < best * 5 / 4, "{best} before\n{report}");
    }
}
