//! Stored elements that are not yet values: padded compounds and strings, and numbers of odd widths.

use std::ops::Range;

use crate::codec::{Codec, room};
use crate::error::{Result, ensure};

/// Which bits of an element hold a number.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub big_endian: bool,
    pub offset: u32,
    pub precision: u32,
}

impl Bits {
    fn word(self, element: &[u8]) -> u128 {
        let fold = |sum: u128, &byte: &u8| sum << 8 | u128::from(byte);
        if self.big_endian { element.iter().fold(0, fold) } else { element.iter().rfold(0, fold) }
    }
}

/// The parts of a float, each as its lowest bit and its number of bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatFields {
    pub sign: u32,
    pub exponent: (u32, u32),
    pub mantissa: (u32, u32),
    pub bias: u32,
}

impl FloatFields {
    pub fn ieee(bits: u32, exponent: u32) -> Self {
        let (mantissa, bias) = (bits - 1 - exponent, (1 << (exponent - 1)) - 1);
        Self { sign: bits - 1, exponent: (mantissa, exponent), mantissa: (0, mantissa), bias }
    }

    pub fn fits_float32(&self) -> bool {
        self.mantissa.1 <= 23 && self.bias <= 127 && (1 << self.exponent.1) - 2 <= self.bias + 127
    }

    fn value(&self, word: u64) -> f64 {
        let field = |(at, len): (u32, u32)| word >> at & ((1 << len) - 1);
        let fraction = field(self.mantissa) as f64 / (1u64 << self.mantissa.1) as f64;
        let scale = |exponent: u64| (exponent as f64 - f64::from(self.bias)).exp2();
        let magnitude = match field(self.exponent) {
            0 => fraction * scale(1),
            exponent if exponent + 1 < 1 << self.exponent.1 => (1.0 + fraction) * scale(exponent),
            _ if fraction == 0.0 => f64::INFINITY,
            _ => f64::NAN,
        };
        if field((self.sign, 1)) == 1 { -magnitude } else { magnitude }
    }
}

/// Turns elements of `from` bytes into elements of `to` bytes. Neither is zero.
#[derive(Clone, Debug)]
pub struct Conversion {
    pub from: usize,
    pub to: usize,
    pub rule: ConversionRule,
}

#[derive(Clone, Debug)]
pub enum ConversionRule {
    /// The bytes stay as they are, in their byte order.
    Copy,
    /// Whatever follows a NUL is dropped.
    Terminated,
    SpacePadded,
    Integer {
        bits: Bits,
        signed: bool,
    },
    Float(Bits, FloatFields),
    /// These parts of the element, each of whole elements, are packed in this order.
    Fields(Vec<(Range<usize>, Conversion)>),
}

impl Conversion {
    pub fn is_copy(&self) -> bool {
        matches!(self.rule, ConversionRule::Copy)
    }

    /// Converts whole elements into the start of `out`, and returns the length of the result.
    pub fn apply(&self, stored: &[u8], out: &mut [u8]) -> usize {
        let len = stored.len() / self.from * self.to;
        let pairs = stored.chunks_exact(self.from).zip(out.chunks_exact_mut(self.to));
        let keep = |text: &[u8], len: usize, out: &mut [u8]| {
            out[..len].copy_from_slice(&text[..len]);
            out[len..].fill(0);
        };
        match &self.rule {
            ConversionRule::Copy => out[..len].copy_from_slice(&stored[..len]),
            ConversionRule::Terminated => pairs.for_each(|(text, out)| {
                keep(text, text.iter().position(|&byte| byte == 0).unwrap_or(text.len()), out);
            }),
            ConversionRule::SpacePadded => pairs.for_each(|(text, out)| {
                keep(text, text.iter().rposition(|&byte| byte != b' ').map_or(0, |n| n + 1), out);
            }),
            ConversionRule::Integer { bits, signed } => pairs.for_each(|(element, out)| {
                let unused = 128 - bits.precision;
                let top = bits.word(element) >> bits.offset << unused;
                let value = if *signed { (top as i128 >> unused) as u128 } else { top >> unused };
                out.copy_from_slice(&value.to_le_bytes()[..self.to]);
            }),
            ConversionRule::Float(bits, fields) => {
                pairs.for_each(|(element, out)| match fields.value(bits.word(element) as u64) {
                    value if self.to == 4 => out.copy_from_slice(&(value as f32).to_le_bytes()),
                    value => out.copy_from_slice(&value.to_le_bytes()),
                })
            }
            ConversionRule::Fields(fields) => pairs.for_each(|(element, out)| {
                fields.iter().fold(0, |at, (part, field)| {
                    at + field.apply(&element[part.clone()], &mut out[at..])
                });
            }),
        }
        len
    }
}

impl Codec for Conversion {
    fn bound(&self, decoded: u64) -> u64 {
        decoded.div_ceil(self.to as u64).saturating_mul(self.from as u64)
    }

    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let (len, size) = (input.len(), self.from);
        ensure!(len.is_multiple_of(size), Damaged, "{len} bytes are not whole elements of {size}");
        Ok(self.apply(input, room(out, len / size * self.to)?))
    }
}

/// Puts `fill` in the part of a chunk that lies beyond what its dataset holds.
#[derive(Debug)]
pub struct Pad {
    pub edges: Vec<u64>,
    /// How much of each edge is kept.
    pub kept: Vec<u64>,
    pub fill: Vec<u8>,
}

impl Pad {
    fn apply(&self, axis: usize, part: &mut [u8]) {
        let Some((&edge, &kept)) = self.edges.get(axis).zip(self.kept.get(axis)) else { return };
        let stride = part.len() / edge as usize;
        let (inside, beyond) = part.split_at_mut(kept as usize * stride);
        beyond
            .chunks_exact_mut(self.fill.len())
            .for_each(|element| element.copy_from_slice(&self.fill));
        if self.kept[axis + 1..] != self.edges[axis + 1..] {
            inside.chunks_exact_mut(stride).for_each(|part| self.apply(axis + 1, part));
        }
    }
}

impl Codec for Pad {
    fn bound(&self, decoded: u64) -> u64 {
        decoded
    }

    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let len = crate::grid::volume(self.edges.iter().copied().chain([self.fill.len() as u64]));
        ensure!(input.len() as u64 == len, Damaged, "it holds {} bytes, not {len}", input.len());
        let out = room(out, input.len())?;
        out.copy_from_slice(input);
        self.apply(0, out);
        Ok(input.len())
    }
}
