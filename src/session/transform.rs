//! Adds gradients, an optimizer and anchors to the user's graph.

use super::{
    groups::{self, Group},
    keep::Growth,
};
use crate::{
    data_flow::{Anchor, DataFlow},
    error::Error,
    names,
};
use tilewright_backend::{BatchLoop, Delivery};
use tilewright_ir::{
    ValidGraph,
    batches::{MicroBatches, running_sums, set_outputs},
    non_finite::check_results,
    region::MAX_TURNS,
    training::{self, Backward, Objective, Optimizer, Schedule, Tuning},
    valid::{NodeId, Port},
};

/// What follows a tensor's name to name its gradient.
const GRADIENT_SUFFIX: &str = ".grad";

/// What a session does beyond running its graph once.
#[derive(Clone, Debug, Default)]
pub(super) struct Transform {
    pub data_flow: DataFlow,
    pub training: Option<Training>,
    /// The loss whose gradients are anchored, in place of the one that is trained.
    pub differentiated: Option<String>,
    pub frozen: Vec<String>,
    pub max_norm: Option<f64>,
    pub schedule: Schedule,
    pub groups: Vec<Group>,
    pub max_turns: Option<usize>,
    pub checks_finite: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Training {
    pub loss: String,
    pub optimizer: Optimizer,
}

/// The graph that is lowered.
pub(super) struct Transformed {
    pub graph: ValidGraph,
    pub batch_loop: BatchLoop,
    /// How many parameters last from step to step. Those after them serve the sums of one step.
    pub lasting: usize,
    pub growth: Growth,
}

/// What an anchor's name stands for.
#[derive(Clone, Copy)]
enum Anchored {
    Tensor(NodeId),
    GradientOf(NodeId),
    /// One of those that the optimizer adds.
    Reading(&'static str),
}

impl Transform {
    pub fn apply(&self, mut graph: ValidGraph, growth: Growth) -> Result<Transformed, Error> {
        let parameters = graph.parameters().iter().map(|parameter| parameter.name.as_str());
        names::check_all_cover(&self.frozen, parameters)?;
        let flow = &self.data_flow;
        let nodes = self.anchored_nodes(&mut graph)?;
        let (mut outputs, mut batch_loop) =
            (graph.outputs().to_vec(), BatchLoop::once(graph.outputs().len()));
        if flow.batches_per_step() > 0 {
            let ports =
                flow.anchors().zip(nodes).map(|((name, _), node)| Port { name: name.into(), node });
            let deliveries = flow.anchors().map(|(_, anchor)| match anchor {
                Anchor::All => Delivery::Every(1),
                Anchor::EveryN(period) => Delivery::Every(period),
                Anchor::Final | Anchor::Sum => Delivery::Last,
            });
            let (batches, accumulation, replicas) =
                (flow.batches_per_step(), flow.accumulation, flow.replicas);
            outputs = ports.collect();
            batch_loop = BatchLoop {
                batches,
                accumulation,
                replicas,
                deliveries: deliveries.collect(),
                ..batch_loop
            };
        }
        let lasting = set_outputs(&mut graph, outputs);
        if self.checks_finite {
            check_results(&mut graph);
        }
        let position = |name: String| graph.parameters().iter().position(|it| it.name == name);
        let scales = training::loss_scales().into_iter();
        batch_loop.loss_scales =
            scales.filter_map(|(of, name)| Some((of, position(name)?))).collect();
        batch_loop.max_turns = self.max_turns.unwrap_or(MAX_TURNS);
        Ok(Transformed { graph, batch_loop, lasting, growth })
    }

