//! Building a graph in plain Rust.

use crate::{Dim, Float, IntoAxis, IntoDim, IntoList, IntoShape, Numeric, Operand, Slices, Tensor};

use ndarray::{ArrayBase, ArrayD, Data, Dimension};
use tilewright_ir::{self as ir, Element, Graph, Init, ParameterOptions, Role, ValidationError};

/// A graph under construction, for models written without `graph!`.
///
/// Its methods never panic and return no `Result`. Validation reports every mistake, with its line.
///
/// ```
/// use tilewright::prelude::*;
///
/// let g = Builder::new();
/// let x = g.input::<f32>("x", (g.symbol("B"), 784));
/// let w = g.parameter::<f32>("w", [784, 10]);
/// g.output("y", x.matmul(w).relu());
/// assert_eq!(g.finish().outputs()[0].to_string(), "y: f32[B, 10]");
/// ```
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Builder(pub(crate) ir::Builder);

impl Builder {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    #[allow(unsafe_code)]
    pub(crate) fn of(builder: &ir::Builder) -> &Self {
        // Stops compiling if the field gets another type.
        let _: fn(ir::Builder) -> Self = Self;
        // SAFETY: `Self` is a transparent wrapper of it, with no invariant of its own.
        unsafe { &*std::ptr::from_ref(builder).cast::<Self>() }
    }

    /// The graph built so far.
    pub fn finish(self) -> Graph {
        self.0.finish()
    }

