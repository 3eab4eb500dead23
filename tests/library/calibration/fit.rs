//! Finds the fitted constants of the presets again, as is due after a change to the planner or to
//! the cycle model: `cargo test --test library calibration::fit -- --ignored --nocapture`.

use super::measurements::{Measurement, bow_products, c600_models};
use tilewright::Target;

#[test]
#[ignore = "it is a tool, and takes minutes"]
fn to_products() {
    let keys = [("exchange.phase_cycles", 50.0), ("matrix.block_load_cycles", 10.0)];
    fit(&Target::bow(), keys, &bow_products([false; 2]));
}

#[test]
#[ignore = "it is a tool, and takes minutes"]
fn to_models() {
    let keys = [("host_seconds_per_run", 10e-6), ("vector.rearrange_launches", 1.0)];
    fit(&Target::c600(), keys, &c600_models());
}

/// Walks from the preset's figures for two keys, by their steps, for as long as the mean square of
/// the logarithms of predicted over measured falls. It fails if it has moved.
fn fit(preset: &Target, keys: [(&str, f64); 2], measurements: &[Measurement]) {
    let figures = |steps: [i32; 2]| {
        let line = |((key, step), count): ((&str, f64), i32)| {
            format!("{key} = {:.6}", (figure(preset, key) + step * f64::from(count)).max(0.0))
        };
        Vec::from_iter(keys.into_iter().zip(steps).map(line)).join("\n")
    };
    let mut known = std::collections::HashMap::new();
    let mut loss = |steps| {
        *known.entry(steps).or_insert_with(|| {
            let file = format!("format = 1\nbase = '{}'\n{}", preset.name(), figures(steps));
            let target = Target::from_toml(&file).unwrap();
            let logs = measurements.iter().map(|it| (it.predicted(&target) / it.seconds).ln());
            let loss = logs.map(|log| log * log).sum::<f64>() / measurements.len() as f64;
            println!("{:.4} with {}", loss.sqrt(), figures(steps).replace('\n', ", "));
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
    assert!(best == [0, 0], "these fit better than the preset's:\n{}", figures(best));
}

/// A preset's figure for a key whose last part no other key has.
fn figure(preset: &Target, key: &str) -> f64 {
    let (file, name) = (preset.to_toml(), key.rsplit('.').next().unwrap());
    let rest = file.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "));
    rest.unwrap().split(' ').next().unwrap().parse().unwrap()
}
