//! A scratch folder, models to put in it, and a way to call the program there.

use std::{fmt::Debug, fs, path::PathBuf, process::Command};
use tempfile::TempDir;

/// ONNX's codes for element types.
pub const F32: u8 = 1;
pub const U8: u8 = 2;
pub const I64: u8 = 7;
pub const BOOL: u8 = 9;
pub const F16: u8 = 10;
pub const BF16: u8 = 16;

pub struct Folder(TempDir);

pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    /// With the files of `arrays/`, which `numpy.save` wrote. Those named `f32*` and `f64` hold
    /// `arange(24).reshape(2, 3, 4)`.
    pub fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("my modèles ").tempdir().unwrap());
        for entry in fs::read_dir("tests/cli/arrays").unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
        }
        folder
    }

    /// With the model as `model.txtpb`.
    pub fn with_model(parts: &[&str]) -> Self {
        let folder = Self::new();
        let graph = parts.join("\n");
        folder
            .write("model.txtpb", format!("opset_import {{ version: 21 }}\ngraph {{\n{graph}\n}}"));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = program();
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env_remove("CLICOLOR_FORCE");
        command
    }

    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str) -> Outcome {
        outcome(&mut self.command(arguments), code)
    }

    /// Runs a line of `sh`, in which `tilewright` is the program.
    #[cfg(unix)]
    #[track_caller]
    pub fn shell(&self, code: i32, line: &str) -> Outcome {
        let script = format!(r#"tilewright() {{ "$0" "$@"; }}; {line}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_tilewright")]).current_dir(self.0.path());
        outcome(&mut shell, code)
    }

    /// The names in one of its folders, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = self.path(name).read_dir().unwrap().map(Result::unwrap);
        let mut names = Vec::from_iter(entries.map(|it| it.file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// Gives the standard output.
    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> String {
        self.exits(0, arguments).stdout
    }

    #[track_caller]
    pub fn fails(&self, code: i32, arguments: &str, message: &str) {
        let Outcome { stdout, stderr } = self.exits(code, arguments);
        assert!(stdout.is_empty() && stderr.contains(message), "{arguments}\n{stdout}\n{stderr}");
    }
}

#[track_caller]
fn outcome(command: &mut Command, code: i32) -> Outcome {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{stdout}\n{stderr}");
    Outcome { stdout, stderr }
}

/// On Linux it has 4 GiB of address space, and a fixed number of threads to take their share.
fn program() -> Command {
    let path = env!("CARGO_BIN_EXE_tilewright");
    if !cfg!(target_os = "linux") {
        return Command::new(path);
    }
    let mut shell = Command::new("sh");
    shell
        .args(["-c", r#"ulimit -v 4194304 && exec "$0" "$@""#, path])
        .env("RAYON_NUM_THREADS", "2");
    shell
}

/// Each of `dims` is a number or a symbol.
pub fn input(name: &str, dtype: u8, dims: &[&str]) -> String {
    let dims = dims.iter().map(|dim| match dim.parse::<usize>() {
        Ok(len) => format!("dim {{ dim_value: {len} }}"),
        Err(_) => format!("dim {{ dim_param: {dim:?} }}"),
    });
    let shape = dims.collect::<Vec<_>>().join(" ");
    format!(
        "input {{ name: {name:?} type {{ tensor_type {{ elem_type: {dtype} shape {{ {shape} }} }} }} }}"
    )
}

/// Repeats the name of a field before each of its values.
fn repeated<T: Debug>(field: &str, values: &[T]) -> String {
    values.iter().map(|value| format!("{field}: {value:?} ")).collect()
}

pub fn ints(name: &str, values: &[i64]) -> String {
    let (len, data) = (values.len(), repeated("int64_data", values));
    format!("initializer {{ name: {name:?} data_type: 7 dims: {len} {data} }} ")
}

/// A node from `"y z = Op a _ b"`, where `_` is left out, and attributes such as `"'axis' i: 1"`.
pub fn node(line: &str, attributes: &[&str]) -> String {
    let words: Vec<&str> =
        line.split(' ').map(|word| if word == "_" { "" } else { word }).collect();
    let (outputs, call) = words.split_at(words.iter().position(|&word| word == "=").unwrap());
    let (operator, inputs) = (call[1], repeated("input", &call[2..]));
    let outputs = repeated("output", outputs);
    let attributes: String =
        attributes.iter().map(|it| format!("attribute {{ name: {it} }}")).collect();
    format!("node {{ op_type: {operator:?} {inputs} {outputs} {attributes} }}\n")
}

/// The value of an attribute. The names of its inputs and outputs are separated by spaces.
pub fn subgraph(inputs: &str, parts: &str, outputs: &str) -> String {
    let list = |kind: &str, names: &str| -> String {
        names.split_whitespace().map(|name| format!("{kind} {{ name: {name:?} }}")).collect()
    };
    format!("g {{ {} {parts} {} }}", list("input", inputs), list("output", outputs))
}

/// A node whose result is an output of the model.
pub fn output(name: &str, operator: &str, inputs: &[&str]) -> String {
    let node = format!("name: {name:?} op_type: {operator:?} input: {inputs:?} output: {name:?}");
    format!("node {{ {node} }} output {{ name: {name:?} }}")
}

/// `y = x + x`, for an `f32[n, 3, 4]`.
pub fn doubling() -> Folder {
    Folder::with_model(&[&input("x", F32, &["n", "3", "4"]), &output("y", "Add", &["x", "x"])])
}

/// `y = reshape(x, to)`, where `to` is an input.
pub fn reshaping() -> Folder {
    let (x, to) = (input("x", F32, &["2", "3", "4"]), input("to", I64, &["2"]));
    Folder::with_model(&[&x, &to, &output("y", "Reshape", &["x", "to"])])
}
