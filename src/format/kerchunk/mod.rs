//! Kerchunk reference JSON, versions 0 and 1: a store whose keys are bytes in other files.

mod parse;
mod recognize;
mod table;
mod template;

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use bytes::Bytes;
use table::{Table, Target};

use super::inside::{self, Candidate};
use super::{Description, Indexes, Probe};
use crate::error::{Result, ensure, error};
use crate::store::{
    Blob, Entry, Links, Origin, Reference, SharedStore, Store, Version, Want, join,
};

/// The references in the file at `key`, if that is what it holds.
pub async fn detect(probe: &Probe, key: &str, indexes: &Indexes) -> Result<Option<Description>> {
    let Some(file) = Candidate::open(probe, key).await? else { return Ok(None) };
    let verdict = recognize::is_references(&encoding_rs::UTF_8.decode(&file.start).0);
    if verdict == Some(false) {
        return Ok(None);
    }
    let bytes = file.whole().await?;
    let in_whole = || recognize::is_references(&encoding_rs::UTF_8.decode(&bytes).0);
    if verdict.or_else(in_whole) != Some(true) {
        return Ok(None);
    }
    let mut store = References {
        file: key.into(),
        version: file.version().clone(),
        limit: probe.limit,
        indexes: indexes.share(),
        links: probe.links.clone(),
        origin: probe.store.origin(),
    };
    let table = store.indexes.get(0, async { store.parse(&bytes) }).await?;
    store.origin = store.remote_origin(&table).unwrap_or(store.origin);
    inside::root(probe, Arc::new(store), "kerchunk").await.map(Some)
}

struct References {
    /// The key of the JSON file in its source.
    file: String,
    version: Version,
    limit: u64,
    indexes: Indexes,
    links: Arc<Links>,
    origin: Origin,
}

impl References {
    /// The table, with its size.
    fn parse(&self, bytes: &[u8]) -> Result<(Table, u64)> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!malformed, Damaged, "{}: it is not UTF-8 text", self.file);
        let table = parse::references(&text, self.limit).map_err(|error| error.at(&self.file))?;
        let bytes = table.footprint();
        Ok((table, bytes))
    }

    async fn table(&self) -> Result<Arc<Table>> {
        let reload = async {
            let file = self.links.store.open(&self.file, Want::Known(self.version.clone())).await?;
            let file = file.ok_or_else(|| error!(Changed, "{}: it was removed", self.file))?;
            let bytes = file.read(0..file.len()).await?;
            file.confirm()?;
            self.parse(&bytes)
        };
        self.indexes.get(0, reload).await
    }

    /// fsspec takes paths and bucket keys as they are written, with nothing percent-encoded.
    fn follow(&self, url: &str) -> Result<(SharedStore, String)> {
        let reference: Cow<str> = match url.split_once("://") {
            Some(("file" | "local", path)) => path.into(),
            None | Some(("http" | "https", _)) => url.into(),
            Some(_) => url.replace('%', "%25").replace('#', "%23").replace('?', "%3F").into(),
        };
        self.links.follow(&self.file, &reference)
    }

    fn remote_origin(&self, table: &Table) -> Option<Origin> {
        let urls = table.urls().filter(|url| url.contains("://") && !url.starts_with("file:"));
        let stores = urls.filter_map(|url| Some(self.follow(url).ok()?.0));
        stores.map(|store| store.origin()).find(|origin| origin.remote)
    }
}

fn inline(text: &str) -> Result<Bytes> {
    let Some(encoded) = text.strip_prefix("base64:") else {
        return Ok(Bytes::copy_from_slice(text.as_bytes()));
    };
    let decoded = base64::engine::general_purpose::STANDARD.decode(encoded);
    decoded.map(Into::into).map_err(|cause| error!(Damaged, "it is not valid base64: {cause}"))
}

#[async_trait::async_trait]
impl Store for References {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let table = self.table().await?;
        let Some(target) = table.get(key) else { return Ok(None) };
        let name = self.name(key);
        let follow = |url| self.follow(url).map_err(|error| error.at(&name));
        let reference = match target {
            Target::Inline(text) => {
                let bytes = inline(text).map_err(|error| error.at(&name))?;
                return Ok(Some(Blob::in_memory(&name, bytes, 0)));
            }
            Target::Whole(url) => Reference { target: follow(url)?, range: None },
            Target::Part(url, offset, length) => Reference::part(follow(url)?, offset, length),
        };
        reference.open(&name, want).await.map(Some)
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        Ok(Some(self.table().await?.entries(folder)))
    }

    fn origin(&self) -> Origin {
        self.origin
    }

    fn name(&self, key: &str) -> String {
        join(&self.file, key)
    }
}
