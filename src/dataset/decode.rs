//! Unpacks and masks stored numbers, with xarray's arithmetic and result types.

use super::cf::{self, MISSING};
use crate::array::time::{NAT, TimeUnit};
use crate::array::{DataType, Number, numbers, varlen, with_number};
use crate::catalog::Node;
use crate::error::{Result, bail, ensure};
use crate::format::zarr::fill;
use crate::read::{Convert, Mapped, SharedValues, unchanged};

pub(super) const ESCAPE: &str = "decode=false gives the stored values";

/// How stored values become the ones that they stand for.
#[derive(Clone, Debug, PartialEq)]
pub struct Decoding {
    /// The stored type, with the sign that `_Unsigned` gives it.
    pub source: DataType,
    /// The stored elements that mean "missing", beginning with `_FillValue`. None is NaN.
    pub missing: Vec<Vec<u8>>,
    /// The least stored value that is not missing, and the greatest.
    pub valid: [Option<f64>; 2],
    pub scale: Option<f64>,
    pub offset: Option<f64>,
    pub dtype: DataType,
}

impl Decoding {
    /// `fills` are missing too. If `is_masked`, another array will blank some of the results.
    pub(super) fn new(node: &Node, fills: &[Vec<u8>], is_masked: bool) -> Result<Option<Self>> {
        let (attributes, array) = (node.attributes(), node.array()?);
        if attributes.is_empty() && fills.is_empty() && !is_masked {
            return Ok(None);
        }
        let stored = &array.values.info().dtype;
        let source = cf::with_declared_sign(stored, attributes);
        let Some(promoted) = promoted(&source).filter(|_| is_masked || source != DataType::Bool)
        else {
            let has_blank = !is_masked || is_text(&source);
            ensure!(has_blank, BadRequest, "{source} values cannot be masked; {ESCAPE}");
            return Ok(None);
        };
        let (scale, offset) =
            (cf::factor(attributes, "scale_factor")?, cf::factor(attributes, "add_offset")?);
        let is_packed = scale.is_some() || offset.is_some();
        ensure!(
            source.is_real() || !is_packed,
            Unsupported,
            "packed {source} is not supported; {ESCAPE}"
        );

        let declared = cf::declared_missing(attributes, &source);
        let element =
            |value| fill::parse(value, stored).or_else(|_| fill::parse(value, &source)).ok();
        let mut missing = Vec::new();
        let mut seen = std::collections::BTreeSet::new();
        for element in declared.iter().filter_map(element).chain(fills.iter().cloned()) {
            if !is_blank(&source, &element) && seen.insert(element.clone()) {
                missing.push(element);
            }
        }
        let valid = cf::valid_range(attributes, &source, scale, offset);
        // An integer type is promoted even by a missing value that it cannot hold.
        let promotes =
            is_masked || !declared.is_empty() || !missing.is_empty() || valid != [None; 2];
        // Numbers in JSON are doubles, and so are xarray's results with them, except that floats
        // whose missing value is already NaN are unpacked in their own type.
        let names_missing =
            array.mask.is_some() || MISSING.iter().any(|&name| attributes.contains_key(name));
        let is_narrow = matches!(source, DataType::Float16 | DataType::Float32);
        let dtype = match (is_packed, promotes) {
            (true, _) if is_narrow && names_missing && missing.is_empty() => source.clone(),
            (true, _) if promoted == DataType::Float32 && is_single(node, scale, offset) => {
                promoted
            }
            (true, _) => DataType::Float64,
            (false, true) => promoted,
            (false, false) => source.clone(),
        };
        let changes = is_packed || dtype != *stored || !missing.is_empty() || valid != [None; 2];
        Ok(changes.then_some(Self { source, missing, valid, scale, offset, dtype }))
    }

    /// The narrowest type that holds the values of `dtype` and a missing one, and that element.
    pub fn with_blank(dtype: &DataType) -> Option<(DataType, Vec<u8>)> {
        promoted(dtype).map(|promoted| (promoted.clone(), blank(&promoted)))
    }

    pub fn is_packed(&self) -> bool {
        self.scale.is_some() || self.offset.is_some()
    }

    /// The same for labels, which a valid range does not hide. If they count time, 64-bit integers
    /// become NaT and not NaN: as floats, nanoseconds since 1970 would lose their last digits.
    pub(super) fn for_labels(self, counts_time: bool) -> Self {
        let is_ticks = counts_time && self.source == DataType::Int64 && !self.is_packed();
        let ticks = || DataType::TimeDelta(TimeUnit::GENERIC);
        let (source, dtype) = if is_ticks { (ticks(), ticks()) } else { (self.source, self.dtype) };
        Self { valid: [None; 2], source, dtype, ..self }
    }

    pub fn apply(self, values: SharedValues) -> SharedValues {
        Mapped::over(values, self.dtype.clone(), self.conversion())
    }

    fn conversion(self) -> Convert {
        let masks = !self.missing.is_empty() || self.valid != [None; 2];
        match self.dtype {
            _ if self.dtype == self.source && !self.is_packed() && !masks => unchanged(),
            DataType::Float64 => {
                with_number!(self.source, F => self.real::<F, f64>(), else self.blanking())
            }
            DataType::Float32 => {
                with_number!(self.source, F => self.real::<F, f32>(), else self.blanking())
            }
            DataType::Float16 => self.real::<half::f16, half::f16>(),
            DataType::BFloat16 => self.real::<half::bf16, half::bf16>(),
            _ => self.blanking(),
        }
    }

