//! Continues a text with distilgpt2.

use anyhow::{Error, Result, ensure};
use clap::Parser;
use std::process::ExitCode;
use tilewright::{
    Inputs, Session,
    ndarray::{Array2, Axis},
};
use tilewright_examples::{gpt2, hub};

const REPOSITORY: &str = "distilbert/distilgpt2";
const END_OF_TEXT: u32 = 50256;

/// Continues a text with distilgpt2, on a simulated chip, always taking the likeliest token
#[derive(Parser)]
struct Arguments {
    /// The start of the text, in quotes
    prompt: String,
    /// The most tokens to add
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    tokens: u16,
    /// Print only the logits, as an array for each token of the prompt
    #[arg(long, conflicts_with = "tokens")]
    json: bool,
    #[command(flatten)]
    options: hub::Options,
}

fn main() -> ExitCode {
    hub::exit_code(run(Arguments::parse()))
}

fn run(Arguments { prompt, tokens, json, options }: Arguments) -> Result<()> {
    ensure!(!prompt.is_empty(), "the prompt is empty");
    let tokenizer = options.tokenizer(REPOSITORY)?;
    let mut ids = tokenizer.encode(prompt, false).map_err(Error::from_boxed)?.get_ids().to_vec();

    let added = if json { 0 } else { usize::from(tokens) };
    let length = ids.len() + added;
    ensure!(
        length <= gpt2::POSITIONS,
        "the model takes {} tokens, but the prompt has {} and {added} are to be added",
        gpt2::POSITIONS,
        ids.len(),
    );

    if json {
        let builder = options.session(&gpt2::logits::graph(), REPOSITORY)?;
        let mut session = builder.bind("B", 1).bind("T", length).build()?;
        let logits = session.run(inputs(&ids))?.array::<f32>("output")?;
        return hub::print_json(logits.index_axis(Axis(0), 0).into_dimensionality()?);
    }
    let builder = options.session(&gpt2::next_token::graph(), REPOSITORY)?;
    let mut session =
        builder.bind("B", 1).bind("Room", length).bind_up_to("T", ids.len()).build()?;
    extend(&mut session, &mut ids, length)?;
    let text = tokenizer.decode(&ids, false).map_err(Error::from_boxed)?;
    hub::print(format_args!("{text}\n\nFor the last token:\n{}", session.report()))
}

/// The first run takes the prompt, and each later one only the token that the cache lacks.
fn extend(session: &mut Session, ids: &mut Vec<u32>, length: usize) -> Result<()> {
    let mut cached = 0;
    while ids.len() < length {
        let outputs = session.run(inputs(&ids[cached..]))?;
        cached = ids.len();
        match u32::try_from(outputs.array::<i64>("output")?[0])? {
            END_OF_TEXT => break,
            next => ids.push(next),
        }
    }
    Ok(())
}

fn inputs(ids: &[u32]) -> Inputs {
    let row = Array2::from_shape_fn((1, ids.len()), |(_, position)| i64::from(ids[position]));
    Inputs::new().with("input_ids", row)
}
