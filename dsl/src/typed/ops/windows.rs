//! Convolution and pooling.
//!
//! The caller states the spatial sizes of the result, usually in the type of a `let`.

use crate::{
    Float, Numeric, SameType, Tensor,
    typed::{
        arguments::{Entries, Paddings, SizePerAxis, each_size, sides},
        check::Check,
        shape::Shape,
        size::{Const, Formula, One, Size},
        tuples::Same,
    },
};
use tilewright_ir::{
    Element, each,
    primitive::Window,
    rules::{self, MAX_SPATIAL, Poly},
};

/// A batch, channels and `SPATIAL` more axes.
#[diagnostic::on_unimplemented(
    message = "expected batch, channels and {SPATIAL} spatial axes, found the shape `{Self}`",
    label = "the rank is wrong"
)]
pub trait Images<const SPATIAL: usize> {
    type Batch;
    type Channels;
}

macro_rules! images {
    ($($spatial:literal: $($size:ident)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<N, C, $($size),*> Images<$spatial> for (N, C, $($size),*) {
            type Batch = N;
            type Channels = C;
        }
    )*};
}

images!(1: W; 2: H W; 3: D H W;);

#[diagnostic::on_unimplemented(
    message = "conv{SPATIAL}d: channels or ranks differ: `{Self}` and the weight `{Weight}`",
    label = "expected `(Batch, In, ..)` and `(Out, In, ..)`, each with {SPATIAL} spatial axes"
)]
pub trait Conv<Weight, const SPATIAL: usize> {
    type Batch;
    type Channels;
}

#[diagnostic::do_not_recommend]
impl<S, Weight, N, In, Taken: Same<In>, Out, const SPATIAL: usize> Conv<Weight, SPATIAL> for S
where
    S: Images<SPATIAL, Batch = N, Channels = In>,
    Weight: Images<SPATIAL, Batch = Out, Channels = Taken>,
{
    type Batch = N;
    type Channels = Out;
}

#[diagnostic::on_unimplemented(
    message = "conv_transpose{SPATIAL}d: channels or ranks differ: `{Self}` and the weight `{Weight}`",
    label = "expected `(Batch, In, ..)` and `(In, Out, ..)`, each with {SPATIAL} spatial axes"
)]
pub trait ConvTranspose<Weight, const SPATIAL: usize> {
    type Batch;
    type Channels;
}

#[diagnostic::do_not_recommend]
impl<S, Weight, N, In, Taken: Same<In>, Out, const SPATIAL: usize> ConvTranspose<Weight, SPATIAL>
    for S
where
    S: Images<SPATIAL, Batch = N, Channels = In>,
    Weight: Images<SPATIAL, Batch = Taken, Channels = Out>,
{
    type Batch = N;
    type Channels = Out;
}

/// The shape of a weight. `Dyn` has one too, so that only [`Conv`] reports such a weight.
pub trait Kernel {
    const KERNEL: &'static [Formula];
}

impl<S: Shape> Kernel for S {
    const KERNEL: &'static [Formula] = S::SIZES;
}

impl Kernel for crate::Dyn {
    const KERNEL: &'static [Formula] = &[];
}

macro_rules! convolutions {
    (where E: $bound:tt, K: $weight:tt<'g, E $close:tt, Stride: $stride:tt, P: $padding:tt;
     $($(#[$doc:meta])* $name:ident [$($size:ident)*] where S: [$($relation:tt)*], $extra:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// `cargo build` checks the spatial sizes of the result.
        #[track_caller]
        pub fn $name<N: Size, C: Size, $($size: Size,)* K: $weight<'g, E $close, Stride: $stride, P: $padding>(
            self,
            weight: K,
            _stride: Stride,
            _padding: P,
        ) -> Tensor<'g, E, (N, C, $($size),*)>
        where
            S: $($relation)*,
            K::Shape: Kernel,
            E: $bound,
        {
            const {
                let sliding = Sliding::of::<Stride, P, One>();
                let stated = <(N, C, $($size),*)>::SIZES;
                check_conv::<E, S, One>(stringify!($name), K::Shape::KERNEL, &sliding, $extra, stated)
            };
            let (g, axes) = (self.builder(), S::SIZES.len() - 2);
            let weight = Tensor::<E>::new(weight.into_value());
            self.stated(stringify!($name), &[weight.value], |x| {
                x.$name(weight, each_size::<Stride>(g, axes), sides::<P>(g, axes))
            })
        }
    )*};
}

