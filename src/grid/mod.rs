//! Run-length axes, selections, and their intersection. Pure arithmetic.

mod axis;
mod cut;
mod notation;
mod parts;
mod pick;
mod place;
mod take;
#[cfg(test)]
pub mod tests;
mod window;

pub use axis::Axis;
pub use cut::{Cost, Cuts};
pub use notation::{Selector, find_axis, split_terms};
pub use parts::{count, lengths, parts, tiled_parts};
pub use pick::{Pick, Selection};
pub use place::{Place, Places};
pub use take::{Take, Takes};
pub use window::{Along, Window};

/// One number per axis.
pub type Coords = smallvec::SmallVec<[u64; 4]>;

/// The most axes that an array may have.
pub const MAX_RANK: usize = 32;

/// The longest axis or chunk edge. Sums of two fit in an `i64`.
pub const MAX_EXTENT: u64 = 1 << 61;

/// The product of `lengths`, saturating.
pub fn volume(lengths: impl IntoIterator<Item = u64>) -> u64 {
    lengths.into_iter().fold(1, u64::saturating_mul)
}
