//! Building a graph, with element types and shapes as run-time values.
//!
//! Nothing here panics or returns a `Result` to the user. What fails becomes a poisoned node,
//! which validation reports, and which silently poisons whatever is built from it.

mod dim;
mod eval;
mod leaves;
mod marks;
mod measured;
mod nodes;
mod numbers;
mod regions;
mod running;

use crate::{
    DType, DiagnosticKind, Failure, Graph, HostTensor, Origin, OriginId, Place, caller_place,
    graph::{Call, CallId, Node, Parts, Use},
    op::{DimId, Op, SymbolId},
    origin_at,
    primitive::Primitive,
    region::RegionId,
    valid::{NodeId, Role},
};
pub use dim::Dim;
pub use leaves::ParameterOptions;
pub use marks::Mark;
pub use nodes::EAGER_FOLD_ELEMENTS;
pub(crate) use regions::Scope;
pub use regions::{OpenBranch, OpenLoop, Yielded};
use std::{
    cell::{Ref, RefCell},
    collections::{HashMap, HashSet},
    fmt, ptr,
    sync::Arc,
};

/// A value, or why it could not be built.
pub type Built<'g> = Result<Value<'g>, Failure>;

/// A graph under construction.
#[derive(Debug, Default)]
pub struct Builder {
    state: RefCell<State>,
}

#[derive(Debug, Default)]
struct State {
    parts: Parts,
    /// The outermost operator being built, to which every new node belongs.
    origin: Option<OriginId>,
    call: Option<CallId>,
    /// How often each function was called from each call.
    call_counts: HashMap<(Option<CallId>, &'static str), usize>,
    symbols: HashMap<String, SymbolId>,
    leaves: HashMap<String, NodeId>,
    roles: HashMap<NodeId, Role>,
    /// The regions that are being built, from the outermost.
    open: Vec<RegionId>,
    /// That of the nodes that are being built.
    guard: Option<DimId>,
    /// Where each carried node is among those of its region.
    carried_at: HashMap<NodeId, usize>,
    output_names: HashSet<String>,
    updated: HashSet<NodeId>,
    /// How often random numbers were drawn.
    draws: u32,
    divisions: Vec<numbers::Divisions>,
    sums: Vec<running::Sum>,
}

/// A tensor of a graph under construction.
#[derive(Clone, Copy)]
pub struct Value<'g> {
    builder: &'g Builder,
    id: NodeId,
}

impl Builder {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many nodes and dimensions it holds, for an importer that bounds its own work.
    pub fn entries(&self) -> usize {
        let parts = &self.state.borrow().parts;
        parts.nodes.len() + parts.dims.len()
    }

    /// The graph built so far.
    pub fn finish(self) -> Graph {
        Graph(Arc::new(self.state.into_inner().parts))
    }

