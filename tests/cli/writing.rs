//! What writing does to the files that are there. Checkpoints and exports are written the same way.

use crate::harness::{F32, Folder, doubling, input, ints, node, output};
use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
};

const PROFILE: &str = "profile model.txtpb --dim n=2";
const RUN: &str = "run model.txtpb --input x=f32.npy";

fn set_mode(folder: &Folder, name: &str, mode: u32) {
    fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
}

/// With a small output and then one of 96 KB, and with `old` in these files of `out`.
fn with_old_outputs(names: &[&str]) -> Folder {
    let (x, shape) = (input("x", F32, &["2", "3", "4"]), ints("s", &[1000, 2, 3, 4]));
    let (small, large) = (output("y", "Neg", &["x"]), output("z", "Expand", &["x", "s"]));
    let folder = Folder::with_model(&[&x, &shape, &small, &large]);
    fs::create_dir(folder.path("out")).unwrap();
    names.iter().for_each(|name| folder.write(&format!("out/{name}"), "old"));
    folder
}

#[track_caller]
fn has_only_old(folder: &Folder, names: &[&str]) {
    assert_eq!(folder.list("out"), names);
    names.iter().for_each(|name| assert_eq!(folder.read(&format!("out/{name}")), b"old"));
}

#[test]
fn a_read_only_file_is_neither_replaced_nor_removed() {
    let names = ["output_0.npy", "output_1.npy", "output_2.npy"];
    for name in names {
        let folder = with_old_outputs(&names);
        set_mode(&folder, &format!("out/{name}"), 0o444);
        folder.fails(1, &format!("{RUN} --out out"), &format!("out/{name}: it is read-only"));
        folder.fails(1, &format!("profile model.txtpb --dot out/{name}"), "it is read-only");
        has_only_old(&folder, &names);
    }
}

#[test]
fn a_file_keeps_its_owner_group_and_mode() {
    let folder = doubling();
    folder.write("graph.dot", "old");
    // Only root can give a file away. For others it stays their own.
    _ = chown(folder.path("graph.dot"), Some(1234), Some(5678));
    set_mode(&folder, "graph.dot", 0o646);
    let access = |name| folder.path(name).metadata().map(|it| (it.uid(), it.gid(), it.mode()));
    let before = access("graph.dot").unwrap();
    folder.succeeds(&format!("{PROFILE} --dot graph.dot --html new.html"));
    assert!(folder.text("graph.dot").starts_with("digraph"));
    assert_eq!(access("graph.dot").unwrap(), before);
    assert_eq!(access("new.html").unwrap(), access("model.txtpb").unwrap());
}

#[test]
fn a_name_may_be_as_long_as_the_system_allows() {
    let folder = doubling();
    for name in [249, 255].map(|len| "n".repeat(len)) {
        folder.succeeds(&format!("{PROFILE} --dot {name}"));
        assert!(folder.text(&name).starts_with("digraph"));
    }
}

#[test]
fn the_next_write_clears_away_what_a_killed_one_left() {
    let folder = with_old_outputs(&["output_1.npy"]);
    // The system kills a program that writes past the limit.
    let killed = format!("ulimit -c 0; ulimit -f 8; tilewright {RUN} --out out; kill -l $?");
    assert_eq!(folder.shell(0, &killed).stdout, "XFSZ\n");
    assert_eq!(folder.text("out/output_1.npy"), "old");
    folder.succeeds("profile model.txtpb --dot out/other.dot");
    assert_eq!(folder.list("out"), ["other.dot", "output_1.npy"]);
}

#[test]
fn an_open_stream_is_added_to() {
    let folder = doubling();
    let table = folder.succeeds(&format!("{PROFILE} --dot graph.dot"));
    let dot = folder.text("graph.dot");
    symlink("/dev/stdout", folder.path("link")).unwrap();
    let cases = [
        ("/dev/stdout >> log", format!("old\n{dot}{table}")),
        ("/dev/stdout > log", format!("{dot}{table}")),
        ("/dev/stdout --html /dev/null --trace /dev/null | cat > log", format!("{dot}{table}")),
        ("link >> log", format!("old\n{dot}{table}")),
        ("/dev/stderr 2>> log", format!("old\n{dot}")),
        ("/dev/fd/7 7>> log", format!("old\n{dot}")),
        ("/dev/fd/7 > log 7>&1", format!("{dot}{table}")),
        #[cfg(target_os = "linux")]
        ("/proc/self/fd/7 7>> log", format!("old\n{dot}")),
    ];
    for (rest, expected) in cases {
        folder.write("log", "old\n");
        folder.shell(0, &format!("tilewright {PROFILE} --dot {rest}"));
        assert_eq!(folder.text("log"), expected, "{rest}");
    }
    folder.write("log", "old\n");
    folder.shell(1, &format!("tilewright {PROFILE} --dot /dev/stdin < log"));
    assert_eq!(folder.text("log"), "old\n");
}

