//! A result as nested JSON lists.

use std::ops::Range;
use std::sync::Arc;

use serde_json::json;

use super::table::UniqueNames;
use super::{Column, Encoder, Framing, Header, Labels};
use crate::array::{DataType, Number, Slab, spelling, with_number};
use crate::error::{Result, ensure};
use crate::grid::volume;

/// The most lists in the nesting of a result that has no elements.
const MOST_EMPTY_LISTS: u64 = 1 << 22;

/// The start of the document, up to where another member may follow.
pub fn opening(header: &Header, columns: Option<&[Column]>) -> Result<Vec<u8>> {
    let Header { shape, dtype, dims, .. } = header;
    let members = json!({"shape": shape, "dtype": dtype.to_string(), "dims": dims});
    let mut out = members.to_string().into_bytes();
    out.pop();
    if let Some(columns) = columns {
        out.push(b',');
        out.extend(coords(columns)?);
    }
    Ok(out)
}

/// The member `coords`.
pub fn coords(columns: &[Column]) -> Result<Vec<u8>> {
    let mut out = b"\"coords\":{".to_vec();
    let mut names = UniqueNames::default();
    for Column { name, axis, pick, labels } in columns {
        let Labels::Values { dtype, slab } = labels else { continue };
        spelling::string(&names.claim(name), &mut out);
        out.extend_from_slice(if axis.is_some() { b":[" } else { b":" });
        for n in 0..pick.len() {
            let label = &slab.values[pick.get(n) as usize * dtype.size()..][..dtype.size()];
            spelling::any(dtype, label, &slab.heap, &mut out)?;
            out.push(b',');
        }
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(if axis.is_some() { b"]," } else { b"," });
    }
    out.pop_if(|last| *last == b',');
    out.push(b'}');
    Ok(out)
}

/// Appends elements of a fixed size, with commas between them.
pub fn items(dtype: &DataType, values: &[u8], out: &mut Vec<u8>) -> Result<()> {
    Lists { dtype: dtype.clone(), spans: Vec::new() }.write_any(values, &[], 0, out)
}

pub fn framing(header: &Header, columns: Option<&[Column]>) -> Result<Framing> {
    let Header { shape, dtype, .. } = header;
    let mut head = opening(header, columns)?;
    head.extend_from_slice(b",\"data\":");
    let mut tail = String::new();
    if let Some(empty) = shape.iter().position(|&len| len == 0) {
        let lists = volume(shape[..empty].iter().copied());
        ensure!(
            lists <= MOST_EMPTY_LISTS,
            TooLarge,
            "this would be {lists} empty lists; the limit is {MOST_EMPTY_LISTS}"
        );
        let wrap = |inner: String, &len: &u64| {
            format!("[{}]", vec![inner.as_str(); len as usize].join(","))
        };
        head.extend(shape[..empty].iter().rfold("[]".into(), wrap).bytes());
    } else {
        head.extend(std::iter::repeat_n(b'[', shape.len()));
        tail = "]".repeat(shape.len());
    }
    let spans = (1..shape.len()).rev().map(|axis| volume(shape[axis..].iter().copied())).collect();
    let encoder = Arc::new(Lists { dtype: dtype.clone(), spans });
    Ok(Framing { head, encoder: Some(encoder), tail: (tail + "}").into() })
}

struct Lists {
    dtype: DataType,
    /// How many elements each inner list holds, from the innermost out.
    spans: Vec<u64>,
}

impl Lists {
    fn write_any(
        &self,
        values: &[u8],
        heap: &[u8],
        position: u64,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let any = |out: &mut Vec<u8>| {
            self.write(values, position, out, |bytes, out| {
                spelling::any(&self.dtype, bytes, heap, out)
            })
        };
        if self.dtype == DataType::Bool {
            return any(out);
        }
        with_number!(self.dtype, T => self.write(values, position, out, |bytes, out| {
            spelling::number(T::read(bytes), out);
            Ok(())
        }), else any(out))
    }

    #[inline]
    fn write(
        &self,
        mut values: &[u8],
        mut position: u64,
        out: &mut Vec<u8>,
        one: impl Fn(&[u8], &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (item, row) = (self.dtype.size(), self.spans.first().copied().unwrap_or(u64::MAX));
        while !values.is_empty() {
            if position > 0 {
                let ended =
                    self.spans.iter().take_while(|&&span| position.is_multiple_of(span)).count();
                out.extend(
                    std::iter::repeat_n(b']', ended)
                        .chain([b','])
                        .chain(std::iter::repeat_n(b'[', ended)),
                );
            }
            let count = (row - position % row).min((values.len() / item) as u64);
            let run;
            (run, values) = values.split_at(count as usize * item);
            for element in run.chunks_exact(item) {
                one(element, out)?;
                out.push(b',');
            }
            out.pop();
            position += count;
        }
        Ok(())
    }
}

impl Encoder for Lists {
    fn encode(
        &self,
        slab: &Slab,
        elements: Range<usize>,
        position: u64,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let item = self.dtype.size();
        let values = &slab.values[elements.start * item..elements.end * item];
        self.write_any(values, &slab.heap, position, out)
    }

    fn element_bytes(&self) -> u64 {
        3 * self.dtype.size() as u64 + 2
    }
}
