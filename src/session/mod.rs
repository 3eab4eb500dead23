//! The user's face: a graph, lowered for a target and loaded with its parameters.

mod base;
mod bounds;
mod builder;
mod check;
mod cuts;
mod groups;
mod initialise;
mod keep;
mod lowering;
mod resume;
mod sizes;
mod sources;
mod state;
mod threads;
mod transform;

pub use builder::SessionBuilder;
pub use groups::Group;

use crate::{
    error::Error,
    report::Report,
    tensors::{Inputs, Outputs},
    weights::checkpoint::Checkpoint,
};
use cuts::Whole;
use keep::Held;
use lowering::Lowered;
use sizes::Sizes;
use sources::AsGiven;
use std::{fmt, sync::Arc};
use threads::Threads;
use tilewright_backend::{Executable as Program, Runner};
use tilewright_ir::{Graph, HostTensor, training::LearningRate};

/// A graph that is ready to run on a target.
///
/// ```
/// use tilewright::{ndarray::array, prelude::*};
///
/// graph!(
///     fn layer<B>(x: Tensor![f32, B, 2], fc: nn::Linear<2, 1>) -> Tensor![f32, B, 1] {
///         nn::linear(x, fc).relu()
///     }
/// );
///
/// let mut session = Session::builder(&layer::graph())
///     .target(Target::tiny())
///     .bind("B", 1)
///     .parameter("fc.weight", array![[1.0f32, 2.0]])
///     .parameter("fc.bias", array![0.5f32])
///     .build()?;
/// let outputs = session.run(Inputs::new().with("x", array![[3.0f32, 4.0]]))?;
/// assert_eq!(outputs.array::<f32>("output")?, array![[11.5]].into_dyn());
/// println!("{}", session.report());
/// # Ok::<(), tilewright::Error>(())
/// ```
pub struct Session {
    sizes: Arc<Sizes>,
    /// The program that the runner holds.
    lowered: Arc<Lowered>,
    runner: Runner,
    whole: Whole,
    /// The position of each tensor of state, with its first value.
    first_state: Vec<(usize, HostTensor)>,
    /// The present shapes of the kept inputs.
    held: Held,
    /// There is one if it trains.
    learning_rate: Option<LearningRate>,
    unused_weights: Vec<String>,
    as_given: AsGiven,
    /// What the session was resumed with and has no use for. It is saved again, and so not lost.
    idle_state: Checkpoint,
    threads: Threads,
}

impl Session {
    /// Starts to set up a session for a graph.
    pub fn builder(graph: &Graph) -> SessionBuilder {
        SessionBuilder::new(graph)
    }

    /// Runs one step: one batch, or those of the [`DataFlow`](crate::DataFlow). Each batch that
    /// succeeds commits its updates.
    ///
    /// # Errors
    /// [`Error::Inputs`] names every input that is missing, unknown, or of another type or shape.
    /// [`Error::IndexOutOfRange`], [`Error::LabelOutOfRange`], [`Error::SliceOutOfRange`],
    /// [`Error::DivisionByZero`], [`Error::TooManyTurns`] and, in training, [`Error::NotFinite`]
    /// come from the data, and [`Error::HostMemory`] from the system.
    /// With a data flow, a batch's error is inside [`Error::Batch`]. The failed batch changes no
    /// parameter, and the session can run again, but for [`Error::HalfUpdated`].
    ///
    /// With [`bind_up_to`](SessionBuilder::bind_up_to): [`Error::Size`] if the inputs are past a
    /// bound or disagree, and [`Error::Validation`] or [`Error::OutOfMemory`] if the graph has a
    /// mistake at their size or does not fit. With [`keep`](SessionBuilder::keep): those two,
    /// [`Error::CacheFull`] and [`Error::Keep`]. At a size that comes from data: those two, and
    /// [`Error::TooLarge`].
    pub fn run(&mut self, inputs: impl AsRef<Inputs>) -> Result<Outputs, Error> {
        let first = self.take(inputs.as_ref())?;
        let inputs = self.run_to_last_part(inputs.as_ref(), first)?;
        let batches = self.sizes.lowering.data_flow().batches_per_step();
        match self.threads.run(|| Ok(self.runner.run(&inputs)?)) {
            Ok(tensors) => {
                self.held.clone_from(&self.lowered.growth.after);
                let names = self.lowered.graph.outputs().iter().map(|port| port.name.clone());
                Ok(Outputs::new(names.zip(tensors)))
            }
            Err(_) if let Err(half_updated) = self.runner.check_whole() => Err(half_updated.into()),
            Err(Error::Batch { cause, .. }) if batches == 0 => Err(*cause),
            Err(error) => self.restart_sums().and(Err(error)),
        }
    }

