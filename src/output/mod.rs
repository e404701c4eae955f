//! Slabs to bytes, in each output format.

mod column;
pub mod element;
mod json;
pub mod npy;

use std::ops::Range;
use std::sync::Arc;

pub use column::{Column, Labels};
use serde::Deserialize;

use crate::array::{DataType, Slab};
use crate::error::{Result, ensure};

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
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Raw => "application/octet-stream",
            Self::Npy => "application/x-npy",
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
    pub fn new(format: Format, header: &Header) -> Result<Self> {
        let binary = |head: Vec<u8>| Self { head, encoder: None, tail: Vec::new() };
        let dtype = &header.dtype;
        if matches!(format, Format::Raw | Format::Npy) {
            ensure!(
                !dtype.is_varlen(),
                NotAcceptable,
                "the type {dtype} has no fixed size; use format=json"
            );
        }
        match format {
            Format::Raw => Ok(binary(Vec::new())),
            Format::Npy => npy::header(dtype, &header.shape).map(binary),
            Format::Json => json::framing(header),
        }
    }
}
