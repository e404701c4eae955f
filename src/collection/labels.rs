//! One member's coordinate, in a form in which members compare whatever their units and packing.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::array::time::NAT;
use crate::array::{DataType, Number, Slab, numbers, varlen, with_number};
use crate::dataset::time::{Units, numpy_instant};

/// The key of a missing label.
pub const MISSING: i128 = i128::MAX;

/// The attributes by which numbers count time.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Clock {
    pub units: String,
    pub calendar: String,
}

impl Clock {
    pub fn parsed(&self) -> Option<Units> {
        Units::parse(&self.units, &self.calendar).ok().flatten()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LabelKind {
    /// Keys are instants.
    Dates,
    /// Keys are made by [`number_key`].
    Numbers,
    /// The same, of numbers that were rounded to 32 bits.
    Singles,
    /// Keys are digests, whose order means nothing.
    Names,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct MemberLabels {
    pub kind: LabelKind,
    /// One for each element. They are equal if the labels are.
    pub keys: Box<[i128]>,
    /// The elements as they are stored, unless they are text.
    pub stored: Box<[u8]>,
    pub texts: Box<[String]>,
    pub clock: Option<Box<Clock>>,
}

/// A key that sorts as numbers do, and holds every float and every 64-bit integer exactly.
fn number_key<T: Number>(number: T) -> i128 {
    let float = number.to_f64() + 0.0;
    let rest = if T::FLOAT { 0 } else { number.to_i128() - float as i128 };
    if float.is_nan() {
        MISSING
    } else {
        (i128::from(flipped(float.to_bits() as i64)) << 32) + rest
    }
}

/// Makes the bits of floats sort as the floats do, and undoes that.
fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// The number that has this key.
pub fn number<T: Number>(key: i128) -> T {
    let bits = (key.saturating_add(1 << 31) >> 32) as i64;
    let float = if key == MISSING { f64::NAN } else { f64::from_bits(flipped(bits) as u64) };
    if T::FLOAT {
        T::from_f64(float)
    } else {
        T::from_i128(float as i128 + key - (i128::from(bits) << 32))
    }
}

/// The instants that decoded elements stand for, if they are dates.
pub fn instants(
    dtype: &DataType,
    elements: &[u8],
    units: Option<Units>,
) -> Option<Vec<Option<i128>>> {
    match *dtype {
        DataType::DateTime(unit) => {
            Some(numbers(elements).map(|n| numpy_instant(unit, n)).collect())
        }
        _ => Some(units?.instants(dtype, elements)),
    }
}

/// The elements as text, if they are that. With a `width`, that many make one string.
fn texts(dtype: &DataType, slab: &Slab, width: usize) -> Option<Box<[String]>> {
    let elements = slab.values.chunks_exact((dtype.size() * width).max(1));
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let ended = |bytes: &[u8]| {
        lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii_end())
    };
    let wide =
        |bytes| numbers::<u32>(bytes).take_while(|&n| n != 0).filter_map(char::from_u32).collect();
    Some(match dtype {
        DataType::String | DataType::Bytes => {
            elements.map(|slot| lossy(varlen::resolve(slot, &slab.heap))).collect()
        }
        DataType::PaddedBytes(_) => elements.map(ended).collect(),
        DataType::Utf32(_) => elements.map(wide).collect(),
        _ => return None,
    })
}

impl MemberLabels {
    /// From elements that are decoded to `dtype`, and the same ones as they are `stored`.
    pub fn new(
        dtype: &DataType,
        decoded: &Slab,
        width: usize,
        stored: &[u8],
        clock: Option<Clock>,
    ) -> Self {
        let digest = |bytes: &[u8]| (XxHash3_128::oneshot(bytes) >> 1) as i128;
        if let Some(texts) = texts(dtype, decoded, width) {
            let keys = texts.iter().map(|text| digest(text.as_bytes())).collect();
            return Self { kind: LabelKind::Names, keys, stored: [].into(), texts, clock: None };
        }
        let elements = &decoded.values[..];
        let (kind, keys) = match instants(dtype, elements, clock.as_ref().and_then(Clock::parsed)) {
            Some(instants) => {
                (LabelKind::Dates, instants.iter().map(|n| n.unwrap_or(MISSING)).collect())
            }
            None if matches!(dtype, DataType::TimeDelta(_)) => {
                let key = |n: i64| if n == NAT { MISSING } else { number_key(n) };
                (LabelKind::Numbers, numbers(elements).map(key).collect())
            }
            None => {
                let kind = if *dtype == DataType::Float32 {
                    LabelKind::Singles
                } else {
                    LabelKind::Numbers
                };
                with_number!(dtype, T => (kind, numbers::<T>(elements).map(number_key).collect()),
                    else (LabelKind::Names, elements.chunks_exact(dtype.size().max(1)).map(digest).collect()))
            }
        };
        Self { kind, keys, stored: stored.into(), texts: [].into(), clock: clock.map(Box::new) }
    }

    /// Whether they are the same labels, as nearly as the less precise type can say.
    pub fn agree(&self, other: &Self) -> bool {
        let singles = |keys: &[i128]| {
            keys.iter().map(|&key| number::<f32>(key).to_bits()).collect::<Vec<_>>()
        };
        match (self.kind, other.kind) {
            (LabelKind::Singles, LabelKind::Numbers) | (LabelKind::Numbers, LabelKind::Singles) => {
                singles(&self.keys) == singles(&other.keys)
            }
            _ => std::ptr::eq(self, other) || self.kind == other.kind && self.keys == other.keys,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_numbers_and_their_order() {
        let integers = [i64::MIN, -(1 << 53) - 1, -3, 0, 7, (1 << 53) + 1, (1 << 53) + 2, i64::MAX];
        assert!(integers.map(number_key).is_sorted_by(|a, b| a < b));
        assert_eq!(integers.map(number_key).map(number::<i64>), integers);
        let floats = [f64::NEG_INFINITY, -2.5, -1e-300, 0.0, 0.1, 7.0, f64::MAX];
        assert!(floats.map(number_key).is_sorted_by(|a, b| a < b));
        assert_eq!(floats.map(number_key).map(number::<f64>), floats);
        assert_eq!((number_key(7u8), number_key(0)), (number_key(7.0f32), number_key(-0.0)));
    }
}
