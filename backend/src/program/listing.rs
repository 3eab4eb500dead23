//! Programs as text.

use super::{Buffer, BufferId, Delivery, Direction, Home, Program, Step};
use crate::geometry::{DEPTH, View};
use std::fmt;
use tilewright_ir::{Printable, region::Turns};

impl fmt::Display for BufferId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "program for {}\nbuffers:", Printable(self.target.name()))?;
        for (id, buffer) in self.buffers() {
            write!(f, "  {id}: ")?;
            self.write_buffer(f, buffer)?;
        }
        writeln!(f, "steps:")?;
        if self.batch_loop.batches > 1 {
            writeln!(f, "  repeat for {} batches:", self.batch_loop.batches)?;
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
        write!(f, ", {tile_bytes} B on {tiles} tiles")?;
        match buffer.home {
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
                    _ if self.batches_of(step) == self.batch_loop.batches => writeln!(f),
                    Delivery::Last => writeln!(f, ", in the last batch"),
                    Delivery::Every(period) => writeln!(f, ", once in {period} batches"),
                }
            }
            Step::Exchange(exchange) => {
                let transfers = exchange.transfers.iter().map(|transfer| {
                    let region: Vec<usize> = transfer.read.largest(&exchange.partition).collect();
                    let from = seen(transfer.from, &transfer.read.view);
                    format!("{} <- {region:?} of {from}", transfer.to)
                });
                writeln!(f, "exchange {}", list(transfers))
            }
            Step::Compute(compute) => {
                let operands = list(compute.operands.iter().map(BufferId::to_string));
                write!(f, "compute {} <- {}({operands})", compute.result, compute.work)?;
                let partition = &compute.partition;
                write!(f, " in cells of {:?}", &partition.results.block[DEPTH + 1..])?;
                if partition.depth > 1 {
                    write!(f, ", {} of {} deep", partition.cell_depth, partition.depth)?;
                }
                compute
                    .scratch
                    .iter()
                    .try_for_each(|scratch| write!(f, ", working in {scratch}"))?;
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
