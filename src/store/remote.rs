//! HTTP, S3, GCS and Azure, through `object_store`.
//!
//! Requests run on the runtime that opened the store, so that decoding never delays a socket.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{Attribute, GetOptions, GetRange, GetResult, ObjectMeta, ObjectStore};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::blob::{Body, changed};
use super::failure::{explain, is_absence, status};
use super::{Blob, Entry, Origin, Store, Version, Want};
use crate::error::{Kind, Result, bail, ensure, error};
use crate::memory::Buffer;

/// What remote stores were asked for.
#[derive(Debug, Default)]
pub struct Traffic {
    pub requests: AtomicU64,
    pub bytes: AtomicU64,
    pub failures: AtomicU64,
}

#[derive(Clone)]
pub struct RemoteStore(pub(super) Arc<Client>);

pub(super) struct Client {
    pub objects: Box<dyn ObjectStore>,
    pub prefix: Path,
    pub runtime: Handle,
    /// Bounds the requests in flight.
    pub slots: tokio::sync::Semaphore,
    pub max_age: Duration,
    pub can_list: bool,
    pub has_suffix_ranges: bool,
    pub forbidden_is_absent: bool,
    pub traffic: Arc<Traffic>,
}

/// One key of a remote store.
pub struct Object {
    client: Arc<Client>,
    key: String,
    path: Path,
}

type Fetched = Option<(Version, (u64, Bytes))>;

impl Client {
    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(super::join(self.prefix.as_ref(), key))
            .map_err(|_| error!(NotFound, "{key}: an object store cannot hold this key"))
    }

    async fn run<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let _slot = self.slots.acquire().await;
        self.traffic.requests.fetch_add(1, Relaxed);
        let outcome = AbortOnDropHandle::new(self.runtime.spawn(request)).await?;
        outcome.inspect_err(|_| _ = self.traffic.failures.fetch_add(1, Relaxed))
    }
}

impl Object {
    async fn fetch(self: &Arc<Self>, options: GetOptions, most: u64) -> Result<Fetched> {
        let object = self.clone();
        self.client.run(async move { object.get(options, most).await }).await
    }

    async fn get(&self, options: GetOptions, most: u64) -> Result<Fetched> {
        use object_store::Error::{NotFound, PermissionDenied};
        let (key, head) = (&self.key, options.head);
        let answer = match self.client.objects.get_opts(&self.path, options).await {
            Err(NotFound { source, .. }) if is_absence(&source.to_string()) => return Ok(None),
            Err(PermissionDenied { .. }) if self.client.forbidden_is_absent => return Ok(None),
            answer => answer.map_err(|error| explain(key, &error))?,
        };
        if let Some(encoding) = answer.attributes.get(&Attribute::ContentEncoding) {
            let encoding = encoding.as_ref();
            let plain = matches!(encoding, "" | "identity" | "aws-chunked");
            ensure!(
                plain,
                Unsupported,
                "{key}: the store sends it with Content-Encoding {encoding}, which is not supported"
            );
        }
        let (mut version, Range { start, end }) = (version(&answer.meta), answer.range.clone());
        let wanted = !head && end - start <= most;
        let bytes = if wanted { self.download(answer).await? } else { Bytes::new() };
        if !version.is_telling() && bytes.len() as u64 == version.size {
            version.content = Some(twox_hash::XxHash3_64::oneshot(&bytes));
        }
        Ok(Some((version, (start, bytes))))
    }

    async fn download(&self, answer: GetResult) -> Result<Bytes> {
        let key = &self.key;
        let mut buffer = Buffer::new((answer.range.end - answer.range.start) as usize);
        let (mut body, mut filled) = (answer.into_stream(), 0);
        while let Some(part) = body.try_next().await.map_err(|error| explain(key, &error))? {
            let Some(space) = buffer.get_mut(filled..filled + part.len()) else {
                bail!(StoreFailed, "{key}: the store sent more than it announced");
            };
            space.copy_from_slice(&part);
            filled += part.len();
        }
        self.client.traffic.bytes.fetch_add(filled as u64, Relaxed);
        ensure!(
            filled == buffer.len(),
            StoreFailed,
            "{key}: the store sent less than it announced"
        );
        Ok(buffer.freeze())
    }

