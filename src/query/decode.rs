//! `decode`: CF packing and missing values, and a format's own mask, with xarray's results.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::map::{Convert, Mapped, unchanged};
use super::mask::Masked;
use crate::array::time::NAT;
use crate::array::{Attributes, DataType, Number, numbers, with_number};
use crate::catalog::{Array, Node};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::Mask;
use crate::format::zarr::fill;
use crate::read::{Dense, Reading, SharedValues};

const MISSING: [&str; 2] = ["_FillValue", "missing_value"];
const ESCAPE: &str = "decode=false gives the stored values";

/// How stored values become the ones that they stand for.
#[derive(Clone)]
pub struct Decoding {
    /// The stored type, with the sign that `_Unsigned` gives it.
    source: DataType,
    /// The stored elements that mean "missing". None is NaN.
    missing: Vec<Vec<u8>>,
    scale: Option<f64>,
    offset: Option<f64>,
    pub dtype: DataType,
}

impl Decoding {
    /// `None` if the node's values stand for themselves.
    pub fn of(node: &Node) -> Result<Option<Self>> {
        Self::reading_as(node, &node.array()?.values.info().dtype)
    }

    /// The same, taking the stored bytes to be of type `stored`.
    pub fn reading_as(node: &Node, stored: &DataType) -> Result<Option<Self>> {
        let (attributes, mask) = (node.attributes(), &node.array()?.mask);
        if attributes.is_empty() && mask.is_none() {
            return Ok(None);
        }
        let has_mask_array = matches!(mask, Some(Mask::Array(_)));
        let source = with_declared_sign(stored, attributes);
        let Some(promoted) =
            promoted(&source).filter(|_| has_mask_array || source != DataType::Bool)
        else {
            ensure!(!has_mask_array, BadRequest, "{source} values cannot be masked; {ESCAPE}");
            return Ok(None);
        };
        let (scale, offset) =
            (factor(attributes, "scale_factor")?, factor(attributes, "add_offset")?);
        let is_packed = scale.is_some() || offset.is_some();
        ensure!(
            source.is_real() || !is_packed,
            Unsupported,
            "packed {source} is not supported; {ESCAPE}"
        );

        let declared = declared_missing(attributes, &source);
        let element =
            |value| fill::parse(value, stored).or_else(|_| fill::parse(value, &source)).ok();
        let mut missing: Vec<_> = declared.iter().filter_map(element).collect();
        if let Some(Mask::Value(element)) = mask {
            missing.push(element.to_vec());
        }
        // An integer type is promoted even by a missing value that it cannot hold.
        let promotes = has_mask_array || !declared.is_empty() || !missing.is_empty();
        missing.retain(|element| !is_blank(&source, element));
        missing.sort_unstable();
        missing.dedup();
        // Numbers in JSON are doubles, and so are xarray's results with them, except that floats
        // whose missing value is already NaN are unpacked in their own type.
        let names_missing =
            mask.is_some() || MISSING.iter().any(|&name| attributes.contains_key(name));
        let is_narrow = matches!(source, DataType::Float16 | DataType::Float32);
        let dtype = match (is_packed, promotes) {
            (true, _) if is_narrow && names_missing && missing.is_empty() => source.clone(),
            (true, _) => DataType::Float64,
            (false, true) => promoted,
            (false, false) => source.clone(),
        };
        let changes = is_packed || has_mask_array || dtype != *stored || !missing.is_empty();
        Ok(changes.then_some(Self { source, missing, scale, offset, dtype }))
    }

    /// Whether this only marks missing values among elements of type `stored`.
    pub fn only_masks(&self, stored: &DataType) -> bool {
        self.source == *stored && self.scale.is_none() && self.offset.is_none()
    }

    /// Decodes `values`, whose elements are missing wherever `mask` is not zero.
    pub fn apply(self, values: SharedValues, mask: Option<SharedValues>) -> SharedValues {
        let (dtype, blank) = (self.dtype.clone(), blank(&self.dtype));
        let values = Mapped::over(values, dtype, self.conversion());
        match mask {
            Some(mask) => Arc::new(Masked { values, mask, blank }),
            None => values,
        }
    }

    fn conversion(self) -> Convert {
        let is_packed = self.scale.is_some() || self.offset.is_some();
        match self.dtype {
            _ if self.dtype == self.source && !is_packed && self.missing.is_empty() => unchanged(),
            DataType::Float64 => {
                with_number!(self.source, F => self.real::<F, f64>(), else self.blanking())
            }
            DataType::Float32 => {
                with_number!(self.source, F => self.real::<F, f32>(), else self.blanking())
            }
            DataType::Float16 => self.real::<half::f16, half::f16>(),
            _ => self.blanking(),
        }
    }

    fn real<F: Number, T: Number>(self) -> Convert {
        let missing: Vec<F> = self.missing.iter().map(|element| F::read(element)).collect();
        // Multiplying by one and adding minus zero change no number, not even a zero's sign.
        let (scale, offset) = (self.scale.unwrap_or(1.0), self.offset.unwrap_or(-0.0));
        Box::new(move |from, to| {
            if !F::FLOAT && size_of::<F>() == 8 {
                refuse_rounding(from, &missing)?;
            }
            unpack::<F, T>(from, to, scale, offset, &missing);
            Ok(())
        })
    }

    /// For the types that have a blank of their own, and little use.
    fn blanking(self) -> Convert {
        let blank = blank(&self.dtype);
        Box::new(move |from, to| {
            to.copy_from_slice(from);
            for element in to.chunks_exact_mut(blank.len()) {
                if self.missing.iter().any(|missing| missing == element) {
                    element.copy_from_slice(&blank);
                }
            }
            Ok(())
        })
    }
}

