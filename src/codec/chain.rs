//! How one chunk is encoded, and decoding it.
//!
//! A chunk is stored at its nominal shape or clipped on every axis. Its length says which, and
//! any other length is damage.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::step::{self, Step};
use super::{BlockHeader, BlockStream, Stored, blosc, n5, vlen};
use crate::array::{DataType, Layout, Swap, View, varlen};
use crate::error::{Result, bail, ensure};
use crate::grid::{Place, Take, volume};
use crate::memory::{Buffer, KIB};

/// Needed ranges that lie this close together are decoded as one.
const GAP: u64 = 16 * KIB;

/// The order of a decoded chunk's elements.
#[derive(Clone, Debug)]
pub enum Order {
    /// Packed, with these axes from slowest to fastest.
    Packed(Vec<usize>),
    /// Packed in C order, at the shape in the N5 header that precedes the encoded bytes.
    N5,
    /// A view of an ASDF block, which may hold more than the chunk. There are no steps.
    Strided(Layout, BlockHeader),
}

impl Order {
    pub fn c(rank: usize) -> Self {
        Self::Packed((0..rank).collect())
    }

    pub fn fortran(rank: usize) -> Self {
        Self::Packed((0..rank).rev().collect())
    }
}

#[derive(Clone, Debug)]
pub struct Encoding {
    pub dtype: DataType,
    /// In decoding order.
    pub steps: Vec<Step>,
    pub order: Order,
    /// Applied as elements are copied out.
    pub swap: Swap,
}

/// A chunk's elements in their stored order.
#[derive(Debug)]
pub struct Decoded {
    pub bytes: bytes::Bytes,
    layout: Layout,
    swap: Swap,
    /// The memory behind `bytes`.
    pub footprint: u64,
}

impl Decoded {
    pub fn view(&self) -> View<'_> {
        View { bytes: &self.bytes, layout: self.layout.clone(), swap: &self.swap }
    }
}

impl Encoding {
    /// Uncompressed elements. With `keep`, they are copied, so that their neighbours can go.
    pub fn plain(&self, bytes: bytes::Bytes, layout: Layout, keep: bool) -> Decoded {
        let bytes = if keep { bytes::Bytes::copy_from_slice(&bytes) } else { bytes };
        Decoded { footprint: bytes.len() as u64, bytes, layout, swap: self.swap.clone() }
    }

    /// Whether the stored bytes are the elements, so that any range of them can be read alone.
    pub fn is_plain(&self) -> bool {
        let compressed = self.block().is_some_and(|(_, header)| header.is_compressed());
        self.steps.is_empty() && !self.dtype.is_varlen() && !compressed
    }

    /// The block that the chunk is a view of, if it is one.
    fn block(&self) -> Option<(&Layout, &BlockHeader)> {
        if let Order::Strided(layout, header) = &self.order { Some((layout, header)) } else { None }
    }

    /// The decoded size, if it does not follow from the chunk's shape.
    pub fn stated_len(&self) -> Option<u64> {
        self.block().map(|(_, header)| header.decoded_len())
    }

    /// How many bytes at the start of a plain chunk may be needed to tell its layout.
    pub fn header_len(&self, rank: usize) -> u64 {
        if matches!(self.order, Order::N5) { n5::longest_header(rank) } else { 0 }
    }

    /// The layout of a chunk that can be decoded a little at a time.
    pub fn streamed_layout(&self) -> Option<&Layout> {
        self.block().map(|(layout, _)| layout)
    }

    /// The decoder of such a chunk.
    pub fn stream(&self) -> Result<BlockStream> {
        let Some((_, header)) = self.block() else { bail!(Internal, "a chunk is not a stream") };
        BlockStream::new(header)
    }

    /// Whether [`Self::stream`] verifies a checksum that reading by ranges leaves out.
    pub fn has_stream_checksum(&self) -> bool {
        self.block().is_some_and(|(_, header)| header.has_checksum())
    }

    /// The axes of a chunk, from slowest to fastest.
    pub fn axes(&self, rank: usize) -> SmallVec<[usize; 4]> {
        let mut axes: SmallVec<_> = (0..rank).collect();
        match &self.order {
            Order::Packed(order) => axes.copy_from_slice(order),
            Order::N5 => {}
            Order::Strided(layout, _) => {
                axes.sort_by_key(|&axis| Reverse(layout.strides[axis].unsigned_abs()));
            }
        }
        axes
    }

    /// The bytes that this many elements decode to, or are assumed to.
    pub fn weigh(&self, elements: u64) -> u64 {
        let size = if self.dtype.is_varlen() { varlen::TYPICAL } else { self.dtype.size() };
        elements.saturating_mul(size as u64)
    }

    pub fn decoded_len(&self, place: &Place) -> u64 {
        match self.block() {
            Some((_, header)) => header.decoded_len(),
            None => self.weigh(volume(place.0.iter().map(|hit| hit.edge))),
        }
    }

    /// The longest that a stored chunk can be, where no chunk may decode to more than `limit`.
    pub fn stored_bound(&self, place: &Place, limit: u64) -> u64 {
        let decoded = if self.dtype.is_varlen() { limit } else { self.decoded_len(place) };
        let bound = step::bound(&self.steps, decoded);
        match self.order {
            Order::Packed(_) => bound,
            Order::N5 => bound.saturating_add(n5::longest_header(place.0.len())),
            Order::Strided(..) => step::bound(&[Step::AsdfBlock], decoded),
        }
    }

    /// Refuses a stored chunk that is not worth fetching.
    pub fn check_stored(&self, place: &Place, len: u64, limit: u64) -> Result<()> {
        let bound = self.stored_bound(place, limit);
        ensure!(
            len <= bound,
            Damaged,
            "it has {len} bytes, where this chunk can have at most {bound}"
        );
        Ok(())
    }

