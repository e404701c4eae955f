//! Where the references inside a source's files may lead: the source itself, or an allowed prefix.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use parking_lot::Mutex;

use super::{Location, SharedStore, StoreOptions, join};
use crate::error::{Error, Result, error};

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

impl Links {
    pub fn new(store: SharedStore, place: Option<(Location, StoreOptions)>) -> Self {
        Self { store, place, opened: Mutex::default() }
    }

    /// The store and key of `reference`: a URL, a path, or a path from the folder of the key `from`.
    pub fn follow(&self, from: &str, reference: &str) -> Result<(SharedStore, String)> {
        let folder = from.rsplit_once('/').map_or("", |(folder, _)| folder);
        let is_relative = !reference.contains("://") && !reference.starts_with('/');
        let relative = join(folder, reference);
        if is_relative && let Some(key) = normalized(Path::new(&relative)) {
            return Ok((self.store.clone(), key.to_string_lossy().into()));
        }
        let (root, options) = self.place.as_ref().ok_or_else(refused)?;
        let target = match root {
            _ if !is_relative => reference.parse().map_err(|_| refused())?,
            Location::Path(root) => Location::Path(root.join(relative)),
            Location::Url(root) => {
                let folder = format!("{}/", root.path().trim_end_matches('/'));
                Location::Url(
                    root.join(&folder)
                        .and_then(|url| url.join(&relative))
                        .map_err(|_| refused())?,
                )
            }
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
        if let Some(store) = self.opened.lock().get(&prefix) {
            return Ok((store.clone(), key));
        }
        // The source's store options belong to its own cloud.
        let mut options = options.clone();
        if !matches!((root, &prefix), (Location::Url(a), Location::Url(b)) if a.scheme() == b.scheme())
        {
            options.settings.clear();
        }
        let store = prefix.open(&options)?;
        Ok((self.opened.lock().entry(prefix).or_insert(store).clone(), key))
    }
}

fn key_below(prefix: &Location, target: &Location) -> Option<String> {
    match (prefix, target) {
        (_, Location::Url(url)) => prefix.key_of(url),
        (Location::Path(prefix), Location::Path(path)) => {
            let path = normalized(path)?;
            let below =
                |prefix: PathBuf| Some(path.strip_prefix(prefix).ok()?.to_str()?.to_owned());
            normalized(prefix).and_then(below).or_else(|| below(prefix.canonicalize().ok()?))
        }
        (Location::Url(_), Location::Path(_)) => None,
    }
}
