//! Which decoded chunks go into the cache.
//!
//! Keeping a chunk means decoding all of it, into fresh memory. That pays only if it is asked for
//! again, or if getting it again would cost a round trip.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Work;
use super::cache::CellKey;
use crate::memory::KIB;

const REMEMBERED: usize = 1 << 17;
const SMALL: u64 = 256 * KIB;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Admission {
    /// A scan, which would only push out what is in use.
    Never,
    /// Remote chunks, and local ones that were asked for before.
    Repeated,
    /// One chunk that is too small for its decoding to delay the answer.
    Always,
}

impl Admission {
    pub fn of(work: Work, cache_size: u64) -> Self {
        match work.chunks {
            _ if work.bytes > cache_size / 2 => Self::Never,
            0 | 1 if work.bytes <= SMALL => Self::Always,
            _ => Self::Repeated,
        }
    }
}

/// The digests of chunks that were asked for lately. A newer one may take an older one's slot.
pub(super) struct Recent(Vec<AtomicU64>);

impl Recent {
    pub fn new(cache_size: u64) -> Self {
        let slots = if cache_size == 0 { 1 } else { REMEMBERED };
        Self((0..slots).map(|_| AtomicU64::new(0)).collect())
    }

    /// Notes that `key` is asked for, and says whether it was before.
    pub fn repeats(&self, key: &CellKey) -> bool {
        let digest = key.digest();
        self.0[digest as usize % self.0.len()].swap(digest, Relaxed) == digest
    }
}
