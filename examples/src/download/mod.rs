//! Files from the Hugging Face hub, kept in the cache that Python's `huggingface_hub` uses.

mod cache;
mod remote;
mod settings;
#[cfg(test)]
mod tests;

pub use remote::Absent;
pub use settings::Settings;

use anyhow::{Result, ensure};
use cache::Cache;
use remote::Remote;
use std::path::PathBuf;

/// The path of a repository's file in the cache, into which it is downloaded if need be.
pub fn cached(settings: &Settings, repository: &str, name: &str) -> Result<PathBuf> {
    let cache = Cache::new(&settings.cache, repository);
    if let Some(path) = cache.find(name) {
        return Ok(path);
    }
    ensure!(
        !settings.is_offline,
        Absent(format!(
            "it is not in the cache at {}, and HF_HUB_OFFLINE forbids a download",
            settings.cache.display()
        ))
    );
    let remote = Remote::new(settings, repository, name);
    let version = remote.version()?;
    eprintln!("downloading {name} of {repository}");
    cache.add(name, &version, |file| remote.download(version.size, file))
}
