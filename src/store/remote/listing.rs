//! Lists a bucket, a page at a time. A key that no path can name is passed over.

use object_store::path::Path;
use serde::Deserialize;

use super::client::Client;
use super::failure::Outcome;
use super::signer::Ask;
use crate::error::{Result, ensure, error};
use crate::memory::MIB;
use crate::store::{Entry, Marked};

/// Azure's pages are the longest, with 5,000 blobs.
const LONGEST_PAGE: u64 = 32 * MIB;
/// Ten million keys on S3 and GCS.
const MOST_PAGES: usize = 10_000;

/// A page as S3 and GCS write it, or, by the other names, as Azure does.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ListingPage {
    #[serde(rename = "Contents", alias = "Blob")]
    files: Vec<ListedKey>,
    #[serde(rename = "CommonPrefixes", alias = "BlobPrefix")]
    folders: Vec<ListedKey>,
    /// Azure has the two lists one level down.
    #[serde(rename = "Blobs")]
    inner: Option<Box<ListingPage>>,
    #[serde(rename = "NextContinuationToken", alias = "NextMarker")]
    next: String,
}

#[derive(Deserialize)]
struct ListedKey {
    #[serde(rename = "Key", alias = "Prefix", alias = "Name")]
    text: String,
    #[serde(rename = "ETag")]
    etag: Option<String>,
    #[serde(rename = "Size")]
    size: Option<String>,
    #[serde(rename = "LastModified")]
    modified: Option<String>,
    /// Azure has the ETag one level down.
    #[serde(rename = "Properties")]
    properties: Option<Properties>,
}

#[derive(Deserialize)]
struct Properties {
    #[serde(rename = "Etag")]
    etag: Option<String>,
}

impl ListedKey {
    /// A digest of what the listing says of the object's version, if it has an ETag.
    fn mark(&self) -> Option<u64> {
        let etag = self.etag.as_ref().or_else(|| self.properties.as_ref()?.etag.as_ref())?;
        let marks = format!("{etag} {:?} {:?}", self.size, self.modified);
        (!etag.is_empty()).then(|| twox_hash::XxHash3_64::oneshot(marks.as_bytes()))
    }
}

/// What lies directly below `folder` and begins with `stem`, or `None` if the store does not let us list.
pub async fn entries(client: &Client, folder: &Path, stem: &str) -> Result<Option<Vec<Marked>>> {
    let mut entries = Vec::new();
    let prefix = if folder.is_root() { String::new() } else { format!("{folder}/") };
    let (start, mut token) = (format!("{prefix}{stem}"), None);
    for _ in 0..MOST_PAGES {
        let ask = Ask::Page { prefix: &start, token: token.as_deref() };
        let Some(mut page) = client.retry(|| fetch(client, &ask)).await? else { return Ok(None) };
        let next = std::mem::take(&mut page.next);
        let ListingPage { files, folders, .. } = page.inner.take().map_or(page, |inner| *inner);
        let files = files.iter().map(|key| (Some(key.text.as_str()), false, key.mark()));
        let folders = folders.iter().map(|key| (key.text.strip_suffix('/'), true, None));
        for (key, is_folder, mark) in folders.chain(files) {
            // That leaves out `a//b`, and the empty object by which some tools mark a folder.
            if let Some(name) = key.and_then(|key| key.strip_prefix(&prefix))
                && Path::parse(name).is_ok_and(|path| !path.is_root() && path.as_ref() == name)
            {
                entries.push((Entry { name: name.into(), is_folder }, mark));
            }
        }
        if next.is_empty() {
            return Ok(Some(entries));
        }
        ensure!(token.as_ref() != Some(&next), StoreFailed, "the store's listing does not advance");
        token = Some(next);
    }
    Err(error!(TooLarge, "its listing has more than {MOST_PAGES} pages"))
}

async fn fetch(client: &Client, ask: &Ask<'_>) -> Outcome<Option<ListingPage>> {
    let answer = match client.send(ask).await? {
        Ok(answer) => answer,
        Err(refusal) => {
            // Azure hides a container whose blobs alone are public behind a 404.
            let is_unlistable = refusal.lacks_permission()
                || refusal.is_absence()
                || matches!(refusal.status.as_u16(), 405 | 501);
            let is_first = matches!(ask, Ask::Page { token: None, .. });
            return if is_unlistable && is_first { Ok(None) } else { Err(refusal.into()) };
        }
    };
    let body = answer.content(LONGEST_PAGE).await?;
    let page = body.and_then(|body| quick_xml::de::from_reader(&body[..]).ok());
    Ok(Some(page.ok_or_else(|| error!(StoreFailed, "the store's listing is not valid"))?))
}
