//! A model as a part of another graph, with that graph's tensors as its inputs.

use super::{Source, outputs};
use crate::{Error, Port};
use std::collections::HashMap;
use tilewright_ir::{Builder, Dim, Extent, Origin, Value};

/// Who calls a model.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    /// What is blamed for an argument that does not fit.
    pub origin: &'a Origin,
    /// What the names of the model's parameters start with, unless it is empty.
    pub prefix: &'a str,
    /// Tells models apart. Only calls of the same one share parameters.
    pub file: &'a str,
}

impl Caller<'_> {
    /// The parameter for the initializer `name`, which `declare` adds or finds under a key.
    pub(super) fn parameter<'g>(
        &self,
        builder: &'g Builder,
        name: &str,
        declare: impl FnOnce(&str) -> Value<'g>,
    ) -> Result<Value<'g>, Error> {
        let key =
            if self.prefix.is_empty() { name.into() } else { format!("{}.{name}", self.prefix) };
        let Some(earlier) = builder.leaf_named(&key) else {
            return Ok(declare(&key).label(self.file));
        };
        if earlier.origin().label() == Some(self.file) {
            return Ok(earlier);
        }
        Err(Error::InvalidArgument {
            cause: format!(
                "the graph has another `{key}` already; give this model's weights another prefix \
                 with `name = \"..\"`"
            ),
        })
    }
}

/// `arguments` have the names that the caller's signature gives them, and none is poisoned.
pub(crate) fn call<'g>(
    source: &Source,
    caller: Caller,
    arguments: &[(&str, Value<'g>)],
) -> Result<Vec<Value<'g>>, Error> {
    check_order(source.inputs, arguments)?;
    let (builder, mut symbols) = (arguments[0].1.builder(), HashMap::new());
    let mut checked = Vec::new();
    for (port, &(name, value)) in source.inputs.iter().zip(arguments) {
        let claim = format!("`{name}` is the model's input {port}, so it must be");
        let is_unfit = port.dtype().is_some_and(|dtype| dtype != value.dtype())
            || port.shape().is_some_and(|shape| shape.len() != value.rank());
        if is_unfit {
            let cause = format!("`{name}` is {value:?}, and the model's input is {port}");
            return Err(Error::InvalidArgument { cause });
        }
        let mut shape = value.dims();
        for (dim, extent) in shape.iter_mut().zip(port.shape().unwrap_or_default()) {
            *dim = match extent {
                Extent::Fixed(len) => Dim::from_integer(*len),
                Extent::Symbolic(symbol) => *symbols.entry(symbol).or_insert(*dim),
                _ => *dim,
            };
        }
        checked.push(builder.operator_at(caller.origin.clone(), &[value], || {
            builder.checks_argument();
            Ok(value.expect("", &claim, value.dtype(), &shape))
        }));
    }
    if let Some(&poisoned) = checked.iter().find(|value| value.is_poisoned()) {
        return Ok(vec![poisoned; source.outputs.len()]);
    }
    let mut checked = checked.into_iter();
    let input =
        |port: &Port| port.dtype.clone().map(|_| checked.next().expect("they were counted"));
    Ok(outputs(builder, source, Some(caller), input)?.into_iter().map(|it| it.1).collect())
}

/// Arguments go by position. Tokens and their mask have one type, so only names can show a swap.
fn check_order(inputs: &[Port], arguments: &[(&str, Value)]) -> Result<(), Error> {
    let is_misplaced = |((name, _), port): (&(&str, Value), &Port)| {
        port.name != *name && inputs.iter().any(|other| other.name == *name)
    };
    let given = if inputs.len() != arguments.len() || inputs.is_empty() {
        format!("the function has {}", arguments.len())
    } else if arguments.iter().zip(inputs).any(is_misplaced) {
        "the function has them in another order".into()
    } else {
        return Ok(());
    };
    let inputs: Vec<String> = inputs.iter().map(Port::to_string).collect();
    Err(Error::InvalidArgument {
        cause: format!("the model's inputs are ({}), and {given}", inputs.join(", ")),
    })
}
