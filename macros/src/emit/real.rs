//! A body as the ordinary Rust that builds the graph, and that rustc checks for types and names.

use super::{
    spans::exported,
    types::{option, variant},
};
use crate::ast::{
    Block, Changed, Container, Cut, Expr, ExprKind, If, Operator, Statement, Type, symbol_local,
};
use crate::text::shown;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Ident, Lit};

/// The variable that holds the `Call`.
pub fn call_local() -> Ident {
    Ident::new("__call", Span::mixed_site())
}

/// `Slices` from cuts whose bounds `bound` writes.
pub fn slices<E>(cuts: &[Cut<E>], bound: impl Fn(&E) -> (TokenStream, Span)) -> TokenStream {
    let bound = |value: &E| {
        let (tokens, span) = bound(value);
        quote_spanned!(span=> __tw::bound(#tokens))
    };
    let optional = |value: &Option<E>| option(value.as_ref().map(&bound));
    let cuts = cuts.iter().map(|cut| match cut {
        Cut::Index(index) => {
            let index = bound(index);
            quote!(__tw::Cut::Index(#index))
        }
        Cut::Range { start, end, inclusive, step } => {
            let (start, end) = (optional(start), optional(end));
            let step = step.as_ref().map_or_else(|| quote!(__tw::bound(1)), &bound);
            quote!(__tw::Cut::Range { start: #start, end: #end, inclusive: #inclusive, step: #step })
        }
    });
    quote!(__tw::Slices::new([#(#cuts),*]))
}

pub struct Real<'a> {
    types: &'a [Type],
    call: Ident,
    builder: TokenStream,
}

impl<'a> Real<'a> {
    pub fn new(types: &'a [Type]) -> Self {
        let call = call_local();
        Self { types, builder: quote!(#call.builder()), call }
    }

    /// If the block lacks a value that it should have, rustc points at `owner`.
    pub fn block(&self, block: &Block, owner: Span) -> TokenStream {
        let statements = block.statements.iter().map(|statement| self.statement(statement));
        match block.tail.as_deref().map(|tail| self.value(tail)) {
            Some(tail) => quote!({ #(#statements)* #tail }),
            None => quote_spanned!(owner=> { #(#statements)* }),
        }
    }

    fn statement(&self, statement: &Statement) -> TokenStream {
        let call = &self.call;
        let named = |name: Option<&str>, value: &Expr| {
            let tokens = self.value(value);
            match name {
                Some(name) => quote_spanned!(value.span=> __tw::named(#name, #tokens)),
                None => tokens,
            }
        };
        match statement {
            Statement::Let { local, mutable, name, value } => {
                let (mutable, value) = (
                    mutable.then(|| quote_spanned!(local.span()=> mut)),
                    named(name.as_deref(), value),
                );
                quote_spanned!(local.span()=> let #mutable #local = #value;)
            }
            Statement::Assign(local, value) => {
                let name = Some(shown(local)).filter(|_| !local.to_string().starts_with("__"));
                let value = named(name.as_deref(), value);
                quote_spanned!(local.span()=> #local = #value;)
            }
            Statement::Update { place, value } => {
                let (name, value) = (&place.text, named(Some(&place.text), value));
                let target = self.mutable_place(place);
                quote_spanned!(place.span=> __tw::assign(#call.builder(), #name, #value, &mut #target);)
            }
            Statement::While { condition, body, changed } => {
                let (span, (names, variables)) = (condition.span, lent(changed));
                let (condition, body) = (self.value(condition), self.block(body, span));
                quote_spanned!(span=> {
                    let mut __while = __tw::While::new(#call.builder(), #names);
                    while __while.goes_on(#condition, #variables) #body
                })
            }
            Statement::For { item, list, body, changed, .. } if list.is_range() => {
                let ((names, variables), option) = (lent(changed), exported("Option"));
                let (turns, body) = (self.turns(list, &names), self.block(body, list.span));
                quote_spanned!(list.span=> {
                    let mut __turns = #turns;
                    while let __tw::#option::Some(#item) = __turns.index(#variables) #body
                })
            }
            Statement::Unpack { container, locals, rest, value, span } => {
                let value = self.value(value);
                match container {
                    Container::Tuple => {
                        let (before, after) = locals.split_at(rest.unwrap_or(0));
                        let dots = rest.map(|_| quote_spanned!(*span=> ..,));
                        quote_spanned!(*span=> let (#(#before,)* #dots #(#after,)*) = #value;)
                    }
                    Container::List => {
                        let rest = option(rest.map(|rest| quote!(#rest)));
                        quote_spanned!(*span=> let [#(#locals),*] = __tw::unpack(#call.builder(), #rest, #value);)
                    }
                }
            }
            Statement::For { item, list, body, .. } => {
                let (items, body) = (self.value(list), self.block(body, list.span));
                quote_spanned!(list.span=> for #item in __tw::items(#items) #body)
            }
            Statement::Assert { condition, claim } => match &condition.kind {
                ExprKind::Binary(_, Operator::Comparison(op), sides) => {
                    let ([left, right], op) =
                        (sides.each_ref().map(|side| self.value(side)), variant(op));
                    quote_spanned!(condition.span=> __tw::assert_compares(#call.builder(), #left, __tw::CompareOp::#op, #right, #claim);)
                }
                _ => {
                    let holds = self.value(condition);
                    quote_spanned!(condition.span=> __tw::assert_holds(#call.builder(), #holds, #claim);)
                }
            },
            Statement::Allow(_) => TokenStream::new(),
            Statement::Expr(expr) => {
                let value = self.place(expr);
                quote_spanned!(expr.span=> #value;)
            }
        }
    }

    /// The `Turns` of a range.
    fn turns(&self, range: &Expr, names: &TokenStream) -> TokenStream {
        match &range.kind {
            ExprKind::Builtin(name, _, operands) => {
                let (inner, arguments) =
                    (self.turns(&operands[0], names), self.values(&operands[1..]));
                quote_spanned!(range.span=> #inner.#name(#(#arguments),*))
            }
            ExprKind::Range(ends) => {
                let (g, ends) = (&self.builder, self.values(ends.iter()));
                quote_spanned!(range.span=> __tw::Turns::new(#g, #(#ends,)* #names))
            }
            _ => unreachable!("it is a range"),
        }
    }

    /// A variable or a part of one, to be changed.
    fn mutable_place(&self, place: &Expr) -> TokenStream {
        match &place.kind {
            ExprKind::Field(base, member) => {
                let tokens = self.mutable_place(base);
                match base.kind {
                    ExprKind::Index(_) => quote_spanned!(place.span=> (#tokens).#member),
                    _ => quote_spanned!(place.span=> #tokens.#member),
                }
            }
            ExprKind::Index(operands) => {
                let (list, index) = (self.mutable_place(&operands[0]), self.place(&operands[1]));
                let g = &self.builder;
                quote_spanned!(place.span=> *__tw::index_mut(#g, #index, &mut #list).get())
            }
            _ => self.place(place),
        }
    }

    /// An expression whose value is taken. A variable is cloned, so that nothing is ever moved.
    fn value(&self, expr: &Expr) -> TokenStream {
        let place = self.place(expr);
        match expr.kind {
            ExprKind::Local(..) | ExprKind::Field(..) => {
                quote_spanned!(expr.span=> #place.__copied())
            }
            _ => place,
        }
    }

    /// A [`place`](Self::place) that binds tightly. Anywhere else, parentheses would be unused.
    fn operand(&self, expr: &Expr) -> TokenStream {
        let place = self.place(expr);
        match expr.kind {
            _ if expr.as_integer().is_some() => place,
            ExprKind::All
            | ExprKind::Unary(..)
            | ExprKind::Binary(..)
            | ExprKind::Block(_)
            | ExprKind::If(_) => {
                quote_spanned!(expr.span=> (#place))
            }
            _ => place,
        }
    }

    fn values<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<TokenStream> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// An expression that is borrowed, or whose type is `Copy`.
    fn place(&self, expr: &Expr) -> TokenStream {
        let (span, call, g) = (expr.span, &self.call, &self.builder);
        if let Some(value) = expr.as_integer() {
            let mut value = Literal::i64_unsuffixed(value);
            value.set_span(span);
            return quote_spanned!(span=> __tw::integer(#value));
        }
        match &expr.kind {
            ExprKind::Local(name, _) => quote!(#name),
            ExprKind::Variable(variable, name) => {
                let local = symbol_local(*variable, name);
                quote!(#local)
            }
            ExprKind::Leading(leading) => {
                let index = leading.0;
                quote!(#call.leading(#index))
            }
            ExprKind::Constant(path) => quote_spanned!(span=> __tw::Constant(#path).known().get()),
            ExprKind::Setting(setting) => {
                let known = known_setting(&setting.value, span);
                quote_spanned!(span=> #known.get())
            }
            ExprKind::Config(setting) => {
                let value = &setting.value;
                quote_spanned!(span=> &#value)
            }
            ExprKind::Unresolved(name) => quote!(#name),
            ExprKind::Literal(literal) => literal_value(literal),
            ExprKind::Element(ty) => {
                let element = exported("Element");
                quote_spanned!(span=> <#ty as __tw::#element>::DTYPE)
            }
            ExprKind::Class(name) => {
                let class = exported("DTypeClass");
                quote_spanned!(span=> __tw::#class::#name)
            }
            ExprKind::All => quote_spanned!(span=> ..),
            ExprKind::AsDim(value) => self.function("dim", span, [&**value]),
            ExprKind::AsFloat(value) => self.function("cast_to_float", span, [&**value]),
            ExprKind::Unary(op, value) => {
                let value = self.operand(value);
                quote_spanned!(span=> #op #value)
            }
            ExprKind::Binary(op, operator, sides) => {
                let [left, right] = sides.each_ref().map(|side| self.place(side));
                match operator {
                    Operator::Arithmetic(name, _) => {
                        let method = format_ident!("__{name}", span = span);
                        quote_spanned!(span=> match __tw::Operands(#left, #right) { __both => __both.#method(__both.0 #op __both.1) })
                    }
                    Operator::Comparison(name) => {
                        let name = variant(name);
                        quote_spanned!(span=> __tw::compare(#left, __tw::CompareOp::#name, #right))
                    }
                    Operator::And | Operator::Or => {
                        let absorbing = matches!(operator, Operator::Or);
                        let option = exported("Option");
                        quote_spanned!(span=> {
                            let __left = #left;
                            let __is_needed = !__tw::is_surely(&__left, #absorbing);
                            let __right = if __is_needed { __tw::#option::Some(#right) } else { __tw::#option::None };
                            __tw::logic(#absorbing, __left, __right)
                        })
                    }
                }
            }
            ExprKind::Method(name, element, operands, parentheses) => {
                let (receiver, element) = (self.receiver(&operands[0]), element.iter());
                let (bindings, arguments) = self.arguments(operands, 1);
                let arguments = quote_spanned!(*parentheses=> (#(#arguments),*));
                let call = quote_spanned!(span=> #receiver.#name #(::<#element>)* #arguments);
                after(
                    &bindings,
                    if name == "len" { quote_spanned!(span=> __tw::counted(#call)) } else { call },
                    span,
                )
            }
            ExprKind::Builtin(name, element, arguments) => {
                let (mut values, element) = (self.values(arguments.iter().skip(1)), element.iter());
                let joins = ["add_n", "concat", "stack"].iter().any(|builtin| name == builtin);
                values.splice(
                    ..0,
                    arguments
                        .first()
                        .map(|first| if joins { self.tensors(first) } else { self.value(first) }),
                );
                quote_spanned!(span=> __tw::builtins::#name #(::<#element>)* (#g, #(#values),*))
            }
            ExprKind::Call(callee, elements, arguments) => {
                let (function, (bindings, arguments)) =
                    (&callee.function, self.arguments(arguments, 0));
                let arguments = quote_spanned!(callee.parentheses=> (#(#arguments),*));
                let turbofish =
                    (!elements.is_empty()).then(|| quote_spanned!(span=> ::<#(#elements),*>));
                after(&bindings, quote_spanned!(span=> #function #turbofish #arguments), span)
            }
            ExprKind::Field(base, member) => {
                let base = self.operand(base);
                quote_spanned!(span=> #base.#member)
            }
            ExprKind::Index(operands) => {
                let [list, index] = [self.operand(&operands[0]), self.place(&operands[1])];
                quote_spanned!(span=> __tw::index(#g, &#list, #index))
            }
            ExprKind::Tuple(items) => {
                let items = self.values(items);
                quote_spanned!(span=> (#(#items,)*))
            }
            ExprKind::List(items) if items.is_empty() => {
                quote_spanned!(span=> __tw::no_dims())
            }
            ExprKind::List(items) => {
                let items = self.values(items);
                quote_spanned!(span=> __tw::list([#(#items),*]))
            }
            ExprKind::NamedSizes(items) => {
                let (items, dim) = (self.values(items), exported("Dim"));
                quote_spanned!(span=> __tw::Is::<[(&str, __tw::#dim<'_>); _]>::get([#(#items),*]))
            }
            ExprKind::Splice(parts) => {
                let parts = self.values(parts);
                quote_spanned!(span=> __tw::splice([#(#parts),*]))
            }
            ExprKind::Generate { len, index, item } => {
                let (len, item) = (self.value(len), self.value(item));
                quote_spanned!(span=> __tw::generate(#g, #len, |#index| #item))
            }
            ExprKind::Range(ends) => {
                let ends = self.values(ends.iter());
                quote_spanned!(span=> __tw::range(#g, #(#ends),*))
            }
            ExprKind::Slices(cuts) => {
                let slices = slices(cuts, |bound| (self.value(bound), bound.span));
                quote_spanned!(span=> __tw::slices(#g, #slices))
            }
            ExprKind::Optional(value) => {
                let option = exported("Option");
                match value.as_deref().map(|value| self.value(value)) {
                    Some(value) => quote_spanned!(span=> __tw::#option::Some(#value)),
                    None => quote_spanned!(span=> __tw::#option::None),
                }
            }
            ExprKind::Struct(path, fields) => {
                let (names, values) = (
                    fields.iter().map(|field| &field.0),
                    self.values(fields.iter().map(|field| &field.1)),
                );
                let (names, made): (Vec<_>, _) =
                    (names.collect(), Ident::new("__made", Span::mixed_site()));
                // The graph reads the fields of a result, where rustc cannot see it.
                quote_spanned!(span=> __tw::Call::complete(#call, {
                    let #made = #path { #(#names: #values,)* __sizes: #call.no_sizes() };
                    #(let _ = &#made.#names;)*
                    #made
                }))
            }
            ExprKind::Declared(ty, value) => self.declared("let", ty.0, span, &self.value(value)),
            ExprKind::Escape(ty, tokens) => {
                self.declared("escape!", ty.0, span, &quote!({ #tokens }))
            }
            ExprKind::Lent(place) => {
                let place = self.mutable_place(place);
                quote_spanned!(span=> &mut #place)
            }
            ExprKind::Block(block) => self.block(block, span),
            ExprKind::If(branch) => self.if_else(branch, span),
        }
    }

    fn receiver(&self, receiver: &Expr) -> TokenStream {
        let tokens = match &receiver.kind {
            ExprKind::Lent(place) => self.mutable_place(place),
            // An item is a copy, which a method must not seem to change.
            _ if receiver.is_in_list() => {
                let item = self.operand(receiver);
                quote_spanned!(receiver.span=> *&#item)
            }
            _ => return self.operand(receiver),
        };
        quote_spanned!(receiver.span=> (#tokens))
    }

    /// The operands of a call from `first` on, and what has to be computed before it. Values come before anything
    /// is lent, so that `f(cache, cache.len)` compiles, as it does in Rust.
    fn arguments(&self, operands: &[Expr], first: usize) -> (TokenStream, Vec<TokenStream>) {
        let arguments = &operands[first..];
        let is_lent = |argument: &Expr| matches!(argument.kind, ExprKind::Lent(_));
        let (mut bindings, mut values) = (TokenStream::new(), self.values(arguments));
        if !operands.is_sorted_by_key(is_lent) {
            for (index, argument) in arguments.iter().enumerate().filter(|(_, it)| !is_lent(it)) {
                let held = format_ident!("__given{index}", span = argument.span);
                let value = std::mem::replace(&mut values[index], quote!(#held));
                bindings.extend(quote_spanned!(argument.span=> let #held = #value;));
            }
        }
        (bindings, values)
    }

    /// The list or tuple of tensors that a builtin joins.
    fn tensors(&self, list: &Expr) -> TokenStream {
        match &list.kind {
            ExprKind::List(items) | ExprKind::Tuple(items) if !items.is_empty() => {
                let (first, rest) = (self.value(&items[0]), self.values(&items[1..]));
                quote_spanned!(list.span=> __tw::Tensors::of(#first) #(.and(#rest))* .0)
            }
            _ => self.value(list),
        }
    }

    fn function<'e>(
        &self,
        name: &str,
        span: Span,
        arguments: impl IntoIterator<Item = &'e Expr>,
    ) -> TokenStream {
        let (name, arguments) = (Ident::new(name, span), self.values(arguments));
        quote_spanned!(span=> __tw::#name(#(#arguments),*))
    }

    fn declared(
        &self,
        operator: &str,
        index: usize,
        span: Span,
        value: &TokenStream,
    ) -> TokenStream {
        let (call, ty) = (&self.call, self.types[index].rust(&quote!(__tw)));
        quote_spanned!(span=> __tw::Call::expect::<#ty>(#call, #operator, &__TYPES[#index], #value))
    }

    fn if_else(&self, branch: &If, span: Span) -> TokenStream {
        let (call, condition) = (&self.call, self.value(&branch.condition));
        let (first, second) = (self.block(&branch.first, span), self.block(&branch.second, span));
        if let Some(content) = &branch.content {
            let option = exported("Option");
            return quote_spanned!(span=> if let __tw::#option::Some(#content) = #condition #first else #second);
        }
        if branch.is_static {
            return quote_spanned!(span=> if __tw::decide(#call.builder(), #condition) #first else #second);
        }
        let (names, variables) = lent(&branch.changed);
        quote_spanned!(span=> {
            let mut __if = __tw::Branches::new(#call.builder(), #condition, #names);
            while __tw::Branches::end(if __if.begin(#variables) #first else #second, &mut __if, #variables) {}
            __if.value()
        })
    }
}

fn after(bindings: &TokenStream, call: TokenStream, span: Span) -> TokenStream {
    if bindings.is_empty() {
        call
    } else {
        quote_spanned!(span=> __tw::Is::get({ #bindings #call }))
    }
}

pub fn known_setting(value: &TokenStream, span: Span) -> TokenStream {
    quote_spanned!(span=> __tw::Constant(#value.__copied()).known())
}

/// The names of the variables that a branch or loop may change, and those variables.
fn lent(Changed { assigned, receivers }: &Changed) -> (TokenStream, TokenStream) {
    let names = assigned.iter().chain(receivers).map(shown);
    (
        quote!(&[#(#names),*]),
        quote!(&mut [#(&mut #assigned,)* #(&mut __tw::Receiver(&mut #receivers)),*]),
    )
}

fn literal_value(literal: &Lit) -> TokenStream {
    let span = literal.span();
    match literal {
        Lit::Float(_) => quote_spanned!(span=> __tw::scalar(#literal)),
        Lit::Bool(_) => quote_spanned!(span=> __tw::condition(#literal)),
        _ => quote!(#literal),
    }
}
