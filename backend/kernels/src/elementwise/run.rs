//! Running elementwise steps over strided operands, a chunk at a time.

use super::step::{Operation, Step};
use crate::buffer::Scratch;
use crate::copy::{Axis, copy_runs};
use crate::error::Error;
use crate::simd::prefetch;
use crate::size::volume;

use crate::ops::Type;
use crate::threads::Threads;
use crate::view::{View, check_output};

pub(super) const MAX_INPUTS: usize = 16;
pub(super) const MAX_STEPS: usize = 192;

/// The most elements in a chunk.
const CHUNK: usize = 1024;
/// From so many elements on, operands are likely to come from beyond the nearest caches.
const STREAMED: usize = 64 << 10;

/// How the chunks of one input are found.
#[derive(Clone, Copy)]
enum Source<'a> {
    /// They are used where they lie.
    Dense(&'a [u8]),
    /// They are copied to a register.
    Strided(&'a View<'a>),
    /// They are all alike, so only the first is copied.
    Repeating(&'a View<'a>),
    /// They are copied from the result, before that is written.
    Result,
}

/// `inputs` gives each by its number, or `None` for the result itself.
pub(super) fn run<'a>(
    steps: &[Step],
    inputs: &dyn Fn(usize) -> Option<&'a View<'a>>,
    shape: &[usize],
    out: &mut [u8],
    threads: Threads,
) -> Result<(), Error> {
    let result = steps.last().expect("a chain has a value");
    let len = volume(shape.iter().copied());
    check_output(out, result.ty, len);
    let (mut sources, mut count) = ([Source::Result; MAX_INPUTS], 0);
    for step in steps {
        if let Operation::Input(index) = step.operation {
            count += 1;
            let input = inputs(index);
            assert_eq!(
                input.map_or(result.ty, View::ty),
                step.ty,
                "input {index} has the wrong type"
            );
            let Some(input) = input else { continue };
            let whole = input.as_slice().filter(|bytes| bytes.len() == len * step.ty.size());
            sources[index] = whole.map_or(Source::Strided(input), Source::Dense);
        }
    }
    // Chunks of whole rows let a row that is broadcast, such as a bias, stay in its register.
    let row = shape.last().copied().filter(|row| (1..=CHUNK).contains(row)).unwrap_or(1);
    let chunk = if len <= CHUNK { CHUNK } else { CHUNK - CHUNK % row };
    for source in &mut sources[..count] {
        if let Source::Strided(view) = *source
            && view
                .layout()
                .axes()
                .rev()
                .skip(usize::from(row > 1))
                .all(|(len, stride)| len == 1 || stride == 0)
        {
            *source = Source::Repeating(view);
        }
    }
    let (mut streams, mut streamed) = ([(&[][..], result.ty); MAX_INPUTS], 0);
    for step in steps.iter().filter(|_| len >= STREAMED) {
        if let Operation::Input(index) = step.operation
            && let Source::Dense(bytes) = sources[index]
        {
            streams[streamed] = (bytes, step.ty);
            streamed += 1;
        }
    }
    let job = Job { steps, sources: &sources, streams: &streams[..streamed], shape, chunk };
    let work = len * steps.len() / 2;
    if threads.count(work) == 1 {
        return job.run(0, out);
    }
    threads.try_rows(out, chunk * result.ty.size(), work, &|first, out| job.run(first * chunk, out))
}

struct Job<'a> {
    steps: &'a [Step],
    sources: &'a [Source<'a>],
    /// The inputs that are prefetched. If there are any, so is the result.
    streams: &'a [(&'a [u8], Type)],
    shape: &'a [usize],
    /// The number of elements in a chunk.
    chunk: usize,
}

