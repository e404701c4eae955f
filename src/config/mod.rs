//! Settings: flags override `HYPERSLAB_*` variables, which override the TOML file.

mod file;
mod settings;
mod units;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer};
pub use settings::{LogFormat, LogLevel, Overrides, Settings};
pub use units::{Size, TimeSpan, Token};

use crate::collection::{Pattern, is_pattern};
use crate::error::{Result, ensure};
use crate::format::icechunk::Revision;
use crate::store::Location;

/// One `[sources.NAME]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSettings {
    pub location: Locations,
    /// The axis along which a collection's members follow one another.
    pub join: Option<String>,
    #[serde(default, deserialize_with = "units::one_or_many::<_, _, Token>")]
    pub tokens: Vec<Token>,
    pub anonymous: Option<bool>,
    pub max_age: Option<TimeSpan>,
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

/// One place or pattern, or the members of a collection.
#[derive(Clone, Default)]
pub struct Locations {
    pub all: Vec<String>,
    is_list: bool,
}

impl From<String> for Locations {
    fn from(location: String) -> Self {
        Self { all: vec![location], is_list: false }
    }
}

impl<'de> Deserialize<'de> for Locations {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(from)?;
        let is_list = value.is_array();
        let all = units::one_or_many::<_, _, String>(value);
        Ok(Self { all: all.map_err(|cause| serde::de::Error::custom(cause.message()))?, is_list })
    }
}

impl Locations {
    /// The one place, unless this is a collection.
    pub fn place(&self) -> Option<&str> {
        self.all.first().map(String::as_str).filter(|first| !self.is_list && !is_pattern(first))
    }
}

/// What a source is called unless it is given a name: its last part, or that before a wildcard.
pub fn default_name(location: &str) -> Result<String> {
    let named =
        if is_pattern(location) { Pattern::parse(location)?.root } else { location.parse()? };
    Ok(named.name().unwrap_or("data".into()))
}

impl SourceSettings {
    pub fn revision(&self) -> Result<Revision> {
        Revision::new(self.branch.as_deref(), self.tag.as_deref(), self.snapshot.as_deref())
    }
}

impl From<Location> for SourceSettings {
    fn from(location: Location) -> Self {
        let location: String = match location {
            Location::Path(path) => path.to_string_lossy().into(),
            Location::Url(url) => url.into(),
        };
        Self { location: location.into(), ..Default::default() }
    }
}

impl Settings {
    /// Adds a source given as `[NAME=]LOCATION`, and returns its name.
    pub fn add_source(&mut self, argument: &str) -> Result<String> {
        let is_name = |name: &str| !name.contains(['/', '*', '{']) && !Path::new(argument).exists();
        let (name, location) = match argument.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, location)) => (name.to_owned(), location),
            None => (default_name(argument)?, argument),
        };
        let source = SourceSettings { location: location.to_owned().into(), ..Default::default() };
        let is_new = self.sources.insert(name.clone(), source).is_none();
        ensure!(is_new, BadRequest, "two sources are named '{name}'; name one with NAME=LOCATION");
        Ok(name)
    }
}
