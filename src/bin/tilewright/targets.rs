//! `tilewright targets`, and what `--target` means.

use crate::{
    failure::Failure,
    terminal::{self, heading},
};
use std::path::Path;
use tilewright::Target;

pub fn preset(name: &Path) -> Option<Target> {
    name.to_str().and_then(Target::preset)
}

/// A preset, or else a file.
pub fn find(name: &Path) -> Result<Target, Failure> {
    if let Some(preset) = preset(name) {
        return Ok(preset);
    }
    let is_bare_word = name.extension().is_none() && name.components().count() == 1;
    if is_bare_word && !name.exists() {
        let presets: Vec<String> = Target::presets().map(|it| it.name().to_owned()).collect();
        let (name, presets) = (name.display(), presets.join(", "));
        return Err(Failure::WrongCall(format!(
            "the target `{name}` is neither a preset ({presets}) nor a file"
        )));
    }
    Ok(Target::open(name)?)
}

pub fn show(name: Option<&Path>) -> Result<(), Failure> {
    match name {
        Some(name) => terminal::print_data(find(name)?.to_toml().trim_end()),
        None => Target::presets().try_for_each(|preset| terminal::print(describe(&preset))),
    }
}

fn describe(target: &Target) -> String {
    let what = match target.tile_bytes().zip(target.clock_hz()) {
        Some((bytes, clock)) => {
            format!("{:>4} tiles of {:>3} KiB at {} GHz", target.tiles(), bytes / 1024, clock / 1e9)
        }
        None => "this computer: the fastest way to the numbers, and no cycles".to_owned(),
    };
    let default = if *target == Target::default() { " (the default)" } else { "" };
    format!("{}  {what}{default}", heading(&format!("{:<4}", target.name())))
}
