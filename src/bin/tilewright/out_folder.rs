//! The folder of `run --out`, which holds the outputs of one run and of no other.

use crate::{
    arguments::{Format, Keep},
    failure::Failure,
    npy,
    writes::Writes,
};
use clap::ValueEnum;
use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};
use tilewright::{Graph, Outputs, onnx};

pub struct OutFolder {
    format: Format,
    /// Each output's name and file, as the model lists them, which may be one tensor twice.
    files: Vec<(String, PathBuf)>,
    writes: Writes,
}

impl OutFolder {
    /// Fails before a long run, and not after it. `read` are the files that the run reads.
    pub fn prepare(
        folder: &Path,
        format: Format,
        model: &onnx::Model,
        graph: &Graph,
        keep: &Keep,
        read: &[PathBuf],
    ) -> Result<Self, Failure> {
        let leaves = |output: &str| !keep.feeds(output, model.inputs());
        if format == Format::Npy
            && let Some(output) = graph
                .outputs()
                .iter()
                .find(|it| leaves(it.name()) && npy::numpy_name(it.dtype()).is_none())
        {
            let cause = format!("numpy has no type for the output {output}; give --format pb");
            return Err(Failure::Refused(cause));
        }
        let ports = model.outputs().iter().enumerate().filter(|(_, port)| leaves(port.name()));
        let (names, paths): (Vec<String>, Vec<PathBuf>) = ports
            .map(|(at, port)| (port.name().into(), folder.join(file_name(at, format))))
            .unzip();
        let found = fs::create_dir_all(folder).and_then(|()| outputs_in(folder));
        let mut obsolete = found.map_err(|error| Failure::in_file(folder, error))?;
        let replaced: HashSet<&PathBuf> = paths.iter().collect();
        obsolete.retain(|path| !replaced.contains(path));
        let writes = Writes::plan(read, &paths, obsolete)?;
        Ok(Self { format, files: names.into_iter().zip(paths).collect(), writes })
    }

    pub fn write(mut self, outputs: &Outputs) -> Result<(), Failure> {
        let by_name: HashMap<_, _> = outputs.iter().collect();
        for (name, path) in &self.files {
            let tensor = by_name[name.as_str()];
            let header = match self.format {
                Format::Npy => {
                    npy::header(tensor).map_err(|error| Failure::in_file(path, error))?
                }
                Format::Pb => onnx::tensor_header(name, tensor),
            };
            self.writes.add(path, &[&header, tensor.as_bytes()])?;
        }
        self.writes.commit()
    }
}

fn file_name(position: usize, format: Format) -> String {
    match format {
        Format::Npy => format!("output_{position}.npy"),
        Format::Pb => format!("output_{position}.pb"),
    }
}

/// The files that a run could have written.
fn outputs_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let is_output = |name: &str| {
        let position = name.split(['_', '.']).nth(1).and_then(|digits| digits.parse().ok());
        let mut formats = Format::value_variants().iter();
        position.is_some_and(|position| formats.any(|&it| name == file_name(position, it)))
    };
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_str().is_some_and(is_output) && entry.path().is_file() {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}
