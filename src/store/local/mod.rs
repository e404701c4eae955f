//! A folder on this machine.
//!
//! What the kernel has cached is read on the calling thread, which then decodes it. Every call
//! that may block goes to the store's own threads.

mod blocking;
mod cached;
mod folder;

use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;

use self::blocking::Blocking;
use self::cached::Mount;
use self::folder::{Folder, check_key, failure};
use super::blob::{BlobBody, changed};
use super::{Blob, Entry, Origin, Store, Version, Want};
use crate::error::{Result, ensure, error};
use crate::memory::{Buffer, MIB};

/// The most that one blocking call reads, so that `store_timeout` bounds silence and not size.
const LONGEST_READ: usize = 8 * MIB as usize;

pub struct LocalStore(Arc<LocalState>);

struct LocalState {
    folder: Folder,
    id: u64,
    max_age: Duration,
    blocking: Blocking,
    /// Found by the first open.
    mount: OnceLock<Option<Mount>>,
}

impl LocalStore {
    /// Symbolic links may lead anywhere below `root` or one of `allowed`.
    pub fn new(root: PathBuf, allowed: Vec<PathBuf>, max_age: Duration, timeout: Duration) -> Self {
        let id = super::digest(&root) as u64;
        let (folder, blocking) = (Folder { root, allowed }, Blocking::new(timeout));
        Self(Arc::new(LocalState { folder, id, max_age, blocking, mount: OnceLock::new() }))
    }
}

impl LocalState {
    /// `None` if the answer cannot be had without waiting.
    fn open_cached(self: &Arc<Self>, key: &str) -> Option<Result<Option<Blob>>> {
        let mount = self.mount.get()?.as_ref()?;
        match mount.open_file(key)? {
            Ok(file) => Some(self.blob(key, file, |_| true)),
            Err(_) => mount.has_root().then_some(Ok(None)),
        }
    }

    fn open_blocking(self: &Arc<Self>, key: &str) -> Result<Option<Blob>> {
        let file = self.folder.open_file(key)?;
        let mount = self.mount.get_or_init(|| Mount::of(&self.folder.root));
        let is_local = |file: &Metadata| mount.as_ref().is_some_and(|mount| mount.holds(file));
        file.map_or(Ok(None), |file| self.blob(key, file, is_local))
    }

    fn blob(
        self: &Arc<Self>,
        key: &str,
        file: File,
        is_local: impl Fn(&Metadata) -> bool,
    ) -> Result<Option<Blob>> {
        let metadata = file.metadata().map_err(|error| failure(key, &error))?;
        if metadata.is_dir() {
            return Ok(None);
        }
        ensure!(metadata.is_file(), StoreFailed, "{key}: it is not a regular file");
        let (written, is_local) = (written(&metadata), is_local(&metadata));
        let file = OpenFile { file: Some(file), written, is_local, store: self.clone() };
        Ok(Some(Blob::new(
            key,
            version(&metadata),
            Default::default(),
            BlobBody::File(file.into()),
        )))
    }
}

#[async_trait::async_trait]
impl Store for LocalStore {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        check_key(key)?;
        let blob = match self.0.open_cached(key) {
            Some(opened) => opened?,
            None => {
                let (store, owned) = (self.0.clone(), key.to_owned());
                let opened = self.0.blocking.run(move || store.open_blocking(&owned)).await;
                opened.map_err(|error| error.at(key))?
            }
        };
        match want {
            Want::Known(known)
                if blob.as_ref().is_none_or(|blob| blob.version().tag != known.tag) =>
            {
                Err(changed(key))
            }
            _ => Ok(blob),
        }
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let (store, folder) = (self.0.clone(), folder.to_owned());
        self.0.blocking.run(move || store.folder.list(&folder)).await.map(Some)
    }

    fn origin(&self) -> Origin {
        let (id, slow) = (self.0.id, self.0.blocking.is_slow());
        Origin { remote: false, max_age: self.0.max_age, id, slow }
    }
}

type WriteTime = (u64, i64, i64);

