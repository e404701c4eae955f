//! Request bodies, within their limits of size, time and memory.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use futures::TryStreamExt;
use http_body::{Frame, SizeHint};
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::SharedApp;
use super::parameters::malformed;
use crate::config::Settings;
use crate::error::{Error, Result, ensure, error};
use crate::memory::{KIB, Permit};

/// The memory of the request bodies that are arriving or being parsed.
pub struct Uploads {
    kibibytes: Semaphore,
    max_body: u64,
}

impl Uploads {
    /// This much of each body is not counted, so that large ones never keep out small ones.
    const FREE: u64 = 16 * KIB;

    pub fn new(settings: &Settings) -> Self {
        let max_body = settings.max_body.0;
        let room = (settings.working_memory.0 / 8).max(max_body);
        Self { kibibytes: Semaphore::new(room.div_ceil(KIB) as usize), max_body }
    }

    /// A body is charged as it arrives, so that a mere announcement holds nothing.
    async fn receive(&self, body: Body) -> Result<(Vec<u8>, SemaphorePermit<'_>)> {
        let check = |len: u64| {
            let limit = self.max_body;
            ensure!(
                len <= limit,
                TooLarge,
                "the body is over the limit, max_body, of {limit} bytes"
            );
            Ok(())
        };
        let take = |kibibytes: u64| {
            let permit = self.kibibytes.try_acquire_many(kibibytes as u32);
            permit
                .map_err(|_| error!(Overloaded, "too many bodies are arriving; try again shortly"))
        };
        check(body.size_hint().lower())?;
        let (mut parts, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), take(0)?);
        let cut_short = |_| error!(BadRequest, "the body was cut short");
        while let Some(part) = parts.try_next().await.map_err(cut_short)? {
            let len = (bytes.len() + part.len()) as u64;
            check(len)?;
            held.merge(take(len.saturating_sub(Self::FREE) / KIB - held.num_permits() as u64)?);
            bytes.extend_from_slice(&part);
        }
        Ok((bytes, held))
    }
}

/// A JSON body, whatever `Content-Type` says, parsed off the async threads.
///
/// The permit pays for its lists, in every form that they take, until the answer has been sent.
pub struct JsonBody<T>(pub T, pub Permit);

/// What one item of a list may come to hold: its index, and its place in the order of the chunks.
const ITEM_BYTES: u64 = 32;

/// An answer that keeps its request's permit.
pub struct Charged(pub Body, #[expect(dead_code, reason = "it is only held")] pub Permit);

impl HttpBody for Charged {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl<T: DeserializeOwned + Send + 'static> FromRequest<SharedApp> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, app: &SharedApp) -> Result<Self> {
        let (patience, body) = (app.service.settings.client_timeout.0, request.into_body());
        let (body, _held) = tokio::time::timeout(patience, app.uploads.receive(body))
            .await
            .map_err(|_| error!(BadRequest, "the body did not arrive within client_timeout"))??;
        let (budget, items) = (&app.service.engine.budget, body.iter().filter(|&&c| c == b','));
        let (count, len) = (items.count() as u64, body.len() as u64);
        let bytes = count * ITEM_BYTES + len;
        budget.check_fits(format_args!("a body that lists {count} items"), count * ITEM_BYTES)?;
        let permit = budget.lists.reserve(bytes, bytes).await?;
        let parse = async move {
            let (text, ..) = encoding_rs::UTF_8.decode(&body);
            ensure!(
                text.trim_start().starts_with('{'),
                BadRequest,
                "the body must be a JSON object"
            );
            // Tracking the path to an error is slow in long lists, so only a failure pays for it.
            if let Ok(parsed) = serde_json::from_str(&text) {
                return Ok(Self(parsed, permit));
            }
            let mut json = serde_json::Deserializer::from_str(&text);
            let parsed =
                serde_path_to_error::deserialize(&mut json).map_err(|cause| malformed(&cause))?;
            json.end().map(|()| Self(parsed, permit)).map_err(|cause| malformed(&cause))
        };
        app.service.engine.run(parse).await
    }
}
