//! Keys to versioned byte ranges: local folders, object stores, and maps in memory.

mod blob;
mod evidence;
mod fresh;
mod links;
mod local;
mod location;
mod memory;
mod reference;
mod remote;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use blob::{Blob, Merging, Version};
pub use evidence::{Evidence, Standing, Watch};
pub use fresh::{Claim, Fresh, FreshCache};
pub use links::Links;
pub use location::{Location, StoreOptions};
pub use memory::MemoryStore;
pub use reference::Reference;
pub use remote::Traffic;

use crate::error::Result;

pub type SharedStore = Arc<dyn Store>;

/// A read-only map from `/`-separated keys to bytes. Errors name the key, and no more of its path.
#[async_trait::async_trait]
pub trait Store: Send + Sync {
    /// The object at `key`, or `None` only if there certainly is none.
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>>;

    /// What lies directly below `folder`, in any order, or `None` if this store cannot list.
    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>>;

    fn origin(&self) -> Origin;

    /// How errors name `key`: relative to the source.
    fn name(&self, key: &str) -> String {
        key.to_owned()
    }
}

/// How the objects of a store behave.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// Whether a read costs a round trip.
    pub remote: bool,
    /// How long what was read may be used unchecked.
    pub max_age: Duration,
    /// Tells remote stores apart.
    pub id: u64,
}

impl Origin {
    fn local(max_age: Duration) -> Self {
        Self { remote: false, max_age, id: 0 }
    }
}

/// What a remote store should fetch in the round trip that opens an object.
#[derive(Clone, Debug)]
pub enum Want {
    /// Only the version.
    Nothing,
    /// Everything, if that is no more than this many bytes; otherwise only the version.
    All(u64),
    /// These bytes, as far as they exist.
    Range(Range<u64>),
    /// The last bytes, as far as they exist.
    Tail(u64),
    /// No round trip: reads fail as changed unless the object is still at this version.
    Known(Version),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
}

/// `name` inside `folder`, either of which may be empty.
pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() {
        [folder, name].concat()
    } else {
        [folder, "/", name].concat()
    }
}

/// The entries directly below `folder`, among `keys`.
pub fn entries_among<'a>(keys: impl Iterator<Item = &'a str>, folder: &str) -> Vec<Entry> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let entry =
        |rest: &'a str| rest.split_once('/').map_or((rest, false), |(name, _)| (name, true));
    let found: std::collections::BTreeSet<_> =
        keys.filter_map(|key| key.strip_prefix(&prefix)).map(entry).collect();
    found.into_iter().map(|(name, is_folder)| Entry { name: name.into(), is_folder }).collect()
}
