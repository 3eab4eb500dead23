//! Calls of functions.

use super::{
    locals::{Lowering, lacking, unsupported},
    usage::{self, BUILTINS},
};
use crate::{
    ast::{Callee, Element, Expr, ExprKind, is_element_name},
    parse::check_name,
    text::source_text,
};
use proc_macro2::Span;
use quote::format_ident;
use syn::{
    AngleBracketedGenericArguments, Error, GenericArgument, Ident, Path, PathArguments, Result,
};

impl Lowering<'_> {
    pub fn call(&mut self, call: &syn::ExprCall) -> Result<Expr> {
        let mut callee = &*call.func;
        while let syn::Expr::Group(group) = callee {
            callee = &group.expr;
        }
        let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = callee else {
            return Err(lacking(
                &call.func,
                "calls of a value",
                "bind a closure with `let`, and call it by that name",
            ));
        };
        if let Some(closure) = path.get_ident().and_then(|name| self.find_closure(name)) {
            for (pattern, argument) in closure.inputs.iter().zip(&call.args) {
                self.refuse_alias(pattern, argument)?;
            }
            let arguments = self.exprs(&call.args)?;
            return self.call_closure(&closure, arguments, path.segments[0].ident.span());
        }
        if call.args.is_empty() && source_text(path) == "Vec::new" {
            return Ok(new_list(path.segments[1].ident.span()));
        }
        if path.is_ident("hyper_map") {
            return self.hyper_map(call);
        }
        let name = path.get_ident().filter(|name| self.siblings.function(name).is_none());
        let arguments = if name.is_some_and(|name| name == "Some" || usage::is_builtin(name)) {
            self.exprs(&call.args)?
        } else {
            self.arguments(&call.args, |_, _| true)?
        };
        self.apply(path, arguments, call.paren_token.span.join())
    }

    pub fn apply(
        &mut self,
        written: &Path,
        mut arguments: Vec<Expr>,
        parentheses: Span,
    ) -> Result<Expr> {
        let mut path = written.clone();
        let last = path.segments.last_mut().expect("a path has a segment");
        check_name(&last.ident)?;
        let (name, turbofish) = (last.ident.clone(), std::mem::take(&mut last.arguments));
        let elements = match &turbofish {
            PathArguments::AngleBracketed(turbofish) => self.turbofish(turbofish)?,
            _ => Vec::new(),
        };
        let is_bare = path.get_ident().is_some();
        let alias = if is_bare && let Some(sibling) = self.siblings.function(&name) {
            self.structs.extend(sibling.result.struct_paths().into_iter().cloned());
            self.called_siblings.push(name.clone());
            name.clone()
        } else if is_bare && name == "Some" && arguments.len() == 1 {
            return Ok(Expr::new(ExprKind::Optional(arguments.pop().map(Box::new)), name.span()));
        } else if is_bare && usage::is_listed(BUILTINS, &name, arguments.len())? {
            if ["zeros", "ones", "full"].iter().any(|builtin| name == builtin) {
                arguments.iter_mut().take(1).for_each(as_shape);
            }
            let span = name.span();
            return Ok(Expr::new(
                ExprKind::Builtin(name, elements.into_iter().next(), arguments),
                span,
            ));
        } else if path
            .segments
            .iter()
            .rev()
            .skip(1)
            .any(|owner| is_type_name(&owner.ident.to_string()))
        {
            return Err(unsupported(written, "associated functions"));
        } else if is_bare && self.find(&name).is_some() {
            return Err(Error::new(
                name.span(),
                format!("`{name}` is a variable here, not a function"),
            ));
        } else {
            let text = source_text(&path);
            let known = self.imports.iter().position(|(_, known)| source_text(known) == text);
            let alias = format_ident!(
                "__callee{}",
                known.unwrap_or(self.imports.len()),
                span = name.span()
            );
            if known.is_none() {
                self.imports.push((alias.clone(), path.clone()));
            }
            alias
        };
        let function = if is_bare { name.clone() } else { alias.clone() };
        let callee = Callee { function, alias, parentheses, written: source_text(&path) };
        Ok(Expr::new(ExprKind::Call(callee, elements, arguments), name.span()))
    }

    pub fn turbofish(&self, turbofish: &AngleBracketedGenericArguments) -> Result<Vec<Element>> {
        let element = |argument: &GenericArgument| match argument {
            GenericArgument::Type(syn::Type::Path(path))
                if path
                    .path
                    .get_ident()
                    .is_some_and(|name| self.generics.variable(name).is_some()) =>
            {
                None
            }
            GenericArgument::Type(ty @ (syn::Type::Path(_) | syn::Type::Group(_))) => {
                Some(self.generics.element(ty))
            }
            _ => None,
        };
        let message =
            "only an element type can be named here; dimensions and depths come from the arguments";
        turbofish
            .args
            .iter()
            .map(|argument| element(argument).ok_or_else(|| Error::new_spanned(argument, message)))
            .collect()
    }
}

pub fn new_list(span: Span) -> Expr {
    Expr::new(ExprKind::Builtin(Ident::new("new_list", span), None, Vec::new()), span)
}

fn is_type_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) || is_element_name(name) || name == "usize"
}

/// Makes rustc say that a dimension is no integer, and not that a list mixes types.
pub fn as_shape(shape: &mut Expr) {
    if let ExprKind::List(dims) = &mut shape.kind {
        *dims = dims.drain(..).map(Expr::into_dim).collect();
    }
}
