//! Binary tables, as records of the values that their columns stand for.
//!
//! Attributes cannot say how one field of a record is scaled, so that is done in decoding.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::FORMAT;
use super::header::FitsHeader;
use super::image::{Scaling, header_only};
use crate::array::{ArrayInfo, DataType, Field, Number, Swap, with_number};
use crate::codec::{Codec, Encoding, Order, Step};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::contiguous::Contiguous;
use crate::format::kit::File;
use crate::format::{Content, Description};
use crate::grid::{MAX_RANK, volume};
use crate::memory::KIB;

const MOST_COLUMNS: u64 = 999;
const CHUNK: u64 = 256 * KIB;

/// A column, as its `TFORM` gives it.
pub struct FitsColumn {
    /// From 1.
    number: u64,
    pub name: String,
    /// The letter of its type.
    pub code: char,
    /// For a column that points into the heap, the letter of the type that lies there.
    pub target: Option<char>,
    pub repeat: u64,
    /// Its place in a row.
    pub bytes: Range<usize>,
}

/// The type that a letter stands for, if that is a number.
pub fn numeric(code: char) -> Option<DataType> {
    Some(match code {
        'B' => DataType::UInt8,
        'I' => DataType::Int16,
        'J' => DataType::Int32,
        'K' => DataType::Int64,
        'E' => DataType::Float32,
        'D' => DataType::Float64,
        'C' => DataType::Complex64,
        'M' => DataType::Complex128,
        _ => return None,
    })
}

/// A big-endian number as a float.
pub fn read_number(dtype: &DataType, bytes: &[u8]) -> f64 {
    let mut swapped = [0; 8];
    swapped.iter_mut().zip(bytes[..dtype.size()].iter().rev()).for_each(|(to, &from)| *to = from);
    with_number!(dtype, T => T::read(&swapped[..size_of::<T>()]).to_f64(), else f64::NAN)
}

/// The columns, all of which lie within a row.
pub fn columns(header: &FitsHeader) -> Result<Vec<FitsColumn>> {
    let (count, row) = (header.count("TFIELDS")?, header.count("NAXIS1")?);
    ensure!(count <= MOST_COLUMNS, Damaged, "TFIELDS is {count}");
    let is_table = header.integer("NAXIS") == Some(2) && header.integer("BITPIX") == Some(8);
    ensure!(is_table, Damaged, "a table must have NAXIS = 2 and BITPIX = 8");
    let mut at = 0u64;
    let column = |number| {
        let form = header.text(&format!("TFORM{number}")).unwrap_or_default().trim();
        let invalid = || error!(Damaged, "TFORM{number} is '{}'", excerpt(form));
        let letters = form.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let repeat: u64 = match &form[..form.len() - letters.len()] {
            "" => 1,
            digits => digits.parse().map_err(|_| invalid())?,
        };
        let mut letters = letters.chars().map(|letter| letter.to_ascii_uppercase());
        let code = letters.next().ok_or_else(invalid)?;
        let width = match code {
            'X' => repeat.div_ceil(8),
            'L' | 'A' => repeat,
            'P' => repeat.saturating_mul(8),
            'Q' => repeat.saturating_mul(16),
            _ => repeat.saturating_mul(numeric(code).ok_or_else(invalid)?.size() as u64),
        };
        let start = at;
        at = at.saturating_add(width);
        let name = header.text(&format!("TTYPE{number}")).unwrap_or_default().trim().into();
        let target = letters.next().filter(|_| matches!(code, 'P' | 'Q'));
        Ok(FitsColumn { number, name, code, target, repeat, bytes: start as usize..at as usize })
    };
    let columns = (1..=count).map(column).collect::<Result<_>>()?;
    ensure!(at <= row, Damaged, "the columns take {at} bytes of a row of {row}");
    Ok(columns)
}

#[derive(Debug)]
enum ColumnConversion {
    Swap(Swap),
    Logical,
    Bits,
    /// Strings of this length end at a NUL, and their trailing spaces mean nothing.
    Text(usize),
    /// To `float64`, with the stored value that means NaN.
    Scaled(DataType, Scaling, Option<f64>),
}

impl ColumnConversion {
    fn apply(&self, from: &[u8], to: &mut [u8]) {
        match self {
            Self::Swap(swap) => {
                to.copy_from_slice(&from[..to.len()]);
                swap.apply(to);
            }
            Self::Logical => {
                to.iter_mut().zip(from).for_each(|(to, &from)| *to = (from == b'T').into());
            }
            Self::Bits => {
                to.iter_mut().enumerate().for_each(|(n, to)| *to = from[n / 8] >> (7 - n % 8) & 1);
            }
            Self::Text(len) => {
                for (from, to) in from.chunks_exact(*len).zip(to.chunks_exact_mut(*len)) {
                    let text = from.split(|&byte| byte == 0).next().unwrap_or_default();
                    let text = text.trim_ascii_end();
                    to[..text.len()].copy_from_slice(text);
                    to[text.len()..].fill(0);
                }
            }
            Self::Scaled(stored, Scaling { scale, zero }, null) => {
                for (from, to) in from.chunks_exact(stored.size()).zip(to.chunks_exact_mut(8)) {
                    let value =
                        Some(read_number(stored, from)).filter(|value| Some(*value) != *null);
                    value.map_or(f64::NAN, |value| value * scale + zero).write(to);
                }
            }
        }
    }
}

