//! A number of bytes that is lent out, first come, first served. Every wait for it has a bound.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::KIB;
use crate::error::{Error, Result, error};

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

    /// Moves up to `bytes` into a permit of their own.
    pub fn split(&mut self, bytes: u64) -> Self {
        let wanted = self.units.num_permits().min(bytes.div_ceil(KIB) as usize);
        Self { units: self.units.split(wanted).expect("no more is asked for than is held") }
    }
}

#[derive(Debug)]
pub struct Pool {
    free: Arc<Semaphore>,
    kibibytes: u32,
    /// How long the queue may stand still before those in it are refused.
    patience: Duration,
    /// How many have left the queue with a permit.
    served: AtomicU64,
}

pub fn overloaded() -> Error {
    error!(Overloaded, "working_memory is taken by other requests; try again shortly")
}

impl Pool {
    pub fn new(bytes: u64, patience: Duration) -> Self {
        let kibibytes = (bytes / KIB).clamp(1, u32::MAX.into()) as u32;
        let free = Arc::new(Semaphore::new(kibibytes as usize));
        Self { free, kibibytes, patience, served: AtomicU64::new(0) }
    }

    fn units(&self, bytes: u64) -> u32 {
        bytes.div_ceil(KIB).min(self.kibibytes.into()) as u32
    }

    /// Room, if there is some now. More than the whole pool takes the whole pool.
    pub fn try_reserve(&self, bytes: u64) -> Option<Permit> {
        let units = self.free.clone().try_acquire_many_owned(self.units(bytes));
        units.ok().map(|units| Permit { units })
    }

    /// Waits for room, for as long as the queue moves.
    pub async fn reserve(&self, bytes: u64) -> Result<Permit> {
        match self.try_reserve(bytes) {
            Some(permit) => Ok(permit),
            None => Box::pin(self.queue(bytes)).await,
        }
    }

    async fn queue(&self, bytes: u64) -> Result<Permit> {
        let mut turn = pin!(self.free.clone().acquire_many_owned(self.units(bytes)));
        loop {
            let served = self.served.load(Relaxed);
            if let Ok(units) = tokio::time::timeout(self.patience, &mut turn).await {
                self.served.fetch_add(1, Relaxed);
                return Ok(Permit { units: units.expect("the semaphore is never closed") });
            }
            if served == self.served.load(Relaxed) {
                return Err(overloaded());
            }
        }
    }

    /// Whether nothing is free, as is the case while anyone waits.
    pub fn is_exhausted(&self) -> bool {
        self.free.available_permits() == 0
    }

    pub fn size(&self) -> u64 {
        u64::from(self.kibibytes) * KIB
    }

    pub fn used(&self) -> u64 {
        self.size() - self.free.available_permits() as u64 * KIB
    }
}
