use crate::support::{listed, mistake, run_flat};
use tilewright::{DiagnosticKind, Init, ndarray::array, prelude::*};

graph!(
    struct Unit<In, Out> {
        #[param(name = "self")]
        main: Tensor![f32, In, Out],
        #[param(when = In != Out)]
        downsample: Option<(Tensor![f32, In, Out], nn::BatchNorm<Out>)>,
    }

    struct Stage<In, Out, const N: usize> {
        #[param(name = "0")]
        first: Unit<In, Out>,
        #[param(flatten, start = 1)]
        rest: [Unit<Out, Out>; N - 1],
    }

    fn unit<B, In, Out>(x: Tensor![f32, B, In], p: Unit<In, Out>) -> Tensor![f32, B, Out] {
        x.matmul(p.main) + if let Some((w, _)) = p.downsample { x.matmul(w) } else { x }
    }

    fn stage<B>(
        x: Tensor![f32, B, 2],
        #[param(name = "layer1")] p: Stage<2, 3, 2>,
    ) -> Tensor![f32, B, 3] {
        let mut x = unit(x, p.first);
        for layer in p.rest {
            x = unit(x, layer);
        }
        x
    }
);

#[test]
fn parameters_take_the_names_of_real_checkpoints() {
    let expected = [
        "layer1.0.self: f32[2, 3]",
        "layer1.0.downsample.0: f32[2, 3]",
        "layer1.0.downsample.1.weight: f32[3]",
        "layer1.0.downsample.1.bias: f32[3]",
        "layer1.0.downsample.1.running_mean: f32[3]",
        "layer1.0.downsample.1.running_var: f32[3]",
        "layer1.1.self: f32[3, 3]",
    ];
    assert_eq!(listed(stage::graph().parameters()), expected);
}

#[test]
fn buffers_are_not_trained_and_start_as_declared() {
    let valid = tilewright_ir::validate(&stage::graph(), &Bindings::new().bind("B", 1)).unwrap();
    let norm: Vec<_> = valid.parameters()[2..6]
        .iter()
        .map(|p| (p.role == tilewright_ir::Role::Trained, p.init))
        .collect();
    let one = Init::Constant(1.0);
    assert_eq!(norm, [(true, one), (true, Init::Auto), (false, Init::Auto), (false, one)]);
}

#[test]
fn two_fields_of_one_name_are_tied() {
    graph!(
        struct Tied<V, D> {
            table: nn::Embedding<V, D>,
            #[param(name = "table.weight")]
            head: Tensor![f32, V, D],
        }

        fn scores(ids: Tensor![i32, 1], #[param(flatten)] p: Tied<2, 1>) -> Tensor![f32, 1, 2] {
            nn::embedding(ids, p.table).matmul(p.head.transpose(0, 1))
        }
    );
    assert_eq!(listed(scores::graph().parameters()), ["table.weight: f32[2, 1]"]);
    let given = [("ids", array![1_i32].into()), ("table.weight", array![[2.0_f32], [3.0]].into())];
    assert_eq!(run_flat::<f32>(&scores::graph(), &given), [[6.0, 9.0]]);
}

#[test]
fn a_struct_literal_finds_its_dimensions() {
    graph!(
        fn affine<B>(x: Tensor![f32, B, 2], #[param] w: Tensor![f32, 2, 1]) -> Tensor![f32, B, 1] {
            nn::linear(x, nn::Linear { bias: ones([1]), weight: w.transpose(0, 1) })
        }
    );
    assert_eq!(listed(affine::graph().parameters()), ["w: f32[2, 1]"]);
    let given = [("x", array![[1.0_f32, 2.0]].into()), ("w", array![[3.0_f32], [4.0]].into())];
    assert_eq!(run_flat::<f32>(&affine::graph(), &given), [[12.0]]);
}

#[test]
fn a_layer_called_from_plain_rust_with_the_wrong_width_is_one_mistake() {
    let g = Builder::new();
    let layer: nn::Linear = g.parameter_struct("fc", [128, 10]);
    let x = g.input("x", [4, 64]);
    let (wrong, line) = (nn::linear(x, layer), line!());
    let right = nn::linear(x.pad([0, 32], 0.0), layer);
    g.output("y", wrong.matmul(right.transpose(0, 1)));
    let found = mistake(&g.finish(), &[]);
    let message = "linear: argument `x` must be f32[4, 128]: x is f32[4, 64]";
    assert_eq!(found.to_string(), format!("{}:{line}: {message}", file!()));
}

#[test]
fn a_struct_given_too_few_sizes_is_a_mistake() {
    let g = Builder::new();
    g.output("y", nn::linear(g.input::<f32>("x", [1, 2]), g.parameter_struct("fc", [2])));
    let found = mistake(&g.finish(), &[]);
    assert_eq!(
        (found.kind(), found.cause()),
        (DiagnosticKind::Value, "`Linear` takes [In, Out], not [2]")
    );
}

#[test]
fn layers_without_a_bias_have_only_a_weight() {
    graph!(
        fn net(
            x: Tensor![f32, 1, 1, 1, 2],
            conv: nn::Conv2dNoBias<1, 1, 1>,
            fc: nn::LinearNoBias<2, 1>,
        ) -> Tensor![f32, 1, 1, 1, 1] {
            nn::linear_no_bias(nn::conv2d_no_bias(x, conv, 1, 0), fc)
        }
    );
    let given = [
        ("x", array![[[[1.0_f32, 2.0]]]].into()),
        ("conv.weight", array![[[[3.0_f32]]]].into()),
        ("fc.weight", array![[10.0_f32, 100.0]].into()),
    ];
    assert_eq!(net::graph().parameters().len(), 2);
    assert_eq!(run_flat::<f32>(&net::graph(), &given), [[630.0]]);
}

#[test]
fn a_buffer_cannot_be_tied_to_a_trained_parameter() {
    let g = Builder::new();
    g.output("y", g.parameter::<f32>("mean", [2]) + g.buffer::<f32>("mean", [2], Init::Auto));
    assert_eq!(mistake(&g.finish(), &[]).cause(), "`mean` is both trained and a buffer");
}

#[test]
fn names_of_the_librarys_own_state_are_reserved() {
    let g = Builder::new();
    let x = g.input::<f32>("x", [2]).dropout(0.5);
    g.output("y", x + g.parameter::<f32>("tilewright.weight", [2]));
    g.output("z", g.buffer::<i32>("tilewright.random", (), Init::Auto));
    let error = g.finish().check(&Bindings::new()).unwrap_err();
    let causes: Vec<_> = error.diagnostics().iter().map(|found| found.cause()).collect();
    let reserved = |name| format!("`{name}` starts with `tilewright.`, which is reserved");
    assert_eq!(causes, ["tilewright.weight", "tilewright.random"].map(reserved));
}

#[test]
fn bounds_bring_no_plain_names_into_generic_code() {
    trait Mine {
        fn read() -> u8 {
            1
        }
        fn view(&self) -> u8 {
            2
        }
    }
    impl<T> Mine for T {}
    fn both<'g, E: Element + Mine, P: tilewright::Parameters<'g> + Mine>(layer: &P) -> [u8; 2] {
        [E::read(), P::view(layer)]
    }
    let g = Builder::new();
    let layer: nn::Linear = g.parameter_struct("head", [2, 3]);
    assert_eq!(both::<f32, _>(&layer), [1, 2]);
}
