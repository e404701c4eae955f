//! Values in XDR: big-endian, and in whole words of four bytes.
//!
//! Variables are read and sent one after another. A value that would be rounded is an error.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, stream};

use super::variable::{DapType, DapVariable};
use crate::array::time::NAT;
use crate::array::{DataType, Number, Slab, numbers, spelling, varlen, with_number};
use crate::catalog::Snapshot;
use crate::error::{Result, ensure, excerpt};
use crate::grid::Selection;
use crate::output::Encoder;
use crate::output::{Body, Encoders};
use crate::read::Plan;

/// `head`, then each selection. Nothing is read until the body is polled.
pub fn body(
    snapshot: &Snapshot,
    head: String,
    variables: Vec<DapVariable>,
    selections: &[Selection],
) -> Result<(Option<u64>, Body)> {
    let fixed = |bytes: Vec<u8>| stream::iter((!bytes.is_empty()).then(|| Ok(Bytes::from(bytes))));
    let (mut length, mut parts) = (Some(head.len() as u64), vec![fixed(head.into()).boxed()]);
    let (mut works, mut bytes) = (Vec::new(), 0_u64);
    for (variable, selection) in variables.into_iter().zip(selections) {
        let (count, values) = (variable.count(selection)?, variable.served.values.clone());
        let item = values.info().dtype.size();
        let plan = Plan::new(snapshot.reading(), values, selection);
        works.push(plan.checked_work()?);
        // An array states its length, and once more unless it holds strings.
        let times = if variable.sent == DapType::String { 1 } else { 2 };
        let counts = count.to_be_bytes().repeat(if variable.axes.is_empty() { 0 } else { times });
        let encoder = Xdr(variable);
        let size = encoder.size().map(|size| size * u64::from(count));
        length = length.zip(size).map(|(length, size)| length + size + counts.len() as u64);
        let expected = selection.count().saturating_mul(encoder.element_bytes());
        bytes = bytes.saturating_add(size.unwrap_or(expected));
        let (slabs, encoder) = (plan.slabs()?, Arc::new(encoder));
        let encoders = Encoders::streaming(snapshot.engine().clone(), expected);
        let encoded = encoders
            .map_ok(move |encoders| encoders.encode(slabs, encoder, item))
            .try_flatten_stream();
        parts.push(fixed(counts).chain(encoded).boxed());
    }
    let (limits, work) = (&snapshot.engine().options, works.into_iter().sum::<crate::read::Work>());
    let most = limits.max_response;
    ensure!(
        bytes <= most,
        TooLarge,
        "this needs {bytes} bytes of answer; the limit, max_response, is {most}"
    );
    work.checked(limits)?;
    Ok((length, stream::iter(parts).flatten().boxed()))
}

struct Xdr(DapVariable);

impl Xdr {
    /// The bytes of one value, unless that varies.
    fn size(&self) -> Option<u64> {
        match self.0.sent {
            DapType::String => self.0.letters.as_ref().map(|(_, len)| 4 + len.next_multiple_of(4)),
            DapType::Float64 => Some(8),
            _ => Some(4),
        }
    }

    fn numbers<T: Number>(&self, stored: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self.0.sent {
            DapType::Float32 => {
                convert(stored, out, |number: T| (number.to_f64() as f32).to_be_bytes())
            }
            DapType::Float64 => {
                if !T::FLOAT && size_of::<T>() == 8 {
                    let missing = self.0.served.decoding.iter().flat_map(|own| &own.missing);
                    let missing: Vec<T> = missing.map(|element| T::read(element)).collect();
                    let mut present =
                        numbers::<T>(stored).filter(|number| !missing.contains(number));
                    present.try_for_each(|number| self.exact(number.to_i128()).map(drop))?;
                }
                convert(stored, out, |number: T| number.to_f64().to_be_bytes());
            }
            _ => convert(stored, out, |number: T| (number.to_i128() as i32).to_be_bytes()),
        }
        Ok(())
    }

    fn exact(&self, integer: i128) -> Result<f64> {
        if let Ok(small) = i64::try_from(integer)
            && small.unsigned_abs() <= 1 << 53
        {
            return Ok(small as f64);
        }
        ensure!(
            integer as f64 as i128 == integer,
            NotAcceptable,
            "{}: DAP2 would round {integer} to a float64; use /v1/slice or /v1/zarr",
            excerpt(&self.0.name)
        );
        Ok(integer as f64)
    }
}

impl Encoder for Xdr {
    fn element_bytes(&self) -> u64 {
        let weight = self.0.served.values.element_weight().min(1 << 16);
        if self.0.sent == DapType::String { 8 + weight } else { self.size().unwrap_or(8) }
    }

    fn encode(
        &self,
        slab: &Slab,
        elements: Range<usize>,
        position: u64,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let DapVariable { source, letters, time, sent, .. } = &self.0;
        let stored = &slab.values[elements.start * source.size()..elements.end * source.size()];
        if let Some((_, len)) = letters {
            // A string may begin in one slab and end in the next, so it keeps its padding.
            for (&letter, position) in stored.iter().zip(position..) {
                if position % len == 0 {
                    out.extend((*len as u32).to_be_bytes());
                }
                out.push(letter);
                if position % len == len - 1 {
                    out.extend(&[0; 3][..len.wrapping_neg() as usize % 4]);
                }
            }
        } else if let Some((_, ticks)) = time {
            for count in numbers::<i64>(stored) {
                let time =
                    if count == NAT { f64::NAN } else { self.exact(i128::from(count) * ticks)? };
                out.extend(time.to_be_bytes());
            }
        } else if *sent == DapType::String {
            for element in stored.chunks_exact(source.size()) {
                let text = text(source, element, &slab.heap)?;
                out.extend((text.len() as u32).to_be_bytes());
                out.extend_from_slice(&text);
                out.extend(&[0; 3][..text.len().wrapping_neg() % 4]);
            }
        } else {
            with_number!(source, T => self.numbers::<T>(stored, out)?, else {});
        }
        Ok(())
    }
}

/// The bytes of a string. Text is UTF-8.
fn text<'a>(
    dtype: &DataType,
    element: &'a [u8],
    heap: &'a [u8],
) -> Result<std::borrow::Cow<'a, [u8]>> {
    Ok(match dtype {
        DataType::PaddedBytes(_) => spelling::unpadded(element).into(),
        DataType::Utf32(_) => {
            spelling::text(dtype, element, heap)?.unwrap_or_default().into_bytes().into()
        }
        _ => varlen::resolve(element, heap).into(),
    })
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn convert<T: Number, const N: usize, F: Fn(T) -> [u8; N]>(
    stored: &[u8],
    out: &mut Vec<u8>,
    encode: F,
) {
    let start = out.len();
    out.resize(start + stored.len() / size_of::<T>() * N, 0);
    for (word, number) in out[start..].as_chunks_mut().0.iter_mut().zip(numbers::<T>(stored)) {
        *word = encode(number);
    }
}
