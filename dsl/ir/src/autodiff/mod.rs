//! Reverse-mode differentiation, as nodes added to a validated graph.
//!
//! Each primitive has a rule that takes the gradient of its result to those of its operands. What
//! a rule builds is put down to the line of the forward operator.

mod composites;
mod elementwise;
mod forward;
mod indexing;
mod layout;
mod products;
mod reach;
mod reduction;
mod regions;
mod step;
mod windows;

use crate::{
    DType, DiagnosticKind, Origin, ValidationError, Value,
    extend::{Extension, dims},
    primitive::{Composite, Primitive, UnaryOp},
    region::RegionId,
    schedule::{Item, Schedule},
    valid::{Node, NodeId, ValidGraph},
};
use forward::{Forward, add_histories};
use reach::Reach;
use step::{Step, filled, wide};

/// The gradient of a loss with respect to one tensor.
#[derive(Clone, Copy, Debug)]
pub struct Gradient {
    /// It has the type and shape of the tensor.
    pub node: NodeId,
    /// False if no gradient flows to the tensor, so that the node is just zeros. Whether a branch
    /// is taken, or a loop has turns, makes no difference.
    pub flows: bool,
}

/// Adds the gradient of `loss` with respect to each of `tensors`, which may be any nodes. They
/// come multiplied by the `scale`, a float of rank 0.
///
/// # Errors
/// If the loss is not one float, one of the tensors is not of floats, or a gradient would
/// have to pass through a `while`.
pub fn differentiate(
    graph: &mut ValidGraph,
    loss: NodeId,
    tensors: &[NodeId],
    scale: Option<NodeId>,
) -> Result<Vec<Gradient>, ValidationError> {
    let Node { dtype, shape, .. } = &graph[loss];
    if !dtype.is_float() || shape.iter().any(|&len| len != 1) {
        let kind = if dtype.is_float() { DiagnosticKind::Value } else { DiagnosticKind::Type };
        let cause = format!("a loss must be one float, and this is {dtype}{shape:?}");
        return Err(graph.mistake(loss, kind, cause));
    }
    if let Some(&id) = tensors.iter().find(|&&id| !graph[id].dtype.is_float()) {
        let cause = format!("only floats have gradients, and this is {}", graph[id].dtype);
        return Err(graph.mistake(id, DiagnosticKind::Type, cause));
    }

    let uses = graph.count_uses([loss]);
    let (varies, schedule) = (varying(graph, tensors), Schedule::new(graph, &uses));
    let histories = add_histories(graph, &uses)?;
    let (is_reached, mut outcome) = (reached(graph, loss, &varies), Ok(()));
    let nodes = graph.extend(|extension| {
        let mut backward = Backward {
            graph: extension.graph,
            forward: Forward::new(extension, &histories),
            schedule: &schedule,
            varies: &varies,
            gradients: vec![None; varies.len()],
            reaches: vec![Reach::Never; varies.len()],
        };
        backward.reaches[loss.index()] = Reach::Always;
        backward.gradients[loss.index()] = Some(backward.at(loss, || seed(extension, loss, scale)));
        outcome = backward.items(&schedule.top);
        let gradient = |&id: &NodeId| {
            let sum = backward.take(id);
            let gradient = backward.at(id, || sum.cast(extension.graph[id].dtype));
            *backward.gradients[id.index()].insert(gradient)
        };
        tensors.iter().map(gradient).collect()
    });
    if let Err(region) = outcome {
        let cause = "no gradient can pass through it, since its turns are not counted; write a `for` \
                     with an `if` inside, or use `stop_gradient`";
        return Err(graph.mistake(graph[region].turn, DiagnosticKind::Value, cause.into()));
    }
    let flows = tensors.iter().map(|id| is_reached[id.index()]);
    Ok(nodes?.into_iter().zip(flows).map(|(node, flows)| Gradient { node, flows }).collect())
}

/// Whether a gradient is held in `f16` on its way from `loss` to one of `tensors`.
pub(crate) fn passes_through_f16(graph: &ValidGraph, loss: NodeId, tensors: &[NodeId]) -> bool {
    let varies = varying(graph, tensors);
    let halves = graph.nodes().filter(|(id, node)| varies[id.index()] && node.dtype == DType::F16);
    varying(graph, &halves.map(|(id, _)| id).collect::<Vec<_>>())[loss.index()]
}

