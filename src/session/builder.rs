//! Setting up a session.

use super::{
    Group, Session,
    bounds::Bounds,
    check,
    initialise::initialise,
    keep::{self, Keep},
    lowering::{Lowered, Lowering},
    resume,
    sizes::Sizes,
    sources::{Merged, Sources},
    threads::Threads,
    transform::{Training, Transform, Transformed},
};
use crate::{
    data_flow::DataFlow,
    error::Error,
    report::Report,
    target::Target,
    tensors::Inputs,
    weights::{Weights, read::read_as},
};
use std::sync::Arc;
use tilewright_backend::{
    Executable as Program, MatrixForm, Partials, Runner, Split, Store, Values,
};
use tilewright_ir::{
    Bindings, Graph, HostTensor, Role, bind_shapes, cut, loose,
    training::{Optimizer, Schedule},
};

/// The choices for a [`Session`].
///
/// A parameter takes the first that it has of: a value given by [`parameter`](Self::parameter), its
/// key in the [`weights`](Self::weights), and the graph's default. The [`seed`](Self::seed) fills
/// what [`initialize`](Self::initialize) covers and, if there are no weights, what is left.
#[derive(Clone, Debug)]
#[must_use]
pub struct SessionBuilder {
    lowering: Lowering,
    bindings: Bindings,
    bounds: Bounds,
    keep: Keep,
    example_shapes: Vec<(String, Vec<usize>)>,
    sources: Sources,
    threads: usize,
    literal: bool,
}

impl SessionBuilder {
    pub(super) fn new(graph: &Graph) -> Self {
        Self {
            lowering: Lowering {
                graph: graph.clone(),
                kept: Vec::new(),
                transform: Transform::default(),
                target: Target::default(),
                partials: Partials::default(),
                store: Store::default(),
                split: Split::default(),
                pins: Vec::new(),
                assumed: Default::default(),
            },
            bindings: Bindings::new(),
            bounds: Bounds::default(),
            keep: Keep::default(),
            example_shapes: Vec::new(),
            sources: Sources::default(),
            threads: 0,
            literal: false,
        }
    }

    /// What to run on. The default is [`Target::mk2`].
    pub fn target(mut self, target: Target) -> Self {
        self.lowering.target = target;
        self
    }

    /// How a chip sums products of `f16`. The host always sums them in `f32`.
    pub fn partials(mut self, partials: Partials) -> Self {
        self.lowering.partials = partials;
        self
    }

