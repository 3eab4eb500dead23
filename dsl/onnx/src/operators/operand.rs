//! What is known of a tensor's elements while the graph is built.

use super::{
    position::Position,
    refusal::{Outcome, Refusal, ensure, invalid, unsupported},
};
use crate::{limits::MAX_PORTS, narrow::Narrow};
use std::rc::Rc;
use tilewright_ir::{DType, Dim, EAGER_FOLD_ELEMENTS, Element, Failure, Value};

/// An integer tensor of at most this many elements may be a shape.
pub(crate) const SHAPE_ELEMENTS: usize = 64;

#[derive(Clone)]
pub(crate) struct Operand<'g> {
    pub(crate) value: Value<'g>,
    /// The elements of a small integer tensor that is made from symbolic dimensions.
    pub(crate) elements: Option<Rc<[Dim<'g>]>>,
    /// Those that are known, if it joins such tensors with others that the run computes.
    pub(crate) some_elements: Option<Rc<[Option<Dim<'g>>]>>,
    /// The `f32` values that narrow floats were rounded from, if its readers take those instead.
    pub(crate) unrounded: Option<Value<'g>>,
    /// Its one element, if that is an integer which the run computes.
    pub(crate) position: Option<Position<'g>>,
    /// Its type in the file, if the value only holds the numbers of that.
    pub(crate) narrow: Option<Narrow>,
    /// The bytes that those numbers come from, if the file has them.
    pub(crate) bytes: Option<Value<'g>>,
    /// What it is, if it is no tensor. The value then means nothing.
    pub(crate) container: Option<Container<'g>>,
}

/// Their structure is known on import. An optional that has an element is just that element.
#[derive(Clone)]
pub(crate) enum Container<'g> {
    Sequence(Rc<[Value<'g>]>),
    Nothing,
}

impl<'g> From<Value<'g>> for Operand<'g> {
    fn from(value: Value<'g>) -> Self {
        Self {
            value,
            elements: None,
            some_elements: None,
            unrounded: None,
            position: None,
            narrow: None,
            bytes: None,
            container: None,
        }
    }
}

impl<'g> Operand<'g> {
    /// Its tensors, if it is a sequence.
    pub(crate) fn items(&self) -> Outcome<&[Value<'g>]> {
        match &self.container {
            Some(Container::Sequence(items)) => Ok(items),
            _ => Err(invalid("an input is no sequence")),
        }
    }

    /// Its elements, if it is like a shape and they are known without validation.
    pub(super) fn followed(&self) -> Option<Vec<Dim<'g>>> {
        if let Some(elements) = &self.elements {
            return Some(elements.to_vec());
        }
        let constant = self.value.as_constant().filter(|_| is_shape_like(self.value))?;
        let numbers: Vec<i64> = match constant.dtype() {
            DType::I64 => constant.to_vec().ok()?,
            DType::I32 => constant.to_vec::<i32>().ok()?.into_iter().map(i64::from).collect(),
            _ => constant.to_vec::<bool>().ok()?.into_iter().map(i64::from).collect(),
        };
        Some(numbers.into_iter().map(Dim::fixed).collect())
    }

    /// Each of its elements that is known, if it is like a shape.
    pub(super) fn partly_followed(&self) -> Option<Vec<Option<Dim<'g>>>> {
        let all = || Some(self.followed()?.into_iter().map(Some).collect());
        let none = || {
            let len = product(&self.value.dims()).get().filter(|_| is_shape_like(self.value))?;
            Some(vec![None; len as usize])
        };
        self.some_elements.as_deref().map(<[_]>::to_vec).or_else(all).or_else(none)
    }

    /// Its elements as dimensions, which validation computes if need be. The work grows with lengths.
    pub(super) fn dims(&self, are_lengths: bool) -> Outcome<Vec<Dim<'g>>> {
        if let Some(followed) = self.followed() {
            return Ok(followed);
        }
        let count = known(product(&self.value.dims()), "the length of a list")?;
        // The longest list is that of the parts of a `Split`.
        ensure!(count <= MAX_PORTS as i64, "a list of sizes or axes has {count} entries");
        let integers = self.value.cast(DType::I64);
        refuse_cut_in_region(integers)?;
        let known = |index: usize| *self.some_elements.as_ref()?.get(index)?;
        let measured = if are_lengths { Value::measured_length } else { Value::measured };
        let each = |index| known(index).unwrap_or_else(|| measured(integers, index));
        Ok((0..count as usize).map(each).collect())
    }
}

/// The run can read a size only where it has one value.
pub(super) fn refuse_cut_in_region(size: Value) -> Outcome<()> {
    if size.is_constant() || !size.builder().is_inside_region() {
        return Ok(());
    }
    Err(unsupported("a shape depends on data, inside a branch or loop that runs on the target"))
}

pub(super) fn is_shape_like(value: Value) -> bool {
    let len = || if value.rank() == 0 { Some(1) } else { value.dim(0).get() };
    matches!(value.dtype(), DType::I64 | DType::I32 | DType::Bool)
        && value.rank() <= 1
        && len().is_some_and(|len| len <= SHAPE_ELEMENTS as i64)
}

pub(super) fn product<'g>(dims: &[Dim<'g>]) -> Dim<'g> {
    dims.iter().fold(Dim::fixed(1), |product, &dim| product * dim)
}

fn still_open(what: &str) -> Refusal {
    unsupported(format!("{what} must be known on import; fix the dimensions that it depends on"))
}

/// The value of a dimension that decides the structure of the graph.
pub(super) fn known(dim: Dim, what: &str) -> Outcome<i64> {
    if dim.builder().is_some() { Err(still_open(what)) } else { Ok(dim.known(what)?) }
}

/// The elements of a small tensor that decides the structure of the graph.
pub(super) fn known_values<E: Element>(value: Value, what: &str) -> Outcome<Vec<E>> {
    let value = value.cast(E::DTYPE);
    if value.is_poisoned() {
        return Err(Failure::Poisoned.into());
    }
    value.as_constant().and_then(|constant| constant.to_vec().ok()).ok_or_else(|| {
        unsupported(format!(
            "{what} must be known on import; fix the dimensions that it depends on, and compute it \
             from constants of at most {EAGER_FOLD_ELEMENTS} elements"
        ))
    })
}

pub(super) fn known_truth(value: Value, what: &str) -> Outcome<bool> {
    only(known_values(value, what)?, what)
}

/// A tensor of one element as a `bool` of rank 0.
pub(crate) fn as_condition(value: Value) -> Value {
    value.cast(DType::Bool).reshape(&[])
}

/// The value of such a condition, if it is known.
pub(crate) fn truth(condition: Value) -> Option<bool> {
    condition.as_constant()?.to_vec().ok()?.pop()
}

pub(super) fn only<T>(mut list: Vec<T>, what: &str) -> Outcome<T> {
    ensure!(list.len() == 1, "{what} must be one value, not {}", list.len());
    Ok(list.remove(0))
}
