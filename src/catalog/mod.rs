//! Path to node: sources, format detection, listing and freshness.

mod detect;
mod guard;
mod node;
mod source;
mod walk;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
pub use node::{Array, Node};
pub use source::Source;

use crate::error::{Error, Kind, Result, ensure, error, excerpt};
use crate::format::{Content, Probe, asdf};
use crate::read::Engine;
use crate::store::{Entry, Evidence, Fresh, FreshCache, SharedStore, Watch, join};

const MAX_DEPTH: usize = 64;

/// Some children of a group, in order of name.
pub struct Children {
    /// A child that cannot be read comes with the reason.
    pub nodes: Vec<(String, Result<Arc<Node>>)>,
    /// The name after which the next page starts.
    pub next: Option<String>,
    /// Whether the store can list. If not, children may exist that are not shown.
    pub listable: bool,
}

pub struct Shared {
    sources: BTreeMap<String, Source>,
    engine: Engine,
    max_metadata: u64,
    nodes: FreshCache<String, Arc<Node>>,
    listings: FreshCache<String, Option<Vec<Entry>>>,
}

/// Paths begin with a source's name, and run through folders, groups and files.
#[derive(Clone)]
pub struct Catalog(Arc<Shared>);

impl Catalog {
    pub fn new(engine: &Engine, sources: BTreeMap<String, Source>, max_metadata: u64) -> Self {
        let capacity = Engine::metadata_capacity(&engine.options);
        let (nodes, listings) =
            (FreshCache::for_metadata(capacity), FreshCache::for_metadata(capacity));
        Self(Arc::new(Shared { sources, engine: engine.clone(), max_metadata, nodes, listings }))
    }

    pub fn sources(&self) -> &BTreeMap<String, Source> {
        &self.0.sources
    }

    /// The source that `path` begins with.
    pub fn source(&self, path: &str) -> Result<&Source> {
        let name = path.split('/').next().unwrap_or_default();
        self.0.sources.get(name).ok_or_else(|| no_source(name))
    }

