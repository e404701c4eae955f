//! Blocks too large to hold, decoded from their start through a sliding window.
//!
//! A block's checksums come at its end, so no answer is complete until the stream has been
//! followed there, however little of it was selected.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;

use super::cursor::{StreamCursor, Streams, WINDOW};
use super::job::Job;
use super::used::ObjectRole;
use super::{Engine, Reading};
use crate::array::Layout;
use crate::error::{Result, error};
use crate::format::Chunked;
use crate::grid::{Coords, Take};
use crate::memory::MIB;
use crate::store::{Origin, Want};

/// What a cursor holds: stored bytes, the window, and the decoder's own state.
const FOOTPRINT: u64 = 16 * MIB;
/// How many windows are put in order at a time, which bounds the memory of planning.
const HORIZON: usize = 1 << 16;

impl Reading {
    /// The same read, with each stream left where it is between slabs. Nothing that it gives is
    /// verified until [`Self::finish`] succeeds.
    pub(super) fn resuming_streams(mut self) -> Self {
        self.streams = Some(Arc::default());
        self
    }

    /// Verifies what has been read: the checksums of streams, and that no versions were mixed.
    pub(super) async fn finish(&self) -> Result<()> {
        let mut cursors = HashMap::new();
        if let Some(streams) = &self.streams {
            cursors = std::mem::take(&mut *streams.0.lock().await);
        }
        for cursor in cursors.into_values() {
            let _permit = room(&self.engine, cursor.origin).await?;
            self.engine.run(cursor.finish()).await?;
        }
        self.check_versions().await.map(drop)
    }
}

/// Goes through a whole block for the sake of its checksum.
pub(super) async fn verify(reading: &Reading, array: &Chunked) -> Result<()> {
    let _permit = room(&reading.engine, array.locator.origin()).await?;
    open(reading, array).await?.finish().await
}

async fn open(reading: &Reading, array: &Chunked) -> Result<StreamCursor> {
    let removed = || error!(Changed, "the array was removed");
    let address = array.locator.locate(&[Coords::from_elem(0, array.grid.len())]).await?.pop();
    let (blob, versions) = address.ok_or_else(removed)?.extent.open(Want::Nothing).await?;
    reading.uses(&versions, ObjectRole::Chunk);
    StreamCursor::new(&reading.engine, array, blob.ok_or_else(removed)?)
}

async fn room(engine: &Engine, origin: Origin) -> Result<impl Send + use<>> {
    engine.budget.to_decode(FOOTPRINT, origin.id, origin.remote).await
}

pub(super) async fn pieces(job: &Job, layout: &Layout, takes: &[Take]) -> Result<()> {
    let Job { reading, dense, .. } = job;
    let (array, own) = (&*dense.array, Streams::default());
    let mut cursors = reading.streams.as_deref().unwrap_or(&own).0.lock().await;
    let _permit = room(&reading.engine, array.locator.origin()).await?;
    // A cursor that fails, or whose read is dropped, is not put back.
    let mut cursor = match cursors.remove(&dense.id) {
        Some(cursor) => cursor,
        None => open(reading, array).await?,
    };
    let item = array.info.dtype.size();
    let mut windows = layout.windows(takes.into(), item, WINDOW, WINDOW).peekable();
    while windows.peek().is_some() {
        let mut some: Vec<_> = windows.by_ref().take(HORIZON).collect();
        some.sort_by_key(|window| window.bytes.start);
        for window in some {
            if window.bytes.start < cursor.start() {
                cursor = open(reading, array).await?;
            }
            let layout = layout.after(window.bytes.start);
            let len = (window.bytes.end - window.bytes.start) as usize;
            let bytes = Bytes::copy_from_slice(&cursor.read(window.bytes).await?[..len]);
            job.put(&window.takes, Some(&array.encoding.plain(bytes, layout, false))).await?;
        }
    }
    if reading.streams.is_none() {
        return cursor.finish().await;
    }
    cursors.insert(dense.id, cursor);
    Ok(())
}

/// Whether the elements of `takes`, in C order of the result, lie in ascending order of address.
pub(super) fn runs_forward(layout: &Layout, takes: &[Take]) -> bool {
    let mut inner = 0;
    takes.iter().zip(&layout.strides).rev().filter(|(take, _)| take.len() > 1).all(
        |(take, &stride)| match *take {
            Take::Even { step, len, backward: false, .. } if step as i64 * stride > inner => {
                inner += (step * (len - 1)) as i64 * stride;
                true
            }
            _ => false,
        },
    )
}
