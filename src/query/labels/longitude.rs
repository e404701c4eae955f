//! Longitudes, which mean the same every 360 degrees.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::line::Line;
use super::{Match, Scale};
use crate::array::Attributes;
use crate::error::{Result, ensure};

const TURN: f64 = 360.0;
/// More than adding a turn can round away, and less than any grid resolves.
const SLACK: f64 = 1e-10;

pub fn is_longitude(name: &str, attributes: &Attributes) -> bool {
    let text = |name| Some(attributes.get(name)?.as_str()?.to_ascii_lowercase());
    let units =
        text("units").map(|units| units.replace(['_', ' '], "").replace("degrees", "degree"));
    let named = matches!(name.to_ascii_lowercase().as_str(), "lon" | "long" | "longitude")
        || text("standard_name").is_some_and(|name| name.ends_with("longitude"));
    match units.as_deref() {
        Some("degreeeast" | "degreee") => true,
        None | Some("" | "degree" | "deg") => named,
        Some(_) => false,
    }
}

pub struct Longitudes {
    line: Line<f64>,
    parse: fn(&str) -> Result<f64>,
    /// Whether the axis goes all the way round.
    is_global: bool,
    runs_west: bool,
}

/// The same places without a jump at the seam, if they then run one way, as 350, 0, 10 do.
fn unwrapped(labels: &[Option<f64>]) -> Option<Vec<Option<f64>>> {
    let mut previous = (*labels.first()?)?;
    let continued = labels.iter().map(|&label| {
        previous = label? + ((previous - label?) / TURN).round() * TURN;
        Some(Some(previous))
    });
    let one_way = |labels: &[_]| labels.is_sorted() || labels.iter().rev().is_sorted();
    continued.collect::<Option<Vec<_>>>().filter(|continued| !one_way(labels) && one_way(continued))
}

/// Where a region that lies across the seam, as 0, 10, 340, 350 does, begins.
fn beyond_the_gap(line: &Line<f64>) -> Option<f64> {
    let [(west, _), (east, _)] = line.ends()?;
    let pairs = line.between(west, east).array_windows().map(|[a, b]| (b.0 - a.0, b.0));
    let (widest, beyond) = pairs.clone().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let others = pairs.filter(|pair| pair.1 != beyond).map(|pair| pair.0);
    (east - west < TURN && widest > 1.5 * others.fold(TURN - (east - west), f64::max))
        .then_some(beyond)
}

impl Longitudes {
    pub fn new(labels: Vec<Option<f64>>, parse: fn(&str) -> Result<f64>) -> Self {
        let labels = unwrapped(&labels).unwrap_or(labels);
        let runs_west = labels.len() > 1 && labels.iter().rev().is_sorted();
        let mut line = Line::new(labels.iter().copied());
        if let Some(start) = beyond_the_gap(&line) {
            let joined = |label: f64| if label >= start { label - TURN } else { label };
            line = Line::new(labels.into_iter().map(|label| label.map(joined)));
        }
        let seam = line.ends().map_or(TURN, |[west, east]| TURN - (east.0 - west.0));
        let cell = line.gaps().take(1).chain(line.gaps().next_back()).fold(0.0, f64::max);
        Self { is_global: seam < 1.5 * cell, line, parse, runs_west }
    }

    fn degrees(&self, text: &str) -> Result<f64> {
        let degrees = (self.parse)(text)?;
        let is_plausible = (-3.0 * TURN..=3.0 * TURN).contains(&degrees);
        ensure!(is_plausible, BadRequest, "a longitude lies from -1080 to 1080");
        Ok(degrees)
    }

    /// The least label and the greatest.
    fn span(&self) -> Option<[f64; 2]> {
        self.line.ends().map(|ends| ends.map(|end| end.0))
    }

    /// The indices met going east from `from` to `to`.
    fn arc(&self, from: f64, to: f64, [west, east]: [f64; 2]) -> Option<Vec<u64>> {
        let to = if to < from { from + (to - from).rem_euclid(TURN) } else { to.min(from + TURN) };
        // The arc meets the axis at most twice: here, and one turn to the west.
        let shift = ((east + SLACK - from) / TURN).floor() * TURN;
        let bounds = |shift: f64| (from + shift - SLACK, to + shift + SLACK);
        let (early, late) = (bounds(shift), bounds(shift - TURN));
        if late.1 < west {
            return self.line.range(early.0, early.1);
        }
        let mut seen = HashSet::new();
        let met = [early, late].into_iter().flat_map(|(low, high)| self.line.between(low, high));
        let mut indices: Vec<_> = met.map(|pair| pair.1).filter(|&n| seen.insert(n)).collect();
        if self.runs_west {
            indices.reverse();
        }
        Some(indices)
    }
}

impl Scale for Longitudes {
    fn one(&self, label: &str) -> Result<Option<Match>> {
        let degrees = self.degrees(label)?;
        let Some([west, east]) = self.span() else { return Ok(None) };
        if (west..=east).contains(&degrees) {
            return Ok(self.line.near(degrees));
        }
        let wrapped = west + (degrees - west).rem_euclid(TURN);
        let candidates = [wrapped - TURN, wrapped].into_iter().filter_map(|key| {
            let nearest = self.line.nearest(key)?;
            let distance = (nearest - key).abs();
            (self.is_global || distance < SLACK || self.line.reaches(key))
                .then_some((distance, nearest))
        });
        Ok(candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| self.line.places(best.1)))
    }

    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let Some(span @ [west, east]) = self.span() else { return Ok(None) };
        let is_open = from.is_none() || to.is_none();
        let from = from.map_or(Ok(west), |text| self.degrees(text))?;
        let to = to.map_or(Ok(east), |text| self.degrees(text))?;
        let inside = |degrees| (west..=east).contains(&degrees);
        let nearest =
            |degrees: f64| degrees + ((west.midpoint(east) - degrees) / TURN).round() * TURN;
        // An open end is the axis's own, so such a range never crosses the seam.
        if is_open {
            let as_written = |degrees, reach: RangeInclusive<f64>| {
                if inside(degrees) || self.is_global && reach.contains(&degrees) {
                    degrees
                } else {
                    nearest(degrees)
                }
            };
            let (from, to) =
                (as_written(from, east - TURN..=east), as_written(to, west..=west + TURN));
            return Ok(self.line.range(from - SLACK, to + SLACK));
        }
        // A falling range crosses the seam, unless it only names its ends in the other order.
        let (from, to) = match self.is_global {
            _ if from <= to => (from, to),
            _ if from - to >= TURN => (to, from),
            true if self.runs_west && from - to < TURN / 2.0 => (to, from),
            false if nearest(from) > nearest(to) => (nearest(to), nearest(from)),
            _ => (from, to),
        };
        let covers_all = from <= west && east <= to && (to - from > TURN || from == west);
        Ok(match covers_all || from <= to && inside(from) && inside(to) {
            true => self.line.range(from - SLACK, to + SLACK),
            false => self.arc(from, to, span).or_else(|| self.is_global.then(Vec::new)),
        })
    }

    fn ends(&self) -> Option<[u64; 2]> {
        self.line.ends().map(|ends| ends.map(|end| end.1))
    }
}
