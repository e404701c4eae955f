//! The TOML file. Every error names its line and its key, and quotes no value that may be secret.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use toml::de::DeTable;

use super::Overrides;
use crate::error::{Error, Result, ensure, error};
use crate::store::Location;

struct ConfigFile<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Overrides {
    /// Reads a TOML file. Relative paths in it count from its folder.
    pub fn from_file(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = std::fs::read(path).map_err(|cause| error!(BadRequest, "{shown}: {cause}"))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!malformed, BadRequest, "{shown}: it is not UTF-8 text");
        let mut settings = ConfigFile { path, text: &text }.parse()?;
        let locations = settings.sources.values_mut().flat_map(|source| &mut source.location.all);
        for location in
            locations.chain(settings.allow.iter_mut().flatten()).chain(&mut settings.cache_dir)
        {
            if !location.contains("://") && !location.starts_with('~') {
                *location = path.with_file_name("").join(&location).to_string_lossy().into();
            }
        }
        Ok(settings)
    }
}

impl ConfigFile<'_> {
    fn parse(&self) -> Result<Overrides> {
        let table =
            DeTable::parse(self.text).map_err(|cause| self.fault(cause.span(), cause.message()))?;
        let document = toml::Deserializer::from(table.clone());
        let settings: Overrides = serde_path_to_error::deserialize(document).map_err(|cause| {
            let (key, cause) = (cause.path(), cause.inner());
            self.fault(cause.span(), format_args!("{key}: {}", cause.message()))
        })?;
        let at = |keys: &[&str], cause: Error| {
            let sources = table.get_ref().get("sources");
            let value = keys.iter().fold(sources, |value, key| value?.get_ref().get(key));
            let reason = format_args!("sources.{}: {cause}", keys.join("."));
            self.fault(value.map(toml::Spanned::span), reason)
        };
        for (name, source) in &settings.sources {
            source.revision().map_err(|cause| at(&[name], cause))?;
            for text in &source.location.all {
                let location = text.parse::<Location>();
                let location = location.map_err(|cause| at(&[name, "location"], cause))?;
                for key in source.options.keys() {
                    location
                        .check_option(key)
                        .map_err(|cause| at(&[name, "options", key], cause))?;
                }
            }
        }
        Ok(settings)
    }

    /// The parser's own report would quote the line, which may hold a token.
    fn fault(&self, span: Option<Range<usize>>, reason: impl Display) -> Error {
        let before = span.map_or(0, |span| self.text[..span.start].matches('\n').count());
        // Text pasted from a page has these, and they cannot be seen.
        let pasted = self.text.lines().nth(before).is_some_and(|line| line.contains('\u{a0}'));
        let hint = if pasted { "; the line has a no-break space" } else { "" };
        error!(BadRequest, "{}, line {}: {reason}{hint}", self.path.display(), before + 1)
    }
}
