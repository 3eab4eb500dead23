//! A body as a `const fn` that replays it on shapes.
//!
//! Each step is a numbered site. The replay reports the number of its first mistake, and the
//! function's check turns that into a panic on the site's span.

use super::{
    real::known_setting,
    types::{constant_name, line, option, struct_type, variant},
};
use crate::ast::{
    Block, Body, Changed, Cut, Element, Expr, ExprKind, Function, If, Operator, Setting, Statement,
    Type, held_argument, is_element_name,
};
use crate::text::shown;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::BTreeSet;
use syn::{Ident, Lit, LitFloat, Member, ext::IdentExt};

#[derive(Default)]
pub struct Replay {
    /// The span of each site.
    pub sites: Vec<Span>,
    /// The numbers of those that may warn.
    pub suspects: Vec<usize>,
    /// Counts the steps that may store something, and the steps that may assign a variable.
    stores: usize,
    assignments: usize,
    /// Whether a receiver may be a struct.
    has_structs: bool,
    /// The positions of the symbols that the body mentions.
    variables: BTreeSet<usize>,
}

fn element(named: Option<&Element>) -> TokenStream {
    match named {
        Some(generic @ Element::Generic(..)) => {
            let generic = generic.description();
            quote!(__scope.element(#generic))
        }
        Some(Element::Concrete(ty)) if is_element_name(&quote!(#ty).to_string()) => {
            quote!(__tw::ElementType::Known(<#ty as __tw::Element>::DTYPE))
        }
        // If an alias or a path names no element type, the real body's error is enough.
        Some(Element::Concrete(_)) | None => quote!(__tw::ElementType::Inferred),
    }
}

/// `None` for a literal that is out of range, which rustc reports in the real body.
fn float_value(literal: &LitFloat) -> Option<f64> {
    let value = match literal.suffix() {
        "f32" => literal.base10_parse::<f32>().map(f64::from),
        _ => literal.base10_parse(),
    };
    value.ok().filter(|value| value.is_finite())
}

/// A use of each variable. Whether one is unused is for the real body to say, which has the escapes.
fn used<'v>(variables: impl IntoIterator<Item = &'v Ident>) -> TokenStream {
    variables.into_iter().map(|variable| quote!(let _ = #variable;)).collect()
}

/// Adds the names that a condition mentions, each once.
fn mentioned<'e>(expr: &'e Expr, found: &mut Vec<&'e Expr>) {
    match &expr.kind {
        ExprKind::Unary(_, inner) => mentioned(inner, found),
        ExprKind::Binary(_, _, sides) => sides.iter().for_each(|side| mentioned(side, found)),
        _ if found.iter().all(|other| other.text != expr.text) => found.push(expr),
        _ => {}
    }
}

/// The sides of each `==` that has to hold for the condition to hold.
fn equalities(condition: &Expr) -> Vec<&[Expr; 2]> {
    match &condition.kind {
        ExprKind::Binary(_, Operator::And, sides) => sides.iter().flat_map(equalities).collect(),
        ExprKind::Binary(syn::BinOp::Eq(_), _, sides) => vec![sides],
        _ => Vec::new(),
    }
}

fn variable_local(index: usize) -> Ident {
    format_ident!("__variable{index}")
}

fn allow(lints: &[Ident]) -> TokenStream {
    quote!(__replay.allow(__tw::lints::none #(.and(__tw::lints::#lints))*);)
}

/// Where the mistakes of a call are shown: on its pattern, if it starts with one.
fn pattern_span(arguments: &[Expr], name: Span) -> Span {
    match arguments {
        [Expr { kind: ExprKind::Literal(Lit::Str(_)), span, .. }, ..] => *span,
        _ => name,
    }
}

/// How a site names an operand. Each item of a literal list is named by itself, before a tab.
fn operand_name(operand: &Expr) -> String {
    match &operand.kind {
        ExprKind::List(items) | ExprKind::Tuple(items) if items.len() <= 8 => {
            items.iter().flat_map(|item| [item.text.as_str(), "\t"]).collect()
        }
        _ => operand.text.clone(),
    }
}

impl Replay {
    pub fn new(body: &Body) -> Self {
        Self { has_structs: !body.structs.is_empty(), ..Self::default() }
    }

    pub fn function(&mut self, function: &Function, body: &Body, result_span: Span) -> TokenStream {
        let members = function.head.members.iter().enumerate();
        let names: Vec<Ident> = members
            .map(|(index, it)| {
                if matches!(it.ty, Type::Config(..)) {
                    held_argument(index)
                } else {
                    it.name.clone()
                }
            })
            .collect();
        let (positions, name, used) = (0..names.len(), function.title(), used(&names));
        let allowed = (!function.allowed.is_empty()).then(|| allow(&function.allowed));
        let (block, site) = (self.block(&body.block), self.site(result_span, []));
        let (variables, locals) =
            (&self.variables, self.variables.iter().copied().map(variable_local));
        quote! {
            const fn __replay(__replay: &mut __tw::Replay, __scope: &__tw::Scope, __arguments: &[__tw::Value]) -> __tw::Value {
                use __tw::steps::*;
                #(let mut #names = __replay.argument(__scope, Self::__SIGNATURE, __arguments, #positions);)*
                #used
                #allowed
                #(let #locals = __scope.variable(#variables);)*
                let __result = #block;
                __replay.expect(#site, (#name, "the result"), __scope, &Self::__SIGNATURE.result, __result)
            }
        }
    }

    fn site<'e>(
        &mut self,
        span: Span,
        operands: impl IntoIterator<Item = &'e Expr>,
    ) -> TokenStream {
        self.named_site(
            span,
            &operands.into_iter().map(operand_name).collect::<Vec<_>>().join("\n"),
        )
    }

    /// A site that may warn.
    fn suspect<'e>(
        &mut self,
        span: Span,
        operands: impl IntoIterator<Item = &'e Expr>,
    ) -> TokenStream {
        self.suspects.push(self.sites.len());
        self.site(span, operands)
    }

    /// The site of `a op b`.
    fn between(&mut self, span: Span, sides: &[Expr; 2]) -> TokenStream {
        let is_plain = |side: &Expr| {
            matches!(
                side.kind,
                ExprKind::Literal(_) | ExprKind::Variable(..) | ExprKind::Constant(_)
            )
        };
        if sides.iter().any(is_plain) { self.site(span, sides) } else { self.suspect(span, sides) }
    }

    fn named_site(&mut self, span: Span, names: &str) -> TokenStream {
        let (index, line) = (self.sites.len(), line(span));
        self.sites.push(span);
        quote!(__Site(#index, #line, #names))
    }

    /// A site at the last assignment of each variable.
    fn assignment_sites(&mut self, assigned: &[Ident]) -> Vec<TokenStream> {
        assigned.iter().map(|name| self.named_site(name.span(), &shown(name))).collect()
    }

    fn block(&mut self, block: &Block) -> TokenStream {
        let statements: Vec<_> =
            block.statements.iter().map(|statement| self.statement(statement)).collect();
        let tail =
            block.tail.as_deref().map_or_else(|| quote!(__tw::Value::UNIT), |tail| self.expr(tail));
        quote!({ #(#statements)* #tail })
    }

    /// The value of a statement, after which the lists that it made along the way are freed.
    fn released(&mut self, value: &Expr) -> TokenStream {
        let before = (self.stores, self.assignments);
        let value = self.expr(value);
        if self.stores == before.0 || self.assignments != before.1 {
            return value;
        }
        quote!(__release(__replay.mark(), #value, __replay))
    }

    fn statement(&mut self, statement: &Statement) -> TokenStream {
        match statement {
            Statement::Let { local, value, .. } => {
                let value = self.released(value);
                let used = used([local]);
                quote!(let mut #local = #value; #used)
            }
            Statement::Assign(local, value) => {
                let value = self.released(value);
                self.assignments += 1;
                let used = used([local]);
                quote!(#local = #value; #used)
            }
            Statement::Update { place, value } => {
                let (site, before) = (self.named_site(place.span, &place.text), self.assignments);
                let step = self.step([value, place], quote!(assign(#site, __operands)));
                if self.assignments != before {
                    return quote!(let _ = #step;);
                }
                quote!(__release(__replay.mark(), #step, __replay);)
            }
            Statement::While { condition, body, changed: Changed { assigned, .. } } => {
                let (site, sites) =
                    (self.site(condition.span, [condition]), self.assignment_sites(assigned));
                let (condition, body, used) =
                    (self.expr(condition), self.block(body), used(assigned));
                quote!({
                    let mut __before = __tw::Option::None;
                    loop {
                        let __condition = #condition;
                        let mut __assigned = [#(#assigned),*];
                        let __goes_on = __replay.goes_on((#site, __condition), [#(#sites),*], &mut __before, &mut __assigned);
                        [#(#assigned),*] = __assigned;
                        #used
                        if !__goes_on { break }
                        #body;
                    }
                })
            }
            Statement::Unpack { locals, rest, value, span, .. } => {
                let rest = option(rest.map(|rest| quote!(#rest)));
                let (site, value) = (self.site(*span, [value]), self.expr(value));
                quote!(let [#(mut #locals),*] = { let __value = #value; __replay.unpack(#site, #rest, __value) };)
            }
            Statement::For { item, list, reads_item, body, changed: Changed { assigned, .. } } => {
                let sites = list.is_range().then(|| self.assignment_sites(assigned));
                let (list, first_step) = (self.expr(list), self.sites.len());
                let (body, used, steps) =
                    (self.block(body), used(assigned), self.sites.len() - first_step);
                let facts = quote!(__tw::LoopBody { steps: #steps, reads_item: #reads_item });
                let begin = match sites {
                    Some(sites) => quote!(begin_range(__walked, #facts, [#(#sites),*])),
                    None => quote!(begin_loop(__walked, #facts)),
                };
                quote!({
                    let __walked = #list;
                    let mut __loop = __replay.#begin;
                    loop {
                        let mut __assigned = [#(#assigned),*];
                        let __turn = __replay.turn(&mut __loop, &mut __assigned);
                        [#(#assigned),*] = __assigned;
                        #used
                        let __tw::Option::Some(#item) = __turn else { break };
                        #body;
                    }
                })
            }
            Statement::Assert { condition, claim } => {
                let mut operands = vec![condition];
                mentioned(condition, &mut operands);
                let site = self.site(condition.span, operands.iter().copied());
                let asserted =
                    self.step(operands, quote!(assert(#site, #claim, __operands.as_slice())));
                let facts = equalities(condition)
                    .into_iter()
                    .map(|sides| self.step(sides, quote!(assume(__operands))));
                let facts: Vec<_> = facts.collect();
                quote!(#asserted; #(#facts;)*)
            }
            Statement::Allow(lints) => allow(lints),
            Statement::Expr(expr) => {
                let value = self.released(expr);
                quote!(let _ = #value;)
            }
        }
    }

    /// Computes `__operands` first, since each of them may borrow the replay as `method` does.
    fn step<'e>(
        &mut self,
        operands: impl IntoIterator<Item = &'e Expr>,
        method: TokenStream,
    ) -> TokenStream {
        let operands = self.exprs(operands);
        quote!({ let __operands = [#(#operands),*]; __replay.#method })
    }

    fn storing<'e>(
        &mut self,
        operands: impl IntoIterator<Item = &'e Expr>,
        method: TokenStream,
    ) -> TokenStream {
        self.stores += 1;
        self.step(operands, method)
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<TokenStream> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&mut self, expr: &Expr) -> TokenStream {
        let span = expr.span;
        if let Some(value) = expr.as_integer() {
            return quote!(__integer(#value));
        }
        match &expr.kind {
            ExprKind::Local(name, _) => quote!(#name),
            ExprKind::Variable(variable, _) => {
                self.variables.insert(variable.0);
                variable_local(variable.0).into_token_stream()
            }
            ExprKind::Leading(leading) => {
                let index = leading.0;
                quote!(__replay.leading(__scope, #index))
            }
            ExprKind::Constant(path) => {
                let known = quote_spanned!(span=> __tw::Constant(#path).known());
                let name = constant_name(path);
                quote!(#known.replay(__replay).named(#name))
            }
            ExprKind::Setting(Setting { argument, part, value }) => {
                let (index, ty) = argument.as_ref().expect("a part of a constant is a constant");
                let (config, known, text) =
                    (held_argument(*index), known_setting(value, span), &expr.text);
                self.stores += 1;
                quote!(__replay.setting(#config.part(#part), #text, __tw::setting_kind(&|#config: &#ty| #known)))
            }
            ExprKind::Config(Setting { argument, part, .. }) => {
                let config = argument.as_ref().map(|(index, _)| held_argument(*index));
                let config =
                    config.map_or_else(|| quote!(__tw::Value::CONSTANTS), |config| quote!(#config));
                quote!(#config.part(#part))
            }
            ExprKind::Unresolved(name) => {
                let (site, name) = (self.site(span, []), name.to_string());
                quote!(__replay.unsupported(#site, "a value", #name))
            }
            ExprKind::Literal(Lit::Bool(value)) => quote!(__tw::Value::flag(#value)),
            ExprKind::Literal(Lit::Str(text)) => quote!(__tw::Value::Text(#text)),
            ExprKind::Literal(Lit::Float(literal)) if let Some(value) = float_value(literal) => {
                quote!(__tw::Value::float(#value))
            }
            ExprKind::Literal(_) => quote!(__tw::Value::Float(__tw::Option::None)),
            ExprKind::Element(named) => {
                let named = element(Some(named));
                quote!(__tw::Value::element(#named))
            }
            ExprKind::Class(name) => quote!(__tw::Value::class(__tw::DTypeClass::#name)),
            ExprKind::All => quote!(__tw::Value::All),
            ExprKind::AsDim(value) | ExprKind::Lent(value) => self.expr(value),
            ExprKind::AsFloat(value) => {
                let value = self.expr(value);
                quote!(__tw::Value::cast_to_float(#value))
            }
            ExprKind::Unary(_, value) => self.step([&**value], quote!(negate(__operands[0]))),
            ExprKind::Binary(_, operator, sides) => self.binary(*operator, sides, span),
            ExprKind::Method(name, named, operands, _) => {
                let span =
                    if name == "rearrange" { pattern_span(&operands[1..], span) } else { span };
                let may_warn = self.has_structs || operands.len() > 1;
                let site =
                    if may_warn { self.suspect(span, operands) } else { self.site(span, operands) };
                let name = shown(name);
                if !self.has_structs && named.is_none() {
                    let operands = self.exprs(operands);
                    return quote!(__method([#(#operands),*], #site, #name, __replay));
                }
                let named = element(named.as_ref());
                if !self.has_structs {
                    return self.step(
                        operands,
                        quote!(method(#site, #name, #named, __operands.as_slice())),
                    );
                }
                let operands = self.exprs(operands);
                quote!({
                    let __operands = [#(#operands),*];
                    Self::__any_method(__replay, #site, #name, #named, __operands.as_slice())
                })
            }
            ExprKind::Builtin(name, named, operands) => {
                let (site, name, named) =
                    (self.site(span, operands), name.to_string(), element(named.as_ref()));
                self.storing(operands, quote!(builtin(#site, #name, #named, __operands.as_slice())))
            }
            ExprKind::Call(callee, named, arguments) => {
                let (alias, name, site) = (
                    &callee.alias,
                    &callee.written,
                    self.suspect(pattern_span(arguments, span), arguments),
                );
                let (named, arguments) =
                    (named.iter().map(Some).map(element), self.exprs(arguments));
                self.stores += 1;
                quote!({
                    let __operands = [#(#arguments),*];
                    #alias::__replay_call(__replay, #site, #name, &[#(#named),*], __operands.as_slice())
                })
            }
            ExprKind::Field(base, Member::Named(name)) => {
                let name = name.unraw().to_string();
                self.storing([&**base], quote!(field(__operands[0], #name)))
            }
            ExprKind::Field(base, Member::Unnamed(index)) => {
                let index = index.index as usize;
                self.step([&**base], quote!(tuple_field(__operands[0], #index)))
            }
            ExprKind::Index(operands) => {
                let site = self.site(span, operands.iter());
                self.storing(operands.iter(), quote!(index(#site, __operands)))
            }
            ExprKind::Tuple(items) => self.storing(items, quote!(tuple(__operands.as_slice()))),
            ExprKind::List(items) | ExprKind::NamedSizes(items) => {
                self.stores += 1;
                let items = self.exprs(items);
                quote!(__list([#(#items),*], __replay))
            }
            ExprKind::Splice(parts) => self.storing(parts, quote!(splice(__operands.as_slice()))),
            ExprKind::Generate { len, index, item } => {
                let repeat =
                    self.storing([&**item, &**len], quote!(repeat(__operands[0], __operands[1])));
                quote!({ let #index = __tw::Value::Unknown; #repeat })
            }
            ExprKind::Range(ends) => {
                self.step(ends.iter(), quote!(range(__operands[0], __operands[1])))
            }
            ExprKind::Slices(cuts) => {
                let cuts: Vec<_> = cuts.iter().map(|cut| self.cut(cut, span)).collect();
                self.stores += 1;
                quote!({ let __operands = [#(#cuts),*]; __replay.slices(__operands.as_slice()) })
            }
            ExprKind::Optional(Some(value)) => {
                self.storing([&**value], quote!(optional(__operands[0], __tw::Value::flag(true))))
            }
            ExprKind::Optional(None) => {
                self.stores += 1;
                quote!(__replay.optional(__tw::Value::Unknown, __tw::Value::flag(false)))
            }
            ExprKind::Struct(path, fields) => {
                let (ty, names) =
                    (struct_type(path), fields.iter().map(|(name, _)| name.unraw().to_string()));
                let site = self.site(span, fields.iter().map(|field| &field.1));
                self.storing(
                    fields.iter().map(|field| &field.1),
                    quote!(literal(#site, #ty, [#(#names),*], __operands)),
                )
            }
            ExprKind::Declared(ty, value) => {
                let (site, index) = (self.site(span, []), ty.0);
                self.storing([&**value], quote!(expect(#site, ("let", "the value"), __scope, &__TYPES[#index], __operands[0])))
            }
            ExprKind::Escape(ty, _) => {
                let index = ty.0;
                quote!(__replay.instance(__scope, &__TYPES[#index]))
            }
            ExprKind::Block(block) => self.block(block),
            ExprKind::If(branch) => self.if_else(branch, span),
        }
    }

    fn binary(&mut self, operator: Operator, sides: &[Expr; 2], span: Span) -> TokenStream {
        let method = match operator {
            Operator::Arithmetic(name, on_dims) => {
                let (site, op) = (self.between(span, sides), on_dims.map(variant));
                let op = op.map_or_else(|| quote!(None), |op| quote!(Some(__tw::DimOp::#op)));
                let sides = self.exprs(sides);
                return quote!(__binary([#(#sides),*], #site, #name, __tw::Option::#op, __replay));
            }
            Operator::Comparison(op) => {
                let (site, op) = (self.between(span, sides), variant(op));
                quote!(compare(#site, __tw::CompareOp::#op, __operands))
            }
            Operator::And | Operator::Or => {
                let absorbing = matches!(operator, Operator::Or);
                let (left, right) = (self.expr(&sides[0]), self.expr(&sides[1]));
                return quote!({
                    let __left = #left;
                    let __fork = __replay.fork(__left);
                    let __right = if __fork.may_be(!#absorbing) { #right } else { __left };
                    __replay.logic(__fork, #absorbing, [__left, __right])
                });
            }
        };
        self.step(sides, method)
    }

    fn cut(&mut self, cut: &Cut<Expr>, span: Span) -> TokenStream {
        let (open, one) = (Expr::new(ExprKind::All, span), Expr::integer(1, span));
        match cut {
            Cut::Index(index) => self.expr(index),
            Cut::Range { start, end, inclusive, step } => {
                let bounds = [
                    start.as_ref().unwrap_or(&open),
                    end.as_ref().unwrap_or(&open),
                    step.as_ref().unwrap_or(&one),
                ];
                self.step(bounds, quote!(cut(__operands, #inclusive)))
            }
        }
    }

    /// Each branch that may be taken gives its value and the variables that it assigns.
    fn if_else(&mut self, branch: &If, span: Span) -> TokenStream {
        let (fork, merge) = if branch.is_static {
            (quote!(fork(__condition)), quote!(merge(__fork, __first, __second)))
        } else {
            let site = self.site(branch.condition.span, [&branch.condition]);
            let (result, sites) = (
                self.named_site(span, "the result"),
                self.assignment_sites(&branch.changed.assigned),
            );
            (
                quote!(branch(#site, __condition)),
                quote!(merge_branches(__fork, [#result, #(#sites),*], __first, __second)),
            )
        };
        let (condition, assigned) = (self.expr(&branch.condition), &branch.changed.assigned);
        let (content, used) = (branch.content.iter(), used(assigned));
        let [first, second] = [&branch.first, &branch.second].map(|block| {
            let block = self.block(block);
            quote!({ #(let mut #assigned = #assigned;)* #used let __value = #block; [__value, #(#assigned),*] } else { [__tw::Value::Skipped; _] })
        });
        quote!({
            let __condition = #condition;
            #(let (__condition, #content) = __replay.unwrap(__condition);)*
            let __fork = __replay.#fork;
            let __first = if __fork.first #first;
            let __second = if __fork.second #second;
            let __value;
            [__value, #(#assigned),*] = __replay.#merge;
            #used
            __value
        })
    }
}
