//! One key of a remote store. Its size and ranges count the bytes of its content, however the
//! store sends them.
//!
//! Some objects can only be had whole: those stored with a `Content-Encoding`, and those of a
//! server that ignores `Range`. A few are kept, so that reading many parts of one fetches it once.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::future::BoxFuture;
use object_store::GetRange;
use object_store::path::Path;
use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};
use reqwest::StatusCode;

use super::answer::{StoreResponse, Validators};
use super::client::Client;
use super::failure::{Outcome, Refusal};
use super::signer::Ask;
use crate::error::{Error, Result, error};
use crate::memory::MIB;
use crate::store::blob::changed;
use crate::store::{Version, Want};

/// The largest object that is fetched whole for the sake of a part.
const LARGEST_WHOLE: u64 = 64 * MIB;

/// Objects that can only be had whole, by store and path.
static WHOLES: LazyLock<Cache<(u64, Path), Fetched, BySize>> = LazyLock::new(|| {
    let mut options = OptionsBuilder::new();
    options.shards(1).estimated_items_capacity(256).weight_capacity(LARGEST_WHOLE * 5 / 4);
    let options = options.build().expect("the capacities are given");
    Cache::with_options(options, BySize, Default::default(), Default::default())
});

#[derive(Clone)]
struct BySize;

impl Weighter<(u64, Path), Fetched> for BySize {
    fn weight(&self, _: &(u64, Path), whole: &Fetched) -> u64 {
        whole.version.size + 1024
    }
}

pub struct RemoteObject {
    client: Arc<Client>,
    key: String,
    path: Path,
}

/// A version of an object, with some of its bytes and their offset.
#[derive(Clone)]
pub(super) struct Fetched {
    pub version: Version,
    pub held: (u64, Bytes),
}

impl Fetched {
    fn new(validators: Validators, size: u64, start: u64, bytes: Bytes) -> Self {
        let mut version = validators.version(size);
        if !version.is_telling() && bytes.len() as u64 == size {
            version.content = Some(twox_hash::XxHash3_64::oneshot(&bytes));
        }
        Self { version, held: (start, bytes) }
    }

    fn bare(answer: &StoreResponse, size: u64) -> Self {
        Self::new(answer.validators(), size, 0, Bytes::new())
    }

    /// What is wanted of a whole object, as a copy, which does not keep the rest in memory.
    fn part(&self, want: &Want) -> Self {
        let Range { start, end } = wanted(want, self.version.size);
        let bytes = Bytes::copy_from_slice(&self.held.1[start as usize..end as usize]);
        Self { version: self.version.clone(), held: (start, bytes) }
    }
}

/// The bytes that `want` means in an object of this size.
fn wanted(want: &Want, size: u64) -> Range<u64> {
    match *want {
        Want::All(most) if size <= most => 0..size,
        Want::Range(Range { start, end }) if start < end => start.min(size)..end.min(size),
        Want::Tail(len) => size.saturating_sub(len)..size,
        _ => 0..0,
    }
}

impl RemoteObject {
    pub(super) fn new(client: Arc<Client>, key: &str) -> Result<Self> {
        Ok(Self { path: client.path(key)?, client, key: key.into() })
    }

    pub(super) async fn open(self: &Arc<Self>, want: Want) -> Result<Option<Fetched>> {
        match want {
            Want::Known(version) => Ok(Some(Fetched { version, held: Default::default() })),
            want => self.fetch(want, None).await,
        }
    }

    /// Reads a range that is not empty and exists at version `pinned`.
    pub async fn read(self: &Arc<Self>, range: Range<u64>, pinned: &Version) -> Result<Bytes> {
        let want = Want::Range(range.clone());
        let is_pinned = |found: &Fetched| found.version.tag == pinned.tag;
        let found = match WHOLES.get(&self.id()).filter(is_pinned) {
            Some(whole) => Some(whole.part(&want)),
            // A weak ETag never matches, so the answer's version is compared as well.
            None => {
                self.fetch(want, pinned.etag.clone().filter(|it| !it.starts_with("W/"))).await?
            }
        };
        let (start, bytes) = found.filter(is_pinned).ok_or_else(|| changed(&self.key))?.held;
        match (start..start + bytes.len() as u64) == range {
            true => Ok(bytes),
            false => Err(another_range().at(&self.key)),
        }
    }

