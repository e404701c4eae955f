//! The folder of entries, which is private to the user and kept within its size.
//!
//! Other processes may share it, so its size is learnt by looking, each time that a part of it has
//! been written.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{EntryContent, entry};

/// Only what lies in this folder inside `cache_dir` is ever removed.
const OWN: &str = "hyperslab-cache";
/// The folder is measured after this part of its size has been written.
const PARTS: u64 = 16;
/// What a file system allots at a time.
const UNIT: u64 = 4096;

pub fn key(name: u128) -> String {
    format!("{name:032x}")
}

pub struct CacheFolder {
    path: PathBuf,
    size: u64,
    /// How much may be written before the folder is measured again.
    allowance: u64,
    is_failing: bool,
}

impl CacheFolder {
    pub fn open(cache_dir: &Path, size: u64) -> io::Result<Self> {
        let mut folder = Self { path: cache_dir.join(OWN), size, allowance: 0, is_failing: false };
        folder.create()?;
        folder.path = folder.path.canonicalize()?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn create(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        let found = self.path.metadata()?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("its folder {OWN} is open to other users")));
        }
        Ok(())
    }

    /// A failure costs only the entry. The first of a run is logged.
    pub fn write(&mut self, name: u128, content: &EntryContent) {
        let written = match self.try_write(name, content) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.create().and_then(|()| self.try_write(name, content))
            }
            written => written,
        };
        if let (Err(cause), false) = (&written, self.is_failing) {
            tracing::warn!(%cause, "cannot write to cache_dir; reads go on without it");
        }
        self.is_failing = written.is_err();
    }

    fn try_write(&mut self, name: u128, content: &EntryContent) -> io::Result<()> {
        let preamble = entry::preamble(content);
        let len = ((preamble.len() + content.bytes.len()) as u64).next_multiple_of(UNIT);
        if len > self.size {
            return Ok(());
        }
        if len > self.allowance {
            self.allowance = self.make_room(len.max(self.size / PARTS))?;
        }
        self.allowance -= len;
        // A reader sees a whole file or none. A draft that is left behind goes as any old entry.
        let mut draft = tempfile::NamedTempFile::new_in(&self.path)?;
        draft.write_all(&preamble)?;
        draft.write_all(&content.bytes)?;
        draft.persist(self.path.join(key(name))).map(drop).map_err(|failure| failure.error)
    }

    /// Removes the files that were used least lately until `wanted` bytes are free, and returns that.
    fn make_room(&self, wanted: u64) -> io::Result<u64> {
        let described = |entry: io::Result<fs::DirEntry>| {
            let (found, name) = entry.and_then(|it| Ok((it.metadata()?, it.file_name()))).ok()?;
            let used = (found.atime(), found.atime_nsec()).max((found.mtime(), found.mtime_nsec()));
            Some((used, found.len().next_multiple_of(UNIT), name))
        };
        let mut files: Vec<_> = fs::read_dir(&self.path)?.filter_map(described).collect();
        files.sort_unstable();
        let mut total: u64 = files.iter().map(|file| file.1).sum();
        for (_, len, name) in files {
            if total + wanted <= self.size {
                break;
            }
            // Another process may have been first.
            _ = fs::remove_file(self.path.join(name));
            total -= len;
        }
        Ok(wanted)
    }
}