    fn real<F: Number, T: Number>(self) -> Convert {
        let missing: Vec<F> = self.missing.iter().map(|element| F::read(element)).collect();
        let (low, high) = (self.valid[0].unwrap_or(f64::NAN), self.valid[1].unwrap_or(f64::NAN));
        let is_invalid = move |stored: F| (stored.to_f64() < low) | (stored.to_f64() > high);
        // Every step is rounded to the result's type, as it is in NumPy.
        let rounded = |number: f64| T::from_f64(number).to_f64();
        // Multiplying by one and adding minus zero change no number, not even a zero's sign.
        let (scale, offset) =
            (rounded(self.scale.unwrap_or(1.0)), rounded(self.offset.unwrap_or(-0.0)));
        Box::new(move |from, to| {
            if !F::FLOAT && size_of::<F>() == 8 {
                refuse_rounding(from, |stored| missing.contains(&stored) || is_invalid(stored))?;
            }
            // Most arrays have one missing value, which needs no pass of its own.
            let first = missing.first().copied();
            let masked = |stored: F, value: f64| {
                T::from_f64(if Some(stored) == first { f64::NAN } else { value })
            };
            if self.is_packed() {
                let unpacked = |stored: F| rounded(stored.to_f64() * scale) + offset;
                update(from, to, |stored, _| masked(stored, unpacked(stored)));
            } else {
                update(from, to, |stored: F, _| masked(stored, stored.to_f64()));
            }
            let nan = T::from_f64(f64::NAN);
            for &missing in missing.iter().skip(1) {
                update(from, to, |stored: F, value| if stored == missing { nan } else { value });
            }
            if self.valid != [None; 2] {
                update(from, to, |stored, value| if is_invalid(stored) { nan } else { value });
            }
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

/// Sets each element of `to` from the stored one and its present value.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn update<F: Number, T: Number, U: Fn(F, T) -> T>(from: &[u8], to: &mut [u8], value: U) {
    for (stored, out) in numbers::<F>(from).zip(to.chunks_exact_mut(size_of::<T>())) {
        value(stored, T::read(out)).write(out);
    }
}

/// Whether the file's packing attributes are float32, in which xarray then unpacks.
///
/// Formats widen them exactly, which gives digits that nobody writes: 0.009999999776482582. A
/// factor such as 0.5 could be either type, and is taken as float64, which loses nothing.
fn is_single(node: &Node, scale: Option<f64>, offset: Option<f64>) -> bool {
    if node.description.format == "fits" {
        // Astropy unpacks narrow pixels in float32. That is kept unless the offset would drown them.
        let (scale, offset) = (scale.unwrap_or(1.0).abs(), offset.unwrap_or(0.0).abs());
        return (1e-30..1e30).contains(&scale) && offset <= scale * 131_072.0;
    }
    let factors = || scale.into_iter().chain(offset);
    matches!(node.description.format, "netcdf3" | "netcdf4" | "hdf5")
        && scale.is_some()
        && factors().all(|factor| f64::from(factor as f32) == factor)
        && factors().any(|factor| !is_short_decimal(factor))
}

/// Whether `number` is a decimal of so few digits that a float32 would be shown with the same.
pub fn is_short_decimal(number: f64) -> bool {
    zmij::Buffer::new().format(number as f32).parse() == Ok(number)
}

/// `values` in a type that has a blank.
pub(super) fn with_blank(values: SharedValues) -> Result<SharedValues> {
    let source = values.info().dtype.clone();
    match promoted(&source) {
        _ if is_text(&source) => Ok(values),
        Some(dtype) => {
            let (missing, valid) = (Vec::new(), [None; 2]);
            Ok(Decoding { source, missing, valid, scale: None, offset: None, dtype }.apply(values))
        }
        None => bail!(BadRequest, "{source} values cannot be masked; {ESCAPE}"),
    }
}

pub(super) fn is_text(dtype: &DataType) -> bool {
    dtype.is_varlen() || matches!(dtype, DataType::Utf32(_) | DataType::PaddedBytes(_))
}

fn refuse_rounding<F: Number>(stored: &[u8], is_missing: impl Fn(F) -> bool) -> Result<()> {
    let rounds = |value: &F| {
        let exact = value.to_i128();
        exact.abs() > 1 << 53 && value.to_f64() as i128 != exact && !is_missing(*value)
    };
    match numbers::<F>(stored).find(rounds).map(F::to_i128) {
        Some(value) => bail!(BadRequest, "decoding would round {value} to a float64; {ESCAPE}"),
        None => Ok(()),
    }
}

/// The narrowest type that holds both the values of `dtype` and a blank.
pub(super) fn promoted(dtype: &DataType) -> Option<DataType> {
    use DataType::*;
    match dtype {
        Bool | Int8 | UInt8 | Int16 | UInt16 => Some(Float32),
        Int32 | UInt32 | Int64 | UInt64 => Some(Float64),
        Complex64 | Complex128 | DateTime(_) | TimeDelta(_) => Some(dtype.clone()),
        _ => dtype.is_float().then(|| dtype.clone()),
    }
}

/// NaN, NaT or empty text.
pub(super) fn blank(dtype: &DataType) -> Vec<u8> {
    match dtype.complex_part() {
        Some(part) => blank(&part).repeat(2),
        None if is_text(dtype) => vec![0; dtype.size()],
        None => {
            with_number!(dtype,
                T => bytemuck::bytes_of(&<T as Number>::from_f64(f64::NAN)).into(),
                else NAT.to_le_bytes().into())
        }
    }
}

/// Whether `element` is what a missing one is decoded to.
pub fn is_blank(dtype: &DataType, element: &[u8]) -> bool {
    match dtype.complex_part() {
        Some(part) => element.chunks(part.size()).any(|half| is_blank(&part, half)),
        None if dtype.is_varlen() => element[varlen::SLOT / 2..].iter().all(|&byte| byte == 0),
        None => {
            with_number!(dtype, T => T::read(element).to_f64().is_nan(),
                else element == blank(dtype))
        }
    }
}
