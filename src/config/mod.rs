//! Settings: flags override `HYPERSLAB_*` variables, which override the TOML file.

mod settings;
mod units;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
pub use settings::{LogFormat, LogLevel, Overrides, Settings};
pub use units::{Size, Span};

use crate::error::{Result, ensure, error};
use crate::store::Location;

/// One `[sources.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSettings {
    #[serde(deserialize_with = "units::location")]
    pub location: String,
    #[serde(default, deserialize_with = "units::one_or_many")]
    pub tokens: Vec<String>,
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

impl From<Location> for SourceSettings {
    fn from(location: Location) -> Self {
        let location = match location {
            Location::Path(path) => path.to_string_lossy().into(),
            Location::Url(url) => url.into(),
        };
        Self { location, ..Default::default() }
    }
}

impl Overrides {
    /// Reads a TOML file. Relative paths in it count from its folder.
    pub fn from_file(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = std::fs::read(path).map_err(|cause| error!(BadRequest, "{shown}: {cause}"))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!malformed, BadRequest, "{shown}: it is not UTF-8 text");
        // The parser's own report quotes the line, which may hold a token.
        let explain = |key: String, cause: &toml::de::Error| {
            let line = cause.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
            // Text pasted from a page has these, and they cannot be seen.
            let pasted = text.lines().nth(line - 1).is_some_and(|line| line.contains('\u{a0}'));
            let hint = if pasted { "; the line has a no-break space" } else { "" };
            error!(BadRequest, "{shown}, line {line}: {key}{}{hint}", cause.message())
        };
        let document =
            toml::Deserializer::parse(&text).map_err(|cause| explain(String::new(), &cause))?;
        let mut file: Self = serde_path_to_error::deserialize(document)
            .map_err(|cause| explain(format!("{}: ", cause.path()), cause.inner()))?;
        let locations = file.sources.values_mut().map(|source| &mut source.location);
        for location in locations.chain(file.allow.iter_mut().flatten()) {
            if !location.contains("://") && !location.starts_with('~') {
                *location = path.with_file_name("").join(&location).to_string_lossy().into();
            }
        }
        Ok(file)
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
