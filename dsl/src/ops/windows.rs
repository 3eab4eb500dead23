//! Convolution and pooling.

use crate::{
    Float, IntoDim, IntoPaddings, Numeric, PerAxis, SameType, Tensor,
    replay::{MethodCall, Replay, Step, Value, rule, tensor},
    typed::{
        arguments::{Paddings, SizePerAxis, each_size, sides},
        shape::Shape,
        size::Size,
        windows::{Conv, ConvTranspose, Images, Kernel, check_conv, check_plain, check_pool},
    },
};
use tilewright_ir::{Element, Failure, Sliding, Sums, attempt, primitive::ReduceOp, rules};

const ZERO: &Value = &Value::integer(0);
const ONE: &Value = &Value::integer(1);

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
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
        pub fn conv1d(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| x.conv(weight, &sliding(x, Some(1), stride, padding, 1)?, 1.into());
            replay: |replay, call| {
                conv(replay, call, Some(1), [weight, stride, padding, ONE, ONE], None)
            };
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, W: Size, K: SameType<'g, E>, Stride: SizePerAxis, P: Paddings]
                (self, weight: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, W)>
                where [S: Conv<K::Shape, 1, Batch = N, Channels = C>, K::Shape: Kernel]
            => {
                const { check_plain::<E, S, K::Shape, Stride, P, (N, C, W)>(NAME, false) };
                self.convolved::<Stride, P, _>(NAME, weight, Tensor::<E>::conv1d)
            }
        }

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
        pub fn conv2d(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| x.conv(weight, &sliding(x, Some(2), stride, padding, 1)?, 1.into());
            replay: |replay, call| {
                conv(replay, call, Some(2), [weight, stride, padding, ONE, ONE], None)
            };
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, H: Size, W: Size, K: SameType<'g, E>, Stride: SizePerAxis,
                    P: Paddings]
                (self, weight: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, H, W)>
                where [S: Conv<K::Shape, 2, Batch = N, Channels = C>, K::Shape: Kernel]
            => {
                const { check_plain::<E, S, K::Shape, Stride, P, (N, C, H, W)>(NAME, false) };
                self.convolved::<Stride, P, _>(NAME, weight, Tensor::<E>::conv2d)
            }
        }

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
        pub fn conv3d(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| x.conv(weight, &sliding(x, Some(3), stride, padding, 1)?, 1.into());
            replay: |replay, call| {
                conv(replay, call, Some(3), [weight, stride, padding, ONE, ONE], None)
            };
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, D: Size, H: Size, W: Size, K: SameType<'g, E>,
                    Stride: SizePerAxis, P: Paddings]
                (self, weight: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, D, H, W)>
                where [S: Conv<K::Shape, 3, Batch = N, Channels = C>, K::Shape: Kernel]
            => {
                const { check_plain::<E, S, K::Shape, Stride, P, (N, C, D, H, W)>(NAME, false) };
                self.convolved::<Stride, P, _>(NAME, weight, Tensor::<E>::conv3d)
            }
        }

        /// `conv1d` or `conv2d`, as the rank says, plus `bias`, rounded once.
        pub(crate) fn conv_with_bias(
            self, weight: Self, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>,
            bias: Self,
        ) -> Self {
            method: {
                let name = if weight.value.rank() == 3 { "conv1d" } else { "conv2d" };
                let sums = self.operator::<E>(name, &[weight.value], |x| {
                    let sliding = sliding(x, None, stride, padding, 1)?;
                    Ok(x.conv_to(Sums::Wide, weight.value, &sliding, 1.into()))
                });
                Self::new(sums.value.add_bias(bias.value))
            }
            replay: |replay, call| {
                conv(replay, call, None, [weight, stride, padding, ONE, ONE], None)
            };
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
        pub fn conv(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>, dilation: impl PerAxis<'g>, groups: impl IntoDim<'g>,
        ) -> Self where E: Float {
            build: |x| x.conv(weight, &sliding(x, None, stride, padding, dilation)?, groups);
            replay: |replay, call| {
                conv(replay, call, None, [weight, stride, padding, dilation, groups], None)
            };
            /// `cargo build` checks the channels, and that the result has the shape `T`.
            typed: [T: Shape, K, Stride: SizePerAxis, P: Paddings, D: SizePerAxis, G: Size]
                (self, weight: K, _stride: Stride, _padding: P, _dilation: D, _groups: G)
                -> Tensor<'g, E, T> where [K: SameType<'g, E, Shape: Shape>]
            => {
                const { check_conv::<E, S, K::Shape, Stride, P, D, G, T>(NAME, None) };
                let (g, axes) = (self.builder(), S::SIZES.len() - 2);
                let weight = Tensor::<E>::new(weight.into_value());
                self.stated(NAME, &[weight.value], |x| {
                    let (stride, dilation) = (each_size::<Stride>(g, axes), each_size::<D>(g, axes));
                    x.conv(weight, stride, sides::<P>(g, axes), dilation, g.size::<G>())
                })
            }
        }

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
        pub fn conv_transpose1d(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let sliding = sliding(x, Some(1), stride, padding, 1)?;
                x.conv_transpose(weight, &sliding, &0.per_axis(1), 1.into())
            };
            replay: |replay, call| {
                conv(replay, call, Some(1), [weight, stride, padding, ONE, ONE], Some(ZERO))
            };
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, W: Size, K: SameType<'g, E>, Stride: SizePerAxis, P: Paddings]
                (self, weight: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, W)>
                where [S: ConvTranspose<K::Shape, 1, Batch = N, Channels = C>, K::Shape: Kernel]
            => {
                const { check_plain::<E, S, K::Shape, Stride, P, (N, C, W)>(NAME, true) };
                self.convolved::<Stride, P, _>(NAME, weight, Tensor::<E>::conv_transpose1d)
            }
        }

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
        pub fn conv_transpose2d(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let sliding = sliding(x, Some(2), stride, padding, 1)?;
                x.conv_transpose(weight, &sliding, &0.per_axis(2), 1.into())
            };
            replay: |replay, call| {
                conv(replay, call, Some(2), [weight, stride, padding, ONE, ONE], Some(ZERO))
            };
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, H: Size, W: Size, K: SameType<'g, E>, Stride: SizePerAxis,
                    P: Paddings]
                (self, weight: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, H, W)>
                where [S: ConvTranspose<K::Shape, 2, Batch = N, Channels = C>, K::Shape: Kernel]
            => {
                const { check_plain::<E, S, K::Shape, Stride, P, (N, C, H, W)>(NAME, true) };
                self.convolved::<Stride, P, _>(NAME, weight, Tensor::<E>::conv_transpose2d)
            }
        }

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
        pub fn conv_transpose3d(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let sliding = sliding(x, Some(3), stride, padding, 1)?;
                x.conv_transpose(weight, &sliding, &0.per_axis(3), 1.into())
            };
            replay: |replay, call| {
                conv(replay, call, Some(3), [weight, stride, padding, ONE, ONE], Some(ZERO))
            };
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, D: Size, H: Size, W: Size, K: SameType<'g, E>,
                    Stride: SizePerAxis, P: Paddings]
                (self, weight: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, D, H, W)>
                where [S: ConvTranspose<K::Shape, 3, Batch = N, Channels = C>, K::Shape: Kernel]
            => {
                const { check_plain::<E, S, K::Shape, Stride, P, (N, C, D, H, W)>(NAME, true) };
                self.convolved::<Stride, P, _>(NAME, weight, Tensor::<E>::conv_transpose3d)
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
        pub fn conv_transpose(
            self, weight: impl SameType<'g, E>, stride: impl PerAxis<'g>,
            padding: impl IntoPaddings<'g>, output_padding: impl PerAxis<'g>,
            dilation: impl PerAxis<'g>, groups: impl IntoDim<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let sliding = sliding(x, None, stride, padding, dilation)?;
                x.conv_transpose(weight, &sliding, &output_padding.per_axis(x.rank() - 2), groups)
            };
            replay: |replay, call| {
                let arguments = [weight, stride, padding, dilation, groups];
                conv(replay, call, None, arguments, Some(output_padding))
            };
            /// `cargo build` checks the channels, and that the result has the shape `T`.
            typed: [T: Shape, K, Stride: SizePerAxis, P: Paddings, Extra: SizePerAxis,
                    D: SizePerAxis, G: Size]
                (self, weight: K, _stride: Stride, _padding: P, _output_padding: Extra,
                 _dilation: D, _groups: G) -> Tensor<'g, E, T>
                where [K: SameType<'g, E, Shape: Shape>]
            => {
                const { check_conv::<E, S, K::Shape, Stride, P, D, G, T>(NAME, Some(Extra::EACH)) };
                let (g, axes) = (self.builder(), S::SIZES.len() - 2);
                let weight = Tensor::<E>::new(weight.into_value());
                self.stated(NAME, &[weight.value], |x| {
                    let (stride, dilation) = (each_size::<Stride>(g, axes), each_size::<D>(g, axes));
                    let (padding, extra) = (sides::<P>(g, axes), each_size::<Extra>(g, axes));
                    x.conv_transpose(weight, stride, padding, extra, dilation, g.size::<G>())
                })
            }
        }

        /// The largest element of each window of `[batch, channels, length]`. Padding is ignored.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[[-5, -1, -3, -4]]]);
        /// let y = x.max_pool1d(2, 2, 1);
        /// assert_eq!(y.eval().unwrap(), array![[[-5, -1, -4]]].into_dyn());
        /// ```
        pub fn max_pool1d(
            self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>,
        ) -> Self where E: Numeric {
            build: |x| {
                let sliding = sliding(x, Some(1), stride, padding, 1)?;
                x.pool(ReduceOp::Max, &size.per_axis(1), &sliding)
            };
            replay: |replay, call| pool(replay, call, 1, [size, stride, padding]);
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, W: Size, K: SizePerAxis, Stride: SizePerAxis, P: Paddings]
                (self, _size: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, W)>
                where [S: Images<1, Batch = N, Channels = C>]
            => {
                const { check_pool::<E, S, K, Stride, P, (N, C, W)>(NAME) };
                self.pooled::<K, Stride, P, _>(NAME, Tensor::<E>::max_pool1d)
            }
        }

        /// The largest element of each window of `[batch, channels, height, width]`. Padding is ignored.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[[[1, 2, 5, 6], [3, 4, 8, 7]]]]);
        /// let y = x.max_pool2d(2, 2, 0);
        /// assert_eq!(y.eval().unwrap(), array![[[[4, 8]]]].into_dyn());
        /// ```
        pub fn max_pool2d(
            self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>,
        ) -> Self where E: Numeric {
            build: |x| {
                let sliding = sliding(x, Some(2), stride, padding, 1)?;
                x.pool(ReduceOp::Max, &size.per_axis(2), &sliding)
            };
            replay: |replay, call| pool(replay, call, 2, [size, stride, padding]);
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, H: Size, W: Size, K: SizePerAxis, Stride: SizePerAxis,
                    P: Paddings]
                (self, _size: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, H, W)>
                where [S: Images<2, Batch = N, Channels = C>]
            => {
                const { check_pool::<E, S, K, Stride, P, (N, C, H, W)>(NAME) };
                self.pooled::<K, Stride, P, _>(NAME, Tensor::<E>::max_pool2d)
            }
        }

        /// The largest element of each window of `[batch, channels, depth, height, width]`. Padding is ignored.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.arange(8).reshape([1, 1, 2, 2, 2]);
        /// let y = x.max_pool3d([2, 2, 1], 1, 0);
        /// assert_eq!(y.eval().unwrap(), array![[[[[6, 7]]]]].into_dyn());
        /// ```
        pub fn max_pool3d(
            self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>,
        ) -> Self where E: Numeric {
            build: |x| {
                let sliding = sliding(x, Some(3), stride, padding, 1)?;
                x.pool(ReduceOp::Max, &size.per_axis(3), &sliding)
            };
            replay: |replay, call| pool(replay, call, 3, [size, stride, padding]);
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, D: Size, H: Size, W: Size, K: SizePerAxis,
                    Stride: SizePerAxis, P: Paddings]
                (self, _size: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, D, H, W)>
                where [S: Images<3, Batch = N, Channels = C>]
            => {
                const { check_pool::<E, S, K, Stride, P, (N, C, D, H, W)>(NAME) };
                self.pooled::<K, Stride, P, _>(NAME, Tensor::<E>::max_pool3d)
            }
        }

        /// The mean of each window of `[batch, channels, length]`. Padding counts as zeros.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[[1.0, 2.0, 4.0, 8.0]]]);
        /// let y = x.avg_pool1d(2, 2, 1);
        /// assert_eq!(y.eval().unwrap(), array![[[0.5, 3.0, 4.0]]].into_dyn());
        /// ```
        pub fn avg_pool1d(
            self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let sliding = sliding(x, Some(1), stride, padding, 1)?;
                x.avg_pool(&size.per_axis(1), &sliding)
            };
            replay: |replay, call| pool(replay, call, 1, [size, stride, padding]);
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, W: Size, K: SizePerAxis, Stride: SizePerAxis, P: Paddings]
                (self, _size: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, W)>
                where [S: Images<1, Batch = N, Channels = C>]
            => {
                const { check_pool::<E, S, K, Stride, P, (N, C, W)>(NAME) };
                self.pooled::<K, Stride, P, _>(NAME, Tensor::<E>::avg_pool1d)
            }
        }

        /// The mean of each window of `[batch, channels, height, width]`. Padding counts as zeros.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[[[1.0, 2.0], [3.0, 4.0]]]]);
        /// let y = x.avg_pool2d([2, 1], 1, 0);
        /// assert_eq!(y.eval().unwrap(), array![[[[2.0, 3.0]]]].into_dyn());
        /// ```
        pub fn avg_pool2d(
            self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let sliding = sliding(x, Some(2), stride, padding, 1)?;
                x.avg_pool(&size.per_axis(2), &sliding)
            };
            replay: |replay, call| pool(replay, call, 2, [size, stride, padding]);
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, H: Size, W: Size, K: SizePerAxis, Stride: SizePerAxis,
                    P: Paddings]
                (self, _size: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, H, W)>
                where [S: Images<2, Batch = N, Channels = C>]
            => {
                const { check_pool::<E, S, K, Stride, P, (N, C, H, W)>(NAME) };
                self.pooled::<K, Stride, P, _>(NAME, Tensor::<E>::avg_pool2d)
            }
        }

        /// The mean of each window of `[batch, channels, depth, height, width]`. Padding counts as zeros.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.arange(8).cast::<f32>().reshape([1, 1, 2, 2, 2]);
        /// let y = x.avg_pool3d([2, 2, 1], 1, 0);
        /// assert_eq!(y.eval().unwrap(), array![[[[[3.0, 4.0]]]]].into_dyn());
        /// ```
        pub fn avg_pool3d(
            self, size: impl PerAxis<'g>, stride: impl PerAxis<'g>, padding: impl IntoPaddings<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let sliding = sliding(x, Some(3), stride, padding, 1)?;
                x.avg_pool(&size.per_axis(3), &sliding)
            };
            replay: |replay, call| pool(replay, call, 3, [size, stride, padding]);
            /// `cargo build` checks the spatial sizes of the result.
            typed: [N: Size, C: Size, D: Size, H: Size, W: Size, K: SizePerAxis,
                    Stride: SizePerAxis, P: Paddings]
                (self, _size: K, _stride: Stride, _padding: P) -> Tensor<'g, E, (N, C, D, H, W)>
                where [S: Images<3, Batch = N, Channels = C>]
            => {
                const { check_pool::<E, S, K, Stride, P, (N, C, D, H, W)>(NAME) };
                self.pooled::<K, Stride, P, _>(NAME, Tensor::<E>::avg_pool3d)
            }
        }
    }
}

