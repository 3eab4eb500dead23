//! Accumulation, replicas, pipelines and recomputation, held against one plain batch on the host.

use crate::harness::{dims, floats, tensor};
use fastrand::Rng;
use ndarray::{Array, ArrayD, Axis};
use std::collections::BTreeMap;
use tilewright::{
    AdamW, Anchor, DataFlow, DataFlowError, Error, Inputs, Optimizer, Session, SessionBuilder, Sgd,
    Split, Target,
};
use tilewright_ir::{Builder, DType, Graph, Init, ParameterOptions, Role, Value, Yielded};

const WIDTH: usize = 12;
const WORDS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layer {
    Dense,
    Residual,
    Norm,
    /// It reads the first layer's result.
    Skip,
    /// It multiplies by the embedding's table.
    Tied,
    Branch,
    Loop,
    Dropout,
    BatchNorm,
    /// It hands its mean to the first layer of the next micro-batch.
    Feedback,
}

/// Those whose rows do not affect each other.
const ROW_WISE: [Layer; 9] = {
    use Layer::*;
    [Dense, Dense, Residual, Residual, Norm, Skip, Tied, Branch, Loop]
};

/// From `x` and `ids` of `B` rows to a `loss` that is their mean.
fn model(layers: &[Layer], dtype: DType) -> Graph {
    let builder = Builder::new();
    let variable = |name: String, shape: &[usize], role, init| {
        builder.parameter(
            &name,
            dtype,
            &dims(shape),
            ParameterOptions { role, init, default: None },
        )
    };
    let weight =
        |name: String, shape: &[usize]| variable(name, shape, Role::Trained, Init::Uniform(0.4));
    let (rows, table) = (builder.symbol("B"), weight("table".into(), &[WORDS, WIDTH]));
    let mut x = builder.input("x", DType::F32, &[rows, dims(&[WIDTH])[0]]).cast(dtype)
        + table.gather(builder.input("ids", DType::I64, &[rows]), 0);
    let memory = variable("memory".into(), &[WIDTH], Role::State, Init::Constant(0.0));
    if layers.contains(&Layer::Feedback) {
        x = x + memory;
    }
    let first = x.tanh();
    for (at, layer) in layers.iter().enumerate() {
        let name = |part: &str| format!("layers.{at}.{part}");
        let vector = |part| weight(name(part), &[WIDTH]);
        let dense = || {
            let (matrix, bias) = (weight(name("weight"), &[WIDTH; 2]), vector("bias"));
            move |x| (Value::matmul(x, matrix.transpose(0, 1)) + bias).tanh()
        };
        x = match layer {
            Layer::Dense => dense()(x),
            Layer::Residual => x + dense()(x) * x.sin(),
            Layer::Norm => x.layer_norm(vector("weight"), vector("bias"), 1e-2),
            Layer::Skip => dense()(x) * first,
            Layer::Tied => x.matmul(table.transpose(0, 1)).softmax(-1).matmul(table) + x,
            Layer::Branch => {
                let (dense, sum) = (dense(), table.sum(&[0, 1], false));
                let choose =
                    |is_true, x: Vec<_>| vec![if is_true { dense(x[0]) } else { dense(-x[0]) }];
                builder.branch(sum.lt(sum.scalar_like(50.0)), &[x], choose)[0]
            }
            Layer::Loop => {
                let dense = dense();
                let turn =
                    |_, x: Vec<_>| Yielded { carried: vec![dense(x[0])], stacked: Vec::new() };
                builder.repeat(2.into(), &[x], turn).carried[0]
            }
            Layer::Dropout => dense()(x).dropout(0.3),
            Layer::BatchNorm => {
                let running = |part, start| {
                    variable(name(part), &[WIDTH], Role::Buffer, Init::Constant(start))
                };
                let vectors = [
                    vector("weight"),
                    vector("bias"),
                    running("mean", 0.0),
                    running("variance", 1.0),
                ];
                x.batch_norm_training(vectors, 1e-2, 0.1)
            }
            Layer::Feedback => {
                builder.update(memory, x.mean(&[0], false));
                dense()(x)
            }
        };
    }
    builder.output("y", x);
    builder.output(
        "loss",
        (x.cast(DType::F32) - builder.constant(0.5_f32)).square().mean(&[0, 1], false),
    );
    builder.finish()
}

