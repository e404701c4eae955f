//! LERC as libtiff stores it. A blob's own shape is checked before anything is allocated for it.

use lerc_core::PixelData;

use super::{Segment, Wrapper};
use crate::codec::{deflate, le_u32, zstd};
use crate::error::{Result, ensure, error};
use crate::memory::Buffer;

pub fn decode(
    segment: &Segment,
    wrapper: Wrapper,
    alpha: bool,
    input: &[u8],
    out: &mut [u8],
) -> Result<usize> {
    if wrapper == Wrapper::None {
        return decode_blobs(segment, alpha, input, out);
    }
    let mut blobs = Buffer::new(out.len() + out.len() / 3 + 256 * segment.samples + 4096);
    let len = match wrapper {
        Wrapper::Deflate => deflate::zlib(input, &mut blobs)?,
        _ => zstd::decode(input, &mut blobs, None)?,
    };
    decode_blobs(segment, alpha, &blobs[..len], out)
}

/// The rows of the blobs, the samples that each holds of a pixel, and their number.
fn measure(segment: &Segment, mut blobs: &[u8]) -> Result<(usize, usize, usize)> {
    let (mut first, mut count) = (None, 0);
    while first.is_none() || !blobs.is_empty() {
        ensure!(blobs.starts_with(b"Lerc2 "), Damaged, "it is not a LERC 2 blob");
        // Version 3 adds a checksum before the shape, and version 4 the depth after it.
        let version = le_u32(blobs, 6)?;
        let word = |n: usize| le_u32(blobs, 10 + 4 * (n + usize::from(version >= 3)));
        let (depth, len) = if version >= 4 { (word(2)?, word(5)?) } else { (1, word(4)?) };
        let shape = (word(0)?, depth);
        let fits = *first.get_or_insert(shape) == shape
            && shape.0 <= segment.rows
            && word(1)? == segment.columns
            && (1..=blobs.len()).contains(&len);
        ensure!(fits, Damaged, "it holds a LERC blob of another shape or length");
        (blobs, count) = (&blobs[len..], count + 1);
    }
    let (rows, depth) = first.unwrap_or_default();
    Ok((rows, depth, count))
}

/// There is one blob of whole pixels or, where their masks differ, one blob for each sample.
fn decode_blobs(segment: &Segment, alpha: bool, blobs: &[u8], out: &mut [u8]) -> Result<usize> {
    let (rows, depth, count) = measure(segment, blobs)?;
    let (columns, size, stored) = (segment.columns, segment.sample.bits() / 8, depth * count);
    let alpha = alpha && size == 1 && stored > 0 && stored == segment.samples - 1;
    ensure!(alpha || stored == segment.samples, Damaged, "its LERC blobs hold {stored} samples");

    let bands = lerc_reader::decode_band_set(blobs)
        .map_err(|cause| error!(Damaged, "LERC cannot decode it: {cause}"))?;
    let out = &mut out[..rows * segment.stored_row()];
    let (part, pixel) = (depth * size, segment.samples * size);
    for (band, (values, mask)) in bands.bands().iter().zip(bands.band_masks()).enumerate() {
        let missing = match values {
            PixelData::F32(_) => &f32::NAN.to_le_bytes()[..],
            PixelData::F64(_) => &f64::NAN.to_le_bytes()[..],
            _ => &[0; 8][..size],
        };
        let values = bytes_of(values);
        let fits = values.len() == rows * columns * part && missing.len() == size;
        ensure!(fits, Damaged, "it holds a LERC blob of another type");
        if part == pixel {
            out.copy_from_slice(values);
        } else {
            for (pixel, values) in out.chunks_exact_mut(pixel).zip(values.chunks_exact(part)) {
                pixel[band * part..][..part].copy_from_slice(values);
            }
        }
        if alpha {
            out.chunks_exact_mut(pixel).for_each(|samples| samples[pixel - 1] = u8::MAX);
        }
        let pixels = out.chunks_exact_mut(pixel).zip(mask.iter().flatten());
        for (samples, _) in pixels.filter(|(_, valid)| **valid == 0) {
            let masked = if alpha { samples } else { &mut samples[band * part..][..part] };
            masked.chunks_exact_mut(size).for_each(|sample| sample.copy_from_slice(missing));
        }
    }
    Ok(out.len())
}

fn bytes_of(values: &PixelData) -> &[u8] {
    use PixelData::{F32, F64, I8, I16, I32, U8, U16, U32};
    use bytemuck::cast_slice;
    match values {
        I8(values) => cast_slice(values),
        U8(values) => values,
        I16(values) => cast_slice(values),
        U16(values) => cast_slice(values),
        I32(values) => cast_slice(values),
        U32(values) => cast_slice(values),
        F32(values) => cast_slice(values),
        F64(values) => cast_slice(values),
    }
}
