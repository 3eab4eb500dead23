//! Columns of text for the terminal.

use std::fmt;
use tilewright_ir::Printable;

/// The last column is flush left, and the others flush right. No line break follows the last row.
pub(super) fn write(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let shown = |cell: &String| Printable(cell).to_string();
    let width = |column: usize| {
        rows.iter().map(|row| shown(&row[column]).chars().count()).max().unwrap_or(0)
    };
    let widths = Vec::from_iter((1..rows[0].len()).map(|column| width(column - 1)).chain([0]));
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{:>width$}", shown(cell)));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    f.write_str(&Vec::from_iter(rows.iter().map(line)).join("\n"))
}
