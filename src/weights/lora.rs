//! Folding LoRA adapters into the weights that they correct.

use super::{Entry, Weights, checkpoint::Opened, read::read_as};
use crate::error::Error;
use ndarray::{Array2, LinalgScalar, linalg::general_mat_mul};
use std::{collections::BTreeSet, sync::Arc};
use tilewright_ir::{DType, Element, HostTensor, LazyTensor, STATE_PREFIX};

/// What follows a layer's name to name its weight, and the two halves of `nn::Lora`.
const PARTS: [&str; 3] = ["weight", "lora_A.weight", "lora_B.weight"];

impl Weights {
    /// These weights with [adapters](crate::nn::Lora) folded in, for the model without them.
    ///
    /// For each `NAME.lora_A.weight` and `NAME.lora_B.weight`, the matrix `NAME.weight` gains
    /// `scale * B * A`, in `f32` unless it is `f64`. Any other parameter that `adapters` holds, such
    /// as a trained head, takes the place of its key here. Both sides go by their prefixes.
    ///
    /// # Errors
    /// [`Error::Adapters`] if there are none, or a half or a weight is missing or has another
    /// shape, or the scale is not finite. [`Error::FileChanged`], [`Error::Io`] or
    /// [`Error::HostMemory`] if a tensor cannot be read.
    pub fn merge_lora(mut self, adapters: &Self, scale: f64) -> Result<Self, Error> {
        if !(scale as f32).is_finite() {
            return Err(refusal(format!("the scale is {scale:?}")));
        }
        let parameters = || adapters.entries().filter(|it| !it.name.starts_with(STATE_PREFIX));
        let layers = parameters().filter_map(|entry| layer_of(entry.name));
        let layers = BTreeSet::from_iter(layers);
        if layers.is_empty() {
            return Err(refusal(format!("no key ends in `{}`", PARTS[1])));
        }
        let tensors = &mut Arc::make_mut(&mut self.contents).tensors;
        let key = |name: &str| format!("{}{name}", self.prefix);
        for Entry { name, stored, .. } in parameters() {
            tensors.insert(key(name), stored.cloned().map(Opened::new));
        }
        for layer in layers {
            let names = PARTS.map(|part| [layer, part].concat());
            let [weight, down, up] =
                names.each_ref().map(|name| match tensors.remove(&key(name)) {
                    Some(Ok(Opened { values, .. })) if values.dtype().is_float() => Ok(values),
                    Some(_) => Err(refusal(format!("`{name}` is not of f16, bf16, f32 or f64"))),
                    None => Err(refusal(format!("there is no `{name}`"))),
                });
            let merged = merged(&names[0], [weight?, down?, up?], scale)?;
            tensors.insert(key(&names[0]), Ok(Opened::new(merged)));
        }
        Ok(self)
    }
}

/// The start of a half's name, up to and with the dot.
fn layer_of(name: &str) -> Option<&str> {
    let layer = PARTS[1..].iter().find_map(|half| name.strip_suffix(half))?;
    (layer.is_empty() || layer.ends_with('.')).then_some(layer)
}

fn merged(name: &str, parts: [LazyTensor; 3], scale: f64) -> Result<HostTensor, Error> {
    let [weight, down, up] = parts.each_ref().map(LazyTensor::shape);
    if !matches!((down, up), (&[rank, inputs], &[out, same]) if rank == same && weight == [out, inputs])
    {
        let cause = format!("`{name}` is {weight:?}, and its adapter is {up:?} times {down:?}");
        return Err(refusal(cause));
    }
    match parts[0].dtype() {
        DType::F64 => sum(name, &parts, scale),
        _ => sum(name, &parts, scale as f32),
    }
}

fn sum<E: Element + LinalgScalar>(
    name: &str,
    [weight, down, up]: &[LazyTensor; 3],
    scale: E,
) -> Result<HostTensor, Error> {
    let matrix = |values| -> Result<Array2<E>, Error> {
        let array = read_as(name, values, E::DTYPE)?.to_array()?;
        Ok(array.into_dimensionality().expect("it has two axes"))
    };
    let mut weight = matrix(weight)?;
    general_mat_mul(scale, &matrix(up)?, &matrix(down)?, E::one(), &mut weight);
    Ok(weight.into())
}

fn refusal(cause: String) -> Error {
    Error::Adapters { cause }
}
