//! A store's answer. No body is read, or expanded, past the bound that its reader gives.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use bytes::Bytes;
use headers::{ContentLength, ContentRange, HeaderMapExt, LastModified};
use reqwest::header::{AsHeaderName, CONTENT_ENCODING, ETAG};
use reqwest::{Response, StatusCode};
use tokio::time::timeout;
use url::Url;

use super::failure::{Failure, Outcome, Refusal};
use super::pool::Lease;
use crate::error::{Result, bail, error, excerpt};
use crate::memory::{Buffer, KIB};
use crate::store::{StoreOptions, Version};

const LONGEST_REFUSAL: u64 = 64 * KIB;

pub struct StoreResponse<'a> {
    response: Response,
    options: &'a StoreOptions,
    _lease: Lease,
}

/// What a store says about an object's content, apart from its size.
#[derive(Clone, PartialEq, Eq)]
pub struct Validators {
    etag: Option<std::sync::Arc<str>>,
    modified: Option<SystemTime>,
}

impl Validators {
    pub fn version(self, size: u64) -> Version {
        let Self { etag, modified } = self;
        let time_mark = etag.is_none().then_some(modified);
        let mut version = Version::new(size, modified, (&etag, time_mark));
        version.etag = etag;
        version.conclusive &= version.is_telling();
        version
    }
}

#[derive(Clone, Copy)]
enum ContentEncoding {
    Gzip,
    Deflate,
    Zstd,
}

impl<'a> StoreResponse<'a> {
    pub fn new(response: Response, lease: Lease, options: &'a StoreOptions) -> Self {
        Self { response, options, _lease: lease }
    }

    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn url(&self) -> &Url {
        self.response.url()
    }

    pub fn text(&self, name: impl AsHeaderName) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    pub fn validators(&self) -> Validators {
        let modified = self.response.headers().typed_get::<LastModified>().map(SystemTime::from);
        Validators {
            etag: self.text(ETAG).map(Into::into),
            // Servers of files without times say 1970.
            modified: modified.filter(|&time| time != SystemTime::UNIX_EPOCH),
        }
    }

    /// The length of the body as it is sent.
    pub fn length(&self) -> Option<u64> {
        self.response.headers().typed_get().map(|ContentLength(length)| length)
    }

    /// The bytes that a 206 holds, and the size of their object.
    pub fn part(&self) -> Result<(Range<u64>, u64)> {
        let said = self.response.headers().typed_get::<ContentRange>();
        match said.and_then(|said| said.bytes_range().zip(said.bytes_len())) {
            Some(((first, last), size)) if first <= last && last < size => {
                Ok((first..last + 1, size))
            }
            _ => bail!(StoreFailed, "the store sends no valid Content-Range"),
        }
    }

    fn coding(&self) -> Result<Option<ContentEncoding>> {
        let lists = self.response.headers().get_all(CONTENT_ENCODING).iter();
        let mut names = lists
            .flat_map(|list| list.as_bytes().split(|&byte| byte == b','))
            .map(|name| String::from_utf8_lossy(name.trim_ascii()).to_ascii_lowercase())
            // S3 keeps the name of the upload's framing, which it has removed.
            .filter(|name| !matches!(name.as_str(), "" | "identity" | "aws-chunked"));
        let Some(name) = names.next() else { return Ok(None) };
        match (name.as_str(), names.next()) {
            ("gzip" | "x-gzip", None) => Ok(Some(ContentEncoding::Gzip)),
            ("deflate", None) => Ok(Some(ContentEncoding::Deflate)),
            ("zstd", None) => Ok(Some(ContentEncoding::Zstd)),
            (_, Some(_)) => bail!(Unsupported, "more than one Content-Encoding is not supported"),
            (name, None) => bail!(
                Unsupported,
                "the store sends it with Content-Encoding {}, which is not supported",
                excerpt(name)
            ),
        }
    }

    /// Whether lengths and ranges count other bytes than the content's. GCS expands such an object
    /// on its way out.
    pub fn is_encoded(&self) -> Result<bool> {
        Ok(self.coding()?.is_some() || self.text("x-goog-stored-content-encoding") == Some("gzip"))
    }

    pub async fn refusal(mut self) -> Outcome<Refusal> {
        let body = self.up_to(LONGEST_REFUSAL).await?.unwrap_or_default();
        Ok(Refusal::new(self.status(), self.response.headers(), &body))
    }

    /// A large object takes as long as it takes, so long as its bytes keep coming.
    async fn next(&mut self) -> Outcome<Option<Bytes>> {
        let part = timeout(self.options.timeout, self.response.chunk()).await??;
        if let Some(part) = part.as_ref().filter(|_| self.status().is_success()) {
            self.options.traffic.bytes.fetch_add(part.len() as u64, Relaxed);
        }
        Ok(part)
    }

    /// A body that must be `len` long.
    pub async fn exactly(&mut self, len: u64) -> Outcome<Bytes> {
        let wrong = |amount| error!(StoreFailed, "the store sent {amount} than it announced");
        let (mut buffer, mut filled) = (Buffer::new(len as usize), 0);
        while let Some(part) = self.next().await? {
            let space = buffer.get_mut(filled..filled + part.len()).ok_or_else(|| wrong("more"))?;
            space.copy_from_slice(&part);
            filled += part.len();
        }
        match filled == buffer.len() {
            true => Ok(buffer.freeze()),
            false => Err(Failure::Passing(wrong("less"), None)),
        }
    }

    /// The body as it is sent, unless that is longer than `most`.
    async fn up_to(&mut self, most: u64) -> Outcome<Option<Bytes>> {
        match self.response.content_length() {
            Some(len) if len > most => return Ok(None),
            Some(len) => return self.exactly(len).await.map(Some),
            None => {}
        }
        let mut body = Vec::new();
        while let Some(part) = self.next().await? {
            if (body.len() + part.len()) as u64 > most {
                return Ok(None);
            }
            body.extend_from_slice(&part);
        }
        Ok(Some(body.into()))
    }

    /// The body without its content coding, unless that is longer than `most`.
    pub async fn content(mut self, most: u64) -> Outcome<Option<Bytes>> {
        let Some(coding) = self.coding()? else {
            // A body that ends with its connection looks the same when it is cut short.
            if self.length().is_none() && self.text("transfer-encoding").is_none() {
                return Err(error!(StoreFailed, "the store sends no valid Content-Length").into());
            }
            return self.up_to(most).await;
        };
        // Bytes that do not compress grow a little.
        let sent = self.up_to(most.saturating_add(most / 8).saturating_add(4 * KIB)).await?;
        drop(self);
        let Some(sent) = sent else { return Ok(None) };
        let content = tokio::task::spawn_blocking(move || coding.decode(&sent, most)).await;
        let invalid = |_| error!(Damaged, "it is not in the Content-Encoding that the store names");
        let content = content.map_err(crate::error::Error::from)?.map_err(invalid)?;
        Ok((content.len() as u64 <= most).then(|| content.into()))
    }
}

impl ContentEncoding {
    /// Stops one byte after `most`.
    fn decode(self, sent: &[u8], most: u64) -> io::Result<Box<[u8]>> {
        let decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(sent)),
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(sent)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(sent)?),
        };
        let mut content = Vec::new();
        decoder.take(most.saturating_add(1)).read_to_end(&mut content)?;
        Ok(content.into())
    }
}
