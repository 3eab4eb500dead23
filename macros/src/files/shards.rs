//! The files behind a path: one, the shards that an index lists, or those of a folder.
//!
//! These are the rules of `Weights::open`, in `src/weights/shards.rs`.

use super::{
    header::{self, MAX_BYTES, Tensor},
    json::Json,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

const USUAL_NAMES: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];
const ENDINGS: [&str; 2] = [".safetensors.index.json", ".safetensors"];

pub struct Listing {
    pub tensors: BTreeMap<String, Tensor>,
    /// All that were read.
    pub files: Vec<PathBuf>,
}

/// The error names the file at fault as `written` leads to it.
pub fn list(root: &Path, written: &Path) -> Result<Listing, String> {
    let in_file = |path: &Path, cause: io::Error| format!("{}: {cause}", path.display());
    let mut path = written.to_owned();
    if root.join(&path).is_dir() {
        path.push(in_folder(&root.join(&path)).map_err(|cause| in_file(&path, cause))?);
    }
    let read = |path: &Path| header::read(&root.join(path)).map_err(|cause| in_file(path, cause));
    let mut all = Listing { tensors: BTreeMap::new(), files: vec![root.join(&path)] };
    if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
        return Ok(Listing { tensors: read(&path)?, ..all });
    }
    for (name, listed) in keys_by_shard(&all.files[0]).map_err(|cause| in_file(&path, cause))? {
        let (shard, index) = (read(&path.with_file_name(&name))?, path.display());
        if let Some(key) = listed.iter().find(|key| !shard.contains_key(*key)) {
            return Err(format!("{index}: it lists `{key:.200}` for {name}, which lacks it"));
        }
        if let Some(key) = shard.keys().find(|key| !listed.contains(*key)) {
            return Err(format!("{index}: it does not list `{key:.200}` for {name}, which has it"));
        }
        all.tensors.extend(shard);
        all.files.push(all.files[0].with_file_name(name));
    }
    Ok(all)
}

fn in_folder(folder: &Path) -> io::Result<String> {
    let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name().into_string().ok()));
    let mut names: Vec<String> = names.filter_map(Result::transpose).collect::<io::Result<_>>()?;
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    if let Some(usual) = USUAL_NAMES.into_iter().find(|usual| names.iter().any(|it| it == usual)) {
        return Ok(usual.into());
    }
    for ending in ENDINGS {
        match Vec::from_iter(names.iter().filter(|name| name.ends_with(ending)))[..] {
            [] => {}
            [only] => return Ok(only.clone()),
            [first, second, ..] => {
                let cause = format!("the folder holds both {first} and {second}; name one");
                return Err(io::Error::other(cause));
            }
        }
    }
    Err(io::Error::other("the folder holds no safetensors file or index"))
}

fn keys_by_shard(path: &Path) -> io::Result<BTreeMap<String, BTreeSet<String>>> {
    let ((mut file, size), mut index) = (header::open(path)?, Vec::new());
    if size > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(io::Error::other(format!("it is past the limit of {limit} MiB for an index")));
    }
    file.read_to_end(&mut index)?;
    let index = Json::parse(index.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&index));
    let index = index.ok_or_else(|| io::Error::other("it is not JSON"))?;
    let Some(map @ [_, ..]) = index.get("weight_map").and_then(Json::entries) else {
        return Err(io::Error::other(
            "it has no `weight_map` with keys, as an index of shards has",
        ));
    };
    let mut shards = BTreeMap::<_, BTreeSet<_>>::new();
    for (key, shard) in map {
        let is_inside = |name: &&str| {
            let mut parts = Path::new(name).components();
            !name.is_empty()
                && parts.all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
        };
        let Some(name) = shard.text().filter(is_inside) else {
            let cause = format!("the shard of `{key:.200}` is not a file in its folder");
            return Err(io::Error::other(cause));
        };
        shards.entry(name.to_owned()).or_default().insert(key.clone());
    }
    Ok(shards)
}
