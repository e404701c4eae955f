//! Path to node: sources, format detection, listing and freshness.

mod collected;
mod detect;
mod node;
mod snapshot;
mod source;
mod walk;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use collected::{Assembled, Collected, Overview};
use futures::FutureExt;
use futures::future::BoxFuture;
pub use node::{Array, Node};
pub use snapshot::{Children, MEMBER, Snapshot};
pub use source::Source;

use crate::error::{Error, Kind, Result, ensure, error, excerpt};
use crate::format::{Content, Probe, asdf, kit};
use crate::read::Engine;
use crate::store::{Entry, Fresh, FreshCache, SharedStore, Time, Versions, Watch, join};

const MAX_DEPTH: usize = 64;

/// A node, with the versions of its metadata.
type OpenedNode = Arc<Fresh<Arc<Node>>>;

pub struct CatalogState {
    sources: BTreeMap<String, Source>,
    engine: Engine,
    max_metadata: u64,
    nodes: FreshCache<String, Arc<Node>>,
    listings: FreshCache<String, Option<Vec<Entry>>>,
}

/// Paths begin with a source's name, and run through folders, groups and files.
///
/// Nodes are had only from the [`Snapshot`] that [`Self::read`] gives.
#[derive(Clone)]
pub struct Catalog(Arc<CatalogState>);

impl Catalog {
    pub fn new(engine: &Engine, sources: BTreeMap<String, Source>, max_metadata: u64) -> Self {
        let capacity = Engine::metadata_capacity(&engine.options);
        let (nodes, listings) =
            (FreshCache::for_metadata(capacity), FreshCache::for_metadata(capacity));
        Self(Arc::new(CatalogState {
            sources,
            engine: engine.clone(),
            max_metadata,
            nodes,
            listings,
        }))
    }

    pub fn sources(&self) -> &BTreeMap<String, Source> {
        &self.0.sources
    }

    /// The source that `path` begins with.
    pub fn source(&self, path: &str) -> Result<&Source> {
        let name = path.split('/').next().unwrap_or_default();
        self.0.sources.get(name).ok_or_else(|| no_source(name))
    }

    /// The node at `path`, as it was at some time from `since` on.
    async fn node(&self, path: &str, since: Time) -> Result<OpenedNode> {
        if let Some(entry) = self.0.nodes.current(path, since) {
            return Ok(entry);
        }
        if let Ok(Source { assembled: Some(assembled), store, .. }) = self.source(path) {
            let node = assembled.clone().root(since).await?.descendant(path)?;
            return Ok(Fresh::new(node, Versions::lasting(store.origin().max_age), 0));
        }
        let plain =
            path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains('\0'));
        ensure!(plain, NotFound, "'{}' has an empty, '.' or '..' part", excerpt(path));
        ensure!(
            path.split('/').count() <= MAX_DEPTH,
            TooLarge,
            "a path may have at most {MAX_DEPTH} parts"
        );
        self.entry(path, since).await
    }

    /// Each node is opened by a task of its own, since a deep path would overflow the stack.
    fn entry(&self, path: &str, since: Time) -> BoxFuture<'static, Result<OpenedNode>> {
        if let Some(entry) = self.0.nodes.current(path, since) {
            return std::future::ready(Ok(entry)).boxed();
        }
        let (catalog, path) = (self.clone(), path.to_owned());
        let open = async move {
            // The state of a load is large, and is made only where it stays.
            let load = async { Box::pin(catalog.load(&path, since)).await };
            catalog.0.nodes.get_or_load(&path, since, load).await
        };
        self.0.engine.run(open).boxed()
    }

    async fn load(&self, path: &str, since: Time) -> Result<OpenedNode> {
        let source = self.source(path)?;
        let key = join(&source.entry, path.split_once('/').map_or("", |(_, inner)| inner));
        let probe = Probe {
            store: source.store.clone(),
            links: source.links.clone(),
            watch: Watch::default(),
            indexes: source.indexes.clone(),
            limit: self.0.max_metadata,
        };
        // Asking the store directly takes one round trip, however deep the node lies. What may lie
        // inside a file is first looked for there, since the store has nothing at such a key.
        let parent = path.rsplit_once('/');
        let may_be_inside =
            !source.entry.is_empty() || key.rsplit('/').skip(1).any(kit::has_known_ending);
        let is_inside = match parent.filter(|_| may_be_inside) {
            Some((parent, _)) => match self.entry(parent, since).await {
                Err(error) if error.kind() == Kind::NotFound => !source.entry.is_empty(),
                parent => parent?.value.is_in_file(source),
            },
            None => false,
        };
        let direct = if is_inside { None } else { detect::detect(source, &probe, &key).await? };
        let node = match (direct, parent) {
            (Some(node), _) => Some(node),
            (None, None) => detect::root(source, &probe).await?,
            (None, Some((parent, name))) => {
                self.through_parent(source, &probe, parent, name, since).await?
            }
        };
        let node =
            node.ok_or_else(|| no_node(path))?.or_sparse(&self.0.engine, &probe, &key).await?;
        let bytes = node.footprint();
        Ok(Fresh::new(Arc::new(node), probe.watch.finish(), bytes))
    }

    /// Finds a node that lies inside a file, in consolidated metadata, or is a plain folder.
    async fn through_parent(
        &self,
        source: &Source,
        probe: &Probe,
        parent: &str,
        name: &str,
        since: Time,
    ) -> Result<Option<Node>> {
        let entry = match self.entry(parent, since).await {
            Err(error) if error.kind() == Kind::NotFound => return Ok(None),
            entry => entry?,
        };
        probe.watch.add(entry.versions.clone());
        let (store, prefix) = match &entry.value.description.content {
            Content::Array { .. } => {
                let array = &entry.value.description;
                return Ok(asdf::part_of(array, name)?.map(Node::new));
            }
            Content::Joined(_) => return Ok(None),
            Content::Tree(children) => {
                return Ok(children.child(&probe.watch, name).await?.map(Node::new));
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
        probe.watch.add(listing.versions.clone());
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
            let versions = Versions::lasting(store.origin().max_age);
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
            Ok(Fresh::new(entries, versions, bytes))
        };
        self.0.listings.get_or_load(&path.to_owned(), 0, load).await
    }

    /// The names of up to `limit` children of `node`, after `after`, and whether it can list them.
    async fn names(
        &self,
        path: &str,
        node: &Node,
        after: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<String>, bool)> {
        let later = |name: &&String| after.is_none_or(|after| name.as_str() > after);
        if let Some(collected) = &node.collected {
            return Ok((
                collected.children.keys().filter(later).take(limit).cloned().collect(),
                true,
            ));
        }
        Ok(match &node.description.content {
            Content::Array { .. } | Content::Joined(_) => (Vec::new(), true),
            Content::Tree(children) => {
                let mut names = children.names().await?;
                names.sort_unstable();
                (names.iter().filter(later).take(limit).cloned().collect(), true)
            }
            Content::Folder { store, prefix } => {
                let listing = self.listing(path, store, prefix).await?;
                let names = listing.value.iter().flatten().map(|entry| &entry.name);
                (names.filter(later).take(limit).cloned().collect(), listing.value.is_some())
            }
        })
    }
}

pub fn no_node(path: &str) -> Error {
    error!(NotFound, "there is no array or group at '{}'", excerpt(path))
}

/// Also the answer for a source that the caller may not see.
pub fn no_source(name: &str) -> Error {
    error!(NotFound, "there is no source named '{}'; /v1/nodes lists them", excerpt(name))
}
