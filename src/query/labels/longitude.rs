//! Longitudes, which mean the same every 360 degrees.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::line::SortedLabels;
use super::numbers::{Floats, NumberParser};
use super::{LabelMeaning, LabelSearch};
use crate::error::{Result, ensure};

const TURN: f64 = 360.0;
/// More than adding a turn can round away, and less than any grid resolves.
const SLACK: f64 = 1e-10;

pub struct Longitudes {
    /// The labels, moved by whole turns so that the region has no seam inside it.
    floats: Floats,
    /// The least stored label and the greatest.
    stored: [f64; 2],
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
fn beyond_the_gap(line: &SortedLabels<f64>) -> Option<f64> {
    let [(west, _), (east, _)] = line.ends()?;
    let pairs = line.between(west, east).array_windows().map(|[a, b]| (b.0 - a.0, b.0));
    let (widest, beyond) = pairs.clone().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let others = pairs.filter(|pair| pair.1 != beyond).map(|pair| pair.0);
    (east - west < TURN && widest > 1.5 * others.fold(TURN - (east - west), f64::max))
        .then_some(beyond)
}

impl Longitudes {
    pub fn new(
        labels: Vec<Option<f64>>,
        bounds: impl Iterator<Item = Option<[f64; 2]>>,
        parser: NumberParser,
    ) -> Self {
        let known = || labels.iter().flatten().copied();
        let stored =
            [known().fold(f64::INFINITY, f64::min), known().fold(f64::NEG_INFINITY, f64::max)];
        let labels = unwrapped(&labels).unwrap_or(labels);
        let runs_west = labels.len() > 1 && labels.iter().rev().is_sorted();
        let mut line = SortedLabels::new(labels.iter().copied());
        if let Some(start) = beyond_the_gap(&line) {
            let joined = |label: f64| if label >= start { label - TURN } else { label };
            line = SortedLabels::new(labels.into_iter().map(|label| label.map(joined)));
        }
        let seam = line.ends().map_or(TURN, |[west, east]| TURN - (east.0 - west.0));
        let cell = line.gaps().take(1).chain(line.gaps().next_back()).fold(0.0, f64::max);
        // The cell around 0 may have the bounds 359 and 1.
        let near =
            |edge: f64| if edge.abs() > TURN / 2.0 { edge - edge.signum() * TURN } else { edge };
        let bounds = bounds
            .map(|edges| edges.map(|edges| edges.map(near)).map(|[a, b]| [a.min(b), a.max(b)]));
        let floats = Floats::new(line.with_bounds(bounds), parser, |_| true).shifted_by(TURN);
        Self { is_global: seam < 1.5 * cell, floats, stored, runs_west }
    }

    /// The longitude that `text` gives. One that is a label but for rounding becomes that label.
    fn degrees(&self, text: &str) -> Result<f64> {
        let degrees = self.floats.parser.float(text)?;
        let is_plausible = (-3.0 * TURN..=3.0 * TURN).contains(&degrees);
        ensure!(is_plausible, BadRequest, "a longitude lies from -1080 to 1080");
        let same =
            |key: f64| Some(self.floats.same(key)? + ((degrees - key) / TURN).round() * TURN);
        Ok(self.keys(degrees).find_map(same).unwrap_or(degrees))
    }

    /// The same place as the line has it or, if it is outside, as near as it comes to either end.
    fn keys(&self, degrees: f64) -> impl Iterator<Item = f64> {
        let [west, east] = self.span().unwrap_or([degrees; 2]);
        let is_inside = (west..=east).contains(&degrees);
        let key = if is_inside { degrees } else { west + (degrees - west).rem_euclid(TURN) };
        let mut keys = [key, key - TURN];
        if west - keys[1] <= key - east {
            keys.reverse();
        }
        keys.into_iter().take(if key <= east { 1 } else { 2 })
    }

