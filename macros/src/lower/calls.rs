//! Calls of functions and methods.

use super::{
    locals::{Lowering, unsupported},
    usage::{self, BUILTINS, LIST_METHODS},
};
use crate::{
    ast::{Callee, Cut, Element, Expr, ExprKind, Nest, is_element_name},
    parse::check_name,
    text::source_text,
};
use proc_macro2::Span;
use quote::format_ident;
use syn::{
    AngleBracketedGenericArguments, Error, GenericArgument, Ident, Path, PathArguments, Result,
};

/// Methods that Rust needs and the language does not, since it copies every value.
const IDENTITIES: [&str; 6] = ["as_ref", "clone", "cloned", "copied", "into_iter", "iter"];

impl Lowering<'_> {
    pub fn call(&mut self, call: &syn::ExprCall) -> Result<Expr> {
        let mut callee = &*call.func;
        while let syn::Expr::Group(group) = callee {
            callee = &group.expr;
        }
        let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = callee else {
            return Err(unsupported(&call.func, "calls but of named functions"));
        };
        if path.is_ident("hyper_map") {
            return self.hyper_map(call);
        }
        let name = path.get_ident().filter(|name| !self.siblings.contains(name));
        let arguments = if name.is_some_and(|name| name == "Some" || usage::is_builtin(name)) {
            self.exprs(&call.args)?
        } else {
            self.arguments(&call.args)?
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
        let alias = if is_bare && self.siblings.contains(&name) {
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

    fn turbofish(&self, turbofish: &AngleBracketedGenericArguments) -> Result<Vec<Element>> {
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

    pub fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Expr> {
        let before = self.assignments;
        let name = call.method.clone();
        let mut operands = self.exprs([&*call.receiver].into_iter().chain(&call.args))?;
        let element =
            call.turbofish.as_ref().map(|turbofish| self.turbofish(turbofish)).transpose()?;
        let (element, span) =
            (element.and_then(|elements| elements.into_iter().next()), name.span());
        if operands.len() == 1 && IDENTITIES.iter().any(|identity| name == identity) {
            return Ok(operands.remove(0));
        }
        if usage::is_listed(LIST_METHODS, &name, call.args.len())? {
            return Ok(Expr::new(ExprKind::Builtin(name, None, operands), span));
        }
        usage::check_method(&name, &operands[1..])?;
        if name == "reshape" || name == "broadcast_to" {
            operands.iter_mut().skip(1).for_each(as_shape);
        }
        if (name == "read_slice" || name == "write_slice") && operands.len() > 1 {
            let given = operands.remove(1);
            let (span, text) = (given.span, given.text.clone());
            let kind = ExprKind::Builtin(Ident::new("position", span), None, vec![given]);
            operands.insert(1, Expr { kind, span, text });
        }
        if name == "slice"
            && let [tuple, Expr { kind: ExprKind::Slices(cuts), .. }] = operands.as_slice()
            && let Nest::Tuple(items) = tuple.nest()
            && let Some(positions) = literal_positions(cuts, items.len())
        {
            let tuple = match operands.swap_remove(0) {
                literal @ Expr { kind: ExprKind::Tuple(_), .. } if self.assignments == before => {
                    literal
                }
                other => self.temporary(other, None),
            };
            let items = positions.into_iter().map(|index| tuple.clone().tuple_item(index, span));
            return Ok(Expr::new(ExprKind::Tuple(items.collect()), span));
        }
        Ok(Expr::new(ExprKind::Method(name, element, operands, call.paren_token.span.join()), span))
    }
}

fn is_type_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) || is_element_name(name) || name == "usize"
}

/// Makes rustc say that a dimension is no integer, and not that a list mixes types.
fn as_shape(shape: &mut Expr) {
    if let ExprKind::List(dims) = &mut shape.kind {
        *dims = dims.drain(..).map(Expr::into_dim).collect();
    }
}

/// The positions that literal bounds take from a tuple, whose items may then differ in type. Any
/// other slice, a wrong one too, goes the way of lists and meets their rule.
fn literal_positions(cuts: &[Cut<Expr>], len: usize) -> Option<Vec<usize>> {
    let [Cut::Range { start, end, inclusive, step }] = cuts else { return None };
    let position = |bound: &Expr, shift: bool| {
        let value = bound.as_literal()?;
        let position =
            value.checked_add(if value < 0 { len as i64 } else { 0 } + i64::from(shift))?;
        usize::try_from(position).ok().filter(|&position| position <= len)
    };
    let start = start.as_ref().map_or(Some(0), |start| position(start, false))?;
    let end = end.as_ref().map_or(Some(len), |end| position(end, *inclusive))?;
    let step = step.as_ref().map_or(Some(1), Expr::as_literal).filter(|&step| step != 0)?;
    let stride = step.unsigned_abs() as usize;
    let positions: Vec<usize> = if step > 0 {
        (start..end).step_by(stride).collect()
    } else {
        (start..end).rev().step_by(stride).collect()
    };
    Some(positions).filter(|positions| !positions.is_empty())
}
