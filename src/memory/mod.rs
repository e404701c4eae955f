//! Reusable buffers, and the budget that pays for them.

mod budget;
mod buffer;

pub use budget::{Budget, Permit, Pool};
pub use buffer::Buffer;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
