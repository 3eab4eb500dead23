//! Holds both formats to the same limits.

use crate::{
    Error,
    limits::{MAX_ITEMS, MAX_MESSAGE_DEPTH},
};

#[derive(Default)]
pub(crate) struct Guard {
    depth: usize,
    items: usize,
}

impl Guard {
    /// Counts a string or message, which takes far more memory than its two bytes in a file.
    pub(super) fn count(&mut self) -> Result<(), Error> {
        self.items += 1;
        if self.items > MAX_ITEMS {
            return Err(Error::TooLarge {
                cause: format!("there are over {MAX_ITEMS} names and messages"),
            });
        }
        Ok(())
    }

    pub(super) fn enter(&mut self) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > MAX_MESSAGE_DEPTH {
            return Err(Error::TooLarge {
                cause: format!("messages nest over {MAX_MESSAGE_DEPTH} deep"),
            });
        }
        self.count()
    }

    pub(super) fn leave(&mut self) {
        self.depth -= 1;
    }
}
