//! A function: the ordinary one, and the hidden struct of its name that carries the rest.

use super::{
    methods::function_search,
    real::{self, call_local},
    replay::Replay,
    spans::{generated, generated_name, hidden_from_clippy},
    types::{bounded_elements, graph_lifetime, here, inherited, line, variant},
    verdict::verdict,
};
use crate::ast::{
    Body, Function, Head, Member, Type, VariableId, VariableKind, held_argument, symbol_local,
};
use crate::text::shown;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use std::hash::{DefaultHasher, Hash, Hasher};
use syn::{Ident, Token};

/// The default of clippy's `too_many_arguments`, which spares only functions of a foreign ABI.
const CLIPPY_ARGUMENTS: usize = 7;

/// `is_called` says whether another function of its block calls it.
pub fn expand(
    library: &TokenStream,
    function: &Function,
    body: syn::Result<Body>,
    is_called: bool,
) -> TokenStream {
    let name = &function.carrier();
    let visibility = function.owner.is_none().then_some(&function.head.visibility);
    let (hidden, cfgs) = (hidden_from_clippy(library), inherited(&function.head, &["cfg"]));
    let user_lints = inherited(&function.head, &["allow", "warn", "deny"]);
    let struct_name = generated_name(name);
    let (wrapper, graph) =
        (wrapper(library, function), function.owner.is_none().then(|| graph(function)));
    let tail = body.as_ref().ok().and_then(|body| body.block.tail.as_ref());
    let result_span = tail.map_or(name.span(), |tail| tail.span);
    let signature = signature(function, result_span);
    let (fallbacks, (rest, verdict)) = match body {
        Ok(body) => {
            let aliases = body.imports.iter().map(|(alias, _)| alias);
            (
                quote!(#(use __tw::NotAGraphFunction as #aliases;)*),
                checked(function, &body, result_span, is_called),
            )
        }
        Err(error) => (TokenStream::new(), (stub(function, error), TokenStream::new())),
    };
    quote! {
        #wrapper

        #(#cfgs)*
        #[doc(hidden)]
        #visibility struct #struct_name {}

        #(#cfgs)*
        #hidden
        #(#user_lints)*
        const _: () = {
            use #library as __tw;
            use __tw::{Arithmetic as _, Copied as _, Unfit as _, SliceList as _};
            // A plain Rust function has no struct to shadow its alias here.
            #fallbacks
            {
                impl #name {
                    #signature
                    #graph
                }
                #rest
            }
            #verdict
        };
    }
}

/// Whether rust-analyzer runs the macro. rustc would warn the user's crate of a `cfg(rust_analyzer)`.
fn is_in_editor() -> bool {
    let program = std::env::current_exe().unwrap_or_default();
    program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("rust-analyzer"))
}

fn element_names(head: &Head) -> Vec<&Ident> {
    head.generics.elements.iter().map(|element| &element.ident).collect()
}

fn argument_names(head: &Head) -> Vec<&Ident> {
    head.members.iter().map(|member| &member.name).collect()
}

