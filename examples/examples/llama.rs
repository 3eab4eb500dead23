//! Chats with a Llama or a Qwen2.

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use fastrand::Rng;
use serde::Serialize;
use std::{
    io::{self, IsTerminal},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};
use tilewright::{Store, Weights};
use tilewright_examples::{
    hub,
    llama::{
        self,
        config::{Description, end_tokens},
        decoder::Decoder,
        sample::Sampler,
        template::{Message, Template, special_token},
    },
};
use tokenizers::Tokenizer;

const DEFAULT_CONTEXT: usize = 2048;

/// Answers a prompt with a Llama or a Qwen2, or chats if there is none
#[derive(Parser)]
#[command(mut_arg("target", |target| target.default_value("host")))]
struct Arguments {
    /// What to answer, in quotes
    prompt: Option<String>,
    /// A model on the Hugging Face hub
    #[arg(long, value_name = "ID", conflicts_with = "weights")]
    #[arg(default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    #[command(flatten)]
    options: hub::Options,
    /// Merge in the adapters that `finetune` saved
    #[arg(long, value_name = "FILE")]
    adapters: Option<PathBuf>,
    /// How the weights are kept: f32, f16, bf16, q8 or q4
    #[arg(long, value_name = "FORMAT", default_value = "f32")]
    store: Store,
    /// The most tokens of a conversation [default: 2048, or the model's limit if that is less]
    #[arg(long, value_name = "N")]
    context: Option<NonZeroUsize>,
    /// The most tokens of an answer
    #[arg(long, value_name = "N", default_value = "512")]
    tokens: NonZeroUsize,
    /// How freely tokens are drawn. At 0 the likeliest is taken
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    temperature: f64,
    /// Draw only from the likeliest tokens that have this probability together
    #[arg(long, value_name = "P", default_value_t = 0.9)]
    top_p: f64,
    /// Makes the draws repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many threads to use [default: all]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Continue the text as it is, without the chat template
    #[arg(long)]
    raw: bool,
    /// Print only the tokens, the logits after the prompt and the times
    #[arg(long, requires = "prompt")]
    json: bool,
    /// Answer so many times, each from an empty cache, to time it once it is warm
    #[arg(long, value_name = "N", default_value = "1", requires = "prompt")]
    repeat: NonZeroUsize,
    /// Print only the perplexity of a text, cut into windows of --context tokens, as JSON
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    score: Option<PathBuf>,
}

/// What `--json` prints.
#[derive(Default, Serialize)]
struct Answer {
    prompt_ids: Vec<u32>,
    new_ids: Vec<u32>,
    logits: Vec<f32>,
    load_ms: f64,
    prefill_ms: f64,
    decode_ms: Vec<f64>,
    #[serde(skip)]
    text: String,
}

struct Chat {
    tokenizer: Tokenizer,
    /// `None` with `--raw`.
    template: Option<Template>,
    decoder: Decoder,
    sampler: Sampler,
    end_tokens: Vec<u32>,
    context: usize,
    most_tokens: usize,
    streams: bool,
}

