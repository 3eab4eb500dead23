//! Warnings, and how a constant gets rustc to show them.
//!
//! A function's first warnings become a type, a chain of [`Link`]s. For each step of its body, the
//! macro spells the step's number in fields of a [`Probe`] of that chain, and asks for its finding.
//! That has a deprecated field if a link has the same number. A chain without warnings has the
//! probe [`Clear`], on which all this costs rustc next to nothing.

use super::state::{Replay, Site};
use std::{marker::PhantomData, ops::Deref};
use tilewright_ir::each;

/// The macro's chain has as many links.
pub(super) const MAX_WARNINGS: usize = 4;

/// A set of kinds of warning, with a bit for each.
#[derive(Clone, Copy)]
pub struct Lints(pub(super) u8);

impl Lints {
    pub const NONE: Self = Self(0);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy)]
pub struct Warnings {
    pub sites: [usize; MAX_WARNINGS],
    /// The bit of each, and 0 after the last.
    pub kinds: [u8; MAX_WARNINGS],
}

impl Warnings {
    pub(super) const NONE: Self = Self { sites: [0; _], kinds: [0; _] };

    /// The digit at a `place` of the number of a warning's site.
    pub const fn digit(&self, warning: usize, place: u32) -> u8 {
        (self.sites[warning] / 16_usize.pow(place) % 16) as u8
    }

    pub(super) const fn lints(&self) -> Lints {
        let mut all = 0;
        each!(i in 0, MAX_WARNINGS => { all |= self.kinds[i]; });
        Lints(all)
    }
}

impl Replay {
    /// Silences `lints`, and no others, in the steps that follow in this function.
    pub const fn allow(&mut self, lints: Lints) {
        self.allowed = lints;
    }

    /// A warning inside a call is shown on that call.
    pub(super) const fn warn(&mut self, site: Site, lint: Lints) {
        if self.allowed.and(self.allowed_by_callers).0 & lint.0 != 0 || self.is_probing {
            return;
        }
        let site = if self.depth == 0 { site.0 } else { self.outermost_call };
        each!(i in 0, MAX_WARNINGS => {
            if self.warnings.kinds[i] == 0 || self.warnings.sites[i] == site {
                (self.warnings.sites[i], self.warnings.kinds[i]) = (site, lint.0);
                return;
            }
        });
    }
}

/// A number, as its higher digits and its last, in base 16.
pub struct Digit<Higher, const LAST: u8>(PhantomData<Higher>);

pub struct Link<Site, const KIND: u8, Rest>(PhantomData<(Site, Rest)>);

pub trait Chain {
    type Probe;
}

impl<Site, Rest> Chain for Link<Site, 0, Rest> {
    type Probe = Clear;
}

macro_rules! probes {
    ($($field:ident $digit:literal)*) => {
        pub struct Clear {
            $(pub $field: &'static Clear,)*
            pub here: (),
        }

        /// No value of it is ever made: the function that takes one is not called.
        pub struct Probe<Site, Links> {
            $(pub $field: Next<Digit<Site, $digit>, Links>,)*
        }
    };
}

probes!(d0 0 d1 1 d2 2 d3 3 d4 4 d5 5 d6 6 d7 7 d8 8 d9 9 da 10 db 11 dc 12 dd 13 de 14 df 15);

/// Leads to a probe. With a reference in its place the type would have no end, and rustdoc follows it.
pub struct Next<Site, Links>(PhantomData<(Site, Links)>);

impl<Site, Links> Deref for Next<Site, Links> {
    type Target = Probe<Site, Links>;

    fn deref(&self) -> &Self::Target {
        unreachable!("there is no probe")
    }
}

impl Clear {
    pub fn finding(&self) -> &Self {
        self
    }
}

impl<Site, At, const KIND: u8, Rest> Deref for Probe<Site, Link<At, KIND, Rest>> {
    type Target = Probe<Site, Rest>;

    fn deref(&self) -> &Self::Target {
        unreachable!("there is no probe")
    }
}

impl<Site, At, Rest> Probe<Site, Link<At, 0, Rest>> {
    pub fn finding(&self) -> &Clear {
        unreachable!("there is no probe")
    }
}

macro_rules! lints {
    ($($bit:literal $name:ident: $note:literal)*) => {
        /// What `#[allow(tilewright::..)]` takes.
        #[allow(non_upper_case_globals)]
        pub mod lints {
            use super::Lints;

            pub const none: Lints = Lints::NONE;
            $(pub const $name: Lints = Lints($bit);)*
        }

        $(
            #[allow(non_camel_case_types)]
            pub struct $name {
                #[deprecated = $note]
                pub here: (),
            }

            impl<Site, Rest> Chain for Link<Site, $bit, Rest> {
                type Probe = Probe<(), Self>;
            }

            impl<Site, Rest> Probe<Site, Link<Site, $bit, Rest>> {
                #[allow(deprecated)]
                pub fn finding(&self) -> $name {
                    $name { here: () }
                }
            }
        )*
    };
}

lints! {
    1 tangled_reshape: "\nthis reshape does more than merge and split neighbouring axes, so it mixes \
        data that a transpose would keep apart. Use `rearrange`, as in `\"b c (h p) (w q) -> b (h w) \
        (c p q)\"` for patches. If you mean it, flatten first, or write \
        `#[allow(tilewright::tangled_reshape)]`"
    2 column_broadcast: "\na column `[N, 1]` meets a row `[N]`, which gives `[N, N]`. Drop the last \
        axis with `squeeze(-1)`. If you mean it, add the axis with `expand_dims`, or write \
        `#[allow(tilewright::column_broadcast)]`"
    4 softmax_twice: "\nthis takes logits and applies a softmax itself, but is given probabilities. \
        Pass it what the earlier `softmax` or `sigmoid` was given. If you mean it, write \
        `#[allow(tilewright::softmax_twice)]`"
    8 axis_of_one: "\nthe axis has length 1, so the result is the same for any input. Pick another \
        axis, or use `sigmoid` for a single logit. If you mean it, write \
        `#[allow(tilewright::axis_of_one)]`"
    16 zero_one_mask: "\na mask of zeros and ones is added to the scores, which hides nothing. Give \
        `attention` the `bool` mask, or use `select(mask, scores, -1e9)`. If you mean it, write \
        `#[allow(tilewright::zero_one_mask)]`"
}
