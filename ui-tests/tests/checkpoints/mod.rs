//! The files that the cases of `#[checkpoint]` name. trybuild compiles each case in a crate of its
//! own making, so they are written into that one's folder.

use std::{fs, path::Path, sync::Once};

/// Each key with its type and shape.
type Keys<'a> = &'a [(&'a str, &'a str, &'a [usize])];

const LINEAR: Keys = &[("fc.bias", "F32", &[10]), ("fc.weight", "F32", &[10, 784])];
const DEEP: Keys = &[
    ("net.layers.0.up.bias", "F16", &[8]),
    ("net.layers.0.up.weight", "F16", &[8, 2]),
    ("net.layers.1.up.bias", "F16", &[8]),
    ("net.layers.1.up.weight", "F16", &[8, 2]),
    ("net.pooler.weight", "F16", &[2, 2]),
    ("net.position_ids", "I64", &[2]),
    ("other.weight", "F32", &[3]),
    ("tilewright.random", "F32", &[]),
];
const NAMED: Keys = &[
    ("cache.gain", "F32", &[]),
    ("cache.seen", "I64", &[]),
    ("stage.0.self.weight", "F32", &[4, 2]),
    ("stage.0.shortcut.0", "F32", &[2, 4]),
    ("stage.0.shortcut.1.weight", "F32", &[4]),
    ("stage.1.self.weight", "F32", &[4, 4]),
    ("stage.2.self.weight", "F32", &[4, 4]),
    ("tied.weight", "F32", &[5, 4]),
];
const NO_BIAS: Keys = &[
    ("net.conv.weight", "F32", &[2, 2, 3]),
    ("net.k_proj.weight", "F32", &[2, 2]),
    ("net.norm.beta", "F32", &[2]),
    ("net.norm.weight", "F32", &[2]),
    ("other.k_proj.bias", "F32", &[2]),
];
const UNEVEN: Keys =
    &[("layers.0", "F32", &[6, 2]), ("layers.1", "F32", &[9, 3]), ("layers.2", "I32", &[6, 2])];
const MIXED: Keys = &[("w.0", "BF16", &[2]), ("w.1", "F16", &[2]), ("w.2", "F32", &[2])];
const ODD: Keys =
    &[("scale", "F8_E4M3", &[2]), ("steps", "I32", &[2]), ("x\\u001b[2J", "F32", &[])];

/// A file of zeros, and the length of all before its data.
fn file(keys: Keys) -> (Vec<u8>, usize) {
    let mut end = 0;
    let entries = keys.iter().map(|(key, dtype, shape)| {
        let bits: usize = dtype
            .trim_start_matches(char::is_alphabetic)
            .split('_')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let start = end;
        end += shape.iter().product::<usize>() * bits / 8;
        format!(r#""{key}":{{"dtype":"{dtype}","shape":{shape:?},"data_offsets":[{start},{end}]}}"#)
    });
    let header = format!("{{{}}}", Vec::from_iter(entries).join(","));
    let length = (header.len() as u64).to_le_bytes();
    ([&length, header.as_bytes(), &vec![0; end]].concat(), length.len() + header.len())
}

pub fn write() {
    static WRITTEN: Once = Once::new();
    WRITTEN.call_once(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let folder = target.join("tests/trybuild").join(env!("CARGO_PKG_NAME")).join("weights");
        for (name, contents) in files() {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), contents).unwrap();
        }
    });
}

fn files() -> Vec<(&'static str, Vec<u8>)> {
    let (linear, header) = file(LINEAR);
    let index = |bias: &str| {
        format!(r#"{{"weight_map": {{"fc.bias": "{bias}", "fc.weight": "2.safetensors"}}}}"#).into()
    };
    vec![
        ("linear.safetensors", linear.clone()),
        ("header.safetensors", linear[..header].into()),
        ("deep.safetensors", file(DEEP).0),
        ("named.safetensors", file(NAMED).0),
        ("no_bias.safetensors", file(NO_BIAS).0),
        ("uneven.safetensors", file(UNEVEN).0),
        ("mixed.safetensors", file(MIXED).0),
        ("odd.safetensors", file(ODD).0),
        ("large.safetensors", file(&[("table", "F32", &[1024, 1024])]).0),
        ("empty.safetensors", Vec::new()),
        ("short_header.safetensors", linear[..header - 1].into()),
        ("short_data.safetensors", linear[..header + 1].into()),
        ("twice.safetensors", file(&[LINEAR[0], LINEAR[0]]).0),
        ("pointer.safetensors", b"version https://git-lfs.github.com/spec/v1\n".into()),
        ("pytorch/model.bin", b"PK\x03\x04\0\0\x08\x08\0\0\0\0".into()),
        ("sharded/1.safetensors", file(&LINEAR[..1]).0),
        ("sharded/2.safetensors", file(&LINEAR[1..]).0),
        ("sharded/model.safetensors.index.json", index("1.safetensors")),
        ("sharded/stale.json", index("2.safetensors")),
        ("sharded/incomplete.json", index("0.safetensors")),
        ("sharded/outside.json", index("../linear.safetensors")),
        ("sharded/config.json", br#"{"hidden_size": 784}"#.into()),
    ]
}
