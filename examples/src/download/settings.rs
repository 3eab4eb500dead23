//! The environment variables of `huggingface_hub`, with the meanings that they have there.

use anyhow::{Context, Result};
use std::{env, fs, path::PathBuf, time::Duration};

/// Where the hub and its cache are, and how to ask it.
pub struct Settings {
    pub(super) endpoint: String,
    pub(super) token: Option<String>,
    pub(super) cache: PathBuf,
    pub(super) is_offline: bool,
    pub(super) etag_timeout: Timeout,
    pub(super) download_timeout: Timeout,
}

/// How long the server may stay silent.
#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub duration: Duration,
    /// The one that sets it.
    pub variable: &'static str,
}

const DEFAULT_SECONDS: u32 = 10;

impl Settings {
    /// Reads them from an environment. An empty variable counts as unset.
    pub fn read(environment: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let get = |variable: &str| environment(variable).filter(|value| !value.is_empty());
        let is_on = |value: String| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase());
        let path = |variable| get(variable).map(|path| expand_tilde(&path));
        let timeout = |variable| -> Result<Timeout> {
            let text = get(variable).unwrap_or_else(|| "0".into());
            let seconds: u64 = (text.trim().parse().ok()).with_context(|| {
                format!("{variable} is {text:?}, not a whole number of seconds")
            })?;
            // A deadline has to fit the clock, and 136 years are as good as more.
            let seconds = u32::try_from(seconds).unwrap_or(u32::MAX);
            let seconds = if seconds == 0 { DEFAULT_SECONDS } else { seconds };
            Ok(Timeout { duration: Duration::from_secs(seconds.into()), variable })
        };

        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| expand_tilde("~/.cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
        let token_file = path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
        let signs_in = !get("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(is_on);
        let token = get("HF_TOKEN").or_else(|| fs::read_to_string(token_file).ok());
        let token = token.map(|token| token.trim().to_owned());
        Ok(Self {
            endpoint: get("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: token.filter(|token| signs_in && !token.is_empty()),
            cache: cache.unwrap_or_else(|| home.join("hub")),
            is_offline: get("HF_HUB_OFFLINE").is_some_and(is_on),
            etag_timeout: timeout("HF_HUB_ETAG_TIMEOUT")?,
            download_timeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT")?,
        })
    }
}

fn expand_tilde(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
