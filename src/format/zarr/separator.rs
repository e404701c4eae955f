//! Older writers nested chunks in folders without saying so in `.zarray`.

use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::store::{Blob, Entry, Origin, SharedStore, Store, Want};

/// Finds the chunk `0.1` under that key or as `0/1`. The first chunk found settles which.
pub struct EitherSeparator {
    inner: SharedStore,
    nested: OnceLock<bool>,
}

impl EitherSeparator {
    pub fn over(inner: &SharedStore) -> SharedStore {
        Arc::new(Self { inner: inner.clone(), nested: OnceLock::new() })
    }
}

fn nested(key: &str) -> String {
    let (folder, cell) = key.split_at(key.rfind('/').unwrap_or(0));
    folder.to_owned() + &cell.replace('.', "/")
}

#[async_trait::async_trait]
impl Store for EitherSeparator {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        for is_nested in [false, true] {
            if self.nested.get().is_some_and(|&settled| settled != is_nested) {
                continue;
            }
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

    fn origin(&self) -> Origin {
        self.inner.origin()
    }

    fn name(&self, key: &str) -> String {
        self.inner.name(key)
    }
}
