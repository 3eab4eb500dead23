//! What must hold on any system of chips, with DRAM or without.

use super::{TRIALS, Trial, flow, random_chip_file, random_graph};
use crate::{
    BatchLoop, Cycles, Error, Partials, Preset, Split, Splitting, Target, compile,
    emit::Emitter,
    geometry::{Cut, Peer},
    ops::{Collective, Merge, OpGraph},
    program::{Home, Place, Program, Step, timing},
};
use std::{
    collections::{BTreeMap, HashSet},
    fmt::Write,
};
use tilewright_ir::{DType, primitive::ReduceOp};

fn random_system(seed: u64) -> Target {
    let choices: [(&str, &[&str]); 12] = [
        ("chips", &["1", "2", "2", "3", "4", "5", "6", "8"]),
        ("operator_cycles", &["0", "0", "50"]),
        ("exchange.buffers", &["1", "2"]),
        ("mesh.columns", &["0", "1", "4"]),
        ("dram.bytes", &["0", "1e9"]),
        ("dram.bytes_per_second", &["1e8", "1e12"]),
        ("dram.latency_cycles", &["0", "0", "100"]),
        ("dram.parameter_share", &["0", "0.1", "0.75"]),
        ("links.topology", &["'line'", "'ring'", "'switch'"]),
        ("links.bytes_per_second", &["1e8", "1e13", "1e13"]),
        ("links.hop_seconds", &["0", "0", "1e-7"]),
        ("links.chips_per_host_link", &["1", "2"]),
    ];
    let (mut text, mut random) = (random_chip_file(seed), fastrand::Rng::with_seed(seed));
    for (key, values) in choices {
        writeln!(text, "{key} = {}", values[random.usize(..values.len())]).unwrap();
    }
    Target::from_toml(&text).unwrap()
}

/// Passes the program of each graph that fits its system. Compiling it runs the verifier.
fn for_random_systems(mut check: impl FnMut(&Trial)) {
    let mut seen = BTreeMap::<&str, usize>::new();
    for seed in 0..3 * TRIALS {
        println!("seed {seed}");
        let dtype = [DType::F32, DType::F16, DType::I32][seed as usize % 3];
        let (graph, inputs) = random_graph(seed, dtype, flow(seed));
        let splits = [Split::Tensor, Split::Pipeline, Split::Replicas, Split::Auto];
        // Few graphs have a value that goes back to an earlier stage, so more are pipelines.
        let split = if seed < 2 * TRIALS { splits[seed as usize / 3 % 4] } else { Split::Pipeline };
        let splitting = Splitting { split, pins: Vec::new() };
        let on = |target: &Target| {
            let batch_loop = BatchLoop::once(graph.outputs().len());
            compile(&graph, batch_loop, target, &Partials::F32.into(), &splitting)
        };
        let system = random_system(seed);
        let roomy = match on(&system) {
            Err(Error::Split { .. }) if splitting.split == Split::Pipeline => continue,
            other => other.unwrap().1,
        };
        let code = roomy.memory().code_bytes();
        let shares = if system.dram_bytes().is_some() { [10, 5, 2] } else { [100, 10, 8] };
        let needed = roomy.memory().max_tile_bytes() - code;
        let tile_bytes = code + (needed * shares[seed as usize / 12 % 3] / 10).max(1);
        let (program, report) = on(&system.with_tile_bytes(tile_bytes).unwrap()).unwrap();
        if report.memory().fits() {
            let kinds: HashSet<&str> = program.stages.iter().flat_map(kinds_of_step).collect();
            kinds.into_iter().for_each(|kind| *seen.entry(kind).or_default() += 1);
            check(&Trial { program: program.into(), report, inputs });
        }
    }
    println!("{seen:#?}");
    assert!(seen.len() == 10 && seen.values().all(|&count| count >= 3), "{seen:#?}");
}

