//! The connections of all remote stores, which together take at most half of the process's file
//! descriptors. A host that needs more takes them from the hosts that have been idle longest.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use url::{Position, Url};

use crate::error::{Error, Result, error};

const MOST_CONNECTIONS: u64 = 2048;
const MOST_FOR_ONE_STORE: usize = 256;
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct ConnectionPool {
    /// Certificates are loaded once, which makes a client cheap.
    tls: rustls::ClientConfig,
    limit: usize,
    slots: Semaphore,
    hosts: Mutex<HashMap<String, Host>>,
}

/// The connections to one scheme, host and port.
struct Host {
    /// Dropping it closes its idle connections.
    client: Option<reqwest::Client>,
    busy: usize,
    /// The most requests that ran at once, and so the connections that may be open.
    peak: usize,
    last_used: Instant,
}

/// The right to one connection to a host.
pub struct Lease {
    pool: &'static ConnectionPool,
    host: String,
    _slot: Option<SemaphorePermit<'static>>,
}

impl ConnectionPool {
    pub fn shared() -> Result<&'static Self> {
        static POOL: LazyLock<Result<ConnectionPool>> = LazyLock::new(ConnectionPool::new);
        POOL.as_ref().map_err(Error::clone)
    }

    fn new() -> Result<Self> {
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(BuilderVerifierExt::with_platform_verifier)
            .map(|builder| builder.with_no_client_auth())
            .map_err(|cause| error!(Internal, "cannot load TLS certificates: {cause}"))?;
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let limit = (descriptors / 2).clamp(4, MOST_CONNECTIONS) as usize;
        Ok(Self { tls, limit, slots: Semaphore::new(limit), hosts: Mutex::default() })
    }

    /// How many requests one store may have in flight, so that a silent one leaves room.
    pub fn share(&self) -> usize {
        MOST_FOR_ONE_STORE.min(self.limit / 4)
    }

    /// A client with connections of its own. It follows no redirect.
    pub fn client(&self, connect_timeout: Duration) -> reqwest::ClientBuilder {
        reqwest::Client::builder()
            .user_agent(concat!("hyperslab/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(self.tls.clone())
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(connect_timeout)
            .http1_only()
    }

    /// Waits until there is room for a request to `url`.
    pub async fn lease(&'static self, url: &Url) -> Result<(reqwest::Client, Lease)> {
        let slot = self.slots.acquire().await.ok();
        let name = [url.scheme(), ":", &url[Position::BeforeHost..Position::AfterPort]].concat();
        let (mut hosts, now) = (self.hosts.lock(), Instant::now());
        let unused = Host { client: None, busy: 0, peak: 0, last_used: now };
        let host = hosts.entry(name.clone()).or_insert(unused);
        let client = match &host.client {
            Some(client) => client.clone(),
            None => self.client(CONNECT_TIMEOUT).build().map_err(no_client)?,
        };
        host.client.get_or_insert_with(|| client.clone());
        (host.busy, host.last_used) = (host.busy + 1, now);
        if host.busy > host.peak {
            host.peak = host.busy;
            self.close_idle(&mut hosts);
        }
        Ok((client, Lease { pool: self, host: name, _slot: slot }))
    }

    fn close_idle(&self, hosts: &mut HashMap<String, Host>) {
        while hosts.values().map(|host| host.peak).sum::<usize>() > self.limit
            && let Some(oldest) = hosts
                .values_mut()
                .filter(|host| host.peak > host.busy)
                .min_by_key(|host| host.last_used)
        {
            (oldest.client, oldest.peak) = (None, oldest.busy);
        }
        hosts.retain(|_, host| host.peak > 0);
    }
}

pub fn no_client(cause: reqwest::Error) -> Error {
    error!(Internal, "cannot make an HTTP client: {}", cause.without_url())
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(host) = self.pool.hosts.lock().get_mut(&self.host) {
            host.busy -= 1;
        }
    }
}
