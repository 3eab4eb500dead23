//! The body of an `#[onnx]` function.

use super::{item::View, signature::Signature};
use crate::Tensor;
use std::path::Path;
use tilewright_ir::{
    self as ir, DiagnosticKind, Element, Failure, Origin, caller_place, origin_at,
};

/// One call of a model.
pub struct OnnxCall<'a> {
    pub signature: &'static Signature,
    /// The crate's folder if the path is a literal, and else empty.
    pub folder: &'a str,
    pub path: &'a dyn AsRef<Path>,
    /// What the names of its parameters start with.
    pub prefix: &'a str,
    /// The element type of each tensor of the result.
    pub results: &'a [ir::DType],
}

/// The outputs of a model, which have the declared types or are poisoned.
pub struct OnnxOutputs<'g>(Vec<ir::Value<'g>>);

impl<'g> OnnxOutputs<'g> {
    pub fn get<E: Element>(&self, index: usize) -> Tensor<'g, E> {
        Tensor::new(self.0[index])
    }
}

impl OnnxCall<'_> {
    /// Fails the constant being evaluated if models cannot be read.
    #[track_caller]
    pub const fn require_feature() {
        if cfg!(not(feature = "onnx")) {
            panic!("`#[onnx]` needs the feature `onnx` of tilewright");
        }
    }

    /// Adds the model to the graph of the arguments, which are tensors.
    #[track_caller]
    pub fn on<'g>(&self, arguments: &[View<'_, 'g>]) -> OnnxOutputs<'g> {
        let origin = origin_at(self.signature.name, caller_place());
        let mut values = Vec::new();
        arguments.iter().for_each(|view| view.each_tensor("", &mut |_, value| values.push(value)));
        let builder = values[0].builder();
        let mut outputs = None;
        let failed = builder.operator_at(origin.clone(), &values, || {
            let imported = builder.apart(|| self.import(&origin, arguments, &values));
            outputs = Some(imported.map_err(|cause| Failure::new(DiagnosticKind::Value, cause))?);
            Ok(values[0])
        });
        OnnxOutputs(outputs.unwrap_or_else(|| vec![failed; self.results.len()]))
    }

    #[cfg(not(feature = "onnx"))]
    fn import<'g>(
        &self,
        _: &Origin,
        _: &[View<'_, 'g>],
        _: &[ir::Value<'g>],
    ) -> Result<Vec<ir::Value<'g>>, String> {
        unreachable!("`require_feature` has refused the function")
    }

    #[cfg(feature = "onnx")]
    fn import<'g>(
        &self,
        origin: &Origin,
        arguments: &[View<'_, 'g>],
        values: &[ir::Value<'g>],
    ) -> Result<Vec<ir::Value<'g>>, String> {
        use super::{signature::Type, sizes::Sizes, unify::Expectation};
        use tilewright_onnx::{Caller, Error, Model};

        let (Self { signature, prefix, results, .. }, written) = (self, self.path.as_ref());
        let path = Path::new(self.folder).join(written);
        let in_file = |error| match error {
            Error::Io { .. } | Error::FileChanged { .. } => error.to_string(),
            _ => format!("{}: {}", written.display(), error.to_string().replace("\n   ", "")),
        };
        let model = Model::open(&path).map_err(in_file)?;
        let ports = model.outputs();
        if ports.len() != results.len() {
            let ports: Vec<String> = ports.iter().map(ToString::to_string).collect();
            let (path, ports, count) = (written.display(), ports.join(", "), results.len());
            return Err(format!(
                "{path}: the model's outputs are ({ports}), and the function has {count}"
            ));
        }
        let names = signature.arguments.iter().map(|member| member.name);
        let caller = Caller { origin, prefix, file: &path.to_string_lossy() };
        let mut outputs =
            model.call(caller, &Vec::from_iter(names.zip(values.to_vec()))).map_err(in_file)?;
        for ((output, port), &dtype) in outputs.iter().zip(ports).zip(*results) {
            if !output.is_poisoned() && output.dtype() != dtype {
                let (path, name) = (written.display(), port.name());
                return Err(format!(
                    "{path}: the model's output `{name}` is {output:?}, not of {dtype}"
                ));
            }
        }

        let mut sizes = Sizes::unbound(signature.variables.len());
        sizes.bind_members(signature.arguments, arguments);
        let types = match &signature.result {
            Type::Tuple(types) => types,
            only => std::slice::from_ref(only),
        };
        for ((output, port), ty) in outputs.iter_mut().zip(ports).zip(types) {
            let subject = &format!("as declared, the model's output `{}`", port.name());
            let (builder, origin) = (output.builder(), origin.clone());
            Expectation { builder, sizes: &sizes, origin, subject, is_argument: false }
                .check(ty, &mut View::Tensor(output));
        }
        Ok(outputs)
    }
}
