//! Convolution and pooling.

use crate::{Float, IntoDim, IntoPaddings, Numeric, PerAxis, SameType, Tensor};
use tilewright_ir::{Element, Sliding, Sums, Value, primitive::ReduceOp, rules};

/// One method for each number of spatial axes. The bounds come from the invocation, so that rustc's
/// errors quote that and not this.
macro_rules! for_spatial_axes {
    ([$($(#[$doc:meta])* $method:ident: $axes:literal,)*]
     fn $parameters:tt where E: $bound:tt, |$name:ident, $spatial:ident| $body:block) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method $parameters -> Self where E: $bound {
            let ($name, $spatial) = (stringify!($method), $axes);
            $body
        }
    )*};
}

impl<'g, E: Element> Tensor<'g, E> {
    for_spatial_axes! {
        [
            /// Cross-correlates `[batch, in, length]` with a weight of `[out, in, length]`.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[1.0, 2.0, 4.0, 8.0]]]);
            /// let weight = g.constant(&array![[[-1.0, 1.0]]]);
            /// let y = x.conv1d(weight, 1, 0);
            /// assert_eq!(y.eval().unwrap(), array![[[1.0, 2.0, 4.0]]].into_dyn());
            /// ```
            conv1d: 1,

            /// Cross-correlates `[batch, in, height, width]` with a weight of `[out, in, height, width]`.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[[1.0, 2.0], [3.0, 4.0]]]]);
            /// let weight = g.constant(&array![[[[10.0, 1.0]]]]);
            /// let y = x.conv2d(weight, 1, [(0, 0), (1, 0)]); // Pads on the left alone.
            /// assert_eq!(y.eval().unwrap(), array![[[[1.0, 12.0], [3.0, 34.0]]]].into_dyn());
            /// ```
            conv2d: 2,

            /// Cross-correlates `[batch, in, depth, height, width]` with a weight of `[out, in, depth, height, width]`.
            ///
            /// ```
            /// # use tilewright::prelude::*;
            /// # let g = Builder::new();
            /// let x = g.ones::<f32>([1, 2, 4, 4, 4]);
            /// let y = x.conv3d(g.ones::<f32>([5, 2, 3, 3, 3]), 1, 0).eval().unwrap();
            /// assert_eq!(y.shape(), [1, 5, 2, 2, 2]);
            /// assert_eq!(y[[0, 0, 1, 1, 1]], 2.0 * 27.0);
            /// ```
            conv3d: 3,
        ]
        fn(self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>)
        where E: Float, |name, spatial| {
            let weight = weight.into_value();
            self.slide(name, &[weight], Some(spatial), (stride, padding, 1), |x, sliding| {
                x.conv(weight, sliding, 1.into())
            })
        }
    }

    /// `self.conv2d(weight, stride, padding) + bias`, rounded once.
    #[track_caller]
    pub(crate) fn conv2d_with_bias(
        self,
        weight: Self,
        stride: impl PerAxis<'g>,
        padding: impl IntoPaddings<'g>,
        bias: Self,
    ) -> Self {
        let sums =
            self.slide("conv2d", &[weight.value], Some(2), (stride, padding, 1), |x, sliding| {
                x.conv_to(Sums::Wide, weight.value, sliding, 1.into())
            });
        Self::new(sums.value.add_bias(bias.value))
    }

    /// Convolution over one to three spatial axes, in full. The weight is
    /// `[out, in / groups, kernel..]`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[[1.0, 2.0, 4.0], [10.0, 20.0, 40.0]]]);
    /// let weight = g.constant(&array![[[1.0, 1.0]], [[-1.0, 1.0]]]);
    /// let y = x.conv(weight, 1, 0, 2, 2); // Dilated by 2, and each channel apart.
    /// assert_eq!(y.eval().unwrap(), array![[[5.0], [30.0]]].into_dyn());
    /// ```
    #[track_caller]
    pub fn conv(
        self,
        weight: impl SameType<'g, E>,
        stride: impl PerAxis<'g>,
        padding: impl IntoPaddings<'g>,
        dilation: impl PerAxis<'g>,
        groups: impl IntoDim<'g>,
    ) -> Self
    where
        E: Float,
    {
        let weight = weight.into_value();
        self.slide("conv", &[weight], None, (stride, padding, dilation), |x, sliding| {
            x.conv(weight, sliding, groups.into_dim())
        })
    }

    for_spatial_axes! {
        [
            /// The transpose of [`conv1d`](Self::conv1d), with a weight of `[in, out, length]`.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[1.0, 2.0]]]);
            /// let weight = g.constant(&array![[[1.0, 10.0]]]);
            /// let y = x.conv_transpose1d(weight, 2, 0);
            /// assert_eq!(y.eval().unwrap(), array![[[1.0, 10.0, 2.0, 20.0]]].into_dyn());
            /// ```
            conv_transpose1d: 1,

            /// The transpose of [`conv2d`](Self::conv2d), with a weight of `[in, out, height, width]`.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[[1.0, 2.0]]]]);
            /// let weight = g.constant(&array![[[[1.0], [10.0]]]]);
            /// let y = x.conv_transpose2d(weight, 1, 0);
            /// assert_eq!(y.eval().unwrap(), array![[[[1.0, 2.0], [10.0, 20.0]]]].into_dyn());
            /// ```
            conv_transpose2d: 2,

            /// The transpose of [`conv3d`](Self::conv3d), with a weight of `[in, out, depth, height, width]`.
            ///
            /// ```
            /// # use tilewright::prelude::*;
            /// # let g = Builder::new();
            /// let x = g.ones::<f32>([1, 3, 2, 2, 2]);
            /// let y = x.conv_transpose3d(g.ones::<f32>([3, 5, 2, 2, 2]), 2, 0).eval().unwrap();
            /// assert_eq!(y.shape(), [1, 5, 4, 4, 4]);
            /// assert_eq!(y[[0, 0, 1, 1, 1]], 3.0);
            /// ```
            conv_transpose3d: 3,
        ]
        fn(self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>)
        where E: Float, |name, spatial| {
            let weight = weight.into_value();
            self.slide(name, &[weight], Some(spatial), (stride, padding, 1), |x, sliding| {
                x.conv_transpose(weight, sliding, &0.per_axis(spatial), 1.into())
            })
        }
    }

    /// The transpose of [`conv`](Self::conv), with a weight of `[in, out / groups, kernel..]`.
    /// `padding` is cut from the result, and `output_padding` added at the end of each axis.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[[1.0, 2.0]]]);
    /// let weight = g.constant(&array![[[1.0, 10.0]]]);
    /// let y = x.conv_transpose(weight, 2, [(1, 0)], 1, 1, 1); // Cuts 1 in front, adds 1 behind.
    /// assert_eq!(y.eval().unwrap(), array![[[10.0, 2.0, 20.0, 0.0]]].into_dyn());
    /// ```
    #[track_caller]
    pub fn conv_transpose(
        self,
        weight: impl SameType<'g, E>,
        stride: impl PerAxis<'g>,
        padding: impl IntoPaddings<'g>,
        output_padding: impl PerAxis<'g>,
        dilation: impl PerAxis<'g>,
        groups: impl IntoDim<'g>,
    ) -> Self
    where
        E: Float,
    {
        let weight = weight.into_value();
        self.slide("conv_transpose", &[weight], None, (stride, padding, dilation), |x, sliding| {
            x.conv_transpose(
                weight,
                sliding,
                &output_padding.per_axis(x.rank() - 2),
                groups.into_dim(),
            )
        })
    }

    for_spatial_axes! {
        [
            /// The largest element of each window of `[batch, channels, length]`. Padding is ignored.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[-5, -1, -3, -4]]]);
            /// let y = x.max_pool1d(2, 2, 1);
            /// assert_eq!(y.eval().unwrap(), array![[[-5, -1, -4]]].into_dyn());
            /// ```
            max_pool1d: 1,

            /// The largest element of each window of `[batch, channels, height, width]`. Padding is ignored.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[[1, 2, 5, 6], [3, 4, 8, 7]]]]);
            /// let y = x.max_pool2d(2, 2, 0);
            /// assert_eq!(y.eval().unwrap(), array![[[[4, 8]]]].into_dyn());
            /// ```
            max_pool2d: 2,

            /// The largest element of each window of `[batch, channels, depth, height, width]`. Padding is ignored.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.arange(8).reshape([1, 1, 2, 2, 2]);
            /// let y = x.max_pool3d([2, 2, 1], 1, 0);
            /// assert_eq!(y.eval().unwrap(), array![[[[[6, 7]]]]].into_dyn());
            /// ```
            max_pool3d: 3,
        ]
        fn(self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>)
        where E: Numeric, |name, spatial| {
            self.slide(name, &[], Some(spatial), (stride, padding, 1), |x, sliding| {
                x.pool(ReduceOp::Max, &size.per_axis(spatial), sliding)
            })
        }
    }

    for_spatial_axes! {
        [
            /// The mean of each window of `[batch, channels, length]`. Padding counts as zeros.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[1.0, 2.0, 4.0, 8.0]]]);
            /// let y = x.avg_pool1d(2, 2, 1);
            /// assert_eq!(y.eval().unwrap(), array![[[0.5, 3.0, 4.0]]].into_dyn());
            /// ```
            avg_pool1d: 1,

            /// The mean of each window of `[batch, channels, height, width]`. Padding counts as zeros.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.constant(&array![[[[1.0, 2.0], [3.0, 4.0]]]]);
            /// let y = x.avg_pool2d([2, 1], 1, 0);
            /// assert_eq!(y.eval().unwrap(), array![[[[2.0, 3.0]]]].into_dyn());
            /// ```
            avg_pool2d: 2,

            /// The mean of each window of `[batch, channels, depth, height, width]`. Padding counts as zeros.
            ///
            /// ```
            /// # use tilewright::{ndarray::array, prelude::*};
            /// # let g = Builder::new();
            /// let x = g.arange(8).cast::<f32>().reshape([1, 1, 2, 2, 2]);
            /// let y = x.avg_pool3d([2, 2, 1], 1, 0);
            /// assert_eq!(y.eval().unwrap(), array![[[[[3.0, 4.0]]]]].into_dyn());
            /// ```
            avg_pool3d: 3,
        ]
        fn(self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>)
        where E: Float, |name, spatial| {
            self.slide(name, &[], Some(spatial), (stride, padding, 1), |x, sliding| {
                x.avg_pool(&size.per_axis(spatial), sliding)
            })
        }
    }

    /// An operator with a window, over `spatial` axes or else over all after the channels.
    #[track_caller]
    fn slide(
        self,
        name: &'static str,
        others: &[Value<'g>],
        spatial: Option<usize>,
        (stride, padding, dilation): (impl PerAxis<'g>, impl IntoPaddings<'g>, impl PerAxis<'g>),
        build: impl FnOnce(Value<'g>, &Sliding<'g>) -> Value<'g>,
    ) -> Self {
        self.operator(name, others, |x| {
            let axes = rules::spatial_axes(&x.shape(), spatial)?;
            let (stride, dilation) = (stride.per_axis(axes), dilation.per_axis(axes));
            Ok(build(x, &Sliding { stride, padding: padding.into_paddings(axes), dilation }))
        })
    }
}
