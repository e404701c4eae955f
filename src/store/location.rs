//! Paths and URLs, and the stores that they open as.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use url::Url;

use super::local::LocalStore;
use super::remote::{Client, RefusedRedirect, RemoteStore};
use super::{SharedStore, Traffic};
use crate::error::{Error, Result, bail, ensure, error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_IN_FLIGHT: usize = 256;

/// An absolute path, or an `s3://`, `gs://`, `az://` or `http(s)://` URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Path(PathBuf),
    Url(Url),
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
            "http" | "https" | "s3" | "s3a" | "gs" | "gcs" | "az" | "abfs" | "abfss" => {
                Ok(Self::Url(url))
            }
            other => bail!(
                Unsupported,
                "the scheme {other}:// is not supported; use s3, gs, az, http or https"
            ),
        }
    }
}

impl Location {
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
        let place = |url: &Url| (url.scheme().to_owned(), url.authority().to_owned());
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
                return Ok(Arc::new(LocalStore {
                    root: root.clone(),
                    allowed: options.allow.iter().filter_map(local).collect(),
                    max_age: options.max_age.unwrap_or(Duration::from_secs(1)),
                }));
            }
        };
        let is_http = url.scheme().starts_with("http");
        Ok(Arc::new(RemoteStore(Arc::new(Client {
            objects: connect(url, options)?,
            prefix: url_path(url)?,
            runtime: options.runtime.clone(),
            slots: tokio::sync::Semaphore::new(MOST_IN_FLIGHT),
            max_age: options.max_age.unwrap_or(Duration::from_secs(10)),
            can_list: !is_http,
            has_suffix_ranges: !url.scheme().starts_with('a'),
            forbidden_is_absent: options.forbidden_is_absent,
            traffic: options.traffic.clone(),
        }))))
    }
}

fn url_path(url: &Url) -> Result<Path> {
    Path::from_url_path(url.path())
        .map_err(|_| error!(BadRequest, "a URL's path has an empty or invalid part"))
}

/// A client for the bucket or host of `url`.
fn connect(url: &Url, options: &StoreOptions) -> Result<Box<dyn ObjectStore>> {
    let retry = RetryConfig {
        max_retries: options.retries,
        retry_timeout: options.timeout,
        ..Default::default()
    };
    let invalid = |cause: object_store::Error| {
        error!(BadRequest, "the store's settings are not valid: {cause}")
    };
    let mut root = url.clone();
    root.set_path("");
    macro_rules! build {
        ($builder:expr) => {{
            let mut builder = $builder.with_url(root).with_retry(retry);
            for (key, value) in &options.settings {
                builder = builder.with_config(key.parse().map_err(invalid)?, value);
            }
            Ok(Box::new(builder.build().map_err(invalid)?))
        }};
    }
    // A large object takes as long as it takes, so long as its bytes keep coming.
    let client = ClientOptions::new()
        .with_allow_http(true)
        .with_timeout_disabled()
        .with_connect_timeout(CONNECT_TIMEOUT)
        .with_read_timeout(options.timeout);
    macro_rules! cloud {
        ($builder:ty) => {{
            let builder = <$builder>::from_env().with_client_options(client);
            build!(if options.anonymous { builder.with_skip_signature(true) } else { builder })
        }};
    }
    match url.scheme() {
        "s3" | "s3a" => cloud!(AmazonS3Builder),
        "gs" | "gcs" => cloud!(GoogleCloudStorageBuilder),
        "az" | "abfs" | "abfss" => cloud!(MicrosoftAzureBuilder),
        _ => {
            ensure!(
                options.settings.is_empty(),
                BadRequest,
                "an HTTP source takes no store options"
            );
            let mut allowed = options.allow.clone();
            allowed.push(Location::Url(url.clone()));
            build!(
                HttpBuilder::new()
                    .with_http_connector(Fenced { allowed, timeout: options.timeout })
            )
        }
    }
}

/// Makes HTTP clients that follow redirects only under the allowed prefixes.
#[derive(Debug)]
struct Fenced {
    allowed: Vec<Location>,
    timeout: Duration,
}

impl HttpConnector for Fenced {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let allowed = self.allowed.clone();
        let redirects = reqwest::redirect::Policy::custom(move |attempt| {
            if !allowed.iter().any(|prefix| prefix.key_of(attempt.url()).is_some()) {
                attempt.error(RefusedRedirect)
            } else if attempt.previous().len() > 5 {
                attempt.stop()
            } else {
                attempt.follow()
            }
        });
        let client = reqwest::Client::builder()
            .user_agent(concat!("hyperslab/", env!("CARGO_PKG_VERSION")))
            .redirect(redirects)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(self.timeout)
            .http1_only()
            .build();
        client
            .map(HttpClient::new)
            .map_err(|cause| object_store::Error::Generic { store: "HTTP", source: cause.into() })
    }
}