/// The same numbers for any axes of the same volume.
fn data(axes: &[usize]) -> Inputs {
    let mut random = Rng::with_seed(5);
    let x = tensor(DType::F32, &[axes, &[WIDTH]].concat(), || 2.0 * random.f64() - 1.0);
    Inputs::new()
        .with("x", x)
        .with("ids", tensor(DType::I64, axes, || random.usize(..WORDS) as f64))
}

fn flow(batches: usize, accumulation: usize, replicas: usize) -> DataFlow {
    let flow = DataFlow::new(batches, [("loss", Anchor::All)]);
    flow.unwrap().accumulate(accumulation).unwrap().replicas(replicas).unwrap()
}

fn system(chips: usize, keys: &str) -> Target {
    Target::from_toml(&format!(
        "format = 1\nbase = 'tiny'\ntiles = 4\ntile_bytes = 1e7\nchips = {chips}\n{keys}"
    ))
    .unwrap()
}

/// The parameters and buffers, by name.
fn weights(session: &Session, graph: &Graph) -> BTreeMap<String, Vec<f64>> {
    let all = graph.parameters().into_iter().map(|it| it.name().to_owned());
    let all = all.filter(|name| !name.starts_with("tilewright."));
    all.map(|name| (name.clone(), floats(&session.parameter(&name).unwrap()))).collect()
}

/// Compares how far two sessions have moved from where they began.
#[track_caller]
fn assert_same_moves(
    graph: &Graph,
    start: &BTreeMap<String, Vec<f64>>,
    sessions: [&Session; 2],
    tolerance: f64,
) {
    let [found, expected] = sessions.map(|session| weights(session, graph));
    let distance =
        |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    let longest = start.iter().map(|(name, it)| distance(it, &expected[name])).fold(0.0, f64::max);
    assert!(longest > 1e-3, "nothing has moved");
    for name in start.keys() {
        let error = distance(&found[name], &expected[name]) / longest;
        assert!(error < tolerance, "{name} is off by {error}\n{}", sessions[0].program());
    }
}

/// The builder for tiles so small that its activations do not fit, if recomputing them helps.
fn cramped(builder: &SessionBuilder, target: &Target) -> Option<SessionBuilder> {
    let roomy = builder.profile().unwrap();
    let (code, all) = (roomy.memory().code_bytes(), roomy.memory().max_tile_bytes());
    let on = |percent: usize| {
        builder
            .clone()
            .target(target.clone().with_tile_bytes(code + (all - code) * percent / 100).unwrap())
    };
    let tries = [80, 65, 55, 45, 35].into_iter().map(on).map(|it| (it.profile().unwrap(), it));
    let mut fitting = tries.take_while(|it| it.0.memory().fits());
    fitting.find(|it| it.0.recomputed_operators() > 0).map(|it| it.1)
}

/// The builder for a random system, split and mode.
fn spread(random: &mut Rng, builder: SessionBuilder, replicas: usize) -> SessionBuilder {
    let topology = random.choice(["ring", "line", "switch"]).unwrap();
    let dram = if random.u8(..5) == 0 {
        "dram.bytes = 1e8\ndram.bytes_per_second = 1e10\ndram.parameter_share = 0.001"
    } else {
        ""
    };
    let splits = [
        Split::Pipeline,
        Split::Pipeline,
        Split::Pipeline,
        Split::Tensor,
        Split::Replicas,
        Split::Auto,
    ];
    let chips = replicas * random.choice([1, 2, 3, 4]).unwrap();
    let target = system(chips, &format!("links.topology = '{topology}'\n{dram}"));
    let builder =
        builder.target(target.clone()).split(random.choice(splits).unwrap()).literal(random.bool());
    (random.bool() && dram.is_empty())
        .then(|| cramped(&builder, &target))
        .flatten()
        .unwrap_or(builder)
}

