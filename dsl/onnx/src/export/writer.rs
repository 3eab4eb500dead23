//! Collects the nodes and initializers of an ONNX graph.

use crate::{
    Error, dtype,
    proto::{AttributeProto, AttributeType, GraphProto, NodeProto, ValueInfoProto},
    tensor::{to_proto, vector},
};
use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};
use tilewright_ir::{DType, HostTensor};

pub(super) struct Writer(RefCell<State>);

#[derive(Default)]
struct State {
    graph: GraphProto,
    /// Indexed by a wire's `id`.
    names: Vec<String>,
    /// The names of the inputs, outputs and parameters.
    reserved: HashSet<String>,
    /// The names of the inputs and parameters.
    leaves: HashSet<String>,
    /// What new names start with.
    stem: String,
    small_constants: HashMap<HostTensor, usize>,
}

/// Equal constants of at most this many elements are written once.
const SHARED_ELEMENTS: usize = 16;

/// A tensor of the ONNX graph.
#[derive(Clone, Copy)]
pub(super) struct Wire<'w> {
    pub(super) writer: &'w Writer,
    id: usize,
    pub(super) dtype: DType,
}

pub(super) enum Setting {
    Int(i64),
    Float(f32),
    Ints(Vec<i64>),
    Text(&'static str),
}

pub(super) type Settings = Vec<(&'static str, Setting)>;

impl Writer {
    pub(super) fn new(reserved: impl Iterator<Item = String>) -> Self {
        let stem = "dim".to_owned();
        Self(RefCell::new(State { reserved: reserved.collect(), stem, ..State::default() }))
    }

    pub(super) fn name_after(&self, stem: &str) {
        stem.clone_into(&mut self.0.borrow_mut().stem);
    }

    fn named(&self, name: String, dtype: DType) -> Wire<'_> {
        let names = &mut self.0.borrow_mut().names;
        names.push(name);
        Wire { writer: self, id: names.len() - 1, dtype }
    }

    fn fresh(&self, dtype: DType) -> Wire<'_> {
        let state = self.0.borrow();
        let mut name = format!("{}#{}", state.stem, state.names.len());
        while state.reserved.contains(&name) {
            name.push('_');
        }
        drop(state);
        self.named(name, dtype)
    }

    pub(super) fn input(&self, name: &str, dtype: DType) -> Wire<'_> {
        self.0.borrow_mut().leaves.insert(name.to_owned());
        self.named(name.to_owned(), dtype)
    }

    pub(super) fn initializer(&self, name: &str, value: &HostTensor) -> Wire<'_> {
        self.0.borrow_mut().graph.initializer.push(to_proto(name, value));
        self.input(name, value.dtype())
    }

    pub(super) fn constant(&self, value: impl Into<HostTensor>) -> Wire<'_> {
        let value = value.into();
        let is_small = value.len() <= SHARED_ELEMENTS;
        if is_small && let Some(&id) = self.0.borrow().small_constants.get(&value) {
            return Wire { writer: self, id, dtype: value.dtype() };
        }
        let wire = self.fresh(value.dtype());
        let state = &mut *self.0.borrow_mut();
        state.graph.initializer.push(to_proto(&state.names[wire.id], &value));
        state.small_constants.extend(is_small.then_some((value, wire.id)));
        wire
    }

    pub(super) fn ints(&self, values: &[i64]) -> Wire<'_> {
        self.constant(vector(values.to_vec()))
    }

    /// Adds a node whose outputs have these types.
    pub(super) fn node<const N: usize>(
        &self,
        operator: &str,
        inputs: &[Wire],
        settings: Settings,
        outputs: [DType; N],
    ) -> [Wire<'_>; N] {
        let outputs = outputs.map(|dtype| self.fresh(dtype));
        self.add_node(operator, inputs, settings, &outputs);
        outputs
    }

    fn add_node(&self, operator: &str, inputs: &[Wire], settings: Settings, outputs: &[Wire]) {
        let state = &mut *self.0.borrow_mut();
        let [input, output] = [inputs, outputs]
            .map(|wires| wires.iter().map(|wire| state.names[wire.id].clone()).collect());
        let attribute = settings.into_iter().map(attribute).collect();
        let op_type = operator.to_owned();
        state.graph.node.push(NodeProto {
            op_type,
            input,
            output,
            attribute,
            ..NodeProto::default()
        });
    }

    pub(super) fn output(&self, name: &str, wire: Wire) -> Result<(), Error> {
        if self.0.borrow().names[wire.id] == name {
            return Ok(());
        }
        if self.0.borrow().leaves.contains(name) {
            return Err(Error::Export {
                cause: format!("the output `{name}` has the name of an input or parameter"),
            });
        }
        self.add_node("Identity", &[wire], Vec::new(), &[self.named(name.to_owned(), wire.dtype)]);
        Ok(())
    }

    /// The graph, without what no output needs.
    pub(super) fn finish(
        self,
        input: Vec<ValueInfoProto>,
        output: Vec<ValueInfoProto>,
    ) -> GraphProto {
        let mut graph = self.0.into_inner().graph;
        let mut needed: HashSet<String> = output.iter().map(|info| info.name.clone()).collect();
        graph.node.reverse();
        graph.node.retain(|node| {
            let is_needed = node.output.iter().any(|name| needed.contains(name));
            needed.extend(node.input.iter().filter(|_| is_needed).cloned());
            is_needed
        });
        graph.node.reverse();
        graph.initializer.retain(|tensor| needed.contains(&tensor.name));
        GraphProto { name: "main".into(), input, output, ..graph }
    }
}

