//! What the cycles of a report rest on, in words.

use super::Report;
use crate::{Store, error::Bytes};
use std::collections::HashSet;
use tilewright_ir::{DType, Printable, valid::Measurement};

impl Report {
    /// What the figures assume, a sentence each. The host, which counts no cycles, has only the cuts.
    pub fn assumptions(&self) -> Vec<String> {
        [self.assumed_of_chip(), self.assumed_of_cuts()].concat()
    }

    fn assumed_of_cuts(&self) -> Vec<String> {
        let sizes = self.measurements().map(|Measurement { name, origin, value }| {
            format!("`{}` is {value}, where the graph is cut after {origin}", Printable(name))
        });
        let mut all = Vec::from_iter(sizes);
        if !all.is_empty() {
            all.push("a cut costs nothing: neither lowering nor transfers are counted".into());
        }
        if !(self.graph.is_first() && self.graph.is_last()) {
            all.push("only one part of the graph counts, since sizes from data cut it".into());
        }
        all
    }

    /// The sizes from data that the figures are for. The turns of an unrolled loop may repeat one.
    pub fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        let mut seen = HashSet::new();
        self.graph.measurements().iter().filter(move |&it| seen.insert((&it.name, it.value)))
    }

    /// Whether the lack of memory on the tiles costs a tenth of the cycles, or more.
    pub fn is_cramped(&self) -> bool {
        self.slowdown >= 1.1
    }

    fn assumed_of_chip(&self) -> Vec<String> {
        let Some(chip) = self.target.chip() else { return Vec::new() };
        let mut all = Vec::new();
        if self.is_cramped() {
            let whose = if self.arrangement.stages() > 1 { " in one stage" } else { "" };
            all.push(format!(
                "a plan that saves memory, and{whose} takes {:.1} times the cycles of one for larger tiles",
                self.slowdown
            ));
        }
        if self.graph.nodes().any(|(_, node)| node.dtype == DType::F16) {
            all.push(format!("products of f16 are summed in {}", self.partials().dtype()));
        }
        all.push(match (self.store(), self.precision.stored.len()) {
            (Store::F32, _) => "weights are stored in the graph's types".into(),
            (store, 0) => format!("weights are stored in the graph's types: {store} suits none"),
            (store, count) if store.coding().and_then(|it| chip.matrix.format_of_stored(it)).is_some() => format!(
                "weights are stored as {store} in {count} of the parameters, and multiplied as they are"
            ),
            (store, count) => format!(
                "weights are stored as {store} in {count} of the parameters; \
                 each product decodes them, and sums in f32"
            ),
        });
        if let Some(format) = chip.matrix.multiply_as {
            all.push(format!(
                "every product runs at the rate of {format}, on operands of their own size"
            ));
        }
        if !self.emulated.is_empty() {
            let types = Vec::from_iter(self.emulated.iter().map(|dtype| dtype.name())).join(", ");
            all.push(format!("the chip emulates {types}, at an uncalibrated rate"));
        }
        if chip.chips > 1 {
            all.push(format!(
                "the chips form a {}, and wait for each collective",
                chip.links.topology.name()
            ));
        }
        if chip.io_tiles > 0 {
            let overlap =
                format!("{} I/O tiles overlap transfers with other batches", chip.io_tiles);
            all.push(match self.unbuffered_bytes {
                0 => overlap,
                bytes => format!("{overlap}, but have no room for {} of each", Bytes(bytes)),
            });
        }
        all
    }
}
