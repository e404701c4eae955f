//! `dtype`: conversions as NumPy's `astype` makes them, except that nothing overflows.

use crate::array::{DataType, Number, numbers, with_number};
use crate::error::{Result, bail, error, excerpt};
use crate::read::{Convert, Mapped, SharedValues, unchanged};

const TARGETS: &str = "bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, \
    bfloat16, float32, float64, complex64 and complex128";

/// `values` as the type with this Zarr or NumPy name.
pub fn cast(values: SharedValues, name: &str) -> Result<SharedValues> {
    let from = &values.info().dtype;
    let to = match DataType::from_numpy(name.trim()) {
        _ if name == from.to_string() => return Ok(values),
        Some((to, false)) => to,
        Some((_, true)) => bail!(BadRequest, "answers are little-endian; leave out the '>'"),
        None => bail!(BadRequest, "there is no type '{}'; there are {TARGETS}", excerpt(name)),
    };
    if to == *from {
        return Ok(values);
    }
    let convert = conversion(from, &to)
        .ok_or_else(|| error!(BadRequest, "{from} values cannot be cast to {to}"))?;
    Ok(Mapped::over(values, to, convert))
}

fn conversion(from: &DataType, to: &DataType) -> Option<Convert> {
    match (from, from.complex_part(), to.complex_part()) {
        (DataType::DateTime(_) | DataType::TimeDelta(_), ..) => {
            (*to == DataType::Int64).then(unchanged)
        }
        (_, Some(from), Some(to)) => conversion(&from, &to),
        (_, None, Some(part)) => Some(with_zero_imaginary(conversion(from, &part)?, part.size())),
        _ => {
            with_number!(from, F => with_number!(to, T => Some(real::<F, T>(to)), else None),
                else None)
        }
    }
}

fn with_zero_imaginary(real: Convert, part: usize) -> Convert {
    Box::new(move |from, to| {
        let mut reals = vec![0; to.len() / 2];
        real(from, &mut reals)?;
        to.fill(0);
        for (number, real) in to.chunks_exact_mut(2 * part).zip(reals.chunks_exact(part)) {
            number[..part].copy_from_slice(real);
        }
        Ok(())
    })
}

fn real<F: Number, T: Number>(dtype: &DataType) -> Convert {
    let (dtype, is_bool) = (dtype.clone(), *dtype == DataType::Bool);
    let fits = move |value: F| {
        let (cast, float) = (value.cast::<T>(), value.to_f64());
        match (F::FLOAT, T::FLOAT) {
            _ if is_bool => float == 0.0 || float == 1.0,
            (_, true) => cast.to_f64().is_finite() || !float.is_finite(),
            (false, false) => cast.to_i128() == value.to_i128(),
            (true, false) => {
                let (low, high) = (T::from_f64(f64::MIN).to_f64(), T::from_f64(f64::MAX).to_f64());
                // Next to the ends of a 64-bit type, adding or taking 1 changes nothing.
                (float > low - 1.0 || float == low) && float < high + 1.0
            }
        }
    };
    Box::new(move |from, to| {
        let mut all_fit = true;
        for (value, out) in numbers::<F>(from).zip(to.chunks_exact_mut(size_of::<T>())) {
            all_fit &= fits(value);
            value.cast::<T>().write(out);
        }
        let misfit = if all_fit { None } else { numbers::<F>(from).find(|&value| !fits(value)) };
        let shown = match misfit {
            None => return Ok(()),
            Some(value) if F::FLOAT => format!("{:?}", value.to_f64()),
            Some(value) => value.to_i128().to_string(),
        };
        bail!(BadRequest, "dtype: the value {shown} does not fit in {dtype}")
    })
}
