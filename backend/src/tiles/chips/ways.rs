//! The ways in which the chips of a stage can divide one operator, and about what each costs.

use crate::{
    cost::{self, Traffic},
    geometry::{Cut, DEPTH, Dims, Partition, Read, Span, View, volume},
    ops::{Action, Control, Kernel, Merge, OpGraph, TensorId, Value, Work},
    target::Chip,
};
use std::collections::{BTreeSet, HashMap};
use tilewright_ir::primitive::ReduceOp;

/// Beside the finest cut of an axis, so many are tried that other operators could agree with.
const COARSER_CUTS: usize = 2;

/// An axis, and how it is cut.
pub(super) type Along = (usize, Cut);

/// Which cuts of an axis are tried, where the number of chips does not divide it.
#[derive(Clone, Copy)]
pub(super) enum Grain {
    Any,
    /// Only the one that is so many steps coarser than the finest, or as near as there is one short
    /// of twice that. It costs a little at every task and pays much later, so a search would lose it
    /// among the others.
    Coarser(usize),
}

/// Something that the chips may divide: an operator, a slice, or the start of a carried tensor.
pub(super) struct Task {
    pub job: Job,
    pub operands: Vec<TensorId>,
    pub result: TensorId,
}

/// All that the ways of a task depend on. A control stands as a copy.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Job {
    pub work: Work,
    /// Those of the operands' tensors.
    lens: Vec<usize>,
    /// The axes of the space that a control cannot have cut.
    fixed: Dims,
    is_control: bool,
}

pub(super) struct Way {
    /// Of the work's space. Without one, every chip does all of the work.
    pub along: Option<Along>,
    /// If the depth is cut, the axis along which the merged result is finished, if it has one.
    pub finish: Option<Along>,
    /// For each operand, the cut of its tensor that gives each chip what it reads, if one does.
    pub wants: Vec<Option<Cut>>,
    /// That of the result.
    pub gives: Option<Cut>,
    pub cycles: f64,
}

/// In the order of the actions. A region's `Enter` has one for each carried tensor.
pub(super) fn tasks(ops: &OpGraph) -> Vec<Task> {
    let task = |work, fixed, operands: Vec<TensorId>, result, is_control| {
        let lens = operands.iter().map(|&id| ops[id].len).collect();
        Task { job: Job { work, lens, fixed, is_control }, operands, result }
    };
    let copy = |values: &[&Value], shape: &[usize], fixed: &[usize], result: TensorId| {
        let work = Work::copy(ops[result].dtype, values.iter().map(|it| it.view.clone()), shape);
        let operands = values.iter().map(|value| value.tensor).collect();
        task(work, fixed.iter().map(|axis| axis + 1).collect(), operands, result, true)
    };
    let of_action = |action| match action {
        Action::Op(op) => {
            vec![task(op.work.clone(), Dims::new(), op.operands.clone(), op.result, false)]
        }
        Action::Control(Control::Read { slice, shape, result }) => {
            vec![copy(&[&slice.whole], shape, &[slice.axis], *result)]
        }
        Action::Control(Control::Write { slice, part, result }) => {
            vec![copy(&[&slice.whole, part], slice.whole.shape(), &[slice.axis], *result)]
        }
        Action::Control(Control::Enter { carried, condition, .. }) => {
            let start = |(tensor, first): &(TensorId, Value)| {
                // Nothing could gather a condition before each turn.
                let is_tested = condition.as_ref().is_some_and(|it| it.tensor == *tensor);
                let fixed: Dims = (0..first.shape().len()).filter(|_| is_tested).collect();
                copy(&[first], first.shape(), &fixed, *tensor)
            };
            carried.iter().map(start).collect()
        }
        Action::Control(_) => Vec::new(),
    };
    ops.actions().flat_map(of_action).collect()
}

/// For each run length that some tensor may be cut in, the shares of it that would suit an operator.
/// With them, a projection can cut its columns where the attention after it will cut heads.
#[derive(Default)]
pub(super) struct Shares(HashMap<usize, BTreeSet<usize>>);

impl Shares {
    pub fn of<'a>(jobs: impl Iterator<Item = &'a Job>, chips: usize) -> Self {
        let mut shares = Self::default();
        for job in jobs {
            for cut in job.axes().flat_map(|axis| job.tensor_cuts((axis, job.finest(axis, chips))))
            {
                shares.0.entry(cut.len).or_default().insert(cut.share);
            }
        }
        shares
    }

    /// Those that can make a difference.
    pub fn grains(&self) -> &'static [Grain] {
        let is_uneven = |(len, shares): (&usize, &BTreeSet<usize>)| {
            shares.iter().any(|&it| !len.is_multiple_of(it))
        };
        if self.0.iter().any(is_uneven) {
            &[Grain::Any, Grain::Coarser(1), Grain::Coarser(COARSER_CUTS)]
        } else {
            &[Grain::Any]
        }
    }
}

