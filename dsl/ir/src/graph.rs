//! A finished graph, whose symbols may still be open.

use crate::{
    Bindings, DType, Extent, Origin, OriginId, Place, TensorInfo,
    infer::Declared,
    op::{DimExpr, DimId, Op},
    region::{Region, RegionId},
    rules::{MAX_SYMBOLS, Poly},
    valid::{NodeId, Parameter, Port, Role, Update},
};
use std::{
    collections::{HashMap, HashSet},
    fmt,
    ops::Index,
    panic::RefUnwindSafe,
    sync::Arc,
};

/// A model: its inputs, parameters, operators and outputs. Cloning is cheap.
///
/// Building one never fails. [`check`](Self::check) reports its mistakes, as does creating a
/// session. It prints as a listing of its operators.
#[derive(Clone, Debug)]
pub struct Graph(pub(crate) Arc<Parts>);

impl Graph {
    /// The inputs, in order.
    pub fn inputs(&self) -> Vec<TensorInfo> {
        self.0.inputs.iter().map(|port| self.0.info(&port.name, port.node)).collect()
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> Vec<TensorInfo> {
        self.0.outputs.iter().map(|port| self.0.info(&port.name, port.node)).collect()
    }

    /// The parameters, in order, named as a checkpoint names them.
    pub fn parameters(&self) -> Vec<TensorInfo> {
        let saved = self.0.parameters.iter().filter(|it| it.role != Role::State);
        saved.map(|p| self.0.info(&p.name, p.node)).collect()
    }

    /// The tensors of state, in order. They last from run to run, and no checkpoint has them.
    pub fn state(&self) -> Vec<TensorInfo> {
        let state = self.0.parameters.iter().filter(|it| it.role == Role::State);
        state.map(|p| self.0.info(&p.name, p.node)).collect()
    }

    /// The symbols that need a value before the graph can run.
    pub fn symbols(&self) -> Vec<&str> {
        self.0.symbols.iter().map(|symbol| symbol.name.as_str()).collect()
    }
}

/// Adds to `bindings` what the shapes of some inputs or parameters imply. The first value
/// for a symbol stands: whoever takes the tensors reports one that then does not fit.
#[track_caller]
pub fn bind_shapes<'a>(
    graph: &Graph,
    mut bindings: Bindings,
    shapes: impl IntoIterator<Item = (&'a str, &'a [usize])>,
) -> Bindings {
    let parts = Parts::of(graph);
    let inputs = parts.inputs.iter().map(|port| (port.name.as_str(), port.node));
    let parameters = parts.parameters.iter().map(|p| (p.name.as_str(), p.node));
    let leaves: HashMap<_, _> = parameters.chain(inputs).collect();
    for (name, shape) in shapes {
        let Some(Op::Input(dims) | Op::Parameter(dims)) = leaves.get(name).map(|&id| &parts[id].op)
        else {
            continue;
        };
        for (&dim, &len) in dims.iter().zip(shape).filter(|_| dims.len() == shape.len()) {
            let solved = match parts[dim].expr {
                DimExpr::Symbol(symbol) => Some((symbol.index(), len as i64)),
                _ => parts[dim].poly.solve(len as i64),
            };
            if let Some((symbol, value @ 0..)) = solved
                && bindings.get(&parts.symbols[symbol].name).is_none()
            {
                bindings = bindings.bind(&parts.symbols[symbol].name, value as usize);
            }
        }
    }
    bindings
}

/// What a [`Graph`] is made of, for the crates that translate it.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// Operands come before their users.
    pub nodes: Vec<Node>,
    /// Indexed by [`DimId`].
    pub dims: Vec<DimEntry>,
    /// Indexed by [`SymbolId`](crate::op::SymbolId).
    pub symbols: Vec<Symbol>,
    /// Indexed by [`OriginId`].
    pub uses: Vec<Use>,
    /// The inputs, in order.
    pub inputs: Vec<Port>,
    /// The outputs, in order.
    pub outputs: Vec<Port>,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
    /// At most one for each parameter.
    pub updates: Vec<Update>,
    /// Indexed by [`RegionId`].
    pub regions: Vec<Region<DimId>>,
    /// The [`Primitive::Assert`](crate::primitive::Primitive::Assert)s that run although nothing reads them.
    pub assertions: Vec<NodeId>,
    /// For a model whose symbols are only names that a file put on its axes.
    pub(crate) reimport: Option<Reimport>,
    pub(crate) calls: Vec<Call>,
    /// Every name given to a tensor, in order.
    pub(crate) names: Vec<(Option<CallId>, Arc<str>, NodeId)>,
}

