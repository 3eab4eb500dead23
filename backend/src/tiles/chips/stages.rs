//! Cuts a graph into the stages of a pipeline, with the sends between them.
//!
//! A micro-batch goes along the stages and back, and a result passes through every stage up to its
//! last reader's. The update sends straight to where a result is needed. The host gives each stage
//! its own inputs and fixed parameters. A parameter that changes has one home.

use super::anchoring::Anchoring;
use crate::ops::{Action, Control, OpGraph, Source, StageId, Tensor, TensorId, Unit, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use tilewright_ir::sections::Section;

pub(super) struct Pipeline {
    pub stages: Vec<OpGraph>,
    /// Whether a micro-batch cannot begin before a result of the one before it has come back.
    pub is_recurrent: bool,
}

/// One stage's graph, as it is written.
#[derive(Default)]
struct Stage {
    ops: OpGraph,
    /// Its own name for each of the whole's tensors that it has.
    names: HashMap<TensorId, TensorId>,
}

struct Cutter<'a> {
    whole: &'a OpGraph,
    stages: Vec<Stage>,
    /// For each tensor.
    homes: Vec<usize>,
    /// For each tensor that the host cannot give, the stages that need it during a micro-batch.
    readers: BTreeMap<TensorId, BTreeSet<usize>>,
    /// Likewise during the update.
    late_readers: BTreeMap<TensorId, BTreeSet<usize>>,
}

/// `firsts` has the position of each stage's first unit.
pub(super) fn cut(whole: &OpGraph, firsts: &[usize]) -> Pipeline {
    let stage_of = |place: usize| firsts.partition_point(|&first| first <= place) - 1;
    let units = whole.units();
    let anchoring = Anchoring::of(whole, &units);
    let placed = Vec::from_iter(units.iter().zip(anchoring.places.iter().map(|&it| stage_of(it))));
    let homes = Vec::from_iter(anchoring.homes.iter().map(|home| home.map_or(0, stage_of)));
    let mut born = vec![Section::Forward; whole.tensors.len()];
    units
        .iter()
        .for_each(|unit| unit.results.iter().for_each(|id| born[id.index()] = unit.section));

    let updated: HashSet<TensorId> = whole.updates.iter().map(|it| it.0).collect();
    let reads = placed
        .iter()
        .flat_map(|&(unit, stage)| unit.operands.iter().map(move |&id| (id, stage, unit.section)));
    let stores = whole
        .updates
        .iter()
        .map(|(to, value)| (value.tensor, homes[to.index()], born[value.tensor.index()]));
    let (mut readers, mut late_readers) = (BTreeMap::new(), BTreeMap::new());
    for (id, stage, section) in reads.chain(stores) {
        if (whole[id].is_computed() || updated.contains(&id)) && stage != homes[id.index()] {
            let all = if section < Section::Check { &mut readers } else { &mut late_readers };
            all.entry(id).or_insert_with(BTreeSet::new).insert(stage);
        }
    }
    let is_recurrent =
        whole.updates.iter().any(|(parameter, Value { tensor, .. })| match born[tensor.index()] {
            Section::Forward => homes[tensor.index()] > homes[parameter.index()],
            Section::Backward => anchoring.spans[parameter.index()].is_some(),
            Section::Check | Section::Apply => false,
        });

    let stages = firsts.iter().map(|_| Stage::default()).collect();
    let mut cutter = Cutter { whole, stages, homes, readers, late_readers };
    let (early, late) = placed.split_at(placed.partition_point(|it| it.0.section < Section::Check));
    let (forward, backward) =
        early.split_at(early.partition_point(|it| it.0.section == Section::Forward));
    cutter.pass(forward, true);
    cutter.pass(backward, false);
    cutter.update(late, &updated);

    let Cutter { mut stages, homes, .. } = cutter;
    for (position, value) in &whole.outputs {
        let stage = &mut stages[homes[value.tensor.index()]];
        let value = stage.value(whole, value);
        stage.ops.outputs.push((*position, value));
    }
    for (parameter, value) in &whole.updates {
        let stage = &mut stages[homes[parameter.index()]];
        let update = (stage.name(whole, *parameter), stage.value(whole, value));
        stage.ops.updates.push(update);
    }
    Pipeline { stages: stages.into_iter().map(|stage| stage.ops).collect(), is_recurrent }
}

