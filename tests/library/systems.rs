//! Several chips, and DRAM.

use crate::harness::{cumsum, dims, floats, tensor};
use ndarray::{Array2, Axis};
use serde_json::Value as Json;
use tilewright::{
    Bound, DataFlow, Error, Inputs, Report, Session, SessionBuilder, Sgd, Split, Store, Target,
};
use tilewright_ir::{Builder, DType, Graph, HostTensor, Value, primitive::Extreme};

const SPLITS: [Split; 4] = [Split::Tensor, Split::Pipeline, Split::Replicas, Split::Auto];

/// Layers of `width x width`, with the sum of the squares of the result as a loss.
fn layers(count: usize, width: usize) -> Graph {
    let builder = Builder::new();
    let mut x = builder.input("x", DType::F32, &[builder.symbol("B"), dims(&[width])[0]]);
    for layer in 0..count {
        let name = format!("layers.{layer}.weight");
        x = x
            .matmul(builder.parameter(&name, DType::F32, &dims(&[width; 2]), Default::default()))
            .tanh();
    }
    builder.output("y", x);
    builder.output("loss", (x * x).sum(&[0, 1], false));
    builder.finish()
}

fn on(chips: usize, graph: &Graph, rows: usize) -> SessionBuilder {
    Session::builder(graph)
        .target(Target::tiny().with_chips(chips).unwrap())
        .bind("B", rows)
        .seed(1)
}

fn rows(shape: &[usize]) -> HostTensor {
    let mut random = fastrand::Rng::with_seed(2);
    tensor(DType::F32, shape, || 4.0 * random.f64() - 2.0)
}

fn matrix(values: &HostTensor) -> Array2<f64> {
    Array2::from_shape_vec([values.shape()[0], values.shape()[1]], floats(values)).unwrap()
}

#[track_caller]
fn assert_near(found: &Array2<f64>, expected: &Array2<f64>, tolerance: f64) {
    let error = ((found - expected).pow2().sum() / expected.pow2().sum()).sqrt();
    assert!(error < tolerance, "off by {error}");
}

/// Runs [`layers`], and compares with ndarray.
#[track_caller]
fn check(session: &mut Session, count: usize, shape: [usize; 2], tolerance: f64) {
    let x = rows(&shape);
    let weight = |layer| matrix(&session.parameter(&format!("layers.{layer}.weight")).unwrap());
    let expected = (0..count).fold(matrix(&x), |x, layer| x.dot(&weight(layer)).mapv(f64::tanh));
    assert_near(
        &matrix(&session.run(Inputs::new().with("x", x)).unwrap()[0]),
        &expected,
        tolerance,
    );
}

#[test]
fn what_one_chip_cannot_hold_any_number_share() {
    let graph = layers(14, 190);
    let error = on(1, &graph, 3).build().unwrap_err();
    assert!(error.to_string().contains("its bytes alone need at least 2 chips"), "{error}");
    for (chips, split) in [3, 4, 7]
        .into_iter()
        .flat_map(|it| [Split::Tensor, Split::Pipeline, Split::Auto].map(|split| (it, split)))
    {
        let mut session = on(chips, &graph, 3).split(split).build().unwrap();
        check(&mut session, 14, [3, 190], 1e-5);
        let report = session.report();
        assert!(report.cycles().unwrap().link() > 0 && report.chips().len() == chips);
        assert_eq!(report.flops(), 14 * 2 * 3 * 190 * 190, "{report}");
        assert!(report.memory().resident_bytes() < 14 * 190 * 190 * 4 * 11 / 10, "{report}");
    }
    let Err(Error::OutOfMemory(error)) = on(3, &graph, 3).split(Split::Replicas).build() else {
        panic!()
    };
    assert!(
        error.to_string().starts_with("the model does not fit on 3 chips of tiny: tile"),
        "{error}"
    );
}

#[test]
fn replicas_divide_a_batch_that_one_chip_cannot_hold() {
    let graph = layers(2, 32);
    assert!(!on(1, &graph, 10_000).profile().unwrap().memory().fits());
    let mut session = on(5, &graph, 10_000).split(Split::Replicas).build().unwrap();
    check(&mut session, 2, [10_000, 32], 1e-5);
    assert_eq!(session.report().arrangement().to_string(), "5 replicas that divide each batch");
    assert!(session.report().chips().iter().all(|it| it.resident_bytes() >= 2 * 32 * 32 * 4));
}

