//! `at`: from labels to indices.

mod filter;
mod line;
mod longitude;
mod names;
mod notation;
mod numbers;
mod times;

use std::borrow::Cow;
use std::sync::Arc;

use line::SortedLabels;
use longitude::Longitudes;
use names::Names;
use notation::Term;
use numbers::{Floats, Integers, NumberParser};
use times::Times;

use crate::dataset::{Coordinate, LabelKeys, Role};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::grid::Pick;
use crate::read::Reading;

/// About what one label takes in a search structure.
const INDEXED_BYTES: u64 = 64;
/// The most indices that a list of labels may stand for.
const MOST_LISTED: usize = 1 << 24;

/// What one label stands for.
struct LabelMeaning {
    indices: Vec<u64>,
    /// Whether it is a date that is coarser than the axis.
    is_period: bool,
}

impl LabelMeaning {
    fn label(indices: Vec<u64>) -> Self {
        Self { indices, is_period: false }
    }
}

/// A way to search one kind of label. `None` means that the axis has nothing there.
trait LabelSearch: Send + Sync {
    /// Whether this whole text is a label, whatever it would mean as notation.
    fn has(&self, _label: &str) -> bool {
        false
    }

    fn one(&self, label: &str) -> Result<Option<LabelMeaning>>;

    /// Both ends are included, and one that is `None` is open.
    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>>;

    /// The indices of the labels to either side, the nearer first. Past an end there is only one.
    fn around(&self, label: &str) -> Result<Vec<Vec<u64>>>;
}

fn scale(coordinate: &Coordinate) -> Result<Box<dyn LabelSearch>> {
    let Coordinate { dtype, role, keys, duration, .. } = coordinate;
    ensure!(coordinate.len() > 0, BadRequest, "the axis is empty");
    let parser = NumberParser { dtype: dtype.clone(), unit: *duration };
    Ok(match keys {
        LabelKeys::Text => {
            Box::new(Names::new((0..coordinate.len() as usize).map(|n| coordinate.text(n as u64)))?)
        }
        LabelKeys::Dates(dates) => Box::new(Times::new(dates)),
        LabelKeys::Integers(labels) => {
            Box::new(Integers { line: SortedLabels::new(labels.iter().copied()), parser })
        }
        LabelKeys::Numbers { labels, bounds, are_whole, are_regular } => {
            let known = labels.iter().map(|&label| label.is_finite().then_some(label + 0.0));
            let edges = |(label, [a, b]): (&f64, &[f64; 2])| {
                (a + b).is_finite().then(|| [a.min(*b) - label, a.max(*b) - label])
            };
            let bounds = labels.iter().zip(bounds).map(edges);
            if *role == Some(Role::Longitude) {
                return Ok(Box::new(Longitudes::new(known.collect(), bounds, parser)));
            }
            let is_continuous =
                matches!(role, Some(Role::Latitude | Role::X | Role::Y | Role::Time));
            let has_cells = |is_even| is_continuous || *are_regular || is_even && !are_whole;
            Box::new(Floats::new(SortedLabels::new(known).with_bounds(bounds), parser, has_cells))
        }
        LabelKeys::Unusable(reason) => bail!(BadRequest, "{reason}; select by index with sel"),
    })
}

/// An axis's labels, arranged for search.
pub struct LabelIndex {
    pub coordinate: Arc<Coordinate>,
    scale: Box<dyn LabelSearch>,
}

impl LabelIndex {
    /// It is kept for as long as the labels stay the same.
    pub async fn of(reading: &Reading, coordinate: Arc<Coordinate>) -> Result<Arc<Self>> {
        let id = coordinate.id;
        let make = move |_| {
            let coordinate = coordinate.clone();
            async move {
                let bytes =
                    coordinate.len() * INDEXED_BYTES + 2 * coordinate.slab.heap.len() as u64;
                Ok((Self { scale: scale(&coordinate)?, coordinate }, bytes))
            }
        };
        reading.derived(id, "index", make).await
    }

