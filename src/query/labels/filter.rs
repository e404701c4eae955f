//! `where`: every index whose label matches. Only unknown text is an error, since it is a slip.

use super::LabelIndex;
use super::notation::{self, Term};
use crate::dataset::LabelKeys;
use crate::error::{Result, bail};

impl LabelIndex {
    /// For each index, whether its label is this one, one of this list, or in this range.
    pub fn matching(&self, text: &str) -> Result<Vec<bool>> {
        let mut matches = vec![false; self.coordinate.len() as usize];
        let mut mark = |indices: Option<Vec<u64>>| {
            indices.into_iter().flatten().for_each(|index| matches[index as usize] = true);
        };
        let labels = match if self.scale.has(text) {
            Term::One(text)
        } else {
            notation::parse(text)?
        } {
            Term::One(label) => vec![label],
            Term::List(mut labels) => {
                labels.sort_unstable();
                labels.dedup();
                labels
            }
            Term::Range(..) if matches!(self.coordinate.keys, LabelKeys::Text) => {
                bail!(BadRequest, "these labels are text, which has no ranges; give a list: [a,b]")
            }
            Term::Range(from, to) => {
                let [from, to] = [from, to].map(|end| end.map(|end| self.spelled(end)).transpose());
                mark(self.scale.range(from?.as_deref(), to?.as_deref())?);
                Vec::new()
            }
        };
        // A plain number stands for itself, and not for a cell around it.
        let is_plain = matches!(self.coordinate.keys, LabelKeys::Numbers { .. });
        for label in labels {
            mark(match self.relative(label)? {
                None if is_plain && self.coordinate.role.is_none() => {
                    self.scale.range(Some(label), Some(label))?
                }
                None => self.scale.one(label)?.map(|found| found.indices),
                found => found,
            });
        }
        Ok(matches)
    }
}
