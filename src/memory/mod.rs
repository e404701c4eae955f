//! Reusable buffers, and the budget that pays for them.

mod budget;
mod buffer;
mod pool;
#[cfg(test)]
mod tests;

pub use budget::Budget;
pub use buffer::Buffer;
pub use pool::{Permit, Pool, overloaded};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
