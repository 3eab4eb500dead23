//! Reading between the elements of an axis.

use super::select::Border;
use crate::{DType, Dim, Value, infer::shape_from, rules};

/// A share too small to change even an `f64`.
const VANISHING: f64 = f64::EPSILON / 256.0;

/// How the elements near a place make its value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest one, and the later of two.
    Nearest,
    /// A straight line between two.
    Linear,
    /// Keys' cubic through four, with this coefficient. PyTorch uses -0.75, and Pillow -0.5.
    Cubic(f64),
}

/// An [`Interpolation`], and how it treats shrinking and the ends of an axis.
#[derive(Clone, Copy, Debug)]
pub struct Filter<'g> {
    /// The weights.
    pub interpolation: Interpolation,
    /// An `f64` constant of rank 0, at least 1, by which the weights widen against aliasing.
    pub spread: Option<Value<'g>>,
    /// Whether positions beyond the ends count for nothing, instead of repeating the edge.
    pub excludes_outside: bool,
}

impl Interpolation {
    /// The distance beyond which elements have no weight.
    pub fn radius(self) -> i64 {
        if matches!(self, Self::Cubic(_)) { 2 } else { 1 }
    }

    /// The weight of elements that lie `offset` after a place.
    pub fn weights(self, offset: Value) -> Value {
        let (x, number) = (offset.abs(), |value| offset.scalar_like(value));
        match self {
            Self::Nearest => {
                (offset.gt(number(-0.5)) & offset.le(number(0.5))).cast(offset.dtype())
            }
            Self::Linear => (number(1.0) - x).relu(),
            Self::Cubic(a) => {
                let near = (x * number(a + 2.0) - number(a + 3.0)) * x * x + number(1.0);
                let far = (((x - number(5.0)) * x + number(8.0)) * x - number(4.0)) * number(a);
                x.le(number(1.0)).select(near, x.lt(number(2.0)).select(far, number(0.0)))
            }
        }
    }
}

impl<'g> Value<'g> {
    /// Replaces an axis of floats by its values at `places`, a vector of fractional positions.
    #[track_caller]
    pub fn interpolate(self, axis: i64, places: Self, filter: Filter<'g>) -> Self {
        let builder = self.builder();
        self.operator("interpolate", &[places], || {
            let (x, axis) = (self.widened()?, self.axis(axis)? as i64);
            let (len, mut radius) = (self.dim(axis), Dim::fixed(filter.interpolation.radius()));
            if let Some(spread) = filter.spread {
                radius =
                    (spread * builder.size(radius, DType::F64)).ceil().cast(DType::I64).element(0);
            }
            let taps = builder.arange(radius * 2) - builder.size(radius - 1, DType::I64);
            let taps = taps.expand_dims(1) + places.floor().cast(DType::I64);
            let inside = taps.brought_within(len, Border::Edge);
            let offsets = taps.cast(places.dtype()) - places;
            let mut weights =
                filter.interpolation.weights(filter.spread.map_or(offsets, |by| offsets / by));
            if filter.excludes_outside {
                weights = inside.eq(taps).select(weights, weights.scalar_like(0.0));
            }
            // An infinity times a weight of zero would be NaN. So such a tap repeats the nearest
            // element instead, with a weight that vanishes in the sum.
            let has_weight = weights.ne(weights.scalar_like(0.0));
            let nearest = places.round().cast(DType::I64).brought_within(len, Border::Edge);
            let weights = weights / weights.sum(&[0], true);
            let weights = has_weight.select(weights, weights.scalar_like(VANISHING));
            let mut shape = weights.dims();
            shape.resize(self.rank() + 1 - axis as usize, Dim::fixed(1));
            let terms = x.gather(has_weight.select(inside, nearest), axis)
                * weights.cast(x.dtype()).reshape(&shape);
            Ok(terms.sum(&[axis], false).cast(self.dtype()))
        })
    }

    /// Gives the last axes these lengths. Each element stands for the centre of its cell.
    #[track_caller]
    pub fn resize(self, sizes: &[Dim<'g>], interpolation: Interpolation) -> Self {
        let builder = self.builder();
        self.operator("resize", &[], || {
            let x = self.obeying(&[], sizes, |judge, shapes, sizes| {
                rules::resize(judge, shapes[0], &shape_from(sizes)?)
            })?;
            let first = self.rank() - sizes.len();
            let x = if interpolation == Interpolation::Nearest { x } else { x.widened()? };
            let resized = (first as i64..).zip(sizes).fold(x, |x, (axis, &size)| {
                let (old, new) =
                    (builder.size(self.dim(axis), DType::F64), builder.size(size, DType::F64));
                let half = old.scalar_like(0.5);
                let centres = (builder.arange(size).cast(DType::F64) + half) * old / new;
                if interpolation == Interpolation::Nearest {
                    return x.gather(centres.cast(DType::I64), axis);
                }
                x.interpolate(
                    axis,
                    centres - half,
                    Filter { interpolation, spread: None, excludes_outside: false },
                )
            });
            Ok(resized.cast(self.dtype()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Builder;

    #[test]
    fn resizes_as_pytorch_does() {
        let cases = [
            (Interpolation::Nearest, [0.0, 0.0, 1.0, 1.0]),
            (Interpolation::Linear, [0.0, 0.25, 0.75, 1.0]),
            (Interpolation::Cubic(-0.75), [-0.10546875, 0.2265625, 0.7734375, 1.10546875]),
        ];
        for (interpolation, expected) in cases {
            let builder = Builder::new();
            let y =
                builder.constant(ndarray::array![[0.0, 1.0]]).resize(&[4.into()], interpolation);
            assert_eq!(y.as_constant().unwrap().to_vec::<f64>().unwrap(), expected);
        }
    }
}