/// How a window moves over `spatial` axes, or else over all after the channels.
fn sliding<'g>(
    x: tilewright_ir::Value<'g>,
    spatial: Option<usize>,
    stride: impl PerAxis<'g>,
    padding: impl IntoPaddings<'g>,
    dilation: impl PerAxis<'g>,
) -> Result<Sliding<'g>, Failure> {
    let axes = rules::spatial_axes(&x.shape(), spatial)?;
    let (stride, dilation) = (stride.per_axis(axes), dilation.per_axis(axes));
    Ok(Sliding { stride, padding: padding.into_paddings(axes), dilation })
}

/// Replays a convolution, which is transposed if it has an output padding.
const fn conv(
    replay: &mut Replay,
    &MethodCall { element, shape: x, .. }: &MethodCall,
    spatial: Option<usize>,
    [weight, stride, padding, dilation, groups]: [&Value; 5],
    output_padding: Option<&Value>,
) -> Step {
    let (spatial, weight) = (rule!(rules::spatial_axes(x, spatial)), attempt!(tensor(weight)));
    rule!(rules::kernel_rank(x, weight));
    let sizes = weight.as_slice().split_at(2).1;
    let windows = attempt!(replay.windows(sizes, spatial, [stride, padding, dilation]));
    let (windows, groups) = (windows.split_at(spatial).0, &groups.as_poly());
    let ruling = if let Some(extra) = output_padding {
        let extra = attempt!(replay.dims(extra, spatial));
        rule!(rules::one_per_spatial_axis(extra.rank, spatial));
        rules::conv_transpose(&mut replay.judge, [x, weight], windows, extra.as_slice(), groups)
    } else {
        rules::conv(&mut replay.judge, [x, weight], windows, groups)
    };
    Ok(Value::Tensor(element, rule!(ruling)))
}

const fn pool(
    replay: &mut Replay,
    &MethodCall { element, shape: x, .. }: &MethodCall,
    spatial: usize,
    [size, stride, padding]: [&Value; 3],
) -> Step {
    rule!(rules::spatial_axes(x, Some(spatial)));
    let sizes = attempt!(replay.dims(size, spatial));
    let windows = attempt!(replay.windows(sizes.as_slice(), spatial, [stride, padding, ONE]));
    let shape = rule!(rules::pool(&mut replay.judge, x, windows.split_at(spatial).0));
    Ok(Value::Tensor(element, shape))
}
