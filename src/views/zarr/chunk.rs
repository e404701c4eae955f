//! One chunk of the view, as it is stored, or else read through the engine and padded to full shape.

use std::sync::Arc;

use bytes::Bytes;

use super::compression::Compression;
use super::grid::chunk_shape;
use crate::array::{Slab, varlen};
use crate::dataset::pyramid::readable;
use crate::error::{Result, error};
use crate::format::Chunked;
use crate::grid::{Selection, Take, Takes, volume};
use crate::memory::Buffer;
use crate::output::Paid;
use crate::read::{Plan, Reading, SharedValues};
use crate::views::served::Served;

pub struct ViewChunk {
    values: SharedValues,
    /// The part that lies inside the array.
    inside: Selection,
    shape: Vec<u64>,
    /// Set if stored chunks pass through.
    stored: Option<(Compression, Arc<Chunked>)>,
}

impl ViewChunk {
    /// `None` unless the array's grid has this cell.
    pub fn new(array: &Served, cell: &[u64]) -> Option<Self> {
        let (shape, extents) = (chunk_shape(array), &array.values.info().shape);
        let span = |axis: usize| {
            let start =
                cell[axis].checked_mul(shape[axis]).filter(|&start| start < extents[axis])?;
            Some(start..extents[axis].min(start + shape[axis]))
        };
        let axes = (cell.len() == shape.len()).then_some(0..shape.len())?;
        let inside = Selection::of(axes.map(span).collect::<Option<Vec<_>>>()?);
        let stored = Compression::of(array, &shape);
        Some(Self { values: array.values.clone(), inside, shape, stored })
    }

    fn count(&self) -> u64 {
        volume(self.shape.iter().copied())
    }

    /// The length of what is sent, if it is known without reading.
    pub fn length(&self) -> Option<u64> {
        self.plain_length().filter(|_| self.stored.is_none())
    }

    fn plain_length(&self) -> Option<u64> {
        let dtype = &self.values.info().dtype;
        (!dtype.is_varlen()).then(|| self.count() * dtype.size() as u64)
    }

    pub async fn read(self, reading: &Reading) -> Result<Bytes> {
        let work = Plan::new(reading, self.values.clone(), &self.inside).checked_work()?;
        let (engine, reading, weight) =
            (&reading.engine, reading.admit(work)?, self.count() * self.values.element_weight());
        let mut permit = engine.budget.slabs.reserve(weight, weight).await?;
        let encoded = async move {
            if let Some(bytes) = self.as_stored(&reading).await? {
                permit.shrink(bytes.len() as u64);
                return Ok(Paid::bytes(bytes, permit));
            }
            let whole: Takes = self.shape.iter().map(|&edge| Take::span(0..edge, 0)).collect();
            let slab = reading.padded_slab(&self.values, &self.inside.takes(), &whole).await?;
            let mut bytes = match &self.stored {
                Some((compression, _)) => compression.apply(&slab.values)?.into(),
                None if self.plain_length().is_some() => slab.values,
                None => with_lengths(&slab)?,
            };
            bytes.charge([permit]);
            Ok(bytes.freeze())
        };
        engine.run(encoded).await
    }

    /// The stored bytes, if they can pass. Damage is left for the engine to name.
    async fn as_stored(&self, reading: &Reading) -> Result<Option<Bytes>> {
        let Some(((compression, array), len)) = self.stored.as_ref().zip(self.plain_length())
        else {
            return Ok(None);
        };
        let corner: Vec<_> = self.inside.picks.iter().map(|pick| pick.get(0)).collect();
        let stored = readable(reading.stored_chunk(array, &corner, len + len / 8).await)?;
        Ok(stored.flatten().filter(|bytes| compression.passes(bytes, len)))
    }
}

/// `vlen-utf8` and `vlen-bytes`: a count, then each item behind its length.
fn with_lengths(slab: &Slab) -> Result<Buffer> {
    let number = |number: usize| {
        let number = u32::try_from(number).map(u32::to_le_bytes);
        number.map_err(|_| error!(TooLarge, "a string is over Zarr's limit of 4 GiB"))
    };
    let slots = slab.values.chunks_exact(varlen::SLOT);
    let mut bytes = Vec::with_capacity(4 + 4 * slots.len() + slab.heap.len());
    bytes.extend(number(slots.len())?);
    for item in slots.map(|slot| varlen::resolve(slot, &slab.heap)) {
        bytes.extend(number(item.len())?);
        bytes.extend_from_slice(item);
    }
    Ok(bytes.into())
}
