//! Layers, memory at the peak, advice, sweeps, and finding a NaN.

use ndarray::array;
use tilewright::{Choice, Comparison, Error, Grid, MemoryKind, Report, Study, prelude::*};

graph!(
    struct Block {
        up: nn::LinearNoBias<64, 256>,
        down: nn::LinearNoBias<256, 64>,
    }

    impl Block {
        fn forward<B>(self, x: Tensor![f32, B, 64]) -> Tensor![f32, B, 64] {
            x + self.down.forward(self.up.forward(x).relu())
        }
    }

    fn model<B>(x: Tensor![f32, B, 64], blocks: [Block; 5], head: nn::LinearNoBias<64, 8>, total: &mut Tensor![f32, 1000]) -> Tensor![f32, B, 8] {
        let mut x = x;
        for block in blocks {
            x = block.forward(x);
        }
        *total += 1.0;
        head.forward(x)
    }

    fn logarithm(x: Tensor![f32, 2], again: Tensor![bool]) -> Tensor![f32, 2] {
        let mut y = x.log().tanh();
        if again {
            y = (y - 2.0).sqrt();
        }
        y
    }

    fn masked(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
        (select(x.gt(0.0), x, f32::NEG_INFINITY) * 2.0).softmax(0)
    }

    fn root(w: nn::LinearNoBias<1, 1>, x: Tensor![f32, 1]) -> Tensor![f32] {
        w.forward(x).sqrt().sum(0)
    }

    fn squares(x: Tensor![f16, 1]) -> Tensor![f32] {
        x.square().cast::<f32>().sum(0)
    }
);

fn on_tiny(rows: usize) -> tilewright::SessionBuilder {
    Session::builder(&model::graph()).target(Target::tiny()).bind("B", rows)
}

#[test]
fn repeated_layers_share_a_row() {
    let report = on_tiny(4).profile().unwrap();
    let layers = report.layers();
    let rows = layers
        .iter()
        .map(|it| (it.name(), it.depth(), it.count(), it.flops(), it.resident_bytes()));
    let (weights, flops) = (10 * 64 * 256 * 4, 10 * 2 * 4 * 64 * 256);
    let expected = [
        ("Block::forward.*", 0, 5, flops, weights),
        ("Block::forward.*/LinearNoBias::forward.*", 1, 10, flops, weights),
    ];
    assert_eq!(Vec::from_iter(rows.clone().take(2)), expected, "{report}");
    assert!(
        rows.clone().any(|it| it == ("LinearNoBias::forward.0", 0, 1, 2 * 4 * 64 * 8, 64 * 8 * 4)),
        "{report}"
    );
    let inside = report
        .operators()
        .iter()
        .filter(|it| it.origin().layer().is_some_and(|it| it.starts_with("Block")));
    assert_eq!(inside.map(|it| it.cycles().total()).sum::<u64>(), layers[0].cycles());
    assert!(report.to_string().contains("  Block::forward.*\n"), "{report}");
}

#[test]
fn the_kinds_of_memory_add_up() {
    for target in [Target::tiny(), Target::c600(), Target::wormhole(), Target::host()] {
        let report = on_tiny(64).target(target).profile().unwrap();
        let of = |kind| report.memory_by_kind().iter().find(|it| it.0 == kind).unwrap().1;
        let all: usize = report.memory_by_kind().iter().map(|it| it.1).sum();
        assert_eq!(all, report.memory().total_bytes() + report.memory().dram_bytes());
        // Tiles pad their pieces.
        let weights = (10 * 64 * 256 + 64 * 8) * 4;
        assert!((weights..weights * 11 / 10).contains(&of(MemoryKind::Parameter)), "{report}");
        assert!(
            (4000..4400).contains(&of(MemoryKind::State))
                && of(MemoryKind::Activation) >= 64 * 256 * 4,
            "{report}"
        );
        let live = report.live_at_peak().filter(|it| it.0 == MemoryKind::Activation);
        assert_eq!(live.map(|it| it.1.bytes()).sum::<usize>(), of(MemoryKind::Activation));
    }
}

#[test]
fn an_operator_moves_at_least_its_weights_from_dram() {
    let target =
        Target::from_toml("format = 1\nbase = 'wormhole'\ndram.parameter_share = 0").unwrap();
    let report = on_tiny(1).target(target).profile().unwrap();
    let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    let mut products =
        json["ops"].as_array().unwrap().iter().filter(|it| it["flops"] == 2 * 64 * 256).peekable();
    assert!(products.peek().is_some());
    for op in products {
        let (bytes, intensity) =
            (op["moved_bytes"]["dram"].as_f64().unwrap(), op["flops_per_byte"].as_f64().unwrap());
        assert!(
            (1.0..1.1).contains(&(bytes / f64::from(64 * 256 * 4)))
                && (0.45..=0.5).contains(&intensity),
            "{op}"
        );
        assert!(op["flops_per_second"].as_f64().unwrap() <= intensity * 250e9, "{op}");
        assert!(
            op["partition"].as_str().unwrap().starts_with("cells of")
                && op["result"].as_str().unwrap().starts_with("f32[1, ")
        );
    }
}

