//! Many files or stores as one dataset.
//!
//! `search` finds the members, and `surveying` reads what each holds. From the surveys alone, `layout`
//! places them and `tree` makes the nodes, whose values are joins. This file decides when all that
//! is done again: one refresh at a time, which no request can cancel.

mod fields;
mod held;
mod holding;
mod index;
mod labels;
mod layout;
mod line;
mod member;
mod parts;
mod pattern;
mod saved;
mod search;
mod survey;
mod surveying;
mod tree;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub use pattern::{Pattern, is_pattern, split_inner};
use tokio::sync::{Mutex, watch};

use self::holding::Holding;
use self::index::{CollectionIndex, Definition};
use self::member::Opener;
use self::search::Root;
use crate::catalog::{Assembled, Node, Source};
use crate::dataset::is_lasting;
use crate::error::{Kind, Result, bail, ensure, error};
use crate::read::Engine;
use crate::store::{Location, Time, now};

/// How long after a look has found new members a request waits for them to be opened.
const PATIENCE: Duration = Duration::from_millis(400);
/// A root that expired longer ago than this is too old to stand in for the next one meanwhile.
const GRACE: Duration = Duration::from_secs(30);
/// A look that takes longer than this is repeated no sooner than after `REST` times as long.
const SLOW_LOOK: Duration = Duration::from_millis(50);
const REST: u32 = 10;
const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Collection {
    name: String,
    definition: Arc<Definition>,
    max_age: Duration,
    /// Whether members are looked for again only when a read finds one changed.
    is_frozen: AtomicBool,
    index: Arc<Mutex<CollectionIndex>>,
    state: watch::Sender<CollectionState>,
}

#[derive(Clone, Default)]
struct CollectionState {
    last: Option<Refreshed>,
    running: Option<Running>,
}

#[derive(Clone)]
struct Refreshed {
    root: Result<Arc<Node>>,
    began: Time,
    ended: Time,
    /// How long after `began` the root may be used.
    lasts: Duration,
}

#[derive(Clone, Copy)]
struct Running {
    /// How long after `looked` requests go on with the last root, if they may at all.
    patience: Option<Duration>,
    /// When it had found what to open.
    looked: Option<Instant>,
}

/// What a request does next.
enum NextAction {
    Use(Result<Arc<Node>>),
    Wait(Option<Instant>),
}

impl Collection {
    /// Reads nothing yet. `open` gives the source at a folder.
    pub fn new(
        name: &str,
        locations: &[String],
        join: Option<String>,
        (engine, max_metadata): (&Engine, u64),
        open: impl Fn(&Location) -> Result<Source>,
    ) -> Result<Arc<Self>> {
        let patterns = locations
            .iter()
            .map(|location| Pattern::parse(location))
            .collect::<Result<Vec<_>>>()?;
        let Some(first) = patterns.first() else {
            bail!(BadRequest, "the list of locations is empty")
        };
        let are_alike = patterns.iter().all(|pattern| pattern.fields == first.fields);
        ensure!(are_alike, BadRequest, "its locations must have the same names in braces");
        let names = search::names_of(patterns.iter().map(|pattern| &pattern.root));
        let (mut sources, mut roots) = (HashMap::new(), Vec::new());
        for (pattern, name) in patterns.into_iter().zip(names) {
            if !sources.contains_key(&pattern.root) {
                let source = open(&pattern.root)?;
                let store = Holding::new(source.store.clone());
                let source = Arc::new(Source { store: store.clone(), ..source });
                sources.insert(pattern.root.clone(), (source, store));
            }
            let (source, store) = sources[&pattern.root].clone();
            roots.push(Root { pattern, source, store, name });
        }
        let max_age = sources
            .values()
            .map(|(source, _)| source.store.origin().max_age)
            .min()
            .unwrap_or_default();
        let opener = Arc::new(Opener::new(engine, max_metadata));
        let definition =
            Arc::new(Definition { roots, join, opener, opened: 0.into(), to_open: 0.into() });
        let (name, is_frozen, index, state) =
            (name.into(), false.into(), Arc::default(), Default::default());
        Ok(Arc::new(Self { name, definition, max_age, is_frozen, index, state }))
    }

    /// The source that serves it.
    pub fn source(self: &Arc<Self>) -> Source {
        Source { assembled: Some(self.clone()), ..self.definition.roots[0].source.at("") }
    }

    /// How many members have been opened, and how many are to be.
    pub fn progress(&self) -> (u64, u64) {
        (self.definition.opened.load(Relaxed), self.definition.to_open.load(Relaxed))
    }

    /// Keeps the members that are found first, as a command does that ends soon.
    pub fn freeze(&self) {
        self.is_frozen.store(true, Relaxed);
    }

    /// Finds and opens the members, however long that takes.
    pub async fn open(self: &Arc<Self>) -> Result<Arc<Node>> {
        self.current(0).await
    }

