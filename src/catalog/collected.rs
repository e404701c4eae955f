//! Nodes that no file describes, because a collection makes them from its members'.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::{Array, Node, no_node};
use crate::array::Attributes;
use crate::error::{Error, Result};
use crate::format::{Content, Description};
use crate::grid::Take;
use crate::read::SharedValues;
use crate::store::Time;

/// A source whose nodes are all made at once, so that one root is one version of them all.
#[async_trait::async_trait]
pub trait Assembled: Send + Sync {
    /// The root, as it was at some time from `since` on.
    async fn root(self: Arc<Self>, since: Time) -> Result<Arc<Node>>;
}

/// The names of the members that hold some of these takes, in no more than this many cells.
type MemberNames = Box<dyn Fn(&[Take], usize) -> Vec<Arc<str>> + Send + Sync>;

/// What a node of a collection has beyond an ordinary one.
#[derive(Default)]
pub struct Collected {
    /// An array has some too if it is the root: the coordinates that its members' names give.
    pub children: BTreeMap<String, Result<Arc<Node>>>,
    /// Only the root has this.
    pub overview: Option<Overview>,
    /// The stored elements that the members take as missing.
    pub fills: Vec<Vec<u8>>,
    /// The decoded values, where some have no member and so cannot be decoded from stored ones.
    pub decoded: Option<SharedValues>,
    /// Why there are no stored values, if the array holds decoded ones in their place.
    pub refusal: Option<Error>,
    pub members: Option<MemberNames>,
}

/// What a collection is made of.
#[derive(Clone, Serialize, utoipa::ToSchema)]
pub struct Overview {
    /// How many files or stores it has.
    pub members: u64,
    /// The axis along which they are joined.
    pub axis: Option<String>,
    /// A sentence for each of the first 100 stretches that no member holds.
    pub gaps: Vec<String>,
}

impl Node {
    pub fn collected(
        format: &'static str,
        attributes: Attributes,
        array: Option<Array>,
        collected: Collected,
    ) -> Self {
        let content = Content::Tree(Arc::new(BTreeMap::new()));
        let description = Arc::new(Description { format, attributes, content });
        Self { description, array, collected: Some(collected.into()) }
    }

    pub fn with_children(mut self, children: BTreeMap<String, Result<Arc<Self>>>) -> Self {
        self.collected.get_or_insert_default().children = children;
        self
    }

    pub fn overview(&self) -> Option<&Overview> {
        self.collected.as_ref()?.overview.as_ref()
    }

    /// If this is an array of a collection, the members that hold the first `most` cells of `takes`.
    pub fn members(&self, takes: &[Take], most: usize) -> Option<Vec<String>> {
        let names = self.collected.as_ref()?.members.as_ref()?;
        Some(names(takes, most).iter().map(ToString::to_string).collect())
    }

    /// The node at `path`, which begins with the name of this root of a collection.
    pub(super) fn descendant(self: Arc<Self>, path: &str) -> Result<Arc<Self>> {
        path.split('/').skip(1).try_fold(self, |node, name| {
            let child = node.collected.as_ref().and_then(|collected| collected.children.get(name));
            child.cloned().unwrap_or_else(|| Err(no_node(path)))
        })
    }
}
