//! Blocks too large to hold, decoded from their start through a sliding window.
//!
//! A block's checksums come at its end, so no answer is complete until the stream has been
//! followed there, however little of it was selected.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::{Buf, Bytes};
use tokio::sync::Mutex;

use super::job::Job;
use super::used::Role;
use super::{Engine, Reading};
use crate::array::Layout;
use crate::codec::BlockStream;
use crate::error::{Result, ensure, error};
use crate::format::Chunked;
use crate::grid::{Coords, Take};
use crate::memory::MIB;
use crate::store::{Blob, Origin, Want};

/// How much is decoded at a time.
const WINDOW: u64 = MIB;
/// What a cursor holds: stored bytes, the window, and the decoder's own state.
const FOOTPRINT: u64 = 16 * MIB;
/// How many windows are put in order at a time, which bounds the memory of planning.
const HORIZON: usize = 1 << 16;

/// A position in a block.
struct Cursor {
    engine: Engine,
    origin: Origin,
    blob: Blob,
    stream: BlockStream,
    fetched: u64,
    input: Bytes,
    /// The decoded bytes that end at the stream's position.
    recent: Vec<u8>,
}

impl Cursor {
    async fn open(reading: &Reading, array: &Chunked) -> Result<Self> {
        let removed = || error!(Changed, "the array was removed");
        let address = array.locator.locate(&[Coords::from_elem(0, array.grid.len())]).await?.pop();
        let (blob, versions) = address.ok_or_else(removed)?.extent.open(Want::Nothing).await?;
        reading.uses(&versions, Role::Chunk);
        let (engine, blob, stream) =
            (reading.engine.clone(), blob.ok_or_else(removed)?, array.encoding.stream()?);
        engine.counters.chunks_decoded.fetch_add(1, Relaxed);
        let origin = array.locator.origin();
        Ok(Self {
            engine,
            origin,
            blob,
            stream,
            fetched: 0,
            input: Bytes::new(),
            recent: Vec::new(),
        })
    }

    /// The earliest byte that can still be had.
    fn start(&self) -> u64 {
        self.stream.position() - self.recent.len() as u64
    }

    /// Decodes up to one more window, forgetting what lies before `keep`. False at the end.
    async fn advance(&mut self, keep: u64) -> Result<bool> {
        let forgotten = keep.saturating_sub(self.start()).min(self.recent.len() as u64);
        self.recent.drain(..forgotten as usize);
        let kept = self.recent.len();
        self.recent.resize(kept + WINDOW as usize, 0);
        let mut filled = kept;
        while filled < self.recent.len() {
            if self.input.is_empty() {
                let end = self.blob.len().min(self.fetched + self.blob.merging().most);
                (self.input, self.fetched) = (self.blob.read(self.fetched..end).await?, end);
            }
            let moved = self.stream.step(&self.input, &mut self.recent[filled..]);
            if moved.is_err() {
                self.blob.confirm()?;
            }
            match moved.map_err(|error| error.at(self.blob.name()))? {
                (0, 0) => break,
                (consumed, produced) => {
                    self.input.advance(consumed);
                    filled += produced;
                }
            }
        }
        self.recent.truncate(filled);
        self.engine.counters.bytes_decoded.fetch_add((filled - kept) as u64, Relaxed);
        // Lets other reads have the thread, and this one stop if its client has left.
        tokio::task::yield_now().await;
        Ok(filled > kept)
    }

    async fn read(&mut self, range: Range<u64>) -> Result<&[u8]> {
        while self.stream.position() < range.end {
            let more = self.advance(range.start).await?;
            ensure!(more, Damaged, "{}: a block is cut short", self.blob.name());
        }
        Ok(&self.recent[(range.start - self.start()) as usize..])
    }

    async fn finish(mut self) -> Result<()> {
        while self.advance(u64::MAX).await? {}
        self.blob.confirm()?;
        self.stream.finish().map_err(|error| error.at(self.blob.name()))
    }
}

/// The streams that one request has begun and not yet verified, by array.
#[derive(Default)]
pub(super) struct Streams(Mutex<HashMap<u64, Cursor>>);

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
    Cursor::open(reading, array).await?.finish().await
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
        None => Cursor::open(reading, array).await?,
    };
    let item = array.info.dtype.size();
    let mut windows = layout.windows(takes.into(), item, WINDOW, WINDOW).peekable();
    while windows.peek().is_some() {
        let mut some: Vec<_> = windows.by_ref().take(HORIZON).collect();
        some.sort_by_key(|window| window.bytes.start);
        for window in some {
            if window.bytes.start < cursor.start() {
                cursor = Cursor::open(reading, array).await?;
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
