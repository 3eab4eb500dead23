//! What the programs that classify an image share.

pub mod preprocess;

use crate::hub;
use anyhow::Result;
use tilewright::{Inputs, SessionBuilder, ndarray::Array4};

const CLASSES: &str = include_str!("classes.txt");
const SHOWN: usize = 5;

/// Runs a model on an image. Prints the likeliest classes and the report or, as JSON, the logits.
///
/// # Errors
/// If the model does not fit its weights or its target, or the output cannot be written.
pub fn classify(model: SessionBuilder, image: Array4<f32>, as_json: bool) -> Result<()> {
    let inputs = Inputs::new().with("image", image);
    let mut session = model.bind_inputs(&inputs).build()?;
    let logits = session.run(&inputs)?[0].to_vec::<f32>()?;
    if as_json {
        return hub::print(serde_json::to_string(&logits)?);
    }
    print_likeliest(&logits)?;
    hub::print(format_args!("\n{}", session.report()))
}

fn print_likeliest(logits: &[f32]) -> Result<()> {
    let names = CLASSES.lines().filter(|line| !line.starts_with('#'));
    let mut classes: Vec<_> = logits.iter().zip(names).collect();
    classes.sort_by(|a, b| b.0.total_cmp(a.0));
    let odds = |logit: &f32| (logit - classes[0].0).exp();
    let total: f32 = logits.iter().map(odds).sum();
    for (logit, name) in &classes[..SHOWN] {
        hub::print(format_args!("{:5.1}%  {name}", 100.0 * odds(logit) / total))?;
    }
    Ok(())
}