    pub fn id(&self) -> (u64, Path) {
        (self.client.id, self.path.clone())
    }

    /// `None` if there is no such object, or none with the ETag `etag`.
    fn fetch(
        self: &Arc<Self>,
        want: Want,
        etag: Option<Arc<str>>,
    ) -> BoxFuture<'_, Result<Option<Fetched>>> {
        let object = self.clone();
        let work = async move { object.client.retry(|| object.get(&want, etag.as_deref())).await };
        // Behind a box, the request's code is compiled once and not with each of its callers.
        Box::pin(async {
            self.client.spawn(Box::pin(work)).await.map_err(|error| error.at(&self.key))
        })
    }

    async fn send(
        &self,
        head: bool,
        range: Option<GetRange>,
        if_match: Option<&str>,
    ) -> Outcome<Result<StoreResponse<'_>, Refusal>> {
        let is_ranged = range.is_some();
        let ask = Ask::Object { path: &self.path, head, range, if_match };
        Ok(self.client.send(&ask).await?.and_then(|answer| {
            let status = match answer.status().as_u16() {
                // Azure can answer for a folder.
                _ if answer.text("x-ms-resource-type") == Some("directory") => {
                    StatusCode::NOT_FOUND
                }
                200 | 203 => return Ok(answer),
                206 if is_ranged => return Ok(answer),
                // Such as a 202 with a page that asks to wait.
                _ => answer.status(),
            };
            Err(Refusal::new(status, &Default::default(), &[]))
        }))
    }

    /// What a refused GET means.
    fn absent(&self, refusal: Refusal) -> Outcome<Option<Fetched>> {
        let is_hidden = self.client.options.forbidden_is_absent
            && refusal.status == StatusCode::FORBIDDEN
            && refusal.lacks_permission();
        if refusal.is_absence() || is_hidden { Ok(None) } else { Err(refusal.into()) }
    }

    async fn get(&self, want: &Want, etag: Option<&str>) -> Outcome<Option<Fetched>> {
        let range = match *want {
            Want::All(most) => return self.get_all(most).await,
            Want::Range(ref range) if !range.is_empty() => GetRange::Bounded(range.clone()),
            Want::Tail(len @ 1..) if !self.client.ignores_suffixes.load(Relaxed) => {
                GetRange::Suffix(len)
            }
            _ => return self.describe(want).await,
        };
        let mut answer = match self.send(false, Some(range), etag).await? {
            Ok(answer) => answer,
            Err(refusal) => match refusal.status.as_u16() {
                412 if etag.is_some() => return Ok(None),
                // The object is too short, or is encoded and only seems so.
                416 => return self.describe(want).await,
                _ => return self.absent(refusal),
            },
        };
        let is_plain = !answer.is_encoded()?;
        if is_plain && answer.status() == StatusCode::PARTIAL_CONTENT {
            let (range, size) = answer.part()?;
            if range != wanted(want, size) {
                return Err(another_range().into());
            }
            let bytes = answer.exactly(range.end - range.start).await?;
            return Ok(Some(Fetched::new(answer.validators(), size, range.start, bytes)));
        }
        match (want, answer.length().filter(|_| is_plain)) {
            // A range that covers everything may be answered with everything.
            (_, Some(size)) if wanted(want, size) == (0..size) => {
                let bytes = answer.exactly(size).await?;
                Ok(Some(Fetched::new(answer.validators(), size, 0, bytes)))
            }
            // With the size known, the tail is a range from the start.
            (Want::Tail(_), Some(size)) => {
                self.client.ignores_suffixes.store(true, Relaxed);
                Ok(Some(Fetched::bare(&answer, size)))
            }
            _ => self.cut_from_whole(answer, want).await,
        }
    }

    async fn get_all(&self, most: u64) -> Outcome<Option<Fetched>> {
        let answer = match self.send(false, None, None).await? {
            Ok(answer) => answer,
            Err(refusal) => return self.absent(refusal),
        };
        if let Some(size) = answer.length().filter(|&size| size > most)
            && !answer.is_encoded()?
        {
            return Ok(Some(Fetched::bare(&answer, size)));
        }
        match download(answer, most).await? {
            Some(whole) => Ok(Some(whole)),
            None => self.describe(&Want::All(most)).await,
        }
    }

    /// Finds the version with no more of the content than the store forces on us.
    async fn describe(&self, want: &Want) -> Outcome<Option<Fetched>> {
        if !self.client.refuses_head.load(Relaxed) {
            match self.send(true, None, None).await? {
                Ok(answer) if answer.is_encoded()? => {
                    return self.cut_from_whole(answer, want).await;
                }
                Ok(answer) => match answer.length() {
                    Some(size) => return Ok(Some(Fetched::bare(&answer, size))),
                    None => drop(answer),
                },
                Err(refusal) if refusal.is_absence() => return Ok(None),
                Err(refusal) if refusal.is_passing() => return Err(refusal.into()),
                // A URL may be signed for GET alone, so this says nothing about the object.
                Err(_) => {}
            }
        }
        let mut answer = match self.send(false, Some(GetRange::Bounded(0..1)), None).await? {
            Ok(answer) => answer,
            // An empty object has no first byte.
            Err(refusal) if refusal.status == StatusCode::RANGE_NOT_SATISFIABLE => {
                return self.get_whole(want).await;
            }
            Err(refusal) => return self.absent(refusal),
        };
        self.client.refuses_head.store(true, Relaxed);
        let size = match answer.length() {
            _ if answer.is_encoded()? => return self.cut_from_whole(answer, want).await,
            _ if answer.status() == StatusCode::PARTIAL_CONTENT => {
                // Reading the byte keeps the connection.
                answer.exactly(1).await?;
                answer.part()?.1
            }
            Some(size) => size,
            None => return self.cut_from_whole(answer, want).await,
        };
        Ok(Some(Fetched::bare(&answer, size)))
    }

    /// Gives `want` of an object that, as `answer` shows, can only be had whole.
    async fn cut_from_whole(
        &self,
        answer: StoreResponse<'_>,
        want: &Want,
    ) -> Outcome<Option<Fetched>> {
        let validators = answer.validators();
        // Its connection is not held while this waits for a turn.
        drop(answer);
        let kept = || {
            let is_current = |Fetched { version, .. }: &Fetched| {
                validators.clone().version(version.size).tag == version.tag
            };
            WHOLES.get(&self.id()).filter(is_current).map(|whole| whole.part(want))
        };
        if let Some(found) = kept() {
            return Ok(Some(found));
        }
        let _turn = self.client.whole_downloads.acquire().await;
        match kept() {
            Some(found) => Ok(Some(found)),
            None => self.get_whole(want).await,
        }
    }

    async fn get_whole(&self, want: &Want) -> Outcome<Option<Fetched>> {
        let answer = match self.send(false, None, None).await? {
            Ok(answer) => answer,
            Err(refusal) => return self.absent(refusal),
        };
        let limit = LARGEST_WHOLE / MIB;
        let too_large = match answer.is_encoded()? {
            true => error!(
                TooLarge,
                "it is stored with a Content-Encoding and expands to more than {limit} MiB; \
                store it without one"
            ),
            false => error!(
                StoreFailed,
                "the store ignores Range requests, which an object of more than {limit} MiB needs"
            ),
        };
        let whole = download(answer, LARGEST_WHOLE).await?.ok_or(too_large)?;
        // Otherwise another content could come with the same tag.
        if whole.version.conclusive {
            WHOLES.insert(self.id(), whole.clone());
        }
        Ok(Some(whole.part(want)))
    }
}

/// The object that `answer` holds, unless it is longer than `most`.
async fn download(answer: StoreResponse<'_>, most: u64) -> Outcome<Option<Fetched>> {
    let validators = answer.validators();
    let content = answer.content(most).await?;
    Ok(content.map(|bytes| Fetched::new(validators, bytes.len() as u64, 0, bytes)))
}

fn another_range() -> Error {
    error!(StoreFailed, "the store sent another range than was asked for")
}