fn kinds_of_step(program: &Program) -> impl Iterator<Item = &'static str> {
    let steps = program.steps.iter().flat_map(|step| step.unrolled().0);
    steps.filter_map(|step| match step {
        Step::Collective { kind: Collective::AllGather, .. } => Some("all-gather"),
        Step::Collective { .. } => Some("reduce-scatter"),
        Step::Send { to, .. } if *to < program.stage => Some("send back"),
        Step::Send { .. } => Some("send on"),
        Step::Slice(slice) if program[slice.whole.buffer].cut.is_some() => Some("slice of a piece"),
        Step::Exchange(it) if it.overlaps.is_some() => Some("overlap"),
        Step::Exchange(it) if it.transfers.iter().any(|it| it.read.shift.is_some()) => {
            Some("shift")
        }
        Step::Compute(it) if it.finishes_rounds() => Some("finish after rounds"),
        Step::Compute(it) if program[it.operands.first().copied()?].place == Place::Dram => {
            Some("look up")
        }
        Step::Compute(it) if it.outbox.is_some() => Some("result in DRAM"),
        _ => None,
    })
}

#[test]
fn literal_mode_gives_the_same_bits_and_nothing_beats_dram_or_a_link() {
    for_random_systems(|trial| {
        let (expected, found) = (trial.run(true), trial.run(false));
        for (output, (a, b)) in expected.iter().zip(&found).enumerate() {
            assert!(a.as_bytes() == b.as_bytes(), "output {output} differs\n{}", trial.program);
        }
        for program in &trial.program.stages {
            let chip = program.target.chip().unwrap();
            let dram_rate = chip.dram().map_or(1.0, |dram| dram.bytes_per_second);
            // An exchange and its compute may overlap, so a repeat counts as one step.
            for (body, times) in program.steps.iter().map(Step::unrolled) {
                let sum =
                    |count: &dyn Fn(&Step) -> usize| body.iter().map(count).sum::<usize>() as f64;
                let seconds =
                    sum(&|it| timing::of_step(program, it, times).total() as usize) / chip.clock_hz;
                let in_dram = sum(&|it| dram_bytes(program, it)) / dram_rate;
                let on_a_link = sum(&|it| link_bytes(program, it)) / chip.links.bytes_per_second;
                assert!(seconds * (1.0 + 1e-9) >= in_dram.max(on_a_link), "{body:?}\n{program}");
            }
        }
        assert!(
            trial.report.links().iter().all(|link| link.busy_share() <= 1.0),
            "{}",
            trial.report
        );
        let parts = trial.report.operators().iter().map(|it| it.cycles());
        assert_eq!(Some(parts.fold(Cycles::default(), Cycles::plus)), trial.report.cycles());
    });
}

/// A region that several tiles want in one turn is read once.
fn dram_bytes(program: &Program, step: &Step) -> usize {
    let in_dram = |buffer, len: usize| {
        let buffer = &program[buffer];
        if buffer.place == Place::Dram {
            buffer.tensor_bytes().min(len * buffer.dtype.size())
        } else {
            0
        }
    };
    let whole = |buffer| in_dram(buffer, program[buffer].whole().len());
    match step {
        Step::Exchange(exchange) => {
            let turns = (0..exchange.partition.turns()).flat_map(|turn| {
                let due = exchange.transfers.iter().filter(move |it| (turn + 1) % it.period == 0);
                due.map(move |transfer| {
                    let regions =
                        exchange.partition.cells(turn).map(|it| transfer.read.region(&it.1));
                    let regions: HashSet<_> =
                        regions.map(|it| (it.len(), it.start, it.shape)).collect();
                    let len: usize = regions.iter().map(|it| it.0).sum();
                    in_dram(transfer.from, len.min(transfer.read.view.len()))
                })
            });
            turns.sum()
        }
        Step::Compute(compute) => whole(compute.result),
        Step::Commit(stores) | Step::Copy(stores) => {
            stores.iter().map(|it| in_dram(it.from, it.view.len()) + whole(it.to)).sum()
        }
        Step::Slice(it) => {
            in_dram(it.whole.buffer, it.part.view.len())
                + in_dram(it.part.buffer, it.part.view.len())
        }
        Step::StreamIn { to, .. } => whole(*to),
        Step::Collective { from, to, .. } => whole(*from) + whole(*to),
        Step::Send { buffers, .. } | Step::Receive { buffers, .. } => {
            buffers.iter().copied().map(whole).sum()
        }
        _ => 0,
    }
}

