//! Programs as text.

use super::{Buffer, BufferId, Delivery, Direction, Executable, Home, Place, Program, Step};
use crate::{geometry::View, ops::Collective};
use std::fmt;
use tilewright_ir::{Printable, region::Turns, sections::Sharing};

impl fmt::Display for BufferId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl fmt::Display for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "program for {}", Printable(self.stages[0].target.name()))?;
        if self.arrangement.chips() == 1 {
            return write!(f, "\n{}", self.stages[0]);
        }
        writeln!(f, ", as {}", self.arrangement)?;
        self.stages.iter().try_for_each(|program| {
            let width = self.arrangement.width;
            let first = program.stage.0 * width;
            write!(f, "stage {}, on chips {first}..{}\n{program}", program.stage.0, first + width)
        })
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "buffers:")?;
        for (id, buffer) in self.buffers() {
            write!(f, "  {id}: ")?;
            self.write_buffer(f, buffer)?;
        }
        writeln!(f, "steps:")?;
        if self.batch_loop.batches > 1 {
            writeln!(f, "  repeat for {} batches:", self.batch_loop.batches)?;
        }
        if self.batch_loop.accumulation() > 1 {
            let (all, at_once) = (self.batch_loop.accumulation(), self.in_flight);
            writeln!(
                f,
                "  repeat up to `check` for {all} micro-batches, with {at_once} in flight:"
            )?;
        }
        for (index, step) in self.steps.iter().enumerate() {
            write!(f, "{index:>6}  ")?;
            self.write_step(f, step)?;
        }
        Ok(())
    }
}

impl Program {
    fn write_buffer(&self, f: &mut fmt::Formatter<'_>, buffer: &Buffer) -> fmt::Result {
        let Buffer { dtype, tiles, tile_bytes, .. } = buffer;
        match &buffer.layout {
            Some(layout) => write!(f, "{dtype}{:?} in blocks of {:?}", layout.shape, layout.block)?,
            None => write!(f, "{dtype} inbox")?,
        }
        if let Some(layout) = buffer.layout.as_ref().filter(|layout| layout.leading > 0) {
            write!(f, " counted from axis {}", layout.leading)?;
        }
        buffer.cut.iter().try_for_each(|cut| write!(f, ", {} of each {}", cut.share, cut.len))?;
        match buffer.place {
            Place::Tiles => write!(f, ", {tile_bytes} B on {tiles} tiles")?,
            Place::Dram => write!(f, ", {tile_bytes} B in DRAM")?,
        }
        match buffer.home {
            Home::Resident { .. } if buffer.place == Place::Dram => write!(f, ", resident")?,
            Home::Temporary { first_tile: 0, offset } => write!(f, " at {offset:#x}")?,
            Home::Temporary { first_tile, offset } => {
                write!(f, " from tile {first_tile} at {offset:#x}")?
            }
            Home::Resident { first_tile, .. } => write!(f, " from tile {first_tile}, resident")?,
        }
        match &self.graph[buffer.node].name {
            Some(name) => writeln!(f, "  # {}", Printable(name)),
            None => writeln!(f),
        }
    }

