//! Encodes the parts of an answer in parallel, in order, and within its share of memory.

use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, Stream, TryStreamExt, stream};

use super::{BLOCK_BYTES, Encoder};
use crate::array::Slab;
use crate::error::Result;
use crate::memory::{KIB, Permit};
use crate::read::{Engine, WHOLE_ANSWER};

/// Less than this is encoded where it is, since changing threads would take longer.
const INLINE_BYTES: u64 = 16 * KIB;

/// Bytes that keep whatever pays for their memory until the last of them is sent.
pub struct Paid<B, P> {
    bytes: B,
    _payment: P,
}

impl<B: AsRef<[u8]> + Send + 'static, P: Send + 'static> Paid<B, P> {
    pub fn bytes(bytes: B, payment: P) -> Bytes {
        Bytes::from_owner(Self { bytes, _payment: payment })
    }
}

impl<B: AsRef<[u8]>, P> AsRef<[u8]> for Paid<B, P> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

/// Runs an answer's encoding tasks, in its room for encoded bytes.
#[derive(Clone)]
pub struct Encoders {
    engine: Engine,
    pub permit: Arc<Permit>,
    /// Pays for the bytes that are gathered before any is sent, and is given up as they are.
    beginning: Option<Arc<parking_lot::Mutex<Permit>>>,
    is_inline: bool,
}

impl Encoders {
    /// Room for an answer of about `expected` bytes, which is sent as it is made.
    pub async fn streaming(engine: Engine, expected: u64) -> Result<Self> {
        let window = engine.width(false) as u64 * BLOCK_BYTES;
        let (held, bodies) = (expected.min(WHOLE_ANSWER + window), &engine.budget.bodies);
        let mut permit = bodies.reserve(held, expected).await?;
        let beginning = Some(Arc::new(permit.split(held.saturating_sub(window)).into()));
        Ok(Self { engine, permit: permit.into(), beginning, is_inline: expected <= INLINE_BYTES })
    }

    /// Room for `held` bytes at once, of `expected` in all.
    pub async fn holding(engine: Engine, held: u64, expected: u64) -> Result<Self> {
        let permit = Arc::new(engine.budget.bodies.reserve(held, expected).await?);
        Ok(Self { engine, permit, beginning: None, is_inline: expected <= INLINE_BYTES })
    }

    pub fn run(
        self,
        jobs: impl Stream<Item = Result<impl FnOnce() -> Result<Vec<u8>> + Send + 'static>>,
    ) -> impl Stream<Item = Result<Bytes>> {
        let width = self.engine.width(false);
        let tasks = jobs.map_ok(move |job| {
            let (permit, beginning) = (self.permit.clone(), self.beginning.clone());
            let task = async move {
                let bytes = job()?;
                let own = beginning.map(|beginning| beginning.lock().split(bytes.len() as u64));
                Ok(Paid::bytes(bytes, (permit, own)))
            };
            if self.is_inline { task.left_future() } else { self.engine.run(task).right_future() }
        });
        tasks.try_buffered(width)
    }

    /// Encodes slabs whose elements have `item` bytes.
    pub fn encode(
        self,
        slabs: impl Stream<Item = Result<Slab>>,
        encoder: Arc<dyn Encoder>,
        item: usize,
    ) -> impl Stream<Item = Result<Bytes>> {
        let each = encoder.element_bytes();
        let (per_block, mut next_position) = ((BLOCK_BYTES / each).max(1) as usize, 0);
        let jobs = slabs.map_ok(move |slab| {
            let (len, position, slab) = (slab.values.len() / item, next_position, Arc::new(slab));
            next_position += len as u64;
            let encoder = encoder.clone();
            stream::iter((0..len).step_by(per_block).map(move |start| {
                let (slab, encoder) = (slab.clone(), encoder.clone());
                Result::<_>::Ok(move || {
                    let elements = start..len.min(start + per_block);
                    let mut bytes = Vec::with_capacity(elements.len() * each as usize);
                    encoder.encode(&slab, elements, position + start as u64, &mut bytes)?;
                    Ok(bytes)
                })
            }))
        });
        self.run(jobs.try_flatten())
    }
}
