//! Validation: binds the symbols, folds constants and settles what the rules deferred.

use crate::{
    Bindings, Diagnostic, DiagnosticKind, Extent, Failure, Graph, HostTensor, OriginId, Place,
    TensorInfo, ValidationError,
    evaluate::fold,
    graph::{self, CallId, Parts},
    host_tensor::byte_size,
    infer::Operands,
    op::{Check, DimExpr, DimId, Op},
    origin_at,
    primitive::Primitive,
    rules::{Judge, Poly, Shape, Symbols},
    valid::{Node, NodeId, Parameter, Port, Update, ValidGraph},
};
use std::collections::HashSet;

/// A function of constants is folded if no tensor involved has more elements than this.
const FOLD_ELEMENTS: usize = 1 << 16;
/// Once folding has made this many bytes, only tensors of `SHAPE_ELEMENTS` are still folded.
const FOLD_BYTES: usize = 1 << 26;
const SHAPE_ELEMENTS: usize = 64;

impl Graph {
    /// Binds the symbols, and checks everything that building could not.
    ///
    /// # Errors
    /// Every independent mistake in the graph or the bindings.
    pub fn check(&self, bindings: &Bindings) -> Result<(), ValidationError> {
        validate(self, bindings).map(drop)
    }

    /// Checks what can be checked while the symbols are open.
    ///
    /// # Errors
    /// Every independent mistake that shows without their values.
    pub fn check_open(&self) -> Result<(), ValidationError> {
        let (parts, open) = (Parts::of(self), Bindings::new());
        let mut validator = Validator::new(parts, &open, Vec::new());
        parts.nodes.iter().for_each(|node| validator.visit(node));
        validator.verdict(parts.nodes.iter().position(|node| matches!(node.op, Op::Failed(_))))
    }

    /// The [`outputs`](Self::outputs) once the symbols are bound, when every length is a number.
    ///
    /// # Errors
    /// Those of [`check`](Self::check).
    pub fn outputs_for(&self, bindings: &Bindings) -> Result<Vec<TensorInfo>, ValidationError> {
        let valid = validate(self, bindings)?;
        let info = |port: &Port| TensorInfo { name: port.name.clone(), ..valid.info(port.node) };
        Ok(valid.outputs().iter().map(info).collect())
    }
}

/// As [`Graph::check`], giving what a target runs.
pub fn validate(graph: &Graph, bindings: &Bindings) -> Result<ValidGraph, ValidationError> {
    let parts = Parts::of(graph);
    let mut validator = Validator::new(parts, bindings, check_bindings(parts, bindings));
    parts.nodes.iter().for_each(|node| validator.visit(node));
    validator.finish()
}