    fn write_step(&self, f: &mut fmt::Formatter<'_>, step: &Step) -> fmt::Result {
        match step {
            Step::Sync => writeln!(f, "sync"),
            Step::StreamIn { input, to } => {
                writeln!(
                    f,
                    "stream {to} <- input `{}`",
                    Printable(&self.graph.inputs()[*input].name)
                )
            }
            Step::StreamOut { output, from, view } => {
                let name = Printable(&self.graph.outputs()[*output].name);
                write!(f, "stream output `{name}` <- {}", seen(*from, view))?;
                match self.batch_loop.deliveries[*output] {
                    Delivery::Every(1) => writeln!(f),
                    Delivery::Last if self.batch_loop.micro_batches() == 1 => writeln!(f),
                    Delivery::Last => writeln!(f, ", in the last batch"),
                    Delivery::Every(period) => writeln!(f, ", once in {period} batches"),
                }
            }
            Step::Exchange(exchange) => {
                let transfers = exchange.transfers.iter().map(|transfer| {
                    let region: Vec<usize> = transfer.read.largest(&exchange.partition).collect();
                    let from = seen(transfer.from, &transfer.read.view);
                    let own = if transfer.read.shift.is_some() { "this chip's " } else { "" };
                    let when = if transfer.period > 1 { " in the last round" } else { "" };
                    format!("{} <- {region:?} of {own}{from}{when}", transfer.to)
                });
                let when =
                    if exchange.overlaps.is_some() { ", during the turn before" } else { "" };
                writeln!(f, "exchange {}{when}", list(transfers))
            }
            Step::Compute(compute) => {
                let operands = list(compute.operands.iter().map(BufferId::to_string));
                write!(f, "compute {} <- {}({operands})", compute.result, compute.work)?;
                write!(f, " in {}", compute.partition)?;
                compute
                    .scratch
                    .iter()
                    .try_for_each(|scratch| write!(f, ", working in {scratch}"))?;
                compute.outbox.iter().try_for_each(|outbox| write!(f, ", by way of {outbox}"))?;
                compute.overwrites.iter().try_for_each(|spent| write!(f, ", over {spent}"))?;
                writeln!(f, "  # {}", self.graph.origin_of(compute.nodes[0]))
            }
            Step::Repeat { times, body } => {
                writeln!(f, "repeat {times} times:")?;
                body.iter().try_for_each(|step| {
                    write!(f, "{:10}", "")?;
                    self.write_step(f, step)
                })
            }
            Step::Slice(slice) => {
                let [whole, part, position] = [&slice.whole, &slice.part, &slice.position]
                    .map(|it| seen(it.buffer, &it.view));
                let window = format!("{whole} from {position} on axis {}", slice.axis);
                match slice.direction {
                    Direction::Read => writeln!(f, "read {part} <- {window}"),
                    Direction::Write => writeln!(f, "write {window} <- {part}"),
                }
            }
            Step::Enter(enter) => {
                let region = &self.graph[enter.region];
                let condition = list(enter.condition.iter().map(|it| seen(it.buffer, &it.view)));
                match region.turns {
                    Turns::Branch(_, true) => write!(f, "if {condition}")?,
                    Turns::Branch(_, false) => write!(f, "unless {condition}")?,
                    Turns::Count(count) => write!(f, "for {count} turns")?,
                    Turns::While(_) => write!(f, "while {condition}")?,
                }
                enter.turn.iter().try_for_each(|turn| write!(f, ", counted in {turn}"))?;
                writeln!(f, ", to step {}  # {}", enter.exit, self.graph.origin_of(region.turn))
            }
            Step::Collective { kind: Collective::AllGather, from, to } => {
                writeln!(f, "all-gather {to} <- {from}")
            }
            Step::Collective { kind: Collective::ReduceScatter { parts, .. }, from, to } => {
                writeln!(f, "reduce-scatter {to} <- {from} of {parts} chips")
            }
            Step::Send { to, buffers } => {
                writeln!(
                    f,
                    "send stage {} <- {}",
                    to.0,
                    list(buffers.iter().map(BufferId::to_string))
                )
            }
            Step::Receive { from, buffers } => {
                writeln!(
                    f,
                    "receive {} <- stage {}",
                    list(buffers.iter().map(BufferId::to_string)),
                    from.0
                )
            }
            Step::Inspect { seen: it, node } => {
                writeln!(
                    f,
                    "inspect {}  # {}",
                    seen(it.buffer, &it.view),
                    self.graph.origin_of(*node)
                )
            }
            Step::Begin(section) => writeln!(f, "{}:", format!("{section:?}").to_lowercase()),
            Step::Clear(buffers) => {
                writeln!(
                    f,
                    "clear {}, in the first micro-batch",
                    list(buffers.iter().map(BufferId::to_string))
                )
            }
            Step::Stash { direction, pairs } => {
                let moves = pairs.iter().map(|(part, stash)| match direction {
                    Direction::Write => format!("a row of {stash} <- {part}"),
                    Direction::Read => format!("{part} <- a row of {stash}"),
                });
                writeln!(f, "stash {}", list(moves))
            }
            Step::Share { sharing, buffers } => {
                let verb = if *sharing == Sharing::Sum { "all-reduce" } else { "broadcast" };
                writeln!(
                    f,
                    "{verb} {} among the replicas",
                    list(buffers.iter().map(BufferId::to_string))
                )
            }
            Step::Exit { enter } => writeln!(f, "end of step {enter}"),
            Step::Commit(stores) | Step::Copy(stores) => {
                let verb = if matches!(step, Step::Commit(_)) { "commit" } else { "copy" };
                let stores = stores.iter();
                let stores = stores.map(|it| format!("{} <- {}", it.to, seen(it.from, &it.view)));
                writeln!(f, "{verb} {}", list(stores))
            }
        }
    }
}

fn seen(buffer: BufferId, view: &View) -> String {
    if view.offset == 0 && view.is_contiguous() {
        format!("{buffer}{:?}", view.shape)
    } else {
        format!("{buffer}{:?} (from {} by {:?})", view.shape, view.offset, view.strides)
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
