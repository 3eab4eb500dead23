//! Very long models. Recursion over one would overflow the stack, and quadratic work would not end.

use crate::harness::{F32, Folder, input, ints, node};

const OPERATORS: usize = 100_000;

/// Runs a chain from `t0`, which is 0 to 23, in which `link` gives each node from its two ends.
fn last_of_chain(leaves: &str, target: &str, link: impl Fn(usize, &str, &str) -> String) -> String {
    let links = (0..OPERATORS).map(|at| link(at, &format!("t{at}"), &format!("t{}", at + 1)));
    let (x, y) = (input("t0", F32, &["2", "3", "4"]), format!("output {{ name: 't{OPERATORS}' }}"));
    let folder = Folder::with_model(&[&x, leaves, &links.collect::<String>(), &y]);
    let summary = folder.succeeds(&format!("run model.txtpb --input t0=f32.npy --target {target}"));
    summary.lines().nth(1).unwrap().trim().to_owned()
}

#[test]
fn a_chain_in_which_every_node_reads_the_input_runs() {
    let found = last_of_chain("", "mk2", |_, from, to| node(&format!("{to} = Add {from} t0"), &[]));
    assert!(found.starts_with("[0.0, 100001.0, 200002.0, "), "{found}");
}

#[test]
fn a_chain_of_views_and_copies_runs() {
    // Each pair transposes a 4 x 6 matrix, which takes the element at 6 * i mod 23 to i.
    let found = last_of_chain(&ints("shape", &[4, 6]), "host", |at, from, to| match at % 2 {
        0 => node(&format!("{to} = Reshape {from} shape"), &[]),
        _ => node(&format!("{to} = Transpose {from}"), &[]),
    });
    let second = (0..OPERATORS / 2).fold(1, |place, _| place * 6 % 23);
    assert!(found.starts_with(&format!("[0.0, {second}.0, ")), "{found}");
}
