//! The forms that a loop takes in a graph.
//!
//! The best is a counted region, which is small and has a gradient. A loop whose turns are known
//! is unrolled where it has no such form, and any other is a `while`. Only importing a body shows
//! which form it allows, so one that fails is taken back. The last resort is to unroll the most turns
//! that a loop may have, and leave it to validation how many of them count.

use super::{
    importer::Importer,
    subgraph::{Passed, Subgraph, values},
};
use crate::{
    body::TensorId,
    limits::{MAX_COUNT, MAX_OPEN_TURNS},
    operators::{Node, Operand, Outcome, Position, Refusal, as_condition, ensure, truth},
};
use tilewright_ir::{
    DType, DiagnosticKind, Dim, Failure, Value, Yielded, primitive::CompareOp, rules::Cut,
};

/// A `Loop` or a `Scan`.
pub(super) struct Loop<'a, 'g> {
    pub(super) subgraph: Subgraph<'a, 'g>,
    pub(super) feed: Feed<'g>,
    pub(super) count: Count<'g>,
    /// Without a condition to start with, the body's own does not count.
    pub(super) condition: Option<Value<'g>>,
    pub(super) initial: Vec<Passed<'g>>,
}

/// What the body is given beside its state.
pub(super) enum Feed<'g> {
    /// Before it, the turn and the condition. The body gives the next condition first.
    Turn,
    /// After it, a slice of each of these.
    Slices(Vec<Scanned<'g>>),
}

pub(super) struct Scanned<'g> {
    pub(super) value: Value<'g>,
    pub(super) axis: i64,
    pub(super) varies_with: Option<TensorId>,
}

/// The most turns.
#[derive(Clone, Copy)]
pub(super) enum Count<'g> {
    Endless,
    Dim(Dim<'g>),
    Computed(Value<'g>),
}

/// What one turn gives.
struct Turn<'g> {
    goes_on: Value<'g>,
    state: Vec<Passed<'g>>,
    stacked: Vec<Value<'g>>,
}

/// The last state, and the stacks.
type Results<'g> = (Vec<Operand<'g>>, Vec<Value<'g>>);

