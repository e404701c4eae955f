//! Codecs that compute each number from stored ones, with NumPy's arithmetic.

use super::room;
use crate::array::{DataType, Number, numbers, with_number};
use crate::error::{Result, ensure};

#[derive(Clone, Debug)]
pub enum Operation {
    /// A running sum over the flat chunk.
    Delta,
    /// `x / scale + offset`, in the stored type if that is a float, and otherwise in `f64`.
    FixedScaleOffset { scale: f64, offset: f64 },
}

#[derive(Clone, Debug)]
pub struct Filter {
    operation: Operation,
    pub(super) stored: DataType,
    decoded: DataType,
}

impl Filter {
    pub fn new(operation: Operation, stored: DataType, decoded: DataType) -> Result<Self> {
        for dtype in [&stored, &decoded] {
            let numeric = with_number!(dtype, T => size_of::<T>() > 0, else false);
            ensure!(numeric, Unsupported, "filters on {dtype} are not supported");
        }
        Ok(Self { operation, stored, decoded })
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
            with_number!(self.decoded, D => self.apply::<S, D>(input, out), else {})
        }, else {});
        Ok(out.len())
    }

    fn apply<S: Number, D: Number>(&self, input: &[u8], out: &mut [u8]) {
        let pairs = numbers::<S>(input).zip(out.chunks_exact_mut(size_of::<D>()));
        match self.operation {
            Operation::Delta => {
                let mut sum = None::<D>;
                for (step, out) in pairs {
                    sum.insert(sum.map_or(step.cast(), |sum| sum.plus(step.cast()))).write(out);
                }
            }
            Operation::FixedScaleOffset { scale, offset } => {
                let round = |value: f64| if S::FLOAT { S::from_f64(value).to_f64() } else { value };
                let (scale, offset) = (round(scale), round(offset));
                for (value, out) in pairs {
                    D::from_f64(round(round(value.to_f64() / scale) + offset)).write(out);
                }
            }
        }
    }
}
