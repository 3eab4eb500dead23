//! The three innermost loops of a strided copy.

use crate::simd::slices::each_vector;
use crate::simd::{Lanes, transpose, with_lanes};

/// One loop of a copy. Strides are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

impl Axis {
    pub const UNIT: Self = Self { len: 1, from: 0, to: 0 };
}

/// From this length on, the system's `memcpy` is at least as quick.
const LONG_RUN: usize = 2048;

/// Evaluates `$body` with `$from` and `$to` moved to each position of the axes, outermost first.
macro_rules! nest {
    ([], $from:ident, $to:ident => $body:expr) => { $body };
    ([$axis:expr $(, $inner:expr)*], $from:ident, $to:ident => $body:expr) => {{
        let (mut $from, mut $to) = ($from, $to);
        for _ in 0..$axis.len {
            nest!([$($inner),*], $from, $to => $body);
            $from = $from.wrapping_offset($axis.from);
            $to = $to.wrapping_offset($axis.to);
        }
    }};
}

/// Copies `run` bytes at each position of the axes, of which the first is the innermost.
///
/// # Safety
/// Every run must be valid on both sides, and the sides apart.
pub(crate) unsafe fn copy_runs(run: usize, axes: &[Axis; 3], from: *const u8, to: *mut u8) {
    let [inner, middle, _] = *axes;
    // SAFETY: each of these touches the caller's runs only.
    unsafe {
        match run {
            4 if inner.to == 4 && inner.from == 0 => with_lanes!(V => repeat::<V>(axes, from, to)),
            4 if inner.to == 4 && inner.from == 8 => {
                with_lanes!(V => every_second::<V>(axes, from, to))
            }
            4 if inner.to == 4 && middle.from == 4 && inner.len * middle.len >= 32 => {
                with_lanes!(V => transposed::<V>(axes, from, to))
            }
            1 => elements::<u8>(axes, from, to),
            2 => elements::<u16>(axes, from, to),
            4 => elements::<u32>(axes, from, to),
            8 => elements::<u64>(axes, from, to),
            _ => with_lanes!(V => rows(run, axes, from, to)),
        }
    }
}

/// # Safety
/// As for [`copy_runs`], with runs of one `T`.
unsafe fn elements<T: Copy>(&[inner, middle, outer]: &[Axis; 3], from: *const u8, to: *mut u8) {
    // SAFETY: as for `copy_runs`, with runs of one `T`.
    unsafe {
        if inner.from == 0 && inner.to == size_of::<T>() as isize {
            nest!([outer, middle], from, to => {
                let element = from.cast::<T>().read_unaligned();
                (0..inner.len).for_each(|i| to.cast::<T>().add(i).write_unaligned(element));
            });
        } else {
            nest!([outer, middle, inner], from, to => piece::<T>(from, to, 0));
        }
    }
}

/// # Safety
/// There must be a `T` that many bytes on, on both sides.
#[inline(always)]
unsafe fn piece<T>(from: *const u8, to: *mut u8, at: usize) {
    // SAFETY: the caller vouches for a `T` at that offset on both sides.
    unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), size_of::<T>()) }
}

/// Covers each run with pieces of a fixed size, of which the last may overlap the one before.
///
/// # Safety
/// As for [`copy_runs`].
#[inline(always)]
unsafe fn rows(run: usize, &[inner, middle, outer]: &[Axis; 3], from: *const u8, to: *mut u8) {
    macro_rules! pieces {
        ($size:literal at $($at:expr),*) => {
            nest!([outer, middle, inner], from, to => { $(piece::<[u8; $size]>(from, to, $at);)* })
        };
    }
    // SAFETY: as for `copy_runs`. Each piece lies inside its run.
    unsafe {
        match run {
            4..8 => pieces!(4 at 0, run - 4),
            8..16 => pieces!(8 at 0, run - 8),
            16..=32 => pieces!(16 at 0, run - 16),
            33..64 => pieces!(32 at 0, run - 32),
            64 => pieces!(64 at 0),
            65..=128 => pieces!(64 at 0, run - 64),
            129..=192 => pieces!(64 at 0, 64, run - 64),
            193..=256 => pieces!(64 at 0, 64, 128, run - 64),
            257..LONG_RUN => nest!([outer, middle, inner], from, to => {
                let mut at = 0;
                while at + 128 < run {
                    piece::<[u8; 64]>(from, to, at);
                    piece::<[u8; 64]>(from, to, at + 64);
                    at += 128;
                }
                if at + 64 < run {
                    piece::<[u8; 64]>(from, to, at);
                }
                piece::<[u8; 64]>(from, to, run - 64);
            }),
            _ => nest!([outer, middle, inner], from, to => to.copy_from_nonoverlapping(from, run)),
        }
    }
}

