//! Showing an item's dimensions in its documentation, since the Rust that it becomes has none.

use crate::text::type_text;
use syn::{Attribute, FnArg, GenericParam, Generics, Ident, ReturnType, Signature, parse_quote};

pub fn document_struct(attributes: &mut Vec<Attribute>, name: &Ident, generics: &Generics) {
    append(attributes, || format!("struct {name}{}", generics_text(generics)));
}

pub fn document_function(attributes: &mut Vec<Attribute>, signature: &Signature) {
    append(attributes, || {
        let mut text = format!("fn {}{}(\n", signature.ident, generics_text(&signature.generics));
        for argument in &signature.inputs {
            text += &match argument {
                FnArg::Typed(it) => format!("    {}: {},\n", type_text(&it.pat), type_text(&it.ty)),
                FnArg::Receiver(this) => format!("    {},\n", type_text(this)),
            };
        }
        match &signature.output {
            ReturnType::Default => text + ")",
            ReturnType::Type(_, result) => format!("{text}) -> {}", type_text(result)),
        }
    });
}

/// An item without a doc comment is left alone, so that `missing_docs` still finds it.
fn append(attributes: &mut Vec<Attribute>, declaration: impl FnOnce() -> String) {
    let is_comment = |attribute: &Attribute| {
        attribute.path().is_ident("doc") && attribute.meta.require_name_value().is_ok()
    };
    if attributes.iter().any(is_comment) {
        let text = format!("\nIn `graph!`:\n```text\n{}\n```", declaration());
        attributes.extend(text.lines().map(|line| -> Attribute {
            let line = format!(" {line}");
            parse_quote!(#[doc = #line])
        }));
    }
}

fn generics_text(generics: &Generics) -> String {
    let parameters = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Const(depth) => format!("const {}: usize", depth.ident),
        GenericParam::Type(element) if !element.bounds.is_empty() => {
            let default = element.default.as_ref().map(|ty| format!(" = {}", type_text(ty)));
            format!(
                "{}: {}{}",
                element.ident,
                type_text(&element.bounds),
                default.unwrap_or_default()
            )
        }
        symbol => type_text(symbol),
    });
    let list = parameters.collect::<Vec<_>>().join(", ");
    if list.is_empty() { list } else { format!("<{list}>") }
}
