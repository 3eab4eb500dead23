//! Calls of the methods of structs. The macro's `emit::methods` says how one is found.

use super::{
    state::{Replay, Site},
    value::{Cell, Value},
};
use crate::language::{ElementType, StructType};

pub struct StructCall<'a> {
    pub site: Site,
    pub name: &'a str,
    /// The struct, then the arguments.
    pub operands: &'a [Value],
    /// The result, once the method has been replayed.
    pub found: Option<Value>,
    owner: u64,
    /// The type in its turbofish.
    element: ElementType,
    mark: Cell,
}

impl Replay {
    pub const fn struct_call<'a>(
        &self,
        site: Site,
        (owner, name): (&StructType, &'a str),
        element: ElementType,
        operands: &'a [Value],
    ) -> StructCall<'a> {
        StructCall {
            site,
            name,
            operands,
            found: None,
            owner: owner.id,
            element,
            mark: self.mark(),
        }
    }
}

impl StructCall<'_> {
    pub const fn is_for(&self, ty: &StructType) -> bool {
        self.owner == ty.id
    }

    pub const fn elements(&self) -> &[ElementType] {
        if self.element.is_inferred() { &[] } else { std::slice::from_ref(&self.element) }
    }

    pub const fn result(&self, replay: &mut Replay) -> Value {
        match self.found {
            Some(result) => replay.release(self.mark, result),
            None => replay.unsupported(self.site, "a method", self.name),
        }
    }
}

/// The table of methods of a struct without an `impl`, whose own constant would hide this one.
pub trait WithoutMethods {
    const __ALL_IMPLS_OF_A_STRUCT_GO_IN_ONE_BLOCK: NoMethods = NoMethods { changes_self: false };
}

impl<T> WithoutMethods for T {}

pub struct NoMethods {
    pub changes_self: bool,
}

impl NoMethods {
    pub const fn replay(self, _: &mut Replay, _: &mut StructCall) {}
}
