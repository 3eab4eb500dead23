//! Requires every target to agree with the evaluator.

pub use crate::case::{Case, cumsum, dims, shape_of, sliding, tensor};
use half::{bf16, f16};
use std::collections::HashMap;
use tilewright::{Error, Inputs, Outputs, Session, Split, Target};
use tilewright_ir::{
    Bindings, DType, Graph, HostTensor, ValidGraph, Value, evaluate, evaluate_nodes,
};

pub fn floats(tensor: &HostTensor) -> Vec<f64> {
    match tensor.dtype() {
        DType::F16 => tensor.to_vec().unwrap().into_iter().map(f16::to_f64).collect(),
        DType::BF16 => tensor.to_vec().unwrap().into_iter().map(bf16::to_f64).collect(),
        DType::F32 => tensor.to_vec::<f32>().unwrap().into_iter().map(f64::from).collect(),
        _ => tensor.to_vec().unwrap(),
    }
}

impl Case {
    pub fn finish(self) -> (Graph, Inputs) {
        (self.builder.finish(), self.inputs.into_inner().into_iter().collect())
    }

    /// Returns the listings of the programs that ran.
    #[track_caller]
    pub fn check(self) -> String {
        let (graph, inputs) = self.finish();
        let valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
        let batches = evaluated_batches(&valid, &inputs);

        let tiles = |count| Target::tiny().with_tiles(count).unwrap();
        let cramped = tiles(5).with_tile_bytes(6 << 10).unwrap();
        let mut listings = String::new();
        let chips = [Target::host(), Target::mk2(), Target::tiny(), tiles(97), cramped.clone()];
        for (target, split) in chips.map(|it| (it, Split::Auto)).into_iter().chain(systems()) {
            let setup = Session::builder(&graph).target(target.clone()).split(split);
            let mut session = match setup.clone().threads(2).build() {
                Err(Error::OutOfMemory(_))
                    if target == cramped || target.dram_bytes().is_some() =>
                {
                    continue;
                }
                Err(Error::Split { .. }) if split == Split::Pipeline => continue,
                built => built.unwrap(),
            };
            let listing = session.program().to_string();
            let mut others =
                [setup.clone().threads(1), setup.literal(true)].map(|it| it.build().unwrap());
            let mut first = None;
            for expected in &batches {
                let outputs = session.run(&inputs).unwrap();
                assert_close(&outputs, expected, &listing);
                for other in &mut others {
                    let other = other.run(&inputs).unwrap();
                    for ((name, a), (_, b)) in outputs.iter().zip(other.iter()) {
                        assert!(a == b, "the bits of {name} differ\n{listing}");
                    }
                }
                first.get_or_insert(outputs);
            }
            session.reset().unwrap();
            assert!(session.run(&inputs).ok() == first, "a later run differs\n{listing}");
            listings += if target.chips() == 1 { &listing } else { "" };
        }
        listings
    }
}

/// Their links are all but free, so that even small tensors are divided.
fn systems() -> [(Target, Split); 3] {
    let system = |more: &str| {
        let links = "links.bytes_per_second = 1e13\nlinks.hop_seconds = 0";
        Target::from_toml(&format!("format = 1\nbase = 'tiny'\ntiles = 3\n{links}\n{more}"))
            .unwrap()
    };
    let streaming = "tile_bytes = 3072\ndram.bytes = 1e9\nexchange.buffers = 2";
    [
        (system("chips = 3\ntile_bytes = 1e7"), Split::Tensor),
        (system("chips = 3\ntile_bytes = 1e7"), Split::Pipeline),
        (system(&format!("chips = 2\n{streaming}")), Split::Replicas),
    ]
}

/// The outputs of one batch, or of three if the graph keeps something from one to the next.
fn evaluated_batches(graph: &ValidGraph, inputs: &Inputs) -> Vec<Vec<HostTensor>> {
    let updated: Vec<_> = graph.updates().iter().map(|update| update.value).collect();
    let mut kept: HashMap<&str, HostTensor> = HashMap::new();
    let batch = |_| {
        let given = |name: &str| inputs.get(name).or(kept.get(name)).cloned();
        let outputs = evaluate(graph, given).unwrap();
        let values = evaluate_nodes(graph, &updated, given).unwrap();
        for (update, value) in graph.updates().iter().zip(values) {
            let variable = graph.parameters().iter().find(|it| it.node == update.parameter);
            kept.insert(&variable.unwrap().name, value);
        }
        outputs
    };
    (0..if updated.is_empty() { 1 } else { 3 }).map(batch).collect()
}

#[track_caller]
fn assert_close(outputs: &Outputs, expected: &[HostTensor], listing: &str) {
    assert_eq!(outputs.len(), expected.len());
    for ((name, found), expected) in outputs.iter().zip(expected) {
        assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()), "{name}");
        let tolerance = match found.dtype() {
            DType::F16 => 4e-3,
            DType::BF16 => 3e-2,
            DType::F32 => 2e-5,
            DType::F64 => 1e-11,
            _ => {
                assert!(found == expected, "{name} differs\n{listing}");
                continue;
            }
        };
        let (found, expected) = (floats(found), floats(expected));
        let scale = expected.iter().filter(|x| x.is_finite()).fold(1e-3, |max, x| x.abs().max(max));
        for (index, (a, b)) in found.into_iter().zip(expected).enumerate() {
            let is_close =
                a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance * scale;
            assert!(is_close, "{name}[{index}] is {a}, not {b}\n{listing}");
        }
    }
}

/// Checks the outputs that `build` adds, and returns the listings.
#[track_caller]
pub fn agree(build: impl FnOnce(&Case)) -> String {
    let case = Case::new(1);
    build(&case);
    case.check()
}

/// Requires exactly these numbers of the evaluator, and every target to agree with it.
#[track_caller]
pub fn gives(expected: &[f64], build: impl Fn(&Case) -> Value) {
    let case = Case::new(1);
    case.output(build(&case));
    let (graph, inputs) = case.finish();
    let valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
    let found = evaluate(&valid, |name| inputs.get(name).cloned()).unwrap();
    assert_eq!(floats(&found[0]), expected);
    agree(|case| case.output(build(case)));
}
