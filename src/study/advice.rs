//! Advice, each piece of which has been tried.

use super::{Choice, Study, choice::Change};
use crate::{error::Error, report::Report};
use std::fmt::Display;
use tilewright_backend::{Advice, Bytes, Partials, Split, Store, advice, parallel, scaled};
use tilewright_ir::{DType, shell_word};

/// A change has to save at least this share of a run.
const WORTHWHILE: f64 = 0.03;
/// So many dimensions are made smaller.
const DIMS: usize = 2;
/// No kind of change gets more tries.
const TRIES: usize = 4;

/// Changes of one kind, from the mildest. The first that helps is the advice.
struct Ladder {
    rungs: Vec<Choice>,
    found: Option<(Choice, Report)>,
}

impl<E: From<Error> + Display + Send> Study<E> {
    /// The report, with [advice](Report::advice). It lowers the model again with each of a few changes,
    /// and lists those that make it fit or, if it does, at least 3% quicker. That takes at most 6 more
    /// profiles for a model that fits, and 17 for one that does not.
    ///
    /// # Errors
    /// Those of [`SessionBuilder::profile`](crate::SessionBuilder::profile). A change that fails is left out.
    pub fn advise(&self) -> Result<Report, E> {
        let builder = self.builder(&[])?;
        let (mut report, (graph, _, _, split)) = (builder.profile()?, builder.choices());
        let Some(before) = report.seconds() else { return Ok(report) };
        let fits = report.memory().fits();

        let given = graph.inputs().into_iter().chain(graph.parameters());
        let has_f16 = given.into_iter().any(|it| it.dtype() == DType::F16);
        let mut ladders = vec![stores(&report, has_f16), chips(&report)];
        ladders.extend(
            (split != Split::Auto && report.target().chips() > 1)
                .then(|| vec![Choice::split(Split::Auto)]),
        );
        if fits {
            ladders.extend(
                (has_f16 && report.partials() == Partials::F32)
                    .then(|| vec![Choice::partials(Partials::F16)]),
            );
            let cramped = report.target().tile_bytes().filter(|_| report.report.is_cramped());
            ladders
                .extend(cramped.map(|bytes| vec![Choice::figure("tile_bytes", bytes + bytes / 2)]));
        } else {
            let sizes =
                self.sizes(&[]).into_iter().filter(|it| it.1 > 1 && can_be_set(&it.0)).take(DIMS);
            ladders.extend(sizes.map(|(name, size)| smaller(&name, size, &report)));
            ladders.extend(more_memory(&report).map(|choice| vec![choice]));
        }

        let mut ladders =
            Vec::from_iter(ladders.into_iter().map(|rungs| Ladder { rungs, found: None }));
        let helps = |it: &Report| {
            it.memory().fits() && (!fits || it.seconds() <= Some(before * (1.0 - WORTHWHILE)))
        };
        parallel::try_each(&mut ladders, |Ladder { rungs, found }| {
            let tried = |choice: &Choice| {
                Some((
                    choice.clone(),
                    self.profile(std::slice::from_ref(choice)).ok().filter(helps)?,
                ))
            };
            *found = rungs.iter().take(TRIES).find_map(tried);
            Ok::<_, E>(())
        })?;
        let found = ladders.into_iter().filter_map(|it| it.found);
        report.report.advice =
            found.map(|(choice, it)| worded(&choice, &it, fits.then_some(before))).collect();
        Ok(report)
    }
}

/// Whether `--set` would take the name for that of a dimension.
fn can_be_set(dim: &str) -> bool {
    let is_dim = |it: Choice| matches!(it.change, Change::Dim(_));
    !dim.starts_with('-') && Choice::parse(dim, "1", &[dim]).is_ok_and(is_dim)
}

fn stores(report: &Report, has_f16: bool) -> Vec<Choice> {
    let narrower: &[Store] = match report.store() {
        Store::F32 if !has_f16 => &[Store::F16, Store::Q8, Store::Q4],
        Store::Q8 => &[Store::Q4],
        Store::Q4 => &[],
        _ => &[Store::Q8, Store::Q4],
    };
    let most = if report.memory().fits() { 2 } else { narrower.len() };
    narrower.iter().take(most).copied().map(Choice::store).collect()
}

fn chips(report: &Report) -> Vec<Choice> {
    let now = report.target().chips();
    if report.memory().fits() {
        return vec![Choice::chips(2 * now)];
    }
    let least = report.memory().least_chips().max(now + 1);
    [least, least + least.div_ceil(3), 2 * least, 4 * least].map(Choice::chips).into()
}

/// From the size that would fit if all activations shrank with it.
fn smaller(name: &str, size: usize, report: &Report) -> Vec<Choice> {
    let error = report.out_of_memory().expect("it does not fit");
    let mut next = ((size as f64 * error.available() as f64 / error.needed() as f64) as usize)
        .clamp(1, size - 1);
    next = 1 << next.ilog2();
    let mut sizes = vec![next, next.div_ceil(2), next.div_ceil(4), 1];
    sizes.dedup();
    sizes.into_iter().map(|size| Choice::dim(name, size)).collect()
}

fn more_memory(report: &Report) -> Option<Choice> {
    let error = report.out_of_memory()?;
    Some(Choice::figure(
        if error.is_in_dram() { "dram.bytes" } else { "tile_bytes" },
        error.needed().next_multiple_of(1024),
    ))
}

/// `before` is the time of a model that fits already.
fn worded(choice: &Choice, report: &Report, before: Option<f64>) -> Advice {
    let (key, value) = (choice.key(), choice.value());
    let (change, call) = match &choice.change {
        Change::Dim(size) => (format!("`{key}` at {size}"), format!("bind({key:?}, {size})")),
        Change::Chips(chips) => {
            (format!("{chips} chips"), format!("target(target.with_chips({chips})?)"))
        }
        Change::Split(split) => {
            (report.arrangement().to_string(), format!("split(Split::{split:?})"))
        }
        Change::Store(store) => {
            (format!("weights rounded to {store}"), format!("store(Store::{store:?})"))
        }
        Change::Partials(it) => (
            format!("products summed in {value}, less exactly"),
            format!("partials(Partials::{it:?})"),
        ),
        Change::Key(_) | Change::Target(_) => match report
            .target()
            .dram_bytes()
            .filter(|_| key != "tile_bytes")
        {
            Some(bytes) => (
                format!("a DRAM of {}", Bytes(bytes)),
                format!("target(Target::open(..)?), of a file with {key} = {value}"),
            ),
            None => {
                let bytes = Bytes(report.target().tile_bytes().unwrap_or(0));
                (format!("tiles of {bytes}"), format!("target(target.with_tile_bytes({value})?)"))
            }
        },
    };
    let seconds = report.seconds().unwrap_or_default();
    let outcome = match before {
        Some(before) => format!(
            "a run takes {}, {:.0}% less",
            scaled(seconds, "s"),
            100.0 * (1.0 - seconds / before)
        ),
        None => format!("it fits, and a run takes {}", scaled(seconds, "s")),
    };
    advice(
        format!("with {change}, {outcome}"),
        format!("--set {}={value}", shell_word(key)),
        format!(".{call}"),
    )
}
