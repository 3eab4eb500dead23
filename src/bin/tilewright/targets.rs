//! `tilewright targets`, and what `--target` means.

use crate::{
    arguments::Machine,
    failure::Failure,
    terminal::{self, heading},
};
use std::path::Path;
use tilewright::Target;

pub fn preset(name: &Path) -> Option<Target> {
    name.to_str().and_then(Target::preset)
}

pub fn of(machine: &Machine) -> Result<Target, Failure> {
    let target = find(&machine.target)?;
    let chips = machine.chips.map_or(target.chips(), usize::from);
    Ok(target.with_chips(chips)?)
}

/// A preset, or else a file.
pub fn find(name: &Path) -> Result<Target, Failure> {
    if let Some(preset) = preset(name) {
        return Ok(preset);
    }
    refuse_misspelt_preset(name)?;
    Ok(Target::open(name)?)
}

/// For a name that is no preset. It reads nothing, since a pipe can be read only once.
pub fn refuse_misspelt_preset(name: &Path) -> Result<(), Failure> {
    let is_bare_word = name.extension().is_none() && name.components().count() == 1;
    if is_bare_word && !name.exists() {
        let presets: Vec<String> = Target::presets().map(|it| it.name().to_owned()).collect();
        let (name, presets) = (name.display(), presets.join(", "));
        return Err(Failure::WrongCall(format!(
            "the target `{name}` is neither a preset ({presets}) nor a file"
        )));
    }
    Ok(())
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
            let dram =
                target.dram_bytes().map(|bytes| format!(", with {} GiB of DRAM", bytes >> 30));
            let (tiles, dram) = (target.tiles(), dram.unwrap_or_default());
            format!("{tiles:>4} tiles of {:>4} KiB at {} GHz{dram}", bytes / 1024, clock / 1e9)
        }
        None => "this computer: the fastest way to the numbers, and no cycles".to_owned(),
    };
    let default = if *target == Target::default() { " (the default)" } else { "" };
    format!("{}  {what}{default}", heading(&format!("{:<8}", target.name())))
}
