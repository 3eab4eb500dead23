//! The inputs that a session keeps on its target, and the lengths that they have grown to.

use super::check;
use crate::{
    error::{Error, KeepError, Mismatch},
    weights::read::Aligned,
};
use std::collections::{BTreeMap, HashMap};
use tilewright_ir::{
    Bindings, Extent, Graph, HostTensor, ValidGraph, bind_shapes,
    keep::{Kept, keep},
    valid::{NodeId, Port},
    validate,
};
use tilewright_kernels::Buffer;

/// What the user asks to keep.
#[derive(Clone, Debug, Default)]
pub(super) struct Keep {
    /// The starts of the names of inputs, and of their outputs.
    pub starts: Vec<(String, String)>,
    pub context: Option<usize>,
}

/// A shape for each kept input, without its room.
pub(super) type Held = Vec<Vec<usize>>;

/// What one program takes of the kept inputs, and what it leaves.
#[derive(Default)]
pub(super) struct Growth {
    pub before: Held,
    pub after: Held,
}

impl Keep {
    /// The name of each input that is kept, in the graph's order, with that of its output.
    pub fn pairs(&self, graph: &Graph) -> Result<Vec<(String, String)>, KeepError> {
        if self.starts.is_empty() {
            return Ok(Vec::new());
        }
        let (inputs, outputs) = (graph.inputs(), graph.outputs());
        let covers_none = |start: &&String| !inputs.iter().any(|it| it.name().starts_with(*start));
        if let Some(start) = self.starts.iter().map(|it| &it.0).find(covers_none) {
            return Err(KeepError::NoInput { start: start.clone() });
        }
        let mut pairs = Vec::new();
        for input in inputs.iter().map(|it| it.name().to_owned()) {
            let fed_by = |(ours, theirs): &(String, String)| {
                Some(format!("{theirs}{}", input.strip_prefix(ours)?))
            };
            let Some(output) = self.starts.iter().find_map(fed_by) else { continue };
            if let Some(other) = self.starts.iter().filter_map(fed_by).find(|it| *it != output) {
                return Err(KeepError::FedTwice { input, outputs: [output, other] });
            }
            if !outputs.iter().any(|it| it.name() == output) {
                return Err(KeepError::NoOutput { input, output });
            }
            pairs.push((input, output));
        }
        Ok(pairs)
    }

    /// Finds from the first run which axes grow, and gives them their room.
    pub fn plan(
        &self,
        graph: &Graph,
        bindings: &Bindings,
        batches: usize,
    ) -> Result<Vec<Kept>, Error> {
        let pairs = self.pairs(graph)?;
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let first = validate(graph, bindings)?;
        let (inputs, outputs) = (by_name(first.inputs()), by_name(first.outputs()));
        let plan = |(input, output): (String, String)| {
            let (before, after) = (&first[inputs[&*input]], &first[outputs[&*output]].shape);
            let axis = before.shape.iter().zip(after).position(|(a, b)| a != b);
            let mut room = before.shape.clone();
            if let Some(axis) = axis {
                if batches > 1 {
                    return Err(KeepError::GrowsInStep { input }.into());
                }
                let context = self.context.unwrap_or(room[axis].max(after[axis]));
                room[axis] = context;
                let size = before.dtype.size();
                let bytes = room.iter().try_fold(size, |all, &len| all.checked_mul(len.max(1)));
                if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
                    return Err(KeepError::Context { input, context }.into());
                }
            }
            Ok(Kept { input, output, axis, room })
        };
        pairs.into_iter().map(plan).collect()
    }
}

/// A kept input without values starts empty, unless something else gives its symbols a value.
pub(super) fn start_empty(
    graph: &Graph,
    bindings: Bindings,
    pairs: &[(String, String)],
) -> Bindings {
    let inputs = graph.inputs();
    let kept = inputs.iter().filter(|input| pairs.iter().any(|it| it.0 == input.name()));
    let shapes = Vec::from_iter(kept.map(|it| (it.name(), vec![0; it.shape().len()])));
    bind_shapes(graph, bindings, shapes.iter().map(|(name, shape)| (*name, &shape[..])))
}

fn by_name(ports: &[Port]) -> HashMap<&str, NodeId> {
    ports.iter().map(|port| (port.name.as_str(), port.node)).collect()
}

/// Whether a shape is that of the room, but for the axis that grows.
fn suits_room(Kept { axis, room, .. }: &Kept, shape: &[usize]) -> bool {
    let is_alike = |at: usize| shape[at] == room[at] || Some(at) == *axis;
    shape.len() == room.len() && (0..room.len()).all(is_alike)
}

/// Whether the room can hold values of this shape.
pub(super) fn fits(kept: &Kept, shape: &[usize]) -> bool {
    suits_room(kept, shape) && shape.iter().zip(&kept.room).all(|(len, room)| len <= room)
}