struct Validator<'a> {
    graph: &'a Parts,
    bindings: &'a Bindings,
    dims: Vec<Result<i64, Failure>>,
    /// For each node visited, its place in `nodes`, unless it is poisoned.
    resolved: Vec<Option<NodeId>>,
    nodes: Vec<Node>,
    folded_bytes: usize,
    failed_uses: HashSet<OriginId>,
    badly_called: HashSet<CallId>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Validator<'a> {
    fn new(graph: &'a Parts, bindings: &'a Bindings, diagnostics: Vec<Diagnostic>) -> Self {
        Self {
            graph,
            bindings,
            dims: Vec::new(),
            resolved: Vec::new(),
            nodes: Vec::new(),
            folded_bytes: 0,
            failed_uses: HashSet::new(),
            badly_called: HashSet::new(),
            diagnostics,
        }
    }

    fn visit(&mut self, node: &graph::Node) {
        while let Some(entry) = self.graph.dims.get(self.dims.len())
            && entry.nodes_before <= self.resolved.len()
        {
            self.dims.push(self.evaluate_dim(entry.expr));
        }
        let resolved =
            self.resolve(node).map_err(|failure| self.report(node.origin, &failure)).ok();
        if let (Some(id), Some(name)) = (resolved, &node.name) {
            self.nodes[id.index()].name.get_or_insert_with(|| name.to_string());
        }
        self.resolved.push(resolved);
    }

    fn evaluate_dim(&self, expr: DimExpr) -> Result<i64, Failure> {
        match expr {
            DimExpr::Fixed(value) => Ok(value),
            DimExpr::Symbol(symbol) => {
                let value = self.bindings.get(&self.graph.symbols[symbol.index()].name);
                value.ok_or(Failure::Poisoned)?.try_into().map_err(|_| too_large())
            }
            DimExpr::Apply(op, a, b) => {
                let (a, b) = (self.dims[a.index()].clone()?, self.dims[b.index()].clone()?);
                if let Some(cause) = op.refusal(&Poly::int(b)) {
                    return Err(Failure::new(DiagnosticKind::Value, cause));
                }
                op.on_numbers(a, b).ok_or_else(too_large)
            }
            DimExpr::Axis(node, axis) => {
                Ok(self.nodes[self.find(node)?.index()].shape[axis] as i64)
            }
            DimExpr::Element(node, index) => {
                let value =
                    self.constant(self.find(node)?).and_then(|value| value.integer_at(index));
                value.ok_or_else(|| {
                    let source = self.graph.describe(node);
                    let cause = format!("a dimension comes from {source}, which is not constant");
                    Failure::new(DiagnosticKind::NotConstant, cause)
                })
            }
        }
    }

    fn find(&self, node: NodeId) -> Result<NodeId, Failure> {
        self.resolved[node.index()].ok_or(Failure::Poisoned)
    }

    fn constant(&self, node: NodeId) -> Option<&HostTensor> {
        match &self.nodes[node.index()].primitive {
            Primitive::Constant(value) => Some(value),
            _ => None,
        }
    }

    fn resolve(&mut self, node: &graph::Node) -> Result<NodeId, Failure> {
        let mut operands: Vec<NodeId> =
            node.operands.iter().map(|&id| self.find(id)).collect::<Result<_, _>>()?;
        let shapes: Vec<Shape> =
            operands.iter().map(|id| shape_of_node(&self.nodes[id.index()])).collect();
        let dim = |id: DimId| self.dims[id.index()].clone().map(Poly::int);
        let first = operands.first().and_then(|&id| self.constant(id));
        // A number that is left to the run has no value to check.
        if matches!(node.op, Op::Check(Check::Fits(_)))
            && self.nodes[operands[0].index()].region.is_some()
        {
            return Ok(operands[0]);
        }
        let given = Operands { graph: self.graph, shapes: &shapes, first, dim: &dim };
        let mut judge = Judge { may_not_run: node.region.is_some(), ..Judge::new(Symbols::Open) };
        let shape = node.op.shape(&given, &mut judge)?;

        // With every dimension a number, only overflow leaves something unknown.
        let sizes = shape.as_slice().iter().map(|dim| usize::try_from(dim.as_int()?).ok());
        let shape: Vec<usize> = sizes.collect::<Option<_>>().ok_or_else(too_large)?;
        if judge.deferred || byte_size(node.dtype, &shape).is_none() {
            return Err(too_large());
        }
        let Some(mut primitive) = node.op.bound(&given, &shape)? else {
            return Ok(operands[0]);
        };

        let constants: Option<Vec<_>> = operands.iter().map(|&id| self.constant(id)).collect();
        let limit = if self.folded_bytes < FOLD_BYTES { FOLD_ELEMENTS } else { SHAPE_ELEMENTS };
        if let Some(constants) = constants
            && !matches!(primitive, Primitive::Constant(_))
            && let Some(value) =
                fold(&primitive, &constants, node.dtype, &shape, limit, judge.may_not_run)?
        {
            self.folded_bytes += value.as_bytes().len();
            (primitive, operands) = (Primitive::Constant(value), Vec::new());
        }
        let (dtype, origin) = (node.dtype, node.origin);
        let region = node.region.filter(|_| !matches!(primitive, Primitive::Constant(_)));
        self.nodes.push(Node { primitive, operands, dtype, shape, origin, region, name: None });
        Ok(NodeId(self.nodes.len() as u32 - 1))
    }

    /// Records a failure, unless it follows from one that is recorded already.
    fn report(&mut self, origin: OriginId, failure: &Failure) {
        let (graph, used) = (self.graph, &self.graph[origin]);
        let Some((kind, cause)) = failure.explain(&graph.symbol_names()) else {
            return;
        };
        let mut calls = graph.calls_from(used.call);
        if !self.failed_uses.insert(origin) || calls.any(|call| self.badly_called.contains(&call)) {
            return;
        }
        self.badly_called.extend(used.call.filter(|_| used.checks_argument));

        let operands = used.operands.iter().map(|&id| {
            let mut info = graph.info(&graph.describe(id), id);
            if let Ok(node) = self.find(id) {
                info.shape =
                    self.nodes[node.index()].shape.iter().copied().map(Extent::Fixed).collect();
            }
            info
        });
        // An argument is checked at the call itself, which the message names already.
        let calls = graph.calls_from(used.call).skip(used.checks_argument.into());
        let calls =
            calls.map(|call| (graph.calls[call.0].function, graph.calls[call.0].place.clone()));
        let (operands, calls) = (operands.collect(), calls.collect());
        self.diagnostics.push(Diagnostic {
            kind,
            origin: used.origin.clone(),
            cause,
            operands,
            calls,
        });
    }

    /// The mistakes found. `poisoned` is a node that only a mistake can have spoilt.
    fn verdict(&mut self, poisoned: Option<usize>) -> Result<(), ValidationError> {
        if let Some(node) = poisoned.filter(|_| self.diagnostics.is_empty()) {
            // The mistake that poisoned it is recorded in some other graph.
            let failure =
                Failure::new(DiagnosticKind::ForeignTensor, "a dimension belongs to another graph");
            self.report(self.graph.nodes[node].origin, &failure);
        }
        let diagnostics = std::mem::take(&mut self.diagnostics);
        if diagnostics.is_empty() { Ok(()) } else { Err(ValidationError { diagnostics }) }
    }

    fn finish(mut self) -> Result<ValidGraph, ValidationError> {
        self.verdict(self.resolved.iter().position(Option::is_none))?;
        let Self { graph, resolved, nodes, dims, .. } = self;
        let find = |id: NodeId| resolved[id.index()].expect("poison starts at a diagnostic");
        let ports = |ports: &[Port]| -> Vec<Port> {
            ports.iter().map(|port| Port { node: find(port.node), ..port.clone() }).collect()
        };
        let (inputs, outputs) = (ports(&graph.inputs), ports(&graph.outputs));
        let parameters: Vec<Parameter> = graph
            .parameters
            .iter()
            .map(|p| Parameter { node: find(p.node), ..p.clone() })
            .collect();
        let updates = (graph.updates.iter())
            .map(|update| Update { parameter: find(update.parameter), value: find(update.value) })
            .collect();

        let intermediates = graph.names.iter().map(|(call, name, node)| {
            let prefix = call.map_or("", |call| &graph.calls[call.0].prefix);
            (format!("{prefix}{name}"), find(*node))
        });
        // Of two equal names, the later in this order stands.
        let names = intermediates
            .chain(parameters.iter().map(|p| (p.name.clone(), p.node)))
            .chain(inputs.iter().chain(&outputs).map(|port| (port.name.clone(), port.node)))
            .collect();
        let origins = graph.uses.iter().map(|used| used.origin.clone()).collect();
        let count = |dim: DimId| *dims[dim.index()].as_ref().expect("its turn is sound") as usize;
        let regions = graph.regions.iter().map(|region| region.map(find, count)).collect();
        let assertions = graph.assertions.iter().copied().map(find).collect();
        let valid = ValidGraph {
            nodes,
            origins,
            inputs,
            outputs,
            parameters,
            updates,
            regions,
            assertions,
            names,
            batching: Default::default(),
        };
        valid.verify();
        Ok(valid)
    }
}

