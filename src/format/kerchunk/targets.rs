//! The objects that references name. A batch has one for each URL, so that its ranges are merged.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use crate::error::{Error, Result, error};
use crate::store::{Blob, Links, Object, Origin, SharedStore, Want};

/// Files that were copied or unpacked together have dates this close, in any order.
const SAME_TIME: Duration = Duration::from_secs(2);

pub struct Targets<'a> {
    links: &'a Links,
    /// The key of the references themselves.
    from: &'a str,
    /// The table that holds them, which stays in use until its objects have been read.
    table: Arc<dyn Any + Send + Sync>,
    objects: foldhash::HashMap<Box<str>, Arc<Object>>,
}

impl<'a> Targets<'a> {
    pub fn new(links: &'a Links, from: &'a str, table: Arc<dyn Any + Send + Sync>) -> Self {
        Self { links, from, table, objects: Default::default() }
    }

    pub fn object(&mut self, url: &str) -> Result<Arc<Object>> {
        if let Some(object) = self.objects.get(url) {
            return Ok(object.clone());
        }
        let object = Object::referred_to(self.follow(url)?).found_in(self.table.clone());
        Ok(self.objects.entry(url.into()).or_insert(object.into()).clone())
    }

    /// fsspec takes paths and bucket keys as they are written, with nothing percent-encoded.
    fn follow(&self, url: &str) -> Result<(SharedStore, String)> {
        let reference: Cow<str> = match url.split_once("://") {
            Some(("file" | "local", path)) => path.into(),
            None | Some(("http" | "https", _)) => url.into(),
            Some(_) => url.replace('%', "%25").replace('#', "%23").replace('?', "%3F").into(),
        };
        self.links.follow(self.from, &reference)
    }

    /// A problem for each target that was written after `references`, which may since point amiss.
    ///
    /// A target that cannot be opened is left for reading to report.
    pub async fn newer_than(&self, references: &Blob, urls: BTreeSet<&str>) -> Vec<Error> {
        let Some(made) = references.written() else { return Vec::new() };
        let suspect = |(store, key): (SharedStore, String)| async move {
            let written = store.open(&key, Want::Nothing).await.ok()??.written()?;
            (written.duration_since(made).ok()? > SAME_TIME).then(|| {
                error!(
                    Damaged,
                    "{}: it is newer than {}, whose offsets may no longer fit it; make the \
                     references again",
                    store.name(&key),
                    references.name()
                )
            })
        };
        let targets = urls.into_iter().filter_map(|url| self.follow(url).ok());
        let checks: Vec<_> = targets.map(suspect).collect();
        let outcomes: Vec<_> = stream::iter(checks).buffered(32).collect().await;
        outcomes.into_iter().flatten().collect()
    }

    /// That of the first remote target, if there is one.
    pub fn remote_origin<'u>(&self, urls: impl Iterator<Item = &'u str>) -> Option<Origin> {
        let urls = urls.filter(|url| url.contains("://") && !url.starts_with("file:"));
        let stores = urls.filter_map(|url| Some(self.follow(url).ok()?.0));
        stores.map(|store| store.origin()).find(|origin| origin.remote)
    }
}