impl Job<'_> {
    /// Computes the elements from number `first` on.
    fn run(&self, first: usize, out: &mut [u8]) -> Result<(), Error> {
        let last = self.steps.len() - 1;
        let (ty, size) = (self.steps[last].ty, self.steps[last].ty.size());
        let widest = self.steps.iter().map(|step| step.ty.size()).max().unwrap_or(size);
        let register = (CHUNK.min(ty.count(out.len())) * widest).next_multiple_of(64);
        let mut registers = Scratch::<u8>::new(last * register);
        let registers = &mut registers[..];
        for (chunk, out) in out.chunks_mut(self.chunk * size).enumerate() {
            let (start, len) = (first + chunk * self.chunk, ty.count(out.len()));
            for (index, step) in self.steps.iter().enumerate() {
                if !self.streams.is_empty() {
                    self.prefetch(start + len, out.as_ptr_range().end, index);
                }
                let size = step.ty.size();
                let (earlier, rest) = registers.split_at_mut(index * register);
                if let Operation::Input(input) = step.operation
                    && let Source::Result = self.sources[input]
                {
                    if index < last {
                        rest[..len * size].copy_from_slice(out);
                    }
                    continue;
                }
                let target = if index == last { &mut *out } else { &mut rest[..len * size] };
                let filled = chunk > 0 && index < last;
                match step.operation {
                    Operation::Constant(_) if filled => {}
                    Operation::Constant(bytes) => repeat(step.ty, bytes, target),
                    Operation::Input(input) => match self.sources[input] {
                        Source::Dense(_) if index < last => {}
                        Source::Dense(bytes) => {
                            target.copy_from_slice(&bytes[start * size..][..len * size])
                        }
                        Source::Result => unreachable!("it was copied above"),
                        Source::Repeating(_) if filled => {}
                        Source::Strided(view) | Source::Repeating(view) => {
                            read(view, self.shape, start, target)
                        }
                    },
                    _ => step.apply(
                        &|value| self.operand(value, &earlier[value * register..], start, len),
                        target,
                    )?,
                }
            }
        }
        Ok(())
    }

    /// Asks for this step's part of the chunk that starts at an element, and at `out` in the result.
    /// Otherwise one step would wait for memory while it is idle during all others.
    fn prefetch(&self, start: usize, out: *const u8, step: usize) {
        let lines = |first: *const u8, ty: Type| {
            let share = (self.chunk * ty.size()).div_ceil(64 * self.steps.len());
            for line in step * share..(step + 1) * share {
                prefetch(first.wrapping_add(64 * line).cast());
            }
        };
        lines(out, self.steps[self.steps.len() - 1].ty);
        for &(bytes, ty) in self.streams {
            lines(bytes.as_ptr().wrapping_add(start * ty.size()), ty);
        }
    }

    fn operand<'a>(
        &'a self,
        value: usize,
        register: &'a [u8],
        start: usize,
        len: usize,
    ) -> &'a [u8] {
        let Step { operation, ty } = self.steps[value];
        match operation {
            Operation::Input(input) if let Source::Dense(bytes) = self.sources[input] => {
                &bytes[start * ty.size()..][..len * ty.size()]
            }
            _ => &register[..len * ty.size()],
        }
    }
}

/// Fills `out` with the element at the start of `bytes`.
fn repeat(ty: Type, bytes: [u8; 8], out: &mut [u8]) {
    let along = Axis { len: ty.count(out.len()), from: 0, to: ty.size() as isize };
    // SAFETY: one element is read, and as many are written as `out` holds.
    unsafe {
        copy_runs(ty.size(), &[along, Axis::UNIT, Axis::UNIT], bytes.as_ptr(), out.as_mut_ptr())
    }
}

/// Fills `out` with the elements of `x`, broadcast to `shape`, from number `start` on.
fn read(x: &View, shape: &[usize], start: usize, out: &mut [u8]) {
    let (size, layout) = (x.ty().size(), x.layout().broadcast(shape).merged());
    let len = x.ty().count(out.len());
    assert!(start + len <= layout.len());
    let mut inner_axes = layout.axes().rev();
    let (width, step) = inner_axes.next().expect("a merged layout has an axis");
    let (height, stride) = inner_axes.next().unwrap_or((1, 0));
    let bytes = |stride: isize| stride * size as isize;
    let mut done = 0;
    while done < len {
        // Each copy is either a stretch of one row, or whole rows of one matrix.
        let (row, column) = ((start + done) / width, (start + done) % width);
        let (rows, columns) = if column > 0 || len - done < width {
            (1, (width - column).min(len - done))
        } else {
            (((len - done) / width).min(height - row % height), width)
        };
        let down = Axis { len: rows, from: bytes(stride), to: bytes(columns as isize) };
        let across = Axis { len: columns, from: bytes(step), to: bytes(1) };
        let (run, axes) = match step {
            1 => (columns * size, [down, Axis::UNIT, Axis::UNIT]),
            _ => (size, [across, down, Axis::UNIT]),
        };
        // SAFETY: these are elements of the view, and no more than `out` has room for.
        unsafe {
            let from = x.bytes().as_ptr().add(layout.position(start + done) * size);
            copy_runs(run, &axes, from, out.as_mut_ptr().add(done * size));
        }
        done += rows * columns;
    }
}