    pub async fn node(&self, path: &str) -> Result<Arc<Node>> {
        let path = path.trim_end_matches('/').to_owned();
        if let Some(entry) = self.0.nodes.current(&path) {
            return Ok(entry.value.clone());
        }
        let plain =
            path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains('\0'));
        ensure!(plain, NotFound, "'{}' has an empty, '.' or '..' part", excerpt(&path));
        ensure!(
            path.split('/').count() <= MAX_DEPTH,
            TooLarge,
            "a path may have at most {MAX_DEPTH} parts"
        );
        let catalog = self.clone();
        self.0.engine.run(async move { Ok(catalog.entry(&path).await?.value.clone()) }).await
    }

    /// Runs `read`, and once more if a file that describes `path` was rewritten within `max_age`.
    pub async fn afresh<T, F>(&self, path: &str, read: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let known = self.0.nodes.current(&path.trim_end_matches('/').to_owned());
        let outcome = read().await;
        let is_outdated = known.is_some_and(|entry| entry.value.is_outdated());
        let changed = match outcome {
            Err(error) if error.kind() == Kind::Changed => Some(error),
            outcome if !is_outdated => return outcome,
            // An answer holds memory that the next attempt may need.
            outcome => {
                drop(outcome);
                None
            }
        };
        let (catalog, path) = (self.clone(), format!("{path}/"));
        let forget = async move {
            let mut forgot = false;
            for (end, _) in path.match_indices('/') {
                forgot |= catalog.0.nodes.forget_if_changed(&path[..end].to_owned()).await?;
            }
            Ok(forgot)
        };
        let forgot = self.0.engine.run(forget).await?;
        match changed {
            Some(error) if !forgot && !is_outdated => Err(error),
            _ => read().await,
        }
    }

    fn entry<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Arc<Fresh<Arc<Node>>>>> {
        async move { self.0.nodes.get_or_load(&path.to_owned(), false, self.load(path)).await }
            .boxed()
    }

    async fn load(&self, path: &str) -> Result<Arc<Fresh<Arc<Node>>>> {
        let source = self.source(path)?;
        let key = join(&source.entry, path.split_once('/').map_or("", |(_, inner)| inner));
        let probe = Probe {
            store: source.store.clone(),
            links: source.links.clone(),
            watch: Watch::default(),
            limit: self.0.max_metadata,
        };
        // Asking the store directly takes one round trip, however deep the node lies.
        let node = match (detect::detect(source, &probe, &key).await?, path.rsplit_once('/')) {
            (Some(node), _) => Some(node),
            (None, None) => detect::root(source, &probe).await?,
            (None, Some((parent, name))) => {
                self.through_parent(source, &probe, parent, name).await?
            }
        };
        let node = node.ok_or_else(|| no_node(path))?.or_sparse(&self.0.engine, &probe).await?;
        let (bytes, evidence) = (node.footprint(), probe.watch.finish());
        Ok(Fresh::new(Arc::new(node.guarded(&evidence)), evidence, bytes))
    }

    /// Finds a node that lies inside a file, in consolidated metadata, or is a plain folder.
    async fn through_parent(
        &self,
        source: &Source,
        probe: &Probe,
        parent: &str,
        name: &str,
    ) -> Result<Option<Node>> {
        // A task of its own, since a deep path would otherwise overflow the stack.
        let (catalog, path) = (self.clone(), parent.to_owned());
        let entry = match self.0.engine.run(async move { catalog.entry(&path).await }).await {
            Err(error) if error.kind() == Kind::NotFound => return Ok(None),
            entry => entry?,
        };
        probe.watch.add(entry.evidence());
        let (store, prefix) = match &entry.value.description.content {
            Content::Array { .. } => {
                let array = &entry.value.description;
                return Ok(asdf::is_value_of(array, name).then(|| Node::new(array.clone())));
            }
            Content::Tree(children) => {
                return children.get(name).map(|child| Ok(Node::new(child.clone()?))).transpose();
            }
            Content::Folder { store, prefix } => (store, prefix),
        };
        let key = join(prefix, name);
        if !Arc::ptr_eq(store, &source.store)
            && let Some(node) = detect::detect(source, &probe.on(store.clone()), &key).await?
        {
            return Ok(Some(node));
        }
        let listing = self.listing(parent, store, prefix).await?;
        probe.watch.add(listing.evidence());
        let folder = Entry { name: name.into(), is_folder: true };
        let found =
            listing.value.as_ref().is_some_and(|entries| entries.binary_search(&folder).is_ok());
        Ok(found.then(|| Node::folder(store, key)))
    }

    /// The entries of a folder that may be nodes, sorted.
    async fn listing(
        &self,
        path: &str,
        store: &SharedStore,
        prefix: &str,
    ) -> Result<Arc<Fresh<Option<Vec<Entry>>>>> {
        let load = async {
            let evidence = Evidence::lasting(store.origin().max_age);
            let mut entries = store.list(prefix).await?;
            let mut bytes = 0;
            if let Some(entries) = &mut entries {
                entries.retain(detect::may_be_node);
                entries.sort_unstable();
                bytes = entries
                    .iter()
                    .map(|entry| (size_of::<Entry>() + entry.name.len()) as u64)
                    .sum();
            }
            Ok(Fresh::new(entries, evidence, bytes))
        };
        self.0.listings.get_or_load(&path.to_owned(), false, load).await
    }

    /// Up to `limit` children of the node at `path`, with names after `after`.
    pub async fn children(
        &self,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Children> {
        let (catalog, node, path) =
            (self.clone(), self.node(path).await?, path.trim_end_matches('/').to_owned());
        let page = async move {
            let later = |name: &&String| after.as_ref().is_none_or(|after| *name > after);
            let (names, listable): (Vec<String>, _) = match &node.description.content {
                Content::Array { .. } => (Vec::new(), true),
                Content::Tree(children) => {
                    (children.keys().filter(later).take(limit + 1).cloned().collect(), true)
                }
                Content::Folder { store, prefix } => {
                    let listing = catalog.listing(&path, store, prefix).await?;
                    let names = listing.value.iter().flatten().map(|entry| &entry.name);
                    (
                        names.filter(later).take(limit + 1).cloned().collect(),
                        listing.value.is_some(),
                    )
                }
            };
            let next = (names.len() > limit).then(|| names[limit - 1].clone());
            let child = async |name: String| {
                let node = catalog.node(&join(&path, &name)).await;
                (name, node)
            };
            let mut nodes: Vec<_> =
                futures::stream::iter(names).take(limit).map(child).buffered(32).collect().await;
            nodes.retain(|(_, node)| {
                !node.as_ref().is_err_and(|error| error.kind() == Kind::NotFound)
            });
            Ok(Children { nodes, next, listable })
        };
        self.0.engine.run(page).await
    }
}

pub fn no_node(path: &str) -> Error {
    let endings = [".nc", ".nc4", ".h5", ".hdf5", ".h5ad"];
    let is_hdf5 = path.split('/').any(|name| endings.iter().any(|ending| name.ends_with(ending)));
    let hint = if is_hdf5 { "; HDF5 and NetCDF are read through kerchunk references" } else { "" };
    error!(NotFound, "there is no array or group at '{}'{hint}", excerpt(path))
}

/// Also the answer for a source that the caller may not see.
pub fn no_source(name: &str) -> Error {
    error!(NotFound, "there is no source named '{}'; /v1/nodes lists them", excerpt(name))
}
