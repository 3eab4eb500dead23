//! Making the inputs and parameters that a declared type describes.

use super::{
    signature::{Member, StructType, Type},
    sizes::{Sizes, StructSizes},
};
use crate::list::list_length;
use std::panic::Location;
use tilewright_ir::{
    self as ir, DType, DiagnosticKind, Failure, ParameterOptions, Place, Role, origin_at,
};

/// A place for a value of some declared type.
#[derive(Clone)]
pub struct Slot<'g> {
    builder: &'g ir::Builder,
    /// `None` where a mistake is recorded already, and only a poisoned value is wanted.
    ty: Option<&'static Type>,
    sizes: Sizes<'g>,
    name: String,
    place: &'static Location<'static>,
    /// Whether it is inside a `#[track_caller]` struct.
    keeps_place: bool,
    start: usize,
    /// `None` for an input.
    parameter: Option<ParameterOptions>,
}

impl<'g> Slot<'g> {
    /// The place around a function's arguments or a struct's fields.
    #[track_caller]
    pub(super) fn root(builder: &'g ir::Builder, name: &str, sizes: Sizes<'g>) -> Self {
        let (name, place) = (name.to_owned(), Location::caller());
        Self {
            builder,
            ty: None,
            sizes,
            name,
            place,
            keeps_place: false,
            start: 0,
            parameter: None,
        }
    }

    #[track_caller]
    pub(super) fn poisoned(builder: &'g ir::Builder) -> Self {
        Self::root(builder, "", Sizes::default())
    }

    /// The same place, in which tensors are state unless they are marked as buffers.
    pub(super) fn for_state(self) -> Self {
        Self {
            parameter: Some(ParameterOptions { role: Role::State, ..Default::default() }),
            ..self
        }
    }

    pub(super) fn member(&self, member: &'static Member) -> Self {
        let mut slot = self.inner(Some(&member.ty), member.key);
        slot.start = member.start;
        if !self.keeps_place {
            slot.place = member.place;
        }
        if member.is_parameter {
            slot.parameter.get_or_insert_default();
        }
        if let Some(options) = &mut slot.parameter {
            if member.is_buffer {
                options.role = Role::Buffer;
            } else if member.is_never_state && options.role == Role::State {
                options.role = Role::default();
            }
            options.init = member.init.unwrap_or(options.init);
        }
        slot
    }

    fn inner(&self, ty: Option<&'static Type>, key: Option<&str>) -> Self {
        let name = match key {
            Some(key) if !self.name.is_empty() => format!("{}.{key}", self.name),
            _ => key.unwrap_or(&self.name).to_owned(),
        };
        Self { ty, name, start: 0, ..self.clone() }
    }

    fn declare(&self, build: impl FnOnce() -> ir::Built<'g>) -> ir::Value<'g> {
        let operator = if self.parameter.is_some() { "parameter" } else { "input" };
        self.builder.operator_at(origin_at(operator, Place::Source(self.place)), &[], build)
    }

    pub(super) fn tensor(&self, dtype: DType) -> ir::Value<'g> {
        self.declare(|| {
            let Some(Type::Tensor(_, leading, dims)) = self.ty else {
                return Err(Failure::Poisoned);
            };
            if leading.is_some() {
                let cause = format!("`{}` has leading axes, so its rank is not known", self.name);
                return Err(Failure::new(DiagnosticKind::Value, cause));
            }
            let shape: Vec<_> = dims.iter().map(|dim| self.sizes.value(dim)).collect();
            Ok(match self.parameter.clone() {
                Some(options) => self.builder.parameter(&self.name, dtype, &shape, options),
                None => self.builder.input(&self.name, dtype, &shape),
            })
        })
    }

    /// A count that must be known now, and 0 if it is not.
    fn count(&self, len: ir::Dim<'g>, what: &str) -> usize {
        list_length(len, &format!("{what} `{}`", self.name)).unwrap_or_else(|failure| {
            self.declare(|| Err(failure));
            0
        })
    }

    pub(super) fn items(&self) -> Vec<Self> {
        let Some(Type::List(item, len)) = self.ty else { return Vec::new() };
        let numbers = (self.start..).take(self.count(self.sizes.value(len), "the length of"));
        numbers.map(|number| self.inner(Some(item), Some(&number.to_string()))).collect()
    }

    pub(super) fn tuple_item(&self, index: usize) -> Self {
        let ty = if let Some(Type::Tuple(items)) = self.ty { items.get(index) } else { None };
        self.inner(ty, Some(&(self.start + index).to_string()))
    }

    pub(super) fn present(&self) -> Option<Self> {
        let Some(Type::Optional(inner, when)) = self.ty else { return None };
        let is_present = self.count(self.sizes.value(when), "the condition of") > 0;
        is_present.then(|| Self { ty: Some(inner), ..self.clone() })
    }

    pub fn fields(&self, ty: &'static StructType) -> Fields<'g> {
        match self.ty {
            Some(Type::Struct(_, sizes, _)) => self.fields_of(
                ty,
                &sizes.iter().map(|size| self.sizes.value(size)).collect::<Vec<_>>(),
            ),
            _ => Fields {
                fields: &[],
                ..self.fields_of(ty, &vec![ir::Dim::POISONED; ty.variables.len()])
            },
        }
    }

    pub(super) fn fields_of(&self, ty: &'static StructType, dims: &[ir::Dim<'g>]) -> Fields<'g> {
        let parameter = Some(self.parameter.clone().unwrap_or_default());
        let slot = Self {
            sizes: Sizes::of(dims),
            keeps_place: ty.is_transparent,
            parameter,
            ..self.clone()
        };
        Fields { sizes: StructSizes::new(self.builder, ty, &slot.sizes), slot, fields: ty.fields }
    }
}

/// The places of a struct's fields.
pub struct Fields<'g> {
    slot: Slot<'g>,
    fields: &'static [Member],
    pub sizes: StructSizes<'g>,
}

impl<'g> Fields<'g> {
    pub fn get(&self, index: usize) -> Slot<'g> {
        self.fields
            .get(index)
            .map_or_else(|| self.slot.inner(None, None), |field| self.slot.member(field))
    }
}
