//! Sends a stream of bytes, so that no client can take a failed answer for a complete one.
//!
//! A short answer is complete before its status line is sent. A long one that fails midway ends
//! with an error, on which the connection is broken off.

use std::ops::Range;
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
use headers::{ETag, HeaderMapExt};
use http_body::{Frame, SizeHint};
use serde::Serialize;

use super::SharedApp;
use super::compress::{Coding, SMALLEST};
use super::conditions::{Conditions, Verdict};
use super::problem::Problem;
use crate::error::{Error, Result, error};
use crate::memory::Buffer;
use crate::output::Payload;
use crate::read::Engine;

/// A header's value, from text that we wrote and know to be visible ASCII.
pub fn header_value(text: String) -> HeaderValue {
    HeaderValue::try_from(text).expect("the text is visible ASCII")
}

/// A body of unknown size, so that no length of zero is announced.
fn no_body() -> Body {
    Body::from_stream(stream::empty::<Result<Bytes>>())
}

/// A digest of the content covers every object that it came from, on every replica.
fn etag<'a>(parts: impl IntoIterator<Item = &'a Bytes>, coding: Option<Coding>) -> ETag {
    let mut digest = twox_hash::XxHash3_128::new();
    parts.into_iter().for_each(|part| digest.write(part));
    let text = format!("\"{:032x}{}\"", digest.finish_128(), coding.map_or("", Coding::name));
    text.parse().expect("the text is an entity tag")
}

fn vary_by_coding(headers: &mut HeaderMap) {
    headers.append(header::VARY, HeaderValue::from_static("accept-encoding"));
}

struct ByteCount(u64);

impl std::io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// What the request says about how its answer is to be sent.
#[derive(Clone)]
pub struct Reply {
    engine: Engine,
    is_post: bool,
    coding: Option<Coding>,
    conditions: Conditions,
}

impl FromRequestParts<SharedApp> for Reply {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &SharedApp) -> Result<Self> {
        Ok(Self {
            engine: app.service.engine.clone(),
            is_post: parts.method == Method::POST,
            coding: Coding::accepted(&parts.headers),
            conditions: Conditions::of(parts),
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
        let failed = |cause| error!(Internal, "cannot write JSON: {cause}");
        // Attributes may be large, so a document is paid for before it is written.
        let mut len = ByteCount(0);
        serde_json::to_writer(&mut len, document).map_err(failed)?;
        let permit = self.engine.budget.bodies.reserve(len.0, len.0).await?;
        let mut bytes = Buffer::new(len.0 as usize);
        serde_json::to_writer(&mut bytes[..], document).map_err(failed)?;
        bytes.charge([permit]);
        let media_type = HeaderValue::from_static("application/json");
        let headers = HeaderMap::from_iter([
            (header::CONTENT_TYPE, media_type),
            (header::CACHE_CONTROL, cache_control),
        ]);
        self.send(headers, Some(len.0), stream::iter([Ok(bytes.freeze())]).boxed()).await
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
        vary_by_coding(&mut headers);
        let etag = (payload.rest.is_none() && !self.is_post).then(|| etag(&payload.ready, coding));
        let verdict = self.conditions.verdict(etag.as_ref());
        etag.into_iter().for_each(|etag| headers.typed_insert(etag));
        match verdict {
            Verdict::Send => {}
            Verdict::NotModified => {
                return Ok((StatusCode::NOT_MODIFIED, headers, no_body()).into_response());
            }
            Verdict::Failed => {
                let detail = "If-Match: the answer has none of these ETags".into();
                return Ok(Problem::new(412, "precondition_failed", detail).into_response());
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

    /// Sends `bytes`, or the part of them that `Range` asks for.
    pub async fn send_part(mut self, mut headers: HeaderMap, bytes: Bytes) -> Result<Response> {
        let len = bytes.len() as u64;
        if self.conditions.has_range()
            && let etag = etag([&bytes], None)
            && let Some(Range { start, end }) = self.conditions.part(&etag, len)
        {
            // A range counts plain bytes, so the conditions are about those.
            self.coding = None;
            if self.conditions.verdict(Some(&etag)) == Verdict::Send {
                if start >= end {
                    let detail = format!("Range: it selects none of the {len} bytes");
                    let problem = Problem::new(416, "range_not_satisfiable", detail);
                    let whole = [(header::CONTENT_RANGE, format!("bytes */{len}"))];
                    return Ok((whole, problem).into_response());
                }
                let range = header_value(format!("bytes {start}-{}/{len}", end - 1));
                headers.insert(header::CONTENT_RANGE, range);
                headers.typed_insert(etag);
                vary_by_coding(&mut headers);
                let part = bytes.slice(start as usize..end as usize);
                return Ok((StatusCode::PARTIAL_CONTENT, headers, part).into_response());
            }
        }
        self.send(headers, Some(len), stream::iter([Ok(bytes)]).boxed()).await
    }

    /// Whether the status may depend on the content, so that HEAD has to read it as GET does.
    pub fn is_conditional(&self) -> bool {
        self.conditions.need_etag()
    }

    /// The answer to HEAD, for a body that is `length` long if that is known.
    pub fn only_headers(self, mut headers: HeaderMap, length: Option<u64>) -> Response {
        // Only the content could tell whether GET compresses it, and to what length.
        let length = length.filter(|&length| self.coding.is_none() || length < SMALLEST as u64);
        headers.extend(length.map(|length| (header::CONTENT_LENGTH, length.into())));
        vary_by_coding(&mut headers);
        (headers, no_body()).into_response()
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
