use super::*;
use crate::{
    BatchLoop, Executable, Partials, Preset, Split, Splitting, Target, compile, engine::engine_of,
    geometry::Partition, ops::Kernel, program::Home, run::System, tiles::verify,
};
use tilewright_ir::{Bindings, Builder, DType, HostTensor};

fn on_tiny(graph: tilewright_ir::ValidGraph) -> Program {
    let target = Target::of(Preset::Tiny);
    let batch_loop = BatchLoop::once(graph.outputs().len());
    let compiled =
        compile(&graph.into(), batch_loop, &target, &Partials::F32.into(), &Default::default());
    compiled.unwrap().0.stages.remove(0)
}

/// Two layers on `tiny`, which need exchanges.
fn program() -> Program {
    let builder = Builder::new();
    let shape = [24.into(), 24.into()];
    let x = builder.input("x", DType::F32, &shape);
    let [first, second] = ["first", "second"]
        .map(|name| builder.parameter(name, DType::F32, &shape, Default::default()));
    builder.output("y", x.matmul(first).softmax(0).matmul(second));
    let graph = tilewright_ir::validate(&builder.finish(), &Bindings::new()).unwrap();
    let program = on_tiny(graph);
    assert_eq!(verify(&program), []);
    program
}

/// The first exchange and its step.
fn exchange(program: &mut Program) -> (usize, &mut Exchange) {
    let mut steps = program.steps.iter_mut().enumerate();
    let found = steps.find_map(|(index, step)| match step {
        Step::Exchange(exchange) => Some((index, exchange)),
        _ => None,
    });
    found.unwrap()
}

fn run_literally(program: &Program) -> Vec<f32> {
    let values =
        HostTensor::from_vec([24, 24], (0..576).map(|i| (i % 7) as f32 / 8.0).collect()).unwrap();
    let program = &Executable::of_one(program.clone());
    let start = |program: &Program, peer| engine_of(&program.target).start(program, peer, true);
    let mut machine = System::new(program, start).unwrap();
    machine.load(program, &mut Default::default(), |_| Some(&values)).unwrap();
    machine.run(program, std::slice::from_ref(&values)).unwrap()[0].to_vec().unwrap()
}

#[test]
fn a_dropped_transfer_is_caught_and_reads_poison() {
    let mut program = program();
    assert!(run_literally(&program).iter().all(|y| y.is_finite()));
    let (step, exchange) = exchange(&mut program);
    let buffer = exchange.transfers.remove(0).to;
    assert_eq!(verify(&program), [Fault::Unwritten { step: step + 1, buffer }]);
    assert!(run_literally(&program).iter().all(|y| y.is_nan()));
}

#[test]
fn overlapping_buffers_are_caught() {
    let mut program = program();
    let transfer = exchange(&mut program).1.transfers[0].clone();
    program.buffers[transfer.to.0].home = program[transfer.from].home.clone();
    assert!(verify(&program).contains(&Fault::Overlap(transfer.from, transfer.to)));
}

#[test]
fn overlapping_parameters_are_caught() {
    let mut program = program();
    let (last, _) = program.buffers().filter(|(_, buffer)| buffer.is_resident()).last().unwrap();
    let Home::Resident { offsets, .. } = &mut program.buffers[last.0].home else { unreachable!() };
    offsets[1] -= 8;
    assert_eq!(verify(&program), [Fault::Trespass(last)]);
}

#[test]
fn a_read_past_a_tile_is_caught() {
    let mut program = program();
    let inbox = exchange(&mut program).1.transfers[0].to;
    let offset = program.target.tile_bytes().unwrap() - program[inbox].tile_bytes + 1;
    program.buffers[inbox.0].home = Home::Temporary { first_tile: 0, offset };
    assert_eq!(verify(&program), [Fault::OutsideTile(inbox)]);
}

#[test]
fn a_receive_that_nobody_sends_is_caught() {
    let mut program = program();
    let (step, exchange) = exchange(&mut program);
    exchange.transfers[0].read.view.offset += 1;
    let (from, to) = (exchange.transfers[0].from, exchange.transfers[0].to);
    let faults =
        [Fault::Unsent { step, buffer: from }, Fault::WrongDelivery { step: step + 1, buffer: to }];
    assert_eq!(verify(&program), faults);
}

#[test]
fn a_read_of_another_tile_is_caught() {
    let mut program = program();
    let (step, exchange) = exchange(&mut program);
    let buffer = exchange.transfers[0].from;
    let Step::Compute(compute) = &mut program.steps[step + 1] else { unreachable!() };
    compute.operands[0] = buffer;
    assert!(verify(&program).contains(&Fault::Remote { step: step + 1, buffer }));
}

#[test]
fn a_softmax_over_part_of_a_row_is_caught() {
    let mut program = program();
    let softmax = program.steps.iter_mut().enumerate().find_map(|(step, it)| match it {
        Step::Compute(it) if it.work.kernel == Kernel::Softmax(0) => Some((step, it)),
        _ => None,
    });
    let (step, compute) = softmax.unwrap();
    compute.partition = Partition::new(&[1, 24, 24], &[1, 12, 3], 1, 16).into();
    assert!(verify(&program).contains(&Fault::CutRow { step }));
}

#[test]
fn a_small_inbox_is_caught() {
    let mut program = program();
    let (step, exchange) = exchange(&mut program);
    let buffer = exchange.transfers[0].to;
    program.buffers[buffer.0].tile_bytes -= 1;
    assert_eq!(verify(&program), [Fault::Misfit { step, buffer }]);
}

