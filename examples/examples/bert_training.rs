//! How BERT-large trains on sixteen chips, as more micro-batches are accumulated. It needs no weights.

use std::io::{self, Write};
use tilewright_examples::bert::{self, CHIPS, SEQUENCES};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut out = io::stdout();
    writeln!(out, "accumulation  sequences/s  bubble  formula  stash, MiB  recomputed")?;
    for accumulation in [4, 16, 64, 256] {
        let report = bert::profile_training(accumulation)?;
        let Some(seconds) = report.seconds().filter(|_| report.memory().fits()) else {
            writeln!(out, "{accumulation:>12}  does not fit")?;
            continue;
        };
        let rate = (SEQUENCES * accumulation) as f64 / seconds;
        let formula = (CHIPS - 1) as f64 / (accumulation + CHIPS - 1) as f64;
        let [bubble, formula] = [report.bubble(), formula].map(|share| 100.0 * share);
        let stash = report.chips().iter().map(|chip| chip.stashed_bytes() >> 20).max().unwrap_or(0);
        let recomputed = report.recomputed_operators();
        writeln!(
            out,
            "{accumulation:>12} {rate:>12.0} {bubble:>6.1}% {formula:>7.1}% {stash:>11} {recomputed:>11}"
        )?;
    }
    Ok(())
}
