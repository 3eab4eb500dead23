//! Composites that pick, place or repeat elements.

use crate::{
    DType, DiagnosticKind, Dim, Failure, Value,
    infer::shape_from,
    primitive::{CompareOp, Extreme, Padding, ReduceOp},
    rules::{self, Cut, Poly},
};

/// What lies beyond the ends of an axis `a b c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// `a a | a b c | c c`.
    Edge,
    /// `c b | a b c | b a`.
    Reflect,
    /// `b c | a b c | a b`.
    Wrap,
}

pub(super) fn product<'g>(dims: &[Dim<'g>]) -> Dim<'g> {
    dims.iter().fold(Dim::fixed(1), |product, &dim| product * dim)
}

impl<'g> Value<'g> {
    /// The `count` most extreme elements along an axis, in order, and their `i64` positions.
    /// Of equal elements, the earlier comes first.
    #[track_caller]
    pub fn top_k(self, count: Dim<'g>, axis: i64, first: Extreme) -> (Self, Self) {
        let positions = self.operator("top_k", &[], || {
            let x = self.obeying(&[], &[count], move |judge, shapes, dims| {
                rules::top_k(judge, shapes[0], &dims[0], axis)
            })?;
            Ok(x.argsort(axis, first).slice_axis(axis, Cut::range(0.into(), count)))
        });
        (self.operator("top_k", &[], || Ok(self.gather_elements(positions, axis))), positions)
    }

    /// Whether each integer equals each position of a new axis of length `depth`.
    #[track_caller]
    pub fn one_hot(self, depth: Dim<'g>, axis: i64) -> Self {
        self.operator("one_hot", &[], || {
            let x = self.obeying(&[], &[depth], move |judge, shapes, dims| {
                rules::one_hot(judge, shapes[0], &dims[0], axis)
            })?;
            let mut shape =
                vec![Dim::fixed(1); self.rank() + 1 - rules::axis(axis, self.rank() + 1)?];
            shape[0] = depth;
            Ok(x.as_indices().expand_dims(axis).eq(self.builder().arange(depth).reshape(&shape)))
        })
    }

    /// Repeats the tensor so many times along each axis.
    #[track_caller]
    pub fn tile(self, repeats: &[Dim<'g>]) -> Self {
        self.operator("tile", &[], || {
            let mut x = self.obeying(&[], repeats, |judge, shapes, repeats| {
                rules::tile(judge, shapes[0], &shape_from(repeats)?)
            })?;
            let mut dims = self.dims();
            for (axis, &count) in
                repeats.iter().enumerate().filter(|(_, count)| count.get() != Some(1))
            {
                let (outer, inner) = (product(&dims[..axis]), product(&dims[axis..]));
                dims[axis] = dims[axis] * count;
                x = x
                    .reshape(&[outer, 1.into(), inner])
                    .broadcast_to(&[outer, count, inner])
                    .reshape(&dims);
            }
            Ok(x)
        })
    }

    /// Pads before and after each axis with its own elements.
    #[track_caller]
    pub fn extend(self, padding: &[(Dim<'g>, Dim<'g>)], border: Border) -> Self {
        let builder = self.builder();
        self.operator("extend", &[], || {
            let sides: Vec<_> =
                padding.iter().flat_map(|&(before, after)| [before, after]).collect();
            let mut x = self.obeying(&[], &sides, |judge, shapes, sides| {
                let padding =
                    |&[before, after]: &[_; 2]| Padding { before, after, between: Poly::ZERO };
                rules::extend(
                    judge,
                    shapes[0],
                    &Vec::from_iter(sides.as_chunks().0.iter().map(padding)),
                )
            })?;
            for (axis, &(before, after)) in (0..).zip(padding) {
                if (before + after).get() != Some(0) {
                    let len = self.dim(axis);
                    let places =
                        builder.arange(before + len + after) - builder.size(before, DType::I64);
                    x = x.gather(places.brought_within(len, border), axis);
                }
            }
            Ok(x)
        })
    }

    /// The positions, on an axis of length `len`, that stand for these `i64` places.
    pub(super) fn brought_within(self, len: Dim<'g>, border: Border) -> Self {
        let size = |dim: Dim<'g>| self.builder().size(dim, DType::I64);
        let wrapped = |period: Self| (self % period + period) % period;
        match border {
            Border::Edge => self.clamp(Some(size(0.into())), Some(size(len - 1))),
            Border::Wrap => wrapped(size(len.max(1))),
            Border::Reflect => {
                let period = size((len * 2 - 2).max(1));
                let place = wrapped(period);
                place.minimum(period - place)
            }
        }
    }

    /// Picks slices by several axes at once. The last axis of `indices` holds a position for each
    /// axis after the first `batch_axes`, which both tensors share.
    #[track_caller]
    pub fn gather_nd(self, indices: Self, batch_axes: usize) -> Self {
        self.operator("gather_nd", &[indices], || {
            let (rows, positions, picked_shape) = self.as_rows(indices, batch_axes)?;
            Ok(rows.gather(positions, 0).reshape(&picked_shape))
        })
    }

    /// Writes or combines `updates` where [`gather_nd`](Self::gather_nd) would read.
    #[track_caller]
    pub fn scatter_nd(self, indices: Self, updates: Self, combine: Option<ReduceOp>) -> Self {
        self.operator("scatter_nd", &[indices, updates], || {
            let (rows, positions, picked_shape) = self.as_rows(indices, 0)?;
            let updates =
                updates.expect("scatter_nd", "the updates must be", self.dtype(), &picked_shape);
            let shape = [positions.dim(0), rows.dim(1)];
            let positions = positions.expand_dims(1).broadcast_to(&shape);
            Ok(rows.scatter(positions, updates.reshape(&shape), 0, combine).reshape(&self.dims()))
        })
    }

    /// The tensor as a matrix of the slices that `indices` picks from, the row of each index, and
    /// the shape of all that is picked.
    fn as_rows(
        self,
        indices: Self,
        batch_axes: usize,
    ) -> Result<(Self, Self, Vec<Dim<'g>>), Failure> {
        let (builder, dims, mut outer) = (self.builder(), self.dims(), indices.dims());
        rules::rank_at_least(&indices.shape(), batch_axes.saturating_add(1))?;
        let depth = outer.remove(outer.len() - 1).known("the length of an index")? as usize;
        rules::rank_at_least(&self.shape(), batch_axes + depth)?;
        let (indexed, inner) = dims.split_at(batch_axes + depth);
        let mut batch_shape = vec![Dim::fixed(1); outer.len()];
        for (axis, &len) in dims[..batch_axes].iter().enumerate() {
            let cause = || format!("the batch axis {axis} differs");
            builder.require((len, CompareOp::Eq, outer[axis]), DiagnosticKind::Value, cause)?;
            batch_shape[axis] = len;
        }
        let mut rows =
            builder.arange(product(&batch_shape)).reshape(&batch_shape).broadcast_to(&outer);
        for (component, &len) in (0..).zip(&indexed[batch_axes..]) {
            rows = rows * builder.size(len, DType::I64) + indices.component(component, len);
        }
        let matrix = self.reshape(&[product(indexed), product(inner)]);
        Ok((matrix, rows.reshape(&[product(&outer)]), [&outer, inner].concat()))
    }

    /// One position of each index. Looking it up fails the run if it is out of range, where
    /// arithmetic alone would land in another row.
    fn component(self, which: i64, len: Dim<'g>) -> Self {
        self.builder().arange(len).gather(self.slice_axis(-1, Cut::Index(which.into())), 0)
    }
}