    /// What a label, a range or a list selects, and whether it drops the axis.
    pub fn pick(&self, text: &str) -> Result<(Pick, bool)> {
        // CSV puts an apostrophe before a date or a duration that has a minus sign.
        let is_text = matches!(self.coordinate.keys, LabelKeys::Text);
        let text = &*if is_text || !text.contains('\'') {
            Cow::from(text)
        } else {
            text.replace('\'', "").into()
        };
        let term = if self.scale.has(text) { Term::One(text) } else { notation::parse(text)? };
        let (indices, dropped) = match term {
            Term::One(label) => match self.matched(label)? {
                LabelMeaning { indices, is_period: true } => (indices, false),
                LabelMeaning { indices, .. } => (vec![only(label, &indices)?], true),
            },
            Term::Range(from, to) => {
                let [from, to] = [from, to].map(|end| end.map(|end| self.spelled(end)).transpose());
                let indices = self.scale.range(from?.as_deref(), to?.as_deref())?;
                (indices.ok_or_else(|| self.outside(text))?, false)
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

    /// What `first`, `last` or `~10` stands for. `None` for any other label.
    fn relative(&self, label: &str) -> Result<Option<Vec<u64>>> {
        let found = match (label, label.strip_prefix('~')) {
            _ if self.scale.has(label) => return Ok(None),
            (_, Some(near)) => self.scale.around(near)?.into_iter().next(),
            _ if matches!(self.coordinate.keys, LabelKeys::Text) => return Ok(None),
            ("first", _) => self.coordinate.ends.map(|ends| vec![ends.first]),
            ("last", _) => self.coordinate.ends.map(|ends| vec![ends.last]),
            _ => return Ok(None),
        };
        found.map(Some).ok_or_else(|| self.outside(label))
    }

    /// The end of a range as a plain label.
    fn spelled<'a>(&self, end: &'a str) -> Result<Cow<'a, str>> {
        Ok(match self.relative(end)? {
            Some(indices) => self.coordinate.text(indices[0])?.into(),
            None => end.into(),
        })
    }

    fn matched(&self, label: &str) -> Result<LabelMeaning> {
        if let Some(indices) = self.relative(label)? {
            return Ok(LabelMeaning::label(indices));
        }
        match self.scale.one(label) {
            Err(error) if label.contains([',', ':', '=']) => Err(error!(
                BadRequest,
                "{error}; a range is a..b, a list is [a,b], and each axis has an at of its own"
            )),
            found => found?.map_or_else(|| Err(self.absent(label)?), Ok),
        }
    }

    /// Offers the neighbours of a label that the axis lacks.
    fn absent(&self, label: &str) -> Result<Error> {
        let [a, b] = &self.scale.around(label)?[..] else { return Ok(self.outside(label)) };
        let (a, b, label) =
            (self.coordinate.text(a[0])?, self.coordinate.text(b[0])?, excerpt(label));
        let units = self.units();
        Ok(error!(
            BadRequest,
            "there is no label at {label}; its neighbours are {a} and {b}{units}, and ~{label} takes the nearer"
        ))
    }

    fn outside(&self, wanted: &str) -> Error {
        let ends = self.coordinate.ends.map(|ends| match self.coordinate.role {
            Some(Role::Longitude) => [ends.first, ends.last],
            _ => [ends.least, ends.greatest],
        });
        let range = match ends.map(|ends| ends.map(|index| self.coordinate.text(index))) {
            Some([Ok(least), Ok(greatest)]) => {
                format!("runs from {least} to {greatest}{}", self.units())
            }
            _ => "has only missing labels".into(),
        };
        error!(BadRequest, "{} is outside the axis, which {range}", excerpt(wanted))
    }

    /// The units, to follow a number in a message.
    fn units(&self) -> String {
        let units = self
            .coordinate
            .units
            .as_ref()
            .filter(|_| !matches!(self.coordinate.keys, LabelKeys::Dates(_)));
        units.map_or_else(String::new, |units| format!(" ({})", excerpt(units)))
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
