//! Segments that are image files of their own. The size in a picture's header is checked against
//! the segment's before any pixel is decoded.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Cursor;

use bytes::Bytes;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Segment;
use crate::array::Swap;
use crate::codec::le_u32;
use crate::error::{Error, Result, ensure, error};
use crate::memory::Buffer;

/// JPEG writers may round a segment up to whole blocks of this many pixels.
const BLOCK: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum PictureCodec {
    /// `tables` are shared by all segments. With `ycbcr`, colours are turned into RGB.
    Jpeg {
        tables: Bytes,
        ycbcr: bool,
    },
    Webp,
    Png,
}

/// What a picture's header says that it holds.
#[derive(Clone, Copy)]
struct PictureHeader {
    rows: usize,
    columns: usize,
    /// The bytes of one pixel.
    pixel: usize,
}

impl PictureCodec {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Jpeg { .. } => "jpeg",
            Self::Webp => "webp",
            Self::Png => "png",
        }
    }

    fn failure(&self, cause: impl Display) -> Error {
        error!(Damaged, "{} cannot decode it: {cause}", self.name())
    }

    pub(super) fn decode(&self, segment: &Segment, input: &[u8], out: &mut [u8]) -> Result<()> {
        match self {
            Self::Jpeg { tables, ycbcr } => self.jpeg(segment, &joined(tables, input), *ycbcr, out),
            Self::Webp => self.webp(segment, input, out),
            Self::Png => self.png(segment, input, out),
        }
    }

    fn jpeg(&self, segment: &Segment, input: &[u8], ycbcr: bool, out: &mut [u8]) -> Result<()> {
        // Two components have no colour space, which strict decoding takes for damage.
        let options = DecoderOptions::default()
            .set_strict_mode(segment.samples != 2)
            .set_max_width(segment.columns.next_multiple_of(BLOCK))
            .set_max_height(usize::from(u16::MAX));
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(input), options);
        decoder.decode_headers().map_err(|cause| self.failure(cause))?;
        let (Some(info), Some(stored)) = (decoder.info(), decoder.input_colorspace()) else {
            return Err(self.failure("it has no frame"));
        };
        // Only TIFF's tag says whether three components are YCbCr, unless the stream is JFIF.
        let jfif = input.get(6..11) == Some(b"JFIF\0");
        let wanted = match stored {
            ColorSpace::YCbCr if ycbcr || jfif => ColorSpace::RGB,
            ColorSpace::YCCK => ColorSpace::CMYK,
            same => same,
        };
        decoder.set_options(options.jpeg_set_out_colorspace(wanted));
        let (rows, columns) = (info.height.into(), info.width.into());
        let frame = PictureHeader { rows, columns, pixel: wanted.num_components() };
        frame.place(segment, out, |out| decoder.decode_into(out).map_err(|e| self.failure(e)))
    }

    fn webp(&self, segment: &Segment, input: &[u8], out: &mut [u8]) -> Result<()> {
        let mut decoder =
            image_webp::WebPDecoder::new(Cursor::new(input)).map_err(|e| self.failure(e))?;
        ensure!(!decoder.is_animated(), Damaged, "it holds an animation");
        decoder.set_memory_limit(out.len().saturating_mul(4).max(1 << 20));
        let (columns, rows) = decoder.dimensions();
        // The decoder makes room for a lossy frame before it compares that with the canvas.
        let agrees = lossy_frames(input).all(|size| size == (columns, rows));
        ensure!(agrees, Damaged, "it holds a WebP frame of another size than its canvas");
        let pixel = 3 + usize::from(decoder.has_alpha());
        let frame = PictureHeader { rows: rows as usize, columns: columns as usize, pixel };
        frame.place(segment, out, |out| decoder.read_image(out).map_err(|e| self.failure(e)))
    }

    fn png(&self, segment: &Segment, input: &[u8], out: &mut [u8]) -> Result<()> {
        let decoder = png::Decoder::new(Cursor::new(input));
        let mut reader = decoder.read_info().map_err(|cause| self.failure(cause))?;
        let (info, bits) = (reader.info(), segment.sample.bits());
        ensure!(info.bit_depth as usize == bits, Damaged, "it holds a PNG of another depth");
        let (rows, columns) = (info.height as usize, info.width as usize);
        let frame = PictureHeader { rows, columns, pixel: info.bytes_per_pixel() };
        frame.place(segment, out, |out| {
            reader.next_frame(out).map(drop).map_err(|cause| self.failure(cause))
        })?;
        Swap::of(&segment.sample.dtype(), true).apply(out);
        Ok(())
    }
}

/// The width and height of each lossy frame among the chunks of a WebP file.
fn lossy_frames(input: &[u8]) -> impl Iterator<Item = (u32, u32)> {
    let next = |&at: &usize| Some(at + 8 + le_u32(input, at + 4).ok()?.next_multiple_of(2));
    std::iter::successors(Some(12), next).filter_map(|at| {
        let sides = le_u32(input.get(at..)?.strip_prefix(b"VP8 ")?, 10).ok()? as u32;
        Some((sides & 0x3fff, sides >> 16 & 0x3fff))
    })
}

/// One JPEG stream, from the tables without their end marker and the segment without its start.
fn joined<'a>(tables: &[u8], input: &'a [u8]) -> Cow<'a, [u8]> {
    let end = tables.windows(2).rposition(|marker| marker == b"\xff\xd9");
    match (end.map(|end| &tables[..end]), input.strip_prefix(b"\xff\xd8")) {
        (Some(tables), Some(rest)) => [tables, rest].concat().into(),
        _ => input.into(),
    }
}

impl PictureHeader {
    /// Has `decode` fill the top left corner of `out`. WebP leaves out an alpha that is opaque.
    fn place(
        self,
        segment: &Segment,
        out: &mut [u8],
        decode: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let Self { rows, columns, pixel } = self;
        let wanted = segment.samples * segment.sample.dtype().size();
        let fits = (segment.inside.0..=segment.tallest().next_multiple_of(BLOCK)).contains(&rows)
            && (segment.inside.1..=segment.columns.next_multiple_of(BLOCK)).contains(&columns)
            && (pixel == wanted || (pixel, segment.samples, wanted) == (3, 4, 4));
        ensure!(fits, Damaged, "it holds a picture of {columns} x {rows} pixels of {pixel} bytes");
        if (columns, pixel) == (segment.columns, wanted) && rows <= segment.rows {
            let (picture, padding) = out.split_at_mut(rows * columns * pixel);
            padding.fill(0);
            return decode(picture);
        }
        let mut picture = Buffer::new(rows * columns * pixel);
        decode(&mut picture)?;
        out.fill(u8::MAX);
        let rows = picture.chunks_exact(columns * pixel);
        for (from, to) in rows.zip(out.chunks_exact_mut(segment.columns * wanted)) {
            for (from, to) in from.chunks_exact(pixel).zip(to.chunks_exact_mut(wanted)) {
                to[..pixel].copy_from_slice(from);
            }
        }
        Ok(())
    }
}
