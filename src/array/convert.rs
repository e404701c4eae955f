//! Numbers in other types, where that loses nothing.

use super::{DataType, Number, numbers, with_number};

/// The same values in another type, if it holds them all exactly.
pub fn convert(values: &[u8], from: &DataType, to: &DataType) -> Option<Vec<u8>> {
    if let Some(part) = to.complex_part() {
        let parts = convert(values, from.complex_part().as_ref().unwrap_or(from), &part)?;
        let zero = vec![0; if from.complex_part().is_some() { 0 } else { part.size() }];
        return Some(
            parts
                .chunks_exact(part.size())
                .flat_map(|part| [part, &zero])
                .flatten()
                .copied()
                .collect(),
        );
    }
    let mut converted = vec![0; values.len() / from.size() * to.size()];
    let exact = with_number!(from, F => with_number!(to, T => {
        numbers::<F>(values).zip(converted.chunks_exact_mut(size_of::<T>())).all(|(value, out)| {
            let cast: T = value.cast();
            cast.write(out);
            let same = cast.to_f64() == value.to_f64() && cast.to_i128() == value.to_i128();
            same || value.to_f64().is_nan() && cast.to_f64().is_nan()
        })
    }, else false), else false);
    (exact && (*to != DataType::Bool || converted.iter().all(|&byte| byte <= 1)))
        .then_some(converted)
}

/// The type that NumPy gives to a mixture of `types`.
pub fn common_type<'a>(types: impl Iterator<Item = &'a DataType> + Clone) -> DataType {
    use DataType::*;
    let holds = |wide: &DataType, narrow: &DataType| {
        let (wide, narrow) = match (wide.complex_part(), narrow.complex_part()) {
            (None, Some(_)) => return false,
            (a, b) => (a.unwrap_or(wide.clone()), b.unwrap_or(narrow.clone())),
        };
        let signed = |dtype: &DataType| matches!(dtype, Int8 | Int16 | Int32 | Int64);
        let same_kind =
            !narrow.is_float() && !wide.is_float() && (signed(&wide) || !signed(&narrow));
        wide == narrow
            || narrow == Bool
            || wide == Float64
            || wide.size() > narrow.size() && (wide.is_float() || same_kind)
    };
    let ladder = [
        Bool, UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64, Float16, BFloat16, Float32,
        Float64, Complex64,
    ];
    ladder
        .into_iter()
        .find(|wide| types.clone().all(|narrow| holds(wide, narrow)))
        .unwrap_or(Complex128)
}
