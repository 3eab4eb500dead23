//! Branches and loops: the parts of a graph that run any number of times.
//!
//! Their nodes stand in the graph's one list, each marked with its region, and read the nodes
//! around the region as they are. Values leave a region only through [`Primitive::Last`] and
//! [`Primitive::Stacked`]. A branch is a loop of one turn or none, so each pass knows one construct.
//!
//! [`Primitive::Last`]: crate::primitive::Primitive::Last
//! [`Primitive::Stacked`]: crate::primitive::Primitive::Stacked

use crate::ids::NodeId;
pub use crate::ids::RegionId;

/// How many turns the `while` loops of one batch may take together, unless a session says otherwise.
pub const MAX_TURNS: usize = 100_000;

/// A branch or a loop. `D` is a count, which before validation is a dimension.
#[derive(Clone, Debug)]
pub struct Region<D = usize> {
    /// The region around it.
    pub parent: Option<RegionId>,
    /// How often it runs.
    pub turns: Turns<D>,
    /// Its [`Primitive::Turn`](crate::primitive::Primitive::Turn), whose origin is the region's.
    pub turn: NodeId,
    /// What each turn hands to the next.
    pub carried: Vec<Carried>,
}

/// How often a region runs. A condition is a `bool` of rank 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turns<D = usize> {
    /// Once, if a node around the region has this value.
    Branch(NodeId, bool),
    /// So often.
    Count(D),
    /// For as long as one of its carried nodes is true.
    While(NodeId),
}

/// A value that passes from turn to turn.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    /// A [`Primitive::Carried`](crate::primitive::Primitive::Carried).
    pub node: NodeId,
    /// What that is in the next turn, of the same type and shape.
    pub next: NodeId,
}

impl<D: Copy> Region<D> {
    /// The same, with its nodes and its count replaced.
    pub(crate) fn map<T>(
        &self,
        node: impl Fn(NodeId) -> NodeId,
        count: impl FnOnce(D) -> T,
    ) -> Region<T> {
        let turns = match self.turns {
            Turns::Branch(condition, value) => Turns::Branch(node(condition), value),
            Turns::Count(turns) => Turns::Count(count(turns)),
            Turns::While(condition) => Turns::While(node(condition)),
        };
        let carried =
            self.carried.iter().map(|it| Carried { node: node(it.node), next: node(it.next) });
        Region { parent: self.parent, turns, turn: node(self.turn), carried: carried.collect() }
    }
}

impl<D> Turns<D> {
    /// What is tested before each turn, and the value with which the turn is taken.
    pub fn condition(self) -> Option<(NodeId, bool)> {
        match self {
            Self::Branch(condition, value) => Some((condition, value)),
            Self::Count(_) => None,
            Self::While(condition) => Some((condition, true)),
        }
    }
}

impl Turns {
    /// The most turns, if there is a most.
    pub fn most(self) -> Option<usize> {
        match self {
            Self::Branch(..) => Some(1),
            Self::Count(turns) => Some(turns),
            Self::While(_) => None,
        }
    }
}
