//! A named place that is served.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::Assembled;
use crate::error::Result;
use crate::format::icechunk::Revision;
use crate::format::{Indexes, kit};
use crate::memory::MIB;
use crate::store::{Links, Location, MemoryStore, SharedStore, StoreOptions, join};

#[derive(rust_embed::Embed)]
#[folder = "samples/data"]
struct Samples;

pub struct Source {
    pub store: SharedStore,
    pub links: Arc<Links>,
    /// Which version of an Icechunk repository is served.
    pub revision: Revision,
    pub indexes: Indexes,
    /// For a source that is one file, its key: the store is then the file's folder.
    pub entry: String,
    /// For a URL whose ending tells nothing, the same place taken as a file.
    pub as_file: Option<Box<Source>>,
    /// The tokens that open this source. With none, the server's rule applies.
    pub tokens: Vec<String>,
    /// For a collection, what makes its nodes. The store is then that of its first members.
    pub assembled: Option<Arc<dyn Assembled>>,
}

impl Source {
    pub fn open(location: &Location, options: &StoreOptions) -> Result<Self> {
        let is_file = match location {
            Location::Path(path) => path.is_file(),
            Location::Url(url) => kit::has_known_ending(url.path()),
        };
        let at = |(root, entry): (Location, String)| {
            Result::<_>::Ok(Self::new(root.open(options)?, Some((root, options.clone())), entry))
        };
        match location.split() {
            Some(file) if is_file => at(file),
            file => {
                let file = file.filter(|_| matches!(location, Location::Url(_)));
                let as_file = file.map(at).transpose()?.map(Box::new);
                Ok(Self { as_file, ..at((location.clone(), String::new()))? })
            }
        }
    }

    /// Splits a location that may run through a file into a source, and the path inside it.
    pub fn anchor(location: Location) -> (Location, String) {
        let (mut root, mut inner) = (location.clone(), String::new());
        while let Some((folder, name)) = root.split() {
            // Only its ending tells that a URL is a file.
            if matches!(root, Location::Url(_)) && kit::has_known_ending(&name) {
                return (root, inner);
            }
            let holds_partitions = match &root {
                Location::Url(_) => name.ends_with(".parq") || name.ends_with(".parquet"),
                Location::Path(path) => {
                    path.join(".zmetadata").is_file() && !path.join(".zgroup").exists()
                }
            };
            (root, inner) = (folder, join(&name, &inner));
            // References in Parquet count from the folder around them, as those in a file do.
            if holds_partitions {
                return (root, inner);
            }
        }
        location.anchor()
    }

    /// The Zarr group that holds `location`, and its name there. A URL's is judged by the name:
    /// up to the part that ends in `.zarr`, or else one step from what `was_named`.
    pub fn group_around(location: &Location, was_named: bool) -> Option<(Location, String)> {
        let (folder, name) = location.split()?;
        let is_group = match &folder {
            Location::Path(path) => {
                ["zarr.json", ".zgroup"].iter().any(|file| path.join(file).is_file())
            }
            Location::Url(_) if kit::has_known_ending(&name) => false,
            Location::Url(url) => {
                url.path().contains(".zarr") || was_named && !name.ends_with(".zarr")
            }
        };
        is_group.then_some((folder, name))
    }

    fn new(store: SharedStore, place: Option<(Location, StoreOptions)>, entry: String) -> Self {
        let links = Arc::new(Links::new(store.clone(), place));
        Self {
            store,
            links,
            revision: Revision::default(),
            indexes: Indexes::new(16 * MIB, Duration::MAX),
            entry,
            as_file: None,
            tokens: Vec::new(),
            assembled: None,
        }
    }

    /// A folder, whatever its name ends in.
    pub fn folder(location: &Location, options: &StoreOptions) -> Result<Self> {
        let place = Some((location.clone(), options.clone()));
        Ok(Self::new(location.open(options)?, place, String::new()))
    }

    /// The file or store at `key`, as a source of its own.
    pub fn at(&self, key: &str) -> Self {
        Self {
            store: self.store.clone(),
            links: self.links.clone(),
            revision: self.revision.clone(),
            indexes: self.indexes.clone(),
            entry: key.into(),
            as_file: None,
            tokens: self.tokens.clone(),
            assembled: None,
        }
    }

    /// How long a client may keep an answer. The samples change with the binary.
    pub fn cache_for(&self) -> Duration {
        if self.links.place.is_some() {
            self.store.origin().max_age
        } else {
            Duration::from_secs(60)
        }
    }

    /// Whether `key` is a symbolic link back to a folder on the way to it.
    pub fn is_loop(&self, key: &str) -> bool {
        let Some((Location::Path(root), _)) = &self.links.place else { return false };
        let path = root.join(key);
        let real = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
        let mut above = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
        real.is_some() && above.any(|folder| folder.canonicalize().ok() == real)
    }

    /// The samples that are embedded in the binary.
    pub fn demo() -> Self {
        let file = |key: std::borrow::Cow<str>| {
            let bytes = Bytes::from_owner(Samples::get(&key)?.data);
            Some((key.into_owned(), bytes))
        };
        Self::in_memory(Samples::iter().filter_map(file).collect())
    }

    pub fn in_memory(files: BTreeMap<String, Bytes>) -> Self {
        Self::new(Arc::new(MemoryStore(files)), None, String::new())
    }
}
