//! `check`, and what all commands share.

use crate::harness::{F32, Folder, doubling, input, output, reshaping};

#[test]
fn check_lists_inputs_and_outputs_with_their_dimensions_open_or_fixed() {
    let folder = doubling();
    let open = folder.exits(0, "check model.txtpb");
    assert_eq!(open.stdout, "inputs\n  x: f32[n, 3, 4]\noutputs\n  y: f32[n, 3, 4]\n");
    assert!(open.stderr.contains("--dim n=N"));
    let fixed = folder.exits(0, "check model.txtpb --dim n=5");
    assert!(fixed.stdout.ends_with("y: f32[5, 3, 4]\n") && fixed.stderr.is_empty());
    folder.fails(1, "check model.txtpb --dim m=5", "no dimension `m`");
}

#[test]
fn check_finds_mistakes_while_a_dimension_is_open() {
    let (x, w) = (input("x", F32, &["n", "3"]), input("w", F32, &["4", "5"]));
    let folder = Folder::with_model(&[&x, &w, &output("product", "MatMul", &["x", "w"])]);
    folder.fails(1, "check model.txtpb", "node `product`");
    assert!(reshaping().succeeds("check model.txtpb").ends_with("y: f32[_, _]\n"));
}

#[test]
fn a_text_model_reads_the_same_however_it_is_saved() {
    let folder = Folder::with_model(&[
        "# Côté gauche",
        &input("entrée", F32, &["2"]),
        &output("résultat", "Neg", &["entrée"]),
    ]);
    let text = folder.text("model.txtpb");
    for (mark, end) in [("", "\n"), ("", "\r"), ("\u{feff}", "\r\n")] {
        let saved = mark.to_owned() + &text.replace('\n', end);
        folder.write("Modèle.TXTPB", &saved);
        let listed = folder.succeeds("check Modèle.TXTPB");
        assert_eq!(listed, "inputs\n  entrée: f32[2]\noutputs\n  résultat: f32[2]\n");
        folder.write("Modèle.TXTPB", saved.replace("node", "nod"));
        folder.fails(1, "check Modèle.TXTPB", "line 5, column 1:");
    }
}

#[test]
fn a_wrong_call_exits_with_2() {
    let folder = doubling();
    let calls = [
        ("", "Usage"),
        ("train model.txtpb", "train"),
        ("run", "<MODEL>"),
        ("check model.txtpb --dim n", "NAME=N"),
        ("check model.txtpb --dim n=-1", "not a size"),
        ("check model.txtpb --dim n=1 --dim n=2", "`n` twice"),
        ("run model.txtpb --input f32.npy", "NAME=FILE"),
        ("run model.txtpb --input x=f32.npy --input x=f32.npy", "`x` twice"),
        ("run model.txtpb --repeat 0", "--repeat"),
        ("run model.txtpb --threads 0", "--threads"),
        ("run model.txtpb --format csv", "npy, pb"),
        ("run model.txtpb --input x=f32.npy --format pb", "--out <DIR>"),
        ("profile model.txtpb --partials f64", "f32, f16"),
        ("profile model.txtpb --target mk9", "mk1, mk2, bow, c600, wormhole, tiny, host"),
        ("targets mk9", "`mk9`"),
    ];
    for (call, message) in calls {
        folder.fails(2, call, message);
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let folder = doubling();
    let calls = [("targets mk2", 0), ("run model.txtpb --input x=f32.npy", 0), ("check absent", 1)];
    for (call, code) in calls {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.command(call);
        let status = command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(status.code(), Some(code), "{call}");
    }
}

#[test]
fn check_gives_the_shapes_that_only_validation_finds() {
    let halves = r#"node { op_type: "MaxPool" input: "x" output: "y"
        attribute { name: "kernel_shape" ints: 2 } attribute { name: "strides" ints: 2 } }"#;
    let declared = input("y", F32, &["1", "1", "half"]).replacen("input", "output", 1);
    let folder = Folder::with_model(&[&input("x", F32, &["1", "1", "n"]), halves, &declared]);
    assert!(folder.succeeds("check model.txtpb").ends_with("y: f32[1, 1, half]\n"));
    assert!(folder.succeeds("check model.txtpb --dim n=7").ends_with("y: f32[1, 1, 3]\n"));
}
