//! A described group or array, ready to be read.

use std::sync::Arc;

use serde_json::Value;

use super::Collected;
use crate::array::Attributes;
use crate::error::{Result, error};
use crate::format::{Content, Description, Mask, Probe, unique_id};
use crate::grid::Axis;
use crate::read::{Engine, SharedValues, values_of};
use crate::sparse::{self, Sparse};
use crate::store::SharedStore;

pub struct Node {
    pub description: Arc<Description>,
    pub array: Option<Array>,
    pub collected: Option<Box<Collected>>,
}

pub struct Array {
    /// The stored values.
    pub values: SharedValues,
    /// Which of them the format itself marks as missing.
    pub mask: Option<Mask>,
    /// The grid of stored objects.
    pub grid: Vec<Axis>,
    /// The subchunk shape at each level of sharding.
    pub subchunks: Vec<Vec<u64>>,
    pub codecs: Vec<Value>,
    /// Whether `values` gives sparse pieces.
    pub sparse: bool,
    /// Names what is derived from this array in the engine's cache.
    pub id: u64,
}

impl Node {
    pub fn new(description: Arc<Description>) -> Self {
        let array = values_of(&description.content).and_then(|values| {
            let (grid, codecs, mask, shards) = match &description.content {
                Content::Array { chunked, mask } => {
                    (&chunked.grid, &chunked.codecs, mask.clone(), &chunked.shards[..])
                }
                Content::Joined(joined) => (&joined.grid, &joined.codecs, None, &[][..]),
                _ => return None,
            };
            let subchunks = shards.iter().map(|level| level.subchunk.clone()).collect();
            let (grid, codecs, id) = (grid.clone(), codecs.clone(), unique_id());
            Some(Array { values, mask, grid, subchunks, codecs, sparse: false, id })
        });
        Self { description, array, collected: None }
    }

    pub fn folder(store: &SharedStore, prefix: String) -> Self {
        let content = Content::Folder { store: store.clone(), prefix };
        Self::new(Arc::new(Description {
            format: "folder",
            attributes: Attributes::new(),
            content,
        }))
    }

    /// The node, as an array if it is a group that holds a sparse matrix.
    pub(super) async fn or_sparse(self, engine: &Engine, probe: &Probe, key: &str) -> Result<Self> {
        let Some(Sparse { values, grid, codecs }) =
            sparse::open(engine, probe, key, &self.description).await?
        else {
            return Ok(self);
        };
        let array = Array {
            values,
            mask: None,
            grid,
            subchunks: Vec::new(),
            codecs,
            sparse: true,
            id: unique_id(),
        };
        Ok(Self { array: Some(array), ..self })
    }

    /// Whether chunks mean the same here as in `earlier`, and if so, whether the array has grown.
    pub(super) fn continues(&self, earlier: &Self) -> Option<bool> {
        let (new, old) = match (&self.array, &earlier.array) {
            _ if self.attributes() != earlier.attributes() => return None,
            (Some(new), Some(old)) => (new, old),
            (new, old) => return (new.is_none() && old.is_none()).then_some(false),
        };
        let (now, then) = (new.values.info(), old.values.info());
        let order = |node: &Self| match &node.description.content {
            Content::Array { chunked, .. } => {
                Some((chunked.encoding.axes(chunked.grid.len()), chunked.encoding.swap.clone()))
            }
            _ => None,
        };
        let is_alike = (&now.dtype, &now.fill, &now.dims) == (&then.dtype, &then.fill, &then.dims)
            && (&new.codecs, &new.subchunks) == (&old.codecs, &old.subchunks)
            && order(self) == order(earlier)
            && new.grid.iter().zip(&old.grid).all(|(new, old)| new.extends(old));
        is_alike.then(|| now.shape != then.shape)
    }

    /// Whether its children lie inside a file or a repository, and not at keys of the source.
    pub(super) fn is_in_file(&self, source: &super::Source) -> bool {
        match &self.description.content {
            Content::Folder { .. } if self.description.format == "icechunk" => true,
            Content::Folder { store, .. } => store.name("") != source.store.name(""),
            Content::Tree(_) | Content::Array { .. } | Content::Joined(_) => true,
        }
    }

    pub fn attributes(&self) -> &Attributes {
        &self.description.attributes
    }

    pub fn array(&self) -> Result<&Array> {
        self.array.as_ref().ok_or_else(|| {
            error!(
                BadRequest,
                "this is a group, not an array; /v1/nodes and `info` list its children, and \
                 vars reads several of them"
            )
        })
    }

    /// Roughly the memory held.
    pub(super) fn footprint(&self) -> u64 {
        let axes =
            self.array.iter().flat_map(|array| &array.grid).map(Axis::footprint).sum::<u64>();
        2 * axes + self.description.footprint()
    }
}
