//! Pooling.

use crate::buffer::{Scratch, typed_mut};
use crate::dense::{Widened, channels_last, write_as};
use crate::number::{Number, with_number};
use crate::ops::{ReduceOp, Type};
use crate::reduce::{combine_into, reduce};
use crate::simd::{Lanes, with_lanes};
use crate::size::volume;
use crate::slide::Slide;
use crate::stencil::{Fold, Stencil};
use crate::threads::Threads;
use crate::view::{View, check_output};
use crate::window::{Geometry, Window};

/// About how many elements are spread at a time, so that they stay in the cache.
const BATCH: usize = 4096;

/// Combines each window of `[n, c, spatial..]`, which has one to three spatial axes.
/// Padding counts as the identity of `op`.
pub fn pool(op: ReduceOp, x: &View, windows: &[Window], out: &mut [u8], threads: Threads) {
    let (ty, spatial) = (x.ty(), &x.shape()[2..]);
    let geometry = Geometry::new(spatial, windows);
    check_output(out, ty, volume([x.shape()[0], x.shape()[1], geometry.outputs()]));
    if out.is_empty() {
        return;
    }
    let covers_all = |(window, &len): (&Window, _)| {
        window.size == len && window.dilation == 1 && window.before == 0
    };
    if geometry.outputs() == 1 && windows.iter().zip(spatial).all(covers_all) {
        return reduce(op, x, &[2, 3, 4][..windows.len()], ty, out, threads);
    }
    let x = Widened::new(x, threads);
    with_number!(ty, T => write_as(ty, out, threads, |out| {
        pool_as(op, T::identity(op, ty), &x.view(), &geometry, out, threads);
    }));
}

/// As [`pool`], for `f32` alone, and giving `[n, output.., c]`. It is for images whose channels are
/// stored last, and are enough to fill a vector.
pub fn pool_channels_last(
    op: ReduceOp,
    x: &View,
    windows: &[Window],
    out: &mut [u8],
    threads: Threads,
) {
    assert_eq!(x.ty(), Type::F32);
    let (geometry, channels) = (Geometry::new(&x.shape()[2..], windows), x.shape()[1]);
    check_output(out, Type::F32, volume([x.shape()[0], channels, geometry.outputs()]));
    if out.is_empty() {
        return;
    }
    let (x, out) = (channels_last(x, threads), typed_mut::<f32>(out));
    let stencil = Stencil::new(&x, channels, &geometry);
    let taps = geometry.taps();
    threads.rows(out, channels, out.len().saturating_mul(taps) / 4, &|first, out| {
        with_lanes!(V => stencil.run::<V>(&op, first, out));
    });
}

impl<V: Lanes> Fold<V> for ReduceOp {
    #[inline(always)]
    fn start(&self) -> f32 {
        f32::identity(*self, Type::F32)
    }

    #[inline(always)]
    unsafe fn next(&self, total: V, x: V, _: usize, _: usize) -> V {
        match self {
            Self::Sum => total + x,
            Self::Prod => total * x,
            Self::Max => total.unless_nan(total.max(x)),
            Self::Min => total.unless_nan(total.min(x)),
        }
    }
}

fn pool_as<T: Number>(
    op: ReduceOp,
    identity: T,
    x: &View,
    geometry: &Geometry,
    out: &mut [T],
    threads: Threads,
) {
    let (channels, outputs) = (x.shape()[1], geometry.outputs());
    let (channel_len, places) = (geometry.channel_len(), geometry.places());
    let mut taps = Scratch::new(geometry.taps());
    geometry.list_taps(&mut taps);
    let compaction = geometry.compaction(size_of::<T>(), 1, places);
    let batch = BATCH.div_ceil(channel_len);
    threads.rows(out, outputs, out.len().saturating_mul(taps.len()), &|mut next, mut out| {
        let (mut spread, mut totals) =
            (Scratch::<T>::new(batch * channel_len), Scratch::<T>::new(places));
        let slide = (T::TYPE == Type::F32).then(|| Slide::new(geometry, &taps));
        while !out.is_empty() {
            let (image, first) = (next / channels, next % channels);
            let count = batch.min(channels - first).min(out.len() / outputs);
            let spread = &mut spread[..count * channel_len];
            geometry.spread(
                x,
                image,
                first..first + count,
                bytemuck::bytes_of(&identity),
                bytemuck::cast_slice_mut(spread),
            );
            let (now, later) = out.split_at_mut(count * outputs);
            for (index, out) in now.chunks_mut(outputs).enumerate() {
                let channel = &spread[index * channel_len..];
                if let Some(slide) = &slide {
                    slide.reduce(
                        op,
                        bytemuck::cast(identity),
                        bytemuck::cast_slice(channel),
                        bytemuck::cast_slice_mut(out),
                    );
                    continue;
                }
                totals.copy_from_slice(&channel[..places]);
                taps[1..]
                    .iter()
                    .for_each(|&tap| combine_into(op, &channel[tap as usize..], &mut totals));
                compaction.run(totals.bytes_mut(), 0, bytemuck::cast_slice_mut(out), 0);
            }
            (next, out) = (next + count, later);
        }
    });
}
