//! The binary, tested as users meet it: over HTTP on loopback, and on the command line.

mod access;
mod asdf;
mod asdf_large;
mod check;
mod clouds;
mod codecs;
mod commands;
mod config;
mod connections;
mod corpus;
mod decode;
mod faults;
mod freshness;
mod icechunk;
mod kerchunk;
mod limits;
mod links;
mod n5;
mod operations;
mod reduce;
mod slices;
mod sparse;
mod support;
mod viewer;
mod zarr;
