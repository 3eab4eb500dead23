//! Folding the windows of spread `f32` channels, for pooling and for filters that share no input.

use crate::buffer::Scratch;
use crate::ops::ReduceOp;
use crate::simd::{Lanes, with_lanes};
use crate::window::Geometry;

/// How many vectors of outputs are folded together, to hide each one's latency.
const TOGETHER: usize = 4;

/// Up to a vector of neighbouring outputs: the first one's place and number, and how many they are.
type Segment = [usize; 3];

/// A walk over the outputs of one geometry, prepared for many channels.
pub(crate) struct Slide<'a> {
    segments: Scratch<Segment>,
    taps: &'a [isize],
    furthest_tap: usize,
    places: usize,
    outputs: usize,
}

impl<'a> Slide<'a> {
    /// `taps` come from [`Geometry::list_taps`]. The walk serves the calling thread's vectors only.
    pub fn new(geometry: &Geometry, taps: &'a [isize]) -> Self {
        let (lanes, outputs, width) =
            (with_lanes!(V => V::LANES), geometry.outputs(), geometry.row_len());
        let mut places = Scratch::new(outputs);
        geometry.list_places(&mut places);
        let (count, mut next) = (outputs / width * width.div_ceil(lanes), 0);
        let mut segments = Scratch::new(count.next_multiple_of(TOGETHER));
        for row in (0..outputs).step_by(width) {
            for column in (0..width).step_by(lanes) {
                segments[next] =
                    [places[row + column] as usize, row + column, lanes.min(width - column)];
                next += 1;
            }
        }
        segments[count..].fill([0; 3]);
        let furthest_tap = taps.iter().map(|&tap| tap as usize).max().unwrap_or(0);
        Self { segments, taps, furthest_tap, places: geometry.places(), outputs }
    }

    /// Writes the sum of each window, with a weight for each tap. Here and below, it is quicker if
    /// `spread` goes on beyond the channels that are read.
    pub fn weigh(&self, spread: &[f32], weights: &[f32], out: &mut [f32]) {
        if self.taps.is_empty() {
            return out.fill(0.0);
        }
        let weights = &weights[..self.taps.len()];
        with_lanes!(V => self.fold(0.0, spread, out, #[inline(always)] |sum: V, tap, x| {
            V::splat(weights[tap]).mul_add(x, sum)
        }));
    }

    /// Writes the reduction of each window.
    pub fn reduce(&self, op: ReduceOp, identity: f32, spread: &[f32], out: &mut [f32]) {
        macro_rules! fold {
            (|$total:ident, $x:ident| $next:expr) => {
                with_lanes!(V => self.fold(identity, spread, out, #[inline(always)] |$total: V, _, $x| $next))
            };
        }
        match op {
            ReduceOp::Sum => fold!(|total, x| total + x),
            ReduceOp::Prod => fold!(|total, x| total * x),
            ReduceOp::Max => fold!(|total, x| total.unless_nan(total.max(x))),
            ReduceOp::Min => fold!(|total, x| total.unless_nan(total.min(x))),
        }
    }

    #[inline(always)]
    fn fold<V: Lanes>(
        &self,
        start: f32,
        spread: &[f32],
        out: &mut [f32],
        next: impl Fn(V, usize, V) -> V,
    ) {
        let reach = self.furthest_tap.saturating_add(self.places);
        assert!(reach <= spread.len() && self.outputs == out.len());
        for &segments in self.segments.as_chunks::<TOGETHER>().0 {
            // Whole vectors load quicker, and lanes beyond a segment do no harm where they exist.
            let room = spread.len() - self.furthest_tap;
            let is_inside = segments.iter().all(|&[place, ..]| place + V::LANES <= room);
            let mut totals = [V::splat(start); TOGETHER];
            for (number, &tap) in self.taps.iter().enumerate() {
                for (total, [place, _, len]) in totals.iter_mut().zip(segments) {
                    // SAFETY: an output's place plus a tap was checked, and so was any whole vector.
                    let x = unsafe {
                        let from = spread.as_ptr().offset(tap).add(place);
                        if is_inside { V::load(from) } else { V::load_first(from, len) }
                    };
                    *total = next(*total, number, x);
                }
            }
            for (total, [_, output, len]) in totals.into_iter().zip(segments) {
                total.write(&mut out[output..output + len]);
            }
        }
    }
}
