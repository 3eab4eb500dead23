use super::*;
use crate::llama::{Config, LORA_SCALE, decoder::Decoder, logits, loss};
use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

const CONFIG: Config = Config {
    vocabulary: 11,
    layers: 1,
    width: 8,
    hidden: 12,
    heads: 4,
    groups: 2,
    head: 4,
    qkv_bias: 1,
    output_bias: 0,
    mlp_bias: 0,
    epsilon: 1e-6,
    theta: 100.0,
    scaling: None,
};
/// Five windows of four, of which the last is padded.
const TEXT: [u32; 19] = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8];

fn settings(out: &Path) -> Settings {
    let out = out.into();
    Settings { out, steps: 60, batch: 2, length: 4, rank: 2, rate: 0.02, seed: 1, save_every: 2 }
}

fn on_host(graph: &Graph) -> SessionBuilder {
    Session::builder(graph).target(Target::host())
}

fn base(seed: u64) -> Weights {
    let builder = on_host(&logits::graph(true, &CONFIG)).bind("B", 1).bind("T", 1).bind("Room", 1);
    let norm = tilewright::ndarray::Array1::from_elem(8, 1.0 + seed as f32);
    builder.parameter("model.norm.weight", norm).seed(seed).build().unwrap().weights().unwrap()
}

fn trainer<'a>(base: Weights, text: &'a [u32], settings: &'a Settings) -> Result<Trainer<'a>> {
    let graph = loss::graph(true, settings.rank, &CONFIG);
    Trainer::new(on_host(&graph), &graph, base, text, settings)
}

/// Prints a line after each step.
fn finish(settings: &Settings) {
    let mut trainer = trainer(base(0), &TEXT, settings).unwrap();
    while trainer.done() < settings.steps {
        trainer.step().unwrap();
        println!("stepped");
    }
}

#[test]
fn each_pass_predicts_every_token_once() {
    let text = Vec::from_iter(0..19);
    let all = Vec::from_iter(windows(&text, 4, 0).take(10));
    assert_ne!(all[..5], all[5..]);
    for pass in all.chunks(5) {
        let mut labels = Vec::from_iter(pass.iter().flat_map(|window| window[1..].to_vec()));
        labels.sort_unstable();
        assert_eq!(labels, text[1..]);
    }
}

#[test]
fn the_decoder_with_merged_adapters_has_the_loss_of_training() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings { batch: 1, length: 24, ..settings(&folder.path().join("out")) };
    let perplexed = |weights| {
        let builder = on_host(&logits::graph(true, &CONFIG)).weights(weights);
        let surprises = Decoder::new(builder, 24).unwrap().surprises(&TEXT).unwrap();
        (surprises.iter().sum::<f64>() / surprises.len() as f64) as f32
    };
    let mut trainer = trainer(base(0), &TEXT, &settings).unwrap();
    let losses = Vec::from_iter((0..40).map(|_| trainer.step().unwrap()[0]));
    let merged = base(0).merge_lora(&Weights::open(&settings.out).unwrap(), LORA_SCALE).unwrap();
    let (first, last) = (losses[0], trainer.step().unwrap()[0]);
    assert!(last < 0.8 * first, "{losses:?}");
    assert!((perplexed(base(0)) - first).abs() < 1e-4 && (perplexed(merged) - last).abs() < 1e-4);
}

#[test]
fn the_checkpoint_of_another_run_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let same = settings(&folder.path().join("out"));
    trainer(base(0), &TEXT, &same).unwrap();
    let before = fs::read(&same.out).unwrap();
    let others = [Settings { batch: 3, ..same.clone() }, Settings { rate: 0.5, ..same.clone() }];
    let outcomes = others.iter().map(|other| trainer(base(0), &TEXT, other));
    for outcome in outcomes.chain([trainer(base(0), &TEXT[1..], &same)]) {
        assert!(outcome.err().unwrap().to_string().contains("is not of this text"));
    }
    let error = trainer(base(1), &TEXT, &same).err().unwrap().to_string();
    assert!(error.contains("changes to other weights"), "{error}");
    assert!(fs::read(&same.out).unwrap() == before);
}

/// The test starts itself as the process to kill. Its outcome does not depend on when that happens.
#[test]
fn a_run_that_is_killed_again_and_again_ends_with_the_same_bytes() {
    const OUT: &str = "FINETUNE_TEST_OUT";
    if let Some(out) = env::var_os(OUT) {
        return finish(&settings(out.as_ref()));
    }
    let folder = tempfile::tempdir().unwrap();
    let [unbroken, killed] = ["unbroken", "killed"].map(|name| settings(&folder.path().join(name)));
    finish(&unbroken);

    let mut random = Rng::with_seed(0);
    for _ in 0..8 {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "a_run_that_is_killed"])
            .env(OUT, &killed.out)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        lines.filter(|line| line.ends_with("stepped")).nth(random.usize(2..6));
        thread::sleep(Duration::from_micros(random.u64(..3000)));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert!(trainer(base(0), &TEXT, &killed).unwrap().done() >= 16);
    finish(&killed);
    assert!(fs::read(&killed.out).unwrap() == fs::read(&unbroken.out).unwrap());
}
