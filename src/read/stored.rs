//! One chunk's bytes as they are stored, for a client that decodes them itself.
//!
//! Nothing is cached or verified here, so it suits local stores only. The object's version is
//! recorded as in any other read.

use bytes::Bytes;

use super::Reading;
use super::used::role;
use crate::error::Result;
use crate::format::Chunked;
use crate::grid::{Axis, Place, Places, Take};
use crate::store::Want;

impl Reading {
    /// The bytes of the chunk, or of the subchunk of a shard, that begins at `corner`.
    ///
    /// `None` if there is no such chunk, or it has an encoding of its own or over `most` bytes.
    pub async fn stored_chunk(
        &self,
        array: &Chunked,
        corner: &[u64],
        most: u64,
    ) -> Result<Option<Bytes>> {
        let point: Vec<_> = corner.iter().map(|&index| Take::span(index..index + 1, 0)).collect();
        let holding = |axes: &[Axis], takes: &[Take]| Places::new(axes, takes).next();
        let begins = |place: &Place| place.takes().iter().all(|take| take.source(0) == 0);
        let Some(place) = holding(&array.grid, &point) else { return Ok(None) };
        let address = array.locator.locate(&[place.cell()]).await?.pop();
        let Some(address) = address.filter(|own| own.encoding.is_none()) else { return Ok(None) };
        let (Some(blob), versions) = address.extent.open(Want::Nothing).await? else {
            return Ok(None);
        };
        let range = match &array.shards[..] {
            [] => begins(&place).then(|| 0..blob.len()),
            [level] if level.wrapping.is_empty() => {
                let axes = level.axes(&place)?;
                self.engine.budget.check_fits("a shard index", level.index_len(&axes))?;
                let index = blob.read(level.index_range(&axes, blob.len())?).await?;
                let index = level.decode_index(&axes, &index, blob.len())?;
                let inner = holding(&axes, &place.takes()).filter(begins);
                inner.map(|inner| index.get(&inner)).transpose()?.flatten()
            }
            _ => None,
        };
        let Some(range) = range.filter(|range| range.end - range.start <= most) else {
            return Ok(None);
        };
        let bytes = blob.read(range).await?;
        blob.confirm()?;
        self.uses(&versions, role(&place));
        Ok(Some(bytes))
    }
}
