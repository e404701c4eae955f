//! The one way to read: a request runs against a snapshot, and again if that was overtaken.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;

use super::{Catalog, Node, Source};
use crate::error::{Kind, Result, error};
use crate::read::{Change, Engine, Nodes, Reading};
use crate::store::{Time, Versions, Watch, join, now};

const ATTEMPTS: usize = 3;
/// The path of the root in [`Snapshot::of_member`].
pub const MEMBER: &str = "member";

/// Some children of a group, in order of name.
pub struct Children {
    /// A child that cannot be read comes with the reason.
    pub nodes: Vec<(String, Result<Arc<Node>>)>,
    /// The name after which the next page starts.
    pub next: Option<String>,
    /// Whether the store can list. If not, children may exist that are not shown.
    pub listable: bool,
}

/// The nodes that a request has opened, by path, and the latest versions that agree with them.
struct OpenedNodes {
    catalog: Catalog,
    nodes: Mutex<BTreeMap<String, (Arc<Node>, Versions)>>,
}

/// One request's view of the catalog: one version of each node, and of all that it reads.
#[derive(Clone)]
pub struct Snapshot {
    opened: Arc<OpenedNodes>,
    reading: Reading,
}

impl Catalog {
    /// Runs `attempt`, and runs it again if what it read did not all exist at one time.
    ///
    /// What `attempt` returns may go on reading. That ends with an error on any change but an append.
    pub async fn read<T, F>(&self, mut attempt: impl FnMut(Snapshot) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (mut since, mut left, mut earlier) = (0, ATTEMPTS, None::<Reading>);
        loop {
            let opened = OpenedNodes::new(self);
            let reading = Reading::new(&self.0.engine, Some(opened.clone()), since);
            let outcome = attempt(Snapshot { opened, reading: reading.clone() }).await;
            left -= 1;
            let checked = match outcome.as_ref().map_err(|error| error.kind()) {
                Err(Kind::Changed) => Ok(Change::Replaced),
                Err(Kind::StoreFailed | Kind::StoreTimeout | Kind::Overloaded) => Ok(Change::None),
                // New chunks look damaged to old metadata.
                Err(Kind::Damaged) => {
                    reading.doubt_metadata();
                    reading.check_versions().await
                }
                _ => reading.check_versions().await,
            };
            match checked {
                Ok(Change::None | Change::Rewritten) => return outcome,
                // A longer array may also be another one. It is the same if the chunks that an
                // earlier attempt read are still there.
                Ok(Change::Appended) if only_grew(earlier.as_ref()).await => return outcome,
                Err(error) if error.kind() != Kind::Changed => return outcome.and(Err(error)),
                _ if left == 0 => {
                    let changed = error!(Changed, "the array keeps changing while it is read");
                    return Err(outcome
                        .err()
                        .filter(|it| it.kind() == Kind::Changed)
                        .unwrap_or(changed));
                }
                checked => {
                    since = now();
                    earlier = matches!(checked, Ok(Change::Appended)).then_some(reading);
                }
            }
        }
    }

    /// [`Snapshot::children`], for a caller that reads nothing.
    pub async fn children(
        &self,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Children> {
        let after = &after;
        self.read(|snapshot| async move { snapshot.children(path, after.clone(), limit).await })
            .await
    }

    /// The node at `path`, for a caller that reads nothing.
    pub async fn glance(&self, path: &str) -> Result<Arc<Node>> {
        Ok(self.node(path.trim_end_matches('/'), 0).await?.value.clone())
    }
}

async fn only_grew(earlier: Option<&Reading>) -> bool {
    let Some(earlier) = earlier else { return false };
    earlier.doubt_metadata();
    Box::pin(earlier.check_versions()).await.is_ok()
}

impl Snapshot {
    /// One member of a collection by itself, with no group above it. Nothing is revalidated or
    /// retried: the collection does that, by [`Self::versions`].
    pub fn of_member(engine: &Engine, member: Source, max_metadata: u64) -> Self {
        let catalog = Catalog::new(engine, [(MEMBER.into(), member)].into(), max_metadata);
        let reading = Reading::for_metadata(engine, &Watch::default());
        Self { opened: OpenedNodes::new(&catalog), reading }
    }

    /// The versions of the nodes that have been opened.
    pub fn versions(&self) -> Versions {
        Versions::all(
            self.opened.nodes.lock().values().map(|(_, versions)| versions.clone()).collect(),
        )
    }