    /// How the weights of matrix products and embeddings are kept, on any target. They are rounded
    /// as they load, and [`Session::parameter`] and [`Session::save`] give the rounded values. A
    /// product with weights in `Q8` or `Q4` also rounds its other operand to 8 bits.
    ///
    /// A parameter stays as it is if it is trained, if anything else reads it, if it is read along
    /// both axes, or if it would not shrink.
    ///
    /// ```
    /// use tilewright::prelude::*;
    ///
    /// graph!(
    ///     fn layer(x: Tensor![f32, 1, 64], fc: nn::LinearNoBias<64, 32>) -> Tensor![f32, 1, 32] {
    ///         fc.forward(x)
    ///     }
    /// );
    ///
    /// let session = Session::builder(&layer::graph()).store(Store::Q4).seed(0).build()?;
    /// assert_eq!(session.weight_bytes(), 64 * 32 * 9 / 16);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn store(mut self, store: Store) -> Self {
        self.lowering.store = store;
        self
    }

    /// How the model is laid over the chips of a target that has [several](Target::with_chips).
    /// [`Report::arrangement`] says what came of it.
    ///
    /// ```
    /// use tilewright::prelude::*;
    ///
    /// graph!(
    ///     fn layer(x: Tensor![f32, 1, 1024], fc: nn::Linear<1024, 600>) -> Tensor![f32, 1, 600] {
    ///         fc.forward(x)
    ///     }
    /// );
    ///
    /// let on = |chips| Target::tiny().with_chips(chips);
    /// let builder = Session::builder(&layer::graph()).split(Split::Tensor);
    /// assert_eq!(builder.clone().target(on(1)?).profile()?.memory().least_chips(), 3);
    /// assert!(builder.target(on(3)?).profile()?.memory().fits());
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn split(mut self, split: Split) -> Self {
        self.lowering.split = split;
        self
    }

    /// Pins a layer to a stage of the pipeline, counted from 0: the first operator that reads each
    /// parameter under the name runs there. The name is as for [`freeze`](Self::freeze).
    pub fn stage(mut self, name: impl Into<String>, stage: usize) -> Self {
        self.lowering.pins.push((name.into(), stage));
        self
    }

    /// Gives a symbolic dimension its value.
    #[track_caller]
    pub fn bind(mut self, symbol: impl Into<String>, value: usize) -> Self {
        let symbol = symbol.into();
        self.bounds.0.remove(&symbol);
        self.bindings = self.bindings.bind(symbol, value);
        self
    }

    /// Lets each run give a symbol any value up to `bound`, by the shapes of its inputs. Of this
    /// and [`bind`](Self::bind), the later call for a symbol stands.
    ///
    /// [`build`](Self::build) and [`profile`](Self::profile) take the bound. Another size is lowered
    /// when a run first brings it, and the latest 32 are kept. All share the parameters and state,
    /// whose shapes therefore must not depend on the symbol.
    ///
    /// ```
    /// use tilewright::{ndarray::array, prelude::*};
    ///
    /// graph!(
    ///     fn total<T>(x: Tensor![f32, T]) -> Tensor![f32] {
    ///         x.sum(0)
    ///     }
    /// );
    ///
    /// let mut session = Session::builder(&total::graph()).bind_up_to("T", 512).build()?;
    /// for (x, sum) in [(array![1.0_f32, 2.0, 3.0], 6.0_f32), (array![4.0], 4.0)] {
    ///     assert_eq!(session.run(Inputs::new().with("x", x))?[0], sum.into());
    /// }
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    #[track_caller]
    pub fn bind_up_to(mut self, symbol: impl Into<String>, bound: usize) -> Self {
        let symbol = symbol.into();
        self.bindings = self.bindings.bind(&symbol, bound);
        self.bounds.0.insert(symbol, bound);
        self
    }

    /// Takes the symbols that [`bind`](Self::bind) leaves open from the shapes of these inputs,
    /// as a run takes them: with a data flow, they have its leading axis.
    ///
    /// If they give a dimension of an ONNX model several lengths, each axis of that name gets a
    /// symbol of its own, with any [bound](Self::bind_up_to) that the name has.
    pub fn bind_inputs(mut self, inputs: &Inputs) -> Self {
        let shapes = inputs.iter().map(|(name, tensor)| (name.into(), tensor.shape().into()));
        self.example_shapes.extend(shapes);
        self
    }

    /// What reports take a size that comes from data to be, until a run reads it. Otherwise they
    /// assume the most that it can be, or 0 if that is more work. Where no most is known
    /// [`profile`](Self::profile) fails.
    /// [`Error::UnknownSizes`] and [`Report::assumptions`] have the names.
    pub fn assume(mut self, name: impl Into<String>, size: usize) -> Self {
        self.lowering.assumed.insert(name.into(), size);
        self
    }

    /// Makes state of each input whose name starts with `input`, fed by the output that has `output`
    /// in that place. Runs then neither take the one nor give the other.
    ///
    /// It starts as the values given by [`parameter`](Self::parameter), or else as zeros, with 0 for
    /// any symbol that has no value. One axis may grow, up to the [`context`](Self::context). The
    /// bindings are those of the first run. Each later one takes its symbols from its inputs and
    /// from what is kept, and is lowered for them, so it gives what the graph would if it were fed.
    pub fn keep(mut self, input: impl Into<String>, output: impl Into<String>) -> Self {
        self.keep.starts.push((input.into(), output.into()));
        self
    }

    /// The length up to which a [kept](Self::keep) input may grow, past which a run fails with
    /// [`Error::CacheFull`]. The default is what the first run needs.
    pub fn context(mut self, length: usize) -> Self {
        self.keep.context = Some(length);
        self
    }

    /// Gives one parameter its values.
    pub fn parameter(mut self, name: impl Into<String>, values: impl Into<HostTensor>) -> Self {
        self.sources.parameters.insert(name.into(), values.into());
        self
    }

    /// Takes the model's parameters from a checkpoint, by name. An optimizer and the random
    /// numbers start afresh. Several calls merge, and of two equal keys the later wins.
    ///
    /// [`build`](Self::build) refuses a parameter that has no key and no other source, and a key of
    /// floats that no parameter has. [`initialize`](Self::initialize) allows the one, and
    /// [`Weights::ignore`] the other. Floats widen to the graph's type, and narrow only with
    /// [`Weights::allow_rounding`].
    pub fn weights(mut self, weights: Weights) -> Self {
        self.sources.weights.push(weights);
        self
    }

    /// Goes on exactly where a checkpoint stopped, in place of any [`weights`](Self::weights) so
    /// far. It must have every parameter, the optimizer's state with its learning rate, and the
    /// state of the random numbers. No default or seed makes up for what it lacks, no type is
    /// converted, and the optimizer's other settings must be the ones that it was trained with, as
    /// must the clipping, the schedule and the groups.
    ///
    /// A checkpoint of [changes](Session::save_changes) is laid over the `weights` instead, whether
    /// they come before this call or after it.
    pub fn resume(mut self, checkpoint: Weights) -> Self {
        self.sources.resume(checkpoint);
        self
    }

    /// Takes a parameter, or all under a name, from the [`seed`](Self::seed), whatever the weights
    /// and the graph's defaults have for it: a new head for a pretrained model, say. The name is as
    /// for [`freeze`](Self::freeze). A session that [resumes](Self::resume) keeps what it trained.
    pub fn initialize(mut self, name: impl Into<String>) -> Self {
        self.sources.initialized.push(name.into());
        self
    }

    /// Fills the parameters that have no other source, and starts the random numbers of dropout,
    /// whose seed is otherwise 0. The numbers depend only on the seed and on each parameter's name
    /// and declaration, so they are the same on every target. A constant `init` needs no seed.
    pub fn seed(mut self, seed: u64) -> Self {
        self.sources.seed = Some(seed);
        self
    }

    /// Runs many batches in each step, and returns the anchors in place of the graph's outputs.
    pub fn data_flow(mut self, data_flow: DataFlow) -> Self {
        self.lowering.transform.data_flow = data_flow;
        self
    }

    /// After each batch, lets the optimizer lower the tensor named `loss`, which is one float.
    /// It trains the float parameters that the loss depends on, but no buffer and nothing frozen.
    /// Gradients can be anchored, as with [`differentiate`](Self::differentiate).
    ///
    /// A batch whose loss or gradients are NaN or infinite fails with [`Error::NotFinite`].
    pub fn train(mut self, loss: impl Into<String>, optimizer: impl Into<Optimizer>) -> Self {
        self.lowering.transform.training =
            Some(Training { loss: loss.into(), optimizer: optimizer.into() });
        self
    }

    /// Before each update, scales all gradients down alike if their norm, as one vector, is above
    /// `max_norm`. That is PyTorch's `clip_grad_norm_`. The anchor `tilewright.gradient_norm` gives
    /// the norm before clipping, and anchored gradients are not clipped.
    pub fn clip_gradients(mut self, max_norm: f64) -> Self {
        self.lowering.transform.max_norm = Some(max_norm);
        self
    }

    /// Multiplies the learning rate by a factor that moves on with each update, within a step too.
    /// The anchor `tilewright.learning_rate` gives the product.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.lowering.transform.schedule = schedule;
        self
    }

    /// Gives some parameters a weight decay or a learning rate of their own. Where groups overlap,
    /// each setting comes from the last group that has it.
    pub fn group(mut self, group: Group) -> Self {
        self.lowering.transform.groups.push(group);
        self
    }

    /// Lets the data flow anchor `NAME.grad`: the gradient of the tensor named `loss`, which is one
    /// float, with respect to the input, parameter or intermediate `NAME`. It does not change what
    /// [`train`](Self::train) lowers, which may be another loss.
    pub fn differentiate(mut self, loss: impl Into<String>) -> Self {
        self.lowering.transform.differentiated = Some(loss.into());
        self
    }

    /// Keeps the optimizer away from a parameter, or from all under a name: `encoder` covers
    /// `encoder.0.weight`, and `*` stands for any one part.
    pub fn freeze(mut self, name: impl Into<String>) -> Self {
        self.lowering.transform.frozen.push(name.into());
        self
    }

    /// How many turns the `while` loops of one batch may take together, before it fails with
    /// [`Error::TooManyTurns`]. The default is 100,000.
    pub fn max_turns(mut self, turns: usize) -> Self {
        self.lowering.transform.max_turns = Some(turns);
        self
    }

    /// Makes a run fail with [`Error::NotFiniteResult`] at the first operator whose result has a NaN or
    /// an infinity. Operators are then not fused, so runs are slower. An infinity that the model writes
    /// down, as in a mask, passes.
    ///
    /// ```
    /// use tilewright::{ndarray::array, prelude::*};
    ///
    /// graph!(
    ///     fn model(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
    ///         (x - 1.0).log().tanh()
    ///     }
    /// );
    ///
    /// let mut session = Session::builder(&model::graph()).check_finite(true).build()?;
    /// let error = session.run(Inputs::new().with("x", array![1.0_f32, 2.0])).unwrap_err();
    /// assert!(error.to_string().starts_with("log at "));
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn check_finite(mut self, checks: bool) -> Self {
        self.lowering.transform.checks_finite = checks;
        self
    }

    /// Runs on a pool of its own with this many threads, but at most four for each core. With 0,
    /// the default, it shares rayon's pool. The results do not depend on it.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Executes with each tile's real memory and strict phases. That is much slower, and gives the
    /// same bits. It makes no difference on the host, which has no tiles.
    pub fn literal(self, literal: bool) -> Self {
        Self { literal, ..self }
    }

    /// Lowers the graph and reports on it. That needs no parameters, and the model need not fit.
    ///
    /// # Errors
    /// [`Error::Validation`] for mistakes in the graph, its symbols or its loss, and
    /// [`Error::TooLarge`]. [`Error::UnknownName`] for an anchor, a loss, a group or a frozen part that
    /// the graph lacks, [`Error::NoLoss`], [`Error::NoOptimizer`] and [`Error::Setting`]. [`Error::Size`] for a symbol of
    /// [`bind_up_to`](Self::bind_up_to) that no input shows, or that shapes a parameter or state.
    /// [`Error::Keep`] and [`Error::CacheFull`] for what cannot be [kept](Self::keep).
    /// [`Error::Split`] for a [`split`](Self::split) or a [`stage`](Self::stage) that cannot work.
    /// [`Error::UnknownSizes`] for sizes from data that must be [assumed](Self::assume).
    pub fn profile(&self) -> Result<Report, Error> {
        Ok(self.lowered()?.report)
    }

    /// All of the graph, with what is assumed of sizes that come from data.
    fn lowered(&self) -> Result<Lowered, Error> {
        let (lowering, bindings, mut largest) = self.clone().loosened().largest()?;
        if !largest.graph.is_last() {
            largest = lowering.whole(&bindings, &cut::Sizes::new())?;
        }
        let names = || largest.graph.measurements().iter().map(|it| it.name.as_str());
        if let Some(name) = lowering.assumed.keys().find(|name| !names().any(|it| it == *name)) {
            return Err(Error::unknown_name(name, names()));
        }
        lowering.lower_largest(largest, &bindings)
    }

    /// What the target would execute, which prints as a listing. It needs no parameters either.
    ///
    /// # Errors
    /// Those of [`profile`](Self::profile).
    pub fn program(&self) -> Result<Program, Error> {
        Ok(Arc::unwrap_or_clone(self.lowered()?.program))
    }

    /// What a study starts from.
    pub(crate) fn choices(&self) -> (&Graph, &Bindings, &Target, Split) {
        (&self.lowering.graph, &self.bindings, &self.lowering.target, self.lowering.split)
    }

    /// Lowers the graph and loads its parameters.
    ///
    /// # Errors
    /// Those of [`profile`](Self::profile), but for sizes from data. [`Error::Weights`] names every parameter that is missing,
    /// unknown, or of another type or shape, and every key that is left over.
    /// [`Error::WeightOverflow`] and [`Error::Unstorable`] for a number that is too large to round.
    /// [`Error::UnknownName`] for a prefix or an initialized part that covers nothing, and
    /// [`Error::OtherOptimizer`]. [`Error::OutOfMemory`] if the model does not fit on the
    /// tiles, and [`Error::HostMemory`] or [`Error::Threads`] if the system refuses.
    /// [`Error::FileChanged`] or [`Error::Io`] if a file of weights cannot be read.
    pub fn build(mut self) -> Result<Session, Error> {
        self = self.loosened();
        let (lowering, bindings, largest) = self.largest()?;
        let (parameters, Transformed { graph, growth, .. }) =
            (&mut self.sources.parameters, &largest);
        let kept_values = keep::first_values(parameters, &lowering.kept, graph, growth)?;
        let sources = self.sources.merged();
        let learning_rate = lowering.transform.learning_rate(graph)?;
        if let Some(checkpoint) = self.sources.checkpoint() {
            resume::check_optimizer(checkpoint, &lowering.transform, graph)?;
        }
        let given =
            sources.values(&largest.graph, &largest.graph.parameters()[..largest.lasting])?;
        let largest = lowering.lower_largest(largest, &bindings)?.fitted()?;
        let (graph, declared) = (&largest.graph, largest.declared());

        let (threads, seed) = (Threads::start(self.threads)?, self.sources.seed.unwrap_or(0));
        let as_given = threads.run(|| sources.as_given(graph, learning_rate.is_some()))?;
        let source = |position: usize, form: Option<MatrixForm>| {
            let parameter = &graph.parameters()[position];
            let (name, node) = (&parameter.name, &graph[parameter.node]);
            let values = match given.get(position).and_then(Option::as_ref) {
                Some(given) => match form {
                    Some(form) => {
                        return form.fill(|part| read_as(name, &given.part(part), node.dtype));
                    }
                    None => read_as(name, given, node.dtype)?,
                },
                None => match kept_values.get(&position) {
                    Some((kept, values)) => keep::with_room(kept, values)?,
                    None => initialise(parameter, node, seed)?,
                },
            };
            check::setting(learning_rate.as_ref(), name, &values)?;
            Ok(form.map_or_else(|| Ok(Values::from(&values)), |form| form.pack(&values))?)
        };
        let runner = threads.run(|| {
            Runner::new(largest.program.clone(), &largest.precision, self.literal, source)
        })?;

        let state = (0..declared.len()).filter(|&position| declared[position].role == Role::State);
        let first_state = state.map(|position| Ok((position, runner.loaded(position)?)));
        Ok(Session {
            first_state: threads.run(|| first_state.collect())?,
            unused_weights: sources.unused_weights(declared),
            as_given,
            idle_state: sources.idle_state(declared)?,
            sizes: Arc::new(Sizes::new(lowering, bindings, self.bounds, largest.clone())),
            held: largest.growth.before.clone(),
            lowered: largest,
            whole: Default::default(),
            learning_rate,
            runner,
            threads,
        })
    }

    /// The shape of one batch of each example.
    fn examples(&self) -> impl Iterator<Item = (&str, &[usize])> {
        (self.example_shapes.iter())
            .filter_map(|(name, shape)| Some((name.as_str(), self.lowering.of_batch(shape)?)))
    }

    /// The same, for a graph that takes the examples although they disagree on a symbol.
    fn loosened(mut self) -> Self {
        let may_part = |it: &str| self.bindings.get(it).is_none() || self.bounds.0.contains_key(it);
        let loose = loose::separate(&self.lowering.graph, self.examples(), may_part);
        let Some((graph, renamed)) = loose else { return self };
        let bounds = self.bounds.clone();
        self.lowering.graph = graph;
        for (old, new) in renamed {
            if let Some(&bound) = bounds.0.get(&old) {
                self.bounds.0.remove(&old);
                self.bindings = self.bindings.without(&old);
                self = self.bind_up_to(new, bound);
            }
        }
        self
    }

    fn bindings(&self, sources: &Merged) -> Result<Bindings, Error> {
        let (graph, kept) = (&self.lowering.graph, self.keep.pairs(&self.lowering.graph)?);
        let first_values =
            kept.iter().filter_map(|it| self.sources.parameters.get_key_value(&it.0));
        let shapes =
            self.examples().chain(first_values.map(|(name, values)| (&**name, values.shape())));
        let bindings = bind_shapes(graph, self.bindings.clone(), shapes);
        if graph.symbols().iter().all(|symbol| bindings.get(symbol).is_some()) {
            return Ok(bindings);
        }
        // A symbol that only parameters have, such as a width, comes from their values.
        let declared = graph.parameters();
        let given =
            declared.iter().filter_map(|it| Some((it.name(), sources.given_shape(it.name())?)));
        Ok(keep::start_empty(graph, bind_shapes(graph, bindings, given), &kept))
    }

    /// The graph at the bounds, or that of the first run if inputs are kept, and what leads to it.
    fn largest(&self) -> Result<(Lowering, Bindings, Transformed), Error> {
        let (graph, bindings) = (&self.lowering.graph, self.bindings(&self.sources.merged())?);
        let flow = self.lowering.data_flow();
        let kept = self.keep.plan(
            graph,
            &bindings,
            flow.batches_per_step() * flow.accumulation.unwrap_or(1),
        )?;
        let lowering = Lowering { kept, ..self.lowering.clone() };
        let largest = lowering.transformed(&bindings, &cut::Progress::default())?;
        self.bounds.check(graph, &largest.graph)?;
        Ok((lowering, bindings, largest))
    }
}
