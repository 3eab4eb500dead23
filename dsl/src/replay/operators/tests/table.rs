//! Every operator, with random arguments that often fit.

use super::chain::{Both, Chain, Size};
use crate::{Dim, Tensor, nn, replay::Value};
use std::ops::RangeInclusive;
use tilewright_ir::{Element, rules::DimOp};

const FLOAT: Both<f64> = Both(Value::float(0.5), 0.5);

const PATTERNS: [&str; 6] = [
    "... (h d) -> h ... d",
    "(d h) ... -> (...) 1 (h d)",
    "b ... t (h d) -> (b h) ... t d",
    "h t ... -> (t h) ...",
    "() (h d) ... -> d ... h",
    "a (b h) c -> (c a) h b",
];
const EQUATIONS: [&str; 5] =
    ["...td,...sd->...ts", "...ij,...ij", "...ii,...ji->j", "ij,kij->jk", "b...j,...j->b..."];

fn one_of(texts: &[&'static str]) -> Both<&'static str> {
    let text = fastrand::choice(texts).unwrap();
    Both(Value::Text(text), text)
}

pub struct Operator {
    pub name: &'static str,
    /// Whether its rule does more than keep the shape.
    pub reshapes: bool,
    pub apply: fn(&Chain),
}

/// The tensor of a result that the chain goes on with.
trait Outcome<'g> {
    fn first(self) -> Tensor<'g, f32>;
}

impl<'g, E: Element> Outcome<'g> for Tensor<'g, E> {
    fn first(self) -> Tensor<'g, f32> {
        self.cast()
    }
}

impl<'g> Outcome<'g> for (Tensor<'g, f32>, Tensor<'g, i64>) {
    fn first(self) -> Tensor<'g, f32> {
        self.0
    }
}

impl<'g> Outcome<'g> for Vec<Tensor<'g, f32>> {
    fn first(self) -> Tensor<'g, f32> {
        self[0]
    }
}

/// Methods of a tensor of some element type, and the arguments that they share.
macro_rules! methods {
    ($c:ident; $($element:ty: $($name:ident)+ => $arguments:tt;)*) => {
        vec![$($(methods!(@one $c $element, $name $arguments)),+),*]
    };
    (@one $c:ident $element:ty, $name:ident ($($argument:expr),*)) => {
        Operator {
            name: stringify!($name),
            reshapes: !stringify!($($argument)*).is_empty(),
            apply: |$c| {
                let result = $c.pass($c.x::<$element>()).$name($($c.pass($argument)),*);
                $c.method(stringify!($name), Outcome::first(result));
            },
        }
    };
}

