//! Building branches and loops that depend on data.
//!
//! A body is a closure, which is called once. What it builds runs in each turn, and cannot be used
//! after it but through the values that it returns. [`OpenBranch`] and [`OpenLoop`] do the same
//! step by step, for `graph!`, whose bodies would lose their caller's line in a closure.

use super::{Builder, Dim, State, Value};
use crate::{
    DType, DiagnosticKind, Failure, Origin, caller_place,
    op::{DimId, Mobility, Op},
    origin_at,
    primitive::Primitive,
    region::{Carried, Region, RegionId, Turns},
    rules::{self, Poly},
    valid::NodeId,
};

/// Passes recurse into regions, and each level multiplies what a gradient has to keep.
const MAX_NESTING: usize = 32;

const BOTH_BRANCHES: &str = "both branches must give";
const EACH_TURN: &str = "each turn must keep";

/// What one turn of a counted loop gives, or all of them.
pub struct Yielded<'g> {
    /// One for each value that the loop began with, of the same type and shape.
    pub carried: Vec<Value<'g>>,
    /// The loop stacks these along a new first axis.
    pub stacked: Vec<Value<'g>>,
}

impl Builder {
    /// Runs `body` for the value that `condition` has. It is built for `true`, then for `false`,
    /// and both give as many values, of the same types and shapes. The first of them are the new
    /// values of `assigned`, which the body is given so that it can change them in place.
    #[track_caller]
    pub fn branch<'g>(
        &'g self,
        condition: Value<'g>,
        assigned: &[Value<'g>],
        mut body: impl FnMut(bool, Vec<Value<'g>>) -> Vec<Value<'g>>,
    ) -> Vec<Value<'g>> {
        let mut branch = OpenBranch::begin(condition, assigned);
        let first = body(true, branch.given());
        branch.otherwise(first);
        let second = body(false, branch.given());
        branch.end(second)
    }

    /// Runs `body` for each `i64` from 0 up to `count`, on what the turn before gave.
    #[track_caller]
    pub fn repeat<'g>(
        &'g self,
        count: Dim<'g>,
        initial: &[Value<'g>],
        body: impl FnOnce(Value<'g>, Vec<Value<'g>>) -> Yielded<'g>,
    ) -> Yielded<'g> {
        let OpenLoop { scope, given, .. } = OpenLoop::counted(self, count, initial);
        let Yielded { carried, stacked } = body(scope.turn, given.clone());
        scope.hand_on_all(&given, carried, EACH_TURN);
        let stacked = stacked.into_iter().map(|value| scope.within(value, || Ok(value)));
        let stacked: Vec<Value> = stacked.collect();
        scope.leave();
        let stacked = stacked.into_iter().map(|value| scope.stacked(value)).collect();
        Yielded { carried: scope.last_of(&given), stacked }
    }

    /// Runs `body` for as long as the condition holds. The body is given the number of turns so
    /// far and what the turn before gave. It gives the next condition, and the next values.
    #[track_caller]
    pub fn repeat_while<'g>(
        &'g self,
        condition: Value<'g>,
        initial: &[Value<'g>],
        body: impl FnOnce(Value<'g>, Vec<Value<'g>>) -> (Value<'g>, Vec<Value<'g>>),
    ) -> Vec<Value<'g>> {
        let open = OpenLoop::conditional(condition, initial);
        let (condition, next) = body(open.scope.turn, open.given());
        open.end(Some(condition), next)
    }

    fn condition<'g>(&'g self, origin: &Origin, condition: Value<'g>) -> Value<'g> {
        self.operator_at(origin.clone(), &[condition], || {
            Ok(condition.expect("if", "the condition must be", DType::Bool, &[]))
        })
    }

    pub(crate) fn counted(&self, origin: &Origin, count: Dim) -> Turns<DimId> {
        Turns::Count(self.intern(count.max(0)).unwrap_or_else(|failure| {
            self.operator_at(origin.clone(), &[], || Err(failure));
            self.intern(Dim::fixed(0)).expect("a number is sound")
        }))
    }

    /// The number of turns so far of each loop that is being built, from the outermost.
    pub(crate) fn turns_so_far(&self) -> Vec<Value<'_>> {
        let State { parts, open, .. } = &*self.state.borrow();
        let regions = open.iter().map(|id| &parts.regions[id.index()]);
        let loops = regions.filter(|region| !matches!(region.turns, Turns::Branch(..)));
        loops.map(|region| Value { builder: self, id: region.turn }).collect()
    }

    /// Builds what runs once in each batch, whatever regions are being built.
    pub(crate) fn outside_regions<R>(&self, build: impl FnOnce() -> R) -> R {
        let open = std::mem::take(&mut self.state.borrow_mut().open);
        let built = self.guarded(None, build);
        self.state.borrow_mut().open = open;
        built
    }

    /// Whether a branch or loop is being built.
    pub fn is_inside_region(&self) -> bool {
        !self.state.borrow().open.is_empty()
    }

    pub(super) fn refuse_inside_region(&self, what: &str) -> Result<(), Failure> {
        let cause = || format!("{what} cannot be inside a branch or loop that depends on data");
        let is_outside = !self.is_inside_region();
        is_outside.then_some(()).ok_or_else(|| Failure::new(DiagnosticKind::Value, cause()))
    }
}

