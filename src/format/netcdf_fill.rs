//! The default fill values that NetCDF-3 and NetCDF-4 share.

use crate::array::DataType;

/// What netCDF-C gives where nothing was written, in a variable with no fill value of its own.
pub fn netcdf_default_fill(dtype: &DataType) -> Option<Vec<u8>> {
    const FLOAT: f64 = 9.969_209_968_386_869e36;
    Some(match dtype {
        DataType::Int8 => (i8::MIN + 1).to_le_bytes().into(),
        DataType::Int16 => (i16::MIN + 1).to_le_bytes().into(),
        DataType::Int32 => (i32::MIN + 1).to_le_bytes().into(),
        DataType::Int64 => (i64::MIN + 2).to_le_bytes().into(),
        DataType::UInt8 | DataType::UInt16 | DataType::UInt32 => vec![0xff; dtype.size()],
        DataType::UInt64 => (u64::MAX - 1).to_le_bytes().into(),
        DataType::Float32 => (FLOAT as f32).to_le_bytes().into(),
        DataType::Float64 => FLOAT.to_le_bytes().into(),
        _ => return None,
    })
}
