//! What the errors of `object_store` mean.

use std::error::Error as StdError;

use object_store::client::{HttpError, HttpErrorKind};

use super::blob::changed;
use crate::error::{Error, error};

/// What the library's errors say when the failed request was one for credentials.
const CREDENTIAL_REQUESTS: [&str; 2] = ["/latest/api/token", "token request"];

/// Why an HTTP redirect was not followed.
#[derive(Debug, thiserror::Error)]
#[error("a redirect leads outside the source; permit its target with --allow")]
pub struct RefusedRedirect;

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The HTTP status in an error's text, which is the only place where the library shows it.
pub fn status(text: &str) -> Option<u16> {
    text.split_once("status code: ")?.1.get(..3)?.parse().ok()
}

/// The library also says "not found" of a refused method, and of a missing bucket.
pub fn is_absence(text: &str) -> bool {
    status(text) == Some(404)
        && !text.contains("NoSuchBucket")
        && !text.contains("ContainerNotFound")
}

/// Says what went wrong in our own words: the library's text holds URLs, which may hold secrets.
pub fn explain(key: &str, error: &object_store::Error) -> Error {
    use object_store::Error::{NotSupported, Precondition};
    let transport =
        causes(error).find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind);
    let text = error.to_string();
    let reason = match (error, transport, status(&text)) {
        (Precondition { .. }, ..) => return changed(key),
        (_, _, Some(416)) => {
            return error!(Damaged, "{key}: it is shorter than the bytes that are needed");
        }
        _ if CREDENTIAL_REQUESTS.iter().any(|mark| text.contains(mark)) => {
            "no credentials could be had; set the cloud's variables, or pass --anonymous".into()
        }
        (_, Some(HttpErrorKind::Timeout), _) => {
            return error!(StoreTimeout, "{key}: the store did not answer within store_timeout");
        }
        _ if causes(error).any(|cause| cause.is::<RefusedRedirect>()) => {
            return error!(Forbidden, "{key}: {RefusedRedirect}");
        }
        (_, _, Some(403)) => "the store denied access (403); check the credentials, or set \
            forbidden_is_absent if it answers so for missing keys"
            .into(),
        (_, _, Some(401)) => "the store wants credentials (401)".into(),
        (_, _, Some(404)) => "the bucket does not exist".into(),
        _ if matches!(error, NotSupported { .. }) || text.contains("non-partial") => {
            "the store ignores Range requests, which this needs".into()
        }
        _ if text.contains("Content-Length") => "the store sends no valid Content-Length".into(),
        _ if text.contains("redirect without") => {
            "the bucket is in another region; set AWS_REGION or the option region".into()
        }
        (_, _, Some(status)) => format!("the store answered HTTP {status}"),
        (_, Some(HttpErrorKind::Connect), _) => "the store cannot be reached".into(),
        (_, Some(_), _) => "the connection to the store broke".into(),
        _ => "the store's answer is not valid".into(),
    };
    let error = error!(StoreFailed, "{key}: {reason}");
    if matches!(status(&text), Some(401 | 403)) { error.denied() } else { error }
}