#[test]
fn any_combination_gives_the_parameters_of_one_plain_batch() {
    let mut seen = BTreeMap::<[bool; 4], usize>::new();
    for seed in 0..120 {
        let mut random = Rng::with_seed(seed);
        let layers =
            Vec::from_iter((0..random.usize(4..9)).map(|_| random.choice(ROW_WISE).unwrap()));
        let (dtype, tolerance) =
            if seed % 6 == 0 { (DType::F16, 3e-2) } else { (DType::F32, 1e-4) };
        let [accumulation, replicas] =
            [[1, 1, 3, 9], [1, 1, 2, 3]].map(|it| random.choice(it).unwrap());
        let optimizer: Optimizer = match random.bool() {
            true => Sgd::new(0.3).momentum(0.5).into(),
            false => AdamW::new(0.1).epsilon(0.1).into(),
        };
        println!("seed {seed}: {layers:?} of {dtype}, {accumulation} x {replicas}");
        let (graph, rows) = (model(&layers, dtype), 24);
        let mut setup =
            Session::builder(&graph).seed(seed).train("loss", optimizer).target(Target::host());
        if random.u8(..4) == 0 && layers[1] != Layer::Tied {
            setup = setup.freeze("layers.1");
        }

        let whole = accumulation * replicas * rows;
        let plain =
            setup.clone().bind("B", whole).data_flow(DataFlow::from_names(2, ["loss"]).unwrap());
        let mut plain = plain.build().unwrap();
        let start = weights(&plain, &graph);
        let expected = floats(&plain.run(data(&[2, whole])).unwrap()[0]);

        let setup = setup.bind("B", rows).data_flow(flow(2, accumulation, replicas));
        let mut session = if seed % 8 == 1 { setup } else { spread(&mut random, setup, replicas) }
            .build()
            .unwrap();
        let losses = floats(&session.run(data(&[2, accumulation, replicas, rows])).unwrap()[0]);
        for (losses, expected) in losses.chunks(accumulation * replicas).zip(expected) {
            let mean = losses.iter().sum::<f64>() / losses.len() as f64;
            assert!((mean / expected - 1.0).abs() < tolerance, "{mean} is not {expected}");
        }
        assert_same_moves(&graph, &start, [&session, &plain], tolerance);

        let report = session.report();
        assert!(report.links().iter().all(|link| link.busy_share() <= 1.0), "{report}");
        let is_piped = report.arrangement().stages() > 1;
        *seen
            .entry([accumulation > 1, replicas > 1, is_piped, report.recomputed_operators() > 0])
            .or_default() += 1;
    }
    assert_eq!(seen.len(), 16, "{seen:?}");
}

#[test]
fn dropout_buffers_and_state_are_the_same_on_any_chips() {
    use Layer::*;
    let (mut recomputed, mut overlapped) = (0, 0);
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut layers = vec![Dropout, BatchNorm, Residual, Dropout, Dense, Dropout];
        layers.extend((seed % 4 == 0).then_some(Feedback));
        random.shuffle(&mut layers);
        let (graph, [accumulation, replicas]) =
            (model(&layers, DType::F32), [random.usize(1..6), random.usize(1..3)]);
        println!("seed {seed}: {layers:?}, {accumulation} x {replicas}");
        let setup = Session::builder(&graph).seed(seed).bind("B", 24).train("loss", Sgd::new(0.3));
        let setup = setup.data_flow(flow(2, accumulation, replicas));
        let mut host = setup.clone().target(Target::host()).build().unwrap();
        let (mut chips, start) =
            (spread(&mut random, setup, replicas).build().unwrap(), weights(&host, &graph));
        for session in [&mut host, &mut chips] {
            session.run(data(&[2, accumulation, replicas, 24])).unwrap();
        }
        assert_same_moves(&graph, &start, [&chips, &host], 1e-4);
        recomputed += usize::from(chips.report().recomputed_operators() > 0);
        overlapped += usize::from(chips.report().chips()[0].micro_batches_in_flight() > 1);
    }
    assert!(recomputed >= 4 && overlapped >= 4, "{recomputed}, {overlapped}");
}