#[test]
fn an_uneven_cut_keeps_whole_sequences_together() {
    let builder = Builder::new();
    let mut x = builder.input("x", DType::F32, &dims(&[8, 32, 32]));
    for layer in 0..4 {
        let project = |name| {
            x.matmul(builder.parameter(
                &format!("{layer}.{name}"),
                DType::F32,
                &dims(&[32; 2]),
                Default::default(),
            ))
        };
        x = x + project("q").matmul(project("k").transpose(1, 2)).softmax(2).matmul(project("v"));
    }
    builder.output("y", x);
    let setup = Session::builder(&builder.finish()).target(Target::tiny().with_chips(3).unwrap());
    let report = setup.split(Split::Replicas).profile().unwrap();
    assert_eq!((report.arrangement().chips_per_stage(), report.cycles().unwrap().link()), (3, 0));
}

#[test]
fn stored_weights_are_divided_and_can_be_replaced() {
    for (store, literal) in [(Store::Q8, false), (Store::Q4, true), (Store::Bf16, false)] {
        let setup = on(3, &layers(3, 96), 2).split(Split::Tensor).store(store);
        let mut session = setup.literal(literal).build().unwrap();
        let (mut fork, bytes) = (session.fork().unwrap(), session.weight_bytes());
        session
            .set_parameter("layers.1.weight", matrix(&rows(&[96, 96])).mapv(|it| it as f32 / 20.0))
            .unwrap();
        [&mut session, &mut fork].into_iter().for_each(|it| check(it, 3, [2, 96], 2e-2));
        assert_eq!([session.weight_bytes(), fork.weight_bytes()], [bytes; 2]);
    }
}

#[test]
fn training_gives_the_parameters_of_one_chip() {
    let graph = layers(4, 24);
    let trained = |setup: SessionBuilder| {
        let mut session = setup.bind_up_to("B", 12).train("loss", Sgd::new(0.01)).build().unwrap();
        for batch in [12, 5, 12] {
            session.run(Inputs::new().with("x", rows(&[batch, 24]))).unwrap();
        }
        let fork = session.fork().unwrap();
        [0, 3].map(|layer| matrix(&fork.parameter(&format!("layers.{layer}.weight")).unwrap()))
    };
    let expected = trained(on(1, &graph, 12).target(Target::host()));
    for (split, chips) in SPLITS.into_iter().zip([3, 3, 4, 2]) {
        let found = trained(on(chips, &graph, 12).split(split));
        (0..2).for_each(|at| assert_near(&found[at], &expected[at], 1e-5));
    }
}

#[test]
fn a_batch_that_fails_in_a_later_stage_changes_no_earlier_one() {
    let builder = Builder::new();
    let weight = |name| builder.parameter(name, DType::F32, &dims(&[8, 8]), Default::default());
    let [seen, first, table] = ["seen", "first", "table"].map(weight);
    let x = builder.input("x", DType::F32, &dims(&[1, 8]));
    let written = seen.write_slice(builder.constant(2_i64), x, 0);
    builder.update(seen, written);
    let y = written.matmul(first).matmul(table);
    builder.output("y", y.gather(builder.input("at", DType::I64, &[]), 0));
    let setup = Session::builder(&builder.finish()).target(Target::tiny().with_chips(2).unwrap());
    let mut session = setup.stage("first", 0).stage("table", 1).seed(0).build().unwrap();
    let (before, inputs) =
        (session.parameter("seen").unwrap(), Inputs::new().with("x", rows(&[1, 8])));
    let error = session.run(inputs.clone().with("at", 8_i64)).unwrap_err();
    assert!(matches!(error, Error::IndexOutOfRange { .. }), "{error}");
    assert_eq!(session.parameter("seen").unwrap(), before);
    session.run(inputs.with("at", 7_i64)).unwrap();
    assert_eq!(
        matrix(&session.parameter("seen").unwrap()).select(Axis(0), &[2]),
        matrix(&rows(&[1, 8]))
    );
}

fn flowing(setup: SessionBuilder, batches: usize) -> Report {
    setup.data_flow(DataFlow::from_names(batches, ["y"]).unwrap()).profile().unwrap()
}

#[test]
fn stages_and_replicas_overlap_their_batches() {
    let (graph, cycles) =
        (layers(8, 64), |report: &Report| report.cycles().unwrap().total() as f64);
    let alone = cycles(&flowing(on(1, &graph, 1), 1));
    let pipeline = |batches| flowing(on(4, &graph, 1).split(Split::Pipeline), batches);
    let (one, many) = (pipeline(1), pipeline(101));
    assert!(cycles(&one) > alone && cycles(&one) < 1.2 * alone, "{one}");
    let period = (cycles(&many) - cycles(&one)) / 100.0;
    assert!(period > alone / 4.0 && period < alone / 3.0, "{many}");
    for report in [&one, &many] {
        assert!((report.seconds_per_batch().unwrap() * 1e9 / period - 1.0).abs() < 0.01);
    }
    let replicas = flowing(on(4, &graph, 1).split(Split::Replicas), 102);
    assert_eq!((replicas.arrangement().replicas(), cycles(&replicas)), (4, 26.0 * alone));
    assert_eq!(replicas.flops(), 102 * 8 * 2 * 64 * 64);
}