impl Job {
    pub fn ways(&self, chip: &Chip, shares: &Shares, grain: Grain) -> Vec<Way> {
        let (work, mut all) = (&self.work, vec![self.way(chip, None, None)]);
        let cuts = |axis| {
            self.cuts(axis, chip.chips, shares, grain).into_iter().map(move |cut| (axis, cut))
        };
        let mut finished = (DEPTH + 1..work.space.len())
            .filter(|&it| work.space[it] > 1 && self.follows(work.arity.., it));
        let outer = finished.clone().find(|&it| work.space[it] >= chip.chips);
        let inner = finished.next_back();
        let finishes = BTreeSet::from([outer.or(inner), inner]);
        for along in self.axes().flat_map(cuts) {
            match along.0 {
                DEPTH => {
                    all.extend(finishes.iter().map(|axis| {
                        self.way(chip, Some(along), axis.and_then(|it| cuts(it).next()))
                    }))
                }
                _ => all.push(self.way(chip, Some(along), None)),
            }
        }
        all
    }

    /// Those of an axis that are worth trying, the finest first.
    fn cuts(&self, axis: usize, chips: usize, shares: &Shares, grain: Grain) -> Vec<Cut> {
        let finest = self.finest(axis, chips);
        let agreeable = self.tensor_cuts((axis, finest)).flat_map(|cut| {
            let (known, scale) =
                (shares.0.get(&cut.len).into_iter().flatten(), cut.len / finest.len);
            known.filter(move |it| it.is_multiple_of(scale)).map(move |share| share / scale)
        });
        let all = BTreeSet::from_iter(agreeable.chain([finest.share]));
        let all = all.range(finest.share..finest.len).filter(|&&share| self.allows(axis, share));
        let all = all.map(|&share| Cut { share, ..finest });
        match grain {
            Grain::Any => all.take(1 + COARSER_CUTS).collect(),
            Grain::Coarser(steps) => Vec::from_iter(
                all.filter(|cut| cut.share < 2 * finest.share).take(1 + steps).last(),
            ),
        }
    }

    /// Those of the space that can be cut.
    fn axes(&self) -> impl Iterator<Item = usize> {
        (0..self.work.space.len()).filter(|&axis| {
            self.work.can_divide(axis) && !self.fixed.contains(&axis) && self.follows(0.., axis)
        })
    }

    /// Whether a cut of an axis cuts each of these operands alike, or not at all.
    fn follows(&self, reads: std::ops::RangeFrom<usize>, axis: usize) -> bool {
        let cut = Cut { len: self.work.space[axis], share: 1 };
        let follows = |read: &Read| !read.varies_along(axis) || read.cut_by((axis, cut)).is_some();
        self.work.reads[reads].iter().all(follows)
    }

    /// The last piece may overlap the one before it, unless that would count its terms twice.
    fn allows(&self, axis: usize, share: usize) -> bool {
        let counts = matches!(self.work.merge(), Merge::Reduce(ReduceOp::Sum | ReduceOp::Prod));
        axis != DEPTH || !counts || self.work.space[axis].is_multiple_of(share)
    }

    fn finest(&self, axis: usize, chips: usize) -> Cut {
        let len = self.work.space[axis];
        let mut shares = (1..=chips.min(len)).rev().map(|pieces| len.div_ceil(pieces));
        Cut { len, share: shares.find(|&share| self.allows(axis, share)).unwrap_or(len) }
    }

    /// Those of the computed operands and the result that go with a cut of the space.
    fn tensor_cuts(&self, along @ (axis, cut): Along) -> impl Iterator<Item = Cut> {
        // The host can cut the others as each reader likes.
        let operands = self.work.reads.iter().zip(&self.lens).filter(|(read, _)| read.is_computed);
        let operands = operands.filter_map(move |(read, &len)| Some(piece(read, len, along)?.0));
        operands.chain((axis != DEPTH).then(|| cut.of_tensor(&self.work.space, axis)))
    }

    fn way(&self, chip: &Chip, along: Option<Along>, finish: Option<Along>) -> Way {
        let mut way = Way { along, finish, wants: Vec::new(), gives: None, cycles: 0.0 };
        let mut work = self.work.clone();
        for (position, (read, &len)) in work.reads.iter_mut().zip(&self.lens).enumerate() {
            let along = way.along_for(&self.work, position);
            let piece = along.and_then(|along| piece(read, len, along));
            way.wants.push(piece.as_ref().map(|it| it.0));
            match (piece, along.and_then(|along| read.cut_by(along))) {
                (Some((_, view)), _) => read.view = view,
                (None, Some((axis, cut))) => read.view.shape[axis] = cut.share,
                (None, None) => {}
            }
        }
        let len = volume(work.shape());
        way.gives = match (along, finish) {
            (Some((DEPTH, _)), None) => Some(Cut { len, share: len }),
            _ => finish.or(along).map(|(axis, cut)| cut.of_tensor(&work.space, axis)),
        };
        let (own, merging) = way.works(work);
        // A control moves only its part, which is its last operand or its result.
        let moved = own.reads.last().map_or(0, |read| read.view.len()).min(volume(own.shape()));
        way.cycles = match self.is_control {
            true => {
                (moved * own.dtype.size()) as f64
                    / chip.tiles as f64
                    / chip.exchange.bytes_per_cycle
            }
            false => cycles(chip, &own),
        };
        if let Some(merging) = merging {
            let bytes = volume(merging.shape()) * own.dtype.size();
            way.cycles += cost::collective(chip, chip.chips, bytes);
            way.cycles += if self.work.has_finish() { cycles(chip, &merging) } else { 0.0 };
        }
        way
    }
}

