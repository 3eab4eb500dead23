//! How a replay finds a method.
//!
//! A constant can call no function that it does not name, and the macro does not know the type of a
//! receiver. So a function asks each struct that it mentions, and a struct asks those in its fields,
//! until the receiver's own is found.

use super::{
    spans::hidden_from_clippy,
    types::{inherited, static_type},
};
use crate::{
    ast::{Function, Owner},
    text::{shown, source_text},
};
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use std::collections::{BTreeMap, HashSet};
use syn::Path;

/// Asks each struct in turn to replay `__call`.
fn search<'p>(structs: impl IntoIterator<Item = &'p Path>) -> TokenStream {
    let mut seen = HashSet::new();
    let structs = structs.into_iter().filter(|path| seen.insert(source_text(path)));
    let types = structs.map(static_type);
    quote!(false #(|| <#types>::__replay_method(__replay, __call))*)
}

/// The `__any_method` of a function whose body may hold these structs.
pub fn function_search(structs: &[Path]) -> TokenStream {
    let search = search(structs);
    quote! {
        const fn __any_method(
            __replay: &mut __tw::Replay,
            __site: __tw::Site,
            __name: &str,
            __element: __tw::ElementType,
            __operands: &[__tw::Value],
        ) -> __tw::Value {
            if let [__tw::Value::Struct(__ty, ..), ..] = __operands {
                let __call = &mut __replay.struct_call(__site, (__ty, __name), __element, __operands);
                if #search {
                    return __call.result(__replay);
                }
            }
            __replay.method(__site, __name, __element, __operands)
        }
    }
}

/// The `__replay_method` of a struct whose fields hold these.
pub fn struct_search<'p>(held: impl IntoIterator<Item = &'p Path>) -> TokenStream {
    let search = search(held);
    quote! {
        #[doc(hidden)]
        pub const fn __replay_method(__replay: &mut __tw::Replay, __call: &mut __tw::StructCall<'_>) -> bool {
            let __frames = __replay.frames;
            __replay.frames += 1;
            let __is_found = if __call.is_for(__TYPE) {
                __replay.frames += 2;
                Self::__ALL_IMPLS_OF_A_STRUCT_GO_IN_ONE_BLOCK.replay(__replay, __call);
                true
            } else {
                __replay.has_frames() && (#search)
            };
            __replay.frames = __frames;
            __is_found
        }
    }
}

/// The table of methods of each struct that has any among `functions`.
pub fn expand(library: &TokenStream, functions: &[&Function]) -> TokenStream {
    let mut by_owner: BTreeMap<String, (&Owner, Vec<&Function>)> = BTreeMap::new();
    for function in functions {
        if let Some(owner) = &function.owner {
            let (_, methods) =
                by_owner.entry(source_text(&owner.path)).or_insert((owner, Vec::new()));
            methods.push(function);
        }
    }
    by_owner.values().map(|(owner, methods)| table(library, owner, methods)).collect()
}

fn table(library: &TokenStream, owner: &Owner, methods: &[&Function]) -> TokenStream {
    let conditions = methods.iter().map(|method| {
        let cfgs = inherited(&method.head, &["cfg"]);
        let lists =
            cfgs.iter().filter_map(|cfg| cfg.meta.require_list().ok()).map(|list| &list.tokens);
        quote!(all(#(#lists),*))
    });
    let arms = methods.iter().map(|method| {
        let (cfgs, carrier) = (inherited(&method.head, &["cfg"]), method.carrier());
        let name = Literal::byte_string(shown(&method.head.name).as_bytes());
        quote!(#(#cfgs)* #name => #carrier::__replay_call(__replay, __site, "", __elements, __operands),)
    });
    let changes_self = methods.iter().any(|method| method.head.members[0].is_state);
    let (hidden, ty) = (hidden_from_clippy(library), static_type(&owner.path));
    quote! {
        #[cfg(any(#(#conditions),*))]
        #hidden
        const _: () = {
            use #library as __tw;

            #[doc(hidden)]
            #[derive(Clone, Copy, Debug)]
            pub struct __Methods {
                pub changes_self: bool,
            }

            impl #ty {
                #[doc(hidden)]
                pub const __ALL_IMPLS_OF_A_STRUCT_GO_IN_ONE_BLOCK: __Methods = __Methods { changes_self: #changes_self };
            }

            impl __Methods {
                #[doc(hidden)]
                pub const fn replay(self, __replay: &mut __tw::Replay, __call: &mut __tw::StructCall<'_>) {
                    let (__site, __elements, __operands) = (__call.site, __call.elements(), __call.operands);
                    __call.found = __tw::Option::Some(match __call.name.as_bytes() {
                        #(#arms)*
                        _ => return,
                    });
                }
            }
        };
    }
}
