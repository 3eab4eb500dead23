//! The message: a few mistakes that differ, each with what may mend it, and the number of the rest.

use super::{
    distance::Wanted,
    name::{Name, Patterns, first_part, is_same},
    table::{Checkpoint, Standing},
};
use tilewright_ir::{each, rules::Text};

const MAX_SHOWN: usize = 5;
/// A wrong field is wrong in every layer. Past this many mistakes, no other is looked for.
const MAX_SPELT: usize = 200;
/// Bounds the search for nearest keys in one message.
const MAX_KEYS_SEARCHED: usize = 2000;
/// Leaves room in a `Text` for the last line.
const MAX_MESSAGE: usize = 980;

#[derive(Clone, Copy)]
struct Mistake {
    /// With the prefix.
    key: Text,
    cause: Text,
    /// For a missing key, whether it should hold floats.
    lacks_floats: Option<bool>,
    /// The same for keys that differ only in their layer.
    family: u64,
}

pub(super) struct Mistakes {
    shown: [Option<Mistake>; MAX_SHOWN],
    len: usize,
    pub(super) count: usize,
}

/// The message, if the checkpoint does not fit.
pub struct CheckpointVerdict(Option<Text>);

impl CheckpointVerdict {
    #[track_caller]
    pub const fn raise(&self) {
        if let Some(message) = &self.0 {
            panic!("{}", message.as_str());
        }
    }
}

impl Mistakes {
    pub(super) const NONE: Self = Self { shown: [None; MAX_SHOWN], len: 0, count: 0 };

    /// Whether further mistakes are only counted.
    pub(super) const fn is_full(&self) -> bool {
        self.len == MAX_SHOWN || self.count >= MAX_SPELT
    }

    pub(super) const fn add(
        &mut self,
        checkpoint: &Checkpoint,
        name: &Name,
        cause: &Text,
        lacks_floats: Option<bool>,
    ) {
        let mut key = Text::EMPTY;
        name.write(key.push(checkpoint.prefix));
        self.add_key(key.as_str(), cause, lacks_floats);
    }

    const fn add_key(&mut self, key: &str, cause: &Text, lacks_floats: Option<bool>) {
        self.count += 1;
        let family = family(key.as_bytes());
        each!(i in 0, self.len => {
            if matches!(&self.shown[i], Some(known) if known.family == family) {
                return;
            }
        });
        if self.len < MAX_SHOWN {
            let mut mistake = Mistake { key: Text::EMPTY, cause: *cause, lacks_floats, family };
            mistake.key.push(key);
            self.shown[self.len] = Some(mistake);
            self.len += 1;
        }
    }

    /// Adds the keys that are left over, and the patterns of `initialize` that are not `covering`.
    pub(super) const fn verdict(
        &mut self,
        checkpoint: &Checkpoint,
        is_taken: &[bool],
        covering: Patterns,
    ) -> CheckpointVerdict {
        let mut message = Text::EMPTY;
        each!(i in 0, checkpoint.initialized.len() => {
            if covering & 1 << i == 0 {
                message.push("`initialize`: `").push(checkpoint.signature.name).push("` has no parameter under `");
                each!(part in 0, checkpoint.initialized[i].len() => {
                    message.push(if part == 0 { "" } else { "." }).push(checkpoint.initialized[i][part]);
                });
                return CheckpointVerdict(Some(*message.push("`")));
            }
        });
        // The first few would otherwise go unseen behind the missing keys.
        let last_spelt = self.count + MAX_SPELT;
        each!(i in 0, checkpoint.keys.len() => {
            let key = &checkpoint.keys[i];
            if is_taken[i] || !matches!(key.standing, Standing::Needed) {
            } else if self.len == MAX_SHOWN || self.count >= last_spelt {
                self.count += 1;
            } else {
                let mut cause = Text::EMPTY;
                key.write_type(cause.push("no parameter takes this "));
                self.add_key(key.text, cause.push(" (`ignore` would allow that)"), None);
            }
        });
        if self.count == 0 {
            return CheckpointVerdict(None);
        }

        message.push("the checkpoint does not fit `").push(checkpoint.signature.name).push("`:");
        let (mut searched, mut shown) = (0, 0);
        while shown < self.len
            && let Some(Mistake { key, cause, lacks_floats, .. }) = &self.shown[shown]
        {
            let mut line = Text::EMPTY;
            line.push("\n`").push(key.as_str()).push("`: ").push(cause.as_str());
            if let Some(is_float) = *lacks_floats
                && searched < MAX_KEYS_SEARCHED
            {
                searched +=
                    explain_absence(checkpoint, is_taken, (key.as_str(), is_float), &mut line);
            }
            if shown > 0 && message.as_str().len() + line.as_str().len() > MAX_MESSAGE {
                break;
            }
            message.push(line.as_str());
            shown += 1;
        }
        if self.count > shown {
            message.push("\nand ").push_int((self.count - shown) as i128).push(" more");
        }
        CheckpointVerdict(Some(message))
    }
}

