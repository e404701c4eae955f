//! An object that has not been opened yet, and the bytes of one that a chunk is stored in.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Blob, Origin, SharedStore, Version, Versions, Want};
use crate::error::{Kind, Result, bail};

type VersionCheck = Box<dyn Fn(&Blob) -> Result<()> + Send + Sync>;

pub struct Object {
    store: SharedStore,
    key: String,
    /// The only version that may be read, and its [`Blob::identity`].
    pinned: Option<(Version, Option<u128>, Versions)>,
    /// Whether its absence is damage.
    required: bool,
    check: Option<VersionCheck>,
    _index: Option<Arc<dyn Any + Send + Sync>>,
}

impl Object {
    /// Whatever lies at `key` when it is read, if anything.
    pub fn at(store: SharedStore, key: String) -> Self {
        Self { store, key, pinned: None, required: false, check: None, _index: None }
    }

    /// The target of a reference, which must exist.
    pub fn referred_to((store, key): (SharedStore, String)) -> Self {
        Self { required: true, ..Self::at(store, key) }
    }

    /// The same object, at the version that it had as `blob`. Any other is a change.
    pub fn pinned(self, blob: &Blob, versions: Versions) -> Self {
        Self { pinned: Some((blob.version().clone(), blob.identity(), versions)), ..self }
    }

    /// The same object, which must pass `check` each time that it is opened.
    pub fn checked(self, check: impl Fn(&Blob) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { check: Some(Box::new(check)), ..self }
    }

    /// The same object, which keeps the index that led to it in use until it has been read.
    pub fn found_in(self, index: Arc<dyn Any + Send + Sync>) -> Self {
        Self { _index: Some(index), ..self }
    }

    pub fn origin(&self) -> Origin {
        self.store.origin()
    }

    /// Tells objects apart, whatever their versions.
    pub fn id(&self) -> u128 {
        super::digest((self.origin().id, self.name(), &self.key))
    }

    pub fn pinned_identity(&self) -> Option<(Option<u128>, Versions)> {
        self.pinned.as_ref().map(|(_, identity, versions)| (*identity, versions.clone()))
    }

    pub fn name(&self) -> String {
        self.store.name(&self.key)
    }

    pub async fn open(&self, want: Want) -> Result<(Option<Blob>, Versions)> {
        let opened = match &self.pinned {
            Some((version, _, versions)) => {
                let blob = self.store.open(&self.key, Want::Known(version.clone())).await;
                blob.map(|blob| (blob, versions.clone()))
            }
            None => Versions::open(&self.store, &self.key, want).await,
        };
        let is_missing = match &opened {
            Ok((blob, _)) => blob.is_none(),
            Err(error) => error.kind() == Kind::NotFound,
        };
        if is_missing && self.required {
            bail!(Damaged, "it refers to {}, which does not exist", self.name());
        }
        if let (Ok((Some(blob), _)), Some(check)) = (&opened, &self.check) {
            check(blob)?;
        }
        opened
    }
}

/// Where some stored bytes are.
pub enum Extent {
    Absent,
    Whole(Arc<Object>),
    /// Neighbouring ranges of one shared object are read together.
    Part(Arc<Object>, Range<u64>),
    /// Bytes that are made when they are needed, and what errors call them.
    Assembled(String, BoxFuture<'static, Result<Bytes>>),
}

impl Extent {
    /// `length` bytes from `offset`. A range too large to state fails when it is read.
    pub fn part(object: Arc<Object>, offset: u64, length: u64) -> Self {
        Self::Part(object, offset..offset.saturating_add(length))
    }

    pub fn inline(name: &str, bytes: Bytes) -> Self {
        Self::Assembled(name.into(), std::future::ready(Ok(bytes)).boxed())
    }

    /// Opens the bytes as an object of their own, in one round trip.
    pub async fn open(self, want: Want) -> Result<(Option<Blob>, Versions)> {
        match self {
            Self::Absent => Ok((None, Versions::default())),
            Self::Whole(object) => object.open(want).await,
            Self::Part(object, range) => {
                let (blob, versions) = object.open(within(&range, want)).await?;
                Ok((blob.map(|blob| blob.slice(range)).transpose()?, versions))
            }
            Self::Assembled(name, bytes) => {
                Ok((Some(Blob::in_memory(&name, bytes.await?, 0)), Versions::default()))
            }
        }
    }
}

/// What to ask of an object, for `want` of this range of it.
fn within(range: &Range<u64>, want: Want) -> Want {
    let len = range.end.saturating_sub(range.start);
    let at = |offset: u64| range.start + offset.min(len);
    match want {
        Want::All(most) if len <= most => Want::Range(range.clone()),
        Want::All(_) => Want::Nothing,
        Want::Range(part) => Want::Range(at(part.start)..at(part.end)),
        Want::Tail(tail) => Want::Range(at(len.saturating_sub(tail))..range.end),
        Want::Nothing | Want::Known(_) => want,
    }
}
