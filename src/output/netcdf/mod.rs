//! Arrays as a classic NetCDF file, whose length is known before its values are read.
//!
//! A type that NetCDF lacks is written as xarray writes it, so that xarray gives it back.

mod attributes;
mod header;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use self::header::NetcdfVariable;
pub use self::header::legal;
use super::member::{OutputArray, Slabs, started};
use super::{Body, Encoder, Encoders};
use crate::array::time::{NAT, TimeUnit};
use crate::array::{Attributes, DataType, Number, Slab, Swap, numbers, with_number};
use crate::error::{Result, bail, error};
use crate::read::Engine;

/// How one member's elements become big-endian ones of a NetCDF type.
struct ElementConversion {
    from: DataType,
    to: DataType,
    /// What counts of time are multiplied by.
    factor: i64,
}

impl Encoder for ElementConversion {
    fn encode(&self, slab: &Slab, elements: Range<usize>, _: u64, out: &mut Vec<u8>) -> Result<()> {
        let (item, start) = (self.from.size(), out.len());
        let values = &slab.values[elements.start * item..elements.end * item];
        match (&self.from, &self.to) {
            _ if self.factor > 1 => {
                for count in numbers::<i64>(values) {
                    let scaled =
                        if count == NAT { Some(NAT) } else { count.checked_mul(self.factor) };
                    let too_far =
                        || error!(NotAcceptable, "a time is beyond the range of NetCDF's");
                    out.extend(scaled.ok_or_else(too_far)?.to_le_bytes());
                }
            }
            (DataType::Float16 | DataType::BFloat16, _) => with_number!(self.from,
                T => out.extend(numbers::<T>(values).flat_map(|n| n.cast::<f32>().to_le_bytes())), else {}),
            _ => out.extend_from_slice(values),
        }
        if self.to == DataType::Float64 && self.from != DataType::Float64 {
            for word in out[start..].as_chunks_mut::<8>().0 {
                let number = match self.from {
                    DataType::UInt64 => u64::read(word) as f64,
                    // `fits_doubles` lets it pass only in a time.
                    _ if i64::read(word) == NAT => f64::NAN,
                    _ => i64::read(word) as f64,
                };
                *word = number.to_le_bytes();
            }
        }
        Swap::of(&self.to, true).apply(&mut out[start..]);
        Ok(())
    }

    fn element_bytes(&self) -> u64 {
        self.from.size().max(self.to.size()) as u64
    }
}

/// The CF unit that divides NumPy's, and how many times.
fn cf_unit(unit: TimeUnit) -> Result<(&'static str, i64)> {
    let Some(found) = unit.in_cf() else {
        bail!(NotAcceptable, "NetCDF has no times in '{}'; cast with dtype=int64", unit.name)
    };
    Ok(found)
}

/// Whether every one of a member's 64-bit integers, times `factor`, is a double. NaT is NaN in
/// a time, but a plain integer may count time too, and then xarray must find NaT's own value.
async fn fits_doubles(engine: &Engine, member: &OutputArray, factor: i64) -> Result<bool> {
    let (slabs, is_signed) = (member.slabs()?, member.dtype != DataType::UInt64);
    let is_time = matches!(member.dtype, DataType::DateTime(_) | DataType::TimeDelta(_));
    let is_exact = move |word: u64| {
        if is_signed && word as i64 == NAT {
            return is_time;
        }
        let number =
            if is_signed { i128::from(word as i64) } else { word.into() } * i128::from(factor);
        number as f64 as i128 == number
    };
    engine
        .run(slabs.try_all(move |slab| std::future::ready(numbers(&slab.values).all(is_exact))))
        .await
}

