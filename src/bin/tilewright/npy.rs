//! numpy's `.npy` format, versions 1 to 3.

use ndarray_npy::npy::header::Header;
use std::io::{self, Read};
use tilewright::{DType, HostTensor, ndarray::ArrayViewD};
use tilewright_ir::Printable;

const MAGIC: &[u8] = b"\x93NUMPY";
/// numpy itself refuses more than 10,000.
const MAX_HEADER_BYTES: u32 = 1 << 16;
/// ndarray-npy's parser recurses, and takes twice as long for each level of tuples.
const MAX_NESTING: usize = 5;
/// As numpy's limit.
const MAX_AXES: usize = 64;
const ALIGNMENT: usize = 64;

/// Each type with the code that numpy writes in a header, its name, and its letter. A header may
/// have any of them. The size of the letter `l` depends on the writer's computer.
const TYPES: [(DType, [&str; 3]); 12] = [
    (DType::Bool, ["b1", "bool", "?"]),
    (DType::I8, ["i1", "int8", "b"]),
    (DType::I16, ["i2", "int16", "h"]),
    (DType::I32, ["i4", "int32", "i"]),
    (DType::I64, ["i8", "int64", "q"]),
    (DType::U8, ["u1", "uint8", "B"]),
    (DType::U16, ["u2", "uint16", "H"]),
    (DType::U32, ["u4", "uint32", "I"]),
    (DType::U64, ["u8", "uint64", "Q"]),
    (DType::F16, ["f2", "float16", "e"]),
    (DType::F32, ["f4", "float32", "f"]),
    (DType::F64, ["f8", "float64", "d"]),
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not a .npy file; an input is a .npy file, or a TensorProto whose name ends in .pb")]
    NotNpy,
    #[error("this is a zip archive, such as a .npz file; save one array with numpy.save")]
    Archive,
    #[error("this is a Git LFS pointer; fetch the file with `git lfs pull`")]
    LfsPointer,
    #[error("version {0}.{1} of the .npy format is not supported; 1.0, 2.0 and 3.0 are")]
    Version(u8, u8),
    #[error("the .npy header is damaged")]
    Header,
    #[error(
        "only arrays of bool, integers and floats of up to 64 bits are supported, not `{:.40}`",
        Printable(.0)
    )]
    Type(String),
    #[error("numpy has no type for {0}")]
    NoNumpyType(DType),
    #[error("the shape {0:?} is too large")]
    TooLarge(Vec<usize>),
    #[error("the file is cut short: its shape needs {needed} bytes of data, and it has {found}")]
    Short { needed: usize, found: usize },
    #[error("the file goes on after the {0} bytes of data that its shape needs")]
    Long(usize),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn numpy_name(dtype: DType) -> Option<&'static str> {
    spellings(dtype).map(|[_, name, _]| name)
}

fn spellings(dtype: DType) -> Option<[&'static str; 3]> {
    TYPES.iter().find(|known| known.0 == dtype).map(|known| known.1)
}

pub fn read(mut file: impl Read) -> Result<HostTensor, Error> {
    let Header { type_descriptor, layout, shape } = read_header(&mut file)?;
    // The fields of a record are a list, which is kept for the message that refuses it.
    let descr = type_descriptor.as_string().cloned().unwrap_or_else(|| type_descriptor.to_string());
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(&descr);
    let known = TYPES.iter().find(|(_, spellings)| spellings.contains(&code));
    let &(dtype, ..) = known.ok_or_else(|| Error::Type(descr.clone()))?;

    let too_large = || Error::TooLarge(shape.clone());
    let needed = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len));
    let needed = needed.ok_or_else(too_large)?;
    let mut data = take(&mut file, needed)?;
    if data.len() < needed {
        return Err(Error::Short { needed, found: data.len() });
    }
    if !take(&mut file, 1)?.is_empty() {
        return Err(Error::Long(needed));
    }
    if descr.starts_with('>') {
        data.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if layout.is_fortran() {
        data = to_row_major(&data, &shape, dtype.size()).ok_or_else(too_large)?;
    }
    HostTensor::from_bytes(dtype, shape.clone(), data).map_err(|_| too_large())
}

