//! Files from the Hugging Face hub, by its own client, with a progress bar.

use hf_hub::{
    HFClientSync, HFResult,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use indicatif::ProgressBar;
use std::path::PathBuf;

/// The path of a repository's file in the hub's cache, into which it is downloaded if need be.
pub fn cached(repository: &str, name: &str) -> HFResult<PathBuf> {
    let (owner, model) = hf_hub::split_id(repository);
    let model = HFClientSync::new()?.model(owner, model);
    let file = || model.download_file().filename(name);
    file().local_files_only(true).send().or_else(|_| {
        eprintln!("downloading {name} of {repository}");
        file().progress(Bar(ProgressBar::no_length())).send()
    })
}

struct Bar(ProgressBar);

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let (Self(bar), ProgressEvent::Download(event)) = (self, event) else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => bar.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                files.iter().for_each(|file| bar.set_position(file.bytes_completed));
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => {
                bar.set_position(*bytes_completed);
            }
            DownloadEvent::Complete => bar.finish_and_clear(),
        }
    }
}
