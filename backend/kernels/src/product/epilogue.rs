//! What happens to a product before it is stored.

use crate::buffer::Scratch;
use crate::dense::{Dense, dense, vector};
use crate::elementwise::{apply_unary, vector_unary};
use crate::number::Number;
use crate::ops::{ReduceOp, Type, UnaryOp};
use crate::reduce::combine_into;
use crate::simd::slices::each_vector;
use crate::simd::{Lanes, with_lanes};
use crate::size::volume;
use crate::threads::Threads;
use std::ptr::null;

/// Turns a product into `activation(product * scale + bias + residual)` while it is in the cache.
///
/// The bytes are dense elements of the result's type. The default changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One element for each column of a matrix product, or output channel of a convolution.
    pub scale: Option<&'a [u8]>,
    /// As many elements as a scale.
    pub bias: Option<&'a [u8]>,
    /// One element for each of the result.
    pub residual: Option<&'a [u8]>,
    /// Applied last.
    pub activation: Option<Activation>,
}

/// The last step of an [`Epilogue`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// Any that takes the result's type.
    Function(UnaryOp),
    /// Raises to the first bound, then lowers to the second. For types that compute in `f32`.
    Clamp([f32; 2]),
}

/// An [`Epilogue`] whose sizes are checked and whose elements are wide.
pub(super) struct Finish<'a, T> {
    channels: usize,
    len: usize,
    scale: Option<Dense<'a, T>>,
    bias: Option<Dense<'a, T>>,
    residual: Option<Dense<'a, T>>,
    bounds: Option<[f32; 2]>,
    function: Option<UnaryOp>,
}

impl<'a, T: Number> Finish<'a, T> {
    /// For a result of `len` elements, in rows of `channels`.
    pub fn new(epilogue: &Epilogue<'a>, ty: Type, channels: usize, len: usize) -> Self {
        let read = |bytes: &'a [u8], len: usize| {
            assert_eq!(
                bytes.len(),
                volume([len, ty.size()]),
                "the epilogue does not fit the result"
            );
            dense(&vector(ty, bytes), Threads::One)
        };
        let (bounds, function) = match epilogue.activation {
            Some(Activation::Function(UnaryOp::Relu)) if T::TYPE == Type::F32 => {
                (Some([0.0, f32::INFINITY]), None)
            }
            Some(Activation::Function(op)) => (None, Some(op)),
            Some(Activation::Clamp(bounds)) => (Some(bounds), None),
            None => (None, None),
        };
        Self {
            channels,
            len,
            scale: epilogue.scale.map(|bytes| read(bytes, channels)),
            bias: epilogue.bias.map(|bytes| read(bytes, channels)),
            residual: epilogue.residual.map(|bytes| read(bytes, len)),
            bounds,
            function,
        }
    }

    /// Checks that it was made for this result, which the use of a [`Tail`] relies on.
    pub fn check(&self, channels: usize, len: usize) {
        assert_eq!((self.channels, self.len), (channels, len), "the epilogue is another result's");
    }

    /// Finishes the whole result.
    pub fn apply(&self, out: &mut [T]) {
        for row in out.chunks_mut(self.channels.max(1)) {
            if let Some(scale) = &self.scale {
                row.iter_mut().zip(&**scale).for_each(|(sum, &scale)| *sum = sum.times(scale));
            }
            if let Some(bias) = &self.bias {
                row.iter_mut().zip(&**bias).for_each(|(sum, &bias)| *sum = sum.plus(bias));
            }
        }
        if let Some(residual) = &self.residual {
            combine_into(ReduceOp::Sum, residual, out);
        }
        if let Some([floor, ceiling]) = self.bounds {
            assert_eq!(T::TYPE, Type::F32, "the bounds are of another type");
            for sum in bytemuck::cast_slice_mut::<T, f32>(out) {
                *sum = sum.larger(floor).smaller(ceiling);
            }
        }
        self.after_tail(out);
    }

    /// Whether [`after_tail`](Self::after_tail) has anything to do.
    pub fn outlasts_tail(&self) -> bool {
        self.function.is_some()
    }

    /// Does to some elements what a [`Tail`] leaves undone.
    pub fn after_tail(&self, out: &mut [T]) {
        if let Some(op) = self.function {
            activate(op, out);
        }
    }
}

