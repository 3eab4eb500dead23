//! Sharing a job among the threads of the current rayon pool.

use crate::error::Error;
use crate::size::part;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Where a kernel may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// On the calling thread alone.
    One,
    /// On the current rayon pool, if the job is large enough. This is much quicker from one of the
    /// pool's own threads (inside `ThreadPool::install` or a scope) than from outside.
    Pool,
}

/// The least work worth another thread, in simple operations on one element.
const GRAIN: usize = 16 << 10;

/// Spare pieces let the others make up for a thread that starts late.
const PIECES_PER_THREAD: usize = 4;

/// How long a thread that has run out of tasks stays awake for the others. Once rayon has put it to
/// sleep, it is late for the next kernel.
const PATIENCE: Duration = Duration::from_micros(500);

const MAX_SHARES: usize = 32;

impl Threads {
    /// How many threads `work` simple operations deserve.
    #[inline]
    pub(crate) fn count(self, work: usize) -> usize {
        match self {
            Self::Pool if work >= 2 * GRAIN => rayon_core::current_num_threads().min(work / GRAIN),
            _ => 1,
        }
    }

    /// Calls `task` once with each of `0..tasks`, which come to `work` operations in all.
    pub(crate) fn each(self, tasks: usize, work: usize, task: &(dyn Fn(usize) + Sync)) {
        let threads = self.count(work).min(tasks);
        if threads <= 1 {
            return (0..tasks).for_each(task);
        }
        // Each thread starts on a share of its own, whose data it may still have in its cache from
        // the last kernel, and then helps with the others.
        let shares = threads.min(MAX_SHARES);
        let taken = [const { AtomicUsize::new(0) }; MAX_SHARES];
        let busy = AtomicUsize::new(0);
        on_threads(threads, &|| {
            busy.fetch_add(1, Ordering::Relaxed);
            let own = rayon_core::current_thread_index().unwrap_or(0);
            for share in (own..own + shares).map(|share| share % shares) {
                let Range { start, end } = part(share, shares, tasks);
                let claims =
                    std::iter::repeat_with(|| start + taken[share].fetch_add(1, Ordering::Relaxed));
                claims.take_while(|&index| index < end).for_each(task);
            }
            busy.fetch_sub(1, Ordering::Relaxed);
            let idle = Instant::now();
            while busy.load(Ordering::Relaxed) > 0 && idle.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        });
    }

    /// Covers `0..len` with disjoint ranges, none empty.
    pub(crate) fn ranges(self, len: usize, work: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
        let pieces = match self.count(work) {
            1 => 1,
            threads => threads * PIECES_PER_THREAD,
        };
        let pieces = pieces.min(len);
        self.each(pieces, work, &|piece| task(part(piece, pieces, len)));
    }

    /// Splits `out` between rows of `row` elements, and passes each piece with its first row's
    /// number. Every piece has a row, but for the last, which may end with a short one.
    pub(crate) fn rows<T: Send>(
        self,
        out: &mut [T],
        row: usize,
        work: usize,
        task: &(dyn Fn(usize, &mut [T]) + Sync),
    ) {
        let len = out.len();
        if len == 0 {
            return;
        }
        if self.count(work) == 1 {
            return task(0, out);
        }
        let out = Shared(out.as_mut_ptr());
        self.ranges(len.div_ceil(row), work, &|rows| {
            let (start, end) = (rows.start * row, len.min(rows.end * row));
            // SAFETY: the ranges are disjoint and inside `out`, which is borrowed throughout.
            task(rows.start, unsafe {
                std::slice::from_raw_parts_mut(out.get().add(start), end - start)
            });
        });
    }

    /// As [`rows`](Self::rows), giving the error of the first piece that has one.
    pub(crate) fn try_rows(
        self,
        out: &mut [u8],
        row: usize,
        work: usize,
        task: &FallibleTask,
    ) -> Result<(), Error> {
        let failure = Mutex::new(None);
        self.rows(out, row, work, &|first, piece| {
            if let Err(error) = task(first, piece) {
                let mut failure = failure.lock().expect("no holder panics");
                if failure.is_none_or(|(earliest, _)| first < earliest) {
                    *failure = Some((first, error));
                }
            }
        });
        failure.into_inner().expect("no holder panics").map_or(Ok(()), |(_, error)| Err(error))
    }
}

type FallibleTask<'a> = dyn Fn(usize, &mut [u8]) -> Result<(), Error> + Sync + 'a;

fn on_threads(threads: usize, worker: &(dyn Fn() + Sync)) {
    if threads == 1 {
        return worker();
    }
    rayon_core::join(
        || on_threads(threads / 2, worker),
        || on_threads(threads - threads / 2, worker),
    );
}

/// An output that several threads write, each its own elements.
#[derive(Clone, Copy)]
pub(crate) struct Shared<T>(pub *mut T);

// SAFETY: this only passes an address on. Whoever writes through it answers for being alone there.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub fn get(&self) -> *mut T {
        self.0
    }
}