fn attribute((name, setting): (&str, Setting)) -> AttributeProto {
    let of = |kind| AttributeProto {
        name: name.to_owned(),
        r#type: Some(kind),
        ..AttributeProto::default()
    };
    match setting {
        Setting::Int(value) => AttributeProto { i: Some(value), ..of(AttributeType::INT) },
        Setting::Float(value) => AttributeProto { f: Some(value), ..of(AttributeType::FLOAT) },
        Setting::Ints(ints) => AttributeProto { ints, ..of(AttributeType::INTS) },
        Setting::Text(text) => AttributeProto { s: Some(text.into()), ..of(AttributeType::STRING) },
    }
}

impl Wire<'_> {
    /// An operator on this and other tensors, whose result has this one's type.
    pub(super) fn op(self, operator: &str, others: &[Self]) -> Self {
        self.op_with(operator, others, Vec::new())
    }

    pub(super) fn op_with(self, operator: &str, others: &[Self], settings: Settings) -> Self {
        self.writer.node(operator, &[&[self], others].concat(), settings, [self.dtype])[0]
    }

    /// The same tensor, as the result of an operator that changes the type.
    pub(super) fn giving(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    pub(super) fn compare(self, operator: &str, other: Self) -> Self {
        self.op(operator, &[other]).giving(DType::Bool)
    }

    pub(super) fn select(self, if_true: Self, if_false: Self) -> Self {
        self.op("Where", &[if_true, if_false]).giving(if_true.dtype)
    }

    pub(super) fn cast(self, to: DType) -> Self {
        if to == self.dtype {
            return self;
        }
        self.op_with("Cast", &[], vec![("to", Setting::Int(dtype::to_onnx(to).0))]).giving(to)
    }

    /// The same values in a type that ONNX's operators and its runtimes take widely.
    pub(super) fn widened(self) -> Self {
        self.cast(match self.dtype {
            DType::Bool | DType::I8 | DType::I16 | DType::U8 | DType::U16 => DType::I32,
            DType::U32 => DType::I64,
            DType::BF16 => DType::F32,
            other => other,
        })
    }

    /// A scalar of this tensor's type.
    pub(super) fn number(self, value: f64) -> Self {
        match self.dtype {
            DType::F32 => self.writer.constant(value as f32),
            DType::I64 => self.writer.constant(value as i64),
            other => self.writer.constant(value).cast(other),
        }
    }

    /// The length of an axis, as a vector of one element.
    pub(super) fn length(self, axis: usize) -> Self {
        let range =
            vec![("start", Setting::Int(axis as i64)), ("end", Setting::Int(axis as i64 + 1))];
        self.op_with("Shape", &[], range).giving(DType::I64)
    }

    /// In the shape, 0 is a length and no copy of the old one.
    pub(super) fn reshape(self, shape: Self) -> Self {
        self.op_with("Reshape", &[shape], vec![("allowzero", Setting::Int(1))])
    }
}

pub(super) fn axis(axis: usize) -> Settings {
    vec![("axis", Setting::Int(axis as i64))]
}
