//! Structs, signatures and their types.

use super::{nest::Nest, operator::Operator};
use crate::text::shown;
use proc_macro2::{Group, Span, TokenStream};
use quote::format_ident;
use std::{collections::HashMap, rc::Rc};
use syn::{Attribute, Ident, Path, Visibility};

/// The position of a symbol, depth or plain argument in its item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VariableId(pub usize);

/// The position of a `..L` in its function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LeadingId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VariableKind {
    Symbol,
    Depth,
    Integer,
    Flag,
    /// Whether an optional argument is given.
    Presence,
    /// The length of a `Vec`.
    Length,
    /// A field of a config that stands in a type.
    Setting,
}

/// The lengths of the `Vec`s in a struct, which follow its own dimensions.
#[derive(Clone, Default)]
pub struct Lengths {
    pub declared_sizes: usize,
    pub names: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Generics {
    pub variables: Vec<(Ident, VariableKind)>,
    pub leading: Vec<Ident>,
    pub elements: Vec<syn::TypeParam>,
    /// How each [`VariableKind::Setting`] is written.
    pub settings: Vec<(VariableId, String)>,
    /// The arguments that are configs.
    pub configs: Vec<Ident>,
    /// Of each struct of the block.
    pub lengths: Rc<HashMap<Ident, Lengths>>,
}

/// A dimension in a type.
#[derive(Clone)]
pub enum Size {
    Literal(i64),
    Constant(syn::Expr),
    Variable(VariableId),
    /// Arithmetic, or in a condition a comparison, `&&` or `||`.
    Binary(Operator, Box<Size>, Box<Size>),
    Any,
    /// The length of a `Vec`, until it is given a variable.
    Open,
}

#[derive(Clone)]
pub enum Element {
    /// A type parameter, by its position.
    Generic(usize, Ident),
    Concrete(Box<syn::Type>),
}

#[derive(Clone)]
pub enum Type {
    Tensor {
        span: Span,
        element: Element,
        leading: Option<LeadingId>,
        sizes: Vec<Size>,
    },
    Struct {
        path: Path,
        sizes: Vec<Size>,
        elements: Vec<Element>,
    },
    List(Box<Type>, Size),
    Tuple(Vec<Type>),
    Optional(Box<Type>, Size),
    Integer(Ident, Size),
    Flag(Size),
    Float(Ident),
    /// A reference to a plain Rust value, with the parts of it that stand in types, as `.width`.
    Config(Box<syn::Type>, Vec<(VariableId, TokenStream)>),
}

/// What `#[param(..)]` says.
#[derive(Default)]
pub struct Naming {
    pub is_parameter: bool,
    /// Whether it has no options, which keeps a parameter from being state.
    pub is_bare: bool,
    pub name: Option<String>,
    pub flatten: bool,
    pub start: usize,
    pub buffer: bool,
    /// A variant of `Init`, with its value.
    pub init: Option<(Ident, syn::Expr)>,
    pub when: Option<syn::Expr>,
}

/// A field of a struct, or an argument of a function.
pub struct Member {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub mutable: bool,
    /// Whether it is a `&mut` argument.
    pub is_state: bool,
    pub name: Ident,
    pub ty: Type,
    pub naming: Naming,
    /// The variables for the lengths of its `Vec`s.
    pub lengths: Vec<Ident>,
}

/// What a struct and a function's signature have in common.
pub struct Head {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub generics: Generics,
    pub members: Vec<Member>,
}

pub struct Function {
    pub head: Head,
    pub result: Type,
    /// As written, so that the signature stands even if this does not parse. An error if it is too
    /// deep to look into.
    pub body: syn::Result<Group>,
    /// The warnings that its attributes silence.
    pub allowed: Vec<Ident>,
    /// Of a method, whose first argument is then the receiver.
    pub owner: Option<Owner>,
}

/// The struct of an `impl` block.
#[derive(Clone)]
pub struct Owner {
    pub path: Path,
    /// How many of the method's element types, which are its last, belong to the block.
    pub elements: usize,
}

impl Owner {
    pub fn name(&self) -> &Ident {
        &self.path.segments.last().expect("a path has a segment").ident
    }

