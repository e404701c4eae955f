//! Reads any slice of a chunked array: NetCDF, HDF5, Zarr, TIFF, FITS and more, or a folder of them.
//!
//! The `hyperslab` command serves slices over HTTP. A [`Reader`] takes the same requests:
//!
//! ```
//! use hyperslab::{Reader, Reduction, Request};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), hyperslab::Error> {
//! let climate = Reader::open("samples/data/climate.zarr", None)?;
//! let request = Request {
//!     at: vec!["time=2020-07".into()],
//!     reduce: Some(Reduction::Max),
//!     axis: Some("time".into()),
//!     ..Request::default()
//! };
//! let slice = climate.read("temperature", &request).await?;
//! assert_eq!((&slice.shape[..], &slice.dtype[..]), (&[90, 180][..], "float32"));
//! assert_eq!(slice.into_bytes().await?.len(), 90 * 180 * 4);
//! # Ok(())
//! # }
//! ```

mod array;
mod catalog;
mod check;
#[doc(hidden)]
pub mod cli;
mod codec;
mod collection;
mod config;
mod dataset;
mod disk;
mod error;
mod format;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod grid;
mod http;
mod memory;
mod output;
mod query;
mod read;
mod reader;
mod service;
mod sparse;
mod store;
mod views;

pub use error::{Error, Kind};
pub use output::{FirstRow, Format, Level, Scale};
pub use query::{Points, Reduction, Request};
pub use reader::{Reader, Slice};