/// An `if` whose first branch is being built, or after [`otherwise`](Self::otherwise) its second.
pub struct OpenBranch<'g> {
    condition: Value<'g>,
    scope: Scope<'g>,
    given: Vec<Value<'g>>,
    /// What the second branch hands its results to.
    slots: Vec<Value<'g>>,
}

impl<'g> OpenBranch<'g> {
    /// Starts the first branch, as [`Builder::branch`] does.
    #[track_caller]
    pub fn begin(condition: Value<'g>, assigned: &[Value<'g>]) -> Self {
        let origin = origin_at("if", caller_place());
        let condition = condition.builder.condition(&origin, condition);
        let scope = Scope::enter_if(&origin, condition, true);
        Self { condition, given: scope.carry_all(assigned), scope, slots: Vec::new() }
    }

    /// The assigned values, as this branch reads them.
    pub fn given(&self) -> Vec<Value<'g>> {
        self.given.clone()
    }

    /// Ends the first branch with its results, and starts the second.
    pub fn otherwise(&mut self, results: Vec<Value<'g>>) {
        let (first, given) = (&self.scope, &self.given);
        // A result that is no new value of an argument starts as zeros, which no one reads.
        let places: Vec<Option<usize>> = (results.iter().enumerate())
            .map(|(at, result)| given.get(at).filter(|it| it.is_like(*result)).map(|_| at))
            .collect();
        let slots = results.iter().zip(&places).map(|(&result, place)| {
            let slot = place.map_or_else(|| first.carry(first.zeros(result)), |at| given[at]);
            first.hand_on(slot, result, BOTH_BRANCHES);
            slot
        });
        let slots: Vec<Value> = slots.collect();
        first.leave();
        let (assigned, slots) = (first.last_of(given), first.last_of(&slots));

        let second = Scope::enter_if(&first.origin, self.condition, false);
        self.given = second.carry_all(&assigned);
        let slots = (slots.into_iter().zip(places))
            .map(|(slot, place)| place.map_or_else(|| second.carry(slot), |at| self.given[at]));
        self.slots = slots.collect();
        self.scope = second;
    }

    /// Ends the second branch with its results, and gives those of the branch that is taken.
    pub fn end(self, results: Vec<Value<'g>>) -> Vec<Value<'g>> {
        self.scope.hand_on_all(&self.slots, results, BOTH_BRANCHES);
        self.scope.leave();
        self.scope.last_of(&self.slots)
    }
}

/// A loop whose body is being built.
pub struct OpenLoop<'g> {
    scope: Scope<'g>,
    /// The condition of a `while`.
    goes_on: Option<Value<'g>>,
    given: Vec<Value<'g>>,
}

