//! The macros on wrong and outsize input, without a compiler.

mod fuzz;

use crate::limits::{MAX_CHAIN, MAX_NESTING};
use proc_macro2::TokenStream;
use quote::quote;

/// The least stack that rustc gives a macro.
const STACK_BYTES: usize = 8 << 20;

/// The expansion of `graph!(source)`, which must parse.
fn expansion(source: &str) -> String {
    let expand = || {
        let tokens: TokenStream = source.parse().unwrap();
        let expansion = super::graph(quote!(tilewright; #tokens));
        let text = expansion.to_string();
        // syn needs far more stack to read the longest expansions than it took to write them.
        if source.len() < MAX_CHAIN {
            syn::parse2::<syn::File>(expansion).unwrap();
        }
        text
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, expand).unwrap().join().unwrap()
    })
}

fn function(body: &str) -> String {
    format!("fn f<B>(mut x: Tensor![f32, B]) {{ {body} }}")
}

#[track_caller]
fn assert_refused(source: &str, message: &str) {
    let (text, start) = (expansion(source), &source[..source.len().min(120)]);
    assert_eq!(text.matches("compile_error").count(), 1, "{start}");
    assert!(text.contains(message), "{start} does not give: {message}");
}

#[track_caller]
fn assert_accepted(source: &str) {
    let text = expansion(source);
    assert_eq!(text.split_once("compile_error").map(|(_, error)| error), None);
}

/// Ways to nest an expression without brackets, as what is repeated before and after `x`.
const CHAINS: [(&str, &str); 12] = [
    ("- ", ""),
    ("& ", ""),
    ("x = ", ""),
    (".. ", ""),
    ("return ", ""),
    ("|a, b| ", ""),
    ("#[a] - ", ""),
    ("if true { x } else ", ""),
    ("", " + x"),
    ("", ".relu()"),
    ("", ".a"),
    ("", " as f32"),
];

#[test]
fn long_chains_are_refused_wherever_they_stand() {
    for (before, after) in CHAINS {
        let chain = format!("{}x{}", before.repeat(5000), after.repeat(5000));
        for source in [
            function(&format!("let _ = {chain};")),
            function(&format!("x.slice(s![{chain}]);")),
            format!("struct S {{ w: Tensor![f32, {chain}] }}"),
            format!("const N: usize = {chain};"),
        ] {
            assert_refused(&source, "tokens in a row");
        }
        let tokens: TokenStream = chain.parse().unwrap();
        assert!(super::slices(quote!(tilewright; #tokens)).to_string().contains("tokens in a row"));
    }
    for open in ["Option<", "S<A, ", "S<fn() -> A, "] {
        let source = format!("fn f(x: {}A{}) {{}}", open.repeat(5000), ">".repeat(5000));
        assert_refused(&source, "tokens in a row");
    }
}

#[test]
fn chains_just_below_the_limit_fit_the_stack() {
    for (before, after) in CHAINS {
        let link: TokenStream = format!("{before} {after}").parse().unwrap();
        let links = (MAX_CHAIN - 16) / link.into_iter().count();
        let body = format!("let _ = {}{{ x }}{};", before.repeat(links), after.repeat(links));
        assert!(!expansion(&function(&body)).contains("tokens in a row"), "{before}x{after}");
    }
}

#[test]
fn brackets_nest_up_to_the_limit_and_no_deeper() {
    for (open, close) in [("(", ")"), ("[", "]"), ("{", "}"), ("g(", ")")] {
        let nested = |depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
        assert_accepted(&function(&format!("let _ = {};", nested(MAX_NESTING - 1))));
        for depth in [MAX_NESTING, 20_000] {
            assert_refused(&function(&nested(depth)), "brackets nest more than 48 deep");
            assert_refused(&format!("fn f(x: {}) {{}}", nested(depth)), "brackets nest");
        }
    }
}

#[test]
fn a_function_whose_body_is_too_deep_keeps_its_signature() {
    assert!(expansion(&function(&"-".repeat(5000))).contains("__SIGNATURE"));
}

#[test]
fn what_is_long_but_flat_is_accepted() {
    assert_accepted(&format!("{}{}", "/// A line.\n".repeat(1000), function("")));
    assert_accepted(&function(&format!("let c = constant([{}]);", "-1.0, ".repeat(2000))));
    assert_accepted(&function(&"for _ in 0..2 { x += 1; } ".repeat(300)));
}

#[test]
fn values_that_double_with_each_statement_are_refused() {
    let many = "more than 1024 items, or nest more than 48 deep";
    assert_refused(&function(&"let x = (x, x);".repeat(64)), many);
    assert_refused(&function(&"let x = [x];".repeat(5000)), many);
    assert_refused(&function(&format!("{} hyper_map(g, x);", "let x = [x, x];".repeat(40))), many);

    let maps = format!("{}x{}", "hyper_map(|y| ".repeat(20), ", (x, x, x))".repeat(20));
    assert_refused(&function(&maps), "at most 1024 calls of closures and mapped leaves");
    let asserts = format!("{}{}", "assert!(0 < { ".repeat(22), "1 });".repeat(22));
    assert_refused(&function(&asserts), "out of the other `assert!`");
}

#[test]
fn a_cycle_of_any_length_is_one_error() {
    for len in [2, 300] {
        let next = |index| (index + 1) % len;
        let functions =
            (0..len).map(|i| format!("fn layer{i}(x: Tensor![f32]) {{ layer{}(x) }}", next(i)));
        assert_refused(&functions.collect::<String>(), "cannot call itself through `layer0`");
        let structs = (0..len).map(|i| format!("struct S{i} {{ a: [(S{},); 2] }}", next(i)));
        assert_refused(&structs.collect::<String>(), "cannot hold itself through `S0`");
    }
    assert_accepted(&format!("fn g(x: Tensor![f32]) {{ f(x); f(x); }} {}", function("")));
}

#[test]
fn a_keyword_is_no_name() {
    for source in [
        function("self(x);"),
        function("nn::Self(x);"),
        function("let _ = super { x };"),
        "fn f(x: Tensor![f32], p: super) {}".to_owned(),
        "struct S { _: Tensor![f32] }".to_owned(),
    ] {
        assert_refused(&source, "expected identifier");
    }
    assert_accepted("fn r#fn<r#type>(r#in: Tensor![f32, r#type]) { r#in * r#type; }");
}

#[test]
fn the_sides_of_assert_eq_are_whole_expressions() {
    let text = expansion(&function("assert_eq!(B < 2, B > 0 && B < 2);"));
    assert!(text.contains("`(B < 2) == (B > 0 && B < 2)` does not hold"));
    assert_accepted(&function("assert_ne!(.., B);"));
}

#[test]
fn documentation_shows_the_dimensions() {
    let lines = [
        "fn f<L, D, const N: usize, E: Float>(",
        "    x: Tensor![E, ..L, 2 * D, D],",
        "    p: [(nn::Linear<D, 4>, Block<{D + 1}, E>); N],",
        ") -> Tensor![E, ..L, _]",
    ];
    let text = expansion(&format!("/// Doc.\n{} {{ x }}", lines.concat()));
    for line in lines {
        assert!(text.contains(&format!("\" {line}\"")), "{line}");
    }
    assert!(
        expansion("/// Doc.\nstruct S<D, E: Float = f16> {}")
            .contains("struct S<D, E: Float = f16>")
    );
    assert!(!expansion(&function("")).contains("In `graph!`"));
}

#[test]
fn a_function_cannot_hide_an_element_type() {
    assert_refused("fn f32(x: Tensor![f32]) {}", "cannot be named as an element type");
}
