//! Compiles each case and compares the compiler's words with the `.stderr` file beside it.
//! `TRYBUILD=overwrite` rewrites those files.

mod checkpoints;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
};
use trybuild::TestCases;

/// trybuild builds the library anew, with the workspace's profile. The cases need no speed, and
/// optimising takes over a minute, so a configuration above its project turns that off.
fn cases() -> TestCases {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tests/trybuild/.cargo");
        let unoptimised = ["backend", "kernels"]
            .map(|it| format!("profile.dev.package.tilewright-{it}.opt-level = 0\n"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("config.toml"), unoptimised.concat()).unwrap();
    });
    checkpoints::write();
    TestCases::new()
}

/// With no `pass` case among them, trybuild runs `cargo check`.
#[test]
fn mistakes_that_cargo_check_finds() {
    let cases = cases();
    cases.compile_fail("planted/*.rs");
    cases.compile_fail("check/*.rs");
    cases.compile_fail("typed/check/*.rs");
}

#[test]
fn mistakes_that_cargo_build_finds_and_models_that_are_right() {
    let cases = cases();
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

/// An optimiser that inlined an operator would take the user's line out of its error.
#[test]
fn each_mistake_that_cargo_build_finds_leads_to_the_users_line_even_when_optimised() {
    const CASE: &str = "typed/build/arithmetic.rs";
    let folder = env::current_exe().unwrap().with_file_name("");
    let libraries = fs::read_dir(&folder).unwrap().map(Result::unwrap).filter(|entry| {
        let name = entry.file_name().into_string().unwrap();
        name.starts_with("libtilewright-") && name.ends_with(".rlib")
    });
    let newest = libraries.max_by_key(|entry| entry.metadata().unwrap().modified().unwrap());
    let optimised = Command::new("rustc")
        .args([
            CASE,
            "-O",
            "--edition=2024",
            "--emit=obj",
            "--out-dir",
            env!("CARGO_TARGET_TMPDIR"),
        ])
        .arg(format!("-Ldependency={}", folder.display()))
        .arg(format!("--extern=tilewright={}", newest.unwrap().path().display()))
        .output();
    let optimised = String::from_utf8(optimised.unwrap().stderr).unwrap();
    let mistakes = fs::read_to_string(CASE).unwrap().matches("(&Builder::new());").count();
    for text in [optimised, fs::read_to_string(CASE.replace(".rs", ".stderr")).unwrap()] {
        let errors: Vec<&str> = text.split("error[E0080]").skip(1).collect();
        assert_eq!(errors.len(), mistakes, "{text}");
        for error in errors {
            let (before, note) = error.split_once("encountered while instantiating").expect(error);
            assert!(before.contains("your line is below"), "{error}");
            assert!(note.lines().nth(1).unwrap().contains(&format!("--> {CASE}:")), "{error}");
        }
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
