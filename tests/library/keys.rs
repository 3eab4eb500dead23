//! Which key each parameter takes, and what happens to those that do not match.

use crate::harness::{dims, floats, tensor};
use tilewright::{Error, MismatchKind, Session, SessionBuilder, Target, Weights};
use tilewright_ir::{Builder, DType, Init, ParameterOptions};

/// Each parameter has two elements. Its name says what else it has.
fn declaring(names: &[&str]) -> SessionBuilder {
    let builder = Builder::new();
    for name in names {
        let init = if name.contains("norm") { Init::Constant(1.0) } else { Init::Uniform(0.5) };
        let default = name.contains("default").then(|| tensor(DType::F32, &[2], || 7.0));
        let options =
            ParameterOptions { init, default: default.map(Into::into), ..Default::default() };
        builder.parameter(name, dtype_of(name), &dims(&[2]), options);
    }
    Session::builder(&builder.finish()).target(Target::host())
}

fn dtype_of(name: &str) -> DType {
    if name.contains("count") { DType::I64 } else { DType::F32 }
}

fn file(keys: &[&str], value: f64) -> Weights {
    let give = |setup: SessionBuilder, key: &&str| {
        setup.parameter(*key, tensor(dtype_of(key), &[2], || value))
    };
    keys.iter().fold(declaring(keys), give).build().unwrap().weights().unwrap()
}

fn first(session: &Session, name: &str) -> f64 {
    floats(&session.parameter(name).unwrap())[0]
}

#[track_caller]
fn refusal(setup: SessionBuilder) -> String {
    let error = setup.build().unwrap_err();
    assert!(matches!(error, Error::Weights(_)), "{error}");
    error.to_string().replace("the weights do not fit the graph:\n  ", "")
}

#[test]
fn weights_merge_and_the_later_key_wins() {
    let setup = declaring(&["a", "b", "c"]).weights(file(&["a", "b"], 1.0));
    let session = setup.weights(file(&["net.b", "net.c"], 2.0).with_prefix("net")).build().unwrap();
    assert_eq!(["a", "b", "c"].map(|name| first(&session, name)), [1.0, 2.0, 2.0]);
    assert!(session.unused_weights().is_empty());
}

#[test]
fn a_misspelt_key_is_refused_with_the_nearest_although_there_is_a_seed() {
    let setup = declaring(&["fc.weight", "fc.bias"]).seed(0);
    let weights = file(&["fc.bias", "fc.wieght", "pooler.weight"], 1.0).ignore("pooler");
    let expected = "`fc.weight`: expected f32[2], found nothing (the nearest key is `fc.wieght`; \
                    `builder.initialize(\"fc.weight\")` would take it from the seed)
  `fc.wieght`: the graph has no such name (`weights.ignore(\"fc.wieght\")` would allow that)";
    assert_eq!(refusal(setup.weights(weights)), expected);
}

#[test]
fn a_constant_init_needs_no_seed_but_does_not_hide_a_missing_key() {
    assert_eq!(first(&declaring(&["norm"]).build().unwrap(), "norm"), 1.0);
    let setup = declaring(&["a", "norm"]).weights(file(&["a"], 2.0));
    assert!(refusal(setup.clone().seed(0)).starts_with("`norm`: expected f32[2], found nothing"));
    assert_eq!(first(&setup.initialize("norm").build().unwrap(), "norm"), 1.0);
}

#[test]
fn initialized_parameters_come_from_the_seed_whatever_else_there_is() {
    let names = ["body", "head.0.new", "head.1.stored", "head.2.default"];
    let seeded = declaring(&names).initialize("head").seed(3).build().unwrap();
    let setup = declaring(&names).weights(file(&["body", "head.1.stored"], 2.0));
    for pattern in ["head", "head.*"] {
        let session = setup.clone().initialize(pattern).seed(3).build().unwrap();
        assert_eq!(first(&session, "body"), 2.0);
        for name in &names[1..] {
            assert!(first(&session, name).abs() <= 0.5);
            assert_eq!(first(&session, name), first(&seeded, name));
        }
        assert_eq!(session.unused_weights(), ["head.1.stored"]);
    }
    assert!(refusal(setup.clone().initialize("head")).contains("(give the session a seed)"));
    assert!(matches!(setup.initialize("hea").seed(3).build(), Err(Error::UnknownName { .. })));
}

#[test]
fn resuming_keeps_what_was_once_initialized() {
    let setup = declaring(&["body", "head"]).weights(file(&["body"], 1.0)).initialize("head");
    let resumed = setup.seed(0).resume(file(&["body", "head"], 2.0));
    let session = resumed.weights(file(&["body"], 3.0)).build().unwrap();
    assert_eq!([first(&session, "body"), first(&session, "head")], [3.0, 2.0]);
}

#[test]
fn a_key_that_is_left_over_is_refused_with_the_call_that_allows_it() {
    let setup = declaring(&["layers.0.weight", "layers.1.weight"]);
    let keys = ["layers.0.bias", "layers.0.weight", "layers.1.weight", "layers.2.weight"];
    let expected = "`layers.0.bias`: the graph has no such name \
                    (`weights.ignore(\"layers.0.bias\")` would allow that)
  `layers.2.weight`: the graph has no such name (`weights.ignore(\"layers.2\")` would allow that)";
    assert_eq!(refusal(setup.clone().weights(file(&keys, 1.0))), expected);
    assert_eq!(refusal(setup.clone().resume(file(&keys, 1.0))), expected);

    let partly = file(&keys, 1.0).ignore("layers.2").ignore("bias").ignore("layers.0.b");
    let Err(Error::Weights(found)) = setup.clone().weights(partly.clone()).build() else {
        panic!()
    };
    assert_eq!((found.len(), found[0].kind()), (1, MismatchKind::Unknown));
    let session = setup.weights(partly.ignore("layers.*.bias").ignore("layers.1")).build().unwrap();
    assert_eq!(session.unused_weights(), ["layers.0.bias", "layers.2.weight"]);
    assert_eq!(first(&session, "layers.1.weight"), 1.0);
}

