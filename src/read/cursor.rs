//! A position in a compressed block. It only moves forward, and holds about one decoded window.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bytes::{Buf, Bytes};
use tokio::sync::Mutex;

use super::Engine;
use crate::codec::BlockStream;
use crate::error::{Result, ensure};
use crate::format::Chunked;
use crate::memory::MIB;
use crate::store::{Blob, Origin};

/// How much is decoded at a time.
pub(super) const WINDOW: u64 = MIB;

/// A position in a block.
pub(super) struct StreamCursor {
    engine: Engine,
    pub origin: Origin,
    blob: Blob,
    stream: BlockStream,
    fetched: u64,
    input: Bytes,
    /// The decoded bytes that end at the stream's position.
    recent: Vec<u8>,
}

impl StreamCursor {
    /// At the start of `blob`, which is the one chunk of `array`.
    pub fn new(engine: &Engine, array: &Chunked, blob: Blob) -> Result<Self> {
        let stream = array.encoding.stream()?;
        engine.counters.chunks_decoded.fetch_add(1, Relaxed);
        let (engine, origin) = (engine.clone(), array.locator.origin());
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
    pub fn start(&self) -> u64 {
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

    pub async fn read(&mut self, range: Range<u64>) -> Result<&[u8]> {
        while self.stream.position() < range.end {
            let more = self.advance(range.start).await?;
            ensure!(more, Damaged, "{}: a block is cut short", self.blob.name());
        }
        Ok(&self.recent[(range.start - self.start()) as usize..])
    }

    pub async fn finish(mut self) -> Result<()> {
        while self.advance(u64::MAX).await? {}
        self.blob.confirm()?;
        self.stream.finish().map_err(|error| error.at(self.blob.name()))
    }
}

/// The streams that one request has begun and not yet verified, by array.
#[derive(Default)]
pub(super) struct Streams(pub Mutex<HashMap<u64, StreamCursor>>);
