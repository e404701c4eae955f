//! Object headers: the messages that describe a group, a dataset or a named type.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;

use super::file::{Hdf5, Kept, all, in_several_files};
use super::fractal::FractalHeap;
use crate::error::{Result, bail, ensure};

/// The types of messages.
pub mod kind {
    pub const NIL: usize = 0;
    pub const DATASPACE: usize = 1;
    pub const LINK_INFO: usize = 2;
    pub const DATATYPE: usize = 3;
    pub const OLD_FILL: usize = 4;
    pub const FILL: usize = 5;
    pub const LINK: usize = 6;
    pub const EXTERNAL_FILES: usize = 7;
    pub const LAYOUT: usize = 8;
    pub const FILTERS: usize = 11;
    pub const ATTRIBUTE: usize = 12;
    pub const SHARED_TABLE: usize = 15;
    pub const CONTINUATION: usize = 16;
    pub const SYMBOL_TABLE: usize = 17;
    pub const DRIVER: usize = 20;
    pub const ATTRIBUTE_INFO: usize = 21;
    pub const CACHE_IMAGE: usize = 24;
}

/// The flag of a message that only says where the real one is.
pub const SHARED: u8 = 0x02;
const MUST_UNDERSTAND: u8 = 0x80;

#[derive(Clone)]
pub struct Message {
    pub kind: usize,
    pub flags: u8,
    /// An attribute's place in the order of creation, where that is tracked.
    pub order: u32,
    pub data: Bytes,
}

pub struct ObjectHeader(Vec<Message>);

/// How the messages of a header are framed.
#[derive(Clone, Copy, PartialEq)]
enum MessageFraming {
    Version1,
    Version2 { ordered: bool },
}

impl ObjectHeader {
    pub async fn read(h5: &Hdf5, address: u64) -> Result<Arc<Self>> {
        h5.cached(Kept::Header, address, 0, Self::load(h5, address)).await
    }

    async fn load(h5: &Hdf5, address: u64) -> Result<(Self, u64)> {
        let (framing, first) = first_block(h5, address).await?;
        let (mut messages, mut seen) = (Vec::new(), HashSet::from([address]));
        let (mut bytes, mut blocks) = (first.len() as u64, vec![first]);
        while !blocks.is_empty() {
            let mut next = Vec::new();
            for block in blocks {
                for message in split(h5, &block, framing)? {
                    bytes += size_of::<Message>() as u64;
                    if message.kind != kind::CONTINUATION {
                        messages.push(message);
                        continue;
                    }
                    let mut cursor = h5.cursor(&message.data);
                    let (at, len) = (cursor.address()?, cursor.length()?);
                    ensure!(seen.insert(at), Damaged, "the header at {address} runs in a circle");
                    h5.range(at, len)?;
                    bytes = bytes.saturating_add(len);
                    next.push((at, len));
                }
            }
            h5.admit("an object's header", bytes)?;
            blocks = all(next.into_iter().map(|(at, len)| async move {
                match framing {
                    MessageFraming::Version1 => {
                        Ok(Bytes::copy_from_slice(&h5.read(at, len).await?))
                    }
                    MessageFraming::Version2 { .. } => {
                        h5.verified(at, "OCHK", len.saturating_sub(8)).await
                    }
                }
            }))
            .await?;
        }
        Ok((Self(messages), bytes))
    }

    /// Only the messages of the first block. Each further block can cost a round trip.
    pub async fn start(h5: &Hdf5, address: u64) -> Result<Self> {
        let (framing, first) = first_block(h5, address).await?;
        split(h5, &first, framing).map(Self)
    }

    pub fn all(&self, kind: usize) -> impl Iterator<Item = &Message> {
        self.0.iter().filter(move |message| message.kind == kind)
    }

    pub fn first(&self, kind: usize) -> Option<&Message> {
        self.all(kind).next()
    }

    pub fn is_group(&self) -> bool {
        self.first(kind::SYMBOL_TABLE).or(self.first(kind::LINK_INFO)).is_some()
    }

    pub fn is_dataset(&self) -> bool {
        self.first(kind::DATASPACE).or(self.first(kind::LAYOUT)).is_some()
    }

