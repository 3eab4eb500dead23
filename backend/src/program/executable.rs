//! What all chips of a target execute between them.

use super::{BatchLoop, BufferId, Program, Step};
use crate::ops::StageId;
use std::{fmt, ops::Index, sync::Arc};
use tilewright_ir::ValidGraph;

/// A graph, lowered for one target. It prints as a listing.
#[derive(Clone, Debug)]
pub struct Executable {
    /// In the order of the pipeline. There is at least one.
    pub(crate) stages: Vec<Program>,
    pub(crate) arrangement: Arrangement,
}

/// How a model is laid over the chips of a target. It prints in words.
///
/// The chips are counted through each stage, and through each replica's stages in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrangement {
    pub(crate) replicas: usize,
    /// Whether those are the data flow's, which take each batch together.
    pub(crate) in_step: bool,
    pub(crate) stages: usize,
    pub(crate) width: usize,
    pub(crate) dividing: Dividing,
}

/// What the chips of a stage divide among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dividing {
    Weights,
    /// Each keeps all parameters.
    Rows,
}

/// A buffer, on each chip of a stage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub stage: StageId,
    pub buffer: BufferId,
}

impl Arrangement {
    pub(crate) const ONE_CHIP: Self =
        Self { replicas: 1, in_step: false, stages: 1, width: 1, dividing: Dividing::Rows };

    /// The copies of the whole model, which take a run's batches in turn, or are the data flow's.
    pub fn replicas(self) -> usize {
        self.replicas
    }

    /// The stages of each one's pipeline.
    pub fn stages(self) -> usize {
        self.stages
    }

    /// The chips of each stage, which share the work of its operators.
    pub fn chips_per_stage(self) -> usize {
        self.width
    }

    /// Whether those divide the weights among them. If not, they divide only the rows of a batch.
    pub fn divides_weights(self) -> bool {
        self.width > 1 && self.dividing == Dividing::Weights
    }

    /// The chips that it uses.
    pub fn chips(self) -> usize {
        self.replicas * self.stages * self.width
    }
}

impl fmt::Display for Arrangement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { replicas, stages, width, .. } = *self;
        let levels = [
            (replicas > 1).then(|| match self.in_step {
                true => format!("{replicas} replicas that take micro-batches side by side"),
                false => format!("{replicas} replicas that take batches in turn"),
            }),
            (stages > 1).then(|| format!("a pipeline of {stages} stages")),
            (width > 1).then(|| match self.dividing {
                Dividing::Weights => format!("tensors split over {width} chips"),
                Dividing::Rows => format!("{width} replicas that divide each batch"),
            }),
        ];
        match Vec::from_iter(levels.into_iter().flatten()).join(", each with ") {
            words if words.is_empty() => f.write_str("one chip"),
            words => f.write_str(&words),
        }
    }
}

impl Executable {
    pub(crate) fn of_one(program: Program) -> Self {
        Self { stages: vec![program], arrangement: Arrangement::ONE_CHIP }
    }

    pub(crate) fn graph(&self) -> &Arc<ValidGraph> {
        &self.stages[0].graph
    }

    pub(crate) fn batch_loop(&self) -> &BatchLoop {
        &self.stages[0].batch_loop
    }

    /// Whether a stage can begin a micro-batch before the later ones have ended the one before.
    pub(crate) fn overlaps_batches(&self) -> bool {
        if self.graph().trains() {
            return self.stages[0].in_flight > 1;
        }
        let goes_back = |program: &Program| {
            program
                .steps
                .iter()
                .any(|it| matches!(it, Step::Send { to, .. } if *to < program.stage))
        };
        !self.stages.iter().any(goes_back)
    }

    /// For each parameter, where it is if a stage changes it.
    pub(crate) fn updated(&self) -> Vec<Option<Location>> {
        let mut all = vec![None; self.graph().parameters().len()];
        for program in &self.stages {
            for buffer in program.updated() {
                let position = program[buffer].parameter().expect("only parameters are updated");
                all[position] = Some(Location { stage: program.stage, buffer });
            }
        }
        all
    }
}

#[doc(hidden)]
impl Index<StageId> for Executable {
    type Output = Program;

    fn index(&self, stage: StageId) -> &Program {
        &self.stages[stage.0]
    }
}
