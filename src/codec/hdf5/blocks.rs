//! The lz4 and bitshuffle filters. Both start with the big-endian lengths of the whole and of a
//! block, and put its stored length before each block.

use crate::codec::{lz4, room, shuffle, zstd};
use crate::error::{Result, bail, ensure, error};
use crate::memory::Buffer;

fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    input.split_off(..len).ok_or_else(|| error!(Damaged, "it is cut short"))
}

fn number(input: &mut &[u8], width: usize) -> Result<usize> {
    Ok(take(input, width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}

fn block<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    number(input, 4).and_then(|len| take(input, len))
}

pub fn lz4(mut input: &[u8], out: &mut [u8]) -> Result<usize> {
    let (len, block_len) = (number(&mut input, 8)?, number(&mut input, 4)?);
    for out in room(out, len)?.chunks_mut(block_len.max(1)) {
        match block(&mut input)? {
            stored if stored.len() == out.len() => out.copy_from_slice(stored),
            stored => lz4::block(stored, out, out.len())?,
        }
    }
    Ok(len)
}

/// `values` are two version numbers, an element's size, the elements of a block and a compressor.
pub fn bitshuffle(values: &[u32], mut input: &[u8], out: &mut [u8]) -> Result<usize> {
    let [size, stated, compressor] = [2, 3, 4].map(|n| values.get(n).map_or(0, |&n| n as usize));
    ensure!(size > 0, Damaged, "its bitshuffle filter has no element size");
    let (len, stated) = match compressor {
        0 => (input.len(), stated),
        2 | 3 => (number(&mut input, 8)?, number(&mut input, 4)? / size),
        _ => bail!(Unsupported, "bitshuffle's compressor {compressor} is not supported"),
    };
    let elements = if stated == 0 { (8192 / size / 8 * 8).max(128) } else { stated };
    ensure!(elements.is_multiple_of(8), Damaged, "a bitshuffle block has {elements} elements");
    // Elements that do not make up eight are stored as they are.
    let (blocks, rest) = room(out, len)?.split_at_mut(len - len % (8 * size));
    let longest = (elements * size).min(len);
    let (mut bits, mut planes) = (Buffer::new(longest), Buffer::new(longest));
    for out in blocks.chunks_mut(elements * size) {
        let (len, bits) = (out.len(), &mut bits[..out.len()]);
        match compressor {
            0 => bits.copy_from_slice(take(&mut input, len)?),
            2 => lz4::block(block(&mut input)?, bits, len)?,
            _ => {
                let decoded = zstd::decode(block(&mut input)?, bits, None)?;
                ensure!(decoded == len, Damaged, "a bitshuffle block decodes to too few bytes");
            }
        }
        let count = len / size;
        bits.chunks(count)
            .zip(planes.chunks_mut(count))
            .for_each(|(bits, plane)| transpose(bits, plane));
        shuffle::unshuffle(&planes[..len], size, out, 0..len);
    }
    rest.copy_from_slice(take(&mut input, rest.len())?);
    Ok(len)
}

/// Turns eight rows, each with one bit of every byte, into those bytes.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn transpose(bits: &[u8], bytes: &mut [u8]) {
    let squares = bytes.as_chunks_mut::<8>().0;
    let rows: [_; 8] = std::array::from_fn(|row| &bits[row * squares.len()..][..squares.len()]);
    for (n, square) in squares.iter_mut().enumerate() {
        let mut word = u64::from_le_bytes(rows.map(|row| row[n]));
        for (shift, mask) in
            [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0xf0f0_f0f0)]
        {
            let swapped = (word ^ word >> shift) & mask;
            word ^= swapped ^ swapped << shift;
        }
        *square = word.to_le_bytes();
    }
}