#[test]
fn micro_batches_move_buffers_and_draw_numbers_as_batches_do() {
    let graph = model(&[Layer::Dropout, Layer::BatchNorm], DType::F32);
    let run = |flow: DataFlow| {
        let setup = Session::builder(&graph).seed(1).bind("B", 4).train("loss", Sgd::new(0.0));
        let inputs = data(&[&flow.leading_axes()[..], &[4]].concat());
        let mut session = setup.target(Target::host()).data_flow(flow).build().unwrap();
        (floats(&session.run(inputs).unwrap()[0]), weights(&session, &graph))
    };
    assert_eq!(run(flow(2, 3, 1)), run(DataFlow::from_names(6, ["loss"]).unwrap()));
}

#[test]
fn each_replica_draws_its_own_numbers() {
    let builder = Builder::new();
    builder.output("loss", builder.random_uniform(&dims(&[]), DType::F32));
    let setup = Session::builder(&builder.finish()).seed(1).target(system(3, ""));
    let mut draws =
        floats(&setup.data_flow(flow(2, 2, 3)).build().unwrap().run(Inputs::new()).unwrap()[0]);
    draws.sort_by(f64::total_cmp);
    draws.dedup();
    assert_eq!(draws.len(), 12);
}

#[test]
fn anchors_have_an_axis_for_each_method_that_was_called() {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &dims(&[2]));
    let kinds = [
        ("all", Anchor::All),
        ("every", Anchor::EveryN(2)),
        ("final", Anchor::Final),
        ("sum", Anchor::Sum),
    ];
    kinds.iter().for_each(|(name, _)| builder.output(name, (x + x).abs() - x));
    let graph = builder.finish();
    for (accumulation, replicas) in
        [(Some(3), Some(2)), (Some(1), Some(1)), (Some(3), None), (None, Some(2))]
    {
        let mut flow = DataFlow::new(4, kinds).unwrap();
        flow = accumulation.map_or(Ok(flow.clone()), |it| flow.accumulate(it)).unwrap();
        flow = replicas.map_or(Ok(flow.clone()), |it| flow.replicas(it)).unwrap();
        let shape =
            Vec::from_iter([Some(4), accumulation, replicas, Some(2)].into_iter().flatten());
        let x: ArrayD<f32> =
            Array::from_iter((0..shape.iter().product()).map(|it: usize| it as f32))
                .into_shape_with_order(shape)
                .unwrap();
        let (mut last, mut sum) = (x.clone(), x.clone());
        for _ in 0..1 + usize::from(accumulation.is_some()) {
            (last, sum) =
                (last.index_axis(Axis(0), last.shape()[0] - 1).to_owned(), sum.sum_axis(Axis(0)));
        }
        for target in [Target::host(), system(2, "")] {
            let mut session =
                Session::builder(&graph).target(target).data_flow(flow.clone()).build().unwrap();
            for _ in 0..2 {
                let outputs = session.run(Inputs::new().with("x", x.clone())).unwrap();
                let found = kinds.map(|(name, _)| outputs.array::<f32>(name).unwrap());
                assert_eq!(
                    found,
                    [x.clone(), x.select(Axis(0), &[1, 3]), last.clone(), sum.clone()]
                );
            }
        }
    }
}

