//! Where the references inside a source's files may lead: the source itself, or an allowed prefix.
//!
//! This only picks a store and a key. That store then fences symbolic links and redirects.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

use super::{Blob, Entry, Location, Origin, SharedStore, Store, StoreOptions, Want, join};
use crate::error::{Error, Kind, Result, ensure, error};

pub struct Links {
    /// The source's own store.
    pub store: SharedStore,
    /// Where its keys count from, unless it is in memory.
    pub place: Option<(Location, StoreOptions)>,
    opened: Mutex<HashMap<Location, SharedStore>>,
}

fn refused() -> Error {
    error!(Forbidden, "a reference leads outside the source; permit its target with --allow")
}

impl Links {
    pub fn new(store: SharedStore, place: Option<(Location, StoreOptions)>) -> Self {
        Self { store, place, opened: Mutex::default() }
    }

    /// Whether any reference can lead to a remote store.
    pub fn reach_remote(&self) -> bool {
        let mut allowed = self.place.iter().flat_map(|(_, options)| &options.allow);
        self.store.origin().remote || allowed.any(|prefix| matches!(prefix, Location::Url(_)))
    }

    /// The store and key of `reference`: a URL, a path, or a path from the folder of `from`.
    pub fn follow(&self, from: &str, reference: &str) -> Result<(SharedStore, String)> {
        let folder = from.rsplit_once('/').map_or("", |(folder, _)| folder);
        let is_relative = !reference.contains("://") && !reference.starts_with('/');
        let relative = join(folder, reference);
        if is_relative && let Some(key) = normalized(Path::new(&relative)) {
            return Ok((self.store.clone(), key.to_string_lossy().into()));
        }
        let (root, options) = self.place.as_ref().ok_or_else(refused)?;
        let target = match is_relative {
            true => climb(root, &relative).ok_or_else(refused)?,
            false => absolute(reference)?,
        };
        if let Some(key) = key_below(root, &target) {
            return Ok((self.store.clone(), key));
        }
        let found =
            options.allow.iter().find_map(|prefix| Some((prefix, key_below(prefix, &target)?)));
        let (prefix, key) = match found.ok_or_else(refused)? {
            (file, key) if key.is_empty() => file.split().ok_or_else(refused)?,
            (prefix, key) => (prefix.clone(), key),
        };
        let mut opened = self.opened.lock();
        if let Some(store) = opened.get(&prefix) {
            return Ok((store.clone(), key));
        }
        // Store options belong to the source's own cloud. A local source's have no other use.
        let mut options = options.clone();
        let inherits = prefix.cloud().is_some()
            && (matches!(root, Location::Path(_)) || root.cloud() == prefix.cloud());
        if !inherits {
            options.settings.clear();
        }
        let store: SharedStore = Arc::new(AllowedStore(prefix.open(&options)?));
        opened.insert(prefix, store.clone());
        Ok((store, key))
    }
}

fn absolute(reference: &str) -> Result<Location> {
    let target = reference.parse().map_err(|error: Error| match error.kind() {
        Kind::Unsupported => error,
        _ if reference.contains("::") => error!(Unsupported, "chained URLs are not supported"),
        _ => error!(Damaged, "{error}"),
    })?;
    // A store is asked by path alone, which might give another object.
    let has_query = matches!(&target, Location::Url(url) if url.query().is_some());
    ensure!(!has_query, Unsupported, "a reference whose URL has a query is not supported");
    Ok(target)
}

/// Where a path that leaves `root` ends up.
fn climb(root: &Location, relative: &str) -> Option<Location> {
    match root {
        // `..` counts from where the folder really is.
        Location::Path(root) => Some(Location::Path(root.canonicalize().ok()?.join(relative))),
        Location::Url(root) => {
            let mut target = root.clone();
            target.path_segments_mut().ok()?.pop_if_empty();
            for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
                match part {
                    ".." if matches!(target.path(), "" | "/") => return None,
                    ".." => _ = target.path_segments_mut().ok()?.pop(),
                    _ => _ = target.path_segments_mut().ok()?.pop_if_empty().push(part),
                }
            }
            Some(Location::Url(target))
        }
    }
}

/// `path` without `.` and `..`, or `None` if it climbs above where it starts.
fn normalized(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => plain.pop().then_some(())?,
            other => plain.push(other),
        }
    }
    Some(plain)
}

fn key_below(prefix: &Location, target: &Location) -> Option<String> {
    match (prefix, target) {
        (Location::Url(base), Location::Url(url)) => {
            let mut url = Url::clone(url);
            if prefix.cloud().is_some() && prefix.cloud() == target.cloud() {
                url.set_scheme(base.scheme()).ok()?;
            }
            prefix.key_of(&url)
        }
        (Location::Path(prefix), Location::Path(path)) => {
            let below = |path: &Path, prefix: &Path| {
                Some(path.strip_prefix(prefix).ok()?.to_str()?.to_owned())
            };
            // Either may be spelled through a symbolic link.
            let plain = normalized(path)?;
            below(&plain, prefix).or_else(|| {
                let real = prefix.canonicalize().ok()?;
                below(&plain, &real).or_else(|| below(&path.canonicalize().ok()?, &real))
            })
        }
        _ => None,
    }
}

/// A store under an allowed prefix. Its keys are paths of the host, so errors show only file names.
struct AllowedStore(SharedStore);

impl AllowedStore {
    fn shortened(&self, key: &str, error: &Error) -> Error {
        error.reworded(error.to_string().replacen(key, &self.name(key), 1))
    }
}

#[async_trait::async_trait]
impl Store for AllowedStore {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let blob = self.0.open(key, want).await.map_err(|error| self.shortened(key, &error))?;
        Ok(blob.map(|blob| blob.renamed(&self.name(key))))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        self.0.list(folder).await.map_err(|error| self.shortened(folder, &error))
    }

    fn origin(&self) -> Origin {
        self.0.origin()
    }

    fn name(&self, key: &str) -> String {
        key.rsplit('/').next().unwrap_or_default().into()
    }
}
