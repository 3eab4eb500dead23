//! Operators that rearrange elements.

use super::precision::all_wide;
use crate::{
    Builder, Built, DType, DiagnosticKind, Dim, Failure, Value,
    op::Op,
    primitive::{Padding, Primitive},
    rules::{self, Cut},
};

impl<'g> Cut<Dim<'g>> {
    /// `start..end`.
    pub fn range(start: Dim<'g>, end: Dim<'g>) -> Self {
        Self::Range { start: Some(start), end: Some(end), inclusive: false, step: Dim::fixed(1) }
    }

    /// `..;step`.
    pub fn every(step: i64) -> Self {
        Self::Range { start: None, end: None, inclusive: false, step: Dim::fixed(step) }
    }
}

impl<'g> Value<'g> {
    /// The same elements in a new shape, in which one -1 stands for what is left.
    #[track_caller]
    pub fn reshape(self, shape: &[Dim<'g>]) -> Self {
        let builder = self.builder();
        self.operator("reshape", &[], || {
            builder.push(Op::Reshape(builder.intern_all(shape)?), &[self])
        })
    }

    /// Merges the axes from `first` on into one.
    #[track_caller]
    pub fn flatten(self, first: i64) -> Self {
        self.operator("flatten", &[], || {
            let mut dims = self.dims();
            let merged =
                dims.drain(self.axis(first)?..).fold(Dim::fixed(1), |count, dim| count * dim);
            dims.push(merged);
            Ok(self.reshape(&dims))
        })
    }

    /// Adds an axis of length 1.
    #[track_caller]
    pub fn expand_dims(self, axis: i64) -> Self {
        self.operator("expand_dims", &[], || {
            let mut dims = self.dims();
            dims.insert(rules::axis(axis, dims.len() + 1)?, Dim::fixed(1));
            Ok(self.reshape(&dims))
        })
    }

    /// Removes an axis of length 1.
    #[track_caller]
    pub fn squeeze(self, axis: i64) -> Self {
        self.operator("squeeze", &[], || {
            let x = self.obeying(&[], &[], move |judge, shapes, _| {
                rules::squeeze(judge, shapes[0], axis)
            })?;
            Ok(x.without_axes(&[self.axis(axis)?]))
        })
    }

    /// Removes axes that are known to have length 1.
    pub(super) fn without_axes(self, axes: &[usize]) -> Self {
        let kept = self.dims().into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        if axes.is_empty() {
            self
        } else {
            self.reshape(&kept.map(|(_, dim)| dim).collect::<Vec<_>>())
        }
    }

    /// Swaps two axes.
    #[track_caller]
    pub fn transpose(self, a: i64, b: i64) -> Self {
        self.operator("transpose", &[], || {
            let mut order: Vec<usize> = (0..self.rank()).collect();
            order.swap(self.axis(a)?, self.axis(b)?);
            self.builder().primitive(Primitive::Permute(order), &[self])
        })
    }

    /// Makes axis `order[i]` axis `i`.
    #[track_caller]
    pub fn permute(self, order: &[i64]) -> Self {
        self.operator("permute", &[], || {
            rules::permute(&self.shape(), order)?;
            let order = order.iter().map(|&axis| self.axis(axis)).collect::<Result<_, _>>()?;
            self.builder().primitive(Primitive::Permute(order), &[self])
        })
    }

    /// Repeats the tensor to a shape, as numpy broadcasts.
    #[track_caller]
    pub fn broadcast_to(self, shape: &[Dim<'g>]) -> Self {
        self.operator("broadcast_to", &[], || {
            self.builder().push(Op::Broadcast(self.builder().intern_all(shape)?), &[self])
        })
    }

    /// Cuts the leading axes, and takes the others whole.
    #[track_caller]
    pub fn slice(self, cuts: &[Cut<Dim<'g>>]) -> Self {
        self.operator("slice", &[], || {
            let mut cuts = cuts.to_vec();
            let x = self.read_moving(&mut cuts)?;
            let interned = self.builder().intern_each(&cuts, |cut, intern| cut.map(intern))?;
            let indexed: Vec<usize> =
                (0..cuts.len()).filter(|&axis| matches!(cuts[axis], Cut::Index(_))).collect();
            Ok(self.builder().push(Op::Slice(interned), &[x])?.without_axes(&indexed))
        })
    }

    /// Cuts one axis.
    #[track_caller]
    pub fn slice_axis(self, axis: i64, cut: Cut<Dim<'g>>) -> Self {
        self.operator("slice", &[], || {
            let mut cuts = vec![Cut::every(1); self.axis(axis)?];
            cuts.push(cut);
            Ok(self.slice(&cuts))
        })
    }

    /// Reverses an axis.
    #[track_caller]
    pub fn flip(self, axis: i64) -> Self {
        self.operator("flip", &[], || Ok(self.slice_axis(axis, Cut::every(-1))))
    }

    /// Cuts an axis into equal parts, of which there is at least one.
    #[track_caller]
    pub fn split(self, parts: usize, axis: i64) -> Vec<Self> {
        let count = Dim::from_integer(parts);
        let whole = self.operator("split", &[], || {
            self.obeying(&[], &[count], move |judge, shapes, dims| {
                rules::split(judge, shapes[0], &dims[0], axis)
            })
        });
        let len = whole.dim(axis) / count;
        let mut cut = Vec::with_capacity(parts);
        // A closure would not pass the caller's line on.
        for part in 0..parts as i64 {
            let range = Cut::range(len * part, len * (part + 1));
            cut.push(whole.operator("split", &[], || Ok(whole.slice_axis(axis, range))));
        }
        cut
    }

    /// Adds `fill`, of rank 0, around and between the elements of every axis.
    #[track_caller]
    pub fn pad(self, paddings: &[Padding<Dim<'g>>], fill: Self) -> Self {
        self.operator("pad", &[fill], || {
            let paddings =
                self.builder().intern_each(paddings, |padding, intern| padding.map(intern))?;
            rules::fill(&fill.shape())?;
            self.builder().push(Op::Pad(paddings), &[self, fill])
        })
    }

    /// Zeros what lies above a diagonal of the last two axes. 0 is the main one, 1 the next above.
    #[track_caller]
    pub fn tril(self, diagonal: Dim<'g>) -> Self {
        self.operator("tril", &[], || self.triangle(diagonal, Self::le))
    }

    /// Zeros what lies below a diagonal of the last two axes.
    #[track_caller]
    pub fn triu(self, diagonal: Dim<'g>) -> Self {
        self.operator("triu", &[], || self.triangle(diagonal, Self::ge))
    }

    fn triangle(self, diagonal: Dim<'g>, keeps: fn(Self, Self) -> Self) -> Built<'g> {
        rules::rank_at_least(&self.shape(), 2)?;
        let builder = self.builder();
        let diagonal = diagonal.min(self.dim(-1)).max(Dim::fixed(0) - self.dim(-2));
        let rows = builder.arange(self.dim(-2)).expand_dims(1) + builder.size(diagonal, DType::I64);
        Ok(keeps(builder.arange(self.dim(-1)), rows).select(self, self.scalar_like(0.0)))
    }
}

impl Builder {
    /// Joins tensors along an axis.
    #[track_caller]
    pub fn concat<'g>(&'g self, parts: &[Value<'g>], axis: i64) -> Value<'g> {
        self.operator("concat", parts, || {
            self.primitive(Primitive::Concat(first(parts)?.axis(axis)?), parts)
        })
    }

    /// Joins tensors of one shape along a new axis.
    #[track_caller]
    pub fn stack<'g>(&'g self, parts: &[Value<'g>], axis: i64) -> Value<'g> {
        self.operator("stack", parts, || {
            first(parts)?.shaped_as(&parts[1..])?;
            Ok(self
                .concat(&parts.iter().map(|part| part.expand_dims(axis)).collect::<Vec<_>>(), axis))
        })
    }

    /// The sum of tensors, which broadcast.
    #[track_caller]
    pub fn add_n<'g>(&'g self, terms: &[Value<'g>]) -> Value<'g> {
        self.operator("add_n", terms, || {
            let first = first(terms)?;
            let terms = if terms.len() > 2 { all_wide(terms) } else { terms.to_vec() };
            Ok(terms[1..].iter().fold(terms[0], |sum, &term| sum + term).cast(first.dtype()))
        })
    }
}

fn first<'g>(parts: &[Value<'g>]) -> Built<'g> {
    parts.first().copied().ok_or_else(|| Failure::new(DiagnosticKind::Value, "the list is empty"))
}
