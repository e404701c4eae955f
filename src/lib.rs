//! Serves any slice of a chunked array over HTTP. `docs/architecture.md` is the map.

mod array;
mod catalog;
mod check;
pub mod cli;
mod codec;
mod config;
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
mod service;
mod sparse;
mod store;
