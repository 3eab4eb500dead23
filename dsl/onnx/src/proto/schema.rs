//! The part of `onnx.proto` that affects what a model computes.

pub(crate) use super::field::Rare;
use super::{
    field::{Field, Item, Message, item},
    text::{self, Parser},
    wire::{Decoder, Layout, write_varint},
};
use crate::Error;
use bytes::Bytes;
use tilewright_ir::file::Contents;

/// Declares messages. The binary format skips any other field; the text format only those
/// after `skips`, so that a misspelt name is an error.
macro_rules! messages {
    ($($message:ident {
        $($number:literal $field:ident: $type:ty,)*
    } $(skips $($skipped:ident)+)?;)*) => {$(
        #[derive(Debug, Default)]
        pub(crate) struct $message {
            $(pub(crate) $field: $type,)*
        }

        impl Message for $message {
            fn decode_field(&mut self, decoder: &mut Decoder) -> Result<(), Error> {
                match decoder.key()? {
                    $(($number, layout) => self.$field.decode_values(layout, decoder),)*
                    (_, layout) => decoder.skip(layout),
                }
            }

            fn parse_field(&mut self, parser: &mut Parser) -> Result<(), Error> {
                let known = [$(stringify!($field),)* $($(stringify!($skipped),)+)?];
                let find = |word| known.into_iter().find(|name| name.trim_start_matches("r#") == word);
                match parser.word(concat!("a field of ", stringify!($message)), find)? {
                    $(stringify!($field) => self.$field.parse_values(parser),)*
                    _ => parser.skip_values(),
                }
            }

            fn to_bytes(&self) -> Vec<u8> {
                let mut out = Vec::new();
                $(self.$field.encode_values($number, &mut out);)*
                out
            }
        }
    )*};
}

messages! {
    ModelProto {
        1 ir_version: Option<i64>,
        2 producer_name: String,
        3 producer_version: String,
        7 graph: Option<GraphProto>,
        8 opset_import: Vec<OperatorSetIdProto>,
        25 functions: Vec<FunctionProto>,
    } skips domain model_version doc_string metadata_props training_info configuration;

    OperatorSetIdProto {
        1 domain: String,
        2 version: Option<i64>,
    };

    GraphProto {
        1 node: Vec<NodeProto>,
        2 name: String,
        5 initializer: Vec<TensorProto>,
        11 input: Vec<ValueInfoProto>,
        12 output: Vec<ValueInfoProto>,
        15 sparse_initializer: Vec<SparseTensorProto>,
    } skips doc_string value_info quantization_annotation metadata_props;

    FunctionProto {
        1 name: String,
        4 input: Vec<String>,
        5 output: Vec<String>,
        6 attribute: Vec<String>,
        7 node: Vec<NodeProto>,
        9 opset_import: Vec<OperatorSetIdProto>,
        10 domain: String,
        11 attribute_proto: Vec<AttributeProto>,
        13 overload: String,
    } skips doc_string value_info metadata_props;

    NodeProto {
        1 input: Vec<String>,
        2 output: Vec<String>,
        3 name: String,
        4 op_type: String,
        5 attribute: Vec<AttributeProto>,
        7 domain: String,
        8 overload: String,
    } skips doc_string metadata_props device_configurations;

    AttributeProto {
        1 name: String,
        2 f: Option<f32>,
        3 i: Option<i64>,
        4 s: Option<Bytes>,
        5 t: Rare<TensorProto>,
        6 g: Rare<GraphProto>,
        7 floats: Vec<f32>,
        8 ints: Vec<i64>,
        9 strings: Vec<Bytes>,
        20 r#type: Option<AttributeType>,
        21 ref_attr_name: String,
        22 sparse_tensor: Rare<SparseTensorProto>,
    } skips doc_string tp tensors graphs sparse_tensors type_protos;

    TensorProto {
        1 dims: Vec<i64>,
        2 data_type: Option<DataType>,
        4 float_data: Vec<f32>,
        5 int32_data: Vec<i32>,
        7 int64_data: Vec<i64>,
        8 name: String,
        9 raw_data: Option<Contents>,
        10 double_data: Vec<f64>,
        11 uint64_data: Vec<u64>,
        13 external_data: Vec<StringStringEntryProto>,
        14 data_location: Option<DataLocation>,
    } skips segment string_data doc_string metadata_props;

    SparseTensorProto {
        1 values: Option<TensorProto>,
        2 indices: Option<TensorProto>,
        3 dims: Vec<i64>,
    };

    StringStringEntryProto {
        1 key: String,
        2 value: String,
    };

    ValueInfoProto {
        1 name: String,
        2 r#type: Option<TypeProto>,
    } skips doc_string metadata_props;

    TypeProto {
        1 tensor_type: Option<TensorType>,
    } skips sequence_type map_type optional_type sparse_tensor_type opaque_type denotation;

    TensorType {
        1 elem_type: Option<DataType>,
        2 shape: Option<TensorShapeProto>,
    };

    TensorShapeProto {
        1 dim: Vec<Dimension>,
    };

    Dimension {
        1 dim_value: Option<i64>,
        2 dim_param: String,
    } skips denotation;
}

/// Appends what comes before `len` bytes of a tensor's `raw_data`, which then need no copy.
pub(crate) fn start_raw_data(len: usize, out: &mut Vec<u8>) {
    write_varint(9 << 3 | Layout::Delimited as u64, out);
    write_varint(len as u64, out);
}

/// Declares enumerations, whose values are numbered from 0 and which are open to later ones.
macro_rules! enumerations {
    ($($type:ident { $($name:ident)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub(crate) struct $type(pub(crate) i64);

        #[allow(dead_code, reason = "the text format needs every name")]
        impl $type {
            pub(crate) const NAMES: &[&str] = &[$(stringify!($name)),*];
            enumerations!(@number 0; $($name)*);
        }

        item!(
            $type, Varint,
            |decoder| Self(decoder.varint()? as i64),
            |parser| Self(parser.word(concat!("a value of ", stringify!($type)), |word| {
                let named = Self::NAMES.iter().position(|&name| name == word);
                named.map(|number| number as i64).or_else(|| text::integer(word))
            })?),
            |value, out| write_varint(value.0 as u64, out)
        );
    )*};
    (@number $number:expr; $($first:ident $($rest:ident)*)?) => {$(
        pub(crate) const $first: Self = Self($number);
        enumerations!(@number $number + 1; $($rest)*);
    )?};
}

enumerations! {
    AttributeType {
        UNDEFINED FLOAT INT STRING TENSOR GRAPH FLOATS INTS STRINGS TENSORS GRAPHS SPARSE_TENSOR
        SPARSE_TENSORS TYPE_PROTO TYPE_PROTOS
    }
    DataType {
        UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64
        COMPLEX64 COMPLEX128 BFLOAT16 FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ UINT4
        INT4 FLOAT4E2M1 FLOAT8E8M0 UINT2 INT2 FLOAT6E2M3 FLOAT6E3M2
    }
    DataLocation { DEFAULT EXTERNAL }
}
