//! asdf-zarr: a Zarr v2 array with a block for each chunk, and a block that lists those.

use std::sync::Arc;

use super::yaml::Item;
use super::{Document, FORMAT, members};
use crate::array::{Attributes, numbers};
use crate::codec::Step;
use crate::error::{Result, bail, ensure, error};
use crate::format::zarr::{grid, v2};
use crate::format::{Address, Content, Description, json};
use crate::grid::{Axis, volume};

const ABSENT: i32 = -1;

pub async fn describe(file: &Document, item: &Item) -> Result<Description> {
    let members = members(item, &[]);
    ensure!(
        !members.contains_key("store"),
        Unsupported,
        "an asdf-zarr array that lies in another store is not supported; serve that store itself"
    );
    let mut document: Attributes = json::required(&members, ".zarray")?;
    document.insert("dimension_separator".into(), ".".into());
    let lengths = |name| json::required::<Vec<u64>>(&document, name);
    let axes = grid::regular(&lengths("chunks")?, &lengths("shape")?)?;
    let counts: Vec<u64> = axes.iter().map(Axis::chunk_count).collect();
    let number = json::required(&members, "chunk_block_map")?;
    let map = chunk_map(file, number, volume(counts.iter().copied())).await?;

    let blocks = file.blocks.clone();
    let locator = blocks.file.clone().locator(move |file, cell| {
        let position =
            cell.iter().zip(&counts).fold(0, |position, (at, count)| position * count + at);
        match map.get(position as usize) {
            Some(&ABSENT) => Ok(Address::absent()),
            Some(&number) if number >= 0 => {
                blocks.get(number.into()).map(|block| file.address(block.start..block.data().end))
            }
            _ => bail!(Damaged, "{}: the chunk map has no block for chunk {cell:?}", file.name()),
        }
    });
    let attributes = json::optional(&members, ".zattrs")?.unwrap_or_default();
    let mut description = v2::array(&file.blocks.file.probe().store, "", &document, attributes)?;
    if let Content::Array { chunked, mask } = &mut description.content {
        // In ASDF a mask's value is always missing, which a Zarr fill value is not.
        *mask = None;
        let chunked =
            Arc::get_mut(chunked).ok_or_else(|| error!(Internal, "an array is shared"))?;
        chunked.encoding.steps.insert(0, Step::AsdfBlock);
        chunked.locator = locator;
    }
    Ok(Description { format: FORMAT, ..description })
}

/// The block number of each of `count` chunks, in C order.
async fn chunk_map(file: &Document, number: i64, count: u64) -> Result<Vec<i32>> {
    let block = file.blocks.get(number)?;
    let (len, data) = (block.header.decoded_len(), block.data());
    ensure!(
        count.checked_mul(4) == Some(len),
        Damaged,
        "the chunk map has {len} bytes for {count} chunks"
    );
    file.hold(len.max(block.header.used))?;
    let stored = file.blocks.file.read_once(data).await?;
    Ok(numbers(&block.header.decode(stored)?).collect())
}