#[test]
fn auto_is_no_slower_than_any_split_and_mixes_them_where_that_pays() {
    for (graph, rows, batches) in [
        (layers(8, 64), 1, 1),
        (layers(8, 64), 64, 1),
        (layers(8, 64), 2, 50),
        (layers(12, 160), 8, 200),
        (layers(14, 150), 2, 200),
    ] {
        let [tensor, pipeline, replicas, auto] =
            SPLITS.map(|split| flowing(on(6, &graph, rows).split(split), batches));
        for other in [tensor, pipeline, replicas].iter().filter(|it| it.memory().fits()) {
            assert!(auto.memory().fits() && auto.seconds() <= other.seconds(), "{auto}\n{other}");
        }
        if batches == 200 {
            assert!((2..6).contains(&auto.arrangement().replicas()), "{auto}");
        }
    }
}

#[test]
fn only_chips_that_stream_share_a_host_link() {
    let slow_links = "links.chips_per_host_link = 2\nlinks.hop_seconds = 1";
    let target = Target::from_toml(&format!("format = 1\nbase = 'tiny'\n{slow_links}")).unwrap();
    let builder = Builder::new();
    builder.output("y", builder.input("x", DType::F32, &dims(&[16_000])).softmax(0));
    let setup = Session::builder(&builder.finish());
    let on = |chips| setup.clone().target(target.clone().with_chips(chips).unwrap());
    let alone = on(1).profile().unwrap().cycles().unwrap();
    for chips in [2, 3] {
        assert_eq!(on(chips).profile().unwrap().cycles(), Some(alone));
    }
    // Each of two replicas takes one batch, at half of the 64 bytes a cycle.
    let both = flowing(on(2), 2).cycles().unwrap();
    assert_eq!(both.host() - alone.host(), 2 * 16_000 * 4 / 64);
}

#[test]
fn the_largest_system_has_a_report() {
    let largest = Target::from_toml("format = 1\nchips = 1024\ntiles = 65535\ntile_bytes = 1e12");
    assert!(on(1, &layers(1, 8), 2).target(largest.unwrap()).profile().unwrap().memory().fits());
}

#[test]
fn a_pinned_layer_is_in_its_stage() {
    let setup = on(3, &layers(6, 32), 2).stage("layers.3", 0).stage("layers.5", 2);
    let mut session = setup.build().unwrap();
    check(&mut session, 6, [2, 32], 1e-5);
    let layers = session.report().chips().iter().map(|chip| chip.resident_bytes() / (32 * 32 * 4));
    assert_eq!(Vec::from_iter(layers), [4, 1, 1]);
}

#[test]
fn nonsense_is_refused_with_its_cause() {
    let graph = layers(2, 8);
    let refusals = [
        (on(9, &graph, 1).split(Split::Pipeline), "a pipeline of 9 stages needs as many operators"),
        (on(2, &graph, 1).stage("layers.1", 2), "the target has chips for only 2"),
        (on(2, &graph, 1).stage("layers.1", 1).split(Split::Tensor), "`tensor` has no stages"),
        (on(2, &graph, 1).stage("layers.0", 1), "leaves one of the 2 stages without an operator"),
        (
            on(2, &layers(4, 8), 1).stage("layers.1", 1).stage("layers.2", 0),
            "do not run in that order",
        ),
        (on(2, &graph, 1).stage("layer.0", 1), "layer.0"),
    ];
    let targets = [
        (Target::mk2().with_chips(0), "`chips` must be a whole number from 1 to 4096, not 0"),
        (Target::host().with_chips(2), "`host` is no chip"),
        (
            Target::from_toml("format = 1\nchips = 2\nlinks.topology = 'none'"),
            "leaves every chip cut off",
        ),
        (Target::from_toml("format = 1\nlinks.topology = 'star'"), "one of \"line\", \"ring\""),
        (
            Target::from_toml("format = 1\nlinks.bytes_per_second = 0"),
            "`links.bytes_per_second` must be",
        ),
    ];
    let errors = refusals.map(|(setup, cause)| (setup.profile().unwrap_err(), cause));
    for (error, cause) in errors.into_iter().chain(targets.map(|it| (it.0.unwrap_err(), it.1))) {
        assert!(error.to_string().contains(cause), "{error}");
    }
}

