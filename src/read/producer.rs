//! Makes the slabs of a long answer, ahead of its client but never at the cost of other requests.
//!
//! A slab is handed to the client whole only while little of the memory for slabs is in clients'
//! hands. Otherwise it stays here and is copied out in portions, so that it can be dropped if its
//! client is slow and another request is waiting. The rest is then read again, in smaller slabs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{Reading, SharedValues};
use crate::array::Slab;
use crate::error::{Kind, Result};
use crate::grid::{Cuts, Takes, count};
use crate::memory::{Buffer, KIB, Permit, Pool};
use crate::store::now;

/// The bytes of a slab that are copied out at a time.
const PORTION: usize = 256 * KIB as usize;
/// A client that takes this long over one slab is slow.
const SLOW: Duration = Duration::from_millis(500);
/// How long room for a large slab is waited for, before a smaller one will do.
const SETTLE_FOR_LESS: Duration = Duration::from_secs(2);

pub(super) struct Producer {
    reading: Reading,
    values: SharedValues,
    cuts: Cuts,
    /// The elements of the result, how many have been sent, and how many are sent or under way.
    total: u64,
    sent: u64,
    started: u64,
    /// The most elements in the next slab.
    most: u64,
    /// How many slabs may be filled at once.
    at_once: usize,
    filling: VecDeque<BoxFuture<'static, Result<Slab>>>,
    /// The slab that is being copied out, and how many of its bytes have been.
    current: Option<(Slab, usize)>,
    /// When the client was first offered its latest slab.
    offered: Instant,
}

impl Producer {
    pub fn new(reading: Reading, values: SharedValues, cuts: Cuts, takes: &Takes) -> Self {
        // A stream that served a later slab first would have to begin again.
        let overlaps = values.is_remote() && !values.resumes(&reading.engine, takes);
        Self {
            reading,
            values,
            cuts,
            total: count(takes),
            sent: 0,
            started: 0,
            most: u64::MAX,
            at_once: if overlaps { 2 } else { 1 },
            filling: VecDeque::new(),
            current: None,
            offered: Instant::now(),
        }
    }

    pub fn stream(self) -> impl Stream<Item = Result<Slab>> {
        let (sender, mut receiver) = mpsc::channel(1);
        let producer = self.reading.engine.clone().run(self.run(sender));
        // The producer's end is the stream's: one that died must not look like one that finished.
        let end = stream::once(producer).filter_map(|outcome| async { outcome.err().map(Err) });
        stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(end)
    }

    async fn run(mut self, sender: mpsc::Sender<Slab>) -> Result<()> {
        while self.sent < self.total {
            let slot = timeout(SLOW / 4, sender.reserve()).await;
            // A client always gets a first portion, so that it makes progress.
            if self.offered.elapsed() > SLOW && self.pool().is_exhausted() {
                self.give_back();
            }
            match slot {
                Ok(Ok(slot)) => slot.send(self.next().await?),
                Ok(Err(_)) => break,
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn pool(&self) -> &Pool {
        self.reading.engine.budget.slabs.lane(self.weigh(self.total))
    }

    fn weigh(&self, elements: u64) -> u64 {
        elements.saturating_mul(self.values.element_weight())
    }

    /// The elements of the smallest slab that is worth making.
    fn least(&self) -> u64 {
        (self.pool().size() / 128 / self.weigh(1)).max(1)
    }

    fn give_back(&mut self) {
        self.filling.clear();
        (self.current, self.started, self.most) = (None, self.sent, self.least());
    }

    /// The next slab, or the next portion of one.
    async fn next(&mut self) -> Result<Slab> {
        let item = self.values.info().dtype.size();
        let (mut slab, from) = match self.current.take() {
            Some(current) => current,
            None => (self.filled().await?, 0),
        };
        let (len, budget) = (slab.values.len(), &self.reading.engine.budget);
        let is_whole = from == 0 && (len <= PORTION || self.values.info().dtype.is_varlen());
        let may_hand_out = from == 0 && len as u64 <= budget.handed_out.size();
        let handed_out = may_hand_out.then(|| budget.handed_out.try_reserve(len as u64)).flatten();
        if is_whole || handed_out.is_some() {
            slab.values.charge(handed_out);
        } else {
            let end = len.min(from + PORTION.next_multiple_of(item));
            let mut portion = Buffer::new(end - from);
            portion.copy_from_slice(&slab.values[from..end]);
            self.current = (end < len).then_some((slab, end));
            slab = portion.into();
            self.start_ahead(1);
        }
        self.sent += (slab.values.len() / item) as u64;
        // With the last bytes, a client would take the answer for complete.
        if self.sent == self.total {
            self.reading.finish().await?;
        }
        Ok(slab)
    }

    async fn filled(&mut self) -> Result<Slab> {
        if self.offered.elapsed() < SLOW {
            self.most = self.most.saturating_mul(4);
        }
        while self.filling.is_empty() {
            let takes = self.cuts.at(self.started, self.most).expect("elements are left");
            let room = self.pool().reserve(self.weigh(count(&takes)));
            let patience =
                if count(&takes) > self.least() { SETTLE_FOR_LESS } else { Duration::MAX };
            match timeout(patience, room).await {
                Ok(permit) => self.start(takes, permit?),
                Err(_) => self.most = self.least().max(count(&takes) / 8),
            }
        }
        self.start_ahead(self.at_once);
        let slab = self.filling.pop_front().expect("a slab was started").await?;
        self.reading.check_nodes().await?;
        self.offered = Instant::now();
        Ok(slab)
    }

    /// Starts slabs until `wanted` are under way, as far as memory is free.
    fn start_ahead(&mut self, wanted: usize) {
        while self.filling.len() < wanted
            && let Some(takes) = self.cuts.at(self.started, self.most)
            && let Some(permit) = self.pool().try_reserve(self.weigh(count(&takes)))
        {
            self.start(takes, permit);
        }
    }

    fn start(&mut self, takes: Takes, mut permit: Permit) {
        self.started += count(&takes);
        let (mut reading, values) = (self.reading.clone(), self.values.clone());
        let fill = async move {
            let mut slab = match reading.slab(&values, &takes).await {
                // The cache may hold an index from before the request began.
                Err(error) if error.kind() == Kind::Changed => {
                    reading.since = now();
                    reading.slab(&values, &takes).await?
                }
                slab => slab?,
            };
            // A reduction takes more memory to make than to keep.
            permit.shrink((slab.values.len() + slab.heap.len()) as u64);
            slab.values.charge([permit]);
            Ok(slab)
        };
        self.filling.push_back(self.reading.engine.run(fill).boxed());
    }
}
