//! The binary, tested as users meet it: over HTTP on loopback, and on the command line.

mod corpus;
mod sparse;
mod support;