/// For each node, whether a small change of the tensors could change it.
fn varying(graph: &ValidGraph, tensors: &[NodeId]) -> Vec<bool> {
    let mut varies = vec![false; graph.nodes().len()];
    tensors.iter().for_each(|id| varies[id.index()] = true);
    let carried = || graph.regions.iter().flat_map(|region| &region.carried);
    loop {
        for (id, node) in graph.nodes() {
            let inherits =
                passes_gradient(node) && node.reads().iter().any(|it| varies[it.index()]);
            varies[id.index()] = (varies[id.index()] || inherits) && !node.is_empty();
        }
        // What varies at the end of a turn does so at the start of the next.
        let later = carried().filter(|it| varies[it.next.index()] && !varies[it.node.index()]);
        let later: Vec<NodeId> = later.map(|it| it.node).collect();
        if later.is_empty() {
            return varies;
        }
        later.iter().for_each(|id| varies[id.index()] = true);
    }
}

/// For each node, whether the gradient of `loss` has a way to it.
fn reached(graph: &ValidGraph, loss: NodeId, varies: &[bool]) -> Vec<bool> {
    let (mut is_reached, mut pending) = (vec![false; varies.len()], vec![loss]);
    let next = graph.next_values();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id.index()], true) && passes_gradient(&graph[id]) {
            let sources = graph[id].reads().iter().chain(next.get(&id));
            pending.extend(sources.filter(|it| varies[it.index()]));
        }
    }
    is_reached
}

fn passes_gradient(node: &Node) -> bool {
    use UnaryOp::{Ceil, Floor, Round, Sign};
    let is_flat = matches!(
        node.primitive,
        Primitive::StopGradient | Primitive::Unary(Sign | Floor | Ceil | Round)
    );
    node.dtype.is_float() && !is_flat
}

struct Backward<'a, 'g> {
    graph: &'a ValidGraph,
    forward: Forward<'a, 'g>,
    /// What the loss depends on.
    schedule: &'a Schedule,
    varies: &'a [bool],
    /// For each node, the sum of the shares so far. A sum of many would stall in 16 bits, so one of
    /// several is in at least `f32`.
    gradients: Vec<Option<Value<'g>>>,
    /// For each node, when any of those shares comes from the loss. In other runs the sum is zeros.
    reaches: Vec<Reach<'g>>,
}

