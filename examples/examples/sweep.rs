//! Tries ResNet-50 on chips with fewer tiles and less memory, to see where it stops fitting.
//!
//! `cargo run --example sweep`. A report needs no weights, so nothing is downloaded.

use tilewright::{Error, prelude::*};
use tilewright_examples::resnet::resnet50;

const BATCH: usize = 4;
const TILES: [usize; 4] = [1472, 736, 368, 184];
const TILE_KIB: [usize; 5] = [1024, 624, 384, 256, 128];

fn main() -> Result<(), Error> {
    let model = Session::builder(&resnet50::graph()).bind("B", BATCH).bind("H", 224).bind("W", 224);
    println!("ResNet-50 at batch {BATCH}: time on the chip, by the memory of a tile\n");
    println!("tiles{}", TILE_KIB.map(|kib| format!("{kib:>7} KiB")).concat());

    for tiles in TILES {
        let mut row = format!("{tiles:>5}");
        let mut too_small = None;
        for kib in TILE_KIB {
            let target = Target::mk2().with_tiles(tiles)?.with_tile_bytes(kib * 1024)?;
            let report = model.clone().target(target).profile()?;
            match report.seconds().filter(|_| report.memory().fits()) {
                Some(seconds) => row += &format!("{:>8.2} ms", seconds * 1e3),
                None => {
                    row += &format!("{:>11}", "-");
                    too_small.get_or_insert((kib, report.memory().max_tile_bytes().div_ceil(1024)));
                }
            }
        }
        match too_small {
            Some((has, needs)) => println!("{row}   stops fitting at {has} KiB: needs {needs}"),
            None => println!("{row}"),
        }
    }
    Ok(())
}
