//! Writes a store's requests, with their credentials, and sends none.
//!
//! `object_store` knows each cloud's endpoints, credentials and signatures, but hides the status
//! and headers of an answer. So its HTTP client here hands each request back instead of sending
//! it, unless it is one for credentials.

use std::sync::Arc;
use std::time::Duration;

use headers::{Authorization, HeaderMapExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{
    ClientConfigKey, ClientOptions, Extensions, GetOptions, GetRange, ObjectStore, RetryConfig,
};
use parking_lot::{Mutex, RwLock};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, IF_MATCH, RANGE};
use reqwest::{Method, Request};
use url::Url;

use super::pool::{CONNECT_TIMEOUT, ConnectionPool, no_client};
use super::profile::{self, PROFILE_OPTION};
use crate::error::{Error, Result, ensure, error};
use crate::store::location::Cloud;
use crate::store::{Location, StoreOptions};

/// What a store is asked for.
pub enum Ask<'a> {
    Object { path: &'a Path, head: bool, range: Option<GetRange>, if_match: Option<&'a str> },
    Page { prefix: &'a str, token: Option<&'a str> },
}

pub enum Signer {
    Http {
        root: Url,
        login: HeaderMap,
    },
    /// The builder makes the bucket anew when it turns out to be in another region.
    S3 {
        builder: Box<AmazonS3Builder>,
        current: RwLock<(Arc<AmazonS3>, Arc<str>)>,
    },
    Cloud(Box<dyn Bucket>),
}

pub trait Bucket: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Bucket for T {}

fn invalid(cause: object_store::Error) -> Error {
    error!(BadRequest, "the store's settings are not valid: {cause}")
}

impl Signer {
    /// A signer for the bucket or host of `url`.
    pub fn new(url: &Url, options: &StoreOptions) -> Result<Self> {
        let mut root = url.clone();
        root.set_path("");
        // The three builders have the same methods, but no trait.
        macro_rules! configured {
            ($builder:ty) => {{
                let mut builder = <$builder>::from_env();
                if options.anonymous {
                    builder = builder.with_skip_signature(true);
                }
                for (key, value) in options.settings.iter().filter(|it| it.0 != PROFILE_OPTION) {
                    builder = builder.with_config(key.parse().map_err(invalid)?, value);
                }
                let (max_retries, retry_timeout) = (options.retries, options.timeout);
                builder
                    .with_url(root)
                    .with_retry(RetryConfig { max_retries, retry_timeout, ..Default::default() })
                    .with_http_connector(Connector { timeout: options.timeout })
            }};
        }
        Ok(match Cloud::of(url) {
            Some(Cloud::S3) => {
                let builder = profile::apply(configured!(AmazonS3Builder), options)?;
                let region = builder.get_config_value(&AmazonS3ConfigKey::Region);
                let region = region.as_deref().unwrap_or("us-east-1").into();
                let bucket = builder.clone().build().map_err(invalid)?;
                let builder = builder.with_credentials(bucket.credentials().clone()).into();
                Self::S3 { builder, current: RwLock::new((bucket.into(), region)) }
            }
            Some(Cloud::Google) => {
                // The library knows the bucket by `gs://` alone.
                _ = root.set_scheme("gs");
                let bucket = configured!(GoogleCloudStorageBuilder).build();
                Self::Cloud(Box::new(bucket.map_err(invalid)?))
            }
            Some(Cloud::Azure) => {
                Self::Cloud(Box::new(configured!(MicrosoftAzureBuilder).build().map_err(invalid)?))
            }
            None => Self::Http { login: take_login(&mut root), root },
        })
    }

    pub fn can_list(&self) -> bool {
        !matches!(self, Self::Http { .. })
    }

    /// The request for `ask`, and the region of S3 that it is for.
    pub async fn sign(&self, ask: &Ask<'_>) -> Result<(Request, Option<Arc<str>>)> {
        match self {
            Self::Http { root, login } => Ok((plain_request(root, login, ask)?, None)),
            Self::S3 { current, .. } => {
                let (bucket, region) = current.read().clone();
                Ok((cloud_request(&*bucket, ask).await?, Some(region)))
            }
            Self::Cloud(bucket) => Ok((cloud_request(&**bucket, ask).await?, None)),
        }
    }

    /// Signs for `region` from now on, if that can be the name of one.
    pub fn move_to(&self, region: &str) -> Result<bool> {
        // It becomes part of a host's name.
        let is_name = (1..64).contains(&region.len())
            && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let (Self::S3 { builder, current }, true) = (self, is_name) else { return Ok(false) };
        let mut current = current.write();
        if *current.1 != *region {
            let bucket = builder.clone().with_region(region).build().map_err(invalid)?;
            *current = (bucket.into(), region.into());
        }
        Ok(true)
    }
}

/// Takes `user:password@` out of a URL, as a header for basic authentication.
fn take_login(url: &mut Url) -> HeaderMap {
    let [user, password] = [url.username(), url.password().unwrap_or_default()]
        .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
    let mut login = HeaderMap::new();
    if !(user.is_empty() && password.is_empty()) {
        login.typed_insert(Authorization::basic(&user, &password));
        _ = url.set_username("").and(url.set_password(None));
    }
    login
}

