//! Real models with a few tokens changed at random. `FUZZ_CASES` sets how many are tried.

use crate::expand;
use fastrand::Rng;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use std::panic;
use syn::{parse::Parser, punctuated::Punctuated};

/// Items that between them use every construct of the language.
const MODELS: &str = r#"
pub struct Unit<In, Out, const N: usize, E: Float = f32> {
    #[param(name = "self", init = normal(0.02))] pub main: nn::Linear<In, { 2 * Out }, E>,
    #[param(when = In != Out && N > 1)] shortcut: Option<(Tensor![E, In, Out], nn::LayerNorm<Out>)>,
    #[param(flatten, start = 1, buffer)] rest: [Tensor![E, Out, CONFIG.width]; N - 1],
}
/// A block.
#[track_caller]
pub fn block<B, T, D>(x: Tensor![f32, B, T, D], p: Block<D>, heads: usize) -> Tensor![f32, B, T, _] {
    assert!(D % heads == 0 || T <= 1024, "why");
    let [q, .., v] = nn::linear(x, p.qkv).reshape([B, T, 3 * heads, -1]).transpose(1, 2).split(3, 1);
    let scores: Tensor![f32, B, heads, T, T] = q.matmul(v.transpose(2, 3)) / sqrt(D as f32);
    x + scores.softmax(-1).slice(s![.., 0..=heads;2, -1]).cast::<f32>().label("mixed")
}
fn deep<L, D, const N: usize, E: Float>(mut x: Tensor![E, ..L, D], #[param] ps: [P<D, E>; N], on: bool) {
    assert_eq!(ps.len(), N);
    assert_ne!(dtype(x), f16);
    for (i, p) in ps.iter().enumerate().rev() {
        if on && i > 0 { x += layer::<E>(x, ps[i - 1]); } else if let Some(w) = p.w { x = x * w; }
    }
    for _ in 0..=2 { (x, _) = (x.reshape([..L, D]), [zeros::<E>([1]); 2]); }
}
fn nests(w: Tensor![f32, 3], t: (Tensor![f32], [Tensor![f32]; 2]), m: Option<Tensor![bool]>) {
    let (w, [b, rate]) = hyper_map(|x, k| x * k, (w, [t.0, 2]), (0.5, [1f32, !true]));
    let y: (Tensor![f32, 3],) = escape!(plain(w));
    let p = nn::Linear { weight: w, bias: hyper_map(nn::gelu, t.1)[0] };
    add_n((w, b, &p.bias).slice(s![1..;-1])) < concat([w, constant([[1, 2]])], 0)
}
fn steps<T>(mut x: Tensor![f32, T], h: &mut Tensor![f32], caches: &mut [Cache<T>; 2], mut p: P) {
    for t in (1..T).rev().step_by(2) { caches[0].k = caches[0].k.write_slice(t, x.slice(s![t..t + 1]), 0); }
    while step(h, &mut caches[1].k, &mut p.a) > 1.0 { *h += p.a.0; }
    if x.sum(0) > *h { let y: Tensor![f32, T] = escape!(plain(x, p)); x = y; }
}
use nn::{gelu, linear as dense};
const WIDTH: usize = 4 * 3;
"#;

const SLICES: &str = ".., 1..T + 1;2, -1, ..=n;-1, (a..b), f(x)[0]";

/// Tokens that no model has.
const ODDITIES: &str = r##"
r#type r#fn self Self super crate _ 'a 'a' b"x" c"x" r#"x"# "" 0 1e999 0x10 0b1f32 1u8 1.0e3x 1x 4294967296
9223372036854775807 9223372036854775808 340282366920938463463374607431768211456 é None Some Float usize
as async await break const dyn else enum fn for if impl in let loop match mod move mut pub ref return
static struct unsafe use where while ? @ $ # ~ ^ | << >>= :: -> => ... () [] {} (,) (..) [..] #[cfg(a)]
"##;