impl<'g> Backward<'_, 'g> {
    fn items(&mut self, items: &[Item]) -> Result<(), RegionId> {
        for &item in items.iter().rev() {
            match item {
                Item::Node(id) => self.node(id),
                Item::Region(id) => self.region(id)?,
            }
        }
        Ok(())
    }

    /// Takes the gradient of a node to its operands.
    fn node(&mut self, id: NodeId) {
        let (graph, node) = (self.graph, &self.graph[id]);
        let Some((gradient, reach)) = self.arrived(id).filter(|_| passes_gradient(node)) else {
            return;
        };
        let gradient = match node.primitive {
            // Its rule rounds anyway, and a scaled loss may not fit its type.
            Primitive::Cast(_) => gradient,
            // Its decomposition rounds it.
            Primitive::Composite(_) => gradient,
            // It only moves elements, and rounding them would cost what the whole tensor does.
            Primitive::WriteSlice(_) => gradient,
            _ => self.at(id, || gradient.cast(node.dtype)),
        };
        if let Primitive::Composite(composite) = node.primitive
            && self.composite(id, composite, gradient, reach)
        {
            return;
        }
        let mut places: Vec<(usize, usize)> = Vec::new();
        let mut offset = 0;
        for (position, &operand) in node.reads().iter().enumerate() {
            places.push((position, offset));
            if let Primitive::Concat(axis) = node.primitive {
                offset += graph[operand].shape[axis];
            }
        }
        // Slices are written in place, which keeps a loop over them from taking quadratic time.
        let is_one_index = || graph[node.operands[1]].shape.iter().all(|&len| len == 1);
        match node.primitive {
            Primitive::ReadSlice(axis) => {
                return self.add_in_place(id, gradient, |step, sum| {
                    layout::add_slice(sum, step.operand(1), gradient, axis as i64)
                });
            }
            Primitive::Gather(axis) if node.region.is_some() && is_one_index() => {
                return self.add_in_place(id, gradient, |step, sum| {
                    indexing::add_gathered(step, sum, axis)
                });
            }
            // A table that has a share already, as a tied embedding does, needs no second one of its size.
            Primitive::Gather(axis)
                if node.region.is_none() && self.gradients[node.operands[0].index()].is_some() =>
            {
                return self.add_in_place(id, gradient, |step, sum| {
                    indexing::add_rows(sum, gradient.cast(sum.dtype()), step.operand(1), axis)
                });
            }
            Primitive::WriteSlice(_) => places.reverse(),
            _ => {}
        }
        for (position, offset) in places {
            self.add(node.operands[position], id, reach, |forward| {
                let share = rule(&Step { forward, id, node, gradient }, position, offset);
                reach.masked(&node.primitive, share)
            });
        }
    }

    /// Takes the gradient of a composite straight to its arguments, if it has a rule for that.
    fn composite(
        &mut self,
        id: NodeId,
        composite: Composite,
        gradient: Value<'g>,
        reach: Reach<'g>,
    ) -> bool {
        let node = &self.graph[id];
        let varies = |position: usize| self.varies[node.operands[position].index()];
        let shares = self.at(id, || {
            let gradient = gradient.cast(node.dtype);
            composites::shares(
                &Step { forward: &self.forward, id, node, gradient },
                composite,
                varies,
            )
        });
        let Some(shares) = shares else { return false };
        for (&argument, share) in node.operands[1..].iter().zip(shares) {
            self.add(argument, id, reach, |_| reach.only(share));
        }
        true
    }

    /// The gradient of a node so far, unless no run gives it one.
    fn arrived(&self, id: NodeId) -> Option<(Value<'g>, Reach<'g>)> {
        let reach = self.reaches[id.index()];
        self.gradients[id.index()].filter(|_| !matches!(reach, Reach::Never)).map(|it| (it, reach))
    }

    /// Adds a share, which is put down to the node `from`, to the gradient of `to` if that varies.
    fn add(
        &mut self,
        to: NodeId,
        from: NodeId,
        reach: Reach<'g>,
        share: impl FnOnce(&Forward<'_, 'g>) -> Value<'g>,
    ) {
        if self.varies[to.index()] {
            self.add_reach(to, from, reach);
            let earlier = self.gradients[to.index()];
            self.gradients[to.index()] = Some(self.at(from, || {
                let share = share(&self.forward);
                earlier.map_or(share, |earlier| wide(earlier) + wide(share))
            }));
        }
    }

    /// As [`add`](Self::add) for the first operand of `from`, by a rule that changes the sum so far.
    fn add_in_place(
        &mut self,
        from: NodeId,
        gradient: Value<'g>,
        rule: impl FnOnce(&Step<'_, 'g>, Value<'g>) -> Value<'g>,
    ) {
        let node = &self.graph[from];
        let to = node.operands[0];
        if self.varies[to.index()] {
            self.add_reach(to, from, self.reaches[from.index()]);
            let sum = self.take(to);
            let step = Step { forward: &self.forward, id: from, node, gradient };
            self.gradients[to.index()] = Some(self.at(from, || rule(&step, wide(sum))));
        }
    }

    fn add_reach(&mut self, to: NodeId, from: NodeId, reach: Reach<'g>) {
        self.reaches[to.index()] = self.at(from, || self.reaches[to.index()].or(reach));
    }

    fn take_reach(&mut self, id: NodeId) -> Reach<'g> {
        std::mem::replace(&mut self.reaches[id.index()], Reach::Never)
    }

    /// The gradient of a node so far, which then has none.
    fn take(&mut self, id: NodeId) -> Value<'g> {
        self.gradients[id.index()].take().unwrap_or_else(|| self.zeros(id))
    }

    /// As [`take`](Self::take), in at least `f32`.
    fn take_wide(&mut self, id: NodeId) -> Value<'g> {
        let sum = self.take(id);
        self.at(id, || wide(sum))
    }

    fn zeros(&self, id: NodeId) -> Value<'g> {
        let (builder, Node { dtype, shape, .. }) =
            (self.forward.extension.builder, &self.graph[id]);
        self.at(id, || builder.scalar(0.0, *dtype).broadcast_to(&dims(shape)))
    }

    /// Builds a part of the gradient of the user's operator that a node belongs to.
    fn at<R>(&self, id: NodeId, build: impl FnOnce() -> R) -> R {
        self.forward.extension.builder.put_down_to(self.origin(id), &[], build)
    }

    fn origin(&self, id: NodeId) -> Origin {
        let forward = self.graph.origin_of(id);
        Origin { operator: format!("gradient of {}", forward.operator).into(), ..forward.clone() }
    }
}

