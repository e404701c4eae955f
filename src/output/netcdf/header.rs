//! The header of a classic NetCDF file: CDF-2 where that can say everything, and otherwise CDF-5.

use bytes::BufMut;

use crate::array::{DataType, Swap};
use crate::error::{Result, ensure};
use crate::grid::volume;

const DIMENSIONS: u32 = 10;
const VARIABLES: u32 = 11;
const ATTRIBUTES: u32 = 12;

/// The types of NetCDF, each at the place of its code less one.
const TYPES: [DataType; 11] = [
    DataType::Int8,
    DataType::PaddedBytes(1),
    DataType::Int16,
    DataType::Int32,
    DataType::Float32,
    DataType::Float64,
    DataType::UInt8,
    DataType::UInt16,
    DataType::UInt32,
    DataType::Int64,
    DataType::UInt64,
];
/// How many of those CDF-2 has.
const CLASSIC_TYPES: usize = 6;

/// Little-endian elements of one of NetCDF's types.
pub struct Attribute {
    pub name: String,
    pub dtype: DataType,
    pub elements: Vec<u8>,
}

pub struct NetcdfVariable {
    pub name: String,
    /// Each with its length.
    pub dims: Vec<(String, u64)>,
    pub dtype: DataType,
    pub attributes: Vec<Attribute>,
}

impl NetcdfVariable {
    /// The bytes of its values.
    pub fn len(&self) -> u64 {
        volume(self.dims.iter().map(|dim| dim.1).chain([self.dtype.size() as u64]))
    }

    /// The same without an empty dimension, which is NetCDF's unlimited one, and with padding.
    fn stated_len(&self) -> u64 {
        volume(self.dims.iter().map(|dim| dim.1.max(1)).chain([self.dtype.size() as u64]))
            .next_multiple_of(4)
    }
}

/// `name` with only the characters that NetCDF allows.
pub fn legal(name: &str) -> String {
    let mut name = name.trim_end().replace(|c: char| c == '/' || c.is_control(), "_");
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()) {
        name.insert(0, '_');
    }
    // The limit is 256 bytes, and an ending may have to tell two names apart.
    name.truncate(name.floor_char_boundary(240));
    name
}

struct HeaderWriter {
    bytes: Vec<u8>,
    is_wide: bool,
}

impl HeaderWriter {
    fn count(&mut self, count: u64) {
        if self.is_wide { self.bytes.put_u64(count) } else { self.bytes.put_u32(count as u32) }
    }

    fn padded(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    fn name(&mut self, name: &str) {
        self.count(name.len() as u64);
        self.padded(name.as_bytes());
    }

    fn list(&mut self, tag: u32, len: usize) {
        self.bytes.put_u32(if len == 0 { 0 } else { tag });
        self.count(len as u64);
    }

    fn dtype(&mut self, dtype: &DataType) {
        let code = TYPES.iter().position(|known| known == dtype).expect("NetCDF has the type") + 1;
        self.bytes.put_u32(code as u32);
    }

    fn attributes(&mut self, attributes: &[Attribute]) {
        self.list(ATTRIBUTES, attributes.len());
        for Attribute { name, dtype, elements } in attributes {
            self.name(name);
            self.dtype(dtype);
            self.count((elements.len() / dtype.size()) as u64);
            let mut elements = elements.clone();
            Swap::of(dtype, true).apply(&mut elements);
            self.padded(&elements);
        }
    }
}

/// The values of each variable follow it in turn, padded to four bytes.
pub fn write(attributes: &[Attribute], variables: &[NetcdfVariable]) -> Result<Vec<u8>> {
    let mut dims: Vec<&(String, u64)> = Vec::new();
    for (place, dim) in variables.iter().flat_map(|variable| variable.dims.iter().enumerate()) {
        let is_only_empty =
            || place == 0 && dims.iter().all(|other| other.1 > 0 || other.0 == dim.0);
        ensure!(
            dim.1 > 0 || is_only_empty(),
            NotAcceptable,
            "the selection of '{}' is empty, which NetCDF allows only for one leading axis",
            dim.0
        );
        if !dims.contains(&dim) {
            dims.push(dim);
        }
    }
    let is_large = |len: u64| len > i32::MAX as u64;
    let is_wide = variables.iter().any(|variable| {
        !TYPES[..CLASSIC_TYPES].contains(&variable.dtype) || is_large(variable.stated_len() / 2 + 1)
    }) || dims.iter().any(|dim| is_large(dim.1));

    let mut out =
        HeaderWriter { bytes: vec![b'C', b'D', b'F', if is_wide { 5 } else { 2 }], is_wide };
    out.count(0);
    out.list(DIMENSIONS, dims.len());
    for (name, len) in &dims {
        out.name(name);
        out.count(*len);
    }
    out.attributes(attributes);
    out.list(VARIABLES, variables.len());
    let mut offsets = Vec::new();
    for variable in variables {
        out.name(&variable.name);
        out.count(variable.dims.len() as u64);
        for dim in &variable.dims {
            out.count(dims.iter().take_while(|&&other| other != dim).count() as u64);
        }
        out.attributes(&variable.attributes);
        out.dtype(&variable.dtype);
        out.count(variable.stated_len());
        offsets.push((variable, out.bytes.len()));
        out.bytes.put_u64(0);
    }
    // The records of empty variables, of which there are none, come last.
    offsets.sort_by_key(|(variable, _)| variable.len() == 0);
    let mut begin = out.bytes.len() as u64;
    for (variable, at) in offsets {
        out.bytes[at..at + 8].copy_from_slice(&begin.to_be_bytes());
        begin += variable.stated_len();
    }
    Ok(out.bytes)
}
