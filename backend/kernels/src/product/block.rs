//! The register-blocked heart of every `f32` product.
//!
//! Each sum takes its products one by one in order, so no way of cutting a product up changes a bit.

use super::epilogue::Tail;
use crate::simd::{Lanes, prefetch, unrolled, with_lanes};
use std::ptr::null;

/// `c = a x b`, with `c` and the rows of `b` dense. Strides are in elements. No alignment is needed.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub a: *const f32,
    /// Between the rows of `a`, and between its columns.
    pub a_strides: [isize; 2],
    pub b: *const f32,
    pub b_stride: isize,
    pub c: *mut f32,
    pub c_stride: isize,
    /// Whether the sums start from what `c` holds.
    pub accumulate: bool,
    /// Its residual is laid out as `c` is.
    pub tail: Tail,
    /// Whether `c` and the residual are likely to be outside the cache.
    pub is_cold: bool,
    /// Memory that the next block will want, and its number of elements.
    pub upcoming: (*const f32, usize),
    /// Likewise, where that memory is not in one piece.
    pub upcoming_runs: Runs,
}

/// Evenly spaced runs of elements, to prefetch.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    pub first: *const f32,
    pub len: usize,
    pub stride: isize,
    pub count: usize,
}

impl Runs {
    pub const NONE: Self = Self { first: null(), len: 0, stride: 0, count: 0 };

    /// Asks for one of many parts, each of so many runs.
    #[inline(always)]
    fn prefetch(&self, part: usize, runs: usize) {
        for run in part * runs..self.count.min((part + 1) * runs) {
            let start = self.first.wrapping_offset(run as isize * self.stride);
            (0..self.len).step_by(LINE).for_each(|at| prefetch(start.wrapping_add(at)));
        }
    }
}

/// The elements of a cache line.
const LINE: usize = 16;

/// How a block finds the rows and columns of `a` and the rows of `b`.
pub(crate) trait Addressing: Copy {
    /// Whether more of the [`Tail`] than its residual is applied. Leaving that out shortens the build.
    const HAS_TAIL: bool = true;

    /// # Safety
    /// Here and below, the number must be that of one of the block's rows or steps.
    #[inline(always)]
    unsafe fn a_row(self, row: usize, stride: isize) -> isize {
        row as isize * stride
    }

    #[inline(always)]
    unsafe fn a_column(self, step: usize, stride: isize) -> isize {
        step as isize * stride
    }

    #[inline(always)]
    unsafe fn b_row(self, step: usize, stride: isize) -> isize {
        step as isize * stride
    }
}

/// By the block's strides.
#[derive(Clone, Copy)]
pub(crate) struct Strided;

impl Addressing for Strided {}

/// The rows and the columns of `a` lie at listed offsets.
#[derive(Clone, Copy)]
pub(crate) struct ListedLeft<'a> {
    pub rows: &'a [isize],
    pub columns: &'a [isize],
}

impl Addressing for ListedLeft<'_> {
    #[inline(always)]
    unsafe fn a_row(self, row: usize, _: isize) -> isize {
        // SAFETY: the list has an entry for each row.
        unsafe { *self.rows.get_unchecked(row) }
    }

    #[inline(always)]
    unsafe fn a_column(self, step: usize, _: isize) -> isize {
        // SAFETY: the list has an entry for each step.
        unsafe { *self.columns.get_unchecked(step) }
    }
}

/// The rows of `b` lie at listed offsets.
#[derive(Clone, Copy)]
pub(crate) struct ListedRight<'a>(pub &'a [isize]);

impl Addressing for ListedRight<'_> {
    const HAS_TAIL: bool = false;

    #[inline(always)]
    unsafe fn b_row(self, step: usize, _: isize) -> isize {
        // SAFETY: the list has an entry for each step.
        unsafe { *self.0.get_unchecked(step) }
    }
}

impl Block {
    /// A product of nothing, to fill in.
    pub const EMPTY: Self = Self {
        m: 0,
        k: 0,
        n: 0,
        a: null(),
        a_strides: [0; 2],
        b: null(),
        b_stride: 0,
        c: std::ptr::null_mut(),
        c_stride: 0,
        accumulate: false,
        tail: Tail::NONE,
        is_cold: false,
        upcoming: (null(), 0),
        upcoming_runs: Runs::NONE,
    };

    /// # Safety
    /// Every element that the block and `addressing` describe must be valid, lists must be long
    /// enough, and nothing else may use `c` meanwhile.
    pub unsafe fn run<A: Addressing>(&self, addressing: A) {
        if self.m > 0 {
            // SAFETY: passed on from the caller.
            with_lanes!(V => unsafe { self.columns::<V, A>(addressing) })
        }
    }

