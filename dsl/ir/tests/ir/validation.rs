use ndarray::array;
use tilewright_ir::{
    Bindings, Builder, DType, Diagnostic, DiagnosticKind, Dim, Graph, Value, evaluate, rules::Cut,
};

fn input<'g>(g: &'g Builder, name: &str, shape: &[i64]) -> Value<'g> {
    g.input(name, DType::F32, &shape.iter().copied().map(Dim::fixed).collect::<Vec<_>>())
}

fn mistakes(graph: &Graph, bindings: Bindings) -> Vec<Diagnostic> {
    graph.check(&bindings).unwrap_err().diagnostics().to_vec()
}

#[test]
fn a_small_graph_evaluates() {
    let g = Builder::new();
    let x = g.input("x", DType::F32, &[g.symbol("B"), 2.into()]);
    let w = g.constant(array![[1.0_f32, -1.0], [2.0, 0.5]]);
    g.output("y", x.matmul(w).relu().sum(&[-1], false));
    let x = array![[1.0_f32, 2.0], [4.0, -1.0]];
    let graph = g.finish();
    let bindings = tilewright_ir::bind_shapes(&graph, Bindings::new(), [("x", x.shape())]);
    let outputs =
        evaluate(&tilewright_ir::validate(&graph, &bindings).unwrap(), |_| Some((&x).into()))
            .unwrap();
    assert_eq!(outputs[0].to_vec::<f32>().unwrap(), [5.0, 2.0]);
}

#[test]
fn independent_mistakes_are_all_reported_and_their_consequences_are_not() {
    let g = Builder::new();
    let (x, w) = (input(&g, "x", &[4, 784]), input(&g, "w", &[128, 10]));
    let line = line!() + 1;
    g.output("a", x.matmul(w).label("head").softmax(7));
    g.output("b", x.sum(&[2], false));
    let found = mistakes(&g.finish(), Bindings::new());
    assert_eq!(found.len(), 2);
    let expected = "matmul `head`: inner dimensions differ: x is f32[4, 784], w is f32[128, 10]";
    assert_eq!(found[0].to_string(), format!("{}:{line}: {expected}", file!()));
    assert_eq!(found[1].cause(), "axis 2 is out of range -2..=1");
}

#[test]
fn what_depends_on_a_symbol_waits_for_its_value() {
    let g = Builder::new();
    let x = g.input("x", DType::F32, &[g.symbol("T")]);
    g.output("y", x.slice(&[Cut::range(0.into(), 9.into())]));
    let graph = g.finish();
    assert!(graph.check(&Bindings::new().bind("T", 9)).is_ok());
    let short = mistakes(&graph, Bindings::new().bind("T", 8));
    assert_eq!(short[0].cause(), "0..9 is out of range for axis 0 of length 8");
    let kinds: Vec<_> =
        mistakes(&graph, Bindings::new().bind("t", 9)).iter().map(Diagnostic::kind).collect();
    assert_eq!(kinds, [DiagnosticKind::UnboundSymbol, DiagnosticKind::Name]);
}

#[test]
fn a_dimension_can_come_from_a_tensor_that_folds() {
    let g = Builder::new();
    let x = g.input("x", DType::F32, &[g.symbol("T"), 6.into()]);
    let rows = g.size(x.dim(0), DType::I64) * g.constant(2_i64);
    g.output("y", x.reshape(&[rows.element(0), (-1).into()]));
    let valid = tilewright_ir::validate(&g.finish(), &Bindings::new().bind("T", 5)).unwrap();
    assert_eq!(valid[valid.outputs()[0].node].shape, [10, 3]);
}

#[test]
fn tensors_and_dimensions_of_another_graph_are_refused() {
    let (g, other) = (Builder::new(), Builder::new());
    let (x, stranger) = (input(&g, "x", &[2]), other.input("y", DType::F32, &[other.symbol("N")]));
    g.output("sum", x + stranger);
    g.output("shaped", x.reshape(&stranger.dims()));
    let kinds: Vec<_> =
        mistakes(&g.finish(), Bindings::new()).iter().map(Diagnostic::kind).collect();
    assert_eq!(kinds, [DiagnosticKind::ForeignTensor; 2]);

    let g = Builder::new();
    g.output("y", input(&g, "x", &[2]).reshape(&[stranger.softmax(3).dim(0)]));
    assert_eq!(mistakes(&g.finish(), Bindings::new())[0].kind(), DiagnosticKind::ForeignTensor);
}

#[test]
fn sizes_that_overflow_are_refused() {
    let g = Builder::new();
    g.output("y", g.input("x", DType::F32, &[g.symbol("N"), g.symbol("N")]).relu());
    let found = mistakes(&g.finish(), Bindings::new().bind("N", 1 << 40));
    assert_eq!(found.iter().map(Diagnostic::kind).collect::<Vec<_>>(), [DiagnosticKind::TooLarge]);
}

#[test]
fn a_graph_prints_one_line_for_each_operator() {
    let g = Builder::new();
    let x = g.input("x", DType::F32, &[g.symbol("B"), 3.into()]);
    g.output("y", (x * x.mean(&[1], true).named("mean")).flatten(0));
    let listing = "\
%0 = input(): f32[B, 3]  // x
%1 = mean(%0): f32[B, 1]  // mean
%2 = mul(%0, %1): f32[B, 3]
%3 = flatten(%2): f32[3 * B]
output %3  // y
";
    assert_eq!(g.finish().to_string(), listing);
}
