//! A model as one message, or as a message and a file of weights.

use crate::{
    Error, file,
    proto::{DataLocation, Message, ModelProto, StringStringEntryProto},
};
use bytes::Bytes;
use std::{ffi::OsStr, path::Path};
use tilewright_ir::file::{Contents, Destination, Drafts};

/// Smaller tensors stay in the model, where shape inference can read them.
const LEAST_EXTERNAL_BYTES: usize = 1024;
/// Each external tensor starts on a page, so that a runtime can map it.
const PAGE: [u8; 4096] = [0; _];

/// The model's message, unless that has over `most` bytes.
pub(super) fn to_bytes(model: &ModelProto, most: usize) -> Result<Vec<u8>, Error> {
    let tensors = model.graph.iter().flat_map(|graph| &graph.initializer);
    let weights: usize = tensors.filter_map(|it| it.raw_data.as_ref()).map(Contents::len).sum();
    let bytes = (weights <= most).then(|| model.to_bytes()).filter(|bytes| bytes.len() <= most);
    bytes.ok_or_else(|| Error::TooLarge {
        cause: format!(
            "the model, with {weights} bytes of weights, passes 2 GiB; \
             `export_to_file` can write those beside a regular file"
        ),
    })
}

/// Writes the weights to a file of their own if the message would have over `most` bytes.
pub(super) fn write(path: &Path, mut model: ModelProto, most: usize) -> Result<(), Error> {
    let destination = Destination::of(path).map_err(file::at(path))?;
    let mut drafts = Drafts::default();
    let message = match to_bytes(&model, most) {
        Err(_) if !destination.is_stream() => {
            let beside = path.with_added_extension("data");
            let location = beside.file_name().and_then(OsStr::to_str).ok_or_else(|| {
                Error::Export { cause: format!("ONNX cannot name {beside:?}: it is not UTF-8") }
            })?;
            let weights = take_weights(&mut model, location)?;
            let parts = Vec::from_iter(weights.iter().map(|part| &part[..]));
            let drafted = Destination::of(&beside).and_then(|it| drafts.add(&it, &parts));
            drafted.map_err(file::at(&beside))?;
            to_bytes(&model, most)?
        }
        whole => whole?,
    };
    drafts.add(&destination, &[&message]).map_err(file::at(path))?;
    drafts.commit().map_err(|(path, cause)| Error::Io { path, cause })
}

/// Has the large tensors refer to the file `location`, and gives the parts of that file.
fn take_weights(model: &mut ModelProto, location: &str) -> Result<Vec<Bytes>, Error> {
    let (mut parts, mut end) = (Vec::new(), 0_usize);
    for tensor in model.graph.iter_mut().flat_map(|graph| &mut graph.initializer) {
        let Some(data) = tensor.raw_data.take_if(|data| data.len() >= LEAST_EXTERNAL_BYTES) else {
            continue;
        };
        let offset = end.next_multiple_of(PAGE.len());
        let entries = [
            ("location", location.to_owned()),
            ("offset", offset.to_string()),
            ("length", data.len().to_string()),
        ];
        tensor.external_data =
            entries.map(|(key, value)| StringStringEntryProto { key: key.into(), value }).into();
        tensor.data_location = Some(DataLocation::EXTERNAL);
        parts.push(Bytes::from_static(&PAGE).slice(..offset - end));
        parts.push(data.read().map_err(Error::unread)?);
        end = offset + data.len();
    }
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Model, tensor::vector};
    use tilewright_ir::{Builder, DType, graph::Parts};

    #[test]
    fn only_a_model_past_the_limit_has_a_file_of_weights() {
        let lengths = [("a", 300), ("b", 2), ("c", 1100)];
        let builder = Builder::new();
        for (name, len) in lengths {
            let weight = builder.parameter(name, DType::F32, &[len.into()], Default::default());
            builder.output(&format!("{name}.exp"), weight.exp());
        }
        let values = |name: &str| {
            let (_, len) = lengths.iter().find(|it| it.0 == name)?;
            Some(vector((0..*len).map(|at| (at + len) as f32).collect()))
        };
        let (graph, folder) = (builder.finish(), tempfile::tempdir().unwrap());
        for (most, files) in [(10_000, 1), (5700, 2), (1000, 2)] {
            let path = folder.path().join(format!("{most}.onnx"));
            write(&path, super::super::model(&graph, values).unwrap(), most).unwrap();
            let model = Model::open(&path).unwrap();
            assert_eq!(model.files().count(), files);
            let graph = model.graph().unwrap();
            let read =
                Parts::of(&graph).parameters.iter().map(|it| it.default.as_ref()?.read().ok());
            assert_eq!(Vec::from_iter(read), lengths.map(|it| values(it.0)));
        }
        let data = std::fs::metadata(folder.path().join("1000.onnx.data")).unwrap();
        assert_eq!(data.len(), 4096 + 4400);
    }
}
