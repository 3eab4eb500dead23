//! Rust constants in the replay.

use super::{state::Replay, value::Value};
use crate::language::{ElementType, Known};
use tilewright_ir::{DType, DTypeClass, each};

/// The values of a longer array are left to validation, so that tables do not fill the store.
const LISTED_FLOATS: usize = 16;

macro_rules! constants {
    ($($type:ty: $known:pat => $value:expr;)*) => {$(
        impl Known<$type> {
            pub const fn replay(self, _: &mut Replay) -> Value {
                let Self($known) = self;
                $value
            }
        }
    )*};
}

constants! {
    i128: value => Value::integer(Known(value).size());
    f64: value => Value::float(value);
    bool: value => Value::flag(value);
    DType: dtype => Value::element(ElementType::Known(dtype));
    DTypeClass: class => Value::class(class);
    &'static str: text => Value::Text(text);
}

impl<const N: usize> Known<[i128; N]> {
    pub const fn replay(self, replay: &mut Replay) -> Value {
        let mut items = [Value::Unknown; N];
        each!(i in 0, N => { items[i] = Known(self.0[i]).replay(replay); });
        replay.list(&items)
    }
}

impl<const N: usize> Known<[f64; N]> {
    pub const fn replay(self, replay: &mut Replay) -> Value {
        if N > LISTED_FLOATS {
            return replay.repeat(Value::Float(None), Value::integer(N as i64));
        }
        let mut items = [Value::Unknown; LISTED_FLOATS];
        each!(i in 0, N => { items[i] = Value::float(self.0[i]); });
        replay.list(items.split_at(N).0)
    }
}
