//! Settings: flags override `HYPERSLAB_*` variables, which override the TOML file.

mod file;
mod settings;
mod units;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
pub use settings::{LogFormat, LogLevel, Overrides, Settings};
pub use units::{Size, Span, Token};

use crate::error::{Result, ensure};
use crate::format::icechunk::Revision;
use crate::store::Location;

/// One `[sources.NAME]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSettings {
    pub location: String,
    #[serde(default, deserialize_with = "units::one_or_many::<_, _, Token>")]
    pub tokens: Vec<Token>,
    pub anonymous: Option<bool>,
    pub max_age: Option<Span>,
    #[serde(default)]
    pub immutable: bool,
    #[serde(default)]
    pub forbidden_is_absent: bool,
    /// Which version of its Icechunk repositories is served; one of the three at most.
    pub branch: Option<String>,
    pub tag: Option<String>,
    pub snapshot: Option<String>,
    /// Passed to the cloud's client.
    #[serde(default, deserialize_with = "units::texts")]
    pub options: BTreeMap<String, String>,
}

impl SourceSettings {
    pub fn revision(&self) -> Result<Revision> {
        Revision::new(self.branch.as_deref(), self.tag.as_deref(), self.snapshot.as_deref())
    }
}

impl From<Location> for SourceSettings {
    fn from(location: Location) -> Self {
        let location = match location {
            Location::Path(path) => path.to_string_lossy().into(),
            Location::Url(url) => url.into(),
        };
        Self { location, ..Default::default() }
    }
}

impl Settings {
    /// Adds a source given as `[NAME=]LOCATION`, and returns its name.
    pub fn add_source(&mut self, argument: &str) -> Result<String> {
        let is_name = |name: &str| !name.contains('/') && !Path::new(argument).exists();
        let (name, location) = match argument.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, location)) => (name.to_owned(), location),
            None => (argument.parse::<Location>()?.name().unwrap_or("data".into()), argument),
        };
        let source = SourceSettings { location: location.into(), ..Default::default() };
        let is_new = self.sources.insert(name.clone(), source).is_none();
        ensure!(is_new, BadRequest, "two sources are named '{name}'; name one with NAME=LOCATION");
        Ok(name)
    }
}