/// `taken` has the names of all members and of their dimensions.
async fn prepare(
    engine: &Engine,
    member: OutputArray,
    taken: &HashSet<String>,
) -> Result<(NetcdfVariable, ElementConversion, Slabs)> {
    use DataType::*;
    let mut dims: Vec<_> = member.dims.iter().cloned().zip(member.shape.iter().copied()).collect();
    let (mut attributes, mut from, mut factor) =
        (member.attributes.clone(), member.dtype.clone(), 1);
    // xarray would make booleans of whatever was computed from some.
    attributes.retain(|name, value| name != "dtype" || value != "bool" || from == Int8);
    let is_signed = attributes.get("_Unsigned").is_some_and(|value| value == "false");
    let mut note = |name: &str, text: &str| _ = attributes.insert(name.into(), text.into());
    let mut slabs = member.slabs()?;
    if let String | Bytes | Utf32(_) = from {
        if from != Bytes {
            note("_Encoding", "utf-8");
        }
        let width;
        (width, slabs) = member.texts(engine).await?.padded(1, <[u8]>::to_vec);
        from = PaddedBytes(width as u32);
    }
    if let DateTime(unit) | TimeDelta(unit) = from {
        let name;
        (name, factor) = cf_unit(unit)?;
        if let DateTime(_) = from {
            note("units", &format!("{name} since 1970-01-01"));
            note("calendar", "proleptic_gregorian");
        } else {
            note("units", name);
            note("dtype", "timedelta64[ns]");
        }
    }
    let to = match from {
        Int8 | Int16 | Int32 | Float32 | Float64 => from.clone(),
        Float16 | BFloat16 => Float32,
        Bool => {
            note("dtype", "bool");
            Int8
        }
        UInt8 | UInt16 | UInt32 => {
            note("_Unsigned", if is_signed { "false" } else { "true" });
            [Int8, Int16, Int32][from.size() / 2].clone()
        }
        Int64 | UInt64 | DateTime(_) | TimeDelta(_) => {
            match fits_doubles(engine, &member, factor).await? {
                true => Float64,
                false => {
                    if from == UInt64 {
                        UInt64
                    } else {
                        Int64
                    }
                }
            }
        }
        PaddedBytes(width) => {
            if member.dtype != PaddedBytes(1) {
                let mut name = format!("string{width}");
                while taken.contains(&name) {
                    name.push('_');
                }
                dims.push((name, width.into()));
            }
            PaddedBytes(1)
        }
        _ => bail!(NotAcceptable, "{}: NetCDF has no {from}; use format=npz", member.name),
    };
    let mut own = &from;
    if let DateTime(_) | TimeDelta(_) = from {
        attributes.insert("_FillValue".into(), if to == Int64 { NAT.into() } else { "NaN".into() });
        own = &to;
    }
    let attributes = attributes::typed(&attributes, Some([own, &to]), member.unpacks_to_single);
    let variable = NetcdfVariable { name: member.name, dims, dtype: to.clone(), attributes };
    Ok((variable, ElementConversion { from, to, factor }, slabs))
}

/// The length of the file, and the file. The members' names and dimensions must be [`legal`].
///
/// Strings and 64-bit integers are read now, since they decide the header.
pub async fn body(
    engine: &Engine,
    attributes: &Attributes,
    members: Vec<OutputArray>,
) -> Result<(u64, Body)> {
    let names = members.iter().flat_map(|member| member.dims.iter().chain([&member.name]));
    let taken: HashSet<_> = names.cloned().collect();
    let prepared =
        stream::iter(members).map(|member| prepare(engine, member, &taken)).buffered(8).boxed();
    let (mut variables, mut parts, mut arrays) = (Vec::new(), Vec::new(), Vec::new());
    for (variable, conversion, slabs) in prepared.try_collect::<Vec<_>>().await? {
        parts.push((conversion, (variable.len().next_multiple_of(4) - variable.len()) as usize));
        arrays.push((variable.len(), slabs));
        variables.push(variable);
    }
    let head = header::write(&attributes::typed(attributes, None, false), &variables)?;
    let values = variables.iter().map(|variable| variable.len().next_multiple_of(4));
    let (length, engine) = (values.fold(head.len() as u64, u64::saturating_add), engine.clone());
    let values = Encoders::streaming(engine.clone(), length).map_ok(move |encoders| {
        let parts = parts.into_iter().zip(started(&engine, arrays));
        stream::iter(parts).flat_map(move |((conversion, padding), slabs)| {
            let item = conversion.from.size();
            let values = encoders.clone().encode(slabs, Arc::new(conversion), item);
            values.chain(stream::iter((padding > 0).then(|| Ok(vec![0; padding].into()))))
        })
    });
    Ok((length, stream::iter([Ok(head.into())]).chain(values.try_flatten_stream()).boxed()))
}
