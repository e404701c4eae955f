//! A described group or array, ready to be read.

use std::sync::Arc;

use serde_json::Value;

use super::guard::Guarded;
use crate::array::Attributes;
use crate::error::{Result, error};
use crate::format::{Content, Description, Mask, Probe, unique_id};
use crate::grid::Axis;
use crate::read::{Dense, Engine, SharedValues};
use crate::sparse::{self, Sparse};
use crate::store::{Evidence, SharedStore};

pub struct Node {
    pub description: Arc<Description>,
    pub array: Option<Array>,
    guard: Option<Arc<Guarded>>,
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
        let array = match &description.content {
            Content::Array { chunked, mask } => Some(Array {
                values: Arc::new(Dense::new(chunked.clone())),
                mask: mask.clone(),
                grid: chunked.grid.clone(),
                subchunks: chunked.shards.iter().map(|level| level.subchunk.clone()).collect(),
                codecs: chunked.codecs.clone(),
                sparse: false,
                id: unique_id(),
            }),
            _ => None,
        };
        Self { description, array, guard: None }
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
    pub(super) async fn or_sparse(self, engine: &Engine, probe: &Probe) -> Result<Self> {
        let Some(Sparse { values, grid, codecs }) =
            sparse::open(engine, probe, &self.description).await?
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

    /// The node, with its array's reads checked against the `metadata` that describes it.
    pub(super) fn guarded(mut self, metadata: &Evidence) -> Self {
        if let Some(array) = &mut self.array {
            let guard = Arc::new(Guarded::new(array.values.clone(), metadata.clone()));
            array.values = guard.clone();
            self.guard = Some(guard);
        }
        self
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.is_outdated())
    }

    pub fn attributes(&self) -> &Attributes {
        &self.description.attributes
    }

    pub fn array(&self) -> Result<&Array> {
        self.array.as_ref().ok_or_else(|| {
            error!(
                BadRequest,
                "this is a group, not an array; /v1/nodes and `info` list its children"
            )
        })
    }

    /// Roughly the memory held.
    pub(super) fn footprint(&self) -> u64 {
        let axes =
            self.array.iter().flat_map(|array| &array.grid).map(Axis::footprint).sum::<u64>();
        2 * axes + description_footprint(&self.description)
    }
}

fn description_footprint(description: &Description) -> u64 {
    let content = match &description.content {
        Content::Tree(children) => {
            children.values().map(|child| child.as_deref().map_or(256, description_footprint)).sum()
        }
        Content::Array { chunked, .. } => {
            let inline = chunked.encoding.block().filter(|(_, header)| header.size == 0);
            inline.map_or(0, |(_, header)| header.used)
        }
        _ => 0,
    };
    2048 + content + description.attributes.values().map(json_footprint).sum::<u64>()
}

fn json_footprint(value: &Value) -> u64 {
    let inner = match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(json_footprint).sum(),
        Value::Object(members) => members.values().map(|member| 64 + json_footprint(member)).sum(),
        _ => 0,
    };
    size_of::<Value>() as u64 + inner
}
