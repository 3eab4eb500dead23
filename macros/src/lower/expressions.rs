//! Expressions other than calls.

use super::locals::{Lowering, unsupported};
use crate::{
    ast::{Block, Cut, Expr, ExprKind, Operator, is_float_name, is_integer_name},
    parse,
    text::source_text,
};
use proc_macro2::Span;
use quote::ToTokens;
use syn::{Error, Lit, Member, RangeLimits, Result, UnOp, spanned::Spanned};

/// A longer operand is named by what made it.
const MAX_OPERAND_TEXT: usize = 40;

impl Lowering<'_> {
    /// An expression that a message may have to name.
    pub fn expr(&mut self, written: &syn::Expr) -> Result<Expr> {
        let mut expr = self.unnamed(written)?;
        if expr.text.is_empty()
            && !matches!(expr.kind, ExprKind::Literal(_))
            && expr.as_integer().is_none()
        {
            expr.text = operand_text(written, &expr.kind);
        }
        Ok(expr)
    }

    pub fn unnamed(&mut self, written: &syn::Expr) -> Result<Expr> {
        let (first, before) = (self.statements.len(), self.assignments);
        let value = self.hoisting(written)?;
        if self.assignments == before || self.statements.len() == first {
            return Ok(value);
        }
        // Operands to the left are read before what this one assigns.
        let (span, statements) = (value.span, self.statements.split_off(first));
        Ok(Expr::new(ExprKind::Block(Block { statements, tail: Some(Box::new(value)) }), span))
    }

    /// May leave temporaries before the present statement.
    fn hoisting(&mut self, written: &syn::Expr) -> Result<Expr> {
        let (kind, span) = match written {
            syn::Expr::Paren(inner) => return self.expr(&inner.expr),
            syn::Expr::Group(inner) => return self.expr(&inner.expr),
            // Every value is copied where it is used, so a reference is the value itself.
            syn::Expr::Reference(inner) if inner.mutability.is_none() => {
                return self.expr(&inner.expr);
            }
            syn::Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
                return self.expr(expr);
            }
            syn::Expr::Lit(literal) => return literal_value(&literal.lit),
            syn::Expr::Path(path) if let Some(value) = self.local_use(&path.path) => {
                return Ok(value);
            }
            syn::Expr::Path(path) => (self.name(path)?, path.path.segments.last().span()),
            syn::Expr::Unary(unary) => {
                (ExprKind::Unary(unary.op, Box::new(self.expr(&unary.expr)?)), unary.op.span())
            }
            syn::Expr::Binary(binary) => (self.binary(binary)?, binary.op.span()),
            syn::Expr::Cast(cast) => (self.cast(cast)?, cast.as_token.span),
            syn::Expr::Call(call) => self.call(call)?.into_parts(),
            syn::Expr::MethodCall(call) => self.method_call(call)?.into_parts(),
            syn::Expr::Macro(call) => (self.macro_call(&call.mac)?, call.mac.path.span()),
            syn::Expr::Field(field) => self.field(field)?.into_parts(),
            syn::Expr::Index(index) => {
                let (list, position) = (self.expr(&index.expr)?, self.expr(&index.index)?);
                list.list_item(position, index.bracket_token.span.join()).into_parts()
            }
            syn::Expr::Tuple(tuple) => {
                (ExprKind::Tuple(self.exprs(&tuple.elems)?), tuple.paren_token.span.join())
            }
            syn::Expr::Array(array) => (self.list(array)?, array.bracket_token.span.join()),
            syn::Expr::Repeat(repeat) => {
                let (item, len) = (self.expr(&repeat.expr)?, Box::new(self.expr(&repeat.len)?));
                let span = repeat.bracket_token.span.join();
                (
                    ExprKind::Generate {
                        len,
                        index: self.fresh(span),
                        item: Box::new(self.temporary(item, None)),
                    },
                    span,
                )
            }
            syn::Expr::Range(range) => (self.range(range)?, range.limits.span()),
            syn::Expr::Struct(literal) => {
                (self.struct_literal(literal)?, literal.path.segments.last().span())
            }
            syn::Expr::If(branch) => (self.if_else(branch)?, branch.if_token.span),
            syn::Expr::Block(block) if block.label.is_none() => {
                let inner = self.scoped(|this| this.statements_and_tail(&block.block.stmts))?;
                let span = inner
                    .tail
                    .as_ref()
                    .map_or(block.block.brace_token.span.open(), |tail| tail.span);
                (ExprKind::Block(inner), span)
            }
            other => return Err(unsupported(other, construct(other))),
        };
        Ok(Expr::new(kind, span))
    }

    pub fn exprs<'e>(
        &mut self,
        written: impl IntoIterator<Item = &'e syn::Expr>,
    ) -> Result<Vec<Expr>> {
        written.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn local_use(&mut self, path: &syn::Path) -> Option<Expr> {
        let name = path.get_ident()?;
        let mut value = self.find(name)?.value.clone();
        self.note_read(name);
        if let ExprKind::Local(ident, _) = &mut value.kind {
            ident.clone_from(name);
        }
        Some(Expr { span: name.span(), ..value })
    }

    fn name(&mut self, written: &syn::ExprPath) -> Result<ExprKind> {
        let Some(name) = written.path.get_ident() else {
            return Ok(ExprKind::Constant(written.to_token_stream()));
        };
        if let Some(variable) = self.generics.variable(name) {
            return Ok(ExprKind::Variable(variable, name.clone()));
        }
        if let Some(element) = self.generics.named_element(&syn::parse_quote!(#name)) {
            return Ok(ExprKind::Element(element));
        }
        if self.generics.leading.contains(name) {
            return Err(Error::new(
                name.span(),
                format!("leading axes go into a shape as `[..{name}, ..]`"),
            ));
        }
        Ok(match name.to_string().as_str() {
            "None" => ExprKind::Optional(None),
            "Number" | "Bool" | "Int" | "Uint" | "Float" => ExprKind::Class(name.clone()),
            text if text.starts_with(char::is_uppercase) => {
                ExprKind::Constant(name.to_token_stream())
            }
            _ => ExprKind::Unresolved(name.clone()),
        })
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<ExprKind> {
        let refusal = || unsupported(binary.op, "assignment inside an expression");
        let operator = Operator::of(binary.op).ok_or_else(refusal)?;
        let left = self.expr(&binary.left)?;
        let right = match operator {
            // This side may be skipped, and the replay does not follow what that leaves unassigned.
            Operator::And | Operator::Or => match self
                .assigning(|this| this.scoped(|this| this.expr(&binary.right).map(Some)))?
            {
                (_, assigned) if !assigned.is_empty() => return Err(refusal()),
                (Block { statements, tail: Some(tail) }, _) if statements.is_empty() => *tail,
                (block, _) => Expr::new(ExprKind::Block(block), binary.op.span()),
            },
            _ => self.expr(&binary.right)?,
        };
        Ok(ExprKind::Binary(binary.op, operator, Box::new([left, right])))
    }

    /// The value that `a += b` assigns. As with Rust's numbers, `a` is read after `b` has run.
    pub fn right_side_first(&mut self, binary: syn::ExprBinary) -> Result<Expr> {
        let op = binary.op;
        let operator = Operator::of(op).ok_or_else(|| unsupported(op, "such assignment"))?;
        let before = self.assignments;
        let right = self.expr(&binary.right)?;
        let right = if self.assignments == before { right } else { self.temporary(right, None) };
        let kind = ExprKind::Binary(op, operator, Box::new([self.expr(&binary.left)?, right]));
        Ok(Expr { text: operand_text(&binary.into(), &kind), kind, span: op.span() })
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> Result<ExprKind> {
        let (value, name) =
            (Box::new(self.expr(&cast.expr)?), cast.ty.to_token_stream().to_string());
        match name.as_str() {
            name if is_float_name(name) => Ok(ExprKind::AsFloat(value)),
            name if is_integer_name(name) => Ok(ExprKind::AsDim(value)),
            _ => Err(unsupported(cast.as_token, "casts but of numbers")),
        }
    }

    fn field(&mut self, field: &syn::ExprField) -> Result<Expr> {
        let (first_access, before) = (self.accesses.len(), self.assignments);
        let (base, span) = (self.expr(&field.base)?, field.member.span());
        self.narrow_read(first_access, &base, &field.member);
        Ok(match &field.member {
            _ if matches!(base.kind, ExprKind::Constant(_)) => {
                Expr::new(ExprKind::Constant(field.to_token_stream()), span)
            }
            // The other items of a literal still have to run.
            Member::Unnamed(index) if self.assignments != before => {
                self.temporary(base, None).tuple_item(index.index as usize, span)
            }
            Member::Unnamed(index) => base.tuple_item(index.index as usize, span),
            Member::Named(_) => {
                Expr::new(ExprKind::Field(Box::new(base), field.member.clone()), span)
            }
        })
    }

    fn list(&mut self, array: &syn::ExprArray) -> Result<ExprKind> {
        if array.elems.iter().all(|item| self.generics.leading_axes(item).is_none()) {
            return Ok(ExprKind::List(self.exprs(&array.elems)?));
        }
        let parts = array.elems.iter().map(|item| {
            let kind = match self.generics.leading_axes(item) {
                Some(leading) => ExprKind::Leading(leading),
                None => ExprKind::List(vec![self.expr(item)?.into_dim()]),
            };
            Ok(Expr::new(kind, item.span()))
        });
        parts.collect::<Result<_>>().map(ExprKind::Splice)
    }

    fn range(&mut self, range: &syn::ExprRange) -> Result<ExprKind> {
        let (start, end) = match (&range.start, &range.end, range.limits) {
            (None, None, _) => return Ok(ExprKind::All),
            (Some(start), Some(end), RangeLimits::HalfOpen(_)) => (start, (**end).clone()),
            (Some(start), Some(end), limits) => {
                (start, syn::parse_quote_spanned!(limits.span()=> (#end) + 1))
            }
            _ => return Err(Error::new_spanned(range, "an open range belongs inside `s![..]`")),
        };
        Ok(ExprKind::Range(Box::new([self.expr(start)?, self.expr(&end)?])))
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<ExprKind> {
        if let Some(dots) = literal.dot2_token {
            return Err(unsupported(dots, "`..` in a struct literal"));
        }
        let path = literal.path.clone();
        path.segments.last().map(|last| parse::check_name(&last.ident)).transpose()?;
        if let Some(last) = path.segments.last().filter(|last| !last.arguments.is_none()) {
            return Err(Error::new_spanned(
                &last.arguments,
                "a literal's dimensions come from its fields",
            ));
        }
        let fields = literal.fields.iter().map(|field| match &field.member {
            Member::Named(name) => Ok((name.clone(), self.expr(&field.expr)?)),
            Member::Unnamed(index) => Err(unsupported(index, "tuple structs")),
        });
        Ok(ExprKind::Struct(path, fields.collect::<Result<_>>()?))
    }

    pub fn macro_call(&mut self, call: &syn::Macro) -> Result<ExprKind> {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        match name.as_str() {
            "s" => parse::cuts(call.tokens.clone())?
                .iter()
                .map(|cut| self.cut(cut))
                .collect::<Result<_>>()
                .map(ExprKind::Slices),
            "escape" => {
                let message = "an escape needs a declared type, as in `let y: Tensor![f32, B, 10] = escape!(..);`";
                Err(Error::new_spanned(&call.path, message))
            }
            _ => Err(unsupported(&call.path, &format!("`{name}!` here"))),
        }
    }

    fn cut(&mut self, cut: &Cut<syn::Expr>) -> Result<Cut<Expr>> {
        let mut bound =
            |bound: &Option<syn::Expr>| bound.as_ref().map(|bound| self.expr(bound)).transpose();
        Ok(match cut {
            Cut::Range { start, end, inclusive, step } => Cut::Range {
                start: bound(start)?,
                end: bound(end)?,
                inclusive: *inclusive,
                step: bound(step)?,
            },
            Cut::Index(index) => Cut::Index(self.expr(index)?),
        })
    }
}

impl Expr {
    fn into_parts(self) -> (ExprKind, Span) {
        (self.kind, self.span)
    }

    pub fn into_dim(self) -> Self {
        if matches!(self.kind, ExprKind::Variable(..)) || self.as_integer().is_some() {
            return self;
        }
        let span = self.span;
        Self::new(ExprKind::AsDim(Box::new(self)), span)
    }
}

fn literal_value(literal: &Lit) -> Result<Expr> {
    let literal = match literal {
        Lit::Int(whole) if is_float_name(whole.suffix()) => {
            Lit::Float(syn::LitFloat::new(&format!("{}.0", whole.base10_digits()), whole.span()))
        }
        Lit::Int(whole) => whole.base10_parse::<i64>().map(|_| literal.clone())?,
        Lit::Float(_) | Lit::Bool(_) | Lit::Str(_) => literal.clone(),
        _ => return Err(unsupported(literal, "literals but numbers, `bool`s and strings")),
    };
    let span = literal.span();
    Ok(Expr::new(ExprKind::Literal(literal), span))
}

fn construct(expr: &syn::Expr) -> &'static str {
    match expr {
        syn::Expr::Closure(_) => "closures, but in `hyper_map`",
        syn::Expr::Loop(_) => "loops but `for` and `while`",
        syn::Expr::Match(_) => "`match`",
        syn::Expr::Return(_) | syn::Expr::Break(_) | syn::Expr::Continue(_) | syn::Expr::Try(_) => {
            "early exits"
        }
        syn::Expr::Reference(_) => "`&mut`, but on an argument",
        syn::Expr::Assign(_) | syn::Expr::ForLoop(_) | syn::Expr::While(_) | syn::Expr::Let(_) => {
            "statements inside an expression"
        }
        _ => "expressions of this kind",
    }
}

fn operand_text(written: &syn::Expr, kind: &ExprKind) -> String {
    let maker = match kind {
        ExprKind::Variable(_, name) => return name.to_string(),
        ExprKind::Method(name, ..) | ExprKind::Builtin(name, ..) => name.to_string(),
        ExprKind::Call(callee, ..) => callee.written.clone(),
        ExprKind::Binary(op, ..) => op.to_token_stream().to_string(),
        ExprKind::List(_) | ExprKind::Tuple(_) => "the list".to_owned(),
        _ => String::new(),
    };
    match source_text(written) {
        text if text.len() <= MAX_OPERAND_TEXT && !text.contains(['\n', '{']) => text,
        _ if matches!(kind, ExprKind::List(_) | ExprKind::Tuple(_)) => maker,
        _ if maker.is_empty() => "an operand".to_owned(),
        _ => format!("the result of `{maker}`"),
    }
}
