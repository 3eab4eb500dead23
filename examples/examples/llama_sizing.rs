//! How many chips Llama 3.1 8B takes, and how many tokens a second they give. It needs no weights.

use std::io::{self, Write};
use tilewright::prelude::*;
use tilewright_examples::llama::{self, Config};

const LLAMA_8B: Config = Config {
    vocabulary: 128_256,
    layers: 32,
    width: 4096,
    hidden: 14_336,
    heads: 32,
    groups: 8,
    head: 128,
    qkv_bias: 0,
    output_bias: 0,
    mlp_bias: 0,
    epsilon: 1e-5,
    theta: 500_000.0,
    scaling: None,
};

const CONTEXT: usize = 512;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token = Session::builder(&llama::logits::graph(true, &LLAMA_8B)).store(Store::Q8);
    let token = token.bind("B", 1).bind("T", 1).bind("Room", CONTEXT);
    let mut out = io::stdout();
    writeln!(out, "One user, weights in 8 bits, and room for {CONTEXT} tokens\n")?;
    writeln!(out, "target    chips  tokens/s  split")?;
    for (chip, counts) in
        [(Target::wormhole(), [1, 2, 4, 8, 16]), (Target::mk2(), [8, 12, 16, 32, 64])]
    {
        for chips in counts {
            let report = token.clone().target(chip.clone().with_chips(chips)?).profile()?;
            write!(out, "{:<9} {chips:>5}", chip.name())?;
            match (report.seconds(), report.out_of_memory()) {
                (Some(seconds), None) => {
                    writeln!(out, "{:>10.1}  {}", 1.0 / seconds, report.arrangement())?
                }
                _ => writeln!(
                    out,
                    "{:>10}  does not fit; its bytes need {} chips",
                    "",
                    report.memory().least_chips()
                )?,
            }
        }
    }
    Ok(())
}
