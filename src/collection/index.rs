//! The members as they were last seen. A refresh opens only those that are new or have changed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::fields::natural;
use super::layout::CollectionLayout;
use super::member::{Member, Opener};
use super::saved;
use super::search::{FoundMember, MOST_MEMBERS, Root};
use super::tree::{CollectionTree, Firsts};
use crate::catalog::Node;
use crate::dataset::is_lasting;
use crate::disk::Disk;
use crate::error::{Error, Kind, Result, ensure, error};
use crate::store::{Origin, Time, digest, now};

/// How many members that cannot be read an error names.
const MOST_NAMED: usize = 5;

/// What a collection is made of.
pub struct Definition {
    pub roots: Vec<Root>,
    pub join: Option<String>,
    pub opener: Arc<Opener>,
    /// How many members the latest refresh has opened, and how many it has to.
    pub opened: AtomicU64,
    pub to_open: AtomicU64,
}

impl Definition {
    /// The cache on disk, and the name of the collection's entry there.
    fn on_disk(&self) -> Option<(&Disk, u128)> {
        let root = |Root { source, pattern, .. }: &Root| {
            let Origin { id, max_age, .. } = source.store.origin();
            (id, max_age == Duration::MAX, pattern.text.clone())
        };
        let disk = self.opener.engine.disk.as_ref()?;
        Some((disk, digest(self.roots.iter().map(root).collect::<Vec<_>>())))
    }
}

#[derive(Default)]
pub struct CollectionIndex {
    /// Whether the cache on disk has been asked for surveys, which is done once.
    has_recalled: bool,
    /// For each root, by key.
    members: Vec<foldhash::HashMap<Arc<str>, Arc<Member>>>,
    firsts: Firsts,
    /// What was made of exactly these members.
    root: Option<Arc<Node>>,
}

/// A member that must be surveyed, with the number of its root, and what it was before.
pub type Due = (usize, FoundMember, Option<Arc<Member>>);