#[test]
fn an_input_is_never_an_output() {
    let external = |name: &str, dtype: &str| {
        format!(
            "initializer {{ name: '{name}' data_type: {dtype} dims: 4 data_location: EXTERNAL \
             external_data {{ key: 'location' value: '{name}.bin' }} }}"
        )
    };
    let (x, y) = (input("x", F32, &["2", "3", "4"]), output("y", "Add", &["x", "w"]));
    let folder = Folder::with_model(&[&x, &external("w", "FLOAT"), &external("u", "INT4"), &y]);
    ["w.bin", "u.bin"].iter().for_each(|name| folder.write(name, [0; 16]));
    folder.write("chip.toml", "format = 1");
    let options = "model.txtpb --target chip.toml --input x=f32.npy";
    for name in ["model.txtpb", "w.bin", "u.bin", "chip.toml", "f32.npy"] {
        let before = folder.read(name);
        fs::create_dir(folder.path("out")).unwrap();
        symlink(folder.path(name), folder.path("out/output_0.npy")).unwrap();
        fs::hard_link(folder.path(name), folder.path("out/hard")).unwrap();
        for spelling in [name, &format!("out/../{name}"), "out/output_0.npy", "out/hard"] {
            let call = format!("profile {options} --html new.html --dot {spelling}");
            folder.fails(2, &call, "which this command reads");
        }
        folder.fails(2, &format!("run {options} --out out"), "which this command reads");
        folder.shell(2, &format!("tilewright profile {options} --dot /dev/stdout >> {name}"));
        assert!(folder.read(name) == before && !folder.path("new.html").exists());
        fs::remove_dir_all(folder.path("out")).unwrap();
    }

    folder.write("output_3.npy", folder.read("f32.npy"));
    folder.fails(2, "run model.txtpb --input x=output_3.npy --out .", "which this command reads");
    assert_eq!(folder.read("output_3.npy"), folder.read("f32.npy"));
}

#[test]
fn a_file_is_not_written_twice() {
    let folder = doubling();
    symlink("new", folder.path("link")).unwrap();
    folder.write("log", "old");
    let before = folder.list(".");
    for rest in ["new --dot ./new", "new --trace link", "log --dot log", "log >> log"] {
        let stderr = folder.shell(2, &format!("tilewright {PROFILE} --html {rest}")).stderr;
        assert!(stderr.contains("which this command also writes"), "{stderr}");
    }
    assert_eq!((folder.list("."), folder.text("log")), (before, "old".into()));
}

#[test]
fn only_the_outputs_of_an_earlier_run_are_removed() {
    let others = ["input_0.pb", "output_02.npy", "output_2.npy.bak", "output_2.txt", "output_x.pb"];
    let earlier = ["output_0.pb", "output_1.npy", "output_2.npy", "output_10.pb"];
    let folder = with_old_outputs(&[&others[..], &earlier].concat());
    folder.succeeds(&format!("{RUN} --out out"));
    let mut expected = [&others[..], &["output_0.npy", "output_1.npy"]].concat();
    expected.sort_unstable();
    assert_eq!(folder.list("out"), expected);
    assert!(folder.read("out/output_1.npy").len() > 96_000);
}

#[test]
fn a_write_that_fails_changes_no_file() {
    let names = ["output_0.npy", "output_0.pb", "output_1.npy", "output_2.npy"];
    let folder = with_old_outputs(&names);
    let reports = "profile model.txtpb --dot out/output_0.npy --html out/page.html";
    for call in [&format!("{RUN} --out out"), &format!("{RUN} --out out --format pb"), reports] {
        let outcome = folder.shell(1, &format!("trap '' XFSZ; ulimit -f 8; tilewright {call}"));
        assert!(outcome.stderr.contains("File too large"), "{}", outcome.stderr);
        has_only_old(&folder, &names);
    }
    folder.fails(1, "profile model.txtpb --html out/output_0.npy --dot absent/x", "absent/x");
    has_only_old(&folder, &names);
}

#[test]
fn a_model_may_have_more_outputs_than_files_can_be_open() {
    let copy = |n| node(&format!("y{n} = Neg x"), &[]) + &format!("output {{ name: 'y{n}' }}");
    let copies: String = (0..50).map(copy).collect();
    let folder = Folder::with_model(&[&input("x", F32, &["2", "3", "4"]), &copies]);
    folder.shell(0, &format!("ulimit -n 32; tilewright {RUN} --out out"));
    assert_eq!(folder.list("out").len(), 50);
}
