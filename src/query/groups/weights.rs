//! `weights`: the cosine of latitude, or an array along some of the axes. A missing one is zero.

use super::Tables;
use crate::array::{Number, numbers, with_number};
use crate::dataset::{Companion, LabelKeys, Role};
use crate::error::{Result, bail, ensure, error};
use crate::query::axes::Named;
use crate::query::reduce::AxisTable;

const COSLAT: &str = "coslat";

impl Tables<'_> {
    /// Also returns whether the weights have units.
    pub(super) async fn weights(&mut self, name: &str) -> Result<(AxisTable<f64>, bool)> {
        let is_cosine = name.trim() == COSLAT;
        let named =
            if is_cosine { self.latitude().await? } else { self.selected.axes.named(name).await? };
        let (mut values, units) = match &named {
            Named::Array(array) => {
                (self.numbers(array).await?, array.variable.units().map(Into::into))
            }
            Named::Axis(_) => {
                let listed = self.list(&named).await?;
                let LabelKeys::Numbers { labels, .. } = &listed.coordinate.keys else {
                    bail!(
                        BadRequest,
                        "they must be numbers, and these are {}",
                        listed.coordinate.dtype
                    )
                };
                let selected =
                    (0..listed.places.len()).map(|n| labels[listed.places.get(n) as usize]);
                (selected.collect(), listed.dimension.units)
            }
        };
        let prepare = move || {
            for value in &mut values {
                ensure!(!value.is_infinite(), BadRequest, "one of them is infinite");
                let weight = if is_cosine { value.to_radians().cos() } else { *value };
                *value = if weight.is_nan() { 0.0 } else { weight };
            }
            Ok(values)
        };
        let axes = self.shape(named.axes());
        let values =
            self.selected.axes.search(axes.iter().map(|axis| axis.1).product(), prepare).await?;
        Ok((AxisTable { axes, values }, !is_cosine && units.is_none_or(|units| units != "1")))
    }

    async fn numbers(&mut self, array: &Companion) -> Result<Vec<f64>> {
        let dtype = array.variable.dtype();
        let floats: fn(&[u8]) -> Vec<f64> = with_number!(dtype,
            T => |bytes| numbers::<T>(bytes).map(T::to_f64).collect(),
            else bail!(BadRequest, "they must be numbers, and these are {dtype}"));
        Ok(floats(&self.read(array, true).await?.1.values))
    }

    /// The axis of latitudes, or else the auxiliary coordinate.
    async fn latitude(&self) -> Result<Named> {
        let axes = &self.selected.axes;
        for axis in 0..axes.dims().len() {
            let dimension = axes.variable.dimension(&axes.snapshot, axis).await?;
            if dimension.role == Some(Role::Latitude) {
                return Ok(Named::Axis(axis));
            }
        }
        match axes.auxiliary(Role::Latitude).await? {
            Some(array) => Ok(Named::Array(array)),
            None => {
                let names: Vec<_> = (0..axes.dims().len()).map(|axis| axes.name(axis)).collect();
                let (names, others) = (names.join(", "), axes.other_names().await);
                Err(error!(BadRequest, "{COSLAT} needs a latitude; the axes are [{names}]{others}"))
            }
        }
    }
}
