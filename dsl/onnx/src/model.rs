//! A model that has been read, and what the user fixes in it before it becomes a graph.

use crate::{
    Error, Port,
    body::{Body, TensorId},
    external::ExternalFiles,
    import::{self, Caller, Flow, Source},
    proto::{Message, ModelProto},
    resolve::resolve,
    tensor::TensorReader,
};
use bytes::Bytes;
use std::{
    collections::{HashMap, HashSet},
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};
use tilewright_ir::{Extent, Graph, HostTensor, LazyTensor, Value, file::Contents, loose};

const TEXT_EXTENSIONS: [&str; 4] = ["txtpb", "textproto", "prototxt", "pbtxt"];
/// The formats that `onnx.save` also writes, by their extensions.
const OTHER_FORMATS: [(&str, &str); 4] = [
    ("json", "JSON"),
    ("onnxjson", "JSON"),
    ("onnxtxt", "ONNX's textual syntax"),
    ("onnxtext", "ONNX's textual syntax"),
];
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// An ONNX model that has been read. Cloning does not copy its weights.
///
/// ```no_run
/// # use tilewright_onnx as onnx;
/// let mut model = onnx::Model::open("model.onnx")?;
/// for input in model.inputs() {
///     println!("{input}"); // image: f32[batch, 3, 224, 224]
/// }
/// model.set_dim("batch", 8)?;
/// let graph = model.graph()?;
/// # Ok::<(), onnx::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    structure: Arc<Structure>,
    values: HashMap<TensorId, LazyTensor>,
    /// The inputs whose shape was set.
    shapes: HashMap<TensorId, Vec<usize>>,
    /// The symbols that were set by name, to which every shape is held.
    dims: HashMap<String, usize>,
    /// Those that a shape or value showed. Another input may have another length for the name.
    shown: HashMap<String, usize>,
    /// What follows from the above. It is worked out on demand, so that setting n inputs takes n steps.
    derived: Derived,
}

#[derive(Clone, Default)]
struct Derived {
    inputs: OnceLock<Vec<Port>>,
    outputs: OnceLock<Vec<Port>>,
    imports_with_proof: OnceLock<bool>,
}

struct Structure {
    body: Body,
    /// Indexed by [`TensorId`].
    names: Vec<String>,
    /// The inputs and initializers of the main graph.
    leaves: HashMap<String, TensorId>,
    /// Every listed input, with or without an initializer.
    declared: HashMap<TensorId, Port>,
    outputs: Vec<Port>,
    /// The symbols of the inputs.
    symbols: HashSet<String>,
    /// The tensors whose values reach a shape or an axis.
    fixed: HashSet<TensorId>,
    /// Those whose values reach a condition, a count or the position of a slice.
    steering: HashSet<TensorId>,
    files: Vec<PathBuf>,
}

