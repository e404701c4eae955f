//! HTTP, S3, GCS and Azure. Only a store's status decides whether a key is absent.
//!
//! The `signer` writes a request, the `client` sends it over the `pool` that all stores share, and
//! `object` and `listing` read the answer. Requests run on the runtime that opened the store, so
//! that decoding never delays a socket.

mod answer;
mod client;
mod failure;
mod listing;
mod object;
mod pool;
mod profile;
mod signer;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use url::Url;

use self::client::Client;
pub use self::object::RemoteObject;
use super::blob::BlobBody;
use super::{Blob, Entry, Marked, Origin, Store, StoreOptions, Want};
use crate::error::Result;

/// What remote stores were asked for.
#[derive(Debug, Default)]
pub struct Traffic {
    pub requests: AtomicU64,
    pub bytes: AtomicU64,
    pub failures: AtomicU64,
}

pub struct RemoteStore(Arc<Client>);

impl RemoteStore {
    /// The store whose keys are relative to `url`. Nothing is sent yet.
    pub fn new(url: &Url, options: &StoreOptions) -> Result<Self> {
        Ok(Self(Arc::new(Client::new(url, options)?)))
    }
}

#[async_trait::async_trait]
impl Store for RemoteStore {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let object = Arc::new(RemoteObject::new(self.0.clone(), key)?);
        let found = object.open(want).await?;
        Ok(found.map(|found| Blob::new(key, found.version, found.held, BlobBody::Remote(object))))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let marked = self.list_marked(folder, "").await?;
        Ok(marked.map(|marked| marked.into_iter().map(|(entry, _)| entry).collect()))
    }

    async fn list_marked(&self, folder: &str, stem: &str) -> Result<Option<Vec<Marked>>> {
        if !self.0.signer.can_list() {
            return Ok(None);
        }
        let (client, path, stem) = (self.0.clone(), self.0.path(folder)?, stem.to_owned());
        let work = async move { listing::entries(&client, &path, &stem).await };
        self.0.spawn(Box::pin(work)).await.map_err(|error| error.at(format_args!("{folder}/")))
    }

    fn origin(&self) -> Origin {
        let max_age = self.0.options.max_age.unwrap_or(Duration::from_secs(10));
        Origin { remote: true, slow: false, max_age, id: self.0.id }
    }
}
