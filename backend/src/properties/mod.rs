//! What must hold for any graph on any chip, tried on seeded random ones.

mod graphs;
#[allow(dead_code, reason = "the tests in that folder use the rest")]
#[path = "../../tests/backend/harness.rs"]
mod harness;
mod memory;
mod rooflines;

use crate::{Error, Inputs, Partials, Session, Target, program::Step};
use graphs::Flow;
use std::fmt::Write;
use tilewright_ir::DType;

/// How many pairs of a graph and a chip each property is tried on.
const TRIALS: u64 = 160;

#[test]
fn every_target_agrees_with_the_evaluator() {
    for seed in 0..60 {
        println!("seed {seed}");
        // Both types add these numbers exactly, so a wrong element cannot hide in a tolerance.
        graphs::random(seed, [DType::I32, DType::F64][seed as usize % 2], flow(seed)).check();
    }
}

#[test]
fn literal_mode_gives_the_same_bits() {
    for_random_sessions(flow, |mut literal, mut default, inputs| {
        let (expected, found) = (literal.run(inputs).unwrap(), default.run(inputs).unwrap());
        for ((name, a), (_, b)) in expected.iter().zip(found.iter()) {
            assert!(a.as_bytes() == b.as_bytes(), "{name} differs\n{}", literal.program());
        }
    });
}

#[test]
fn the_memory_that_a_report_asks_for_is_enough() {
    for seed in 0..TRIALS / 2 {
        let (graph, chip) =
            (graphs::random(seed, DType::F32, flow(seed)).finish().0, random_chip(seed));
        let memory = |tile_bytes| {
            let target = chip.clone().with_tile_bytes(tile_bytes).unwrap();
            Session::builder(&graph).target(target).profile().unwrap().memory().clone()
        };
        let needed = memory(chip.reserved_bytes() + 1).max_tile_bytes();
        for tile_bytes in [needed, needed + 1, needed * 9 / 8, needed * 3 / 2] {
            assert!(memory(tile_bytes).fits(), "seed {seed}: {needed} do, {tile_bytes} do not");
        }
    }
}

fn flow(seed: u64) -> Flow {
    if seed % 5 < 2 { Flow::WithRegions } else { Flow::Straight }
}

fn random_chip(seed: u64) -> Target {
    let mut random = fastrand::Rng::with_seed(!seed);
    let choices: [(&str, &[f64]); 13] = [
        ("tiles", &[1.0, 2.0, 3.0, 5.0, 8.0, 13.0, 32.0, 97.0, 400.0]),
        ("reserved_bytes", &[0.0, 100.0, 512.0]),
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
    Target::from_toml(&text).unwrap()
}

/// Passes a literal and a default session of each graph that fits its chip. Building them runs the
/// verifier. Most chips have less memory than the quickest plan needs.
fn for_random_sessions(flow: fn(u64) -> Flow, mut check: impl FnMut(Session, Session, &Inputs)) {
    let (mut fitted, mut repeating, mut in_place) = (0, 0, 0);
    for seed in 0..TRIALS {
        println!("seed {seed}");
        let dtype = [DType::F32, DType::F32, DType::F16, DType::I32][seed as usize % 4];
        let (graph, inputs) = graphs::random(seed, dtype, flow(seed)).finish();
        let (chip, partials) = (random_chip(seed), [Partials::F32, Partials::F16]);
        let setup = Session::builder(&graph).partials(partials[seed as usize / 4 % 2]).threads(2);
        let roomy = setup.clone().target(chip.clone()).profile().unwrap();
        let needed = roomy.memory().max_tile_bytes() - chip.reserved_bytes();
        let tile_bytes =
            chip.reserved_bytes() + (needed * [100, 9, 7][seed as usize % 3] / 10).max(1);
        let setup = setup.target(chip.with_tile_bytes(tile_bytes).unwrap());
        let literal = match setup.clone().literal(true).build() {
            Err(Error::OutOfMemory(_)) => continue,
            built => built.unwrap(),
        };
        let steps = || literal.program().steps.iter();
        fitted += 1;
        repeating += u64::from(steps().any(|step| matches!(step, Step::Repeat { .. })));
        in_place += u64::from(steps().filter_map(Step::compute).any(|it| it.overwrites.is_some()));
        check(literal, setup.build().unwrap(), &inputs);
    }
    println!("{fitted} fitted, {repeating} split in time, {in_place} worked in place");
    assert!(fitted > TRIALS / 2 && repeating.min(in_place) > TRIALS / 12);
}
