//! Opens members. What is read from one is always of the version that its survey describes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::fields::FieldLabel;
use super::search::{FoundMember, Root};
use super::survey::{ArrayRole, Survey};
use super::surveying::{self, Interner, OpenedMember};
use crate::catalog::{MEMBER, Snapshot, Source};
use crate::dataset::time::Units;
use crate::dataset::{Variable, is_lasting};
use crate::error::{Error, Kind, Result, error};
use crate::format::unique_id;
use crate::read::{Engine, Reading, SharedValues};
use crate::store::{Fresh, FreshCache, Versions, join, now};

pub struct Member {
    /// Names this version of the member in caches.
    pub id: u64,
    pub name: Arc<str>,
    pub source: Arc<Source>,
    pub key: Arc<str>,
    /// What the listing said of its version.
    pub mark: Option<u64>,
    pub labels: Box<[FieldLabel]>,
    /// What the survey was made from, unless it came from the cache on disk.
    pub versions: Option<Versions>,
    pub survey: Survey,
    /// Set once a read has found it changed, whatever a listing says.
    pub is_stale: AtomicBool,
}

/// One array of one member, ready to be read.
pub struct Readable {
    pub stored: SharedValues,
    pub decoded: SharedValues,
    /// For dates, their units, and the values in a type that does not round them.
    pub dates: Option<(Units, SharedValues)>,
}

pub struct Opener {
    pub engine: Engine,
    pub interner: Interner,
    max_metadata: u64,
    /// By the member's id, and the array's slot in its survey.
    arrays: FreshCache<(u64, usize), Readable>,
}

/// The same failure, as that of the member called `name`.
pub fn blame(name: &str, error: Error) -> Error {
    let error = if error.to_string().contains(name) { error } else { error.at(name) };
    match error.kind() {
        Kind::NotFound | Kind::BadRequest | Kind::Unsupported => error!(Damaged, "{error}"),
        _ => error,
    }
}

impl Opener {
    pub fn new(engine: &Engine, max_metadata: u64) -> Self {
        let arrays = FreshCache::for_metadata(Engine::metadata_capacity(&engine.options));
        Self { engine: engine.clone(), interner: Interner::default(), max_metadata, arrays }
    }

    fn snapshot(&self, source: &Source, key: &str) -> Snapshot {
        Snapshot::of_member(&self.engine, source.at(key), self.max_metadata)
    }

    /// Surveys what was found. If it is still the version that `earlier` was, it keeps its caches.
    pub async fn survey(
        &self,
        root: &Root,
        found: FoundMember,
        earlier: Option<&Member>,
    ) -> Result<(Member, OpenedMember)> {
        let (key, name) = (Arc::<str>::from(&*found.key), root.name_of(&found.key));
        let (snapshot, _hold) = (self.snapshot(&root.source, &key), root.store.hold(&key));
        let surveyed = Survey::of(&snapshot, self.max_metadata, &self.interner).await;
        let (survey, versions, opened) = surveyed.map_err(|error| blame(&name, error))?;
        let same = earlier.filter(|earlier| survey.version.is_some() && earlier.survey == survey);
        let id = same.map_or_else(unique_id, |earlier| earlier.id);
        let member =
            Member { id, versions: Some(versions.clone()), ..Member::new(root, found, survey) };
        // The first reads of a collection of moderate size need not open its members again.
        let room = Engine::metadata_capacity(&self.engine.options) / 4;
        let arrays =
            member.survey.contents.arrays.iter().zip(opened.variables.values()).enumerate();
        for (slot, (_, variable)) in arrays.filter(|(_, (form, _))| form.role == ArrayRole::Data) {
            if self.arrays.weight() < room {
                let ready = std::future::ready(member.readable(slot, variable, versions.clone()));
                self.arrays.get_or_load(&(id, slot), 0, ready).await?;
            }
        }
        Ok((member, opened))
    }

