//! Operators that take their positions from a tensor.

use crate::{Integer, IntoAxis, IntoDim, Numeric, SameType, Tensor};
use tilewright_ir::{Element, primitive::ReduceOp};

impl<'g, E: Element> Tensor<'g, E> {
    /// Takes the entries of an axis that `indices` names, as numpy's `take` does. The axes of
    /// `indices` replace that axis. PyTorch's `gather` is [`gather_elements`](Self::gather_elements).
    ///
    /// A negative index counts from the end. One out of range fails the run.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let table = g.constant(&array![[1, 2], [3, 4], [5, 6]]);
    /// let rows = g.constant(&array![-1, 0]);
    /// assert_eq!(table.gather(rows, 0).eval().unwrap(), array![[5, 6], [1, 2]].into_dyn());
    /// ```
    #[track_caller]
    pub fn gather(self, indices: Tensor<'g, impl Integer>, axis: impl IntoAxis<'g>) -> Self {
        self.operator(
            "gather",
            &[indices.value],
            |x| Ok(x.gather(indices.value, axis.into_axis()?)),
        )
    }

    /// Takes one element for each index, as numpy's `take_along_axis` does. `indices` has this
    /// tensor's shape but for `axis`, and the result has the shape of `indices`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// let columns = g.constant(&array![[2], [0]]);
    /// assert_eq!(x.gather_elements(columns, 1).eval().unwrap(), array![[3], [4]].into_dyn());
    /// ```
    #[track_caller]
    pub fn gather_elements(
        self,
        indices: Tensor<'g, impl Integer>,
        axis: impl IntoAxis<'g>,
    ) -> Self {
        self.operator("gather_elements", &[indices.value], |x| {
            Ok(x.gather_elements(indices.value, axis.into_axis()?))
        })
    }

    /// This tensor with each update written at its index along an axis: the reverse of
    /// [`gather_elements`](Self::gather_elements). Of two updates with one index, the later stands.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 1, 1]);
    /// let indices = g.constant(&array![2, 0, 2]);
    /// let updates = g.constant(&array![10, 20, 30]);
    /// assert_eq!(x.scatter(indices, updates, 0).eval().unwrap(), array![20, 1, 30].into_dyn());
    /// ```
    #[track_caller]
    pub fn scatter(
        self,
        indices: Tensor<'g, impl Integer>,
        updates: impl SameType<'g, E>,
        axis: impl IntoAxis<'g>,
    ) -> Self {
        let [indices, updates] = [indices.value, updates.into_value()];
        self.operator("scatter", &[indices, updates], |x| {
            Ok(x.scatter(indices, updates, axis.into_axis()?, None))
        })
    }

    /// As [`scatter`](Self::scatter), but adds each update to what is there.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 1, 1]);
    /// let indices = g.constant(&array![2, 0, 2]);
    /// let updates = g.constant(&array![10, 20, 30]);
    /// assert_eq!(x.scatter_add(indices, updates, 0).eval().unwrap(), array![21, 1, 41].into_dyn());
    /// ```
    #[track_caller]
    pub fn scatter_add(
        self,
        indices: Tensor<'g, impl Integer>,
        updates: impl SameType<'g, E>,
        axis: impl IntoAxis<'g>,
    ) -> Self
    where
        E: Numeric,
    {
        let [indices, updates] = [indices.value, updates.into_value()];
        self.operator("scatter_add", &[indices, updates], |x| {
            Ok(x.scatter(indices, updates, axis.into_axis()?, Some(ReduceOp::Sum)))
        })
    }

    /// Takes `len` entries of an axis, from a position of rank 0 that the run computes. The run
    /// fails unless they all lie in the axis: no position counts from the end.
    ///
    /// ```
    /// # use tilewright::{ndarray::{arr0, array}, prelude::*};
    /// # let g = Builder::new();
    /// let (x, position) = (g.constant(&array![1, 2, 3, 4]), g.constant(&arr0(1)));
    /// assert_eq!(x.read_slice(position, 2, 0).eval().unwrap(), array![2, 3].into_dyn());
    /// ```
    #[track_caller]
    pub fn read_slice(
        self,
        position: Tensor<'g, impl Integer>,
        len: impl IntoDim<'g>,
        axis: impl IntoAxis<'g>,
    ) -> Self {
        self.operator("read_slice", &[position.value], |x| {
            Ok(x.read_slice(position.value, len.into_dim(), axis.into_axis()?))
        })
    }

    /// This tensor with `part` in the place of what [`read_slice`](Self::read_slice) would take. If
    /// nothing reads this tensor later, that costs what the part does.
    ///
    /// ```
    /// # use tilewright::{ndarray::{arr0, array}, prelude::*};
    /// # let g = Builder::new();
    /// let (x, position) = (g.constant(&array![1, 2, 3, 4]), g.constant(&arr0(1)));
    /// let part = g.constant(&array![8, 9]);
    /// assert_eq!(x.write_slice(position, part, 0).eval().unwrap(), array![1, 8, 9, 4].into_dyn());
    /// ```
    #[track_caller]
    pub fn write_slice(
        self,
        position: Tensor<'g, impl Integer>,
        part: impl SameType<'g, E>,
        axis: impl IntoAxis<'g>,
    ) -> Self {
        let [position, part] = [position.value, part.into_value()];
        self.operator("write_slice", &[position, part], |x| {
            Ok(x.write_slice(position, part, axis.into_axis()?))
        })
    }

    /// Adds axis `axis`, of length `classes`, which is true at the position that each integer
    /// names. One that is negative or too large names none.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let labels = g.constant(&array![2, 0]);
    /// let targets = labels.one_hot(3, -1).cast::<u8>();
    /// assert_eq!(targets.eval().unwrap(), array![[0, 0, 1], [1, 0, 0]].into_dyn());
    /// ```
    #[track_caller]
    pub fn one_hot(self, classes: impl IntoDim<'g>, axis: impl IntoAxis<'g>) -> Tensor<'g, bool>
    where
        E: Integer,
    {
        self.operator("one_hot", &[], |x| Ok(x.one_hot(classes.into_dim(), axis.into_axis()?)))
    }
}
