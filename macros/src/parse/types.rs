//! Types, and the dimensions in them.

use super::names::check_name;
use crate::ast::{
    Element, Generics, LeadingId, Operator, Size, Type, VariableId, VariableKind, is_element_name,
    is_integer_name,
};
use crate::text::source_text;
use quote::ToTokens;
use syn::{
    Error, Expr, GenericArgument, Ident, Lit, Path, PathArguments, Result, Token,
    parse::ParseStream, punctuated::Punctuated, spanned::Spanned,
};

/// `ty` without the invisible brackets that `macro_rules!` puts around a fragment.
pub fn ungrouped(mut ty: &syn::Type) -> &syn::Type {
    while let syn::Type::Group(group) = ty {
        ty = &group.elem;
    }
    ty
}

impl Generics {
    /// A symbol, a depth or an integer argument.
    pub fn variable(&self, name: &Ident) -> Option<VariableId> {
        let is_size = |kind| {
            matches!(kind, VariableKind::Symbol | VariableKind::Depth | VariableKind::Integer)
        };
        self.variables
            .iter()
            .position(|(known, kind)| known == name && is_size(*kind))
            .map(VariableId)
    }

    pub fn leading_axes(&self, expr: &Expr) -> Option<LeadingId> {
        let Expr::Range(syn::ExprRange { start: None, end: Some(end), .. }) = expr else {
            return None;
        };
        let Expr::Path(path) = &**end else { return None };
        self.leading.iter().position(|name| path.path.is_ident(name)).map(LeadingId)
    }

    pub fn element(&self, ty: &syn::Type) -> Element {
        let ty = ungrouped(ty);
        let name = if let syn::Type::Path(path) = ty { path.path.get_ident() } else { None };
        let position = self.elements.iter().position(|element| Some(&element.ident) == name);
        position.zip(name).map_or_else(
            || Element::Concrete(Box::new(ty.clone())),
            |(at, name)| Element::Generic(at, name.clone()),
        )
    }

    /// `ty` as an element type, if it is spelt like one.
    pub fn named_element(&self, ty: &syn::Type) -> Option<Element> {
        let syn::Type::Path(path) = ungrouped(ty) else { return None };
        let is_builtin = is_element_name(&path.path.segments.last()?.ident.to_string());
        Some(self.element(ty))
            .filter(|element| is_builtin || matches!(element, Element::Generic(..)))
    }

    pub fn ty(&self, ty: &syn::Type) -> Result<Type> {
        match ty {
            syn::Type::Group(group) => self.ty(&group.elem),
            syn::Type::Paren(paren) => self.ty(&paren.elem),
            syn::Type::Macro(call)
                if call.mac.path.segments.last().is_some_and(|last| last.ident == "Tensor") =>
            {
                call.mac
                    .parse_body_with(|input: ParseStream| self.tensor(call.mac.path.span(), input))
            }
            syn::Type::Array(array) => {
                Ok(Type::List(Box::new(self.ty(&array.elem)?), self.size(&array.len, false)?))
            }
            syn::Type::Tuple(tuple) => {
                tuple.elems.iter().map(|item| self.ty(item)).collect::<Result<_>>().map(Type::Tuple)
            }
            syn::Type::Path(path) if path.qself.is_none() => self.path(&path.path),
            // Nothing is moved, so a shared reference is the value.
            syn::Type::Reference(to) if to.mutability.is_none() => self.ty(&to.elem),
            syn::Type::Slice(list) => Ok(Type::List(Box::new(self.ty(&list.elem)?), Size::Open)),
            syn::Type::Reference(_) => Err(Error::new_spanned(ty, REFERENCES)),
            _ => Err(Error::new_spanned(ty, TYPES)),
        }
    }

