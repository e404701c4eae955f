//! A body whose beginning has been read, so that its failures are known before any of it is used.

use std::collections::VecDeque;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use crate::error::Result;
use crate::read::WHOLE_ANSWER;

/// It ends with an error if it is not complete.
pub type Body = stream::BoxStream<'static, Result<Bytes>>;

/// The parts of a body that are at hand, and the stream of the rest.
pub struct Payload {
    pub ready: VecDeque<Bytes>,
    pub rest: Option<Body>,
    pub length: Option<u64>,
}

impl Payload {
    /// Reads all of a short body, and only the first values of one whose `length` is long.
    pub async fn begin(body: Body, length: Option<u64>) -> Result<Self> {
        let is_long = length.is_some_and(|length| length > WHOLE_ANSWER);
        Self::buffer(body, length, if is_long { 1 << 16 } else { WHOLE_ANSWER }).await
    }

    /// Reads until the end, or until more than `enough` bytes are at hand.
    pub async fn buffer(mut body: Body, length: Option<u64>, enough: u64) -> Result<Self> {
        let (mut ready, mut size) = (VecDeque::new(), 0);
        while let Some(part) = body.try_next().await? {
            size += part.len() as u64;
            ready.push_back(part);
            if size > enough {
                return Ok(Self { ready, rest: Some(body), length });
            }
        }
        Ok(Self { ready, rest: None, length: Some(size) })
    }

    pub fn into_body(self) -> Body {
        stream::iter(self.ready).map(Ok).chain(stream::iter(self.rest).flatten()).boxed()
    }
}
