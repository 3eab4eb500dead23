//! Bodies.

use super::{
    items::{Element, LeadingId, Type, VariableId},
    nest::Nest,
    operator::Operator,
};
use proc_macro2::{Span, TokenStream};
use syn::{BinOp, Ident, Lit, Member, Path, UnOp};

/// One entry of `s![..]`.
#[derive(Clone)]
pub enum Cut<E> {
    Index(E),
    Range { start: Option<E>, end: Option<E>, inclusive: bool, step: Option<E> },
}

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    /// The token that an error points at.
    pub span: Span,
    /// How a message names it, and empty if it is not worth naming.
    pub text: String,
}

#[derive(Clone)]
pub enum ExprKind {
    Local(Ident, Nest),
    Variable(VariableId, Ident),
    /// The dimensions of a `..L`, as a list.
    Leading(LeadingId),
    /// A Rust constant, or a field of one.
    Constant(TokenStream),
    /// A number, `bool` or array from a config.
    Setting(Setting),
    /// A config, or a part of one, that is passed on by reference.
    Config(Setting),
    /// A lower-case name that is no local. rustc will report it.
    Unresolved(Ident),
    Literal(Lit),
    Element(Element),
    /// A variant of `DTypeClass`.
    Class(Ident),
    /// `..`.
    All,
    /// A dimension, which a float must not pass for.
    AsDim(Box<Expr>),
    AsFloat(Box<Expr>),
    Unary(UnOp, Box<Expr>),
    Binary(BinOp, Operator, Box<[Expr; 2]>),
    /// The first operand is the receiver. The span is that of the parentheses.
    Method(Ident, Option<Element>, Vec<Expr>, Span),
    Builtin(Ident, Option<Element>, Vec<Expr>),
    Call(Callee, Vec<Element>, Vec<Expr>),
    Field(Box<Expr>, Member),
    Index(Box<[Expr; 2]>),
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    /// Pairs of a name and a size, for `rearrange`.
    NamedSizes(Vec<Expr>),
    /// Lists of dimensions, joined.
    Splice(Vec<Expr>),
    /// A list of this length, whose items are all of one shape.
    Generate {
        len: Box<Expr>,
        index: Ident,
        item: Box<Expr>,
    },
    Range(Box<[Expr; 2]>),
    Slices(Vec<Cut<Expr>>),
    Optional(Option<Box<Expr>>),
    Struct(Path, Vec<(Ident, Expr)>),
    /// A value with a type annotation.
    Declared(TypeId, Box<Expr>),
    Escape(TypeId, TokenStream),
    /// A variable or a part of one, as a `&mut` argument.
    Lent(Box<Expr>),
    Block(Block),
    If(Box<If>),
}

/// A plain Rust expression on a config.
#[derive(Clone)]
pub struct Setting {
    /// The position and type of the argument that it reads, unless the config is a constant.
    pub argument: Option<(usize, Box<syn::Type>)>,
    /// Tells it from the config's other parts, as `.attention.heads`.
    pub part: String,
    pub value: TokenStream,
}

/// The variables from outside that a branch or loop may change.
#[derive(Clone, Default)]
pub struct Changed {
    /// Each as it is last written.
    pub assigned: Vec<Ident>,
    /// Others whose methods it calls. The macro cannot see whether those take `&mut self`.
    pub receivers: Vec<Ident>,
}

/// The position of a type among those that a body declares.
#[derive(Clone, Copy)]
pub struct TypeId(pub usize);

#[derive(Clone)]
pub struct Callee {
    /// What the real body calls it, and what the replay does.
    pub function: Ident,
    pub alias: Ident,
    pub parentheses: Span,
    pub written: String,
}

#[derive(Clone)]
pub struct If {
    pub condition: Expr,
    /// Whether the condition is surely no matter for the run, which makes the `if` cheaper to check.
    pub is_static: bool,
    /// For `if let Some(..)`, the name of the content.
    pub content: Option<Ident>,
    pub first: Block,
    pub second: Block,
    pub changed: Changed,
}

#[derive(Clone, Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub tail: Option<Box<Expr>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Tuple,
    List,
}

#[derive(Clone)]
pub enum Statement {
    /// `name` is what the graph calls the value, if anything.
    Let {
        local: Ident,
        mutable: bool,
        name: Option<String>,
        value: Expr,
    },
    Unpack {
        container: Container,
        locals: Vec<Ident>,
        /// How many of `locals` come before a `..`, if there is one.
        rest: Option<usize>,
        value: Expr,
        span: Span,
    },
    Assign(Ident, Expr),
    /// An assignment to state or to a part of a variable, which must keep the shape.
    Update {
        place: Expr,
        value: Expr,
    },
    While {
        condition: Expr,
        body: Block,
        changed: Changed,
    },
    For {
        item: Ident,
        list: Expr,
        reads_item: bool,
        body: Block,
        changed: Changed,
    },
    Assert {
        condition: Expr,
        claim: String,
    },
    /// The warnings that are silenced from here on.
    Allow(Vec<Ident>),
    Expr(Expr),
}

