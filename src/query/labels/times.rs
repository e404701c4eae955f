//! Dates as labels. A typed date is a period, which may hold many steps or lie within one.

use super::line::{SortKey, SortedLabels};
use super::{LabelMeaning, LabelSearch};
use crate::dataset::Dates;
use crate::dataset::time::{Calendar, DAY, Period};
use crate::error::Result;

pub struct Times {
    /// The instants that decide which period a step belongs to.
    line: SortedLabels<i128>,
    /// The stored labels, if bounds put some of them in another period.
    stamps: Option<SortedLabels<i128>>,
    calendar: Calendar,
    /// The least time between two labels.
    step: f64,
    /// A date that is written at least this precisely names a stored label, and not a period.
    exact: i128,
    is_rounded: bool,
}

impl Times {
    pub fn new(dates: &Dates) -> Self {
        let anchors = || (0..dates.instants.len()).map(|index| dates.anchor(index));
        let edges = |(anchor, bounds): (Option<i128>, &Option<[i128; 2]>)| {
            Some(anchor)
                .flatten()
                .zip(*bounds)
                .map(|(anchor, edges)| edges.map(|edge| edge.minus(anchor)))
        };
        let line =
            SortedLabels::new(anchors()).with_bounds(anchors().zip(&dates.bounds).map(edges));
        let stored = || dates.instants.iter().copied();
        let stamps = stored().ne(anchors()).then(|| SortedLabels::new(stored()));
        let step = line.gaps().fold(f64::INFINITY, f64::min);
        Self {
            line,
            stamps,
            calendar: dates.calendar,
            step,
            exact: dates.resolution.max(DAY - 1),
            is_rounded: dates.is_rounded,
        }
    }

    /// The line on which a date of this precision is sought.
    fn line_for(&self, precision: i128) -> &SortedLabels<i128> {
        self.stamps.as_ref().filter(|_| precision <= self.exact).unwrap_or(&self.line)
    }

    /// Hours that were written as fractions of a day, to a few digits, fall beside the hour.
    fn slack(&self, precision: i128) -> f64 {
        if self.is_rounded && precision < DAY && self.step.is_finite() {
            (self.step / 100.0).min(5e9)
        } else {
            0.0
        }
    }

    /// The period, widened to the label that it misses only by rounding.
    fn period(&self, text: &str) -> Result<Period> {
        let mut period = Period::parse(text, self.calendar)?;
        let line = self.line_for(period.precision);
        if let Some(&(label, _)) = line.around(period.first).first()
            && label.minus(period.first).abs() < self.slack(period.precision)
        {
            let length = period.last - period.first;
            let early = if length as f64 >= self.step / 2.0 {
                self.slack(period.precision) as i128
            } else {
                0
            };
            (period.first, period.last) =
                (period.first.min(label), (period.last - early).max(label));
        }
        Ok(period)
    }
}

impl LabelSearch for Times {
    fn one(&self, label: &str) -> Result<Option<LabelMeaning>> {
        let Period { first, last, precision } = self.period(label)?;
        let inside = self.line.between(first, last);
        let ends = inside.first().zip(inside.last());
        let is_coarser = |length: i128| length as f64 > self.step + 2.0 * self.slack(precision);
        if is_coarser(precision)
            || is_coarser(last - first) && ends.is_some_and(|(a, b)| a.0 != b.0)
        {
            if let Some(indices) = self.line.range(first, last).filter(|found| !found.is_empty()) {
                return Ok(Some(LabelMeaning { indices, is_period: true }));
            }
        } else {
            // A monthly mean may be dated to any day of its month, so a label inside comes first.
            let line = self.line_for(precision);
            if let Some(&(label, _)) = line.between(first, last).first() {
                return Ok(Some(LabelMeaning::label(line.places(label))));
            }
        }
        let middle = if precision < DAY { first } else { first.midpoint(last) };
        let bounded =
            self.line.cell(middle, |_| 0.0).filter(|cell| self.line.bounds(cell.1).is_some());
        // A month that has no label is missing from monthly data, though other cells reach into it.
        let reached = || {
            let cell =
                self.line.cell(first, |_| 0.0).filter(|cell| self.line.bounds(cell.1).is_none());
            cell.filter(|cell| precision as f64 <= self.line.step(cell.0) / 2.0)
        };
        Ok(bounded.or_else(reached).map(|cell| LabelMeaning::label(self.line.places(cell.0))))
    }

    fn around(&self, label: &str) -> Result<Vec<Vec<u64>>> {
        let Period { first, last, precision } = self.period(label)?;
        let line = self.line_for(precision);
        let inside = line.between(first, last).first().map(|entry| entry.0);
        let around = line.around(inside.unwrap_or(first));
        Ok(around.iter().map(|entry| line.places(entry.0)).collect())
    }

    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let end = |text: Option<&str>, open| match text {
            Some(text) => self.period(text),
            None => Ok(Period { first: open, last: open, precision: i128::MAX }),
        };
        let (from, to) = (end(from, i128::MIN)?, end(to, i128::MAX)?);
        let (from, to) = if from.first <= to.last { (from, to) } else { (to, from) };
        let (early, late) = (self.line_for(from.precision), self.line_for(to.precision));
        if std::ptr::eq(early, late) {
            return Ok(early.range(from.first, to.last));
        }
        let both = early.range(from.first, i128::MAX).zip(late.range(i128::MIN, to.last));
        Ok(both.map(|(mut after, before)| {
            after.retain(|index| before.binary_search(index).is_ok());
            after
        }))
    }
}