    /// Cuts the block into strips that fit the registers, as evenly as possible.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn columns<V: Lanes, A: Addressing>(&self, addressing: A) {
        let widest = V::REGISTERS / 8;
        let mut column = 0;
        while column < self.n {
            let left = (self.n - column).div_ceil(V::LANES);
            let vectors = match (widest, left) {
                (4, 5) => 3,
                // Tiles of four vectors would be only four rows tall.
                (4, 6..) if self.m == 8 => 3,
                _ => left.min(widest),
            };
            let (tiles, height) = match tallest::<V>(vectors) {
                8 => even_tiles::<8>(self.m),
                _ => even_tiles::<6>(self.m),
            };
            let taller = self.m - tiles * height;
            let lookahead = match self.upcoming.1 {
                len if len > 0 && column == 0 => (4 * len).div_ceil(tiles * self.k.max(1)).min(64),
                _ => 0,
            };
            let runs = match self.upcoming_runs.count {
                count if count > 0 && column == 0 => count.div_ceil(self.m),
                _ => 0,
            };
            for (first, count, height) in
                [(0, taller, height + 1), (taller, tiles - taller, height)]
            {
                if count > 0 {
                    let upcoming = self.upcoming.0.wrapping_byte_add(first * self.k * lookahead);
                    let row = first * (height + 1);
                    let strip = Strip { row, column, count, upcoming, lookahead, runs };
                    // SAFETY: the strips cover the block, and no more.
                    unsafe { kernel::<V, A>(height, vectors)(self, addressing, &strip) }
                }
            }
            column += vectors * V::LANES;
        }
    }
}

/// The most rows of `vectors` sums that leave registers for the operands.
const fn tallest<V: Lanes>(vectors: usize) -> usize {
    if 9 * vectors < V::REGISTERS { 8 } else { 6 }
}

/// The fewest tiles that cover `rows`, and the height of the shorter ones.
#[inline(always)]
fn even_tiles<const TALLEST: usize>(rows: usize) -> (usize, usize) {
    let (tiles, mut height) = (rows.div_ceil(TALLEST), TALLEST);
    // A division would show in the time of a small block.
    while tiles * height > rows {
        height -= 1;
    }
    (tiles, height)
}

/// Tiles of one size, one below the other.
struct Strip {
    row: usize,
    column: usize,
    count: usize,
    /// Where prefetching starts, and how many bytes it advances with each step.
    upcoming: *const f32,
    lookahead: usize,
    /// How many of the upcoming runs are prefetched for each row.
    runs: usize,
}

type Kernel<A> = unsafe fn(&Block, A, &Strip);

#[inline(always)]
fn kernel<V: Lanes, A: Addressing>(rows: usize, vectors: usize) -> Kernel<A> {
    // The constant conditions keep sizes that do not fit the registers from being compiled.
    macro_rules! sizes {
        ($($vectors:literal)*) => { match vectors { $($vectors => sizes!($vectors: 1 2 3 4 5 6 7 8),)* _ => None } };
        ($vectors:literal: $($rows:literal)*) => {
            match rows {
                $($rows => {
                    if const { $vectors <= V::REGISTERS / 8 && $rows <= tallest::<V>($vectors) } {
                        Some(strip::<V, A, $rows, $vectors> as Kernel<A>)
                    } else {
                        None
                    }
                })*
                _ => None,
            }
        };
    }
    sizes!(1 2 3 4).expect("the tile fits the registers")
}

/// # Safety
/// As for [`Block::run`]. The tiles must lie in the block, but for part of their last vector.
unsafe fn strip<V: Lanes, A: Addressing, const ROWS: usize, const VECTORS: usize>(
    block: &Block,
    addressing: A,
    strip: &Strip,
) {
    V::enter(
        #[inline(always)]
        || {
            for number in 0..strip.count {
                // SAFETY: the tile is part of the block.
                unsafe { tile::<V, A, ROWS, VECTORS>(block, addressing, strip, number) }
            }
        },
    );
}

#[inline(always)]
fn prefetch_row<V: Lanes, const VECTORS: usize>(start: *const f32) {
    let lines = (VECTORS * V::LANES).div_ceil(LINE);
    unrolled!(line < lines => prefetch(start.wrapping_add(line * LINE)));
}

