//! Calls of methods. The macro cannot tell a tensor's from a struct's, so each is lowered to suit both.

use super::{
    calls::as_shape,
    locals::{Binding, Lowering},
    matches::binary,
    state::root,
    usage::{self, LIST_METHODS},
};
use crate::{
    ast::{Block, Cut, Expr, ExprKind, Nest, Type},
    text::shown,
};
use quote::{quote, quote_spanned};
use syn::{BinOp, Error, Ident, Lit, LitStr, Result, Token};

impl Lowering<'_> {
    pub fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Expr> {
        let (before, first_access) = (self.assignments, self.accesses.len());
        let (name, span) = (call.method.clone(), call.method.span());
        let receiver = self.expr(&call.receiver)?;
        if call.args.is_empty() && name == "clone" && receiver.root().is_some() {
            // It is no place any more, so that a method cannot change what it was taken from.
            let (text, tail) = (receiver.text.clone(), Some(Box::new(receiver)));
            return Ok(Expr {
                kind: ExprKind::Block(Block { statements: Vec::new(), tail }),
                span,
                text,
            });
        }
        if call.args.is_empty() && usage::is_identity(&name) {
            return Ok(receiver);
        }
        if call.args.is_empty()
            && name == "is_empty"
            && receiver.as_rust().is_none()
            && self.siblings.methods(&name).is_empty()
        {
            let len = Expr::new(
                ExprKind::Method(Ident::new("len", span), None, vec![receiver], span),
                span,
            );
            return Ok(binary(len, BinOp::Eq(Token![==](span)), Expr::integer(0, span)));
        }
        if call.args.is_empty()
            && matches!(receiver.kind, ExprKind::Setting(_) | ExprKind::Config(_))
            && name != "rev"
            && name != "enumerate"
            && let Some(value) = receiver.rust_part(&quote_spanned!(span=> .#name()), span)
        {
            return Ok(value);
        }
        if name == "map" && call.args.len() == 1 {
            let function = &call.args[0];
            let patterns = match function {
                syn::Expr::Closure(closure) => closure.inputs.iter().cloned().collect(),
                syn::Expr::Path(path)
                    if let Some(closure) =
                        path.path.get_ident().and_then(|it| self.find_closure(it)) =>
                {
                    closure.inputs.clone()
                }
                _ => Vec::new(),
            };
            patterns.iter().try_for_each(|it| self.refuse_item_alias(it, &call.receiver))?;
            return self.map(receiver, function, span);
        }
        if usage::is_listed(LIST_METHODS, &name, call.args.len())? {
            let operands = [receiver].into_iter().chain(self.exprs(&call.args)?).collect();
            return Ok(Expr::new(ExprKind::Builtin(name, None, operands), span));
        }
        let (defined, unchanged) = (self.siblings.methods(&name), self.assignments);
        let mut operands = vec![receiver];
        operands.extend(if name == "rearrange" {
            self.pattern_and_sizes(call)?
        } else {
            // A tensor's operator takes the value of state, and of a constant behind a reference.
            self.arguments(&call.args, |position, ty| {
                ty.is_some_and(Type::holds_struct)
                    || defined
                        .iter()
                        .filter_map(|it| it.head.members.get(position + 1))
                        .any(|it| it.is_state || matches!(it.ty, Type::Config(..)))
            })?
        });
        let element = call.turbofish.as_ref().map(|it| self.turbofish(it)).transpose()?;
        let element = element.and_then(|elements| elements.into_iter().next());
        let is_struct = matches!(&operands[0].kind, ExprKind::Local(name, _) if matches!(self.argument_type(name), Some(Type::Struct { .. })));
        if defined.is_empty() && !is_struct {
            usage::check_method(&name, &operands[1..])?;
        }
        self.structs.extend(defined.iter().flat_map(|it| it.result.struct_paths()).cloned());
        if let Some(owner) = &self.function.owner
            && is_struct
            && operands[0].root() == Some(&self.function.head.members[0].name)
            && defined.iter().any(|it| it.carrier() == owner.carrier(&name))
        {
            self.called_siblings.push(owner.carrier(&name));
        }
        if defined.iter().all(|it| it.head.members[0].is_state) {
            self.note_change(first_access, &operands[0], !defined.is_empty());
        }
        if self.may_change(&call.receiver)
            && operands[0].is_in_list()
            && self.assignments == unchanged + 1
        {
            let place = operands.remove(0);
            let (span, text) = (place.span, place.text.clone());
            operands.insert(0, Expr { kind: ExprKind::Lent(Box::new(place)), span, text });
        }
        if ["broadcast_to", "reshape", "split_with_sizes"].iter().any(|it| name == it) {
            operands.iter_mut().skip(1).take(1).for_each(as_shape);
        }
        if name == "slice"
            && let [tuple, Expr { kind: ExprKind::Slices(cuts), .. }] = operands.as_slice()
            && let Nest::Tuple(items) = tuple.nest()
            && let Some(positions) = literal_positions(cuts, items.len())
        {
            let tuple = match operands.swap_remove(0) {
                literal @ Expr { kind: ExprKind::Tuple(_), .. } if unchanged == before => literal,
                other => self.temporary(other, None),
            };
            let items = positions.into_iter().map(|index| tuple.clone().tuple_item(index, span));
            return Ok(Expr::new(ExprKind::Tuple(items.collect()), span));
        }
        Ok(Expr::new(ExprKind::Method(name, element, operands, call.paren_token.span.join()), span))
    }

    /// Whether a method that takes `&mut self` could change this receiver, which is then noted.
    fn may_change(&mut self, receiver: &syn::Expr) -> bool {
        let Some(name) = root(receiver) else { return false };
        if self.argument_type(name).is_some_and(|ty| !ty.holds_struct()) {
            return false;
        }
        let Some(variable) = self.find(name).filter(|it| it.binding != Binding::Fixed) else {
            return false;
        };
        variable.method_calls += 1;
        self.assignments += 1;
        true
    }

    /// The arguments of `rearrange("..", h = 4)`, as its pattern and a list of names and sizes.
    fn pattern_and_sizes(&mut self, call: &syn::ExprMethodCall) -> Result<Vec<Expr>> {
        let usage = "`rearrange` takes a pattern and then sizes, as in `rearrange(\"b (h d) -> b h d\", h = 4)`";
        let mut arguments = call.args.iter();
        let pattern = arguments.next().ok_or_else(|| Error::new(call.method.span(), usage))?;
        let (pattern, mut sizes) = (self.expr(pattern)?, Vec::new());
        for argument in arguments {
            let syn::Expr::Assign(size) = argument else {
                return Err(Error::new_spanned(argument, usage));
            };
            let left = &size.left;
            let name: Ident =
                syn::parse2(quote!(#left)).map_err(|_| Error::new_spanned(left, usage))?;
            let text = ExprKind::Literal(Lit::Str(LitStr::new(&shown(&name), name.span())));
            let pair = vec![Expr::new(text, name.span()), self.expr(&size.right)?.into_dim()];
            sizes.push(Expr::new(ExprKind::Tuple(pair), name.span()));
        }
        Ok(vec![pattern, Expr::new(ExprKind::NamedSizes(sizes), call.method.span())])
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