    /// The indices of some stretches of the line, eastward unless the axis is stored westward.
    fn eastward(&self, stretches: &[(f64, f64)]) -> Option<Vec<u64>> {
        let (line, mut seen) = (&self.floats.line, HashSet::new());
        let met = stretches.iter().flat_map(|&(low, high)| line.between(low - SLACK, high + SLACK));
        let is_new = |&index: &u64| stretches.len() == 1 || seen.insert(index);
        let mut indices: Vec<_> = met.map(|entry| entry.1).filter(is_new).collect();
        if self.runs_west {
            indices.reverse();
        }
        stretches
            .iter()
            .any(|&(low, high)| !line.misses(low - SLACK, high + SLACK))
            .then_some(indices)
    }

    /// The least label and the greatest.
    fn span(&self) -> Option<[f64; 2]> {
        self.floats.line.ends().map(|ends| ends.map(|end| end.0))
    }

    /// The indices met going east from `from` to `to`.
    fn arc(&self, from: f64, to: f64, [west, east]: [f64; 2]) -> Option<Vec<u64>> {
        let to = if to < from { from + (to - from).rem_euclid(TURN) } else { to.min(from + TURN) };
        // The arc meets the axis at most twice: here, and one turn to the west.
        let shift = ((east + SLACK - from) / TURN).floor() * TURN;
        let (early, late) = ((from + shift, to + shift), (from + shift - TURN, to + shift - TURN));
        if late.1 + SLACK < west {
            return self.eastward(&[early]);
        }
        let indices = self.eastward(&[early, late])?;
        // A region that is met in two parts, which together are all of it, is not torn.
        let is_whole =
            !self.is_global && indices.len() == self.floats.line.between(west, east).len();
        if is_whole { self.eastward(&[(west, east)]) } else { Some(indices) }
    }
}

impl LabelSearch for Longitudes {
    fn one(&self, label: &str) -> Result<Option<LabelMeaning>> {
        let (degrees, line) = (self.degrees(label)?, &self.floats.line);
        let found = self.keys(degrees).find_map(|key| self.floats.find(key));
        // The seam of a grid that goes all the way round is no gap.
        let at_seam = || match line.around(self.keys(degrees).next()?)[..] {
            [(end, index)] if self.is_global && line.bounds(index).is_none() => Some(end),
            _ => None,
        };
        Ok(found.or_else(at_seam).map(|label| LabelMeaning::label(line.places(label))))
    }

    fn around(&self, label: &str) -> Result<Vec<Vec<u64>>> {
        let line = &self.floats.line;
        let around = self.keys(self.degrees(label)?).take(1).flat_map(|key| line.around(key));
        Ok(around.map(|entry| line.places(entry.0)).collect())
    }

    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let Some(span @ [west, east]) = self.span() else { return Ok(None) };
        let is_open = from.is_none() || to.is_none();
        let in_stored_order = || self.floats.line.range(west, east);
        if from.is_none() && to.is_none() {
            return Ok(in_stored_order());
        }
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
            return Ok(self.eastward(&[(from, to)]));
        }
        let [least, greatest] = self.stored;
        let holds_stored = from <= least && greatest <= to && !self.is_global;
        // A falling range crosses the seam, unless it only names its ends in the other order.
        let (from, to) = match self.is_global {
            _ if from <= to => (from, to),
            _ if from - to >= TURN => (to, from),
            true if self.runs_west && from - to < TURN / 2.0 => (to, from),
            false if nearest(from) > nearest(to) => (nearest(to), nearest(from)),
            _ => (from, to),
        };
        let covers_all = from <= west && east <= to && (to - from > TURN || from == west);
        Ok(match from <= to && inside(from) && inside(to) {
            _ if holds_stored || covers_all && self.is_global => in_stored_order(),
            true => self.eastward(&[(from, to)]),
            false => self.arc(from, to, span).or_else(|| self.is_global.then(Vec::new)),
        })
    }
}
