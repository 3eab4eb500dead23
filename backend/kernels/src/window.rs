//! The geometry of sliding windows, shared by pooling and convolution.

use crate::copy::CopyPlan;
use crate::layout::Layout;
use crate::movement::fill;
use crate::size::{span, volume};
use crate::threads::Threads;
use crate::view::View;
use std::ops::Range;

/// A sliding window along one axis.
///
/// Output `i` covers the positions `i * stride + j * dilation - before`, for `j` in `0..size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The number of positions, at least 1.
    pub size: usize,
    /// The distance between windows, at least 1.
    pub stride: usize,
    /// The distance between a window's positions, at least 1.
    pub dilation: usize,
    /// Padding before the first element.
    pub before: usize,
    /// Padding after the last element.
    pub after: usize,
}

impl Window {
    const UNIT: Self = Self { size: 1, stride: 1, dilation: 1, before: 0, after: 0 };

    /// How many windows fit along an axis of `len` elements and its padding.
    ///
    /// # Panics
    /// If a number that should be at least 1 is not, or if the window or the padded axis is longer
    /// than `usize::MAX - 1`.
    pub fn output_len(&self, len: usize) -> usize {
        let &Self { size, stride, dilation, before, after } = self;
        let covered = span(size, dilation, 1);
        let padded = before.saturating_add(len).saturating_add(after);
        // Every `Geometry` passes here, so no position along one of its axes overflows.
        assert!(
            size.min(stride).min(dilation) > 0 && covered.max(padded) < usize::MAX,
            "{self:?} cannot slide along {len} elements"
        );
        padded.checked_sub(covered).map_or(0, |slack| slack / stride + 1)
    }
}

/// A window on its way along an axis of `input` elements, where it gives `output`.
#[derive(Clone, Copy)]
pub(crate) struct Sweep {
    pub window: Window,
    pub input: usize,
    pub output: usize,
}

impl Sweep {
    /// The length of the axis with as much padding as the windows reach.
    pub fn padded_len(&self) -> usize {
        let Window { size, stride, dilation, before, .. } = self.window;
        let reach = self.output.saturating_sub(1) * stride + (size - 1) * dilation + 1;
        reach.max(before + self.input)
    }

    /// The positions of an output's window that are not padding.
    pub fn inside(&self, output: usize) -> Range<usize> {
        let Window { size, stride, dilation, before, .. } = self.window;
        let first_at =
            |element: usize| element.saturating_sub(output * stride).div_ceil(dilation).min(size);
        first_at(before)..first_at(before + self.input)
    }

    /// The element under one of those positions.
    #[inline]
    pub fn element(&self, output: usize, position: usize) -> usize {
        output * self.window.stride + position * self.window.dilation - self.window.before
    }
}

/// One spatial axis, padded and dealt out into phases in which windows advance by one element.
///
/// Position `j` of window `i` is element `i + j / phases * shift` of phase `j % phases`.
#[derive(Clone, Copy)]
struct Phased {
    window: Window,
    input: usize,
    output: usize,
    phases: usize,
    shift: usize,
    /// The length of a phase.
    len: usize,
}

impl Phased {
    const UNIT: Self =
        Self { window: Window::UNIT, input: 1, output: 1, phases: 1, shift: 0, len: 1 };

    fn new(window: Window, input: usize, apart: bool) -> Self {
        let (mut common, mut rest) = (window.dilation, window.stride);
        while rest > 0 {
            (common, rest) = (rest, common % rest);
        }
        let (output, shift) = (window.output_len(input), window.dilation / common);
        // Positions so far apart that they share no element each get a phase of their own.
        let phases = if apart || shift > output {
            window.size
        } else {
            window.size.min(window.stride / common)
        };
        Self {
            window,
            input,
            output,
            phases,
            shift,
            len: output + (window.size - 1) / phases * shift,
        }
    }

    /// The elements of a phase that are not padding.
    fn inside(&self, phase: usize) -> Range<usize> {
        let Window { stride, dilation, before, .. } = self.window;
        let first_at = |position: usize| {
            position.saturating_sub(phase * dilation).div_ceil(stride).min(self.len)
        };
        first_at(before)..first_at(before + self.input)
    }
}

/// Windows over the channels of one image.
///
/// [`spread`](Self::spread) lays each channel out so that a position of the window (a *tap*) is the
/// same offset from every output's own place. Neighbouring outputs have neighbouring places.
///
/// A tap plus a place is less than [`channel_len`](Self::channel_len), unless that is too large to
/// allocate.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    /// Leading axes of length 1 are added to make three.
    axes: [Phased; 3],
}

impl Geometry {
    pub fn new(spatial: &[usize], windows: &[Window]) -> Self {
        Self::with_phases(spatial, windows, false)
    }

    /// With a phase for each tap, so that a spread channel is the matrix `[taps, outputs]`.
    pub fn unfolded(spatial: &[usize], windows: &[Window]) -> Self {
        Self::with_phases(spatial, windows, true)
    }

    fn with_phases(spatial: &[usize], windows: &[Window], apart: bool) -> Self {
        assert!(
            spatial.len() == windows.len() && windows.len() <= 3,
            "one window for each of up to three axes"
        );
        let mut axes = [Phased::UNIT; 3];
        for (axis, (&len, &window)) in
            axes[3 - windows.len()..].iter_mut().zip(spatial.iter().zip(windows))
        {
            *axis = Phased::new(window, len, apart);
        }
        Self { axes }
    }

