//! Collects the nodes and initializers of an ONNX graph.

use super::scopes::{Scope, Scopes, Subgraph};
use crate::{
    Error, dtype,
    proto::{
        AttributeProto, AttributeType, Dimension, GraphProto, NodeProto, TensorProto,
        TensorShapeProto, TensorType, TypeProto, ValueInfoProto,
    },
    tensor::{to_proto, vector},
};
use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};
use tilewright_ir::{DType, Extent, HostTensor, region::RegionId};

pub(super) struct Writer(RefCell<State>);

#[derive(Default)]
struct State {
    initializers: Vec<TensorProto>,
    scopes: Scopes,
    /// Where new nodes go, unless they read a tensor that lies further in.
    scope: Scope,
    /// Indexed by a wire's `id`.
    names: Vec<String>,
    /// The names of the inputs, outputs and parameters.
    reserved: HashSet<String>,
    /// Those of them that have been written.
    taken: HashSet<String>,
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
    scope: Scope,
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

    pub(super) fn write_to(&self, scope: Scope) {
        self.0.borrow_mut().scope = scope;
    }

    fn named(&self, name: String, dtype: DType, scope: Scope) -> Wire<'_> {
        let names = &mut self.0.borrow_mut().names;
        names.push(name);
        Wire { writer: self, id: names.len() - 1, dtype, scope }
    }

    /// What stands for an optional input that is left out.
    pub(super) fn omitted(&self) -> Wire<'_> {
        self.named(String::new(), DType::Bool, None)
    }

    pub(super) fn fresh(&self, dtype: DType, scope: Scope) -> Wire<'_> {
        let state = self.0.borrow();
        let mut name = format!("{}#{}", state.stem, state.names.len());
        while state.reserved.contains(&name) {
            name.push('_');
        }
        drop(state);
        self.named(name, dtype, scope)
    }

    pub(super) fn input(&self, name: &str, dtype: DType) -> Wire<'_> {
        self.0.borrow_mut().taken.insert(name.to_owned());
        self.named(name.to_owned(), dtype, None)
    }

    pub(super) fn initializer(&self, name: &str, value: &HostTensor) -> Wire<'_> {
        self.0.borrow_mut().initializers.push(to_proto(name, value));
        self.input(name, value.dtype())
    }

    pub(super) fn constant(&self, value: impl Into<HostTensor>) -> Wire<'_> {
        let value = value.into();
        let is_small = value.len() <= SHARED_ELEMENTS;
        if is_small && let Some(&id) = self.0.borrow().small_constants.get(&value) {
            return Wire { writer: self, id, dtype: value.dtype(), scope: None };
        }
        let wire = self.fresh(value.dtype(), None);
        let state = &mut *self.0.borrow_mut();
        state.initializers.push(to_proto(&state.names[wire.id], &value));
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
        // A node that was moved out of a region moves back if it needs a length from there.
        let scope = inputs.iter().map(|wire| wire.scope).fold(self.0.borrow().scope, Scope::max);
        let outputs = outputs.map(|dtype| self.fresh(dtype, scope));
        self.add_node(operator, inputs, settings, Vec::new(), &outputs);
        outputs
    }

    /// Adds a node with subgraphs, whose outputs have these types.
    pub(super) fn control(
        &self,
        operator: &str,
        scope: Scope,
        inputs: &[Wire],
        subgraphs: Vec<Subgraph>,
        outputs: impl Iterator<Item = DType>,
    ) -> Vec<Wire<'_>> {
        let outputs: Vec<Wire> = outputs.map(|dtype| self.fresh(dtype, scope)).collect();
        self.add_node(operator, inputs, Vec::new(), subgraphs, &outputs);
        outputs
    }

    /// Adds a node to the scope of its outputs.
    fn add_node(
        &self,
        operator: &str,
        inputs: &[Wire],
        settings: Settings,
        subgraphs: Vec<Subgraph>,
        outputs: &[Wire],
    ) {
        let [input, output] =
            [inputs, outputs].map(|wires| wires.iter().map(|wire| wire.name()).collect());
        let attribute = settings.into_iter().map(attribute).collect();
        let op_type = operator.to_owned();
        let node = NodeProto { op_type, input, output, attribute, ..NodeProto::default() };
        self.0.borrow_mut().scopes.add(outputs[0].scope, node, subgraphs);
    }

    pub(super) fn output(&self, name: &str, wire: Wire) -> Result<(), Error> {
        if wire.name() == name {
            return Ok(());
        }
        if !self.0.borrow_mut().taken.insert(name.to_owned()) {
            return Err(Error::Export {
                cause: format!(
                    "the output `{name}` has the name of an input, a parameter or another output"
                ),
            });
        }
        let output = self.named(name.to_owned(), wire.dtype, None);
        self.add_node("Identity", &[wire], Vec::new(), Vec::new(), &[output]);
        Ok(())
    }

    /// The graph, without what no output needs.
    pub(super) fn finish(
        self,
        input: Vec<ValueInfoProto>,
        output: Vec<ValueInfoProto>,
    ) -> Result<GraphProto, Error> {
        let State { mut initializers, mut scopes, .. } = self.0.into_inner();
        let (graph, mut needed) = scopes.take(None, "main", input, output);
        initializers.retain(|tensor| needed.remove(&tensor.name));
        match needed.into_iter().min() {
            None => Ok(GraphProto { initializer: initializers, ..graph }),
            Some(name) => Err(Error::Export {
                cause: format!(
                    "`{name}` needs the length of a tensor in a branch or loop that has ended"
                ),
            }),
        }
    }
}

pub(super) fn value_info(name: &str, dtype: DType, shape: &[Extent]) -> ValueInfoProto {
    let dim = shape.iter().map(|extent| match extent {
        Extent::Fixed(len) => Dimension { dim_value: Some(*len as i64), ..Dimension::default() },
        Extent::Symbolic(text) => Dimension { dim_param: text.clone(), ..Dimension::default() },
        _ => Dimension::default(),
    });
    let shape = Some(TensorShapeProto { dim: dim.collect() });
    let tensor_type = Some(TensorType { elem_type: Some(dtype::to_onnx(dtype)), shape });
    ValueInfoProto { name: name.to_owned(), r#type: Some(TypeProto { tensor_type }) }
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
    pub(super) fn name(self) -> String {
        self.writer.0.borrow().names[self.id].clone()
    }

    pub(super) fn copied_to(self, region: RegionId) -> Self {
        let copy = self.writer.fresh(self.dtype, Some(region));
        self.writer.add_node("Identity", &[self], Vec::new(), Vec::new(), &[copy]);
        copy
    }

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
