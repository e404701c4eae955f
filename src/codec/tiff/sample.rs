//! The kinds of sample that TIFF stores, and widening those that no data type holds as they are.

use crate::array::{DataType, Swap};
use crate::error::{Result, bail};

/// A `SampleFormat` with a `BitsPerSample` that it can have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    format: SampleKind,
    bits: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SampleKind {
    Unsigned,
    Signed,
    Float,
    ComplexInteger,
    Complex,
}

impl Sample {
    pub fn new(format: u64, bits: u64) -> Result<Self> {
        let format = match (format, bits) {
            (1 | 4, 1..=64) => SampleKind::Unsigned,
            (2, 1..=64) => SampleKind::Signed,
            (3, 16 | 24 | 32 | 64) => SampleKind::Float,
            (5, 32 | 64) => SampleKind::ComplexInteger,
            (6, 64 | 128) => SampleKind::Complex,
            _ => bail!(Unsupported, "samples of format {format} and {bits} bits are not supported"),
        };
        Ok(Self { format, bits: bits as usize })
    }

    pub fn bits(self) -> usize {
        self.bits
    }

    /// The narrowest type that holds every value.
    pub fn dtype(self) -> DataType {
        match (self.format, self.bits) {
            (SampleKind::Unsigned, 1) => DataType::Bool,
            (SampleKind::Unsigned, ..=8) => DataType::UInt8,
            (SampleKind::Unsigned, ..=16) => DataType::UInt16,
            (SampleKind::Unsigned, ..=32) => DataType::UInt32,
            (SampleKind::Unsigned, _) => DataType::UInt64,
            (SampleKind::Signed, ..=8) => DataType::Int8,
            (SampleKind::Signed, ..=16) => DataType::Int16,
            (SampleKind::Signed, ..=32) => DataType::Int32,
            (SampleKind::Signed, _) => DataType::Int64,
            (SampleKind::Float, 16) => DataType::Float16,
            (SampleKind::Float, ..=32) => DataType::Float32,
            (SampleKind::Float, _) => DataType::Float64,
            (SampleKind::ComplexInteger, 32) | (SampleKind::Complex, 64) => DataType::Complex64,
            (SampleKind::ComplexInteger | SampleKind::Complex, _) => DataType::Complex128,
        }
    }

    /// Whether a stored sample is an element of its data type.
    pub fn is_native(self) -> bool {
        self.bits == 8 * self.dtype().size()
    }

    /// Reverses the bytes of each word. Packed integers have no byte order.
    pub(super) fn swap(self, stored: &mut [u8]) {
        match (self.format, self.bits) {
            (SampleKind::Float, 24) => stored.chunks_exact_mut(3).for_each(<[u8]>::reverse),
            (SampleKind::ComplexInteger, bits) => Swap::Words(bits / 16).apply(stored),
            _ => Swap::of(&self.dtype(), self.is_native()).apply(stored),
        }
    }

    /// Turns one stored row into elements.
    pub(super) fn widen(self, stored: &[u8], out: &mut [u8]) {
        match (self.format, self.bits, self.dtype().size()) {
            (SampleKind::Float, ..) => convert(stored, out, |word| float24(word).to_le_bytes()),
            (SampleKind::ComplexInteger, 32, _) => {
                convert(stored, out, |word| f32::from(i16::from_le_bytes(word)).to_le_bytes());
            }
            (SampleKind::ComplexInteger, ..) => {
                convert(stored, out, |word| f64::from(i32::from_le_bytes(word)).to_le_bytes());
            }
            (.., 1) => self.unpack::<1>(stored, out),
            (.., 2) => self.unpack::<2>(stored, out),
            (.., 4) => self.unpack::<4>(stored, out),
            _ => self.unpack::<8>(stored, out),
        }
    }

    /// Integers of any width, packed from the highest bit.
    fn unpack<const SIZE: usize>(self, stored: &[u8], out: &mut [u8]) {
        let (mut bytes, mut window, mut held) = (stored.iter(), 0_u128, 0);
        let spare = 64 - self.bits;
        for element in out.as_chunks_mut::<SIZE>().0 {
            while held < self.bits {
                window = window << 8 | u128::from(*bytes.next().unwrap_or(&0));
                held += 8;
            }
            held -= self.bits;
            let top = ((window >> held) as u64) << spare;
            let value = match self.format {
                SampleKind::Signed => (top.cast_signed() >> spare).cast_unsigned(),
                _ => top >> spare,
            };
            element.copy_from_slice(&value.to_le_bytes()[..SIZE]);
        }
    }
}

fn convert<const FROM: usize, const TO: usize>(
    stored: &[u8],
    out: &mut [u8],
    word: impl Fn([u8; FROM]) -> [u8; TO],
) {
    for (from, to) in stored.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
        *to = word(*from);
    }
}

/// A sign, seven bits of exponent with a bias of 63, and sixteen bits of fraction.
fn float24([low, high, top]: [u8; 3]) -> f32 {
    let fraction = u32::from(u16::from_le_bytes([low, high]));
    let magnitude = match u32::from(top & 0x7f) {
        0 => fraction as f32 * 2_f32.powi(-78),
        0x7f => f32::from_bits(0xff << 23 | fraction << 7),
        exponent => f32::from_bits((exponent + 64) << 23 | fraction << 7),
    };
    if top & 0x80 == 0 { magnitude } else { -magnitude }
}
