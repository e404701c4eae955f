//! Takes cut into parts of bounded size.

use super::{Axis, Coords, Take, Takes, volume};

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
