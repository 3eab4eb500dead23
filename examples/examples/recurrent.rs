//! Trains a recurrent network that reads a handwritten digit row by row, through a loop on the chip.
//!
//! `cargo run --release --example recurrent`
//!
//! The images are by E. Alpaydin and C. Kaynak, under CC BY 4.0: see `data/README.md`.

use tilewright::{ndarray::Axis, prelude::*};
use tilewright_examples::{digits::Digits, recurrent::classify};

const EPOCHS: usize = 8;
const BATCH: usize = 32;

fn inputs(digits: Digits) -> Inputs {
    Inputs::new().with("rows", digits.images.remove_axis(Axis(1))).with("labels", digits.labels)
}

fn main() -> Result<(), tilewright::Error> {
    let (training, held_out) = Digits::split();
    let setup =
        Session::builder(&classify::graph()).target(Target::mk2()).bind("T", 8).bind("H", 32);
    let mut session =
        setup.clone().bind("B", BATCH).seed(0).train("loss", AdamW::new(0.01)).build()?;
    println!("One batch of {BATCH} digits:\n{}\n", session.report());

    let mut order: Vec<usize> = (0..training.labels.len()).collect();
    let mut random = fastrand::Rng::with_seed(0);
    for epoch in 1..=EPOCHS {
        random.shuffle(&mut order);
        let mut total = 0.0;
        for batch in order.chunks_exact(BATCH) {
            total += session.run(inputs(training.select(batch)))?.array::<f32>("output.0")?.sum();
        }
        println!("epoch {epoch}/{EPOCHS}  loss {:.4}", total / (order.len() / BATCH) as f32);
    }

    let labels = held_out.labels.clone();
    let mut tester = setup.bind("B", labels.len()).weights(session.weights()?).build()?;
    let logits = tester.run(inputs(held_out))?.array::<f32>("output.1")?;
    let rows = logits.rows().into_iter().zip(&labels);
    let right = rows.filter(|(row, label)| row.iter().all(|&logit| logit <= row[**label as usize]));
    println!("test accuracy: {:.1}%", 100.0 * right.count() as f64 / labels.len() as f64);
    Ok(())
}
