//! What the formats that are one file share: recognition, and a reader of one version of the file.

mod file;
mod table;

pub use file::File;
use futures::future::BoxFuture;
use table::FORMATS;

use super::{Description, Probe};
use crate::error::Result;

/// Files that describe their folder, and are not nodes themselves.
const FOLDER_METADATA: [&str; 2] = ["zarr.json", "attributes.json"];

pub struct FileFormat {
    /// Which files of a folder are looked at. Their first bytes decide their format.
    pub endings: &'static [&'static str],
    /// The root of the file, or `None` if it has another format.
    pub open: fn(File) -> BoxFuture<'static, Result<Option<Description>>>,
}

impl FileFormat {
    fn has_ending_of(&self, key: &str) -> bool {
        let name = key.rsplit('/').next().filter(|name| !FOLDER_METADATA.contains(name));
        let mut endings = name
            .into_iter()
            .flat_map(|name| name.match_indices('.').map(move |(dot, _)| &name[dot + 1..]));
        endings.any(|ending| self.endings.iter().any(|own| own.eq_ignore_ascii_case(ending)))
    }
}

/// Whether `key` ends as a file of arrays does.
pub fn has_known_ending(key: &str) -> bool {
    FORMATS.iter().any(|format| format.has_ending_of(key))
}

/// The root of the file at `key`, if there is one in a format that is read.
pub async fn detect(probe: &Probe, key: &str) -> Result<Option<Description>> {
    match File::open(probe, key).await? {
        Some(file) => describe(file).await,
        None => Ok(None),
    }
}

/// The root of `file`, if its format is read.
pub async fn describe(file: File) -> Result<Option<Description>> {
    let (named, others): (Vec<_>, Vec<_>) =
        FORMATS.iter().partition(|format| format.has_ending_of(file.key()));
    // A format may call a file with its ending damaged, but another format may still know it.
    let mut failure = None;
    for format in named.into_iter().chain(others) {
        match (format.open)(file.clone()).await {
            Ok(Some(description)) => return file.release_start().await.map(|()| Some(description)),
            Ok(None) => {}
            Err(error) => _ = failure.get_or_insert(error.at(file.name())),
        }
    }
    failure.map_or(Ok(None), Err)
}
