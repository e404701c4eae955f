//! Paths and URLs, and the stores that they open as.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::path::Path;
use url::{Position, Url};

use super::local::LocalStore;
use super::remote::RemoteStore;
use super::{SharedStore, Traffic};
use crate::error::{Error, Result, bail, error};

/// An absolute path, or an `s3://`, `gs://`, `az://` or `http(s)://` URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Path(PathBuf),
    Url(Url),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cloud {
    S3,
    Google,
    Azure,
}

impl Cloud {
    pub fn of(url: &Url) -> Option<Self> {
        match url.scheme() {
            "s3" | "s3a" => Some(Self::S3),
            "gs" | "gcs" => Some(Self::Google),
            "az" | "abfs" | "abfss" => Some(Self::Azure),
            _ => None,
        }
    }
}

/// How to reach a store, and how far to trust it.
#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// Sign nothing, and look for no credentials.
    pub anonymous: bool,
    /// `object_store` settings, such as `endpoint` or `region`.
    pub settings: BTreeMap<String, String>,
    /// One second for local stores and ten for remote ones, if not given.
    pub max_age: Option<Duration>,
    pub forbidden_is_absent: bool,
    pub timeout: Duration,
    pub retries: usize,
    /// Where links, redirects and references may lead, besides the source itself.
    pub allow: Vec<Location>,
    pub traffic: Arc<Traffic>,
    /// Where requests to remote stores run.
    pub runtime: tokio::runtime::Handle,
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !text.contains("://") {
            let home =
                text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let path = std::path::absolute(home.unwrap_or(text.into()));
            let path = path.map_err(|_| error!(BadRequest, "a location is empty"))?;
            return Ok(Self::Path(path.components().collect()));
        }
        let url =
            Url::parse(text).map_err(|cause| error!(BadRequest, "a URL is malformed: {cause}"))?;
        match url.scheme() {
            "file" => url
                .to_file_path()
                .map(Self::Path)
                .map_err(|()| error!(BadRequest, "a file URL has a host")),
            "http" | "https" => Ok(Self::Url(url)),
            _ if Cloud::of(&url).is_some() => Ok(Self::Url(url)),
            other => bail!(
                Unsupported,
                "the scheme {other}:// is not supported; use s3, gs, az, http or https"
            ),
        }
    }
}

impl Location {
    pub(super) fn cloud(&self) -> Option<Cloud> {
        if let Self::Url(url) = self { Cloud::of(url) } else { None }
    }

    /// The last component.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Path(path) => {
                let named = if path.file_name().is_some() {
                    path.clone()
                } else {
                    path.canonicalize().ok()?
                };
                Some(named.file_name()?.to_str()?.into())
            }
            Self::Url(url) => url_path(url).ok()?.filename().or(url.host_str()).map(Into::into),
        }
    }

    /// The folder that holds this location, and its name there.
    pub fn split(&self) -> Option<(Self, String)> {
        let folder = match self {
            Self::Path(path) => Self::Path(path.parent()?.into()),
            Self::Url(url) => {
                url_path(url).ok()?.filename()?;
                let mut folder = url.clone();
                folder.path_segments_mut().ok()?.pop_if_empty().pop();
                Self::Url(folder)
            }
        };
        Some((folder, self.name()?))
    }

    /// Splits a location that may run through a file into one that exists and the path inside it.
    pub fn anchor(self) -> (Self, String) {
        let (mut root, mut inner) = (self.clone(), String::new());
        loop {
            if matches!(&root, Self::Path(path) if path.exists()) {
                return (root, inner);
            }
            let Some((folder, name)) = root.split() else { return (self, String::new()) };
            (root, inner) = (folder, super::join(&name, &inner));
        }
    }

    /// The key of `url` below this location, comparing whole components.
    pub fn key_of(&self, url: &Url) -> Option<String> {
        let Self::Url(base) = self else { return None };
        // In an Azure URL the user names the container; over HTTP it is only a credential.
        let place = |url: &Url| {
            let is_http = Cloud::of(url).is_none();
            let from = if is_http { Position::BeforeHost } else { Position::BeforeUsername };
            (url.scheme().to_owned(), url[from..Position::AfterPort].to_owned())
        };
        let (base_path, path) = (url_path(base).ok()?, url_path(url).ok()?);
        let below = path.prefix_match(&base_path).filter(|_| place(base) == place(url))?;
        Some(below.collect::<Path>().to_string())
    }

    /// The store whose keys are relative to this location. Nothing is read yet.
    pub fn open(&self, options: &StoreOptions) -> Result<SharedStore> {
        let url = match self {
            Self::Url(url) => url,
            Self::Path(root) => {
                let local = |prefix: &Self| {
                    if let Self::Path(path) = prefix { Some(path.clone()) } else { None }
                };
                let allowed = options.allow.iter().filter_map(local).collect();
                let max_age = options.max_age.unwrap_or(Duration::from_secs(1));
                return Ok(Arc::new(LocalStore::new(
                    root.clone(),
                    allowed,
                    max_age,
                    options.timeout,
                )));
            }
        };
        Ok(Arc::new(RemoteStore::new(url, options)?))
    }
}

pub(super) fn url_path(url: &Url) -> Result<Path> {
    Path::from_url_path(url.path())
        .map_err(|_| error!(BadRequest, "a URL's path has an empty or invalid part"))
}
