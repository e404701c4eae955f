//! A query's slabs as a stream of bytes, encoded in parallel and in bounded memory.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};

use super::Query;
use crate::array::Slab;
use crate::error::Result;
use crate::memory::{KIB, Permit};
use crate::output::{Encoder, Format, Framing, Header};
use crate::read::{Engine, WHOLE_ANSWER};

/// One task encodes about this much.
const BLOCK_BYTES: u64 = 256 * KIB;
/// Less than this is encoded where it is, since changing threads would take longer.
const INLINE_BYTES: u64 = 16 * KIB;

pub struct Answer {
    pub header: Header,
    pub format: Format,
    /// The length of the body, if it is known without reading.
    pub length: Option<u64>,
    /// Reads nothing until it is polled. It ends with an error if it is not complete.
    pub body: BoxStream<'static, Result<Bytes>>,
}

impl Query {
    pub fn answer(self, engine: &Engine, format: Format) -> Result<Answer> {
        let Framing { head, encoder, tail } = Framing::new(format, &self.header)?;
        let (bytes, item) = (self.plan.bytes(), self.header.dtype.size());
        let length =
            encoder.is_none().then(|| bytes.saturating_add((head.len() + tail.len()) as u64));
        let slabs = self.plan.slabs()?;
        let elements = match encoder {
            None => slabs.map_ok(|slab| slab.values.freeze()).boxed(),
            Some(encoder) => {
                encoded(engine.clone(), slabs, encoder, bytes / item as u64, item).boxed()
            }
        };
        let edge = |bytes: Vec<u8>| stream::iter((!bytes.is_empty()).then(|| Ok(bytes.into())));
        Ok(Answer {
            header: self.header,
            format,
            length,
            body: edge(head).chain(elements).chain(edge(tail)).boxed(),
        })
    }
}

/// Encoded bytes, which keep their answer's share of memory until the last of them is sent.
struct Block {
    bytes: Vec<u8>,
    _permit: Arc<Permit>,
}

impl AsRef<[u8]> for Block {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn encoded(
    engine: Engine,
    slabs: BoxStream<'static, Result<Slab>>,
    encoder: Arc<dyn Encoder>,
    count: u64,
    item: usize,
) -> impl Stream<Item = Result<Bytes>> {
    let (each, width) = (encoder.element_bytes(), engine.width(false));
    let (expected, per_block) = (count.saturating_mul(each), (BLOCK_BYTES / each).max(1) as usize);
    let start = async move {
        let held = expected.min(WHOLE_ANSWER + width as u64 * BLOCK_BYTES);
        let permit = Arc::new(engine.budget.bodies.reserve(held, expected).await);
        let mut next_position = 0;
        let blocks = slabs.map_ok(move |slab| {
            let (len, position, slab) = (slab.values.len() / item, next_position, Arc::new(slab));
            next_position += len as u64;
            let block = move |start: usize| {
                Ok((slab.clone(), start..len.min(start + per_block), position + start as u64))
            };
            stream::iter((0..len).step_by(per_block).map(block))
        });
        let tasks = blocks.try_flatten().map_ok(move |(slab, elements, position)| {
            let (encoder, permit) = (encoder.clone(), permit.clone());
            let task = async move {
                let mut bytes = Vec::with_capacity(elements.len() * each as usize);
                encoder.encode(&slab, elements, position, &mut bytes)?;
                Ok(Bytes::from_owner(Block { bytes, _permit: permit }))
            };
            if expected <= INLINE_BYTES {
                task.left_future()
            } else {
                engine.run(task).right_future()
            }
        });
        tasks.try_buffered(width)
    };
    stream::once(start).flatten()
}
