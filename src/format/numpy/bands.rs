//! A large deflated member of an `.npz`, as chunks that can be inflated one by one.
//!
//! The first read inflates all of it once, which verifies its checksum, and keeps the inflater's
//! state at the start of each chunk. Memory never holds more than a chunk of it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use crc_fast::{CrcAlgorithm, Digest};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush};

use super::header::NpyHeader;
use crate::codec::{Codec, Encoding, Step};
use crate::error::{Result, bail, ensure, error};
use crate::format::kit::File;
use crate::format::zip::ZipMember;
use crate::format::{Address, Chunked, Locator};
use crate::grid::{Axis, Coords, volume};
use crate::memory::{KIB, MIB};
use crate::store::Origin;

/// Inflates until `out` is full or `input` is used up. Gives the bytes used and made.
fn advance(state: &mut InflateState, input: &[u8], out: &mut [u8]) -> Result<(usize, usize)> {
    let (mut used, mut made) = (0, 0);
    while made < out.len() {
        let step = inflate(state, &input[used..], &mut out[made..], MZFlush::None);
        let is_sound = matches!(step.status, Ok(_) | Err(MZError::Buf));
        ensure!(is_sound, Damaged, "deflate cannot decode it");
        if step.bytes_consumed + step.bytes_written == 0 {
            break;
        }
        (used, made) = (used + step.bytes_consumed, made + step.bytes_written);
    }
    Ok((used, made))
}

/// Inflates a range of a file from its start.
pub struct Stream<'a> {
    file: &'a File,
    unread: Range<u64>,
    held: Bytes,
    /// How much the next read takes.
    stride: u64,
    state: Box<InflateState>,
}

impl<'a> Stream<'a> {
    pub fn new(file: &'a File, unread: Range<u64>) -> Self {
        let state = InflateState::new_boxed(DataFormat::Raw);
        Self { file, unread, held: Bytes::new(), stride: 4 * KIB, state }
    }

    pub async fn first(mut self, len: u64) -> Result<Bytes> {
        let mut start = vec![0; len as usize];
        self.fill(&mut start).await.map(|()| start.into())
    }

    async fn fill(&mut self, mut out: &mut [u8]) -> Result<()> {
        loop {
            let (used, made) = advance(&mut self.state, &self.held, out)?;
            self.held.advance(used);
            out = &mut out[made..];
            if out.is_empty() {
                return Ok(());
            }
            if !self.held.is_empty() || self.unread.is_empty() {
                bail!(Damaged, "its deflated bytes are cut short");
            }
            let next = self.unread.start..self.unread.end.min(self.unread.start + self.stride);
            (self.unread.start, self.stride) = (next.end, (8 * self.stride).min(8 * MIB));
            self.held = self.file.read_once(next).await?;
        }
    }

    fn position(&self) -> u64 {
        self.unread.start - self.held.len() as u64
    }
}

/// Inflates one chunk.
struct Resume {
    state: Box<InflateState>,
    stored: Range<u64>,
    len: usize,
}

impl fmt::Debug for Resume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resume({:?})", self.stored)
    }
}

impl Codec for Resume {
    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let out = out.get_mut(..self.len).ok_or_else(|| error!(Internal, "a chunk has no room"))?;
        let (_, made) = advance(&mut self.state.clone(), input, out)?;
        ensure!(made == self.len, Damaged, "its deflated bytes are cut short");
        Ok(made)
    }

    fn bound(&self, decoded: u64) -> u64 {
        // The inflater reads ahead by up to its window.
        decoded.saturating_mul(2).saturating_add(128 * KIB)
    }
}

/// In stored order, a chunk has one index of each outer axis, up to `edge` of the next, and all of
/// the inner ones. So it is a run of the member's bytes.
pub struct Bands {
    file: File,
    member: ZipMember,
    data: Range<u64>,
    skip: u64,
    encoding: Encoding,
    /// The outer axes and then the one that is cut, each with its number of chunks.
    axes: Vec<(usize, u64)>,
    /// The bytes of a whole chunk, and of all the chunks along the axis that is cut.
    band: u64,
    line: u64,
}

