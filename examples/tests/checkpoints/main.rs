//! Each model validates, and declares what its checkpoint holds.

use std::collections::BTreeSet;
use tilewright::{Extent, TensorInfo, prelude::*};
use tilewright_examples::{gpt2, minilm, resnet, vit};

/// Asserts that the parameters are the lines of `header` that contain nothing of `unused`.
fn assert_declares(graph: &Graph, header: &str, unused: &[&str]) {
    let declared: BTreeSet<_> = graph.parameters().iter().map(ToString::to_string).collect();
    let is_used = |line: &&str| !unused.iter().any(|part| line.contains(part));
    let stored: BTreeSet<_> = header.lines().skip(1).filter(is_used).map(String::from).collect();
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&stored)), Vec::<&String>::new());
}

/// The number that PyTorch gives, which leaves out running statistics.
fn count_parameters(graph: &Graph) -> usize {
    let length = |extent: &Extent| match extent {
        Extent::Fixed(length) => *length,
        open => panic!("a parameter has the open dimension {open}"),
    };
    let size = |info: &TensorInfo| info.shape().iter().map(length).product::<usize>();
    graph.parameters().iter().filter(|info| !info.name().contains(".running_")).map(size).sum()
}

fn tokens(length: usize) -> Bindings {
    Bindings::new().bind("B", 2).bind("T", length)
}

#[test]
fn minilm_matches_its_checkpoint() {
    const POOLER: usize = 384 * 384 + 384;
    for graph in [minilm::embed::graph(), minilm::encode::graph()] {
        graph.check(&tokens(512)).unwrap();
        assert_declares(&graph, include_str!("minilm.txt"), &["pooler.", "position_ids"]);
        assert_eq!(count_parameters(&graph), 22_713_216 - POOLER);
    }
}

#[test]
fn distilgpt2_matches_its_checkpoint() {
    let longest = tokens(gpt2::POSITIONS);
    let cached = longest.clone().bind("Room", gpt2::POSITIONS);
    for (graph, sizes) in [(gpt2::logits::graph(), longest), (gpt2::next_token::graph(), cached)] {
        graph.check(&sizes).unwrap();
        assert_declares(&graph, include_str!("distilgpt2.txt"), &[".attn.bias"]);
        assert_eq!(count_parameters(&graph), 81_912_576);
    }
}

#[test]
fn the_resnets_match_their_checkpoints() {
    for (graph, header, count) in [
        (resnet::resnet18::graph(), include_str!("resnet18.txt"), 11_689_512),
        (resnet::resnet50::graph(), include_str!("resnet50.txt"), 25_557_032),
    ] {
        graph.check(&Bindings::new().bind("B", 2).bind("H", 224).bind("W", 288)).unwrap();
        assert_declares(&graph, header, &["num_batches_tracked"]);
        assert_eq!(count_parameters(&graph), count);
    }
}

/// `#[checkpoint]` has compared its names and shapes.
#[test]
fn the_vit_has_as_many_parameters_as_in_pytorch() {
    let graph = vit::classify::graph();
    graph.check(&Bindings::new().bind("B", 2)).unwrap();
    assert_eq!(count_parameters(&graph), 86_567_656);
}

#[test]
fn a_text_longer_than_the_table_of_positions_is_refused_at_the_models_line() {
    for (graph, length, file) in
        [(minilm::embed::graph(), 513, "minilm.rs:"), (gpt2::logits::graph(), 1025, "gpt2.rs:")]
    {
        let message = graph.check(&tokens(length)).unwrap_err().to_string();
        assert!(message.contains(file) && message.contains(&length.to_string()), "{message}");
    }
}