    /// The whole of a member that was surveyed before.
    pub async fn reopen(&self, member: &Member) -> Result<OpenedMember> {
        let snapshot = self.snapshot(&member.source, &member.key);
        let surveyed = Survey::of(&snapshot, self.max_metadata, &self.interner).await;
        match surveyed {
            Ok((survey, _, opened)) if survey == member.survey => Ok(opened),
            Err(error) if !is_lasting(&error) => Err(blame(&member.name, error)),
            _ => Err(changed(member)),
        }
    }

    pub fn opened(
        &self,
        reading: &Reading,
        member: &Member,
        slot: usize,
    ) -> Option<Arc<Fresh<Readable>>> {
        let array = self.arrays.current(&(member.id, slot), reading.since)?;
        reading.uses_metadata(&array.versions);
        Some(array)
    }

    /// The array at `slot` of the member's survey. Fails as changed unless that still describes it.
    pub async fn open(
        &self,
        reading: &Reading,
        member: &Member,
        slot: usize,
    ) -> Result<Arc<Fresh<Readable>>> {
        let load = async {
            let snapshot = self.snapshot(&member.source, &member.key);
            let path = join(MEMBER, &member.survey.contents.arrays[slot].path);
            let variable = match Variable::open(&snapshot, &path).await {
                Err(error) if !is_lasting(&error) => return Err(blame(&member.name, error)),
                variable => variable,
            };
            let mut versions = snapshot.versions();
            let tag = versions.identity().and_then(|(_, tag)| tag);
            if tag.is_none() || tag != member.survey.version {
                match &member.versions {
                    Some(surveyed) if surveyed.unchanged(now()).await? => {
                        versions = Versions::all(vec![versions, surveyed.clone()]);
                    }
                    None if versions.is_permanent() => {}
                    _ => return Err(changed(member)),
                }
            }
            let variable = variable.map_err(|error| blame(&member.name, error))?;
            // A store that was declared immutable has no versions that would tell.
            let shape = &member.survey.contents.arrays[slot].shape;
            if variable.shape() != shape {
                return Err(changed(member));
            }
            member.readable(slot, &variable, versions)
        };
        let array =
            self.arrays.get_or_load(&(member.id, slot), reading.since, Box::pin(load)).await?;
        reading.uses_metadata(&array.versions);
        Ok(array)
    }
}

impl Member {
    /// A member of which only the survey is known.
    pub fn new(root: &Root, found: FoundMember, survey: Survey) -> Self {
        let FoundMember { key, mark, labels } = found;
        let (id, name, source) = (unique_id(), root.name_of(&key).into(), root.source.clone());
        let (key, versions, is_stale) = (key.into(), None, false.into());
        Self { id, name, source, key, mark, labels, versions, survey, is_stale }
    }

    /// Whether its survey holds for as long as a listing gives it this mark.
    pub fn lasting_mark(&self) -> Option<u64> {
        let is_one_object = self.survey.version.is_some()
            || self.versions.as_ref().is_none_or(Versions::is_permanent);
        // A failure may come from a setting.
        self.mark.filter(|_| is_one_object && self.survey.contents.failures.is_empty())
    }

    fn readable(
        &self,
        slot: usize,
        variable: &Variable,
        versions: Versions,
    ) -> Result<Arc<Fresh<Readable>>> {
        // Bounds may have their units from their coordinate.
        let inherited = || self.survey.facts[slot].labels.as_ref()?.clock.as_ref()?.parsed();
        let units = surveying::clock(variable, None).map(|(_, units)| units).or_else(inherited);
        let dates = units.map(|units| variable.labels(true).map(|values| (units, values)));
        let (stored, decoded) = (variable.array().values.clone(), variable.values()?);
        let readable = Readable { stored, decoded, dates: dates.transpose()? };
        Ok(Fresh::new(readable, versions, variable.node.description.footprint()))
    }
}

fn changed(member: &Member) -> Error {
    member.is_stale.store(true, Relaxed);
    error!(Changed, "{}: it changed while it was being read; try again", member.name)
}
