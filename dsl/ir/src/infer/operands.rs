//! The operands and dimensions of an operator, as its rule is given them.

use crate::{
    Failure, HostTensor,
    attributes::{Padding, Stride, Window},
    ids::DimId,
    rules::{self, Cut, Judge, Poly, Ruling, Shape, Symbols},
};

/// A graph's dimensions, as they were before any symbol was bound.
pub(crate) trait Declared {
    fn poly(&self, dim: DimId) -> Poly;
    fn symbol_names(&self) -> Vec<&str>;
}

/// What is known of an operator's operands and dimensions.
pub(crate) struct Operands<'a> {
    pub(crate) graph: &'a dyn Declared,
    pub(crate) shapes: &'a [Shape],
    /// The values of the first operand, if it is a constant.
    pub(crate) first: Option<&'a HostTensor>,
    pub(crate) dim: &'a dyn Fn(DimId) -> Result<Poly, Failure>,
}

impl Operands<'_> {
    pub fn list(&self, dims: &[DimId]) -> Result<Vec<Poly>, Failure> {
        dims.iter().map(|&dim| (self.dim)(dim)).collect()
    }

    pub fn shape(&self, dims: &[DimId]) -> Result<Shape, Failure> {
        Ok(shape_from(&self.list(dims)?)?)
    }

    pub fn reshape_target(&self, dims: &[DimId], judge: &mut Judge) -> Result<Shape, Failure> {
        let target = self.shape(dims)?;
        // `T - 4` is no request to infer a length, even where it comes to -1.
        let computed = |&dim: &DimId| self.graph.poly(dim).symbol_set() != 0;
        if dims.iter().zip(target.as_slice()).any(|(dim, len)| len.is(-1) && computed(dim)) {
            rules::sizes(judge, &target)?;
        }
        Ok(target)
    }

    pub fn cuts(&self, cuts: &[Cut<DimId>]) -> Result<Vec<Cut<Poly>>, Failure> {
        convert_each(cuts, |cut, dim| cut.map(dim), self.dim, Poly::UNKNOWN)
    }

    pub fn paddings<T>(
        &self,
        paddings: &[Padding<DimId>],
        convert: fn(Poly) -> T,
    ) -> Result<Vec<Padding<T>>, Failure> {
        convert_each(paddings, |it, dim| it.map(dim).map(convert), self.dim, Poly::UNKNOWN)
    }

    pub fn windows<T>(
        &self,
        windows: &[Window<DimId>],
        convert: fn(Poly) -> T,
    ) -> Result<Vec<Window<T>>, Failure> {
        convert_each(windows, |it, dim| it.map(dim).map(convert), self.dim, Poly::UNKNOWN)
    }

    /// Whether the first operand has another shape.
    pub fn differs_from(&self, shape: &[usize]) -> bool {
        self.shapes[0].as_slice().iter().map(|&dim| size(dim)).ne(shape.iter().copied())
    }

    /// The strides that cut `shape` out of the first operand, unless they take it as it is.
    pub fn strides(
        &self,
        cuts: &[Cut<DimId>],
        shape: &[usize],
    ) -> Result<Option<Vec<Stride>>, Failure> {
        let mut strides = vec![Stride { first: 0, step: 1 }; shape.len()];
        for (axis, cut) in self.cuts(cuts)?.iter().enumerate() {
            let len = &self.shapes[0].dims[axis];
            let taken = rules::cut(&mut Judge::new(Symbols::Open), len, cut, axis)?;
            // A step that is never taken may be large enough to overflow a kernel's offsets.
            let step = if shape[axis] > 1 { int(taken.step) as isize } else { 1 };
            let first = if shape[axis] > 0 { size(taken.first) } else { 0 };
            strides[axis] = Stride { first, step };
        }

        let changes = self.differs_from(shape) || strides.iter().any(|stride| stride.step != 1);
        Ok(changes.then_some(strides))
    }
}

/// A dimension that has been bound.
pub(crate) fn int(dim: Poly) -> i64 {
    dim.as_int().expect("every dimension is a number")
}

pub(crate) fn size(dim: Poly) -> usize {
    int(dim) as usize
}

/// The shape of these dimensions, unless they are too many.
#[expect(clippy::result_large_err, reason = "the rules are `const fn`s, which cannot box")]
pub(crate) fn shape_from(dims: &[Poly]) -> Ruling {
    rules::rank(dims.len())?;
    Ok(Shape::new(dims).expect("the rank is in range"))
}

/// Applies a fallible conversion through a `map` whose closure cannot fail.
pub(crate) fn convert_each<T: Copy, U, A, B: Copy>(
    items: &[T],
    map: impl Fn(T, &mut dyn FnMut(A) -> B) -> U,
    convert: impl Fn(A) -> Result<B, Failure>,
    filler: B,
) -> Result<Vec<U>, Failure> {
    let mut failure = None;
    let mut convert = |value| {
        convert(value).unwrap_or_else(|error| {
            failure.get_or_insert(error);
            filler
        })
    };
    let converted = items.iter().map(|&item| map(item, &mut convert)).collect();
    failure.map_or(Ok(converted), Err)
}
