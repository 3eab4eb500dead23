//! Published times of real chips, and how far a target's are from them.

use super::architectures::{bert, product, resnet50};
use tilewright::{Partials, Report, Session, Target};
use tilewright_ir::{DType, Graph};

/// TFLOP/s of dense `[m, k]` by `[k, n]` products, without host transfer. They were read off a figure
/// in `analysis/Analysis.ipynb` of Graphcore Research's `sparsity-benchmarks` (the PopSparse paper).
const BOW_PRODUCTS: &str = include_str!("../../data/bow_matmul.csv");

/// Samples a second of whole models, with host transfer. Each row names its source.
const C600_MODELS: &str = include_str!("../../data/c600_models.csv");

pub struct Measurement {
    pub name: String,
    pub seconds: f64,
    graph: Graph,
    /// The figure of a report that was measured.
    figure: fn(&Report) -> f64,
}

impl Measurement {
    pub fn predicted(&self, target: &Target) -> f64 {
        let setup = Session::builder(&self.graph).target(target.clone());
        let report = setup.partials(Partials::F16).profile().unwrap();
        assert!(report.memory().fits(), "{}\n{report}", self.name);
        (self.figure)(&report)
    }
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|row| row.split(',').collect())
}

/// The source does not say which operands were parameters.
pub fn bow_products(are_parameters: [bool; 2]) -> Vec<Measurement> {
    let measurement = |row: Vec<&str>| {
        let dtype = if row[0] == "f16" { DType::F16 } else { DType::F32 };
        let size = [1, 2, 3].map(|field| row[field].parse().unwrap());
        let flops = 2.0 * size.iter().product::<usize>() as f64;
        Measurement {
            name: format!("{dtype} {}", row[1..4].join("x")),
            seconds: flops / (row[4].parse::<f64>().unwrap() * 1e12),
            graph: product(dtype, size, are_parameters),
            figure: |report| {
                let cycles = report.cycles().unwrap();
                (cycles.total() - cycles.host()) as f64 / report.target().clock_hz().unwrap()
            },
        }
    };
    rows(BOW_PRODUCTS).map(measurement).collect()
}

/// All are held against one target, whatever number of I/O tiles they were measured with.
pub fn c600_models() -> Vec<Measurement> {
    let measurement = |row: Vec<&str>| {
        let [batch, tokens] = [1, 2].map(|field| row[field].parse().unwrap());
        let (size, graph) = match row[0] {
            "resnet50" => (format!("{batch}"), resnet50(batch)),
            "bert-base" => (format!("{batch}x{tokens}"), bert(12, 768, batch, tokens)),
            "bert-large" => (format!("{batch}x{tokens}"), bert(24, 1024, batch, tokens)),
            other => panic!("no graph for {other}"),
        };
        Measurement {
            name: format!("{} {size}", row[0]),
            seconds: batch as f64 / row[3].parse::<f64>().unwrap(),
            graph,
            figure: |report| report.seconds_per_batch().unwrap(),
        }
    };
    rows(C600_MODELS).map(measurement).collect()
}
