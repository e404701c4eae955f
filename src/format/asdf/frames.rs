//! An array in an lz4 block of many frames, cut into chunks of about one frame each.
//!
//! The grid follows from the size of the first frame. Where the frames really are is learnt from
//! their headers, once, and only as far into the block as reads have gone.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::array::Layout;
use crate::codec::{Encoding, Frame, FrameSpan, LARGEST_FRAME, Order, Step};
use crate::error::{Result, ensure};
use crate::format::kit::File;
use crate::format::{Address, Chunked, Locator};
use crate::grid::{Axis, Coords};
use crate::memory::{KIB, MIB};
use crate::store::Origin;

/// Smaller frames take too many reads to find.
const SMALLEST_FRAME: u64 = 64 * KIB;
const MOST_FRAMES: usize = 1 << 20;

struct FrameLocator {
    file: File,
    /// The block's stored bytes.
    data: Range<u64>,
    /// The array as one chunk, which is how its checksum covers it.
    whole: Arc<Chunked>,
    layout: Layout,
    /// The axis along which a chunk has more than one index, but not all.
    cut: usize,
    /// The first index of each chunk along that axis, and then its extent.
    starts: Vec<u64>,
    encoding: Encoding,
    found: Mutex<Vec<LocatedFrame>>,
}

/// A frame, with its offset in the file and among the decoded bytes.
#[derive(Clone, Copy)]
struct LocatedFrame {
    frame: Frame,
    stored: u64,
    decoded: u64,
}

/// `whole` by frames, if its elements lie packed in the lz4 block at `data`; otherwise as it is.
pub async fn split(whole: Arc<Chunked>, file: &File, data: Range<u64>) -> Result<Arc<Chunked>> {
    let Order::Strided(layout, header) = &whole.encoding.order else { return Ok(whole) };
    let (shape, item) = (&whole.info.shape, whole.info.dtype.size());
    let mut order: Vec<usize> = (0..shape.len()).collect();
    order.sort_by_key(|&axis| Reverse(layout.strides[axis]));
    let packed = Layout::packed(shape, order.iter().copied(), item);
    let mut long = order.iter().copied().filter(|&axis| shape[axis] > 1);
    let is_packed = long.clone().all(|axis| layout.strides[axis] == packed.strides[axis]);
    // lz4 makes at most 255 bytes of one, which bounds the number of chunks.
    let plausible = header.decoded_len() / 255 <= data.end - data.start && data.end <= file.len();
    if !(header.is_lz4() && is_packed && plausible && header.decoded_len() > MIB) {
        return Ok(whole);
    }
    let size = Frame::parse(&file.read(data.start..data.start + Frame::HEADER).await?)?.decoded;
    if !(SMALLEST_FRAME..=LARGEST_FRAME as u64).contains(&size) || size >= header.decoded_len() {
        return Ok(whole);
    }
    let (unit, slowest) = (MIB.next_multiple_of(size), long.clone().next());
    let Some(cut) = long.find(|&axis| layout.strides[axis] as u64 <= unit) else {
        return Ok(whole);
    };
    let (stride, offset) = (layout.strides[cut] as u64, layout.offset as u64);
    let mut starts: Vec<u64> = if slowest == Some(cut) {
        // A chunk has the rows that begin in one frame, so it needs only the start of the next.
        let later = (offset / unit + 1..).map(|n| (n * unit - offset).div_ceil(stride));
        std::iter::once(0).chain(later).take_while(|&start| start < shape[cut]).collect()
    } else {
        (0..shape[cut]).step_by((unit / stride) as usize).collect()
    };
    starts.push(shape[cut]);
    let axis = |axis: usize| match layout.strides[axis] as u64 {
        _ if axis == cut => {
            Axis::new(shape[cut], starts.windows(2).map(|two| (two[1] - two[0], 1)))
        }
        own if own > stride => Axis::regular(shape[axis], 1),
        _ => Axis::whole(shape[axis]),
    };
    let grid: Vec<Axis> = (0..shape.len()).map(axis).collect::<Result<_>>()?;
    let steps = vec![Step::Other(Arc::new(FrameSpan { skip: 0, len: 0, stored: 0 }))];
    let encoding = Encoding { steps, order: Order::Packed(order), ..whole.encoding.clone() };
    let (info, codecs, layout) = (whole.info.clone(), whole.codecs.clone(), layout.clone());
    let frames = FrameLocator {
        file: file.clone(),
        data,
        whole,
        layout,
        cut,
        starts,
        encoding: encoding.clone(),
        found: Mutex::default(),
    };
    Ok(Arc::new(Chunked {
        info,
        grid,
        shards: Vec::new(),
        encoding,
        locator: Arc::new(frames),
        codecs,
    }))
}

impl FrameLocator {
    /// The decoded bytes of a chunk.
    fn bytes(&self, cell: &[u64]) -> Range<u64> {
        let stride = |axis: usize| self.layout.strides[axis] as u64;
        let others = (0..cell.len()).filter(|&axis| axis != self.cut);
        let base =
            self.layout.offset as u64 + others.map(|axis| cell[axis] * stride(axis)).sum::<u64>();
        let at = |chunk: u64| base + self.starts[chunk as usize] * stride(self.cut);
        at(cell[self.cut])..at(cell[self.cut] + 1)
    }

    /// Reads headers until the frames in `found` hold `len` bytes.
    async fn extend(&self, found: &mut Vec<LocatedFrame>, len: u64) -> Result<()> {
        loop {
            let (stored, decoded) = found.last().map_or((self.data.start, 0), |last| {
                (last.stored + last.frame.stored, last.decoded + last.frame.decoded)
            });
            if decoded >= len {
                return Ok(());
            }
            let header = stored..self.data.end.min(stored + Frame::HEADER);
            let frame = Frame::parse(&self.file.read_once(header).await?)?;
            ensure!(stored + frame.stored <= self.data.end, Damaged, "a block is cut short");
            let (size, count) = (frame.decoded, found.len());
            let fits = size <= LARGEST_FRAME as u64;
            ensure!(fits, TooLarge, "an lz4 frame has {size} bytes; the limit is 64 MiB");
            ensure!(count < MOST_FRAMES, TooLarge, "a block has over {MOST_FRAMES} lz4 frames");
            found.push(LocatedFrame { frame, stored, decoded });
        }
    }
}

#[async_trait::async_trait]
impl Locator for FrameLocator {
    fn origin(&self) -> Origin {
        self.file.origin()
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        let wanted: Vec<_> = cells.iter().map(|cell| self.bytes(cell)).collect();
        let mut found = self.found.lock().await;
        let end = wanted.iter().map(|bytes| bytes.end).max().unwrap_or(0);
        self.extend(&mut found, end).await.map_err(|error| error.at(self.file.name()))?;
        let holder = |byte: u64| found[found.partition_point(|one| one.decoded <= byte) - 1];
        let address = |bytes: Range<u64>| {
            let (first, last) = (holder(bytes.start), holder(bytes.end - 1));
            let stored =
                first.stored..last.stored + last.frame.enough_for(bytes.end - last.decoded);
            let span = FrameSpan {
                skip: (bytes.start - first.decoded) as usize,
                len: (bytes.end - bytes.start) as usize,
                stored: stored.end - stored.start,
            };
            let steps = vec![Step::Other(Arc::new(span))];
            self.file
                .address(stored)
                .encoded_as(Arc::new(Encoding { steps, ..self.encoding.clone() }))
        };
        Ok(wanted.into_iter().map(address).collect())
    }

    fn checksummed(&self) -> Option<&Chunked> {
        Some(&self.whole)
    }
}
