//! A folder on this machine. Files are read on the calling thread, which then decodes them.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustix::fs::{Mode, OFlags};

use super::blob::{Body, changed};
use super::{Blob, Entry, Origin, Store, Version, Want};
use crate::error::{Error, Result, bail, ensure, error};
use crate::memory::Buffer;

/// Opening a named pipe must not wait for a writer.
const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

pub struct LocalStore {
    pub root: PathBuf,
    /// Where else symbolic links may lead.
    pub allowed: Vec<PathBuf>,
    pub max_age: Duration,
}

impl LocalStore {
    fn path(&self, key: &str) -> Result<PathBuf> {
        let plain = Path::new(key).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(plain, Forbidden, "{key}: it leads outside its source");
        Ok(self.root.join(key))
    }

    /// Follows the links in `path`. What is missing behind a broken link is not merely absent.
    fn resolve(&self, key: &str, path: &Path) -> Result<Option<PathBuf>> {
        for ancestor in path.ancestors().take_while(|ancestor| ancestor.starts_with(&self.root)) {
            match fs::symlink_metadata(ancestor) {
                Ok(_) => {}
                Err(error) if is_absence(&error) => continue,
                Err(error) => return Err(failure(key, &error)),
            }
            let Ok(real) = ancestor.canonicalize() else {
                bail!(StoreFailed, "{key}: a symbolic link on the way to it is broken");
            };
            let mut roots = [&self.root].into_iter().chain(&self.allowed);
            let inside =
                roots.any(|root| root.canonicalize().is_ok_and(|root| real.starts_with(root)));
            ensure!(
                inside,
                Forbidden,
                "{key}: a symbolic link leads outside the source; permit its target with --allow"
            );
            return Ok((ancestor == path).then_some(real));
        }
        Err(no_folder(key))
    }

    fn open_file(&self, key: &str) -> Result<Option<File>> {
        let path = self.path(key)?;
        let opened = match open_without_links(&path) {
            Some(opened) => opened,
            None => match self.resolve(key, &path)? {
                Some(real) => open_without_links(&real).unwrap_or_else(|| open_resolved(&real)),
                None => return Ok(None),
            },
        };
        match opened {
            Ok(file) => Ok(Some(file)),
            Err(error) if is_absence(&error) && self.root.is_dir() => Ok(None),
            Err(error) if is_absence(&error) => Err(no_folder(key)),
            Err(error) => Err(failure(key, &error)),
        }
    }
}

/// Opens a path in one call, or gives `None` if it has a link or the kernel cannot tell.
#[cfg(target_os = "linux")]
fn open_without_links(path: &Path) -> Option<io::Result<File>> {
    use rustix::fs::{CWD, ResolveFlags, openat2};
    use rustix::io::Errno;

    match openat2(CWD, path, READ, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::LOOP | Errno::NOSYS | Errno::PERM) => None,
        opened => Some(opened.map(File::from).map_err(Into::into)),
    }
}

#[cfg(not(target_os = "linux"))]
fn open_without_links(_: &Path) -> Option<io::Result<File>> {
    None
}

fn open_resolved(path: &Path) -> io::Result<File> {
    Ok(rustix::fs::open(path, READ | OFlags::NOFOLLOW, Mode::empty())?.into())
}

fn is_absence(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
}

fn no_folder(key: &str) -> Error {
    error!(StoreFailed, "{key}: the source's folder does not exist")
}

fn failure(key: &str, error: &io::Error) -> Error {
    error!(StoreFailed, "{key}: cannot be read: {error}")
}

#[async_trait::async_trait]
impl Store for LocalStore {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let mut blob = None;
        if let Some(file) = self.open_file(key)? {
            let metadata = file.metadata().map_err(|error| failure(key, &error))?;
            if !metadata.is_dir() {
                ensure!(metadata.is_file(), StoreFailed, "{key}: it is not a regular file");
                let body = Body::File(Arc::new(OpenFile { file, written: written(&metadata) }));
                blob = Some(Blob::new(key, version(&metadata), Default::default(), body));
            }
        }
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
        let Some(path) = self.resolve(folder, &self.path(folder)?)?.filter(|path| path.is_dir())
        else {
            return Ok(Some(Vec::new()));
        };
        let mut entries = Vec::new();
        for entry in fs::read_dir(path).map_err(|error| failure(folder, &error))? {
            let entry = entry.map_err(|error| failure(folder, &error))?;
            let kind = entry.file_type().map_err(|error| failure(folder, &error))?;
            let is_folder = kind.is_dir() || kind.is_symlink() && !entry.path().is_file();
            // A name that is not UTF-8 has no URL.
            entries.extend(entry.file_name().into_string().map(|name| Entry { name, is_folder }));
        }
        Ok(Some(entries))
    }

    fn origin(&self) -> Origin {
        Origin::local(self.max_age)
    }
}

type Written = (u64, i64, i64);

fn written(metadata: &Metadata) -> Written {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

fn version(metadata: &Metadata) -> Version {
    // The change time also catches a writer that puts the modification time back.
    let changed = Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
    let marks = (metadata.ino(), written(metadata), changed);
    Version::new(metadata.len(), std::time::UNIX_EPOCH.checked_add(changed), marks)
}

pub struct OpenFile {
    file: File,
    written: Written,
}

impl OpenFile {
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let mut buffer = Buffer::new((range.end - range.start) as usize);
        self.file.read_exact_at(&mut buffer, range.start).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => {
                error!(Changed, "it shrank while it was being read; try again")
            }
            _ => error!(StoreFailed, "cannot be read: {error}"),
        })?;
        Ok(buffer.freeze())
    }

    /// A file replaced by renaming is still whole behind its descriptor, so that does not count.
    pub fn is_unwritten(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| written(&metadata) == self.written)
    }
}
