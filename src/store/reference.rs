//! A key whose bytes lie in another object. That object must exist, and be long enough.

use std::ops::Range;

use super::{Blob, SharedStore, Want};
use crate::error::{Error, Kind, Result, error};

pub struct Reference {
    /// The store and key of the object.
    pub target: (SharedStore, String),
    /// All of it, if `None`.
    pub range: Option<Range<u64>>,
}

impl Reference {
    /// `length` bytes from `offset`. A range too large to state fails when it is opened.
    pub fn part(target: (SharedStore, String), offset: u64, length: u64) -> Self {
        Self { target, range: Some(offset..offset.saturating_add(length)) }
    }

    /// Opens the bytes as the key `name`, in one round trip.
    pub async fn open(self, name: &str, want: Want) -> Result<Blob> {
        let opened = self.window(want).await;
        opened.map(|blob| blob.renamed(name)).map_err(|error| error.at(name))
    }

    async fn window(self, want: Want) -> Result<Blob> {
        let (store, key) = &self.target;
        let want = match &self.range {
            Some(range) => within(range, want),
            None => want,
        };
        let blob = match store.open(key, want).await {
            Err(error) if error.kind() == Kind::NotFound => None,
            opened => opened?,
        };
        let blob = blob.ok_or_else(|| missing(&store.name(key)))?;
        match self.range {
            Some(range) => blob.slice(range),
            None => Ok(blob),
        }
    }
}

fn missing(target: &str) -> Error {
    error!(Damaged, "it refers to {target}, which does not exist")
}

/// What to ask of an object, for `want` of this range of it.
fn within(range: &Range<u64>, want: Want) -> Want {
    let len = range.end - range.start;
    let at = |offset: u64| range.start + offset.min(len);
    match want {
        Want::All(most) if len <= most => Want::Range(range.clone()),
        Want::All(_) => Want::Nothing,
        Want::Range(part) => Want::Range(at(part.start)..at(part.end)),
        Want::Tail(tail) => Want::Range(at(len.saturating_sub(tail))..range.end),
        Want::Nothing | Want::Known(_) => want,
    }
}