/// Expressions that parse, to put in place of others.
const EXPRESSIONS: &str = r#"
a < b, a && b, x = y, x += 1, a..b, a..=b, ..=b, .., ..L, |a| a, |(a, ..), [.., b]| a, {}, { x }, { let y = x; },
if a { b }, if let Some(x) = y { x } else { z }, S { a }, S {}, (), [], (x,), [x; 0], [], t.0.1, t.4294967295,
(a, b).5, [a][1], -1, --1, 1.0, 1f64, 0xff, "a", x as usize, -x as f32, <T>::N, ::a::B, self, _, r#fn, s![], s![a, ..;0],
escape!(), assert!(a), hyper_map(f, (), []), hyper_map(|a, b| a, [[x]], ps), (a, b).slice(s![..;-9223372036854775807]),
zeros(), Some(x), None, x.len(), x.max(), 'a: {}, const { 1 }, &raw const x, return, #[a] x
"#;

fn trees(text: &str) -> Vec<TokenTree> {
    text.parse::<TokenStream>().unwrap().into_iter().collect()
}

/// `tokens`, and the contents of each of their brackets.
fn runs(tokens: Vec<TokenTree>) -> Vec<Vec<TokenTree>> {
    let inner = tokens.iter().flat_map(|token| match token {
        TokenTree::Group(group) => runs(group.stream().into_iter().collect()),
        _ => Vec::new(),
    });
    inner.chain([tokens.clone()]).filter(|run| !run.is_empty()).collect()
}

/// `tokens` with `change` applied to them, and to the contents of each of their brackets.
fn rewritten(
    tokens: TokenStream,
    change: &mut impl FnMut(TokenStream) -> TokenStream,
) -> TokenStream {
    let inner = tokens.into_iter().map(|token| match token {
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), rewritten(group.stream(), change)).into()
        }
        other => other,
    });
    let tokens = inner.collect();
    change(tokens)
}

struct Mutator {
    rng: Rng,
    donors: Vec<Vec<TokenTree>>,
    oddities: Vec<TokenTree>,
    expressions: Vec<syn::Expr>,
}

impl Mutator {
    fn new(seed: u64) -> Self {
        let expressions = Punctuated::<_, syn::Token![,]>::parse_terminated.parse_str(EXPRESSIONS);
        Self {
            rng: Rng::with_seed(seed),
            donors: runs(trees(MODELS)),
            oddities: trees(ODDITIES),
            expressions: expressions.unwrap().into_iter().collect(),
        }
    }

    fn donation(&mut self) -> Vec<TokenTree> {
        let run =
            if self.rng.bool() { &self.oddities } else { self.rng.choice(&self.donors).unwrap() };
        let len = if self.rng.bool() { 1 } else { self.rng.usize(1..6) };
        run.iter().skip(self.rng.usize(..run.len())).take(len).cloned().collect()
    }

    fn mutate(&mut self, tokens: &mut Vec<TokenTree>) {
        let groups = (0..tokens.len()).filter(|&at| matches!(tokens[at], TokenTree::Group(_)));
        if let Some(at) = self.rng.choice(groups.collect::<Vec<_>>())
            && let TokenTree::Group(group) = &mut tokens[at]
            && self.rng.usize(..4) > 0
        {
            let mut inner = group.stream().into_iter().collect();
            self.mutate(&mut inner);
            *group = Group::new(group.delimiter(), inner.into_iter().collect());
            return;
        }
        let start = self.rng.usize(..=tokens.len());
        let range = start..(start + [0, 1, 1, 1, 2, 4][self.rng.usize(..6)]).min(tokens.len());
        let old = &tokens[range.clone()];
        let new = match self.rng.usize(..8) {
            0 => Vec::new(),
            1 => [old, old].concat(),
            2 => {
                let delimiters = [Delimiter::Parenthesis, Delimiter::Bracket, Delimiter::Brace];
                let delimiter = self.rng.choice(delimiters).unwrap();
                vec![Group::new(delimiter, old.iter().cloned().collect()).into()]
            }
            _ => self.donation(),
        };
        tokens.splice(range, new);
    }

