//! The working memory, divided into pools.
//!
//! A unit of work takes at most one permit of each kind, in the order lists, body, slab, staging,
//! decoding. Whoever holds the last kind waits for no other, so the pools cannot deadlock.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;

use super::{Buffer, KIB, MIB, Permit, Pool};
use crate::error::{Result, ensure};

/// Two pools, so that small reads never queue behind large ones.
#[derive(Debug)]
pub struct Lanes {
    small: Pool,
    large: Pool,
}

impl Lanes {
    fn new(small: u64, large: u64, patience: Duration) -> Self {
        Self { small: Pool::new(small, patience), large: Pool::new(large, patience) }
    }

    /// The pool for a job that is `job_bytes` long in all.
    pub fn lane(&self, job_bytes: u64) -> &Pool {
        let is_small = job_bytes <= (self.small.size() / 16).min(4 * MIB);
        if is_small { &self.small } else { &self.large }
    }

    /// Room for `bytes` of a job that is `job_bytes` long in all.
    pub async fn reserve(&self, bytes: u64, job_bytes: u64) -> Result<Permit> {
        // Slow readers can fill both pools. A point needs less than its connection already holds.
        self.lane(job_bytes).reserve(if job_bytes <= 16 * KIB { 0 } else { bytes }).await
    }
}

#[derive(Debug)]
pub struct Budget {
    /// The lists of indices and labels in requests.
    pub lists: Lanes,
    /// Encoded answers on their way out.
    pub bodies: Lanes,
    /// Assembled values.
    pub slabs: Lanes,
    /// The part of `slabs` that may be handed to clients, from whom it cannot be taken back.
    pub handed_out: Pool,
    /// Strings that are longer than their slabs allowed for. Nobody waits for this.
    pub text: Arc<Pool>,
    /// The entries of sparse matrices, while they are searched.
    pub staging: Pool,
    /// Stored and decoded chunks, while they are worked on.
    decoding: Pool,
    /// The part of `decoding` that may wait on the network, so that local reads keep some.
    fetching: Pool,
    /// The part that each store may hold, so that a silent one leaves some for the others.
    stores: RwLock<HashMap<u64, Arc<Pool>>>,
    /// A fetch takes as long as its bytes keep coming, so the queues behind it move slowly.
    fetch_patience: Duration,
    total: u64,
}

impl Budget {
    /// A wait for room ends with an error once its queue has stood still for `patience`.
    pub fn new(total: u64, patience: Duration) -> Self {
        let (part, fetch_patience) = (total / 32, patience.saturating_mul(20));
        Buffer::keep_idle((4 * part).min(512 * MIB));
        Self {
            lists: Lanes::new(part, 2 * part, patience),
            bodies: Lanes::new(part, 3 * part, patience),
            slabs: Lanes::new(2 * part, 12 * part, patience),
            handed_out: Pool::new(4 * part, patience),
            text: Arc::new(Pool::new(Self::half(total), patience)),
            staging: Pool::new(2 * part, fetch_patience),
            decoding: Pool::new(7 * part, fetch_patience),
            fetching: Pool::new(6 * part, fetch_patience),
            stores: RwLock::default(),
            fetch_patience,
            total,
        }
    }

    fn half(total: u64) -> u64 {
        (total / 2).max(32 * MIB)
    }

    /// Room to fetch `bytes` from the store with this id, and to decode them.
    pub async fn to_decode(
        &self,
        bytes: u64,
        store: u64,
        remote: bool,
    ) -> Result<[Option<Permit>; 3]> {
        let known = self.stores.read().get(&store).cloned();
        let own = known.unwrap_or_else(|| {
            let share = || Arc::new(Pool::new(self.total / 32 * 5, self.fetch_patience));
            self.stores.write().entry(store).or_insert_with(share).clone()
        });
        let bytes = bytes.min(own.size());
        let own = own.reserve(bytes).await?;
        let fetching = if remote { Some(self.fetching.reserve(bytes).await?) } else { None };
        Ok([Some(own), fetching, Some(self.decoding.reserve(bytes).await?)])
    }

    /// The most that one request may hold in slabs. It is room for two.
    pub fn share(&self) -> u64 {
        self.slabs.large.size() / 3 * 2
    }

    /// The largest chunk that is decoded in memory.
    pub fn largest_chunk(&self) -> u64 {
        Self::half(self.total)
    }

    /// Refuses `what`, if it needs more `bytes` in one piece than a chunk may.
    pub fn check_fits(&self, what: impl Display, bytes: u64) -> Result<()> {
        let limit = self.largest_chunk();
        ensure!(
            bytes <= limit,
            TooLarge,
            "{what} needs {bytes} bytes; the limit, half of working_memory, is {limit}"
        );
        Ok(())
    }

    pub fn used(&self) -> u64 {
        let lanes = [&self.lists, &self.bodies, &self.slabs];
        let pools = lanes.into_iter().flat_map(|lanes| [&lanes.small, &lanes.large]);
        pools.chain([&*self.text, &self.staging, &self.decoding]).map(Pool::used).sum()
    }
}