impl<'g> OpenLoop<'g> {
    /// Starts a loop of `count` turns.
    #[track_caller]
    pub fn counted(builder: &'g Builder, count: Dim<'g>, initial: &[Value<'g>]) -> Self {
        let origin = origin_at("for", caller_place());
        let scope = Scope::enter(builder, &origin, builder.counted(&origin, count));
        Self { given: scope.carry_all(initial), goes_on: None, scope }
    }

    /// Starts a loop that runs for as long as its condition holds.
    #[track_caller]
    pub fn conditional(condition: Value<'g>, initial: &[Value<'g>]) -> Self {
        let (builder, origin) = (condition.builder, origin_at("while", caller_place()));
        let condition = builder.condition(&origin, condition);
        let scope = Scope::enter(builder, &origin, Turns::While(condition.id));
        let goes_on = scope.carry(condition);
        builder.state.borrow_mut().parts.regions[scope.id.index()].turns = Turns::While(goes_on.id);
        Self { given: scope.carry_all(initial), goes_on: Some(goes_on), scope }
    }

    /// The number of turns so far.
    pub fn index(&self) -> Dim<'g> {
        let builder = self.scope.turn.builder;
        let turns = builder.state.borrow().parts.regions[self.scope.id.index()].turns;
        let count =
            if let Turns::Count(id) = turns { builder.interned(id) } else { i64::MAX.into() };
        self.scope.turn.as_running([Dim::fixed(0), (count - 1).max(0)])
    }

    /// What the turn before handed on.
    pub fn given(&self) -> Vec<Value<'g>> {
        self.given.clone()
    }

    /// Ends the body with the next condition, if it is a `while`, and the next values. Gives those
    /// of the last turn.
    pub fn end(self, condition: Option<Value<'g>>, next: Vec<Value<'g>>) -> Vec<Value<'g>> {
        if let Some((goes_on, condition)) = self.goes_on.zip(condition) {
            self.scope.hand_on(goes_on, condition, "the condition must be");
        }
        self.scope.hand_on_all(&self.given, next, EACH_TURN);
        self.scope.leave();
        self.scope.last_of(&self.given)
    }
}

impl State {
    /// Where a new node goes. What is the same in every turn is computed once, before the loop.
    pub(super) fn region_for(
        &self,
        op: &Op,
        dtype: DType,
        operands: &[NodeId],
    ) -> Option<RegionId> {
        let mobility = op.mobility();
        self.open.iter().rev().copied().find(|&id| {
            let is_branch = matches!(self.parts.regions[id.index()].turns, Turns::Branch(..));
            let reads_from_it = operands.iter().any(|&it| self.parts[it].region == Some(id));
            reads_from_it
                || match mobility {
                    Mobility::Free => false,
                    Mobility::Pure => is_branch,
                    Mobility::Dividing => is_branch || dtype.is_integer(),
                    Mobility::Pinned => true,
                }
        })
    }
}

impl Value<'_> {
    /// Whether both are one tensor of one graph.
    pub fn is(self, other: Self) -> bool {
        self.builder.owns(&other) && self.id == other.id
    }

    /// Whether both surely have one type and shape.
    fn is_like(self, other: Self) -> bool {
        let (a, b) = (self.node(), other.node());
        (a.dtype, a.shape.len()) == (b.dtype, b.shape.len())
            && a.shape.iter().zip(&b.shape).all(|(a, b)| a.equals(b))
    }
}

/// A region that is being built, or whose results are.
pub(crate) struct Scope<'g> {
    id: RegionId,
    origin: Origin,
    /// The number of turns so far.
    pub turn: Value<'g>,
}

impl<'g> Scope<'g> {
    pub fn enter(builder: &'g Builder, origin: &Origin, turns: Turns<DimId>) -> Self {
        let (id, nesting) = {
            let State { parts, open, .. } = &mut *builder.state.borrow_mut();
            let (parent, turn) = (open.last().copied(), NodeId(parts.nodes.len() as u32));
            let id = RegionId(parts.regions.len() as u32);
            parts.regions.push(Region { parent, turns, turn, carried: Vec::new() });
            open.push(id);
            (id, open.len())
        };
        let turn = builder.operator_at(origin.clone(), &[], || {
            if nesting == MAX_NESTING + 1 {
                let cause = format!("branches and loops are nested more than {MAX_NESTING} deep");
                return Err(Failure::new(DiagnosticKind::TooLarge, cause));
            }
            let count = if let Turns::Count(count) = turns { Some(count) } else { None };
            Ok(builder.append(Op::Turn(count), &[], DType::I64, &[]))
        });
        Self { id, origin: origin.clone(), turn }
    }

