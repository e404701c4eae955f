//! Which cells of a grid are stored, by listing, so that the absent ones cost nothing.

use futures::{StreamExt, TryStreamExt};

use crate::error::Result;
use crate::format::{Chunked, Keyed};
use crate::grid::Axis;
use crate::store::{Keys, join};

/// The first index of every cell that has a key, or `None` if the store cannot tell.
pub async fn cells(array: &Chunked) -> Result<Option<Vec<Vec<u64>>>> {
    let Some(Keyed { store, keys: Keys::Joined { prefix, reversed, .. } }) = array.locator.keyed()
    else {
        return Ok(None);
    };
    let (top, start) = prefix.rsplit_once('/').unwrap_or(("", prefix));
    let mut folders = vec![(top.to_owned(), Vec::new())];
    let mut cells = Vec::new();
    while !folders.is_empty() {
        let list = |(folder, numbers): (String, Vec<u64>)| async move {
            Result::<_>::Ok((store.list(&folder).await?, folder, numbers))
        };
        let mut level = futures::stream::iter(std::mem::take(&mut folders)).map(list).buffered(64);
        while let Some((entries, folder, above)) = level.try_next().await? {
            let Some(entries) = entries else { return Ok(None) };
            for entry in entries {
                // Either separator is taken. The engine then opens the cell by its proper key.
                let name = entry.name.strip_prefix(start).unwrap_or(&entry.name);
                let own = name.split('.').map(|part| part.parse().ok());
                let numbers: Option<Vec<u64>> =
                    above.iter().copied().map(Some).chain(own).collect();
                match numbers {
                    Some(mut cell) if cell.len() == array.grid.len() => {
                        if *reversed {
                            cell.reverse();
                        }
                        cells
                            .extend(array.grid.iter().zip(cell).map(origin).collect::<Option<_>>());
                    }
                    Some(numbers) if entry.is_folder && numbers.len() < array.grid.len() => {
                        folders.push((join(&folder, &entry.name), numbers));
                    }
                    _ => {}
                }
            }
        }
    }
    cells.sort_unstable();
    cells.dedup();
    Ok(Some(cells))
}

/// Where a chunk begins, unless a resize has left it outside the array.
fn origin((axis, chunk): (&Axis, u64)) -> Option<u64> {
    let (mut low, mut high) = (0, axis.extent());
    while low < high {
        let span = axis.locate(low.midpoint(high));
        match span.chunk.cmp(&chunk) {
            std::cmp::Ordering::Equal => return Some(span.start),
            std::cmp::Ordering::Less => low = span.start + span.edge,
            std::cmp::Ordering::Greater => high = span.start,
        }
    }
    None
}