macro_rules! pools {
    (where K, Stride: $each:tt, P: $padding:tt;
     $($(#[$doc:meta])* $name:ident [$($size:ident)*] where E: $bound:tt, S: [$($images:tt)*];)*) => {$(
        $(#[$doc])*
        ///
        /// `cargo build` checks the spatial sizes of the result.
        #[track_caller]
        pub fn $name<N: Size, C: Size, $($size: Size,)* K: $each, Stride: $each, P: $padding>(
            self,
            _size: K,
            _stride: Stride,
            _padding: P,
        ) -> Tensor<'g, E, (N, C, $($size),*)>
        where
            S: $($images)*,
            E: $bound,
        {
            const {
                let stated = <(N, C, $($size),*)>::SIZES;
                check_pool::<E, S>(stringify!($name), K::EACH, &Sliding::of::<Stride, P, One>(), stated)
            };
            let (g, axes) = (self.builder(), S::SIZES.len() - 2);
            self.stated(stringify!($name), &[], |x| {
                x.$name(each_size::<K>(g, axes), each_size::<Stride>(g, axes), sides::<P>(g, axes))
            })
        }
    )*};
}

const NO_OUTPUT_PADDING: Option<Entries<Formula>> = Some(Const::<0>::EACH);

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    convolutions! {
        where E: Float, K: SameType<'g, E>, Stride: SizePerAxis, P: Paddings;
        /// Cross-correlates `(Batch, In, W)` with a weight of `(Out, In, W)`.
        conv1d [W] where S: [Conv<K::Shape, 1, Batch = N, Channels = C>], None;
        /// Cross-correlates `(Batch, In, H, W)` with a weight of `(Out, In, H, W)`.
        conv2d [H W] where S: [Conv<K::Shape, 2, Batch = N, Channels = C>], None;
        /// Cross-correlates `(Batch, In, D, H, W)` with a weight of `(Out, In, D, H, W)`.
        conv3d [D H W] where S: [Conv<K::Shape, 3, Batch = N, Channels = C>], None;
        /// The transpose of `conv1d`, with a weight of `(In, Out, W)`.
        conv_transpose1d [W] where S: [ConvTranspose<K::Shape, 1, Batch = N, Channels = C>], NO_OUTPUT_PADDING;
        /// The transpose of `conv2d`, with a weight of `(In, Out, H, W)`.
        conv_transpose2d [H W] where S: [ConvTranspose<K::Shape, 2, Batch = N, Channels = C>], NO_OUTPUT_PADDING;
        /// The transpose of `conv3d`, with a weight of `(In, Out, D, H, W)`.
        conv_transpose3d [D H W] where S: [ConvTranspose<K::Shape, 3, Batch = N, Channels = C>], NO_OUTPUT_PADDING;
    }

    pools! {
        where K, Stride: SizePerAxis, P: Paddings;
        /// The largest element of each window of `(Batch, Channels, W)`.
        max_pool1d [W] where E: Numeric, S: [Images<1, Batch = N, Channels = C>];
        /// The largest element of each window of `(Batch, Channels, H, W)`.
        max_pool2d [H W] where E: Numeric, S: [Images<2, Batch = N, Channels = C>];
        /// The largest element of each window of `(Batch, Channels, D, H, W)`.
        max_pool3d [D H W] where E: Numeric, S: [Images<3, Batch = N, Channels = C>];
        /// The mean of each window of `(Batch, Channels, W)`.
        avg_pool1d [W] where E: Float, S: [Images<1, Batch = N, Channels = C>];
        /// The mean of each window of `(Batch, Channels, H, W)`.
        avg_pool2d [H W] where E: Float, S: [Images<2, Batch = N, Channels = C>];
        /// The mean of each window of `(Batch, Channels, D, H, W)`.
        avg_pool3d [D H W] where E: Float, S: [Images<3, Batch = N, Channels = C>];
    }

    /// Convolution over one to three spatial axes, with a weight of `(Out, In / G, ..)`.
    ///
    /// `cargo build` checks the channels, and that the result has the shape `T`.
    #[track_caller]
    pub fn conv<T: Shape, K, Stride: SizePerAxis, P: Paddings, D: SizePerAxis, G: Size>(
        self,
        weight: K,
        _stride: Stride,
        _padding: P,
        _dilation: D,
        _groups: G,
    ) -> Tensor<'g, E, T>
    where
        K: SameType<'g, E, Shape: Shape>,
        E: Float,
    {
        const {
            let sliding = Sliding::of::<Stride, P, D>();
            check_conv::<E, S, G>("conv", K::Shape::SIZES, &sliding, None, T::SIZES)
        };
        let (g, weight, axes) =
            (self.builder(), Tensor::<E>::new(weight.into_value()), S::SIZES.len() - 2);
        self.stated("conv", &[weight.value], |x| {
            let (stride, dilation) = (each_size::<Stride>(g, axes), each_size::<D>(g, axes));
            x.conv(weight, stride, sides::<P>(g, axes), dilation, g.size::<G>())
        })
    }

    /// The transpose of `conv`, with a weight of `(In, Out / G, ..)`.
    ///
    /// `cargo build` checks the channels, and that the result has the shape `T`.
    #[track_caller]
    pub fn conv_transpose<T: Shape, K, Stride, P: Paddings, Extra, D, G: Size>(
        self,
        weight: K,
        _stride: Stride,
        _padding: P,
        _output_padding: Extra,
        _dilation: D,
        _groups: G,
    ) -> Tensor<'g, E, T>
    where
        K: SameType<'g, E, Shape: Shape>,
        Stride: SizePerAxis,
        Extra: SizePerAxis,
        D: SizePerAxis,
        E: Float,
    {
        const {
            let (sliding, extra) = (Sliding::of::<Stride, P, D>(), Some(Extra::EACH));
            check_conv::<E, S, G>("conv_transpose", K::Shape::SIZES, &sliding, extra, T::SIZES)
        };
        let (g, weight, axes) =
            (self.builder(), Tensor::<E>::new(weight.into_value()), S::SIZES.len() - 2);
        self.stated("conv_transpose", &[weight.value], |x| {
            let (stride, dilation) = (each_size::<Stride>(g, axes), each_size::<D>(g, axes));
            let (padding, extra) = (sides::<P>(g, axes), each_size::<Extra>(g, axes));
            x.conv_transpose(weight, stride, padding, extra, dilation, g.size::<G>())
        })
    }
}

/// How a window moves.
struct Sliding {
    stride: Entries<Formula>,
    padding: Entries<[Formula; 2]>,
    dilation: Entries<Formula>,
}

impl Sliding {
    const fn of<Stride: SizePerAxis, P: Paddings, Dilation: SizePerAxis>() -> Self {
        Self { stride: Stride::EACH, padding: P::PADDINGS, dilation: Dilation::EACH }
    }

    /// A window for each of `axes` spatial axes, then filler.
    #[track_caller]
    const fn windows(
        &self,
        check: &mut Check,
        sizes: Entries<Formula>,
        axes: usize,
    ) -> [Window<Poly>; MAX_SPATIAL] {
        let lengths = [
            sizes.len(axes),
            self.stride.len(axes),
            self.padding.len(axes),
            self.dilation.len(axes),
        ];
        each!(i in 0, lengths.len() => { check.pass(rules::one_per_spatial_axis(lengths[i], axes)); });
        let one = Poly::ONE;
        let mut windows =
            [Window { size: one, stride: one, dilation: one, before: one, after: one }; _];
        each!(i in 0, axes => {
            let [before, after] = self.padding.get(i);
            windows[i] = Window {
                size: check.size(&sizes.get(i)),
                stride: check.size(&self.stride.get(i)),
                dilation: check.size(&self.dilation.get(i)),
                before: check.size(&before),
                after: check.size(&after),
            };
        });
        windows
    }
}

#[track_caller]
const fn check_pool<E: Element, S: Shape>(
    operator: &'static str,
    sizes: Entries<Formula>,
    sliding: &Sliding,
    stated: &[Formula],
) {
    let (mut check, x) = Check::of::<E, S>(operator);
    let axes = x.rank - 2;
    let windows = sliding.windows(&mut check, sizes, axes);
    let ruling = rules::pool(&mut check.judge, &x, windows.split_at(axes).0);
    check.gives(ruling, stated);
}

/// A convolution in `G` groups, which is transposed if it has an output padding.
#[track_caller]
const fn check_conv<E: Element, S: Shape, G: Size>(
    operator: &'static str,
    kernel: &'static [Formula],
    sliding: &Sliding,
    output_padding: Option<Entries<Formula>>,
    stated: &[Formula],
) {
    let (mut check, x) = Check::of::<E, S>(operator);
    let weight = check.operand::<E>("the weight", kernel);
    let axes = check.pass(rules::spatial_axes(&x, None));
    check.pass(rules::kernel_rank(&x, &weight));
    let windows = sliding.windows(&mut check, Entries::Each(kernel.split_at(2).1), axes);
    let (windows, groups) = (windows.split_at(axes).0, check.size(&G::FORMULA));
    let ruling = if let Some(given) = output_padding {
        check.pass(rules::one_per_spatial_axis(given.len(axes), axes));
        let mut extra = [Poly::ZERO; MAX_SPATIAL];
        each!(i in 0, axes => { extra[i] = check.size(&given.get(i)); });
        rules::conv_transpose(&mut check.judge, [&x, &weight], windows, &extra, &groups)
    } else {
        rules::conv(&mut check.judge, [&x, &weight], windows, &groups)
    };
    check.gives(ruling, stated);
}
