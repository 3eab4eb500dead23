//! A report for the terminal.

use super::{Bound, Cycles, LayerReport, Report};
use crate::error::Bytes;
use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    fmt,
};
use tilewright_ir::{Origin, Printable};

/// How many operators the table lists.
const LISTED: usize = 10;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, memory) = (&self.target, &self.memory);
        let (resident, flops) = (Bytes(memory.resident_bytes()), self.flops() as f64);
        let (Some(cycles), Some(chip), Some(seconds)) =
            (self.cycles, target.chip(), self.seconds())
        else {
            writeln!(f, "target   {}, which counts no cycles", Printable(target.name()))?;
            writeln!(f, "work     {}", scaled(flops, "FLOP"))?;
            self.assumptions().iter().try_for_each(|it| writeln!(f, "assumes  {it}"))?;
            return write!(
                f,
                "memory   {}, of which parameters {resident}",
                Bytes(memory.total_bytes())
            );
        };

        let (capacity, clock) = (Bytes(chip.tile_bytes), chip.clock_hz / 1e9);
        let chips =
            if chip.chips > 1 { format!("{} chips, each of ", chip.chips) } else { String::new() };
        let dram =
            target.dram_bytes().map(|it| format!(" and {} of DRAM", Bytes(it))).unwrap_or_default();
        writeln!(
            f,
            "target   {}: {chips}{} tiles of {capacity} at {clock} GHz{dram}",
            Printable(target.name()),
            grouped(chip.tiles as u64)
        )?;
        self.write_split(f)?;
        writeln!(f, "cycles   {} ({})", grouped(cycles.total()), scaled(seconds, "s"))?;
        for activity in self.activities() {
            let (kind, count) = (activity.name(), cycles.of(activity));
            writeln!(f, "  {kind:<9}{:>13} {:>5.1}%", grouped(count), percent(count, cycles))?;
        }
        if let Some(between) = self.seconds_per_batch().filter(|&it| it != seconds) {
            writeln!(f, "batches  one every {}, as runs follow each other", scaled(between, "s"))?;
        }
        let rate = if seconds > 0.0 { flops / seconds } else { 0.0 };
        let (work, rate, idle) =
            (scaled(flops, "FLOP"), scaled(rate, "FLOP/s"), 100.0 * self.imbalance);
        writeln!(f, "work     {work} at {rate}; tiles idle for {idle:.0}% of compute")?;
        writeln!(f, "peak     {:.1}% reached, host link aside", 100.0 * self.share_of_peak())?;
        let (worst, mean) = (
            Bytes(memory.max_tile_bytes()),
            Bytes(memory.bytes_by_tile().iter().sum::<usize>() / chip.tiles),
        );
        let verdict = match self.out_of_memory() {
            None => "fits",
            Some(error) if error.is_in_dram() => "DOES NOT FIT IN DRAM",
            Some(_) => "DOES NOT FIT",
        };
        writeln!(
            f,
            "memory   {verdict}: worst tile {worst} of {capacity}, mean {mean}; parameters {resident}"
        )?;
        let kinds = self
            .memory_by_kind()
            .iter()
            .filter(|it| it.1 > 0)
            .map(|(kind, bytes)| format!("{kind} {}", Bytes(*bytes)));
        writeln!(f, "holds    {}", Vec::from_iter(kinds).join(", "))?;
        self.write_chips(f)?;
        self.write_training(f)?;
        self.assumptions().iter().try_for_each(|it| writeln!(f, "assumes  {it}"))?;
        match target.accuracy() {
            Some(accuracy) => writeln!(f, "error    {accuracy};\n{:9}{}", "", accuracy.caveat())?,
            None => writeln!(
                f,
                "error    none was measured for this target; bow, c600 and wormhole state theirs"
            )?,
        }
        self.write_regions(f)?;
        self.advice.iter().try_for_each(|advice| writeln!(f, "advice   {advice}"))?;
        self.write_layers(f, cycles)?;
        self.write_operators(f, cycles)?;
        let explained = self.out_of_memory.as_ref().filter(|_| !f.alternate());
        explained.iter().try_for_each(|error| write!(f, "\n\n{error}"))
    }
}

