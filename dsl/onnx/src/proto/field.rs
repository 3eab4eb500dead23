//! How Rust types stand for protobuf's messages, fields and values.

use super::{
    text::{self, Parser},
    wire::{Decoder, Layout, write_bytes, write_varint},
};
use crate::Error;
use bytes::Bytes;
use tilewright_ir::file::Contents;

/// One value of a field. Reading merges into a message, and replaces anything else.
pub(crate) trait Item: Default {
    const LAYOUT: Layout;
    fn decode(&mut self, decoder: &mut Decoder) -> Result<(), Error>;
    fn parse(&mut self, parser: &mut Parser) -> Result<(), Error>;
    fn encode(&self, out: &mut Vec<u8>);
}

/// An optional or repeated field.
pub(crate) trait Field {
    type Item: Item;
    /// Where the next value goes.
    fn slot(&mut self) -> &mut Self::Item;
    fn items(&self) -> &[Self::Item];

    fn decode_values(&mut self, layout: Layout, decoder: &mut Decoder) -> Result<(), Error> {
        match layout {
            _ if layout == Self::Item::LAYOUT => self.slot().decode(decoder),
            Layout::Delimited => decoder.delimited(|packed| self.slot().decode(packed)),
            _ => {
                Err(decoder.error("a field has the wrong type: the data is not what was expected"))
            }
        }
    }

    fn parse_values(&mut self, parser: &mut Parser) -> Result<(), Error> {
        parser.values(|parser| self.slot().parse(parser))
    }

    fn encode_values(&self, number: u64, out: &mut Vec<u8>) {
        for item in self.items() {
            write_varint(number << 3 | Self::Item::LAYOUT as u64, out);
            item.encode(out);
        }
    }
}

pub(crate) trait Message: Default {
    fn decode_field(&mut self, decoder: &mut Decoder) -> Result<(), Error>;
    fn parse_field(&mut self, parser: &mut Parser) -> Result<(), Error>;
    fn to_bytes(&self) -> Vec<u8>;

    /// The raw data of tensors is not read, and stays a part of `data`.
    fn from_bytes(data: Contents) -> Result<Self, Error> {
        let (mut message, mut decoder) = (Self::default(), Decoder::new(data));
        while decoder.has_more() {
            message.decode_field(&mut decoder)?;
        }
        Ok(message)
    }

    fn from_text(text: &str) -> Result<Self, Error> {
        let (mut message, mut parser) = (Self::default(), Parser::new(text));
        while parser.peek().is_some() {
            message.parse_field(&mut parser)?;
        }
        Ok(message)
    }
}

impl<M: Message> Item for M {
    const LAYOUT: Layout = Layout::Delimited;

    fn decode(&mut self, decoder: &mut Decoder) -> Result<(), Error> {
        decoder.guard.enter()?;
        decoder.delimited(|decoder| self.decode_field(decoder))?;
        decoder.guard.leave();
        Ok(())
    }

    fn parse(&mut self, parser: &mut Parser) -> Result<(), Error> {
        parser.bracketed(|parser| self.parse_field(parser))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        write_bytes(&self.to_bytes(), out);
    }
}

impl<T: Item> Field for Option<T> {
    type Item = T;

    fn slot(&mut self) -> &mut T {
        self.get_or_insert_default()
    }

    fn items(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: Item> Field for Vec<T> {
    type Item = T;

    fn slot(&mut self) -> &mut T {
        self.push_mut(T::default())
    }

    fn items(&self) -> &[T] {
        self
    }
}

/// An optional string, for which absent and empty are the same.
impl Field for String {
    type Item = Self;

    fn slot(&mut self) -> &mut Self {
        self
    }

    fn items(&self) -> &[Self] {
        if self.is_empty() { &[] } else { std::slice::from_ref(self) }
    }
}

/// A large message that is mostly absent.
#[derive(Debug)]
pub(crate) struct Rare<M>(pub(crate) Option<Box<M>>);

impl<M> Default for Rare<M> {
    fn default() -> Self {
        Self(None)
    }
}

impl<M: Message> Field for Rare<M> {
    type Item = M;

    fn slot(&mut self) -> &mut M {
        self.0.get_or_insert_default()
    }

    fn items(&self) -> &[M] {
        self.0.as_deref().map_or(&[], std::slice::from_ref)
    }
}

/// Implements [`Item`] from the bodies of its three methods.
macro_rules! item {
    ($type:ty, $layout:ident, |$decoder:ident| $decode:expr, |$parser:ident| $parse:expr,
     |$value:ident, $out:ident| $encode:expr) => {
        impl Item for $type {
            const LAYOUT: Layout = Layout::$layout;

            fn decode(&mut self, $decoder: &mut Decoder) -> Result<(), Error> {
                *self = $decode;
                Ok(())
            }

            fn parse(&mut self, $parser: &mut Parser) -> Result<(), Error> {
                *self = $parse;
                Ok(())
            }

            fn encode(&self, $out: &mut Vec<u8>) {
                let $value = self;
                $encode
            }
        }
    };
}
pub(super) use item;

macro_rules! numbers {
    ($($integer:ty),*; $($float:ty: $layout:ident),*) => {
        $(item!(
            $integer, Varint,
            |decoder| decoder.varint()? as Self,
            |parser| parser.word("an integer", text::integer)?,
            |value, out| write_varint(*value as u64, out)
        );)*
        $(item!(
            $float, $layout,
            |decoder| Self::from_le_bytes(decoder.fixed()?),
            |parser| parser.word("a number", text::float)?,
            |value, out| out.extend(value.to_le_bytes())
        );)*
    };
}

numbers!(i32, i64, u64; f32: Fixed32, f64: Fixed64);

item!(
    Bytes,
    Delimited,
    |decoder| {
        decoder.guard.count()?;
        Self::copy_from_slice(decoder.bytes()?)
    },
    |parser| parser.guard.count().and_then(|()| parser.quoted())?.into(),
    |value, out| write_bytes(value, out)
);

item!(
    Contents,
    Delimited,
    |decoder| decoder.guard.count().and_then(|()| decoder.contents())?,
    |parser| Bytes::from(parser.guard.count().and_then(|()| parser.quoted())?).into(),
    |value, out| write_bytes(&value.read().expect("what is exported is in memory"), out)
);

item!(
    String,
    Delimited,
    |decoder| {
        decoder.guard.count()?;
        Self::from_utf8(decoder.bytes()?.to_vec()).map_err(|_| decoder.error(NOT_UTF8))?
    },
    |parser| {
        parser.guard.count()?;
        Self::from_utf8(parser.quoted()?).map_err(|_| parser.error(NOT_UTF8))?
    },
    |value, out| write_bytes(value.as_bytes(), out)
);

const NOT_UTF8: &str = "a name is not UTF-8";