    #[inline(always)]
    fn product(&self, factor: impl Fn(&Phased) -> usize) -> usize {
        volume(self.axes.iter().map(factor))
    }

    pub fn sweeps(&self) -> [Sweep; 3] {
        self.axes.map(|Phased { window, input, output, .. }| Sweep { window, input, output })
    }

    pub fn outputs(&self) -> usize {
        self.product(|axis| axis.output)
    }

    /// The outputs along the last axis.
    pub fn row_len(&self) -> usize {
        self.axes[2].output
    }

    pub fn taps(&self) -> usize {
        self.product(|axis| axis.window.size)
    }

    /// The number of elements in a spread channel.
    pub fn channel_len(&self) -> usize {
        self.product(|axis| volume([axis.phases, axis.len]))
    }

    /// Whether spreading a dense channel would only copy it.
    pub fn is_spread_already(&self) -> bool {
        self.axes.iter().all(|axis| {
            axis.phases == 1
                && axis.len == axis.input
                && axis.window.before == 0
                && axis.window.stride == 1
        })
    }

    /// The distance between places along each axis.
    pub fn strides(&self) -> [isize; 3] {
        let [_, high, wide] = self.axes;
        [volume([high.len, wide.len]) as isize, wide.len as isize, 1]
    }

    /// The places from the first output's to the last one's, of which some belong to no output.
    pub fn places(&self) -> usize {
        let axes = self.axes.iter().zip(self.strides()).rev();
        axes.fold(1, |inner, (axis, stride)| span(axis.output, stride as usize, inner))
    }

    /// Lists each output's place.
    pub fn list_places(&self, list: &mut [isize]) {
        let ([deep, high, wide], strides) = (self.axes, self.strides());
        let mut rows = list.chunks_mut(wide.output);
        for z in 0..deep.output as isize {
            for (y, row) in (0..high.output as isize).zip(&mut rows) {
                row.iter_mut()
                    .zip(z * strides[0] + y * strides[1]..)
                    .for_each(|(slot, place)| *slot = place);
            }
        }
    }

    /// Lists the offset of each tap, for as many spread channels as `list` has room for.
    pub fn list_taps(&self, list: &mut [isize]) {
        if list.is_empty() {
            return;
        }
        // The list so far is repeated for each further position of the next axis out.
        list[0] = 0;
        let (mut len, mut phase_stride) = (1, self.product(|axis| axis.len));
        for (axis, stride) in self.axes.iter().zip(self.strides()).rev() {
            for tap in 1..axis.window.size {
                let offset = tap % axis.phases * phase_stride
                    + tap / axis.phases * axis.shift * stride as usize;
                (0..len).for_each(|inner| list[tap * len + inner] = list[inner] + offset as isize);
            }
            len *= axis.window.size;
            phase_stride *= axis.phases;
        }
        let mut offset = phase_stride as isize;
        while len < list.len() {
            let (listed, rest) = list.split_at_mut(len);
            rest.iter_mut().zip(listed).for_each(|(slot, tap)| *slot = *tap + offset);
            (len, offset) = (2 * len, 2 * offset);
        }
    }

    /// Spreads some channels of one image of `[n, c, spatial..]`, padded with one element's bytes.
    pub fn spread(
        &self,
        x: &View,
        image: usize,
        channels: Range<usize>,
        padding: &[u8],
        out: &mut [u8],
    ) {
        if out.is_empty() {
            return;
        }
        let (strides, spatial) = (x.layout().strides(), &x.layout().strides()[2..]);
        let mut input_strides = [0; 3];
        input_strides[3 - spatial.len()..].copy_from_slice(spatial);
        let origin = x.layout().offset() as isize
            + image as isize * strides[0]
            + channels.start as isize * strides[1];
        let [z, y, _] = self.strides();
        let to_strides = [self.channel_len() as isize, z, y, 1];
        let is_padded =
            |axis: &Phased| axis.window.before > 0 || axis.inside(axis.phases - 1).end < axis.len;
        if self.axes.iter().any(is_padded) {
            fill(padding, out, Threads::One);
        }
        for number in 0..self.product(|axis| axis.phases) {
            let (mut shape, mut from_strides) = ([channels.len(); 4], [strides[1]; 4]);
            let (mut from, mut to, mut rest) =
                (origin, number * self.product(|axis| axis.len), number);
            for (index, axis) in self.axes.iter().enumerate().rev() {
                let Window { stride, dilation, before, .. } = axis.window;
                let phase = rest % axis.phases;
                let inside = axis.inside(phase);
                let first = (inside.start * stride + phase * dilation) as isize - before as isize;
                shape[index + 1] = inside.len();
                from_strides[index + 1] = input_strides[index].wrapping_mul(stride as isize);
                from = from.wrapping_add(first.wrapping_mul(input_strides[index]));
                to += inside.start * to_strides[index + 1] as usize;
                rest /= axis.phases;
            }
            CopyPlan::new(x.ty().size(), &shape, &from_strides, &to_strides).run(
                x.bytes(),
                from as usize,
                out,
                to,
            );
        }
    }

    /// Plans to pick the outputs from `channels` rows of places, which start `stride` apart.
    pub fn compaction(&self, element_size: usize, channels: usize, stride: usize) -> CopyPlan {
        let ([deep, high, wide], [z, y, x]) = (self.axes, self.strides());
        let shape = [channels, deep.output, high.output, wide.output];
        CopyPlan::new(
            element_size,
            &shape,
            &[stride as isize, z, y, x],
            Layout::dense(&shape).strides(),
        )
    }
}
