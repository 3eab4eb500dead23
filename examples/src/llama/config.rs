//! Reads a `config.json` of Transformers, and refuses what the model would get wrong.

use super::{Config, Llama3};
use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tilewright::Weights;

/// Far more than any model has. The graph grows with each, before any weight is looked at.
const MAX_LAYERS: usize = 1024;

/// What a `config.json` says.
#[derive(Debug, PartialEq)]
pub struct Description {
    /// What the graph needs.
    pub config: Config,
    /// Whether the embedding may serve as the last layer too.
    pub is_tied: bool,
    /// The most tokens for which the model is made.
    pub positions: usize,
}

impl Description {
    /// Missing keys have the defaults of Transformers.
    ///
    /// # Errors
    /// If a key is missing or invalid, or asks for what the model lacks. The message names it.
    pub fn read(file: &Value) -> Result<Self> {
        let is_qwen = match required::<String>(file, "model_type")?.as_str() {
            "llama" => false,
            "qwen2" => true,
            other => bail!("`model_type` is {other:?}; only \"llama\" and \"qwen2\" are supported"),
        };
        refuse_options(file)?;
        let size = |key, default: Option<usize>| {
            let size = optional(file, key)?.or(default).with_context(|| missing(key))?;
            ensure!((1..=i32::MAX as usize).contains(&size), "`{key}` cannot be {size}");
            Ok(size)
        };
        let (width, heads) = (size("hidden_size", None)?, size("num_attention_heads", None)?);
        let (theta, scaling) = rope(file)?;
        // Qwen2 has no such options.
        let has = |key| optional(file, key).map(|is_set| is_set == Some(true) && !is_qwen);
        let config = Config {
            vocabulary: size("vocab_size", None)?,
            layers: size("num_hidden_layers", None)?,
            width,
            hidden: size("intermediate_size", None)?,
            heads,
            groups: size("num_key_value_heads", Some(heads))?,
            head: size("head_dim", Some(width / heads))?,
            qkv_bias: usize::from(is_qwen || has("attention_bias")?),
            output_bias: usize::from(has("attention_bias")?),
            mlp_bias: usize::from(has("mlp_bias")?),
            epsilon: positive(file, "rms_norm_eps", Some(1e-6))?,
            theta,
            scaling,
        };
        ensure!(config.layers <= MAX_LAYERS, "`num_hidden_layers` is over {MAX_LAYERS}");
        ensure!(config.head.is_multiple_of(2), "`head_dim` is {}, which is odd", config.head);
        ensure!(
            heads.is_multiple_of(config.groups),
            "`num_attention_heads` is no multiple of `num_key_value_heads`"
        );
        Ok(Self {
            config,
            is_tied: optional(file, "tie_word_embeddings")?.unwrap_or(false),
            positions: size("max_position_embeddings", Some(if is_qwen { 32768 } else { 2048 }))?,
        })
    }

    /// Whether the graph needs an `lm_head`, which some tied checkpoints store too.
    pub fn has_head(&self, weights: &Weights) -> bool {
        !self.is_tied || weights.keys().any(|key| key == "lm_head.weight")
    }
}

/// The tokens that end an answer, by a `config.json` or a `generation_config.json`.
///
/// # Errors
/// If they are neither a number nor a list of numbers.
pub fn end_tokens(file: &Value) -> Result<Vec<u32>> {
    const KEY: &str = "eos_token_id";
    if file[KEY].is_array() { required(file, KEY) } else { optional(file, KEY).map(Vec::from_iter) }
}

fn refuse_options(file: &Value) -> Result<()> {
    for (key, supported) in [
        ("hidden_act", json!("silu")),
        ("use_sliding_window", json!(false)),
        ("rope_interleaved", json!(false)),
        ("quantization_config", Value::Null),
    ] {
        let found = &file[key];
        ensure!(
            found.is_null() || *found == supported,
            "`{key}` is {found}; only {supported} is supported"
        );
    }
    for kind in optional::<Vec<String>>(file, "layer_types")?.unwrap_or_default() {
        ensure!(kind == "full_attention", "`layer_types` has {kind:?}, which is not supported");
    }
    Ok(())
}

