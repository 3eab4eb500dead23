//! The ONNX form of branches and loops.
//!
//! The nodes of a region are written to its subgraph as they come. Its `If` or `Loop` is written
//! where its first result stands, which is after all of them.

use super::{
    dims::{Dims, Size},
    scopes::Subgraph,
    writer::{Wire, value_info},
};
use std::collections::HashMap;
use tilewright_ir::{
    DType, Extent,
    graph::Parts,
    op::Op,
    primitive::Primitive,
    region::{RegionId, Turns},
    rules::Poly,
    valid::NodeId,
};

pub(super) struct Regions<'a, 'w> {
    parts: &'a Parts,
    /// What the loops that are yet to be written stack.
    stacked: HashMap<RegionId, Vec<NodeId>>,
    /// For each carried node of a region that is written, what it has become.
    last: HashMap<NodeId, Wire<'w>>,
    /// For each node that a written loop stacks, the stack.
    stacks: HashMap<(RegionId, NodeId), Wire<'w>>,
}

/// What has been written so far.
#[derive(Clone, Copy)]
struct Written<'a, 'w> {
    parts: &'a Parts,
    wires: &'a [Option<Wire<'w>>],
    dims: &'a Dims<'a, 'w>,
}

impl<'a, 'w> Regions<'a, 'w> {
    pub(super) fn new(parts: &'a Parts) -> Self {
        let mut stacked: HashMap<RegionId, Vec<NodeId>> = HashMap::new();
        for node in &parts.nodes {
            if let Op::Stacked(region, _) = node.op {
                stacked.entry(region).or_default().push(node.operands[0]);
            }
        }
        Self { parts, stacked, last: HashMap::new(), stacks: HashMap::new() }
    }

    /// The result of the node at `index`, if it is a part of a region's own workings.
    pub(super) fn translate(
        &mut self,
        index: usize,
        wires: &[Option<Wire<'w>>],
        dims: &Dims<'_, 'w>,
    ) -> Option<Wire<'w>> {
        let (parts, node) = (self.parts, &self.parts.nodes[index]);
        let written = Written { parts, wires, dims };
        let is_in_branch = node
            .region
            .is_some_and(|id| matches!(parts.regions[id.index()].turns, Turns::Branch(..)));
        Some(match node.op {
            Op::Plain(Primitive::Carried) if is_in_branch => {
                written.before_branch(node.operands[0])
            }
            Op::Turn(_) if is_in_branch => dims.writer.constant(0_i64),
            Op::Turn(_) | Op::Plain(Primitive::Carried) => {
                dims.writer.fresh(node.dtype, node.region)
            }
            Op::Plain(Primitive::Last) => {
                let carried = node.operands[0];
                if !self.last.contains_key(&carried) {
                    self.write(written.region_of(carried), written);
                }
                self.last[&carried]
            }
            Op::Stacked(region, count) => {
                if self.stacked.contains_key(&region) {
                    self.write(region, written);
                }
                let stack = self.stacks[&(region, node.operands[0])];
                with_shape(stack, dims.get(count), &node.shape, dims)
            }
            _ => return None,
        })
    }

    fn write(&mut self, id: RegionId, written: Written<'_, 'w>) {
        let region = &self.parts.regions[id.index()];
        let stacked = self.stacked.remove(&id).unwrap_or_default();
        let results = match region.turns {
            // Only the second branch reads these, which makes them the outputs of `then_branch`.
            Turns::Branch(_, true) => {
                region.carried.iter().map(|it| written.wire(it.next)).collect()
            }
            Turns::Branch(condition, false) => written.branch(id, condition),
            Turns::Count(count) => written.repeat(id, Some(written.dims.scalar(count)), &stacked),
            Turns::While(_) => written.repeat(id, None, &stacked),
        };
        let (last, stacks) = results.split_at(region.carried.len());
        self.last.extend(region.carried.iter().zip(last).map(|(it, &wire)| (it.node, wire)));
        self.stacks.extend(stacked.iter().zip(stacks).map(|(&node, &wire)| ((id, node), wire)));
    }
}