/// The second array that marks the missing elements of this one, if there is one.
pub async fn mask_of(reading: &Reading, array: &Array) -> Result<Option<SharedValues>> {
    let Some(Mask::Array(mask)) = array.mask.clone() else { return Ok(None) };
    // Kept between requests, so that its chunks are found in the cache again.
    let open = move |_| std::future::ready(Ok((Dense::new(mask.clone()), 1024)));
    Ok(Some(reading.derived(array.id, "mask", open).await?))
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn unpack<F: Number, T: Number>(
    from: &[u8],
    to: &mut [u8],
    scale: f64,
    offset: f64,
    missing: &[F],
) {
    // Every step is rounded to the result's type, as it is in NumPy.
    let rounded = |number: f64| T::from_f64(number).to_f64();
    let (scale, offset) = (rounded(scale), rounded(offset));
    for (stored, out) in numbers::<F>(from).zip(to.chunks_exact_mut(size_of::<T>())) {
        T::from_f64(rounded(stored.to_f64() * scale) + offset).write(out);
    }
    for &missing in missing {
        for (stored, out) in numbers::<F>(from).zip(to.chunks_exact_mut(size_of::<T>())) {
            (if stored == missing { T::from_f64(f64::NAN) } else { T::read(out) }).write(out);
        }
    }
}

fn refuse_rounding<F: Number>(stored: &[u8], missing: &[F]) -> Result<()> {
    let rounds = |value: &F| {
        let exact = value.to_i128();
        exact.abs() > 1 << 53 && value.to_f64() as i128 != exact && !missing.contains(value)
    };
    match numbers::<F>(stored).find(rounds).map(F::to_i128) {
        Some(value) => bail!(BadRequest, "decoding would round {value} to a float64; {ESCAPE}"),
        None => Ok(()),
    }
}

/// The narrowest type that holds both the values of `dtype` and a blank.
fn promoted(dtype: &DataType) -> Option<DataType> {
    use DataType::*;
    match dtype {
        Bool | Int8 | UInt8 | Int16 | UInt16 => Some(Float32),
        Int32 | UInt32 | Int64 | UInt64 => Some(Float64),
        Complex64 | Complex128 | DateTime(_) | TimeDelta(_) => Some(dtype.clone()),
        _ => dtype.is_float().then(|| dtype.clone()),
    }
}

/// NaN, or NaT.
fn blank(dtype: &DataType) -> Vec<u8> {
    match dtype.complex_part() {
        Some(part) => blank(&part).repeat(2),
        None => {
            with_number!(dtype,
                T => bytemuck::bytes_of(&<T as Number>::from_f64(f64::NAN)).into(),
                else NAT.to_le_bytes().into())
        }
    }
}

fn is_blank(dtype: &DataType, element: &[u8]) -> bool {
    match dtype.complex_part() {
        Some(part) => element.chunks(part.size()).any(|half| is_blank(&part, half)),
        None => {
            with_number!(dtype, T => T::read(element).to_f64().is_nan(),
                else element == blank(dtype))
        }
    }
}

/// NetCDF-3 has no unsigned integers, so its files say in an attribute which ones are.
fn with_declared_sign(stored: &DataType, attributes: &Attributes) -> DataType {
    use DataType::*;
    let Some(flag) = attributes.get("_Unsigned") else { return stored.clone() };
    let unsigned = flag.as_bool().or_else(|| flag.as_str()?.to_ascii_lowercase().parse().ok());
    let pairs = [[Int8, UInt8], [Int16, UInt16], [Int32, UInt32], [Int64, UInt64]];
    match (pairs.iter().find(|pair| pair.contains(stored)), unsigned) {
        (Some(pair), Some(unsigned)) => pair[usize::from(unsigned)].clone(),
        _ => stored.clone(),
    }
}

/// NetCDF attributes are lists, and converters leave some of them so.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn factor(attributes: &Attributes, name: &str) -> Result<Option<f64>> {
    let Some(value) = attributes.get(name).filter(|value| !value.is_null()) else {
        return Ok(None);
    };
    let number = match items(value) {
        [Value::String(text)] => text.trim().parse().ok(),
        [number] => number.as_f64(),
        _ => None,
    };
    let invalid = || error!(Damaged, "{name} is {}, not a number; {ESCAPE}", excerpt(value));
    number.map(Some).ok_or_else(invalid)
}

/// `_FillValue` and `missing_value`, spelled as fill values are, without those that are NaN.
fn declared_missing(attributes: &Attributes, dtype: &DataType) -> Vec<Value> {
    let mut declared = Vec::new();
    for value in MISSING.iter().filter_map(|&name| attributes.get(name)) {
        let values = items(value).iter().map(without_base64);
        if dtype.complex_part().is_some() && values.len() == 2 {
            declared.push(values.collect());
        } else {
            declared.extend(values);
        }
    }
    // A finite number beyond the type's range must not come to match its infinities.
    let overflows = |number: f64| match dtype {
        _ if !dtype.is_float() => false,
        _ => with_number!(dtype, T => number.cast::<T>().to_f64().is_infinite(), else false),
    };
    declared.retain(|value| {
        !value.is_null() && value != "NaN" && !value.as_f64().is_some_and(overflows)
    });
    declared
}

/// In Zarr v3, xarray writes a float's `_FillValue` as the base64 of a double.
fn without_base64(value: &Value) -> Value {
    let bytes = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    match bytes.and_then(|bytes| bytes.try_into().ok()) {
        Some(double) => crate::format::json::float(f64::from_le_bytes(double)),
        None => value.clone(),
    }
}
