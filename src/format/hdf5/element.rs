//! The data type that a stored type is served as, and how its elements get there.

use super::datatype::{Class, CompoundMember, Datatype, Padding};
use crate::array::{DataType, Field, Swap};
use crate::codec::hdf5::{Bits, Conversion, ConversionRule, FloatFields};
use crate::error::{Result, bail, ensure};

/// The floats that are served as they are stored, with the bits of their exponents.
const STANDARD: [(DataType, u32); 4] = [
    (DataType::Float16, 5),
    (DataType::BFloat16, 8),
    (DataType::Float32, 8),
    (DataType::Float64, 11),
];

pub struct Element {
    pub dtype: DataType,
    pub conversion: Conversion,
    /// What remains to be done after the conversion.
    pub swap: Swap,
}

impl Element {
    /// The element of a type of fixed size that is not an array.
    pub fn of(datatype: &Datatype) -> Result<Self> {
        let size = datatype.size;
        let made = |dtype: DataType, rule, big_endian| {
            let conversion = Conversion { from: size, to: dtype.size(), rule };
            Ok(Self { swap: Swap::of(&dtype, big_endian), dtype, conversion })
        };
        let is_full = |bits: &Bits| bits.precision as usize == 8 * size;
        match &datatype.class {
            &Class::Integer { bits, signed } => {
                let bytes = if size > 8 { bits.precision.div_ceil(8) as usize } else { size };
                let name = format!(
                    "{}int{}",
                    if signed { "" } else { "u" },
                    8 * bytes.next_power_of_two()
                );
                match DataType::named(&name).filter(|_| size <= 16) {
                    Some(dtype) if is_full(&bits) && dtype.size() == size => {
                        made(dtype, ConversionRule::Copy, bits.big_endian)
                    }
                    Some(dtype) => made(dtype, ConversionRule::Integer { bits, signed }, false),
                    None => bail!(Unsupported, "integers of {size} bytes are not supported"),
                }
            }
            &Class::Float(bits, fields) => {
                let is_standard = |(dtype, exponent): &(DataType, u32)| {
                    dtype.size() == size && fields == FloatFields::ieee(8 * size as u32, *exponent)
                };
                match STANDARD.into_iter().find(is_standard) {
                    Some((dtype, _)) => made(dtype, ConversionRule::Copy, bits.big_endian),
                    None if fields.fits_float32() => {
                        made(DataType::Float32, ConversionRule::Float(bits, fields), false)
                    }
                    None => made(DataType::Float64, ConversionRule::Float(bits, fields), false),
                }
            }
            Class::Bool => made(DataType::Bool, ConversionRule::Copy, false),
            Class::FixedString(padding) => {
                let rule = match padding {
                    Padding::Terminated if size > 1 => ConversionRule::Terminated,
                    Padding::Spaces => ConversionRule::SpacePadded,
                    _ => ConversionRule::Copy,
                };
                made(DataType::PaddedBytes(size as u32), rule, false)
            }
            // h5py keeps times this way.
            Class::Opaque(tag) => match tag.strip_prefix("NUMPY:").and_then(DataType::from_numpy) {
                Some((dtype, big_endian)) if dtype.size() == size && !dtype.is_varlen() => {
                    made(dtype, ConversionRule::Copy, big_endian)
                }
                _ => made(DataType::Raw(size as u32), ConversionRule::Copy, false),
            },
            Class::Complex(part) => {
                Ok(Self::record(size, [("r", 0, &**part), ("i", part.size, part)])?)
            }
            Class::Compound(members) => {
                let members = members.iter().map(|CompoundMember { name, offset, datatype }| {
                    (name.as_str(), *offset, datatype)
                });
                Self::record(size, members)
            }
            Class::Array(..) => bail!(Unsupported, "this array type is not supported"),
            Class::VariableString => {
                bail!(Unsupported, "compounds with strings of variable length are not supported")
            }
            Class::Sequence(_) => {
                bail!(Unsupported, "sequences of variable length are not supported")
            }
            Class::Reference => bail!(Unsupported, "references are not supported"),
            Class::Unread(what) => bail!(Unsupported, "{what} are not supported"),
        }
    }

    /// Packs the members, each a name, an offset and a type. `r` and `i` make a complex number.
    fn record<'a>(
        size: usize,
        members: impl IntoIterator<Item = (&'a str, usize, &'a Datatype)>,
    ) -> Result<Self> {
        let (mut fields, mut swaps, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut packed, mut in_place) = (0usize, true);
        for (name, offset, datatype) in members {
            let (shape, base) = datatype.unnested();
            let Self { dtype, conversion, swap } = Self::of(base)?;
            let field = Field { name: name.into(), dtype, shape };
            in_place &= offset == packed && conversion.is_copy();
            packed = packed.saturating_add(field.size());
            parts.push((offset..offset + datatype.size, conversion));
            fields.push(field);
            swaps.push(swap);
        }
        let names: std::collections::HashSet<_> = fields.iter().map(|field| &field.name).collect();
        ensure!(names.len() == fields.len(), Damaged, "two fields of a compound have one name");
        let rule = if in_place && packed == size {
            ConversionRule::Copy
        } else {
            ConversionRule::Fields(parts)
        };
        let conversion = Conversion { from: size, to: packed, rule };
        if let [r, i] = &fields[..]
            && (&*r.name, &*i.name, &r.dtype, &swaps[0]) == ("r", "i", &i.dtype, &swaps[1])
            && r.shape.is_empty() & i.shape.is_empty()
            && let Some(dtype) = [DataType::Complex64, DataType::Complex128]
                .into_iter()
                .find(|complex| complex.complex_part().as_ref() == Some(&r.dtype))
        {
            return Ok(Self { dtype, conversion, swap: swaps.remove(0) });
        }
        let swap = Swap::record(fields.iter().zip(swaps));
        let dtype = DataType::Record(fields.into());
        dtype.validate()?;
        Ok(Self { dtype, conversion, swap })
    }

    /// Whole stored elements as little-endian ones of the served type.
    pub fn convert(&self, stored: &[u8]) -> Vec<u8> {
        let mut values = vec![0; stored.len() / self.conversion.from * self.conversion.to];
        self.conversion.apply(stored, &mut values);
        self.swap.apply(&mut values);
        values
    }
}
