//! The numbers by which the parts of a graph refer to each other.

/// Identifies a node, and the one tensor that it gives, in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    /// Its position in the graph. Operands come before their users.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies a region in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegionId(pub(crate) u32);

impl RegionId {
    /// Its position among the graph's regions. One comes before those inside it.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies a dimension in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DimId(pub(crate) u32);

impl DimId {
    /// Its position in the graph. A dimension comes after those that it is made of.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies a symbol in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(pub(crate) u32);

impl SymbolId {
    /// Its position among the graph's symbols.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
