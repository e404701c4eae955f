//! A virtual chunk may record the version of its file. In another, its offset means nothing.

use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use icechunk_format::manifest::Checksum;

use crate::error::{Result, bail, ensure, error};
use crate::store::{Blob, Location};

/// Fails unless `blob`, just opened from `url`, is at the recorded version.
pub fn verify(recorded: &Checksum, url: &str, blob: &Blob) -> Result<()> {
    let (etag, modified) = stamp(url, blob)?;
    let since_epoch = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let unchanged = match (recorded, etag, modified) {
        (Checksum::ETag(recorded), Some(etag), _) => {
            recorded.0.trim_matches('"') == etag.trim_matches('"')
        }
        (Checksum::LastModified(latest), _, Some(modified)) => {
            since_epoch(modified).as_secs() <= latest.0.into()
        }
        _ => bail!(
            Unsupported,
            "it records its file's version in a way that the store cannot confirm"
        ),
    };
    ensure!(unchanged, Damaged, "its file has changed since the virtual chunk was recorded");
    Ok(())
}

fn stamp(url: &str, blob: &Blob) -> Result<(Option<String>, Option<SystemTime>)> {
    let Location::Path(path) = url.parse()? else {
        return Ok((blob.version().etag.as_deref().map(Into::into), blob.version().modified));
    };
    let file = path.metadata().map_err(|_| error!(Changed, "its file was removed; try again"))?;
    // Icechunk's ETag for a local file is that of `object_store`.
    let micros = i128::from(file.mtime()) * 1_000_000 + i128::from(file.mtime_nsec()) / 1000;
    Ok((Some(format!("{:x}-{micros:x}-{:x}", file.ino(), file.len())), file.modified().ok()))
}