    /// The dimension of this name, whose size a session binds.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// let x = g.input::<f32>("x", (g.symbol("B"), 3));
    /// assert_eq!(format!("{:?}", x.flatten(0)), "f32[3 * B]");
    /// ```
    #[track_caller]
    pub fn symbol(&self, name: &str) -> Dim<'_> {
        Dim(self.0.symbol(name))
    }

    /// Adds an input.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// _ = g.input::<i64>("ids", [1, 16]);
    /// assert_eq!(g.finish().inputs()[0].to_string(), "ids: i64[1, 16]");
    /// ```
    #[track_caller]
    pub fn input<'g, E: Element>(&'g self, name: &str, shape: impl IntoShape<'g>) -> Tensor<'g, E> {
        Tensor::new(self.0.input(name, E::DTYPE, &shape.into_dims()))
    }

    /// Adds a parameter, which a seeded session fills by [`Init::Auto`]. A second one of the same
    /// name is the first again, and is filled as that one is.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// _ = g.parameter::<f32>("table", [100, 8]);
    /// _ = g.parameter::<f32>("table", [100, 8]);
    /// assert_eq!(g.finish().parameters().len(), 1);
    /// ```
    #[track_caller]
    pub fn parameter<'g, E: Element>(
        &'g self,
        name: &str,
        shape: impl IntoShape<'g>,
    ) -> Tensor<'g, E> {
        self.parameter_with(name, shape, Init::Auto)
    }

    /// As [`parameter`](Self::parameter), which a seeded session fills by `init`.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// g.output("y", g.parameter_with::<f32>("scale", [2], tilewright::Init::Constant(1.0)));
    /// let session = Session::builder(&g.finish()).seed(0).build().unwrap();
    /// assert_eq!(session.parameter("scale").unwrap().to_vec::<f32>().unwrap(), [1.0, 1.0]);
    /// ```
    #[track_caller]
    pub fn parameter_with<'g, E: Element>(
        &'g self,
        name: &str,
        shape: impl IntoShape<'g>,
        init: Init,
    ) -> Tensor<'g, E> {
        let options = ParameterOptions { init, ..Default::default() };
        Tensor::new(self.0.parameter(name, E::DTYPE, &shape.into_dims(), options))
    }

    /// Adds a parameter that training leaves alone, such as a running mean.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// _ = g.buffer::<f32>("running_var", [8], tilewright::Init::Constant(1.0));
    /// assert_eq!(g.finish().parameters()[0].to_string(), "running_var: f32[8]");
    /// ```
    #[track_caller]
    pub fn buffer<'g, E: Element>(
        &'g self,
        name: &str,
        shape: impl IntoShape<'g>,
        init: Init,
    ) -> Tensor<'g, E> {
        let options = ParameterOptions { init, role: Role::Buffer, default: None };
        Tensor::new(self.0.parameter(name, E::DTYPE, &shape.into_dims(), options))
    }

    #[track_caller]
    pub(crate) fn state_tensor<'g, E: Element>(
        &'g self,
        name: &str,
        shape: impl IntoShape<'g>,
        init: Init,
    ) -> Tensor<'g, E> {
        let options = ParameterOptions { init, role: Role::State, default: None };
        Tensor::new(self.0.parameter(name, E::DTYPE, &shape.into_dims(), options))
    }

    /// Makes a tensor an output.
    #[track_caller]
    pub fn output<'g, E, S>(&'g self, name: &str, tensor: Tensor<'g, E, S>) {
        self.0.output(name, tensor.value);
    }

    /// Makes `value` the next value of `parameter`, after each batch that succeeds.
    #[track_caller]
    pub fn update<'g, E, S>(&'g self, parameter: Tensor<'g, E, S>, value: Tensor<'g, E, S>) {
        self.0.update(parameter.value, value.value);
    }

    /// A tensor with the values of an ndarray array.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1_u8, 2], [3, 4]]);
    /// assert_eq!(format!("{x:?}"), "u8[2, 2]");
    /// ```
    #[track_caller]
    pub fn constant<E: Element>(
        &self,
        array: &ArrayBase<impl Data<Elem = E>, impl Dimension>,
    ) -> Tensor<'_, E> {
        Tensor::new(self.0.constant(array))
    }

    /// A tensor whose elements all have one value. A tensor in its place is broadcast.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// assert_eq!(g.full::<f32>([1, 2], 0.5).eval().unwrap(), array![[0.5, 0.5]].into_dyn());
    /// ```
    #[track_caller]
    pub fn full<'g, E: Element>(
        &'g self,
        shape: impl IntoShape<'g>,
        value: impl Operand<'g, E>,
    ) -> Tensor<'g, E> {
        self.filled("full", shape, |builder| value.into_given().to_tensor(builder, E::DTYPE))
    }

    /// A tensor of zeros, or of `false`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// assert_eq!(g.zeros::<i32>([1, 2]).eval().unwrap(), array![[0, 0]].into_dyn());
    /// ```
    #[track_caller]
    pub fn zeros<'g, E: Element>(&'g self, shape: impl IntoShape<'g>) -> Tensor<'g, E> {
        self.filled("zeros", shape, |builder| builder.scalar(0.0, E::DTYPE))
    }

    /// A tensor of ones, or of `true`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// assert_eq!(g.ones::<bool>([2]).eval().unwrap(), array![true, true].into_dyn());
    /// ```
    #[track_caller]
    pub fn ones<'g, E: Element>(&'g self, shape: impl IntoShape<'g>) -> Tensor<'g, E> {
        self.filled("ones", shape, |builder| builder.scalar(1.0, E::DTYPE))
    }

    /// Numbers that are uniform in `0..1`, anew in each batch. The session's seed decides them,
    /// alike on every target.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// g.output("y", g.random_uniform::<f32>([100]));
    /// let mut session = Session::builder(&g.finish()).seed(1).build().unwrap();
    /// let y = session.run(Inputs::new()).unwrap().array::<f32>("y").unwrap();
    /// assert!(y.iter().all(|y| (0.0..1.0).contains(y)));
    /// ```
    #[track_caller]
    pub fn random_uniform<'g, E: Float>(&'g self, shape: impl IntoShape<'g>) -> Tensor<'g, E> {
        Tensor::new(self.0.random_uniform(&shape.into_dims(), E::DTYPE))
    }

    /// As [`random_uniform`](Self::random_uniform), but normal, with a mean of 0 and a deviation of 1.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// g.output("y", g.random_normal::<f32>([1000]));
    /// let mut session = Session::builder(&g.finish()).seed(1).build().unwrap();
    /// let y = session.run(Inputs::new()).unwrap().array::<f32>("y").unwrap();
    /// assert!(y.mean().unwrap().abs() < 0.15 && (y.std(0.0) - 1.0).abs() < 0.15);
    /// ```
    #[track_caller]
    pub fn random_normal<'g, E: Float>(&'g self, shape: impl IntoShape<'g>) -> Tensor<'g, E> {
        Tensor::new(self.0.random_normal(&shape.into_dims(), E::DTYPE))
    }

    #[track_caller]
    fn filled<'g, E>(
        &'g self,
        name: &'static str,
        shape: impl IntoShape<'g>,
        value: impl FnOnce(&'g ir::Builder) -> ir::Value<'g>,
    ) -> Tensor<'g, E> {
        Tensor::new(
            self.0.operator(name, &[], || Ok(value(&self.0).broadcast_to(&shape.into_dims()))),
        )
    }

    /// The vector `0, 1, .. len - 1`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// assert_eq!((g.arange(3) * 2 + 1).eval().unwrap(), array![1, 3, 5].into_dyn());
    /// ```
    #[track_caller]
    pub fn arange<'g>(&'g self, len: impl IntoDim<'g>) -> Tensor<'g, i64> {
        Tensor::new(self.0.arange(len.into_dim()))
    }

    /// Joins tensors along an axis. Their other dimensions must be equal.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let (a, b) = (g.constant(&array![1, 2]), g.constant(&array![3, 4]));
    /// assert_eq!(g.concat([a, b], 0).eval().unwrap(), array![1, 2, 3, 4].into_dyn());
    /// ```
    #[track_caller]
    pub fn concat<'g, E>(
        &'g self,
        parts: impl IntoList<Tensor<'g, E>>,
        axis: impl IntoAxis<'g>,
    ) -> Tensor<'g, E> {
        let parts = values(parts);
        Tensor::new(
            self.0.operator("concat", &parts, || Ok(self.0.concat(&parts, axis.into_axis()?))),
        )
    }

    /// Joins tensors of one shape along a new axis.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let (a, b) = (g.constant(&array![1, 2]), g.constant(&array![3, 4]));
    /// assert_eq!(g.stack([a, b], -1).eval().unwrap(), array![[1, 3], [2, 4]].into_dyn());
    /// ```
    #[track_caller]
    pub fn stack<'g, E>(
        &'g self,
        parts: impl IntoList<Tensor<'g, E>>,
        axis: impl IntoAxis<'g>,
    ) -> Tensor<'g, E> {
        let parts = values(parts);
        Tensor::new(
            self.0.operator("stack", &parts, || Ok(self.0.stack(&parts, axis.into_axis()?))),
        )
    }

    /// The sum of one or more tensors, which broadcast.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let (a, b) = (g.constant(&array![1, 2]), g.constant(&array![3, 4]));
    /// assert_eq!(g.add_n([a, b, b]).eval().unwrap(), array![7, 10].into_dyn());
    /// ```
    #[track_caller]
    pub fn add_n<'g, E: Numeric>(&'g self, terms: impl IntoList<Tensor<'g, E>>) -> Tensor<'g, E> {
        Tensor::new(self.0.add_n(&values(terms)))
    }

    /// numpy's `einsum`, such as `"bij,bjk->bik"`, as matrix products from left to right.
    /// [`nn::einsum`](crate::nn::einsum) is the same, and serves `graph!` too.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2], [3, 4]]);
    /// assert_eq!(g.einsum("ij,ij->i", [x, x]).eval().unwrap(), array![5, 25].into_dyn());
    /// assert_eq!(g.einsum("ii->i", [x]).eval().unwrap(), array![1, 4].into_dyn());
    /// ```
    #[track_caller]
    pub fn einsum<'g, E: Numeric>(
        &'g self,
        equation: &str,
        operands: impl IntoList<Tensor<'g, E>>,
    ) -> Tensor<'g, E> {
        Tensor::new(self.0.einsum(equation, &values(operands)))
    }

    /// Takes a range of a list or tuple, as [`Tensor::slice`] does of an axis. If that fails, the
    /// result is every item.
    ///
    /// ```
    /// # use tilewright::prelude::*;
    /// # let g = Builder::new();
    /// assert_eq!(g.slice_list([10, 20, 30, 40], s![1..;2]), [20, 40]);
    /// ```
    #[track_caller]
    pub fn slice_list<'g, T: Clone>(&'g self, list: impl IntoList<T>, range: Slices<'g>) -> Vec<T> {
        let items = list.into_list();
        match range.of_list(&items) {
            Ok(taken) => taken,
            Err(failure) => {
                self.0.fail("slice", failure);
                items
            }
        }
    }
}