#[test]
fn keys_of_integers_and_outside_the_prefix_may_go_unused() {
    let weights = file(&["net.a", "net.count", "net.pooler", "other"], 1.0).with_prefix("net");
    assert!(refusal(declaring(&["a"]).weights(weights.clone())).starts_with("`net.pooler`"));
    for pooler in ["pooler", "net.pooler"] {
        let session = declaring(&["a"]).weights(weights.clone().ignore(pooler)).build().unwrap();
        assert_eq!(session.unused_weights(), ["net.count", "net.pooler", "other"]);
    }
}

#[test]
fn defaults_hide_neither_a_misspelt_key_nor_a_misspelt_prefix() {
    let setup = declaring(&["default", "other default"]);
    let session = setup.clone().weights(file(&["default"], 1.0)).build().unwrap();
    assert_eq!([first(&session, "default"), first(&session, "other default")], [1.0, 7.0]);
    assert!(refusal(setup.clone().weights(file(&["defualt"], 1.0))).starts_with("`defualt`"));
    let built = setup.weights(file(&["net.default"], 1.0).with_prefix("nte")).build();
    assert!(matches!(built, Err(Error::UnknownName { name, .. }) if name == "nte"));
}

/// `count` keys, with each number in place of the `#`.
fn numbered(pattern: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| pattern.replace('#', &number.to_string())).collect()
}

fn with_body(keys: &[String]) -> Vec<&str> {
    keys.iter().map(String::as_str).chain(["model.body"]).collect()
}

#[test]
fn keys_that_one_call_would_cover_share_a_line() {
    let keys = numbered("model.decoder.#.weight", 100);
    let (few, all) = (["model.body"], with_body(&keys));
    let expected = "`model.decoder.0.weight`: the graph has no such name \
                    (`weights.ignore(\"model.decoder\")` would allow that); the same for 99 more";
    assert_eq!(refusal(declaring(&few).weights(file(&all, 1.0))), expected);
    declaring(&few).weights(file(&all, 1.0).ignore("model.decoder")).build().unwrap();

    let setup = declaring(&all).weights(file(&few, 1.0)).seed(0);
    let expected = "`model.decoder.0.weight`: expected f32[2], found nothing \
                    (`builder.initialize(\"model.decoder\")` would take it from the seed); \
                    the same for 99 more";
    assert_eq!(refusal(setup.clone()), expected);
    let Err(Error::Weights(listed)) = setup.clone().build() else { panic!() };
    assert_eq!(listed.len(), 100);
    setup.initialize("model.decoder").build().unwrap();

    assert!(refusal(declaring(&all)).ends_with("or a seed); the same for 100 more"));
}

#[test]
fn a_mistake_in_every_layer_is_cut_short_and_hides_no_other_kind() {
    let [a, b, c] = ["#.a", "#.b", "#.c"].map(|pattern| numbered(pattern, 30));
    let (declared, stored) = ([&a[..], &b].concat(), [a, c].concat());
    let text = refusal(declaring(&with_body(&declared)).weights(file(&with_body(&stored), 1.0)));
    let counts = ["found nothing", "no such name"].map(|words| text.matches(words).count());
    assert_eq!((counts, text.lines().last()), ([10, 10], Some("  and 40 more")));
}

#[test]
fn a_layer_whose_weight_has_no_bias_beside_it_is_said_to_have_none() {
    let layer = |shape: &[usize], keys: &[&str]| {
        let builder = Builder::new();
        builder.parameter("k.weight", DType::F32, &dims(shape), Default::default());
        for key in keys {
            builder.parameter(key, DType::F32, &dims(&[2]), Default::default());
        }
        Session::builder(&builder.finish()).target(Target::host()).seed(0)
    };
    let refused = |shape: &[usize], other: &str| {
        let weights = layer(shape, &[other]).build().unwrap().weights().unwrap();
        refusal(layer(shape, &["k.bias"]).weights(weights.ignore("decoder")))
    };
    for (rank, advice) in [
        (1, "so declare its weight alone"),
        (2, "as in `nn::LinearNoBias`"),
        (3, "as in `nn::Conv1dNoBias`"),
        (4, "as in `nn::Conv2dNoBias`"),
    ] {
        let expected = format!(
            "`k.bias`: expected f32[2], found nothing (in the file this layer has no bias, {advice})"
        );
        assert_eq!(refused(&vec![2; rank], "decoder.k.bias"), expected);
    }
    assert!(refused(&[2], "k.beta").contains("the nearest key is `k.beta`"));
}

#[test]
fn a_forgotten_prefix_is_two_lines_even_for_a_large_checkpoint() {
    let [names, keys] = ["model.#", "net.model.#"].map(|pattern| numbered(pattern, 1000));
    let [names, keys] = [&names, &keys].map(|all| Vec::from_iter(all.iter().map(String::as_str)));
    let expected = "`model.0`: expected f32[2], found nothing \
                    (the file has it with the prefix \"net\"); the same for 999 more
  `net.model.0`: the graph has no such name \
                    (`weights.ignore(\"net\")` would allow that); the same for 999 more";
    assert_eq!(refusal(declaring(&names).weights(file(&keys, 1.0))), expected);
}
