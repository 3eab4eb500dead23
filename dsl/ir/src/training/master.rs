//! Copies in `f32` of the 16-bit parameters that move in steps too small for their type.

use super::state::MASTER;
use crate::{Built, Init, Value};

impl<'g> Value<'g> {
    /// Updates this parameter, which is called `name`, to what `next` makes of its value in at least
    /// `f32`. What rounding drops is kept for the next batch.
    pub(crate) fn update_precisely(self, name: &str, next: impl FnOnce(Self) -> Self) -> Built<'g> {
        let (builder, widened) = (self.builder(), self.widened()?);
        let next = if widened.dtype() == self.dtype() {
            next(self)
        } else {
            let (name, zeros) = (format!("{MASTER}{name}"), Init::Constant(0.0));
            let master = builder.own_buffer(&name, widened.dtype(), &self.dims(), zeros);
            // The parameter has the last word, so loading or setting it needs no care for the copy.
            let next = next(master.cast(self.dtype()).eq(self).select(master, widened));
            builder.update(master, next);
            next.cast(self.dtype())
        };
        builder.update(self, next);
        Ok(next)
    }
}