    /// Builds one use of an operator, written at the caller's line.
    #[track_caller]
    pub fn operator<'g>(
        &'g self,
        name: &'static str,
        operands: &[Value<'g>],
        build: impl FnOnce() -> Built<'g>,
    ) -> Value<'g> {
        self.operator_at(origin_at(name, caller_place()), operands, build)
    }

    /// Builds one use of an operator. The operators that `build` uses count as parts of it.
    /// `build` runs only if every operand is sound and belongs to this graph.
    pub fn operator_at<'g>(
        &'g self,
        origin: Origin,
        operands: &[Value<'g>],
        build: impl FnOnce() -> Built<'g>,
    ) -> Value<'g> {
        self.put_down_to(origin, operands, || {
            let built = self.admit(operands).and_then(|()| build());
            built.unwrap_or_else(|failure| self.push_failure(failure))
        })
    }

    /// Counts whatever `build` adds as parts of one use of an operator.
    pub(crate) fn put_down_to<R>(
        &self,
        origin: Origin,
        operands: &[Value],
        build: impl FnOnce() -> R,
    ) -> R {
        let outermost = self.begin(origin, operands);
        let built = build();
        if outermost {
            self.state.borrow_mut().origin = None;
        }
        built
    }

    /// Builds operators that count as their own, and not as parts of the one being built.
    pub fn apart<R>(&self, build: impl FnOnce() -> R) -> R {
        let origin = self.state.borrow_mut().origin.take();
        let built = build();
        self.state.borrow_mut().origin = origin;
        built
    }

    fn begin(&self, origin: Origin, operands: &[Value]) -> bool {
        let state = &mut *self.state.borrow_mut();
        let outermost = state.origin.is_none();
        if outermost {
            let operands = operands.iter().filter(|v| self.owns(v)).map(|v| v.id).collect();
            state.origin = Some(OriginId(state.parts.uses.len() as u32));
            state.parts.uses.push(Use {
                origin,
                operands,
                call: state.call,
                checks_argument: false,
            });
        }
        outermost
    }

    fn owns(&self, value: &Value) -> bool {
        ptr::eq(self, value.builder)
    }

    pub(crate) fn admit(&self, operands: &[Value]) -> Result<(), Failure> {
        if !operands.iter().all(|value| self.owns(value)) {
            return Err(Failure::new(
                DiagnosticKind::ForeignTensor,
                "an operand belongs to another graph",
            ));
        }
        if operands.iter().any(|value| value.is_poisoned()) {
            return Err(Failure::Poisoned);
        }
        let is_open = |region| self.state.borrow().open.contains(&region);
        if !operands.iter().all(|value| value.node().region.is_none_or(is_open)) {
            let cause =
                "an operand was made in a branch or loop that has ended; return it from there";
            return Err(Failure::new(DiagnosticKind::ForeignTensor, cause));
        }
        Ok(())
    }

    /// Records a mistake, and gives a poisoned value.
    #[track_caller]
    pub fn fail(&self, operator: &'static str, failure: Failure) -> Value<'_> {
        self.operator(operator, &[], || Err(failure))
    }

    /// Starts a call of `function`, which scopes the names given in it and shows in its errors.
    pub fn enter_call(&self, function: &'static str, place: Place) {
        let state = &mut *self.state.borrow_mut();
        let caller = state.call;
        let count = state.call_counts.entry((caller, function)).or_default();
        let outer = caller.map_or("", |caller| &state.parts.calls[caller.0].prefix);
        let prefix = format!("{outer}{function}.{count}/");
        *count += 1;
        state.call = Some(CallId(state.parts.calls.len()));
        state.parts.calls.push(Call { function, place, caller, prefix });
    }

    /// Counts a draw of random numbers, and gives the number of those before it.
    pub(crate) fn count_draw(&self) -> u32 {
        let draws = &mut self.state.borrow_mut().draws;
        std::mem::replace(draws, *draws + 1)
    }

    /// Ends the innermost call.
    pub fn leave_call(&self) {
        let state = &mut *self.state.borrow_mut();
        state.call = state.call.and_then(|call| state.parts.calls[call.0].caller);
    }

    /// Marks the operator being built as the check of an argument of the current call. If it
    /// fails, validation keeps quiet about what else fails in that call.
    pub fn checks_argument(&self) {
        let state = &mut *self.state.borrow_mut();
        if let Some(origin) = state.origin {
            state.parts.uses[origin.index()].checks_argument = true;
        }
    }
}

impl<'g> Value<'g> {
    /// The graph that it belongs to.
    pub fn builder(self) -> &'g Builder {
        self.builder
    }

    fn node(self) -> Ref<'g, Node> {
        Ref::map(self.builder.state.borrow(), |state| &state.parts[self.id])
    }

    /// The element type. That of a poisoned value means nothing.
    pub fn dtype(self) -> DType {
        self.node().dtype
    }

    /// The number of axes, and 0 for a poisoned value.
    pub fn rank(self) -> usize {
        self.node().shape.len()
    }

    /// Whether it, or something that it is built from, failed.
    pub fn is_poisoned(self) -> bool {
        matches!(self.node().op, Op::Failed(_))
    }

    /// Its values, if it is a constant or a small function of constants.
    pub fn as_constant(self) -> Option<HostTensor> {
        match &self.node().op {
            Op::Plain(Primitive::Constant(value)) => Some(value.clone()),
            _ => None,
        }
    }

    /// The use of an operator that made it.
    pub fn origin(self) -> Origin {
        let parts = &self.builder.state.borrow().parts;
        parts[parts[self.id].origin].origin.clone()
    }

    /// How messages refer to it.
    pub fn describe(self) -> String {
        self.builder.state.borrow().parts.describe(self.id)
    }

    /// Gives it a name, for messages, reports and anchors. Of two tensors with one name in one
    /// call, the later has it.
    pub fn named(self, name: &str) -> Self {
        let state = &mut *self.builder.state.borrow_mut();
        let name: Arc<str> = name.into();
        let node = &state.parts[self.id];
        // Where no kernel takes a composite whole, its decomposition is the tensor that is stored.
        let is_composite = matches!(node.op, Op::Plain(Primitive::Composite(_)));
        for id in is_composite.then(|| node.operands[0]).into_iter().chain([self.id]) {
            state.parts.nodes[id.index()].name.get_or_insert_with(|| name.clone());
        }
        state.parts.names.push((state.call, name, self.id));
        self
    }

    /// Labels the operator that made it.
    pub fn label(self, label: &str) -> Self {
        let parts = &mut self.builder.state.borrow_mut().parts;
        let origin = parts[self.id].origin;
        parts.uses[origin.index()].origin.label = Some(label.to_owned());
        self
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_poisoned() {
            return f.write_str("a poisoned tensor");
        }
        f.write_str(&self.builder.state.borrow().parts.info("", self.id).type_text())
    }
}