/// # Safety
/// As for [`strip`], of whose tiles this must be one.
#[inline(always)]
unsafe fn tile<V: Lanes, A: Addressing, const ROWS: usize, const VECTORS: usize>(
    block: &Block,
    addressing: A,
    strip: &Strip,
    number: usize,
) {
    let (row, column) = (strip.row + number * ROWS, strip.column);
    let last = (block.n - column - (VECTORS - 1) * V::LANES).min(V::LANES);
    let (corner, c_stride) = (row as isize * block.c_stride + column as isize, block.c_stride);
    let mut sums = [[V::splat(0.0); VECTORS]; ROWS];

    // SAFETY: the tile's rows are rows of the block, and its last vector is cut to the block's width.
    unsafe {
        macro_rules! load {
            ($row:expr, $v:ident, $last:expr) => {
                V::load_first(
                    $row.add($v * V::LANES),
                    if $v + 1 < VECTORS { V::LANES } else { $last },
                )
            };
        }
        macro_rules! each_sum {
            (|$r:ident, $v:ident| $body:expr) => { unrolled!($r < ROWS => unrolled!($v < VECTORS => $body)) };
        }
        let c = block.c.offset(corner);
        if block.accumulate {
            each_sum!(|r, v| sums[r][v] = load!(c.offset(r as isize * c_stride), v, last));
        }

        let mut a = [block.a; ROWS];
        unrolled!(r < ROWS => a[r] = block.a.wrapping_offset(addressing.a_row(row + r, block.a_strides[0])));
        let b = block.b.wrapping_add(column);
        let mut upcoming = match strip.lookahead {
            // Asking for a line that is at hand costs next to nothing, and spares another loop.
            0 => b,
            lookahead => strip.upcoming.wrapping_byte_add(number * block.k * lookahead),
        };
        macro_rules! steps {
            ($steps:expr, $last:expr, $also:expr) => {
                for step in $steps {
                    let b = b.offset(addressing.b_row(step, block.b_stride));
                    let mut right = [V::splat(0.0); VECTORS];
                    unrolled!(v < VECTORS => right[v] = load!(b, v, $last));
                    let at = addressing.a_column(step, block.a_strides[1]);
                    unrolled!(r < ROWS => {
                        let left = V::splat(a[r].offset(at).read_unaligned());
                        unrolled!(v < VECTORS => sums[r][v] = left.mul_add(right[v], sums[r][v]));
                    });
                    $also;
                }
            };
        }
        if last < V::LANES {
            steps!(0..block.k, last, {});
        } else if const { VECTORS < V::REGISTERS / 8 || !A::HAS_TAIL } {
            steps!(0..block.k, V::LANES, {});
        } else {
            // Cold rows are asked for one by one between the steps. All at once, they would stall.
            let pauses = block.is_cold || strip.runs > 0;
            let stretch = if pauses { block.k.div_ceil(ROWS) } else { block.k };
            let (mut first, mut cold, mut part) = (0, corner, row);
            while first < block.k {
                block.upcoming_runs.prefetch(part, strip.runs);
                part += 1;
                if block.is_cold {
                    prefetch_row::<V, VECTORS>(block.c.wrapping_offset(cold));
                    if !block.tail.residual.is_null() {
                        prefetch_row::<V, VECTORS>(block.tail.residual.wrapping_offset(cold));
                    }
                    cold += c_stride;
                }
                let end = block.k.min(first + stretch);
                steps!(first..end, V::LANES, {
                    prefetch(upcoming);
                    upcoming = upcoming.wrapping_byte_add(strip.lookahead);
                });
                first = end;
            }
        }

        let Tail { scale, bias, residual, bounds } = block.tail;
        if A::HAS_TAIL && !scale.is_null() {
            each_sum!(|r, v| sums[r][v] = sums[r][v] * load!(scale.add(column), v, last));
        }
        if A::HAS_TAIL && !bias.is_null() {
            each_sum!(|r, v| sums[r][v] = sums[r][v] + load!(bias.add(column), v, last));
        }
        if !residual.is_null() {
            each_sum!(|r, v| sums[r][v] =
                sums[r][v] + load!(residual.offset(corner + r as isize * c_stride), v, last));
        }
        if A::HAS_TAIL
            && let Some([floor, ceiling]) = bounds
        {
            let (floor, ceiling) = (V::splat(floor), V::splat(ceiling));
            each_sum!(|r, v| sums[r][v] = ceiling.min(floor.max(sums[r][v])));
        }
        each_sum!(|r, v| {
            let to = c.offset(r as isize * c_stride).add(v * V::LANES);
            sums[r][v].store_first(to, if v + 1 < VECTORS { V::LANES } else { last })
        });
    }
}
