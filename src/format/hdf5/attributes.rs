//! An object's attributes as JSON.
//!
//! One of a type that is not read, or that is too large, is left out. A damaged one is an error,
//! since it might be the one that says what the values mean.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use base64::Engine;
use bytes::Bytes;
use futures::FutureExt;
use serde_json::Value;

use super::btree::Tree2;
use super::cursor::{text, uint};
use super::datatype::{Class, Datatype};
use super::element::Element;
use super::file::{Hdf5, all};
use super::fractal::FractalHeap;
use super::header::{Message, ObjectHeader, SHARED, in_shared_heap, kind};
use super::heaps::{Collections, HeapId};
use super::messages::Dataspace;
use super::netcdf;
use crate::array::{Attributes as Members, DataType, Number, numbers, with_number};
use crate::error::{Kind, Result, bail, ensure, excerpt};
use crate::format::json;
use crate::grid::volume;

#[derive(Default)]
pub struct ObjectAttributes {
    pub values: Members,
    /// Those that refer to objects, with each reference as an address. They are not shown.
    pub references: Members,
}

impl ObjectAttributes {
    pub async fn read(h5: &Hdf5, header: &ObjectHeader) -> Result<Self> {
        let stored = stored(h5, header).boxed().await?;
        let mut decoder = AttributeDecoder {
            h5,
            heaps: Collections::default(),
            missing: BTreeSet::new(),
            bytes: 0,
        };
        // Each pass names the collections that the next needs. Only nested sequences need a third.
        loop {
            let mut attributes = Self::default();
            decoder.bytes = 0;
            let mut wasted = 0;
            for attribute in &stored {
                let before = decoder.bytes;
                let value = decoder
                    .attribute(attribute)
                    .map_err(|error| error.at(excerpt(&attribute.name)));
                let Some(value) = if_read(value)? else {
                    // Many attributes may point to the same large values.
                    wasted += decoder.bytes.min(h5.file.limit()).saturating_sub(before);
                    h5.admit("the list of its attributes", wasted / 16)?;
                    decoder.bytes = before;
                    continue;
                };
                let Self { values, references } = &mut attributes;
                let members =
                    if attribute.datatype.holds_references() { references } else { values };
                members.insert(attribute.name.clone(), value);
            }
            if decoder.missing.is_empty() {
                return Ok(attributes);
            }
            decoder.heaps.load(h5, std::mem::take(&mut decoder.missing)).await?;
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }

    pub fn shown(self, is_netcdf: bool) -> Members {
        if is_netcdf { netcdf::attributes(self.values) } else { self.values }
    }
}

/// The names of an object's attributes, whose values are not decoded.
pub async fn names(h5: &Hdf5, header: &ObjectHeader) -> Result<Vec<String>> {
    Ok(stored(h5, header).boxed().await?.into_iter().map(|attribute| attribute.name).collect())
}

fn if_read<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), Kind::Unsupported | Kind::TooLarge) => Ok(None),
        other => other.map(Some),
    }
}

struct StoredAttribute {
    name: String,
    datatype: Datatype,
    shape: Vec<u64>,
    data: Bytes,
}

/// The attributes in the header and in its heap, in their order of creation if that is tracked.
async fn stored(h5: &Hdf5, header: &ObjectHeader) -> Result<Vec<StoredAttribute>> {
    let mut messages: Vec<_> = header.all(kind::ATTRIBUTE).cloned().collect();
    if let Some((heap, index)) = dense(h5, header)? {
        messages.extend(in_heap(h5, heap, index).await?);
    }
    messages.sort_by_key(|message| message.order);
    let parsed =
        all(messages.into_iter().map(|message| async move { if_read(parse(h5, message).await) }));
    Ok(parsed.await?.into_iter().flatten().collect())
}

/// The addresses of the heap and of the index, if the attributes have outgrown the header.
pub fn dense(h5: &Hdf5, header: &ObjectHeader) -> Result<Option<(u64, u64)>> {
    let Some(info) = header.first(kind::ATTRIBUTE_INFO) else { return Ok(None) };
    let mut cursor = h5.cursor(&info.data);
    let flags = cursor.skip(1)?.u8()?;
    let heap = cursor.skip_if(flags & 1 != 0, 2)?.optional_address()?;
    heap.map(|heap| Ok((heap, cursor.address()?))).transpose()
}

async fn in_heap(h5: &Hdf5, heap: u64, index: u64) -> Result<Vec<Message>> {
    let records = async {
        let index = Tree2::open(h5, index).await?;
        ensure!(index.record == 17, Damaged, "the index of its attributes is not valid");
        index.find(h5, |_| Ordering::Equal).await
    };
    let (heap, records) = futures::try_join!(FractalHeap::open(h5, heap), records)?;
    // A record is an ID in the heap, the message's flags, its order, and the hash of its name.
    let (heap, mut messages, mut bytes) = (&heap, Vec::new(), 0);
    for some in records.chunks(16) {
        let found = all(some.iter().map(|record| async move {
            let (id, order) = (&record[..8], uint(&record[9..13]) as u32);
            let data = match record[8] & SHARED {
                0 => heap.get(id).await,
                _ => in_shared_heap(h5, kind::ATTRIBUTE, id).await,
            };
            if_read(data.map(|data| Message { kind: kind::ATTRIBUTE, flags: 0, order, data }))
        }));
        for message in found.await?.into_iter().flatten() {
            let total = bytes + message.data.len() as u64;
            if total <= h5.file.limit() {
                bytes = total;
                messages.push(message);
            }
        }
    }
    Ok(messages)
}

