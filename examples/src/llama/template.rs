//! A model's chat template, which turns a conversation into the text that the model continues.

use anyhow::{Context, Result};
use minijinja::{Environment, Error, ErrorKind, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;
use serde_json::{Value, json};

const NAME: &str = "chat template";

/// One turn of a conversation.
#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
pub enum Message {
    /// What the user says.
    User(String),
    /// What the model answers.
    Assistant(String),
}

/// A template in Jinja, set up as Transformers does.
pub struct Template {
    environment: Environment<'static>,
    /// The special tokens, by their names.
    variables: Value,
}

impl Template {
    /// The source that a `tokenizer_config.json` holds: its only one, or its default.
    pub fn source_in(settings: &Value) -> Option<&str> {
        match &settings["chat_template"] {
            Value::Array(all) => {
                all.iter().find(|it| it["name"] == "default")?["template"].as_str()
            }
            only => only.as_str(),
        }
    }

    /// `settings` are those of `tokenizer_config.json`.
    ///
    /// # Errors
    /// If the source is not Jinja.
    pub fn new(source: &str, settings: &Value) -> Result<Self> {
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<(), _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment
            .add_template_owned(NAME, source.to_owned())
            .context("cannot read the chat template (--raw does without)")?;
        let mut variables = json!({"add_generation_prompt": true, "tools": null});
        for name in ["bos_token", "eos_token", "pad_token", "unk_token"] {
            if let Some(token) = special_token(settings, name) {
                variables[name] = token.into();
            }
        }
        Ok(Self { environment, variables })
    }

    /// The text up to where the model's next answer starts.
    ///
    /// # Errors
    /// If the template fails, or refuses the conversation.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let mut variables = self.variables.clone();
        variables["messages"] = serde_json::to_value(messages)?;
        let text = self.environment.get_template(NAME)?.render(Serde(variables));
        text.context("the chat template fails (--raw does without)")
    }
}

/// The text of a token such as `eos_token`, by a `tokenizer_config.json`.
pub fn special_token<'a>(settings: &'a Value, name: &str) -> Option<&'a str> {
    settings[name].as_str().or(settings[name]["content"].as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_has_pythons_methods_the_special_tokens_and_trimmed_blocks() {
        let source = "{{ bos_token }}\n  {% for it in messages %}\n{{ it.role }}: \
                      {{ it['content'].strip() }}{{ eos_token }}\n  {% endfor %}\n\
                      {% if add_generation_prompt %}assistant:{% endif %}";
        let settings = json!({
            "bos_token": "<s>", "eos_token": {"content": "</s>"},
            "chat_template": [{"name": "tools", "template": ""}, {"name": "default", "template": source}],
        });
        let template = Template::new(Template::source_in(&settings).unwrap(), &settings).unwrap();
        let messages = [Message::User(" a<b ".into()), Message::Assistant("c".into())];
        let expected = "<s>\nuser: a<b</s>\nassistant: c</s>\nassistant:";
        assert_eq!(template.render(&messages).unwrap(), expected);
    }

    #[test]
    fn a_refusal_of_the_template_is_passed_on() {
        let template = Template::new("{{ raise_exception('no users') }}", &Value::Null).unwrap();
        assert!(format!("{:#}", template.render(&[]).unwrap_err()).contains("no users"));
    }
}
