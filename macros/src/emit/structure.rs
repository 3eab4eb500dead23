//! A struct of parameters.

use super::{
    methods::struct_search,
    spans::hidden_from_clippy,
    types::{bounded_elements, example_element, graph_lifetime, inherited, line, name_hash},
};
use crate::ast::{Head, Member, Type};
use proc_macro2::TokenStream;
use quote::quote;

pub fn expand(library: &TokenStream, head: &Head) -> TokenStream {
    let Head { visibility, name, generics, members, .. } = head;
    let (attributes, is_transparent) = (head.own_attributes(), head.is_transparent());
    let (g, hidden, cfgs) =
        (graph_lifetime(), hidden_from_clippy(library), inherited(head, &["cfg"]));
    let bounded = bounded_elements(head);
    let defaults: Vec<_> = generics.elements.iter().map(example_element).collect();
    let elements: Vec<_> = generics.elements.iter().map(|element| &element.ident).collect();
    let this = quote!(#name<#g, #(#elements),*>);

    let types: Vec<_> = members.iter().map(|member| member.ty.rust(library)).collect();
    let fields = members.iter().zip(&types).map(|(member, ty)| {
        let Member { attributes, visibility, name, .. } = member;
        quote!(#(#attributes)* #visibility #name: #ty)
    });
    // A tensor is always `Copy`.
    let held = members.iter().zip(&types).filter(|(it, _)| !matches!(it.ty, Type::Tensor { .. }));
    let held: Vec<_> = held.map(|(_, ty)| ty).collect();
    let all_held = quote!(__Held<#g, #(#elements),*>);
    let names: Vec<_> = members.iter().map(|member| &member.name).collect();
    let positions = 0..members.len();
    let (title, descriptions) = (name.to_string(), members.iter().map(Member::description));
    let variables = generics.variables.iter().map(|(variable, _)| variable.to_string());
    let search = struct_search(members.iter().flat_map(|field| field.ty.struct_paths()));
    let hash = name_hash(&format!("{title}:{}", line(name.span())));

    quote! {
        #(#attributes)*
        #visibility struct #name<#g, #(#bounded = #defaults),*> {
            #(#fields,)*
            #[doc(hidden)]
            #visibility __sizes: #library::StructSizes<#g>,
        }

        #(#cfgs)*
        #hidden
        const _: () = {
            use #library as __tw;
            use __tw::WithoutMethods as _;

            const __TYPE: &__tw::StructType = &__tw::StructType {
                name: #title,
                id: __tw::function_id(::core::module_path!(), #hash),
                variables: &[#(#variables),*],
                elements: &[#(<#defaults as __tw::Element>::DTYPE),*],
                fields: &[#(#descriptions),*],
                is_transparent: #is_transparent,
                has_changing_methods: <#name<'static>>::__ALL_IMPLS_OF_A_STRUCT_GO_IN_ONE_BLOCK.changes_self,
            };

            impl #name<'static> {
                #search
            }

            impl<#g, #(#bounded),*> __tw::Parameters<#g> for #this {
                const TYPE: &'static __tw::StructType = __TYPE;

                fn from_fields(__fields: &__tw::Fields<#g>) -> Self {
                    Self { #(#names: __tw::Item::__declare(&__fields.get(#positions)),)* __sizes: __fields.sizes }
                }
            }

            impl<#g, #(#bounded),*> __tw::Item<#g> for #this {
                fn __view(&mut self) -> __tw::View<'_, #g> {
                    let mut __viewer = __Viewer::Whole(self);
                    __tw::Clone::clone_from(&mut __viewer, &__Viewer::Viewed(__tw::View::Other));
                    if let __Viewer::Viewed(__view) = __viewer { __view } else { __tw::View::Other }
                }

                fn __declare(__slot: &__tw::Slot<#g>) -> Self {
                    __tw::Parameters::from_fields(&__slot.fields(__TYPE))
                }
            }

            #[automatically_derived]
            impl<#g, #(#bounded),*> __tw::Clone for #this {
                fn clone(&self) -> Self {
                    Self { #(#names: __tw::Clone::clone(&self.#names),)* __sizes: self.__sizes }
                }
            }

            // rustc warns of a field that no body reads, and overlooks reads only in a derived `Clone`.
            enum __Viewer<'__a, #g, #(#bounded),*> {
                Whole(&'__a mut #this),
                Viewed(__tw::View<'__a, #g>),
            }

            #[automatically_derived]
            impl<#g, #(#bounded),*> __tw::Clone for __Viewer<'_, #g, #(#elements),*> {
                fn clone(&self) -> Self {
                    Self::Viewed(__tw::View::Other)
                }

                fn clone_from(&mut self, __empty: &Self) {
                    if let Self::Whole(__whole) = ::core::mem::replace(self, __tw::Clone::clone(__empty)) {
                        let __fields = __tw::list([#(__tw::Item::__view(&mut __whole.#names)),*]);
                        *self = Self::Viewed(__tw::View::Struct(&mut __whole.__sizes, __TYPE, __fields));
                    }
                }
            }

            // A use of the struct, which only the graph makes.
            let _ = <#name<'static> as __tw::Item<'static>>::__view;
            let _ = <#name<'static> as __tw::Item<'static>>::__declare;

            // An array of layers is a `Vec`, so this holds only for structs without one.
            type __Held<#g, #(#elements),*> = (#this, #(#held),*);
            impl<#g, #(#bounded),*> ::core::marker::Copy for #this
            where
                #(for<'__any> <#all_held as __tw::HasField<#held>>::Field: ::core::marker::Copy,)*
            {}
        };
    }
}