#[test]
fn a_batch_whose_last_micro_batch_fails_changes_nothing() {
    let graph = model(&[Layer::BatchNorm, Layer::Dropout, Layer::Dense, Layer::Dense], DType::F32);
    let (axes, sound) = ([1, 3, 2, 4], data(&[1, 3, 2, 4]));
    // The last element is of the last micro-batch of the last replica.
    let spoilt = |name: &str, bad: f64| {
        let given = sound.get(name).unwrap();
        let mut values = std::iter::repeat_n(1.0, given.len() - 1);
        sound
            .clone()
            .with(name, tensor(given.dtype(), given.shape(), || values.next().unwrap_or(bad)))
    };
    for (target, literal) in
        [(Target::host(), false), (system(6, ""), false), (system(6, ""), true)]
    {
        let setup =
            Session::builder(&graph).seed(1).bind("B", axes[3]).train("loss", AdamW::new(0.1));
        let setup =
            setup.target(target).split(Split::Pipeline).literal(literal).data_flow(flow(1, 3, 2));
        let [mut tried, mut spared] = [(); 2].map(|()| setup.clone().build().unwrap());
        for inputs in [spoilt("x", f64::NAN), spoilt("ids", 99.0)] {
            assert!(matches!(tried.run(inputs), Err(Error::Batch { batch: 0, .. })));
            assert_eq!(tried.run(&sound).unwrap(), spared.run(&sound).unwrap());
            assert_eq!(weights(&tried, &graph), weights(&spared, &graph));
        }
    }
}

#[test]
fn a_checkpoint_resumes_on_other_chips_and_replicas() {
    let graph = model(&[Layer::Residual, Layer::Norm, Layer::Tied, Layer::Dense], DType::F32);
    let on = |chips: usize, accumulation: usize, replicas: usize| {
        let setup =
            Session::builder(&graph).bind("B", 4).train("loss", AdamW::new(0.1).epsilon(0.1));
        let setup = setup.target(system(chips, "")).split(Split::Pipeline);
        (setup.data_flow(flow(2, accumulation, replicas)), data(&[2, accumulation, replicas, 4]))
    };
    let (folder, (setup, inputs)) = (tempfile::tempdir().unwrap(), on(4, 3, 2));
    let (mut unbroken, path) =
        (setup.seed(1).build().unwrap(), folder.path().join("it.safetensors"));
    unbroken.run(&inputs).unwrap();
    unbroken.save(&path).unwrap();
    let (start, mut fork) = (weights(&unbroken, &graph), unbroken.fork().unwrap());
    assert_eq!(unbroken.run(&inputs).unwrap(), fork.run(&inputs).unwrap());
    for (chips, accumulation, replicas) in [(4, 3, 2), (1, 6, 1), (3, 6, 1), (3, 2, 3), (6, 1, 6)] {
        let (setup, inputs) = on(chips, accumulation, replicas);
        let mut resumed = setup.resume(tilewright::Weights::open(&path).unwrap()).build().unwrap();
        assert!(resumed.unused_weights().is_empty());
        resumed.run(inputs).unwrap();
        assert_same_moves(
            &graph,
            &start,
            [&resumed, &unbroken],
            if chips == 4 { 1e-30 } else { 1e-4 },
        );
    }
}

/// A pipeline of equal stages, which takes long enough for the rest not to count.
fn even_pipeline(stages: usize, accumulation: usize) -> tilewright::Report {
    let builder = Builder::new();
    let mut x =
        builder.input("x", DType::F32, &dims(&[1, 96])).broadcast_to(&dims(&[256, 96])).exp();
    for layer in 0..4 * stages {
        let weight = builder.parameter(
            &format!("w{layer}"),
            DType::F32,
            &dims(&[96; 2]),
            Default::default(),
        );
        x = x.matmul(weight).tanh();
    }
    builder.output("loss", x.sum(&[0, 1], false));
    let setup =
        Session::builder(&builder.finish()).train("loss", Sgd::new(0.1)).split(Split::Pipeline);
    setup
        .target(system(stages, "links.bytes_per_second = 1e12"))
        .data_flow(flow(1, accumulation, 1))
        .profile()
        .unwrap()
}

