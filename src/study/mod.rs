//! Questions that take many profiles to answer.

mod advice;
mod choice;
mod comparison;
mod fit;
mod grid;
mod sweep;
mod table;

pub use choice::Choice;
pub use comparison::Comparison;
pub use fit::Fit;
pub use grid::Grid;
pub use sweep::{Point, Sweep};

use crate::{error::Error, report::Report, session::SessionBuilder};
use choice::Change;
use std::fmt;

/// The dimensions that have sizes.
type Sizes = [(String, usize)];

/// A model and its target, to ask what fits, what is quicker, and what a change would bring. Nothing
/// here needs weights or runs the model.
///
/// ```
/// use tilewright::{Choice, Grid, Study, prelude::*};
///
/// graph!(
///     fn model<B>(x: Tensor![f32, B, 256], fc: nn::Linear<256, 256>) -> Tensor![f32, B, 256] {
///         fc.forward(x).relu()
///     }
/// );
///
/// let study = Study::of(Session::builder(&model::graph()).target(Target::tiny()).bind("B", 1000));
/// let largest = study.largest("B")?.size();
/// assert!((100..1000).contains(&largest) && study.fewest_chips()?.size() > 1);
///
/// let sweep = study.sweep(&Grid::new().vary([8, 1000].map(|size| Choice::dim("B", size))), |_, _| {})?;
/// assert!(sweep.points()[0].fits() && !sweep.points()[1].fits());
/// # Ok::<(), tilewright::Error>(())
/// ```
pub struct Study<E = Error> {
    #[allow(clippy::type_complexity, reason = "it is written out only here and in `new`")]
    make: Box<dyn Fn(&Sizes) -> Result<SessionBuilder, E> + Send + Sync>,
    dims: Vec<(String, Option<usize>)>,
    fixed: Vec<Choice>,
}

impl Study {
    /// Of a session as it is set up. Its dimensions are its graph's symbols.
    pub fn of(builder: SessionBuilder) -> Self {
        let (graph, bindings, ..) = builder.choices();
        let dims =
            Vec::from_iter(graph.symbols().into_iter().map(|it| (it.to_owned(), bindings.get(it))));
        Self::new(dims, move |sizes| {
            Ok(sizes.iter().fold(builder.clone(), |all, it| all.bind(&it.0, it.1)))
        })
    }
}

impl<E: From<Error> + fmt::Display + Send> Study<E> {
    /// Of a model whose graph is made anew for each size, as one with a number of layers is. `dims`
    /// names each dimension, with its size unless each question gives one. `make` is given those
    /// that have a size.
    pub fn new(
        dims: impl IntoIterator<Item = (impl Into<String>, Option<usize>)>,
        make: impl Fn(&[(String, usize)]) -> Result<SessionBuilder, E> + Send + Sync + 'static,
    ) -> Self {
        let dims = dims.into_iter().map(|(name, size)| (name.into(), size)).collect();
        Self { make: Box::new(make), dims, fixed: Vec::new() }
    }

    /// Makes a choice for all questions. A question's own choice for that key overrules it.
    #[must_use]
    pub fn with(mut self, choice: Choice) -> Self {
        self.fixed.push(choice);
        self
    }

    /// The choice that `KEY=VALUE` is on the command line. The key is `target`, `chips`, `split`,
    /// `store`, `partials`, one of the dimensions, or a key of a target file.
    ///
    /// # Errors
    /// [`Error::Study`] for another key, or a value that the key cannot have. Those of
    /// [`Target::open`](crate::Target::open) for a target that is no preset.
    #[doc(hidden)]
    pub fn choice(&self, key: &str, value: &str) -> Result<Choice, Error> {
        Choice::parse(key, value, &self.dim_names())
    }

    /// The session's builder with these choices, to profile or to build.
    ///
    /// # Errors
    /// [`Error::Study`] for a dimension that the model lacks, [`Error::InvalidTarget`], and those of making the model.
    pub fn builder(&self, choices: &[Choice]) -> Result<SessionBuilder, E> {
        let changes = || self.fixed.iter().chain(choices).map(|it| (it.key(), &it.change));
        self.check_dims(self.fixed.iter().chain(choices))?;
        let mut builder = (self.make)(&self.sizes(choices))?;
        let (mut target, mut keys) = (builder.choices().2.clone(), Vec::new());
        let mut chips = None;
        for (key, change) in changes() {
            match change {
                Change::Dim(_) => {}
                Change::Target(other) => target = other.clone(),
                Change::Key(value) => keys.push((key, value.as_str())),
                Change::Chips(count) => chips = Some(*count),
                Change::Split(split) => builder = builder.split(*split),
                Change::Store(store) => builder = builder.store(*store),
                Change::Partials(partials) => builder = builder.partials(*partials),
            }
        }
        target.0 = target.0.with_keys(keys).map_err(Error::from)?;
        let chips = chips.unwrap_or(target.chips());
        Ok(builder.target(target.with_chips(chips)?))
    }

    fn profile(&self, choices: &[Choice]) -> Result<Report, E> {
        Ok(self.builder(choices)?.profile()?)
    }

    fn sizes(&self, choices: &[Choice]) -> Vec<(String, usize)> {
        let size_of = |(name, size): &(String, Option<usize>)| {
            let chosen = self.fixed.iter().chain(choices).rev().find_map(|it| match it.change {
                Change::Dim(size) if it.key() == name => Some(size),
                _ => None,
            });
            Some((name.clone(), chosen.or(*size)?))
        };
        self.dims.iter().filter_map(size_of).collect()
    }

    fn dim_names(&self) -> Vec<&str> {
        self.dims.iter().map(|it| it.0.as_str()).collect()
    }

    fn check_dims<'a>(&self, mut choices: impl Iterator<Item = &'a Choice>) -> Result<(), Error> {
        let names = self.dim_names();
        match choices.find(|it| matches!(it.change, Change::Dim(_)) && !names.contains(&it.key())) {
            Some(choice) => Err(refusal(format!(
                "the model has no dimension `{}`; {}",
                choice.key(),
                choice::listed(&names)
            ))),
            None => Ok(()),
        }
    }
}

impl<E> fmt::Debug for Study<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Study")
            .field("dims", &self.dims)
            .field("fixed", &self.fixed)
            .finish_non_exhaustive()
    }
}

fn refusal(cause: String) -> Error {
    Error::Study { cause }
}