pub struct Body {
    pub block: Block,
    pub types: Vec<Type>,
    /// The functions of other blocks that it calls, by their aliases.
    pub imports: Vec<(Ident, Path)>,
    /// Each call of a function of its own block.
    pub siblings: Vec<Ident>,
    /// Structs that, with those in their fields, may be the receivers of its methods.
    pub structs: Vec<Path>,
}

/// The local that holds an argument as it was passed.
pub fn held_argument(index: usize) -> Ident {
    quote::format_ident!("__argument{index}", span = Span::mixed_site())
}

/// The local that holds a symbol. A `let T` would collide with a user's `const T`.
pub fn symbol_local(VariableId(index): VariableId, symbol: &Ident) -> Ident {
    quote::format_ident!("__dim{index}", span = symbol.span())
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Self {
        Self { kind, span, text: String::new() }
    }

    pub fn integer(value: usize, span: Span) -> Self {
        Self::new(
            ExprKind::Literal(syn::Lit::Int(syn::LitInt::new(&value.to_string(), span))),
            span,
        )
    }

    /// Its value, if it is an integer literal, perhaps negated.
    pub fn as_integer(&self) -> Option<i64> {
        match &self.kind {
            ExprKind::Literal(syn::Lit::Int(value)) => value.base10_parse().ok(),
            ExprKind::Unary(syn::UnOp::Neg(_), inner) => inner.as_integer().map(|value| -value),
            _ => None,
        }
    }

    /// As [`as_integer`](Self::as_integer), with `bool` literals as 0 and 1.
    pub fn as_literal(&self) -> Option<i64> {
        if let ExprKind::Literal(syn::Lit::Bool(flag)) = &self.kind {
            Some(flag.value.into())
        } else {
            self.as_integer()
        }
    }

    /// The variable that it is, or is a part of.
    pub fn root(&self) -> Option<&Ident> {
        match &self.kind {
            ExprKind::Local(name, _) => Some(name),
            ExprKind::Field(base, _) => base.root(),
            ExprKind::Index(operands) => operands[0].root(),
            _ => None,
        }
    }

    /// Whether it is an item of a list, or a part of one.
    pub fn is_in_list(&self) -> bool {
        match &self.kind {
            ExprKind::Field(base, _) => base.is_in_list(),
            kind => matches!(kind, ExprKind::Index(_)),
        }
    }

    /// Whether it is a range, perhaps under `rev` and `step_by`.
    pub fn is_range(&self) -> bool {
        match &self.kind {
            ExprKind::Range(_) => true,
            ExprKind::Builtin(name, _, operands) => {
                (name == "rev" || name == "step_by") && operands[0].is_range()
            }
            _ => false,
        }
    }

    pub fn nest(&self) -> Nest {
        let list_of =
            |item: Option<&Expr>| Nest::List(Box::new(item.map(Expr::nest).unwrap_or_default()));
        match &self.kind {
            ExprKind::Local(_, nest) => nest.clone(),
            ExprKind::Tuple(items) => Nest::Tuple(items.iter().map(Expr::nest).collect()),
            ExprKind::List(items) => list_of(items.first()),
            ExprKind::Generate { item, .. } => list_of(Some(item)),
            ExprKind::Block(block) => block.tail.as_deref().map(Expr::nest).unwrap_or_default(),
            ExprKind::Method(name, ..) if name == "split" || name == "split_with_sizes" => {
                list_of(None)
            }
            ExprKind::Builtin(name, ..) if name == "new_list" => list_of(None),
            ExprKind::Method(name, _, operands, _) if name == "slice" => match operands[0].nest() {
                Nest::Tuple(items) => {
                    Nest::List(Box::new(items.into_iter().next().unwrap_or_default()))
                }
                other => other,
            },
            ExprKind::Field(base, Member::Unnamed(index)) => base.nest().item(index.index as usize),
            ExprKind::Index(operands) => operands[0].nest().item(0),
            _ => Nest::Leaf,
        }
    }

    /// Item `index` of a tuple, without building the tuple if it is a literal.
    pub fn tuple_item(self, index: usize, span: Span) -> Self {
        match self.kind {
            ExprKind::Tuple(mut items) if index < items.len() => items.swap_remove(index),
            _ => {
                let text = format!("{}.{index}", self.text);
                let member = Member::Unnamed(syn::Index { index: index as u32, span });
                Self { kind: ExprKind::Field(Box::new(self), member), span, text }
            }
        }
    }

    /// An item of a list, without building the list if it is a literal.
    pub fn list_item(self, index: Self, span: Span) -> Self {
        let position = index.as_integer().and_then(|index| usize::try_from(index).ok());
        match (self.kind, position) {
            (ExprKind::List(mut items), Some(position)) if position < items.len() => {
                items.swap_remove(position)
            }
            (kind, _) => {
                let text = format!("an item of {}", self.text);
                Self { kind: ExprKind::Index(Box::new([Self { kind, ..self }, index])), span, text }
            }
        }
    }
}
