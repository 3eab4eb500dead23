//! Fixing a model's dimensions and inputs from the command line.

use crate::{
    arguments::{Dims, Keep},
    failure::Failure,
    files, npy, repeat,
};
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};
use tilewright::{
    DType, Graph, HostTensor, Inputs,
    onnx::{Model, Port},
};
use tilewright_ir::{Printable, shell_word};

pub fn refuse_repeats<T>(option: &str, named: &[(String, T)]) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    match named.iter().find(|(name, _)| !seen.insert(name)) {
        Some((name, _)) => Err(Failure::WrongCall(format!("{option} gives `{name}` twice"))),
        None => Ok(()),
    }
}

pub fn set_dims(model: &mut Model, dims: &Dims) -> Result<(), Failure> {
    refuse_repeats("--dim", &dims.sizes)?;
    Ok(dims.sizes.iter().try_for_each(|(name, size)| model.set_dim(name, *size))?)
}

/// The tensors of the user's files.
pub struct Given {
    pub inputs: Inputs,
    /// These override an initializer, or determine a shape.
    pub constants: Inputs,
}

/// Fixes the model's shapes to those of the files. If runs go on from each other, the shapes that
/// may grow stay open.
pub fn set_inputs(
    model: &mut Model,
    given: &[(String, PathBuf)],
    keep: &Keep,
    goes_on: bool,
) -> Result<Given, Failure> {
    refuse_repeats("--input", given)?;
    let declared = model.inputs().to_vec();
    let declared: HashMap<_, _> = declared.iter().map(|port| (port.name(), port)).collect();
    let (mut shaped, mut constants) = (Vec::new(), Inputs::new());
    for (name, path) in given {
        let tensor = files::read_tensor(path)?;
        let port = declared.get(name.as_str());
        port.map_or(Ok(()), |port| check_dtype(port, &tensor, path))?;
        let may_grow = goes_on && (keep.covers(name) || name == repeat::MASK);
        let stays_open = may_grow && port.is_some_and(|port| port.shape().is_some());
        let fixed = if port.is_none() {
            constants = constants.with(name, &tensor);
            model.set_value(name, tensor)
        } else {
            shaped.push((name, tensor.clone()));
            match stays_open {
                true => model.clone().set_shape(name, tensor.shape()),
                false => model.set_shape(name, tensor.shape()),
            }
        };
        fixed.map_err(|error| Failure::in_file(path, error))?;
    }
    // Whether a condition needs a value depends on all the shapes.
    let mut inputs = Inputs::new();
    for (name, tensor) in shaped {
        if !keep.covers(name) && model.needs_value(name) {
            constants = constants.with(name, &tensor);
            model.set_value(name, tensor)?;
        } else {
            inputs = inputs.with(name, tensor);
        }
    }
    Ok(Given { inputs, constants })
}

fn check_dtype(port: &Port, tensor: &HostTensor, path: &Path) -> Result<(), Failure> {
    let Some(wanted) = port.dtype().filter(|&wanted| wanted != tensor.dtype()) else {
        return Ok(());
    };
    let (name, found) = (Printable(port.name()), tensor.dtype());
    let spelled = |dtype: DType| match npy::numpy_name(dtype) {
        Some(numpy) if numpy != dtype.name() => format!("{dtype} ({numpy})"),
        _ => dtype.to_string(),
    };
    // A JSON string is a Python string too.
    let file = serde_json::Value::from(path.to_string_lossy());
    let help = match npy::numpy_name(wanted) {
        _ if files::is_tensor_proto(path) => String::new(),
        Some(numpy) => format!(
            "\n  help: convert it with numpy: np.save({file}, np.load({file}).astype(\"{numpy}\"))"
        ),
        None => format!("\n  help: numpy has no {wanted}, so give a TensorProto .pb file"),
    };
    let (wanted, found) = (spelled(wanted), spelled(found));
    let cause = format!("the input `{name}` is {wanted}, but the file holds {found}{help}");
    Err(Failure::in_file(path, cause))
}

/// Imports the model, and says so if that needs the values of some inputs.
pub fn import(model: &Model) -> Result<Graph, Failure> {
    model.graph().map_err(|error| asking_for_values(model, error))
}

/// Adds to a failure which inputs determine a shape, if any do.
pub fn asking_for_values(model: &Model, error: impl Into<Failure>) -> Failure {
    let needed = model.inputs().iter().map(Port::name).filter(|name| model.needs_value(name));
    match (error.into(), options("--input", needed, "FILE")) {
        (error, options) if options.is_empty() => error,
        (error, options) => Failure::Refused(format!(
            "{error}\n  help: some inputs determine a shape; give `run` or `profile` {options}"
        )),
    }
}

/// As the user would type them: `--dim batch=N --dim length=N`.
pub fn options<'a>(option: &str, names: impl IntoIterator<Item = &'a str>, value: &str) -> String {
    let options = names.into_iter().map(|name| format!("{option} {}={value}", shell_word(name)));
    options.collect::<Vec<_>>().join(" ")
}
