//! Why a model does not fit on the tiles.

use super::bytes::Bytes;
use std::fmt;
use tilewright_ir::{Origin, Place, Printable, TensorInfo};

/// Why a model does not fit: the fullest tile or DRAM, at its fullest step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct OutOfMemory {
    pub(crate) target: String,
    /// Which chip it is, and of how many, if there are several.
    pub(crate) chip: Option<(usize, usize)>,
    pub(crate) shortage: Shortage,
    pub(crate) least_chips: usize,
    pub(crate) step: usize,
    pub(crate) operator: Option<Origin>,
    pub(crate) needed: usize,
    pub(crate) available: usize,
    pub(crate) reserved: usize,
    pub(crate) resident: usize,
    pub(crate) largest: Vec<LiveTensor>,
}

/// The memory that is too small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shortage {
    Tile(usize),
    Dram,
}

/// A tensor that takes room on a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveTensor {
    pub(crate) tensor: TensorInfo,
    pub(crate) place: Place,
    /// Whether this is a copy of a part of it, which the tile received for one step.
    pub(crate) is_received: bool,
    pub(crate) bytes: usize,
}

impl LiveTensor {
    /// The name, type and shape of the whole tensor.
    pub fn tensor(&self) -> &TensorInfo {
        &self.tensor
    }

    /// Where the model makes it.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The bytes that it takes: in an error on the tile, and in a report on the chip.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl fmt::Display for LiveTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.is_received { "a received part of " } else { "" };
        write!(f, "{role}{} at {}", self.tensor, self.place)
    }
}

impl OutOfMemory {
    /// The chip that needs the most.
    pub fn chip(&self) -> usize {
        self.chip.map_or(0, |(chip, _)| chip)
    }

    /// Whether it is that chip's DRAM that is too small. The other figures are then of the DRAM.
    pub fn is_in_dram(&self) -> bool {
        self.shortage == Shortage::Dram
    }

    /// The tile that needs the most, and 0 for DRAM.
    pub fn tile(&self) -> usize {
        if let Shortage::Tile(tile) = self.shortage { tile } else { 0 }
    }

    /// As [`Memory::least_chips`](crate::Memory::least_chips).
    pub fn least_chips(&self) -> usize {
        self.least_chips
    }

    /// The step of the program at which the most is live on that tile.
    pub fn step(&self) -> usize {
        self.step
    }

    /// The operator that this step is part of, if it is part of one.
    pub fn origin(&self) -> Option<&Origin> {
        self.operator.as_ref()
    }

    /// The bytes that the tile needs, with its code.
    pub fn needed(&self) -> usize {
        self.needed
    }

    /// The bytes that a tile has.
    pub fn available(&self) -> usize {
        self.available
    }

    /// The largest tensors on that tile at that step, largest first.
    pub fn largest(&self) -> &[LiveTensor] {
        &self.largest
    }
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, step) = (Printable(&self.target), self.step);
        let memory = match self.shortage {
            Shortage::Tile(tile) => format!("tile {tile}"),
            Shortage::Dram => "the DRAM".into(),
        };
        let place = match self.chip {
            Some((chip, chips)) => format!("{chips} chips of {target}: {memory} of chip {chip}"),
            None => format!("{target}: {memory}"),
        };
        let (needed, available) = (Bytes(self.needed), Bytes(self.available));
        write!(
            f,
            "the model does not fit on {place} needs {needed} and has {available}, {} too little",
            Bytes(self.needed - self.available)
        )?;
        write!(f, "\n  the most is live at step {step}")?;
        self.operator.iter().try_for_each(|operator| write!(f, ", {operator}"))?;
        let (reserved, resident) = (Bytes(self.reserved), Bytes(self.resident));
        match self.shortage {
            Shortage::Tile(_) => write!(f, "\n  code takes {reserved} and parameters {resident}")?,
            Shortage::Dram => write!(f, "\n  parameters take {resident}")?,
        }
        f.write_str("; the largest tensors are:")?;
        for tensor in &self.largest {
            write!(f, "\n  {:>12}  {tensor}", Bytes(tensor.bytes))?;
        }
        match self.chip.map_or(1, |(_, chips)| chips) {
            chips if chips < self.least_chips => {
                write!(f, "\n  its bytes alone need at least {} chips", self.least_chips)?
            }
            1 => {}
            _ => f.write_str(
                "\n  the chips have bytes enough in all, but a split does not divide every tensor",
            )?,
        }
        f.write_str("\n  help: `Study::advise` and `tilewright profile` try changes, and list those that fit")
    }
}
