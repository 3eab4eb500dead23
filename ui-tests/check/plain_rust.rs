//! Mistakes that the `Dyn` builder's types catch.

use tilewright::prelude::*;

fn main() {
    let g = Builder::new();
    let x = g.input::<f32>("x", [3, 4]);
    let _: u8 = g.parameter_struct("p", [3]);
    let _ = x + g.input::<i32>("y", [3, 4]);
    let _ = x.slice(s![1;2]);
    let _ = g.add_n((x, 2.0));
}
