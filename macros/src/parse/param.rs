//! `#[param(..)]`.

use crate::ast::Naming;
use syn::{Attribute, Error, Expr, Ident, LitInt, LitStr, Meta, Result, parse_quote};

/// Removes every `#[param]` from `attributes`, and reads them.
pub fn take_naming(attributes: &mut Vec<Attribute>) -> Result<Naming> {
    let mut naming = Naming::default();
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("param")) {
        naming.is_parameter = true;
        if matches!(attribute.meta, Meta::Path(_)) {
            naming.is_bare = true;
            continue;
        }
        attribute.parse_nested_meta(|option| {
            match option.path.require_ident()?.to_string().as_str() {
                "name" => naming.name = Some(option.value()?.parse::<LitStr>()?.value()),
                "flatten" => naming.flatten = true,
                "start" => {
                    naming.start =
                        option.value()?.parse::<LitInt>()?.base10_parse::<u32>()? as usize
                }
                "buffer" => naming.buffer = true,
                "init" => naming.init = Some(init(option.value()?.parse()?)?),
                "when" => naming.when = Some(option.value()?.parse()?),
                _ => {
                    return Err(option
                        .error("expected `name`, `flatten`, `start`, `buffer`, `init` or `when`"));
                }
            }
            Ok(())
        })?;
    }
    Ok(naming)
}

fn init(written: Expr) -> Result<(Ident, Expr)> {
    let name = |expr: &Expr| {
        if let Expr::Path(path) = expr { path.path.get_ident().map(Ident::to_string) } else { None }
    };
    let (name, value) = match &written {
        Expr::Call(call) if call.args.len() == 1 => (name(&call.func), call.args.first().cloned()),
        other => (name(other), None),
    };
    Ok(match (name.as_deref(), value) {
        (Some("zeros"), None) => (parse_quote!(Constant), parse_quote!(0.0)),
        (Some("ones"), None) => (parse_quote!(Constant), parse_quote!(1.0)),
        (Some("constant"), Some(value)) => (parse_quote!(Constant), value),
        (Some("uniform"), Some(value)) => (parse_quote!(Uniform), value),
        (Some("normal"), Some(value)) => (parse_quote!(Normal), value),
        _ => {
            let message = "expected `zeros`, `ones`, `constant(value)`, `uniform(bound)` or `normal(deviation)`";
            return Err(Error::new_spanned(written, message));
        }
    })
}
