//! The programs of a session, one for each size that its runs have brought.

use super::{
    bounds::{Bounds, Size},
    check,
    keep::{self, Held},
    lowering::{Lowered, Lowering},
    transform::Transformed,
};
use crate::{
    error::{Error, SizeError},
    report::Report,
    tensors::Inputs,
};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tilewright_ir::{
    Bindings, bind_shapes,
    cut::{self, MAX_PARTS, Progress},
    valid::Parameter,
};

/// For how many sizes programs are kept beside the largest. They hold no weights and no working memory.
const MAX_KEPT: usize = 32;

/// A session shares them with its forks.
pub(super) struct Sizes {
    pub lowering: Lowering,
    /// Those of the largest.
    bindings: Bindings,
    bounds: Bounds,
    largest: Arc<Lowered>,
    /// The latest to be used is first.
    kept: Mutex<Kept>,
}

type Kept = VecDeque<((Size, cut::Sizes), Arc<Lowered>)>;

impl Sizes {
    pub fn new(
        lowering: Lowering,
        bindings: Bindings,
        bounds: Bounds,
        largest: Arc<Lowered>,
    ) -> Self {
        Self { lowering, bindings, bounds, largest, kept: Mutex::default() }
    }

    /// The shapes of the kept inputs before any run.
    pub fn first_held(&self) -> Held {
        self.largest.growth.before.clone()
    }

    /// The program for the size that these inputs show, and the kept ones.
    pub fn for_inputs(&self, inputs: &Inputs, held: &Held) -> Result<Arc<Lowered>, Error> {
        let (size, start) = (self.shown(inputs, held)?, Progress::default());
        let Some(varied) = size.keys().find(|&it| Some(size[it]) != self.bindings.get(it)) else {
            return Ok(self.largest.clone());
        };
        self.program(&size, &start, |transformed| {
            check::inputs(&transformed.graph, self.lowering.data_flow(), inputs)?;
            Ok(self.check_shared(transformed, varied)?)
        })
    }

    /// The program that follows a cut.
    pub fn after_cut(&self, size: &Size, progress: &Progress) -> Result<Arc<Lowered>, Error> {
        self.program(size, progress, |_| Ok(()))
    }

    /// Of a graph that is cut, as if it ran in one piece.
    pub fn report_of_whole(&self, size: &Size, read: &cut::Sizes) -> Result<Report, Error> {
        let whole = self.lowering.whole(&self.bindings_at(size), read)?;
        Ok(self.lowering.lower(whole, self.largest.precision.clone())?.report)
    }

    /// The size that these inputs show, and the kept ones.
    pub fn shown(&self, inputs: &Inputs, held: &Held) -> Result<Size, Error> {
        let Lowering { graph, kept, .. } = &self.lowering;
        let shapes = self.largest.graph.inputs().iter().filter_map(|port| {
            Some((&*port.name, self.lowering.of_batch(inputs.get(&port.name)?.shape())?))
        });
        let mut size = self.bounds.size_of(graph, shapes.clone())?;
        if !kept.is_empty() {
            keep::check(kept, held, &keep::as_declared(graph, kept, held))?;
            let held = kept.iter().zip(held).map(|(kept, shape)| (&*kept.input, &shape[..]));
            let shown = bind_shapes(graph, Bindings::new(), held.chain(shapes));
            let symbols = graph.symbols().into_iter();
            size.extend(symbols.filter_map(|it| Some((it.to_owned(), shown.get(it)?))));
        }
        Ok(size)
    }

    fn bindings_at(&self, size: &Size) -> Bindings {
        size.iter().fold(self.bindings.clone(), |all, it| all.bind(it.0, *it.1))
    }

    /// The one that is kept, or else a new one, whose graph must pass `check`.
    fn program(
        &self,
        size: &Size,
        progress: &Progress,
        check: impl FnOnce(&Transformed) -> Result<(), Error>,
    ) -> Result<Arc<Lowered>, Error> {
        let key = (size.clone(), progress.sizes().clone());
        let known = self.kept().iter().find(|it| it.0 == key).map(|it| it.1.clone());
        let lowered = match known {
            Some(lowered) => lowered,
            None => {
                let transformed = self.lowering.transformed(&self.bindings_at(size), progress)?;
                check(&transformed)?;
                self.lowering.lower(transformed, self.largest.precision.clone())?.fitted()?
            }
        };
        // Only the last part shows how many programs a run takes.
        let parts = if lowered.graph.is_last() { progress.parts() + 1 } else { MAX_PARTS };
        let mut kept = self.kept();
        kept.retain(|it| it.0 != key);
        kept.push_front((key, lowered.clone()));
        kept.truncate(MAX_KEPT * parts);
        Ok(lowered)
    }

    /// The graph must have the parameters of the largest, in their order and shapes.
    fn check_shared(&self, transformed: &Transformed, varied: &str) -> Result<(), SizeError> {
        let (largest, Transformed { graph, lasting, .. }) = (&self.largest, transformed);
        let (ours, theirs) = (largest.declared(), &graph.parameters()[..*lasting]);
        if !ours.iter().map(|it| &it.name).eq(theirs.iter().map(|it| &it.name)) {
            return Err(SizeError::TrainsOthers { symbol: varied.into() });
        }
        let mut pairs = ours.iter().zip(theirs);
        match pairs.find(|(a, b)| largest.graph[a.node].shape != graph[b.node].shape) {
            Some((Parameter { name, .. }, _)) => {
                Err(SizeError::InParameter { symbol: varied.into(), parameter: name.clone() })
            }
            None => Ok(()),
        }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Session, Target};
    use tilewright_ir::{Builder, DType};

    #[test]
    fn the_latest_sizes_and_the_largest_are_lowered_once() {
        let builder = Builder::new();
        builder.output("y", builder.input("x", DType::F32, &[builder.symbol("T")]).exp());
        let setup = Session::builder(&builder.finish()).target(Target::host());
        let sizes = setup.bind_up_to("T", 100).build().unwrap().sizes;
        let get = |len| {
            let inputs = Inputs::new().with("x", ndarray::Array1::<f32>::zeros(len));
            sizes.for_inputs(&inputs, &Held::new()).unwrap()
        };
        let [largest, often, once] = [100, 1, 2].map(get);
        for len in 3..3 + MAX_KEPT {
            get(len);
            assert!(Arc::ptr_eq(&get(1), &often));
        }
        assert_eq!(sizes.kept().len(), MAX_KEPT);
        assert!(Arc::ptr_eq(&get(100), &largest) && !Arc::ptr_eq(&get(2), &once));
    }
}