    /// As [`enter`](Self::enter), for a branch.
    pub fn enter_if(origin: &Origin, condition: Value<'g>, value: bool) -> Self {
        Self::enter(condition.builder, origin, Turns::Branch(condition.id, value))
    }

    pub fn leave(&self) {
        self.turn.builder.state.borrow_mut().open.pop();
    }

    fn within(&self, operand: Value<'g>, build: impl FnOnce() -> crate::Built<'g>) -> Value<'g> {
        self.turn.builder.operator_at(self.origin.clone(), &[operand], build)
    }

    fn zeros(&self, like: Value<'g>) -> Value<'g> {
        self.within(like, || Ok(like.scalar_like(0.0).broadcast_to(&like.dims())))
    }

    /// A value that starts as `initial`, and stays until [`hand_on`](Self::hand_on) says otherwise.
    pub fn carry(&self, initial: Value<'g>) -> Value<'g> {
        self.within(initial, || {
            let carried = self.passed(Op::Plain(Primitive::Carried), initial, &[]);
            let (node, state) = (carried.id, &mut *carried.builder.state.borrow_mut());
            let region = &mut state.parts.regions[self.id.index()];
            state.carried_at.insert(node, region.carried.len());
            region.carried.push(Carried { node, next: node });
            state.parts.nodes[node.index()].name = state.parts[initial.id].name.clone();
            Ok(carried)
        })
    }

    fn carry_all(&self, initial: &[Value<'g>]) -> Vec<Value<'g>> {
        initial.iter().map(|&value| self.carry(value)).collect()
    }

    pub fn hand_on(&self, carried: Value<'g>, next: Value<'g>, claim: &str) {
        if carried.is_poisoned() {
            return;
        }
        let next =
            self.within(next, || Ok(next.expect("", claim, carried.dtype(), &carried.dims())));
        let state = &mut *carried.builder.state.borrow_mut();
        state.parts.regions[self.id.index()].carried[state.carried_at[&carried.id]].next = next.id;
    }

    fn hand_on_all(&self, carried: &[Value<'g>], next: Vec<Value<'g>>, claim: &str) {
        if carried.len() != next.len() {
            let cause = format!("{claim} {} tensors, not {}", carried.len(), next.len());
            self.within(self.turn, || Err(Failure::new(DiagnosticKind::Value, cause)));
        }
        carried.iter().zip(next).for_each(|(&carried, next)| self.hand_on(carried, next, claim));
    }

    /// What carried values are after the last turn, once the region is left.
    pub fn last_of(&self, carried: &[Value<'g>]) -> Vec<Value<'g>> {
        let last = |&it: &Value<'g>| {
            self.result(it, || match self.next_of(it).is_poisoned() {
                true => Err(Failure::Poisoned),
                false => Ok(self.passed(Op::Plain(Primitive::Last), it, &[])),
            })
        };
        carried.iter().map(last).collect()
    }

    fn next_of(&self, carried: Value<'g>) -> Value<'g> {
        let state = carried.builder.state.borrow();
        let id = state.parts.regions[self.id.index()].carried[state.carried_at[&carried.id]].next;
        Value { id, ..carried }
    }

    fn stacked(&self, value: Value<'g>) -> Value<'g> {
        self.result(value, || {
            let (count, poly) = {
                let parts = &value.builder.state.borrow().parts;
                let Turns::Count(count) = parts.regions[self.id.index()].turns else {
                    unreachable!("only a counted loop stacks");
                };
                (count, parts[count].poly)
            };
            rules::rank(value.rank() + 1)?;
            Ok(self.passed(Op::Stacked(self.id, count), value, &[poly]))
        })
    }

    /// The one kind of operator whose operand lies in a region that has ended.
    fn result(&self, inner: Value<'g>, build: impl FnOnce() -> crate::Built<'g>) -> Value<'g> {
        let build = || if inner.is_poisoned() { Err(Failure::Poisoned) } else { build() };
        inner.builder.operator_at(self.origin.clone(), &[], build)
    }

    /// A node with the elements of `value`, perhaps under more axes.
    fn passed(&self, op: Op, value: Value<'g>, leading: &[Poly]) -> Value<'g> {
        let shape = [leading, value.shape().as_slice()].concat();
        value.builder.append(op, &[value], value.dtype(), &shape)
    }
}
