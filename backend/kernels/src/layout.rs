//! Where the elements of a strided block lie.

use crate::size::volume;
use std::fmt;

/// The most axes that a block can have.
pub const MAX_RANK: usize = 8;

/// A shape, with a stride for each axis and the position of the first element.
///
/// All are counted in elements. A stride of zero repeats, and a negative one reverses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    offset: usize,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl Layout {
    const SCALAR: Self = Self { offset: 0, rank: 0, shape: [1; MAX_RANK], strides: [0; MAX_RANK] };

    /// Element `[i, j, ..]` lies at `offset + i * strides[0] + j * strides[1] + ..`.
    pub fn new(offset: usize, shape: &[usize], strides: &[isize]) -> Self {
        assert_eq!(shape.len(), strides.len(), "each axis needs one stride");
        let mut layout = Self::SCALAR.at(offset);
        for (&len, &stride) in shape.iter().zip(strides) {
            layout.push(len, stride);
        }
        layout
    }

    /// Row-major order from position 0, with no gaps.
    pub fn dense(shape: &[usize]) -> Self {
        let mut layout = Self { rank: shape.len(), ..Self::SCALAR };
        let mut stride = 1isize;
        for (axis, &len) in shape.iter().enumerate().rev() {
            layout.shape[axis] = len;
            layout.strides[axis] = stride;
            stride = stride.saturating_mul(len as isize);
        }
        layout
    }

    /// The position of the first element.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The stride of each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        volume(self.shape().iter().copied())
    }

    /// Whether an axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Whether the elements follow each other in row-major order.
    pub fn is_dense(&self) -> bool {
        let mut expected = 1isize;
        self.axes().rev().all(|(len, stride)| {
            let follows = len == 1 || stride == expected;
            expected = expected.saturating_mul(len as isize);
            follows
        })
    }

    /// The same block with its first element at `offset`.
    #[inline]
    pub fn at(mut self, offset: usize) -> Self {
        self.offset = offset;
        self
    }

    /// Axis `i` of the result is axis `order[i]` of this.
    pub fn permute(&self, order: &[usize]) -> Self {
        assert_eq!(order.len(), self.rank, "a permutation names every axis");
        let mut layout = Self::SCALAR.at(self.offset);
        for &axis in order {
            layout.push(self.shape()[axis], self.strides[axis]);
        }
        layout
    }

    /// Swaps two axes.
    pub fn transpose(mut self, a: usize, b: usize) -> Self {
        self.shape[..self.rank].swap(a, b);
        self.strides.swap(a, b);
        self
    }

    /// Keeps `len` positions of an axis, `step` apart, from `first` on.
    pub fn slice(mut self, axis: usize, first: usize, step: isize, len: usize) -> Self {
        let stride = self.strides()[axis];
        self.offset = self.offset.wrapping_add_signed(stride.wrapping_mul(first as isize));
        self.shape[axis] = len;
        self.strides[axis] = if len > 1 { stride.saturating_mul(step) } else { stride };
        self
    }

    /// Repeats the block to `shape`, as numpy broadcasts.
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        let added = shape.len().checked_sub(self.rank).expect("broadcasting drops no axis");
        let mut layout = Self::SCALAR.at(self.offset);
        for &len in &shape[..added] {
            layout.push(len, 0);
        }
        for ((own, stride), &len) in self.axes().zip(&shape[added..]) {
            assert!(own == len || own == 1, "{:?} does not broadcast to {shape:?}", self.shape());
            layout.push(len, if own == len { stride } else { 0 });
        }
        layout
    }

    /// The dense layout of the shape that all of `shapes` broadcast to.
    pub(crate) fn common<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Self {
        let (mut common, mut rank) = ([1; MAX_RANK], 0);
        for shape in shapes {
            rank = rank.max(shape.len());
            for (common, &len) in common[MAX_RANK - shape.len()..].iter_mut().zip(shape) {
                if len != 1 {
                    *common = len;
                }
            }
        }
        Self::dense(&common[MAX_RANK - rank..])
    }

    pub(crate) fn push(&mut self, len: usize, stride: isize) {
        self.shape[self.rank] = len;
        self.strides[self.rank] = stride;
        self.rank += 1;
    }

    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape().iter().copied().zip(self.strides().iter().copied())
    }

    /// `[n, c, spatial..]` as `[n, spatial.., c]`.
    pub(crate) fn channels_last(mut self) -> Self {
        self.shape[1..self.rank].rotate_left(1);
        self.strides[1..self.rank].rotate_left(1);
        self
    }

    /// The axes before `axis`, and the rest. Both start at this layout's offset.
    pub(crate) fn split(&self, axis: usize) -> (Self, Self) {
        let (shape, strides) = (self.shape(), self.strides());
        let outer = Self::new(self.offset, &shape[..axis], &strides[..axis]);
        (outer, Self::new(self.offset, &shape[axis..], &strides[axis..]))
    }

    /// The same elements in the same order, on as few axes as possible, but at least one.
    pub(crate) fn merged(&self) -> Self {
        let mut merged = Self::SCALAR.at(self.offset);
        for (len, stride) in self.axes().filter(|&(len, _)| len != 1) {
            match merged.rank.checked_sub(1) {
                Some(last) if Some(merged.strides[last]) == stride.checked_mul(len as isize) => {
                    merged.shape[last] = merged.shape[last].saturating_mul(len);
                    merged.strides[last] = stride;
                }
                _ => merged.push(len, stride),
            }
        }
        if merged.rank == 0 {
            merged.push(1, 1);
        }
        merged
    }

    /// Where the element lies that is number `index` in row-major order.
    pub(crate) fn position(&self, mut index: usize) -> usize {
        let mut position = self.offset;
        for (len, stride) in self.axes().rev() {
            if index < len {
                return position.wrapping_add_signed(index as isize * stride);
            }
            position = position.wrapping_add_signed((index % len) as isize * stride);
            index /= len;
        }
        position
    }

    /// How far the elements lie before and after the first, unless that overflows.
    pub(crate) fn reach(&self) -> Option<(usize, usize)> {
        let (mut before, mut after) = (0usize, 0usize);
        for (len, stride) in self.axes() {
            let side = if stride < 0 { &mut before } else { &mut after };
            *side = side.checked_add(stride.unsigned_abs().checked_mul(len.saturating_sub(1))?)?;
        }
        Some((before, after))
    }

    /// Whether every element lies among the first `capacity`.
    pub(crate) fn fits(&self, capacity: usize) -> bool {
        let inside =
            |(before, after)| before <= self.offset && after < capacity.saturating_sub(self.offset);
        self.reach().is_some_and(inside) || self.is_empty()
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} by {:?} from {}", self.shape(), self.strides(), self.offset)
    }
}

/// The number of elements before, along and after an axis.
pub(crate) fn around(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product())
}