#[test]
fn a_missing_sync_or_stream_is_caught() {
    let mut unsynced = program();
    let (step, _) = exchange(&mut unsynced);
    unsynced.steps.remove(step - 1);
    assert_eq!(verify(&unsynced), [Fault::Unsynced { step: step - 1 }]);

    let mut unfed = program();
    unfed.steps.retain(|step| !matches!(step, Step::StreamIn { .. }));
    assert!(matches!(verify(&unfed)[..], [Fault::Unwritten { .. }]));
}

#[test]
fn a_product_that_overwrites_its_operand_is_caught() {
    let mut program = program();
    let (step, _) = exchange(&mut program);
    let Step::Compute(compute) = &mut program.steps[step + 1] else { unreachable!() };
    let (buffer, result) = (compute.operands[0], compute.result);
    compute.overwrites = Some(buffer);
    program.buffers[result.0].home = program[buffer].home.clone();
    assert!(verify(&program).contains(&Fault::Clobber { step: step + 1, buffer }));
}

/// `x` is read in each turn, and the result after the last.
fn looping() -> Program {
    let builder = Builder::new();
    let x = builder.input("x", DType::F32, &[24.into(), 24.into()]);
    let all = builder.repeat(3.into(), &[x.exp()], |_, given| tilewright_ir::Yielded {
        carried: vec![given[0].matmul(x)],
        stacked: Vec::new(),
    });
    builder.output("y", all.carried[0]);
    let graph = tilewright_ir::validate(&builder.finish(), &Bindings::new()).unwrap();
    let program = on_tiny(graph);
    assert_eq!(verify(&program), []);
    program
}

fn last_result(program: &Program) -> BufferId {
    program.steps.iter().filter_map(Step::compute).next_back().unwrap().result
}

#[test]
fn a_read_of_what_only_a_region_wrote_is_caught() {
    let mut program = looping();
    let (buffer, step) = (last_result(&program), program.steps.len() - 1);
    let Step::StreamOut { from, .. } = &mut program.steps[step] else { panic!() };
    *from = buffer;
    assert!(verify(&program).contains(&Fault::Unwritten { step, buffer }));
}

#[test]
fn a_buffer_over_what_the_next_turn_reads_is_caught() {
    let mut program = looping();
    let Step::StreamIn { to: x, .. } = program.steps[1] else { panic!() };
    let result = last_result(&program);
    program.buffers[result.index()].home = program[x].home.clone();
    assert!(verify(&program).contains(&Fault::Overlap(x, result)));
}

#[test]
fn a_region_without_its_end_is_caught() {
    let mut program = looping();
    let exit = program.steps.iter().position(|step| matches!(step, Step::Exit { .. })).unwrap();
    program.steps[exit] = Step::Sync;
    assert!(verify(&program).iter().any(|fault| matches!(fault, Fault::Unpaired { .. })));
}

/// Two layers over two chips, whose DRAM has the weights.
fn on_two_chips(split: Split) -> Executable {
    let graph = program().graph;
    let file = "format = 1\nbase = 'tiny'\nchips = 2\ndram.bytes = 1e6\ndram.parameter_share = 0";
    let (target, splitting) =
        (Target::from_toml(file).unwrap(), Splitting { split, pins: Vec::new() });
    compile(&graph, BatchLoop::once(1), &target, &Partials::F32.into(), &splitting).unwrap().0
}

#[test]
fn a_chip_cannot_read_what_only_another_has() {
    let mut program = on_two_chips(Split::Tensor).stages.remove(0);
    let is_collective = |step: &Step| matches!(step, Step::Collective { .. });
    let step = program.steps.iter().position(is_collective).unwrap();
    let Step::Collective { to, .. } = std::mem::replace(&mut program.steps[step], Step::Sync)
    else {
        unreachable!()
    };
    assert!(
        verify(&program)
            .iter()
            .any(|it| matches!(*it, Fault::Unwritten { buffer, .. } if buffer == to))
    );

    let mut stages = on_two_chips(Split::Pipeline).stages;
    assert_eq!(verify_sends(&stages), []);
    stages[0].steps.retain(|step| !matches!(step, Step::Send { .. }));
    assert_eq!(verify_sends(&stages), [Fault::Undelivered { from: 0, to: 1 }]);
}

#[test]
fn a_tile_cannot_compute_in_dram() {
    let valid = on_two_chips(Split::Pipeline).stages.remove(1);
    let step = valid.steps.iter().rposition(|step| step.compute().is_some()).unwrap();
    let (weights, _) = valid.buffers().find(|it| it.1.is_resident()).unwrap();
    let changed = |change: &dyn Fn(&mut Compute)| {
        let mut program = valid.clone();
        let Step::Compute(compute) = &mut program.steps[step] else { panic!("{valid}") };
        change(compute);
        verify(&program)
    };
    let buffer = valid.steps[step].compute().unwrap().result;
    assert!(
        changed(&|it| it.operands[0] = weights).contains(&Fault::Remote { step, buffer: weights })
    );
    assert!(changed(&|it| it.outbox = None).contains(&Fault::Misfit { step, buffer }));

    let mut program = valid.clone();
    let Home::Resident { offsets, .. } = &mut program.buffers[weights.0].home else {
        unreachable!()
    };
    offsets[0] = 1_000_000 - 8;
    assert_eq!(verify(&program), [Fault::OutsideTile(weights)]);
}
