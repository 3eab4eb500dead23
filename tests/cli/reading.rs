//! When a model's files are read, and what happens if they change.

use crate::harness::{Folder, output};
use std::{fs, path::PathBuf};
use tilewright::{Builder, Error, Graph, HostTensor, Inputs, Session, Target, onnx};

/// The elements of a weight that is too large to be read along with something else.
const LEN: usize = 1 << 16;

fn filled(len: usize, value: f32) -> HostTensor {
    HostTensor::from_vec([len], vec![value; len]).unwrap()
}

fn external(name: &str, dtype: &str, dims: &[usize]) -> String {
    format!(
        "initializer {{ name: '{name}' data_type: {dtype} dims: {dims:?} data_location: EXTERNAL \
         external_data {{ key: 'location' value: '{name}.bin' }} }}"
    )
}

/// A model of `y = -w`, where `w` is all 1.
struct Stored {
    _folder: Folder,
    model: PathBuf,
    /// The file that holds `w`.
    data: PathBuf,
    /// What that file would hold if `w` were all 2.
    other: Vec<u8>,
}

fn inline_and_external(len: usize) -> [Stored; 2] {
    let g = Builder::new();
    g.output("y", -g.parameter::<f32>("w", [len]));
    let graph = g.finish();
    let exported = |value| onnx::export(&graph, |_| Some(filled(len, value))).unwrap();
    let apart = |value| filled(len, value).as_bytes().to_vec();
    let cases = [
        ("model.onnx", "model.onnx", [1.0, 2.0].map(exported)),
        ("model.txtpb", "w.bin", [1.0, 2.0].map(apart)),
    ];
    cases.map(|(model, data, [first, other])| {
        let parts = [external("w", "FLOAT", &[len]), output("y", "Neg", &["w"])];
        let folder = Folder::with_model(&[&parts.concat()]);
        folder.write(data, first);
        Stored { model: folder.path(model), data: folder.path(data), other, _folder: folder }
    })
}

const CHANGES: [fn(&Stored); 3] = [
    |stored| fs::write(&stored.data, &stored.other).unwrap(),
    // As `cp -p` does.
    |stored| {
        let time = stored.data.metadata().unwrap().modified().unwrap();
        fs::write(&stored.data, &stored.other).unwrap();
        fs::File::options().write(true).open(&stored.data).unwrap().set_modified(time).unwrap();
    },
    |stored| fs::write(&stored.data, "").unwrap(),
];

fn build(graph: &Graph) -> Result<Session, Error> {
    Session::builder(graph).target(Target::host()).build()
}

fn result(session: &mut Session) -> HostTensor {
    session.run(Inputs::new()).unwrap()[0].clone()
}

