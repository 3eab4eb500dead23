//! Composites that cut up, repeat, shift or overwrite parts of a tensor.

use super::select::product;
use crate::{
    DType, Dim, Value,
    primitive::CompareOp,
    rules::{self, Cut, Poly},
};

impl<'g> Value<'g> {
    /// Cuts an axis into parts of these sizes, which add up to its length.
    #[track_caller]
    pub fn split_with_sizes(self, sizes: &[Dim<'g>], axis: i64) -> Vec<Self> {
        let whole = self.operator("split_with_sizes", &[], || {
            self.obeying(&[], sizes, move |judge, shapes, sizes| {
                let total = sizes.iter().try_fold(Poly::ZERO, |total, size| {
                    rules::part(judge, shapes[0], size, axis).map(|_| total.add(size))
                })?;
                rules::covered(judge, shapes[0], &total, axis)
            })
        });
        let (mut parts, mut start) = (Vec::with_capacity(sizes.len()), Dim::fixed(0));
        // A closure would not pass the caller's line on.
        for &size in sizes {
            parts.push(whole.operator("split_with_sizes", &[], || {
                let mut dims = whole.dims();
                dims[whole.axis(axis)?] = size;
                Ok(whole.slice_axis(axis, Cut::range(start, start + size)).known_as(&dims))
            }));
            start = start + size;
        }
        parts
    }

    /// Repeats each entry of an axis so many times, before the next.
    #[track_caller]
    pub fn repeat_interleave(self, repeats: Dim<'g>, axis: i64) -> Self {
        self.operator("repeat_interleave", &[], || {
            let x = self.obeying(&[], &[repeats], move |judge, shapes, dims| {
                rules::repeat_interleave(judge, shapes[0], &dims[0], axis)
            })?;
            let (mut dims, axis) = (self.dims(), self.axis(axis)?);
            let (outer, inner) = (product(&dims[..=axis]), product(&dims[axis + 1..]));
            dims[axis] = dims[axis] * repeats;
            let rows = x.reshape(&[outer, 1.into(), inner]);
            Ok(rows.broadcast_to(&[outer, repeats, inner]).reshape(&dims))
        })
    }

    /// Moves the entries of each axis on by its shift. Those that pass one end enter at the other.
    #[track_caller]
    pub fn roll(self, shifts: &[Dim<'g>], axes: &[i64]) -> Self {
        self.operator("roll", &[], || {
            rules::roll(&self.shape(), shifts.len(), axes)?;
            Ok(shifts.iter().zip(axes).fold(self, |x, (&shift, &axis)| x.rolled(shift, axis)))
        })
    }

    fn rolled(self, shift: Dim<'g>, axis: i64) -> Self {
        let (builder, len) = (self.builder(), self.dim(axis));
        let first = len - shift % len.max(1);
        let rolled = if first.is_running() {
            // Only the place of a slice can change from turn to turn, and not its length.
            builder.concat(&[self, self], axis).slice_axis(axis, Cut::range(first, first + len))
        } else {
            let cuts = [Cut::range(first, len), Cut::range(0.into(), first)];
            builder.concat(&cuts.map(|cut| self.slice_axis(axis, cut)), axis)
        };
        rolled.known_as(&self.dims())
    }

    /// This tensor with `value` wherever the `bool` mask is true. Both broadcast to its shape.
    #[track_caller]
    pub fn masked_fill(self, mask: Self, value: Self) -> Self {
        self.operator("masked_fill", &[mask, value], || {
            let x = self.obeying(&[mask, value], &[], |judge, shapes, _| {
                rules::masked_fill(judge, [shapes[0], shapes[1], shapes[2]])
            })?;
            Ok(mask.select(value, x).known_as(&self.dims()))
        })
    }

    /// This tensor with `value`, which broadcasts, in the place of what [`slice`](Self::slice) takes.
    #[track_caller]
    pub fn slice_assign(self, cuts: &[Cut<Dim<'g>>], value: Self) -> Self {
        self.operator("slice_assign", &[value], || {
            let taken = self.slice(cuts);
            let value = value.obeying(&[taken], &[], |judge, shapes, _| {
                rules::assigned(judge, shapes[0], shapes[1])
            })?;
            // Each axis is cut from the last one's window, and then written back into that.
            let (mut windows, mut window) = (Vec::new(), self);
            for (axis, &cut) in (0..).zip(cuts).filter(|(_, cut)| !is_whole(cut)) {
                windows.push((window, axis, cut));
                window = window.slice_axis(axis, cut);
                if let Cut::Index(_) = cut {
                    window = window.expand_dims(axis);
                }
            }
            let part = value.broadcast_to(&taken.dims()).reshape(&window.dims());
            let written = |part, (window, axis, cut)| Self::written(window, axis, cut, part);
            Ok(windows.into_iter().rev().fold(part, written).known_as(&self.dims()))
        })
    }

    /// This tensor with `part`, which has its rank, in the place of a cut of one axis.
    fn written(self, axis: i64, cut: Cut<Dim<'g>>, part: Self) -> Self {
        let (builder, len, zero) = (self.builder(), self.dim(axis), Dim::fixed(0));
        let start = match cut {
            Cut::Index(index) => index,
            Cut::Range { start, step, .. } if step.get() == Some(1) => start.unwrap_or(zero),
            Cut::Range { .. } => {
                let mut line = vec![Dim::fixed(1); self.rank() - axis as usize];
                line[0] = part.dim(axis);
                let places = builder.arange(len).slice(&[cut]).reshape(&line);
                return self.scatter(places.broadcast_to(&part.dims()), part, axis, None);
            }
        };
        let mut position = builder.integer_operand(start, DType::I64);
        // As in `slice`, a range that moves from turn to turn never counts from the end.
        let is_moving_range = start.is_running() && matches!(cut, Cut::Range { .. });
        if !is_moving_range && start.compare(CompareOp::Ge, zero) != Some(true) {
            let from_end = position + builder.size(len, DType::I64);
            position = position.lt(builder.constant(0_i64)).select(from_end, position);
        }
        self.write_slice(position, part, axis)
    }

    /// The same tensor, with dimensions that the rules of its parts could not work out.
    fn known_as(self, dims: &[Dim<'g>]) -> Self {
        let is_known = self.shape().as_slice().iter().all(|dim| !dim.is_unknown());
        if is_known { self } else { self.reshape(dims) }
    }
}

fn is_whole(cut: &Cut<Dim>) -> bool {
    matches!(cut, Cut::Range { start: None, end: None, step, .. } if step.get() == Some(1))
}
