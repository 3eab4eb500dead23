//! The files behind a path: one, the shards that an index lists, or those of a folder.
//!
//! `#[checkpoint]` finds them by the same rules, in `macros/src/files/shards.rs`.

use super::checkpoint::{self, Checkpoint};
use crate::error::Error;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

/// What Transformers saves, in the order that it looks for them.
const USUAL_NAMES: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];
/// An index comes before the shards beside it.
const ENDINGS: [&str; 2] = [".safetensors.index.json", ".safetensors"];

/// All that `read` gives for each of the files.
pub(super) fn gather<T>(
    path: &Path,
    read: fn(&Path) -> Result<Checkpoint<T>, Error>,
) -> Result<Checkpoint<T>, Error> {
    let path = &if path.is_dir() { in_folder(path).map_err(Error::io(path))? } else { path.into() };
    if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
        return read(path);
    }
    let refusal = |cause| Error::WeightsFile { path: path.clone(), cause };
    let mut all = Checkpoint { tensors: BTreeMap::new(), settings: BTreeMap::new() };
    for (name, listed) in keys_by_shard(&checkpoint::read_index(path)?).map_err(refusal)? {
        let shard = read(&path.with_file_name(&name))?;
        if let Some(key) = listed.iter().find(|key| !shard.tensors.contains_key(*key)) {
            return Err(refusal(format!("it lists `{key:.200}` for {name}, which lacks it")));
        }
        if let Some(key) = shard.tensors.keys().find(|key| !listed.contains(*key)) {
            return Err(refusal(format!("it does not list `{key:.200}` for {name}, which has it")));
        }
        all.tensors.extend(shard.tensors);
        all.settings.extend(shard.settings);
    }
    Ok(all)
}

fn in_folder(folder: &Path) -> io::Result<PathBuf> {
    let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name().into_string().ok()));
    let mut names: Vec<String> = names.filter_map(Result::transpose).collect::<io::Result<_>>()?;
    // macOS leaves a hidden `._NAME` beside each file on a foreign disk.
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    if let Some(usual) = USUAL_NAMES.iter().find(|usual| names.iter().any(|name| name == *usual)) {
        return Ok(folder.join(usual));
    }
    for ending in ENDINGS {
        match Vec::from_iter(names.iter().filter(|name| name.ends_with(ending)))[..] {
            [] => {}
            [only] => return Ok(folder.join(only)),
            [first, second, ..] => {
                let cause = format!("the folder holds both {first} and {second}; name one");
                return Err(io::Error::other(cause));
            }
        }
    }
    Err(io::Error::new(ErrorKind::NotFound, "the folder holds no safetensors file or index"))
}

fn keys_by_shard(index: &[u8]) -> Result<BTreeMap<String, BTreeSet<String>>, String> {
    let index = index.strip_prefix("\u{feff}".as_bytes()).unwrap_or(index);
    let index: Value =
        serde_json::from_slice(index).map_err(|error| format!("it is not JSON ({error})"))?;
    let map = index["weight_map"].as_object().filter(|map| !map.is_empty());
    let mut shards = BTreeMap::<_, BTreeSet<_>>::new();
    for (key, shard) in map.ok_or("it has no `weight_map` with keys, as an index of shards has")? {
        let is_inside = |name: &&str| {
            let mut parts = Path::new(name).components();
            !name.is_empty()
                && parts.all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
        };
        let Some(name) = shard.as_str().filter(is_inside) else {
            return Err(format!("the shard of `{key:.200}` is not a file in its folder"));
        };
        shards.entry(name.to_owned()).or_default().insert(key.clone());
    }
    Ok(shards)
}