#[test]
fn the_bubble_and_the_stash_follow_the_formulas() {
    for (stages, accumulation) in [(4, 1), (4, 2), (4, 8), (4, 64), (2, 8), (6, 16)] {
        let report = even_pipeline(stages, accumulation);
        let formula = (stages - 1) as f64 / (accumulation + stages - 1) as f64;
        assert!((report.bubble() / formula - 1.0).abs() < 0.15, "{formula}\n{report}");
        for (stage, chip) in report.chips().iter().enumerate() {
            let in_flight = accumulation.min(2 * (stages - 1 - stage) + 1);
            assert_eq!(chip.micro_batches_in_flight(), in_flight);
            assert_eq!(chip.stashed_bytes() >= in_flight * 256 * 96 * 4, in_flight > 1, "{report}");
        }
        // Each product has two gradients, but the first, whose input has none.
        assert_eq!(report.flops(), (accumulation * (12 * stages - 1) * 2 * 256 * 96 * 96) as u64);
        assert!(report.to_string().contains("\nbubble "), "{report}");
    }
    let [few, many] = [8, 64].map(|it| even_pipeline(4, it).seconds().unwrap());
    assert!((many / few / (67.0 / 11.0) - 1.0).abs() < 0.05, "{few}, {many}");
}

#[test]
fn replicas_send_each_gradient_round_a_ring_twice() {
    let graph = model(&[Layer::Dense; 3], DType::F32);
    let setup = Session::builder(&graph).bind("B", 4).train("loss", Sgd::new(0.1));
    let report = setup
        .target(system(4, "links.topology = 'ring'"))
        .data_flow(flow(5, 3, 4))
        .profile()
        .unwrap();
    let floats = WORDS * WIDTH + 3 * (WIDTH * WIDTH + WIDTH) + 1;
    let carried: u64 = report.links().iter().flat_map(|link| link.bytes()).sum();
    assert_eq!(carried, (5 * 2 * (4 - 1) * floats * 4) as u64);
    assert!(report.cycles().unwrap().link() > 0);
}

#[test]
fn an_update_needs_no_second_copy_of_the_model() {
    let builder = Builder::new();
    let mut x = builder.input("x", DType::F32, &dims(&[1, 64]));
    for layer in 0..32 {
        x = x.matmul(builder.parameter(
            &format!("w{layer}"),
            DType::F32,
            &dims(&[64; 2]),
            Default::default(),
        ));
    }
    builder.output("loss", x.sum(&[0, 1], false));
    let setup = Session::builder(&builder.finish()).train("loss", AdamW::new(0.1));
    for (target, accumulation) in [(Target::host(), 1), (system(1, ""), 1), (system(1, ""), 4)] {
        let report = setup
            .clone()
            .target(target.clone())
            .data_flow(flow(1, accumulation, 1))
            .profile()
            .unwrap();
        let tensors = report.memory().total_bytes() - target.tiles() * report.memory().code_bytes();
        // The parameters, their two moments and their gradients.
        assert!((4.0..4.3).contains(&(tensors as f64 / f64::from(32 * 64 * 64 * 4))), "{report}");
    }
}

#[test]
fn reports_count_the_memory_of_every_replica() {
    let graph = model(&[Layer::Dense; 3], DType::F32);
    let setup = Session::builder(&graph).bind("B", 4).train("loss", Sgd::new(0.1)).freeze("table");
    let memory = |target: Target, replicas| {
        let setup = setup.clone().target(target).data_flow(flow(1, 2, replicas));
        setup.profile().unwrap().memory().clone()
    };
    let [two, three] = [2, 3].map(|replicas| memory(Target::host(), replicas));
    // The trained parameters and their accumulators, but not the frozen table.
    let trained = 2 * 3 * (WIDTH * WIDTH + WIDTH) * 4;
    let added = three.resident_bytes() - two.resident_bytes();
    assert!((trained..trained + WORDS * WIDTH * 4).contains(&added), "{added}");
    assert!(three.total_bytes() - two.total_bytes() > added);

    let small = |chips| system(chips, "").with_tile_bytes(1024 + 512).unwrap();
    let [one, three] = [1, 3].map(|replicas| memory(small(replicas), replicas).least_chips());
    assert!(one > 1 && three == 3 * one, "{one}, {three}");
}