impl<'w> Written<'_, 'w> {
    fn wire(self, id: NodeId) -> Wire<'w> {
        self.wires[id.index()].expect("operands come first")
    }

    fn initial(self, carried: NodeId) -> NodeId {
        self.parts[carried].operands[0]
    }

    fn region_of(self, carried: NodeId) -> RegionId {
        self.parts[carried].region.expect("what is carried lies in a region")
    }

    /// The carried node of a first branch, if `id` is what that has become.
    fn left_by_first_branch(self, id: NodeId) -> Option<NodeId> {
        let node = &self.parts[id];
        let carried = matches!(node.op, Op::Plain(Primitive::Last)).then(|| node.operands[0])?;
        let turns = self.parts.regions[self.region_of(carried).index()].turns;
        matches!(turns, Turns::Branch(_, true)).then_some(carried)
    }

    /// What a branch starts with. If the second is taken, the first has changed nothing.
    fn before_branch(self, initial: NodeId) -> Wire<'w> {
        self.wire(self.left_by_first_branch(initial).unwrap_or(initial))
    }

    /// One `If` for a second branch, and for the first, from which it takes all that it carries.
    fn branch(self, second: RegionId, condition: NodeId) -> Vec<Wire<'w>> {
        let region = &self.parts.regions[second.index()];
        let if_true: Vec<NodeId> = region.carried.iter().map(|it| self.initial(it.node)).collect();
        let if_false: Vec<NodeId> = region.carried.iter().map(|it| it.next).collect();
        let first = self.left_by_first_branch(if_true[0]).expect("branches come in pairs");
        let subgraphs = vec![
            self.subgraph("then_branch", self.region_of(first), &[], &self.typed(&if_true)),
            self.subgraph("else_branch", second, &[], &self.typed(&if_false)),
        ];
        let dtypes = if_false.iter().map(|&id| self.parts[id].dtype);
        self.dims.writer.control("If", region.parent, &[self.wire(condition)], subgraphs, dtypes)
    }

    fn repeat(self, id: RegionId, count: Option<Wire<'w>>, stacked: &[NodeId]) -> Vec<Wire<'w>> {
        let (region, writer) = (&self.parts.regions[id.index()], self.dims.writer);
        let goes_on = writer.fresh(DType::Bool, Some(id));
        let condition = region.carried.iter().find(|it| region.turns == Turns::While(it.node));
        let (starts, continues) = condition.map_or((writer.omitted(), goes_on), |it| {
            (self.wire(self.initial(it.node)), self.wire(it.next))
        });
        let carried: Vec<NodeId> = region.carried.iter().map(|it| it.node).collect();
        let results: Vec<NodeId> =
            region.carried.iter().map(|it| it.next).chain(stacked.iter().copied()).collect();

        let taken = [self.typed(&[region.turn]), vec![(goes_on, Vec::new())], self.typed(&carried)];
        let given = [vec![(continues, Vec::new())], self.typed(&results)];
        let body = self.subgraph("body", id, &taken.concat(), &given.concat());
        let mut inputs = vec![count.unwrap_or_else(|| writer.omitted()), starts];
        inputs.extend(carried.iter().map(|&it| self.wire(self.initial(it))));
        let dtypes = results.iter().map(|&id| self.parts[id].dtype);
        writer.control("Loop", region.parent, &inputs, vec![body], dtypes)
    }

    fn typed(self, nodes: &[NodeId]) -> Vec<(Wire<'w>, Vec<Extent>)> {
        nodes.iter().map(|&id| (self.wire(id), self.parts.info("", id).shape().to_vec())).collect()
    }

    fn subgraph(
        self,
        attribute: &'static str,
        region: RegionId,
        inputs: &[(Wire<'w>, Vec<Extent>)],
        outputs: &[(Wire<'w>, Vec<Extent>)],
    ) -> Subgraph {
        let info = |wire: Wire, shape| value_info(&wire.name(), wire.dtype, shape);
        let input = inputs.iter().map(|(wire, shape)| info(*wire, shape)).collect();
        // Each output must be a tensor of the subgraph's own.
        let output = outputs.iter().map(|(wire, shape)| info(wire.copied_to(region), shape));
        Subgraph { attribute, region, input, output: output.collect() }
    }
}

/// After no turns, a runtime knows only those lengths of a stack that are numbers.
fn with_shape<'w>(
    stack: Wire<'w>,
    count: Size<'w>,
    shape: &[Poly],
    dims: &Dims<'_, 'w>,
) -> Wire<'w> {
    if matches!(count, Size::Fixed(1..)) || shape[1..].iter().all(|len| len.as_int().is_some()) {
        return stack;
    }
    let size =
        |axis| dims.by_symbols(&shape[axis]).unwrap_or_else(|| Size::Computed(stack.length(axis)));
    let sizes: Vec<Size> = [count].into_iter().chain((1..shape.len()).map(size)).collect();
    stack.reshape(dims.list(&sizes))
}
