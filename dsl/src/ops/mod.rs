//! The operators of [`Tensor`](crate::Tensor), each declared once in the file of its family.
//! [`declare`] says how.
#![expect(clippy::result_large_err, reason = "the rules are `const fn`s, which cannot box")]

#[macro_use]
mod arguments;
#[macro_use]
mod declare;

mod activation;
mod arithmetic;
mod binary;
mod editing;
mod indexing;
mod layout;
mod linear;
mod norm;
mod patterns;
mod reduce;
mod resample;
mod training;
mod unary;
mod windows;

use crate::replay::{MethodCall, Replay, Step, Stop};
pub use patterns::NamedSizes;
use tilewright_ir::each;

/// A family that is left out leaves its `replay` unused, which the compiler reports.
macro_rules! families {
    ($($family:ident)*) => {
        #[allow(non_camel_case_types)]
        enum Family { $($family),* }

        pub(crate) const NAMES: &[&[&str]] = &[$($family::NAMES),*];

        /// Replays a call by the rule of the operator that has its name.
        pub(crate) const fn replay(replay: &mut Replay, call: &MethodCall) -> Step {
            let candidates = CANDIDATES[slot(call.name)];
            #[allow(non_upper_case_globals)]
            mod only {
                $(pub const $family: u32 = 1 << super::Family::$family as u32;)*
            }
            match candidates {
                $(only::$family => return $family::replay(replay, call),)*
                _ => {}
            }
            $(
                if candidates & only::$family != 0 {
                    match $family::replay(replay, call) {
                        Err(Stop::Unsupported) => {}
                        step => return step,
                    }
                }
            )*
            Err(Stop::Unsupported)
        }
    };
}

families!(
    activation binary editing indexing layout linear norm patterns reduce resample training unary
    windows
);

/// For each slot, a bit for each family that has a name in it. Asking every family would slow down
/// users' `cargo check`, which would also compute this again if it were a `const`.
static CANDIDATES: [u32; SLOTS] = {
    let mut candidates = [0; _];
    each!(family in 0, NAMES.len() => {
        each!(i in 0, NAMES[family].len() => {
            candidates[slot(NAMES[family][i].as_bytes())] |= 1 << family;
        });
    });
    candidates
};

const SLOTS: usize = 1021;

const fn slot(name: &[u8]) -> usize {
    let [first, .., last] = *name else { return 0 };
    ((first as usize * 32 + last as usize) * 32 + name.len()) % SLOTS
}
