//! TIFF's predictors, which store each row as differences between neighbouring pixels.

use super::Segment;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predictor {
    None,
    /// Differences of whole samples as unsigned integers, even where they are floats.
    Horizontal,
    /// Differences of bytes, after a row's samples are split into planes from the highest byte.
    FloatingPoint,
}

impl Predictor {
    /// Restores whole `rows` in place, and makes their words little-endian.
    pub(super) fn undo(self, segment: &Segment, rows: &mut [u8]) {
        if self != Self::FloatingPoint && segment.big_endian {
            segment.sample.swap(rows);
        }
        let (size, samples) = (segment.sample.bits() / 8, segment.samples);
        let rows = rows.chunks_exact_mut(segment.stored_row());
        match self {
            Self::None => {}
            Self::Horizontal => rows.for_each(|row| accumulate(row, size, samples)),
            Self::FloatingPoint => {
                let mut planes = vec![0; segment.stored_row()];
                for row in rows {
                    accumulate(row, 1, samples);
                    planes.copy_from_slice(row);
                    match size {
                        2 => interleave::<2>(&planes, row),
                        3 => interleave::<3>(&planes, row),
                        4 => interleave::<4>(&planes, row),
                        _ => interleave::<8>(&planes, row),
                    }
                }
            }
        }
    }
}

/// Adds to each word of `size` bytes the one that lies `stride` words before it.
fn accumulate(row: &mut [u8], size: usize, stride: usize) {
    // With the stride known, the sums stay in registers.
    macro_rules! running {
        ($word:ty, $stride:literal) => {{
            let mut sums: [$word; $stride] = [0; $stride];
            for pixel in row.as_chunks_mut().0.as_chunks_mut::<$stride>().0 {
                for (word, sum) in pixel.iter_mut().zip(&mut sums) {
                    *sum = sum.wrapping_add(<$word>::from_le_bytes(*word));
                    *word = sum.to_le_bytes();
                }
            }
        }};
    }
    macro_rules! words {
        ($word:ty) => {
            match stride {
                1 => running!($word, 1),
                3 => running!($word, 3),
                4 => running!($word, 4),
                _ => {
                    let words = row.as_chunks_mut().0;
                    for n in stride..words.len() {
                        let before = <$word>::from_le_bytes(words[n - stride]);
                        words[n] =
                            before.wrapping_add(<$word>::from_le_bytes(words[n])).to_le_bytes();
                    }
                }
            }
        };
    }
    match size {
        1 => words!(u8),
        2 => words!(u16),
        4 => words!(u32),
        _ => words!(u64),
    }
}

fn interleave<const SIZE: usize>(planes: &[u8], row: &mut [u8]) {
    let words = row.as_chunks_mut::<SIZE>().0;
    let count = words.len();
    let planes: [&[u8]; SIZE] =
        std::array::from_fn(|byte| &planes[(SIZE - 1 - byte) * count..][..count]);
    for (n, word) in words.iter_mut().enumerate() {
        *word = std::array::from_fn(|byte| planes[byte][n]);
    }
}
