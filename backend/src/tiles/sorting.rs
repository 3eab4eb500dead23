//! Sorts rows that are spread over tiles. No exchange may depend on data, so the rows are cut into
//! sorted runs, and a bitonic network merges those.

use super::long_rows::cast;
use crate::{
    geometry::{Dims, Span, View, volume},
    ops::{Fuser, Kernel, Ranking, Value, record_words},
};
use tilewright_ir::{DType, primitive::Window};

/// Shorter runs are not worth a merge.
const SHORTEST_RUN: usize = 8;

/// Runs that hold all that is wanted are merged so many at a time that a tile has about this many
/// records to choose from.
const CONTENDERS: usize = 256;

/// The numbers of runs that a row can be cut into. A position has to fit in a record.
pub(super) fn run_counts(len: usize) -> impl Iterator<Item = usize> {
    let counts = (0..u32::BITS).map(|power| 1 << power);
    counts.take_while(move |&count| count * SHORTEST_RUN <= len && len < u32::MAX as usize)
}

/// The positions of the first `wanted` elements along an axis, in their order.
pub(super) fn first_positions(
    fuser: &mut Fuser,
    x: &Value,
    axis: usize,
    ranking: Ranking,
    [wanted, runs]: [usize; 2],
) -> Value {
    let (len, words) = (x.shape()[axis], record_words(fuser.dtype(x)));
    let order: Dims = (0..x.shape().len()).filter(|&it| it != axis).chain([axis]).collect();
    let (x, rows) = (x.with_view(x.view.permute(&order)), volume(x.shape()) / len);
    let run = len.div_ceil(runs);
    let windows = Window { size: run, stride: run, dilation: 1, before: 0, after: 0 };
    let operand = fuser.reshape(&x, &[rows, len]).following_except(1, Span::Window(2, windows));
    let kept = run.min(wanted);
    let shape = [rows, runs, kept * words];
    let records = fuser.op(Kernel::SortRuns(ranking, run), [operand], DType::U32, &shape);

    let mut network = Network { fuser, records, words, width: kept * words };
    // Each row has `sequences` sorted sequences, of `length` runs each.
    let (mut sequences, mut length) = (runs, 1);
    while sequences > 1 {
        if kept == wanted {
            let fan_in = (CONTENDERS / kept).max(2).next_power_of_two().min(sequences);
            network.merge(&[network.grouped(fan_in, 1)], 1);
            sequences /= fan_in;
            continue;
        }
        let keeps_both = length * kept < wanted;
        network.fold(length, 1 + usize::from(keeps_both));
        // Folding leaves bitonic sequences, and each shuffle sorts those by one more bit.
        (0..length.ilog2()).for_each(|_| network.shuffle(length, keeps_both));
        (sequences, length) = (sequences / 2, if keeps_both { 2 * length } else { length });
    }

    let records = network.records;
    let view = View {
        shape: [rows, wanted][..].into(),
        strides: [(length * kept * words) as isize, words as isize][..].into(),
        offset: words - 1,
    };
    let mut shape = Dims::from_slice(x.shape());
    shape[order.len() - 1] = wanted;
    let positions = cast(fuser, &records.with_view(view), DType::I64);
    let mut back: Dims = (0..order.len()).collect();
    back.sort_by_key(|&at| order[at]);
    positions.with_view(View::dense(&shape).permute(&back))
}

struct Network<'a> {
    fuser: &'a mut Fuser,
    /// All runs, one after another.
    records: Value,
    /// Those of a record, and of a run.
    words: usize,
    width: usize,
}

impl Network<'_> {
    /// `[groups, length, count, width]`: the runs at each place of `count` sequences in a row.
    fn grouped(&self, count: usize, length: usize) -> View {
        let groups = self.records.view.len() / (count * length * self.width);
        View::dense(&[groups, count, length, self.width]).permute(&[0, 2, 1, 3])
    }

    /// Merges each run of a sequence with its mirror image in the next, and keeps `kept` runs.
    fn fold(&mut self, length: usize, kept: usize) {
        let mut forwards = self.grouped(2, length);
        forwards.shape[2] = 1;
        let mut backwards = View { offset: (2 * length - 1) * self.width, ..forwards.clone() };
        backwards.strides[1] *= -1;
        self.merge(&[forwards, backwards], kept);
    }

    /// Merges the runs of the two halves of each sequence, which then alternate. Sequences that a
    /// fold has interleaved go through it together.
    fn shuffle(&mut self, length: usize, are_interleaved: bool) {
        let half = if are_interleaved { length } else { length / 2 };
        self.merge(&[self.grouped(2, half)], 2);
    }

    fn merge(&mut self, views: &[View], kept: usize) {
        let shape = [views[0].shape[0], views[0].shape[1], kept * self.width];
        let operands = views.iter().map(|view| {
            let (runs, mut spans) = self.records.with_view(view.clone()).following();
            spans[2..].fill(Span::Whole);
            (runs, spans)
        });
        self.records = self.fuser.op(Kernel::MergeRuns(self.words), operands, DType::U32, &shape);
    }
}
