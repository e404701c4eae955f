//! Labels that are text, found by hashing.

use std::collections::HashMap;

use super::{LabelMeaning, LabelSearch};
use crate::error::{Result, error, excerpt};
use crate::grid::Coords;

/// How many other labels are offered for one that is not there.
const SUGGESTIONS: usize = 5;
/// Labels are compared for likeness on this many characters.
const COMPARED: usize = 64;

pub struct Names(HashMap<Box<str>, Coords>);

impl Names {
    pub fn new(labels: impl ExactSizeIterator<Item = Result<String>>) -> Result<Self> {
        let mut places = HashMap::<_, Coords>::with_capacity(labels.len());
        for (label, index) in labels.zip(0..) {
            places.entry(label?.into()).or_default().push(index);
        }
        Ok(Self(places))
    }

    fn places(&self, label: &str) -> Result<&Coords> {
        self.0.get(label).ok_or_else(|| {
            let nearest = self.nearest(label).join("', '");
            error!(
                BadRequest,
                "there is no label '{}'; the nearest are '{nearest}'",
                excerpt(label)
            )
        })
    }

    fn nearest(&self, label: &str) -> Vec<String> {
        let folded = |text: &str| text.chars().take(COMPARED).collect::<String>().to_lowercase();
        let wanted = folded(label);
        let mut best: Vec<(f64, &str)> = Vec::new();
        for name in self.0.keys() {
            let entry = (-strsim::jaro_winkler(&wanted, &folded(name)), &**name);
            best.insert(best.partition_point(|other| *other < entry), entry);
            best.truncate(SUGGESTIONS);
        }
        best.into_iter().map(|entry| excerpt(entry.1)).collect()
    }
}

impl LabelSearch for Names {
    fn has(&self, label: &str) -> bool {
        self.0.contains_key(label)
    }

    fn one(&self, label: &str) -> Result<Option<LabelMeaning>> {
        Ok(Some(LabelMeaning::label(self.places(label)?.to_vec())))
    }

    /// Names have no order but the stored one.
    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let last = || self.0.values().flatten().max().copied().unwrap_or(0);
        let from = from.map_or(Ok(Coords::from_elem(0, 1)), |label| self.places(label).cloned())?;
        let to = to.map_or_else(
            || Ok(Coords::from_elem(last(), 1)),
            |label| self.places(label).cloned(),
        )?;
        let ends = || from.iter().chain(&to).copied();
        Ok(ends().min().zip(ends().max()).map(|(low, high)| (low..=high).collect()))
    }

    fn around(&self, _label: &str) -> Result<Vec<Vec<u64>>> {
        Err(error!(BadRequest, "these labels are text, so none is nearest; leave out the ~"))
    }
}
