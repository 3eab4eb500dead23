//! How far each preset was found to be from the chip that it models.

use super::Preset;
use std::fmt;

/// The errors of a preset's times against measurements of the real chip.
///
/// They are errors on the data that the preset was fitted to, which has errors of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    median: f64,
    worst: f64,
    measured_on: &'static str,
    caveat: &'static str,
}

impl Accuracy {
    /// The tests of calibration fail if they find larger errors, or much smaller ones.
    pub(super) fn of(preset: Preset, chips: usize) -> Option<Self> {
        match preset {
            Preset::Wormhole if chips <= 8 => Some(Self {
                median: 0.01,
                worst: 0.08,
                measured_on: "6 published rates of Llama decoding in 8 bits, on 1, 2 and 8 chips",
                caveat: "the host's 3 ms for each run come from those, and may not suit other models",
            }),
            _ if chips > 1 => None,
            Preset::Bow => Some(Self {
                median: 0.05,
                worst: 0.16,
                measured_on: "43 matrix products with f16 partial sums",
                caveat: "it was fitted to those, and whole models were not measured",
            }),
            Preset::C600 => Some(Self {
                median: 0.03,
                worst: 0.22,
                measured_on: "16 published rates of ResNet-50 and BERT in f16 with f16 partial sums",
                caveat: "it was fitted to those, BERT is furthest off, and two sources differ by 12%",
            }),
            Preset::Mk1 | Preset::Mk2 | Preset::Wormhole | Preset::Tiny | Preset::Host => None,
        }
    }

    /// Half of the times were off by no more than this share of the measured time.
    pub fn median_error(self) -> f64 {
        self.median
    }

    /// No time was off by more than this share of the measured time.
    pub fn worst_error(self) -> f64 {
        self.worst
    }

    /// What was measured, in words.
    pub fn measured_on(self) -> &'static str {
        self.measured_on
    }

    /// Why another model may be further off, in words.
    pub fn caveat(self) -> &'static str {
        self.caveat
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, worst, measured_on) =
            (100.0 * self.median, 100.0 * self.worst, self.measured_on);
        write!(f, "{median:.0}% in the median and {worst:.0}% at worst, on {measured_on}")
    }
}
