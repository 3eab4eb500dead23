//! The inputs of a run that goes on from the last, with `--keep`.
//!
//! Decoders from Transformers take what depends on the cache's length under fixed names. Those
//! follow the cache. All other inputs stay as they are.

use crate::failure::Failure;
use tilewright::{
    DType, HostTensor, Inputs,
    ndarray::{ArrayD, Axis},
};

pub const MASK: &str = "attention_mask";
const POSITIONS: [&str; 2] = ["position_ids", "cache_position"];
/// Chooses the side of a merged decoder that reads the cache.
const USES_CACHE: &str = "use_cache_branch";

/// Refuses the constants that would have to change.
pub fn check_constants(constants: &Inputs) -> Result<(), Failure> {
    let changes = |(name, values): &(&str, &HostTensor)| {
        let is_off = *name == USES_CACHE && values.as_bytes().contains(&0);
        *name == MASK || POSITIONS.contains(name) || is_off
    };
    constants.iter().find(changes).map_or(Ok(()), |(name, _)| {
        Err(Failure::Refused(format!(
            "`{name}` would have to change as the cache grows, but it is a constant of this model"
        )))
    })
}

/// What stays the same, and what does not.
pub fn describe(first: &Inputs, last: &Inputs) -> String {
    let changed = first.iter().filter(|&(name, values)| last.get(name) != Some(values));
    let changed = Vec::from_iter(changed.map(|(name, _)| format!("`{name}`")));
    match changed.join(" and ") {
        list if list.is_empty() => "each run took the same inputs".into(),
        list => format!("{list} followed the cache, and the other inputs stayed the same"),
    }
}

/// The inputs after a run that took the cache from one length to another.
pub fn next(last: &Inputs, [before, after]: [usize; 2]) -> Result<Inputs, Failure> {
    let follow = |(name, values): (&str, &HostTensor)| {
        let (next, need) = match name {
            MASK if before != after => {
                (longer_mask(values, [before, after]), "integers or bool, of [batch, all tokens]")
            }
            USES_CACHE => (filled(values.dtype(), values.shape()), "bool"),
            _ if POSITIONS.contains(&name) => (later_positions(values), "i64 or i32, with an axis"),
            _ => return Ok((name.to_owned(), values.clone())),
        };
        let next = next.ok_or_else(|| {
            let (dtype, shape) = (values.dtype(), values.shape());
            Failure::Refused(format!(
                "`{name}` is {dtype}{shape:?}, so it cannot follow a cache that has grown to \
                 {after}; that needs {need}"
            ))
        })?;
        Ok((name.to_owned(), next))
    };
    last.iter().map(follow).collect()
}

/// The bytes of a 1.
fn one(dtype: DType) -> Option<Vec<u8>> {
    (!dtype.is_float()).then(|| 1_u64.to_le_bytes()[..dtype.size()].to_vec())
}

fn filled(dtype: DType, shape: &[usize]) -> Option<HostTensor> {
    HostTensor::from_bytes(dtype, shape, one(dtype)?.repeat(shape.iter().product())).ok()
}

/// The new tokens are no padding.
fn longer_mask(mask: &HostTensor, [before, after]: [usize; 2]) -> Option<HostTensor> {
    let &[batch, len] = mask.shape() else { return None };
    let added = after.checked_sub(before).filter(|_| len == after)?;
    let ones = one(mask.dtype())?.repeat(added);
    let rows = mask.as_bytes().chunks(len * mask.dtype().size());
    let bytes: Vec<u8> = rows.flat_map(|row| [row, &ones].concat()).collect();
    HostTensor::from_bytes(mask.dtype(), [batch, len + added], bytes).ok()
}

/// Each sequence counts on from its last position.
fn later_positions(positions: &HostTensor) -> Option<HostTensor> {
    let is_narrow = positions.dtype() == DType::I32;
    let mut all: ArrayD<i64> = match is_narrow {
        true => positions.to_array::<i32>().ok()?.mapv(i64::from),
        false => positions.to_array().ok()?,
    };
    for mut row in all.lanes_mut(Axis(positions.shape().len().checked_sub(1)?)) {
        let mut last = row.last().copied().unwrap_or_default();
        for position in &mut row {
            last = last.checked_add(1).filter(|&it| !is_narrow || i32::try_from(it).is_ok())?;
            *position = last;
        }
    }
    Some(if is_narrow { all.mapv(|it| it as i32).into() } else { all.into() })
}
