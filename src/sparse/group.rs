//! The group that holds a matrix's arrays: at Zarr keys, or inside a file.

use std::sync::Arc;

use super::matrix::ComponentArray;
use crate::error::{Error, Result, bail};
use crate::format::{Content, Description, Probe, Tree, zarr};
use crate::read::Dense;
use crate::store::join;

pub struct MatrixGroup<'a> {
    pub probe: &'a Probe,
    /// The group's key in the probe's store, or what it would be if its file were a folder.
    pub key: &'a str,
    pub tree: Option<&'a Arc<dyn Tree>>,
}

impl MatrixGroup<'_> {
    /// What lies at a path from the group.
    pub async fn find(&self, path: &str) -> Result<Option<Arc<Description>>> {
        let Some(mut tree) = self.tree.cloned() else {
            return Ok(zarr::detect(self.probe, &join(self.key, path)).await?.map(Arc::new));
        };
        let (groups, name) = path.rsplit_once('/').unwrap_or(("", path));
        for group in groups.split_terminator('/') {
            match tree.child(&self.probe.watch, group).await?.as_deref() {
                Some(Description { content: Content::Tree(inner), .. }) => tree = inner.clone(),
                _ => return Ok(None),
            }
        }
        tree.child(&self.probe.watch, name).await
    }

    /// The group above, where a file has one and can tell.
    pub async fn parent(&self) -> Result<Option<Arc<Description>>> {
        if self.tree.is_some() { self.find("..").await } else { Ok(None) }
    }

    /// Whether this is where AnnData keeps a matrix of observations by variables.
    pub fn is_in_anndata(&self) -> bool {
        let mut names = self.key.rsplit('/');
        names.next() == Some("X") || names.next() == Some("layers")
    }

    pub fn blame(&self, error: Error) -> Error {
        let name = self.probe.store.name(self.key);
        if name.is_empty() { error } else { error.at(name) }
    }

    /// An array of one axis that must be there, unless its name is empty.
    pub async fn member(&self, path: &str) -> Result<Option<ComponentArray>> {
        if path.is_empty() {
            return Ok(None);
        }
        let name = self.probe.store.name(&join(self.key, path));
        let found = self.find(path).await?;
        let Some(Description { content: Content::Array { chunked, .. }, .. }) = found.as_deref()
        else {
            bail!(Damaged, "{name}: the sparse matrix needs this array, and it is missing");
        };
        let [len] = chunked.info.shape[..] else {
            bail!(Damaged, "{name}: it does not have one axis")
        };
        let (dtype, codecs) = (chunked.info.dtype.clone(), chunked.codecs.clone());
        Ok(Some(ComponentArray {
            name,
            len,
            dtype,
            codecs,
            values: Arc::new(Dense::new(chunked.clone())),
        }))
    }
}
