//! Seeded random graphs on every target.

use crate::graphs::{self, flow};
use tilewright::DType;

#[test]
fn every_target_agrees_with_the_evaluator() {
    for seed in 0..60 {
        println!("seed {seed}");
        // Both types add these numbers exactly, so a wrong element cannot hide in a tolerance.
        graphs::random(seed, [DType::I32, DType::F64][seed as usize % 2], flow(seed)).check();
    }
}
