//! What the replay knows of a value.

use super::configs::ConfigId;
use crate::{
    element::Class,
    language::{ElementType, MAX_PACKS, MAX_STRUCT_SIZES, StructType},
};
use tilewright_ir::{
    DType, DTypeClass,
    rules::{Cut, Number, Poly, Quotient, Shape},
};

/// The position of a value in the replay's store, since a constant has no heap.
#[derive(Clone, Copy)]
pub struct Cell(pub(super) usize);

/// Values that lie one after another in the store.
#[derive(Clone, Copy)]
pub struct Cells {
    pub(super) first: usize,
    pub(crate) len: usize,
}

#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "a constant cannot box")]
pub enum Value {
    /// Anything. What is done with it is deferred.
    Unknown,
    /// The result of a branch that is not taken.
    Skipped,
    Tensor(ElementType, Shape),
    Struct(&'static StructType, [ElementType; MAX_PACKS], [Poly; MAX_STRUCT_SIZES]),
    /// With the inexact quotient that it is computed from, if there is one.
    Integer(Poly, Option<Quotient>),
    /// With its value, if that is known.
    Float(Option<Number>),
    /// 1 or 0. It is unknown if it depends on sizes, and a symbol if the caller is free to pick it.
    Flag(Poly),
    /// An element type or a class of them, unless it is generic.
    Class(Option<Class>),
    Text(&'static str),
    Config(ConfigId),
    /// `..`.
    All,
    Cut(Cut<Poly>),
    Slices(Cells),
    /// With a flag that says whether it is there.
    Optional(Cell, Poly),
    Tuple(Cells),
    List(Cells),
    /// A list of this length whose items are alike.
    Repeat(Cell, Poly),
    /// Some positions of a list, or else those numbers themselves.
    Taken(Option<Cell>, tilewright_ir::rules::Positions),
    /// Two lists of one length, as a list of pairs.
    Pairs(Cell, Cell),
}

/// A flag that the caller is free to pick.
pub(crate) const FREE: Poly = Poly::symbol(0);

impl Value {
    pub const UNIT: Self = Self::Tuple(Cells { first: 0, len: 0 });

    pub const fn integer(value: i64) -> Self {
        Self::Integer(Poly::int(value), None)
    }

    pub(crate) const fn size(value: Poly) -> Self {
        Self::Integer(value, None)
    }

    /// The value of a Rust constant, with a hash of its name.
    pub const fn named(self, name: u64) -> Self {
        match self {
            Self::Integer(value, None) => Self::Integer(value.named(name), None),
            _ => self,
        }
    }

    pub const fn flag(value: bool) -> Self {
        Self::Flag(Poly::int(value as i64))
    }

    pub const fn class(class: DTypeClass) -> Self {
        Self::Class(Some(Class::Many(class)))
    }

    pub const fn element(element: ElementType) -> Self {
        Self::Class(match element {
            ElementType::Known(dtype) => Some(Class::One(dtype)),
            _ => None,
        })
    }

    pub(crate) const fn tensor(dtype: DType, shape: Shape) -> Self {
        Self::Tensor(ElementType::Known(dtype), shape)
    }

    /// Whether it lies partly in the store.
    pub(super) const fn has_cells(&self) -> bool {
        match self {
            Self::Slices(cells) | Self::Tuple(cells) | Self::List(cells) => cells.len > 0,
            Self::Optional(..) | Self::Repeat(..) | Self::Taken(Some(_), _) | Self::Pairs(..) => {
                true
            }
            _ => false,
        }
    }

    pub(super) const fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::Repeat(..) | Self::Taken(..) | Self::Pairs(..))
    }

    /// Its value as an integer, and unknown if it is none.
    pub(crate) const fn as_poly(&self) -> Poly {
        match self {
            Self::Integer(value, _) => *value,
            Self::Flag(value) if value.as_int().is_some() => *value,
            _ => Poly::UNKNOWN,
        }
    }

    /// Its value as a flag, and unknown if it is none.
    pub(crate) const fn as_flag(&self) -> Poly {
        if let Self::Flag(flag) = self { *flag } else { Poly::UNKNOWN }
    }
}

/// Whether nothing tells two dimensions apart.
pub(super) const fn alike(a: &Poly, b: &Poly) -> bool {
    a.equals(b) || a.is_unknown() && b.is_unknown()
}

/// Whether the first `len` dimensions of both are alike.
pub(super) const fn all_alike(a: &[Poly], b: &[Poly], len: usize) -> bool {
    tilewright_ir::each!(i in 0, len => {
        if !alike(&a[i], &b[i]) {
            return false;
        }
    });
    true
}
