//! The objects that references name. A batch has one for each URL, so that its ranges are merged.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use crate::error::Result;
use crate::store::{Links, Object, Origin, SharedStore};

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

    /// That of the first remote target, if there is one.
    pub fn remote_origin<'u>(&self, urls: impl Iterator<Item = &'u str>) -> Option<Origin> {
        let urls = urls.filter(|url| url.contains("://") && !url.starts_with("file:"));
        let stores = urls.filter_map(|url| Some(self.follow(url).ok()?.0));
        stores.map(|store| store.origin()).find(|origin| origin.remote)
    }
}
