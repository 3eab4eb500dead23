//! Early `return`, which is written away before a body is lowered.
//!
//! Where it can, what follows a choice moves into the branches that go on, so the run may decide them.
//! Anywhere else, as in a loop, the value is put in an option and the rest is skipped. That takes
//! conditions that are known when the graph is built.

use super::{locals::lacking, matches::bindings, state::words};
use crate::{limits::MAX_CHAIN, text::RETURNED};
use proc_macro2::Span;
use quote::quote;
use syn::{
    Error, Expr, Ident, Pat, Result, Stmt, Token, parse_quote_spanned, spanned::Spanned,
    visit::Visit,
};

/// Statements whose value is the function's. `depth` counts the returns before them.
pub fn without_returns(mut statements: Vec<Stmt>, depth: usize) -> Result<Vec<Stmt>> {
    let Some((first, span)) = first_return(&statements) else { return Ok(statements) };
    if depth == MAX_RETURNS {
        return Err(too_many(span));
    }
    let rest = statements.split_off(first + 1);
    let mut statement = statements.pop().expect("it holds the return");
    let rewrite = |statements| without_returns(statements, depth + 1);
    match &mut statement {
        Stmt::Expr(Expr::Return(exit), _) => {
            statements.extend(exit.expr.take().map(|value| Stmt::Expr(*value, None)));
        }
        Stmt::Expr(choice, None) if rest.is_empty() && is_choice(choice) => {
            each_branch(choice, &mut { rewrite })?;
            statements.push(statement);
        }
        Stmt::Local(syn::Local {
            pat,
            init: Some(syn::LocalInit { expr: value, diverge: Some((word, otherwise)), .. }),
            ..
        }) => {
            let rest = rewrite(rest)?;
            let otherwise = rewrite(vec![Stmt::Expr((**otherwise).clone(), None)])?;
            let choice = parse_quote_spanned!(word.span=> if let #pat = #value {} else {});
            statements.push(with_branches(choice, [rest, otherwise]));
        }
        Stmt::Expr(choice, _) if can_hold(choice, None, &rest) => {
            with_else(choice);
            each_branch(choice, &mut |branch| {
                rewrite(if always_returns(&branch) {
                    branch
                } else {
                    followed(branch, None, rest.clone())
                })
            })?;
            statements.push(Stmt::Expr(choice.clone(), None));
        }
        Stmt::Local(syn::Local { pat, init: Some(init), .. })
            if can_hold(&init.expr, Some(pat), &rest) =>
        {
            each_branch(&mut init.expr, &mut |branch| {
                rewrite(if always_returns(&branch) {
                    branch
                } else {
                    followed(branch, Some(pat), rest.clone())
                })
            })?;
            statements.push(Stmt::Expr((*init.expr).clone(), None));
        }
        _ => {
            let returned = returned(span);
            statements.push(parse_quote_spanned!(span=> let mut #returned = None;));
            statements.extend(noting_returns(vec![statement], depth)?);
            let choice = parse_quote_spanned!(span=> if let Some(__result) = #returned {} else {});
            let result = Stmt::Expr(parse_quote_spanned!(span=> __result), None);
            statements.push(with_branches(choice, [vec![result], rewrite(rest)?]));
        }
    }
    Ok(statements)
}

/// Each nests what follows it.
const MAX_RETURNS: usize = MAX_CHAIN / 4;

fn too_many(span: Span) -> Error {
    Error::new(
        span,
        format!("more than {MAX_RETURNS} early returns follow one another; split the function"),
    )
}

fn returned(span: Span) -> Ident {
    Ident::new(RETURNED, Span::mixed_site().located_at(span))
}

/// The same statements, which assign the value of a `return` and then do nothing more.
fn noting_returns(mut statements: Vec<Stmt>, depth: usize) -> Result<Vec<Stmt>> {
    let Some((first, span)) = first_return(&statements) else { return Ok(statements) };
    if depth == MAX_RETURNS {
        return Err(too_many(span));
    }
    let (rest, returned) = (statements.split_off(first + 1), returned(span));
    let unless_returned = |statements| -> Result<Stmt> {
        let choice = parse_quote_spanned!(span=> if #returned.is_none() {});
        Ok(with_branches(choice, [noting_returns(statements, depth + 1)?]))
    };
    match &mut statements[first] {
        Stmt::Expr(Expr::Return(exit), _) => {
            let value = exit.expr.take().map_or_else(|| quote!(()), |value| quote!(#value));
            statements[first] = parse_quote_spanned!(span=> #returned = Some(#value););
            return Ok(statements);
        }
        Stmt::Expr(Expr::ForLoop(each), _) => {
            each.body.stmts = vec![unless_returned(std::mem::take(&mut each.body.stmts))?];
        }
        Stmt::Expr(choice, end) if is_choice(choice) => {
            each_branch(choice, &mut |branch| noting_returns(branch, depth + 1))?;
            *end = Some(Token![;](span));
        }
        _ => {
            let way_round = "assign a variable, and return after it";
            return Err(lacking(
                Token![return](span),
                "`return` inside a `while` or an operand",
                way_round,
            ));
        }
    }
    if !rest.is_empty() {
        statements.push(unless_returned(rest)?);
    }
    Ok(statements)
}

/// The position of the first statement that may return, and where it does.
fn first_return(statements: &[Stmt]) -> Option<(usize, Span)> {
    struct Search(Option<Span>);

    impl Visit<'_> for Search {
        fn visit_expr_return(&mut self, exit: &syn::ExprReturn) {
            self.0.get_or_insert(exit.return_token.span);
        }

        fn visit_expr_closure(&mut self, _: &syn::ExprClosure) {}

        fn visit_item(&mut self, _: &syn::Item) {}
    }

    statements.iter().enumerate().find_map(|(position, statement)| {
        let mut search = Search(None);
        search.visit_stmt(statement);
        Some((position, search.0?))
    })
}

fn is_choice(expr: &Expr) -> bool {
    matches!(expr, Expr::If(_) | Expr::Match(_) | Expr::Block(_))
}

/// The statements of each branch, with the pattern that it starts from.
fn branches(choice: &Expr) -> Vec<(Option<&Pat>, Vec<Stmt>)> {
    match choice {
        Expr::If(branch) => {
            let pattern = if let Expr::Let(test) = &*branch.cond { Some(&*test.pat) } else { None };
            let second =
                branch.else_branch.as_ref().map_or_else(Vec::new, |it| statements_of(&it.1));
            vec![(pattern, branch.then_branch.stmts.clone()), (None, second)]
        }
        Expr::Match(choice) => {
            choice.arms.iter().map(|arm| (Some(&arm.pat), statements_of(&arm.body))).collect()
        }
        other => vec![(None, statements_of(other))],
    }
}

fn statements_of(expr: &Expr) -> Vec<Stmt> {
    match expr {
        Expr::Block(block) => block.block.stmts.clone(),
        other => vec![Stmt::Expr(other.clone(), None)],
    }
}

fn block_of(stmts: Vec<Stmt>, span: Span) -> Expr {
    let mut block: syn::ExprBlock = parse_quote_spanned!(span=> {});
    block.block.stmts = stmts;
    block.into()
}

fn each_branch(
    choice: &mut Expr,
    change: &mut dyn FnMut(Vec<Stmt>) -> Result<Vec<Stmt>>,
) -> Result<()> {
    let mut others: Vec<(&mut Expr, Span)> = Vec::new();
    match choice {
        Expr::If(branch) => {
            branch.then_branch.stmts = change(std::mem::take(&mut branch.then_branch.stmts))?;
            others.extend(branch.else_branch.as_mut().map(|(word, it)| (&mut **it, word.span)));
        }
        Expr::Match(choice) => {
            others.extend(
                choice.arms.iter_mut().map(|arm| (&mut *arm.body, arm.fat_arrow_token.span())),
            );
        }
        Expr::Block(block) => block.block.stmts = change(std::mem::take(&mut block.block.stmts))?,
        _ => {}
    }
    for (branch, span) in others {
        *branch = block_of(change(statements_of(branch))?, span);
    }
    Ok(())
}

fn with_branches<const N: usize>(mut choice: Expr, branches: [Vec<Stmt>; N]) -> Stmt {
    let mut branches = branches.into_iter();
    _ = each_branch(&mut choice, &mut |_| Ok(branches.next().unwrap_or_default()));
    Stmt::Expr(choice, None)
}

fn with_else(choice: &mut Expr) {
    if let Expr::If(branch @ syn::ExprIf { else_branch: None, .. }) = choice {
        let span = branch.if_token.span;
        branch.else_branch = Some((Token![else](span), Box::new(block_of(Vec::new(), span))));
    }
}

fn always_returns(statements: &[Stmt]) -> bool {
    statements.iter().any(|statement| match statement {
        Stmt::Expr(Expr::Return(_), _) => true,
        Stmt::Expr(choice, _) if is_choice(choice) => {
            branches(choice).iter().all(|it| always_returns(&it.1))
        }
        _ => false,
    })
}

/// Whether `rest` can move into the branches of `choice` that go on, of which none may hide a name
/// that it uses. The value of `choice` is `bound`. Further returns would multiply the copies.
fn can_hold(choice: &Expr, bound: Option<&Pat>, rest: &[Stmt]) -> bool {
    let mut going_on = branches(choice);
    going_on.retain(|(_, branch)| !always_returns(branch));
    let mut used = words(quote!(#(#rest)*));
    used.retain(|name| !bound.is_some_and(|it| bindings(it).contains(name)));
    let holds = |(pattern, branch): &(Option<&Pat>, Vec<Stmt>)| {
        let names = pattern.map(bindings).unwrap_or_default();
        !names.iter().any(|name| used.contains(name))
            && (branch.len() <= 1 || first_return(branch).is_none())
    };
    is_choice(choice)
        && going_on.iter().all(holds)
        && (going_on.len() <= 1 || first_return(rest).is_none())
}

/// A branch in a scope of its own, perhaps as the value of `let pattern`, and then `rest`.
fn followed(mut branch: Vec<Stmt>, pattern: Option<&Pat>, rest: Vec<Stmt>) -> Vec<Stmt> {
    let span = branch.first().map_or_else(Span::call_site, Spanned::span);
    let value = match branch.as_mut_slice() {
        [] => return rest,
        [Stmt::Expr(only, end)] if end.is_none() || pattern.is_none() => only.clone(),
        _ => block_of(branch, span),
    };
    let first = match pattern {
        Some(pattern) => parse_quote_spanned!(span=> let #pattern = #value;),
        None => Stmt::Expr(value, Some(Token![;](span))),
    };
    [first].into_iter().chain(rest).collect()
}
