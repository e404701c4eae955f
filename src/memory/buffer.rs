//! Byte buffers that are reused, because fresh pages cost as much as decoding into them.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parking_lot::Mutex;

use super::Permit;

/// Below this, the allocator is as quick as the shelf.
const SMALLEST_SHELVED: usize = 32 << 10;
/// Reads come in all lengths, so a buffer up to this size may also serve for half as much.
const LARGEST_SPARE: usize = 1 << 20;
const MOST_SHELVED: usize = 256;

/// Idle buffers, oldest first, and their total size.
static SHELF: Mutex<(VecDeque<Vec<u8>>, usize)> = Mutex::new((VecDeque::new(), 0));
static SHELF_LIMIT: AtomicUsize = AtomicUsize::new(32 << 20);

/// Bytes whose first contents are arbitrary, with the permit that pays for them.
#[derive(Debug, Default)]
pub struct Buffer {
    space: Vec<u8>,
    len: usize,
    permits: Vec<Permit>,
}

impl Buffer {
    pub fn new(len: usize) -> Self {
        let space = if len < SMALLEST_SHELVED {
            vec![0; len]
        } else {
            // Sixteen sizes per doubling, so that buffers of similar lengths are interchangeable.
            let size = len.next_multiple_of(1 << (len.ilog2() - 4));
            unshelve(size).unwrap_or_else(|| vec![0; size])
        };
        Self { space, len, permits: Vec::new() }
    }

    /// Sets how many bytes of idle buffers the process keeps.
    pub fn keep_idle(bytes: u64) {
        SHELF_LIMIT.store(bytes as usize, Relaxed);
    }

    /// Holds `permits` until the last user of these bytes is done.
    pub fn charge(&mut self, permits: impl IntoIterator<Item = Permit>) {
        self.permits.extend(permits);
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The memory held, which may exceed the length.
    pub fn footprint(&self) -> u64 {
        self.space.capacity() as u64
    }

    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

fn unshelve(size: usize) -> Option<Vec<u8>> {
    let (idle, total) = &mut *SHELF.lock();
    // The newest is the likeliest to be in the CPU's cache.
    let newest = |most| idle.iter().rposition(|space| (size..=most).contains(&space.len()));
    let space = idle.remove(newest(size).or_else(|| newest(LARGEST_SPARE.min(2 * size)))?)?;
    *total -= space.len();
    Some(space)
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let limit = SHELF_LIMIT.load(Relaxed);
        if !(SMALLEST_SHELVED..=limit).contains(&self.space.len()) {
            return;
        }
        // Declared first, so that it is freed after the lock is released.
        let mut displaced = Vec::new();
        let (idle, total) = &mut *SHELF.lock();
        *total += self.space.len();
        idle.push_back(std::mem::take(&mut self.space));
        while (*total > limit || idle.len() > MOST_SHELVED)
            && let Some(oldest) = idle.pop_front()
        {
            *total -= oldest.len();
            displaced.push(oldest);
        }
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(space: Vec<u8>) -> Self {
        Self { len: space.len(), space, permits: Vec::new() }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.space[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.space[..self.len]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
