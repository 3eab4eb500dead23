//! Visits each parameter of a signature, and looks up its key.

use super::{
    mistakes::{CheckpointVerdict, Mistakes},
    name::{Name, Patterns, digits},
    table::{Checkpoint, Standing, StoredType},
    variables::{Arguments, Scope, Variables},
};
use crate::language::{ElementType, Member, Size, Type};
use tilewright_ir::{each, rules::Text};

/// With this many mistakes, a list is not followed to its end.
const MAX_MISTAKES: usize = 5000;
/// No graph has a longer list, even of items that need no key.
const MAX_ITEMS: usize = 1 << 16;

#[derive(Clone, Copy)]
enum Role {
    Input,
    State,
    /// A parameter or a buffer.
    Saved,
}

impl Role {
    const fn of(self, member: &Member) -> Self {
        match self {
            Self::Input if member.is_parameter => Self::Saved,
            Self::State if member.is_buffer || member.is_never_state => Self::Saved,
            _ => self,
        }
    }

    /// That of the fields, if this is a struct's.
    const fn inside(self) -> Self {
        if let Self::Input = self { Self::Saved } else { self }
    }
}

/// A place for a value of some declared type.
#[derive(Clone, Copy)]
struct Slot<'a> {
    name: &'a Name<'a>,
    scope: Scope<'a>,
    role: Role,
    /// The number that names the first item of a list.
    start: usize,
}

#[derive(Clone, Copy)]
enum Goal {
    Compare,
    /// Only to find whether the file has any key for it.
    Probe,
}

struct Walk<'a> {
    checkpoint: &'a Checkpoint,
    /// For each key.
    is_taken: &'a mut [bool],
    variables: Variables,
    mistakes: Mistakes,
    /// The patterns of `initialize` that cover something.
    covering: Patterns,
}

impl Checkpoint {
    /// `is_taken` has a `false` for each key.
    pub const fn verdict(&self, is_taken: &mut [bool]) -> CheckpointVerdict {
        let (variables, mistakes) = (Variables::OPEN, Mistakes::NONE);
        let mut walk = Walk { checkpoint: self, is_taken, variables, mistakes, covering: 0 };
        let (name, arguments) = (&Name::root(self.initialized), self.signature.arguments);
        loop {
            let decided = walk.variables.decided;
            each!(i in 0, arguments.len() => {
                let role = if self.is_state[i] { Role::State } else { Role::Input };
                walk.member(&arguments[i], Slot { name, scope: None, role, start: 0 }, Goal::Compare);
            });
            if !walk.variables.has_skipped || walk.variables.decided == decided {
                return walk.mistakes.verdict(self, walk.is_taken, walk.covering);
            }
            // What was passed over may be known now.
            each!(i in 0, self.keys.len() => { walk.is_taken[i] = false; });
            (walk.variables.has_skipped, walk.mistakes) = (false, Mistakes::NONE);
        }
    }
}

