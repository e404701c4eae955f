//! Every node below a path, depth first, a page of children at a time.

use std::sync::Arc;

use super::{Catalog, Node};
use crate::error::Result;
use crate::store::join;

const PAGE: usize = 256;

enum Pending {
    Node(String, Result<Arc<Node>>),
    Root(String),
    /// The children of a group, after this name.
    Children(String, Option<String>),
}

pub struct Walk<'a> {
    catalog: &'a Catalog,
    stack: Vec<Pending>,
}

impl Catalog {
    pub fn walk(&self, path: &str) -> Walk<'_> {
        Walk { catalog: self, stack: vec![Pending::Root(path.into())] }
    }
}

impl Walk<'_> {
    /// The next path, with its node. A group that cannot be listed comes again, with the reason.
    pub async fn next(&mut self) -> Option<(String, Result<Arc<Node>>)> {
        loop {
            match self.stack.pop()? {
                Pending::Root(path) => {
                    self.stack.push(Pending::Node(path.clone(), self.catalog.node(&path).await))
                }
                Pending::Node(path, node) => {
                    if node.as_ref().is_ok_and(|node| node.array.is_none()) {
                        self.stack.push(Pending::Children(path.clone(), None));
                    }
                    return Some((path, node));
                }
                Pending::Children(path, after) => {
                    match self.catalog.children(&path, after, PAGE).await {
                        Err(error) => return Some((path, Err(error))),
                        Ok(page) => {
                            self.stack.extend(
                                page.next.map(|after| Pending::Children(path.clone(), Some(after))),
                            );
                            let children = page.nodes.into_iter().rev();
                            self.stack.extend(
                                children
                                    .map(|(name, node)| Pending::Node(join(&path, &name), node)),
                            );
                        }
                    }
                }
            }
        }
    }
}
