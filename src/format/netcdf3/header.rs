//! The header of a classic NetCDF file. Nothing is allocated from a count before its bytes are seen.

use serde_json::Value;

use crate::array::{Attributes, DataType, Number, Swap, numbers, with_number};
use crate::error::{Error, Result, error, excerpt};
use crate::format::{json, netcdf_default_fill};

const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;
/// Roughly what the description of a name or a number weighs, against `max_metadata`.
const ITEM_WEIGHT: u64 = 64;

pub struct CdfHeader {
    /// `None` if the file was written as a stream, so that only its length tells.
    pub records: Option<u64>,
    pub dimensions: Vec<CdfDimension>,
    pub attributes: Attributes,
    pub variables: Vec<CdfVariable>,
    pub len: u64,
}

pub struct CdfDimension {
    pub name: String,
    /// Zero for the record dimension.
    pub len: u64,
}

pub struct CdfVariable {
    pub name: String,
    /// Valid indices into the header's dimensions.
    pub dimensions: Vec<usize>,
    pub attributes: Attributes,
    pub dtype: DataType,
    /// Little-endian.
    pub fill: Vec<u8>,
    pub begin: u64,
}

pub enum Stop {
    /// The header goes on at least to this byte.
    Needs(u64),
    Failed(Error),
}

type Parsed<T> = Result<T, Stop>;

fn damaged<T>(what: impl std::fmt::Display) -> Parsed<T> {
    Err(Stop::Failed(error!(Damaged, "its header has {what}")))
}

struct HeaderParser<'a> {
    bytes: &'a [u8],
    at: usize,
    version: u8,
    limit: u64,
    items: u64,
}

/// Parses the start of a file whose first bytes are `CDF` and `version`.
pub fn parse(bytes: &[u8], version: u8, limit: u64) -> Parsed<CdfHeader> {
    let mut parser = HeaderParser { bytes, at: 4, version, limit, items: 0 };
    let streaming = if version == 5 { u64::MAX } else { u32::MAX.into() };
    let records = Some(parser.count()?).filter(|&records| records != streaming);
    let dimensions = parser.list(DIMENSIONS, |parser| {
        Ok(CdfDimension { name: parser.name()?, len: parser.count()? })
    })?;
    let attributes = parser.list(ATTRIBUTES, HeaderParser::attribute)?;
    let variables = parser.list(VARIABLES, |parser| parser.variable(dimensions.len()))?;
    let attributes = attributes.into_iter().map(CdfAttribute::member).collect();
    Ok(CdfHeader { records, dimensions, attributes, variables, len: parser.at as u64 })
}

struct CdfAttribute {
    name: String,
    dtype: DataType,
    /// Little-endian.
    bytes: Vec<u8>,
}

impl CdfAttribute {
    fn member(self) -> (String, Value) {
        fn list<T: Number>(bytes: &[u8]) -> Value {
            let mut values: Vec<Value> = numbers::<T>(bytes)
                .map(|number| match u64::try_from(number.to_i128()) {
                    _ if T::FLOAT => json::float(number.to_f64()),
                    Ok(unsigned) => unsigned.into(),
                    Err(_) => (number.to_i128() as i64).into(),
                })
                .collect();
            if values.len() == 1 { values.remove(0) } else { values.into() }
        }
        // C programs often write a string's terminator too.
        let text = || String::from_utf8_lossy(&self.bytes).replace('\0', "").into();
        (self.name, with_number!(self.dtype, T => list::<T>(&self.bytes), else text()))
    }
}

impl<'a> HeaderParser<'a> {
    /// The next `len` bytes, which are padded to a multiple of four.
    fn take(&mut self, len: u64) -> Parsed<&'a [u8]> {
        let end = (self.at as u64).saturating_add(len).saturating_add(len.wrapping_neg() % 4);
        if end > self.bytes.len() as u64 {
            return Err(Stop::Needs(end));
        }
        let start = std::mem::replace(&mut self.at, end as usize);
        Ok(&self.bytes[start..][..len as usize])
    }

    fn number(&mut self, width: u64) -> Parsed<u64> {
        Ok(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> Parsed<u64> {
        self.number(if self.version == 5 { 8 } else { 4 })
    }

    fn weigh(&mut self, items: u64) -> Parsed<()> {
        self.items += items;
        if self.items * ITEM_WEIGHT <= self.limit {
            return Ok(());
        }
        let limit = self.limit;
        Err(Stop::Failed(error!(
            TooLarge,
            "its header is over the limit, max_metadata, of {limit}"
        )))
    }

    fn name(&mut self) -> Parsed<String> {
        let len = self.count()?;
        let name = String::from_utf8_lossy(self.take(len)?);
        Ok(name.trim_end_matches('\0').into())
    }

    fn list<T>(&mut self, tag: u64, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        match (self.number(4)?, self.count()?) {
            (0, 0) => Ok(Vec::new()),
            (found, count) if found == tag => self.repeat(count, item),
            (found, _) => damaged(format_args!("the tag {found} where {tag} belongs")),
        }
    }

    fn repeat<T>(&mut self, count: u64, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        // No item is shorter than four bytes.
        let least = count.saturating_mul(4).saturating_add(self.at as u64);
        if least > self.bytes.len() as u64 {
            return Err(Stop::Needs(least));
        }
        self.weigh(count)?;
        (0..count).map(|_| item(self)).collect()
    }

    fn dtype(&mut self) -> Parsed<DataType> {
        Ok(match self.number(4)? {
            1 => DataType::Int8,
            2 => DataType::PaddedBytes(1),
            3 => DataType::Int16,
            4 => DataType::Int32,
            5 => DataType::Float32,
            6 => DataType::Float64,
            7 => DataType::UInt8,
            8 => DataType::UInt16,
            9 => DataType::UInt32,
            10 => DataType::Int64,
            11 => DataType::UInt64,
            other => return damaged(format_args!("the unknown type {other}")),
        })
    }

    fn attribute(&mut self) -> Parsed<CdfAttribute> {
        let (name, dtype, count) = (self.name()?, self.dtype()?, self.count()?);
        let mut bytes = self.take(count.saturating_mul(dtype.size() as u64))?.to_vec();
        self.weigh(if dtype.is_real() { count } else { 0 })?;
        Swap::of(&dtype, true).apply(&mut bytes);
        Ok(CdfAttribute { name, dtype, bytes })
    }

    fn variable(&mut self, known: usize) -> Parsed<CdfVariable> {
        let (name, rank) = (self.name()?, self.count()?);
        let dimensions = self.repeat(rank, |parser| match parser.count()? {
            id if id < known as u64 => Ok(id as usize),
            id => damaged(format_args!("no dimension {id}, which '{}' uses", excerpt(&name))),
        })?;
        let attributes = self.list(ATTRIBUTES, Self::attribute)?;
        let dtype = self.dtype()?;
        // The stated size overflows in large variables, so the library works it out too.
        self.count()?;
        let begin = self.number(if self.version == 1 { 4 } else { 8 })?;
        let declared = attributes.iter().find(|attribute| {
            let fits = attribute.dtype == dtype && attribute.bytes.len() == dtype.size();
            attribute.name == "_FillValue" && fits
        });
        // Characters are filled with zeros.
        let default = netcdf_default_fill(&dtype).unwrap_or_else(|| vec![0; dtype.size()]);
        let fill = declared.map_or(default, |attribute| attribute.bytes.clone());
        let attributes = attributes.into_iter().map(CdfAttribute::member).collect();
        Ok(CdfVariable { name, dimensions, attributes, dtype, fill, begin })
    }
}
