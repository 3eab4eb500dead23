//! Configs in the replay. Their values are the caller's, so each integer in one is a symbol.

use super::{
    state::Replay,
    value::{FREE, Value},
};
use crate::language::{Known, function_id};
use tilewright_ir::{
    DType, DTypeClass, each,
    rules::{MAX_SYMBOLS, Poly},
};

/// Tells a config, or a part of one, from all others.
#[derive(Clone, Copy)]
pub struct ConfigId(pub(super) u64);

#[derive(Clone, Copy)]
pub enum SettingKind {
    Integer,
    Float,
    Flag,
    Class,
    Other,
    Integers(Option<usize>),
    Floats(usize),
}

pub trait Setting {
    const KIND: SettingKind;
}

macro_rules! kinds {
    ($($(const $len:ident)? for $type:ty: $kind:expr;)*) => {$(
        impl $(<const $len: usize>)? Setting for Known<$type> {
            const KIND: SettingKind = $kind;
        }
    )*};
}

kinds! {
    for i128: SettingKind::Integer;
    for f64: SettingKind::Float;
    for bool: SettingKind::Flag;
    for DType: SettingKind::Class;
    for DTypeClass: SettingKind::Class;
    for &'static str: SettingKind::Other;
    const N for [i128; N]: SettingKind::Integers(Some(N));
    for Vec<i128>: SettingKind::Integers(None);
    const N for [f64; N]: SettingKind::Floats(N);
}

/// The kind of what a closure reads. A constant cannot call the closure, but rustc gives it a type.
pub const fn setting_kind<C, S: Setting>(_read: &impl Fn(&C) -> S) -> SettingKind {
    S::KIND
}

impl Value {
    /// The config of which each constant is a part.
    pub const CONSTANTS: Self = Self::Config(ConfigId(0));

    /// The part of a config that `path`, such as `.width`, leads to.
    pub const fn part(self, path: &str) -> Self {
        match self {
            Self::Config(ConfigId(whole)) => Self::Config(ConfigId(function_id(path, whole))),
            _ => Self::Unknown,
        }
    }
}

impl Replay {
    /// The value of a part of a config, which messages call `name`.
    pub const fn setting(&mut self, part: Value, name: &'static str, kind: SettingKind) -> Value {
        match kind {
            SettingKind::Integer => Value::size(self.setting_symbol(&part, name)),
            SettingKind::Float => Value::Float(None),
            SettingKind::Flag => Value::Flag(FREE),
            SettingKind::Class => Value::Class(None),
            SettingKind::Other => Value::Unknown,
            SettingKind::Integers(len) => {
                let len = if let Some(len) = len { Poly::size(len) } else { Poly::UNKNOWN };
                self.repeat(Value::size(Poly::UNKNOWN), Value::size(len))
            }
            SettingKind::Floats(len) => {
                self.repeat(Value::Float(None), Value::size(Poly::size(len)))
            }
        }
    }

    pub(super) const fn setting_symbol(&mut self, part: &Value, name: &'static str) -> Poly {
        let Value::Config(ConfigId(id)) = *part else { return Poly::UNKNOWN };
        each!(symbol in 0, MAX_SYMBOLS => {
            if matches!(self.settings[symbol], Some(ConfigId(known)) if known == id) {
                return Poly::symbol(symbol);
            }
        });
        let symbol = self.named_symbols;
        if symbol + self.open_loops >= MAX_SYMBOLS {
            return Poly::UNKNOWN;
        }
        (self.symbols[symbol], self.settings[symbol]) = (name, Some(ConfigId(id)));
        self.named_symbols += 1;
        self.judge.chosen |= 1 << symbol;
        Poly::symbol(symbol)
    }
}
