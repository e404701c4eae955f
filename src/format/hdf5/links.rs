//! The links of a group, from a symbol table, from its header or from a fractal heap.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use hdf5_reader::checksum::jenkins_lookup3;

use super::btree::{Node1, Tree2};
use super::cursor::{text, uint};
use super::file::{Hdf5, Kept, all};
use super::fractal::FractalHeap;
use super::header::{ObjectHeader, kind};
use super::heaps::LocalHeap;
use crate::error::{Result, bail, ensure};

#[derive(Clone)]
pub enum Link {
    Hard(u64),
    Soft(String),
    External {
        file: String,
        path: String,
    },
    /// A class of link that its writer defined.
    Custom(u8),
}

#[derive(Default)]
pub struct GroupLinks {
    pub by_name: HashMap<String, Link>,
    /// The first name of each object that has a hard link here.
    pub by_address: HashMap<u64, String>,
    bytes: u64,
}

/// Every link of the group at `address`.
pub async fn list(h5: &Hdf5, address: u64, header: &ObjectHeader) -> Result<Arc<GroupLinks>> {
    let load = async {
        let links = search(h5, header, None).await?;
        let bytes = links.bytes;
        Ok((links, bytes))
    };
    h5.cached(Kept::Links, address, 0, load).await
}

/// The link with this name. Only one path of the group's index is read.
pub async fn find(
    h5: &Hdf5,
    address: u64,
    header: &ObjectHeader,
    name: &str,
) -> Result<Option<Link>> {
    // A stored name that is not UTF-8 is not the name that is shown.
    if name.contains(char::REPLACEMENT_CHARACTER) {
        return Ok(list(h5, address, header).await?.by_name.get(name).cloned());
    }
    Ok(search(h5, header, Some(name.as_bytes())).boxed().await?.by_name.remove(name))
}

impl GroupLinks {
    fn add(&mut self, h5: &Hdf5, name: &[u8], link: Link) -> Result<()> {
        let target = match &link {
            Link::Soft(path) => path.len(),
            Link::External { file, path } => file.len() + path.len(),
            Link::Hard(address) => {
                let first = self.by_address.entry(*address).or_insert_with(|| text(name));
                *first = text(name).min(std::mem::take(first));
                size_of::<(u64, String)>() + name.len()
            }
            Link::Custom(_) => 0,
        };
        self.bytes += (size_of::<(String, Link)>() + name.len() + target) as u64;
        h5.admit("the list of a group's members", self.bytes)?;
        self.by_name.insert(text(name), link);
        Ok(())
    }

    fn add_message(&mut self, h5: &Hdf5, message: &[u8]) -> Result<()> {
        let mut cursor = h5.cursor(message);
        cursor.version("a link", 1..=1)?;
        let flags = cursor.u8()?;
        let class = if flags & 8 != 0 { cursor.u8()? } else { 0 };
        cursor.skip_if(flags & 4 != 0, 8)?.skip_if(flags & 0x10 != 0, 1)?;
        let len = cursor.uint(1 << (flags & 3))?;
        let name = cursor.take(len as usize)?;
        if class == 0 {
            return self.add(h5, name, Link::Hard(cursor.address()?));
        }
        let len = cursor.u16()?;
        let mut target = h5.cursor(cursor.take(len)?);
        let link = match class {
            1 => Link::Soft(text(target.rest())),
            64 => Link::External { file: target.skip(1)?.text(1)?, path: text(target.rest()) },
            class => Link::Custom(class),
        };
        self.add(h5, name, link)
    }
}

/// All links, or some among which is the one named `wanted`.
async fn search(h5: &Hdf5, header: &ObjectHeader, wanted: Option<&[u8]>) -> Result<GroupLinks> {
    let Some(info) = header.first(kind::LINK_INFO) else {
        return in_symbol_table(h5, &header.required(h5, kind::SYMBOL_TABLE).await?, wanted).await;
    };
    let (mut found, mut cursor) = (GroupLinks::default(), h5.cursor(&info.data));
    let flags = cursor.skip(1)?.u8()?;
    let Some(heap) = cursor.skip_if(flags & 1 != 0, 8)?.optional_address()? else {
        for message in header.all(kind::LINK) {
            found.add_message(h5, &message.data)?;
        }
        return Ok(found);
    };
    // A record is the hash of a name, and the link's ID in the heap.
    let hash = wanted.map(|name| u64::from(jenkins_lookup3(name)));
    let records = async {
        let index = Tree2::open(h5, cursor.address()?).await?;
        ensure!(index.record > 4, Damaged, "a group's index is not valid");
        let compare =
            |record: &[u8]| hash.map_or(Ordering::Equal, |hash| uint(&record[..4]).cmp(&hash));
        index.find(h5, compare).await
    };
    let (heap, records) = futures::try_join!(FractalHeap::open(h5, heap), records)?;
    for some in records.chunks(256) {
        for message in all(some.iter().map(|record| heap.get(&record[4..]))).await? {
            found.add_message(h5, &message)?;
        }
    }
    Ok(found)
}

async fn in_symbol_table(h5: &Hdf5, message: &[u8], wanted: Option<&[u8]>) -> Result<GroupLinks> {
    let mut cursor = h5.cursor(message);
    let (root, heap) = (cursor.address()?, LocalHeap::read(h5, cursor.address()?).await?);
    let (mut level, mut parent, mut seen) = (vec![root], None, HashSet::new());
    while parent != Some(0) {
        let (above, mut children) = (parent, Vec::new());
        for some in level.chunks(256) {
            for node in all(some.iter().map(|&at| Node1::read(h5, at, 0, h5.widths.length))).await?
            {
                node.check_below(above)?;
                parent = Some(node.level);
                for n in 0..node.len {
                    // The key after a child is the last name in it.
                    let key = |n| heap.name(uint(node.key(n)));
                    if wanted.map_or(Result::Ok(true), |name| -> Result<_> {
                        Ok(key(n)? < name && name <= key(n + 1)?)
                    })? {
                        children.push(node.child(h5, n)?);
                    }
                }
            }
            h5.admit("a group's index", 64 * (seen.len() + children.len()) as u64)?;
        }
        let distinct = children.iter().all(|&child| seen.insert(child));
        ensure!(distinct, Damaged, "a B-tree holds a node twice");
        if children.is_empty() {
            return Ok(GroupLinks::default());
        }
        level = children;
    }
    let (mut found, entry) = (GroupLinks::default(), h5.widths.length + h5.widths.address + 24);
    let entries = |address: u64| async move {
        let count = uint(&h5.signed(address, "SNOD", 4).await?[2..]);
        h5.read(address + 8, count * entry as u64).await
    };
    for some in level.chunks(256) {
        for node in all(some.iter().map(|&address| entries(address))).await? {
            for entry in node.chunks_exact(entry) {
                let mut cursor = h5.cursor(entry);
                let (name, address) = (heap.name(cursor.length()?)?, cursor.optional_address()?);
                let link = match (cursor.u32()?, address) {
                    (2, _) => Link::Soft(text(heap.name(cursor.skip(4)?.uint(4)?)?)),
                    (_, Some(address)) => Link::Hard(address),
                    (_, None) => bail!(Damaged, "a member of a group has no address"),
                };
                found.add(h5, name, link)?;
            }
        }
    }
    Ok(found)
}
