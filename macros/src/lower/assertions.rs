//! `assert!`, `assert_eq!` and `assert_ne!`.

use super::locals::Lowering;
use crate::{ast::Statement, text::source_text};
use syn::{BinOp, Error, Ident, Result, Token, punctuated::Punctuated, spanned::Spanned};

impl Lowering<'_> {
    pub fn assertion(&mut self, call: &syn::Macro) -> Result<()> {
        let name = call.path.get_ident().map(Ident::to_string).unwrap_or_default();
        if !matches!(name.as_str(), "assert" | "assert_eq" | "assert_ne") {
            return self.macro_call(call).map(drop);
        }
        let span = call.path.span();
        // The replay computes a condition's operands twice, which would double with each level.
        if self.is_in_assertion {
            return Err(Error::new(span, "move this out of the other `assert!`"));
        }
        let arguments: Vec<_> = call
            .parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated)?
            .into_iter()
            .collect();
        let (condition, reason): (syn::Expr, _) = match (name.as_str(), arguments.as_slice()) {
            ("assert", [condition, reason @ ..]) => (condition.clone(), reason),
            ("assert_eq", [a, b, reason @ ..]) => {
                (comparison(a, BinOp::Eq(Token![==](span)), b), reason)
            }
            ("assert_ne", [a, b, reason @ ..]) => {
                (comparison(a, BinOp::Ne(Token![!=](span)), b), reason)
            }
            _ => return Err(Error::new(span, "expected a condition, such as `T <= 1024`")),
        };
        let mut claim = format!("`{}` does not hold", source_text(&condition));
        match reason {
            [] => {}
            [syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. })] => {
                claim = format!("{}: {claim}", text.value())
            }
            [first, ..] => {
                return Err(Error::new_spanned(
                    first,
                    "the message of an `assert!` is one plain string",
                ));
            }
        }
        self.is_in_assertion = true;
        let condition = self.expr(&condition)?;
        self.is_in_assertion = false;
        self.statements.push(Statement::Assert { condition, claim });
        Ok(())
    }
}

fn comparison(left: &syn::Expr, op: BinOp, right: &syn::Expr) -> syn::Expr {
    let (left, right) = (Box::new(left.clone()), Box::new(right.clone()));
    syn::Expr::Binary(syn::ExprBinary { attrs: Vec::new(), left, op, right })
}