    /// Changes every use of a name, so that a declaration and its uses still agree.
    fn rename(&mut self, tokens: Vec<TokenTree>) -> TokenStream {
        let old = self.rng.choice(runs(tokens.clone()).concat()).unwrap().to_string();
        let new = self.donation().remove(0);
        rewritten(tokens.into_iter().collect(), &mut |run| {
            run.into_iter()
                .map(|token| if token.to_string() == old { new.clone() } else { token })
                .collect()
        })
    }

    /// Changes whole expressions between commas and brackets, so that most mutants get past the parser.
    fn graft(&mut self, tokens: Vec<TokenTree>) -> TokenStream {
        rewritten(tokens.into_iter().collect(), &mut |run| {
            let parsed =
                Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated.parse2(run.clone());
            let Ok(mut list) = parsed else { return run };
            for expr in list.iter_mut() {
                if self.rng.usize(..24) == 0 {
                    expr.clone_from(self.rng.choice(&self.expressions).unwrap());
                }
            }
            quote!(#list)
        })
    }

    fn mutant(&mut self, mut tokens: Vec<TokenTree>) -> TokenStream {
        let mutant = match self.rng.usize(..4) {
            0 => self.rename(tokens),
            1 => self.graft(tokens),
            _ => {
                (0..self.rng.usize(1..3)).for_each(|_| self.mutate(&mut tokens));
                tokens.into_iter().collect()
            }
        };
        // Through text, so that adjacent tokens are lexed as rustc would lex them.
        mutant.to_string().parse().unwrap_or_default()
    }
}

/// What is inside `escape!` passes through unread, for rustc to judge.
fn has_broken_escape(tokens: &TokenStream) -> bool {
    let is_broken = |window: &[TokenTree]| match window {
        [TokenTree::Ident(name), _, TokenTree::Group(code)] if name == "escape" => {
            syn::Block::parse_within.parse2(code.stream()).is_err()
        }
        _ => false,
    };
    runs(tokens.clone().into_iter().collect()).iter().any(|run| run.windows(3).any(is_broken))
}

/// Tries mutants of `originals`. `fault` expands one, and says what is wrong with the result.
fn fuzz(originals: &[Vec<TokenTree>], fault: fn(&TokenStream) -> Option<syn::Error>) {
    let cases = std::env::var("FUZZ_CASES").map_or(600, |cases| cases.parse().unwrap());
    let (mut mutator, mut findings) = (Mutator::new(cases), Vec::new());
    for case in 0..cases as usize {
        let mutant = mutator.mutant(originals[case % originals.len()].clone());
        match panic::catch_unwind(panic::AssertUnwindSafe(|| fault(&mutant))) {
            Ok(None) => {}
            Ok(Some(error)) => findings.push(format!("{error}: {mutant}")),
            Err(_) => findings.push(format!("a panic: {mutant}")),
        }
    }
    assert!(findings.is_empty(), "{}", findings.join("\n"));
}

#[test]
fn mutants_of_models_expand_to_rust() {
    super::assert_accepted(MODELS);
    let ends_an_item = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let items: Vec<_> = trees(MODELS).split_inclusive(ends_an_item).map(<[_]>::to_vec).collect();
    fuzz(&items, |mutant| {
        let error = syn::parse2::<syn::File>(expand::graph(quote!(tilewright; #mutant))).err();
        error.filter(|_| !has_broken_escape(mutant))
    });
}

#[test]
fn mutants_of_slices_expand_to_rust() {
    fuzz(&[trees(SLICES)], |mutant| {
        let expansion = expand::slices(quote!(tilewright; #mutant));
        syn::Block::parse_within.parse2(expansion).err()
    });
}
