//! A node's `zarr.json`, and the two ways in which clients list a group.
//!
//! Consolidated metadata has all that can be read below a group, or is left out. Clients then ask
//! for the group's own URL, which has all its readable children, or is an error.

use futures::{StreamExt, stream};
use percent_encoding::percent_encode_byte;
use serde_json::{Map, Value, json};

use super::compression::Compression;
use super::grid::chunk_shape;
use super::{ZarrView, attributes, spelling};
use crate::catalog::Node;
use crate::dataset::is_lasting;
use crate::error::{Kind, Result};
use crate::output::UniqueNames;
use crate::store::join;
use crate::views::{all_readable, children};

/// A group with more below it than this has no consolidated metadata.
const MOST_NODES: usize = 20_000;
const MOST_BYTES: usize = 16 << 20;
/// How many groups are listed at once, and how many children of each are described.
const LISTINGS: usize = 8;
const CHILDREN: usize = 16;

impl ZarrView {
    /// The document, with those of all descendants if it is a group's.
    pub(super) async fn document(&self, path: &str) -> Result<Vec<u8>> {
        let mut document = self.own(path, &*self.snapshot.node(path).await?).await?;
        if is_group(&document)
            && let Some(documents) = self.descendants(path).await?
        {
            document["consolidated_metadata"] = consolidated(documents);
        }
        Ok(document.to_string().into())
    }

    /// A link to each child, which is how fsspec lists a folder on a web server.
    pub(super) async fn listing(&self, path: &str) -> Result<Vec<u8>> {
        let mut page = String::from("<!doctype html><meta charset=utf-8>\n");
        for (name, _) in self.members(path.into()).await? {
            page += &format!("<a href=\"{0}\">{0}</a><br>\n", inert(&name));
        }
        Ok(page.into())
    }

    async fn own(&self, path: &str, node: &Node) -> Result<Value> {
        let Some(array) = self.array(path, node, true).await? else {
            let attributes = attributes::of_group(&self.snapshot, path, node).await?;
            return Ok(json!({"zarr_format": 3, "node_type": "group", "attributes": attributes}));
        };
        let (info, chunk_shape) = (array.values.info(), chunk_shape(&array));
        let mut codecs = vec![spelling::serializer(&info.dtype)];
        codecs.extend(Compression::of(&array, &chunk_shape).map(|own| own.0.spelled(&info.dtype)));
        let mut document = json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": info.shape,
            "data_type": spelling::data_type(&info.dtype)?,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": spelling::fill_value(&info.dtype, &info.fill)?,
            "codecs": codecs,
            "attributes": attributes::of_array(&self.snapshot, &array).await?,
        });
        let dims = &array.variable.dims;
        if dims.iter().any(Option::is_some) {
            // TensorStore refuses a name that repeats, as on a covariance matrix.
            let mut names = UniqueNames::default();
            document["dimension_names"] =
                dims.iter().map(|dim| dim.as_deref().map(|name| names.claim(name))).collect();
        }
        Ok(document)
    }

    /// The name and the document of each child that can be read.
    async fn members(&self, group: String) -> Result<Vec<(String, Value)>> {
        let (group, source) = (&group, self.snapshot.source(&group)?);
        let mut children = children(&self.snapshot, group).await?;
        let key = group.split_once('/').map_or("", |(_, key)| key);
        children.retain(|(name, _)| !source.is_loop(&join(key, name)));
        let describe = |(name, node): crate::views::ViewChild| async move {
            let document = self.own(&join(group, &name), &*node?).await?;
            Ok((name, document))
        };
        let described = stream::iter(children).map(describe).buffered(CHILDREN);
        all_readable(described.collect::<Vec<_>>().await)
    }

    /// The documents below a group by relative path, or `None` unless they are all of them.
    async fn descendants(&self, root: &str) -> Result<Option<Map<String, Value>>> {
        let (mut documents, mut bytes, mut groups) = (Map::new(), 0, vec![String::new()]);
        while !groups.is_empty() {
            let list = |group: String| async move {
                let members = self.members(format!("{root}/{group}").trim_end_matches('/').into());
                (group, members.await)
            };
            let mut level = stream::iter(std::mem::take(&mut groups)).map(list).buffered(LISTINGS);
            while let Some((group, members)) = level.next().await {
                let members = match members {
                    Ok(members) => members,
                    // A bucket that may be read but not listed is no reason to fail.
                    Err(error) if is_lasting(&error) || error.kind() == Kind::StoreFailed => {
                        return Ok(None);
                    }
                    Err(error) => return Err(error),
                };
                for (name, mut document) in members {
                    let path = join(&group, &name);
                    if is_group(&document) {
                        // As zarr-python writes it: the group's children are in the one flat list.
                        document["consolidated_metadata"] = consolidated(Map::new());
                        groups.push(path.clone());
                    }
                    bytes += document.to_string().len();
                    documents.insert(path, document);
                    if documents.len() > MOST_NODES || bytes > MOST_BYTES {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(Some(documents))
    }
}

fn is_group(document: &Value) -> bool {
    document["node_type"] == "group"
}

fn consolidated(documents: Map<String, Value>) -> Value {
    let mut member = json!({"kind": "inline", "must_understand": false});
    member["metadata"] = documents.into();
    member
}

/// A name that is neither markup nor another URL. fsspec takes a link as it is written, so
/// nothing else is escaped.
fn inert(name: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\'' | '<' | '>' | '&' | ':' | '%' | '#' | '?' | '\\' | '\0'..' ' => {
            percent_encode_byte(c as u8).into()
        }
        _ => c.to_string(),
    };
    name.chars().map(escape).collect()
}
