//! Operators that combine or order the elements along axes.

use crate::{
    Built, Dim, Value,
    primitive::{Extreme, Primitive, ReduceOp},
    rules,
};

macro_rules! reductions {
    ($($name:ident $op:ident),*) => {$(
        #[doc = concat!("[`ReduceOp::", stringify!($op), "`] along `axes`, which go unless kept.")]
        #[track_caller]
        pub fn $name(self, axes: &[i64], keep: bool) -> Self {
            self.operator(stringify!($name), &[], || self.reduce(ReduceOp::$op, axes, keep))
        }
    )*};
}

impl<'g> Value<'g> {
    reductions!(sum Sum, prod Prod, max Max, min Min, any Max, all Min);

    fn reduce(self, op: ReduceOp, axes: &[i64], keep: bool) -> Built<'g> {
        let chosen = rules::axis_set(axes, self.rank())?;
        let axes: Vec<usize> = (0..self.rank()).filter(|&axis| chosen[axis]).collect();
        if axes.is_empty() {
            return Ok(self);
        }
        let kept = self.builder().primitive(Primitive::Reduce(op, axes.clone()), &[self])?;
        Ok(if keep { kept } else { kept.without_axes(&axes) })
    }

    /// The mean along `axes`, which go unless kept.
    #[track_caller]
    pub fn mean(self, axes: &[i64], keep: bool) -> Self {
        self.operator("mean", &[], || {
            let sum = self.widened()?.reduce(ReduceOp::Sum, axes, keep)?;
            let count = axes.iter().fold(Dim::fixed(1), |count, &axis| count * self.dim(axis));
            Ok((sum / self.builder().size(count, sum.dtype())).cast(self.dtype()))
        })
    }

    /// The mean squared distance from the mean along `axes`, which go unless kept.
    #[track_caller]
    pub fn var(self, axes: &[i64], keep: bool) -> Self {
        self.operator("var", &[], || {
            let x = self.widened()?;
            Ok((x - x.mean(axes, true)).square().mean(axes, keep).cast(self.dtype()))
        })
    }

    /// The position of the first largest element along an axis, which goes unless kept.
    #[track_caller]
    pub fn argmax(self, axis: i64, keep: bool) -> Self {
        self.operator("argmax", &[], || self.arg_reduce(Extreme::Max, axis, keep))
    }

    /// The position of the first smallest element along an axis, which goes unless kept.
    #[track_caller]
    pub fn argmin(self, axis: i64, keep: bool) -> Self {
        self.operator("argmin", &[], || self.arg_reduce(Extreme::Min, axis, keep))
    }

    fn arg_reduce(self, extreme: Extreme, axis: i64, keep: bool) -> Built<'g> {
        let axis = self.axis(axis)?;
        let kept = self.builder().primitive(Primitive::ArgReduce(extreme, axis), &[self])?;
        Ok(if keep { kept } else { kept.without_axes(&[axis]) })
    }

    /// See [`Primitive::ArgSort`].
    #[track_caller]
    pub fn argsort(self, axis: i64, first: Extreme) -> Self {
        self.operator("argsort", &[], || {
            self.builder().primitive(Primitive::ArgSort(first, self.axis(axis)?), &[self])
        })
    }
}