/// What to say of a layer of which the file has only a weight, of this rank. A session says it too.
pub const fn without_bias(rank: usize) -> &'static str {
    match rank {
        2 => "in the file this layer has no bias, as in `nn::LinearNoBias`",
        3 => "in the file this layer has no bias, as in `nn::Conv1dNoBias`",
        4 => "in the file this layer has no bias, as in `nn::Conv2dNoBias`",
        _ => "in the file this layer has no bias, so declare its weight alone",
    }
}

/// If `name` is that of a bias, the key of the weight beside it.
const fn weight_beside(checkpoint: &Checkpoint, name: &[u8]) -> Option<usize> {
    let layer = match name {
        b"bias" => &[],
        [layer @ .., b'.', b'b', b'i', b'a', b's'] => layer,
        _ => return None,
    };
    checkpoint.find(Name::root(&[]).join(layer).join(b"weight").hash)
}

/// Gives the number of keys that it has looked at.
const fn explain_absence(
    checkpoint: &Checkpoint,
    is_taken: &[bool],
    (missing, is_float): (&str, bool),
    line: &mut Text,
) -> usize {
    let name = missing.split_at(checkpoint.prefix.len()).1.as_bytes();
    let (wanted, mut nearest, mut least, mut searched) =
        (Wanted::new(missing.as_bytes()), None, usize::MAX, 0);
    let mut weight = weight_beside(checkpoint, name);
    each!(i in 0, checkpoint.keys.len() => {
        let key = &checkpoint.keys[i];
        if !is_taken[i] && searched < MAX_KEYS_SEARCHED {
            searched += 1;
            if weight.is_none()
                && let Some(start) = key.text.len().checked_sub(name.len())
                && let (prefix, rest) = key.text.as_bytes().split_at(start)
                && is_same(rest, name)
            {
                if prefix.is_empty() {
                    line.push(" (the file has it without a prefix)");
                    return searched;
                } else if let [prefix @ .., b'.'] = prefix
                    && let Ok(prefix) = str::from_utf8(prefix)
                {
                    line.push(" (the file has it with `prefix = \"").push(prefix).push("\"`)");
                    return searched;
                }
            }
            if key.is_float() == is_float && matches!(key.standing, Standing::Needed | Standing::Spare) {
                // A key that is left over in the same layer may be the bias under another name.
                if weight.is_some()
                    && let layer = missing.as_bytes().split_at(missing.len() - "bias".len()).0
                    && let Some((start, _)) = key.text.as_bytes().split_at_checked(layer.len())
                    && is_same(start, layer)
                {
                    weight = None;
                }
                let distance = wanted.distance(key.text.as_bytes());
                if distance < least {
                    (nearest, least) = (Some(key.text), distance);
                }
            }
        }
    });
    match (weight, nearest) {
        (Some(weight), _) => {
            line.push(" (").push(without_bias(checkpoint.keys[weight].shape.len())).push(")")
        }
        (None, Some(nearest)) => line.push(" (the nearest key is `").push(nearest).push("`)"),
        (None, None) => line.push(" (`initialize` would take it from the seed)"),
    };
    searched
}

/// A hash of the parts of a key that are no numbers.
const fn family(key: &[u8]) -> u64 {
    let (mut hash, mut rest) = (0_u64, Some(key));
    while let Some(parts) = rest {
        let part;
        (part, rest) = first_part(parts);
        if !matches!(part, [b'0'..=b'9'] | [b'0'..=b'9', .., b'0'..=b'9']) {
            hash = hash.rotate_left(1) ^ Name::root(&[]).join(part).hash;
        }
    }
    hash
}
