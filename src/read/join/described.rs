//! The arrays that formats describe, as values. One that is made of others is a join.

use std::sync::Arc;

use super::{Join, Part, Parts};
use crate::error::{Result, bail};
use crate::format::{Content, Sources};
use crate::grid::Place;
use crate::memory::MIB;
use crate::read::{Dense, Reading, SharedValues};
use crate::store::{Fresh, FreshCache, Origin, Watch};

/// The memory for the opened sources of one array.
const KEPT: u64 = 4 * MIB;

/// The stored values of `content`, unless it is a group.
pub fn values_of(content: &Content) -> Option<SharedValues> {
    match content {
        Content::Array { chunked, .. } => Some(Arc::new(Dense::new(chunked.clone()))),
        Content::Joined(joined) => {
            let opened = FreshCache::for_metadata(KEPT);
            let parts = DescribedParts { sources: joined.sources.clone(), opened };
            Some(Arc::new(Join::new(joined.info.clone(), joined.grid.clone(), parts)))
        }
        Content::Folder { .. } | Content::Tree(_) => None,
    }
}

type PartSource = (Arc<str>, SharedValues);

struct DescribedParts {
    sources: Arc<dyn Sources>,
    opened: FreshCache<usize, PartSource>,
}

impl DescribedParts {
    fn part(&self, reading: &Reading, place: &Place, source: &Fresh<PartSource>) -> Result<Part> {
        reading.uses_metadata(&source.versions);
        let (name, values) = source.value.clone();
        let window = self.sources.window(&place.cell(), &values.info().shape);
        Ok(Part { window: window.map_err(|error| error.at(&name))?, name, values })
    }
}

#[async_trait::async_trait]
impl Parts for DescribedParts {
    fn origin(&self) -> Origin {
        self.sources.origin()
    }

    async fn open(&self, reading: &Reading, place: &Place) -> Result<Option<Part>> {
        let Some(number) = self.sources.source_of(&place.cell()) else { return Ok(None) };
        let load = async {
            let watch = Watch::default();
            let (name, description) = self.sources.open(&watch, number).await?;
            let Some(values) = values_of(&description.content) else {
                bail!(Damaged, "{name}: it is a group, not an array");
            };
            Ok(Fresh::new((name.into(), values), watch.finish(), description.footprint()))
        };
        let source = self.opened.get_or_load(&number, reading.since, load).await?;
        self.part(reading, place, &source).map(Some)
    }

    fn opened(&self, reading: &Reading, place: &Place) -> Option<Option<Part>> {
        let Some(number) = self.sources.source_of(&place.cell()) else { return Some(None) };
        let source = self.opened.current(&number, reading.since)?;
        self.part(reading, place, &source).ok().map(Some)
    }
}