#[test]
fn answers_agree_with_single_profiles() {
    let fits = |rows, chips| {
        on_tiny(rows)
            .target(Target::tiny().with_chips(chips).unwrap())
            .profile()
            .unwrap()
            .memory()
            .fits()
    };
    let largest = Study::of(on_tiny(1)).largest("B").unwrap();
    assert!(fits(largest.size(), 1) && !fits(largest.size() + 1, 1));
    assert!(
        largest.obstacle().unwrap().contains("does not fit") && largest.report().memory().fits()
    );

    let fewest = Study::of(on_tiny(4000)).fewest_chips().unwrap().size();
    assert!(fewest > 2 && fits(4000, fewest) && (1..fewest).all(|chips| !fits(4000, chips)));
    assert_eq!(Study::of(on_tiny(1)).fewest_chips().unwrap().size(), 1);

    let small = Study::of(on_tiny(1)).with(Choice::figure("tiles", 2));
    assert!(matches!(small.largest("B"), Err(Error::OutOfMemory(_))));
    for error in [small.largest("T"), Study::of(on_tiny(1).target(Target::host())).largest("B")] {
        assert!(matches!(error, Err(Error::Study { .. })));
    }
}

#[test]
fn a_sweep_survives_its_points_and_its_shards_cover_it() {
    let grid = Grid::new().vary([1, 8, 5000].map(|rows| Choice::dim("B", rows)));
    let (study, grid) =
        (Study::of(on_tiny(1)), grid.vary([0, 16, 32].map(|it| Choice::figure("tiles", it))));
    let sweep = study.sweep(&grid, |done, all| assert!(done <= all && all == 9)).unwrap();
    for (point, (rows, tiles)) in sweep
        .points()
        .iter()
        .zip([1, 8, 5000].into_iter().flat_map(|rows| [0, 16, 32].map(|it| (rows, it))))
    {
        let single = Target::tiny()
            .with_tiles(tiles)
            .ok()
            .map(|it| on_tiny(rows).target(it).profile().unwrap());
        assert_eq!(point.seconds(), single.as_ref().and_then(Report::seconds));
        assert_eq!(
            (point.fits(), point.error().is_some()),
            (single.is_some_and(|it| it.memory().fits()), tiles == 0)
        );
    }
    let lines = |csv: String| {
        Vec::from_iter(
            csv.lines().skip(1).map(|it| Vec::from_iter(it.split(',').take(4)).join(",")),
        )
    };
    for shards in [0..4, 1..5] {
        let mut found = Vec::from_iter(shards.flat_map(|it| {
            lines(study.sweep(&grid.clone().shard(it, 4), |_, _| {}).unwrap().to_csv())
        }));
        let mut all = lines(sweep.to_csv());
        [&mut found, &mut all].into_iter().for_each(|it| it.sort());
        assert_eq!(found, all);
    }
}

#[test]
fn hardware_that_buys_nothing_is_no_good_trade() {
    let grid = Grid::new().vary([1e9, 2e9].map(|it| Choice::figure("clock_hz", it)));
    let grid = grid.vary([1 << 20, 1 << 21].map(|it| Choice::figure("tile_bytes", it)));
    let sweep = Study::of(on_tiny(64)).sweep(&grid, |_, _| {}).unwrap();
    assert_eq!(
        Vec::from_iter(sweep.points().iter().map(|it| it.is_best())),
        [true, false, true, false]
    );
}

#[test]
fn each_piece_of_advice_does_what_it_says() {
    for (rows, least) in [(4000, 3), (64, 1)] {
        let study = Study::of(on_tiny(rows));
        let report = study.advise().unwrap();
        assert!(report.advice().len() >= least, "{report}");
        for advice in report.advice() {
            let (key, value) =
                advice.flags().strip_prefix("--set ").unwrap().split_once('=').unwrap();
            let changed =
                study.builder(&[study.choice(key, value).unwrap()]).unwrap().profile().unwrap();
            assert!(
                changed.memory().fits() && (rows == 4000 || changed.seconds() < report.seconds()),
                "{advice}"
            );
        }
        assert!(on_tiny(rows).profile().unwrap().advice().is_empty());
    }
}

#[test]
fn a_report_says_what_the_lack_of_memory_costs() {
    let on_tiles =
        |report: &Report| report.cycles().map(|it| it.total() - it.host()).unwrap() as f64;
    let rows = Study::of(on_tiny(1)).largest("B").unwrap().size();
    let cramped = Study::of(on_tiny(rows)).advise().unwrap();
    let roomy =
        on_tiny(rows).target(Target::tiny().with_tile_bytes(1 << 30).unwrap()).profile().unwrap();
    let expected = format!("takes {:.1} times the cycles", on_tiles(&cramped) / on_tiles(&roomy));
    assert!(cramped.assumptions()[0].contains(&expected), "{expected}: {cramped}");
    assert!(cramped.advice().iter().any(|it| it.flags() == "--set tile_bytes=98304"), "{cramped}");
    assert_eq!(roomy.assumptions(), ["weights are stored in the graph's types"]);
}