#[test]
fn a_session_owns_its_numbers() {
    for change in CHANGES {
        for stored in inline_and_external(LEN) {
            let graph = onnx::Model::open(&stored.model).unwrap().graph().unwrap();
            let mut sessions =
                [build(&graph), Session::builder(&graph).build()].map(Result::unwrap);
            change(&stored);
            for session in &mut sessions {
                assert_eq!(result(session), filled(LEN, -1.0));
                assert_eq!(session.parameter("w").unwrap(), filled(LEN, 1.0));
            }
        }
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_changes_before_it_is_read_is_an_error() {
    for change in CHANGES {
        for stored in inline_and_external(LEN) {
            let graph = onnx::Model::open(&stored.model).unwrap().graph().unwrap();
            change(&stored);
            let is_data = |path: &PathBuf| path.file_name() == stored.data.file_name();
            assert!(
                matches!(build(&graph), Err(Error::FileChanged { path, .. }) if is_data(&path))
            );
            let exported = onnx::export(&graph, |_| None);
            assert!(
                matches!(exported, Err(onnx::Error::FileChanged { path, .. }) if is_data(&path))
            );

            // Neither needs the file.
            Session::builder(&graph).profile().unwrap();
            let given = Session::builder(&graph).parameter("w", filled(LEN, 3.0));
            assert_eq!(result(&mut given.build().unwrap()), filled(LEN, -3.0));
        }
    }
}

#[test]
fn a_constant_is_not_folded_from_a_file_that_changed() {
    for change in CHANGES {
        for stored in inline_and_external(1) {
            let model = onnx::Model::open(&stored.model).unwrap();
            change(&stored);
            match model.graph() {
                Ok(graph) => assert_eq!(result(&mut build(&graph).unwrap()), filled(1, -1.0)),
                Err(error) => assert!(matches!(error, onnx::Error::FileChanged { .. })),
            }
        }
    }
}

#[test]
fn a_file_may_be_replaced_by_renaming_or_removed() {
    for stored in inline_and_external(LEN) {
        let graph = onnx::Model::open(&stored.model).unwrap().graph().unwrap();
        onnx::export_to_file(&stored.data, &graph, |_| Some(filled(LEN, 2.0))).unwrap();
        drop(stored);
        assert_eq!(result(&mut build(&graph).unwrap()), filled(LEN, -1.0));
    }
}

#[test]
fn a_tensor_that_was_read_owns_its_numbers() {
    let (folder, proto) =
        (Folder::new(), b"\x08\x80\x80\x04\x10\x01\x6a\x11\x0a\x08location\x12\x05w.bin\x70\x01");
    folder.write("w.pb", proto);
    folder.write("w.bin", filled(LEN, 1.0).as_bytes());
    let tensor = onnx::read_tensor(folder.path("w.pb")).unwrap();
    folder.write("w.bin", filled(LEN, 2.0).as_bytes());
    assert_eq!(tensor, filled(LEN, 1.0));
}

/// The weight has 8 GiB, in a file with a hole, and the program has 4 GiB of address space.
#[cfg(target_os = "linux")]
#[test]
fn only_a_run_that_fits_reads_the_weights() {
    const BYTES: u64 = 8 << 30;
    let varint =
        |n: u64| [0, 7, 14, 21, 28].map(|at| (n >> at) as u8 & 0x7f | u8::from(at < 28) << 7);
    // The start of a field that ends with the weight's data.
    let open =
        |key: u8, head: &[u8]| [&[key][..], &varint(head.len() as u64 + BYTES), head].concat();
    let tensor = [&b"\x42\x01w\x10\x01\x08"[..], &varint(BYTES / 4), &open(0x4a, b"")].concat();
    let graph =
        [&b"\x0a\x0b\x0a\x01w\x12\x01y\x22\x03Neg\x62\x03\x0a\x01y"[..], &open(0x2a, &tensor)];
    let model = [&b"\x42\x02\x10\x15"[..], &open(0x3a, &graph.concat())].concat();

    let parts = [external("w", "FLOAT", &[BYTES as usize / 4]), output("y", "Neg", &["w"])];
    let folder = Folder::with_model(&[&parts.concat()]);
    for (name, head) in [("model.onnx", &model[..]), ("w.bin", b"")] {
        folder.write(name, head);
        let file = fs::File::options().write(true).open(folder.path(name)).unwrap();
        file.set_len(head.len() as u64 + BYTES).unwrap();
    }
    for name in ["model.onnx", "model.txtpb"] {
        assert!(folder.succeeds(&format!("check {name}")).contains("y: f32[2147483648]"));
        assert!(folder.succeeds(&format!("profile {name} --target host")).contains("8.0 GiB"));
        folder.fails(1, &format!("run {name}"), "does not fit");
    }
}

/// PyTorch writes one file for each weight of a large model.
#[cfg(unix)]
#[test]
fn a_model_may_have_more_files_than_can_be_open() {
    let names = Vec::from_iter((0..300).map(|n| format!("w{n}")));
    let weights: String = names.iter().map(|name| external(name, "FLOAT", &[2])).collect();
    let sum = output("y", "Sum", &Vec::from_iter(names.iter().map(String::as_str)));
    let folder = Folder::with_model(&[&weights, &sum]);
    let mut data = filled(LEN / 2, 0.0).as_bytes().to_vec();
    data[..8].copy_from_slice(filled(2, 1.0).as_bytes());
    names.iter().for_each(|name| folder.write(&format!("{name}.bin"), &data));
    let summary = folder.shell(0, "ulimit -n 256; tilewright run model.txtpb --target host").stdout;
    assert!(summary.ends_with("[300.0, 300.0]\n"), "{summary}");
}
