//! How BERT-large trains on sixteen chips, as more micro-batches are accumulated. It needs no weights.

use std::io::{self, Write};
use tilewright::prelude::*;
use tilewright_examples::bert;

const CHIPS: usize = 16;
const SEQUENCES: usize = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let setup = Session::builder(&bert::loss::graph()).bind("B", SEQUENCES).bind("T", 128);
    let setup = setup.train("output", AdamW::new(1e-4)).target(Target::mk2().with_chips(CHIPS)?);
    let mut out = io::stdout();
    writeln!(out, "split     accumulation  sequences/s  bubble  formula  recomputed  arrangement")?;
    for split in [Split::Pipeline, Split::Auto] {
        for accumulation in [4, 16, 64, 256] {
            let flow = DataFlow::from_names(1, ["output"])?.accumulate(accumulation)?;
            let report = setup.clone().split(split).data_flow(flow).profile()?;
            write!(out, "{split:<9} {accumulation:>12}")?;
            let Some(seconds) = report.seconds().filter(|_| report.memory().fits()) else {
                writeln!(out, "  does not fit")?;
                continue;
            };
            let (arrangement, rate) =
                (report.arrangement(), (SEQUENCES * accumulation) as f64 / seconds);
            let later = (arrangement.stages() - 1) as f64;
            let [bubble, formula] =
                [report.bubble(), later / (accumulation as f64 + later)].map(|it| 100.0 * it);
            let recomputed = report.recomputed_operators();
            writeln!(
                out,
                " {rate:>12.0} {bubble:>6.1}% {formula:>7.1}% {recomputed:>11}  {arrangement}"
            )?;
        }
    }
    Ok(())
}
