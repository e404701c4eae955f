//! Why a request failed, and whether to repeat it.
//!
//! The words are our own, since those of libraries and stores hold URLs, which may hold secrets.

use std::error::Error as _;
use std::time::{Duration, SystemTime};

use headers::Header;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};

use crate::error::{Error, error, excerpt};
use crate::store::descriptors_exhausted;

pub type Outcome<T> = Result<T, Failure>;

pub enum Failure {
    /// Another attempt would end the same way.
    Lasting(Error),
    /// Another attempt may succeed, after the time that the store asked for, if it did.
    Passing(Error, Option<Duration>),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl From<tokio::time::error::Elapsed> for Failure {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Passing(error!(StoreTimeout, "the store did not answer within store_timeout"), None)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(cause: reqwest::Error) -> Self {
        let exhausted = std::iter::successors(cause.source(), |&cause| cause.source())
            .find_map(|cause| descriptors_exhausted(cause.downcast_ref()?));
        let error = if let Some(error) = exhausted {
            error
        } else if cause.is_timeout() {
            error!(StoreTimeout, "the store did not accept a connection in time")
        } else if cause.is_connect() {
            error!(StoreFailed, "the store cannot be reached")
        } else {
            error!(StoreFailed, "the connection to the store broke")
        };
        Self::Passing(error, None)
    }
}

/// An answer that is no success.
pub struct Refusal {
    pub status: StatusCode,
    /// The cloud's name for the cause, such as `NoSuchKey`.
    code: Option<String>,
    retry_after: Option<Duration>,
}

impl Refusal {
    pub fn new(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let in_header = headers.get("x-ms-error-code").and_then(|code| code.to_str().ok());
        // The body may be anything, so it is searched and not parsed.
        let in_body =
            || Some(str::from_utf8(body).ok()?.split_once("<Code>")?.1.split_once('<')?.0);
        let code = in_header.or_else(in_body).map(str::to_owned);
        let code = code.filter(|code| code.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        Self { status, code, retry_after: retry_after(headers) }
    }

    /// Whether the store says that it has no such key, in a bucket that it does have.
    pub fn is_absence(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
            && !matches!(self.code.as_deref(), Some("NoSuchBucket" | "ContainerNotFound"))
    }

    /// Whether a permission is lacking. Expired keys and archived objects also give a 403.
    pub fn lacks_permission(&self) -> bool {
        let is_about_permission = |code: &str| {
            matches!(code, "AccessDenied" | "Forbidden" | "NoAuthenticationInformation")
                || code.starts_with("Authorization")
        };
        matches!(self.status.as_u16(), 401 | 403)
            && self.code.as_deref().is_none_or(is_about_permission)
    }

    pub fn is_passing(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502..)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = refusal.status.as_u16();
        let code = refusal.code.as_ref().map(|code| format!(" {}", excerpt(code)));
        let answer = format!("{status}{}", code.unwrap_or_default());
        let error = match status {
            401 => error!(StoreFailed, "the store wants credentials ({answer})").denied(),
            403 if refusal.lacks_permission() => error!(
                StoreFailed,
                "the store denied access ({answer}); check the credentials, or set \
                forbidden_is_absent if it answers so for missing keys"
            )
            .denied(),
            403 => error!(StoreFailed, "the store denied access ({answer})").denied(),
            404 => error!(StoreFailed, "the bucket does not exist"),
            301 => error!(
                StoreFailed,
                "the bucket is at another endpoint ({answer}); check the options endpoint and region"
            ),
            _ => error!(StoreFailed, "the store answered HTTP {answer}"),
        };
        match refusal.is_passing() {
            true => Self::Passing(error, refusal.retry_after),
            false => Self::Lasting(error),
        }
    }
}

/// `Retry-After` is a number of seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?;
    if let Ok(seconds) = value.to_str().ok()?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = headers::Date::decode(&mut std::iter::once(value)).ok()?;
    Some(SystemTime::from(date).duration_since(SystemTime::now()).unwrap_or_default())
}