/// Up to `len` bytes. Memory grows with what the file holds, and not with what it claims.
fn take(file: &mut impl Read, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_header(file: &mut impl Read) -> Result<Header, Error> {
    let start = take(file, MAGIC.len() + 2)?;
    let width = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some(&[major, minor]) => return Err(Error::Version(major, minor)),
        Some(_) => return Err(Error::Header),
        None if start.starts_with(b"PK") => return Err(Error::Archive),
        None if start == b"version " => return Err(Error::LfsPointer),
        None => return Err(Error::NotNpy),
    };
    let len = take(file, width)?.iter().rfold(0, |len, &byte| len << 8 | u32::from(byte));
    let text = take(file, len.min(MAX_HEADER_BYTES) as usize)?;
    if text.len() != len as usize {
        return Err(Error::Header);
    }
    parse(&String::from_utf8_lossy(&text)).ok_or(Error::Header)
}

/// ndarray-npy trusts a header's length and nesting, and refuses some spellings that numpy reads:
/// Python 2's `3L`, and no newline or several. So it gets the text checked and tidied.
fn parse(text: &str) -> Option<Header> {
    let (mut tidied, mut nesting, mut quote) = (String::new(), 0_usize, None);
    for character in text.trim().chars() {
        match (quote, character) {
            // An escape could hide the end of a string, and only the name of a field has one.
            (_, '\\') => return None,
            (Some(open), _) => quote = Some(open).filter(|&open| open != character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | '[' | '{') if nesting == MAX_NESTING => return None,
            (None, '(' | '[' | '{') => nesting += 1,
            (None, ')' | ']' | '}') => nesting = nesting.checked_sub(1)?,
            (None, 'L') if tidied.ends_with(|last: char| last.is_ascii_digit()) => continue,
            (None, _) => {}
        }
        tidied.push(if character.is_ascii_whitespace() { ' ' } else { character });
    }
    let len = (tidied.len() as u32 + 1).to_le_bytes();
    let framed = [MAGIC, &[3, 0], &len, tidied.as_bytes(), b"\n"].concat();
    Header::from_reader(&mut &framed[..]).ok().filter(|header| header.shape.len() <= MAX_AXES)
}

/// Column-major data is the row-major data of the reversed shape.
fn to_row_major(data: &[u8], shape: &[usize], element_bytes: usize) -> Option<Vec<u8>> {
    let stored: Vec<usize> = shape.iter().rev().copied().chain([element_bytes]).collect();
    let axes: Vec<usize> = (0..shape.len()).rev().chain([shape.len()]).collect();
    let bytes = ArrayViewD::from_shape(stored, data).ok()?.permuted_axes(axes);
    let mut ordered = Vec::new();
    ordered.try_reserve_exact(data.len()).ok()?;
    ordered.extend(&bytes);
    Some(ordered)
}

/// What comes before a tensor's bytes in its file, byte for byte as numpy writes it. ndarray-npy
/// spells the dictionary otherwise.
pub fn header(tensor: &HostTensor) -> Result<Vec<u8>, Error> {
    let dtype = tensor.dtype();
    let [code, ..] = spellings(dtype).ok_or(Error::NoNumpyType(dtype))?;
    let descr = format!("{}{code}", if dtype.size() == 1 { '|' } else { '<' });
    let shape = match tensor.shape() {
        [only] => format!("{only},"),
        all => all.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
    };
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");

    let before = MAGIC.len() + 4;
    let len = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let stated = u16::try_from(len).map_err(|_| Error::TooLarge(tensor.shape().into()))?;
    let text = format!("{text:<0$}\n", len - 1);
    Ok([MAGIC, &[1, 0], &stated.to_le_bytes(), text.as_bytes()].concat())
}
