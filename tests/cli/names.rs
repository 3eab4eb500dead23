//! Names with characters that a terminal would obey, in everything that the product prints.

use crate::harness::{F32, Folder, input, output};
use serde_json::Value;
use std::fmt::Display;
use tilewright::{
    Anchor, Bindings, DataFlow, Inputs, Session, Target, Weights, ndarray::array, onnx,
};

/// Clears the screen in two ways, forges a line, and reverses the rest.
const NAME: &str = "é\x1b[2J\u{9b}2J\x7f\r\nforged\u{202e}";
const SHOWN: &str = r"é\u001b[2J\u009b2J\u007f\r\nforged\u202e";

#[track_caller]
fn is_harmless(text: &str) {
    let has_control = text.contains(['\x1b', '\u{9b}', '\x7f', '\r', '\u{202e}']);
    assert!(!has_control && !text.contains("\nforged"), "{text:?}");
}

#[track_caller]
fn shows(text: impl Display) {
    let text = text.to_string();
    is_harmless(&text);
    assert!(text.contains(SHOWN), "{text}");
}

/// Each `@` in the parts stands for the name.
fn model(parts: &[&str]) -> Folder {
    let octal: String = NAME.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    let folder = Folder::with_model(&[&parts.concat().replace('@', &octal)]);
    folder.write("chip.toml", "format = 1\nbase = 'tiny'\nname = 'chip\u{202e}'");
    folder
}

/// `y@ = operator(x@, w@)`, for an `f32[n@, 3, 4]` and a weight of `len`.
fn binary(operator: &str, len: usize) -> Folder {
    let values = vec![1; len];
    let w = format!("initializer {{ name: 'w@' data_type: 1 dims: {len} float_data: {values:?} }}");
    model(&[&input("x@", F32, &["n@", "3", "4"]), &w, &output("y@", operator, &["x@", "w@"])])
}

/// Both streams as a terminal gets them, but for the program's own colours.
fn printed(folder: &Folder, call: &str) -> String {
    let mut command = folder.command("");
    command.args(call.split(' ').map(|word| word.replace('@', NAME))).env("CLICOLOR_FORCE", "1");
    let output = command.env_remove("NO_COLOR").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let colours = ["0", "1", "31", "32", "33", "36"];
    colours.iter().fold(text, |text, code| text.replace(&format!("\x1b[{code}m"), ""))
}

#[test]
fn the_command_line_spells_out_control_characters() {
    let folder = binary("Add", 4);
    for call in [
        "check model.txtpb",
        "check model.txtpb --dim m@=1",
        "check model.txtpb --dim m@=1 --dim m@=1",
        "check model.txtpb --dim m=@",
        "check model.txtpb @",
        "check @.onnx",
        "run model.txtpb",
        "run model.txtpb --input x@=f32.npy",
        "run model.txtpb --input x@=f64.npy",
        "run model.txtpb --input x@=@.npy",
        "run model.txtpb --target @",
        "run model.txtpb --target @.toml",
        "profile model.txtpb",
        "profile model.txtpb --dim n@=2 --target chip.toml",
        "profile model.txtpb --dim n@=2000000 --target chip.toml",
        "profile model.txtpb --dim n@=200000000000",
        "profile model.txtpb --dim n@=2 --dot @/graph.dot",
    ] {
        shows(printed(&folder, call));
    }
    is_harmless(&printed(&folder, "profile model.txtpb --dim n@=2 --target host"));
    let external = "initializer { name: '@' data_type: 1 data_location: 1 \
                    external_data { key: 'location' value: '@' } }";
    for folder in [
        binary("Add", 5),
        binary("@", 4),
        model(&[&output("y", "Neg", &["@"])]),
        model(&[external]),
    ] {
        shows(printed(&folder, "check model.txtpb"));
    }
}

#[test]
fn data_keeps_its_names_and_has_no_control_character() {
    let folder = binary("Add", 4);
    let call =
        "profile model.txtpb --dim n@=2 --target chip.toml --json --html h --trace t --dot d";
    let json = printed(&folder, call);
    for text in [&json, &folder.text("h"), &folder.text("t"), &folder.text("d")] {
        is_harmless(text);
    }
    let report: Value = serde_json::from_str(&json).unwrap();
    assert!(report["ops"].as_array().unwrap().iter().any(|op| op["node"] == format!("y{NAME}")));
    assert!(serde_json::from_str::<Value>(&folder.text("t")).is_ok());
    assert!(folder.text("d").contains(&SHOWN.replace('\\', r"\\")));

    let toml = printed(&folder, "targets chip.toml");
    is_harmless(&toml);
    assert_eq!(Target::from_toml(&toml).unwrap().name(), "chip\u{202e}");

    printed(&folder, "run model.txtpb --input x@=f32.npy --out out");
    assert_eq!(folder.list("out"), ["output_0.npy"]);
}

#[test]
fn the_library_spells_out_control_characters() {
    let graph_of = |folder: Folder| onnx::Model::open(folder.path("model.txtpb"))?.graph();
    let (graph, symbol) = (graph_of(binary("Add", 4)).unwrap(), format!("n{NAME}"));
    assert_eq!(graph.symbols(), [&symbol]);
    let target = Target::open(model(&[]).path("chip.toml")).unwrap();
    let setup = Session::builder(&graph).target(target).bind(&symbol, 2);
    let mut session = setup.clone().build().unwrap();
    let flow = |name: &str, anchor| DataFlow::new(2, [(name.to_owned(), anchor)]);

    shows(&graph);
    shows(session.program());
    shows(session.report());
    shows(graph.check(&Bindings::new()).unwrap_err());
    shows(setup.clone().bind(&symbol, 2_000_000).build().unwrap_err());
    shows(setup.clone().parameter(NAME, array![1.0_f32]).build().unwrap_err());
    shows(
        setup
            .clone()
            .data_flow(flow(&format!("{NAME}.grad"), Anchor::All).unwrap())
            .build()
            .unwrap_err(),
    );
    shows(session.run(Inputs::new()).unwrap_err());
    shows(session.parameter(NAME).unwrap_err());
    shows(session.save(format!("{NAME}/absent")).unwrap_err());
    shows(flow(NAME, Anchor::EveryN(0)).unwrap_err());
    shows(NAME.parse::<Anchor>().unwrap_err());
    shows(Target::from_toml(&format!("format = 1\n\"{SHOWN}\" = 1")).unwrap_err());
    shows(graph_of(binary("@", 4)).unwrap_err());
    shows(onnx::export(&graph, |_| Some(1.0_f32.into())).unwrap_err());
    shows(onnx::export(&graph_of(binary("Add", 5)).unwrap(), |_| None).unwrap_err());

    let (folder, header) = (Folder::new(), format!(r#"{{"{SHOWN}": 1}}"#));
    folder.write("w", [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat());
    shows(Weights::open(folder.path("w")).unwrap_err());
}
