use tilewright::{
    Bindings, Diagnostic, Element, Graph, HostTensor, Session, Target, TensorInfo, ndarray::ArrayD,
};

/// The outputs of a graph whose symbols follow from the inputs and parameters given.
pub fn run<E: Element>(graph: &Graph, given: &[(&str, HostTensor)]) -> Vec<ArrayD<E>> {
    let shapes = given.iter().map(|(name, value)| (*name, value.shape()));
    let valid =
        tilewright_ir::validate(graph, &tilewright_ir::bind_shapes(graph, Bindings::new(), shapes))
            .unwrap();
    let find = |name: &str| given.iter().find(|entry| entry.0 == name).map(|entry| entry.1.clone());
    let outputs = tilewright_ir::evaluate(&valid, find).unwrap();
    outputs.iter().map(|output| output.to_array().unwrap()).collect()
}

/// The elements of each output.
pub fn run_flat<E: Element>(graph: &Graph, given: &[(&str, HostTensor)]) -> Vec<Vec<E>> {
    run(graph, given).into_iter().map(|output| output.into_iter().collect()).collect()
}

/// The one output of a graph whose one input is the vector `x`.
pub fn of_vector(graph: &Graph, x: &[f32]) -> Vec<f32> {
    run_flat(graph, &[("x", tilewright::ndarray::arr1(x).into())]).remove(0)
}

/// A seeded session on `host`, `tiny` and `mk2`, and one in literal mode.
#[track_caller]
pub fn sessions(graph: &Graph, sizes: &[(&str, usize)]) -> [Session; 4] {
    let setup =
        sizes.iter().fold(Session::builder(graph).seed(0), |it, &(name, size)| it.bind(name, size));
    let on = |target| setup.clone().target(target);
    [on(Target::host()), on(Target::tiny()), on(Target::mk2()), on(Target::tiny()).literal(true)]
        .map(|setup| setup.build().unwrap())
}

/// The only mistake of a graph.
#[track_caller]
pub fn mistake(graph: &Graph, sizes: &[(&str, usize)]) -> Diagnostic {
    let bindings = sizes.iter().fold(Bindings::new(), |all, &(name, size)| all.bind(name, size));
    let error = graph.check(&bindings).unwrap_err();
    assert_eq!(error.diagnostics().len(), 1, "{error}");
    error.diagnostics()[0].clone()
}

pub fn listed(tensors: Vec<TensorInfo>) -> Vec<String> {
    tensors.iter().map(TensorInfo::to_string).collect()
}
