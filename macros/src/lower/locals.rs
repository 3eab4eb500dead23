//! The state of lowering one body: its locals, and what it has collected.

use super::{
    closures::Closure,
    configs::config,
    siblings::Siblings,
    state::{Access, Snapshot},
};
use crate::{
    ast::{Expr, ExprKind, Function, Generics, Nest, Statement, Type},
    text::shown,
};
use proc_macro2::Span;
use quote::{ToTokens, format_ident};
use std::{collections::HashMap, rc::Rc};
use syn::{Error, Ident, Path};

pub struct Local {
    /// As it is declared, or last assigned.
    pub name: Ident,
    /// What a use of it stands for: itself, or a literal of the locals that hold its leaves.
    pub value: Expr,
    /// Counts the assignments to it, which tells an `if` or `for` whether it made any.
    pub assignments: usize,
    /// Likewise the calls of methods on it, or on a part of it, if it is mutable.
    pub method_calls: usize,
    pub binding: Binding,
    pub snapshot: Option<Snapshot>,
    /// What it is in place of a value.
    pub closure: Option<Rc<Closure>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Fixed,
    Mutable,
    /// A `&mut` argument.
    State,
}

pub struct Lowering<'a> {
    pub function: &'a Function,
    pub generics: &'a Generics,
    pub siblings: &'a Siblings<'a>,
    /// Whether literal lists are kept leaf by leaf, so that the leaves may differ in type.
    pub keeps_leaves: bool,
    pub locals: Vec<Local>,
    /// For each name, its positions in `locals`. The last hides the others.
    pub visible: HashMap<String, Vec<usize>>,
    /// The statements so far of the innermost block.
    pub statements: Vec<Statement>,
    pub types: Vec<Type>,
    pub imports: Vec<(Ident, Path)>,
    pub called_siblings: Vec<Ident>,
    /// Those that it makes, or gets from its siblings.
    pub structs: Vec<Path>,
    /// How often `hyper_map` has applied a function, or a closure has been called.
    pub mapped_leaves: usize,
    /// How many expressions are around what is being lowered, once closures are written out.
    pub depth: usize,
    pub is_in_assertion: bool,
    /// The warnings that are silenced here, if the body has any attribute that could add to them.
    pub allowed: Option<Vec<Ident>>,
    /// How many `if`s that the run may decide are around what is being lowered.
    pub branches: usize,
    pub accesses: Vec<Access>,
    /// How many [`Snapshot::OfState`] there are.
    pub snapshots: usize,
    /// To any variable, so far.
    pub assignments: usize,
    temporaries: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(function: &'a Function, siblings: &'a Siblings<'a>, keeps_leaves: bool) -> Self {
        let mut lowering = Self {
            function,
            generics: &function.head.generics,
            siblings,
            keeps_leaves,
            locals: Vec::new(),
            visible: HashMap::new(),
            statements: Vec::new(),
            types: Vec::new(),
            imports: Vec::new(),
            called_siblings: Vec::new(),
            structs: Vec::new(),
            mapped_leaves: 0,
            depth: 0,
            is_in_assertion: false,
            allowed: None,
            branches: 0,
            accesses: Vec::new(),
            snapshots: 0,
            assignments: 0,
            temporaries: 0,
        };
        for (index, argument) in function.head.members.iter().enumerate() {
            let binding = match (argument.is_state, argument.mutable) {
                (true, _) => Binding::State,
                (_, true) => Binding::Mutable,
                _ => Binding::Fixed,
            };
            let value = match &argument.ty {
                Type::Config(ty, _) => config(&argument.name, index, ty),
                ty => local(&argument.name, ty.nest()),
            };
            lowering.declare(&argument.name, value, binding);
            if binding == Binding::Mutable
                && (argument.naming.is_parameter || argument.ty.holds_struct())
            {
                lowering.locals[index].snapshot = Some(Snapshot::Argument(index));
            }
        }
        lowering
    }

    pub fn declare(&mut self, name: &Ident, value: Expr, binding: Binding) {
        self.visible.entry(name.to_string()).or_default().push(self.locals.len());
        self.locals.push(Local {
            name: name.clone(),
            value,
            assignments: 0,
            method_calls: 0,
            binding,
            snapshot: None,
            closure: None,
        });
    }

    pub fn find(&mut self, name: &Ident) -> Option<&mut Local> {
        let position = self.position(name)?;
        self.locals.get_mut(position)
    }

    /// Where the variable of this name is among the locals, of which the arguments come first.
    pub fn position(&self, name: &Ident) -> Option<usize> {
        self.visible.get(&name.to_string())?.last().copied()
    }

    /// Forgets all but the first `count` locals.
    pub fn leave_scope(&mut self, count: usize) {
        for local in self.locals.drain(count..) {
            self.visible.get_mut(&local.name.to_string()).map(Vec::pop);
        }
    }

    pub fn fresh(&mut self, span: Span) -> Ident {
        self.temporaries += 1;
        format_ident!("__value{}", self.temporaries, span = span)
    }

    /// Computes `value` now, once. `name` is what the graph calls it.
    pub fn temporary(&mut self, value: Expr, name: Option<String>) -> Expr {
        let ident = self.fresh(value.span);
        let text = name.clone().unwrap_or_else(|| value.text.clone());
        let stand_in = Expr { text, ..local(&ident, value.nest()) };
        self.statements.push(Statement::Let { local: ident, mutable: false, name, value });
        stand_in
    }
}

pub fn local(name: &Ident, nest: Nest) -> Expr {
    Expr { kind: ExprKind::Local(name.clone(), nest), span: name.span(), text: shown(name) }
}

pub fn unsupported(tokens: impl ToTokens, what: &str) -> Error {
    lacking(tokens, what, "call plain Rust with `let y: Tensor![..] = escape!(..);`")
}

pub fn lacking(tokens: impl ToTokens, what: &str, way_round: &str) -> Error {
    let message = format!("`graph!` has no {what}; {way_round}");
    // Only the first token, so that the message stays short however long the construct is.
    Error::new_spanned(tokens.into_token_stream().into_iter().next(), message)
}
