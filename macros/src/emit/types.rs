//! Declared types, as Rust types and as constant descriptions.

use super::spans::exported;
use crate::{
    ast::{Element, Head, Member, Operator, Size, Type},
    text::{shown, source_text},
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, Ident, Lifetime, Path, TypeParam, spanned::Spanned};

/// The lifetime of the graph, which the user never writes.
pub fn graph_lifetime() -> Lifetime {
    Lifetime::new("'g", Span::call_site())
}

/// The attributes that every item of an expansion needs too.
pub fn inherited(head: &Head, names: &[&str]) -> Vec<Attribute> {
    let is_named =
        |attribute: &&Attribute| names.iter().any(|name| attribute.path().is_ident(name));
    head.attributes.iter().filter(is_named).cloned().collect()
}

/// A type that satisfies an element type's bounds.
pub fn example_element(element: &TypeParam) -> TokenStream {
    let bounds = element.bounds.to_token_stream().to_string();
    match &element.default {
        Some(default) => default.to_token_stream(),
        None if bounds.contains("Integer") || bounds.contains("Bits") => quote!(i64),
        None => quote!(f32),
    }
}

/// `E: Float`, without its default.
pub fn bounded_elements(head: &Head) -> Vec<TokenStream> {
    head.generics
        .elements
        .iter()
        .map(|TypeParam { ident, bounds, .. }| quote!(#ident: #bounds))
        .collect()
}

impl ToTokens for Element {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Generic(_, name) => name.to_tokens(tokens),
            Self::Concrete(ty) => ty.to_tokens(tokens),
        }
    }
}

