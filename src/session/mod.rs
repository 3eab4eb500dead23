//! The user's face: a graph, lowered for a target and loaded with its parameters.

mod builder;
mod check;
mod initialise;
mod resume;
mod sources;
mod state;
mod threads;
mod transform;

pub use builder::SessionBuilder;

use crate::{
    error::Error,
    report::Report,
    tensors::{Inputs, Outputs},
    weights::checkpoint::Checkpoint,
};
use std::{fmt, sync::Arc};
use threads::Threads;
use tilewright_backend::{Engine, Program};
use tilewright_ir::{Graph, HostTensor, ValidGraph, training::Optimizer};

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
    graph: Arc<ValidGraph>,
    program: Arc<Program>,
    report: Report,
    engine: Engine,
    /// The position of each tensor of state, with its first value.
    first_state: Vec<(usize, HostTensor)>,
    /// How many parameters last from step to step. Those after them serve the sums of one step.
    lasting: usize,
    /// What those start a step as.
    first_sums: Vec<HostTensor>,
    /// The length of the inputs' leading axis, if there is a data flow.
    batches: Option<usize>,
    optimizer: Option<Optimizer>,
    unused_weights: Vec<String>,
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
    /// [`Error::IndexOutOfRange`], [`Error::LabelOutOfRange`], [`Error::DivisionByZero`] and, in
    /// training, [`Error::NotFinite`] come from the data, and [`Error::HostMemory`] from the system.
    /// With a data flow, a batch's error is inside [`Error::Batch`]. The failed batch changes no
    /// parameter, and the session can run again.
    pub fn run(&mut self, inputs: impl AsRef<Inputs>) -> Result<Outputs, Error> {
        let inputs = check::inputs(&self.graph, self.batches, inputs.as_ref())?;
        match self.threads.run(|| Ok(self.engine.run(&inputs)?)) {
            Ok(tensors) => {
                let names = self.graph.outputs().iter().map(|port| port.name.clone());
                Ok(Outputs::new(names.zip(tensors)))
            }
            Err(Error::Batch { cause, .. }) if self.batches.is_none() => Err(*cause),
            Err(error) => self.restart_sums().and(Err(error)),
        }
    }

    /// The cycles and memory of one run, with all of its batches.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// What the target executes.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The keys of the [`Weights`] that no parameter took, sorted: those that are ignored, of
    /// integers, outside the prefix or overruled. A checkpoint's own state, under `tilewright.`,
    /// counts only for a session that resumes from it.
    pub fn unused_weights(&self) -> &[String] {
        &self.unused_weights
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("target", &self.report.target().name())
            .finish_non_exhaustive()
    }
}
