//! What `#[checkpoint]` accepts, a session does too.
#![deny(warnings)]

use std::{
    fs,
    path::{Path, PathBuf},
};
use tilewright::{SessionBuilder, prelude::*};

struct Config {
    width: usize,
}

graph!(
    #[checkpoint("weights/linear.safetensors")]
    #[checkpoint("weights/header.safetensors")]
    #[checkpoint("weights/sharded")]
    #[checkpoint("weights/sharded/model.safetensors.index.json")]
    fn linear(x: Tensor![f32, 784], fc: nn::Linear<784, 10>) -> Tensor![f32, 10] {
        nn::linear(x, fc)
    }

    #[checkpoint("weights/linear.safetensors", ignore = "*.bias", initialize = ["head", "fc.weight"])]
    fn new_head(x: Tensor![f32, 3], fc: nn::LinearNoBias<3, 4>, head: nn::Linear<4, 2>) -> Tensor![f32, 2] {
        nn::linear(nn::linear_no_bias(x, fc), head)
    }

    struct Layer<D, E: Float> {
        up: nn::Linear<D, { 4 * D }, E>,
    }

    #[checkpoint("weights/deep.safetensors", prefix = "net", ignore = "pooler")]
    fn generic<D, const N: usize, E: Float>(mut x: Tensor![E, D], layers: [Layer<D, E>; N]) -> Tensor![E, D] {
        for layer in layers {
            x = nn::linear(x, layer.up).reshape([4, D]).sum(0);
        }
        x
    }

    #[checkpoint("weights/deep.safetensors", prefix = "net.", ignore = "net.pooler")]
    fn configured(
        mut x: Tensor![f16, config.width],
        layers: Vec<Layer<{ config.width }, f16>>,
        config: &Config,
    ) -> Tensor![f16, config.width] {
        for layer in layers {
            x = nn::linear(x, layer.up).reshape([4, config.width]).sum(0);
        }
        x
    }

    struct Unit<In, Out> {
        #[param(name = "self")]
        main: nn::LinearNoBias<In, Out>,
        #[param(when = In != Out)]
        shortcut: Option<(Tensor![f32, In, Out], nn::RmsNorm<Out>)>,
    }

    struct Stage<In, Out, const N: usize> {
        #[param(flatten, start = 1)]
        rest: [Unit<Out, Out>; N - 1],
        #[param(name = "0")]
        first: Unit<In, Out>,
    }

    struct Cache {
        total: Tensor![f32],
        #[param(buffer)]
        seen: Tensor![i64],
        #[param]
        gain: Tensor![f32],
    }

    fn unit<In, Out>(x: Tensor![f32, In], p: Unit<In, Out>) -> Tensor![f32, Out] {
        let y = nn::linear_no_bias(x, p.main);
        if let Some((w, norm)) = p.shortcut { y + nn::rms_norm(x.matmul(w), norm, 1e-5) } else { y }
    }

    #[checkpoint("weights/named.safetensors")]
    fn named<const N: usize>(
        x: Tensor![f32, 2],
        width: usize,
        stage: Stage<2, width, N>,
        tied: nn::Embedding<5, width>,
        #[param(name = "tied")] head: nn::LinearNoBias<width, 5>,
        extra: Option<nn::RmsNorm<width>>,
        cache: &mut Cache,
    ) -> Tensor![f32, 5] {
        let mut x = unit(x, stage.first) + tied.weight.sum(0);
        for p in stage.rest {
            x = unit(x, p);
        }
        if let Some(norm) = extra {
            x = nn::rms_norm(x, norm, 1e-5);
        }
        cache.total += cache.gain;
        cache.seen += 1;
        nn::linear_no_bias(x, head)
    }

    #[checkpoint("weights/large.safetensors")]
    fn large(#[param] table: Tensor![f32, 1024, 1024]) -> Tensor![f32] {
        table.sum(..)
    }

    #[checkpoint("weights/mixed.safetensors")]
    fn widened(#[param] w: [Tensor![f32, 2]; 3]) -> Tensor![f32, 2] {
        w[0] + w[1] + w[2]
    }

    #[checkpoint("weights/mixed.safetensors")]
    fn wide_enough<E: Float>(#[param] w: [Tensor![E, 2]; 3]) -> Tensor![E, 2] {
        w[0] + w[1] + w[2]
    }

    #[checkpoint("weights/mixed.safetensors", allow_rounding)]
    fn rounded(#[param] w: [Tensor![f16, 2]; 3]) -> Tensor![f16, 2] {
        w[0] + w[1] + w[2]
    }

    #[cfg(any())]
    #[checkpoint("weights/absent.safetensors")]
    fn left_out(_x: Tensor![f32]) {}
);

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("weights").join(name)
}

fn open(name: &str) -> Weights {
    Weights::open(path(name)).unwrap()
}

fn setup(graph: Graph, weights: Weights) -> SessionBuilder {
    Session::builder(&graph).target(Target::host()).weights(weights)
}

fn main() -> Result<(), tilewright::Error> {
    for name in ["linear.safetensors", "sharded", "sharded/model.safetensors.index.json"] {
        setup(linear::graph(), open(name)).build()?;
    }
    let headless = setup(new_head::graph(), open("linear.safetensors").ignore("*.bias"));
    headless.initialize("head").initialize("fc.weight").seed(0).build()?;
    let deep = open("deep.safetensors").with_prefix("net").ignore("pooler");
    setup(generic::graph::<2, f16>(), deep.clone()).build()?;
    setup(configured::graph(2, &Config { width: 2 }), deep).build()?;
    setup(named::graph::<3>(4, false), open("named.safetensors")).build()?;
    setup(widened::graph(), open("mixed.safetensors")).build()?;
    setup(wide_enough::graph::<f64>(), open("mixed.safetensors")).build()?;
    setup(rounded::graph(), open("mixed.safetensors").allow_rounding()).build()?;

    // Cargo lists the files that it watches beside the program.
    let program = std::env::current_exe().unwrap();
    let watched = fs::read_to_string(program.with_extension("d")).unwrap();
    for name in ["header.safetensors", "2.safetensors", "index.json", "large.safetensors"] {
        assert!(watched.contains(name), "{name}");
    }
    // The large one is not among those that rustc has read.
    let lists = program.with_file_name("deps").read_dir().unwrap().map(|it| it.unwrap().path());
    let lists = lists.filter(|it| it.extension().is_some_and(|it| it == "d"));
    let read: String = lists.filter_map(|it| fs::read_to_string(it).ok()).collect();
    assert!(read.contains("header.safetensors"));
    assert!(!read.contains("large.safetensors") || cfg!(windows));
    Ok(())
}
