//! Validation: binds the symbols, folds constants and settles what the rules deferred.

use crate::{
    Bindings, Diagnostic, DiagnosticKind, Extent, Failure, Graph, HostTensor, Origin, OriginId,
    Place, TensorInfo, ValidationError,
    evaluate::fold,
    graph::{self, CallId, Parts},
    host_tensor::byte_size,
    infer::Operands,
    most::most,
    op::{Check, DimExpr, DimId, Op},
    origin_at,
    primitive::Primitive,
    region::{Region, RegionId, Turns},
    rules::{Judge, Poly, Shape, Symbols},
    valid::{
        Joints, Measurement, Node, NodeId, Parameter, Port, SizeId, UnknownSize, Update, ValidGraph,
    },
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

/// A function of constants is folded if no tensor involved has more elements than this.
const FOLD_ELEMENTS: usize = 1 << 16;
/// Once folding has made this many bytes, only tensors of `SHAPE_ELEMENTS` are still folded.
const FOLD_BYTES: usize = 1 << 26;
const SHAPE_ELEMENTS: usize = 64;

impl Graph {
    /// Binds the symbols, and checks everything that building could not. What follows a size that
    /// comes from data is left to the run.
    ///
    /// # Errors
    /// Every independent mistake in the graph or the bindings.
    pub fn check(&self, bindings: &Bindings) -> Result<(), ValidationError> {
        validate_with(self, bindings, &Sizes::new(), Unread::Waits).map(drop)
    }

    /// Checks what can be checked while the symbols are open.
    ///
    /// # Errors
    /// Every independent mistake that shows without their values.
    pub fn check_open(&self) -> Result<(), ValidationError> {
        let (parts, open, sizes) = (Parts::of(self), Bindings::new(), Sizes::new());
        let mut validator = Validator::new(parts, &open, &sizes, Unread::Waits);
        parts.nodes.iter().for_each(|node| validator.visit(node));
        let has_failed =
            |node: &graph::Node| matches!(node.op, Op::Failed(_)) && node.guard.is_none();
        validator.verdict(parts.nodes.iter().position(has_failed))
    }

    /// The [`outputs`](Self::outputs) once the symbols are bound, when every length is a number.
    ///
    /// # Errors
    /// Those of [`check`](Self::check), and any size that comes from data.
    pub fn outputs_for(&self, bindings: &Bindings) -> Result<Vec<TensorInfo>, ValidationError> {
        let valid = validate(self, bindings)?;
        let info = |port: &Port| TensorInfo { name: port.name.clone(), ..valid.info(port.node) };
        Ok(valid.outputs().iter().map(info).collect())
    }
}

/// As [`Graph::check`], giving what a target runs.
pub fn validate(graph: &Graph, bindings: &Bindings) -> Result<ValidGraph, ValidationError> {
    Ok(validate_with(graph, bindings, &Sizes::new(), Unread::Fails)?.graph)
}

/// The sizes that have been read from data.
pub type Sizes = BTreeMap<SizeId, i64>;

/// What becomes of a size that comes from data and has not been read.
#[derive(Clone, Copy)]
pub(crate) enum Unread<'a> {
    Fails,
    /// All that depends on it is left out.
    Waits,
    /// It has the value under its name, or else its most, or else the second value. Without any, it waits.
    Assumed(&'a BTreeMap<String, usize>, Option<i64>),
}

/// A graph, as far as its sizes are known.
pub(crate) struct Validated {
    pub graph: ValidGraph,
    /// For each of its nodes, the one that it was before validation.
    pub sources: Vec<NodeId>,
    /// The sizes that the rest waits for, each with its tensor.
    pub awaited: BTreeMap<SizeId, NodeId>,
    /// What that rest reads.
    pub frontier: Vec<NodeId>,
}

pub(crate) fn validate_with(
    graph: &Graph,
    bindings: &Bindings,
    sizes: &Sizes,
    unread: Unread,
) -> Result<Validated, ValidationError> {
    validate_noting(graph, bindings, sizes, unread).0
}

/// Also gives the sizes that were to be assumed and have no value under their names.
pub(crate) fn validate_noting(
    graph: &Graph,
    bindings: &Bindings,
    sizes: &Sizes,
    unread: Unread,
) -> (Result<Validated, ValidationError>, Vec<UnknownSize>) {
    let parts = Parts::of(graph);
    let mut validator = Validator::new(parts, bindings, sizes, unread);
    validator.diagnostics = check_bindings(parts, bindings);
    parts.nodes.iter().for_each(|node| validator.visit(node));
    let unknown = std::mem::take(&mut validator.unknown);
    (validator.finish(), unknown)
}

struct Validator<'a> {
    graph: &'a Parts,
    bindings: &'a Bindings,
    sizes: &'a Sizes,
    unread: Unread<'a>,
    awaited: BTreeMap<SizeId, NodeId>,
    measurements: BTreeMap<SizeId, Measurement>,
    unknown: Vec<UnknownSize>,
    /// For each use of an operator, the tensors without a name that it takes sizes from.
    nameless: HashMap<OriginId, Vec<NodeId>>,
    /// For the regions of which it is settled, whether some part of it is left out.
    is_spoilt: HashMap<RegionId, bool>,
    dims: Vec<Result<i64, Failure>>,
    /// For each node visited, its place in `nodes`, unless it is poisoned.
    resolved: Vec<Option<NodeId>>,
    nodes: Vec<Node>,
    sources: Vec<NodeId>,
    folded_bytes: usize,
    failed_uses: HashSet<OriginId>,
    badly_called: HashSet<CallId>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Validator<'a> {
    fn new(graph: &'a Parts, bindings: &'a Bindings, sizes: &'a Sizes, unread: Unread<'a>) -> Self {
        Self {
            graph,
            bindings,
            sizes,
            unread,
            awaited: BTreeMap::new(),
            measurements: BTreeMap::new(),
            unknown: Vec::new(),
            nameless: HashMap::new(),
            is_spoilt: HashMap::new(),
            sources: Vec::new(),
            dims: Vec::new(),
            resolved: Vec::new(),
            nodes: Vec::new(),
            folded_bytes: 0,
            failed_uses: HashSet::new(),
            badly_called: HashSet::new(),
            diagnostics: Vec::new(),
        }
    }

    fn visit(&mut self, node: &graph::Node) {
        while let Some(entry) = self.graph.dims.get(self.dims.len())
            && entry.nodes_before <= self.resolved.len()
        {
            let value = self.evaluate_dim(entry.expr);
            self.dims.push(value);
        }
        let resolved =
            self.resolve(node).map_err(|failure| self.report(node.origin, &failure)).ok();
        if let (Some(id), Some(name)) = (resolved, &node.name) {
            self.nodes[id.index()].name.get_or_insert_with(|| name.to_string());
        }
        if let (None, Some(region)) = (resolved, node.region) {
            let around =
                std::iter::successors(Some(region), |it| self.graph.regions[it.index()].parent);
            self.is_spoilt.extend(around.map(|region| (region, true)));
        }
        self.resolved.push(resolved);
    }

    fn evaluate_dim(&mut self, expr: DimExpr) -> Result<i64, Failure> {
        if let DimExpr::Measured(node, ..) = expr
            && self.name_of(node).is_none()
        {
            let others = self.nameless.entry(self.graph[node].origin).or_default();
            others.extend(Some(node).filter(|it| !others.contains(it)));
        }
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
            DimExpr::Measured(node, index, is_length) if self.can_read(self.find(node)?) => {
                self.measure((node, index), is_length)
            }
            DimExpr::Element(node, index) | DimExpr::Measured(node, index, _) => {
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

    /// Whether a tensor has one value in each run, which only the run knows.
    fn can_read(&self, node: NodeId) -> bool {
        self.constant(node).is_none() && self.nodes[node.index()].region.is_none()
    }

    /// That of a tensor, or of the one that it is a cast of.
    fn name_of(&self, node: NodeId) -> Option<&'a str> {
        let (graph, node) = (self.graph, &self.graph[node]);
        match (&node.name, &node.op) {
            (None, Op::Plain(Primitive::Cast(_))) => graph[node.operands[0]].name.as_deref(),
            (name, _) => name.as_deref(),
        }
    }

    fn measure(&mut self, id @ (node, index): SizeId, is_length: bool) -> Result<i64, Failure> {
        let (tensor, declared) = (self.find(node)?, &self.graph[node]);
        let origin = self.graph[declared.origin].origin.clone();
        let mut name = match (self.name_of(node), origin.place()) {
            (Some(name), _) => name.to_owned(),
            (None, Place::Node(name)) => name.to_string(),
            (None, place) => place.to_string(),
        };
        let mut nameless = self.nameless.get(&declared.origin).into_iter().flatten();
        if let Some(earlier @ 1..) = nameless.position(|&it| it == node) {
            name += &format!(":{}", earlier + 1);
        }
        match self.nodes[tensor.index()].shape.iter().product::<usize>() {
            len if len <= index => {
                return Err(Failure::new(DiagnosticKind::Value, format!("`{name}` is too short")));
            }
            1 => {}
            _ => name += &format!("[{index}]"),
        }
        let value = match (self.sizes.get(&id), self.unread) {
            (Some(&value), _) => Some(value),
            (None, Unread::Assumed(given, _)) if let Some(&value) = given.get(&name) => {
                Some(value.try_into().map_err(|_| too_large())?)
            }
            (None, Unread::Assumed(_, otherwise)) => {
                let most = is_length.then(|| most(&self.nodes, tensor, index)).flatten();
                self.unknown.push(UnknownSize { name: name.clone(), origin: origin.clone(), most });
                most.or(otherwise)
            }
            (None, Unread::Waits) => None,
            (None, Unread::Fails) => {
                let cause = format!(
                    "`{name}` decides a shape and comes from data, which is not supported in \
                     training, in a data flow or with kept inputs"
                );
                return Err(Failure::new(DiagnosticKind::NotConstant, cause));
            }
        };
        let Some(value) = value else {
            self.awaited.insert(id, tensor);
            return Err(Failure::Poisoned);
        };
        self.measurements.insert(id, Measurement { name, origin, value });
        Ok(value)
    }

    /// Whether a node is not to be validated: in a branch that is not chosen, or as the result of a
    /// region of which some part waits for a size.
    fn leaves_out(&mut self, node: &graph::Node) -> bool {
        if node.guard.is_some_and(|guard| !matches!(self.dims[guard.index()], Ok(1..))) {
            return true;
        }
        let left = match node.op {
            _ if self.awaited.is_empty() => None,
            Op::Plain(Primitive::Last) => self.graph[node.operands[0]].region,
            Op::Stacked(region, _) => Some(region),
            _ => None,
        };
        left.is_some_and(|id| {
            let mut ends = ends_of(&self.graph.regions[id.index()]);
            let waits = || ends.any(|it| self.resolved[it.index()].is_none());
            *self.is_spoilt.entry(id).or_insert_with(waits)
        })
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
        if self.leaves_out(node) {
            return Err(Failure::Poisoned);
        }
        if let Op::Chosen(flag) = node.op {
            return self.find(node.operands[usize::from(self.dims[flag.index()].clone()? == 0)]);
        }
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
        self.sources.push(NodeId(self.resolved.len() as u32));
        Ok(NodeId(self.nodes.len() as u32 - 1))
    }

    /// Records a failure, unless it follows from one that is recorded already.
    fn report(&mut self, origin: OriginId, failure: &Failure) {
        let (graph, used) = (self.graph, &self.graph[origin]);
        let Some((kind, mut cause)) = failure.explain(&graph.symbol_names()) else {
            return;
        };
        if let Some(Measurement { name, value, .. }) = self.measurements.values().next_back() {
            let is =
                if matches!(self.unread, Unread::Assumed(..)) { "is assumed as" } else { "is" };
            cause += &format!(" (`{name}`, the last size from data, {is} {value})");
        }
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

    /// A region that is left out stays as a loop of no turns, which nothing reads.
    fn region(&mut self, id: RegionId) -> Region {
        let (graph, resolved) = (self.graph, &self.resolved);
        let (region, find) = (&graph.regions[id.index()], |id: NodeId| resolved[id.index()]);
        if ends_of(region).chain([region.turn]).all(|it| find(it).is_some()) {
            let count = |dim: DimId| *self.dims[dim.index()].as_ref().expect("its turn is sound");
            return region.map(|it| find(it).expect("it was found"), |dim| count(dim) as usize);
        }
        let turn = NodeId(self.nodes.len() as u32);
        self.sources.push(region.turn);
        self.nodes.push(Node {
            primitive: Primitive::Turn,
            operands: Vec::new(),
            dtype: graph[region.turn].dtype,
            shape: Vec::new(),
            origin: graph[region.turn].origin,
            region: Some(id),
            name: None,
        });
        Region { parent: region.parent, turns: Turns::Count(0), turn, carried: Vec::new() }
    }

    fn finish(mut self) -> Result<Validated, ValidationError> {
        let graph = self.graph;
        let missing = (0..graph.nodes.len()).filter(|&at| self.resolved[at].is_none());
        let missing = Vec::from_iter(missing);
        let is_unexplained =
            |at: &usize| self.awaited.is_empty() && graph.nodes[*at].guard.is_none();
        self.verdict(missing.iter().copied().find(is_unexplained))?;
        let regions = (0..graph.regions.len() as u32).map(|id| self.region(RegionId(id))).collect();
        let Self { resolved, nodes, sources, awaited, measurements, is_spoilt, .. } = self;
        let find = |id: NodeId| resolved[id.index()];

        let spoilt = is_spoilt.into_iter().filter(|(_, is_spoilt)| *is_spoilt);
        let frontier = (missing.iter().flat_map(|&at| graph.nodes[at].operands.iter().copied()))
            .chain(spoilt.flat_map(|(id, _)| ends_of(&graph.regions[id.index()])));
        let frontier = frontier.filter_map(find).collect();
        let ports = |ports: &[Port]| -> Vec<Port> {
            ports
                .iter()
                .filter_map(|it| Some(Port { node: find(it.node)?, ..it.clone() }))
                .collect()
        };
        let (inputs, outputs) = (ports(&graph.inputs), ports(&graph.outputs));
        let parameters: Vec<Parameter> = graph
            .parameters
            .iter()
            .filter_map(|p| Some(Parameter { node: find(p.node)?, ..p.clone() }))
            .collect();
        let updates = (graph.updates.iter())
            .filter_map(|it| {
                Some(Update { parameter: find(it.parameter)?, value: find(it.value)? })
            })
            .collect();

        let intermediates = graph.names.iter().filter_map(|(call, name, node)| {
            let prefix = call.map_or("", |call| &graph.calls[call.0].prefix);
            Some((format!("{prefix}{name}"), find(*node)?))
        });
        // Of two equal names, the later in this order stands.
        let names = intermediates
            .chain(parameters.iter().map(|p| (p.name.clone(), p.node)))
            .chain(inputs.iter().chain(&outputs).map(|port| (port.name.clone(), port.node)))
            .collect();
        let calls = Vec::from_iter(
            graph.calls.iter().map(|it| Arc::<str>::from(it.prefix.trim_end_matches('/'))),
        );
        let origins = graph.uses.iter().map(|used| Origin {
            calls: used
                .call
                .map(|call| calls[call.0].clone())
                .or_else(|| used.origin.calls.clone()),
            ..used.origin.clone()
        });
        let origins = origins.collect();
        let assertions = graph.assertions.iter().copied().filter_map(find).collect();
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
            refused: Default::default(),
            measurements: measurements.into_values().collect(),
            joints: Joints::default(),
        };
        valid.verify();
        Ok(Validated { graph: valid, sources, awaited, frontier })
    }
}

/// The nodes that a region refers to for its condition and for what it carries.
fn ends_of(region: &Region<DimId>) -> impl Iterator<Item = NodeId> {
    let carried = region.carried.iter().flat_map(|it| [it.node, it.next]);
    carried.chain(region.turns.condition().map(|(condition, _)| condition))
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
    let is_known: HashSet<&str> = names.iter().copied().collect();
    let unknown = bindings.values.iter().filter(|(name, _)| !is_known.contains(name.as_str()));
    let unknown = unknown.map(|(name, (_, place))| {
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let cause = format!("the graph has no symbol `{name}` (it has {known})");
        diagnostic(DiagnosticKind::Name, "bind", place, cause)
    });
    unbound.chain(unknown).collect()
}
