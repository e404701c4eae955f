//! Pieces cut into packed batches of bounded size, for loops that want plain slices.

use crate::array::{Piece, Swap, View};
use crate::grid::{Axis, Coords, Take, Takes, volume};

pub fn lengths(takes: &[Take]) -> Coords {
    takes.iter().map(Take::len).collect()
}

pub fn count(takes: &[Take]) -> u64 {
    volume(takes.iter().map(Take::len))
}

/// Halves `takes` until no part has over `most` elements. `cut` says on which axis, and where.
fn halved(
    takes: &[Take],
    most: u64,
    cut: impl Fn(&[Take]) -> Option<(usize, u64)>,
) -> impl Iterator<Item = Takes> {
    let mut pending: Vec<Takes> = vec![takes.into()];
    std::iter::from_fn(move || {
        let mut takes = pending.pop()?;
        while count(&takes) > most
            && let Some((axis, at)) = cut(&takes)
        {
            let mut later = takes.clone();
            later[axis] = takes[axis].part(at..takes[axis].len(), 0);
            takes[axis] = takes[axis].part(0..at, 0);
            pending.push(later);
        }
        Some(takes)
    })
}

fn middle(takes: &[Take]) -> Option<(usize, u64)> {
    let axis = takes.iter().position(|take| take.len() > 1)?;
    Some((axis, takes[axis].len() / 2))
}

/// Parts of up to `most` elements, cut across the leading axes first.
pub fn parts(takes: &[Take], most: u64) -> impl Iterator<Item = Takes> {
    halved(takes, most, middle)
}

/// Parts of up to `most` elements, cut between tiles wherever that is enough.
pub fn tiled_parts(takes: &[Take], tiles: &[Axis], most: u64) -> impl Iterator<Item = Takes> {
    halved(takes, most, move |takes| {
        let between_tiles =
            takes.iter().zip(tiles).enumerate().find_map(|(axis, (take, tiles))| {
                let tile = tiles.locate(take.source(take.len() / 2));
                let bounds =
                    [tile.start, tile.start + tile.edge].map(|bound| take.count_below(bound));
                bounds.into_iter().find(|&at| 0 < at && at < take.len()).map(|at| (axis, at))
            });
        between_tiles.or_else(|| middle(takes))
    })
}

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
