//! The working memory, divided into pools.
//!
//! A unit of work takes at most one permit of each kind, in the order body, slab, staging,
//! decoding. Whoever holds the last kind waits for nothing, so the pools cannot deadlock.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Buffer, KIB, MIB};
use crate::error::{Result, ensure};

/// The right to hold some bytes, returned when dropped.
#[derive(Debug)]
pub struct Permit {
    units: OwnedSemaphorePermit,
}

impl Permit {
    /// Returns all but `bytes`.
    pub fn shrink(&mut self, bytes: u64) {
        let spare = self.units.num_permits().saturating_sub(bytes.div_ceil(KIB) as usize);
        drop(self.units.split(spare));
    }
}

/// A number of bytes, lent out first come, first served.
#[derive(Debug)]
pub struct Pool {
    free: Arc<Semaphore>,
    kibibytes: u32,
}

impl Pool {
    pub fn new(bytes: u64) -> Self {
        let kibibytes = (bytes / KIB).clamp(1, u32::MAX.into()) as u32;
        Self { free: Arc::new(Semaphore::new(kibibytes as usize)), kibibytes }
    }

    /// Waits for room. More than the whole pool takes the whole pool.
    pub async fn reserve(&self, bytes: u64) -> Permit {
        let wanted = bytes.div_ceil(KIB).min(self.kibibytes.into()) as u32;
        let units = self.free.clone().acquire_many_owned(wanted).await;
        Permit { units: units.expect("the semaphore is never closed") }
    }

    pub fn size(&self) -> u64 {
        u64::from(self.kibibytes) * KIB
    }

    fn used(&self) -> u64 {
        self.size() - self.free.available_permits() as u64 * KIB
    }
}

/// Two pools, so that small reads never queue behind large ones.
#[derive(Debug)]
pub struct Lanes {
    small: Pool,
    large: Pool,
}

impl Lanes {
    fn new(small: u64, large: u64) -> Self {
        Self { small: Pool::new(small), large: Pool::new(large) }
    }

    /// Room for `bytes` of a job that is `job_bytes` long in all.
    pub async fn reserve(&self, bytes: u64, job_bytes: u64) -> Permit {
        // Slow readers can fill both pools. A point needs less than its connection already holds.
        let bytes = if job_bytes <= 16 * KIB { 0 } else { bytes };
        let small = job_bytes <= (self.small.size() / 16).min(4 * MIB);
        if small { &self.small } else { &self.large }.reserve(bytes).await
    }
}

#[derive(Debug)]
pub struct Budget {
    /// Encoded answers on their way out.
    pub bodies: Lanes,
    /// Assembled values.
    pub slabs: Lanes,
    /// The entries of sparse matrices, while they are searched.
    pub staging: Pool,
    /// Stored and decoded chunks, while they are worked on.
    pub decoding: Pool,
    /// The part of `decoding` that may wait on the network, so that a silent store leaves some.
    fetching: Pool,
    /// The part of that which each remote store may hold, so that it leaves some for the others.
    stores: Mutex<HashMap<u64, Arc<Pool>>>,
    total: u64,
}

impl Budget {
    pub fn new(total: u64) -> Self {
        let part = total / 32;
        Buffer::keep_idle((5 * part).min(512 * MIB));
        Self {
            bodies: Lanes::new(part, 3 * part),
            slabs: Lanes::new(2 * part, 12 * part),
            staging: Pool::new(2 * part),
            decoding: Pool::new(7 * part),
            fetching: Pool::new(6 * part),
            stores: Mutex::default(),
            total,
        }
    }

    /// Room to fetch and decode `bytes`, from this remote store or a local one.
    pub async fn to_decode(&self, bytes: u64, store: Option<u64>) -> (Option<[Permit; 2]>, Permit) {
        let mut fetching = None;
        if let Some(store) = store {
            let share = || Arc::new(Pool::new(self.fetching.size() / 6 * 5));
            let own = self.stores.lock().entry(store).or_insert_with(share).clone();
            fetching = Some([own.reserve(bytes).await, self.fetching.reserve(bytes).await]);
        }
        (fetching, self.decoding.reserve(bytes).await)
    }

    /// The most that one request may hold in slabs. It is room for two.
    pub fn share(&self) -> u64 {
        self.slabs.large.size() / 3 * 2
    }

    /// The largest chunk that is decoded in memory.
    pub fn largest_chunk(&self) -> u64 {
        (self.total / 2).max(32 * MIB)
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
        let (bodies, slabs) = (&self.bodies, &self.slabs);
        let pools = [
            &bodies.small,
            &bodies.large,
            &slabs.small,
            &slabs.large,
            &self.staging,
            &self.decoding,
        ];
        pools.into_iter().map(Pool::used).sum()
    }
}