fn written(metadata: &Metadata) -> WriteTime {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

fn version(metadata: &Metadata) -> Version {
    // The change time also catches a writer that puts the modification time back.
    let changed = Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
    let marks = (metadata.ino(), written(metadata), changed);
    Version::new(metadata.len(), std::time::UNIX_EPOCH.checked_add(changed), marks)
}

pub struct OpenFile {
    /// Taken only to be closed.
    file: Option<File>,
    written: WriteTime,
    /// Whether it lies on one of this machine's disks.
    is_local: bool,
    store: Arc<LocalState>,
}

impl OpenFile {
    fn file(&self) -> &File {
        self.file.as_ref().expect("the file is open until it is dropped")
    }

    pub fn modified(&self) -> Option<std::time::SystemTime> {
        let (_, seconds, nanoseconds) = self.written;
        std::time::UNIX_EPOCH
            .checked_add(Duration::new(seconds.try_into().ok()?, nanoseconds as u32))
    }

    /// A buffer for `range`, and how much of it the page cache could fill.
    fn begin(&self, range: &Range<u64>) -> (Buffer, usize) {
        let mut buffer = Buffer::new((range.end - range.start) as usize);
        let filled = match self.is_local {
            true => cached::read_at(self.file(), &mut buffer, range.start),
            false => 0,
        };
        (buffer, filled)
    }

    /// The bytes, if the page cache holds them all.
    pub fn read_cached(&self, range: Range<u64>) -> Option<Bytes> {
        let (buffer, filled) = self.begin(&range);
        (filled == buffer.len()).then(|| buffer.freeze())
    }

    pub async fn read(self: &Arc<Self>, range: Range<u64>) -> Result<Bytes> {
        let (mut buffer, mut filled) = self.begin(&range);
        if self.is_local && filled < buffer.len() {
            // The miss has started the disk, which is often done once other tasks have had a turn.
            tokio::task::yield_now().await;
            filled +=
                cached::read_at(self.file(), &mut buffer[filled..], range.start + filled as u64);
        }
        for at in (filled..buffer.len()).step_by(LONGEST_READ) {
            let (file, end) = (self.clone(), buffer.len().min(at + LONGEST_READ));
            let read = move || {
                file.read_blocking(&mut buffer[at..end], range.start + at as u64).map(|()| buffer)
            };
            buffer = self.store.blocking.run(read).await?;
        }
        Ok(buffer.freeze())
    }

    fn read_blocking(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let read = self.file().read_exact_at(buffer, offset);
        let shrank = read.as_ref().is_err_and(|error| error.kind() == ErrorKind::UnexpectedEof);
        let is_same = !shrank && self.is_as_opened();
        ensure!(is_same, Changed, "it changed while it was being read; try again");
        read.map_err(|error| error!(StoreFailed, "cannot be read: {error}"))
    }

    /// A file replaced by renaming is still whole behind its descriptor, so that does not count.
    fn is_as_opened(&self) -> bool {
        self.file().metadata().is_ok_and(|metadata| written(&metadata) == self.written)
    }

    /// Whether what was read from the page cache may come from two versions.
    pub fn was_written(&self) -> bool {
        self.is_local && !self.is_as_opened()
    }
}

impl Drop for OpenFile {
    /// A network file system may also block on a close.
    fn drop(&mut self) {
        if !self.is_local
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let file = self.file.take();
            runtime.spawn_blocking(move || drop(file));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;

    #[tokio::test]
    async fn a_store_whose_calls_hang_times_out_alone() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a"), "x").unwrap();
        let store =
            |timeout| LocalStore::new(folder.path().into(), vec![], Duration::ZERO, timeout);
        let (lost, sound) = (store(Duration::from_millis(50)), store(Duration::from_secs(60)));
        let (gate, mut calls) = (Arc::new(tokio::sync::RwLock::new(0)), Vec::new());
        let closed = gate.write().await;
        for gate in std::iter::repeat_n(gate.clone(), 100) {
            calls.push(lost.0.blocking.run(move || Ok(gate.blocking_read().to_owned())));
        }
        assert!(futures::future::join_all(calls).await.iter().all(Result::is_err));
        let error = lost.open("a", Want::Nothing).await.err().unwrap();
        assert_eq!(error.kind(), Kind::StoreTimeout);
        let blob = sound.open("a", Want::Nothing).await.unwrap().unwrap();
        assert_eq!(blob.read(0..1).await.unwrap(), "x");
        drop(closed);
    }
}
