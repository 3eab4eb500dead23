//! Finds the fitted constants of the presets again, as is due after a change to the planner or to
//! the cycle model: `cargo test --test library calibration::fit -- --ignored --nocapture`.

use super::{
    errors,
    measurements::{Measurement, bow_products, c600_models},
};
use tilewright::Target;

/// Two keys of a target file, each with the step by which it is varied.
type Keys = [(&'static str, f64); 2];

const OF_PRODUCTS: Keys = [("exchange.phase_cycles", 50.0), ("matrix.block_load_cycles", 10.0)];
const OF_MODELS: Keys = [("host_seconds_per_run", 10e-6), ("vector.rearrange_launches", 1.0)];

#[test]
#[ignore = "it is a tool, and takes minutes"]
fn to_products() {
    assert_fitted(&Target::bow(), OF_PRODUCTS, &bow_products([false; 2]));
}

#[test]
#[ignore = "it is a tool, and takes minutes"]
fn to_models() {
    assert_fitted(&Target::c600(), OF_MODELS, &c600_models());
}

/// The errors on models that the constants were not fitted to.
#[test]
#[ignore = "it is a tool, and takes minutes"]
fn to_all_but_one_family() {
    for family in ["resnet", "bert"] {
        let (left_out, rest): (Vec<_>, Vec<_>) =
            c600_models().into_iter().partition(|it| it.name.starts_with(family));
        let fitted = fit(&Target::c600(), OF_MODELS, &rest);
        println!("without {family}: {}", figures(&fitted, OF_MODELS));
        let [median, _] = errors(&fitted, &left_out);
        assert!(median <= 0.25, "the constants do not carry over to {family}");
    }
}

fn assert_fitted(preset: &Target, keys: Keys, measurements: &[Measurement]) {
    let [present, best] = [preset, &fit(preset, keys, measurements)].map(|it| figures(it, keys));
    assert!(present == best, "these fit better than the preset's: {best}");
}

fn figures(target: &Target, keys: Keys) -> String {
    keys.map(|(key, _)| format!("{key} = {}", figure(target, key))).join(", ")
}

/// Walks from the preset's figures for two keys, by their steps, for as long as the mean square of
/// the logarithms of predicted over measured falls.
fn fit(preset: &Target, keys: Keys, measurements: &[Measurement]) -> Target {
    let varied = |steps: [i32; 2]| {
        let line = |((key, step), count): ((&str, f64), i32)| {
            format!("{key} = {:.6}", (figure(preset, key) + step * f64::from(count)).max(0.0))
        };
        let lines = Vec::from_iter(keys.into_iter().zip(steps).map(line)).join("\n");
        Target::from_toml(&format!("format = 1\nbase = '{}'\n{lines}", preset.name())).unwrap()
    };
    let mut known = std::collections::HashMap::new();
    let mut loss = |steps| {
        *known.entry(steps).or_insert_with(|| {
            let target = varied(steps);
            let logs = measurements.iter().map(|it| (it.predicted(&target) / it.seconds).ln());
            let loss = logs.map(|log| log * log).sum::<f64>() / measurements.len() as f64;
            println!("{:.4} with {}", loss.sqrt(), figures(&target, keys));
            loss
        })
    };
    // Each pair of keys can stand in for each other, so a step also trades one for the other.
    let moves = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, -1], [-1, 1]];
    let mut best = [0, 0];
    // Plans jump about, so a gain of under a fiftieth is noise.
    while let Some(next) = moves
        .map(|[a, b]| [best[0] + a, best[1] + b])
        .into_iter()
        .find(|&next| loss(next) < 0.98 * loss(best))
    {
        best = next;
    }
    varied(best)
}

/// A target's figure for a key whose last part no other key has.
fn figure(preset: &Target, key: &str) -> f64 {
    let (file, name) = (preset.to_toml(), key.rsplit('.').next().unwrap());
    let rest = file.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "));
    rest.unwrap().split(' ').next().unwrap().parse().unwrap()
}
