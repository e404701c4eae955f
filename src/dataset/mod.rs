//! What stored arrays mean: their axes, coordinates, units, masks, packing and pyramids.
//!
//! Every convention is read here and nowhere else, so that slices, views and `/v1/nodes` agree.

mod anndata;
mod cell_ranger;
pub mod cf;
mod companion;
mod coordinate;
mod decode;
mod dimension;
mod fill;
mod listing;
mod n5;
pub mod ome;
mod paired;
pub mod pyramid;
mod summary;
pub mod time;
mod variable;
pub mod wcs;

use std::sync::Arc;

pub use companion::Companion;
pub use coordinate::{Coordinate, Dates, LabelKeys};
pub use decode::{Decoding, is_blank, is_short_decimal};
pub use dimension::{Dimension, ImageAxis, Implied, Role};
pub use listing::Match;
pub use summary::Summary;
pub use variable::{Variable, is_variable};

use crate::catalog::{Node, Snapshot};
use crate::error::{Error, Kind, Result};

/// The node at `path`, if there is one.
pub async fn optional(snapshot: &Snapshot, path: &str) -> Result<Option<Arc<Node>>> {
    match snapshot.node(path).await {
        Err(error) if error.kind() == Kind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// The groups that hold the node at `path`, from its parent up to the source.
fn groups_above(path: &str) -> impl Iterator<Item = &str> {
    path.trim_end_matches('/').rmatch_indices('/').map(|(end, _)| &path[..end])
}

/// Whether asking again would fail in the same way. Any other failure must not shape an answer.
pub fn is_lasting(error: &Error) -> bool {
    use Kind::*;
    matches!(error.kind(), BadRequest | Forbidden | NotFound | TooLarge | Unsupported | Damaged)
}

/// `None` for what cannot be read, where the array itself can do without it.
pub fn unless_unreadable<T>(outcome: Result<Option<T>>) -> Result<Option<T>> {
    outcome.or_else(|error| if is_lasting(&error) { Ok(None) } else { Err(error) })
}

/// Whether an attribute describes how Zarr v2 stored the node, which no answer keeps.
pub fn is_bookkeeping(name: &str) -> bool {
    name == "_ARRAY_DIMENSIONS" || name.to_ascii_lowercase().starts_with("_nczarr")
}
