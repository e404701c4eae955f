//! Data types, and their names in Zarr v3 and NumPy.

use std::fmt;
use std::sync::Arc;

use super::time::TimeUnit;
use super::varlen;
use crate::error::{Result, ensure};
use crate::grid::volume;

/// The largest element of a fixed size.
const MAX_ITEM: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float16,
    BFloat16,
    Float32,
    Float64,
    Complex64,
    Complex128,
    /// An `int64` count of units since 1970; the minimum is NaT.
    DateTime(TimeUnit),
    TimeDelta(TimeUnit),
    /// This many code points, padded with NULs.
    Utf32(u32),
    /// This many bytes, padded with NULs.
    PaddedBytes(u32),
    /// This many opaque bytes.
    Raw(u32),
    /// UTF-8 of any length.
    String,
    /// Bytes of any length.
    Bytes,
    /// Packed fields of fixed size.
    Record(Arc<[Field]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub dtype: DataType,
    /// Empty, unless the field is itself an array.
    pub shape: Vec<u64>,
}

impl Field {
    pub fn count(&self) -> usize {
        volume(self.shape.iter().copied()) as usize
    }

    pub fn size(&self) -> usize {
        self.count().saturating_mul(self.dtype.size())
    }
}

/// The types without parameters: the Zarr v3 name, and NumPy's kind if it has the type.
const SIMPLE: [(DataType, &str, Option<char>); 17] = [
    (DataType::Bool, "bool", Some('b')),
    (DataType::Int8, "int8", Some('i')),
    (DataType::Int16, "int16", Some('i')),
    (DataType::Int32, "int32", Some('i')),
    (DataType::Int64, "int64", Some('i')),
    (DataType::UInt8, "uint8", Some('u')),
    (DataType::UInt16, "uint16", Some('u')),
    (DataType::UInt32, "uint32", Some('u')),
    (DataType::UInt64, "uint64", Some('u')),
    (DataType::Float16, "float16", Some('f')),
    (DataType::BFloat16, "bfloat16", None),
    (DataType::Float32, "float32", Some('f')),
    (DataType::Float64, "float64", Some('f')),
    (DataType::Complex64, "complex64", Some('c')),
    (DataType::Complex128, "complex128", Some('c')),
    (DataType::String, "string", None),
    (DataType::Bytes, "bytes", None),
];

impl DataType {
    /// A type without parameters, by its Zarr v3 name.
    pub fn named(name: &str) -> Option<Self> {
        SIMPLE.into_iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// A type as NumPy spells it (`>f4`, `<M8[s]`), and whether it is big-endian.
    pub fn from_numpy(spelling: &str) -> Option<(Self, bool)> {
        let code = spelling.strip_prefix(['<', '>', '|', '=']).unwrap_or(spelling);
        let time = |rest: &str| match rest.strip_prefix('8')? {
            "" => Some(TimeUnit::GENERIC),
            unit => TimeUnit::parse(unit.strip_prefix('[')?.strip_suffix(']')?),
        };
        let dtype = match code.split_at_checked(1)? {
            ("M", rest) => time(rest).map(Self::DateTime),
            ("m", rest) => time(rest).map(Self::TimeDelta),
            ("U", length) => length.parse().ok().map(Self::Utf32),
            ("S", length) => length.parse().ok().map(Self::PaddedBytes),
            ("V", length) => length.parse().ok().map(Self::Raw),
            _ => SIMPLE
                .into_iter()
                .map(|entry| entry.0)
                .find(|dtype| dtype.numpy().is_some_and(|spelled| &spelled[1..] == code)),
        };
        Some((dtype.or_else(|| Self::named(code))?, spelling.starts_with('>')))
    }

    /// NumPy's little-endian spelling. Records, and types that NumPy lacks, have none.
    pub fn numpy(&self) -> Option<String> {
        let size = self.size();
        Some(match self {
            Self::DateTime(unit) => format!("<M8{}", unit.bracketed()),
            Self::TimeDelta(unit) => format!("<m8{}", unit.bracketed()),
            Self::Utf32(length) => format!("<U{length}"),
            Self::PaddedBytes(_) => format!("|S{size}"),
            Self::Raw(_) => format!("|V{size}"),
            _ => {
                let kind = SIMPLE.iter().find(|entry| entry.0 == *self)?.2?;
                format!("{}{kind}{size}", if size == 1 { '|' } else { '<' })
            }
        })
    }

    /// The bytes that one element takes in a slab.
    pub fn size(&self) -> usize {
        match self {
            Self::Bool | Self::Int8 | Self::UInt8 => 1,
            Self::Int16 | Self::UInt16 | Self::Float16 | Self::BFloat16 => 2,
            Self::Int32 | Self::UInt32 | Self::Float32 => 4,
            Self::Int64 | Self::UInt64 | Self::Float64 | Self::Complex64 => 8,
            Self::DateTime(_) | Self::TimeDelta(_) => 8,
            Self::Complex128 => 16,
            Self::Utf32(length) => 4 * *length as usize,
            Self::PaddedBytes(length) | Self::Raw(length) => *length as usize,
            Self::String | Self::Bytes => varlen::SLOT,
            Self::Record(fields) => fields.iter().map(Field::size).fold(0, usize::saturating_add),
        }
    }

    pub fn is_varlen(&self) -> bool {
        matches!(self, Self::String | Self::Bytes)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float16 | Self::BFloat16 | Self::Float32 | Self::Float64)
    }

    /// Whether elements are integers, floats or booleans.
    pub fn is_real(&self) -> bool {
        super::with_number!(self, _T => true, else false)
    }

    /// The type of the real and of the imaginary part of a complex number.
    pub fn complex_part(&self) -> Option<Self> {
        match self {
            Self::Complex64 => Some(Self::Float32),
            Self::Complex128 => Some(Self::Float64),
            _ => None,
        }
    }

    /// Refuses a type, built from a file's numbers, whose elements cannot be held.
    pub fn validate(&self) -> Result<()> {
        let size = self.size() as u64;
        ensure!(size > 0, Unsupported, "elements of zero bytes are not supported");
        ensure!(size <= MAX_ITEM, TooLarge, "an element has {size} bytes; the limit is 16 MiB");
        if let Self::Record(fields) = self {
            for Field { name, dtype, shape } in fields.iter() {
                let fixed = !dtype.is_varlen() && !shape.contains(&0);
                ensure!(fixed, Unsupported, "the field '{name}' is empty or of variable length");
                dtype.validate()?;
            }
        }
        Ok(())
    }
}

/// The Zarr v3 name.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DateTime(_) => "numpy.datetime64",
            Self::TimeDelta(_) => "numpy.timedelta64",
            Self::Utf32(_) => "fixed_length_utf32",
            Self::PaddedBytes(_) => "null_terminated_bytes",
            Self::Raw(_) => "raw_bytes",
            Self::Record(_) => "struct",
            _ => SIMPLE.iter().find(|entry| entry.0 == *self).map_or("", |entry| entry.1),
        })
    }
}
