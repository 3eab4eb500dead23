//! Sorts rows that are spread over tiles, as runs of records.
//!
//! A record is the `u32` words of a key and then of a position, the most significant first. The
//! least record comes first, so of equal elements the earlier does.

use super::Cell;
use crate::{bridge, geometry::DEPTH};
use tilewright_ir::{DType, primitive::Extreme};
use tilewright_kernels::{self as kernels, Buffer, Threads, View};

/// Fills a run beyond the end of its row.
const LAST: u128 = u128::MAX;

/// Which elements come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ranking {
    pub first: Extreme,
    /// Otherwise NaN counts as the largest.
    pub nan_wins: bool,
}

/// The words of a record for an element of this type.
pub(crate) fn record_words(dtype: DType) -> usize {
    dtype.size().div_ceil(size_of::<u32>()) + 1
}

impl Ranking {
    /// A key for each element, of which a record keeps as many low words as it has room for.
    fn keys(self, x: &View, dtype: DType) -> Vec<u64> {
        let is_narrow = dtype.size() <= size_of::<u32>();
        let wide = match dtype {
            _ if dtype.is_float() => DType::F64,
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => DType::I64,
            _ => DType::U64,
        };
        let mut keys = vec![0_u64; x.layout().len()];
        kernels::cast(x, bridge::ty(wide), bytemuck::cast_slice_mut(&mut keys), Threads::One);
        let sign = 1_u64 << if is_narrow { 31 } else { 63 };
        for key in &mut keys {
            // Adding zero makes the two zeros equal.
            let float = f64::from_bits(*key) + 0.0;
            let bits = if is_narrow { (float as f32).to_bits().into() } else { float.to_bits() };
            let ascending = match wide {
                DType::F64 if float.is_nan() && self.nan_wins && self.first == Extreme::Min => 0,
                DType::F64 if float.is_nan() => u64::MAX,
                DType::F64 if float < 0.0 => !bits,
                DType::F64 => bits | sign,
                DType::I64 => *key ^ sign,
                _ => *key,
            };
            let ordered = if self.first == Extreme::Min { ascending } else { !ascending };
            *key = if is_narrow { ordered & u64::from(u32::MAX) } else { ordered };
        }
        keys
    }
}

impl Cell<'_> {
    /// Cuts `[rows, len]` into runs of `run` elements, and gives the first records of each.
    pub(super) fn sort_runs(&self, x: &View, ranking: Ranking, run: usize, out: &mut [u8]) {
        let &[_, runs, width] = self.shape() else { unreachable!("it gives rows of runs") };
        let (dtype, len) = (self.work.reads[0].dtype, x.shape()[1]);
        let (keys, mut records) = (ranking.keys(x, dtype), Vec::new());
        let first = self.first(DEPTH + 2) * run;
        for (index, out) in bytemuck::cast_slice_mut(out).chunks_mut(width).enumerate() {
            let (row, start) = (index / runs, index % runs * run);
            let record = |at: usize| u128::from(keys[row * len + at]) << 32 | (first + at) as u128;
            records.clear();
            records.extend((start..len.min(start + run)).map(record));
            write_first(&mut records, record_words(dtype), out);
        }
    }

    /// For each run of the result, the first records of the runs `[.., runs, words]` of all operands.
    pub(super) fn merge_runs(&self, operands: &[View], words: usize, out: &mut [u8]) {
        let dense = |runs: &View| {
            let mut bytes = Buffer::zeroed(runs.layout().len() * size_of::<u32>());
            kernels::copy(runs, &mut bytes, Threads::One);
            bytes
        };
        let (operands, mut records) = (Vec::from_iter(operands.iter().map(dense)), Vec::new());
        let out = bytemuck::cast_slice_mut(out).chunks_mut(self.shape()[self.shape().len() - 1]);
        let count = out.len();
        for (index, out) in out.enumerate() {
            records.clear();
            for all in &operands {
                let all: &[u32] = bytemuck::cast_slice(all);
                let own = all[index * (all.len() / count)..][..all.len() / count].chunks(words);
                let join = |record: u128, &word: &u32| record << 32 | u128::from(word);
                records.extend(own.map(|words| words.iter().fold(0, join)));
            }
            write_first(&mut records, words, out);
        }
    }
}

/// Writes the least records in order, as many as there is room for.
fn write_first(records: &mut Vec<u128>, words: usize, out: &mut [u32]) {
    let count = out.len() / words;
    if count < records.len() {
        records.select_nth_unstable(count);
    }
    records.resize(count, LAST);
    records.sort();
    for (record, out) in records.iter().zip(out.chunks_mut(words)) {
        for (place, word) in out.iter_mut().rev().enumerate() {
            *word = (record >> (32 * place)) as u32;
        }
    }
}