impl<'a, 'g> Loop<'a, 'g> {
    pub(super) fn import(&self, importer: &mut Importer<'_, 'g>) -> Outcome<Results<'g>> {
        let mark = importer.mark();
        match self.in_best_form(importer) {
            Err(Refusal::Unsupported(_) | Refusal::Follows) if self.may_guard(importer) => {}
            outcome => return outcome,
        }
        importer.rewind(&mark);
        match self.guarded(importer) {
            Ok(Some(state)) => Ok((state, Vec::new())),
            Err(refusal @ (Refusal::Fatal(_) | Refusal::Follows)) => Err(refusal),
            // The first refusal says what the user can do.
            _ => {
                importer.rewind(&mark);
                self.in_best_form(importer)
            }
        }
    }

    fn in_best_form(&self, importer: &mut Importer<'_, 'g>) -> Outcome<Results<'g>> {
        let (node, body, mark) = (self.node(), self.subgraph.body, importer.mark());
        let starts = self.condition.map_or(Some(true), truth);
        let count = match self.count {
            _ if starts == Some(false) => Some(Dim::fixed(0)),
            Count::Dim(count) => Some(count),
            Count::Endless => Some(Dim::fixed(i64::MAX)),
            Count::Computed(count) => {
                let cuts = self.wants_stacks() && importer.may_cut_at(node.step.inputs[0]);
                cuts.then(|| count.measured_length(0))
            }
        };
        let count = count.filter(|_| starts.is_some());
        let known = count.and_then(Dim::get);
        let ends_by_data = starts == Some(true)
            && self.condition.is_some()
            && importer.constants.varying.contains(&body.outputs[0]);

        let can_unroll = known.is_some_and(|turns| self.check_room(importer, turns).is_ok());
        let mut outputs = node.step.outputs.iter().flatten();
        // What a region gives is not known on import.
        let is_better_unrolled = can_unroll
            && match known {
                Some(..=0) => self.stacks() == 0,
                _ => outputs.any(|id| importer.constants.wanted.contains(id)),
            };
        let repeats = importer.repeats.saturating_mul(known.unwrap_or(1).max(0));
        if let Some(count) = count
            && repeats <= MAX_COUNT
            && !ends_by_data
            && !is_better_unrolled
        {
            let around = (importer.wants_proof, importer.repeats);
            let has_turns = known.is_some_and(|turns| turns > 0);
            importer.wants_proof |= can_unroll && has_turns;
            importer.repeats = repeats;
            let results = self.counted(importer, count);
            (importer.wants_proof, importer.repeats) = around;
            let is_last_resort = !has_turns && (known.is_none() || self.wants_stacks());
            match results {
                Err(fatal @ Refusal::Fatal(_)) => return Err(fatal),
                Err(refusal) if is_last_resort => return Err(refusal),
                Ok(Some(results)) if is_last_resort || !importer.has_failed_since(&mark) => {
                    return Ok(results);
                }
                _ => importer.rewind(&mark),
            }
        }
        if let Some(turns) = known.filter(|_| !ends_by_data || self.wants_stacks()) {
            match self.unrolled(importer, turns)? {
                Some(results) => return Ok(results),
                None => importer.rewind(&mark),
            }
        }
        self.conditional(importer)
    }

    fn node(&self) -> &'a Node<'a, 'g> {
        self.subgraph.node
    }

    fn within<T>(&self, build: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.node().within(if matches!(self.feed, Feed::Turn) { "Loop" } else { "Scan" }, build)
    }

    /// How many scan outputs the body has.
    fn stacks(&self) -> usize {
        let condition = usize::from(matches!(self.feed, Feed::Turn));
        self.subgraph.body.outputs.len() - condition - self.initial.len()
    }

    fn wants_stacks(&self) -> bool {
        (0..self.stacks()).any(|index| self.node().wants(self.initial.len() + index))
    }

    /// Fails if so many unrolled turns cannot fit the limit on nodes.
    fn check_room(&self, importer: &Importer, turns: i64) -> Outcome<()> {
        let body = self.subgraph.body;
        let each = body.weight + body.steps.iter().map(|step| step.weight).sum::<usize>();
        let nodes = each.saturating_mul(turns.max(0) as usize);
        Ok(importer.budget.borrow().check(nodes, &self.node().step.name)?)
    }

    fn turn(
        &self,
        importer: &mut Importer<'_, 'g>,
        turn: Operand<'g>,
        state: Vec<Passed<'g>>,
    ) -> Outcome<Turn<'g>> {
        let (node, carried) = (self.node(), state.len());
        let always = self.within(|| Ok(node.builder.constant(true)))?;
        let arguments = match &self.feed {
            Feed::Turn => {
                let count = node.step.inputs.first().copied().flatten();
                let varies_with = count.and_then(|id| importer.varies_with(id));
                [vec![(turn, varies_with), (always.into(), None)], state].concat()
            }
            Feed::Slices(scanned) => {
                let slices = scanned.iter().map(|it| (it.slice(turn.value).into(), it.varies_with));
                self.within(|| Ok(state.into_iter().chain(slices).collect()))?
            }
        };
        let mut state = self.subgraph.call(importer, arguments)?;
        let own = matches!(self.feed, Feed::Turn).then(|| state.remove(0).0.value);
        let goes_on = match own.filter(|own| self.condition.is_some() && !own.is_poisoned()) {
            Some(own) => self.within(|| Ok(as_condition(own)))?,
            None => always,
        };
        let stacked = state.split_off(carried);
        ensure!(stacked.iter().all(|it| it.0.container.is_none()), "a scan output is no tensor");
        let stacked = values(&stacked);
        Ok(Turn { goes_on, state, stacked })
    }

    /// The one turn that stands for all those of a region.
    fn any_turn(
        &self,
        importer: &mut Importer<'_, 'g>,
        turn: Value<'g>,
        given: &[Value<'g>],
    ) -> Outcome<Turn<'g>> {
        let most = if let Count::Dim(count) = self.count { Some(count) } else { None };
        let turn = Operand { position: Some(Position::turn(most)), ..turn.into() };
        let state = given.iter().zip(&self.initial).map(|(&it, initial)| (it.into(), initial.1));
        let refuse_containers = |importer: &Importer, state: &[Passed]| {
            let cause = "the state has a sequence or an optional, so the turns must be known";
            let are_tensors = state.iter().all(|it| it.0.container.is_none());
            are_tensors.then_some(()).ok_or_else(|| self.subgraph.refusal(importer, cause))
        };
        refuse_containers(importer, &self.initial)?;
        let turn = self.turn(importer, turn, state.collect())?;
        refuse_containers(importer, &turn.state)?;
        let pairs = given.iter().copied().zip(values(&turn.state));
        self.subgraph.require_alike(importer, pairs, "from turn to turn, one state is both")?;
        Ok(turn)
    }

    /// `None` if the body may end the loop.
    fn counted(
        &self,
        importer: &mut Importer<'_, 'g>,
        count: Dim<'g>,
    ) -> Outcome<Option<Results<'g>>> {
        self.within(|| {
            let mut goes_on = Ok(true);
            let all =
                self.node().builder.repeat(count, &values(&self.initial), |turn, given| match self
                    .any_turn(importer, turn, &given)
                {
                    Ok(turn) => {
                        goes_on = Ok(truth(turn.goes_on) == Some(true) || count.get() == Some(0));
                        Yielded { carried: values(&turn.state), stacked: turn.stacked }
                    }
                    Err(refusal) => {
                        goes_on = Err(refusal);
                        Yielded { carried: given, stacked: Vec::new() }
                    }
                });
            Ok(goes_on?
                .then(|| (all.carried.into_iter().map(Operand::from).collect(), all.stacked)))
        })
    }

    /// `None` if the body gives a condition that is not known.
    fn unrolled(&self, importer: &mut Importer<'_, 'g>, most: i64) -> Outcome<Option<Results<'g>>> {
        let builder = self.node().builder;
        let (mut state, mut stacks) = (self.initial.clone(), vec![Vec::new(); self.stacks()]);
        for index in 0..most {
            let mark = builder.mark();
            let number = self.within(|| Ok(builder.constant(index)))?;
            let turn = self.turn(importer, number.into(), state)?;
            stacks.iter_mut().zip(turn.stacked).for_each(|(stack, value)| stack.push(value));
            state = turn.state;
            // Validation reports the mistake, which more turns would only repeat.
            if builder.has_failed_since(mark) {
                return Err(Failure::Poisoned.into());
            }
            match truth(turn.goes_on) {
                None => return Ok(None),
                Some(false) => break,
                Some(true) if self.condition.is_none() && index == 0 => {
                    self.check_room(importer, most - 1)?
                }
                Some(true) => {}
            }
        }
        let stacks = stacks.iter().take_while(|stack| !stack.is_empty());
        let stacked = self.within(|| Ok(stacks.map(|stack| builder.stack(stack, 0)).collect()))?;
        Ok(Some((state.into_iter().map(|(operand, _)| operand).collect(), stacked)))
    }

    fn may_guard(&self, importer: &Importer) -> bool {
        matches!(self.feed, Feed::Turn)
            && !matches!(self.count, Count::Dim(count) if count.get().is_some())
            && !self.wants_stacks()
            && self.condition.is_none_or(|it| truth(it) == Some(true))
            && importer.may_cut_at(self.node().step.inputs[0])
            && self.check_room(importer, MAX_OPEN_TURNS).is_ok()
    }

    /// Unrolls a loop whose count is open, so its state may grow and its body may be cut. `None` if
    /// the body may end the loop, or if the state changes in more than its lengths.
    fn guarded(&self, importer: &mut Importer<'_, 'g>) -> Outcome<Option<Vec<Operand<'g>>>> {
        let builder = self.node().builder;
        let count = match self.count {
            Count::Dim(count) => count,
            Count::Computed(count) => self.within(|| Ok(count.measured_length(0)))?,
            Count::Endless => return Ok(None),
        };
        let cause = || {
            format!(
                "a loop that must be unrolled for an open count has at most {MAX_OPEN_TURNS} turns"
            )
        };
        let claim = (count, CompareOp::Le, MAX_OPEN_TURNS.into());
        self.within(|| Ok(builder.require(claim, DiagnosticKind::TooLarge, cause)?))?;
        let mut state = self.initial.clone();
        for index in 0..MAX_OPEN_TURNS {
            // As a tensor, the flag is left out with a branch around the loop.
            let is_taken = (count - index).max(0).min(1);
            let (number, flag) = self.within(|| {
                Ok((builder.constant(index), builder.size(is_taken, DType::I64).measured(0)))
            })?;
            let turn =
                builder.only_if(flag, || self.turn(importer, number.into(), state.clone()))??;
            if truth(turn.goes_on) != Some(true) {
                return Ok(None);
            }
            for ((old, varies_with), (new, source)) in state.iter_mut().zip(turn.state) {
                // A turn that has a mistake fails validation if it is taken.
                let value = if new.value.is_poisoned() { old.value } else { new.value };
                let is_alike =
                    (value.dtype(), value.rank()) == (old.value.dtype(), old.value.rank());
                if !is_alike || old.container.is_some() || new.container.is_some() {
                    return Ok(None);
                }
                *old = self.within(|| Ok(builder.chosen(flag, [value, old.value])?))?.into();
                *varies_with = varies_with.or(source);
            }
        }
        Ok(Some(state.into_iter().map(|(operand, _)| operand).collect()))
    }

    fn conditional(&self, importer: &mut Importer<'_, 'g>) -> Outcome<Results<'g>> {
        if self.wants_stacks() {
            let cause =
                "the length of a scan output is the number of turns, which only the run knows";
            return Err(self.subgraph.refusal(importer, cause));
        }
        let builder = self.node().builder;
        self.within(|| {
            let most = match self.count {
                Count::Endless => None,
                Count::Dim(count) => Some(builder.size(count, DType::I64)),
                Count::Computed(count) => Some(count),
            };
            let allows = |holds: Value<'g>, turn: Value<'g>| {
                most.map_or(holds, |most| holds & turn.lt(most))
            };
            let starts = self.condition.unwrap_or_else(|| builder.constant(true));
            let starts = allows(starts, builder.constant(0_i64));
            let mut outcome = Ok(());
            let last = builder.repeat_while(starts, &values(&self.initial), |index, given| {
                match self.any_turn(importer, index, &given) {
                    Ok(turn) => {
                        (allows(turn.goes_on, index + builder.constant(1_i64)), values(&turn.state))
                    }
                    Err(refusal) => {
                        outcome = Err(refusal);
                        (starts, given)
                    }
                }
            });
            outcome.map(|()| (last.into_iter().map(Operand::from).collect(), Vec::new()))
        })
    }
}

impl<'g> Scanned<'g> {
    fn slice(&self, turn: Value<'g>) -> Value<'g> {
        match turn.is_constant() {
            true => self.value.slice_axis(self.axis, Cut::Index(turn.element(0))),
            false => self.value.read_slice(turn, 1.into(), self.axis).squeeze(self.axis),
        }
    }
}
