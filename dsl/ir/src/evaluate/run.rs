//! Evaluates the nodes of a graph in order, and the turns of its regions.

use super::{EvaluateError, apply};
use crate::{
    BadValue, HostTensor,
    region::{MAX_TURNS, RegionId, Turns},
    schedule::{Item, Schedule},
    valid::{NodeId, ValidGraph},
};

pub(super) struct Run<'a> {
    pub graph: &'a ValidGraph,
    pub schedule: &'a Schedule,
    /// For each node, the reads to come.
    pub uses: Vec<usize>,
    pub values: Vec<Option<HostTensor>>,
    /// Those of `while` loops, so far.
    pub turns: usize,
}

impl Run<'_> {
    pub fn items(&mut self, items: &[Item]) -> Result<(), EvaluateError> {
        items.iter().try_for_each(|&item| match item {
            Item::Node(id) => self.node(id),
            Item::Region(id) => self.region(id),
        })
    }

    pub fn value(&self, id: NodeId) -> &HostTensor {
        self.values[id.index()].as_ref().expect("the schedule puts operands first")
    }

    fn node(&mut self, id: NodeId) -> Result<(), EvaluateError> {
        let node = &self.graph[id];
        if node.is_empty() {
            self.set_bytes(id, Vec::new());
            return Ok(());
        }
        if node.region.is_none() && self.values[id.index()].is_some() {
            return Ok(());
        }
        let operands: Vec<_> = node.reads().iter().map(|&it| self.value(it)).collect();
        let value = apply(&node.primitive, &operands, node.dtype, &node.shape);
        self.values[id.index()] = Some(value.map_err(|cause| self.failure(id, cause))?);
        // What a region reads is kept, since another turn may read it again.
        for operand in node.reads().iter().filter(|_| node.region.is_none()) {
            self.uses[operand.index()] -= 1;
            if self.uses[operand.index()] == 0 {
                self.values[operand.index()] = None;
            }
        }
        Ok(())
    }

    fn region(&mut self, id: RegionId) -> Result<(), EvaluateError> {
        let (graph, region, body) = (self.graph, &self.graph[id], &self.schedule[id]);
        let first = |id: NodeId| graph[id].operands[0];
        self.assign(body.carried.iter().map(|it| (it.node, first(it.node))));
        let mut stacks = vec![Vec::new(); body.stacked.len()];
        for turn in 0..region.turns.most().unwrap_or(usize::MAX) {
            let holds = |(condition, value)| (self.value(condition).as_bytes() == [1]) == value;
            if !region.turns.condition().is_none_or(holds) {
                break;
            }
            self.turns += usize::from(matches!(region.turns, Turns::While(_)));
            if self.turns > MAX_TURNS {
                return Err(self.failure(region.turn, BadValue::Turns { limit: MAX_TURNS }));
            }
            self.values[region.turn.index()] = Some((turn as i64).into());
            self.items(&body.items)?;
            for (stack, &node) in stacks.iter_mut().zip(&body.stacked) {
                stack.extend_from_slice(self.value(first(node)).as_bytes());
            }
            self.assign(body.carried.iter().map(|it| (it.node, it.next)));
        }
        self.assign(body.last.iter().map(|&it| (it, first(it))));
        body.stacked.iter().zip(stacks).for_each(|(&node, stack)| self.set_bytes(node, stack));
        Ok(())
    }

    /// Gives each node the value of another, all at once.
    fn assign(&mut self, pairs: impl Iterator<Item = (NodeId, NodeId)>) {
        let values: Vec<_> = pairs.map(|(to, from)| (to, self.value(from).clone())).collect();
        values.into_iter().for_each(|(to, value)| self.values[to.index()] = Some(value));
    }

    /// What the bytes leave of the node is zeros.
    fn set_bytes(&mut self, id: NodeId, mut bytes: Vec<u8>) {
        let node = &self.graph[id];
        bytes.resize(node.shape.iter().product::<usize>() * node.dtype.size(), 0);
        let value = HostTensor::from_bytes(node.dtype, node.shape.clone(), bytes);
        self.values[id.index()] = Some(value.expect("the bytes fill the shape"));
    }

    fn failure(&self, id: NodeId, cause: BadValue) -> EvaluateError {
        EvaluateError::Operator { origin: self.graph.origin_of(id).clone(), cause }
    }
}