impl Report {
    fn write_split(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.target.chips(), self.target.chips() - self.arrangement.chips()) {
            (1, _) => Ok(()),
            (_, 0) => writeln!(f, "split    {}", self.arrangement),
            (chips, idle) => {
                writeln!(f, "split    {}, which leaves {idle} of {chips} idle", self.arrangement)
            }
        }
    }

    /// The extremes among the chips, their DRAM and their links.
    fn write_chips(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = &self.chips[..self.arrangement.chips()];
        if let Some(capacity) = self.target.dram_bytes() {
            let most = used.iter().map(|chip| chip.dram_bytes()).max().unwrap_or(0);
            let place = if used.len() > 1 { " on the fullest chip" } else { "" };
            writeln!(f, "dram     {} of {}{place}", Bytes(most), Bytes(capacity))?;
        }
        let busiest =
            self.links.iter().rev().max_by(|a, b| a.busy_share().total_cmp(&b.busy_share()));
        let Some((link, cycles)) = busiest.zip(self.cycles) else { return Ok(()) };
        let busy = used.iter().map(|chip| chip.busy_cycles());
        let [least, most] =
            [busy.clone().min(), busy.max()].map(|it| percent(it.unwrap_or(0), cycles));
        writeln!(f, "chips    busy for {least:.0}% to {most:.0}% of the run")?;
        let bytes = Bytes(link.bytes()[0].max(link.bytes()[1]) as usize);
        writeln!(
            f,
            "links    the busiest carries {bytes} one way, for {:.1}% of the run",
            100.0 * link.busy_share()
        )
    }

    fn write_training(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.graph.trains() && self.arrangement.stages() > 1 {
            writeln!(
                f,
                "bubble   {:.1}% of the time between updates fills and drains the pipeline",
                100.0 * self.bubble
            )?;
        }
        let stashing = self.chips.iter().enumerate().rev().max_by_key(|it| it.1.stashed_bytes());
        if let Some((number, chip)) = stashing.filter(|it| it.1.stashed_bytes() > 0) {
            let (bytes, count) = (Bytes(chip.stashed_bytes()), chip.micro_batches_in_flight());
            writeln!(
                f,
                "stash    at most {bytes} of activations, for {count} micro-batches on chip {number}"
            )?;
        }
        match self.recomputed {
            0 => Ok(()),
            count => writeln!(
                f,
                "again    the backward pass recomputes {count} operators, to save memory"
            ),
        }
    }

    /// The costliest, of which equal ones, such as those of a model's layers, share a line.
    fn write_regions(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut regions = Vec::from_iter(&self.regions);
        regions.sort_by_key(|it| {
            Reverse(it.cycles_per_turn().saturating_mul(it.assumed_turns().max(1) as u64))
        });
        let mut seen = HashSet::new();
        let mut lines =
            regions.iter().map(ToString::to_string).filter(|it| seen.insert(it.clone()));
        lines.by_ref().take(LISTED).try_for_each(|line| writeln!(f, "control  {line}"))?;
        match lines.count() {
            0 => Ok(()),
            more => writeln!(f, "control  and {more} more branches and loops"),
        }
    }

    /// Those that take most of the cycles or of the memory, within the layers around them.
    fn write_layers(&self, f: &mut fmt::Formatter<'_>, total: Cycles) -> fmt::Result {
        let (layers, all) = (self.layers(), self.memory.total_bytes() + self.memory.dram_bytes());
        let weight = |it: &LayerReport| {
            let bytes = (it.resident_bytes() + it.peak_bytes()) as f64
                / all.max(self.memory.resident_bytes()).max(1) as f64;
            (percent(it.cycles(), total) / 100.0).max(bytes)
        };
        let mut listed =
            Vec::from_iter(layers.iter().enumerate().filter(|it| weight(it.1) >= 0.01));
        listed.sort_by(|a, b| weight(b.1).total_cmp(&weight(a.1)));
        listed.truncate(LISTED);
        listed.sort_by_key(|it| it.0);
        if !listed.is_empty() {
            writeln!(f, "\n{:>13}  share  count  parameters  at the peak  layer", "cycles")?;
        }
        listed.into_iter().try_for_each(|(_, it)| {
            let [resident, peak] =
                [it.resident_bytes(), it.peak_bytes()].map(|it| Bytes(it).to_string());
            let (cycles, share, indent) =
                (grouped(it.cycles()), percent(it.cycles(), total), 2 * it.depth());
            let (count, name) = (it.count(), Printable(it.last_part()));
            writeln!(
                f,
                "{cycles:>13} {share:>5.1}% {count:>6} {resident:>11} {peak:>12}  {:indent$}{name}",
                ""
            )
        })
    }

    /// The uses of one source line, such as the layers of a model, share a row.
    fn write_operators(&self, f: &mut fmt::Formatter<'_>, total: Cycles) -> fmt::Result {
        let mut rows = HashMap::<_, (u64, usize, usize, Cycles)>::new();
        for operator in &self.operators {
            let origin = operator.origin();
            let key = (title(origin), origin.place().to_string());
            let (cycles, uses, tiles, busy) = rows.entry(key).or_default();
            *cycles = cycles.saturating_add(operator.cycles().total());
            *busy = busy.plus(operator.busy());
            *uses += 1;
            *tiles = operator.tiles().max(*tiles);
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_cached_key(|(key, (cycles, ..))| (Reverse(*cycles), key.clone()));
        rows.truncate(LISTED);

        let width = rows.iter().map(|((name, _), _)| name.chars().count()).fold(8, usize::max);
        write!(
            f,
            "\n{:>13}  share  uses  tiles  bound    {:<width$}  source",
            "cycles", "operator"
        )?;
        rows.iter().try_for_each(|((name, place), (cycles, uses, tiles, busy))| {
            let bound = Bound::of(*busy);
            let (share, cycles) = (percent(*cycles, total), grouped(*cycles));
            write!(f, "\n{cycles:>13} {share:>5.1}% {uses:>5} {tiles:>6}  {bound:<7}  {name:<width$}  {place}")
        })
    }
}

/// The operator, and its label if it has one.
pub(super) fn title(origin: &Origin) -> String {
    let label = origin.label().map(|label| format!(" `{}`", Printable(label))).unwrap_or_default();
    format!("{}{label}", origin.operator())
}

pub(super) fn percent(count: u64, all: Cycles) -> f64 {
    100.0 * count as f64 / all.total().max(1) as f64
}

/// `1,234,567`.
pub(super) fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// `12.3 µs`, `4.5 GFLOP`.
pub fn scaled(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 9] = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];
    let power = if value > 0.0 { (value.log10() / 3.0).floor().clamp(-3.0, 5.0) } else { 0.0 };
    format!("{:.1} {}{unit}", value / 1000f64.powf(power), PREFIXES[(power + 3.0) as usize])
}
