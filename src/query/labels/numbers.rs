//! Numeric labels. A number that differs from a label only by rounding is that label.

use super::line::SortedLabels;
use super::{LabelMeaning, LabelSearch};
use crate::array::{DataType, Number, with_number};
use crate::dataset::is_short_decimal;
use crate::dataset::time::duration::Duration;
use crate::error::{Result, error, excerpt};

/// Reads what a user types for a number.
#[derive(Clone)]
pub struct NumberParser {
    pub dtype: DataType,
    /// What one counts, if the labels are durations.
    pub unit: Option<Duration>,
}

impl NumberParser {
    /// A duration as a fraction of units.
    fn fraction(&self, text: &str) -> Option<(i128, i128)> {
        let unit = self.unit?.nominal();
        Some((Duration::parse(text)?.nominal(), unit))
    }

    /// The number as the labels' type would store it, so that `0.3` finds a `float32` 0.3.
    pub fn float(&self, text: &str) -> Result<f64> {
        let number = match (text.trim(), self.fraction(text)) {
            (_, Some((length, unit))) => {
                Some((length / unit) as f64 + (length % unit) as f64 / unit as f64)
            }
            (flag @ ("true" | "false"), _) if self.dtype == DataType::Bool => {
                Some(f64::from(flag == "true"))
            }
            (text, _) => text.parse().ok().filter(|number: &f64| !number.is_nan()),
        };
        let or = if self.unit.is_some() { " or a duration such as PT6H" } else { "" };
        let number =
            number.ok_or_else(|| error!(BadRequest, "'{}' is not a number{or}", excerpt(text)))?;
        Ok(match self.dtype.is_float() {
            true => {
                with_number!(self.dtype, T => <T as Number>::from_f64(number).to_f64(), else number)
            }
            false => number,
        })
    }

    /// The greatest integer that is not above the number, and the least that is not below.
    fn integers(&self, text: &str) -> Result<[i128; 2]> {
        let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        match (self.fraction(text), whole.parse()) {
            (Some((length, unit)), _) => Ok([length.div_euclid(unit), -(-length).div_euclid(unit)]),
            (_, Ok(whole)) if fraction.bytes().all(|digit| digit == b'0') => Ok([whole; 2]),
            _ => self.float(text).map(|number| [number.floor() as i128, number.ceil() as i128]),
        }
    }
}

pub struct Floats {
    pub line: SortedLabels<f64>,
    pub parser: NumberParser,
    /// Whether a label stands for a cell around it.
    has_cells: bool,
    /// The size of the numbers that labels were computed from, if it is not just their own.
    magnitude: f64,
}

impl Floats {
    /// The labels have cells if `has_cells` says so of an even line, or of an uneven one.
    pub fn new(
        line: SortedLabels<f64>,
        parser: NumberParser,
        has_cells: impl Fn(bool) -> bool,
    ) -> Self {
        let largest = line.ends().map_or(0.0, |[least, greatest]| greatest.0.max(-least.0));
        let (shortest, longest) =
            (line.gaps().fold(f64::INFINITY, f64::min), line.gaps().fold(0.0, f64::max));
        let allowed =
            (2.0 * epsilon(&parser.dtype) * largest).clamp(0.002 * longest, 0.4 * longest);
        let is_even = line.gaps().nth(1).is_some() && longest - shortest <= allowed;
        let magnitude = if is_even { largest } else { 0.0 };
        Self { line, parser, has_cells: has_cells(is_even), magnitude }
    }

    /// For labels to which numbers of up to this size may have been added.
    pub fn shifted_by(self, magnitude: f64) -> Self {
        Self { magnitude: self.magnitude.max(magnitude), ..self }
    }

    /// The most that rounding moves a label of this size, if it has been through a float32.
    fn error(&self, label: f64) -> f64 {
        2.0 * epsilon(&self.parser.dtype) * label.abs().max(self.magnitude)
    }

    /// How far `label` may be from the number that its writer meant.
    fn slack(&self, label: f64) -> f64 {
        let is_exact = label.fract() == 0.0 || is_short_decimal(label);
        let error = if is_exact {
            4.0 * f64::EPSILON * label.abs().max(self.magnitude)
        } else {
            self.error(label)
        };
        let share = if f64::from(label as f32) == label { 0.25 } else { 0.001 };
        error.min(share * self.line.step(label))
    }

    /// The label that differs from `key` only by rounding, if there is one.
    pub fn same(&self, key: f64) -> Option<f64> {
        let label = self.line.around(key).first()?.0;
        let distance = (label - key).abs();
        (distance == 0.0 || distance <= self.error(label) && distance <= self.slack(label))
            .then_some(label)
    }

    pub fn find(&self, key: f64) -> Option<f64> {
        let cell = || Some(self.line.cell(key, |label| self.slack(label))?.0);
        self.same(key).or_else(|| self.has_cells.then(cell)?)
    }
}

fn epsilon(dtype: &DataType) -> f64 {
    match dtype {
        DataType::Float16 => half::f16::EPSILON.into(),
        DataType::BFloat16 => half::bf16::EPSILON.into(),
        _ => f32::EPSILON.into(),
    }
}

impl LabelSearch for Floats {
    fn one(&self, label: &str) -> Result<Option<LabelMeaning>> {
        Ok(self
            .find(self.parser.float(label)?)
            .map(|label| LabelMeaning::label(self.line.places(label))))
    }

    fn around(&self, label: &str) -> Result<Vec<Vec<u64>>> {
        let around = self.line.around(self.parser.float(label)?);
        Ok(around.iter().map(|entry| self.line.places(entry.0)).collect())
    }

    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let end = |text| self.parser.float(text).map(|key| self.same(key).unwrap_or(key));
        let (from, to) =
            (from.map_or(Ok(f64::NEG_INFINITY), end)?, to.map_or(Ok(f64::INFINITY), end)?);
        Ok(self.line.range(from.min(to), from.max(to)))
    }
}

/// Integers that a float cannot tell apart. They match exactly.
pub struct Integers {
    pub line: SortedLabels<i128>,
    pub parser: NumberParser,
}

impl LabelSearch for Integers {
    fn one(&self, label: &str) -> Result<Option<LabelMeaning>> {
        let [below, above] = self.parser.integers(label)?;
        let places = self.line.places(below);
        Ok((below == above && !places.is_empty()).then(|| LabelMeaning::label(places)))
    }

    fn around(&self, label: &str) -> Result<Vec<Vec<u64>>> {
        let around = self.line.around(self.parser.integers(label)?[1]);
        Ok(around.iter().map(|entry| self.line.places(entry.0)).collect())
    }

    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let end = |text| self.parser.integers(text);
        let (from, to) =
            (from.map_or(Ok([i128::MIN; 2]), end)?, to.map_or(Ok([i128::MAX; 2]), end)?);
        Ok(self.line.range(from.min(to)[1], from.max(to)[0]))
    }
}
