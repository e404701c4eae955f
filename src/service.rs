//! The engine and the catalog, built from settings. Both front ends start here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::catalog::{Catalog, Source};
use crate::collection::{Collection, is_pattern, split_inner};
use crate::config::{Settings, SourceSettings, default_name};
use crate::disk::Disk;
use crate::error::{Result, bail, ensure};
use crate::format::Indexes;
use crate::read::{Engine, EngineOptions, WHOLE_ANSWER};
use crate::store::{Location, StoreOptions, Traffic, join};

pub struct Service {
    pub settings: Settings,
    pub engine: Engine,
    pub catalog: Catalog,
    pub traffic: Arc<Traffic>,
    /// Those of the sources that are collections, by name.
    pub collections: BTreeMap<String, Arc<Collection>>,
}

impl Drop for Service {
    fn drop(&mut self) {
        self.engine.disk.as_ref().inspect(|disk| disk.flush());
    }
}

impl Service {
    /// Reads nothing yet, so a source that is unreachable does not stop the rest.
    pub fn new(settings: Settings) -> Result<Self> {
        // Whoever holds memory and has stalled is dropped within this time.
        let patience = settings.client_timeout.0.max(settings.store_timeout.0.saturating_mul(2));
        let options = EngineOptions {
            threads: settings.threads.get(),
            cache_size: settings.cache_size.0,
            working_memory: settings.working_memory.0,
            whole_answer: WHOLE_ANSWER,
            max_response: settings.max_response.0,
            max_chunks: settings.max_chunks,
            max_decoded: settings.max_decoded.0,
            patience,
        };
        let engine = Engine::new(options, disk(&settings)?)?;
        let (traffic, mut sources) = (Arc::default(), BTreeMap::new());
        let indexes = Indexes::new(Engine::metadata_capacity(&engine.options), patience);
        let mut collections = BTreeMap::new();
        for (name, source) in &settings.sources {
            let usable = !matches!(name.as_str(), "" | "." | "..") && !name.contains('/');
            ensure!(
                usable,
                BadRequest,
                "'{name}' cannot name a source, since it must be one part of a URL"
            );
            let mut open = || {
                let (options, revision) =
                    (store_options(&settings, source, &traffic)?, source.revision()?);
                let finish = |opened| Source {
                    indexes: indexes.share(),
                    tokens: source.tokens.iter().map(|token| token.0.clone()).collect(),
                    revision: revision.clone(),
                    ..opened
                };
                if let Some(place) = source.location.place() {
                    ensure!(
                        source.join.is_none(),
                        BadRequest,
                        "join needs a pattern or a list of locations"
                    );
                    return Source::open(&place.parse()?, &options).map(finish);
                }
                let folder = |folder: &Location| Source::folder(folder, &options).map(finish);
                let (join, reader) = (source.join.clone(), (&engine, settings.max_metadata.0));
                let collection = Collection::new(name, &source.location.all, join, reader, folder)?;
                Ok(collections.entry(name.clone()).or_insert(collection).source())
            };
            let opened = open().map_err(|error| error.at(format_args!("source '{name}'")))?;
            sources.insert(name.clone(), opened);
        }
        if settings.demo {
            ensure!(
                sources.insert("demo".into(), Source::demo()).is_none(),
                BadRequest,
                "two sources are named 'demo'"
            );
        }
        let catalog = Catalog::new(&engine, sources, settings.max_metadata.0);
        Ok(Self { settings, engine, catalog, traffic, collections })
    }

    /// A service for one path or URL, or one path in a configured source, and its path there.
    ///
    /// `with_labels` widens the source to the group around it, where coordinates lie. `axis` is
    /// the one along which a collection is joined.
    pub fn around(
        mut settings: Settings,
        location: &str,
        with_labels: bool,
        axis: Option<String>,
    ) -> Result<(Self, String)> {
        let first = location.split('/').next().unwrap_or_default();
        if settings.sources.contains_key(first) || settings.demo && first == "demo" {
            if let Some(source) = settings.sources.get_mut(first) {
                source.join = axis.or(source.join.take());
            }
            return Ok((Self::new(settings)?, location.into()));
        }
        let (name, source, inner) = if is_pattern(location) {
            let (pattern, inner) = split_inner(location);
            let source =
                SourceSettings { location: pattern.to_owned().into(), ..Default::default() };
            (default_name(pattern)?, source, inner.into())
        } else {
            let (mut root, mut inner) = Source::anchor(location.parse()?);
            while with_labels
                && let Some((group, name)) = Source::group_around(&root, inner.is_empty())
            {
                (root, inner) = (group, join(&name, &inner));
            }
            (root.name().unwrap_or("data".into()), root.into(), inner)
        };
        settings.demo = false;
        settings.sources = [(name.clone(), SourceSettings { join: axis, ..source })].into();
        Ok((Self::new(settings)?, join(&name, &inner)))
    }
}

fn disk(settings: &Settings) -> Result<Option<Disk>> {
    let Some(folder) = &settings.cache_dir else { return Ok(None) };
    let Location::Path(folder) = folder.parse()? else {
        bail!(BadRequest, "cache_dir: it must be a folder on this machine");
    };
    Disk::new(&folder, settings.cache_dir_size.0, settings.working_memory.0 / 8).map(Some)
}

fn store_options(
    settings: &Settings,
    source: &SourceSettings,
    traffic: &Arc<Traffic>,
) -> Result<StoreOptions> {
    let max_age = source.max_age.or(settings.max_age).map(|span| span.0);
    Ok(StoreOptions {
        anonymous: source.anonymous.unwrap_or(settings.anonymous),
        settings: source.options.clone(),
        max_age: if source.immutable { Some(Duration::MAX) } else { max_age },
        forbidden_is_absent: source.forbidden_is_absent,
        timeout: settings.store_timeout.0,
        retries: settings.store_retries,
        allow: settings.allow.iter().map(|prefix| prefix.parse()).collect::<Result<_>>()?,
        traffic: traffic.clone(),
        runtime: tokio::runtime::Handle::current(),
    })
}
