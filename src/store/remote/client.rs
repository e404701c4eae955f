//! Sends one store's requests: it repeats them within bounds, finds a bucket's region, and follows
//! redirects only where they are allowed to lead. No secret of the source goes to another host.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use object_store::path::Path;
use reqwest::header::{HeaderMap, IF_MATCH, LOCATION, RANGE};
use reqwest::{Method, Request};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::answer::StoreResponse;
use super::failure::{Failure, Outcome, Refusal};
use super::pool::ConnectionPool;
use super::signer::{Ask, Signer};
use crate::error::{Result, ensure, error, excerpt};
use crate::store::location::{Cloud, url_path};
use crate::store::{Location, StoreOptions, digest, join};

const MOST_REDIRECTS: usize = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How many objects that can only be had whole are fetched at once for a part of them.
const MOST_WHOLE_DOWNLOADS: usize = 4;

pub struct Client {
    pub id: u64,
    pub signer: Signer,
    pub options: StoreOptions,
    /// Set once the store has refused HEAD for an object that it has.
    pub refuses_head: AtomicBool,
    /// Set once the store has ignored a range that counts from the end.
    pub ignores_suffixes: AtomicBool,
    pub whole_downloads: Semaphore,
    root: Location,
    prefix: Path,
    pool: &'static ConnectionPool,
    /// Bounds the requests in flight.
    slots: Semaphore,
}

impl Client {
    pub fn new(url: &Url, options: &StoreOptions) -> Result<Self> {
        let pool = ConnectionPool::shared()?;
        Ok(Self {
            id: digest((url, &options.settings)) as u64,
            signer: Signer::new(url, options)?,
            options: options.clone(),
            refuses_head: false.into(),
            ignores_suffixes: (Cloud::of(url) == Some(Cloud::Azure)).into(),
            whole_downloads: Semaphore::new(MOST_WHOLE_DOWNLOADS),
            root: Location::Url(url.clone()),
            prefix: url_path(url)?,
            pool,
            slots: Semaphore::new(pool.share()),
        })
    }

    pub fn path(&self, key: &str) -> Result<Path> {
        Path::parse(join(self.prefix.as_ref(), key))
            .map_err(|_| error!(NotFound, "{key}: an object store cannot hold this key"))
    }

    /// Runs `work` on the network's runtime, once the store has room for it. It is boxed, since
    /// the future of every read, local ones too, would otherwise be as large.
    pub async fn spawn<T: Send + 'static>(&self, work: BoxFuture<'static, Result<T>>) -> Result<T> {
        let (_slot, traffic) = (self.slots.acquire().await, &self.options.traffic);
        traffic.requests.fetch_add(1, Relaxed);
        let outcome = AbortOnDropHandle::new(self.options.runtime.spawn(work)).await?;
        outcome.inspect_err(|_| _ = traffic.failures.fetch_add(1, Relaxed))
    }

    /// Repeats `attempt` while it fails in a way that may pass, and retries and time are left.
    pub async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Outcome<T>>,
    {
        let StoreOptions { timeout, retries, .. } = self.options;
        let (start, mut backoff, mut left) = (Instant::now(), FIRST_PAUSE, retries);
        loop {
            let (error, asked) = match attempt().await {
                Ok(done) => return Ok(done),
                Err(Failure::Passing(error, asked)) if left > 0 => (error, asked),
                Err(Failure::Passing(error, _) | Failure::Lasting(error)) => return Err(error),
            };
            let pause = backoff.mul_f32(1.0 + fastrand::f32()).max(asked.unwrap_or_default());
            match asked {
                // A store that says when to come back is bounded by time alone.
                Some(asked) if start.elapsed().saturating_add(asked) > timeout => {
                    let wait = format!("it asks to wait {} s", asked.as_secs());
                    return Err(error.reworded(format!("{error}; {wait}, past store_timeout")));
                }
                Some(_) => {}
                // A request that timed out is repeated once.
                None if start.elapsed().div_f32(1.9) > timeout => return Err(error),
                None => left -= 1,
            }
            sleep(pause).await;
            backoff = LONGEST_PAUSE.min(backoff * 2);
        }
    }

    /// One attempt at `ask`, up to the headers of a success or the end of a refusal.
    pub async fn send(&self, ask: &Ask<'_>) -> Outcome<Result<StoreResponse<'_>, Refusal>> {
        let (mut request, mut region) = self.signer.sign(ask).await?;
        for _ in 0..=MOST_REDIRECTS {
            let (client, lease) = self.pool.lease(request.url()).await?;
            let (method, headers) = (request.method().clone(), request.headers().clone());
            let response = timeout(self.options.timeout, client.execute(request)).await??;
            let answer = StoreResponse::new(response, lease, &self.options);
            if answer.status().is_success() {
                return Ok(Ok(answer));
            }
            let is_other_region =
                |named: &&str| region.as_deref().is_some_and(|used| used != *named);
            if let Some(named) = answer.text("x-amz-bucket-region").filter(is_other_region)
                && self.signer.move_to(named)?
            {
                (request, region) = self.signer.sign(ask).await?;
                continue;
            }
            let target = answer.text(LOCATION).filter(|_| answer.status().is_redirection());
            let Some(target) = target else { return Ok(Err(answer.refusal().await?)) };
            request = self.redirected(method, answer.url(), target, headers)?;
            // The answer of another server says nothing about this bucket's region.
            region = None;
            // Reading it to its end keeps the connection.
            answer.refusal().await?;
        }
        Err(error!(StoreFailed, "the store redirects more than {MOST_REDIRECTS} times").into())
    }

    fn redirected(
        &self,
        method: Method,
        from: &Url,
        target: &str,
        mut headers: HeaderMap,
    ) -> Result<Request> {
        let target = from.join(target).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let target = target.ok_or_else(|| error!(StoreFailed, "a redirect has no valid target"))?;
        let mut allowed = std::iter::once(&self.root).chain(&self.options.allow);
        // The rest of the URL may hold a secret.
        ensure!(
            allowed.any(|prefix| prefix.key_of(&target).is_some()),
            Forbidden,
            "a redirect leads outside the source; permit it with --allow {}/ or a longer prefix",
            excerpt(target.origin().ascii_serialization())
        );
        if target.origin() != from.origin() {
            let kept = |name| headers.remove(&name).map(|value| (name, value));
            headers = [RANGE, IF_MATCH].into_iter().filter_map(kept).collect();
        }
        let mut request = Request::new(method, target);
        *request.headers_mut() = headers;
        Ok(request)
    }
}
