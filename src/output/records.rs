//! Several arrays of one shape as one array of records, which a table writes as its columns.

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};

use super::Slabs;
use crate::array::{DataType, Slab, varlen};
use crate::error::{Result, error};
use crate::memory::Buffer;

/// The most bytes of records that are put together at a time.
const BATCH_BYTES: usize = 1 << 20;

struct RecordField {
    slabs: Slabs,
    dtype: DataType,
    current: Slab,
    /// How many bytes of `current` have been used.
    used: usize,
}

impl RecordField {
    /// How many elements are at hand, which is none only at the end.
    async fn ready(&mut self) -> Result<usize> {
        while self.used == self.current.values.len() {
            (self.current, self.used) = (Slab::default(), 0);
            let Some(slab) = self.slabs.try_next().await? else { return Ok(0) };
            self.current = slab;
        }
        Ok((self.current.values.len() - self.used) / self.dtype.size())
    }
}

pub fn records(arrays: impl IntoIterator<Item = (DataType, Slabs)>) -> Slabs {
    let field = |(dtype, slabs)| RecordField { slabs, dtype, current: Slab::default(), used: 0 };
    let next = async |mut fields: Vec<RecordField>| {
        let ready = try_join_all(fields.iter_mut().map(RecordField::ready)).await?;
        let size: usize = fields.iter().map(|field| field.dtype.size()).sum();
        let count = match (ready.iter().min(), ready.iter().max()) {
            (_, Some(0) | None) => return Ok(None),
            (Some(0) | None, _) => return Err(error!(Internal, "an array of a table ended early")),
            (Some(&count), _) => count.min((BATCH_BYTES / size).max(1)),
        };
        let (mut values, mut heap, mut offset) = (Buffer::new(count * size), Vec::new(), 0);
        for RecordField { dtype, current, used, .. } in &mut fields {
            let (item, is_text) = (dtype.size(), dtype.is_varlen());
            let elements = current.values[*used..].chunks_exact(item);
            for (record, element) in values.chunks_exact_mut(size).zip(elements) {
                let place = &mut record[offset..offset + item];
                if is_text {
                    let text = varlen::resolve(element, &current.heap);
                    place.copy_from_slice(&varlen::slot(heap.len(), text.len()));
                    heap.extend_from_slice(text);
                } else {
                    place.copy_from_slice(element);
                }
            }
            (*used, offset) = (*used + count * item, offset + item);
        }
        Ok(Some((Slab { values, heap }, fields)))
    };
    stream::try_unfold(arrays.into_iter().map(field).collect(), next).boxed()
}