    /// The name of the hidden struct of one of its methods.
    pub fn carrier(&self, method: &Ident) -> Ident {
        format_ident!("__{}__{}", self.name(), method, span = method.span())
    }
}

impl Function {
    /// The hidden struct that carries its body and its check.
    pub fn carrier(&self) -> Ident {
        let name = &self.head.name;
        self.owner.as_ref().map_or_else(|| name.clone(), |owner| owner.carrier(name))
    }

    /// What messages and reports call it.
    pub fn title(&self) -> String {
        match &self.owner {
            Some(owner) => format!("{}::{}", owner.name(), shown(&self.head.name)),
            None => self.head.name.to_string(),
        }
    }
}

impl Head {
    /// Whether it is `#[track_caller]`, so that messages point at its user and not into it.
    pub fn is_transparent(&self) -> bool {
        self.attributes.iter().any(is_track_caller)
    }

    /// The attributes that go on the item itself.
    pub fn own_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| !is_track_caller(attribute))
    }
}

fn is_track_caller(attribute: &Attribute) -> bool {
    attribute.path().is_ident("track_caller")
}

pub enum Item {
    Struct(Head),
    Function(Box<Function>),
    /// A `use` or a `const`, which passes through.
    Plain(TokenStream),
    Invalid(syn::Error),
}

impl Size {
    fn is_given(&self) -> bool {
        match self {
            Self::Binary(_, left, right) => left.is_given() && right.is_given(),
            other => !matches!(other, Self::Any),
        }
    }

    fn is(&self, variable: VariableId) -> bool {
        matches!(self, Self::Variable(this) if *this == variable)
    }
}

impl Type {
    /// Whether it says all that is needed to make its inputs or parameters.
    pub fn is_declarable(&self) -> bool {
        match self {
            Self::Tensor { sizes, .. } | Self::Struct { sizes, .. } => {
                sizes.iter().all(Size::is_given)
            }
            Self::List(item, size) | Self::Optional(item, size) => {
                item.is_declarable() && size.is_given()
            }
            Self::Tuple(items) => !items.is_empty() && items.iter().all(Self::is_declarable),
            Self::Integer(..) | Self::Flag(_) | Self::Float(_) | Self::Config(..) => false,
        }
    }

    /// Whether a value of this type gives the variable its value.
    pub fn determines(&self, variable: VariableId) -> bool {
        match self {
            Self::Tensor { sizes, .. } | Self::Struct { sizes, .. } => {
                sizes.iter().any(|size| size.is(variable))
            }
            Self::List(item, len) => len.is(variable) || item.determines(variable),
            Self::Tuple(items) => items.iter().any(|item| item.determines(variable)),
            Self::Optional(_, size) | Self::Integer(_, size) | Self::Flag(size) => {
                size.is(variable)
            }
            Self::Config(_, settings) => settings.iter().any(|setting| setting.0 == variable),
            Self::Float(_) => false,
        }
    }

    pub fn struct_paths(&self) -> Vec<&Path> {
        match self {
            Self::Struct { path, .. } => vec![path],
            Self::List(item, _) | Self::Optional(item, _) => item.struct_paths(),
            Self::Tuple(items) => items.iter().flat_map(Self::struct_paths).collect(),
            _ => Vec::new(),
        }
    }

    /// The structs in it that go by a bare name.
    pub fn structs(&self) -> Vec<&Ident> {
        self.struct_paths().into_iter().filter_map(Path::get_ident).collect()
    }

    pub fn holds_struct(&self) -> bool {
        !self.struct_paths().is_empty()
    }

    pub fn nest(&self) -> Nest {
        match self {
            Self::List(item, _) => Nest::List(Box::new(item.nest())),
            Self::Tuple(items) => Nest::Tuple(items.iter().map(Self::nest).collect()),
            _ => Nest::Leaf,
        }
    }
}

pub fn is_float_name(name: &str) -> bool {
    matches!(name, "f16" | "bf16" | "f32" | "f64")
}

pub fn is_integer_name(name: &str) -> bool {
    matches!(name.strip_prefix(['i', 'u']), Some("8" | "16" | "32" | "64" | "size"))
}

pub fn is_element_name(name: &str) -> bool {
    name == "bool" || is_float_name(name) || is_integer_name(name) && !name.ends_with("size")
}
