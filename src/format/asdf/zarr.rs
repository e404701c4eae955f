//! asdf-zarr: a Zarr v2 array with a block for each chunk, and a block that lists those.

use std::sync::Arc;

use super::yaml::Item;
use super::{FORMAT, File, members, windows};
use crate::array::{Attributes, numbers};
use crate::codec::Step;
use crate::error::{Result, bail, ensure, error};
use crate::format::zarr::{grid, v2};
use crate::format::{Content, Description, json};
use crate::grid::{Axis, volume};
use crate::store::Want;

const ABSENT: i32 = -1;

pub async fn describe(file: &File, item: &Item) -> Result<Description> {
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
    let store = windows::over(&file.blocks, move |key: &str| {
        let position = key.split('.').zip(&counts).try_fold(0, |position, (index, count)| {
            Some(position * count + index.parse::<u64>().ok()?)
        });
        match position.and_then(|position| map.get(position as usize)) {
            Some(&ABSENT) => Ok(None),
            Some(&number) if number >= 0 => {
                blocks.get(number.into()).map(|block| Some(block.start..block.data().end))
            }
            _ => bail!(Damaged, "{}: the chunk map has no block for chunk {key}", blocks.name()),
        }
    });
    let attributes = json::optional(&members, ".zattrs")?.unwrap_or_default();
    let mut description = v2::array(&store, "", &document, attributes)?;
    if let Content::Array { chunked, .. } = &mut description.content {
        let chunked =
            Arc::get_mut(chunked).ok_or_else(|| error!(Internal, "an array is shared"))?;
        chunked.encoding.steps.insert(0, Step::AsdfBlock);
    }
    Ok(Description { format: FORMAT, ..description })
}

/// The block number of each of `count` chunks, in C order.
async fn chunk_map(file: &File, number: i64, count: u64) -> Result<Vec<i32>> {
    let block = file.blocks.get(number)?;
    let (len, data) = (block.header.decoded_len(), block.data());
    ensure!(
        count.checked_mul(4) == Some(len),
        Damaged,
        "the chunk map has {len} bytes for {count} chunks"
    );
    file.hold(len.max(block.header.used))?;
    let store = windows::over(&file.blocks, move |_: &str| Ok(Some(data.clone())));
    let blob = store.open("", Want::All(u64::MAX)).await?;
    let blob = blob.ok_or_else(|| error!(Internal, "a block is absent"))?;
    Ok(numbers(&block.header.decode(blob.read(0..blob.len()).await?)?).collect())
}
