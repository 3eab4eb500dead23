//! The cycle model against measurements of real chips.

mod architectures;
mod fit;
mod measurements;
mod wormhole;

use crate::harness::dims;
use measurements::{Measurement, bow_products, c600_models};
use tilewright::{Session, Target};
use tilewright_ir::{Builder, DType};

/// Elements and cycles of a scaled add on one Mk2 tile, from `tests/lax/test_tile_lax_basic.py` of
/// Graphcore Research's `tessellate-ipu`.
const SCALED_ADDS: [(usize, f64); 4] = [(64, 375.0), (128, 467.0), (256, 665.0), (512, 1043.0)];

fn errors(target: &Target, measurements: &[Measurement]) -> [f64; 2] {
    let times = measurements.iter().map(|it| (it.name.clone(), it.seconds, it.predicted(target)));
    summary(target.name(), times.collect())
}

/// The median error and the worst, of names with their measured and predicted seconds. It prints
/// each, in lines that `tools/plot_accuracy.py` reads.
fn summary(chip: &str, times: Vec<(String, f64, f64)>) -> [f64; 2] {
    let error = |(name, measured, predicted): (String, f64, f64)| {
        let (measured, predicted) = (measured * 1e6, predicted * 1e6);
        let error = predicted / measured - 1.0;
        let percent = 100.0 * error;
        println!(
            "{chip:<4} {name:<22} measured {measured:8.1} us, predicted {predicted:8.1} us {percent:+6.1}%"
        );
        error.abs()
    };
    let mut errors = Vec::from_iter(times.into_iter().map(error));
    errors.sort_by(f64::total_cmp);
    let last = errors.len() - 1;
    let (median, worst) = ((errors[last / 2] + errors[last.div_ceil(2)]) / 2.0, errors[last]);
    println!("median {:.1}%, worst {:.1}%\n", 100.0 * median, 100.0 * worst);
    [median, worst]
}

/// Reports must state no less than the errors, to the nearest percent, and not much more.
#[track_caller]
fn assert_stated(target: &Target, found: [f64; 2]) {
    let accuracy = target.accuracy().unwrap();
    for (stated, found) in [accuracy.median_error(), accuracy.worst_error()].into_iter().zip(found)
    {
        assert!((-0.005..0.04).contains(&(stated - found)), "{found:.3}, and not {accuracy}");
    }
}

#[test]
fn products_take_as_long_as_on_a_bow() {
    let mut largest = [0.0_f64; 2];
    for are_parameters in [[false, false], [true, false], [false, true]] {
        let products = bow_products(are_parameters);
        println!("the operands are parameters: {are_parameters:?}");
        let [median, worst] = errors(&Target::bow(), &products);
        assert!(products.len() == 43 && median <= 0.10 && worst <= 0.30);
        largest = [largest[0].max(median), largest[1].max(worst)];
    }
    assert_stated(&Target::bow(), largest);
}

#[test]
fn whole_models_take_as_long_as_on_a_c600() {
    let models = c600_models();
    let [median, worst] = errors(&Target::c600(), &models);
    assert!(models.len() == 16 && median <= 0.08 && worst <= 0.25);
    assert_stated(&Target::c600(), [median, worst]);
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
