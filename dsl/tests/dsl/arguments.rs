//! Wrong arguments that the `Dyn` builder can express, and what validation says of them.

use crate::support::mistake;
use tilewright::{DType, Diagnostic, DiagnosticKind, ndarray::array, prelude::*};

fn refusal(build: impl for<'g> FnOnce(&'g Builder) -> Tensor<'g, f32>) -> Diagnostic {
    let g = Builder::new();
    g.output("y", build(&g));
    let graph = g.finish();
    let sizes: Vec<_> = graph.symbols().into_iter().map(|symbol| (symbol, 1)).collect();
    mistake(&graph, &sizes)
}

#[track_caller]
fn assert_says(found: &Diagnostic, kind: DiagnosticKind, message: &str) {
    assert_eq!((found.kind(), found.to_string()), (kind, format!("{}: {message}", found.place())));
    assert!(found.place().to_string().starts_with(file!()), "{found}");
}

fn images(g: &Builder) -> Tensor<'_, f32> {
    g.input("x", [2, 7])
}

fn matrix(g: &Builder) -> Tensor<'_, f32> {
    g.input("x", [3, 4])
}

#[test]
fn clip_between_two_inputs_names_its_label_and_min_and_suggests_clamp() {
    let found = refusal(|g| {
        images(g).clip(g.input::<f32>("low", [1]), g.input::<f32>("high", [1])).label("MyClip11")
    });
    let message = "clip `MyClip11`: `min` is low, which is not constant; use `clamp` for run-time \
                   bounds: x is f32[2, 7], low is f32[1], high is f32[1]";
    assert_says(&found, DiagnosticKind::NotConstant, message);
}

#[test]
fn clip_from_an_input_to_a_constant_names_min() {
    let found = refusal(|g| {
        images(g).clip(g.input::<f32>("low", [1]), g.constant(&array![6.0_f32]).named("six"))
    });
    let message = "clip: `min` is low, which is not constant; use `clamp` for run-time bounds: \
                   x is f32[2, 7], low is f32[1], six is f32[1]";
    assert_says(&found, DiagnosticKind::NotConstant, message);
}

#[test]
fn clip_from_a_constant_to_an_input_names_max() {
    let found = refusal(|g| {
        images(g).clip(g.constant(&array![0.0_f32]).named("zero"), g.input::<f32>("high", [1]))
    });
    let message = "clip: `max` is high, which is not constant; use `clamp` for run-time bounds: \
                   x is f32[2, 7], zero is f32[1], high is f32[1]";
    assert_says(&found, DiagnosticKind::NotConstant, message);
}

#[test]
fn clip_takes_what_folds_to_a_constant_and_clamp_takes_inputs() {
    let g = Builder::new();
    let (x, low) = (g.input::<f32>("x", [g.symbol("N")]), g.input::<f32>("low", [1]));
    g.output("clipped", x.clip(None, g.ones::<f32>([g.symbol("N")]).sum(0)));
    g.output("clamped", x.clamp(low, None));
    let given = [("x", array![-5.0_f32, 1.0, 5.0].into()), ("low", array![2.0_f32].into())];
    let outputs = crate::support::run_flat::<f32>(&g.finish(), &given);
    assert_eq!(outputs, [[-5.0, 1.0, 3.0], [2.0, 2.0, 5.0]]);
}

#[test]
fn expand_dims_below_the_first_axis_gives_the_range() {
    let message = "expand_dims: axis -4 is out of range -3..=2: x is f32[3, 4]";
    assert_says(&refusal(|g| matrix(g).expand_dims(-4)), DiagnosticKind::Value, message);
}

#[test]
fn expand_dims_past_the_last_axis_gives_the_range() {
    let message = "expand_dims: axis 3 is out of range -3..=2: x is f32[3, 4]";
    assert_says(&refusal(|g| matrix(g).expand_dims(3)), DiagnosticKind::Value, message);
}

#[test]
fn expand_dims_at_a_symbol_says_that_the_axis_must_be_known() {
    let message =
        "expand_dims: the axis must be known while the graph is built, but is A: x is f32[3, 4]";
    assert_says(
        &refusal(|g| matrix(g).expand_dims(g.symbol("A"))),
        DiagnosticKind::NotConstant,
        message,
    );
}

#[test]
fn same_type_shape_of_two_shapes_is_a_value_error() {
    let found = refusal(|g| matrix(g).same_type_shape(g.input::<f32>("other", [3, 3])));
    let message = "same_type_shape: shapes differ: x is f32[3, 4], other is f32[3, 3]";
    assert_says(&found, DiagnosticKind::Value, message);
}

