//! Products and gathers that read a parameter as coded blocks.

use super::{Translator, whole};
use crate::{
    geometry::{DEPTH, Dims, Span, View},
    ops::{Data, Function, Kernel, Load, Source, Value},
    store::lines_read,
};
use tilewright_ir::{
    DType,
    primitive::{Primitive, Window},
    valid::Node,
};
use tilewright_kernels::Coding;

/// The positions along a line that each of its blocks has.
const BLOCKS: Window =
    Window { size: Coding::BLOCK, stride: Coding::BLOCK, dilation: 1, before: 0, after: 0 };

impl Translator<'_> {
    /// The value of a node, if it is a product or a gather of a parameter that is stored.
    pub(super) fn with_stored(&mut self, node: &Node) -> Option<Value> {
        if self.stored.is_empty()
            || !matches!(node.primitive, Primitive::MatMul | Primitive::Gather(_))
        {
            return None;
        }
        // A product that ends a fused kernel has operands that nobody computes.
        let operands: Vec<_> =
            node.reads().iter().map(|id| self.values[id.index()].clone()).collect::<Option<_>>()?;
        let (at, coding, lines) = [1, 0].into_iter().find_map(|at| {
            let Source::Resident(Load { data: Data::Parameter(parameter), .. }) =
                self.fuser.source(&operands[at])
            else {
                return None;
            };
            let (lines, bytes) = self.stored.get(parameter)?;
            let is_as_stored = lines_read(node, at, &operands[at].view)? == lines.view;
            is_as_stored.then(|| (at, lines.coding, bytes.clone()))
        })?;
        let other = &operands[1 - at];
        let wide = match (&node.primitive, at) {
            (Primitive::Gather(_), _) => self.stored_rows(coding, lines, other, node),
            (_, 1) => self.stored_product(other, coding, lines),
            _ => transposed(&self.stored_product(&transposed(other), coding, lines)),
        };
        let result = match node.dtype {
            DType::F32 => wide,
            dtype => self.map_as_stored(Function::Cast, &wide, dtype),
        };
        Some(result.with_view(result.view.broadcast(&node.shape)))
    }

    /// `[.., k]` by the transpose of the lines, as `f32`. The depth counts blocks.
    fn stored_product(&mut self, x: &Value, coding: Coding, lines: Value) -> Value {
        let (&k, leading) = x.shape().split_last().expect("a matrix has two axes");
        let (m, n) = (leading.iter().product(), lines.shape()[0]);
        let operands = [
            self.fuser.reshape(x, &[m, k]).following_except(1, Span::Window(DEPTH, BLOCKS)),
            (lines, [Span::Follow(2), Span::Follow(DEPTH), Span::Whole][..].into()),
        ];
        let product = self.fuser.op(Kernel::CodedMatMul(coding), operands, DType::F32, &[m, n]);
        product.with_view(View::dense(&[leading, &[n]].concat()))
    }

    fn stored_rows(&mut self, coding: Coding, lines: Value, indices: &Value, node: &Node) -> Value {
        let (count, blocks) = (indices.view.len(), lines.shape()[1]);
        let (taken, mut spans) = whole(&self.gather_as_table(&lines, indices, 0));
        spans[..2].copy_from_slice(&[Span::Follow(1), Span::Follow(2)]);
        let shape = [count, blocks, Coding::BLOCK];
        let rows = self.fuser.op(Kernel::Decode(coding), [(taken, spans)], DType::F32, &shape);
        let mut view = View::dense(&[count, blocks * Coding::BLOCK]);
        view.shape[1] = node.shape[node.shape.len() - 1];
        self.fuser.reshape(&rows.with_view(view), &node.shape)
    }
}

fn transposed(x: &Value) -> Value {
    let rank = x.shape().len();
    let mut order: Dims = (0..rank).collect();
    order.swap(rank - 2, rank - 1);
    x.with_view(x.view.permute(&order))
}
