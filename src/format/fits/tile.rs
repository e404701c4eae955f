//! Decodes one tile of a compressed image, as CFITSIO does, to exactly the pixels that it covers.

use std::sync::LazyLock;

use super::image::{Scaling, integers};
use super::rice;
use crate::array::{DataType, Number, Swap, numbers, with_number};
use crate::codec::{Codec, Step};
use crate::error::{Result, bail, ensure, error};
use crate::memory::Buffer;

const RANDOMS: usize = 10_000;
/// What stands for exactly zero under `SUBTRACTIVE_DITHER_2`.
const ZERO: i64 = -2_147_483_646;

/// The standard's sequence: Park and Miller's generator, in single precision.
static RANDOM: LazyLock<Vec<f32>> = LazyLock::new(|| {
    const MODULUS: u64 = (1 << 31) - 1;
    let seeds = std::iter::successors(Some(16_807), |seed| Some(seed * 16_807 % MODULUS));
    seeds.take(RANDOMS).map(|seed| (seed as f64 / MODULUS as f64) as f32).collect()
});

#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// Big-endian numbers, after any gzip step. Their width follows from their length.
    Plain {
        shuffled: bool,
    },
    /// Big-endian numbers of this type.
    Typed(DataType),
    Rice {
        width: usize,
        block: usize,
    },
    Hcompress {
        smooth: bool,
    },
    /// It holds no negative numbers, so unsigned pixels are stored without their offset.
    Plio,
}

#[derive(Clone, Copy, Debug)]
pub struct Quantized {
    pub scaling: Scaling,
    /// Where the tile starts in the random sequence, if it is dithered.
    pub dither: Option<usize>,
    pub keeps_zero: bool,
}

#[derive(Clone, Debug)]
pub struct Tile {
    pub method: Method,
    pub pixels: usize,
    /// The type of `ZBITPIX`, and the one that is served.
    pub stored: DataType,
    pub dtype: DataType,
    pub quantized: Option<Quantized>,
    /// The number that marks a missing pixel in this tile, and in an image of integers.
    pub null: Option<i64>,
    pub blank: Option<i64>,
}

impl Codec for Tile {
    fn bound(&self, _: u64) -> u64 {
        (self.pixels as u64).saturating_mul(12).saturating_add(4096)
    }

    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let len = self.pixels.saturating_mul(self.dtype.size());
        let out = out.get_mut(..len).ok_or_else(|| error!(Internal, "a tile has no room"))?;
        match self.method {
            Method::Rice { width, block } => {
                let mut values = vec![0; self.pixels];
                rice::decode(input, width, block, &mut values)?;
                let values = values.iter();
                let is_verbatim = !self.stored.is_float()
                    && width == self.stored.size()
                    && (self.null == self.blank || self.blank.is_none());
                let sign = self.sign() as i32;
                match width {
                    2 if is_verbatim => fill(values.map(|value| (value ^ sign) as u16), out),
                    4 if is_verbatim => fill(values.map(|value| value ^ sign), out),
                    1 => self.write(values.map(|&value| (value as u8).into()), out),
                    2 => self.write(values.map(|&value| (value as i16).into()), out),
                    _ => self.write(values.map(|&value| value.into()), out),
                }
            }
            Method::Hcompress { smooth } => {
                let mut values = vec![0; self.pixels];
                let shape = hcompress::read::HCDecoder::new()
                    .read64(input, smooth.into(), &mut values)
                    .map_err(|cause| error!(Damaged, "HCOMPRESS cannot decode it: {cause:?}"))?;
                ensure!(shape.0 * shape.1 == self.pixels, Damaged, "a tile has the wrong shape");
                // The library leaves 32-bit values at the start.
                let values: &[i32] = bytemuck::cast_slice(&values);
                self.write(values[..self.pixels].iter().map(|&value| value.into()), out);
            }
            Method::Plio => {
                let words = input.as_chunks().0.iter().map(|&word| i16::from_be_bytes(word));
                // The library writes one pixel more if the list goes on.
                let mut values = vec![0; self.pixels + 1];
                let words: Vec<_> = words.collect();
                let decoded = pliocomp::pl_l2pi(&words, 1, &mut values, self.pixels);
                ensure!(decoded == Some(self.pixels), Damaged, "PLIO cannot decode it");
                let offset = if self.dtype == DataType::UInt16 { 32_768 } else { 0 };
                self.write(values.iter().map(|&value| i64::from(value) - offset), out);
            }
            Method::Plain { shuffled } => {
                let holds_floats = self.stored.is_float() && self.quantized.is_none();
                let source = match (input.len() / self.pixels, holds_floats) {
                    (1, _) => DataType::UInt8,
                    (2, _) => DataType::Int16,
                    (4, false) => DataType::Int32,
                    (8, false) => DataType::Int64,
                    (4, true) => DataType::Float32,
                    (8, true) => DataType::Float64,
                    _ => {
                        bail!(Damaged, "a tile of {} pixels has {} bytes", self.pixels, input.len())
                    }
                };
                self.convert(input, &source, shuffled, out)?;
            }
            Method::Typed(ref source) => self.convert(input, source, false, out)?,
        }
        Ok(len)
    }
}

