//! Convolutions: the checks, and the choice of a method.

use super::direct::{self, Sizes};
use super::epilogue::{Epilogue, Finish};
use super::matrix::{Matrix, Panels};
use super::partials::Partials;
use super::plain::add_product;
use super::{depthwise, direct_packed, winograd};
use crate::buffer::{Buffer, Scratch, typed};
use crate::dense::{Widened, collect, dense, view_of, write_as};
use crate::layout::Layout;
use crate::movement::copy;
use crate::number::{Number, with_number};
use crate::ops::Type;
use crate::size::volume;
use crate::threads::Threads;
use crate::view::View;
use crate::window::{Geometry, Window};

/// With fewer filters to put side by side, vectors run along the image instead.
const MIN_FILTERS_ACROSS: usize = 8;

/// As [`conv`], but giving `[n, o, output..]`, on the calling thread, for small blocks. Nothing is
/// packed beforehand.
///
/// It is quickest with a multiple of 16 filters that are stored as `[c, kernel.., o]`.
pub fn tile_conv(
    x: &View,
    filters: &View,
    windows: &[Window],
    groups: usize,
    partials: Partials,
    out: &mut [u8],
) {
    let sizes = Sizes::new(x, (filters.ty(), filters.shape()), windows, groups, partials.ty, out);
    if out.is_empty() {
        return;
    }
    let (x, filters) = (Widened::new(x, Threads::One), Widened::new(filters, Threads::One));
    let (x, filters) = (&x.view(), &filters.view());
    if x.ty() == Type::F32 {
        return partials.update(out, |out| {
            with_filter_rows(filters, |rows| direct::on_tile(x, rows, &sizes, partials, out))
        });
    }
    with_number!(x.ty(), T => partials.update(out, |out: &mut [T]| {
        if !partials.accumulate {
            out.fill(T::ZERO);
        }
        add_unfolded(x, filters, windows, &sizes, out, Threads::One);
    }));
}

/// Passes `f32` filters as a matrix with a row for each, which is a copy only if it has to be.
pub(super) fn with_filter_rows<R>(filters: &View, body: impl FnOnce(&Matrix) -> R) -> R {
    let (mut layout, within) = filters.layout().split(1);
    let within = within.merged();
    if let [stride] = *within.strides() {
        layout.push(within.len(), stride);
        return body(&Matrix::of(&filters.with_layout(layout), &[], 0));
    }
    body(&Matrix::rows(&dense(filters, Threads::One), [layout.len(), within.len()], within.len()))
}

/// Adds the convolution to `out` as matrix products, for the types that have no kernel of their own.
fn add_unfolded<T: Number>(
    x: &View,
    filters: &View,
    windows: &[Window],
    sizes: &Sizes,
    out: &mut [T],
    threads: Threads,
) {
    let &Sizes { groups, channels, filters: count, depth, outputs, .. } = sizes;
    let (geometry, filters) =
        (Geometry::unfolded(&x.shape()[2..], windows), &*dense::<T>(filters, threads));
    let mut unfolded = Scratch::<T>::new(volume([depth, outputs]));
    for (index, out) in out.chunks_mut(count * outputs).enumerate() {
        let (image, group) = (index / groups, index % groups);
        geometry.spread(
            x,
            image,
            group * channels..(group + 1) * channels,
            bytemuck::bytes_of(&T::ZERO),
            unfolded.bytes_mut(),
        );
        threads.rows(out, outputs, out.len().saturating_mul(depth) / 4, &|first, out| {
            add_product(
                &filters[(group * count + first) * depth..],
                &unfolded,
                depth,
                outputs,
                out,
            );
        });
    }
}

/// Cross-correlates `[n, c, spatial..]` with `[o, c / groups, kernel..]`, giving `[n, output.., o]`.
/// There is one window for each of one to three spatial axes, and padding is zeros. The result has
/// the type of `x`, which may be `f32` where the filters are narrower floats.
///
/// It is quickest if the channels of `x` are stored last, as the result's are. Where the filters
/// serve many calls, [`PackedFilters`] are quicker still.
pub fn conv(
    x: &View,
    filters: &View,
    windows: &[Window],
    groups: usize,
    epilogue: &Epilogue,
    out: &mut [u8],
    threads: Threads,
) {
    PackedFilters::new(filters, &x.shape()[2..], windows, groups, threads)
        .convolve(x, filters, windows, epilogue, out, threads);
}

/// The filters of many convolutions, laid out for them once.
///
/// `f16` and `bf16` may be stored as `f32`.
#[derive(Clone, Debug)]
pub struct PackedFilters {
    ty: Type,
    layout: Layout,
    groups: usize,
    choice: Choice,
    method: Method,
}

/// The method that the shapes call for. The values may yet rule Winograd's out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Choice {
    Direct,
    Winograd,
    Depthwise,
    ChannelsFirst,
}

impl Choice {
    fn of(ty: Type, filters: &Layout, groups: usize, geometry: &Geometry) -> Self {
        let (count, channels) = (filters.shape()[0] / groups, filters.shape()[1]);
        let is_float = ty.wide() == Type::F32 && !filters.is_empty();
        if is_float && [count, channels] == [1, 1] && groups >= MIN_FILTERS_ACROSS {
            Self::Depthwise
        } else if !is_float || count < MIN_FILTERS_ACROSS || !direct_packed::suits(geometry) {
            Self::ChannelsFirst
        } else if groups == 1 && winograd::suits(geometry, channels, count) {
            Self::Winograd
        } else {
            Self::Direct
        }
    }
}

