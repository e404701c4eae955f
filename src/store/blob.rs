//! An opened object, or a window of one. Every byte read through it comes from one version.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{local, remote};
use crate::error::{Error, Result, ensure, error};
use crate::memory::{KIB, MIB};

/// Which content an object had.
#[derive(Clone, Debug)]
pub struct Version {
    /// The size of the whole object.
    pub size: u64,
    /// A digest of all that the store says about the content.
    pub tag: u64,
    /// Whether an equal tag later proves that nothing changed.
    pub(super) conclusive: bool,
    /// What a remote store calls this version.
    pub etag: Option<Arc<str>>,
    /// When the store says that it last changed.
    pub modified: Option<SystemTime>,
    /// A digest of the content, where that was fetched whole and the store says neither.
    pub(super) content: Option<u64>,
}

impl Version {
    /// A version whose tag changes with `marks`, such as an ETag, or an inode and its times.
    pub(super) fn new(size: u64, modified: Option<SystemTime>, marks: impl Hash) -> Self {
        // Clocks tick as slowly as once in two seconds, and a second write within the same tick
        // may leave every mark as it was.
        const TICK: Duration = Duration::from_secs(2);
        let recent =
            |time: SystemTime| time.elapsed().unwrap_or_else(|early| early.duration()) < TICK;
        let mut hasher = std::hash::DefaultHasher::new();
        (size, marks).hash(&mut hasher);
        let conclusive = !modified.is_some_and(recent);
        Self { size, tag: hasher.finish(), conclusive, etag: None, modified, content: None }
    }

    /// Whether another content of the same size could be told from this one.
    pub(super) fn is_telling(&self) -> bool {
        self.etag.is_some() || self.modified.is_some() || self.content.is_some()
    }
}

#[derive(Clone)]
pub(super) enum BlobBody {
    File(Arc<local::OpenFile>),
    Remote(Arc<remote::RemoteObject>),
    /// Everything is held.
    Memory,
}

/// When neighbouring ranges are better read as one.
#[derive(Clone, Copy)]
pub struct Merging {
    /// The most unwanted bytes between two ranges.
    pub gap: u64,
    /// The longest merged range.
    pub most: u64,
}

impl Merging {
    pub fn of(remote: bool) -> Self {
        if remote {
            Self { gap: 256 * KIB, most: 4 * MIB }
        } else {
            Self { gap: 4 * KIB, most: 128 * KIB }
        }
    }
}

#[derive(Clone)]
pub struct Blob {
    name: Arc<str>,
    version: Version,
    /// The window, in the object's own offsets.
    window: Range<u64>,
    /// Bytes already in memory, and their offset in the object.
    held: (u64, Bytes),
    body: BlobBody,
}

impl Blob {
    pub(super) fn new(name: &str, version: Version, held: (u64, Bytes), body: BlobBody) -> Self {
        Self { name: name.into(), window: 0..version.size, version, held, body }
    }

    /// Bytes in memory, which differ from earlier ones under this name only if `tag` does.
    pub fn in_memory(name: &str, bytes: Bytes, tag: u64) -> Self {
        let version = Version::new(bytes.len() as u64, Some(SystemTime::UNIX_EPOCH), tag);
        Self::new(name, version, (0, bytes), BlobBody::Memory)
    }

    /// The key, relative to its source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same bytes, which errors call `name`.
    pub fn renamed(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn version(&self) -> &Version {
        &self.version
    }

    /// When its content was written, if the store says. A copy may keep this date.
    pub fn written(&self) -> Option<SystemTime> {
        match &self.body {
            BlobBody::File(file) => file.modified(),
            _ => self.version.modified.filter(|&date| date > SystemTime::UNIX_EPOCH),
        }
    }

    pub fn len(&self) -> u64 {
        self.window.end - self.window.start
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.body, BlobBody::Remote(_))
    }

    /// A digest that only these very bytes have, in any process, if their version proves that.
    pub fn identity(&self) -> Option<u128> {
        let object = match &self.body {
            BlobBody::Remote(object) => Some(object.id()),
            // The tag holds the inode and its times.
            BlobBody::File(_) => None,
            BlobBody::Memory => return None,
        };
        let Version { tag, conclusive, .. } = self.version;
        conclusive.then(|| super::digest((object, tag, &self.window)))
    }

    pub fn is_file(&self) -> bool {
        matches!(self.body, BlobBody::File(_))
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.body, BlobBody::Memory)
    }

    pub fn merging(&self) -> Merging {
        Merging::of(self.is_remote())
    }

    /// A window of this one. Bytes that do not exist are damage.
    pub fn slice(&self, range: Range<u64>) -> Result<Self> {
        Ok(Self { window: self.absolute(range)?, ..self.clone() })
    }

    fn absolute(&self, Range { start, end }: Range<u64>) -> Result<Range<u64>> {
        let (name, len) = (&self.name, self.len());
        ensure!(
            start <= end && end <= len,
            Damaged,
            "{name}: bytes {start} to {end} are needed, but it has only {len}"
        );
        Ok(self.window.start + start..self.window.start + end)
    }

    fn held(&self, range: &Range<u64>) -> Option<Bytes> {
        let (offset, bytes) = &self.held;
        if range.is_empty() {
            return Some(Bytes::new());
        }
        let (start, end) = (range.start.checked_sub(*offset)?, range.end - offset);
        (end <= bytes.len() as u64).then(|| bytes.slice(start as usize..end as usize))
    }

    /// Reads a range. Only what the page cache holds is read on the calling thread.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let absolute = self.absolute(range.clone())?;
        match (&self.body, self.held(&absolute)) {
            (BlobBody::Remote(object), None) => object.read(absolute, &self.version).await,
            (BlobBody::File(file), None) => {
                file.read(absolute).await.map_err(|error| error.at(&self.name))
            }
            _ => self.read_now(range),
        }
    }

    /// Reads a range that is held in memory or in the page cache, and fails for any other.
    pub fn read_now(&self, range: Range<u64>) -> Result<Bytes> {
        let range = self.absolute(range)?;
        let bytes = match (self.held(&range), &self.body) {
            (None, BlobBody::File(file)) => file.read_cached(range),
            (held, _) => held,
        };
        bytes.ok_or_else(|| error!(Internal, "{}: a range was used before it was read", self.name))
    }

    /// The same blob with `range` held in memory, for [`Self::read_now`].
    pub async fn holding(&self, range: Range<u64>) -> Result<Self> {
        let held = (self.window.start.saturating_add(range.start), self.read(range).await?);
        Ok(Self { held, ..self.clone() })
    }

    /// Fails if a local file was written to since it was opened. Reads that wait check themselves.
    pub fn confirm(&self) -> Result<()> {
        match &self.body {
            BlobBody::File(file) if file.was_written() => Err(changed(&self.name)),
            _ => Ok(()),
        }
    }
}

pub(super) fn changed(key: &str) -> Error {
    error!(Changed, "{key}: it changed while it was being read; try again")
}
