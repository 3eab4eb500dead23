//! The most that a size from data can be.

use crate::{
    DType,
    dtype::integer_range,
    evaluate::fold,
    primitive::{BinaryOp, Primitive, ReduceOp},
    valid::{Node, NodeId},
};

/// So many nodes are looked at for one size, since a walk may meet each of them many times.
const MAX_VISITS: usize = 256;
/// A larger constant is not searched.
const MAX_ELEMENTS: usize = 4096;

/// A bound on an element that is surely not negative: a condition, or a sum, a product or a choice of
/// conditions and constants.
pub(crate) fn most(nodes: &[Node], tensor: NodeId, index: usize) -> Option<i64> {
    Walk { nodes, visits: 0 }.most(tensor, Some(index)).map(|most| most as i64)
}

struct Walk<'a> {
    nodes: &'a [Node],
    visits: usize,
}

impl Walk<'_> {
    /// Of the element at `index`, or else of all.
    fn most(&mut self, id: NodeId, index: Option<usize>) -> Option<f64> {
        let (nodes, Node { primitive, operands, dtype, shape, .. }) =
            (self.nodes, &self.nodes[id.index()]);
        let len = |id: NodeId| nodes[id.index()].shape.iter().product::<usize>();
        self.visits = Some(self.visits + 1).filter(|&visits| visits <= MAX_VISITS)?;
        let mut of =
            |at: usize| self.most(operands[at], index.filter(|_| len(operands[at]) == len(id)));
        let most = match primitive {
            _ if *dtype == DType::Bool => 1.0,
            Primitive::Constant(value) => {
                let cast = Primitive::Cast(DType::F64);
                let value =
                    fold(&cast, &[value], DType::F64, shape, MAX_ELEMENTS, false).ok()??;
                let value = value.to_vec::<f64>().ok()?;
                let values = index.map_or(Some(&value[..]), |at| value.get(at..=at))?;
                values.iter().try_fold(0.0, |most, &it| (it >= 0.0).then(|| it.max(most)))?
            }
            Primitive::Cast(_) | Primitive::Reshape | Primitive::Broadcast => of(0)?,
            Primitive::Binary(BinaryOp::Add) => of(0)? + of(1)?,
            Primitive::Binary(BinaryOp::Mul) => of(0)? * of(1)?,
            Primitive::Binary(BinaryOp::Max) => of(0)?.max(of(1)?),
            Primitive::Binary(BinaryOp::Min) => of(0)?.min(of(1)?),
            Primitive::Select => of(1)?.max(of(2)?),
            Primitive::Reduce(ReduceOp::Sum, _) => {
                let terms = len(operands[0]).checked_div(len(id))?;
                self.most(operands[0], None)? * terms as f64
            }
            Primitive::Reduce(ReduceOp::Max | ReduceOp::Min, _)
            | Primitive::Permute(_)
            | Primitive::Slice(_)
            | Primitive::Gather(_) => self.most(operands[0], None)?,
            Primitive::Concat(_) if shape.len() == 1 => {
                let (mut parts, mut at) = (operands.iter().copied(), index?);
                let part =
                    parts.find(|&it| at.checked_sub(len(it)).map(|rest| at = rest).is_none());
                self.most(part?, Some(at))?
            }
            _ => return None,
        };
        // Rounding keeps the order of numbers, so the bound is rounded as the element is, or further up.
        let most = match dtype {
            DType::F64 => most,
            DType::F32 => (most as f32).into(),
            DType::F16 | DType::BF16 if most > 256.0 || most.fract() > 0.0 => most * 1.01,
            _ => most.floor(),
        };
        // Past its type, it would wrap.
        let is_held = !dtype.is_integer() || integer_range(*dtype).contains(&(most as i128));
        (is_held && most < 1e15).then_some(most)
    }
}
