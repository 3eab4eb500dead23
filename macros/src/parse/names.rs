//! Names.

use quote::ToTokens;
use syn::{Ident, Result};

/// Refuses `_`, `self` and the other keywords that a path or a field may be spelt with.
pub fn check_name(name: &Ident) -> Result<()> {
    syn::parse2::<Ident>(name.to_token_stream()).map(drop)
}
