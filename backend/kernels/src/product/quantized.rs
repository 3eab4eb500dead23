//! Products with weights that came quantised, read where they lie. A task transposes the codes of
//! its panel into the cache, so that no second copy of the matrix is kept.

use super::bytes::{Weights, multiply_quantized};
use super::epilogue::{Epilogue, Finish};
use super::gemm::Right;
use super::matmul::by_one_matrix;
use super::matrix::{Matrix, PANEL};
use crate::buffer::{Scratch, typed_mut};
use crate::coding::BLOCK;
use crate::dense::{dense, dense_bytes};
use crate::ops::Type;
use crate::simd::with_lanes;
use crate::size::volume;
use crate::threads::Threads;
use crate::view::{View, check_output};
use std::ops::Range;

/// A matrix whose `n` columns are blocks of `(code - zero) * scale`.
#[derive(Clone, Copy, Debug)]
pub struct QuantizedMatrix<'a> {
    /// The bits of a code: 2, 4 or 8.
    pub bits: usize,
    /// `[n, blocks, bytes]`. A block has a power of two of codes, from 16 on, and the first code of
    /// a byte has its lowest bits.
    pub codes: &'a View<'a>,
    /// `[n, blocks]` of floats.
    pub scales: &'a View<'a>,
    /// As the scales, or `[n, bytes]` of codes. Without them, zero is the middle code.
    pub zeros: Option<&'a View<'a>>,
}

impl QuantizedMatrix<'_> {
    /// Multiplies `[m, k]` of `f32` by this matrix. If it `may_round`, and the codes have 4 or 8 bits
    /// in blocks of 32 or more, it rounds `a` as [`CodedMatrix`](super::CodedMatrix) does.
    pub fn multiply(
        &self,
        a: &View,
        may_round: bool,
        epilogue: &Epilogue,
        out: &mut [u8],
        threads: Threads,
    ) {
        let [m, k] = a.shape().try_into().expect("a matrix has two axes");
        let [n, blocks, bytes] = self.codes.shape().try_into().expect("codes have three axes");
        let (bits, block) = (self.bits, volume([bytes, 8 / self.bits]));
        assert!(matches!(bits, 2 | 4 | 8) && block >= 16 && block.is_power_of_two(), "{self:?}");
        assert!(k > 0 && k.div_ceil(block) == blocks, "cannot multiply {a:?} by {self:?}");
        assert_eq!((self.codes.ty(), self.scales.shape()), (Type::U8, &[n, blocks][..]));
        let (codes, scales) = (dense_bytes(self.codes, threads), dense(self.scales, threads));
        let (packed, floats);
        let zeros = match self.zeros {
            None => Zeros::Middle,
            Some(zeros) if zeros.ty() == Type::U8 => {
                packed = dense_bytes(zeros, threads);
                Zeros::Codes(&packed, blocks.div_ceil(8 / bits))
            }
            Some(zeros) => {
                floats = dense(zeros, threads);
                Zeros::Floats(Matrix::rows(&floats, [n, blocks], blocks).transposed())
            }
        };
        let b = &Columns {
            shape: [k, n],
            bits,
            block_shift: block.ilog2(),
            words: Matrix::words(&codes, [n, blocks * bytes / 4]).transposed(),
            scales: Matrix::rows(&scales, [n, blocks], blocks).transposed(),
            zeros,
        };
        if !may_round || bits < 4 || block < BLOCK {
            return by_one_matrix(a, Right::Quantized(b), n, Type::F32, epilogue, out, threads);
        }
        check_output(out, Type::F32, volume([m, n]));
        let (finish, a) = (&Finish::new(epilogue, Type::F32, n, m * n), dense(a, threads));
        multiply_quantized(&a, [m, k], Weights::Given(b), finish, typed_mut(out), threads);
    }
}

/// The checked parts of a [`QuantizedMatrix`].
pub(super) struct Columns<'a> {
    /// `[k, n]`.
    pub shape: [usize; 2],
    pub bits: usize,
    /// A block has `1 << block_shift` codes.
    pub block_shift: u32,
    /// The codes of each column, 32 bits at a time.
    pub words: Matrix<'a>,
    scales: Matrix<'a>,
    zeros: Zeros<'a>,
}

enum Zeros<'a> {
    Middle,
    /// So many bytes for each column.
    Codes(&'a [u8], usize),
    Floats(Matrix<'a>),
}

/// What some steps of a panel are made of. Each row has one element for each column.
pub(super) struct Piece {
    pub words: Scratch<f32>,
    pub scales: Scratch<f32>,
    pub zeros: Scratch<f32>,
}

impl Columns<'_> {
    /// The words and blocks that have these steps, for up to `WIDTH` columns from `first` on.
    pub fn piece<const WIDTH: usize>(&self, steps: Range<usize>, first: usize) -> Piece {
        let (bits, columns) = (self.bits, first..self.shape[1].min(first + WIDTH));
        let words = steps.start * bits / 32..(steps.end * bits).div_ceil(32);
        let blocks = steps.start >> self.block_shift..steps.end.div_ceil(1 << self.block_shift);
        let rows = |from: &Matrix, rows: &Range<usize>| {
            let mut out = Scratch::new(volume([rows.len(), WIDTH]));
            from.pack(rows.clone(), columns.clone(), &mut out, WIDTH);
            out
        };
        let filled = || {
            let mut out = Scratch::new(volume([blocks.len(), WIDTH]));
            out.fill((1 << (bits - 1)) as f32);
            out
        };
        let zeros = match self.zeros {
            Zeros::Middle => filled(),
            Zeros::Floats(zeros) => rows(&zeros, &blocks),
            Zeros::Codes(codes, line) => {
                let (mut out, lines) = (filled(), &codes[first * line..columns.end * line]);
                for (block, out) in blocks.clone().zip(out.chunks_mut(WIDTH)) {
                    let (byte, shift, mask) =
                        (block * bits / 8, block * bits % 8, 255 >> (8 - bits));
                    for (out, code) in out.iter_mut().zip(lines[byte..].iter().step_by(line)) {
                        *out = f32::from(code >> shift & mask);
                    }
                }
                out
            }
        };
        Piece { words: rows(&self.words, &words), scales: rows(&self.scales, &blocks), zeros }
    }

    /// Dequantises some rows of up to [`PANEL`] columns, to rows of that many.
    pub fn widen(&self, steps: Range<usize>, first: usize, out: &mut [f32]) {
        let (Piece { words, scales, zeros }, bits) =
            (self.piece::<PANEL>(steps.clone(), first), self.bits);
        let [words, scales, zeros] = [&words, &scales, &zeros].map(|it| it.as_chunks::<PANEL>().0);
        let (start, mask) = (steps.start, (1 << bits) - 1);
        with_lanes!(V => for (step, out) in steps.clone().zip(out.as_chunks_mut::<PANEL>().0) {
            let (words, shift) = (&words[step * bits / 32 - start * bits / 32], step * bits % 32);
            let block = (step >> self.block_shift) - (start >> self.block_shift);
            let (scales, zeros, mut row) = (&scales[block], &zeros[block], [0.0; PANEL]);
            for at in 0..PANEL {
                let code = (u32::from_le(words[at].to_bits()) >> shift & mask).cast_signed();
                row[at] = (code as f32 - zeros[at]) * scales[at];
            }
            *out = row;
        });
    }
}
