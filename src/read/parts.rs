//! Reads many ranges of one object, merging neighbours into one read.

use std::ops::Range;
use std::sync::Arc;

use super::engine::Key;
use super::job::{Chunk, Job, batches, put_chunk};
use crate::array::Layout;
use crate::codec::Decoded;
use crate::error::Result;
use crate::grid::{Place, Takes};
use crate::memory::MIB;
use crate::store::{Blob, Claim, Evidence, Merging};

/// How many parts are sorted and merged at a time, which bounds the memory of planning.
const HORIZON: usize = 4096;
/// The most that one read decodes to, so that a long range still spreads over the threads.
const MOST_DECODED: u64 = 4 * MIB;

pub(super) enum Shape {
    /// An encoded subchunk.
    Chunk(Place),
    /// Uncompressed elements, laid out from the start of the part.
    Window(Takes, Layout),
}

pub(super) struct Part {
    pub bytes: Range<u64>,
    pub shape: Shape,
}

impl Part {
    fn key(&self, owner: u64) -> Key {
        let cell = match &self.shape {
            Shape::Chunk(place) => place.cell(),
            Shape::Window(..) => [self.bytes.start, self.bytes.end].as_slice().into(),
        };
        Key { owner, cell }
    }
}

/// Parts that are fetched as one range, in ascending order, and the bytes that they decode to.
struct Fetch {
    parts: Vec<Part>,
    range: Range<u64>,
    decoded: u64,
}

impl Job {
    pub async fn parts(
        self: &Arc<Self>,
        blob: &Blob,
        owner: u64,
        mut parts: impl Iterator<Item = Part>,
    ) -> Result<()> {
        let some_fetches = || {
            let some: Vec<_> = parts.by_ref().take(HORIZON).collect();
            (!some.is_empty()).then(|| self.merge(some, blob.merging()))
        };
        let fetches = std::iter::from_fn(some_fetches).flatten();
        let tasks = batches(fetches, blob.is_remote(), |fetch| fetch.decoded).map(|fetches| {
            let (job, blob) = (self.clone(), blob.clone());
            async move {
                let mut outcome = Ok(());
                for fetch in &fetches {
                    outcome = job.fetch(&blob, owner, &fetch.parts).await;
                    if outcome.is_err() {
                        break;
                    }
                }
                blob.confirm().and(outcome)
            }
        });
        self.engine().run_all(self.engine().width(blob.is_remote()), tasks).await
    }

    fn decoded_len(&self, part: &Part) -> u64 {
        match &part.shape {
            Shape::Chunk(place) => self.array().encoding.decoded_len(place),
            Shape::Window(..) => part.bytes.end - part.bytes.start,
        }
    }

    fn merge(&self, mut parts: Vec<Part>, merging: Merging) -> Vec<Fetch> {
        // Every read claims parts in this one order, so none waits in a cycle.
        parts.sort_by_cached_key(|part| (part.bytes.start, part.key(0).cell));
        let mut fetches = Vec::<Fetch>::new();
        for part in parts {
            let decoded = self.decoded_len(&part);
            match fetches.last_mut() {
                Some(last)
                    if part.bytes.start <= last.range.end + merging.gap
                        && part.bytes.end - last.range.start <= merging.most
                        && last.decoded + decoded <= MOST_DECODED =>
                {
                    last.range.end = last.range.end.max(part.bytes.end);
                    last.decoded += decoded;
                    last.parts.push(part);
                }
                _ => fetches.push(Fetch { range: part.bytes.clone(), parts: vec![part], decoded }),
            }
        }
        fetches
    }

    async fn fetch(&self, blob: &Blob, owner: u64, parts: &[Part]) -> Result<()> {
        // The operating system already caches the uncompressed ranges of a local file.
        let cacheable = self.engine().chunks.is_some() && (blob.is_remote() || !self.dense.ranged);
        let mut missing = Vec::with_capacity(parts.len());
        let mut previous = None;
        for part in parts {
            // A list that repeats an index may give the same window twice; it is claimed once.
            let key =
                cacheable.then(|| part.key(owner)).filter(|key| previous.as_ref() != Some(key));
            let mut claim = key.as_ref().and_then(|key| self.cached(key)).map(Claim::Hit);
            if let (None, Some(key)) = (&claim, &key)
                && let Some(cache) = self.admitting(key)
            {
                claim = Some(cache.claim(key, false).await?);
            }
            match claim {
                Some(Claim::Hit(chunk)) => self.put_part(part, chunk.value.decoded.as_ref())?,
                Some(Claim::Miss(guard)) => missing.push((part, Some(guard))),
                None => missing.push((part, None)),
            }
            previous = key.or(previous);
        }
        let Some(end) = missing.iter().map(|(part, _)| part.bytes.end).max() else { return Ok(()) };
        let range = missing[0].0.bytes.start..end;
        let largest = missing.iter().map(|(part, _)| self.decoded_len(part)).max().unwrap_or(0);
        let room = range.end - range.start + largest;
        let _permit = self.engine().room(room, self.array().store.origin()).await;
        for (part, _) in &missing {
            if let Shape::Chunk(place) = &part.shape {
                let limit = self.engine().budget.largest_chunk();
                let checked = self.array().encoding.check_stored(
                    place,
                    part.bytes.end - part.bytes.start,
                    limit,
                );
                checked.map_err(|error| error.at(blob.name()))?;
            }
        }
        // A large local subchunk is left on disk, and its decoder reads what it needs.
        let lazy = !blob.is_remote()
            && missing.len() == 1
            && range.end - range.start > blob.merging().most / 4;
        let held = if lazy { blob.clone() } else { blob.holding(range).await? };
        for (part, guard) in missing {
            let decoded = self.decode_part(&held, part, guard.is_some())?;
            self.put_part(part, Some(&decoded))?;
            if let Some(guard) = guard {
                blob.confirm()?;
                _ = guard
                    .insert(Chunk { decoded: Some(decoded), tag: None }.fresh(Evidence::default()));
            }
        }
        Ok(())
    }

    /// With `keep`, the result is whole and shares no memory with its neighbours.
    fn decode_part(&self, blob: &Blob, part: &Part, keep: bool) -> Result<Decoded> {
        match &part.shape {
            Shape::Chunk(place) => self.decode(&blob.slice(part.bytes.clone())?, place, keep),
            Shape::Window(_, layout) => {
                Ok(Decoded::plain(blob.read_now(part.bytes.clone())?, layout.clone(), keep))
            }
        }
    }

    fn put_part(&self, part: &Part, decoded: Option<&Decoded>) -> Result<()> {
        match &part.shape {
            Shape::Window(takes, _) => put_chunk(self.array(), &*self.sink, takes, decoded),
            Shape::Chunk(place) => self.put(place, decoded),
        }
    }
}
