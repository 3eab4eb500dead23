//! Cycles and memory, which need no weights and no run.

use crate::{harness::dims, models};
use tilewright::{Error, Partials, Report, Session, Target};
use tilewright_ir::{Builder, DType, Graph};

fn product(dtype: DType, [m, k, n]: [usize; 3]) -> Graph {
    let builder = Builder::new();
    let x = builder.input("x", dtype, &dims(&[m, k]));
    let weight = builder.parameter("weight", dtype, &dims(&[k, n]), Default::default());
    builder.output("y", x.matmul(weight));
    builder.finish()
}

fn on_mk2(graph: &Graph, batch: usize) -> Report {
    Session::builder(graph).bind("B", batch).profile().unwrap()
}

#[test]
fn real_models_fit_with_their_parameters_stored_once_and_evenly() {
    let (minilm, resnet) = (models::minilm(), models::resnet50());
    let cases =
        [(&minilm, 1), (&minilm, 8), (&resnet, 1), (&resnet, 16), (&models::distilgpt2(), 1)];
    for (graph, batch) in cases {
        let report = on_mk2(graph, batch);
        let memory = report.memory();
        assert!(memory.fits(), "{report}");
        assert!(memory.max_tile_bytes() * 1472 < memory.total_bytes() * 5 / 4, "{report}");
    }
    // Two tables, 13 norms, and 6 layers of four square and two wide products with their biases.
    let parameters = (50257 + 512 + 13 * 2) * 768 + 6 * (12 * 768 * 768 + 9 * 768);
    let resident = on_mk2(&models::distilgpt2(), 1).memory().resident_bytes();
    assert!((4 * parameters..4 * parameters + 4096).contains(&resident));
}

#[test]
fn cycles_add_up_and_respect_the_rooflines() {
    for size in [[1, 1, 1], [128, 384, 1536], [4096, 4096, 4096], [3, 100_000, 5]] {
        let report = Session::builder(&product(DType::F32, size)).profile().unwrap();
        let ([m, k, n], cycles) = (size.map(|len| len as u64), report.cycles().unwrap());
        assert_eq!(report.flops(), 2 * m * k * n);
        assert!(cycles.compute() >= 2 * m * k * n / (32 * 1472));
        assert!(cycles.host() as f64 >= (4 * (m * k + m * n)) as f64 / 64e9 * 1.325e9);
        let kinds = cycles.compute() + cycles.exchange() + cycles.sync() + cycles.host();
        let operators: u64 = report.operators().iter().map(|it| it.cycles().total()).sum();
        assert_eq!([kinds, operators], [cycles.total(); 2]);
        assert!((0.0..1.0).contains(&report.imbalance()) && report.memory().fits());
    }
}

#[test]
fn f16_partials_speed_up_f16_alone() {
    let cycles = |dtype, partials| {
        let setup = Session::builder(&product(dtype, [2048; 3])).partials(partials);
        setup.profile().unwrap().cycles().unwrap().compute()
    };
    assert!(cycles(DType::F16, Partials::F16) * 3 < cycles(DType::F16, Partials::F32) * 2);
    assert_eq!(cycles(DType::F32, Partials::F16), cycles(DType::F32, Partials::F32));
}

#[test]
fn the_text_names_source_lines_and_emulated_types() {
    let graph = product(DType::F64, [64; 3]);
    let text = Session::builder(&graph).profile().unwrap().to_string();
    let row = text.lines().find(|line| line.contains("matmul")).unwrap();
    assert!(row.contains(file!()) && text.contains("emulates f64"), "{text}");

    let integers = Session::builder(&product(DType::I32, [1024; 3])).profile().unwrap();
    assert!(integers.emulated() == [DType::I32] && integers.share_of_peak() < 0.1, "{integers}");

    let host = Session::builder(&graph).target(Target::host()).profile().unwrap();
    assert_eq!((host.cycles(), host.flops(), host.emulated()), (None, 2 * 64 * 64 * 64, &[][..]));
}

#[test]
fn a_model_that_does_not_fit_has_a_report_and_an_error_that_says_why() {
    let setup =
        Session::builder(&product(DType::F32, [8, 1024, 1024])).target(Target::tiny()).seed(0);
    let report = setup.profile().unwrap();
    let Err(Error::OutOfMemory(error)) = setup.build() else { panic!("4 MiB fit in 1 MiB") };
    assert_eq!(report.out_of_memory(), Some(&*error));
    assert!(!report.memory().fits() && report.cycles().is_some());
    assert_eq!((error.available(), error.needed()), (65536, report.memory().max_tile_bytes()));

    let largest = &error.largest()[0];
    assert_eq!(largest.bytes(), 4 * 1024 * 1024 / 16);
    assert!(largest.to_string().starts_with(&format!("weight: f32[1024, 1024] at {}", file!())));
    assert!(error.to_string().contains("at least 5 chips\n  help: `Study::advise`"), "{error}");
}

#[test]
fn absurd_sizes_are_errors() {
    let build =
        |size, target| Session::builder(&product(DType::F32, size)).target(target).seed(0).build();
    assert!(matches!(build([1 << 30, 1, 1 << 30], Target::host()), Err(Error::TooLarge { .. })));
    assert!(matches!(build([1 << 19; 3], Target::mk2()), Err(Error::OutOfMemory(_))));
}

#[test]
fn a_program_prints_as_a_listing() {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &dims(&[16, 64]));
    builder.output("y", x.softmax(1).relu());
    let line = line!() - 1;
    let session = Session::builder(&builder.finish()).target(Target::tiny()).build().unwrap();
    let expected = format!(
        "program for tiny
buffers:
  %0: f32[16, 64] in blocks of [1, 64], 256 B on 16 tiles at 0x400  # x
  %1: f32[1, 16, 64] in blocks of [1, 1, 64], 256 B on 16 tiles at 0x400
steps:
     0  sync
     1  stream %0 <- input `x`
     2  compute %1 <- softmax+relu(%0) in cells of [1, 64], over %0  # softmax at {}:{line}
     3  sync
     4  stream output `y` <- %1[16, 64]
",
        file!()
    );
    assert_eq!(session.program().to_string(), expected);
}
