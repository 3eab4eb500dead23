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
    sync::Arc,
};
use tilewright_ir::{Extent, Graph, HostTensor, LazyTensor, Value, file::Contents};

const TEXT_EXTENSIONS: [&str; 4] = ["txtpb", "textproto", "prototxt", "pbtxt"];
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
    /// Those that have not been given a value.
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    /// Every listed input, with or without an initializer or a value.
    declared: HashMap<String, Port>,
    values: HashMap<TensorId, LazyTensor>,
}

struct Structure {
    body: Body,
    /// Indexed by [`TensorId`].
    names: Vec<String>,
    /// The inputs and initializers of the main graph.
    leaves: HashMap<String, TensorId>,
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
            decode(data)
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
        let leaves = leaves.map(|&id| (names[id.0].clone(), id)).collect();
        let declared: HashMap<String, Port> =
            graph.input.iter().map(|input| (input.name.clone(), Port::input(input))).collect();
        let inputs = body.inputs.iter().map(|id| declared[&names[id.0]].clone()).collect();
        let flow = Flow::of(&body);
        let (fixed, steering) = (flow.fixed(), flow.steering());
        Ok(Self {
            structure: Arc::new(Structure { body, names, leaves, fixed, steering, files }),
            declared,
            inputs,
            outputs: graph.output.iter().map(Port::output).collect(),
            values: HashMap::new(),
        })
    }

    /// The file that the model was opened from, and then those of its external data.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.structure.files.iter().map(PathBuf::as_path)
    }

    /// The inputs, in order, without those that are initializers or have been given a value.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs, in order and as declared. [`Graph::outputs`] has the shapes that the operators
    /// really give, and has an output that is listed twice only once.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Whether the values of an input determine a shape or an axis. If so, [`graph`](Self::graph)
    /// needs them from [`set_value`](Self::set_value). It is false for a name that is not among the
    /// [`inputs`](Self::inputs).
    ///
    /// An input behind a condition, a count or the position of a slice needs a value unless the
    /// model, as it is now, imports with shapes that surely do not depend on it. That takes an
    /// import to find out, so fix shapes first.
    pub fn needs_value(&self, input: &str) -> bool {
        let Structure { leaves, fixed, steering, body, .. } = &*self.structure;
        let imports = || self.import(true).is_ok_and(|graph| graph.check_open().is_ok());
        leaves.get(input).is_some_and(|id| {
            let is_open = body.inputs.binary_search(id).is_ok() && !self.values.contains_key(id);
            is_open && (fixed.contains(id) || (steering.contains(id) && !imports()))
        })
    }

    /// Overrides an initializer, or turns an input into one, which removes it from the inputs.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if the model has no such name, or declares another type or shape.
    pub fn set_value(&mut self, name: &str, value: impl Into<HostTensor>) -> Result<(), Error> {
        let (value, structure) = (value.into(), self.structure.clone());
        let id = *structure
            .leaves
            .get(name)
            .ok_or_else(|| self.unknown("input or initializer", name))?;
        let open = self.inputs.iter().find(|input| input.name == name);
        let port = open.or(self.declared.get(name)).cloned().unwrap_or_else(|| {
            // Initializers are numbered first.
            let stored = structure.body.initializers[id.0].1.as_ref();
            let shape = stored.ok().map(|stored| fixed(stored.shape()));
            let dtype = stored.map(|stored| Some(stored.dtype())).map_err(String::clone);
            Port { name: name.to_owned(), dtype, shape }
        });
        if port.dtype.as_ref().map_or(true, |dtype| dtype.is_some_and(|d| d != value.dtype())) {
            return Err(Error::InvalidArgument {
                cause: format!("the model has {port}, not {}{:?}", value.dtype(), value.shape()),
            });
        }
        self.fit(&port, value.shape())?;
        self.inputs.retain(|input| input.name != name);
        self.values.insert(id, value.into());
        Ok(())
    }

    /// Fixes the shape of an input, and with it the dimensions that it shares with others.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if the model has no such input, or declares another shape.
    pub fn set_shape(&mut self, input: &str, shape: &[usize]) -> Result<(), Error> {
        let index = self.inputs.iter().position(|port| port.name == input);
        let index = index.ok_or_else(|| self.unknown("input", input))?;
        self.fit(&self.inputs[index].clone(), shape)?;
        self.inputs[index].shape = Some(fixed(shape));
        Ok(())
    }

    /// Fixes a symbolic dimension of the inputs, so that the graph does not have it.
    ///
    /// Most models need no such thing: their symbols stay open until validation. Those in which
    /// a length decides a rank, or the turns of a loop that must be unrolled, do.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if no input has that symbol.
    pub fn set_dim(&mut self, symbol: &str, len: usize) -> Result<(), Error> {
        let wanted = Extent::Symbolic(symbol.to_owned());
        if !self.inputs.iter().filter_map(Port::shape).any(|shape| shape.contains(&wanted)) {
            return Err(self.unknown("dimension", symbol));
        }
        self.bind(&HashMap::from([(symbol, len)]));
        Ok(())
    }

    /// Binds the symbols of `port` to `shape`, unless that contradicts it.
    fn fit(&mut self, port: &Port, shape: &[usize]) -> Result<(), Error> {
        let Some(declared) = port.shape() else { return Ok(()) };
        let mut bound = HashMap::new();
        let fits = declared.iter().zip(shape).all(|(extent, &len)| match extent {
            Extent::Symbolic(symbol) => *bound.entry(symbol.as_str()).or_insert(len) == len,
            _ => *extent == Extent::Fixed(len),
        });
        if !fits || declared.len() != shape.len() {
            return Err(Error::InvalidArgument {
                cause: format!("the model has {port}, not the shape {shape:?}"),
            });
        }
        self.bind(&bound);
        Ok(())
    }

    fn bind(&mut self, symbols: &HashMap<&str, usize>) {
        let ports =
            self.inputs.iter_mut().chain(&mut self.outputs).chain(self.declared.values_mut());
        for extent in ports.flat_map(|port| port.shape.iter_mut().flatten()) {
            if let Extent::Symbolic(symbol) = extent
                && let Some(&len) = symbols.get(symbol.as_str())
            {
                *extent = Extent::Fixed(len);
            }
        }
    }

    fn unknown(&self, what: &str, name: &str) -> Error {
        let inputs: Vec<String> = self.inputs.iter().map(Port::to_string).collect();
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
        self.import(false)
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
        let Self { inputs, outputs, values, .. } = self;
        Source { body, names, inputs, outputs, values, wants_proof }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("Model");
        model.field("inputs", &self.inputs).field("outputs", &self.outputs).finish_non_exhaustive()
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