impl Way {
    /// The cut of the space that the operand at a position follows.
    pub fn along_for(&self, work: &Work, position: usize) -> Option<Along> {
        match self.along {
            Some((DEPTH, _)) if position >= work.arity => self.finish,
            along => along,
        }
    }

    /// Each chip's work, given one that reads its pieces. After a cut in depth, a second one
    /// finishes what the chips have merged.
    pub fn works(&self, work: Work) -> (Work, Option<Work>) {
        let narrowed = |mut work: Work, along: Option<Along>| {
            along.iter().for_each(|&(axis, cut)| work.space[axis] = cut.share);
            Work { cut: along, ..work }
        };
        match self.along {
            Some((DEPTH, _)) => {
                let kernel = narrowed(work.unfinished(), self.along);
                (kernel, Some(narrowed(work, self.finish).merging(1)))
            }
            along => (narrowed(work, along), None),
        }
    }
}

/// The cut of an operand's tensor that goes with one of the space, and the view of a piece.
fn piece(read: &Read, len: usize, along: Along) -> Option<(Cut, View)> {
    let (axis, cut) = read.cut_by(along)?;
    cut.through(&read.view, axis, len)
}

/// About those of a work on one chip, in cells that are as near to cubes as halving makes them.
/// Where there is DRAM, its weights are taken to come from there.
pub(super) fn cycles(chip: &Chip, work: &Work) -> f64 {
    let is_looked_up = |position| work.looks_up(position) && chip.dram().is_some();
    let axes = (usize::from(is_looked_up(0))..work.space.len()).filter(|&it| work.can_spread(it));
    let (mut cell, mut cells): (Dims, _) = (work.space.iter().map(|&len| len.max(1)).collect(), 1);
    while cells < chip.tiles
        && let Some(axis) = axes.clone().max_by_key(|&it| cell[it]).filter(|&it| cell[it] > 1)
    {
        (cell[axis], cells) = (cell[axis].div_ceil(2), 2 * cells);
    }
    let partition = Partition::new(&work.space, &cell, 1, usize::MAX);
    let turns = (partition.results.blocks() as f64 / chip.tiles as f64).max(1.0);
    let (mut traffic, results) = (Traffic::default(), volume(&partition.results.block));
    for (_, read) in work.reads.iter().enumerate().filter(|&(position, _)| !is_looked_up(position))
    {
        // What no other tile needs can lie where it is used.
        let is_shared =
            (0..cell.len()).any(|it| partition.results.grid[it] > 1 && !read.varies_along(it));
        traffic.received +=
            if is_shared { turns * read.cell_bytes(&partition) as f64 } else { 0.0 };
        traffic.dram +=
            if read.is_computed { 0.0 } else { (read.view.len() * read.dtype.size()) as f64 };
    }
    traffic.sent = if partition.parts() > 1 {
        turns * (results * work.partial_dtype().size()) as f64
    } else {
        0.0
    };
    let launch = cost::launch(chip, work);
    let computing =
        turns * (cost::kernel(chip, work, &partition) - launch + cost::stages(chip, work, results));
    let fetching = traffic.slowest(chip);
    let hidden = if chip.exchange.buffers > 1 { computing.min(fetching) } else { 0.0 };
    chip.operator_cycles + chip.sync_cycles + launch + computing + fetching - hidden
}

impl Read {
    /// The cut of one of its view's axes that goes with one of the space. `None` if it has no such
    /// axis, or if chips would need positions from their neighbours.
    pub(super) fn cut_by(&self, (axis, cut): Along) -> Option<Along> {
        let mut following = self.spans.iter().enumerate().filter(|it| it.1.axis() == Some(axis));
        let (own, &span) = following.next().filter(|_| following.clone().next().is_none())?;
        let scale = match span {
            Span::Follow(_) | Span::Placed { before: 0, step: 1, .. } => 1,
            Span::Window(_, it)
                if (it.stride, it.dilation, it.before, it.after) == (it.size, 1, 0, 0) =>
            {
                it.size
            }
            _ => return None,
        };
        Some((own, cut.scaled(scale))).filter(|(_, cut)| cut.len == self.view.shape[own])
    }
}

impl Work {
    /// One that reads these views, each along the axes of its result.
    pub(super) fn copy(
        dtype: tilewright_ir::DType,
        views: impl Iterator<Item = View>,
        shape: &[usize],
    ) -> Self {
        let read = |view: View| {
            let spans = (1..=view.shape.len()).map(Span::Follow).collect();
            Read { dtype, view, spans, is_computed: true, shift: None }
        };
        let (reads, space) = (Vec::from_iter(views.map(read)), [&[1], shape].concat().into());
        Self {
            kernel: Kernel::Copy,
            space,
            arity: reads.len(),
            reads,
            dtype,
            stages: Vec::new(),
            cut: None,
        }
    }
}