    /// The content of the message of this type, wherever it is kept.
    pub async fn get(&self, h5: &Hdf5, kind: usize) -> Result<Option<Bytes>> {
        match self.first(kind) {
            Some(message) => message.clone().content(h5).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn required(&self, h5: &Hdf5, kind: usize) -> Result<Bytes> {
        match self.get(h5, kind).await? {
            Some(content) => Ok(content),
            None => bail!(Damaged, "its header lacks the message of type {kind}"),
        }
    }
}

async fn first_block(h5: &Hdf5, address: u64) -> Result<(MessageFraming, Bytes)> {
    let start = h5.peek(address, 34).await?;
    let mut cursor = h5.cursor(&start);
    if !start.starts_with(b"OHDR") {
        cursor.version("an object's header", 1..=1)?;
        let len = cursor.skip(7)?.u32()?;
        let block = h5.read(address + 16, len.into()).await?;
        return Ok((MessageFraming::Version1, Bytes::copy_from_slice(&block)));
    }
    cursor.skip(4)?.version("an object's header", 2..=2)?;
    let flags = cursor.u8()?;
    cursor.skip_if(flags & 0x20 != 0, 16)?.skip_if(flags & 0x10 != 0, 4)?;
    let len = cursor.uint(1 << (flags & 3))?;
    let prefix = start.len() - cursor.rest().len() - 4;
    let block = h5.verified(address, "OHDR", len.saturating_add(prefix as u64)).await?;
    Ok((MessageFraming::Version2 { ordered: flags & 4 != 0 }, block.slice(prefix..)))
}

fn split(h5: &Hdf5, block: &Bytes, framing: MessageFraming) -> Result<Vec<Message>> {
    let (kind_width, order_width, reserved) = match framing {
        MessageFraming::Version1 => (2, 0, 3),
        MessageFraming::Version2 { ordered } => (1, 2 * usize::from(ordered), 0),
    };
    let (mut cursor, mut messages) = (h5.cursor(block), Vec::new());
    // A block may end in a gap that is too short for a message.
    while cursor.rest().len() >= kind_width + 3 + order_width + reserved {
        let (kind, len, flags) = (cursor.uint(kind_width)? as usize, cursor.u16()?, cursor.u8()?);
        let order = cursor.uint(order_width)? as u32;
        let data = block.slice_ref(cursor.skip(reserved)?.take(len)?);
        ensure!(
            kind <= kind::CACHE_IMAGE || flags & MUST_UNDERSTAND == 0,
            Unsupported,
            "header messages of type {kind} are not supported"
        );
        if kind != kind::NIL {
            messages.push(Message { kind, flags, order, data });
        }
    }
    Ok(messages)
}

impl Message {
    /// What the message says. A shared one is in another object's header, or in a heap.
    pub async fn content(self, h5: &Hdf5) -> Result<Bytes> {
        let mut message = self;
        for _ in 0..4 {
            if message.flags & SHARED == 0 {
                return Ok(message.data);
            }
            let mut cursor = h5.cursor(&message.data);
            let (version, place) = (cursor.version("a shared message", 1..=3)?, cursor.u8()?);
            if version > 1 && place == 1 {
                return in_shared_heap(h5, message.kind, cursor.take(8)?).boxed().await;
            }
            let address = cursor.skip_if(version == 1, 6 + h5.widths.length)?.address()?;
            match ObjectHeader::read(h5, address).await?.first(message.kind) {
                Some(found) => message = found.clone(),
                None => break,
            }
        }
        bail!(Damaged, "a shared message is not where it should be")
    }
}

/// The message of type `kind` that has this ID in the heap where the file shares that type.
pub async fn in_shared_heap(h5: &Hdf5, kind: usize, id: &[u8]) -> Result<Bytes> {
    let kind = if kind == kind::OLD_FILL { kind::FILL } else { kind };
    if let Some(address) = h5.extension
        && let Some(message) = ObjectHeader::read(h5, address).await?.first(kind::SHARED_TABLE)
    {
        let mut cursor = h5.cursor(&message.data);
        let (address, count) = (cursor.skip(1)?.address()?, usize::from(cursor.u8()?));
        let len = 14 + 2 * h5.widths.address;
        let table = h5.verified(address, "SMTB", (count * len) as u64).await?;
        for index in table.chunks_exact(len) {
            let mut cursor = h5.cursor(index);
            if cursor.skip(2)?.u16()? >> kind & 1 != 0 {
                let heap = cursor.skip(10 + h5.widths.address)?.address()?;
                return FractalHeap::open(h5, heap).await?.get(id).await;
            }
        }
    }
    bail!(Damaged, "a message is shared, but the file has no heap for it")
}

/// Refuses a file whose metadata is not where its addresses say.
pub async fn check_extension(h5: &Hdf5) -> Result<()> {
    let Some(address) = h5.extension else { return Ok(()) };
    let header = ObjectHeader::read(h5, address).await?;
    ensure!(
        header.first(kind::CACHE_IMAGE).is_none(),
        Unsupported,
        "a metadata cache image is not supported (`h5clear -m` removes it)"
    );
    header.first(kind::DRIVER).map_or(Ok(()), |_| Err(in_several_files()))
}
