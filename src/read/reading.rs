//! One request's use of the engine. Everything that it reads is recorded, with its version.

use std::any::Any;
use std::sync::Arc;

use super::admission::Admission;
use super::cursor::Streams;
use super::used::{Change, Nodes, ObjectRole, Used};
use super::{Engine, Work};
use crate::error::{Result, error};
use crate::store::{Fresh, Time, Versions, Watch};

/// Where the versions that a read uses are recorded.
#[derive(Clone)]
enum Recorder {
    Request(Arc<Used>),
    /// Those of a value that will be cached, and later used by requests.
    Value(Watch),
}

#[derive(Clone)]
pub struct Reading {
    pub engine: Engine,
    pub(super) admission: Admission,
    /// What was cached before this time is revalidated, even within `max_age`.
    pub since: Time,
    /// Whether chunks are decoded to their end, even past what is taken from them.
    pub(super) whole: bool,
    /// Whether it is too large for the cache on disk, where it would only push out what is in use.
    pub(super) is_scan: bool,
    record: Recorder,
    /// Set if streams are resumed from one slab to the next.
    pub(super) streams: Option<Arc<Streams>>,
}

impl Reading {
    /// One attempt at a request, which opens its nodes through `nodes`.
    pub fn new(engine: &Engine, nodes: Option<Arc<dyn Nodes>>, since: Time) -> Self {
        Self::recording(engine, Recorder::Request(Used::new(nodes).into()), since)
    }

    /// A read of values that become part of a cached one, which `watch` keeps fresh.
    pub fn for_metadata(engine: &Engine, watch: &Watch) -> Self {
        Self::recording(engine, Recorder::Value(watch.clone()), 0)
    }

    fn recording(engine: &Engine, record: Recorder, since: Time) -> Self {
        let (engine, admission) = (engine.clone(), Admission::Never);
        Self { engine, admission, since, whole: false, is_scan: false, record, streams: None }
    }

    /// The same read, about to do this much work, unless that is past a limit.
    pub fn admit(&self, work: Work) -> Result<Self> {
        let work = work.checked(&self.engine.options)?;
        let admission = match self.record {
            Recorder::Request(_) => Admission::of(work, self.engine.options.cache_size),
            Recorder::Value(_) => Admission::Never,
        };
        let is_scan = self.engine.disk.as_ref().is_some_and(|disk| work.bytes > disk.size());
        Ok(Self { admission, is_scan, ..self.clone() })
    }

    /// The same read, looking for damage: it decodes every chunk whole, and keeps none.
    pub fn checking(&self) -> Self {
        Self { admission: Admission::Never, whole: true, ..self.clone() }
    }

    pub(super) fn uses(&self, versions: &Versions, role: ObjectRole) {
        match &self.record {
            Recorder::Request(used) => used.add(versions, role),
            Recorder::Value(watch) => watch.add(versions.clone()),
        }
    }

    /// Records the metadata of a part, such as a block of a stack, that the read has opened.
    pub fn uses_metadata(&self, versions: &Versions) {
        self.uses(versions, ObjectRole::Metadata);
    }

    /// Records the metadata of one of the request's nodes.
    pub fn uses_node(&self, versions: &Versions) {
        match &self.record {
            Recorder::Request(used) => used.add_node(versions),
            Recorder::Value(watch) => watch.add(versions.clone()),
        }
    }

    fn used(&self) -> Option<&Used> {
        if let Recorder::Request(used) = &self.record { Some(used) } else { None }
    }

    /// Fails unless the request's nodes still describe what has been read.
    pub(super) async fn check_nodes(&self) -> Result<()> {
        if let Some(used) = self.used() { used.check_nodes().await } else { Ok(()) }
    }

    /// Fails unless all that has been read existed at one time, but for the change that it returns.
    pub async fn check_versions(&self) -> Result<Change> {
        let Some(used) = self.used() else { return Ok(Change::None) };
        used.check_all().await.map(|()| used.change())
    }

    /// Makes the next check revalidate all metadata, whatever the dates say.
    pub fn doubt_metadata(&self) {
        self.used().inspect(|used| used.doubt_metadata());
    }

    /// A value computed from stored arrays, such as row pointers, kept until they change.
    ///
    /// `make` returns it with its size in bytes. It is kept even when chunks are not.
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
        let (key, since) = ((owner, name), self.since);
        let entry = match self.engine.derived.current(&key, since) {
            Some(entry) => entry,
            None => {
                let (engine, watch) = (self.engine.clone(), Watch::default());
                let task = async move {
                    let load = async {
                        let record = Recorder::Value(watch.clone());
                        let (value, bytes) = make(Self::recording(&engine, record, since)).await?;
                        let versions = watch.finish();
                        Ok(Fresh::new(Arc::new(value) as _, versions, bytes))
                    };
                    engine.derived.get_or_load(&key, since, load).await
                };
                self.engine.run(task).await?
            }
        };
        self.uses(&entry.versions, ObjectRole::Appendable);
        let value = entry.value.clone().downcast();
        value.map_err(|_| error!(Internal, "two derived values share the name {name}"))
    }
}
