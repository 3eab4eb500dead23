//! Checkpoints in several files, and in folders.

use ndarray::array;
use std::{fs, path::Path};
use tempfile::TempDir;
use tilewright::{Builder, Error, Session, Target, Weights};

const INDEX: &str = "model.safetensors.index.json";

fn save(path: &Path, key: &str, value: f32) {
    let g = Builder::new();
    _ = g.parameter::<f32>(key, [1]);
    let setup = Session::builder(&g.finish()).target(Target::host());
    setup.parameter(key, array![value]).build().unwrap().save(path).unwrap();
}

/// `a` is 1 in `1.safetensors`, and `b` is 2 in `2.safetensors`.
fn folder(weight_map: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("1.safetensors"), "a", 1.0);
    save(&folder.path().join("2.safetensors"), "b", 2.0);
    let index = format!(r#"{{"metadata": {{"total_size": 8}}, "weight_map": {{{weight_map}}}}}"#);
    fs::write(folder.path().join(INDEX), index).unwrap();
    folder
}

fn contents(path: impl AsRef<Path>) -> Vec<(String, f32)> {
    let weights = Weights::open(path).unwrap();
    let value = |key| weights.get(key).unwrap().to_vec().unwrap()[0];
    weights.keys().map(|key| (key.into(), value(key))).collect()
}

#[test]
fn an_index_or_its_folder_gives_the_keys_of_every_shard() {
    let folder = folder(r#""a": "1.safetensors", "b": "./2.safetensors""#);
    let (index, both) = (folder.path().join(INDEX), [("a".into(), 1.0), ("b".into(), 2.0)]);
    assert_eq!(contents(folder.path()), both);
    fs::write(&index, format!("\u{feff}{}\r\n", fs::read_to_string(&index).unwrap())).unwrap();
    assert_eq!(contents(index), both);
}

#[test]
fn a_folder_gives_its_usual_file_or_its_only_one() {
    let folder = folder(r#""b": "2.safetensors""#);
    let path = |name: &str| folder.path().join(name);
    save(&path("model.safetensors"), "c", 3.0);
    assert_eq!(contents(&folder), [("c".into(), 3.0)]);
    fs::remove_file(path("model.safetensors")).unwrap();
    fs::rename(path(INDEX), path("unet.safetensors.index.json")).unwrap();
    assert_eq!(contents(&folder), [("b".into(), 2.0)]);
    fs::remove_file(path("unet.safetensors.index.json")).unwrap();
    let message = Weights::open(&folder).unwrap_err().to_string();
    assert!(message.ends_with("both 1.safetensors and 2.safetensors; name one"), "{message}");
    fs::rename(path("2.safetensors"), path("._1.safetensors")).unwrap();
    assert_eq!(contents(&folder), [("a".into(), 1.0)]);
}

#[test]
fn an_index_that_disagrees_with_its_shards_is_refused() {
    for (weight_map, expected) in [
        (r#""a": "2.safetensors""#, "it lists `a` for 2.safetensors, which lacks it"),
        (r#""a": "../1.safetensors""#, "the shard of `a` is not a file in its folder"),
        (r#""a": "/1.safetensors""#, "the shard of `a` is not a file in its folder"),
        (r#""a": 1"#, "the shard of `a` is not a file in its folder"),
        ("", "it has no `weight_map` with keys"),
        ("a", "it is not JSON (key must be a string at line 1"),
    ] {
        let Err(Error::WeightsFile { cause, .. }) = Weights::open(folder(weight_map)) else {
            panic!("{weight_map}")
        };
        assert!(cause.starts_with(expected), "{cause}");
    }
    let missing = Weights::open(folder(r#""a": "3.safetensors""#));
    assert!(matches!(missing, Err(Error::Io { path, .. }) if path.ends_with("3.safetensors")));
}
