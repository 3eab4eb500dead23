//! Makes one stage of SiLU, and of GELU and SiLU where a graph spells them out. Their parts read the
//! argument twice, which keeps them from joining the operator before them.

use super::Function;
use half::f16;
use std::{
    collections::{HashMap, HashSet},
    f64::consts::SQRT_2,
};
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, Composite, Primitive, UnaryOp},
    valid::{NodeId, ValidGraph},
};

/// Each function and its argument, by its last node.
pub(crate) type Activations = HashMap<NodeId, (Function, NodeId)>;

/// The nodes inside each lose their uses.
pub(super) fn find_all(graph: &ValidGraph, uses: &mut [usize]) -> Activations {
    let (mut found, mut rounded) = (HashMap::new(), HashSet::new());
    for (id, node) in graph.nodes().rev() {
        if matches!(node.primitive, Primitive::Cast(DType::F16 | DType::BF16))
            && uses[id.index()] > 0
            && uses[node.operands[0].index()] == 1
        {
            rounded.insert(node.operands[0]);
        }
        if node.dtype != DType::F32 || uses[id.index()] == 0 || node.is_empty() {
            continue;
        }
        if node.primitive == Primitive::Composite(Composite::Silu)
            && graph.bypass_decomposition(id, uses)
        {
            found.insert(id, (Function::Silu, node.operands[1]));
        }
        if node.primitive != Primitive::Binary(BinaryOp::Mul) {
            continue;
        }
        let search = Search { graph, uses, is_rounded: rounded.contains(&id) };
        let factors = [node.operands[0], node.operands[1]];
        let matched = both_ways(factors).find_map(|it| search.silu(it).or_else(|| search.gelu(it)));
        let Some(Match { function, argument, inside }) = matched else { continue };
        if graph[argument].shape == node.shape {
            inside.iter().for_each(|id| uses[id.index()] = 0);
            uses[argument.index()] -= 1;
            found.insert(id, (function, argument));
        }
    }
    found
}

struct Match {
    function: Function,
    argument: NodeId,
    inside: Vec<NodeId>,
}

struct Search<'a> {
    graph: &'a ValidGraph,
    uses: &'a [usize],
    /// Whether the result is only read in 16 bits, so that constants need no more.
    is_rounded: bool,
}

impl Search<'_> {
    /// `x * sigmoid(x)`.
    fn silu(&self, [x, gate]: [NodeId; 2]) -> Option<Match> {
        let [argument] = self.operands(gate, Primitive::Unary(UnaryOp::Sigmoid))?;
        (argument == x).then(|| Match { function: Function::Silu, argument, inside: vec![gate] })
    }

    /// `x * 0.5 * (1 + erf(x / sqrt(2)))`, with the three factors in any order.
    fn gelu(&self, [product, third]: [NodeId; 2]) -> Option<Match> {
        let [first, second] = self.operands(product, Primitive::Binary(BinaryOp::Mul))?;
        let choices =
            [(first, [second, third]), (second, [first, third]), (third, [first, second])];
        let (_, others) = choices.into_iter().find(|&(half, _)| self.is_near(half, 0.5))?;
        both_ways(others).find_map(|[x, gate]| {
            let erf = self.beside(gate, BinaryOp::Add, 1.0)?;
            let [scaled] = self.operands(erf, Primitive::Unary(UnaryOp::Erf))?;
            let argument = match self.operands(scaled, Primitive::Binary(BinaryOp::Div)) {
                Some([argument, root]) => self.is_near(root, SQRT_2).then_some(argument)?,
                None => self.beside(scaled, BinaryOp::Mul, SQRT_2.recip())?,
            };
            let (function, inside) =
                (Function::Unary(UnaryOp::Gelu), vec![product, gate, erf, scaled]);
            (argument == x).then_some(Match { function, argument, inside })
        })
    }

    /// The operands of a node that is the given primitive, and has no other user.
    fn operands<const N: usize>(&self, id: NodeId, primitive: Primitive) -> Option<[NodeId; N]> {
        let node = &self.graph[id];
        let is_inner = node.primitive == primitive && self.uses[id.index()] == 1;
        node.operands[..].try_into().ok().filter(|_| is_inner)
    }

    /// What such a node combines with a constant.
    fn beside(&self, id: NodeId, op: BinaryOp, constant: f64) -> Option<NodeId> {
        let operands = self.operands(id, Primitive::Binary(op))?;
        both_ways(operands).find(|&[_, other]| self.is_near(other, constant)).map(|[x, _]| x)
    }

    fn is_near(&self, id: NodeId, constant: f64) -> bool {
        scalar(self.graph, id).is_some_and(|it| {
            (it / constant - 1.0).abs() < f32::EPSILON.into()
                || (self.is_rounded && it == f16::from_f64(constant).to_f64())
        })
    }
}

fn both_ways([a, b]: [NodeId; 2]) -> impl Iterator<Item = [NodeId; 2]> {
    [[a, b], [b, a]].into_iter()
}

/// The value of a node that is one constant `f32`.
pub(crate) fn scalar(graph: &ValidGraph, id: NodeId) -> Option<f64> {
    match &graph[id].primitive {
        Primitive::Constant(values) if values.len() == 1 => {
            Some(values.to_vec::<f32>().ok()?[0].into())
        }
        _ => None,
    }
}
