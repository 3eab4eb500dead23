use super::*;
use crate::{
    BatchLoop, Partials, Preset, Target, compile,
    program::Compute,
    run::{Computer, Job, Machine, vertex::Vertex, weights::Packing},
};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use tilewright_ir::batches::MicroBatches;
use tilewright_ir::training::{Objective, Sgd, add_backward_passes};
use tilewright_ir::{Bindings, Builder, DType, Dim, Sliding, validate};

/// A convolution of an image of this side, a linear layer, and a sum with a transposed weight.
fn program(side: usize, preset: Preset) -> Arc<Executable> {
    let builder = Builder::new();
    let dims = |shape: &[usize]| Vec::from_iter(shape.iter().copied().map(Dim::from_integer));
    let weight =
        |name, shape| builder.parameter(name, DType::F32, &dims(shape), Default::default());
    let image = builder.input("image", DType::F32, &dims(&[1, 64, side, side]));
    let (ones, padding) = (vec![1.into(); 2], vec![(1.into(), 1.into()); 2]);
    let sliding = Sliding { stride: ones.clone(), dilation: ones, padding };
    let x = image.conv(weight("filters", &[64, 64, 3, 3]), &sliding, 1.into());
    let x = x.transpose(1, 3).transpose(1, 2);
    builder.output("y", x.matmul(weight("linear", &[48, 64]).transpose(0, 1)));
    builder.output("z", weight("table", &[5, 7]).transpose(0, 1).exp());
    let graph = Arc::new(validate(&builder.finish(), &Bindings::new()).unwrap());
    compile(
        &graph,
        BatchLoop::once(2),
        &Target::of(preset),
        &Partials::F32.into(),
        &Default::default(),
    )
    .unwrap()
    .0
    .into()
}

fn runner(program: Arc<Executable>) -> Runner {
    let ones = |position: usize, form: Option<MatrixForm>| {
        let shape = &program.graph()[program.graph().parameters()[position].node].shape;
        let ones = crate::generate(DType::F32, shape, || 1.0)?;
        form.map_or_else(|| Ok(Values::from(&ones)), |form| form.pack(&ones))
    };
    Runner::new(program.clone(), &Precision::default(), false, ones).unwrap()
}

#[test]
fn a_fork_packs_nothing() {
    for preset in [Preset::Host, Preset::Mk2] {
        let runner = runner(program(8, preset));
        assert_eq!(runner.packs.addresses().len(), 3);
        assert_eq!(runner.fork().unwrap().packs.addresses(), runner.packs.addresses());
    }
}

#[test]
fn on_the_host_a_weight_is_packed_once_for_each_method() {
    let mut runner = runner(program(32, Preset::Host));
    // Winograd's method does not pay on so small an image.
    runner.switch(program(2, Preset::Host), &[]).unwrap();
    let packs = runner.packs.clone();
    assert_eq!(packs.addresses().len(), 4);
    for side in [1, 3, 24, 2, 17, 32] {
        runner.switch(program(side, Preset::Host), &[]).unwrap();
        assert_eq!(runner.packs.addresses(), packs.addresses(), "{side}");
    }
}

#[test]
fn forms_do_not_pile_up() {
    let mut runner = runner(program(16, Preset::Mk2));
    for side in 1..8 {
        runner.switch(program(side, Preset::Mk2), &[]).unwrap();
        runner.write(2, crate::generate(DType::F32, &[5, 7], || 2.0).unwrap()).unwrap();
        assert!(runner.packs.addresses().len() <= 5);
    }
}

/// Unwinds once, after so many steps, as a kernel does that is refused working memory.
struct Refusing(Box<dyn Computer>, isize);

impl Computer for Refusing {
    fn packing(&self, compute: &Compute) -> Option<Packing> {
        self.0.packing(compute)
    }

    fn vertex(&self, compute: &Compute) -> Vertex {
        self.0.vertex(compute)
    }

    fn run(&mut self, job: &Job, out: &mut [u8]) -> Result<(), Error> {
        self.1 -= 1;
        if self.1 == -1 { resume_unwind(Box::new(())) } else { self.0.run(job, out) }
    }
}

#[test]
fn no_refusal_of_memory_leaves_half_an_update_to_be_read() {
    let builder = Builder::new();
    let [a, b] =
        ["a", "b"].map(|it| builder.parameter(it, DType::F32, &[8.into()], Default::default()));
    builder.output("loss", (a * b).sum(&[0], false));
    let mut graph = validate(&builder.finish(), &Bindings::new()).unwrap();
    let (loss, optimizer) = (graph.outputs()[0].node, Sgd::new(1.0).momentum(0.5).into());
    let objective =
        Objective { loss, optimizer, tuning: Default::default(), is_frozen: &|_| false };
    let backward = add_backward_passes(&mut graph, loss, &[], Some(&objective)).unwrap();
    backward
        .add_update(&mut graph, Some(objective), MicroBatches { accumulation: 1, replicas: 1 })
        .unwrap();
    let graph = Arc::new(graph);
    let values =
        |it: &Runner| [0, 1].map(|at| it.read(at).map(|it| it.to_vec::<f32>().unwrap()[0]));

    for target in [Preset::Host, Preset::Tiny].map(Target::of) {
        let compiled = compile(
            &graph,
            BatchLoop::once(1),
            &target,
            &Partials::F32.into(),
            &Default::default(),
        );
        let program = Arc::new(compiled.unwrap().0);
        let (mut whole, mut halved) = (0, 0);
        for steps in 0.. {
            let mut runner = runner(program.clone());
            let chips = &mut runner.system.machines[0];
            let Some(Machine::Fast(machine)) = chips.pop() else { unreachable!() };
            chips.push(Machine::Fast(machine.with_computer(|it| Box::new(Refusing(it, steps)))));
            if catch_unwind(AssertUnwindSafe(|| runner.run(&[]).unwrap())).is_ok() {
                break;
            }
            match values(&runner) {
                [Ok(1.0), Ok(1.0)] => {
                    whole += 1;
                    runner.run(&[]).unwrap();
                    // Everything starts as 1, so the velocity is 0.5 + 1.
                    assert!(matches!(values(&runner), [Ok(-0.5), Ok(-0.5)]));
                }
                [Err(Error::HalfUpdated), Err(Error::HalfUpdated)] => {
                    halved += 1;
                    assert!(runner.run(&[]).is_err() && runner.fork().is_err());
                }
                mixed => panic!("{mixed:?} after {steps} steps"),
            }
        }
        assert!(whole > 0 && halved > 0, "{whole} and {halved}");
    }
}