/// Makes state of the kept inputs, if they fit their room before and after the run.
pub(super) fn apply(graph: ValidGraph, all: &[Kept]) -> Result<(ValidGraph, Growth), Error> {
    let mut growth = Growth::default();
    if all.is_empty() {
        return Ok((graph, growth));
    }
    let (inputs, outputs) = (by_name(graph.inputs()), by_name(graph.outputs()));
    for kept @ Kept { input, output, axis, room } in all {
        let feeder = outputs[&**output];
        let (before, after) = (&graph[inputs[&**input]], &graph[feeder]);
        if !suits_room(kept, &before.shape) {
            let (input, held, taken) = (input.clone(), room.clone(), before.shape.clone());
            return Err(KeepError::FixedShape { input, held, taken }.into());
        }
        if after.dtype != before.dtype || !suits_room(kept, &after.shape) {
            let [kept, found] = [before, after].map(|it| (it.dtype, it.shape[..].into()));
            let (input, output) = (input.clone(), output.clone());
            return Err(KeepError::Unlike { input, kept, output, found }.into());
        }
        if let Some(axis) = *axis {
            let (needed, room) = (before.shape[axis].max(after.shape[axis]), room[axis]);
            if needed > room {
                let origin = graph.origin_of(feeder).clone();
                return Err(Error::CacheFull { origin, needed, room });
            }
        }
        growth.before.push(before.shape.clone());
        growth.after.push(after.shape.clone());
    }
    Ok((keep(graph, all), growth))
}

/// The shapes that the graph takes for what is held, as far as it fixes them.
pub(super) fn as_declared(graph: &Graph, all: &[Kept], held: &Held) -> Held {
    let inputs = graph.inputs();
    let declared: HashMap<_, _> = inputs.iter().map(|it| (it.name(), it.shape())).collect();
    let fixed = |(extent, &len): (&Extent, &usize)| match extent {
        Extent::Fixed(fixed) => *fixed,
        _ => len,
    };
    let shape = |(kept, held): (&Kept, &Vec<usize>)| {
        declared[&*kept.input].iter().zip(held).map(fixed).collect()
    };
    all.iter().zip(held).map(shape).collect()
}

/// A program must take what the session holds.
pub(super) fn check(all: &[Kept], held: &Held, taken: &Held) -> Result<(), KeepError> {
    let mut shapes = all.iter().zip(held).zip(taken);
    shapes.find(|((_, held), taken)| held != taken).map_or(Ok(()), |((kept, held), taken)| {
        let (input, held, taken) = (kept.input.clone(), held.clone(), taken.clone());
        Err(KeepError::FixedShape { input, held, taken })
    })
}

/// Takes the first values of the kept inputs out of the user's parameters, by their position
/// among the graph's. `graph` and `growth` are those of the first run.
pub(super) fn first_values<'a>(
    parameters: &mut BTreeMap<String, HostTensor>,
    all: &'a [Kept],
    graph: &ValidGraph,
    growth: &Growth,
) -> Result<HashMap<usize, (&'a Kept, HostTensor)>, Error> {
    let positions: HashMap<_, _> = graph.parameters().iter().map(|it| &it.name).zip(0..).collect();
    let (mut values, mut mismatches) = (HashMap::new(), Vec::new());
    for (kept, shape) in all.iter().zip(&growth.before) {
        let Some(given) = parameters.remove(&kept.input) else { continue };
        let position: usize = positions[&kept.input];
        let expected = Some((graph[graph.parameters()[position].node].dtype, shape.clone()));
        let found = Some((given.dtype(), given.shape().to_vec()));
        if found != expected {
            mismatches.push(Mismatch { expected, ..check::undeclared(&kept.input, Some(&given)) });
        }
        values.insert(position, (kept, given));
    }
    if mismatches.is_empty() { Ok(values) } else { Err(Error::Inputs(mismatches)) }
}

/// The values, followed by zeros up to the room.
pub(super) fn with_room(kept: &Kept, values: &HostTensor) -> Result<HostTensor, Error> {
    let Some(axis) = kept.axis else { return Ok(values.clone()) };
    let bytes_of = |shape: &[usize]| shape.iter().product::<usize>() * values.dtype().size();
    let bytes = bytes_of(&kept.room);
    let mut all = Buffer::try_zeroed(bytes).ok_or(Error::HostMemory { bytes })?;
    if !values.is_empty() {
        let rows = values.as_bytes().chunks(bytes_of(&values.shape()[axis..]));
        for (room, row) in all.chunks_mut(bytes_of(&kept.room[axis..])).zip(rows) {
            room[..row.len()].copy_from_slice(row);
        }
    }
    Ok(HostTensor::from_bytes(values.dtype(), &kept.room[..], Aligned(all))?)
}

/// The start of the room that has this shape.
pub(super) fn without_room(
    kept: &Kept,
    all: HostTensor,
    shape: &[usize],
) -> Result<HostTensor, Error> {
    let Some(axis) = kept.axis.filter(|_| all.shape() != shape) else { return Ok(all) };
    let bytes_of = |shape: &[usize]| shape[axis..].iter().product::<usize>() * all.dtype().size();
    let rows = all.as_bytes().chunks(bytes_of(&kept.room).max(1));
    let rows = Vec::from_iter(rows.map(|row| &row[..bytes_of(shape)]));
    Ok(HostTensor::from_bytes(all.dtype(), shape, rows.concat())?)
}
