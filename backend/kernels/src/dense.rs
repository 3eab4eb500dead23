//! Operands and results as plain slices of a wide type, copied only where they are not so already.

use crate::buffer::{Buffer, Scratch, typed, typed_mut};
use crate::convert::convert;
use crate::movement::copy;
use crate::number::Number;
use crate::ops::Type;
use crate::size::volume;
use crate::threads::Threads;
use crate::view::View;
use std::ops::Deref;

/// Aligned elements in row-major order.
pub(crate) enum Dense<'a, T> {
    Borrowed(&'a [T]),
    Copied(Scratch<T>),
}

impl<T: bytemuck::Pod> Deref for Dense<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Borrowed(elements) => elements,
            Self::Copied(elements) => elements,
        }
    }
}

/// An operand in its wide type. One that has that type already stays where it is, strides and all.
pub(crate) struct Widened<'a> {
    original: &'a View<'a>,
    converted: Option<Scratch<u8>>,
}

impl<'a> Widened<'a> {
    pub fn new(x: &'a View<'a>, threads: Threads) -> Self {
        let wide = x.ty().wide();
        let converted = (x.ty() != wide).then(|| {
            let mut bytes = Scratch::new(volume([x.layout().len(), wide.size()]));
            read_as(x, wide, &mut bytes, threads);
            bytes
        });
        Self { original: x, converted }
    }

    pub fn view(&self) -> View<'_> {
        match &self.converted {
            Some(bytes) => View::dense(self.original.ty().wide(), bytes, self.original.shape()),
            None => *self.original,
        }
    }
}

/// The bytes of `x`'s elements.
pub(crate) fn dense_bytes<'a>(x: &View<'a>, threads: Threads) -> Dense<'a, u8> {
    x.as_slice().map(Dense::Borrowed).unwrap_or_else(|| {
        let mut bytes = Scratch::new(volume([x.layout().len(), x.ty().size()]));
        copy(x, &mut bytes, threads);
        Dense::Copied(bytes)
    })
}

/// The bytes of `x`'s elements, to keep.
pub(crate) fn collect(x: &View, threads: Threads) -> Buffer {
    let mut elements = Buffer::zeroed(volume([x.layout().len(), x.ty().size()]));
    copy(x, &mut elements, threads);
    elements
}

/// The elements of `x` as `T`.
pub(crate) fn dense<'a, T: Number>(x: &View<'a>, threads: Threads) -> Dense<'a, T> {
    if x.ty() == T::TYPE
        && let Some(bytes) = x.as_slice()
    {
        return Dense::Borrowed(typed(bytes));
    }
    let mut elements = Scratch::new(x.layout().len());
    read_as(x, T::TYPE, elements.bytes_mut(), threads);
    Dense::Copied(elements)
}

/// The elements of `[n, c, spatial..]` as `[n, spatial.., c]`.
pub(crate) fn channels_last<'a, T: Number>(x: &View<'a>, threads: Threads) -> Dense<'a, T> {
    dense(&x.with_layout(x.layout().channels_last()), threads)
}

/// Writes the elements of `x` to `out` as `ty`.
pub(crate) fn read_as(x: &View, ty: Type, out: &mut [u8], threads: Threads) {
    if x.ty() == ty {
        copy(x, out, threads);
    } else {
        convert_on(x.ty(), &dense_bytes(x, threads), ty, out, threads);
    }
}

fn convert_on(from: Type, x: &[u8], to: Type, out: &mut [u8], threads: Threads) {
    threads.rows(out, to.size(), x.len() / from.size(), &|first, out| {
        convert(from, &x[first * from.size()..][..out.len() / to.size() * from.size()], to, out);
    });
}

/// Lets `compute` write `T`s, which end up in `out` as `ty`.
pub(crate) fn write_as<T: Number, R>(
    ty: Type,
    out: &mut [u8],
    threads: Threads,
    compute: impl FnOnce(&mut [T]) -> R,
) -> R {
    let mut wide = (ty != T::TYPE).then(|| Scratch::<T>::new(out.len() / ty.size()));
    let result = compute(wide.as_deref_mut().unwrap_or_else(|| typed_mut(out)));
    if let Some(wide) = wide {
        convert_on(T::TYPE, bytemuck::cast_slice(&wide), ty, out, threads);
    }
    result
}

/// A dense view of `elements`.
pub(crate) fn view_of<'a, T: Number>(elements: &'a [T], shape: &[usize]) -> View<'a> {
    View::dense(T::TYPE, bytemuck::cast_slice(elements), shape)
}

/// All of `bytes` as a vector of `ty`.
pub(crate) fn vector(ty: Type, bytes: &[u8]) -> View<'_> {
    View::dense(ty, bytes, &[ty.count(bytes.len())])
}