pub fn operators() -> Vec<Operator> {
    let methods = methods! { c;
        f32: abs sign square floor ceil round sqrt rsqrt recip exp expm1 log log1p sin cos tan asin
            acos atan sinh cosh tanh asinh acosh atanh erf is_nan is_infinite stop_gradient relu
            sigmoid gelu gelu_tanh silu softplus mish hard_sigmoid hard_swish random_uniform_like
            random_normal_like => ();
        f32: leaky_relu elu dropout => (FLOAT);
        f32: pow rpow maximum minimum eq ne lt le gt ge => (c.broadcasting::<f32>(c.dims()));
        f32: clamp => (c.broadcasting::<f32>(c.dims()), FLOAT);
        f32: clip => (FLOAT, c.constant());
        f32: same_type_shape mean_squared_error => (c.fitting::<f32>(c.dims()));

        f32: softmax log_softmax cumsum flip argsort argmax argmin argmax_keepdims argmin_keepdims
            flatten expand_dims squeeze => (c.axis());
        f32: sum prod mean var max min log_sum_exp sum_keepdims prod_keepdims mean_keepdims
            var_keepdims max_keepdims min_keepdims log_sum_exp_keepdims => (c.axes());
        bool: any all any_keepdims all_keepdims => (c.axes());
        f32: top_k => (c.size(0..=3), c.axis());

        f32: reshape => (c.regrouped());
        f32: broadcast_to => (c.list(c.nearly([vec![c.length()], c.dims()].concat())));
        f32: transpose => (c.axis(), c.axis());
        f32: permute => (c.order());
        f32: slice => (c.slices());
        f32: pad => (c.paddings(c.rank()), FLOAT);
        f32: pad_edge pad_reflect pad_wrap => (c.paddings(c.rank()));
        f32: tile => (c.sizes(c.rank(), 0..=2));
        f32: resize_nearest resize_linear resize_cubic => (c.sizes(fastrand::usize(1..=2), 0..=5));
        f32: tril triu => (c.size(-2..=2));
        f32: split_with_sizes => (c.shares(), Size::of(-1));
        f32: repeat_interleave => (c.size(0..=3), c.axis());
        f32: roll => (c.sizes(1, -7..=7), c.axes());
        f32: masked_fill => (c.broadcasting::<bool>(c.dims()), c.broadcasting::<f32>(c.dims()));
        f32: slice_assign => (c.slices(), c.broadcasting::<f32>(vec![c.dim(-1)]));
        f32: rearrange => (one_of(&PATTERNS), c.list([c.named("h", c.size(1..=2))]));

        f32: gather => (c.fitting::<i32>(vec![c.length(), c.length()]), c.axis());
        f32: gather_elements => (c.fitting::<i64>(c.dims()), c.axis());
        f32: scatter scatter_add => (c.fitting::<u8>(c.dims()), c.fitting::<f32>(c.dims()), c.axis());
        f32: read_slice => (c.fitting::<i32>(vec![]), c.size(0..=3), c.axis());
        f32: write_slice => (c.fitting::<i64>(vec![]), c.fitting::<f32>(c.dims()), c.axis());
        i32: one_hot => (c.size(0..=4), c.axis());

        f32: matmul => (c.fitting::<f32>(vec![c.dim(-3), c.dim(-1), c.length()]));
        f32: attention => (
            c.fitting::<f32>(vec![c.dim(0), c.dim(-1)]),
            c.fitting::<f32>(vec![c.dim(0), c.length()]),
            c.broadcasting::<bool>(vec![c.dim(-2), c.dim(0)])
        );
        f32: grouped_attention causal_attention => (
            c.fitting::<f32>(vec![c.groups(), c.dim(-2), c.dim(-1)]),
            c.fitting::<f32>(vec![c.groups(), c.dim(-2), c.length()]),
            c.broadcasting::<bool>(vec![c.dim(-3), c.dim(-2), c.dim(-2)])
        );
        f32: rotary => (c.half(), c.half());
        f32: layer_norm => (c.along(-1), c.along(-1), FLOAT);
        f32: rms_norm => (c.along(-1), FLOAT);
        f32: instance_norm => (c.along(1), c.along(1), FLOAT);
        f32: batch_norm => (c.along(1), c.along(1), c.along(1), c.along(1), FLOAT);
        f32: batch_norm_training => (
            c.along(1), c.along(1), c.buffer("mean"), c.buffer("variance"), FLOAT, FLOAT
        );
        f32: cross_entropy => (c.fitting::<i32>(c.dims()[..c.rank().saturating_sub(1)].to_vec()));
        f32: cross_entropy_with => (
            c.fitting::<i32>(c.dims()[..c.rank().saturating_sub(1)].to_vec()), c.int(-1..=1), FLOAT
        );
        f32: group_norm => (c.along(1), c.along(1), c.size(1..=2), FLOAT);

        f32: conv1d conv2d conv3d => (c.kernel([c.length(), c.dim(1)]), c.steps(), c.margins());
        f32: conv => (
            c.kernel([c.length(), c.dim(1).apply(DimOp::Div, c.int(1..=2))]),
            c.steps(), c.margins(), c.steps(), c.size(1..=2)
        );
        f32: conv_transpose1d conv_transpose2d conv_transpose3d => (
            c.kernel([c.dim(1), c.length()]), c.steps(), c.margins()
        );
        f32: conv_transpose => (
            c.kernel([c.dim(1), c.length()]),
            c.steps(), c.margins(), c.size(0..=2), c.steps(), c.size(1..=2)
        );
        f32: max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d => (
            c.size(1..=3), c.steps(), c.margins()
        );
    };
    let others: [(_, fn(&Chain)); _] = [
        ("cast", |c| c.method("cast", c.pass(c.x::<f32>()).cast::<i8>().cast())),
        ("select", |c| {
            let (condition, other) = (c.pass(c.x::<bool>()), c.broadcasting::<f32>(c.dims()));
            c.method("select", condition.select(c.pass(other), c.pass(FLOAT)));
        }),
        ("split", |c| {
            let x = c.pass(c.x::<f32>());
            let parts = x.split(c.pass(c.int(1..=3)), c.pass(c.axis()));
            c.method("split", parts.last().copied().unwrap_or(x));
        }),
        ("concat", |c| c.function("concat", c.g.concat(c.pass(c.pair()), c.pass(c.axis())))),
        ("stack", |c| c.function("stack", c.g.stack(c.pass(c.pair()), c.pass(c.axis())))),
        ("add_n", |c| c.function("add_n", c.g.add_n(c.pass(c.pair())))),
        ("einsum", |c| {
            let other = c.broadcasting::<f32>(vec![c.length(), c.dim(-2), c.dim(-1)]);
            let (equation, operands) = (one_of(&EQUATIONS), c.list([c.x(), other]));
            c.einsum(nn::einsum(c.pass(equation), c.pass(operands)));
        }),
        ("arange", |c| c.function("arange", c.g.arange(c.pass(c.size(0..=4))).cast())),
        ("ones", |c| c.function("ones", c.g.ones(c.pass(c.sizes(2, 0..=4))))),
        ("full", |c| c.function("full", c.g.full(c.pass(c.regrouped()), c.pass(c.x::<f32>())))),
    ];
    let others = others.map(|(name, apply)| Operator { name, reshapes: true, apply });
    methods.into_iter().chain(others).collect()
}

