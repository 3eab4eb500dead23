//! Tries ResNet-50 on chips with fewer tiles and less memory, to see where it stops fitting.
//!
//! `cargo run --example sweep`. A report needs no weights, so nothing is downloaded.

use tilewright::{Choice, Error, Grid, Study, prelude::*};
use tilewright_examples::resnet::resnet50;

fn main() -> Result<(), Error> {
    let model = Session::builder(&resnet50::graph()).bind("B", 4).bind("H", 224).bind("W", 224);
    let grid = Grid::new()
        .vary([1472, 736, 368, 184].map(|tiles| Choice::figure("tiles", tiles)))
        .vary([1024, 624, 384, 256, 128].map(|kib| Choice::figure("tile_bytes", kib * 1024)));
    println!("{}", Study::of(model).sweep(&grid, |_, _| {})?);
    Ok(())
}
