//! An object with the groups that lead to it, and following links from one to the next.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::file::Hdf5;
use super::header::{ObjectHeader, check_extension};
use super::links::{self, GroupLinks, Link};
use super::netcdf;
use crate::error::{Error, Kind, Result, bail, ensure, error, excerpt};
use crate::format::kit::File;
use crate::store::Watch;

/// How many soft and external links one name may lead through, as in the HDF5 library.
const MOST_HOPS: u32 = 16;
/// How many groups may lie above an object.
const DEEPEST: usize = 256;

pub struct Hdf5Object {
    pub h5: Hdf5,
    pub address: u64,
    pub header: Arc<ObjectHeader>,
    /// The name of the hard link that led here.
    pub name: String,
    pub parent: Option<Arc<Self>>,
    /// Whether its file is NetCDF-4.
    pub is_netcdf: bool,
}

impl Hdf5Object {
    /// The root group, if the file is HDF5.
    pub async fn root(file: File) -> Result<Option<Arc<Self>>> {
        let Some(h5) = Hdf5::open(file).await? else { return Ok(None) };
        check_extension(&h5).await?;
        let (address, header) = (h5.root, ObjectHeader::read(&h5, h5.root).await?);
        let is_netcdf = netcdf::is_netcdf(&h5, &header).await?;
        Ok(Some(Arc::new(Self {
            h5,
            address,
            header,
            name: String::new(),
            parent: None,
            is_netcdf,
        })))
    }

    pub fn format(&self) -> &'static str {
        if self.is_netcdf { "netcdf4" } else { "hdf5" }
    }

    /// The groups above it, nearest first.
    pub fn ancestors(&self) -> Vec<&Arc<Self>> {
        std::iter::successors(self.parent.as_ref(), |group| group.parent.as_ref()).collect()
    }

    /// The root group of its file.
    pub fn top(self: &Arc<Self>) -> Arc<Self> {
        self.ancestors().pop().unwrap_or(self).clone()
    }

    pub async fn links(&self) -> Result<Arc<GroupLinks>> {
        links::list(&self.h5, self.address, &self.header).await
    }

    pub async fn link(&self, name: &str) -> Result<Option<Link>> {
        match self.header.is_group() {
            true => links::find(&self.h5, self.address, &self.header, name).await,
            false => Ok(None),
        }
    }

    /// What the link `name` of this group leads to, if anything.
    pub async fn follow(
        self: &Arc<Self>,
        watch: &Watch,
        name: &str,
        link: Link,
    ) -> Result<Option<Arc<Self>>> {
        ObjectWalk { watch, hops: 0 }.follow(self.clone(), name, link).await
    }

    /// The object at a path from this group.
    pub async fn at(self: &Arc<Self>, watch: &Watch, path: &str) -> Result<Option<Arc<Self>>> {
        ObjectWalk { watch, hops: 0 }.along(self.clone(), path).await
    }
}

/// The file that `reference` names. Like the HDF5 library, this looks for a file that is not at its
/// absolute path beside the file that refers to it.
pub async fn other_file(h5: &Hdf5, watch: &Watch, reference: &str) -> Result<Option<File>> {
    let found = h5.file.follow(watch, reference).await;
    let is_missing = match &found {
        Ok(file) => file.is_none(),
        Err(error) => error.kind() == Kind::Forbidden,
    };
    if is_missing
        && let Some((_, name)) = reference.rsplit_once('/').filter(|_| reference.starts_with('/'))
        && let Some(beside) = h5.file.follow(watch, name).await?
    {
        return Ok(Some(beside));
    }
    found
}

pub fn missing(reference: &str) -> Error {
    error!(Damaged, "it refers to {}, which does not exist", excerpt(reference))
}

/// The root group of the HDF5 file that `reference` names, if that exists.
pub async fn other_root(
    h5: &Hdf5,
    watch: &Watch,
    reference: &str,
) -> Result<Option<Arc<Hdf5Object>>> {
    let Some(file) = other_file(h5, watch, reference).await? else { return Ok(None) };
    match Hdf5Object::root(file.clone()).await.map_err(|error| error.at(file.name()))? {
        Some(root) => file.release_start().await.map(|()| Some(root)),
        None => bail!(Damaged, "it refers to {}, which is not an HDF5 file", file.name()),
    }
}

struct ObjectWalk<'a> {
    watch: &'a Watch,
    hops: u32,
}

impl ObjectWalk<'_> {
    async fn follow(
        &mut self,
        group: Arc<Hdf5Object>,
        name: &str,
        link: Link,
    ) -> Result<Option<Arc<Hdf5Object>>> {
        self.hops += u32::from(!matches!(link, Link::Hard(_)));
        ensure!(
            self.hops <= MOST_HOPS,
            Damaged,
            "its links run in a circle, or over {MOST_HOPS} deep"
        );
        match link {
            Link::Hard(address) => {
                ensure!(
                    group.ancestors().len() < DEEPEST,
                    TooLarge,
                    "it lies over {DEEPEST} groups deep"
                );
                let (h5, is_netcdf) = (group.h5.clone(), group.is_netcdf);
                let header = ObjectHeader::read(&h5, address).await?;
                Ok(Some(Arc::new(Hdf5Object {
                    h5,
                    address,
                    header,
                    name: name.into(),
                    parent: Some(group),
                    is_netcdf,
                })))
            }
            Link::Soft(path) => self.along(group, &path).await,
            Link::External { file, path } => {
                let root = other_root(&group.h5, self.watch, &file).boxed().await?;
                self.along(root.ok_or_else(|| missing(&file))?, &path).await
            }
            Link::Custom(class) => {
                bail!(Unsupported, "links of the user-defined class {class} are not supported")
            }
        }
    }

    fn along<'b>(
        &'b mut self,
        from: Arc<Hdf5Object>,
        path: &'b str,
    ) -> BoxFuture<'b, Result<Option<Arc<Hdf5Object>>>> {
        async move {
            let mut object = if path.starts_with('/') { from.top() } else { from };
            for name in path.split('/') {
                if matches!(name, "" | ".") {
                    continue;
                }
                let Some(link) = object.link(name).await? else { return Ok(None) };
                let Some(next) = self.follow(object, name, link).await? else { return Ok(None) };
                object = next;
            }
            Ok(Some(object))
        }
        .boxed()
    }
}
