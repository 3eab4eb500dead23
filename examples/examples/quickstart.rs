//! Runs a small classifier, with random weights, on a simulated chip of 1,472 tiles.

use tilewright::{ndarray::Array2, prelude::*};

graph!(
    struct Classifier {
        hidden: nn::Linear<784, 256>,
        output: nn::Linear<256, 10>,
    }

    // Change a dimension, here or above, and `cargo check` points at what no longer fits.
    fn classify<B>(images: Tensor![f32, B, 784], p: Classifier) -> Tensor![f32, B, 10] {
        let features = p.hidden.forward(images).relu();
        p.output.forward(features).softmax(-1)
    }
);

fn main() -> Result<(), tilewright::Error> {
    let mut session =
        Session::builder(&classify::graph()).target(Target::mk2()).bind("B", 4).seed(0).build()?;

    let images = Array2::from_shape_fn((4, 784), |(image, pixel)| ((image * pixel) as f32).sin());
    let outputs = session.run(Inputs::new().with("images", &images))?;

    println!("{:.3}\n", outputs.array::<f32>("output")?);
    println!("{}", session.report());
    Ok(())
}
