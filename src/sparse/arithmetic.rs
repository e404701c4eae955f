//! The little arithmetic that sparse values need, on little-endian elements.

use crate::array::{DataType, Number, numbers, with_number};

/// Adds as SciPy does: integers wrap, and booleans are either.
pub fn add(dtype: &DataType, sum: &mut [u8], term: &[u8]) {
    if *dtype == DataType::Bool {
        sum[0] = u8::from(sum[0] != 0 || term[0] != 0);
        return;
    }
    with_number!(dtype.complex_part().as_ref().unwrap_or(dtype), T => {
        for (sum, term) in sum.chunks_exact_mut(size_of::<T>()).zip(numbers::<T>(term)) {
            T::read(sum).plus(term).write(sum);
        }
    }, else {});
}

/// Negates real numbers.
pub fn negate(dtype: &DataType, values: &mut [u8]) {
    with_number!(dtype, T => {
        for bytes in values.chunks_exact_mut(size_of::<T>()) {
            let value = T::read(bytes);
            match T::FLOAT {
                true => T::from_f64(-value.to_f64()).write(bytes),
                false => T::from_i128(-value.to_i128()).write(bytes),
            }
        }
    }, else {});
}
