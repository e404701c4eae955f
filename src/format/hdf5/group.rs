//! A group, whose members are described when they are asked for.
//!
//! Links may lead back to a group above. A path through them works, but a group that lies inside
//! itself lists no members there, so that every walk ends.

use std::sync::Arc;

use futures::FutureExt;

use super::attributes::ObjectAttributes;
use super::object::Hdf5Object;
use super::{dataset, netcdf};
use crate::error::Result;
use crate::format::{Content, Description, Tree};
use crate::store::Watch;

struct Hdf5Group {
    object: Arc<Hdf5Object>,
    /// The groups that the path has led through.
    above: Vec<Arc<Hdf5Object>>,
}

pub async fn describe(object: Arc<Hdf5Object>, above: &[Arc<Hdf5Object>]) -> Result<Description> {
    let attributes =
        ObjectAttributes::read(&object.h5, &object.header).await?.shown(object.is_netcdf);
    let format = object.format();
    let content = Content::Tree(Arc::new(Hdf5Group { object, above: above.into() }));
    Ok(Description { format, attributes, content })
}

impl Hdf5Group {
    async fn members(&self) -> Result<Vec<String>> {
        let Hdf5Object { h5, address, is_netcdf, .. } = &*self.object;
        let is_this = |other: &Arc<Hdf5Object>| {
            other.address == *address && other.h5.file.name() == h5.file.name()
        };
        if self.above.iter().any(is_this) {
            return Ok(Vec::new());
        }
        if *is_netcdf {
            return netcdf::names(&self.object).await;
        }
        Ok(self.object.links().await?.by_name.keys().cloned().collect())
    }

    async fn member(&self, watch: &Watch, name: &str) -> Result<Option<Description>> {
        // No path has this name. A cooler's pixels need what lies beside them.
        if name == ".." {
            let Some(parent) = self.object.parent.clone() else { return Ok(None) };
            return describe(parent, &[]).await.map(Some);
        }
        let link = match self.object.is_netcdf {
            true => netcdf::link(&self.object, name).await?,
            false => self.object.link(name).await?,
        };
        let Some(link) = link else { return Ok(None) };
        match self.object.follow(watch, name, link).await? {
            Some(object) if object.header.is_group() => {
                let above = [&self.above[..], std::slice::from_ref(&self.object)].concat();
                describe(object, &above).await.map(Some)
            }
            Some(object) if object.header.is_dataset() => {
                dataset::describe(&object, watch, 0).boxed().await
            }
            // A named type, or a soft link to nothing.
            _ => Ok(None),
        }
    }
}

#[async_trait::async_trait]
impl Tree for Hdf5Group {
    async fn names(&self) -> Result<Vec<String>> {
        let mut names =
            self.members().await.map_err(|error| error.at(self.object.h5.file.name()))?;
        names.retain(|name| !matches!(name.as_str(), "" | "." | "..") && !name.contains('/'));
        Ok(names)
    }

    async fn child(&self, watch: &Watch, name: &str) -> Result<Option<Arc<Description>>> {
        let member = self.member(watch, name).await;
        Ok(member.map_err(|error| error.at(self.object.h5.file.name()))?.map(Arc::new))
    }
}