async fn parse(h5: &Hdf5, message: Message) -> Result<StoredAttribute> {
    let message = message.content(h5).await?;
    let mut cursor = h5.cursor(&message);
    let (version, flags) = (cursor.version("an attribute", 1..=3)?, cursor.u8()?);
    let lengths = [cursor.u16()?, cursor.u16()?, cursor.u16()?];
    cursor.skip_if(version == 3, 1)?;
    let [name, datatype, dataspace] =
        lengths.map(|len| cursor.take(if version == 1 { len.next_multiple_of(8) } else { len }));
    let part = |kind, data: &[u8], bit: u8| {
        let flags = if version > 1 && flags & bit != 0 { SHARED } else { 0 };
        Message { kind, flags, order: 0, data: message.slice_ref(data) }.content(h5)
    };
    let datatype = Datatype::parse(h5.cursor(&part(kind::DATATYPE, datatype?, 1).await?))?;
    let shape = Dataspace::parse(h5.cursor(&part(kind::DATASPACE, dataspace?, 2).await?))?.shape;
    let len = volume(shape.iter().copied().chain([datatype.size as u64]));
    let data = message.slice_ref(cursor.take(len as usize)?);
    Ok(StoredAttribute { name: text(name?), datatype, shape, data })
}

struct AttributeDecoder<'a> {
    h5: &'a Hdf5,
    heaps: Collections,
    /// The collections without which some values came out empty.
    missing: BTreeSet<u64>,
    /// The memory that the values take.
    bytes: u64,
}

impl AttributeDecoder<'_> {
    fn attribute(&mut self, stored: &StoredAttribute) -> Result<Value> {
        Ok(match stored.datatype.class {
            // This is how netCDF-C writes an empty text.
            Class::FixedString(_) if stored.data.is_empty() => "".into(),
            _ => self.nested(&stored.datatype, &stored.shape, &stored.data)?,
        })
    }

    fn spend(&mut self, values: usize, text: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add((values * size_of::<Value>() + text) as u64);
        self.h5.admit("an attribute", self.bytes)
    }

    /// The elements in `data`, as lists within lists of this shape.
    fn nested(&mut self, datatype: &Datatype, shape: &[u64], data: &[u8]) -> Result<Value> {
        let mut values = self.flat(datatype, data)?;
        for &len in shape.iter().rev().filter(|_| !data.is_empty()) {
            let (lists, mut items) = (values.len() / len as usize, values.into_iter());
            self.spend(lists, 0)?;
            values = (0..lists).map(|_| items.by_ref().take(len as usize).collect()).collect();
        }
        Ok(values.pop().unwrap_or(Value::Array(Vec::new())))
    }

    fn flat(&mut self, datatype: &Datatype, data: &[u8]) -> Result<Vec<Value>> {
        let elements = data.chunks_exact(datatype.size);
        self.spend(elements.len(), 0)?;
        match &datatype.class {
            Class::Array(dims, base) => elements.map(|one| self.nested(base, dims, one)).collect(),
            Class::Compound(members) => {
                let record = |one: &[u8]| {
                    let fields = members.iter().map(|member| {
                        self.spend(1, member.name.len())?;
                        let field = &one[member.offset..][..member.datatype.size];
                        Ok((member.name.clone(), self.nested(&member.datatype, &[], field)?))
                    });
                    fields.collect::<Result<Members>>().map(Value::Object)
                };
                elements.map(record).collect()
            }
            Class::Complex(part) => elements.map(|one| self.nested(part, &[2], one)).collect(),
            Class::VariableString => {
                elements.map(|one| Ok(text(&self.in_heap(one, 1)?).into())).collect()
            }
            Class::Sequence(base) => {
                let sequence =
                    |one| self.in_heap(one, base.size).and_then(|items| self.flat(base, &items));
                elements.map(sequence).map(|items| items.map(Value::Array)).collect()
            }
            Class::Reference => Ok(elements.map(|one| uint(one).into()).collect()),
            _ => {
                self.spend(0, data.len())?;
                let element = Element::of(datatype)?;
                plain(&element.dtype, &element.convert(data))
            }
        }
    }

    fn in_heap(&mut self, element: &[u8], size: usize) -> Result<Vec<u8>> {
        let id = HeapId::parse(self.h5, element)?;
        self.spend(0, id.collection.map_or(0, |_| id.len.saturating_mul(size).min(1 << 48)))?;
        let value = self.heaps.get(id, size)?;
        self.missing.extend(id.collection.filter(|_| value.is_none()));
        Ok(value.unwrap_or_default().into())
    }
}

/// Little-endian elements as JSON.
fn plain(dtype: &DataType, bytes: &[u8]) -> Result<Vec<Value>> {
    let elements = bytes.chunks_exact(dtype.size());
    Ok(match dtype {
        DataType::Bool => bytes.iter().map(|&byte| (byte != 0).into()).collect(),
        DataType::UInt64 => numbers::<u64>(bytes).map(Value::from).collect(),
        DataType::Int64 | DataType::DateTime(_) | DataType::TimeDelta(_) => {
            numbers::<i64>(bytes).map(Value::from).collect()
        }
        DataType::PaddedBytes(_) => {
            elements.map(|one| String::from_utf8_lossy(one).trim_end_matches('\0').into()).collect()
        }
        DataType::Raw(_) => {
            elements.map(|one| base64::prelude::BASE64_STANDARD.encode(one).into()).collect()
        }
        _ => {
            let spell = |n: f64| if dtype.is_float() { json::float(n) } else { (n as i64).into() };
            with_number!(dtype, T => numbers::<T>(bytes).map(|n| spell(n.to_f64())).collect(),
                else bail!(Unsupported, "attributes of type {dtype} are not supported"))
        }
    })
}