impl Element {
    pub fn description(&self) -> TokenStream {
        match self {
            Self::Generic(index, name) => {
                let name = name.to_string();
                quote!(__tw::ElementType::Generic(#index, #name))
            }
            Self::Concrete(ty) => {
                let element = exported("Element");
                quote_spanned!(ty.span()=> __tw::ElementType::Known(<#ty as __tw::#element>::DTYPE))
            }
        }
    }
}

/// A struct with its default element types.
pub fn static_type(path: &Path) -> TokenStream {
    quote_spanned!(path.span()=> #path<'static>)
}

/// The same for one text wherever it stands.
pub fn name_hash(text: &str) -> u64 {
    text.bytes().fold(0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// What tells a constant from others, however it is reached.
pub fn constant_name(constant: impl ToTokens) -> u64 {
    name_hash(source_text(constant).rsplit("::").next().unwrap_or_default())
}

/// The description of a struct.
pub fn struct_type(path: &Path) -> TokenStream {
    let parameters = exported("Parameters");
    quote_spanned!(path.span()=> <#path<'static> as __tw::#parameters<'static>>::TYPE)
}

pub fn variant(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

pub fn here(span: Span) -> TokenStream {
    quote_spanned!(span=> __tw::here())
}

/// 0 in a test, where there is no compiler to ask.
pub fn line(span: Span) -> u32 {
    if proc_macro::is_available() { span.unwrap().line() as u32 } else { 0 }
}

impl Size {
    fn description(&self) -> TokenStream {
        match self {
            Self::Literal(value) => quote!(__tw::Size::Fixed(#value)),
            Self::Constant(path) => {
                let name = constant_name(path);
                quote_spanned!(path.span()=> __tw::Size::Named(__tw::dimension(#path), #name))
            }
            Self::Variable(variable) => {
                let index = variable.0;
                quote!(__tw::Size::Variable(__tw::Variable(#index)))
            }
            Self::Binary(operator, left, right) => {
                let (left, right) = (left.description(), right.description());
                let (kind, family, name) = match operator {
                    Operator::Comparison(name) => ("Compare", "CompareOp", *name),
                    Operator::Arithmetic(_, name) => ("Apply", "DimOp", name.unwrap_or_default()),
                    Operator::And => ("Apply", "DimOp", "Min"),
                    Operator::Or => ("Apply", "DimOp", "Max"),
                };
                let [kind, family, name] = [kind, family, name].map(variant);
                quote!(__tw::Size::#kind(__tw::#family::#name, &#left, &#right))
            }
            Self::Any | Self::Open => quote!(__tw::Size::Any),
        }
    }
}

pub fn option(value: Option<TokenStream>) -> TokenStream {
    value.map_or_else(|| quote!(__tw::Option::None), |value| quote!(__tw::Option::Some(#value)))
}

impl Type {
    /// The Rust type of its values, with `library` as the path to the library.
    pub fn rust(&self, library: &TokenStream) -> TokenStream {
        let g = graph_lifetime();
        match self {
            Self::Tensor { span, element, .. } => {
                let tensor = exported("Tensor");
                quote_spanned!(*span=> #library::#tensor<#g, #element>)
            }
            Self::Struct { path, elements, .. } => {
                quote_spanned!(path.span()=> #path<#g, #(#elements),*>)
            }
            Self::List(item, _) => {
                let item = item.rust(library);
                quote!(#library::Vec<#item>)
            }
            Self::Optional(item, _) => {
                let item = item.rust(library);
                quote!(#library::Option<#item>)
            }
            Self::Tuple(items) => {
                let items = items.iter().map(|item| item.rust(library));
                quote!((#(#items,)*))
            }
            Self::Integer(..) => quote!(#library::Dim<#g>),
            Self::Flag(_) => quote!(#library::Condition<#g>),
            Self::Float(_) => quote!(#library::Scalar<#g>),
            Self::Config(ty, _) => quote!(&#ty),
        }
    }

    /// An `Init` of this kind, for parameters of this type.
    fn init(&self, kind: &Ident, value: &syn::Expr) -> TokenStream {
        let element = match self {
            Self::List(item, _) | Self::Optional(item, _) => return item.init(kind, value),
            Self::Tensor { element, .. } => element.description(),
            _ => quote!(__tw::ElementType::Inferred),
        };
        let (checks, init) = (division_checks(value), quote!(__tw::Init::#kind((#value) as f64)));
        let fitting = quote_spanned!(value.span()=> __tw::fitting_init(#init, #element));
        quote!({ #checks #fitting })
    }

    pub fn description(&self) -> TokenStream {
        let sized = |kind: &str, item: Option<&Self>, size: &Size| {
            let (kind, item, size) =
                (variant(kind), item.map(Self::description).into_iter(), size.description());
            quote!(__tw::Type::#kind(#(&#item,)* #size))
        };
        match self {
            Self::Tensor { element, leading, sizes, .. } => {
                let (element, sizes) = (element.description(), sizes.iter().map(Size::description));
                let leading = option(
                    leading.map(|leading| leading.0).map(|index| quote!(__tw::Leading(#index))),
                );
                quote!(__tw::Type::Tensor(#element, #leading, &[#(#sizes),*]))
            }
            Self::Struct { path, sizes, elements } => {
                let (ty, count, sizes) =
                    (struct_type(path), sizes.len(), sizes.iter().map(Size::description));
                let ty = quote_spanned!(path.segments.last().span()=> __tw::StructType::given(#ty, #count));
                let elements = elements.iter().map(Element::description);
                quote!(__tw::Type::Struct(#ty, &[#(#sizes),*], &[#(#elements),*]))
            }
            Self::Tuple(items) => {
                let items = items.iter().map(Self::description);
                quote!(__tw::Type::Tuple(&[#(#items),*]))
            }
            Self::List(item, len) => sized("List", Some(item), len),
            Self::Optional(item, when) => sized("Optional", Some(item), when),
            Self::Integer(_, size) => sized("Integer", None, size),
            Self::Flag(size) => sized("Flag", None, size),
            Self::Float(_) => quote!(__tw::Type::Float),
            Self::Config(_, settings) => {
                let settings = settings.iter().map(|(variable, part)| {
                    let (size, part) = (Size::Variable(*variable).description(), source_text(part));
                    quote!((#size, #part))
                });
                quote!(__tw::Type::Config(&[#(#settings),*]))
            }
        }
    }
}

/// A check of each division in the arithmetic of `expr`. What a cast holds is as the user meant it.
fn division_checks(expr: &syn::Expr) -> TokenStream {
    match expr {
        syn::Expr::Group(syn::ExprGroup { expr, .. })
        | syn::Expr::Paren(syn::ExprParen { expr, .. })
        | syn::Expr::Unary(syn::ExprUnary { expr, .. }) => division_checks(expr),
        syn::Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
            let mut checks: TokenStream =
                [left, right].map(|side| division_checks(side)).into_iter().collect();
            if let syn::BinOp::Div(_) = op {
                let values = quote!((#expr) as f64, (#left) as f64, (#right) as f64);
                checks.extend(quote_spanned!(op.span()=> __tw::exact_quotient(#values);));
            }
            checks
        }
        _ => TokenStream::new(),
    }
}

impl Member {
    /// The Rust type of an argument.
    pub fn rust(&self, library: &TokenStream) -> TokenStream {
        let (reference, ty) = (self.is_state.then(|| quote!(&mut)), self.ty.rust(library));
        quote!(#reference #ty)
    }

    pub fn description(&self) -> TokenStream {
        let (name, ty, place) = (shown(&self.name), self.ty.description(), here(self.name.span()));
        let crate::ast::Naming { is_parameter, is_bare, start, buffer, flatten, .. } = self.naming;
        let key = self.naming.name.as_ref().unwrap_or(&name);
        let key = option((!flatten).then(|| key.to_token_stream()));
        let init = option(self.naming.init.as_ref().map(|(kind, value)| self.ty.init(kind, value)));
        quote!(__tw::Member {
            name: #name, ty: #ty, place: #place, key: #key, start: #start,
            is_parameter: #is_parameter, is_never_state: #is_bare, is_buffer: #buffer, init: #init,
        })
    }
}
