//! The label of a block: the mean of its labels, or the first if they have no mean.

use crate::array::DataType;
use crate::array::time::{NAT, TimeUnit};
use crate::dataset::{Coordinate, Dimension, LabelKeys, Role};
use crate::grid::Pick;
use crate::output::Labels;
use crate::query::description::{ResultCoordinate, naming};

/// `places` are where the selected labels lie in `coordinate`.
pub fn block_labels(
    name: String,
    dimension: &Dimension,
    coordinate: &Coordinate,
    places: &Pick,
    size: u64,
) -> ResultCoordinate {
    let starts = (0..places.len()).step_by(size as usize);
    let block =
        |start: u64| (start..places.len().min(start + size)).map(|n| places.get(n) as usize);
    let mut attributes = naming(dimension.variable());
    attributes.extend(dimension.units.clone().map(|units| ("units".into(), units.into())));
    match &coordinate.keys {
        LabelKeys::Dates(dates) => {
            let mean = |start| {
                let known = block(start).filter_map(|index| dates.instants[index]);
                known.clone().sum::<i128>().checked_div(known.count() as i128)
            };
            let means: Vec<_> = starts.map(mean).collect();
            ResultCoordinate::of_dates(name, dates.calendar, &means, &[], attributes)
        }
        LabelKeys::Numbers { labels, .. } => {
            let is_longitude = dimension.role == Some(Role::Longitude);
            let means = starts.map(|start| {
                mean(
                    block(start).map(|index| labels[index]).filter(|label| !label.is_nan()),
                    is_longitude,
                )
            });
            let (dtype, bytes) = match (&coordinate.dtype, coordinate.duration) {
                (DataType::TimeDelta(_), Some(unit)) => {
                    let count = |mean: f64| {
                        if mean.is_nan() { NAT } else { (mean * unit.nominal() as f64) as i64 }
                    };
                    let dtype = DataType::TimeDelta(TimeUnit { name: "ns", scale: 1 });
                    (dtype, means.map(count).flat_map(i64::to_le_bytes).collect())
                }
                (DataType::Float32, _) => (
                    DataType::Float32,
                    means.flat_map(|mean| (mean as f32).to_le_bytes()).collect(),
                ),
                _ => (DataType::Float64, means.flat_map(f64::to_le_bytes).collect()),
            };
            ResultCoordinate::packed(name, dtype, bytes, attributes)
        }
        _ => {
            let labels =
                Labels::Values { dtype: coordinate.dtype.clone(), slab: coordinate.slab.clone() };
            ResultCoordinate::made(name, labels, places.at(&starts.collect::<Vec<_>>()), attributes)
        }
    }
}

/// Longitudes go the short way from each to the next, so that 350 and 0 have the mean 355.
fn mean(labels: impl Iterator<Item = f64>, is_longitude: bool) -> f64 {
    let (mut sum, mut count, mut previous) = (0.0, 0.0, None);
    let (mut has_negative, mut has_wrapped) = (false, false);
    for label in labels {
        let turns = previous
            .filter(|_| is_longitude)
            .map_or(0.0, |before: f64| ((before - label) / 360.0).round());
        let continued = label + 360.0 * turns;
        (sum, count, previous) = (sum + continued, count + 1.0, Some(continued));
        (has_negative, has_wrapped) = (has_negative || label < 0.0, has_wrapped || turns != 0.0);
    }
    let west = if has_negative { -180.0 } else { 0.0 };
    if has_wrapped { west + (sum / count - west).rem_euclid(360.0) } else { sum / count }
}