/// Each of these gives whether a probe has found a key.
impl Walk<'_> {
    const fn member(&mut self, member: &Member, slot: Slot, goal: Goal) -> bool {
        let name = match member.key {
            Some(key) => &slot.name.join(key.as_bytes()),
            None => slot.name,
        };
        let (role, start) = (slot.role.of(member), member.start);
        self.visit(&member.ty, Slot { name, role, start, scope: slot.scope }, goal)
    }

    const fn item(&mut self, ty: &Type, index: usize, slot: Slot, goal: Goal) -> bool {
        let room = &mut [0; 20];
        let name = &slot.name.join(digits(slot.start + index, room));
        self.visit(ty, Slot { name, start: 0, ..slot }, goal)
    }

    const fn visit(&mut self, ty: &Type, slot: Slot, goal: Goal) -> bool {
        match (ty, goal) {
            (Type::Tensor(..), Goal::Probe) => {
                return matches!(slot.role, Role::Saved)
                    && slot.name.covering == 0
                    && matches!(self.checkpoint.find(slot.name.hash), Some(key)
                        if !matches!(self.checkpoint.keys[key].standing, Standing::Ignored));
            }
            (Type::Tensor(element, _, sizes), Goal::Compare) => self.tensor(*element, sizes, slot),
            (Type::Struct(declared, sizes, elements), _) => {
                let given =
                    Arguments { outer: slot.scope, sizes, elements, defaults: declared.elements };
                let slot = Slot { scope: Some(&given), role: slot.role.inside(), ..slot };
                each!(i in 0, declared.fields.len() => {
                    if self.member(&declared.fields[i], slot, goal) {
                        return true;
                    }
                });
            }
            (Type::Tuple(items), _) => each!(i in 0, items.len() => {
                if self.item(&items[i], i, slot, goal) {
                    return true;
                }
            }),
            (Type::List(item, _), Goal::Probe) => return self.item(item, 0, slot, goal),
            (Type::List(item, len), Goal::Compare) => {
                let len = self.length(item, len, slot);
                each!(i in 0, len => {
                    if self.mistakes.count >= MAX_MISTAKES {
                        break;
                    }
                    self.item(item, i, slot, goal);
                });
            }
            (Type::Optional(inner, _), Goal::Probe) => return self.visit(inner, slot, goal),
            (Type::Optional(inner, when), Goal::Compare) => {
                let is_present = match self.variables.value(when, slot.scope) {
                    Some(holds) => holds != 0,
                    None => {
                        self.leave_open(slot);
                        self.visit(inner, slot, Goal::Probe)
                    }
                };
                if is_present {
                    self.visit(inner, slot, goal);
                }
            }
            (Type::Integer(_) | Type::Flag(_) | Type::Float | Type::Config(_), _) => {}
        }
        false
    }

    /// For a part of which the file decides how much is there.
    const fn leave_open(&mut self, slot: Slot) {
        self.variables.has_skipped = true;
        self.covering |= slot.name.covering | slot.name.candidates;
    }

    /// The declared length of a list or, if that is open, the number of items that the file has.
    const fn length(&mut self, item: &Type, len: &Size, slot: Slot) -> usize {
        if let Some(len) = self.variables.value(len, slot.scope) {
            return if len < 0 {
                0
            } else if len > MAX_ITEMS as i64 {
                MAX_ITEMS
            } else {
                len as usize
            };
        }
        let mut count = 0;
        while self.item(item, count, slot, Goal::Probe) {
            count += 1;
        }
        // No keys say nothing of the length: the items may be inputs, state or initialized.
        if count == 0 {
            self.leave_open(slot);
            return 0;
        }
        self.covering |= slot.name.covering | slot.name.candidates;
        if !self.variables.fit(len, slot.scope, count as i64, None) {
            let mut text = Text::EMPTY;
            Variables::write_size(
                self.checkpoint,
                (len, slot.scope),
                false,
                text.push("expected "),
            );
            text.push(" items, found ").push_int(count as i128);
            self.mistakes.add(self.checkpoint, slot.name, &text, None);
        }
        count
    }

    const fn tensor(&mut self, element: ElementType, sizes: &[Size], slot: Slot) {
        let (checkpoint, Slot { name, scope, role, .. }) = (self.checkpoint, slot);
        if !matches!(role, Role::Input) {
            self.covering |= name.covering;
        }
        if !matches!(role, Role::Saved) {
            return;
        }
        let position = checkpoint.find(name.hash);
        if let Some(position) = position {
            self.is_taken[position] = true;
        }
        if name.covering != 0
            || matches!(position, Some(key) if self.fits(element, sizes, scope, key))
        {
            return;
        }
        if self.mistakes.is_full() {
            self.mistakes.count += 1;
            return;
        }

        let (mut text, mut reasons, mut mentioned) = (Text::EMPTY, Text::EMPTY, 0);
        self.variables.write_element(
            checkpoint,
            (element, scope),
            text.push("expected "),
            &mut reasons,
        );
        text.push("[");
        each!(i in 0, sizes.len() => {
            text.push(if i == 0 { "" } else { ", " });
            mentioned |= Variables::write_size(checkpoint, (&sizes[i], scope), false, &mut text);
        });
        text.push("], found ");
        let Some(position) = position else {
            let is_float = !Variables::is_integral(element, scope);
            return self.mistakes.add(checkpoint, name, text.push("nothing"), Some(is_float));
        };
        let key = &checkpoint.keys[position];
        key.write_type(&mut text);
        if let StoredType::Unsupported(_) = key.dtype {
            text.push(", which is not supported");
        } else if self.is_transposed(sizes, scope, key.shape) {
            text.push(" (transposed?)");
        } else if let StoredType::Supported(found) = key.dtype
            && !checkpoint.may_round
            && Variables::rounds(element, scope, found)
        {
            text.push(" (`allow_rounding` would convert the type)");
        }
        self.variables.write_reasons(checkpoint, mentioned, &mut reasons);
        self.mistakes.add(checkpoint, name, text.push(reasons.as_str()), None);
    }

    const fn fits(
        &mut self,
        element: ElementType,
        sizes: &[Size],
        scope: Scope,
        position: usize,
    ) -> bool {
        let key = &self.checkpoint.keys[position];
        let StoredType::Supported(dtype) = key.dtype else { return false };
        if sizes.len() != key.shape.len() {
            return false;
        }
        // What is known comes first, so that a key that is wrong decides nothing.
        let mut is_open = false;
        each!(i in 0, sizes.len() => {
            match self.variables.value(&sizes[i], scope) {
                Some(len) if len != key.shape[i] => return false,
                Some(_) => {}
                None => is_open = true,
            }
        });
        each!(i in 0, if is_open { sizes.len() } else { 0 } => {
            if !self.variables.fit(&sizes[i], scope, key.shape[i], Some(position)) {
                return false;
            }
        });
        self.variables.fit_element(self.checkpoint, (element, scope), dtype, position)
    }

    /// Whether `found` has the lengths that are known of `sizes`, in another order.
    const fn is_transposed(&self, sizes: &[Size], scope: Scope, found: &[i64]) -> bool {
        if sizes.len() != found.len() || found.len() > u64::BITS as usize {
            return false;
        }
        let (mut taken, mut differs) = (0_u64, false);
        each!(i in 0, sizes.len() => {
            if let Some(len) = self.variables.value(&sizes[i], scope) {
                let mut axis = 0;
                while found[axis] != len || taken & 1 << axis != 0 {
                    axis += 1;
                    if axis == found.len() {
                        return false;
                    }
                }
                (taken, differs) = (taken | 1 << axis, differs || found[i] != len);
            }
        });
        differs
    }
}
