//! One array of an answer that has several, as NetCDF and npz write them.

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::{Column, Labels};
use crate::array::{Attributes, DataType, Slab, spelling, varlen};
use crate::error::{Result, ensure};
use crate::memory::{Buffer, Permit, overloaded};
use crate::read::{Engine, Plan};

pub type Slabs = BoxStream<'static, Result<Slab>>;

/// How many bytes of padded strings or of labels are made at a time.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub enum ArrayContent {
    Read(Box<Plan>),
    Labels(Column),
    /// Packed elements.
    Held(Vec<u8>),
}

pub struct OutputArray {
    pub name: String,
    pub dims: Vec<String>,
    pub shape: Vec<u64>,
    pub dtype: DataType,
    pub attributes: Attributes,
    /// Whether its packing, if it has any, is in `float32`, which JSON cannot say.
    pub unpacks_to_single: bool,
    pub content: ArrayContent,
}

impl OutputArray {
    /// An array without attributes.
    pub fn new(
        name: String,
        dims: Vec<String>,
        shape: Vec<u64>,
        dtype: DataType,
        content: ArrayContent,
    ) -> Self {
        Self {
            name,
            dims,
            shape,
            dtype,
            attributes: Attributes::new(),
            unpacks_to_single: false,
            content,
        }
    }

    /// Checks the limits. Nothing is read until the stream is polled.
    pub fn slabs(&self) -> Result<Slabs> {
        Ok(match self.content.clone() {
            ArrayContent::Read(plan) => plan.slabs()?,
            ArrayContent::Held(bytes) => stream::iter([Ok(Buffer::from(bytes).into())]).boxed(),
            ArrayContent::Labels(column) => {
                let (len, step) = (column.pick.len(), (BATCH_BYTES / self.dtype.size()).max(1));
                let batch = move |from: u64| Ok(labels(&column, from..len.min(from + step as u64)));
                stream::iter((0..len).step_by(step).map(batch)).boxed()
            }
        })
    }

    /// Reads all its strings, since a format of fixed widths needs the longest before the first.
    pub async fn texts(&self, engine: &Engine) -> Result<Texts> {
        let (mut slabs, mut texts) = (self.slabs()?, Texts::default());
        while let Some(slab) = slabs.try_next().await? {
            for bytes in slab.values.chunks_exact(self.dtype.size()) {
                match self.dtype {
                    DataType::Bytes => texts.bytes.extend(varlen::resolve(bytes, &slab.heap)),
                    _ => {
                        let text = spelling::text(&self.dtype, bytes, &slab.heap)?;
                        texts.bytes.extend(text.unwrap_or_default().bytes());
                    }
                }
                texts.ends.push(texts.bytes.len());
            }
            let (held, pool) =
                ((texts.bytes.len() + 8 * texts.ends.len()) as u64, &engine.budget.text);
            ensure!(
                held <= pool.size(),
                TooLarge,
                "the strings do not fit in working_memory; select fewer"
            );
            texts.permit = None;
            texts.permit = Some(pool.try_reserve(held).ok_or_else(overloaded)?);
        }
        Ok(texts)
    }
}

/// The labels at these positions of a column.
fn labels(Column { pick, labels, .. }: &Column, positions: std::ops::Range<u64>) -> Slab {
    let (numbers, mut values, mut heap) = (positions.map(|n| pick.get(n)), Vec::new(), Vec::new());
    match labels {
        Labels::Indices => values.extend(numbers.flat_map(u64::to_le_bytes)),
        Labels::Values { dtype, slab } => {
            for number in numbers {
                let label = &slab.values[number as usize * dtype.size()..][..dtype.size()];
                if dtype.is_varlen() {
                    let text = varlen::resolve(label, &slab.heap);
                    values.extend(varlen::slot(heap.len(), text.len()));
                    heap.extend(text);
                } else {
                    values.extend(label);
                }
            }
        }
    }
    Slab { values: values.into(), heap }
}

/// Strings, one after another.
#[derive(Default)]
pub struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    permit: Option<Permit>,
}

impl Texts {
    fn get(&self, n: usize) -> &[u8] {
        &self.bytes[n.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[n]]
    }

    /// Each string as `encode` spells it, padded with zeros; and their width, which is at least `unit`.
    pub fn padded(self, unit: usize, encode: fn(&[u8]) -> Vec<u8>) -> (usize, Slabs) {
        let count = self.ends.len();
        let width = (0..count).map(|n| encode(self.get(n)).len()).fold(unit, usize::max);
        let step = (BATCH_BYTES / width).max(1);
        let batch = move |from: usize| {
            let mut cells = vec![0; step.min(count - from) * width];
            for (cell, n) in cells.chunks_exact_mut(width).zip(from..) {
                let text = encode(self.get(n));
                cell[..text.len()].copy_from_slice(&text);
            }
            Ok(Buffer::from(cells).into())
        };
        (width, stream::iter((0..count).step_by(step).map(batch)).boxed())
    }
}

/// Starts to read the first slabs of those of `arrays` that together are small, each given with its
/// size, so that arrays which are written in turn still wait for their stores at the same time.
pub fn started(engine: &Engine, arrays: impl IntoIterator<Item = (u64, Slabs)>) -> Vec<Slabs> {
    let mut room = engine.budget.share() / 8;
    let start = |(bytes, mut slabs): (u64, Slabs)| {
        let Some(left) = room.checked_sub(bytes) else { return slabs };
        room = left;
        let first = engine.run(async move { Ok((slabs.try_next().await?, slabs)) });
        let all = |(first, rest): (Option<Slab>, Slabs)| stream::iter(first).map(Ok).chain(rest);
        stream::once(first).map_ok(all).try_flatten().boxed()
    };
    arrays.into_iter().map(start).collect()
}