    /// The node behind each anchor, once the backward pass, the sums and the optimizer are added.
    fn anchored_nodes(&self, graph: &mut ValidGraph) -> Result<Vec<NodeId>, Error> {
        let flow = &self.data_flow;
        let anchored = flow.anchors().map(|(name, _)| self.resolve(graph, name));
        let anchored: Vec<Anchored> = anchored.collect::<Result<_, _>>()?;
        let watched = anchored.iter().filter_map(|anchored| match anchored {
            Anchored::GradientOf(node) => Some(*node),
            Anchored::Tensor(_) | Anchored::Reading(_) => None,
        });
        let watched: Vec<NodeId> = watched.collect();

        let is_frozen = |name: &str| names::any_covers(&self.frozen, name);
        let differentiated = self.differentiated.as_ref().map(|it| find(graph, it)).transpose()?;
        let objective = self.objective(graph, &is_frozen)?;
        let backward = match differentiated.or(objective.as_ref().map(|objective| objective.loss)) {
            Some(loss) => training::add_backward_passes(graph, loss, &watched, objective.as_ref())?,
            None => Backward::default(),
        };
        let mut gradients = backward.watched.iter();
        let nodes = anchored.iter().map(|anchored| match anchored {
            Anchored::Tensor(node) => Some(*node),
            Anchored::GradientOf(_) => gradients.next().copied(),
            Anchored::Reading(_) => None,
        });
        let (accumulation, replicas) = (flow.accumulation.unwrap_or(1), flow.replicas.unwrap_or(1));
        let nodes =
            self.with_sums(graph, nodes.collect(), flow.batches_per_step() * accumulation)?;

        backward.add_update(graph, objective, MicroBatches { accumulation, replicas })?;
        let readings = anchored.iter().map(|anchored| match anchored {
            Anchored::Reading(name) => graph.find(name),
            Anchored::Tensor(_) | Anchored::GradientOf(_) => None,
        });
        let readings = readings.collect();
        let readings = self.with_sums(graph, readings, flow.batches_per_step())?;
        Ok(nodes.into_iter().zip(readings).filter_map(|(node, reading)| node.or(reading)).collect())
    }

    /// Replaces the nodes of `Sum` anchors by their sums, of so many terms in a step.
    fn with_sums(
        &self,
        graph: &mut ValidGraph,
        mut nodes: Vec<Option<NodeId>>,
        period: usize,
    ) -> Result<Vec<Option<NodeId>>, Error> {
        let summed = nodes
            .iter_mut()
            .zip(self.data_flow.anchors())
            .filter(|(_, (_, kind))| *kind == Anchor::Sum);
        let summed: Vec<&mut NodeId> = summed.filter_map(|(node, _)| node.as_mut()).collect();
        let terms: Vec<NodeId> = summed.iter().map(|node| **node).collect();
        let sums = running_sums(graph, &terms, period as u32)?;
        summed.into_iter().zip(sums).for_each(|(node, sum)| *node = sum);
        Ok(nodes)
    }

    fn objective<'a>(
        &self,
        graph: &ValidGraph,
        is_frozen: &'a dyn Fn(&str) -> bool,
    ) -> Result<Option<Objective<'a>>, Error> {
        let objective = self.training.as_ref().map(|Training { loss, optimizer }| {
            training::check_settings(*optimizer)?;
            let (loss, tuning) = (find(graph, loss)?, self.tuning(graph)?);
            Ok::<_, Error>(Objective { loss, optimizer: *optimizer, tuning, is_frozen })
        });
        objective.transpose()
    }

    pub fn tuning(&self, graph: &ValidGraph) -> Result<Tuning, Error> {
        let overrides = groups::overrides(&self.groups, graph)?;
        let tuning = Tuning { max_norm: self.max_norm, schedule: self.schedule, overrides };
        tuning.check()?;
        Ok(tuning)
    }

    pub fn learning_rate(
        &self,
        graph: &ValidGraph,
    ) -> Result<Option<training::LearningRate>, Error> {
        let Some(Training { optimizer, .. }) = self.training else { return Ok(None) };
        Ok(Some(training::LearningRate::of(optimizer, &self.tuning(graph)?)))
    }

    fn resolve(&self, graph: &ValidGraph, name: &str) -> Result<Anchored, Error> {
        if let Some(reading) = training::READINGS.into_iter().find(|it| *it == name) {
            return self
                .training
                .as_ref()
                .map(|_| Anchored::Reading(reading))
                .ok_or(Error::NoOptimizer);
        }
        match name.strip_suffix(GRADIENT_SUFFIX).filter(|_| graph.find(name).is_none()) {
            None => find(graph, name).map(Anchored::Tensor),
            Some(_) if self.training.is_none() && self.differentiated.is_none() => {
                Err(Error::NoLoss { anchor: name.into() })
            }
            Some(tensor) => find(graph, tensor).map(Anchored::GradientOf),
        }
    }
}

fn find(graph: &ValidGraph, name: &str) -> Result<NodeId, Error> {
    let node = graph.find(name).ok_or_else(|| {
        let mut known: Vec<&str> = graph.names().collect();
        known.sort_unstable();
        Error::unknown_name(name, known)
    })?;
    Ok(graph.outside_regions(node)?)
}