    pub fn engine(&self) -> &Engine {
        &self.reading.engine
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// The source that `path` begins with.
    pub fn source(&self, path: &str) -> Result<&Source> {
        self.opened.catalog.source(path)
    }

    pub async fn node(&self, path: &str) -> Result<Arc<Node>> {
        let path = path.trim_end_matches('/');
        if let Some((node, _)) = self.opened.nodes.lock().get(path) {
            return Ok(node.clone());
        }
        // All the nodes of a collection come from one version of its root.
        if let Some((root, _)) = path.split_once('/')
            && self.source(root)?.assembled.is_some()
        {
            return Box::pin(self.node(root)).await?.descendant(path);
        }
        let found = self.opened.catalog.node(path, self.reading.since).await.inspect_err(|_| {
            // What is derived from a node's absence must expire.
            if let Ok(source) = self.source(path) {
                self.reading.uses_node(&Versions::lasting(source.store.origin().max_age));
            }
        })?;
        let mut nodes = self.opened.nodes.lock();
        let (node, versions) = nodes
            .entry(path.into())
            .or_insert_with(|| (found.value.clone(), found.versions.clone()));
        self.reading.uses_node(versions);
        Ok(node.clone())
    }

    /// A value made from several nodes, kept until one of them changes. See [`Reading::derived`].
    pub async fn derived<T, F>(
        &self,
        owner: u64,
        name: &'static str,
        make: impl Fn(Self) -> F + Send + Sync + 'static,
    ) -> Result<Arc<T>>
    where
        T: Any + Send + Sync,
        F: Future<Output = Result<(T, u64)>> + Send,
    {
        let catalog = self.opened.catalog.clone();
        let make = move |reading| make(Self { opened: OpenedNodes::new(&catalog), reading });
        self.reading.derived(owner, name, make).await
    }

    /// A node that is only to be shown, as in a listing, and does not become part of the snapshot.
    pub async fn glance(&self, path: &str) -> Result<Arc<Node>> {
        if self.source(path).is_ok_and(|source| source.assembled.is_some()) {
            return self.node(path).await;
        }
        let found =
            self.opened.catalog.node(path.trim_end_matches('/'), self.reading.since).await?;
        Ok(found.value.clone())
    }

    /// Up to `limit` children of the node at `path`, with names after `after`, each at a glance.
    pub async fn children(
        &self,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Children> {
        let (snapshot, path) = (self.clone(), path.trim_end_matches('/').to_owned());
        let page = async move {
            let (catalog, node) = (&snapshot.opened.catalog, snapshot.glance(&path).await?);
            let (names, listable) =
                catalog.names(&path, &node, after.as_deref(), limit + 1).await?;
            let next = (names.len() > limit).then(|| names[limit - 1].clone());
            let child = async |name: String| {
                let node = snapshot.glance(&join(&path, &name)).await;
                (name, node)
            };
            let mut nodes: Vec<_> =
                futures::stream::iter(names).take(limit).map(child).buffered(32).collect().await;
            nodes.retain(|(_, node)| {
                !node.as_ref().is_err_and(|error| error.kind() == Kind::NotFound)
            });
            Ok(Children { nodes, next, listable })
        };
        self.engine().run(page).await
    }
}

impl OpenedNodes {
    fn new(catalog: &Catalog) -> Arc<Self> {
        Arc::new(Self { catalog: catalog.clone(), nodes: Mutex::default() })
    }

    async fn revalidate_one(&self, path: String, since: Time) -> Result<Change> {
        let (node, versions) = self.nodes.lock()[&path].clone();
        if versions.unchanged(since).await? {
            return Ok(Change::None);
        }
        let successor = match self.catalog.node(&path, now()).await {
            Err(error) if matches!(error.kind(), Kind::StoreFailed | Kind::StoreTimeout) => {
                return Err(error);
            }
            Err(_) => return Ok(Change::Replaced),
            Ok(successor) => successor,
        };
        let Some(has_grown) = successor.value.continues(&node) else { return Ok(Change::Replaced) };
        // A node inside a file or a commit goes on reading that version, however alike its successor.
        // That is sound unless another node of the request is from a later one.
        if self.is_inside_file(&path).await {
            let written = |(_, versions): &(_, Versions)| {
                versions.dates().written.max(versions.dates().moved)
            };
            let latest = self.nodes.lock().values().map(written).max().unwrap_or(0);
            return Ok(if versions.confirmed() < latest {
                Change::Replaced
            } else {
                Change::Rewritten
            });
        }
        self.nodes.lock().insert(path, (node, successor.versions.clone()));
        Ok(if has_grown { Change::Appended } else { Change::Rewritten })
    }

    async fn is_inside_file(&self, path: &str) -> bool {
        let Ok(source) = self.catalog.source(path) else { return false };
        for (end, _) in path.rmatch_indices('/') {
            let Ok(group) = self.catalog.node(&path[..end], 0).await else { continue };
            if group.value.is_in_file(source) {
                return true;
            }
        }
        false
    }
}

#[async_trait::async_trait]
impl Nodes for OpenedNodes {
    async fn revalidate(&self, since: Time) -> Result<Change> {
        let paths: Vec<_> = self.nodes.lock().keys().cloned().collect();
        let checks = futures::stream::iter(paths).map(|path| self.revalidate_one(path, since));
        let changes: Vec<_> = checks.buffer_unordered(32).collect().await;
        changes.into_iter().try_fold(Change::None, |worst, change| Ok(worst.max(change?)))
    }
}
