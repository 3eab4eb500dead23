//! Gradients of branches and counted loops: a region of the same turns, taken from the last.

use super::{Backward, passes_gradient, reach::Reach, step::dim};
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
        let flows =
            |&it: &NodeId| self.varies[graph[it].operands[0].index()] && self.arrived(it).is_some();
        if !body.last.iter().chain(&body.stacked).any(flows) {
            return Ok(());
        }
        let has_turns = graph[id].turns != Turns::Count(0);
        for &last in &body.last {
            let (carried, Some((share, reach))) = (graph[last].operands[0], self.arrived(last))
            else {
                continue;
            };
            let to = if has_turns { carried } else { graph[carried].operands[0] };
            self.add(to, last, reach, |_| share);
        }
        if !has_turns {
            return Ok(());
        }
        let carried: Vec<Carried> =
            body.carried.iter().copied().filter(|it| self.varies[it.node.index()]).collect();
        let mut outer = BTreeSet::new();
        self.find_read(id, &mut outer);
        outer.retain(|&it| self.varies[it.index()] && graph.is_in_sight(it, graph[id].parent));

        let lasting = self.reached_in_every_turn(id, &carried);
        let at_end: Vec<Reach> = carried.iter().map(|it| self.take_reach(it.node)).collect();
        let of_carried: Vec<Value> = carried.iter().map(|it| self.take_wide(it.node)).collect();
        let before: Vec<_> =
            outer.iter().map(|&it| (self.gradients[it.index()], self.take_reach(it))).collect();
        let sums: Vec<Value> = outer.iter().map(|&it| self.take_wide(it)).collect();

        let (builder, turn) = (self.forward.extension.builder, graph[id].turn);
        // In a loop, a turn may be reached although the one before it is not, or the one after.
        let is_loop = matches!(graph[id].turns, Turns::Count(_));
        let flags = carried.iter().zip(&at_end).map(|(it, reach)| {
            let may_change = is_loop && !lasting.contains(&it.node);
            may_change.then(|| self.at(turn, || reach.value(builder)))
        });
        let flags: Vec<Option<Value>> = flags.collect();

        let (scope, runs) = self.enter(id)?;
        let [of_carried, sums] =
            [of_carried, sums].map(|all| Vec::from_iter(all.into_iter().map(|it| scope.carry(it))));
        let flags = Vec::from_iter(flags.into_iter().map(|flag| flag.map(|it| scope.carry(it))));
        outer.iter().zip(&sums).for_each(|(it, &sum)| self.gradients[it.index()] = Some(sum));
        for (at, it) in carried.iter().enumerate() {
            let reach = flags[at].map_or(at_end[at].given(runs), |flag| Reach::When(flag, true));
            self.add(it.next, it.node, reach, |_| of_carried[at]);
        }
        for &stacked in &body.stacked {
            let (inner, Some((stack, reach))) = (graph[stacked].operands[0], self.arrived(stacked))
            else {
                continue;
            };
            self.add(inner, stacked, reach, |forward| forward.row(stack, id, inner));
        }
        self.items(&body.items)?;
        let mut next: Vec<Value> = carried.iter().map(|it| self.take_wide(it.node)).collect();
        next.extend(outer.iter().map(|&it| self.take(it)));
        let handed_on = of_carried.iter().chain(&sums).zip(&next);
        handed_on.for_each(|(&carried, &next)| scope.hand_on(carried, next, "a gradient is"));
        let mut reaches: Vec<Reach> = carried.iter().map(|it| self.take_reach(it.node)).collect();
        reaches.extend(outer.iter().map(|&it| self.take_reach(it)));
        let flags = flags.into_iter().chain(std::iter::repeat(None));
        let reaches = reaches.into_iter().zip(flags);
        let reaches: Vec<Reach> =
            self.at(turn, || reaches.map(|(reach, flag)| reach.handed_on(&scope, flag)).collect());
        self.forward.leave();
        scope.leave();

        let reaches = Vec::from_iter(reaches.into_iter().map(|it| it.taken_out(&scope, runs)));
        let totals = scope.last_of(&sums);
        for (at, (&it, (before, reach))) in outer.iter().zip(before).enumerate() {
            let is_unchanged = next[carried.len() + at].is(sums[at]);
            self.gradients[it.index()] = if is_unchanged { before } else { Some(totals[at]) };
            self.reaches[it.index()] = self.at(turn, || reach.or(reaches[carried.len() + at]));
        }
        for (at, (it, share)) in carried.iter().zip(scope.last_of(&of_carried)).enumerate() {
            let reach = self.at(turn, || runs.not().and(at_end[at]).or(reaches[at]));
            self.add(graph[it.node].operands[0], it.node, reach, |_| share);
        }
        Ok(())
    }

    /// Also gives when the region has a turn.
    fn enter(&self, id: RegionId) -> Result<(Scope<'g>, Reach<'g>), RegionId> {
        let (region, builder) = (&self.graph[id], self.forward.extension.builder);
        let origin = self.origin(region.turn);
        let (scope, turn, runs) = match region.turns {
            Turns::Branch(condition, value) => {
                let condition = self.at(region.turn, || self.forward.value(condition));
                let scope = Scope::enter_if(&origin, condition, value);
                (scope, builder.constant(0_i64), Reach::When(condition, value))
            }
            Turns::Count(count) => {
                let scope = Scope::enter(builder, &origin, builder.counted(&origin, dim(count)));
                let turn =
                    self.at(region.turn, || builder.size(dim(count) - 1, DType::I64) - scope.turn);
                (scope, turn, Reach::Always)
            }
            Turns::While(_) => return Err(id),
        };
        self.forward.enter(id, turn);
        Ok((scope, runs))
    }

    /// The carried nodes that the gradient surely gets to at both ends of each turn, so that an
    /// ordinary recurrence needs no masks. Ways through inner regions do not count.
    fn reached_in_every_turn(&self, id: RegionId, carried: &[Carried]) -> BTreeSet<NodeId> {
        let (graph, body) = (self.graph, &self.schedule[id]);
        let is_sure = |id: NodeId| matches!(self.reaches[id.index()], Reach::Always);
        let mut lasting = Vec::from_iter(carried.iter().filter(|it| is_sure(it.node)));
        loop {
            let stacked = body.stacked.iter().filter(|&&it| is_sure(it));
            let mut reached = BTreeSet::from_iter(stacked.map(|&it| graph[it].operands[0]));
            reached.extend(lasting.iter().map(|it| it.next));
            for &item in body.items.iter().rev() {
                if let Item::Node(node) = item
                    && reached.contains(&node)
                    && passes_gradient(&graph[node])
                {
                    reached.extend(graph[node].reads().iter().filter(|it| self.varies[it.index()]));
                }
            }
            if lasting.iter().all(|it| reached.contains(&it.node)) {
                return lasting.iter().map(|it| it.node).collect();
            }
            lasting.retain(|it| reached.contains(&it.node));
        }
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
