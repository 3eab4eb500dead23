//! What must hold for any graph on any chip, tried on seeded random ones.

#[allow(dead_code, reason = "the tests of the root package use the rest")]
mod case;
mod graphs;
mod memory;
mod rooflines;
mod systems;

use crate::{
    BatchLoop, Executable, MatrixForm, Partials, Report, Runner, Target, compile, program::Step,
};
use graphs::{Flow, flow};
use std::{fmt::Write, sync::Arc};
use tilewright_ir::{Bindings, DType, HostTensor, ValidGraph, validate};

/// How many pairs of a graph and a chip each property is tried on.
const TRIALS: u64 = 160;

#[test]
fn literal_mode_gives_the_same_bits() {
    for_random_programs(flow, |trial| {
        let (expected, found) = (trial.run(true), trial.run(false));
        for (output, (a, b)) in expected.iter().zip(&found).enumerate() {
            assert!(a.as_bytes() == b.as_bytes(), "output {output} differs\n{}", trial.program);
        }
    });
}

#[test]
fn the_memory_that_a_report_asks_for_is_enough() {
    for seed in 0..TRIALS / 2 {
        let (graph, chip) = (random_graph(seed, DType::F32, flow(seed)).0, random_chip(seed));
        let memory = |tile_bytes| {
            let target = chip.clone().with_tile_bytes(tile_bytes).unwrap();
            compile_once(&graph, &target, Partials::F32).1.memory().clone()
        };
        let needed = memory(chip.reserved_bytes() + 1).max_tile_bytes();
        for tile_bytes in [needed, needed + 1, needed * 9 / 8, needed * 3 / 2] {
            assert!(memory(tile_bytes).fits(), "seed {seed}: {needed} do, {tile_bytes} do not");
        }
    }
}

fn random_chip(seed: u64) -> Target {
    Target::from_toml(random_chip_file(seed)).unwrap()
}

fn random_chip_file(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(!seed);
    let choices: [(&str, &[f64]); 13] = [
        ("tiles", &[1.0, 2.0, 3.0, 5.0, 8.0, 13.0, 32.0, 97.0, 400.0]),
        ("reserved_bytes", &[0.0, 101.0, 512.0]),
        ("host_bytes_per_second", &[1e8, 64e9]),
        ("sync_cycles", &[0.0, 10.0]),
        ("exchange.bytes_per_cycle", &[0.5, 4.0, 64.0]),
        ("exchange.pair_speedup", &[1.0, 2.0]),
        ("exchange.phase_cycles", &[0.0, 0.0, 500.0]),
        ("matrix.block_load_cycles", &[0.0, 0.0, 30.0]),
        ("matrix.f32.depth", &[1.0, 3.0, 8.0]),
        ("matrix.f32.width", &[1.0, 4.0, 16.0]),
        ("matrix.f32.flops_per_cycle", &[0.25, 32.0]),
        ("vector.workers", &[1.0, 6.0]),
        ("vector.launch_cycles", &[0.0, 0.0, 280.0]),
    ];
    let mut text = String::from("format = 1\n");
    for (key, values) in choices {
        writeln!(text, "{key} = {}", values[random.usize(..values.len())]).unwrap();
    }
    text
}

/// A graph, and its inputs in order.
fn random_graph(seed: u64, dtype: DType, flow: Flow) -> (Arc<ValidGraph>, Vec<HostTensor>) {
    let case = graphs::random(seed, dtype, flow);
    let graph = validate(&case.builder.finish(), &Bindings::new()).unwrap();
    (graph.into(), case.inputs.into_inner().into_iter().map(|(_, values)| values).collect())
}

fn compile_once(
    graph: &Arc<ValidGraph>,
    target: &Target,
    partials: Partials,
) -> (Executable, Report) {
    compile(
        graph,
        BatchLoop::once(graph.outputs().len()),
        target,
        &partials.into(),
        &Default::default(),
    )
    .unwrap()
}

/// A program that fits its chip, with inputs for it.
struct Trial {
    program: Arc<Executable>,
    report: Report,
    inputs: Vec<HostTensor>,
}

impl Trial {
    fn parameters(&self) -> Vec<HostTensor> {
        let declared = self.program.graph().parameters().iter();
        declared.map(|it| it.default.as_ref().unwrap().read().unwrap()).collect()
    }

    fn run(&self, literal: bool) -> Vec<HostTensor> {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let parameters = self.parameters();
        let source = |position: usize, form: Option<MatrixForm>| {
            let values = &parameters[position];
            form.map_or_else(|| Ok(values.into()), |form| form.pack(values))
        };
        let runner = || Runner::new(self.program.clone(), &Default::default(), literal, source);
        pool.install(|| runner()?.run(&self.inputs)).unwrap()
    }
}

/// Passes the program of each graph that fits its chip. Compiling it runs the verifier. Most chips
/// have less memory than the quickest plan needs.
fn for_random_programs(flow: fn(u64) -> Flow, mut check: impl FnMut(&Trial)) {
    let (mut fitted, mut repeating, mut in_place) = (0, 0, 0);
    for seed in 0..TRIALS {
        println!("seed {seed}");
        let dtype = [DType::F32, DType::F32, DType::F16, DType::I32][seed as usize % 4];
        let (graph, inputs) = random_graph(seed, dtype, flow(seed));
        let (chip, partials) = (random_chip(seed), [Partials::F32, Partials::F16]);
        let partials = partials[seed as usize / 4 % 2];
        let (_, roomy) = compile_once(&graph, &chip, partials);
        let needed = roomy.memory().max_tile_bytes() - chip.reserved_bytes();
        let tile_bytes =
            chip.reserved_bytes() + (needed * [100, 9, 7][seed as usize % 3] / 10).max(1);
        let (program, report) =
            compile_once(&graph, &chip.with_tile_bytes(tile_bytes).unwrap(), partials);
        if report.out_of_memory().is_some() {
            continue;
        }
        let steps = || program.stages[0].steps.iter();
        fitted += 1;
        repeating += u64::from(steps().any(|step| matches!(step, Step::Repeat { .. })));
        in_place += u64::from(steps().filter_map(Step::compute).any(|it| it.overwrites.is_some()));
        check(&Trial { program: program.into(), report, inputs });
    }
    println!("{fitted} fitted, {repeating} split in time, {in_place} worked in place");
    assert!(fitted > TRIALS / 2 && repeating.min(in_place) > TRIALS / 12);
}
