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
    batches::{running_sums, set_outputs},
    region::MAX_TURNS,
    training::{self, Objective, Optimizer, Schedule, Tuning},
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
        let mut nodes = self.anchored_nodes(&mut graph)?;
        let (batches, lasting) = (self.data_flow.batches_per_step(), graph.parameters().len());
        let position = |name: String| graph.parameters().iter().position(|it| it.name == name);
        let scales = training::loss_scales().into_iter();
        let loss_scales = scales.filter_map(|(of, name)| Some((of, position(name)?))).collect();
        let max_turns = self.max_turns.unwrap_or(MAX_TURNS);
        if batches == 0 {
            let batch_loop =
                BatchLoop { loss_scales, max_turns, ..BatchLoop::once(graph.outputs().len()) };
            return Ok(Transformed { graph, batch_loop, lasting, growth });
        }

        let anchors = || self.data_flow.anchors();
        let summed = nodes.iter_mut().zip(anchors()).filter(|(_, (_, kind))| *kind == Anchor::Sum);
        let summed: Vec<&mut NodeId> = summed.map(|(node, _)| node).collect();
        let terms: Vec<NodeId> = summed.iter().map(|node| **node).collect();
        let sums = running_sums(&mut graph, &terms, batches as u32)?;
        summed.into_iter().zip(sums).for_each(|(node, sum)| *node = sum);

        let ports = anchors().zip(nodes).map(|((name, _), node)| Port { name: name.into(), node });
        set_outputs(&mut graph, ports.collect());
        let deliveries = anchors().map(|(_, anchor)| match anchor {
            Anchor::All => Delivery::Every(1),
            Anchor::EveryN(period) => Delivery::Every(period),
            Anchor::Final | Anchor::Sum => Delivery::Last,
        });
        let batch_loop =
            BatchLoop { batches, deliveries: deliveries.collect(), loss_scales, max_turns };
        Ok(Transformed { graph, batch_loop, lasting, growth })
    }

    /// The node behind each anchor, once the backward pass and the optimizer are added.
    fn anchored_nodes(&self, graph: &mut ValidGraph) -> Result<Vec<NodeId>, Error> {
        let anchored = self.data_flow.anchors().map(|(name, _)| self.resolve(graph, name));
        let anchored: Vec<Anchored> = anchored.collect::<Result<_, _>>()?;
        let watched = anchored.iter().filter_map(|anchored| match anchored {
            Anchored::Tensor(_) | Anchored::Reading(_) => None,
            Anchored::GradientOf(node) => Some(*node),
        });
        let watched: Vec<NodeId> = watched.collect();

        let mut gradients = self.add_backward_passes(graph, &watched)?.into_iter();
        let nodes = anchored.into_iter().map(|anchored| match anchored {
            Anchored::Tensor(node) => node,
            Anchored::Reading(name) => graph.find(name).expect("the session trains"),
            Anchored::GradientOf(_) => gradients.next().expect("it was watched"),
        });
        Ok(nodes.collect())
    }

    /// Gives the gradients of the `watched` tensors.
    fn add_backward_passes(
        &self,
        graph: &mut ValidGraph,
        watched: &[NodeId],
    ) -> Result<Vec<NodeId>, Error> {
        let differentiated = self.differentiated.as_ref().map(|it| find(graph, it)).transpose()?;
        let is_frozen = &|name: &str| names::any_covers(&self.frozen, name);
        let objective = self.training.as_ref().map(|Training { loss, optimizer }| {
            training::check_settings(*optimizer)?;
            let (loss, tuning) = (find(graph, loss)?, self.tuning(graph)?);
            Ok::<_, Error>(Objective { loss, optimizer: *optimizer, tuning, is_frozen })
        });
        let objective = objective.transpose()?;
        match differentiated.or(objective.as_ref().map(|objective| objective.loss)) {
            Some(loss) => {
                Ok(training::add_backward_passes(graph, loss, watched, objective.as_ref())?)
            }
            None => Ok(Vec::new()),
        }
    }

    pub fn tuning(&self, graph: &ValidGraph) -> Result<Tuning, Error> {
        let overrides = groups::overrides(&self.groups, graph)?;
        let tuning = Tuning { max_norm: self.max_norm, schedule: self.schedule, overrides };
        tuning.check()?;
        Ok(tuning)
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