/// # Safety
/// As for [`copy_runs`], with runs of 4 bytes, which `inner` repeats and writes side by side.
#[inline(always)]
unsafe fn repeat<V: Lanes>(&[inner, middle, outer]: &[Axis; 3], from: *const u8, to: *mut u8) {
    // SAFETY: as for `copy_runs`, with rows of `inner.len` adjacent elements to write.
    unsafe {
        nest!([outer, middle], from, to => {
            let element = V::splat(from.cast::<f32>().read_unaligned());
            each_vector!(V, inner.len, |start, len| element.store_first(to.cast::<f32>().add(start), len));
        });
    }
}

/// # Safety
/// As for [`copy_runs`], with runs of 4 bytes, which `inner` reads 8 apart and writes side by side.
/// The gaps between them must be readable too.
#[inline(always)]
unsafe fn every_second<V: Lanes>(
    &[inner, middle, outer]: &[Axis; 3],
    from: *const u8,
    to: *mut u8,
) {
    // SAFETY: as for `copy_runs`. Nothing is read beyond a row's last element.
    unsafe {
        nest!([outer, middle], from, to => each_vector!(V, inner.len, |start, len| {
            let (from, span) = (from.cast::<f32>().add(2 * start), 2 * len - 1);
            let high = V::load_first(from.wrapping_add(V::LANES), span.saturating_sub(V::LANES));
            V::load_first(from, span).evens(high).store_first(to.cast::<f32>().add(start), len);
        }));
    }
}

/// # Safety
/// As for [`copy_runs`], with runs of 4 bytes. The source must be dense along `middle`, and the
/// destination along `inner`.
#[inline(always)]
unsafe fn transposed<V: Lanes>(&[inner, middle, outer]: &[Axis; 3], from: *const u8, to: *mut u8) {
    nest!([outer], from, to => for column in (0..middle.len).step_by(V::LANES) {
        for row in (0..inner.len).step_by(V::LANES) {
            let (rows, columns) = (inner.len - row, middle.len - column);
            // SAFETY: as for `copy_runs`. The square is cut to the rows and columns that are left.
            unsafe {
                let from = from.offset(row as isize * inner.from).add(4 * column);
                let to = to.offset(column as isize * middle.to).add(4 * row);
                if rows >= V::LANES && columns >= V::LANES {
                    square::<V>(V::LANES, V::LANES, from, inner.from, to, middle.to);
                } else {
                    square::<V>(rows, columns, from, inner.from, to, middle.to);
                }
            }
        }
    });
}

/// # Safety
/// `from` must have `rows` rows of `columns` elements, and `to` the reverse, or a vector of each.
#[inline(always)]
unsafe fn square<V: Lanes>(
    rows: usize,
    columns: usize,
    mut from: *const u8,
    from_stride: isize,
    mut to: *mut u8,
    to_stride: isize,
) {
    let mut square = [V::splat(0.0); 16];
    for (row, vector) in square[..V::LANES].iter_mut().enumerate() {
        if row < rows {
            // SAFETY: the caller vouches for `rows` rows of `columns` elements.
            *vector = unsafe { V::load_first(from.cast(), columns) };
        }
        from = from.wrapping_offset(from_stride);
    }
    for (column, vector) in transpose(square)[..V::LANES].iter().enumerate() {
        if column < columns {
            // SAFETY: the caller vouches for `columns` rows of `rows` elements.
            unsafe { vector.store_first(to.cast(), rows) };
        }
        to = to.wrapping_offset(to_stride);
    }
}
