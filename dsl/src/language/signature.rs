//! Declared types as constant data, which both the replay and the running builder read.

use std::panic::Location;
use tilewright_ir::{
    DType, Init, each,
    primitive::CompareOp,
    rules::{DimOp, Number, Text},
};

// The macro enforces `MAX_VARIABLES`, `MAX_PACKS` and `MAX_STRUCT_SIZES`, and so defines them.
tilewright_macros::table_sizes!();

/// A symbol, depth or plain argument, by its position in its function or struct.
#[derive(Clone, Copy, Debug)]
pub struct Variable(pub usize);

/// A dimension as written in a type.
#[derive(Debug)]
pub enum Size {
    Fixed(i64),
    /// A Rust constant, with a hash of its name.
    Named(i64, u64),
    Variable(Variable),
    Apply(DimOp, &'static Size, &'static Size),
    /// 1 if the comparison holds, and else 0.
    Compare(CompareOp, &'static Size, &'static Size),
    /// `_`.
    Any,
}

/// `..L`, by its position among those of its function.
#[derive(Clone, Copy, Debug)]
pub struct Leading(pub usize);

#[derive(Clone, Copy, Debug)]
pub enum ElementType {
    Known(DType),
    /// A type parameter, by its position and name.
    Generic(usize, &'static str),
    /// Left to rustc's inference.
    Inferred,
    /// Likewise, for a tensor with a number in it that not every type can take.
    Holding(Number),
}

impl ElementType {
    pub(crate) const fn is_inferred(&self) -> bool {
        matches!(self, Self::Inferred | Self::Holding(_))
    }
}

#[derive(Debug)]
pub enum Type {
    Tensor(ElementType, Option<Leading>, &'static [Size]),
    /// With its first element types. The others are the struct's defaults.
    Struct(&'static StructType, &'static [Size], &'static [ElementType]),
    List(&'static Type, Size),
    Tuple(&'static [Type]),
    /// Present unless the size is 0.
    Optional(&'static Type, Size),
    Integer(Size),
    /// True unless the size is 0.
    Flag(Size),
    Float,
    /// A plain Rust value, with the parts of it that stand in types, each as `.width`.
    Config(&'static [(Size, &'static str)]),
}

impl Type {
    /// Whether it is a tensor that can have this many axes.
    pub(crate) const fn allows_rank(&self, rank: usize) -> bool {
        let Self::Tensor(_, leading, sizes) = self else { return false };
        rank == sizes.len() || leading.is_some() && rank > sizes.len()
    }

    /// In which of [`BINDING_ROUNDS`] a value of it gives variables their values. A mismatch is
    /// blamed on what binds later: a tensor and not the layer it is given to, and an optional
    /// tensor, such as a mask, and not the others.
    pub(crate) const fn binding_round(&self) -> usize {
        match self {
            Self::Optional(Self::Tensor(..), _) => 2,
            Self::Tensor(..) => 1,
            _ => 0,
        }
    }
}

pub(crate) const BINDING_ROUNDS: usize = 3;

/// A field of a struct, or an argument of a function.
#[derive(Debug)]
pub struct Member {
    pub name: &'static str,
    pub ty: Type,
    pub place: &'static Location<'static>,
    /// What it adds to the name of a parameter, and `None` if it is flattened.
    pub key: Option<&'static str>,
    /// The number that names the first item of a list.
    pub start: usize,
    /// Whether a tensor argument is a parameter, and no input.
    pub is_parameter: bool,
    /// Whether it is a parameter even under `&mut`.
    pub is_never_state: bool,
    pub is_buffer: bool,
    pub init: Option<Init>,
}

#[derive(Debug)]
pub struct StructType {
    pub name: &'static str,
    /// Tells structs of one name apart.
    pub id: u64,
    pub variables: &'static [&'static str],
    /// The defaults of its type parameters.
    pub elements: &'static [DType],
    pub fields: &'static [Member],
    /// Whether it is `#[track_caller]`, so that its parameters are placed where it is used.
    pub is_transparent: bool,
    /// Whether a method of it takes `&mut self`.
    pub has_changing_methods: bool,
}

impl StructType {
    /// Fails the constant being evaluated unless the struct takes `given` dimensions.
    #[track_caller]
    pub const fn given(&'static self, given: usize) -> &'static Self {
        if given != self.variables.len() {
            let mut text = Text::EMPTY;
            text.push("`").push(self.name).push("<");
            each!(i in 0, self.variables.len() => {
                text.push(if i == 0 { "" } else { ", " }).push(self.variables[i]);
            });
            text.push(">` takes ").push_int(self.variables.len() as i128);
            text.push(if self.variables.len() == 1 { " dimension" } else { " dimensions" })
                .push(", not ");
            panic!("{}", text.push_int(given as i128).as_str());
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// Open until validation.
    Symbol,
    /// Known when the graph is built.
    Depth,
    /// A `usize` or `bool` argument, a part of a config, the length of a `Vec`, or whether an
    /// optional argument is given.
    Argument,
}

#[derive(Debug)]
pub struct Signature {
    pub name: &'static str,
    /// Tells functions of one name apart, since a `const fn` cannot compare addresses.
    pub id: u64,
    pub variables: &'static [(&'static str, VariableKind, &'static Location<'static>)],
    pub leading: &'static [&'static str],
    pub arguments: &'static [Member],
    pub result: Type,
    /// Where the result is computed.
    pub result_place: &'static Location<'static>,
    /// Whether it is `#[track_caller]`, so that messages point at its caller and not into it.
    pub is_transparent: bool,
}

/// Where the macro put the call.
#[track_caller]
pub const fn here() -> &'static Location<'static> {
    Location::caller()
}

/// Mixes the path of a function's module into the hash of its tokens.
pub const fn function_id(module: &str, mut hash: u64) -> u64 {
    each!(i in 0, module.len() => {
        hash = (hash ^ module.as_bytes()[i] as u64).wrapping_mul(0x100_0000_01b3);
    });
    hash
}