fn with_dram(more: &str) -> Target {
    Target::from_toml(&format!("format = 1\nbase = 'tiny'\ndram.latency_cycles = 10\n{more}"))
        .unwrap()
}

#[test]
fn dram_holds_what_the_tiles_cannot_and_bounds_a_thin_product() {
    let (graph, bytes) = (layers(3, 700), 3.0 * 700.0 * 700.0 * 4.0);
    let cycles = [1, 2].map(|buffers| {
        let target = with_dram(&format!(
            "dram.bytes = 1e7\ndram.bytes_per_second = 2e9\nexchange.buffers = {buffers}"
        ));
        let mut session = on(1, &graph, 4).target(target).build().unwrap();
        check(&mut session, 3, [4, 700], 1e-5);
        let (report, cycles) = (session.report(), session.report().cycles().unwrap());
        assert!(
            report.operators()[0].bound() == Bound::Dram && cycles.total() as f64 > bytes / 2.0
        );
        cycles
    });
    // Only with two buffers does compute hide any of the reading.
    assert!(
        cycles[0].dram() as f64 > bytes / 2.0 && (cycles[1].dram() as f64) < bytes / 2.0,
        "{cycles:?}"
    );

    let report = on(1, &graph, 4).target(with_dram("dram.bytes = 2e6")).profile().unwrap();
    let error = report.out_of_memory().unwrap();
    assert!(
        error.is_in_dram()
            && error.least_chips() == 2
            && error.to_string().contains("the DRAM needs"),
        "{error}"
    );
}

#[test]
fn rows_of_any_length_stream_from_dram() {
    let operators: [for<'g> fn(Value<'g>) -> Value<'g>; 4] = [
        |x| cumsum(x, 1),
        |x| x.argmax(1, false),
        |x| x.softmax(1),
        |x| x.argsort(1, Extreme::Max),
    ];
    for (position, operator) in operators.into_iter().enumerate() {
        for shape in [[64, 128_256], [128, 128_256], [64, 262_144], [512, 262_144], [70, 1_000_000]]
        {
            let builder = Builder::new();
            builder.output("y", operator(builder.input("x", DType::F32, &dims(&shape))));
            let setup = Session::builder(&builder.finish()).target(Target::wormhole());
            let report = setup.profile().unwrap();
            assert!(report.memory().fits(), "operator {position} of {shape:?}\n{report}");
        }
    }
}

#[test]
fn a_lookup_reads_only_its_rows_of_a_table_in_dram() {
    let cycles = [10_000, 1_000_000].map(|count| {
        let builder = Builder::new();
        let table =
            builder.parameter("table", DType::F32, &dims(&[count, 4096]), Default::default());
        builder.output("rows", table.gather(builder.input("ids", DType::I64, &dims(&[3])), 0));
        let target = Target::from_toml("format = 1\nbase = 'wormhole'\ndram.bytes = 1e11").unwrap();
        Session::builder(&builder.finish()).target(target).profile().unwrap().cycles()
    });
    assert_eq!(cycles[0], cycles[1]);
}

#[test]
fn reports_count_each_link_and_each_kind_of_cycles() {
    let line =
        Target::from_toml("format = 1\nbase = 'tiny'\nchips = 3\nlinks.topology = 'line'").unwrap();
    let report = flowing(on(1, &layers(3, 64), 5).target(line).split(Split::Pipeline), 7);
    let carried = Vec::from_iter(report.links().iter().map(|link| (link.ends(), link.bytes())));
    assert_eq!(carried, [((0, Some(1)), [7 * 5 * 64 * 4, 0]), ((1, Some(2)), [7 * 5 * 64 * 4, 0])]);
    assert!(report.to_string().contains("\nsplit    a pipeline of 3 stages\n"), "{report}");
    assert!(report.to_chrome_trace().contains("custom, chip 2"));

    let json: Json = serde_json::from_str(&report.to_json()).unwrap();
    let kinds = ["compute", "exchange", "sync", "host", "dram", "link"]
        .map(|it| json["cycles"][it].as_u64().unwrap());
    assert_eq!(
        (&json["chips"], &json["cycles"]["total"]),
        (&3.into(), &kinds.iter().sum::<u64>().into())
    );
    assert_eq!(json["by_chip"][2]["active_until"], json["cycles"]["total"]);
}
