//! Keeps a member open while it is surveyed, so that its coordinates cost no further round trip
//! where they lie in the bytes that were fetched to recognise it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Result;
use crate::store::{Blob, Entry, Marked, Origin, SharedStore, Store, Want};

/// A folder or a bucket, in which some keys are held.
pub struct Holding {
    store: SharedStore,
    /// Each has its object from the time that it is first opened.
    held: Mutex<HashMap<Arc<str>, Option<Blob>>>,
}

/// Closes the object when it is dropped.
pub struct Hold<'a>(&'a Holding, Arc<str>);

impl Holding {
    pub fn new(store: SharedStore) -> Arc<Self> {
        Arc::new(Self { store, held: Mutex::default() })
    }

    pub fn hold(&self, key: &Arc<str>) -> Hold<'_> {
        self.held.lock().insert(key.clone(), None);
        Hold(self, key.clone())
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let blob = self.0.held.lock().remove(&self.1);
        drop(blob);
    }
}

#[async_trait::async_trait]
impl Store for Holding {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        if let Want::Known(version) = &want
            && let Some(Some(blob)) = self.held.lock().get(key)
            && blob.version().tag == version.tag
        {
            return Ok(Some(blob.clone()));
        }
        let is_start = matches!(want, Want::Range(_));
        let blob = self.store.open(key, want).await?;
        if is_start && let Some(held @ None) = self.held.lock().get_mut(key) {
            held.clone_from(&blob);
        }
        Ok(blob)
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        self.store.list(folder).await
    }

    async fn list_marked(&self, folder: &str, stem: &str) -> Result<Option<Vec<Marked>>> {
        self.store.list_marked(folder, stem).await
    }

    fn origin(&self) -> Origin {
        self.store.origin()
    }
}
