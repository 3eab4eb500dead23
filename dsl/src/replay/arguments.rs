//! An operator's arguments in the replay, as its rule takes them.

use super::{state::Replay, value::Value};
use tilewright_ir::{
    DType, attempt, each,
    primitive::{Padding, Window},
    rules::{self, Cut, Fault, MAX_RANK, MAX_SPATIAL, Number, Poly, Shape},
};

/// Why an operator gives no value.
#[expect(clippy::large_enum_variant, reason = "a constant cannot box")]
pub(crate) enum Stop {
    /// An argument is not known well enough to apply the rule.
    Deferred,
    Refuted(Fault),
    /// A number cannot take the type.
    Misfit(Number, DType),
    Unsupported,
}

pub(crate) type Step<T = Value> = Result<T, Stop>;

/// `?` for a rule.
macro_rules! rule {
    ($ruling:expr) => {
        match $ruling {
            Ok(value) => value,
            Err(fault) => return Err($crate::replay::Stop::Refuted(fault)),
        }
    };
}
pub(crate) use rule;

/// A list of at most `MAX_RANK` items.
pub(crate) struct Few<T> {
    pub(super) items: [T; MAX_RANK],
    pub(super) len: usize,
}

impl<T> Few<T> {
    pub(crate) const fn as_slice(&self) -> &[T] {
        self.items.split_at(self.len).0
    }
}

pub(crate) const fn tensor(value: &Value) -> Step<&Shape> {
    if let Value::Tensor(_, shape) = value { Ok(shape) } else { Err(Stop::Deferred) }
}

pub(crate) const fn int(value: &Value) -> Step<i64> {
    match value {
        Value::Integer(value, _) if let Some(value) = value.as_int() => Ok(value),
        _ => Err(Stop::Deferred),
    }
}

impl Replay {
    /// The length of a list that has an entry for each axis.
    const fn axis_count(&self, list: &Value) -> Step<usize> {
        let Some(len) = self.length(list).as_int() else { return Err(Stop::Deferred) };
        rule!(rules::rank(len as usize));
        Ok(len as usize)
    }

    /// A list of integers. A single one stands for `repeat` of itself.
    pub(crate) const fn dims(&mut self, list: &Value, repeat: usize) -> Step<Shape> {
        if let Value::Integer(dim, _) = list {
            return Ok(Shape { rank: repeat, dims: [*dim; _], ..Shape::SCALAR });
        }
        let mut shape = Shape::SCALAR;
        if let Value::List(cells) = list
            && cells.len <= MAX_RANK
        {
            // Literal shapes are so common that the calls below would double the cost of a reshape.
            shape.rank = cells.len;
            each!(i in 0, cells.len => { shape.dims[i] = self.item(*cells, i).as_poly(); });
            return Ok(shape);
        }
        shape.rank = attempt!(self.axis_count(list));
        each!(i in 0, shape.rank => { shape.dims[i] = self.item_at(list, &Poly::size(i)).as_poly(); });
        Ok(shape)
    }

    pub(crate) const fn axes(&mut self, list: &Value, rank: usize) -> Step<Few<i64>> {
        let mut axes = Few { items: [0, 1, 2, 3, 4, 5, 6, 7], len: rank };
        if !matches!(list, Value::All) {
            let dims = attempt!(self.dims(list, 1));
            each!(i in 0, dims.rank => { axes.items[i] = attempt!(int(&Value::size(dims.dims[i]))); });
            axes.len = dims.rank;
        }
        Ok(axes)
    }

    /// What is added before and after each axis.
    pub(super) const fn paddings(&mut self, list: &Value, axes: usize) -> Step<Few<(Poly, Poly)>> {
        let all = list.as_poly();
        let mut sides = Few { items: [(all, all); _], len: axes };
        if !matches!(list, Value::Integer(..)) {
            sides.len = attempt!(self.axis_count(list));
            each!(i in 0, sides.len => {
                let entry = self.item_at(list, &Poly::size(i));
                let [before, after, ..] = attempt!(self.dims(&entry, 2)).dims;
                sides.items[i] = (before, after);
            });
        }
        Ok(sides)
    }

    /// The padding of every axis of `x`.
    pub(crate) const fn around(&mut self, x: &Shape, paddings: &Value) -> Step<Few<Padding<Poly>>> {
        let sides = attempt!(self.paddings(paddings, x.rank));
        let mut items = [Padding { before: Poly::ZERO, after: Poly::ZERO, between: Poly::ZERO }; _];
        each!(i in 0, sides.len => { (items[i].before, items[i].after) = sides.items[i]; });
        Ok(Few { items, len: sides.len })
    }

    pub(crate) const fn cuts(&self, slices: &Value) -> Step<Few<Cut<Poly>>> {
        let Value::Slices(cells) = *slices else { return Err(Stop::Deferred) };
        rule!(rules::rank(cells.len));
        let mut cuts = Few { items: [Cut::Index(Poly::ZERO); _], len: cells.len };
        each!(i in 0, cells.len => {
            cuts.items[i] = match self.item(cells, i) {
                Value::Cut(cut) => cut,
                index => Cut::Index(index.as_poly()),
            };
        });
        Ok(cuts)
    }

    /// One window for each of `sizes`.
    pub(crate) const fn windows(
        &mut self,
        sizes: &[Poly],
        spatial: usize,
        [stride, padding, dilation]: [&Value; 3],
    ) -> Step<[Window<Poly>; MAX_SPATIAL]> {
        let (stride, dilation) =
            (attempt!(self.dims(stride, spatial)), attempt!(self.dims(dilation, spatial)));
        let padding = attempt!(self.paddings(padding, spatial));
        let lengths = [sizes.len(), stride.rank, padding.len, dilation.rank];
        each!(i in 0, lengths.len() => { rule!(rules::one_per_spatial_axis(lengths[i], spatial)); });
        let (zero, one) = (Poly::ZERO, Poly::ONE);
        let mut windows =
            [Window { size: one, stride: one, dilation: one, before: zero, after: zero }; _];
        each!(i in 0, spatial => {
            let (before, after) = padding.items[i];
            windows[i] = Window { size: sizes[i], stride: stride.dims[i], dilation: dilation.dims[i], before, after };
        });
        Ok(windows)
    }
}