impl Finish<'_, f32> {
    /// Finishes and stores rows of sums from this row and column on, as far as the result is wide.
    ///
    /// # Safety
    /// `out` must be the result that it was made for, and nothing else may use that block meanwhile.
    pub unsafe fn store<const WIDTH: usize>(
        &self,
        sums: &mut [[f32; WIDTH]],
        [row, column]: [usize; 2],
        out: *mut f32,
    ) {
        let width = WIDTH.min(self.channels - column);
        assert!(volume([row + sums.len(), self.channels]) <= self.len, "the result has fewer rows");
        let (first, stride) = (row * self.channels + column, self.channels);
        let tail = self.tail(first, column);
        with_lanes!(V => {
            for (row, sums) in sums.iter_mut().enumerate() {
                each_vector!(V, width, |at, len| {
                    // SAFETY: these are elements of one row of the result.
                    unsafe { tail.apply(V::read(&sums[at..]), row * stride + at, at, len) }.write(&mut sums[at..])
                });
            }
            self.after_tail(sums.as_flattened_mut());
            for (row, sums) in sums.iter().enumerate() {
                // SAFETY: as above.
                each_vector!(V, width, |at, len| unsafe {
                    V::read(&sums[at..]).store_first(out.add(first + row * stride + at), len)
                });
            }
        });
    }

    /// For the elements from `position` on, the first of which belongs to `channel`.
    pub fn tail(&self, position: usize, channel: usize) -> Tail {
        let from = |all: &Option<Dense<f32>>, first: usize| {
            all.as_ref().map_or(null(), |all| all[first..].as_ptr())
        };
        Tail {
            scale: from(&self.scale, channel),
            bias: from(&self.bias, channel),
            residual: from(&self.residual, position),
            bounds: self.bounds,
        }
    }
}

/// What happens to sums while they are in registers, in this order. A null pointer is skipped.
#[derive(Clone, Copy)]
pub(crate) struct Tail {
    pub scale: *const f32,
    pub bias: *const f32,
    pub residual: *const f32,
    pub bounds: Option<[f32; 2]>,
}

impl Tail {
    pub const NONE: Self = Self { scale: null(), bias: null(), residual: null(), bounds: None };

    /// Finishes `len` sums. Their position and channel count from the tail's own.
    ///
    /// # Safety
    /// They must be elements of one row of the result.
    #[inline(always)]
    pub unsafe fn apply<V: Lanes>(
        &self,
        mut sums: V,
        position: usize,
        channel: usize,
        len: usize,
    ) -> V {
        // SAFETY: each operand has an element for each channel, or for each position.
        unsafe {
            if !self.scale.is_null() {
                sums = sums * V::load_first(self.scale.add(channel), len);
            }
            if !self.bias.is_null() {
                sums = sums + V::load_first(self.bias.add(channel), len);
            }
            if !self.residual.is_null() {
                sums = sums + V::load_first(self.residual.add(position), len);
            }
        }
        match self.bounds {
            Some([floor, ceiling]) => V::splat(ceiling).min(V::splat(floor).max(sums)),
            None => sums,
        }
    }
}

/// Applies `op` in place.
fn activate<T: Number>(op: UnaryOp, out: &mut [T]) {
    const CHUNK: usize = 1024;
    if T::TYPE == Type::F32 && vector_unary(op, None, bytemuck::cast_slice_mut(out)) {
        return;
    }
    let mut before = Scratch::<T>::new(CHUNK);
    for out in out.chunks_mut(CHUNK) {
        let before = &mut before[..out.len()];
        before.copy_from_slice(out);
        apply_unary(op, T::TYPE, bytemuck::cast_slice(before), bytemuck::cast_slice_mut(out));
    }
}
