//! Trains the adapters of [`loss`](super::loss) on a text, and goes on from its last checkpoint.

use super::PADDING;
use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use fastrand::Rng;
use std::{iter, path::PathBuf};
use tilewright::{HostTensor, Schedule, SessionBuilder, ndarray::Array3, prelude::*};

const READINGS: [&str; 3] = ["output", "tilewright.gradient_norm", "tilewright.learning_rate"];

/// How to train.
#[derive(Clone, clap::Args)]
pub struct Settings {
    /// The checkpoint of the adapters. If it is there, training resumes from it
    #[arg(long, value_name = "FILE", default_value = "adapters.safetensors")]
    pub out: PathBuf,
    /// How many updates to make in all
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = up_to(u32::MAX))]
    pub steps: usize,
    /// The windows of text in each step
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = up_to(4096))]
    pub batch: usize,
    /// The tokens of a window
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = up_to(u32::MAX))]
    pub length: usize,
    /// The rank of the adapters
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = up_to(4096))]
    pub rank: usize,
    /// The highest learning rate
    #[arg(long, value_name = "X", default_value_t = 1e-3)]
    pub rate: f64,
    /// Decides the adapters' first values, and the order of the windows
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Save after every so many steps, and after the last
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = up_to(u32::MAX))]
    pub save_every: usize,
}

fn up_to(most: u32) -> RangedU64ValueParser<usize> {
    (1..=u64::from(most)).into()
}

/// A session that trains, and its place in the text.
pub struct Trainer<'a> {
    session: Session,
    windows: Box<dyn Iterator<Item = &'a [u32]> + 'a>,
    done: usize,
    settings: &'a Settings,
}

impl<'a> Trainer<'a> {
    /// `builder` is that of `graph`, and `base` the pretrained model.
    ///
    /// # Errors
    /// If the text is too short or the checkpoint is of another run, and those of
    /// [`SessionBuilder::build`].
    pub fn new(
        mut builder: SessionBuilder,
        graph: &Graph,
        base: Weights,
        text: &'a [u32],
        settings: &'a Settings,
    ) -> Result<Self> {
        let &Settings { ref out, steps, batch, length, rate, seed, .. } = settings;
        ensure!(text.len() >= 2, "the text must have two tokens or more");
        let fingerprint = fingerprint(text, settings);
        if out.try_exists().with_context(|| format!("cannot read {}", out.display()))? {
            let checkpoint = Weights::open(out)?;
            ensure!(
                checkpoint.try_get("fingerprint")? == Some(&fingerprint),
                "{} is not of this text and these settings; name another file with --out",
                out.display()
            );
            builder = builder.resume(checkpoint);
        }
        for name in graph.parameters().iter().map(|parameter| parameter.name()) {
            let is_adapter = name.contains(".lora_");
            builder = if is_adapter { builder.initialize(name) } else { builder.freeze(name) };
        }
        let session = builder
            .bind("B", batch)
            .bind("T", length)
            .weights(base)
            .parameter("fingerprint", fingerprint)
            .seed(seed)
            .train("output", AdamW::new(rate))
            .clip_gradients(1.0)
            .schedule(Schedule::cosine(steps, 0.1).warm_up(steps / 10))
            .data_flow(DataFlow::from_names(1, READINGS)?)
            .build()?;

        // The place in the text follows from the optimizer's count, so the two cannot disagree.
        let done = session.parameter("tilewright.adamw.step")?.to_vec::<u32>()?[0] as usize;
        if done == 0 {
            // Better to learn now that the file cannot be written.
            session.save_changes(out)?;
        }
        let windows = Box::new(windows(text, length, seed).skip(done * batch));
        Ok(Self { session, windows, done, settings })
    }

    /// The steps so far, with those before the checkpoint.
    pub fn done(&self) -> usize {
        self.done
    }

    /// Makes one update, and saves if that is due. Gives its loss, gradient norm and learning rate.
    ///
    /// # Errors
    /// Those of [`Session::run`] and [`Session::save_changes`].
    pub fn step(&mut self) -> Result<[f32; 3]> {
        let &Settings { ref out, steps, batch, length, save_every, .. } = self.settings;
        let mut ids = Array3::zeros((1, batch, length));
        let mut labels = Array3::from_elem((1, batch, length), PADDING);
        for (row, window) in self.windows.by_ref().take(batch).enumerate() {
            for (at, pair) in window.windows(2).enumerate() {
                (ids[[0, row, at]], labels[[0, row, at]]) = (i64::from(pair[0]), pair[1].into());
            }
        }
        let outputs =
            self.session.run(Inputs::new().with("input_ids", ids).with("labels", labels))?;
        self.done += 1;
        if self.done.is_multiple_of(save_every) || self.done == steps {
            self.session.save_changes(out)?;
        }
        let [loss, norm, rate] = READINGS.map(|name| outputs.array::<f32>(name));
        Ok([loss?[0], norm?[0], rate?[0]])
    }
}

/// Pieces of up to `length` tokens and the one after them. Each pass over the text has another order.
fn windows(text: &[u32], length: usize, seed: u64) -> impl Iterator<Item = &[u32]> {
    let starts = (0..text.len() - 1).step_by(length);
    let mut all = Vec::from_iter(starts.map(|at| &text[at..text.len().min(at + length + 1)]));
    let mut random = Rng::with_seed(seed);
    iter::repeat_with(move || {
        random.shuffle(&mut all);
        all.clone()
    })
    .flatten()
}

/// An FNV hash of what decides a run, beside the model, which `resume` checks.
fn fingerprint(text: &[u32], settings: &Settings) -> HostTensor {
    let &Settings { steps, batch, length, rank, rate, seed, .. } = settings;
    let numbers = [steps as u64, batch as u64, length as u64, rank as u64, rate.to_bits(), seed];
    let numbers = numbers.into_iter().chain(text.iter().map(|&id| id.into()));
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    numbers.flat_map(u64::to_le_bytes).fold(0xcbf2_9ce4_8422_2325, mix).into()
}

#[cfg(test)]
mod tests;