#[test]
fn of_two_chips_that_are_as_quick_the_lesser_is_best() {
    for (key, lesser, greater) in [
        ("vector.emulation_factor", 8, 1),
        ("links.chips_per_host_link", 2, 1),
        ("tile_bytes", 100_000, 200_000),
    ] {
        let grid = Grid::new().vary([lesser, greater].map(|it| Choice::figure(key, it)));
        let sweep = Study::of(on_tiny(4)).sweep(&grid, |_, _| {}).unwrap();
        assert_eq!(
            Vec::from_iter(sweep.points().iter().map(|it| it.is_best())),
            [true, false],
            "{key}"
        );
    }
}

#[test]
fn a_search_starts_at_any_small_size_and_turns_back_from_too_many_stages() {
    let g = Builder::new();
    g.output("y", g.input::<f32>("x", [g.symbol("N")]).reshape((-1, 3)).exp());
    let setup = Session::builder(&g.finish()).target(Target::tiny());
    let size = Study::of(setup.clone()).largest("N").unwrap().size();
    assert!(!setup.bind("N", size + 3).profile().unwrap().memory().fits());

    // No pipeline divides the batch, so the cause is the memory, however many chips there are.
    let error = Study::of(on_tiny(100_000).split(Split::Pipeline)).fewest_chips().unwrap_err();
    assert!(matches!(error, Error::OutOfMemory(_)), "{error}");

    // Each of these matrices takes most of a chip, so only a stage for each will do.
    let g = Builder::new();
    let weights = (0..8).map(|at| g.parameter::<f32>(&format!("w{at}"), [380, 380]));
    g.output("y", weights.fold(g.input::<f32>("x", [1, 380]), |x, w| x.matmul(w)));
    let setup = Session::builder(&g.finish()).target(Target::tiny()).split(Split::Pipeline);
    assert_eq!(Study::of(setup).fewest_chips().unwrap().size(), 8);
}

#[test]
fn a_comparison_names_what_changed() {
    let [few, many] = [4, 64].map(|rows| on_tiny(rows).profile().unwrap());
    let text = Comparison::new(("few", &few), ("many", &many)).to_string();
    let work = text.lines().find(|line| line.ends_with("  work")).unwrap();
    assert!(work.contains("+1500.0%") && text.contains("  Block::forward.*\n"), "{text}");
    assert!(!Comparison::new(("a", &few), ("b", &few)).to_string().contains('%'));
}

fn culprit(setup: tilewright::SessionBuilder, inputs: Inputs) -> Option<(String, bool)> {
    match setup.check_finite(true).build().unwrap().run(inputs) {
        Err(Error::NotFiniteResult { origin, has_nan, .. }) => {
            Some((origin.operator().into(), has_nan))
        }
        other => other.map(|_| None).unwrap(),
    }
}

#[test]
fn a_run_fails_at_the_first_operator_that_is_not_finite() {
    let two = || Target::tiny().with_chips(2).unwrap();
    for (target, split) in [
        (Target::host(), Split::Auto),
        (Target::mk2(), Split::Auto),
        (two(), Split::Tensor),
        (two(), Split::Pipeline),
    ] {
        let on = |graph: &Graph| Session::builder(graph).target(target.clone()).split(split);
        let run = |x: f32, again: bool| {
            culprit(
                on(&logarithm::graph()),
                Inputs::new().with("x", array![1.0, x]).with("again", again),
            )
        };
        assert_eq!(run(2.0, false), None);
        // The tanh would hide it.
        assert_eq!(run(0.0, false), Some(("log".into(), false)));
        assert_eq!(run(-1.0, true), Some(("log".into(), true)));
        assert_eq!(run(2.0, true), Some(("sqrt".into(), true)));

        assert_eq!(
            culprit(on(&masked::graph()), Inputs::new().with("x", array![1.0_f32, -1.0])),
            None
        );
        let training = on(&root::graph()).seed(0).train("output", Sgd::new(0.1));
        assert_eq!(
            culprit(training, Inputs::new().with("x", array![0.0_f32])),
            Some(("gradient of sqrt".into(), false))
        );
    }
}

#[test]
fn a_gradient_that_overflows_by_its_scale_is_no_culprit() {
    let flow = DataFlow::from_names(1, ["x.grad"]).unwrap();
    for flow in [flow.clone(), flow.accumulate(2).unwrap()] {
        let shape = [&flow.leading_axes()[..], &[1]].concat();
        let all = |value| ndarray::ArrayD::from_elem(shape.clone(), f16::from_f32(value));
        let setup = Session::builder(&squares::graph()).target(Target::host());
        let setup = setup.differentiate("output").data_flow(flow).check_finite(true);
        let outputs = setup.clone().build().unwrap().run(Inputs::new().with("x", all(3.0)));
        assert_eq!(outputs.unwrap()[0], all(6.0).into());
        let overflow = setup.build().unwrap().run(Inputs::new().with("x", all(300.0)));
        let overflow = overflow.unwrap_err().to_string();
        assert!(overflow.contains("square at ") && !overflow.contains("gradient"), "{overflow}");
    }
}
