//! Sizes in messages and reports.

use std::fmt;

/// A size, in the unit that suits it.
pub struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        f.pad(&match self.0.checked_ilog(1024).unwrap_or(0) {
            0 => format!("{} B", self.0),
            power => format!(
                "{:.1} {}",
                self.0 as f64 / 1024f64.powi(power as i32),
                UNITS[power as usize]
            ),
        })
    }
}
