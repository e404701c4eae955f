//! Grids whose latitudes and longitudes are arrays of two axes, searched on the sphere.

use std::sync::Arc;

use super::nearest::{NearestTree, Vector};
use crate::array::{Number, numbers, with_number};
use crate::dataset::Companion;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::grid::{Pick, Selection};
use crate::read::Reading;

/// About what one cell takes, while the index is built and afterwards.
const CELL_BYTES: u64 = 96;
/// A cell without a neighbour reaches this much of a step toward where that would be.
const REACH: f64 = 0.75;
/// About what storing degrees as `float32` moves them by.
const ROUNDING: f64 = 2e-5;

fn on_sphere([latitude, longitude]: [f64; 2]) -> Vector {
    let (north, east) = (latitude.to_radians().sin_cos(), longitude.to_radians().sin_cos());
    [north.1 * east.1, north.1 * east.0, north.0]
}

fn minus(a: Vector, b: Vector) -> Vector {
    std::array::from_fn(|n| a[n] - b[n])
}

fn dot(a: Vector, b: Vector) -> f64 {
    (0..3).map(|n| a[n] * b[n]).sum()
}

fn degrees(text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| error!(BadRequest, "'{}' is not a number of degrees", excerpt(text)))
}

pub struct CurvedGrid {
    shape: [u64; 2],
    /// The latitude and longitude of each cell, in C order. A missing one is NaN.
    places: Vec<[f64; 2]>,
    /// Each distinct place, with its first cell.
    tree: NearestTree,
}

/// What two terms of `at` select.
pub enum CurvedSelection {
    Cell([u64; 2]),
    Box([Pick; 2]),
}

impl CurvedGrid {
    /// The two arrays have the same axes. The grid is kept for as long as they stay the same.
    pub async fn of(reading: &Reading, pair: [&Companion; 2]) -> Result<Arc<Self>> {
        let values = [pair[0].variable.values()?, pair[1].variable.values()?];
        let make = move |reading: Reading| {
            let values = values.clone();
            async move {
                let shape = [0, 1].map(|axis| values[0].info().shape[axis]);
                let (whole, budget) = (Selection::all(&shape), &reading.engine.budget);
                let (takes, bytes) = (whole.takes(), whole.count().saturating_mul(CELL_BYTES));
                budget.check_fits(format_args!("a grid of {} cells", whole.count()), bytes)?;
                let _permit = budget.slabs.reserve(bytes, bytes).await?;
                let mut places = vec![[f64::NAN; 2]; whole.count() as usize];
                for (n, values) in values.iter().enumerate().filter(|_| bytes > 0) {
                    values.work(&takes).checked(&reading.engine.options)?;
                    let (slab, dtype) = (reading.slab(values, &takes).await?, &values.info().dtype);
                    with_number!(dtype, T => {
                        let pairs = places.iter_mut().zip(numbers::<T>(&slab.values));
                        pairs.for_each(|(place, number)| place[n] = number.to_f64());
                    }, else bail!(BadRequest, "degrees must be numbers, and these are {dtype}"));
                }
                Ok((Self::new(shape, places), bytes))
            }
        };
        reading.derived(Companion::id(&pair), "curved grid", make).await
    }

    fn new(shape: [u64; 2], mut places: Vec<[f64; 2]>) -> Self {
        let (mut seen, mut cells) = (foldhash::HashSet::default(), Vec::new());
        for (place, cell) in places.iter_mut().zip(0..) {
            // Degrees such as -999 are fillers, whether or not an attribute says so.
            if !(place[0].abs() <= 90.0 + ROUNDING && place[1].abs() <= 720.0) {
                *place = [f64::NAN; 2];
            } else if seen.insert(place.map(f64::to_bits)) {
                cells.push(cell);
            }
        }
        drop(seen);
        let on_sphere = |cell: u64| (on_sphere(places[cell as usize]), cell);
        Self { shape, tree: NearestTree::new(cells.into_iter().map(on_sphere)), places }
    }

    /// The latitude and longitude of a cell.
    pub fn place(&self, [row, column]: [u64; 2]) -> [f64; 2] {
        self.places[(row * self.shape[1] + column) as usize]
    }

    /// What a latitude and a longitude select: two values, or one or two ranges.
    pub fn select(&self, texts: [Option<&str>; 2]) -> Result<CurvedSelection> {
        let end = |text: &str| (!text.trim().is_empty()).then(|| degrees(text)).transpose();
        let ends = |text: Option<&str>| match text.unwrap_or("..").split_once("..") {
            Some((from, to)) => Ok([end(from)?, end(to)?]),
            None => Err(error!(
                BadRequest,
                "a curved grid takes one value for both its latitude and its longitude, or ranges"
            )),
        };
        match texts {
            [Some(a), Some(b)] if !a.contains("..") && !b.contains("..") => {
                self.cell([a, b]).map(CurvedSelection::Cell)
            }
            [latitude, longitude] => {
                self.bounding(ends(latitude)?, ends(longitude)?).map(CurvedSelection::Box)
            }
        }
    }

