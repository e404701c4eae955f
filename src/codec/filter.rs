//! Codecs that compute each number from stored ones, with NumPy's arithmetic.

use super::{Cast, room};
use crate::array::{DataType, Number, numbers, with_number};
use crate::error::{Result, ensure, error};

#[derive(Clone, Debug)]
pub enum Operation {
    /// A running sum over the flat chunk.
    Delta,
    /// `x / scale + offset`, in the stored type if that is a float, and otherwise in `f64`.
    FixedScaleOffset {
        scale: f64,
        offset: f64,
    },
    /// `x / scale + offset` in the elements' own type, where integers must come out exactly.
    ScaleOffset {
        scale: Vec<u8>,
        offset: Vec<u8>,
    },
    /// NumPy's `astype`.
    AsType,
    Cast(Cast),
}

#[derive(Clone, Debug)]
pub struct Filter {
    operation: Operation,
    pub(super) stored: DataType,
    decoded: DataType,
}

impl Filter {
    pub fn new(operation: Operation, stored: DataType, decoded: DataType) -> Result<Self> {
        Self::check(&stored).and(Self::check(&decoded))?;
        Ok(Self { operation, stored, decoded })
    }

    /// Refuses a type whose elements are not real numbers.
    pub fn check(dtype: &DataType) -> Result<()> {
        ensure!(dtype.is_real(), Unsupported, "this codec is not supported on {dtype}");
        Ok(())
    }

    /// Whether each element is decoded alone, so that their order does not matter.
    pub fn is_elementwise(&self) -> bool {
        !matches!(self.operation, Operation::Delta)
    }

    pub(super) fn encoded_len(&self, decoded: u64) -> u64 {
        (decoded / self.decoded.size() as u64).saturating_mul(self.stored.size() as u64)
    }

    pub(super) fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let out = room(out, input.len() / self.stored.size() * self.decoded.size())?;
        with_number!(self.stored, S => {
            with_number!(self.decoded, D => self.apply::<S, D>(input, out)?, else {})
        }, else {});
        Ok(out.len())
    }

    fn apply<S: Number, D: Number>(&self, input: &[u8], out: &mut [u8]) -> Result<()> {
        let pairs = numbers::<S>(input).zip(out.chunks_exact_mut(size_of::<D>()));
        match self.operation {
            // NumPy sums in the wider of the two types.
            Operation::Delta if S::FLOAT && size_of::<S>() > size_of::<D>() => {
                running_sum::<S, S, D>(input, out)
            }
            Operation::Delta => running_sum::<S, D, D>(input, out),
            Operation::FixedScaleOffset { scale, offset } => {
                let round = |value: f64| if S::FLOAT { S::from_f64(value).to_f64() } else { value };
                let (scale, offset) = (round(scale), round(offset));
                for (value, out) in pairs {
                    D::from_f64(round(round(value.to_f64() / scale) + offset)).write(out);
                }
            }
            Operation::ScaleOffset { ref scale, ref offset } => {
                scale_offset(D::read(scale), D::read(offset), input, out)?;
            }
            Operation::AsType if self.decoded == DataType::Bool => {
                pairs.for_each(|(value, out)| out[0] = u8::from(value.to_f64() != 0.0));
            }
            Operation::AsType => pairs.for_each(|(value, out)| value.cast::<D>().write(out)),
            Operation::Cast(ref cast) => cast.apply::<S, D>(input, out)?,
        }
        Ok(())
    }
}

fn scale_offset<T: Number>(scale: T, offset: T, input: &[u8], out: &mut [u8]) -> Result<()> {
    let pairs = numbers::<T>(input).zip(out.chunks_exact_mut(size_of::<T>()));
    if T::FLOAT {
        // A quotient that is rounded to `f64` and then to a shorter float is as if rounded once.
        pairs.for_each(|(x, out)| T::from_f64(x.to_f64() / scale.to_f64()).plus(offset).write(out));
        return Ok(());
    }
    let (scale, offset) = (scale.to_i128(), offset.to_i128());
    for (x, out) in pairs {
        let x = x.to_i128();
        let exact = (x.checked_rem(scale) == Some(0)).then(|| x / scale + offset);
        let value = exact.map(T::from_i128).filter(|value| Some(value.to_i128()) == exact);
        let inexact =
            || error!(Damaged, "scale_offset: {x} / {scale} + {offset} is not of the array's type");
        value.ok_or_else(inexact)?.write(out);
    }
    Ok(())
}

/// numcodecs' `packbits`: a count of the unused bits, then eight booleans to a byte.
pub(super) fn unpack_bits(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let (&unused, packed) = input.split_first().ok_or_else(|| error!(Damaged, "it is empty"))?;
    let len = (8 * packed.len()).checked_sub(unused.into()).filter(|_| unused < 8);
    let len = len.ok_or_else(|| error!(Damaged, "it has {unused} unused bits"))?;
    for (flags, byte) in room(out, len)?.chunks_mut(8).zip(packed) {
        flags.iter_mut().enumerate().for_each(|(n, flag)| *flag = byte >> (7 - n) & 1);
    }
    Ok(len)
}

fn running_sum<S: Number, Sum: Number, D: Number>(input: &[u8], out: &mut [u8]) {
    let mut sum = None::<Sum>;
    for (step, out) in numbers::<S>(input).zip(out.chunks_exact_mut(size_of::<D>())) {
        sum.insert(sum.map_or(step.cast(), |sum| sum.plus(step.cast()))).cast::<D>().write(out);
    }
}
