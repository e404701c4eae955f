//! The binary, tested as users meet it: over HTTP on loopback, and on the command line.

mod commands;
mod corpus;
mod slices;
mod sparse;
mod support;
mod zarr;
