//! Finds the files of a folder, following only the links that are allowed. Any call may block.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::error::{Error, Result, bail, ensure, error};
use crate::store::{Entry, descriptors_exhausted};

/// Opening a named pipe must not wait for a writer.
pub const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

pub struct Folder {
    pub root: PathBuf,
    /// Where else symbolic links may lead.
    pub allowed: Vec<PathBuf>,
}

impl Folder {
    fn path(&self, key: &str) -> Result<PathBuf> {
        check_key(key).map(|()| self.root.join(key))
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

    pub fn open_file(&self, key: &str) -> Result<Option<File>> {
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

    pub fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let Some(path) = self.resolve(folder, &self.path(folder)?)?.filter(|path| path.is_dir())
        else {
            return Ok(Vec::new());
        };
        let mut entries = Vec::new();
        for entry in fs::read_dir(path).map_err(|error| failure(folder, &error))? {
            let entry = entry.map_err(|error| failure(folder, &error))?;
            let kind = entry.file_type().map_err(|error| failure(folder, &error))?;
            let is_folder = kind.is_dir() || kind.is_symlink() && !entry.path().is_file();
            // A name that is not UTF-8 has no URL.
            entries.extend(entry.file_name().into_string().map(|name| Entry { name, is_folder }));
        }
        Ok(entries)
    }
}

pub fn check_key(key: &str) -> Result<()> {
    let plain = Path::new(key).components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(plain, Forbidden, "{key}: it leads outside its source");
    Ok(())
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

pub fn failure(key: &str, error: &io::Error) -> Error {
    descriptors_exhausted(error)
        .unwrap_or_else(|| error!(StoreFailed, "{key}: cannot be read: {error}"))
}