impl FitsColumn {
    /// The shape that `TDIM` gives, in C order, unless it is absent or does not fit.
    fn dimensions(&self, header: &FitsHeader) -> Option<Vec<u64>> {
        let text = header.text(&format!("TDIM{}", self.number))?.trim();
        let lengths = text.strip_prefix('(')?.strip_suffix(')')?.rsplit(',');
        let shape: Vec<u64> = lengths.map(|len| len.trim().parse().ok()).collect::<Option<_>>()?;
        let fits = (1..=self.repeat).contains(&volume(shape.iter().copied()));
        (fits && shape.len() <= MAX_RANK).then_some(shape)
    }

    fn field(&self, header: &FitsHeader, name: String) -> Result<(Field, ColumnConversion)> {
        let keyword = |stem: &str| format!("{stem}{}", self.number);
        let plain = || if self.repeat > 1 || self.code == 'A' { vec![self.repeat] } else { vec![] };
        let mut shape = self.dimensions(header).unwrap_or_else(plain);
        let (dtype, conversion) = match (self.code, numeric(self.code)) {
            ('L', _) => (DataType::Bool, ColumnConversion::Logical),
            ('X', _) => (DataType::Bool, ColumnConversion::Bits),
            ('A', _) => {
                let len = u32::try_from(shape.pop().unwrap_or(1)).unwrap_or(u32::MAX);
                (DataType::PaddedBytes(len), ColumnConversion::Text(len as usize))
            }
            (_, None) => {
                bail!(Unsupported, "the column '{}' has variable length", excerpt(&self.name))
            }
            (_, Some(stored)) => {
                let scaling = Scaling::of(header, &keyword("TSCAL"), &keyword("TZERO"))?;
                match scaling.other_sign(&stored) {
                    Some(dtype) => (dtype, ColumnConversion::Swap(Swap::Offset(stored.size()))),
                    None if scaling.is_identity() => {
                        (stored.clone(), ColumnConversion::Swap(Swap::of(&stored, true)))
                    }
                    None if stored.is_real() => {
                        let null = header.integer(&keyword("TNULL")).filter(|_| !stored.is_float());
                        let null = null.map(|null| null as f64);
                        (DataType::Float64, ColumnConversion::Scaled(stored, scaling, null))
                    }
                    None => bail!(Unsupported, "scaled complex columns are not supported"),
                }
            }
        };
        Ok((Field { name, dtype, shape }, conversion))
    }
}

/// Turns stored rows into records.
#[derive(Debug)]
struct RowDecoder {
    stored: usize,
    record: usize,
    /// Each field's place in a row, and its size in a record.
    fields: Vec<(Range<usize>, usize, ColumnConversion)>,
}

impl Codec for RowDecoder {
    fn bound(&self, decoded: u64) -> u64 {
        (decoded / self.record as u64).saturating_mul(self.stored as u64)
    }

    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let mut len = 0;
        let pairs = input.chunks_exact(self.stored).zip(out.chunks_exact_mut(self.record));
        for (row, mut record) in pairs {
            for (bytes, size, conversion) in &self.fields {
                let field;
                (field, record) = record.split_at_mut(*size);
                conversion.apply(&row[bytes.clone()], field);
            }
            len += self.record;
        }
        Ok(len)
    }
}

pub fn describe(file: &File, header: FitsHeader) -> Result<Description> {
    let (mut fields, mut conversions, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for column in columns(&header)?.iter().filter(|column| column.repeat > 0) {
        let mut name = column.name.clone();
        while name.is_empty() || !names.insert(name.clone()) {
            name += &format!("{}{}", if name.is_empty() { "col" } else { "_" }, column.number);
        }
        let (field, conversion) = column.field(&header, name)?;
        conversions.push((column.bytes.clone(), field.size(), conversion));
        fields.push(field);
    }
    if fields.is_empty() {
        return Ok(header_only(header));
    }
    let (stored, count) = (header.count("NAXIS1")?, header.count("NAXIS2")?);
    let dtype = DataType::Record(fields.into());
    let info = ArrayInfo::new(vec![count], dtype.clone())?;
    let rows = RowDecoder { stored: stored as usize, record: dtype.size(), fields: conversions };
    let per_chunk = CHUNK / stored.max(rows.record as u64);
    let steps = vec![Step::Other(Arc::new(rows))];
    let encoding = Encoding { dtype, steps, order: Order::c(1), swap: Swap::None };
    let data = Contiguous::new(file, header.end, stored.saturating_mul(count))?;
    let chunked = Arc::new(data.in_rows(per_chunk, info, encoding)?);
    let content = Content::Array { chunked, mask: None };
    Ok(Description { format: FORMAT, attributes: header.cards, content })
}