/// The gradient of the loss itself.
fn seed<'g>(extension: &Extension<'g>, loss: NodeId, scale: Option<NodeId>) -> Value<'g> {
    let value = extension.value(loss);
    let Some(scale) = scale else { return filled(value, 1.0) };
    // Most losses are rounded from `f32` last. Their scale then need not fit an `f16`.
    let is_cast = matches!(extension.graph[loss].primitive, Primitive::Cast(_));
    let dtype = if is_cast { wide(value).dtype() } else { value.dtype() };
    extension.value(scale).cast(dtype).broadcast_to(&value.dims())
}

/// The gradient of the operand at `position`, which starts at `offset` if the step joins its operands.
fn rule<'g>(step: &Step<'_, 'g>, position: usize, offset: usize) -> Value<'g> {
    let gradient = step.gradient;
    match &step.node.primitive {
        Primitive::Unary(op) => elementwise::unary(step, *op),
        Primitive::Binary(op) => elementwise::binary(step, *op, position),
        Primitive::Select => elementwise::select(step, position),
        Primitive::Cast(_) => gradient.cast(step.operand(0).dtype()),
        Primitive::Composite(_) => gradient,
        Primitive::Reshape => gradient.reshape(&step.operand(0).dims()),
        Primitive::Broadcast => step.summed_to_operand(gradient, 0),
        Primitive::Permute(order) => layout::permute(step, order),
        Primitive::Slice(strides) => layout::slice(step, strides),
        Primitive::Concat(axis) => layout::concat(step, *axis, position, offset),
        Primitive::Pad(paddings) if position == 0 => layout::padded(step, paddings),
        Primitive::Pad(paddings) => layout::fill(step, paddings),
        Primitive::Reduce(op, axes) => {
            reduction::reduce(*op, step.operand(0), step.result(), gradient, &step::signed(axes))
        }
        Primitive::CumSum(axis) => gradient
            .flip(*axis as i64)
            .apply("cumsum", Primitive::CumSum(*axis), &[])
            .flip(*axis as i64),
        Primitive::Softmax(axis) => reduction::softmax(step, *axis as i64),
        Primitive::LayerNorm(epsilon) => reduction::layer_norm(step, *epsilon, position),
        Primitive::MatMul => products::matmul(step, position),
        Primitive::Conv(windows, groups) if position == 0 => {
            products::conv_input(step, windows, *groups)
        }
        Primitive::Conv(windows, groups) => products::conv_weight(step, windows, *groups),
        Primitive::Pool(op, windows) => windows::pool(step, *op, windows),
        Primitive::Gather(axis) => {
            indexing::gather(gradient, step.operand(1), *axis, &step.operand(0).dims())
        }
        Primitive::GatherElements(axis) => indexing::gather_elements(step, *axis as i64),
        Primitive::ScatterElements(op, axis) => {
            indexing::scatter(step, *op, *axis as i64, position)
        }
        Primitive::WriteSlice(axis) => layout::written_slice(step, *axis, position),
        Primitive::ReadSlice(_) | Primitive::Carried | Primitive::Last | Primitive::Stacked(_) => {
            unreachable!("the backward pass deals with it itself")
        }
        Primitive::Input
        | Primitive::Turn
        | Primitive::Assert(_)
        | Primitive::Parameter
        | Primitive::Constant(_)
        | Primitive::Iota
        | Primitive::Compare(_)
        | Primitive::ArgReduce(..)
        | Primitive::ArgSort(..)
        | Primitive::StopGradient => unreachable!("it has no operand, or passes no gradient"),
    }
}