    /// Reads a range that is not empty and exists at version `pinned`.
    pub async fn read(self: &Arc<Self>, range: Range<u64>, pinned: &Version) -> Result<Bytes> {
        // A weak ETag never matches, so the answer's version is compared as well.
        let if_match =
            pinned.etag.as_deref().filter(|etag| !etag.starts_with("W/")).map(Into::into);
        let (start, len) = (range.start, range.end - range.start);
        let options = GetOptions { if_match, range: Some(range.into()), ..Default::default() };
        let fetched = match self.fetch(options, len).await {
            // It has become too short for a range that it had.
            Err(error) if error.kind() == Kind::Damaged => None,
            fetched => fetched?,
        };
        match fetched {
            Some((version, (offset, bytes))) if version.tag == pinned.tag => {
                let right = (offset, bytes.len() as u64) == (start, len);
                ensure!(
                    right,
                    StoreFailed,
                    "{}: the store sent another range than was asked for",
                    self.key
                );
                Ok(bytes)
            }
            _ => Err(changed(&self.key)),
        }
    }
}

#[async_trait::async_trait]
impl Store for RemoteStore {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let object =
            Arc::new(Object { client: self.0.clone(), key: key.into(), path: self.0.path(key)? });
        let ranged = |range| GetOptions { range: Some(range), ..Default::default() };
        let fetched = match want {
            Want::Known(version) => Some((version, Default::default())),
            Want::All(most) => object.fetch(GetOptions::default(), most).await?,
            Want::Range(range) if !range.is_empty() => {
                object.fetch(ranged(range.clone().into()), range.end - range.start).await?
            }
            Want::Tail(len) if len > 0 && self.0.has_suffix_ranges => {
                object.fetch(ranged(GetRange::Suffix(len)), len).await?
            }
            _ => object.fetch(GetOptions { head: true, ..Default::default() }, 0).await?,
        };
        Ok(fetched.map(|(version, held)| Blob::new(key, version, held, Body::Remote(object))))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        if !self.0.can_list {
            return Ok(None);
        }
        let (client, path, folder) = (self.0.clone(), self.0.path(folder)?, format!("{folder}/"));
        let request = async move {
            let listing = match client.objects.list_with_delimiter(Some(&path)).await {
                Err(error)
                    if client.forbidden_is_absent && status(&error.to_string()) == Some(403) =>
                {
                    return Ok(None);
                }
                listing => listing.map_err(|error| explain(&folder, &error))?,
            };
            let folders = listing.common_prefixes.iter().map(|path| (path, true));
            let files = listing.objects.iter().map(|object| (&object.location, false));
            // Some tools mark a folder with an empty object of its own name.
            let below = folders.chain(files).filter(|&(found, _)| *found != path);
            let entry = |(path, is_folder): (&Path, bool)| {
                Some(Entry { name: path.filename()?.into(), is_folder })
            };
            Ok(Some(below.filter_map(entry).collect()))
        };
        self.0.run(request).await
    }

    fn origin(&self) -> Origin {
        Origin { remote: true, max_age: self.0.max_age, id: Arc::as_ptr(&self.0).addr() as u64 }
    }
}

fn version(meta: &ObjectMeta) -> Version {
    // A missing Last-Modified arrives as 1970.
    let modified = (meta.last_modified.timestamp() != 0).then(|| meta.last_modified.into());
    let time_mark = meta.e_tag.is_none().then_some(modified);
    let mut version = Version::new(meta.size, modified, (&meta.e_tag, time_mark));
    version.etag = meta.e_tag.as_deref().map(Into::into);
    version.conclusive &= version.is_telling();
    version
}
