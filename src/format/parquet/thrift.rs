//! Thrift's compact protocol, in which Parquet writes its footer and page headers.

use crate::error::{Result, bail, ensure, error};

const DEEPEST: usize = 16;

pub enum Value<'a> {
    Integer(i64),
    Bytes(&'a [u8]),
    List(Vec<Value<'a>>),
    /// Each field with its number.
    Struct(Vec<(i64, Value<'a>)>),
}

/// Takes `len` bytes off the front of `input`.
pub fn take<'a>(input: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    input.split_off(..len as usize).ok_or_else(|| error!(Damaged, "it is cut short"))
}

pub fn varint(input: &mut &[u8]) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = take(input, 1)?[0];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    bail!(Damaged, "a number is too long")
}

fn signed(input: &mut &[u8]) -> Result<i64> {
    varint(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

impl<'a> Value<'a> {
    /// Takes a struct off the front of `input`. Every value takes a byte or more of it.
    pub fn parse(input: &mut &'a [u8]) -> Result<Self> {
        Self::read(input, 12, 0)
    }

    fn read(input: &mut &'a [u8], kind: u8, depth: usize) -> Result<Self> {
        ensure!(depth < DEEPEST, Damaged, "its metadata is nested too deeply");
        Ok(match kind {
            1..=3 => Self::Integer(take(input, 1)?[0].into()),
            4..=6 => Self::Integer(signed(input)?),
            7 => Self::Bytes(take(input, 8)?),
            8 => Self::Bytes(varint(input).and_then(|len| take(input, len))?),
            9 | 10 => {
                let head = take(input, 1)?[0];
                let count = if head >> 4 == 15 { varint(input)? } else { (head >> 4).into() };
                let items = (0..count).map(|_| Self::read(input, head & 15, depth + 1));
                Self::List(items.collect::<Result<_>>()?)
            }
            12 => {
                let (mut fields, mut id) = (Vec::new(), 0i64);
                while let head @ 1.. = take(input, 1)?[0] {
                    id = if head < 16 {
                        signed(input)?
                    } else {
                        id.wrapping_add((head >> 4).into())
                    };
                    fields.push(match head & 15 {
                        flag @ (1 | 2) => (id, Self::Integer((flag == 1).into())),
                        kind => (id, Self::read(input, kind, depth + 1)?),
                    });
                }
                Self::Struct(fields)
            }
            other => bail!(Damaged, "its metadata has the unknown type {other}"),
        })
    }

    pub fn get(&self, id: i64) -> Option<&Self> {
        let Self::Struct(fields) = self else { return None };
        fields.iter().find(|field| field.0 == id).map(|field| &field.1)
    }

    pub fn field(&self, id: i64) -> Result<&Self> {
        self.get(id).ok_or_else(|| error!(Damaged, "its metadata lacks a field"))
    }

    pub fn integer(&self, id: i64) -> Option<i64> {
        if let Self::Integer(number) = self.get(id)? { Some(*number) } else { None }
    }

    pub fn count(&self, id: i64) -> Result<u64> {
        let count = self.integer(id).and_then(|number| number.try_into().ok());
        count.ok_or_else(|| error!(Damaged, "its metadata lacks a count"))
    }

    pub fn list(&self, id: i64) -> &[Self] {
        if let Some(Self::List(items)) = self.get(id) { items } else { &[] }
    }

    pub fn is_text(&self, text: &str) -> bool {
        matches!(self, Self::Bytes(bytes) if *bytes == text.as_bytes())
    }
}
