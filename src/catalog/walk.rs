//! Every node below a path, depth first, a page of children at a time.

use std::sync::Arc;

use super::{Catalog, Node};
use crate::error::{Result, error};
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
    thorough: bool,
}

impl Catalog {
    pub fn walk(&self, path: &str) -> Walk<'_> {
        Walk { catalog: self, stack: vec![Pending::Root(path.into())], thorough: false }
    }
}

impl Walk<'_> {
    /// Also visits the arrays that a matrix is made of, and reports a store that cannot list.
    pub fn thorough(self) -> Self {
        Self { thorough: true, ..self }
    }

    fn enters(&self, path: &str, node: &Node) -> bool {
        let key = path.split_once('/').map(|(_, key)| key);
        let is_loop = |key| self.catalog.source(path).is_ok_and(|source| source.is_loop(key));
        node.array.as_ref().is_none_or(|array| array.sparse && self.thorough)
            && !key.is_some_and(is_loop)
    }

    /// The next path, with its node. A group that cannot be listed comes again, with the reason.
    pub async fn next(&mut self) -> Option<(String, Result<Arc<Node>>)> {
        loop {
            match self.stack.pop()? {
                Pending::Root(path) => {
                    self.stack.push(Pending::Node(path.clone(), self.catalog.glance(&path).await))
                }
                Pending::Node(path, node) => {
                    if node.as_ref().is_ok_and(|node| self.enters(&path, node)) {
                        self.stack.push(Pending::Children(path.clone(), None));
                    }
                    return Some((path, node));
                }
                Pending::Children(path, after) => {
                    match self.catalog.children(&path, after, PAGE).await {
                        Err(error) => return Some((path, Err(error))),
                        Ok(page) if self.thorough && !page.listable => {
                            let reason = "the store cannot list what lies here; name each array";
                            return Some((path, Err(error!(Unsupported, "{reason}"))));
                        }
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
