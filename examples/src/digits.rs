//! A small convolutional network for handwritten digits of 8 x 8 pixels, and the digits themselves.
//!
//! The images are by E. Alpaydin and C. Kaynak, under CC BY 4.0: see `data/README.md`.

use tilewright::{
    ndarray::{Array1, Array4, Axis},
    prelude::*,
};

graph!(
    /// A convolution of 3 x 3, and the batch norm after it.
    pub struct Stage<In, Out> {
        weight: Tensor![f32, Out, In, 3, 3],
        norm: nn::BatchNorm<Out>,
    }

    /// The parameters of [`classify`].
    pub struct Network {
        first: Stage<1, 16>,
        second: Stage<16, 32>,
        output: nn::Linear<512, 10>,
    }

    fn stage<B, In, Out>(
        x: Tensor![f32, B, In, 8, 8],
        p: Stage<In, Out>,
        training: bool,
    ) -> Tensor![f32, B, Out, 8, 8] {
        p.norm.forward_training(x.conv2d(p.weight, 1, 1), 1e-5, 0.1, training).relu()
    }

    /// The logits of the ten digits.
    pub fn classify<B>(
        images: Tensor![f32, B, 1, 8, 8],
        #[param(flatten)] p: Network,
        training: bool,
    ) -> Tensor![f32, B, 10] {
        let strokes = stage(images, p.first, training);
        let shapes = stage(strokes, p.second, training).max_pool2d(2, 2, 0);
        p.output.forward(nn::dropout(shapes.flatten(1), 0.25, training))
    }

    /// What training lowers. It has the parameters of [`classify`].
    pub fn objective<B>(
        images: Tensor![f32, B, 1, 8, 8],
        labels: Tensor![i32, B],
        #[param(flatten)] p: Network,
    ) -> Tensor![f32] {
        let loss = classify(images, p, true).cross_entropy(labels);
        loss
    }
);

/// Images and the digits that they show.
#[derive(Clone, Debug)]
pub struct Digits {
    /// `[count, 1, 8, 8]`, from 0 for blank to 1 for ink.
    pub images: Array4<f32>,
    /// `[count]`.
    pub labels: Array1<i32>,
}

impl Digits {
    /// The digits to train on, and every fifth of the 1,797, which is held out.
    pub fn split() -> (Self, Self) {
        let all = Self::all();
        let (held_out, others): (Vec<usize>, Vec<usize>) =
            (0..all.labels.len()).partition(|position| position % 5 == 4);
        (all.select(&others), all.select(&held_out))
    }

    /// The digits at these positions.
    pub fn select(&self, positions: &[usize]) -> Self {
        Self {
            images: self.images.select(Axis(0), positions),
            labels: self.labels.select(Axis(0), positions),
        }
    }

    fn all() -> Self {
        const FULL_INK: u32 = 16;
        let lines: Vec<&str> = include_str!("../data/digits.txt").lines().collect();
        let number = |line: usize, column: usize| {
            let symbol = char::from(lines[line].as_bytes()[column]);
            symbol.to_digit(FULL_INK + 1).expect("the file holds base-17 digits")
        };
        let pixel = |(line, _, row, column)| number(line, 2 + row * 8 + column) as f32;
        Self {
            images: Array4::from_shape_fn((lines.len(), 1, 8, 8), pixel) / FULL_INK as f32,
            labels: Array1::from_shape_fn(lines.len(), |line| number(line, 0) as i32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digits_have_the_published_counts() {
        let (training, held_out) = Digits::split();
        assert_eq!((training.labels.len(), held_out.labels.len()), (1438, 359));
        let labels = || training.labels.iter().chain(&held_out.labels);
        let counts = [0, 1, 2, 3, 4].map(|digit| labels().filter(|&&it| it == digit).count());
        assert_eq!(counts, [178, 182, 177, 183, 181]);
    }

    #[test]
    fn a_name_inside_a_call_and_its_gradient_are_anchored() -> Result<(), tilewright::Error> {
        let flow = DataFlow::from_names(1, ["classify.0/shapes", "classify.0/shapes.grad"])?;
        let inputs = Inputs::new()
            .with("images", Digits::all().select(&[0, 1]).images.insert_axis(Axis(0)))
            .with("labels", tilewright::ndarray::array![[0, 1]]);
        let setup = Session::builder(&objective::graph()).bind_inputs(&inputs).seed(0);
        let outputs = setup.differentiate("loss").data_flow(flow).build()?.run(inputs)?;
        assert_eq!([outputs[0].shape(), outputs[1].shape()], [[1, 2, 32, 4, 4]; 2]);
        Ok(())
    }

    #[test]
    fn a_trained_network_classifies_with_the_same_parameters() -> Result<(), tilewright::Error> {
        let digits = Digits::split().0.select(&[0, 1, 2, 3]);
        let setup = |graph| Session::builder(graph).target(Target::host()).bind("B", 4);
        let (objective, classify) = (objective::graph(), classify::graph(false));
        let mut trainer = setup(&objective).seed(0).train("loss", AdamW::new(0.003)).build()?;
        let images = Inputs::new().with("images", &digits.images);
        for _ in 0..30 {
            trainer.run(images.clone().with("labels", &digits.labels))?;
        }
        let mut classifier = setup(&classify).weights(trainer.weights()?).build()?;
        let logits = classifier.run(images)?.array::<f32>("output")?;
        for (row, &label) in logits.rows().into_iter().zip(&digits.labels) {
            assert!(row.iter().all(|&logit| logit <= row[label as usize]), "{label}: {row}");
        }
        Ok(())
    }
}
