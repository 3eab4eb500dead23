//! What every pass may assume of a [`ValidGraph`], and must leave true. Debug builds check it after
//! each pass.

use crate::{
    DType,
    primitive::Primitive,
    region::{RegionId, Turns},
    valid::{NodeId, ValidGraph},
};

impl ValidGraph {
    /// # Panics
    /// If a pass has left the graph unsound.
    pub(crate) fn verify(&self) {
        if !cfg!(debug_assertions) {
            return;
        }
        for (id, node) in self.nodes() {
            let reader = match (self.region_left_by(id), &node.primitive) {
                (Some(left), _) => {
                    assert_eq!(self[left].parent, node.region, "{id:?} is not beside its region");
                    Some(left)
                }
                (None, Primitive::Carried) => node.region.and_then(|region| self[region].parent),
                (None, _) => node.region,
            };
            for &operand in &node.operands {
                assert!(operand < id, "{id:?} comes before its operand");
                assert!(self.is_in_sight(operand, reader), "{id:?} cannot see {operand:?}");
            }
        }
        for (id, region) in self.regions() {
            for carried in &region.carried {
                assert_eq!(self[carried.node].region, Some(id), "{carried:?} is of another region");
                assert!(self.is_in_sight(carried.next, Some(id)), "{carried:?} is out of sight");
                self.assert_alike(carried.node, carried.next);
            }
            let Some((condition, _)) = region.turns.condition() else { continue };
            assert_eq!((self[condition].dtype, self[condition].shape.len()), (DType::Bool, 0));
            let is_placed = match region.turns {
                Turns::While(_) => region.carried.iter().any(|it| it.node == condition),
                _ => self.is_in_sight(condition, region.parent),
            };
            assert!(is_placed, "{id:?} cannot test {condition:?}");
        }
        self.updates.iter().for_each(|update| self.assert_alike(update.parameter, update.value));
        assert!(self.roots().all(|root| self.is_in_sight(root, None)), "a root is in a region");
    }

    /// Whether a node lies in this region, or around it.
    pub(crate) fn is_in_sight(&self, id: NodeId, region: Option<RegionId>) -> bool {
        let mut around = std::iter::successors(region, |&region| self[region].parent);
        self[id].region.is_none_or(|own| around.any(|region| region == own))
    }

    fn assert_alike(&self, a: NodeId, b: NodeId) {
        assert_eq!(
            (self[a].dtype, &self[a].shape),
            (self[b].dtype, &self[b].shape),
            "{a:?}, {b:?}"
        );
    }
}
