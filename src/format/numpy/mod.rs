//! NumPy's `.npy`, which is one array, and `.npz`, which is a zip file of them.

mod bands;
mod header;

use std::sync::Arc;

use bands::{Bands, Stream};
use bytes::Bytes;
use header::{MAGIC, NpyHeader};
use serde_json::json;

use super::contiguous::Contiguous;
use super::kit::File;
use super::zip::{Archive, ZipMember};
use super::{Chunked, Content, Description, Tree};
use crate::array::Attributes;
use crate::codec::{Codec, Step};
use crate::error::{Result, ensure, error};
use crate::memory::{KIB, MIB};
use crate::store::{Entry, Watch, join};

/// A longer deflated member is cut into chunks.
const ONE_CHUNK: u64 = 16 * MIB;
/// Nearly every header is shorter.
const USUAL_HEADER: u64 = KIB;

pub async fn open(file: File) -> Result<Option<Description>> {
    if !file.start().starts_with(MAGIC) {
        return Ok(None);
    }
    let end = NpyHeader::literal(&file.start())?.end;
    let header = NpyHeader::parse(&file.read_once(0..end).await?)?;
    let data = Contiguous::new(&file, header.len, header.data_len())?;
    Ok(Some(array("npy", data.whole(header.info.clone(), header.encoding())?)))
}

fn array(format: &'static str, chunked: Chunked) -> Description {
    let content = Content::Array { chunked: Arc::new(chunked), mask: None };
    Description { format, attributes: Attributes::new(), content }
}

pub fn archive(archive: Archive) -> Description {
    folder(archive, String::new())
}

fn folder(archive: Archive, prefix: String) -> Description {
    let content = Content::Tree(Arc::new(Arrays { archive, prefix }));
    Description { format: "npz", attributes: Attributes::new(), content }
}

/// The arrays whose names begin with `prefix`. A slash in a name makes a group.
struct Arrays {
    archive: Archive,
    prefix: String,
}

#[async_trait::async_trait]
impl Tree for Arrays {
    async fn names(&self) -> Result<Vec<String>> {
        let entries = self.archive.entries(&self.prefix).await?.into_iter();
        let name = |entry: Entry| match entry.name.strip_suffix(".npy") {
            Some(stem) if !entry.is_folder => stem.to_owned(),
            _ => entry.name,
        };
        Ok(entries.map(name).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }

    async fn child(&self, _: &Watch, name: &str) -> Result<Option<Arc<Description>>> {
        let (members, path) = (self.archive.members().await?, join(&self.prefix, name));
        let Some(&member) = members.get(&format!("{path}.npy")).or(members.get(&path)) else {
            let is_group = !self.archive.entries(&path).await?.is_empty();
            return Ok(is_group.then(|| Arc::new(folder(self.archive.clone(), path))));
        };
        let file = &self.archive.file;
        let chunked = describe(file, member).await.map_err(|e| e.at(join(file.name(), &path)))?;
        Ok(Some(Arc::new(array("npz", chunked))))
    }
}

async fn describe(file: &File, member: ZipMember) -> Result<Chunked> {
    let data = member.data(file).await?;
    let first = async |len: u64| match len.min(member.len) {
        len if member.is_stored() => file.read(data.start..data.start + len).await,
        len if member.is_deflated() => Stream::new(file, data.clone()).first(len).await,
        _ => member.read(file).await,
    };
    let mut start = first(USUAL_HEADER).await?;
    let end = NpyHeader::literal(&start)?.end;
    if end > start.len() as u64 {
        start = first(end).await?;
    }
    let header = NpyHeader::parse(&start)?;
    let (len, needed) = (member.len, header.len.saturating_add(header.data_len()));
    ensure!(len == needed, Damaged, "it has {len} bytes, where its header needs {needed}");
    let (info, mut encoding) = (header.info.clone(), header.encoding());
    let mut chunked = if member.is_read_by_ranges() {
        Contiguous::new(file, data.start + header.len, header.data_len())?.whole(info, encoding)?
    } else if member.is_deflated() && member.len > ONE_CHUNK {
        Bands::chunked(file, member, data, header)?
    } else {
        encoding.steps.push(Step::Other(Arc::new(Unpack { member, skip: header.len as usize })));
        Contiguous::new(file, data.start, member.stored)?.whole(info, encoding)?
    };
    chunked.codecs.extend(member.is_deflated().then(|| json!({"name": "deflate"})));
    Ok(chunked)
}

/// A whole member, to the elements after its header.
#[derive(Debug)]
struct Unpack {
    member: ZipMember,
    skip: usize,
}

impl Codec for Unpack {
    fn bound(&self, _: u64) -> u64 {
        self.member.stored.min(self.member.len.saturating_mul(2).saturating_add(KIB))
    }

    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let content = self.member.unpack(Bytes::copy_from_slice(input))?;
        let elements = &content[self.skip..];
        let room = out.get_mut(..elements.len()).ok_or_else(|| error!(Internal, "it has no room"));
        room?.copy_from_slice(elements);
        Ok(elements.len())
    }
}
