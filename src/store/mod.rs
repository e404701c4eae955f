//! Keys to versioned byte ranges: local folders, object stores, and maps in memory.

mod blob;
mod digest;
mod fresh;
mod keys;
mod links;
mod local;
mod location;
mod memory;
mod object;
mod remote;
mod versions;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use blob::{Blob, Merging, Version};
pub use digest::digest;
pub use fresh::{Claim, Fresh, FreshCache};
pub use keys::Keys;
pub use links::Links;
pub use local::LocalStore;
pub use location::{Location, StoreOptions};
pub use memory::MemoryStore;
pub use object::{Extent, Object};
pub use remote::Traffic;
pub use versions::{Time, Versions, Watch, now};

use rustix::io::Errno;

use crate::error::{Error, Result, error};
use crate::grid::Coords;

pub type SharedStore = Arc<dyn Store>;

/// A read-only map from `/`-separated keys to bytes. Errors name the key, and no more of its path.
#[async_trait::async_trait]
pub trait Store: Send + Sync {
    /// The object at `key`, or `None` only if there certainly is none.
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>>;

    /// What lies directly below `folder`, in any order, or `None` if this store cannot list.
    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>>;

    /// The same, with a digest of each file's version where a listing tells that. Names that do not
    /// begin with `stem` may be left out.
    async fn list_marked(&self, folder: &str, _stem: &str) -> Result<Option<Vec<Marked>>> {
        let entries = self.list(folder).await?;
        Ok(entries.map(|entries| entries.into_iter().map(|entry| (entry, None)).collect()))
    }

    /// Where the chunks of `cells` lie, if they are not simply the objects at their keys.
    async fn locate(&self, _keys: &Keys, _cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        Ok(None)
    }

    /// Why files that this store refers to may no longer hold what it expects, though they read.
    async fn suspect_targets(&self) -> Result<Vec<Error>> {
        Ok(Vec::new())
    }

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
    /// Tells stores apart, also from one process to the next.
    pub id: u64,
    /// Whether local reads have lately had to wait, so that it pays to make many at once.
    pub slow: bool,
}

impl Origin {
    /// That of bytes in memory.
    pub const MEMORY: Self = Self { remote: false, max_age: Duration::MAX, id: 0, slow: false };

    /// Whether reads spend their time waiting.
    pub fn waits(self) -> bool {
        self.remote || self.slow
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

/// An entry, and a digest that changes with the file.
pub type Marked = (Entry, Option<u64>);

/// The error for `cause`, if that is this process's lack of file descriptors and no store's fault.
fn descriptors_exhausted(cause: &std::io::Error) -> Option<Error> {
    matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE))
        .then(|| error!(Overloaded, "hyperslab has run out of file descriptors; raise 'ulimit -n'"))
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

/// The same among sorted keys, without visiting those further down. `first_from` gives the first
/// key that is not before its argument.
pub fn entries_from<'a>(first_from: impl Fn(&str) -> Option<&'a str>, folder: &str) -> Vec<Entry> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let (mut entries, mut from) = (Vec::new(), prefix.clone());
    while let Some(rest) = first_from(&from).and_then(|key| key.strip_prefix(&prefix)) {
        let (name, is_folder) =
            rest.split_once('/').map_or((rest, false), |(name, _)| (name, true));
        entries.push(Entry { name: name.into(), is_folder });
        // '0' is the character after '/'.
        from = format!("{prefix}{name}{}", if is_folder { '0' } else { '\0' });
    }
    entries
}
