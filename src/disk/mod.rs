//! The cache on disk: what was costly to fetch or decode, kept in files under its version.
//!
//! It is only a cache. Entries are written off the request's path, every byte that is read back is
//! checked, and a torn, foreign, stale or unreachable entry is a miss.

mod entry;
mod folder;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
pub use entry::DiskEntry;
use parking_lot::{Condvar, Mutex};

use self::folder::CacheFolder;
use crate::error::{Result, error};
use crate::memory::{Permit, Pool};
use crate::store::{LocalStore, Store, Want};

/// Past this, the cache is slower than any source.
const TIMEOUT: Duration = Duration::from_secs(2);

/// What an entry holds.
#[derive(Clone)]
pub struct EntryContent {
    /// A digest of all that the bytes depend on, versions included.
    pub seal: u128,
    /// A few numbers that say how to read the bytes.
    pub notes: Vec<i64>,
    pub bytes: Bytes,
}

/// The entries that wait to be written, by name. They are read from here meanwhile.
#[derive(Default)]
struct Queue {
    waiting: Mutex<HashMap<u128, EntryContent>>,
    written: Condvar,
}

pub struct Disk {
    store: LocalStore,
    size: u64,
    queue: Arc<Queue>,
    /// The memory of the queue.
    room: Pool,
    writer: mpsc::Sender<(u128, Permit)>,
}

impl Disk {
    /// A cache of `size` bytes in `folder`, with up to `memory` bytes waiting to be written.
    pub fn new(folder: &Path, size: u64, memory: u64) -> Result<Self> {
        let mut folder = CacheFolder::open(folder, size).map_err(|cause| {
            error!(BadRequest, "cache_dir: {} cannot be used: {cause}", folder.display())
        })?;
        let store = LocalStore::new(folder.path().into(), Vec::new(), Duration::ZERO, TIMEOUT);
        let (queue, (writer, names)) = (Arc::<Queue>::default(), mpsc::channel::<(u128, Permit)>());
        let shared = queue.clone();
        let write = move || {
            // On Linux this lowers only this thread's priority; elsewhere, the whole process's.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(10);
            for (name, _permit) in names {
                let content = shared.waiting.lock().get(&name).cloned();
                content.inspect(|content| folder.write(name, content));
                shared.waiting.lock().remove(&name);
                shared.written.notify_all();
            }
        };
        let started = std::thread::Builder::new().name("cache".into()).spawn(write);
        started.map_err(|cause| error!(Internal, "cannot start threads: {cause}"))?;
        Ok(Self { store, size, queue, room: Pool::new(memory, Duration::ZERO), writer })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub async fn find(&self, name: u128) -> Option<DiskEntry> {
        let waiting = self.queue.waiting.lock().get(&name).cloned();
        match waiting {
            Some(content) => Some(content.into()),
            None => {
                DiskEntry::open(self.store.open(&folder::key(name), Want::Nothing).await.ok()??)
                    .await
            }
        }
    }

    /// Room in the queue for an entry of this many bytes, unless the writer is too far behind.
    pub fn reserve(&self, bytes: u64) -> Option<Permit> {
        let fits = bytes <= self.room.size() && bytes <= self.size / 4;
        fits.then(|| self.room.try_reserve(bytes)).flatten()
    }

    pub fn keep(&self, name: u128, content: EntryContent, permit: Permit) {
        if self.queue.waiting.lock().insert(name, content).is_none() {
            _ = self.writer.send((name, permit));
        }
    }

    /// Waits a little for the queue to be written, as a process should before it ends.
    pub fn flush(&self) {
        let (mut waiting, patience) = (self.queue.waiting.lock(), Duration::from_secs(5));
        self.queue.written.wait_while_for(&mut waiting, |waiting| !waiting.is_empty(), patience);
    }
}
