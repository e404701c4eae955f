//! Slabs to bytes, in each output format.

mod arrow;
pub mod colormap;
mod column;
mod csv;
pub mod element;
mod entries;
mod json;
pub mod npy;
pub mod npz;
mod png;
pub mod sparse;
mod table;

use std::ops::Range;
use std::sync::Arc;

pub use column::{Column, Labels};
pub use entries::Entries;
use serde::Deserialize;

pub use table::{UniqueNames, item_names};

pub use self::png::{Picture, Style};

use crate::array::{DataType, Slab};
use crate::error::{Result, ensure};
use crate::memory::KIB;

/// One task encodes about this much.
pub const BLOCK_BYTES: u64 = 256 * KIB;

/// How values are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Nested lists, lossless.
    Json,
    /// Little-endian, in C order.
    Raw,
    /// The same bytes behind a NumPy header.
    Npy,
    /// A table with a column for each axis, then the value.
    Csv,
    /// The same table as an Arrow IPC stream.
    Arrow,
    /// A picture of a 2-D or RGB(A) result.
    Png,
    /// Sparse entries for `scipy.sparse.load_npz`.
    Npz,
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Raw => "application/octet-stream",
            Self::Npy => "application/x-npy",
            Self::Csv => "text/csv; charset=utf-8",
            Self::Arrow => "application/vnd.apache.arrow.stream",
            Self::Png => "image/png",
            Self::Npz => "application/x-npz",
        }
    }
}

/// How values are spread over a colour map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    Linear,
    Log,
}

/// What a result is.
#[derive(Clone, Debug)]
pub struct Header {
    pub shape: Vec<u64>,
    pub dtype: DataType,
    pub dims: Vec<Option<String>>,
    /// Whether NaN and empty text stand for the missing entries of a column.
    pub is_nullable: bool,
}

/// Writes any run of elements given only where it lies, so that runs are written in parallel.
pub trait Encoder: Send + Sync {
    /// Appends the `elements` of `slab`, the first of which is at `position` of the whole result.
    fn encode(
        &self,
        slab: &Slab,
        elements: Range<usize>,
        position: u64,
        out: &mut Vec<u8>,
    ) -> Result<()>;

    /// About how many bytes one element becomes.
    fn element_bytes(&self) -> u64;
}

/// An answer is `head`, the elements, and `tail`.
pub struct Framing {
    pub head: Vec<u8>,
    /// With none, slabs go out as they are.
    pub encoder: Option<Arc<dyn Encoder>>,
    pub tail: Vec<u8>,
}

impl Framing {
    /// `raw` or `npy`.
    pub fn binary(format: Format, Header { shape, dtype, .. }: &Header) -> Result<Self> {
        ensure!(
            !dtype.is_varlen(),
            NotAcceptable,
            "the type {dtype} has no fixed size; use format=json"
        );
        let head = if format == Format::Npy { npy::header(dtype, shape)? } else { Vec::new() };
        Ok(Self { head, encoder: None, tail: Vec::new() })
    }

    /// `csv` or `arrow`; otherwise JSON, which has `coords` if there are `columns`.
    pub fn labelled(format: Format, header: &Header, columns: Option<&[Column]>) -> Result<Self> {
        match (format, columns) {
            (Format::Csv | Format::Arrow, Some(columns)) => table::framing(format, header, columns),
            _ => json::framing(header, columns),
        }
    }
}