fn main() -> ExitCode {
    hub::exit_code(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    let start = Instant::now();
    let mut chat = Chat::load(arguments)?;
    let load_ms = milliseconds(start);
    if let Some(path) = &arguments.score {
        return chat.score(path);
    }
    if let Some(prompt) = &arguments.prompt {
        for _ in 0..arguments.repeat.get() {
            chat.decoder.forget();
            let answer = Answer { load_ms, ..chat.answer(&[Message::User(prompt.clone())])? };
            if arguments.json {
                hub::print(serde_json::to_string(&answer)?)?;
            }
        }
        return Ok(());
    }

    let mut messages = Vec::new();
    loop {
        if io::stdin().is_terminal() {
            eprint!("> ");
        }
        let Some(line) = io::stdin().lines().next() else { return Ok(()) };
        let line = line.context("cannot read the input")?;
        if !line.trim().is_empty() {
            messages.push(Message::User(line));
            messages.push(Message::Assistant(chat.answer(&messages)?.text));
        }
    }
}

impl Chat {
    fn load(arguments: &Arguments) -> Result<Self> {
        let &Arguments { ref model, ref options, temperature, top_p, .. } = arguments;
        ensure!((0.0..f64::INFINITY).contains(&temperature), "--temperature must be 0 or more");
        ensure!((0.0..=1.0).contains(&top_p), "--top-p must be from 0 to 1");

        let file = hub::read_json(&options.file(model, "config.json")?)?;
        let description = Description::read(&file).context("config.json")?;
        let positions = description.positions;
        let context = arguments.context.map_or(positions.min(DEFAULT_CONTEXT), NonZeroUsize::get);
        ensure!(
            context <= positions,
            "--context is {context}, but the model's `max_position_embeddings` is {positions}"
        );

        let tokenizer = options.tokenizer(model)?;
        let optional_json = |name| -> Result<_> {
            let path = options.optional_file(model, name)?;
            Ok(path.as_deref().map(hub::read_json).transpose()?.unwrap_or_default())
        };
        let settings = optional_json("tokenizer_config.json")?;
        let mut ends = end_tokens(&file).context("config.json")?;
        let generation = optional_json("generation_config.json")?;
        ends.extend(end_tokens(&generation).context("generation_config.json")?);
        ends.extend(special_token(&settings, "eos_token").and_then(|it| tokenizer.token_to_id(it)));
        let template = match Template::source_in(&settings) {
            _ if arguments.raw || arguments.score.is_some() => None,
            Some(source) => Some(Template::new(source, &settings)?),
            None => {
                let path = options.optional_file(model, "chat_template.jinja")?;
                let path = path.context("the model has no chat template; --raw does without")?;
                Some(Template::new(&hub::read_text(&path)?, &settings)?)
            }
        };

        let mut weights = options.weights(model)?.ignore(llama::FREQUENCIES);
        if let Some(path) = &arguments.adapters {
            weights = weights.merge_lora(&Weights::open(path)?, llama::LORA_SCALE)?;
        }
        let graph = llama::logits::graph(description.has_head(&weights), &description.config);
        let builder = options.builder(&graph)?;
        let mut builder = builder.weights(weights).store(arguments.store);
        if let Some(threads) = arguments.threads {
            builder = builder.threads(threads.get());
        }
        let random = arguments.seed.map_or_else(Rng::new, Rng::with_seed);
        Ok(Self {
            tokenizer,
            template,
            decoder: Decoder::new(builder, context)?,
            sampler: Sampler { temperature, top_p, random },
            end_tokens: ends,
            context,
            most_tokens: arguments.tokens.get(),
            streams: !arguments.json,
        })
    }

    fn encode(&self, messages: &[Message]) -> Result<Vec<u32>> {
        let text = match &self.template {
            Some(template) => template.render(messages)?,
            None => {
                messages.iter().map(|(Message::User(it) | Message::Assistant(it))| &**it).collect()
            }
        };
        // A template writes the special tokens itself.
        let encoding = self.tokenizer.encode(text, self.template.is_none());
        let ids = encoding.map_err(Error::from_boxed)?.get_ids().to_vec();
        ensure!(
            ids.len() <= self.context,
            "the text has {} tokens, and the cache has room for {}; --context sets that",
            ids.len(),
            self.context
        );
        Ok(ids)
    }

    fn score(&mut self, path: &Path) -> Result<()> {
        let text = self.tokenizer.encode(hub::read_text(path)?, true).map_err(Error::from_boxed)?;
        let mut surprises = Vec::new();
        for window in text.get_ids().chunks(self.context) {
            surprises.extend(self.decoder.surprises(window)?);
        }
        ensure!(!surprises.is_empty(), "--score needs a text and a context of two tokens or more");
        let perplexity = (surprises.iter().sum::<f64>() / surprises.len() as f64).exp();
        hub::print(serde_json::json!({"perplexity": perplexity, "scored_tokens": surprises.len()}))
    }

    fn answer(&mut self, messages: &[Message]) -> Result<Answer> {
        let mut ids = self.encode(messages)?;
        let start = Instant::now();
        let mut logits = self.decoder.logits(&ids)?;
        let (prefill_ms, prompt_ids) = (milliseconds(start), ids.clone());
        let mut answer =
            Answer { prompt_ids, logits: logits.clone(), prefill_ms, ..Answer::default() };

        let mut pieces = self.tokenizer.decode_stream(true);
        if self.template.is_none() {
            // Some tokenizers drop the space before what they take for the first word.
            pieces.step(ids[ids.len() - 1]).map_err(Error::from_boxed)?;
        }
        let is_full = loop {
            let id = self.sampler.pick(&logits)?;
            ids.push(id);
            answer.new_ids.push(id);
            if self.end_tokens.contains(&id) {
                break false;
            }
            let piece = pieces.step(id).map_err(Error::from_boxed)?.unwrap_or_default();
            answer.text += &piece;
            let is_unread = self.streams && hub::stream(&piece)?.is_break();
            if is_unread || answer.new_ids.len() == self.most_tokens {
                break false;
            }
            if ids.len() > self.context {
                break true;
            }
            let start = Instant::now();
            logits = self.decoder.logits(&ids)?;
            answer.decode_ms.push(milliseconds(start));
        };

        if self.streams {
            hub::print("")?;
        }
        if is_full {
            eprintln!("the cache is full at {} tokens; --context sets that", self.context);
        }
        let report = self.decoder.report();
        if let Some(seconds) = report.seconds().filter(|_| !answer.decode_ms.is_empty()) {
            eprintln!("{}: {:.0} tokens a second", report.target().name(), seconds.recip());
        }
        Ok(answer)
    }
}

fn milliseconds(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}