/// Those of the busiest link in one direction, from a count of the sends.
fn link_bytes(program: &Program, step: &Step) -> usize {
    let is_switched = program.target.topology() == crate::target::Topology::Switch;
    let (owners, bytes) = match *step {
        Step::Collective { kind: Collective::AllGather, from, .. } => {
            (program[from].cut.unwrap().pieces(), program[from].tensor_bytes())
        }
        Step::Collective { to, .. } => (program.target.chips(), program[to].tensor_bytes()),
        Step::Send { ref buffers, .. } => {
            let senders = if is_switched { 1 } else { program.target.chips() };
            return senders * buffers.iter().map(|&it| program[it].tensor_bytes()).sum::<usize>();
        }
        _ => return 0,
    };
    let mut loads = BTreeMap::<_, usize>::new();
    for [Peer(from), Peer(to)] in program.peers().take(owners).flat_map(|it| program.spreading(it))
    {
        let links = if is_switched {
            vec![(Some(from), None), (None, Some(to))]
        } else {
            vec![(Some(from), Some(to))]
        };
        links.into_iter().for_each(|link| *loads.entry(link).or_default() += bytes);
    }
    loads.into_values().max().unwrap_or(0)
}

/// Device times of collectives on `bf16` tensors in DRAM, over one link. They are from
/// `tech_reports/CCLs` of Tenstorrent's tt-metal, at 76411faa.
const WORMHOLE_COLLECTIVES: &str = include_str!("wormhole_collectives.csv");

#[test]
fn collectives_take_as_long_as_on_wormholes() {
    let (graph, ops) = (random_graph(0, DType::F32, flow(0)).0, OpGraph::default());
    let error = |row: &str| {
        let [op, chips, topology, bytes, measured] = row.split(',').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let file = format!(
            "format = 1\nbase = 'wormhole'\nchips = {chips}\nlinks.topology = '{topology}'"
        );
        let (target, len) = (Target::from_toml(file).unwrap(), bytes.parse::<usize>().unwrap() / 2);
        assert_eq!(target.clock_hz(), Target::of(Preset::Wormhole).clock_hz());
        let (mut emitter, parts) = (Emitter::new(&graph, &ops, &target, None), target.chips());
        let [whole, piece] = [len, len / parts]
            .map(|len| emitter.in_dram(DType::BF16, graph.inputs()[0].node, len, Home::TEMPORARY));
        emitter.program.buffers[piece.index()].cut = Some(Cut { len, share: len / parts });
        let kind = Collective::ReduceScatter { merge: Merge::Reduce(ReduceOp::Sum), parts };
        let scatter =
            (op != "all_gather").then_some(Step::Collective { kind, from: whole, to: piece });
        let gather = (op != "reduce_scatter").then_some(Step::Collective {
            kind: Collective::AllGather,
            from: piece,
            to: whole,
        });
        let cycles: u64 = scatter
            .iter()
            .chain(&gather)
            .map(|it| timing::of_step(&emitter.program, it, 1).total())
            .sum();
        let predicted = cycles as f64 / target.clock_hz().unwrap() * 1e6;
        let error = predicted / measured.parse::<f64>().unwrap() - 1.0;
        println!("{row:<45} predicted {predicted:9.1} us {:+6.1}%", 100.0 * error);
        error.abs()
    };
    let mut errors = Vec::from_iter(WORMHOLE_COLLECTIVES.lines().skip(1).map(error));
    errors.sort_by(f64::total_cmp);
    let (median, worst) = ((errors[47] + errors[48]) / 2.0, errors[95]);
    println!("median {:.1}%, worst {:.1}%", 100.0 * median, 100.0 * worst);
    assert!(errors.len() == 96 && median <= 0.15);
}
