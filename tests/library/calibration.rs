//! The cycle model against measurements of real chips.

use crate::harness::dims;
use tilewright::{Partials, Session, Target};
use tilewright_ir::{Builder, DType, Graph};

/// TFLOP/s of dense `[m, k]` by `[k, n]` products, without host transfer. They were read off a figure
/// in `analysis/Analysis.ipynb` of Graphcore Research's `sparsity-benchmarks` (the PopSparse paper).
const BOW_PRODUCTS: &str = include_str!("../data/bow_matmul.csv");

/// Elements and cycles of a scaled add on one Mk2 tile, from `tests/lax/test_tile_lax_basic.py` of
/// Graphcore Research's `tessellate-ipu`.
const SCALED_ADDS: [(usize, f64); 4] = [(64, 375.0), (128, 467.0), (256, 665.0), (512, 1043.0)];

/// Either operand may be a parameter, and is otherwise an input.
fn product(dtype: DType, [m, k, n]: [usize; 3], are_parameters: [bool; 2]) -> Graph {
    let builder = Builder::new();
    let operand = |name, shape: [usize; 2], is_parameter| match is_parameter {
        true => builder.parameter(name, dtype, &dims(&shape), Default::default()),
        false => builder.input(name, dtype, &dims(&shape)),
    };
    let (a, b) = (operand("a", [m, k], are_parameters[0]), operand("b", [k, n], are_parameters[1]));
    builder.output("y", a.matmul(b));
    builder.finish()
}

/// The modelled time over the measured one, less 1.
fn error(row: &str, are_parameters: [bool; 2]) -> f64 {
    let fields: Vec<&str> = row.split(',').collect();
    let dtype = if fields[0] == "f16" { DType::F16 } else { DType::F32 };
    let size = [1, 2, 3].map(|field| fields[field].parse().unwrap());
    let flops = 2.0 * size.iter().product::<usize>() as f64;
    let measured = flops / (fields[4].parse::<f64>().unwrap() * 1e12) * 1.85e9;

    let setup = Session::builder(&product(dtype, size, are_parameters));
    let report = setup.target(Target::bow()).partials(Partials::F16).profile().unwrap();
    assert!(report.memory().fits(), "{row}\n{report}");
    let cycles = report.cycles().unwrap();
    (cycles.total() - cycles.host()) as f64 / measured - 1.0
}

#[test]
fn products_take_as_long_as_on_a_bow() {
    for are_parameters in [[false, false], [true, false], [false, true]] {
        let rows = BOW_PRODUCTS.lines().skip(1).map(|row| {
            let error = error(row, are_parameters);
            println!("{row:<28}{:+6.1}%", 100.0 * error);
            error.abs()
        });
        let mut errors: Vec<f64> = rows.collect();
        errors.sort_by(f64::total_cmp);
        let (median, worst) = (errors[errors.len() / 2], errors[errors.len() - 1]);
        println!("parameters {are_parameters:?}: median {median:.3}, worst {worst:.3}");
        assert!(errors.len() == 43 && median <= 0.10 && worst <= 0.30);
    }
}

#[test]
fn an_addition_takes_as_long_as_on_one_mk2_tile() {
    for (len, measured) in SCALED_ADDS {
        let builder = Builder::new();
        let [x, y] = ["x", "y"].map(|name| builder.input(name, DType::F32, &dims(&[len])));
        builder.output("sum", x + y);
        let tile = Target::mk2().with_tiles(1).unwrap();
        let report = Session::builder(&builder.finish()).target(tile).profile().unwrap();
        let cycles = report.cycles().unwrap().compute() as f64;
        assert!((cycles / measured - 1.0).abs() < 0.05, "{len} elements take {cycles} cycles");
    }
}
