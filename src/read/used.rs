//! The versions that one request has used, and the proof that they all existed at one time.
//!
//! Each object was written at some time and last seen unchanged at a later one. If none was
//! written after another was last seen, they all stood together, and no store need be asked.
//! Otherwise those that were seen too early are revalidated.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use crate::error::{Result, ensure};
use crate::grid::Place;
use crate::store::{Time, Versions, now};

/// Bounds the memory of a long read. The objects that it used first are the likeliest to change.
const MOST_RECORDED: usize = 1 << 14;
/// A long read revalidates its metadata this often, in nanoseconds, whatever its chunks' dates say.
const INTERVAL: u64 = 10_000_000_000;

/// What has become of a request's nodes, from the best case to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    #[default]
    None,
    /// Metadata was written again, and says the same.
    Rewritten,
    /// An array has grown, and its chunks mean what they did.
    Appended,
    Replaced,
}

/// The nodes that a request has opened.
#[async_trait::async_trait]
pub trait Nodes: Send + Sync {
    /// Looks at those that were last seen before `since`.
    async fn revalidate(&self, since: Time) -> Result<Change>;
}

/// What an object is to a read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ObjectRole {
    Chunk,
    /// Something that an append writes again: a chunk over the array's edge, or labels.
    Appendable,
    /// The metadata of a part that was opened during the read.
    Metadata,
}

struct UsedVersions {
    objects: foldhash::HashMap<u64, (Versions, ObjectRole)>,
    /// Chunks must have been seen since the first time, and metadata since the second. Metadata
    /// also answers for what has no useful date: absent chunks, and a folder that was swapped.
    chunks_since: Time,
    metadata_since: Time,
    /// When the chunks, the metadata of parts and the nodes were last seen, at the earliest.
    chunks_seen: Time,
    parts_seen: Time,
    nodes_seen: Time,
    change: Change,
}

pub(super) struct Used {
    began: Time,
    nodes: Option<Arc<dyn Nodes>>,
    state: Mutex<UsedVersions>,
}

impl UsedVersions {
    fn note_metadata(&mut self, versions: &Versions) {
        let dates = versions.dates();
        self.chunks_since = self.chunks_since.max(dates.written);
        self.metadata_since = self.metadata_since.max(dates.written).max(dates.moved);
    }
}

impl Used {
    pub fn new(nodes: Option<Arc<dyn Nodes>>) -> Self {
        let state = UsedVersions {
            objects: Default::default(),
            chunks_since: 0,
            metadata_since: 0,
            chunks_seen: Time::MAX,
            parts_seen: Time::MAX,
            nodes_seen: Time::MAX,
            change: Change::None,
        };
        Self { began: now(), nodes, state: state.into() }
    }

    pub fn add_node(&self, versions: &Versions) {
        let mut state = self.state.lock();
        state.note_metadata(versions);
        state.chunks_since = state.chunks_since.max(versions.dates().moved);
        state.nodes_seen = state.nodes_seen.min(versions.confirmed());
    }

    pub fn add(&self, versions: &Versions, role: ObjectRole) {
        let Some(identity) = versions.identity() else { return };
        let state = &mut *self.state.lock();
        state.note_metadata(versions);
        if role == ObjectRole::Metadata {
            state.parts_seen = state.parts_seen.min(versions.confirmed());
        } else {
            state.metadata_since = state.metadata_since.max(versions.dates().undated);
            state.chunks_seen = state.chunks_seen.min(versions.confirmed());
        }
        let has_room = state.objects.len() < MOST_RECORDED;
        match state.objects.entry(identity.0) {
            Entry::Vacant(entry) if has_room => _ = entry.insert((versions.clone(), role)),
            // One object at two versions: the earlier cannot pass.
            Entry::Occupied(mut entry) if entry.get().0.identity() != Some(identity) => {
                if versions.confirmed() < entry.get().0.confirmed() {
                    entry.insert((versions.clone(), role));
                }
                (state.chunks_since, state.metadata_since) = (now(), now());
            }
            _ => {}
        }
    }

    /// Makes the next check revalidate all metadata.
    pub fn doubt_metadata(&self) {
        self.state.lock().metadata_since = now();
    }

    pub fn change(&self) -> Change {
        self.state.lock().change
    }

    /// Fails unless the nodes still describe the chunks that have been read.
    pub async fn check_nodes(&self) -> Result<()> {
        let (since, seen) = {
            let (mut state, overdue) = (self.state.lock(), now().saturating_sub(INTERVAL));
            if overdue > self.began && overdue > state.metadata_since {
                state.metadata_since = overdue + INTERVAL;
            }
            (state.metadata_since, state.nodes_seen)
        };
        let Some(nodes) = self.nodes.as_ref().filter(|_| seen < since) else { return Ok(()) };
        let change = nodes.revalidate(since).await?;
        ensure!(change != Change::Replaced, Changed, "the array changed while it was being read");
        let mut state = self.state.lock();
        if change != Change::None {
            (state.change, state.chunks_since) = (state.change.max(change), now());
        }
        // A node that was added meanwhile is left for the next check.
        if state.nodes_seen == seen {
            state.nodes_seen = since;
        }
        Ok(())
    }

    /// Fails unless everything that was used existed at one time, appends aside.
    pub async fn check_all(&self) -> Result<()> {
        self.check_nodes().await?;
        let (doubtful, since) = {
            let state = self.state.lock();
            let since = (state.chunks_since, state.metadata_since);
            if state.chunks_seen >= since.0 && state.parts_seen >= since.1 {
                return Ok(());
            }
            let doubtful = state.objects.values().filter_map(|(versions, role)| match role {
                ObjectRole::Appendable if state.change == Change::Appended => None,
                ObjectRole::Metadata => Some((versions.clone(), since.1)),
                _ => Some((versions.clone(), since.0)),
            });
            (doubtful.filter(|(versions, since)| versions.confirmed() < *since).collect(), since)
        };
        let same = all_unchanged(doubtful).boxed().await?;
        ensure!(same, Changed, "a chunk changed while the array was being read; try again");
        let mut state = self.state.lock();
        let seen = |is_metadata: bool, since: Time| {
            let objects = state.objects.values();
            let of_kind =
                objects.filter(|(_, role)| (*role == ObjectRole::Metadata) == is_metadata);
            of_kind.map(|(versions, _)| versions.confirmed()).min().unwrap_or(since)
        };
        (state.chunks_seen, state.parts_seen) = (seen(false, since.0), seen(true, since.1));
        Ok(())
    }
}

async fn all_unchanged(objects: Vec<(Versions, Time)>) -> Result<bool> {
    let checks = futures::stream::iter(0..objects.len());
    let checks = checks.map(|n| objects[n].0.unchanged(objects[n].1)).buffer_unordered(64);
    checks.try_all(std::future::ready).await
}

/// What the object of the chunk at `place` is to a read.
pub(super) fn role(place: &Place) -> ObjectRole {
    if place.0.iter().any(|hit| hit.inside < hit.edge) {
        ObjectRole::Appendable
    } else {
        ObjectRole::Chunk
    }
}
