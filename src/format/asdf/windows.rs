//! Blocks as a store, each a window of the file.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::Blocks;
use crate::error::{Result, bail};
use crate::store::{Blob, Entry, Origin, SharedStore, Store, Want};

/// The bytes of the file that a key stands for, or `None` if it is absent.
pub trait Locate: Fn(&str) -> Result<Option<Range<u64>>> + Send + Sync + 'static {}

impl<F: Fn(&str) -> Result<Option<Range<u64>>> + Send + Sync + 'static> Locate for F {}

struct Windows<F> {
    file: Arc<Blocks>,
    locate: F,
}

pub fn over(file: &Arc<Blocks>, locate: impl Locate) -> SharedStore {
    Arc::new(Windows { file: file.clone(), locate })
}

#[async_trait::async_trait]
impl<F: Locate> Store for Windows<F> {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let Some(window) = (self.locate)(key)? else { return Ok(None) };
        let want = match want {
            Want::All(most) if (1..=most).contains(&(window.end - window.start)) => {
                Want::Range(window.clone())
            }
            Want::Known(version) => Want::Known(version),
            _ => Want::Nothing,
        };
        match self.file.probe.store.open(&self.file.key, want).await? {
            Some(blob) if self.file.describe(blob.version()).await? => blob.slice(window).map(Some),
            // In a file that was written anew, these bytes may be anything.
            _ => {
                bail!(Changed, "{}: it changed while it was being read; try again", self.name(key))
            }
        }
    }

    async fn list(&self, _: &str) -> Result<Option<Vec<Entry>>> {
        Ok(None)
    }

    fn origin(&self) -> Origin {
        self.file.probe.store.origin()
    }

    fn name(&self, _: &str) -> String {
        self.file.name()
    }
}
