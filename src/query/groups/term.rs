//! One term of `by`: a name, and perhaps a rule after it, as in `lat/4` or `time.month`.

use std::sync::Arc;

use super::calendar::{CalendarRule, PARTS};
use crate::catalog::Snapshot;
use crate::dataset::Variable;
use crate::error::{Result, error, excerpt};
use crate::query::axes::{Axes, Named, unless_refused};

pub enum Rule {
    Values,
    Blocks(u64),
    Calendar(CalendarRule),
}

pub struct GroupTerm {
    pub named: Named,
    pub rule: Rule,
}

/// Whether a term of `by` names an axis of `variable`, or an array along its axes.
pub async fn by_applies(snapshot: &Snapshot, variable: &Arc<Variable>, term: &str) -> Result<bool> {
    let axes = Axes { snapshot: snapshot.clone(), variable: variable.clone() };
    Ok(unless_refused(GroupTerm::find(&axes, term.trim()).await)?.flatten().is_some())
}

impl GroupTerm {
    /// A name may itself hold a slash or a dot, as `obs/kind` and `cell.type` do.
    async fn find(axes: &Axes, text: &str) -> Result<Option<Self>> {
        let length = text.rsplit_once('/').and_then(|(name, length)| {
            let blocks = length.trim().parse().ok().filter(|&size| size > 0).map(Rule::Blocks);
            Some((name, blocks.or_else(|| CalendarRule::periods(length).map(Rule::Calendar))?))
        });
        let part = || {
            let (name, part) = text.rsplit_once('.')?;
            Some((name, Rule::Calendar(CalendarRule::part(part)?)))
        };
        let mut readings = vec![(text, Rule::Values)];
        if let Some(split) = length.or_else(part) {
            let is_axis = crate::grid::find_axis(axes.dims(), split.0.trim()).is_ok();
            readings.insert(usize::from(!is_axis), split);
        }
        for (name, rule) in readings {
            if let Some(named) = axes.find(name).await? {
                return Ok(Some(Self { named, rule }));
            }
        }
        Ok(None)
    }

    pub async fn parse(axes: &Axes, text: &str) -> Result<Self> {
        let text = text.trim();
        if let Some(term) = Self::find(axes, text).await? {
            return Ok(term);
        }
        let name = text.split(['/', '.']).next().unwrap_or_default();
        if name == text || unless_refused(axes.find(name).await)?.flatten().is_none() {
            return Err(axes.unknown(if name.is_empty() { text } else { name }).await);
        }
        let (name, parts) = (excerpt(name), PARTS.map(|part| part.0).join(", "));
        Err(error!(
            BadRequest,
            "'{}' is not understood; there are periods ({name}/P1Y, P1M, P1D, PT6H and so on), \
             parts of a date ({name}.{parts}) and blocks ({name}/4) of axes{}",
            excerpt(text),
            axes.other_names().await
        ))
    }
}