impl Cutter<'_> {
    /// Each stage receives, works and sends, on the way there or on the way back.
    fn pass(&mut self, units: &[(&Unit, usize)], is_onward: bool) {
        // For each stage but the last, what crosses to the next or from it.
        let mut crossing = vec![Vec::new(); self.stages.len() - 1];
        for (&id, readers) in &self.readers {
            let home = self.homes[id.index()];
            let farthest = if is_onward {
                readers.range(home..).next_back()
            } else {
                readers.range(..home).next()
            };
            let farthest = farthest.copied().unwrap_or(home);
            crossing[home.min(farthest)..home.max(farthest)].iter_mut().for_each(|it| it.push(id));
        }
        let links = crossing.iter().enumerate().filter(|it| !it.1.is_empty());
        let links =
            links.map(
                |(at, tensors)| {
                    if is_onward { (at, at + 1, tensors) } else { (at + 1, at, tensors) }
                },
            );

        let (begins, units) =
            units.split_at(units.first().map_or(0, |it| usize::from(is_begin(it.0))));
        begins.iter().for_each(|&(unit, stage)| self.take(unit, stage));
        links.clone().for_each(|(from, to, tensors)| {
            self.stages[to].receive(self.whole, StageId(from), tensors)
        });
        units.iter().for_each(|&(unit, stage)| self.take(unit, stage));
        links.for_each(|(from, to, tensors)| {
            self.stages[from].send(self.whole, StageId(to), tensors)
        });
    }

    /// Sender and receiver meet where a tensor is made, so none waits for more than it needs.
    fn update(&mut self, units: &[(&Unit, usize)], updated: &HashSet<TensorId>) {
        let Some((&(begin, _), units)) = units.split_first() else { return };
        self.take(begin, 0);
        let made: HashSet<&TensorId> = units.iter().flat_map(|it| &it.0.results).collect();
        self.deliver(
            &Vec::from_iter(self.late_readers.keys().filter(|id| !made.contains(id)).copied()),
            updated,
        );
        for &(unit, stage) in units {
            self.take(unit, stage);
            self.deliver(&unit.results, updated);
        }
    }

    fn deliver(&mut self, tensors: &[TensorId], updated: &HashSet<TensorId>) {
        let mut by_ends = BTreeMap::<_, Vec<_>>::new();
        for &id in tensors {
            // A copy of a parameter may be out of date.
            let lacks =
                |&&to: &&usize| updated.contains(&id) || !self.stages[to].names.contains_key(&id);
            for &to in self.late_readers.get(&id).into_iter().flatten().filter(lacks) {
                by_ends.entry((self.homes[id.index()], to)).or_default().push(id);
            }
        }
        for ((from, to), tensors) in by_ends {
            self.stages[from].send(self.whole, StageId(to), &tensors);
            self.stages[to].receive(self.whole, StageId(from), &tensors);
        }
    }

    /// All stages begin a section.
    fn take(&mut self, unit: &Unit, stage: usize) {
        let stages =
            if is_begin(unit) { &mut self.stages[..] } else { &mut self.stages[stage..=stage] };
        for Stage { ops, names } in stages {
            for &action in &unit.actions {
                ops.take(action, |ops, id| {
                    *names.entry(id).or_insert_with(|| ops.add(self.whole[id].clone()))
                });
            }
        }
    }
}

fn is_begin(unit: &Unit) -> bool {
    matches!(unit.actions[0], Action::Control(Control::Begin(_)))
}

impl Stage {
    fn name(&mut self, whole: &OpGraph, id: TensorId) -> TensorId {
        *self.names.entry(id).or_insert_with(|| self.ops.add(whole[id].clone()))
    }

    fn value(&mut self, whole: &OpGraph, value: &Value) -> Value {
        Value::new(self.name(whole, value.tensor), value.view.clone())
    }

    fn send(&mut self, whole: &OpGraph, to: StageId, tensors: &[TensorId]) {
        let tensors = tensors.iter().map(|&id| self.name(whole, id)).collect();
        self.ops.controls.push(Control::Send { to, tensors });
    }

    fn receive(&mut self, whole: &OpGraph, from: StageId, tensors: &[TensorId]) {
        let copy = |&id: &TensorId| {
            let copy = self.ops.add(Tensor { source: Source::Computed, ..whole[id].clone() });
            self.names.insert(id, copy);
            copy
        };
        let results = tensors.iter().map(copy).collect();
        self.ops.controls.push(Control::Receive { from, results });
    }
}
