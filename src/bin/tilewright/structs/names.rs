//! Rust names for keys, which may be any text.

use std::collections::HashMap;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

/// What a struct must not hide: the likely names of Rust's prelude and all of tilewright's.
const TYPES: &str = "Box Clone Copy Debug Default Drop Eq Err Extend Fn From Into Iterator None Ok \
    Option Ord Result Self Send Sized Some String Sync Vec AdamW Anchor Bindings Bits Builder \
    DataFlow Element Float Graph Inputs Integer Numeric Session Sgd Split Store Target Tensor Weights";

/// The names that one scope has, each with the last number that was added to it.
pub struct Scope(HashMap<String, usize>);

impl Scope {
    pub fn of_fields() -> Self {
        Self(HashMap::new())
    }

    pub fn of_structs() -> Self {
        Self(TYPES.split(' ').map(|name| (name.into(), 1)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `wanted`, with a number if it is taken.
    pub fn add(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.has(&name) {
            let number = self.0.entry(wanted.into()).or_default();
            *number += 1;
            name = format!("{wanted}{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

/// In lower case. A capital after a small letter starts a word.
fn words(key: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in key.chars().take(64) {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    let mut words: Vec<String> = spaced.split_whitespace().map(Into::into).collect();
    if !words.first().is_some_and(|word| word.starts_with(char::is_alphabetic)) {
        words.insert(0, "item".into());
    }
    words
}

pub fn snake_case(key: &str) -> String {
    let name = words(key).join("_");
    if KEYWORDS.split(' ').any(|keyword| keyword == name) { name + "_" } else { name }
}

pub fn camel_case(key: &str) -> String {
    words(key).iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
