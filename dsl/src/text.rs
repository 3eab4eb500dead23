//! Strings in constants.

use tilewright_ir::each;

/// `a == b`, which a `const fn` cannot say.
pub(crate) const fn same_text(a: &str, b: &str) -> bool {
    if a.len() != b.len() {
        return false;
    }
    each!(i in 0, a.len() => {
        if a.as_bytes()[i] != b.as_bytes()[i] {
            return false;
        }
    });
    true
}
