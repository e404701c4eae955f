//! One request's use of the engine, during which no object is seen at two versions.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::admission::Admission;
use super::engine::Key;
use super::streamed::Streams;
use super::{Engine, SharedValues, Work};
use crate::array::{Assembly, Piece, Sink, Slab};
use crate::error::{Kind, Result, ensure, error};
use crate::grid::Take;
use crate::store::{Fresh, Watch};

const ATTEMPTS: usize = 3;
/// Bounds the memory of a read over very many objects, by forgetting the earliest.
const MOST_PINS: usize = 1 << 18;

/// The version at which each object was seen, both as digests.
#[derive(Default)]
struct Pins(Mutex<HashMap<u64, Option<u64>>>);

impl Pins {
    fn agree(&self, object: u64, version: Option<u64>) -> bool {
        let mut pins = self.0.lock();
        if pins.len() >= MOST_PINS {
            pins.clear();
        }
        *pins.entry(object).or_insert(version) == version
    }
}

#[derive(Clone)]
pub struct Reading {
    pub engine: Engine,
    pub(super) admission: Admission,
    /// Whether cached versions are compared even before `max_age` has passed.
    pub recheck: bool,
    /// Whether chunks are decoded to their end, even past what is taken from them.
    pub(super) whole: bool,
    pins: Arc<Pins>,
    last_change: Arc<Mutex<Option<SystemTime>>>,
    /// Set while a derived value is being made.
    watch: Option<Watch>,
    /// Set if streams are resumed from one slab to the next.
    pub(super) streams: Option<Arc<Streams>>,
}

impl Reading {
    /// A read that will do about this much work.
    pub fn new(engine: &Engine, work: Work) -> Self {
        Self {
            engine: engine.clone(),
            admission: Admission::of(work, engine.options.cache_size),
            recheck: false,
            whole: false,
            pins: Arc::default(),
            last_change: Arc::default(),
            watch: None,
            streams: None,
        }
    }

    /// A read that looks for damage: it decodes every chunk whole, and keeps none.
    pub fn checking(engine: &Engine) -> Self {
        Self { admission: Admission::Never, whole: true, ..Self::new(engine, Work::default()) }
    }

    /// A read of values that become part of a description, which `watch` keeps fresh.
    pub fn for_metadata(engine: &Engine, watch: &Watch) -> Self {
        Self {
            admission: Admission::Never,
            watch: Some(watch.clone()),
            ..Self::new(engine, Work::default())
        }
    }

    /// Notes that `entry`, from the object `key` at version `tag`, went into the result.
    pub(super) fn used<V>(&self, key: &Key, tag: Option<u64>, entry: &Fresh<V>) -> Result<()> {
        self.depends_on(entry);
        let mut newest = self.last_change.lock();
        *newest = entry.changed().max(*newest);
        drop(newest);
        ensure!(
            self.pins.agree(key.digest(), tag),
            Changed,
            "it changed while it was being read; try again"
        );
        Ok(())
    }

    /// The latest time at which an object used so far may have been written or removed.
    pub fn last_change(&self) -> SystemTime {
        self.last_change.lock().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    fn depends_on<V>(&self, entry: &Fresh<V>) {
        if let Some(watch) = &self.watch {
            watch.add(entry.evidence());
        }
    }

    /// Runs `attempt`, and runs it again if an object was replaced under it.
    pub async fn steadily<T, F>(&self, attempt: impl Fn(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut attempts = 1;
        loop {
            let pins = Arc::<Pins>::default();
            let recheck = self.recheck || attempts > 1;
            match attempt(Self { pins: pins.clone(), recheck, ..self.clone() }).await {
                Err(error) if error.kind() == Kind::Changed && attempts < ATTEMPTS => attempts += 1,
                Err(error) => return Err(error),
                Ok(value) => {
                    let agreed =
                        pins.0.lock().iter().all(|(&object, &tag)| self.pins.agree(object, tag));
                    ensure!(
                        agreed,
                        Changed,
                        "the array changed while it was being read; try again"
                    );
                    return Ok(value);
                }
            }
        }
    }

    /// Reads `takes` into one slab. The caller answers for its size.
    pub async fn slab(&self, values: &SharedValues, takes: &[Take]) -> Result<Slab> {
        self.padded_slab(values, takes, takes).await
    }

    /// Reads `takes` into a slab shaped like `whole`, the rest of which is the fill value.
    pub async fn padded_slab(
        &self,
        values: &SharedValues,
        takes: &[Take],
        whole: &[Take],
    ) -> Result<Slab> {
        let (info, heap_limit) = (values.info(), self.engine.budget.largest_chunk());
        let assembly = Arc::new(Assembly::new(whole, &info.dtype, heap_limit));
        if takes.iter().map(Take::len).ne(whole.iter().map(Take::len)) {
            assembly.put(&Piece { takes: whole, view: info.fill_view() })?;
        }
        if takes.iter().all(|take| take.len() > 0) {
            values.clone().pieces(self, takes, assembly.clone()).await?;
        }
        let assembly = Arc::into_inner(assembly)
            .ok_or_else(|| error!(Internal, "a slab is still being written"))?;
        Ok(assembly.finish())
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
        let key = (owner, name);
        let entry = match self.engine.derived.current(&key).filter(|_| !self.recheck) {
            Some(entry) => entry,
            None => {
                let watch = Watch::default();
                let reading = Self {
                    admission: Admission::Never,
                    pins: Arc::default(),
                    watch: Some(watch.clone()),
                    streams: None,
                    ..self.clone()
                };
                let task = async move {
                    let load = async {
                        let (value, bytes) = reading.steadily(&make).await?;
                        Ok(Fresh::new(
                            Arc::new(value) as Arc<dyn Any + Send + Sync>,
                            watch.finish(),
                            bytes,
                        ))
                    };
                    reading.engine.derived.get_or_load(&key, reading.recheck, load).await
                };
                self.engine.run(task).await?
            }
        };
        self.depends_on(&entry);
        entry
            .value
            .clone()
            .downcast()
            .map_err(|_| error!(Internal, "two derived values share the name {name}"))
    }
}