/// A `Tensor` cannot express these two, since its element type is part of its type.
#[test]
fn beneath_the_types_element_types_are_compared_first_and_a_shape_must_be_constant() {
    let g = tilewright_ir::Builder::new();
    let x = g.input("x", DType::F32, &[3.into(), 4.into()]);
    x.same_type_shape(g.input("ints", DType::I32, &[3.into(), 3.into()]));
    x.reshape(&[g.input("shape", DType::I64, &[1.into()]).element(0)]);
    let error = g.finish().check(&Bindings::new()).unwrap_err();
    let found: Vec<_> = error.diagnostics().iter().map(|it| (it.kind(), it.cause())).collect();
    let not_constant = "a dimension comes from shape, which is not constant";
    assert_eq!(
        found,
        [
            (DiagnosticKind::Type, "element types differ"),
            (DiagnosticKind::NotConstant, not_constant)
        ]
    );
}

#[test]
fn same_type_shape_gives_its_first_argument_and_dtype_the_element_type() {
    let g = Builder::new();
    let x = g.constant(&array![1_u8, 2]).same_type_shape(g.zeros::<u8>([2]));
    assert_eq!((x.dtype(), x.eval().unwrap()), (DType::U8, array![1, 2].into_dyn()));
}

#[test]
fn a_composite_refuses_in_its_own_words_once_its_sizes_are_known() {
    type Build = for<'g> fn(Tensor<'g, f32>) -> Tensor<'g, f32>;
    let cases: [(Build, &str); 6] = [
        (|x| x.top_k(2, 0).0, "top_k: cannot take 2 elements from axis 0 of length 1"),
        (|x| x.tile((x.dim(0) - 2, 1)), "tile: axis 0 is repeated -1 times"),
        (|x| x.resize_linear([2, 2, 2]), "resize_linear: 3 axes are resized, but there are 2"),
        (|x| x.pad_wrap(1), "pad_wrap: axis 1 is empty, and has nothing to fill a length of 2"),
        (
            |x| x.resize_nearest([3]),
            "resize_nearest: axis 1 is empty, and has nothing to fill a length of 3",
        ),
        (
            |x| x.transpose(0, 1).rotary(x, x),
            "rotary: axis -1 of length 1 does not divide into 2 parts",
        ),
    ];
    for (build, message) in cases {
        let found = refusal(|g| build(g.input("x", [g.symbol("N"), g.symbol("N") - 1])));
        assert_eq!(format!("{}: {}", found.operator(), found.cause()), message);
    }
}

#[test]
fn eval_refuses_what_it_cannot_compute() {
    type Build = for<'g> fn(&'g Builder) -> Tensor<'g, i64>;
    let cases: [(Build, DiagnosticKind, &str); 5] = [
        (|g| g.input::<i64>("x", [2]) + 1, DiagnosticKind::NotConstant, "`x` is not constant"),
        (|g| g.arange(g.symbol("N")), DiagnosticKind::UnboundSymbol, "`N` has no value"),
        (|g| g.arange(100_000) / 0, DiagnosticKind::Value, "integer division by zero"),
        (|g| g.arange(1_i64 << 40).sum(0), DiagnosticKind::TooLarge, "over 16777216 elements"),
        (
            |g| g.ones::<i64>([1, 1, 1]).max_pool1d(1_i64 << 40, 1_i64 << 41, 1_i64 << 39),
            DiagnosticKind::TooLarge,
            "over 16777216 elements",
        ),
    ];
    for (build, kind, cause) in cases {
        let error = build(&Builder::new()).eval().unwrap_err();
        assert!(
            error.diagnostics()[0].kind() == kind && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn mistakes_that_need_no_size_show_while_the_symbols_are_open() {
    let found = |g: Builder| {
        let error = g.finish().check_open().unwrap_err();
        Vec::from_iter(error.diagnostics().iter().map(|found| found.kind()))
    };
    let g = Builder::new();
    g.output("y", g.input::<f32>("x", [g.symbol("B")]).clip(g.input::<f32>("low", [1]), 1.0));
    assert_eq!(found(g), [DiagnosticKind::NotConstant]);

    let (g, other) = (Builder::new(), Builder::new());
    let failed = matrix(&other).matmul(other.ones::<f32>([5, 5]));
    g.output("y", g.input::<f32>("x", [g.symbol("B"), failed.dim(0)]));
    assert_eq!(found(g), [DiagnosticKind::ForeignTensor]);
}
