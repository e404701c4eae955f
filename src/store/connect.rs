//! Clients for buckets and HTTP servers, which follow redirects only where they are allowed to.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::{ClientConfigKey, ClientOptions, ObjectStore, RetryConfig};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use url::Url;

use super::failure::RefusedRedirect;
use super::location::Cloud;
use super::{Location, StoreOptions};
use crate::error::{Result, ensure, error};

const MOST_REDIRECTS: usize = 5;

/// A client for the bucket or host of `url`.
pub(super) fn connect(url: &Url, options: &StoreOptions) -> Result<Box<dyn ObjectStore>> {
    let retry = RetryConfig {
        max_retries: options.retries,
        // A request that timed out is repeated once.
        retry_timeout: options.timeout.mul_f32(1.9),
        ..Default::default()
    };
    let invalid = |cause: object_store::Error| {
        error!(BadRequest, "the store's settings are not valid: {cause}")
    };
    let mut fenced = Fenced {
        allowed: [Location::Url(url.clone())].into_iter().chain(options.allow.clone()).collect(),
        timeout: options.timeout,
        headers: HeaderMap::new(),
    };
    let mut root = url.clone();
    root.set_path("");
    macro_rules! cloud {
        ($builder:ty) => {{
            let mut builder = <$builder>::from_env();
            if options.anonymous {
                builder = builder.with_skip_signature(true);
            }
            for (key, value) in &options.settings {
                builder = builder.with_config(key.parse().map_err(invalid)?, value);
            }
            let builder = builder.with_url(root).with_retry(retry).with_http_connector(fenced);
            Ok(Box::new(builder.build().map_err(invalid)?))
        }};
    }
    match Cloud::of(url) {
        Some(Cloud::S3) => cloud!(AmazonS3Builder),
        Some(Cloud::Google) => cloud!(GoogleCloudStorageBuilder),
        Some(Cloud::Azure) => cloud!(MicrosoftAzureBuilder),
        None => {
            fenced.headers.extend(take_login(&mut root).map(|login| (AUTHORIZATION, login)));
            let builder = HttpBuilder::new().with_url(root).with_retry(retry);
            Ok(Box::new(builder.with_http_connector(fenced).build().map_err(invalid)?))
        }
    }
}

impl Location {
    /// Refuses a key that the client of this location would not know, or would ignore.
    pub fn check_option(&self, key: &str) -> Result<()> {
        let known_to = [
            (Cloud::S3, key.parse::<AmazonS3ConfigKey>().is_ok()),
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

/// Takes `user:password@` out of a URL, as a header for basic authentication.
fn take_login(url: &mut Url) -> Option<HeaderValue> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    if login == ":" {
        return None;
    }
    url.set_username("").and(url.set_password(None)).ok()?;
    let login: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
    format!("Basic {}", BASE64_STANDARD.encode(login)).try_into().ok()
}

/// Makes HTTP clients that follow redirects only under the allowed prefixes.
#[derive(Debug)]
struct Fenced {
    allowed: Vec<Location>,
    timeout: Duration,
    headers: HeaderMap,
}

impl HttpConnector for Fenced {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let allowed = self.allowed.clone();
        let redirects = reqwest::redirect::Policy::custom(move |attempt| {
            if !allowed.iter().any(|prefix| prefix.key_of(attempt.url()).is_some()) {
                attempt.error(RefusedRedirect)
            } else if attempt.previous().len() > MOST_REDIRECTS {
                attempt.stop()
            } else {
                attempt.follow()
            }
        });
        // The library waits less long for a credential service that may not be there.
        let to_connect = options.get_config_value(&ClientConfigKey::ConnectTimeout);
        let to_connect = to_connect.and_then(|text| humantime::parse_duration(&text).ok());
        let client = reqwest::Client::builder()
            .user_agent(concat!("hyperslab/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers.clone())
            .redirect(redirects)
            .connect_timeout(to_connect.unwrap_or(self.timeout))
            // A large object takes as long as it takes, so long as its bytes keep coming.
            .read_timeout(self.timeout)
            .http1_only()
            .build();
        client
            .map(HttpClient::new)
            .map_err(|cause| object_store::Error::Generic { store: "HTTP", source: cause.into() })
    }
}