type Import = dyn Fn(&HashSet<&str>) -> Option<Graph> + Send + Sync + RefUnwindSafe;

/// Builds a graph again, with a symbol of its own for each axis that has one of some symbols.
#[derive(Clone)]
pub(crate) struct Reimport(pub(crate) Arc<Import>);

impl fmt::Debug for Reimport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reimport").finish_non_exhaustive()
    }
}

/// One operator and its result.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// What it reads.
    pub operands: Vec<NodeId>,
    /// The result's element type.
    pub dtype: DType,
    /// The result's shape, as far as it is known before validation.
    pub shape: Vec<Poly>,
    /// Whether no input or parameter affects its values.
    pub is_constant: bool,
    /// The user's operator that it is part of.
    pub origin: OriginId,
    /// The innermost branch or loop that it runs in.
    pub region: Option<RegionId>,
    /// A dimension, if the node is left out wherever that is 0.
    pub guard: Option<DimId>,
    /// The user's first name for the result.
    pub name: Option<Arc<str>>,
}

/// A dimension of a graph.
#[derive(Clone, Debug)]
pub struct DimEntry {
    /// How to compute it.
    pub expr: DimExpr,
    /// What is known of it before validation.
    pub poly: Poly,
    /// How many nodes were built before it. It depends on none of the later ones.
    pub nodes_before: usize,
}

/// A dimension that validation binds.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// Unique in the graph.
    pub name: String,
    /// Where it was declared.
    pub place: Place,
}

/// One use of an operator.
#[derive(Clone, Debug)]
pub struct Use {
    /// What and where it is.
    pub origin: Origin,
    /// The operands that the user gave it.
    pub(crate) operands: Vec<NodeId>,
    pub(crate) call: Option<CallId>,
    /// Whether it checks an argument of `call`, whose other failures then follow from this one.
    pub(crate) checks_argument: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallId(pub(crate) usize);

/// One call of a `graph!` function.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) function: &'static str,
    pub(crate) place: Place,
    pub(crate) caller: Option<CallId>,
    /// What the names inside it start with, such as `block.3/`.
    pub(crate) prefix: String,
}

impl Parts {
    /// The parts of a graph.
    pub fn of(graph: &Graph) -> &Self {
        &graph.0
    }

    /// The names by which polynomials and faults are written. They know only the first symbols.
    pub fn symbol_names(&self) -> Vec<&str> {
        self.symbols.iter().take(MAX_SYMBOLS).map(|symbol| symbol.name.as_str()).collect()
    }

    /// The type of a node, under this name.
    pub fn info(&self, name: &str, node: NodeId) -> TensorInfo {
        let (node, symbols) = (&self[node], self.symbol_names());
        let shape = node.shape.iter().map(|dim| Extent::of(dim, &symbols)).collect();
        TensorInfo { name: name.to_owned(), dtype: node.dtype, shape }
    }

    /// Each axis of an input that is a symbol, as the input's name, the axis and the symbol.
    pub(crate) fn symbolic_axes(&self) -> impl Iterator<Item = (&str, usize, &str)> {
        self.inputs.iter().flat_map(move |port| {
            let dims = if let Op::Input(dims) = &self[port.node].op { &dims[..] } else { &[] };
            dims.iter().enumerate().filter_map(move |(axis, &dim)| match self[dim].expr {
                DimExpr::Symbol(it) => Some((&*port.name, axis, &*self.symbols[it.index()].name)),
                _ => None,
            })
        })
    }

    /// How messages refer to a node.
    pub(crate) fn describe(&self, node: NodeId) -> String {
        match &self[node].name {
            Some(name) => name.to_string(),
            None => self[self[node].origin].origin.name_of_result(),
        }
    }

    /// A call, then the calls around it.
    pub(crate) fn calls_from(&self, call: Option<CallId>) -> impl Iterator<Item = CallId> {
        std::iter::successors(call, |call| self.calls[call.0].caller)
    }
}

impl Declared for Parts {
    fn poly(&self, dim: DimId) -> Poly {
        self[dim].poly
    }

    fn symbol_names(&self) -> Vec<&str> {
        self.symbol_names()
    }
}

impl Index<NodeId> for Parts {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Index<DimId> for Parts {
    type Output = DimEntry;

    fn index(&self, id: DimId) -> &DimEntry {
        &self.dims[id.index()]
    }
}

impl Index<OriginId> for Parts {
    type Output = Use;

    fn index(&self, id: OriginId) -> &Use {
        &self.uses[id.index()]
    }
}