fn unwritable<E>(_: E) -> Error {
    error!(StoreFailed, "the store's settings give no valid request")
}

fn plain_request(root: &Url, login: &HeaderMap, ask: &Ask) -> Result<Request> {
    let Ask::Object { path, head, range, if_match } = ask else {
        return Err(error!(Internal, "a web server cannot be listed"));
    };
    let mut url = root.clone();
    url.path_segments_mut().map_err(unwritable)?.extend(path.parts());
    let mut request = Request::new(if *head { Method::HEAD } else { Method::GET }, url);
    let headers = request.headers_mut();
    headers.clone_from(login);
    if let Some(range) = range {
        headers.insert(RANGE, range.to_string().try_into().map_err(unwritable)?);
    }
    if let Some(etag) = *if_match {
        headers.insert(IF_MATCH, etag.try_into().map_err(unwritable)?);
    }
    Ok(request)
}

/// Rides on a request that is to be handed back, and receives it.
#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Option<HttpRequest>>>);

async fn cloud_request(bucket: &dyn Bucket, ask: &Ask<'_>) -> Result<Request> {
    let (outbox, mut extensions) = (Outbox::default(), Extensions::new());
    extensions.insert(outbox.clone());
    let failure = match *ask {
        Ask::Object { path, head, ref range, if_match } => {
            let (range, if_match) = (range.clone(), if_match.map(Into::into));
            let options = GetOptions { head, range, if_match, extensions, ..Default::default() };
            bucket.get_opts(path, options).await.err()
        }
        Ask::Page { prefix, token } => {
            let (delimiter, page_token) = (Some("/".into()), token.map(Into::into));
            let options =
                PaginatedListOptions { delimiter, page_token, extensions, ..Default::default() };
            bucket.list_paginated(Some(prefix).filter(|it| !it.is_empty()), options).await.err()
        }
    };
    let Some(signed) = outbox.0.lock().take() else { return Err(unsigned(failure)) };
    let (parts, _) = signed.into_parts();
    let url = Url::parse(&parts.uri.to_string()).map_err(unwritable)?;
    let mut request = Request::new(parts.method, url);
    *request.headers_mut() = parts.headers;
    Ok(request)
}

/// Why the library wrote no request. Only an error of ours is safe to quote.
fn unsigned(failure: Option<object_store::Error>) -> Error {
    match failure {
        Some(object_store::Error::Generic { source, .. }) => source.downcast().ok().map(|it| *it),
        _ => None,
    }
    .unwrap_or_else(|| {
        error!(
            StoreFailed,
            "no credentials could be had; set the cloud's variables, or pass --anonymous"
        )
    })
}

#[derive(Debug)]
struct Connector {
    timeout: Duration,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // The library waits less long for a credential service that may not be there.
        let to_connect = options.get_config_value(&ClientConfigKey::ConnectTimeout);
        let to_connect = to_connect.and_then(|text| humantime::parse_duration(&text).ok());
        let client = credential_client(to_connect.unwrap_or(CONNECT_TIMEOUT), self.timeout);
        client.map(|client| HttpClient::new(Interceptor(client))).map_err(to_library)
    }
}

pub fn to_library(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "hyperslab", source: error.into() }
}

/// A client for services that give out credentials, which are asked too rarely to keep a socket.
pub fn credential_client(to_connect: Duration, timeout: Duration) -> Result<reqwest::Client> {
    let client =
        ConnectionPool::shared()?.client(to_connect).timeout(timeout).pool_max_idle_per_host(0);
    client.build().map_err(no_client)
}

#[derive(Debug)]
struct Interceptor(reqwest::Client);

#[async_trait::async_trait]
impl HttpService for Interceptor {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let Some(Outbox(outbox)) = request.extensions_mut().remove() else {
            return HttpService::call(&self.0, request).await;
        };
        *outbox.lock() = Some(request);
        // The library does not repeat a request that fails in this way.
        Err(HttpError::new_boxed(HttpErrorKind::InvalidRequest, "it was handed back".into()))
    }
}

impl Location {
    /// Refuses a key that the client of this location would not know, or would ignore.
    pub fn check_option(&self, key: &str) -> Result<()> {
        let known_to = [
            (Cloud::S3, key == PROFILE_OPTION || key.parse::<AmazonS3ConfigKey>().is_ok()),
            (Cloud::Google, key.parse::<GoogleConfigKey>().is_ok()),
            (Cloud::Azure, key.parse::<AzureConfigKey>().is_ok()),
        ];
        // The options of a local source are for the buckets that its references lead to.
        let applies = |cloud| matches!(self, Self::Path(_)) || self.cloud() == Some(cloud);
        let is_known = known_to.into_iter().any(|(cloud, knows)| knows && applies(cloud));
        ensure!(is_known, BadRequest, "this kind of store has no such option");
        // Those of the library's own HTTP client would have no effect on ours.
        let bare = ["aws_", "google_", "azure_"].iter().find_map(|cloud| key.strip_prefix(cloud));
        ensure!(
            matches!(bare.unwrap_or(key).parse(), Err(_) | Ok(ClientConfigKey::AllowHttp)),
            BadRequest,
            "it is not supported; use store_timeout, HTTPS_PROXY or SSL_CERT_FILE"
        );
        Ok(())
    }
}
