//! Arrays as numpy saves them.

use crate::harness::{BF16, BOOL, F16, F32, Folder, I64, U8, doubling, input, output};

#[test]
fn what_numpy_saves_comes_back_as_numpy_would_save_it() {
    let cube: &[&str] = &["2", "3", "4"];
    let cases: [(&str, u8, &[&str], &str); _] = [
        ("f32", F32, cube, "f32"),
        ("f32-fortran", F32, cube, "f32"),
        ("f32-big-endian", F32, cube, "f32"),
        ("f32-fortran-big-endian", F32, cube, "f32"),
        ("f32-version-2", F32, cube, "f32"),
        ("f32-version-3", F32, cube, "f32"),
        ("f16", F16, &["3"], "f16"),
        ("bool", BOOL, &["1", "2"], "bool"),
        ("i64-scalar", I64, &[], "i64-scalar"),
        ("u8-empty", U8, &["n", "3"], "u8-empty"),
    ];
    for (given, dtype, dims, expected) in cases {
        let folder =
            Folder::with_model(&[&input("x", dtype, dims), &output("y", "Identity", &["x"])]);
        folder.succeeds(&format!("run model.txtpb --input x={given}.npy --out out"));
        assert_eq!(
            folder.read("out/output_0.npy"),
            folder.read(&format!("{expected}.npy")),
            "{given}"
        );
    }
}

#[test]
fn a_header_may_spell_its_type_in_any_of_numpys_ways() {
    let folder = doubling();
    let (saved, call) = (folder.read("f32.npy"), "run model.txtpb --input x=f32.npy");
    let expected = folder.succeeds(call);
    for descr in ["<f", "=f4", "f4", "float32"] {
        let text =
            format!(r#"{{"shape": (2L, 3L, 4L), "fortran_order": False, "descr": "{descr}"}}"#);
        let start = [b"\x93NUMPY\x01\0", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()];
        folder.write("f32.npy", [&start.concat(), &saved[128..]].concat());
        assert_eq!(folder.succeeds(call), expected, "{descr}");
    }
}

#[test]
fn float64_for_f32_gets_the_way_to_convert_it() {
    let help = r#"np.save("f64.npy", np.load("f64.npy").astype("float32"))"#;
    doubling().fails(1, "run model.txtpb --input x=f64.npy", help);
}

#[test]
fn bf16_is_written_only_as_a_tensor_proto() {
    let cast = format!(
        r#"node {{ op_type: "Cast" input: "x" output: "y" attribute {{ name: "to" i: {BF16} }} }}
           output {{ name: "y" }}"#
    );
    let folder = Folder::with_model(&[&input("x", F16, &["3"]), &cast]);
    folder.fails(1, "run model.txtpb --input x=f16.npy --out out", "--format pb");
    folder.succeeds("run model.txtpb --input x=f16.npy --out out --format pb");
}

#[test]
fn a_damaged_file_is_refused_with_its_cause() {
    let folder = doubling();
    let good = folder.read("f32.npy");
    let headed = |descr: &str, order: &str, shape: &str| {
        let text = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}\n");
        [b"\x93NUMPY\x02\0", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
    };
    let cases = [
        (Vec::new(), "not a .npy file"),
        (b"1,2,3\n4,5,6\n".to_vec(), "not a .npy file"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
        (b"\x93NUMPY\x04\0".to_vec(), "version 4.0"),
        (b"\x93NUMPY\x01\x01".to_vec(), "version 1.1"),
        (headed("'<>f4'", "False", "(1,)"), "not `<>f4`"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), "header is damaged"),
        (good[..7].to_vec(), "header is damaged"),
        (good[..50].to_vec(), "header is damaged"),
        (good[..good.len() - 1].to_vec(), "needs 96 bytes of data, and it has 95"),
        ([&good[..], &good].concat(), "goes on after"),
        (folder.read("record.npy"), "not `[('a', '<f4')"),
        (headed("'|O'", "False", "(1,)"), "not `|O`"),
        (headed("'<c8'", "False", "(1,)"), "not `<c8`"),
        (headed("'<f4'", "Maybe", "(1,)"), "header is damaged"),
        (headed("'<f4'", "False", "(-1,)"), "header is damaged"),
        (headed("'<f4'", "False", &"(".repeat(60_000)), "header is damaged"),
        (headed("'<f4'", "False", &"(')',".repeat(12_000)), "header is damaged"),
        (headed("'<f4'", "False", &format!("{}1{}", "(".repeat(40), ")".repeat(40))), "is damaged"),
        (headed("'<f4'", "False", "(1000000000000, 3, 4)"), "cut short"),
        (headed("'<f4'", "False", "(9223372036854775807, 3, 4)"), "too large"),
        (headed("'<f4'", "True", "(0, 9223372036854775807, 4)"), "too large"),
    ];
    for (contents, cause) in cases {
        folder.write("bad.npy", contents);
        folder.fails(1, "run model.txtpb --input x=bad.npy", cause);
    }
}
