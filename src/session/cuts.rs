//! Running a graph whose shapes depend on data, part by part.

use super::{Session, bounds::Size, sizes::Sizes};
use crate::{error::Error, report::Report, tensors::Inputs};
use std::sync::OnceLock;
use tilewright_ir::{
    HostTensor,
    cut::{self, Progress},
};

/// What a report on all the parts of the last run takes.
#[derive(Clone, Default)]
pub(super) struct Whole {
    size: Size,
    read: cut::Sizes,
    report: OnceLock<Option<Report>>,
}

impl Whole {
    pub fn report(&self, sizes: &Sizes) -> Option<&Report> {
        self.report.get_or_init(|| sizes.report_of_whole(&self.size, &self.read).ok()).as_ref()
    }
}

impl Session {
    /// Takes the first part's `tensors` through every cut, and gives those of the last part.
    pub(super) fn run_to_last_part(
        &mut self,
        inputs: &Inputs,
        mut tensors: Vec<HostTensor>,
    ) -> Result<Vec<HostTensor>, Error> {
        if self.lowered.graph.is_last() {
            return Ok(tensors);
        }
        let (size, mut progress) = (self.sizes.shown(inputs, &self.held)?, Progress::default());
        while !self.lowered.graph.is_last() {
            let outputs = match self.threads.run(|| Ok(self.runner.run(&tensors)?)) {
                Err(Error::Batch { cause, .. }) => Err(*cause),
                outcome => outcome,
            };
            progress.record(&self.lowered.graph, tensors, outputs?);
            self.switch(self.sizes.after_cut(&size, &progress)?)?;
            tensors = progress.inputs_of(&self.lowered.graph);
        }
        if (&size, progress.sizes()) != (&self.whole.size, &self.whole.read) {
            self.whole = Whole { size, read: progress.sizes().clone(), report: OnceLock::new() };
        }
        Ok(tensors)
    }
}
