//! Gradients of branches and counted loops: a region of the same turns, taken from the last.

use super::{Backward, step::dim};
use crate::{
    DType, Value,
    builder::Scope,
    region::{Carried, RegionId, Turns},
    schedule::Item,
    valid::NodeId,
};
use std::collections::BTreeSet;

impl<'g> Backward<'_, 'g> {
    /// Takes the gradients of a region's results to what it reads.
    ///
    /// # Errors
    /// The region that a gradient would have to pass, if that is a `while`.
    pub(super) fn region(&mut self, id: RegionId) -> Result<(), RegionId> {
        let (graph, body) = (self.graph, &self.schedule[id]);
        let flows = |&it: &NodeId| {
            self.varies[graph[it].operands[0].index()] && self.gradients[it.index()].is_some()
        };
        if !body.last.iter().chain(&body.stacked).any(flows) {
            return Ok(());
        }
        // What was moved out of a loop without turns may be NaN, which even a gradient of zero would pass on.
        let has_turns = graph[id].turns != Turns::Count(0);
        for &last in &body.last {
            let (carried, share) = (graph[last].operands[0], self.gradients[last.index()]);
            let to = if has_turns { carried } else { graph[carried].operands[0] };
            share.into_iter().for_each(|share| self.add(to, last, |_| share));
        }
        if !has_turns {
            return Ok(());
        }
        let carried: Vec<Carried> =
            body.carried.iter().copied().filter(|it| self.varies[it.node.index()]).collect();
        let mut outer = BTreeSet::new();
        self.find_read(id, &mut outer);
        outer.retain(|&it| self.varies[it.index()] && graph.is_in_sight(it, graph[id].parent));

        let of_carried: Vec<Value> = carried.iter().map(|it| self.take_wide(it.node)).collect();
        let before: Vec<_> = outer.iter().map(|it| self.gradients[it.index()]).collect();
        let sums: Vec<Value> = outer.iter().map(|&it| self.take_wide(it)).collect();

        let scope = self.enter(id)?;
        let [of_carried, sums] =
            [of_carried, sums].map(|all| Vec::from_iter(all.into_iter().map(|it| scope.carry(it))));
        outer.iter().zip(&sums).for_each(|(it, &sum)| self.gradients[it.index()] = Some(sum));
        for (it, &share) in carried.iter().zip(&of_carried) {
            self.add(it.next, it.node, |_| share);
        }
        for &stacked in &body.stacked {
            let (inner, Some(stack)) =
                (graph[stacked].operands[0], self.gradients[stacked.index()])
            else {
                continue;
            };
            self.add(inner, stacked, |forward| forward.row(stack, id, inner));
        }
        self.items(&body.items)?;
        let mut next: Vec<Value> = carried.iter().map(|it| self.take_wide(it.node)).collect();
        next.extend(outer.iter().map(|&it| self.take(it)));
        let handed_on = of_carried.iter().chain(&sums).zip(&next);
        handed_on.for_each(|(&carried, &next)| scope.hand_on(carried, next, "a gradient is"));
        self.forward.leave();
        scope.leave();

        let totals = scope.last_of(&sums).into_iter().zip(&next[carried.len()..]).zip(&sums);
        for ((&it, before), ((total, next), &sum)) in outer.iter().zip(before).zip(totals) {
            self.gradients[it.index()] = if next.is(sum) { before } else { Some(total) };
        }
        for (it, share) in carried.iter().zip(scope.last_of(&of_carried)) {
            self.add(graph[it.node].operands[0], it.node, |_| share);
        }
        Ok(())
    }

    fn enter(&self, id: RegionId) -> Result<Scope<'g>, RegionId> {
        let (region, builder) = (&self.graph[id], self.forward.extension.builder);
        let origin = self.origin(region.turn);
        let (scope, turn) = match region.turns {
            Turns::Branch(condition, value) => {
                let condition = self.at(region.turn, || self.forward.value(condition));
                (Scope::enter_if(&origin, condition, value), builder.constant(0_i64))
            }
            Turns::Count(count) => {
                let scope = Scope::enter(builder, &origin, builder.counted(&origin, dim(count)));
                let turn =
                    self.at(region.turn, || builder.size(dim(count) - 1, DType::I64) - scope.turn);
                (scope, turn)
            }
            Turns::While(_) => return Err(id),
        };
        self.forward.enter(id, turn);
        Ok(scope)
    }

    /// Adds every node that the turns of a region read.
    fn find_read(&self, id: RegionId, read: &mut BTreeSet<NodeId>) {
        let (graph, body) = (self.graph, &self.schedule[id]);
        read.extend(body.carried.iter().map(|it| it.next));
        read.extend(body.stacked.iter().map(|&it| graph[it].operands[0]));
        for &item in &body.items {
            match item {
                Item::Node(node) => read.extend(&graph[node].operands),
                Item::Region(inner) => {
                    let carried = self.schedule[inner].carried.iter();
                    read.extend(carried.map(|it| graph[it.node].operands[0]));
                    self.find_read(inner, read);
                }
            }
        }
    }
}
