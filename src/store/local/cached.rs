//! Opens and reads that the kernel can answer from its caches, and that therefore never wait.
//!
//! They are made only on this machine's own disks. On NFS, Lustre or FUSE even `fstat` may block.

use std::fs::File;
use std::io;
use std::path::Path;

pub use self::system::{Mount, read_at};

#[cfg(target_os = "linux")]
mod system {
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::{FileExt, MetadataExt};
    use std::path::PathBuf;

    use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
    use rustix::io::{Errno, ReadWriteFlags, preadv2};

    use super::*;
    use crate::store::local::folder::READ;

    /// The magic numbers of ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs.
    const LOCAL: [u32; 8] = [
        0xef53,
        0x5846_5342,
        0x9123_683e,
        0x0102_1994,
        0x794c_7630,
        0x2fc1_2fc1,
        0xf2f5_2010,
        0xca45_1a4e,
    ];

    /// The top of the local file system that a source lies in, and the way from there to it.
    pub struct Mount {
        top: OwnedFd,
        below: PathBuf,
    }

    impl Mount {
        /// This may block.
        pub fn of(root: &Path) -> Option<Self> {
            let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
            let own = device(root)?;
            // A link is followed anew by each open, since it may be pointed elsewhere.
            let is_inside = |path: &&Path| device(path) == Some(own);
            let top =
                root.ancestors().take_while(is_inside).last().filter(|top| !top.is_symlink())?;
            let below = root.strip_prefix(top).ok()?.into();
            let top = rustix::fs::open(top, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
            let kind = rustix::fs::fstatfs(&top).ok()?.f_type as u32;
            LOCAL.contains(&kind).then_some(Self { top, below })
        }

        /// Opens `key` unless that would follow a link, cross a mount or wait.
        pub fn open(&self, key: &str, flags: OFlags) -> Option<io::Result<File>> {
            let only = ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV | ResolveFlags::CACHED;
            match openat2(&self.top, self.below.join(key), flags, Mode::empty(), only) {
                Ok(file) => Some(Ok(file.into())),
                Err(Errno::NOENT) => Some(Err(Errno::NOENT.into())),
                Err(_) => None,
            }
        }

        pub fn open_file(&self, key: &str) -> Option<io::Result<File>> {
            self.open(key, READ)
        }

        /// Whether the source's folder is known to exist.
        pub fn has_root(&self) -> bool {
            matches!(self.open(".", OFlags::PATH | OFlags::CLOEXEC), Some(Ok(_)))
        }

        /// Whether `file` lies in this file system.
        pub fn holds(&self, file: &std::fs::Metadata) -> bool {
            rustix::fs::fstat(&self.top).is_ok_and(|top| top.st_dev == file.dev())
        }
    }

    /// Reads as much of `buffer` as the page cache holds, and says how much that was.
    pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> usize {
        match preadv2(file, &mut [io::IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT) {
            // tmpfs and some overlays lack the flag.
            Err(Errno::OPNOTSUPP) => file.read_at(buffer, offset).unwrap_or(0),
            read => read.unwrap_or(0),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::*;

    /// Other systems cannot tell what would wait.
    pub enum Mount {}

    impl Mount {
        pub fn of(_: &Path) -> Option<Self> {
            None
        }

        pub fn open_file(&self, _: &str) -> Option<io::Result<File>> {
            match *self {}
        }

        pub fn has_root(&self) -> bool {
            match *self {}
        }

        pub fn holds(&self, _: &std::fs::Metadata) -> bool {
            match *self {}
        }
    }

    pub fn read_at(_: &File, _: &mut [u8], _: u64) -> usize {
        0
    }
}
