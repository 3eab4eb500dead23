//! Times `cargo check` of generated models, interleaved with the same calls on plain Rust stubs.
//!
//! `cargo bench -p tilewright-ui-tests --profile dev`. It fails if a target is missed.

use std::{
    error::Error,
    fs,
    path::Path,
    process::{Command, ExitCode},
    time::Instant,
};

const ROUNDS: usize = 7;

/// Five operators, which leave the shape of `x` as it was.
const STEP: &str = "let h = x.matmul(w).relu(); let x = (h + x).reshape([B, T, 64]).softmax(-1);\n";

const STUBS: &str = "
#[derive(Clone, Copy)]
pub struct Tensor;
impl Tensor {
    pub fn matmul(self, _: Self) -> Self { self }
    pub fn relu(self) -> Self { self }
    pub fn reshape<const N: usize>(self, _: [usize; N]) -> Self { self }
    pub fn softmax(self, _: isize) -> Self { self }
}
impl std::ops::Add for Tensor {
    type Output = Self;
    fn add(self, _: Self) -> Self { self }
}
const B: usize = 1;
const T: usize = 1;
";

const TRANSFORMER: &str = "
use tilewright::prelude::*;
graph!(
    pub struct Block<D> {
        norm1: nn::LayerNorm<D>,
        qkv: nn::Linear<D, { 3 * D }>,
        proj: nn::Linear<D, D>,
        norm2: nn::LayerNorm<D>,
        up: nn::Linear<D, { 4 * D }>,
        down: nn::Linear<{ 4 * D }, D>,
    }

    pub fn block<B, T, D>(x: Tensor![f32, B, T, D], p: Block<D>, heads: usize) -> Tensor![f32, B, T, D] {
        let [q, k, v] = nn::linear(nn::layer_norm(x, p.norm1, 1e-5), p.qkv).split(3, -1);
        let x = x + nn::linear(nn::causal_attention(q, k, v, heads), p.proj);
        x + nn::linear(nn::linear(nn::layer_norm(x, p.norm2, 1e-5), p.up).gelu(), p.down)
    }

    pub fn model<B, T>(mut x: Tensor![f32, B, T, 12288], blocks: [Block<12288>; 96]) -> Tensor![f32, B, T, 12288] {
        for i in 0..96 {
            x = block(x, blocks[i], 96);
        }
        x
    }
);
";

fn stubs(operators: usize) -> String {
    format!(
        "{STUBS} pub fn model(x: Tensor, w: Tensor) -> Tensor {{ {} x }}",
        STEP.repeat(operators / 5)
    )
}

fn model(operators: usize) -> String {
    let (x, w) = ("Tensor![f32, B, T, 64]", "Tensor![f32, 64, 64]");
    let body = STEP.repeat(operators / 5);
    format!("tilewright::graph!(pub fn model<B, T>(x: {x}, w: {w}) -> {x} {{ {body} x }});")
}

/// A loop whose every turn differs.
fn long_loop() -> String {
    let (x, w, body) = ("Tensor![f32, B, T, 64]", "Tensor![f32, 64, 64]", STEP.repeat(12));
    let turns = format!("for i in 0..1000 {{ let x = y * i; {body} y = x; }} y");
    format!("tilewright::graph!(pub fn model<B, T>(mut y: {x}, w: {w}) -> {x} {{ {turns} }});")
}

/// Functions that each call the last twice, and never with the same arguments.
fn doubling_calls() -> String {
    let signature = "<L>(x: Tensor![f32, ..L], n: usize) -> Tensor![f32, ..L]";
    let functions = (1..=20)
        .map(|i| format!("pub fn g{i}{signature} {{ g{0}(g{0}(x, 2 * n), 2 * n + 1) }}\n", i - 1));
    let functions: String = functions.collect();
    format!("tilewright::graph!(pub fn g0{signature} {{ x.relu() * n }} {functions});")
}

/// The seconds that `cargo check` takes once `source` is the crate's code.
fn check(folder: &Path, source: &str) -> Result<f64, Box<dyn Error>> {
    fs::write(folder.join("src/lib.rs"), source)?;
    let start = Instant::now();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["check", "--quiet"]).current_dir(folder).env("CARGO_INCREMENTAL", "0");
    let output = cargo.env_remove("CARGO_TARGET_DIR").output()?;
    if !output.status.success() || !output.stderr.is_empty() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(start.elapsed().as_secs_f64())
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("check-time");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    fs::create_dir_all(folder.join("src"))?;
    let package = "[workspace]\n[package]\nname = \"model\"\nedition = \"2024\"\n[dependencies]";
    fs::write(folder.join("Cargo.toml"), format!("{package}\ntilewright.path = {root:?}\n"))?;
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    check(&folder, "")?;

    let sources = [
        stubs(500),
        model(500),
        model(5000),
        TRANSFORMER.to_owned(),
        long_loop(),
        doubling_calls(),
    ];
    let mut times = [[0.0; ROUNDS]; 6];
    for round in 0..ROUNDS {
        for (source, times) in sources.iter().zip(&mut times) {
            times[round] = check(&folder, source)?;
        }
    }
    let [stubs, small, large, transformer, turns, calls] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!(
        "medians of {ROUNDS}: stubs {stubs:.2} s, 500 operators {small:.2} s, 5,000 {large:.2} s"
    );
    let figures = [
        ("500 operators, as a multiple of the stubs", small / stubs, 4.0),
        ("5,000 operators, as a multiple of 500", large / small, 12.0),
        ("96-layer transformer, in seconds", transformer, 1.5),
        ("1,000 turns of 60 operators, in seconds", turns, 2.0),
        ("20 functions that each call the last twice, in seconds", calls, 2.0),
    ];
    for (name, figure, target) in figures {
        println!("{name}: {figure:.2} (at most {target})");
    }
    let all_met = figures.iter().all(|(_, figure, target)| figure <= target);
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
