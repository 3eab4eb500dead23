//! Closing public traits to other crates.

/// The type of a constant that every impl must give, and that no other crate can name. A private
/// supertrait would do the same, but rustc would report a mistake against both traits.
pub struct Seal;