impl<'g, E, S> Tensor<'g, E, S> {
    /// The graph that it belongs to.
    pub fn builder(self) -> &'g Builder {
        Builder::of(self.value.builder())
    }
}

impl<E: Element, S> Tensor<'_, E, S> {
    /// The values of a tensor that depends on constants alone, for trying operators out. They
    /// come from the slow reference evaluator; a model runs in a session.
    ///
    /// # Errors
    /// Any mistake in the graph built so far, an unbound symbol among them. Also if the tensor
    /// depends on an input, a parameter or a tensor or window of over 2^24 elements, if an index
    /// is out of range, or if an integer is divided by zero.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[7], [-7]]);
    /// let y = x / g.constant(&array![1, 2]); // Broadcasts, and rounds towards zero.
    /// assert_eq!(y.eval().unwrap(), array![[7, 3], [-7, -3]].into_dyn());
    /// ```
    #[track_caller]
    pub fn eval(self) -> Result<ArrayD<E>, ValidationError> {
        Ok(self.value.eval()?.to_array().expect("a valid tensor has its declared element type"))
    }
}

fn values<'g, E>(tensors: impl IntoList<Tensor<'g, E>>) -> Vec<ir::Value<'g>> {
    tensors.into_list().into_iter().map(|tensor| tensor.value).collect()
}
