//! `at`: from labels to indices.

mod calendar;
mod coordinate;
mod date;
mod line;
mod longitude;
mod names;
mod notation;
mod numbers;
mod source;
mod times;

pub use coordinate::Coordinate;
use notation::Term;
pub use source::{Source, find, implied_dims};

use crate::error::{Error, Result, ensure, error, excerpt};
use crate::grid::Pick;

/// The most indices that a list of labels may stand for.
const MOST_LISTED: usize = 1 << 24;

/// What one label stands for.
struct Match {
    indices: Vec<u64>,
    /// Whether it is a date that is coarser than the axis.
    is_period: bool,
}

/// A way to search one kind of label. `None` means that the axis does not reach that far.
trait Scale: Send + Sync {
    /// Whether this whole text is a label, whatever it would mean as notation.
    fn has(&self, _label: &str) -> bool {
        false
    }

    fn one(&self, label: &str) -> Result<Option<Match>>;

    /// Both ends are included, and one that is `None` is open.
    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>>;

    /// The indices of the least label and of the greatest.
    fn ends(&self) -> Option<[u64; 2]>;
}

impl Coordinate {
    /// What a label, a range or a list selects, and whether it drops the axis.
    pub fn pick(&self, text: &str) -> Result<(Pick, bool)> {
        let scale = self.scale()?;
        let term = if scale.has(text) { Term::One(text) } else { notation::parse(text)? };
        let (indices, dropped) = match term {
            Term::One(label) => match self.matched(label)? {
                Match { indices, is_period: true } => (indices, false),
                Match { indices, .. } => (vec![only(label, &indices)?], true),
            },
            Term::Range(from, to) => {
                (scale.range(from, to)?.ok_or_else(|| self.outside(text))?, false)
            }
            Term::List(labels) => {
                let mut indices = Vec::new();
                for label in labels {
                    indices.extend(self.matched(label)?.indices);
                    let fits = indices.len() <= MOST_LISTED;
                    ensure!(fits, TooLarge, "a list may select up to {MOST_LISTED} indices");
                }
                (indices, false)
            }
        };
        let first = indices.first().copied().unwrap_or(0);
        let span = first..first + indices.len() as u64;
        let is_span = span.clone().eq(indices.iter().copied());
        Ok((if is_span { Pick::span(span) } else { Pick::List(indices.into()) }, dropped))
    }

    /// The one index that a label stands for.
    pub fn index(&self, label: &str) -> Result<u64> {
        only(label, &self.matched(label)?.indices)
    }

    fn matched(&self, label: &str) -> Result<Match> {
        match self.scale()?.one(label) {
            Err(error) if label.contains([',', ':', '=']) => Err(error!(
                BadRequest,
                "{error}; a range is a..b, a list is [a,b], and each axis has an at of its own"
            )),
            found => found?.ok_or_else(|| self.outside(label)),
        }
    }

    fn outside(&self, wanted: &str) -> Error {
        let ends = self.scale().ok().and_then(Scale::ends);
        let range = match ends.map(|ends| ends.map(|index| self.text(index))) {
            Some([Ok(least), Ok(greatest)]) => format!("runs from {least} to {greatest}"),
            _ => "has only missing labels".into(),
        };
        error!(BadRequest, "{} is outside the axis, which {range}", excerpt(wanted))
    }
}

fn only(label: &str, indices: &[u64]) -> Result<u64> {
    match indices {
        &[index] => Ok(index),
        _ => Err(error!(
            BadRequest,
            "'{}' matches {} places, {}, where one is needed; use a list in at, or an index in sel",
            excerpt(label),
            indices.len(),
            excerpt(format_args!("{:?}", &indices[..indices.len().min(40)]))
        )),
    }
}