/// A way to convolve, with the filters as it wants them.
#[derive(Clone, Debug)]
enum Method {
    Direct(Panels),
    Winograd(winograd::Filters),
    Depthwise(Buffer),
    /// For what suits none of the others. The filters are just dense.
    ChannelsFirst(Buffer),
}

impl PackedFilters {
    /// Packs `[o, c / groups, kernel..]`, for these windows over images of this size.
    pub fn new(
        filters: &View,
        spatial: &[usize],
        windows: &[Window],
        groups: usize,
        threads: Threads,
    ) -> Self {
        let (ty, shape) = (filters.ty(), filters.shape());
        assert!(shape[0].is_multiple_of(groups), "the groups must share the filters evenly");
        let (layout, count) = (Layout::dense(shape), shape[0] / groups);
        let choice = Choice::of(ty, &layout, groups, &Geometry::new(spatial, windows));
        let method = match choice {
            Choice::Depthwise => {
                let weights = dense::<f32>(filters, threads);
                let rows = view_of(&weights, &[groups, weights.len() / groups]);
                let columns = rows.with_layout(rows.layout().transpose(0, 1));
                Method::Depthwise(collect(&columns, threads))
            }
            Choice::Direct | Choice::Winograd => {
                let weights = dense::<f32>(filters, threads);
                let transformed = (choice == Choice::Winograd)
                    .then(|| winograd::Filters::new(&weights, shape[1], threads));
                match transformed.flatten() {
                    Some(transformed) => Method::Winograd(transformed),
                    None => Method::Direct(panels(&weights, groups, count, threads)),
                }
            }
            Choice::ChannelsFirst => Method::ChannelsFirst(collect(filters, threads)),
        };
        Self { ty, layout, groups, choice, method }
    }

    /// The memory that the packed weights take.
    pub fn bytes(&self) -> usize {
        match &self.method {
            Method::Direct(panels) => panels.bytes(),
            Method::Winograd(transformed) => transformed.bytes(),
            Method::Depthwise(elements) | Method::ChannelsFirst(elements) => elements.len(),
        }
    }

    /// Whether packing the same filters for these windows and images would give just this.
    pub fn serves(&self, spatial: &[usize], windows: &[Window]) -> bool {
        let geometry = Geometry::new(spatial, windows);
        self.choice == Choice::of(self.ty, &self.layout, self.groups, &geometry)
    }

    /// As [`conv`], for the `filters` that were packed, and for windows and images that this
    /// [`serves`](Self::serves). Where packing rounds, a sum that it would spoil is taken from
    /// `filters`.
    pub fn convolve(
        &self,
        x: &View,
        filters: &View,
        windows: &[Window],
        epilogue: &Epilogue,
        out: &mut [u8],
        threads: Threads,
    ) {
        let (ty, shape) = (x.ty(), self.layout.shape());
        assert!(filters.ty() == self.ty && filters.shape() == shape, "{filters:?} were not packed");
        let sizes = &Sizes::new(x, (self.ty, shape), windows, self.groups, ty, out);
        if out.is_empty() {
            return;
        }
        let x = Widened::new(x, threads);
        let x = &x.view();
        let mut in_f32 = |method: &dyn Fn(&Finish<f32>, &mut [f32])| {
            write_as(ty, out, threads, |out| {
                method(&Finish::new(epilogue, ty, shape[0], out.len()), out);
            });
        };
        match &self.method {
            Method::Direct(panels) => in_f32(&|finish, out| {
                direct_packed::convolve(x, panels, sizes, finish, out, threads);
            }),
            Method::Depthwise(weights) => in_f32(&|finish, out| {
                depthwise::convolve(x, typed(weights), sizes, finish, out, threads);
            }),
            Method::Winograd(transformed) => in_f32(&|finish, out| {
                if transformed.convolve(x, filters, sizes, finish, out, threads).is_err() {
                    let panels = panels(&dense(filters, threads), 1, shape[0], threads);
                    direct_packed::convolve(x, &panels, sizes, finish, out, threads);
                }
            }),
            Method::ChannelsFirst(filters) => {
                let filters = View::new(self.ty, filters, self.layout);
                let filters = Widened::new(&filters, threads);
                with_number!(ty, T => write_as(ty, out, threads, |out: &mut [T]| {
                    by_channels_first(x, &filters.view(), windows, sizes, out, threads);
                    Finish::new(epilogue, ty, shape[0], out.len()).apply(out);
                }));
            }
        }
    }
}

/// Packs dense filters, of which each group has `count`.
fn panels(weights: &[f32], groups: usize, count: usize, threads: Threads) -> Panels {
    let rows = view_of(weights, &[groups, count, weights.len() / (groups * count)]);
    Panels::new(&rows.with_layout(rows.layout().transpose(1, 2)), threads)
}

/// Convolves operands of a wide type as a tile would, and then moves the channels last.
fn by_channels_first<T: Number>(
    x: &View,
    filters: &View,
    windows: &[Window],
    sizes: &Sizes,
    out: &mut [T],
    threads: Threads,
) {
    let mut sums = Scratch::<T>::new(out.len());
    if T::TYPE == Type::F32 {
        let sums = bytemuck::cast_slice_mut(&mut sums);
        with_filter_rows(filters, |rows| direct::with_few_filters(x, rows, sizes, sums, threads));
    } else {
        sums.fill(T::ZERO);
        add_unfolded(x, filters, windows, sizes, &mut sums, threads);
    }
    let sums = view_of(&sums, &[sizes.images, filters.shape()[0], sizes.outputs]);
    copy(&sums.with_layout(sums.layout().channels_last()), bytemuck::cast_slice_mut(out), threads);
}
