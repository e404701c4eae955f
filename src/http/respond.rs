//! Sends a stream of bytes, so that no client can take a failed answer for a complete one.
//!
//! A short answer is complete before its status line is sent. A long one that fails midway ends
//! with an error, on which the connection is broken off.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http_body::{Frame, SizeHint};
use serde::Serialize;

use super::Shared;
use super::compress::Coding;
use crate::error::{Error, Result, error};
use crate::query::Payload;
use crate::read::Engine;

/// A header's value, from text that we wrote and know to be visible ASCII.
pub fn header_value(text: String) -> HeaderValue {
    HeaderValue::try_from(text).expect("the text is visible ASCII")
}

/// The answer to HEAD, for a body that is `length` long if that is known.
pub fn only_headers(mut headers: HeaderMap, length: Option<u64>) -> Response {
    headers.extend(length.map(|length| (header::CONTENT_LENGTH, length.into())));
    // A body of unknown size, so that no length of zero is announced.
    (headers, Body::from_stream(stream::empty::<Result<Bytes>>())).into_response()
}

/// A digest of the content covers every object that it came from, on every replica.
pub fn etag<'a>(parts: impl IntoIterator<Item = &'a Bytes>, coding: Option<Coding>) -> String {
    let mut digest = twox_hash::XxHash3_128::new();
    parts.into_iter().for_each(|part| digest.write(part));
    format!("\"{:032x}{}\"", digest.finish_128(), coding.map_or("", Coding::name))
}

/// What the request says about how its answer is to be sent.
#[derive(Clone)]
pub struct Reply {
    engine: Engine,
    is_post: bool,
    coding: Option<Coding>,
    if_none_match: Option<HeaderValue>,
}

impl FromRequestParts<Shared> for Reply {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        Ok(Self {
            engine: app.service.engine.clone(),
            is_post: parts.method == Method::POST,
            coding: Coding::accepted(&parts.headers),
            if_none_match: parts.headers.get(header::IF_NONE_MATCH).cloned(),
        })
    }
}

impl Reply {
    pub fn uncompressed(self) -> Self {
        Self { coding: None, ..self }
    }

    pub async fn json(
        self,
        cache_control: HeaderValue,
        document: &impl Serialize,
    ) -> Result<Response> {
        let bytes = serde_json::to_vec(document)
            .map_err(|cause| error!(Internal, "cannot write JSON: {cause}"))?;
        let media_type = HeaderValue::from_static("application/json");
        let headers = HeaderMap::from_iter([
            (header::CONTENT_TYPE, media_type),
            (header::CACHE_CONTROL, cache_control),
        ]);
        self.send(headers, Some(bytes.len() as u64), stream::iter([Ok(bytes.into())]).boxed()).await
    }

    /// Sends `body`, which is `length` long if that is known.
    pub async fn send(
        self,
        mut headers: HeaderMap,
        length: Option<u64>,
        body: BoxStream<'static, Result<Bytes>>,
    ) -> Result<Response> {
        let mut payload = Payload::begin(body, length).await?;
        let coding = match self.coding {
            Some(coding) if coding.pays(&self.engine, payload.ready.iter()).await? => Some(coding),
            _ => None,
        };
        headers.append(header::VARY, HeaderValue::from_static("accept-encoding"));
        if payload.rest.is_none() && !self.is_post {
            let etag = etag(&payload.ready, coding);
            let unchanged = self.already_has(&etag);
            headers.insert(header::ETAG, header_value(etag));
            if unchanged {
                return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
            }
        }
        if let Some(coding) = coding {
            headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding.name()));
            let enough = if payload.rest.is_none() { u64::MAX } else { 0 };
            payload =
                Payload::buffer(coding.compress(self.engine, payload.into_body())?, None, enough)
                    .await?;
        }
        let mut response = Response::new(Body::new(payload));
        *response.headers_mut() = headers;
        Ok(response)
    }

    pub fn already_has(&self, etag: &str) -> bool {
        let listed =
            self.if_none_match.as_ref().and_then(|value| value.to_str().ok()).unwrap_or_default();
        listed
            .split(',')
            .map(|tag| tag.trim().trim_start_matches("W/"))
            .any(|tag| tag == etag || tag == "*")
    }
}

impl http_body::Body for Payload {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        let part = match (self.ready.pop_front(), &mut self.rest) {
            (None, Some(rest)) => ready!(rest.poll_next_unpin(context)),
            (part, _) => part.map(Ok),
        };
        Poll::Ready(part.map(|part| part.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