/// Arguments that suit the result so far, more often than not.
impl<'g> Chain<'g> {
    fn fitting<E: Element>(&self, dims: Vec<Size<'g>>) -> Both<Tensor<'g, E>> {
        self.tensor(self.nearly(dims))
    }

    fn broadcasting<E: Element>(&self, dims: Vec<Size<'g>>) -> Both<Tensor<'g, E>> {
        let kept = dims.iter().skip(fastrand::usize(..2));
        self.fitting(
            kept.map(|&dim| if fastrand::u8(..4) == 0 { Size::of(1) } else { dim }).collect(),
        )
    }

    fn constant(&self) -> Both<Tensor<'g, f32>> {
        let Both(value, tensor) = self.along(-1);
        Both(value, self.g.zeros(tensor.shape()))
    }

    fn buffer(&self, name: &str) -> Both<Tensor<'g, f32>> {
        let Both(value, tensor) = self.along(1);
        Both(value, self.g.buffer(name, tensor.shape(), Default::default()))
    }

    fn along(&self, axis: isize) -> Both<Tensor<'g, f32>> {
        self.fitting(vec![self.dim(axis)])
    }

    fn half(&self) -> Both<Tensor<'g, f32>> {
        self.broadcasting(vec![self.dim(-2), self.dim(-1).apply(DimOp::Div, Size::of(2))])
    }

    fn groups(&self) -> Size<'g> {
        self.dim(-3).apply(DimOp::Div, Size::of(fastrand::i64(1..=2)))
    }

    /// Sizes that add up to the last axis.
    fn shares(&self) -> Both<Vec<Dim<'g>>> {
        let first = self.size(0..=2);
        self.list(self.nearly(vec![self.dim(-1).apply(DimOp::Sub, first), first]))
    }

    fn pair(&self) -> Both<Vec<Tensor<'g, f32>>> {
        self.list([self.x(), self.fitting(self.dims())])
    }

    fn sizes(&self, count: usize, usual: RangeInclusive<i64>) -> Both<Vec<Dim<'g>>> {
        self.list(self.nearly((0..count).map(|_| self.size(usual.clone())).collect()))
    }

    fn axes(&self) -> Both<Vec<Dim<'g>>> {
        self.list((0..fastrand::usize(..=2)).map(|_| self.axis()))
    }

    fn order(&self) -> Both<Vec<Dim<'g>>> {
        let mut order: Vec<_> = (0..self.rank() as i64).map(Size::of).collect();
        fastrand::shuffle(&mut order);
        self.list(self.nearly(order))
    }

    /// A shape in which axes are swapped, merged, split or inferred.
    fn regrouped(&self) -> Both<Vec<Dim<'g>>> {
        let (mut dims, two) = (self.dims(), Size::of(2));
        for _ in 0..2 {
            let Some(axis) = fastrand::choice(0..dims.len()) else { break };
            let dim = dims[axis];
            match fastrand::u8(..4) {
                0 => dims.swap(0, axis),
                1 => dims[axis] = Size::of(-1),
                2 => _ = dims.splice(axis..=axis, [dim.apply(DimOp::Div, two), two]),
                _ if axis > 0 => {
                    dims[axis - 1] = dims.remove(axis).apply(DimOp::Mul, dims[axis - 1])
                }
                _ => {}
            }
        }
        self.list(self.nearly(dims))
    }

    fn spatial(&self) -> usize {
        self.rank().saturating_sub(2)
    }

    fn kernel(&self, channels: [Size<'g>; 2]) -> Both<Tensor<'g, f32>> {
        let sizes = (0..self.spatial()).map(|_| self.int(1..=3));
        self.fitting(channels.into_iter().chain(sizes).collect())
    }

    fn steps(&self) -> Both<Vec<Dim<'g>>> {
        self.sizes(self.spatial(), 1..=2)
    }

    fn margins(&self) -> Both<Vec<(Dim<'g>, Dim<'g>)>> {
        self.paddings(self.spatial())
    }
}
