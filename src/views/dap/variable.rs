//! An array in one of DAP2's types, which holds each of its values exactly.
//!
//! netCDF-C reads DAP2's unsigned types as signed ones, and clients disagree on how a
//! lone `Byte` is padded, so those are widened too.

use std::sync::Arc;

use super::constraint::Projection;
use crate::array::time::TimeUnit;
use crate::array::{DataType, Number, with_number};
use crate::dataset::{Variable, cf};
use crate::error::{Result, bail, ensure, excerpt};
use crate::grid::{Pick, Selection};
use crate::views::served::Served;

/// The types that are sent, by their names in the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DapType {
    Int16,
    Int32,
    Float32,
    Float64,
    String,
}

pub struct DapVariable {
    pub name: String,
    pub served: Served,
    /// The type of the served elements, with the sign that `_Unsigned` gives them.
    pub source: DataType,
    pub sent: DapType,
    /// The name and the length of each axis.
    pub axes: Vec<(String, u64)>,
    /// The last axis of NetCDF's `char` array, along which its letters make a string.
    pub letters: Option<(String, u64)>,
    /// For times, the CF units, and how many of those one stored tick is.
    pub time: Option<(String, i128)>,
}

impl DapVariable {
    pub fn new(name: String, variable: Arc<Variable>) -> Result<Self> {
        use DataType::*;
        let served = Served::new(variable)?;
        let source = cf::with_declared_sign(&served.values.info().dtype, &served.attributes);
        let sent = match source {
            Bool | Int8 | UInt8 | Int16 => DapType::Int16,
            UInt16 | Int32 => DapType::Int32,
            Float16 | BFloat16 | Float32 => DapType::Float32,
            UInt32 | Int64 | UInt64 | Float64 | DateTime(_) | TimeDelta(_) => DapType::Float64,
            Utf32(_) | PaddedBytes(_) | String | Bytes => DapType::String,
            Complex64 | Complex128 | Raw(_) | Record(_) => {
                bail!(Unsupported, "DAP2 has no type for {source}; use /v1/slice or /v1/zarr")
            }
        };
        let time = match source {
            DateTime(unit) => Some(cf_units(unit, " since 1970-01-01 00:00:00")?),
            TimeDelta(unit) => Some(cf_units(unit, "")?),
            _ => None,
        };
        let named = |(axis, (dim, &len)): (usize, (&Option<_>, _))| {
            (dim.clone().unwrap_or_else(|| format!("{name}_{axis}")), len)
        };
        let variable = &served.variable;
        let mut axes: Vec<_> =
            variable.dims.iter().zip(variable.shape()).enumerate().map(named).collect();
        let letters =
            axes.pop_if(|(_, len)| source == PaddedBytes(1) && (1..=32_767).contains(len));
        Ok(Self { name, served, source, sent, axes, letters, time })
    }

    pub fn select(&self, projection: &Projection) -> Result<Selection> {
        let shape: Vec<_> = self.axes.iter().map(|axis| axis.1).collect();
        let mut picks = projection.picks(&shape)?;
        picks.extend(self.letters.iter().map(|letters| Pick::span(0..letters.1)));
        Ok(Selection { dropped: vec![false; picks.len()], picks })
    }

    /// How many values a selection sends.
    pub fn count(&self, selection: &Selection) -> Result<u32> {
        let count = selection.count() / self.letters.as_ref().map_or(1, |letters| letters.1);
        let (name, most) = (excerpt(&self.name), i32::MAX as u64);
        ensure!(
            count <= most,
            TooLarge,
            "this takes {count} values of '{name}'; DAP2's limit is {most}"
        );
        Ok(count as u32)
    }

    /// A served element as the number that is sent for it.
    pub fn number(&self, element: &[u8]) -> f64 {
        with_number!(self.source, T => T::read(element).to_f64(), else f64::NAN)
    }
}

fn cf_units(unit: TimeUnit, epoch: &str) -> Result<(String, i128)> {
    let Some((name, ticks)) = unit.in_cf() else {
        bail!(Unsupported, "DAP clients have no time unit '{}'; use /v1/slice", unit.name)
    };
    Ok((format!("{name}{epoch}"), ticks.into()))
}
