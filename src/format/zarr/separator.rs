//! Older writers nested chunks in folders without saying so in `.zarray`.

use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::grid::Coords;
use crate::store::{Blob, Entry, Extent, Keys, Origin, SharedStore, Store, Want};

/// Finds the chunk `0.1` under that key or as `0/1`. The first chunk found settles which.
pub struct EitherSeparator {
    inner: SharedStore,
    nested: OnceLock<bool>,
}

impl EitherSeparator {
    pub fn over(inner: &SharedStore) -> SharedStore {
        Arc::new(Self { inner: inner.clone(), nested: OnceLock::new() })
    }

    /// Whether chunks are nested: the answers that are still possible.
    fn candidates(&self) -> impl Iterator<Item = bool> + use<> {
        let settled = self.nested.get().copied();
        [false, true].into_iter().filter(move |&nested| settled.is_none_or(|known| known == nested))
    }
}

fn nested(key: &str) -> String {
    let (folder, cell) = key.split_at(key.rfind('/').unwrap_or(0));
    folder.to_owned() + &cell.replace('.', "/")
}

#[async_trait::async_trait]
impl Store for EitherSeparator {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        for is_nested in self.candidates() {
            let key = if is_nested { &nested(key) } else { key };
            if let Some(blob) = self.inner.open(key, want.clone()).await? {
                self.nested.get_or_init(|| is_nested);
                return Ok(Some(blob));
            }
        }
        Ok(None)
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        self.inner.list(folder).await
    }

    async fn locate(&self, keys: &Keys, cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        let (mut keys, mut located) = (keys.clone(), None);
        for is_nested in self.candidates() {
            if let Keys::Joined { separator, .. } = &mut keys {
                *separator = if is_nested { '/' } else { '.' };
            }
            located = self.inner.locate(&keys, cells).await?;
            if located.iter().flatten().any(|extent| !matches!(extent, Extent::Absent)) {
                self.nested.get_or_init(|| is_nested);
                break;
            }
        }
        Ok(located)
    }

    async fn suspect_targets(&self) -> Result<Vec<Error>> {
        self.inner.suspect_targets().await
    }

    fn origin(&self) -> Origin {
        self.inner.origin()
    }

    fn name(&self, key: &str) -> String {
        self.inner.name(&if self.nested.get() == Some(&true) { nested(key) } else { key.into() })
    }
}
