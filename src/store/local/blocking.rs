//! The threads on which one store makes the calls that may block.
//!
//! A call that hangs keeps its thread, so a lost file system uses up its own threads and no others.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::error::{Result, error};
use crate::store::now;

const THREADS: usize = 32;
/// A call that takes this long has waited for a device.
const SLOW: Duration = Duration::from_micros(500);
/// How long one slow call makes the store count as slow, in nanoseconds.
const REMEMBERED: u64 = 100_000_000;

pub struct Blocking {
    threads: Arc<Semaphore>,
    timeout: Duration,
    slow_until: AtomicU64,
}

impl Blocking {
    pub fn new(timeout: Duration) -> Self {
        Self { threads: Arc::new(Semaphore::new(THREADS)), timeout, slow_until: 0.into() }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let finished = async {
            let thread = self.threads.clone().acquire_owned().await;
            let timed = move || {
                let (began, _thread) = (Instant::now(), thread);
                (call(), began.elapsed())
            };
            tokio::task::spawn_blocking(timed).await
        };
        let hung = |_| error!(StoreTimeout, "the file system did not answer within store_timeout");
        let (outcome, took) =
            tokio::time::timeout(self.timeout, finished).await.map_err(hung)??;
        if took > SLOW {
            self.slow_until.store(now() + REMEMBERED, Relaxed);
        }
        outcome
    }

    pub fn is_slow(&self) -> bool {
        now() < self.slow_until.load(Relaxed)
    }
}