    async fn current(self: &Arc<Self>, since: Time) -> Result<Arc<Node>> {
        let (asked, mut changes) = (now(), None);
        loop {
            let until = match self.next(asked, since) {
                NextAction::Use(root) => return root,
                NextAction::Wait(until) => until,
            };
            // The state is read once more after subscribing, so that no change is missed.
            let Some(changes) = &mut changes else {
                changes = Some(self.state.subscribe());
                continue;
            };
            match until {
                Some(until) => _ = tokio::time::timeout_at(until.into(), changes.changed()).await,
                None => _ = changes.changed().await,
            }
        }
    }

    /// Starts a refresh if one is due, and tells whether the request waits for it.
    fn next(self: &Arc<Self>, asked: Time, since: Time) -> NextAction {
        let CollectionState { last, running } = self.state.borrow().clone();
        let Some(last) = last.filter(|last| last.began >= since) else {
            self.start(None);
            return NextAction::Wait(None);
        };
        let age = Duration::from_nanos(asked.saturating_sub(last.began));
        let lasts = if self.is_frozen.load(Relaxed) { Duration::MAX } else { last.lasts };
        let is_good = match &last.root {
            Err(error) if !is_lasting(error) => last.ended >= asked,
            _ => age <= lasts,
        };
        if running.is_none() && (!is_good || age > lasts / 2) {
            let is_recent = age <= lasts.saturating_add(GRACE);
            self.start(if is_good { Some(Duration::ZERO) } else { is_recent.then_some(PATIENCE) });
        }
        match running {
            _ if is_good => NextAction::Use(last.root),
            // Members that take long to open do not hold up the reads of the others.
            Some(Running { patience: Some(patience), looked: Some(looked) })
                if last.root.is_ok() =>
            {
                match looked.elapsed() >= patience {
                    true => NextAction::Use(last.root),
                    false => NextAction::Wait(Some(looked + patience)),
                }
            }
            _ => NextAction::Wait(None),
        }
    }

    fn start(self: &Arc<Self>, patience: Option<Duration>) {
        let is_ours = self.state.send_if_modified(|state| {
            let is_idle = state.running.is_none();
            state.running.get_or_insert(Running { patience, looked: None });
            is_idle
        });
        if is_ours {
            tokio::spawn(self.clone().refresh());
        }
    }

    async fn refresh(self: Arc<Self>) {
        let (began, clock, collection) = (now(), Instant::now(), self.clone());
        let work = self.definition.opener.engine.run(async move {
            let mut index = collection.index.lock().await;
            match collection.look_and_update(&mut index).await {
                // A member whose attributes are shown was not as it had been surveyed.
                Err(error) if error.kind() == Kind::Changed => {
                    collection.look_and_update(&mut index).await
                }
                outcome => outcome,
            }
        });
        let mut work = std::pin::pin!(work);
        let outcome = loop {
            match tokio::time::timeout(LOG_INTERVAL, &mut work).await {
                Ok(outcome) => break outcome,
                Err(_) => {
                    let (opened, members) = self.progress();
                    tracing::info!(source = self.name, opened, members, "opening a collection");
                }
            }
        };
        let CollectionState { last, running } = self.state.borrow().clone();
        self.log(last.map(|last| last.root), &outcome, clock.elapsed());
        let look = running
            .and_then(|running| running.looked)
            .map_or(Duration::ZERO, |looked| looked - clock);
        let lasts = self.max_age.max(if look > SLOW_LOOK { look * REST } else { Duration::ZERO });
        let last = Refreshed { root: outcome.map(|(root, _)| root), began, ended: now(), lasts };
        self.state.send_replace(CollectionState { last: Some(last), running: None });
    }

    /// Gives the root, and how many members were opened for it.
    async fn look_and_update(&self, index: &mut CollectionIndex) -> Result<(Arc<Node>, usize)> {
        let due = index.look(&self.definition).await?;
        let (count, looked) = (due.len(), Some(Instant::now()));
        self.state.send_modify(|state| {
            state.running.iter_mut().for_each(|running| running.looked = looked)
        });
        Ok((index.update(&self.definition, due).await?, count))
    }

    /// Tells what has changed since the root was `before`.
    fn log(
        &self,
        before: Option<Result<Arc<Node>>>,
        outcome: &Result<(Arc<Node>, usize)>,
        took: Duration,
    ) {
        let members = |root: &Node| root.overview().map_or(0, |overview| overview.members);
        match (outcome, before) {
            (Ok((root, _)), Some(Ok(before))) if members(root) == members(&before) => {}
            (Ok((root, opened)), _) => {
                let (members, ms) = (members(root), took.as_millis() as u64);
                tracing::info!(source = self.name, members, opened, ms, "a collection is ready");
            }
            (Err(error), Some(Err(before))) if error.to_string() == before.to_string() => {}
            (Err(error), _) => tracing::warn!(
                source = self.name,
                error = error.to_string(),
                "a collection cannot be read"
            ),
        }
    }
}

#[async_trait::async_trait]
impl Assembled for Collection {
    async fn root(self: Arc<Self>, since: Time) -> Result<Arc<Node>> {
        let patience = self.definition.opener.engine.options.patience;
        tokio::time::timeout(patience, self.current(since)).await.map_err(|_| {
            let (opened, members) = self.progress();
            error!(
                Overloaded,
                "the collection is still being opened, at {opened} of {members} members; try again"
            )
        })?
    }
}
