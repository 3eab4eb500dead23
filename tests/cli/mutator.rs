//! Changes a text model in ways that keep it parsing, and takes the result as far as it goes.

use fastrand::Rng;
use tilewright::{HostTensor, Inputs, Session, Target, onnx};

const INTEGERS: [i64; 20] = [
    0,
    0,
    1,
    1,
    2,
    3,
    4,
    5,
    7,
    9,
    17,
    -1,
    -1,
    -2,
    -5,
    1 << 20,
    1 << 31,
    1 << 62,
    i64::MAX,
    i64::MIN,
];
const FLOATS: [&str; 9] = ["0", "-1", "0.5", "3", "1e-30", "1e30", "inf", "-inf", "nan"];
/// ONNX's codes for the element types that are supported.
const TYPES: [u8; 13] = [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16];

/// Words must be separated by spaces, and each value must follow the name of its own field.
pub fn mutate(text: &str, random: &mut Rng) -> String {
    let mut words: Vec<String> = text.split_whitespace().map(String::from).collect();
    let mut changes = random.usize(1..4);
    while changes > 0 {
        let at = random.usize(1..words.len());
        if let Some(new) = replacement(&words, at, random) {
            // The same change everywhere keeps shapes and types in agreement, and so gets further.
            let is_peer = |other: &usize| words[other - 1..=*other] == words[at - 1..=at];
            let peers = (1..words.len()).filter(is_peer).collect();
            for at in if random.bool() { peers } else { vec![at] } {
                words[at].clone_from(&new);
            }
            changes -= 1;
        }
    }
    words.join(" ")
}

fn replacement(words: &[String], at: usize, random: &mut Rng) -> Option<String> {
    let (field, old) = (words[at - 1].as_str(), &words[at]);
    Some(match field {
        "ints:" | "input:" | "output:" if random.u8(..6) == 0 => format!("{old} {field} {old}"),
        "i:" | "ints:" | "int64_data:" | "dim_value:" => random.choice(INTEGERS)?.to_string(),
        "f:" | "floats:" | "float_data:" => random.choice(FLOATS)?.to_owned(),
        "elem_type:" => random.choice(TYPES)?.to_string(),
        // Those of a byte or less.
        "data_type:" if old.len() > 1 => random.u8(17..29).to_string(),
        "dims:" if random.u8(..4) == 0 => random.u8(..5).to_string(),
        "int32_data:" => {
            random.choice(INTEGERS)?.clamp(i32::MIN.into(), i32::MAX.into()).to_string()
        }
        "version:" => random.u8(6..31).to_string(),
        "op_type:" => {
            // The node's domain stays.
            let is_own = words[at - 2] == "{";
            let peers = onnx::operators().filter(|it| it.name().contains('.') != is_own);
            format!("{:?}", random.choice(Vec::from_iter(peers))?.name().rsplit('.').next()?)
        }
        "input:" | "output:" if random.u8(..4) == 0 => "''".to_owned(),
        "input:" | "s:" => {
            let peers: Vec<_> = words.windows(2).filter(|pair| pair[0] == field).collect();
            random.choice(peers)?[1].clone()
        }
        _ if old == "shape" && random.bool() => "shape { dim { dim_value: 1 } } shape".to_owned(),
        _ => return None,
    })
}

/// Whether it runs on the host and on a chip. One that is large is only lowered.
pub fn runs(text: &str) -> bool {
    let Ok(model) = onnx::Model::from_text(text) else { return false };
    let Ok(graph) = model.graph() else { return false };
    let zeros = |input: &onnx::Port| {
        let lengths = input.shape()?.iter().map(|len| len.to_string().parse().unwrap_or(2));
        let (dtype, shape) = (input.dtype()?, lengths.collect::<Vec<usize>>());
        let bytes = shape.iter().fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len));
        HostTensor::from_bytes(dtype, shape, vec![0; bytes.min(1 << 16)]).ok()
    };
    let given = model.inputs().iter().filter_map(|input| Some((input.name(), zeros(input)?)));
    let inputs = given.fold(Inputs::new(), |inputs, (name, zeros)| inputs.with(name, zeros));
    let runs_on = |target: Target| {
        let builder = Session::builder(&graph).target(target).bind_inputs(&inputs);
        let report = match builder.profile() {
            Err(tilewright::Error::UnknownSizes { sizes, .. }) => {
                sizes.into_iter().fold(builder.clone(), |all, it| all.assume(it.name, 1)).profile()
            }
            outcome => outcome,
        }?;
        if report.memory().resident_bytes().max(report.flops() as usize) > 1 << 20 {
            return Ok(false);
        }
        builder.build()?.run(&inputs).map(|_| true)
    };
    // What does not fit on the tiny chip might take the host long.
    [Target::tiny(), Target::host()].into_iter().all(|target| {
        runs_on(target).unwrap_or_else(|error: tilewright::Error| {
            assert!(!error.to_string().contains("a bug in tilewright"), "{error}");
            false
        })
    })
}
