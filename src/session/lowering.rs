//! Turns a session's graph into a program, once the symbols have values.

use super::{
    initialise::initialise,
    keep::{self, Growth},
    transform::{Transform, Transformed},
};
use crate::{data_flow::DataFlow, error::Error, names::covers, report::Report, target::Target};
use std::{collections::BTreeMap, sync::Arc};
use tilewright_backend::{Executable, Partials, Pin, Precision, Split, Splitting, Store, compile};
use tilewright_ir::{
    Bindings, Graph, HostTensor, ValidGraph,
    cut::{self, Progress},
    keep::Kept,
    valid::Parameter,
    validate,
};

/// All that a program depends on, but the symbols.
#[derive(Clone, Debug)]
pub(super) struct Lowering {
    pub graph: Graph,
    pub kept: Vec<Kept>,
    pub transform: Transform,
    pub target: Target,
    pub partials: Partials,
    pub store: Store,
    pub split: Split,
    /// The names that are pinned, each with its stage.
    pub pins: Vec<(String, usize)>,
    /// What reports take sizes from data to be, by name.
    pub assumed: BTreeMap<String, usize>,
}

/// The program for one value of each symbol.
pub(super) struct Lowered {
    pub graph: Arc<ValidGraph>,
    pub program: Arc<Executable>,
    pub report: Report,
    pub precision: Precision,
    /// How many parameters last from step to step. Those after them serve the sums of one step.
    pub lasting: usize,
    pub growth: Growth,
}

impl Lowering {
    pub fn data_flow(&self) -> &DataFlow {
        &self.transform.data_flow
    }

    /// The shape of one micro-batch of an input.
    pub fn of_batch<'a>(&self, shape: &'a [usize]) -> Option<&'a [usize]> {
        shape.get(self.data_flow().leading_axes().len()..)
    }

    /// The graph, or the part of it that runs next if a size comes from data.
    pub fn transformed(
        &self,
        bindings: &Bindings,
        progress: &Progress,
    ) -> Result<Transformed, Error> {
        let Transform { training, differentiated, .. } = &self.transform;
        let has_gradients = training.is_some() || differentiated.is_some();
        let graph =
            match has_gradients || self.data_flow().batches_per_step() > 0 || !self.kept.is_empty()
            {
                true => validate(&self.graph, bindings)?,
                false => cut::next_part(&self.graph, bindings, progress)?,
            };
        let (graph, growth) = keep::apply(graph, &self.kept)?;
        self.transform.apply(graph, growth)
    }

    /// A graph that is cut, in one piece, with the sizes that were read and assumptions for the others.
    pub fn whole(&self, bindings: &Bindings, sizes: &cut::Sizes) -> Result<Transformed, Error> {
        let graph = cut::whole(&self.graph, bindings, sizes, &self.assumed)?;
        self.transform.apply(graph, Growth::default())
    }

    /// The program of the largest size, which decides what is stored. It may not fit the target.
    pub fn lower_largest(
        &self,
        largest: Transformed,
        bindings: &Bindings,
    ) -> Result<Lowered, Error> {
        // A first part reads only some of the weights.
        let asks_whole = !largest.graph.is_last() && self.store != Store::F32;
        let outline = || {
            let graph = cut::outline(&self.graph, bindings, &self.assumed).ok()?;
            self.transform.apply(graph, Growth::default()).ok()
        };
        let whole = asks_whole.then(outline).flatten();
        let graph = &whole.as_ref().unwrap_or(&largest).graph;
        let precision = Precision::new(graph, self.partials, self.store);
        self.lower(largest, precision)
    }

    /// The program may not fit the target.
    pub fn lower(&self, transformed: Transformed, precision: Precision) -> Result<Lowered, Error> {
        let Transformed { graph, batch_loop, lasting, growth } = transformed;
        let graph = Arc::new(graph);
        let (program, report) =
            compile(&graph, batch_loop, &self.target.0, &precision, &self.splitting(&graph)?)?;
        let (program, report) = (Arc::new(program), Report::new(report));
        Ok(Lowered { graph, program, report, precision, lasting, growth })
    }

    fn splitting(&self, graph: &ValidGraph) -> Result<Splitting, Error> {
        let names = || graph.parameters().iter().map(|parameter| parameter.name.as_str());
        let pin = |(name, stage): &(String, usize)| {
            let covered = names().enumerate().filter(|(_, parameter)| covers(name, parameter));
            match Vec::from_iter(covered.map(|(position, _)| position)) {
                parameters if parameters.is_empty() => Err(Error::unknown_name(name, names())),
                parameters => Ok(Pin { name: name.clone(), parameters, stage: *stage }),
            }
        };
        Ok(Splitting {
            split: self.split,
            pins: self.pins.iter().map(pin).collect::<Result<_, _>>()?,
        })
    }
}

impl Lowered {
    pub fn fitted(self) -> Result<Arc<Self>, Error> {
        match self.report.out_of_memory() {
            Some(error) => Err(error.clone().into()),
            None => Ok(Arc::new(self)),
        }
    }

    /// The parameters that last from step to step.
    pub fn declared(&self) -> &[Parameter] {
        &self.graph.parameters()[..self.lasting]
    }

    /// What the other parameters start a step as.
    pub fn first_sums(&self) -> Result<Vec<HostTensor>, Error> {
        let sums = self.graph.parameters()[self.lasting..].iter();
        sums.map(|sum| initialise(sum, &self.graph[sum.node], 0)).collect()
    }
}