impl CollectionIndex {
    /// Lists the members, forgets those that are gone or have changed, and returns what is due.
    pub async fn look(&mut self, definition: &Definition) -> Result<Vec<Due>> {
        let (began, roots) = (now(), &definition.roots);
        self.members.resize_with(roots.len(), Default::default);
        let searches = futures::stream::iter(0..roots.len()).map(|n| roots[n].search());
        let found: Vec<Vec<FoundMember>> = searches.buffered(64).boxed().try_collect().await?;
        for (root, found) in roots.iter().zip(&found) {
            ensure!(!found.is_empty(), NotFound, "nothing matches '{}'", root.pattern.text);
        }
        let count = found.iter().map(Vec::len).sum::<usize>();
        ensure!(
            count <= MOST_MEMBERS,
            TooLarge,
            "it has {count} members; the limit is {MOST_MEMBERS}"
        );

        // One saved survey that was out of date casts doubt on them all.
        let is_saved = |member: &Member| member.versions.is_none();
        let mut all = self.members.iter().flat_map(|of_root| of_root.values());
        if all.any(|member| is_saved(member) && member.is_stale.load(Relaxed)) {
            self.members.iter_mut().for_each(|of_root| of_root.retain(|_, it| !is_saved(it)));
        }

        let members = &self.members;
        let all = found
            .into_iter()
            .enumerate()
            .flat_map(|(n, found)| found.into_iter().map(move |one| (n, one)));
        let checks =
            all.map(|(n, found)| {
                let earlier = members[n].get(found.key.as_str()).cloned();
                async move {
                    Ok((is_same(earlier.as_deref(), &found, began).await?, (n, found, earlier)))
                }
            });
        let mut checks = futures::stream::iter(checks).buffer_unordered(64).boxed();
        let (mut kept, mut due) = (vec![foldhash::HashMap::default(); roots.len()], Vec::new());
        while let Some(outcome) = checks.next().await {
            match Result::<_>::from(outcome)? {
                (true, (n, _, Some(member))) => _ = kept[n].insert(member.key.clone(), member),
                (_, changed) => due.push(changed),
            }
            // A long look must not keep one of the engine's threads from reads.
            tokio::task::coop::consume_budget().await;
        }
        drop(checks);
        if !due.is_empty() || kept.iter().zip(members).any(|(now, then)| now.len() != then.len()) {
            self.root = None;
        }
        self.members = kept;
        due.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| natural(&a.1.key, &b.1.key)));
        // Two `**` can reach one file in two ways.
        due.dedup_by(|a, b| (a.0, &a.1.key) == (b.0, &b.1.key));
        Ok(self.recall(definition, due).await)
    }

    /// Adds the members whose surveys an earlier process saved, and returns what is still due.
    async fn recall(&mut self, definition: &Definition, due: Vec<Due>) -> Vec<Due> {
        let is_first = !std::mem::replace(&mut self.has_recalled, true);
        let Some((disk, name)) = definition.on_disk().filter(|_| is_first) else { return due };
        let (mut saved, mut rest) = (saved::load(disk, name).await.unwrap_or_default(), Vec::new());
        for (n, found, earlier) in due {
            match found.mark.and_then(|mark| saved.remove(&(n, found.key.as_str().into(), mark))) {
                Some(survey) => {
                    let member = Member::new(&definition.roots[n], found, survey);
                    self.members[n].insert(member.key.clone(), Arc::new(member));
                }
                None => rest.push((n, found, earlier)),
            }
        }
        rest
    }

    fn save(&self, definition: &Definition) {
        let Some((disk, name)) = definition.on_disk() else { return };
        let surveys = self.members.iter().enumerate().flat_map(|(n, of_root)| {
            of_root.values().filter_map(move |member| {
                Some(((n, member.key.clone(), member.lasting_mark()?), &member.survey))
            })
        });
        saved::save(disk, name, surveys);
    }

    /// Surveys what is due, and gives the root of all the members.
    pub async fn update(
        &mut self,
        definition: &Arc<Definition>,
        due: Vec<Due>,
    ) -> Result<Arc<Node>> {
        if let Some(root) = &self.root {
            return Ok(root.clone());
        }
        if !due.is_empty() {
            let outcome = self.survey(definition, due).await;
            self.save(definition);
            outcome?;
        }
        let mut members: Vec<_> =
            self.members.iter().flat_map(|of_root| of_root.values().cloned()).collect();
        members.sort_by(|a, b| natural(&a.name, &b.name));
        let (opener, fields) = (&definition.opener, &definition.roots[0].pattern.fields);
        let tree = CollectionTree {
            layout: CollectionLayout::new(&members, fields, definition.join.as_deref())?,
            opener,
        };
        let mut firsts = tree.firsts();
        self.firsts.retain(|id, _| firsts.remove(id).is_some());
        let members: Vec<_> = firsts.into_values().cloned().collect();
        let reopen = |member: Arc<Member>| async move {
            opener.reopen(&member).await.map(|opened| (member.id, opened))
        };
        let opened: Vec<_> = futures::stream::iter(members)
            .map(reopen)
            .buffer_unordered(32)
            .boxed()
            .try_collect()
            .await?;
        self.firsts.extend(opened);
        let root = Arc::new(tree.root(&self.firsts)?);
        opener.interner.forget_unused();
        Ok(self.root.insert(root).clone())
    }

    /// What can be surveyed is kept, even if others cannot.
    async fn survey(&mut self, definition: &Arc<Definition>, due: Vec<Due>) -> Result<()> {
        definition.opened.store(0, Relaxed);
        definition.to_open.store(due.len() as u64, Relaxed);
        let (surveyed, failures) =
            (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));
        let tasks = due.into_iter().enumerate().map(|(number, (n, found, earlier))| {
            let (definition, surveyed, failures) =
                (definition.clone(), surveyed.clone(), failures.clone());
            async move {
                match definition
                    .opener
                    .survey(&definition.roots[n], found, earlier.as_deref())
                    .await
                {
                    // The first by name is often the first of all, whose attributes are shown.
                    Ok((member, opened)) => {
                        surveyed.lock().push((n, member, (number == 0).then(|| Box::new(opened))))
                    }
                    Err(error) if is_lasting(&error) => failures.lock().push((number, error)),
                    Err(error) => return Err(error),
                }
                definition.opened.fetch_add(1, Relaxed);
                Ok(())
            }
        });
        let engine = &definition.opener.engine;
        let is_remote = definition.roots.iter().any(|root| root.source.store.origin().remote);
        let store = &definition.roots[0].source.store;
        // Reads of the members that are known need some of a store's connections meanwhile.
        let width =
            || if is_remote { engine.width(true) / 2 } else { engine.width_for(store.origin()) };
        let outcome = engine.run_all_at(width, tasks).await;
        for (n, member, opened) in std::mem::take(&mut *surveyed.lock()) {
            self.firsts.extend(opened.map(|opened| (member.id, *opened)));
            self.members[n].insert(member.key.clone(), Arc::new(member));
        }
        outcome?;
        let mut failures = std::mem::take(&mut *failures.lock());
        failures.sort_by_key(|failure| failure.0);
        all_of(failures.into_iter().map(|failure| failure.1).collect())
    }
}

/// Whether `found` is still the member that was surveyed. A listing that tells versions settles that.
async fn is_same(earlier: Option<&Member>, found: &FoundMember, since: Time) -> Result<bool> {
    match earlier.filter(|earlier| !earlier.is_stale.load(Relaxed)) {
        Some(earlier) if found.mark.is_some() => Ok(earlier.mark == found.mark),
        Some(Member { versions: Some(versions), .. }) => versions.renew(since).await,
        _ => Ok(false),
    }
}

fn all_of(failures: Vec<Error>) -> Result<()> {
    let Some(first) = failures.first() else { return Ok(()) };
    let mut text =
        failures.iter().take(MOST_NAMED).map(Error::to_string).collect::<Vec<_>>().join("; ");
    if failures.len() > MOST_NAMED {
        text += &format!("; and {} more members cannot be read", failures.len() - MOST_NAMED);
    }
    Err(if first.kind() == Kind::Forbidden {
        first.reworded(text)
    } else {
        error!(Damaged, "{text}")
    })
}