impl Bands {
    /// The array must not be empty.
    pub fn chunked(
        file: &File,
        member: ZipMember,
        data: Range<u64>,
        header: NpyHeader,
    ) -> Result<Chunked> {
        let (encoding, shape) = (header.encoding(), &header.info.shape);
        let target = (member.len / 256).clamp(2 * MIB, 16 * MIB);
        let (mut order, mut edges) = (encoding.axes(shape.len()), vec![1; shape.len()]);
        let mut band = encoding.dtype.size() as u64;
        let mut line = band;
        while let Some(&axis) = order.last() {
            edges[axis] = (target / band).clamp(1, shape[axis]);
            (band, line) = (band * edges[axis], band * shape[axis]);
            if band < line {
                break;
            }
            order.pop();
        }
        let axes = order.iter().map(|&axis| (axis, shape[axis].div_ceil(edges[axis]))).collect();
        let grid = shape.iter().zip(edges).map(|(&len, edge)| Axis::regular(len, edge));
        let grid = grid.collect::<Result<_>>()?;
        let (file, skip) = (file.clone(), header.len);
        let bands = Self { file, member, data, skip, encoding: encoding.clone(), axes, band, line };
        let (footprint, limit) = (bands.footprint(), bands.file.limit());
        ensure!(
            footprint <= limit,
            TooLarge,
            "its index would take {footprint} bytes; the limit, max_metadata, is {limit}"
        );
        // No chunk is plain, though each has a step of its own.
        let encoding = Encoding { steps: vec![Step::Deflate], ..encoding };
        let (info, locator) = (header.info, Arc::new(bands));
        Ok(Chunked { info, grid, shards: Vec::new(), encoding, locator, codecs: Vec::new() })
    }

    fn count(&self) -> u64 {
        volume(self.axes.iter().map(|axis| axis.1))
    }

    fn footprint(&self) -> u64 {
        self.count().saturating_mul(size_of::<InflateState>() as u64)
    }

    async fn index(&self) -> Result<(Vec<Arc<Resume>>, u64)> {
        let mut stream = Stream::new(&self.file, self.data.clone());
        let (mut digest, mut scratch) = (Digest::new(CrcAlgorithm::Crc32IsoHdlc), vec![0; 1 << 18]);
        let (mut index, mut made) = (Vec::new(), 0);
        while made < self.member.len {
            let (state, start) = (stream.state.clone(), stream.position());
            let len = match made.checked_sub(self.skip) {
                None => self.skip,
                Some(done) => self.band.min(self.line - done % self.line),
            };
            for from in (0..len).step_by(scratch.len()) {
                let some = (len - from).min(scratch.len() as u64) as usize;
                stream.fill(&mut scratch[..some]).await?;
                digest.update(&scratch[..some]);
                tokio::task::yield_now().await;
            }
            if made > 0 {
                let stored = start..self.data.end.min(stream.position() + 8);
                index.push(Arc::new(Resume { state, stored, len: len as usize }));
            }
            made += len;
        }
        self.member.verify(digest.finalize() as u32, made)?;
        Ok((index, self.footprint()))
    }
}

#[async_trait::async_trait]
impl Locator for Bands {
    fn origin(&self) -> Origin {
        self.file.origin()
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        let id = 1 + u128::from(self.member.header);
        let index = self.file.cached_large(id, self.footprint(), self.index()).await;
        let index = index.map_err(|error| error.at(self.file.name()))?;
        let address = |cell: &Coords| {
            let number =
                self.axes.iter().fold(0, |number, &(axis, count)| number * count + cell[axis]);
            let resume = index[number as usize].clone();
            let address = self.file.address(resume.stored.clone());
            let steps = vec![Step::Other(resume)];
            address.encoded_as(Arc::new(Encoding { steps, ..self.encoding.clone() }))
        };
        Ok(cells.iter().map(address).collect())
    }
}