/// The function that Rust callers see.
fn wrapper(library: &TokenStream, function: &Function) -> TokenStream {
    let Head { visibility, members, .. } = &function.head;
    let (g, call, bounded) = (graph_lifetime(), call_local(), bounded_elements(&function.head));
    let (elements, names) = (element_names(&function.head), argument_names(&function.head));
    let (attributes, hidden) = (function.head.own_attributes(), hidden_from_clippy(library));
    let (types, values): (Vec<_>, Vec<_>) = members
        .iter()
        .map(|member @ Member { name, ty, .. }| match ty {
            _ if member.is_state => (member.rust(library), quote!(#name)),
            Type::Integer(..) => (quote!(impl #library::IntoDim<#g>), quote!(#library::dim(#name))),
            Type::Float(_) => {
                (quote!(impl #library::IntoScalar<#g>), quote!(#library::scalar(#name)))
            }
            Type::Flag(_) => {
                (quote!(impl #library::IntoCondition<#g>), quote!(#library::condition(#name)))
            }
            Type::List(item, _) => {
                let item = item.rust(library);
                (
                    quote!(impl #library::IntoList<#item>),
                    quote!(#library::IntoList::into_list(#name)),
                )
            }
            _ => (ty.rust(library), quote!(#name)),
        })
        .unzip();
    let held: Vec<_> = (0..members.len()).map(held_argument).collect();
    let views = members.iter().zip(&held).map(|(member, held)| match &member.ty {
        Type::Config(_, settings) => {
            let parts = settings.iter().map(|(_, part)| part);
            quote!(#library::config_view([#(#library::dim(#held #parts)),*]))
        }
        _ if member.is_state => quote!(#library::Item::__view(&mut *#held)),
        _ => quote!(#library::Item::__view(&mut #held)),
    });
    let mut inputs: Vec<_> = names.iter().zip(types).map(|(name, ty)| quote!(#name: #ty)).collect();
    let (own, shared) =
        bounded.split_at(bounded.len() - function.owner.as_ref().map_or(0, |it| it.elements));
    let (mut generics, mut receiver) = (quote!(#g, #(#own),*), TokenStream::new());
    if function.owner.is_some() {
        let (this, is_state) = (&members[0].name, members[0].is_state);
        inputs[0] = if is_state { quote!(&mut self) } else { quote!(&self) };
        let value = if is_state { quote!(self) } else { quote!(#library::Clone::clone(self)) };
        (generics, receiver) = (quote!(#(#own),*), quote!(let #this = #value;));
    }
    let name = function.carrier();
    // A model that is only ever used through `graph()` is no dead code.
    let (function_name, result) =
        (generated_name(&function.head.name), function.result.rust(library));
    let definition = quote! {
        fn #function_name<#generics>(#(#inputs),*) -> #result {
            #receiver
            #(let mut #held = #values;)*
            let #call = #library::Call::enter(#name::__SIGNATURE, &mut [#(#views),*]);
            let result = #library::Is::<#result>::get(#name::__body::<#(#elements),*>(&#call, (#(#held,)*)));
            #call.leave(result)
        }
    };
    let attributes = quote!(#(#attributes)* #hidden);
    let ordinary = quote!(#attributes #[track_caller] #visibility #definition);
    let items = if members.len() <= CLIPPY_ARGUMENTS {
        ordinary
    } else {
        quote! {
            #[cfg(not(clippy))]
            #ordinary
            #[cfg(clippy)]
            #attributes #visibility extern "C" #definition
        }
    };
    if function.owner.is_none() {
        return items;
    }
    let (cfgs, owner) = (inherited(&function.head, &["cfg"]), members[0].ty.rust(library));
    quote!(#(#cfgs)* #hidden impl<#g, #(#shared),*> #owner { #items })
}

/// `name::graph()`.
fn graph(function: &Function) -> TokenStream {
    let head = &function.head;
    let (call, bounded, elements) = (call_local(), bounded_elements(head), element_names(head));
    let variables =
        || head.generics.variables.iter().filter(|(_, kind)| *kind != VariableKind::Symbol);
    let depths = variables().filter(|(_, kind)| *kind == VariableKind::Depth).map(|(name, _)| name);
    let known = variables().map(|(name, _)| name);
    let (mut plain, mut values, mut settings) = (Vec::new(), Vec::new(), Vec::new());
    for (index, Member { name, ty, is_state, lengths, .. }) in head.members.iter().enumerate() {
        let (written, value) = match ty {
            // It is dropped, which updates it, at the end of the statement that calls the body.
            _ if *is_state => (None, quote!(&mut *#call.state(#index))),
            Type::Integer(integer, _) => (Some(quote!(#integer)), quote!(__tw::dim(#name))),
            Type::Float(float) => (Some(quote!(#float)), quote!(__tw::scalar(#name))),
            Type::Flag(_) => (Some(quote!(bool)), quote!(__tw::condition(#name))),
            Type::Config(ty, parts) => {
                for (VariableId(variable), part) in parts {
                    let hidden = &head.generics.variables[*variable].0;
                    settings.push(quote!(let #hidden = #name #part;));
                }
                (Some(quote!(&#ty)), quote!(#name))
            }
            Type::Optional(..) => (Some(quote!(bool)), quote!(#call.declare(#index))),
            _ => (None, quote!(#call.declare(#index))),
        };
        plain.extend(written.map(|ty| quote!(#name: #ty)));
        plain.extend(lengths.iter().map(|len| quote!(#len: usize)));
        values.push(value);
    }
    let (builder, result) =
        (Ident::new("__builder", Span::mixed_site()), Ident::new("__result", Span::mixed_site()));
    quote! {
        /// The function as a graph. Its tensor arguments are the inputs, its struct arguments the
        /// parameters, and its symbols stay open until validation.
        pub fn graph<#(const #depths: usize,)* #(#bounded),*>(#(#plain),*) -> __tw::Graph {
            #(#settings)*
            let #builder = __tw::Builder::new();
            let #call = __tw::Call::root(&#builder, Self::__SIGNATURE, &[#(#known as i128),*]);
            let #result = __tw::Is::get(Self::__body::<#(#elements),*>(&#call, (#(#values,)*)));
            #call.finish(#result);
            #builder.finish()
        }
    }
}

fn signature(function: &Function, result_span: Span) -> TokenStream {
    let head = &function.head;
    let variables = head.generics.variables.iter().enumerate().map(|(index, (name, kind))| {
        let kind = variant(match kind {
            VariableKind::Symbol => "Symbol",
            VariableKind::Depth => "Depth",
            _ => "Argument",
        });
        let setting = head.generics.settings.iter().find(|(variable, _)| variable.0 == index);
        let (place, name) =
            (here(name.span()), setting.map_or_else(|| name.to_string(), |it| it.1.clone()));
        quote!((#name, __tw::VariableKind::#kind, #place))
    });
    let leading = head.generics.leading.iter().map(|name| format!("..{name}"));
    let (name, arguments) = (function.title(), head.members.iter().map(Member::description));
    let (result, result_place) = (function.result.description(), here(result_span));
    let is_transparent = head.is_transparent();
    let mut hasher = DefaultHasher::new();
    let body = function.body.as_ref().ok().map(ToString::to_string);
    (&name, line(head.name.span()), body).hash(&mut hasher);
    // Always of one width, since an editor completes only if the text before the body keeps its length.
    let hash = syn::LitInt::new(&format!("{:#018x}", hasher.finish()), Span::call_site());
    quote! {
        #[doc(hidden)]
        pub const __SIGNATURE: &'static __tw::Signature = &__tw::Signature {
            name: #name,
            id: __tw::function_id(::core::module_path!(), #hash),
            variables: &[#(#variables),*],
            leading: &[#(#leading),*],
            arguments: &[#(#arguments),*],
            result: #result,
            result_place: #result_place,
            is_transparent: #is_transparent,
        };
    }
}

/// The function that holds the user's code, with `block` as that code.
fn body_function(function: &Function, block: &TokenStream) -> TokenStream {
    let head = &function.head;
    let (g, call, bounded, library) =
        (graph_lifetime(), call_local(), bounded_elements(head), quote!(__tw));
    let patterns = head.members.iter().enumerate().map(|(index, member)| {
        let name = if member.is_state { held_argument(index) } else { member.name.clone() };
        let mutable =
            (member.mutable && !member.is_state).then(|| quote_spanned!(name.span()=> mut));
        quote!(#mutable #name)
    });
    let types = head.members.iter().map(|member| member.rust(&library));
    // The body works on a copy of its state, as on any other variable.
    let state = head.members.iter().enumerate().filter(|(_, member)| member.is_state);
    let (copies, updates): (Vec<_>, Vec<_>) = state
        .map(|(index, Member { name, .. })| {
            let (held, text) = (held_argument(index), shown(name));
            (
                quote!(let mut #name = __tw::Clone::clone(&*#held); let _ = &mut #name;),
                quote_spanned!(name.span()=> __tw::assign(#call.builder(), #text, #name, #held);),
            )
        })
        .unzip();
    let symbols = head.generics.variables.iter().enumerate();
    let symbols =
        symbols.filter(|(_, (_, kind))| matches!(kind, VariableKind::Symbol | VariableKind::Depth));
    let (positions, symbols): (Vec<_>, Vec<_>) =
        symbols.map(|(index, (name, _))| (index, symbol_local(VariableId(index), name))).unzip();
    // An argument may be there only for the dimensions in its type.
    let sizes = head
        .members
        .iter()
        .filter(|member| matches!(member.ty, Type::Integer(..)))
        .map(|member| &member.name);
    let configs =
        head.members.iter().enumerate().filter(|(_, it)| matches!(it.ty, Type::Config(..)));
    let (held_configs, configs): (Vec<_>, Vec<_>) =
        configs.map(|(index, it)| (held_argument(index), &it.name)).unzip();
    let value = Ident::new("__result", Span::mixed_site());
    let (result, track_caller) =
        (function.result.rust(&library), inherited(head, &["track_caller"]));
    quote! {
        #(#track_caller)*
        fn __body<#g, #(#bounded),*>(#call: &__tw::Call<#g>, (#(#patterns,)*): (#(#types,)*)) -> impl __tw::Is<#result> {
            #(let #symbols = #call.size(#positions);)*
            #(let _ = #sizes;)*
            #(let #held_configs = #configs;)*
            #(#copies)*
            let #value: #result = #block;
            #(#updates)*
            #value
        }
    }
}

/// `__replay_call`, which gives the summary of a function's own check and replays it if need be.
fn replay_call(summary: &TokenStream, replay: &TokenStream) -> TokenStream {
    quote! {
        #[doc(hidden)]
        pub const fn __replay_call(
            __replay: &mut __tw::Replay,
            __site: __tw::Site,
            _: &str,
            __elements: &[__tw::ElementType],
            __arguments: &[__tw::Value],
        ) -> __tw::Value {
            match __replay.enter(__site, (Self::__SIGNATURE, #summary), __elements, __arguments) {
                __tw::Entered::Done(__result) => __result,
                __tw::Entered::Replay(__frame) => {
                    let __result = #replay;
                    __replay.leave(&__frame, __arguments, __result)
                }
            }
        }
    }
}

/// The items of a function whose body is in the language, and the statement that checks it.
fn checked(
    function: &Function,
    body: &Body,
    result_span: Span,
    is_called: bool,
) -> (TokenStream, TokenStream) {
    let name = &function.carrier();
    let (mut imports, mut bare_imports) = (Vec::new(), Vec::new());
    for (alias, path) in &body.imports {
        match path.get_ident() {
            // The stand-in lets the import succeed. A misspelt name is then reported only where the
            // real body calls it, as a function that is missing, and with rustc's suggestions.
            Some(callee) => {
                let (callee, alias) = (generated_name(callee), generated_name(alias));
                bare_imports.push(quote!(fn #callee() {} use #callee as #alias;));
            }
            None => imports.push(quote!(use #path as #alias;)),
        }
    }
    let (types, count) = (body.types.iter().map(Type::description), body.types.len());
    let real =
        body_function(function, &real::Real::new(&body.types).block(&body.block, result_span));
    let mut replay = Replay::new(body);
    let search = (!body.structs.is_empty()).then(|| function_search(&body.structs));
    let replayed = replay.function(function, body, result_span);
    let call = replay_call(
        &quote!(Self::__SUMMARY),
        &quote!(Self::__replay(__replay, &__frame.scope, __arguments)),
    );
    let steps = replay.sites.len();
    // Clippy leaves arithmetic alone if it is written within the span of a constant.
    let end = function.body.as_ref().map_or(name.span(), |body| body.span_close());
    let (start, end) = (Token![const](generated(name.span())), Token![;](generated(end)));
    let items = quote! {
        #(#imports)*
        const __TYPES: &[__tw::Type; #count] = &[#(#types),*];

        #start _: () = {
            impl #name {
                #real
            }
        } #end
    };
    if is_in_editor() {
        return (items, TokenStream::new());
    }
    let items = quote! {
        #items
        {
            #(#bare_imports)*

            impl #name {
                #replayed
                #search
                #call

                // This lint is rustc's limit on the steps of a constant, and no span escapes it.
                #[allow(long_running_const_eval)]
                const __SUMMARY: &'static __tw::Summary = &{
                    let mut __replay = __tw::Replay::new();
                    let __scope = __replay.generic(Self::__SIGNATURE, #is_called);
                    let __result = Self::__replay(&mut __replay, &__scope, &[]);
                    __replay.summary(&__result, #steps)
                };
            }
        }
    };
    (items, verdict(function, &replay))
}

/// In place of a body that is not in the language: its error, and a function that callers can use.
fn stub(function: &Function, error: syn::Error) -> TokenStream {
    let (name, error, call) = (&function.carrier(), error.into_compile_error(), call_local());
    let written = function.body.as_ref().map_or_else(|_| quote!({}), |body| quote!(#body));
    let uses = function.head.members.iter().map(|Member { mutable, name, .. }| {
        let mutable = mutable.then(|| quote!(mut));
        quote!(let _ = &#mutable #name;)
    });
    // The body as it is written keeps completion working while it is being typed.
    let block = if is_in_editor() { written } else { quote!({ #(#uses)* #call.poisoned() }) };
    let body = body_function(function, &block);
    let replay_call = replay_call(&quote!(&__tw::Summary::BROKEN), &quote!(__tw::Value::Unknown));
    quote! {
        impl #name {
            #body
            #replay_call
        }

        #error
    }
}
