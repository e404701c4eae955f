//! Pieces cut into packed batches of bounded size, for loops that want plain slices.

use super::{Piece, Swap, View};
use crate::grid::Take;
pub use crate::grid::{count, lengths, parts, tiled_parts};

/// The same view, with only these takes.
pub fn narrowed<'a>(view: &View<'a>, takes: &'a [Take]) -> Piece<'a> {
    Piece { takes, view: View { bytes: view.bytes, layout: view.layout.clone(), swap: view.swap } }
}

/// Calls `visit` with the elements in C order of the takes, copying them only if it must.
pub fn packed<R>(piece: &Piece, item: usize, visit: impl FnOnce(&[u8]) -> R) -> R {
    let Piece { takes, view } = piece;
    let mut run = item as i64;
    let mut axes = takes.iter().zip(&view.layout.strides).rev();
    let contiguous = axes.all(|(take, &stride)| {
        let follows = take.len() == 1 || (take.step() == Some(1) && stride == run);
        run *= take.len() as i64;
        follows
    });
    if contiguous && *view.swap == Swap::None {
        let hull = view.layout.hull(takes, item);
        visit(&view.bytes[hull.start as usize..hull.end as usize])
    } else {
        visit(&piece.gather(item))
    }
}

/// The one element of a piece that holds it everywhere, as an absent chunk does.
pub fn constant<'a>(piece: &Piece<'a>, item: usize) -> Option<&'a [u8]> {
    let View { bytes, layout, swap } = &piece.view;
    let constant = **swap == Swap::None && layout.strides.iter().all(|&stride| stride == 0);
    constant.then(|| &bytes[layout.offset as usize..][..item])
}
