//! Bounds on the work that a file can ask for. The manual states them.

use crate::Error;

/// How deeply protobuf messages may nest. A subgraph takes three levels.
pub(crate) const MAX_MESSAGE_DEPTH: usize = 100;
/// How many messages and strings a file may hold, not counting those that are skipped.
pub(crate) const MAX_ITEMS: usize = 4_000_000;
/// How deeply subgraphs and function calls may nest.
pub(crate) const MAX_NESTING: usize = 32;
/// How many nodes a model may have, once functions are inlined and loops unrolled.
pub(crate) const MAX_NODES: usize = 500_000;
/// How many turns a counted loop may have, times those of the loops around it. Exporters write a
/// larger count for a loop that has none.
pub(crate) const MAX_COUNT: i64 = i32::MAX as i64 - 1;
/// How many turns a loop may have that must be unrolled although its count is open. Detectors keep 100 boxes.
pub(crate) const MAX_OPEN_TURNS: i64 = 128;
/// How many inputs, outputs and attributes a node may have together.
pub(crate) const MAX_PORTS: usize = 1 << 16;
/// How many primitives and dimensions a model's nodes may expand to.
const MAX_ENTRIES: usize = 4_000_000;
/// How many of those may come from subgraphs and functions, which a small file can multiply.
const MAX_NESTED_ENTRIES: usize = 500_000;
/// How many places the window of a pool may have, unless its input has as many.
pub(crate) const MAX_WINDOW: i64 = 1 << 16;
/// The bytes that a model's sparse tensors may take once they are dense.
pub(crate) const MAX_SPARSE_BYTES: usize = 1 << 30;

/// How many nodes more than one a node counts as, for its inputs, outputs and other listed items,
/// and for the bytes of its names and attributes. Each call and each unrolled turn pays again.
pub(crate) fn surcharge(items: usize, bytes: usize) -> usize {
    items / 4 + bytes / 1024
}

/// What is left of [`MAX_NODES`].
pub(crate) struct NodeBudget(usize);

impl NodeBudget {
    pub(crate) fn new() -> Self {
        Self(MAX_NODES)
    }

    /// Fails unless `nodes` are left for the node `name`.
    pub(crate) fn check(&self, nodes: usize, name: &str) -> Result<(), Error> {
        if nodes <= self.0 {
            return Ok(());
        }
        Err(Error::TooLarge {
            cause: format!(
                "node `{name}` takes the model past {MAX_NODES} nodes, counting those of inlined \
             functions and unrolled loops"
            ),
        })
    }

    pub(crate) fn spend(&mut self, nodes: usize, name: &str) -> Result<(), Error> {
        self.check(nodes, name).map(|()| self.0 -= nodes)
    }
}

/// Holds a growing graph to [`MAX_ENTRIES`] and [`MAX_NESTED_ENTRIES`].
#[derive(Default)]
pub(crate) struct EntryCount {
    all: usize,
    nested: usize,
    last_was_nested: bool,
}

impl EntryCount {
    /// Counts the graph's `entries` before the node `name` is added.
    pub(crate) fn before(
        &mut self,
        name: &str,
        is_nested: bool,
        entries: usize,
    ) -> Result<(), Error> {
        if self.last_was_nested {
            // There are fewer once a loop has been taken back.
            self.nested += entries.saturating_sub(self.all);
        }
        (self.all, self.last_was_nested) = (entries, is_nested);
        let (what, most) = if self.nested > MAX_NESTED_ENTRIES {
            ("subgraphs and functions expand", MAX_NESTED_ENTRIES)
        } else if self.all > MAX_ENTRIES {
            ("the model expands", MAX_ENTRIES)
        } else {
            return Ok(());
        };
        Err(Error::TooLarge {
            cause: format!("by node `{name}`, {what} to over {most} primitives and dimensions"),
        })
    }
}
