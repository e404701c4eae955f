//! Slabs to bytes, in each output format.

pub mod archive;
mod arrow;
pub mod colormap;
mod column;
mod csv;
mod encoders;
mod entries;
pub mod json;
mod member;
pub mod netcdf;
pub mod npy;
pub mod npz;
mod payload;
mod png;
mod records;
pub mod sparse;
mod style;
pub mod table;

use std::ops::Range;
use std::sync::Arc;

pub use column::{Column, Labels};
pub use entries::Entries;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use serde::Deserialize;

pub use table::{UniqueNames, item_names};

pub use self::png::Picture;
pub use encoders::{Encoders, Paid};
pub use member::{ArrayContent, OutputArray, Slabs, started};
pub use payload::{Body, Payload};
pub use records::records;
pub use style::{FirstRow, Level, Scale, Style};

use crate::array::{DataType, Slab};
use crate::error::{Result, bail, ensure};
use crate::memory::KIB;
use crate::read::Engine;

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
    /// Several arrays for `numpy.load`, or sparse entries for `scipy.sparse.load_npz`.
    Npz,
    /// A classic NetCDF file, with coordinates and attributes.
    Netcdf,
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
            Self::Netcdf => "application/x-netcdf",
        }
    }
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
        let head = match format {
            Format::Raw => Vec::new(),
            Format::Npy => npy::header(dtype, shape)?,
            Format::Json
            | Format::Csv
            | Format::Arrow
            | Format::Npz
            | Format::Png
            | Format::Netcdf => bail!(Internal, "this format is not the bare elements"),
        };
        Ok(Self { head, encoder: None, tail: Vec::new() })
    }

    /// The length of the body if it is known, and the body, for `bytes` of elements of `item` bytes.
    pub fn body(
        self,
        engine: &Engine,
        slabs: Slabs,
        bytes: u64,
        item: usize,
    ) -> (Option<u64>, Body) {
        let Self { head, encoder, tail } = self;
        let length =
            encoder.is_none().then(|| bytes.saturating_add((head.len() + tail.len()) as u64));
        let elements = match encoder {
            None => slabs.map_ok(|slab| slab.values.freeze()).boxed(),
            Some(encoder) => {
                let expected = (bytes / item as u64).saturating_mul(encoder.element_bytes());
                let encoders = Encoders::streaming(engine.clone(), expected);
                encoders
                    .map_ok(move |it| it.encode(slabs, encoder, item))
                    .try_flatten_stream()
                    .boxed()
            }
        };
        let edge = |bytes: Vec<u8>| stream::iter((!bytes.is_empty()).then(|| Ok(bytes.into())));
        (length, edge(head).chain(elements).chain(edge(tail)).boxed())
    }
}
