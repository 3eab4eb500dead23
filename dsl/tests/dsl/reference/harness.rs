//! Compares a graph's outputs with the fixture's, on the evaluator and on three targets.

use std::{collections::BTreeSet, marker::PhantomData, sync::LazyLock};
use tilewright::{DType, HostTensor, prelude::*};

static FIXTURE: LazyLock<Weights> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dsl/reference/fixture.safetensors");
    Weights::open(path).unwrap()
});

fn stored(key: &str) -> &'static HostTensor {
    FIXTURE.get(key).unwrap_or_else(|| panic!("the fixture lacks `{key}`"))
}

/// The cases of one family, computed in the float type `E`.
pub struct Cases<E> {
    pub g: Builder,
    element: PhantomData<E>,
}

impl<E: Float> Cases<E> {
    pub fn check(family: &str, build: fn(&Self)) {
        let cases = Self { g: Builder::new(), element: PhantomData };
        build(&cases);
        compare(family, &cases.g.finish(), E::DTYPE);
    }

    /// Operands of the fixture. They are inputs, so that nothing is folded away.
    pub fn operands<const N: usize>(&self, names: [&str; N]) -> [Tensor<'_, E>; N] {
        names.map(|name| self.g.input::<f32>(name, stored(name).shape()).cast())
    }

    pub fn indices(&self, name: &str) -> Tensor<'_, i64> {
        self.g.input(name, stored(name).shape())
    }

    #[track_caller]
    pub fn case<'g>(&'g self, name: &str, result: Tensor<'g, impl Element>) {
        self.g.output(name, result.cast::<f32>());
    }
}

/// `graph` must have an output for each result of `family`, and computes in `dtype`.
pub fn compare(family: &str, graph: &Graph, dtype: DType) {
    let names: Vec<String> = graph.outputs().iter().map(|it| it.name().to_owned()).collect();
    let prefix = format!("{family}/");
    let expected: BTreeSet<_> =
        FIXTURE.keys().filter_map(|key| key.strip_prefix(&prefix)).collect();
    assert_eq!(names.iter().map(String::as_str).collect::<BTreeSet<_>>(), expected);

    let mut wrong = Vec::new();
    let mut compare = |runner: &str, name: &str, found: &HostTensor| {
        let difference = difference(found, stored(&format!("{prefix}{name}")), dtype);
        wrong.extend(difference.map(|it| format!("`{name}` in {dtype} on {runner}: {it}")));
    };
    let valid = tilewright_ir::validate(graph, &Bindings::new()).unwrap();
    let outputs = tilewright_ir::evaluate(&valid, |name| Some(stored(name).clone())).unwrap();
    names.iter().zip(&outputs).for_each(|(name, found)| compare("the evaluator", name, found));

    let inputs = (graph.inputs().iter())
        .fold(Inputs::new(), |inputs, input| inputs.with(input.name(), stored(input.name())));
    for target in [Target::tiny(), Target::mk2(), Target::host()] {
        let setup =
            Session::builder(graph).target(target.clone()).weights(FIXTURE.clone().ignore("*"));
        let outputs = setup.build().unwrap().run(&inputs).unwrap();
        names.iter().for_each(|name| compare(target.name(), name, outputs.get(name).unwrap()));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The first element that is off by more than a few roundings of the largest one.
fn difference(found: &HostTensor, expected: &HostTensor, dtype: DType) -> Option<String> {
    if found.shape() != expected.shape() {
        return Some(format!("the shape is {:?}, not {:?}", found.shape(), expected.shape()));
    }
    let [found, expected] = [found, expected].map(|tensor| tensor.to_vec::<f32>().unwrap());
    let largest = expected.iter().filter(|x| x.is_finite()).fold(0.0, |max, x| x.abs().max(max));
    let tolerance = largest * if dtype == DType::F16 { 3e-3 } else { 3e-6 };
    let is_close =
        |a: f32, b: f32| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance;
    let index = (0..found.len()).find(|&index| !is_close(found[index], expected[index]))?;
    Some(format!("element {index} is {}, not {}", found[index], expected[index]))
}