    /// Does the lowering that a [`run`](Self::run) on inputs of these shapes would start with, if
    /// they or the kept inputs bring another size. The [`report`](Self::report) is then of that run.
    ///
    /// # Errors
    /// Those of a run that do not depend on the values.
    pub fn prepare(&mut self, inputs: impl AsRef<Inputs>) -> Result<(), Error> {
        self.take(inputs.as_ref()).map(drop)
    }

    /// The length that the [kept](SessionBuilder::keep) inputs have grown to: for a decoder, the
    /// tokens so far. Of several lengths it is the largest, and it is 0 if nothing grows.
    pub fn kept_length(&self) -> usize {
        let all = self.sizes.lowering.kept.iter().zip(&self.held);
        all.filter_map(|(kept, shape)| Some(shape[kept.axis?])).max().unwrap_or(0)
    }

    /// Goes on with the program that takes these inputs, and gives them in its order.
    fn take(&mut self, inputs: &Inputs) -> Result<Vec<HostTensor>, Error> {
        if self.lowered.growth.before == self.held
            && self.lowered.graph.is_first()
            && let Ok(inputs) =
                check::inputs(&self.lowered.graph, self.sizes.lowering.data_flow(), inputs)
        {
            return Ok(inputs);
        }
        let next = self.sizes.for_inputs(inputs, &self.held)?;
        keep::check(&self.sizes.lowering.kept, &self.held, &next.growth.before)?;
        let inputs = check::inputs(&next.graph, self.sizes.lowering.data_flow(), inputs)?;
        self.switch(next)?;
        Ok(inputs)
    }

    fn switch(&mut self, next: Arc<Lowered>) -> Result<(), Error> {
        self.threads
            .run(|| Ok(self.runner.switch(next.program.clone(), &next.first_sums()?)?))?;
        self.lowered = next;
        Ok(())
    }

    /// A session that goes on from where this one is, and on its own.
    ///
    /// It has a copy of all that runs change: state, buffers, the random numbers and, in training,
    /// the trained parameters and the optimizer's state. The two share the memory of the other
    /// parameters until one of them [sets](Self::set_parameter) one, and they share their threads.
    ///
    /// # Errors
    /// [`Error::HostMemory`] if the system refuses the memory.
    pub fn fork(&self) -> Result<Self, Error> {
        Ok(Self {
            runner: self.threads.run(|| Ok(self.runner.fork()?))?,
            sizes: self.sizes.clone(),
            lowered: self.lowered.clone(),
            whole: self.whole.clone(),
            first_state: self.first_state.clone(),
            held: self.held.clone(),
            learning_rate: self.learning_rate.clone(),
            unused_weights: self.unused_weights.clone(),
            as_given: self.as_given.clone(),
            idle_state: self.idle_state.clone(),
            threads: self.threads.clone(),
        })
    }

    /// The cycles and memory of one run, with all of its batches. With
    /// [`bind_up_to`](SessionBuilder::bind_up_to) it is of the size that ran last, and before any
    /// run of the largest.
    ///
    /// If sizes come from data, it is of the graph in one piece, which is lowered for this call: with
    /// the sizes of the last run, and before any run as for [`profile`](SessionBuilder::profile).
    /// Where that would fail, it is of the [`program`](Self::program) alone, and says so.
    pub fn report(&self) -> &Report {
        let is_cut = !(self.lowered.graph.is_first() && self.lowered.graph.is_last());
        is_cut.then(|| self.whole.report(&self.sizes)).flatten().unwrap_or(&self.lowered.report)
    }

    /// What the target executes, for the size that the [`report`](Self::report) is of. If sizes come
    /// from data, it is the part that ran last, and before any run the first.
    pub fn program(&self) -> &Program {
        &self.lowered.program
    }

    /// The keys of the [`Weights`](crate::Weights) that no parameter took, sorted: those that are
    /// ignored, of integers, outside the prefix or overruled. A checkpoint's own state, under
    /// `tilewright.`, counts only for a session that resumes from it.
    pub fn unused_weights(&self) -> &[String] {
        &self.unused_weights
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("target", &self.lowered.report.target().name())
            .finish_non_exhaustive()
    }
}
