//! The user's face: a graph, lowered for a target and loaded with its parameters.

mod builder;
mod check;
mod checkpoint;
mod header;
mod initialise;
mod names;
mod resume;
mod sources;
mod state;
mod tensors;
mod transform;
mod weights;

pub use builder::SessionBuilder;
pub use tensors::{Inputs, Outputs};
pub use weights::Weights;

use crate::{
    Error, Report,
    program::{BufferId, Program},
    run::Machine,
};
use checkpoint::Checkpoint;
use rayon_core::ThreadPool;
use std::{
    collections::HashMap,
    fmt,
    panic::{self, AssertUnwindSafe},
};
use tilewright_ir::{Graph, HostTensor, training::Optimizer, valid::NodeId};
use tilewright_kernels::Refused;

/// A graph that is ready to run on a target.
///
/// ```
/// # use {ndarray::array, tilewright_backend::{Inputs, Session, Target}};
/// # let builder = tilewright_ir::Builder::new();
/// # let (f32, two) = (tilewright_ir::DType::F32, 2.into());
/// # let x = builder.input("x", f32, &[builder.symbol("B"), two]);
/// # let w = builder.parameter("w", f32, &[two, two], Default::default());
/// # builder.output("y", x.matmul(w).relu());
/// # let graph = builder.finish();
/// // y = relu(x.matmul(w)), for x of f32[B, 2]
/// let mut session = Session::builder(&graph)
///     .target(Target::tiny())
///     .bind("B", 1)
///     .parameter("w", array![[1.0f32, -1.0], [2.0, -2.0]])
///     .build()?;
/// let outputs = session.run(Inputs::new().with("x", array![[3.0f32, 4.0]]))?;
/// assert_eq!(outputs.array::<f32>("y")?, array![[11.0, 0.0]].into_dyn());
/// println!("{}", session.report());
/// # Ok::<(), tilewright_backend::Error>(())
/// ```
pub struct Session {
    program: Program,
    report: Report,
    machine: Machine,
    /// What each parameter was last loaded with.
    loaded: Vec<HostTensor>,
    /// The position of each tensor of state, with its first value.
    first_state: Vec<(usize, HostTensor)>,
    /// How many parameters last from step to step. Those after them serve the sums of one step.
    lasting: usize,
    /// Where the parameters that the program updates are.
    updated: HashMap<NodeId, BufferId>,
    /// The length of the inputs' leading axis, if there is a data flow.
    batches: Option<usize>,
    optimizer: Option<Optimizer>,
    unused_weights: Vec<String>,
    /// What the session was resumed with and has no use for. It is saved again, and so not lost.
    idle_state: Checkpoint,
    threads: Threads,
}

/// A pool of the session's own, or else rayon's current one.
struct Threads(Option<ThreadPool>);

impl Threads {
    /// Forks are much quicker from one of the pool's threads, so the whole job moves there.
    fn run<R: Send>(&self, job: impl FnOnce() -> Result<R, Error> + Send) -> Result<R, Error> {
        // A kernel that unwinds has changed only temporary tensors, like one that returns an error.
        let ended = panic::catch_unwind(AssertUnwindSafe(|| match &self.0 {
            Some(pool) => pool.install(job),
            None => rayon_core::scope(|_| job()),
        }));
        ended.unwrap_or_else(|payload| match payload.downcast_ref() {
            Some(&Refused { bytes }) => Err(Error::HostMemory { bytes }),
            None => panic::resume_unwind(payload),
        })
    }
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
        let inputs = check::inputs(&self.program.graph, self.batches, inputs.as_ref())?;
        match self.threads.run(|| self.machine.run(&self.program, &inputs)) {
            Ok(tensors) => {
                let names = self.program.graph.outputs().iter().map(|port| port.name.clone());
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
            .field("target", &self.program.target.name())
            .finish_non_exhaustive()
    }
}