impl Model {
    /// Reads a binary model, or protobuf text if the name ends in `.txtpb`, `.textproto`,
    /// `.prototxt` or `.pbtxt`. External data must lie within the model's folder.
    ///
    /// Weights stay in their files until a session is built, which fails if a file has been written
    /// to by then. A built session owns its numbers.
    ///
    /// # Errors
    /// [`Error::Io`], [`Error::FileChanged`], [`Error::ExternalData`], and those of
    /// [`from_bytes`](Self::from_bytes).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let data = Contents::open(path).map_err(Error::unread)?;
        let extension = path.extension().unwrap_or_default();
        let proto = if TEXT_EXTENSIONS.iter().any(|text| extension.eq_ignore_ascii_case(text)) {
            let data = data.read().map_err(Error::unread)?;
            let text = str::from_utf8(&data);
            parse(text.map_err(|cause| Error::Parse {
                cause: format!("save the text as UTF-8: {cause}"),
            })?)
        } else {
            let format = OTHER_FORMATS.iter().find(|it| extension.eq_ignore_ascii_case(it.0));
            decode(data).map_err(|error| match (error, format) {
                (Error::Parse { .. }, Some((_, format))) => Error::Parse {
                    cause: format!(
                        "by its name the file is in {format}, which is not supported; \
                         convert it with `onnx.save(onnx.load(PATH), \"model.onnx\")`"
                    ),
                },
                (error, _) => error,
            })
        };
        Self::new(&proto?, ExternalFiles::beside(path))
    }

    /// Reads a binary model, whose weights then share the memory of `data`.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if it is empty, [`Error::Parse`], [`Error::Malformed`],
    /// [`Error::TooLarge`], [`Error::ExternalData`] if it has any, or [`Error::Unsupported`] if a
    /// function takes a subgraph.
    pub fn from_bytes(data: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Error> {
        Self::new(&decode(Bytes::from_owner(data).into())?, ExternalFiles::default())
    }

    /// Reads a model in protobuf's text format.
    ///
    /// # Errors
    /// Those of [`from_bytes`](Self::from_bytes).
    pub fn from_text(text: &str) -> Result<Self, Error> {
        Self::new(&parse(text)?, ExternalFiles::default())
    }

    fn new(proto: &ModelProto, files: ExternalFiles) -> Result<Self, Error> {
        let graph = proto.graph.as_ref();
        let graph =
            graph.ok_or_else(|| Error::Malformed { cause: "the model has no graph".into() })?;
        let mut tensors = TensorReader::new(files);
        let (body, names) = resolve(proto, graph, &mut tensors)?;
        let files = tensors.files.paths();
        let leaves = body.initializers.iter().map(|(id, _)| id).chain(&body.inputs);
        let leaves: HashMap<_, _> = leaves.map(|&id| (names[id.0].clone(), id)).collect();
        let declared: HashMap<_, _> =
            graph.input.iter().map(|input| (leaves[&input.name], Port::input(input))).collect();
        let symbols = body.inputs.iter().flat_map(|id| declared[id].symbols());
        let (symbols, flow) = (symbols.map(str::to_owned).collect(), Flow::of(&body));
        let structure = Structure {
            outputs: graph.output.iter().map(Port::output).collect(),
            fixed: flow.fixed(),
            steering: flow.steering(),
            body,
            names,
            leaves,
            declared,
            symbols,
            files,
        };
        Ok(Self {
            structure: Arc::new(structure),
            values: HashMap::new(),
            shapes: HashMap::new(),
            dims: HashMap::new(),
            shown: HashMap::new(),
            derived: Derived::default(),
        })
    }

    /// The file that the model was opened from, and then those of its external data.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.structure.files.iter().map(PathBuf::as_path)
    }

    /// The inputs, in order, without those that are initializers or have been given a value.
    pub fn inputs(&self) -> &[Port] {
        self.derived.inputs.get_or_init(|| {
            let open = self.structure.body.inputs.iter().filter(|id| !self.values.contains_key(id));
            open.map(|&id| self.port(id).bound(&self.shown)).collect()
        })
    }

    /// The outputs, in order and as declared. [`Graph::outputs`] has the shapes that the operators
    /// really give, and has an output that is listed twice only once.
    pub fn outputs(&self) -> &[Port] {
        let bound = |port: &Port| port.clone().bound(&self.dims).bound(&self.shown);
        self.derived.outputs.get_or_init(|| self.structure.outputs.iter().map(bound).collect())
    }

    /// Whether the values of an input determine a shape or an axis, with no weights in between.
    /// [`graph`](Self::graph) needs an axis from [`set_value`](Self::set_value). A shape that is not
    /// given so is read by each run, which rules out training, data flows and kept inputs. It is false
    /// for a name that is not among the [`inputs`](Self::inputs).
    ///
    /// An input behind a condition, a count or the position of a slice needs a value unless the
    /// model, as it is now, imports with shapes that surely do not depend on it. That takes an
    /// import to find out, so fix shapes first.
    pub fn needs_value(&self, input: &str) -> bool {
        let Structure { fixed, steering, .. } = &*self.structure;
        let import = || self.import(true).is_ok_and(|graph| graph.check_open().is_ok());
        let imports = || *self.derived.imports_with_proof.get_or_init(import);
        self.open_input(input)
            .is_some_and(|id| fixed.contains(&id) || (steering.contains(&id) && !imports()))
    }

    fn open_input(&self, name: &str) -> Option<TensorId> {
        let Structure { leaves, body, .. } = &*self.structure;
        let is_open =
            |id: &TensorId| body.inputs.binary_search(id).is_ok() && !self.values.contains_key(id);
        leaves.get(name).copied().filter(is_open)
    }

    /// What an input or initializer must be: as it is declared, and as the user has fixed it since.
    fn port(&self, id: TensorId) -> Port {
        let Structure { declared, body, names, .. } = &*self.structure;
        let mut port = declared.get(&id).cloned().unwrap_or_else(|| {
            // Initializers are numbered first.
            let stored = body.initializers[id.0].1.as_ref();
            let shape = stored.ok().map(|stored| fixed(stored.shape()));
            let dtype = stored.map(|stored| Some(stored.dtype())).map_err(String::clone);
            Port { name: names[id.0].clone(), dtype, shape }
        });
        port.shape = self.shapes.get(&id).map(|shape| fixed(shape)).or(port.shape);
        port.bound(&self.dims)
    }

    /// Overrides an initializer, or turns an input into one, which removes it from the inputs.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if the model has no such name, or declares another type or shape.
    pub fn set_value(&mut self, name: &str, value: impl Into<HostTensor>) -> Result<(), Error> {
        let (value, id) = (value.into(), self.structure.leaves.get(name));
        let id = *id.ok_or_else(|| self.unknown("input or initializer", name))?;
        let port = self.port(id);
        if port.dtype.as_ref().map_or(true, |dtype| dtype.is_some_and(|d| d != value.dtype())) {
            return Err(Error::InvalidArgument {
                cause: format!("the model has {port}, not {}{:?}", value.dtype(), value.shape()),
            });
        }
        if port.shape.is_some() {
            self.fit(id, value.shape())?;
        }
        self.values.insert(id, value.into());
        self.derived = Derived::default();
        Ok(())
    }

    /// Fixes the shape of an input, and with it the dimensions that it shares with others. Those
    /// may still be given another shape, since exporters put one name on axes that need not be equal.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if the model has no such input, or declares another shape.
    pub fn set_shape(&mut self, input: &str, shape: &[usize]) -> Result<(), Error> {
        self.fit(self.open_input(input).ok_or_else(|| self.unknown("input", input))?, shape)
    }

    /// Fixes a symbolic dimension of the inputs, so that the graph does not have it.
    ///
    /// Most models need no such thing: their symbols stay open until validation. Those in which
    /// a length decides a rank, or the turns of a loop that must be unrolled, do.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if no input has that symbol.
    pub fn set_dim(&mut self, symbol: &str, len: usize) -> Result<(), Error> {
        let is_bound = self.dims.contains_key(symbol) || self.shown.contains_key(symbol);
        if is_bound || !self.structure.symbols.contains(symbol) {
            return Err(self.unknown("dimension", symbol));
        }
        self.dims.insert(symbol.to_owned(), len);
        self.derived = Derived::default();
        Ok(())
    }

    /// Gives an input this shape, unless that contradicts its rank or a length that is fixed.
    fn fit(&mut self, id: TensorId, shape: &[usize]) -> Result<(), Error> {
        let port = self.port(id);
        let axes = || port.shape().unwrap_or_default().iter().zip(shape);
        let differs =
            |(extent, len): (&Extent, _)| matches!(extent, Extent::Fixed(it) if it != len);
        if port.shape().is_some_and(|declared| declared.len() != shape.len()) || axes().any(differs)
        {
            return Err(Error::InvalidArgument {
                cause: format!("the model has {port}, not the shape {shape:?}"),
            });
        }
        for (extent, &len) in axes() {
            if let Extent::Symbolic(symbol) = extent {
                self.shown.entry(symbol.clone()).or_insert(len);
            }
        }
        self.shapes.insert(id, shape.to_vec());
        self.derived = Derived::default();
        Ok(())
    }

    fn unknown(&self, what: &str, name: &str) -> Error {
        let inputs: Vec<String> = self.inputs().iter().map(Port::to_string).collect();
        let inputs = if inputs.is_empty() { "none".to_owned() } else { inputs.join(", ") };
        Error::InvalidArgument {
            cause: format!("the model has no {what} `{name}` (its inputs: {inputs})"),
        }
    }

    /// Imports the model. Symbolic dimensions stay open, weights become parameters that have
    /// their values as defaults, and every tensor keeps its name.
    ///
    /// Operands that do not fit their operator show when the graph is checked.
    ///
    /// # Errors
    /// [`Error::Unsupported`] with every node that cannot be imported, [`Error::TooLarge`] if its
    /// loops unroll too far, or [`Error::Malformed`] if an output is not of its declared type.
    /// [`Error::FileChanged`] or [`Error::Io`] if a constant cannot be read.
    pub fn graph(&self) -> Result<Graph, Error> {
        let model = self.clone();
        Ok(loose::with_reimport(self.import(false)?, move |symbols| {
            let inputs = model.inputs().iter().map(|port| port.clone().parted(symbols));
            import::graph(&Source { inputs: &Vec::from_iter(inputs), ..model.source(false) }).ok()
        }))
    }

    /// Adds the model to the graph of `arguments`, one for each input, and gives its outputs.
    #[doc(hidden)]
    pub fn call<'g>(
        &self,
        caller: Caller,
        arguments: &[(&str, Value<'g>)],
    ) -> Result<Vec<Value<'g>>, Error> {
        import::call(&self.source(false), caller, arguments)
    }

    fn import(&self, wants_proof: bool) -> Result<Graph, Error> {
        import::graph(&self.source(wants_proof))
    }

    fn source(&self, wants_proof: bool) -> Source<'_> {
        let Structure { body, names, .. } = &*self.structure;
        let (inputs, outputs, values) = (self.inputs(), self.outputs(), &self.values);
        Source { body, names, inputs, outputs, values, wants_proof }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("Model");
        model
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}

fn fixed(shape: &[usize]) -> Vec<Extent> {
    shape.iter().copied().map(Extent::Fixed).collect()
}

fn decode(data: Contents) -> Result<ModelProto, Error> {
    let start = data.slice(0..data.len().min(LFS_POINTER.len()));
    refuse_placeholder(&start.read().map_err(Error::unread)?)?;
    ModelProto::from_bytes(data)
}

fn parse(text: &str) -> Result<ModelProto, Error> {
    refuse_placeholder(text.trim_start().as_bytes())?;
    ModelProto::from_text(text)
}

/// What a failed download or checkout leaves in a model's place.
fn refuse_placeholder(data: &[u8]) -> Result<(), Error> {
    if data.is_empty() {
        Err(Error::InvalidArgument { cause: "the model is empty".into() })
    } else if data.starts_with(LFS_POINTER) {
        Err(Error::Parse {
            cause: "this is a Git LFS pointer; fetch the model with `git lfs pull`".into(),
        })
    } else {
        Ok(())
    }
}