    fn tensor(&self, span: proc_macro2::Span, input: ParseStream) -> Result<Type> {
        let written: syn::Type =
            input.parse().map_err(|error| Error::new(error.span(), ELEMENT_FIRST))?;
        if let syn::Type::Path(path) = &written
            && path.path.get_ident().is_some_and(|name| self.variable(name).is_some())
        {
            return Err(Error::new_spanned(written, ELEMENT_FIRST));
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        let dims = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
        let leading = dims.first().and_then(|first| self.leading_axes(first));
        let sizes = dims.iter().skip(leading.iter().count()).map(|dim| self.size(dim, false));
        Ok(Type::Tensor {
            span,
            element: self.element(&written),
            leading,
            sizes: sizes.collect::<Result<_>>()?,
        })
    }

    fn path(&self, written: &Path) -> Result<Type> {
        let mut path = written.clone();
        let last = path.segments.last_mut().expect("a path has a segment");
        check_name(&last.ident)?;
        let mut arguments = match std::mem::take(&mut last.arguments) {
            PathArguments::AngleBracketed(bracketed) => bracketed.args.into_iter().collect(),
            _ => Vec::new(),
        };
        match (last.ident.to_string().as_str(), arguments.as_slice()) {
            ("Option", [GenericArgument::Type(inner)]) => {
                return Ok(Type::Optional(Box::new(self.ty(inner)?), Size::Any));
            }
            ("Vec", [GenericArgument::Type(item)]) => {
                return Ok(Type::List(Box::new(self.ty(item)?), Size::Open));
            }
            ("bool", []) => return Ok(Type::Flag(Size::Any)),
            ("f32" | "f64", []) => return Ok(Type::Float(last.ident.clone())),
            (name, []) if is_integer_name(name) => {
                return Ok(Type::Integer(last.ident.clone(), Size::Any));
            }
            ("Tensor" | "Vec" | "String" | "Box" | "str", _) => {
                return Err(Error::new_spanned(written, TYPES));
            }
            _ => {}
        }
        let mut elements = Vec::new();
        while let Some(GenericArgument::Type(ty)) = arguments.last()
            && let Some(element) = self.named_element(ty)
        {
            elements.insert(0, element);
            arguments.pop();
        }
        let sizes =
            arguments.iter().map(|argument| match syn::parse2(argument.to_token_stream())? {
                Expr::Lit(syn::ExprLit { lit: Lit::Bool(flag), .. }) => {
                    Err(Error::new(flag.span, FLAGS))
                }
                size => self.size(&size, false),
            });
        Ok(Type::Struct { path, sizes: sizes.collect::<Result<_>>()?, elements })
    }

    /// `expr` as a dimension, if it is a part of a config.
    fn setting(&self, expr: &Expr) -> Option<Result<Size>> {
        let text = source_text(expr);
        let root = text.split(['.', '[']).next()?;
        self.configs.iter().find(|config| *config == root)?;
        let setting = self.settings.iter().find(|(_, known)| *known == text);
        let message = "inside a body, only a `Tensor![..]` can mention a config; use `_`";
        Some(
            setting.map(|it| Size::Variable(it.0)).ok_or_else(|| Error::new_spanned(expr, message)),
        )
    }

    /// A dimension, or with `is_condition` a comparison of dimensions.
    pub fn size(&self, expr: &Expr, is_condition: bool) -> Result<Size> {
        match expr {
            Expr::Group(group) => self.size(&group.expr, is_condition),
            Expr::Paren(paren) => self.size(&paren.expr, is_condition),
            Expr::Block(block) => match block.block.stmts.as_slice() {
                [syn::Stmt::Expr(inner, None)] => self.size(inner, is_condition),
                _ => Err(Error::new_spanned(expr, DIMENSIONS)),
            },
            Expr::Binary(binary) => {
                let operator = match (Operator::of(binary.op), is_condition) {
                    (Some(operator @ Operator::Arithmetic(_, Some(_))), false)
                    | (
                        Some(operator @ (Operator::Comparison(_) | Operator::And | Operator::Or)),
                        true,
                    ) => operator,
                    _ => {
                        return Err(Error::new_spanned(
                            expr,
                            if is_condition { CONDITIONS } else { DIMENSIONS },
                        ));
                    }
                };
                let sides_are_conditions = matches!(operator, Operator::And | Operator::Or);
                let side = |side| self.size(side, sides_are_conditions).map(Box::new);
                Ok(Size::Binary(operator, side(&binary.left)?, side(&binary.right)?))
            }
            _ if is_condition => Err(Error::new_spanned(expr, CONDITIONS)),
            Expr::Infer(_) => Ok(Size::Any),
            Expr::Lit(syn::ExprLit { lit: Lit::Int(value), .. }) => {
                value.base10_parse().map(Size::Literal)
            }
            Expr::Path(path) => {
                let name = path.path.get_ident();
                if name.is_some_and(|name| self.leading.contains(name)) {
                    return Err(Error::new_spanned(expr, LEADING));
                }
                let variable = name.and_then(|name| self.variable(name));
                Ok(variable.map_or_else(|| Size::Constant(expr.clone()), Size::Variable))
            }
            Expr::Field(_) | Expr::Index(_) | Expr::MethodCall(_) | Expr::Cast(_)
                if let Some(setting) = self.setting(expr) =>
            {
                setting
            }
            Expr::Field(_) | Expr::Index(_) => Ok(Size::Constant(expr.clone())),
            Expr::Range(_) => Err(Error::new_spanned(expr, LEADING)),
            _ => Err(Error::new_spanned(expr, DIMENSIONS)),
        }
    }
}

const TYPES: &str = "expected `Tensor![f32, ..]`, a struct from `graph!`, an array, `Vec`, tuple or `Option` of those, a number or `bool`";
const REFERENCES: &str = "only an argument can be `&mut`, which makes it state";
const ELEMENT_FIRST: &str = "the element type comes first, as in `Tensor![f32, B, 784]`; a generic one needs a bound, as in `E: Float`";
const DIMENSIONS: &str =
    "a dimension is an integer, a constant, a symbol, a `usize` argument, or `+ - * / %` of those";
const FLAGS: &str = "a struct takes dimensions, and no `bool`; a layer without a bias has its own type, as `nn::LinearNoBias`";
const CONDITIONS: &str = "a condition compares dimensions, as in `In != Out`";
const LEADING: &str = "leading axes come first in a function's tensor, as in `Tensor![f32, ..L, D]`, with `L` among its generics";