    /// The layout of a plain chunk of `len` bytes, which begins with `header`.
    pub fn plain_layout(&self, header: &bytes::Bytes, len: u64, place: &Place) -> Result<Layout> {
        match &self.order {
            Order::Packed(_) => self.layout(place, len),
            Order::N5 => {
                let (body, place) = n5::open(header, place)?;
                Ok(Layout { offset: body.start as i64, ..self.layout(&place, len - body.start)? })
            }
            Order::Strided(layout, _) => Ok(layout.clone()),
        }
    }

    /// The layout of packed elements that take `len` bytes.
    fn layout(&self, place: &Place, len: u64) -> Result<Layout> {
        let order = self.axes(place.0.len());
        let item = self.dtype.size();
        let bytes = |shape: &[u64]| volume(shape.iter().copied().chain([item as u64]));
        let nominal = place.nominal();
        if bytes(&nominal) == len {
            return Ok(Layout::packed(&nominal, order.iter().copied(), item));
        }
        let (clipped, full) = (place.clipped(), bytes(&nominal));
        match bytes(&clipped) {
            short if short == len => Ok(Layout::packed(&clipped, order.iter().copied(), item)),
            _ if len > full => bail!(Damaged, "it holds {len} bytes, not {full}"),
            short => bail!(
                Damaged,
                "it holds {len} bytes, not {full}{}; it is cut short, or was a shortened edge \
                 chunk before the array was resized",
                if short == full { String::new() } else { format!(" (or {short}, if shortened)") }
            ),
        }
    }

    /// Decodes a chunk. Unless `whole`, only what `place` takes from it may be meaningful.
    ///
    /// `limit` bounds the text of a variable-length chunk.
    pub fn decode(
        &self,
        stored: &dyn Stored,
        place: &Place,
        whole: bool,
        limit: u64,
    ) -> Result<Decoded> {
        self.check_stored(place, stored.len(), limit)?;
        match &self.order {
            Order::Packed(_) => self.decode_packed(stored, place, whole, limit),
            Order::N5 => {
                let (body, place) = n5::open(stored, place)?;
                self.decode_packed(&body, &place, whole, limit)
            }
            Order::Strided(layout, header) => {
                let keep = whole && !header.is_compressed();
                Ok(self.plain(header.decode(stored.all()?)?, layout.clone(), keep))
            }
        }
    }

    fn decode_packed(
        &self,
        stored: &dyn Stored,
        place: &Place,
        whole: bool,
        limit: u64,
    ) -> Result<Decoded> {
        let len = stored.len();
        let finished = |bytes: bytes::Bytes, len: u64, footprint: u64| {
            Ok(Decoded {
                layout: self.layout(place, len)?,
                bytes,
                footprint,
                swap: self.swap.clone(),
            })
        };
        if self.dtype.is_varlen() {
            let encoded = step::run(&self.steps, stored, limit)?;
            let (packed, count) = vlen::decode(&encoded, &self.dtype, volume(place.nominal()))?;
            let footprint = packed.capacity() as u64;
            return finished(packed.into(), (count * varlen::SLOT) as u64, footprint);
        }
        let full = self.decoded_len(place);
        let steps = step::fitted(&self.steps, place);
        let Some((last, earlier)) = steps.split_last() else {
            let layout = self.layout(place, len)?;
            return Ok(self.plain(stored.all()?, layout, whole));
        };
        let prepared;
        let input = if earlier.is_empty() {
            stored
        } else {
            prepared = step::run(earlier, stored, step::bound(std::slice::from_ref(last), full))?;
            &prepared
        };
        let mut out = Buffer::new(full as usize);
        let stated = if whole { None } else { last.stated_len(input)? };
        // A first frame of another length may be one of several, which are then decoded whole.
        let len = match stated.and_then(|len| Some((len as usize, self.layout(place, len).ok()?))) {
            Some((len, layout)) => {
                let need = self.need(&layout, &place.takes(), GAP);
                last.decode(input, &mut out[..len], Some(&need))
                    .or_else(|_| last.decode(input, &mut out, None))?
            }
            None => last.decode(input, &mut out, None)?,
        };
        out.truncate(len);
        let footprint = out.footprint();
        finished(out.freeze(), len as u64, footprint)
    }

    /// Whether a stored chunk begins with a table of blocks that are decoded one by one.
    pub fn has_blocks(&self) -> bool {
        matches!((&self.steps[..], &self.order), ([Step::Blosc], Order::Packed(_)))
            && !self.dtype.is_varlen()
    }

    /// The stored bytes of the blocks that `place` needs, of a chunk whose table can be read.
    pub fn stored_hull(&self, stored: &dyn Stored, place: &Place) -> Option<Range<u64>> {
        let layout = self.layout(place, blosc::stated_len(stored).ok()?).ok()?;
        blosc::stored_hull(stored, &self.need(&layout, &place.takes(), GAP))
    }

    /// The bytes of `takes` and the gaps between them of up to `gap`, in ascending order.
    pub fn need(&self, layout: &Layout, takes: &[Take], gap: u64) -> Vec<Range<usize>> {
        let windows = layout.windows(takes.into(), self.dtype.size(), gap, u64::MAX);
        let mut need: Vec<_> =
            windows.map(|window| window.bytes.start as usize..window.bytes.end as usize).collect();
        need.sort_unstable_by_key(|range| range.start);
        need.dedup_by(|later, kept| {
            let touches = later.start <= kept.end;
            kept.end = if touches { kept.end.max(later.end) } else { kept.end };
            touches
        });
        need
    }
}