    /// The nearest cell, which must hold the place unless a `~` is written before a number.
    pub fn cell(&self, texts: [&str; 2]) -> Result<[u64; 2]> {
        let [latitude, longitude] = texts.map(|text| degrees(text.trim().trim_start_matches('~')));
        let (latitude, longitude) = (latitude?, longitude?);
        ensure!((-90.0..=90.0).contains(&latitude), BadRequest, "a latitude lies from -90 to 90");
        let point = on_sphere([latitude, longitude]);
        let nearest = self.tree.nearest(point);
        let number =
            nearest.ok_or_else(|| error!(BadRequest, "the grid has only missing places"))?;
        let cell = [number / self.shape[1], number % self.shape[1]];
        let [north, east] = self.place(cell);
        ensure!(
            texts.iter().any(|text| text.contains('~')) || self.holds(cell, point),
            BadRequest,
            "latitude {latitude}, longitude {longitude} is outside the grid; its nearest cell is at \
             {north:.4}, {east:.4}, and ~{latitude} takes that one"
        );
        Ok(cell)
    }

    /// Whether a point, to which this cell is the nearest, lies inside the grid.
    fn holds(&self, cell: [u64; 2], point: Vector) -> bool {
        let centre = on_sphere(self.place(cell));
        let toward = |axis: usize, step: i64| {
            let mut other = cell;
            other[axis] = cell[axis].checked_add_signed(step).filter(|&n| n < self.shape[axis])?;
            Some(minus(on_sphere(self.place(other)), centre)).filter(|step| dot(*step, *step) > 0.0)
        };
        let sides = [0, 1].map(|axis| [toward(axis, -1), toward(axis, 1)]);
        let offset = minus(point, centre);
        let steps = sides.iter().flatten().flatten().map(|&step| dot(step, step));
        let longest = steps.fold(ROUNDING.to_radians().powi(2), f64::max);
        if dot(offset, offset) > 2.0 * longest {
            return false;
        }
        // The offset in steps along each axis, from the two directions that the grid has here.
        let forward = sides.map(|[back, ahead]| ahead.or(back.map(|back| minus([0.0; 3], back))));
        let [Some(a), Some(b)] = forward else {
            return dot(offset, offset) <= REACH * REACH * longest;
        };
        let area = dot(a, a) * dot(b, b) - dot(a, b).powi(2);
        let along = [(a, b), (b, a)].map(|(own, other)| {
            (dot(offset, own) * dot(other, other) - dot(offset, other) * dot(a, b)) / area
        });
        let leaves = |axis: usize| {
            sides[axis][usize::from(along[axis] > 0.0)].is_none() && along[axis].abs() > REACH
        };
        !leaves(0) && !leaves(1)
    }

    /// The smallest box of indices that holds every cell in the ranges. Longitudes run east.
    fn bounding(
        &self,
        latitudes: [Option<f64>; 2],
        longitudes: [Option<f64>; 2],
    ) -> Result<[Pick; 2]> {
        let (from, to) = (latitudes[0].unwrap_or(f64::MIN), latitudes[1].unwrap_or(f64::MAX));
        let latitudes = from.min(to) - ROUNDING..=from.max(to) + ROUNDING;
        let holds_longitude = |longitude: f64| match longitudes {
            [Some(west), Some(east)] => {
                let width = if east < west { (east - west).rem_euclid(360.0) } else { east - west };
                (longitude - west + ROUNDING).rem_euclid(360.0) <= width + 2.0 * ROUNDING
            }
            [west, east] => {
                west.is_none_or(|west| longitude >= west - ROUNDING)
                    && east.is_none_or(|east| longitude <= east + ROUNDING)
            }
        };
        let (mut least, mut greatest) = ([u64::MAX; 2], [0; 2]);
        for (&[latitude, longitude], number) in self.places.iter().zip(0_u64..) {
            if latitudes.contains(&latitude) && holds_longitude(longitude) {
                let cell = [number / self.shape[1], number % self.shape[1]];
                least = [0, 1].map(|axis| least[axis].min(cell[axis]));
                greatest = [0, 1].map(|axis| greatest[axis].max(cell[axis]));
            }
        }
        ensure!(least[0] < u64::MAX, BadRequest, "no cell of the grid lies in these ranges");
        Ok([0, 1].map(|axis| Pick::span(least[axis]..greatest[axis] + 1)))
    }
}
