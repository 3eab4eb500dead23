//! Expressions other than calls.

use super::{
    calls::new_list,
    locals::{Lowering, lacking, unsupported},
    statements::RESULT_ESCAPE,
    usage,
};
use crate::{
    ast::{Block, Cut, Expr, ExprKind, Operator, is_float_name, is_integer_name},
    limits::MAX_CHAIN,
    parse,
    text::{shown, source_text},
};
use proc_macro2::Span;
use quote::{ToTokens, quote};
use syn::{BinOp, Error, Ident, Lit, Member, RangeLimits, Result, UnOp, spanned::Spanned};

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
        let value = self.nested_in(written, |this| this.hoisting(written))?;
        if self.assignments == before || self.statements.len() == first {
            return Ok(value);
        }
        // Operands to the left are read before what this one assigns.
        let (span, statements) = (value.span, self.statements.split_off(first));
        Ok(Expr::new(ExprKind::Block(Block { statements, tail: Some(Box::new(value)) }), span))
    }

    /// Lowers one level further down. The parser's limit does not see closures and arms nest.
    pub fn nested<T>(
        &mut self,
        span: Span,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.nested_in(Ident::new("_", span), lower)
    }

    fn nested_in<T>(
        &mut self,
        place: impl ToTokens,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.depth == MAX_CHAIN {
            let message = format!(
                "expressions, arms and calls of closures nest more than {MAX_CHAIN} deep; move some into a function"
            );
            return Err(Error::new_spanned(place.into_token_stream().into_iter().next(), message));
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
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
            syn::Expr::Path(path)
                if path.path.get_ident().is_some_and(|it| self.find_closure(it).is_some()) =>
            {
                return Err(lacking(
                    path,
                    "closures as values",
                    "call it, or give it to `map` or `hyper_map`",
                ));
            }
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
                usage::check_index(index)?;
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
            syn::Expr::Match(choice) => (self.match_arms(choice)?, choice.match_token.span),
            syn::Expr::Block(block) if block.label.is_none() => {
                let inner = self.scoped(|this| this.statements_and_tail(&block.block.stmts))?;
                let span = inner
                    .tail
                    .as_ref()
                    .map_or(block.block.brace_token.span.open(), |tail| tail.span);
                (ExprKind::Block(inner), span)
            }
            other => return Err(refusal(other)),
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
            if ident == name {
                ident.clone_from(name);
            } else {
                ident.set_span(ident.span().located_at(name.span()));
                value.text = shown(name);
            }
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
        let refusal = || lacking(binary.op, "assignment inside an expression", OWN_LINE);
        let operator = Operator::of(binary.op).ok_or_else(refusal)?;
        let left = self.expr(&binary.left)?;
        if let (BinOp::Eq(_) | BinOp::Ne(_), syn::Expr::Path(variant)) = (binary.op, &*binary.right)
            && left.as_rust().is_some()
            && is_variant(&variant.path, matches!(left.kind, ExprKind::Setting(_)))
            && let Some(matches) = self.test(&syn::Pat::Path(variant.clone()), &left)?
        {
            let not = UnOp::Not(syn::Token![!](binary.op.span()));
            let is_negated = matches!(binary.op, BinOp::Ne(_));
            return Ok(if is_negated {
                ExprKind::Unary(not, Box::new(matches))
            } else {
                matches.kind
            });
        }
        let right = match operator {
            // This side may be skipped, and the replay does not follow what that leaves unassigned.
            Operator::And | Operator::Or => match self
                .changing(|this| this.scoped(|this| this.expr(&binary.right).map(Some)))?
            {
                (_, changed) if !changed.assigned.is_empty() => return Err(refusal()),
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
            _ => Err(lacking(
                cast.as_token,
                "`as` but to a number",
                "convert a tensor with `x.cast::<bool>()`",
            )),
        }
    }

    fn field(&mut self, field: &syn::ExprField) -> Result<Expr> {
        let (first_access, before) = (self.accesses.len(), self.assignments);
        let (base, span) = (self.expr(&field.base)?, field.member.span());
        self.narrow_read(first_access, &base, &field.member);
        Ok(match &field.member {
            member if let Some(part) = base.rust_part(&quote!(.#member), span) => part,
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
            _ => {
                let message = "an open range belongs in a slice, as in `x.slice(s![1..])`";
                return Err(Error::new_spanned(range, message));
            }
        };
        Ok(ExprKind::Range(Box::new([self.expr(start)?, self.expr(&end)?])))
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<ExprKind> {
        if let Some(dots) = literal.dot2_token {
            return Err(lacking(
                dots,
                "`..` in a struct literal",
                "name every field, or assign to a `let mut` copy",
            ));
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
            Member::Unnamed(index) => Err(lacking(index, "tuple structs", "name the fields")),
        });
        let fields = fields.collect::<Result<_>>()?;
        self.structs.push(path.clone());
        Ok(ExprKind::Struct(path, fields))
    }

    pub fn macro_call(&mut self, call: &syn::Macro) -> Result<ExprKind> {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        match name.as_str() {
            "s" => parse::cuts(call.tokens.clone())?
                .iter()
                .map(|cut| self.cut(cut))
                .collect::<Result<_>>()
                .map(ExprKind::Slices),
            "vec" if call.tokens.is_empty() => Ok(new_list(call.path.span()).kind),
            "vec" => {
                let mut list =
                    proc_macro2::Group::new(proc_macro2::Delimiter::Bracket, call.tokens.clone());
                list.set_span(call.delimiter.span().join());
                Ok(self.expr(&syn::parse2(list.into_token_stream())?)?.kind)
            }
            RESULT_ESCAPE => Ok(self.escape(call, self.function.result.clone())?.kind),
            "dbg" | "eprintln" | "print" | "println" => Err(lacking(
                &call.path,
                &format!("`{name}!`"),
                "a tensor has no values yet, so return it, or anchor its `let` name",
            )),
            "panic" | "todo" | "unimplemented" | "unreachable" => Err(lacking(
                &call.path,
                &format!("`{name}!`"),
                "use `assert!`, or leave the arm of a `match` out",
            )),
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

/// Whether a path is spelt as `Enum::Variant`. One that could be a constant counts if `in_doubt`.
fn is_variant(path: &syn::Path, in_doubt: bool) -> bool {
    let mut names = path.segments.iter().rev().map(|segment| segment.ident.to_string());
    let (Some(last), Some(owner)) = (names.next(), names.next()) else { return false };
    owner.starts_with(char::is_uppercase) && (in_doubt || last.contains(char::is_lowercase))
}

const OWN_LINE: &str = "make it a statement of its own";

fn refusal(expr: &syn::Expr) -> Error {
    let (what, way_round) = match expr {
        syn::Expr::Closure(_) => ("closures as values", "bind it with `let`, and call it"),
        syn::Expr::Loop(_) => ("`loop`", "use `for`, or `while` on a `bool` tensor"),
        syn::Expr::Break(_) => {
            ("`break`", "use `while`, or put the loop in a function and `return`")
        }
        syn::Expr::Continue(_) => ("`continue`", "put the rest of the turn in an `if`"),
        syn::Expr::Return(_) => ("`return` inside an operand", OWN_LINE),
        syn::Expr::Try(it) => {
            return lacking(it.question_token, "`?`", "no operator returns a `Result`, so drop it");
        }
        syn::Expr::Reference(_) => (
            "`&mut`, but on an argument of a function or method",
            "assign to the variable itself, and walk a list by index",
        ),
        syn::Expr::Let(_) => {
            ("`let` inside a condition, but as a whole `if let`", "nest the `if`s")
        }
        syn::Expr::Assign(_) => ("assignment inside an expression", OWN_LINE),
        syn::Expr::ForLoop(_) | syn::Expr::While(_) => ("loop inside an expression", OWN_LINE),
        syn::Expr::Block(_) => ("labels", "put the block in a function and `return`"),
        syn::Expr::Unsafe(_) => return unsupported(expr, "`unsafe`"),
        syn::Expr::Const(_) => ("`const` blocks", "name the value with a `const` item"),
        syn::Expr::Async(_) | syn::Expr::Await(_) => {
            ("`async`", "a graph is built at once, so drop it")
        }
        syn::Expr::Infer(_) => ("`_` as a value", "in a shape, -1 stands for what is left"),
        _ => return unsupported(expr, "expressions of this kind"),
    };
    lacking(expr, what, way_round)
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
