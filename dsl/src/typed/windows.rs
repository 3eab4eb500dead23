//! What convolution and pooling ask of typed shapes.
//!
//! The caller states the spatial sizes of the result, usually in the type of a `let`.

use crate::{
    Dim, SameType, Tensor,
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

type Sizes<'g> = Vec<Dim<'g>>;
type Margins<'g> = Vec<(Dim<'g>, Dim<'g>)>;

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    /// `conv` of a weight, strides and paddings, whose result is stated to have the shape `T`.
    #[track_caller]
    pub(crate) fn convolved<Stride: SizePerAxis, P: Paddings, T: Shape>(
        self,
        name: &'static str,
        weight: impl SameType<'g, E>,
        conv: fn(Tensor<'g, E>, Tensor<'g, E>, Sizes<'g>, Margins<'g>) -> Tensor<'g, E>,
    ) -> Tensor<'g, E, T> {
        let (g, axes, weight) = (self.builder(), S::SIZES.len() - 2, weight.into_value());
        self.stated(name, &[weight], |x| {
            conv(x, Tensor::new(weight), each_size::<Stride>(g, axes), sides::<P>(g, axes))
        })
    }

    /// The same for `pool` of sizes, strides and paddings.
    #[track_caller]
    pub(crate) fn pooled<K: SizePerAxis, Stride: SizePerAxis, P: Paddings, T: Shape>(
        self,
        name: &'static str,
        pool: fn(Tensor<'g, E>, Sizes<'g>, Sizes<'g>, Margins<'g>) -> Tensor<'g, E>,
    ) -> Tensor<'g, E, T> {
        let (g, axes) = (self.builder(), S::SIZES.len() - 2);
        self.stated(name, &[], |x| {
            pool(x, each_size::<K>(g, axes), each_size::<Stride>(g, axes), sides::<P>(g, axes))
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
pub const fn check_pool<
    E: Element,
    S: Shape,
    K: SizePerAxis,
    Stride: SizePerAxis,
    P: Paddings,
    T: Shape,
>(
    operator: &'static str,
) {
    let (mut check, x) = Check::of::<E, S>(operator);
    let axes = x.rank - 2;
    let windows = Sliding::of::<Stride, P, One>().windows(&mut check, K::EACH, axes);
    let ruling = rules::pool(&mut check.judge, &x, windows.split_at(axes).0);
    check.gives(ruling, T::SIZES);
}

/// A convolution without dilation, groups or output padding.
#[track_caller]
pub const fn check_plain<
    E: Element,
    S: Shape,
    K: Kernel,
    Stride: SizePerAxis,
    P: Paddings,
    T: Shape,
>(
    operator: &'static str,
    is_transposed: bool,
) {
    let output_padding = if is_transposed { Some(Const::<0>::EACH) } else { None };
    check_conv::<E, S, K, Stride, P, One, One, T>(operator, output_padding);
}

/// A convolution in `G` groups, which is transposed if it has an output padding.
#[track_caller]
pub const fn check_conv<
    E: Element,
    S: Shape,
    K: Kernel,
    Stride: SizePerAxis,
    P: Paddings,
    D: SizePerAxis,
    G: Size,
    T: Shape,
>(
    operator: &'static str,
    output_padding: Option<Entries<Formula>>,
) {
    let (mut check, x) = Check::of::<E, S>(operator);
    let weight = check.operand::<E>("the weight", K::KERNEL);
    let axes = check.pass(rules::spatial_axes(&x, None));
    check.pass(rules::kernel_rank(&x, &weight));
    let sizes = Entries::Each(K::KERNEL.split_at(2).1);
    let windows = Sliding::of::<Stride, P, D>().windows(&mut check, sizes, axes);
    let (windows, groups) = (windows.split_at(axes).0, check.size(&G::FORMULA));
    let ruling = if let Some(given) = output_padding {
        check.pass(rules::one_per_spatial_axis(given.len(axes), axes));
        let mut extra = [Poly::ZERO; MAX_SPATIAL];
        each!(i in 0, axes => { extra[i] = check.size(&given.get(i)); });
        rules::conv_transpose(&mut check.judge, [&x, &weight], windows, &extra, &groups)
    } else {
        rules::conv(&mut check.judge, [&x, &weight], windows, &groups)
    };
    check.gives(ruling, T::SIZES);
}
