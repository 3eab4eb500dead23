//! The `wormhole` preset against Tenstorrent's published times.

use super::{architectures::llama, assert_stated, summary};
use crate::harness::dims;
use tilewright::{Session, Split, Store, Target};
use tilewright_ir::{Builder, DType};

/// The host's mean over 100 traced launches of one product on 8 x 8 cores, from
/// `tech_reports/GEMM_FLOPS` of tt-metal, at a950cbd0.
const PRODUCTS: &str = include_str!("../../data/wormhole_matmul.csv");

/// Tokens a second for one user, over 200 tokens after a prompt of 128, from
/// `models/tt_transformers/PERF.md` of tt-metal, at 056458bf.
const DECODING: &str = include_str!("../../data/wormhole_decoding.csv");

/// The cache's length halfway through those.
const CACHED: usize = 228;

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|row| row.split(',').collect())
}

/// The name, the measured seconds and the predicted ones.
fn product(row: Vec<&str>) -> (String, f64, f64) {
    let [m, k, n] = [0, 1, 2].map(|field| row[field].parse().unwrap());
    let (store, mode, bits) = match row[3] {
        "bfloat16" => (Store::F32, "bf16", 16.0),
        "bfloat8_b" => (Store::Q8, "q8", 8.5),
        _ => (Store::Q4, "q4", 4.5),
    };
    let rate = match row[4] {
        "LoFi" => 4096,
        "HiFi2" => 2048,
        _ => 1024,
    };
    let is_on_tiles = match row[5..8] {
        ["L1", "DRAM", "L1"] => true,
        ["DRAM", "DRAM", "DRAM"] => false,
        _ => panic!("{row:?}"),
    };
    let builder = Builder::new();
    let input = |name, shape: [usize; 2]| builder.input(name, DType::BF16, &dims(&shape));
    let b = builder.parameter("b", DType::BF16, &dims(&[k, n]), Default::default());
    // What other operators make and read stays on the tiles, while inputs and outputs are in DRAM.
    let y = match is_on_tiles {
        true => (input("rows", [m, 1]) + input("columns", [1, k])).matmul(b).max(&[1], false),
        false => input("a", [m, k]).matmul(b),
    };
    builder.output("y", y);
    let file = format!(
        "format = 1\nbase = 'wormhole'\ndram.parameter_share = 0\nmatrix.{mode}.flops_per_cycle = {rate}"
    );
    let mut target = Target::from_toml(&file).unwrap();
    // The operands that were measured had 4 bits, and these have 16. The largest need more room.
    if is_on_tiles && m * (k + n) >= 32 << 20 {
        target = target.with_tile_bytes(2 << 20).unwrap();
    }
    let setup = Session::builder(&builder.finish()).target(target);
    let report = setup.store(store).profile().unwrap();
    let beside_weights = report.memory().dram_bytes() - (bits * (k * n / 8) as f64) as usize;
    assert!(report.memory().fits() && (beside_weights < m * k) == is_on_tiles, "{row:?}\n{report}");
    let cycles = report.operators().iter().find(|it| it.flops() > 0).unwrap().cycles();
    let seconds = (cycles.total() - cycles.host()) as f64 / report.target().clock_hz().unwrap();
    (format!("{mode} {} {m}x{k}x{n}", row[4]), row[8].parse::<f64>().unwrap() * 1e-9, seconds)
}

#[test]
fn products_take_as_long_as_on_a_wormhole() {
    let products = Vec::from_iter(rows(PRODUCTS).map(product));
    assert!(products.len() == 75 && summary("wormhole", products)[0] <= 0.10);
}

#[test]
fn a_token_takes_as_long_as_on_wormholes() {
    let token = |row: Vec<&str>| {
        let graph = match row[0] {
            "llama-3.2-1b" => llama([16, 2048, 8192], true, CACHED),
            "llama-3.1-8b" => llama([32, 4096, 14_336], false, CACHED),
            other => panic!("no graph for {other}"),
        };
        let target = Target::wormhole().with_chips(row[1].parse().unwrap()).unwrap();
        let setup = Session::builder(&graph).target(target).keep("past", "present");
        let report = setup.split(Split::Tensor).store(Store::Q8).profile().unwrap();
        assert!(report.memory().fits(), "{report}");
        let measured = row[2].parse::<f64>().unwrap().recip();
        (format!("{} on {}", row[0], row[1]), measured, report.seconds().unwrap())
    };
    let tokens = Vec::from_iter(rows(DECODING).map(token));
    assert_eq!(tokens.len(), 6);
    let [median, worst] = summary("wormhole", tokens);
    assert!(worst <= 0.25);
    assert_stated(&Target::wormhole(), [median, worst]);
}