impl Tile {
    fn convert(
        &self,
        input: &[u8],
        source: &DataType,
        shuffled: bool,
        out: &mut [u8],
    ) -> Result<()> {
        let (len, pixels) = (input.len(), self.pixels);
        ensure!(
            len == pixels * source.size(),
            Damaged,
            "a tile of {pixels} pixels has {len} bytes"
        );
        let mut values = Buffer::new(len);
        match shuffled {
            true => {
                _ = Step::Shuffle(source.size()).decode_into(&input.to_vec().into(), &mut values)?
            }
            false => values.copy_from_slice(input),
        }
        Swap::of(source, true).apply(&mut values);
        if !source.is_float() {
            with_number!(source, T => {
                self.write(numbers::<T>(&values).map(|value| value.to_i128() as i64), out);
            }, else bail!(Damaged, "a tile holds {source}"));
        } else if *source == self.dtype {
            out.copy_from_slice(&values);
        } else if *source == DataType::Float32 && self.dtype == DataType::Float64 {
            fill(numbers::<f32>(&values).map(f64::from), out);
        } else {
            ensure!(self.dtype.is_float(), Damaged, "a tile of integers holds {source}");
            fill(numbers::<f64>(&values).map(|value| value as f32), out);
        }
        Ok(())
    }

    /// The bit that differs between a stored integer and the one that is served.
    fn sign(&self) -> i64 {
        i64::from(self.dtype != self.stored) << (8 * self.dtype.size() - 1)
    }

    /// Writes the pixels that decoded integers stand for.
    fn write(&self, values: impl Iterator<Item = i64>, out: &mut [u8]) {
        let Some(range) = integers(&self.stored) else {
            return match self.dtype {
                DataType::Float32 => self.write_floats::<f32>(values, out),
                _ => self.write_floats::<f64>(values, out),
            };
        };
        let (least, most) = range.into_inner();
        let sign = self.sign();
        let (null, blank) = self.null.zip(self.blank).unwrap_or_default();
        // Lossy compression can overshoot the type.
        let values = values
            .map(|value| if value == null { blank } else { value.max(least).min(most) } ^ sign);
        match self.dtype.size() {
            1 => fill(values.map(|value| value as u8), out),
            2 => fill(values.map(|value| value as u16), out),
            4 => fill(values.map(|value| value as u32), out),
            _ => fill(values, out),
        }
    }

    fn write_floats<T: Number>(&self, values: impl Iterator<Item = i64>, out: &mut [u8]) {
        let unscaled = Scaling { scale: 1.0, zero: 0.0 };
        let Scaling { scale, zero } = self.quantized.map_or(unscaled, |how| how.scaling);
        let or_null = |value: i64, float: f64| {
            T::from_f64(if Some(value) == self.null { f64::NAN } else { float })
        };
        let Some(Quantized { dither: Some(mut seed), keeps_zero, .. }) = self.quantized else {
            return fill(values.map(|value| or_null(value, value as f64 * scale + zero)), out);
        };
        let random = &RANDOM[..];
        let first = |seed: usize| (random[seed % RANDOMS] * 500.0) as usize;
        let mut next = first(seed);
        let restore = |value: i64| {
            let float = (value as f64 - f64::from(random[next]) + 0.5) * scale + zero;
            next += 1;
            if next == RANDOMS {
                seed += 1;
                next = first(seed);
            }
            or_null(value, if keeps_zero && value == ZERO { 0.0 } else { float })
        };
        fill(values.map(restore), out);
    }
}

fn fill<T: Number>(values: impl Iterator<Item = T>, out: &mut [u8]) {
    out.chunks_exact_mut(size_of::<T>()).zip(values).for_each(|(out, value)| value.write(out));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decodes `stored` to `values`, and then again with each of its bytes changed or cut off.
    fn survives(method: Method, stored: &[u8], values: &[i32]) {
        let (dtype, pixels) = (DataType::Int32, values.len());
        let tile = Tile {
            method,
            pixels,
            stored: dtype.clone(),
            dtype,
            quantized: None,
            null: None,
            blank: None,
        };
        let mut out = vec![0; 4 * pixels];
        tile.decode(stored, &mut out).unwrap();
        assert_eq!(numbers::<i32>(&out).collect::<Vec<_>>(), values);
        for at in 0..stored.len() {
            _ = tile.decode(&stored[..at], &mut out);
            for byte in [0, 1, 0x3f, 0x40, 0x7f, 0x80, 0xff, stored[at] ^ 0x10] {
                _ = tile.decode(&[&stored[..at], &[byte], &stored[at + 1..]].concat(), &mut out);
            }
        }
    }

    #[test]
    fn the_libraries_survive_the_change_of_any_byte() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (rows, columns) in [(4, 4), (9, 7), (5, 16)] {
            let values: Vec<i32> = (0..rows * columns).map(|_| rng.i32(0..3) * 5000).collect();
            let mut stored = Vec::new();
            let mut encoder = hcompress::write::HCEncoder::new(&mut stored);
            encoder.write(&mut values.clone(), columns, rows, 0).unwrap();
            survives(Method::Hcompress { smooth: true }, &stored, &values);
            let mut words = vec![0; pliocomp::pl_p2li_max_len(values.len())];
            let len = pliocomp::pl_p2li(&values, 0, &mut words, values.len()).unwrap();
            let stored: Vec<_> = words[..len].iter().flat_map(|word| word.to_be_bytes()).collect();
            survives(Method::Plio, &stored, &values);
        }
    }
}