/// Older files have `rope_theta` and `rope_scaling`, and newer ones have both in `rope_parameters`.
fn rope(file: &Value) -> Result<(f64, Option<Llama3>)> {
    let key = if file["rope_scaling"].is_null() { "rope_parameters" } else { "rope_scaling" };
    let rope = &Value::Object(optional(file, key)?.unwrap_or_default());
    for part in [file, rope] {
        let share = positive(part, "partial_rotary_factor", Some(1.0))?;
        ensure!(share == 1.0, "`partial_rotary_factor` is {share}; only 1 is supported");
    }
    let theta = positive(rope, "rope_theta", Some(positive(file, "rope_theta", Some(1e4))?))?;
    let kind: Option<String> = optional(rope, "rope_type")?.or(optional(rope, "type")?);
    let scaling = match kind.as_deref() {
        None | Some("default") => None,
        Some("llama3") => Some(llama3(rope).with_context(|| format!("in `{key}`"))?),
        Some(other) => {
            bail!("`{key}` has the type {other:?}; only \"default\" and \"llama3\" are supported")
        }
    };
    Ok((theta, scaling))
}

fn llama3(rope: &Value) -> Result<Llama3> {
    let number = |key| positive(rope, key, None);
    let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
    ensure!(low < high, "`low_freq_factor` is not below `high_freq_factor`");
    let positions = number("original_max_position_embeddings")?;
    Ok(Llama3 { factor: number("factor")?, low, high, positions })
}

fn positive(file: &Value, key: &str, default: Option<f64>) -> Result<f64> {
    let number = optional(file, key)?.or(default).with_context(|| missing(key))?;
    ensure!(number > 0.0, "`{key}` cannot be {number}");
    Ok(number)
}

fn optional<T: DeserializeOwned>(file: &Value, key: &str) -> Result<Option<T>> {
    serde_json::from_value(file[key].clone()).with_context(|| format!("`{key}` is invalid"))
}

fn required<T: DeserializeOwned>(file: &Value, key: &str) -> Result<T> {
    optional(file, key)?.with_context(|| missing(key))
}

fn missing(key: &str) -> String {
    format!("`{key}` is missing")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(changes: &Value) -> Result<Description> {
        let mut file = json!({
            "model_type": "llama", "vocab_size": 32, "num_hidden_layers": 2, "hidden_size": 16,
            "intermediate_size": 24, "num_attention_heads": 4,
        });
        file.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        Description::read(&file)
    }

    #[test]
    fn both_spellings_of_the_rotary_options_agree() {
        let mut scaling = json!({
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        });
        let older = read(&json!({"rope_theta": 500, "rope_scaling": scaling})).unwrap();
        scaling["rope_theta"] = json!(500.0);
        assert_eq!(read(&json!({"rope_parameters": scaling})).unwrap(), older);
        let expected = Llama3 { factor: 8.0, low: 1.0, high: 4.0, positions: 64.0 };
        assert_eq!((older.config.theta, older.config.scaling), (500.0, Some(expected)));
    }

    #[test]
    fn what_the_model_would_get_wrong_is_refused_by_name() {
        for (key, value) in [
            ("model_type", json!("mistral")),
            ("hidden_act", json!("gelu")),
            ("attention_bias", json!("yes")),
            ("use_sliding_window", json!(true)),
            ("layer_types", json!(["full_attention", "sliding_attention"])),
            ("rope_interleaved", json!(true)),
            ("rope_scaling", json!({"type": "linear", "factor": 2.0})),
            ("rope_parameters", json!({"rope_type": "yarn"})),
            ("rope_parameters", json!({"rope_type": "llama3"})),
            ("partial_rotary_factor", json!(0.5)),
            ("quantization_config", json!({"bits": 4})),
            ("num_attention_heads", json!(0)),
            ("num_key_value_heads", json!(3)),
            ("num_hidden_layers", json!(1_000_000)),
            ("head_dim", json!(5)),
            ("hidden_size", json!("wide")),
            ("vocab_size", Value::Null),
        ] {
            let message = format!("{:#}", read(&json!({key: value})).unwrap_err());
            assert!(message.contains(&format!("`{key}`")), "{message}");
        }
    }
}