#[test]
fn nonsense_is_named() {
    let flow = || DataFlow::from_names(4, ["loss"]).unwrap();
    assert_eq!(flow().accumulate(0), Err(DataFlowError::ZeroAccumulation));
    assert_eq!(DataFlow::default().replicas(2), Err(DataFlowError::NoBatches));
    assert!(
        [0, 4097]
            .iter()
            .all(|&it| matches!(flow().replicas(it), Err(DataFlowError::Replicas { .. })))
    );
    assert!(matches!(flow().accumulate(usize::MAX), Err(DataFlowError::TooManyBatches { .. })));

    let setup = Session::builder(&model(&[Layer::Dense], DType::F32)).seed(1).bind("B", 2);
    let setup = setup.data_flow(flow().accumulate(5).unwrap().replicas(3).unwrap());
    let error = setup.clone().target(system(2, "")).build().unwrap_err().to_string();
    assert!(error.contains("3 replicas need a chip each, and the target has 2"), "{error}");
    let error =
        setup.target(Target::host()).build().unwrap().run(data(&[4, 2])).unwrap_err().to_string();
    assert!(
        error.contains(
            "4 batches per step, then its 5 accumulated micro-batches, then its 3 replicas"
        ),
        "{error}"
    );
}

#[test]
fn a_parameter_that_fills_the_chip_is_updated_in_parts() {
    let builder = Builder::new();
    let table = builder.parameter("table", DType::F16, &dims(&[1001, WIDTH]), Default::default());
    let rows = table.gather(builder.input("ids", DType::I64, &dims(&[4])), 0).cast(DType::F32);
    builder.output(
        "loss",
        (rows * builder.input("x", DType::F32, &dims(&[4, WIDTH]))).mean(&[0, 1], false),
    );
    let graph = builder.finish();
    let setup = Session::builder(&graph).seed(1).train("loss", AdamW::new(0.1).weight_decay(1.0));
    let setup = setup.data_flow(flow(3, 2, 1));
    // It keeps 18 bytes for each number, and its gradient takes up to 8 more.
    let code = setup.clone().target(system(1, "")).profile().unwrap().memory().code_bytes();
    let target = system(1, "").with_tile_bytes(code + 1001 * WIDTH * 28 / 4).unwrap();
    for literal in [false, true] {
        let [mut chip, mut host] = [target.clone(), Target::host()]
            .map(|it| setup.clone().target(it).literal(literal).build().unwrap());
        let start = weights(&host, &graph);
        [&mut chip, &mut host].into_iter().for_each(|it| _ = it.run(data(&[3, 2, 1, 4])).unwrap());
        assert_same_moves(&graph, &start, [&chip, &host], 1e-3);
        assert!(chip.program().to_string().contains(" write "));
    }
}

#[test]
fn the_norm_and_the_schedule_are_those_of_the_whole_batch() {
    let graph = model(&[Layer::Residual, Layer::Norm, Layer::Dense, Layer::Dense], DType::F32);
    let run = |setup: &dyn Fn(SessionBuilder) -> SessionBuilder, flow: DataFlow, rows| {
        let builder = Session::builder(&graph).seed(1).bind("B", rows).train("loss", Sgd::new(0.5));
        let builder = builder.clip_gradients(0.05).schedule(tilewright::Schedule::cosine(4, 0.0));
        let inputs = data(&[&flow.leading_axes()[..], &[rows]].concat());
        let outputs = setup(builder.data_flow(flow)).build().unwrap().run(inputs).unwrap();
        [0, 1].map(|output| floats(&outputs[output]))
    };
    let anchors =
        [("tilewright.gradient_norm", Anchor::All), ("tilewright.learning_rate", Anchor::Sum)];
    let flow = DataFlow::new(3, anchors).unwrap();
    let [norms, rates] = run(&|it| it.target(Target::host()), flow.clone(), 24);
    let piped = |it: SessionBuilder| it.target(system(6, "")).split(Split::Pipeline);
    let [found, sums] = run(&piped, flow.accumulate(3).unwrap().replicas(2).unwrap(), 4);
    assert!(norms[2] > 0.05 && found.len() == 18 && sums == [rates[0]; 2], "{norms:?}, {sums:?}");
    for (found, norm) in found.chunks(6).zip(norms) {
        assert!(found.iter().all(|it| (it / norm - 1.0).abs() < 1e-5), "{found:?} are not {norm}");
    }
}