fn shape_of_node(node: &Node) -> Shape {
    let dims: Vec<Poly> = node.shape.iter().map(|&len| Poly::size(len)).collect();
    Shape::new(&dims).expect("the rules bound every rank")
}

fn too_large() -> Failure {
    Failure::new(DiagnosticKind::TooLarge, "a size overflows")
}

/// Symbols without a value, and values without a symbol.
fn check_bindings(graph: &Parts, bindings: &Bindings) -> Vec<Diagnostic> {
    let diagnostic = |kind, operator: &'static str, place: &Place, cause| {
        Diagnostic::new(kind, origin_at(operator, place.clone()), cause)
    };
    let unbound = graph.symbols.iter().filter(|symbol| bindings.get(&symbol.name).is_none());
    let unbound = unbound.map(|graph::Symbol { name, place }| {
        let cause = format!("`{name}` has no value; bind it to a size");
        diagnostic(DiagnosticKind::UnboundSymbol, "symbol", place, cause)
    });
    let names: Vec<&str> = graph.symbols.iter().map(|symbol| symbol.name.as_str()).collect();
    let unknown = bindings.values.iter().filter(|(name, _)| !names.contains(&name.as_str()));
    let unknown = unknown.map(|(name, (_, place))| {
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let cause = format!("the graph has no symbol `{name}` (it has {known})");
        diagnostic(DiagnosticKind::Name, "bind", place, cause)
    });
    unbound.chain(unknown).collect()
}
