//! Compiles each case and compares the compiler's words with the `.stderr` file beside it.
//! `TRYBUILD=overwrite` rewrites those files.

use std::{
    fs,
    path::{Path, PathBuf},
};
use trybuild::TestCases;

/// With no `pass` case among them, trybuild runs `cargo check`.
#[test]
fn mistakes_that_cargo_check_finds() {
    let cases = TestCases::new();
    cases.compile_fail("planted/*.rs");
    cases.compile_fail("check/*.rs");
    cases.compile_fail("typed/check/*.rs");
}

#[test]
fn mistakes_that_cargo_build_finds_and_models_that_are_right() {
    let cases = TestCases::new();
    cases.pass("pass/*.rs");
    cases.pass("typed/pass/*.rs");
    cases.compile_fail("typed/build/*.rs");
}

fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    wanted.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn each_planted_mistake_gives_one_short_error_in_the_users_file() {
    let errors = files("planted", "stderr");
    assert_eq!(errors.len(), files("planted", "rs").len());
    for (path, text) in errors {
        let count = |start| text.lines().filter(|line| line.starts_with(start)).count();
        assert_eq!((count("error"), count("warning"), count("note")), (1, 0, 0), "{path:?}");
        assert!(text.lines().count() <= 15, "{path:?} is too long");
        let place = text.lines().find(|line| line.trim_start().starts_with("-->")).unwrap();
        assert!(place.contains("--> planted/"), "{path:?} points elsewhere");
    }
}

/// The string that follows each `marker` in `source`, without its line continuations.
fn strings_after<'a>(source: &'a str, marker: &'a str) -> impl Iterator<Item = String> {
    source.split(marker).skip(1).filter_map(|rest| {
        let literal = rest.trim_start().strip_prefix('"')?.split('"').next()?;
        Some(literal.split("\\\n").map(str::trim_start).collect())
    })
}

#[test]
fn every_message_of_a_rule_has_a_case() {
    let shown: Vec<_> =
        ["planted", "check"].iter().flat_map(|suite| files(suite, "stderr")).collect();
    let is_shown = |template: &String| {
        let words: Vec<&str> = template.split("{}").flat_map(|part| part.split("[]")).collect();
        let mut lines = shown.iter().flat_map(|(_, text)| text.lines());
        lines.any(|line| {
            words.iter().try_fold(line, |rest, word| Some(rest.split_once(word)?.1)).is_some()
        })
    };
    let folders = ["../dsl/ir/src/rules", "../dsl/src/language", "../dsl/src/replay"];
    let sources = folders.map(|folder| files(folder, "rs")).concat();
    let templates: Vec<String> = (sources.iter())
        .flat_map(|(_, source)| {
            strings_after(source, "refute!(").chain(strings_after(source, "Fault::new("))
        })
        .collect();
    assert!(templates.len() > 40, "the search for messages is broken");
    let missing: Vec<_> = templates.iter().filter(|template| !is_shown(template)).collect();
    assert!(missing.is_empty(), "no case shows {missing:#?}");
}
