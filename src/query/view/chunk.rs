//! One chunk of the view, read through the engine and padded to its full shape.

use bytes::Bytes;

use super::grid::chunk_shape;
use crate::array::{Slab, varlen};
use crate::catalog::Node;
use crate::error::{Result, error};
use crate::grid::{Selection, Take, Takes, volume};
use crate::memory::Buffer;
use crate::read::{Plan, Reading, SharedValues};

pub struct Chunk {
    values: SharedValues,
    /// The part that lies inside the array.
    inside: Selection,
    shape: Vec<u64>,
}

impl Chunk {
    /// `None` unless `node` is an array whose grid has this cell.
    pub fn new(node: &Node, cell: &[u64]) -> Option<Self> {
        let array = node.array.as_ref()?;
        let (shape, extents) = (chunk_shape(node, array), &array.values.info().shape);
        let span = |axis: usize| {
            let start =
                cell[axis].checked_mul(shape[axis]).filter(|&start| start < extents[axis])?;
            Some(start..extents[axis].min(start + shape[axis]))
        };
        let axes = (cell.len() == shape.len()).then_some(0..shape.len())?;
        let inside = Selection::of(axes.map(span).collect::<Option<Vec<_>>>()?);
        Some(Self { values: array.values.clone(), inside, shape })
    }

    fn count(&self) -> u64 {
        volume(self.shape.iter().copied())
    }

    pub fn length(&self) -> Option<u64> {
        let dtype = &self.values.info().dtype;
        (!dtype.is_varlen()).then(|| self.count() * dtype.size() as u64)
    }

    pub async fn read(self, reading: &Reading) -> Result<Bytes> {
        let work = Plan::new(reading, self.values.clone(), &self.inside).checked_work()?;
        let (engine, reading, weight) =
            (&reading.engine, reading.admit(work)?, self.count() * self.values.element_weight());
        let permit = engine.budget.slabs.reserve(weight, weight).await?;
        let encoded = async move {
            let whole: Takes = self.shape.iter().map(|&edge| Take::span(0..edge, 0)).collect();
            let slab = reading.padded_slab(&self.values, &self.inside.takes(), &whole).await?;
            let mut bytes =
                if self.length().is_some() { slab.values } else { with_lengths(&slab)? };
            bytes.charge([permit]);
            Ok(bytes.freeze())
        };
        engine.run(encoded).await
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
