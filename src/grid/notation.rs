//! NumPy's notation for selections, with axes given by position or by name.

use std::num::IntErrorKind;

use super::{Pick, Selection};
use crate::error::{Result, bail, ensure, error, excerpt};

/// The axis that a name or a number means. Negative numbers count from the last axis.
pub fn find_axis(dims: &[Option<String>], name: &str) -> Result<usize> {
    let mut named = (0..dims.len()).filter(|&axis| dims[axis].as_deref() == Some(name));
    match (named.next(), named.next()) {
        (Some(axis), None) => return Ok(axis),
        (Some(a), Some(b)) => {
            bail!(BadRequest, "axes {a} and {b} are both named '{name}'; give the axis's number")
        }
        _ => {}
    }
    let numbered = name.parse().ok().and_then(|number| from_either_end(number, dims.len() as u64));
    numbered.map(|axis| axis as usize).ok_or_else(|| {
        let spelled =
            |(axis, dim): (usize, &Option<String>)| dim.clone().unwrap_or(axis.to_string());
        let known: Vec<_> = dims.iter().enumerate().map(spelled).collect();
        error!(
            BadRequest,
            "there is no axis '{}'; the axes are [{}]",
            excerpt(name),
            known.join(", ")
        )
    })
}

fn from_either_end(index: i128, extent: u64) -> Option<u64> {
    let index = if index < 0 { index + i128::from(extent) } else { index };
    u64::try_from(index).ok().filter(|&index| index < extent)
}

/// Builds a [`Selection`], one axis at a time. Axes never mentioned are taken whole.
pub struct Selector<'a> {
    shape: &'a [u64],
    dims: &'a [Option<String>],
    chosen: Vec<Option<(Pick, bool)>>,
}

impl<'a> Selector<'a> {
    pub fn new(shape: &'a [u64], dims: &'a [Option<String>]) -> Self {
        Self { shape, dims, chosen: vec![None; shape.len()] }
    }

    /// "axis 1 (lat)", for messages.
    pub fn describe(&self, axis: usize) -> String {
        match &self.dims[axis] {
            Some(name) => format!("axis {axis} ({name})"),
            None => format!("axis {axis}"),
        }
    }

    pub fn choose(&mut self, axis: usize, pick: Pick, dropped: bool) -> Result<()> {
        ensure!(
            self.chosen[axis].is_none(),
            BadRequest,
            "{} is selected twice",
            self.describe(axis)
        );
        self.chosen[axis] = Some((pick, dropped));
        Ok(())
    }

    /// Applies a `sel` string.
    pub fn parse(&mut self, text: &str) -> Result<()> {
        let mut terms = split_terms(text);
        if terms.last() == Some(&"") {
            terms.pop();
        }
        let (named, positional): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|term| term.contains('='));
        let ellipses = positional.iter().filter(|&&term| term == "...").count();
        ensure!(ellipses <= 1, BadRequest, "'...' may appear only once");
        let (given, rank) = (positional.len() - ellipses, self.shape.len());
        ensure!(
            given <= rank,
            BadRequest,
            "there is no axis {rank}: {given} axes are selected, and the array has {rank}"
        );
        let mut axis = 0;
        for term in positional {
            if term == "..." {
                axis += rank - given;
            } else {
                self.term(axis, term)?;
                axis += 1;
            }
        }
        for (name, term) in named.into_iter().filter_map(|term| term.rsplit_once('=')) {
            self.term(find_axis(self.dims, name.trim())?, term.trim())?;
        }
        Ok(())
    }

    fn term(&mut self, axis: usize, term: &str) -> Result<()> {
        // A bare colon only holds a place, so that a name or a label may still select the axis.
        if term == ":" {
            return Ok(());
        }
        let parsed = parse_term(term, self.shape[axis]);
        let (pick, dropped) = parsed.map_err(|error| error.at(self.describe(axis)))?;
        self.choose(axis, pick, dropped)
    }

    pub fn finish(self) -> Selection {
        let whole =
            |(chosen, &extent): (Option<_>, &u64)| chosen.unwrap_or((Pick::span(0..extent), false));
        let (picks, dropped) = self.chosen.into_iter().zip(self.shape).map(whole).unzip();
        Selection { picks, dropped }
    }
}

/// Splits at the commas that are outside brackets.
pub fn split_terms(text: &str) -> Vec<&str> {
    let mut inside = false;
    let splits = |c: char| {
        inside = (inside || c == '[') && c != ']';
        c == ',' && !inside
    };
    text.split(splits).map(str::trim).collect()
}

fn parse_term(term: &str, extent: u64) -> Result<(Pick, bool)> {
    if let Some(list) = term.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let is_plain = !list.contains(':');
        ensure!(is_plain, BadRequest, "a list holds only indices; leave out the outer brackets");
        let indices = list.trim().split_terminator(',').map(|item| index(item, extent));
        return Ok((Pick::List(indices.collect::<Result<_>>()?), false));
    }
    if !term.contains(':') {
        let index = index(term, extent)?;
        return Ok((Pick::span(index..index + 1), true));
    }
    let mut parts = term.splitn(3, ':').map(str::trim);
    let mut bound = || parts.next().filter(|part| !part.is_empty()).map(integer).transpose();
    Ok((range(bound()?, bound()?, bound()?.unwrap_or(1), extent)?, false))
}

/// Python's integers have no bound, so one that overflows is just very large.
fn integer(text: &str) -> Result<i128> {
    match text.trim().parse::<i64>() {
        Ok(number) => Ok(number.into()),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(i64::MAX.into()),
        Err(error) if *error.kind() == IntErrorKind::NegOverflow => Ok(i64::MIN.into()),
        Err(_) => bail!(
            BadRequest,
            "'{}' is not an integer; write an index (5), a range (10:20:2) or a list ([3,1]), \
             or select by label with at",
            excerpt(text)
        ),
    }
}

fn index(text: &str, extent: u64) -> Result<u64> {
    from_either_end(integer(text)?, extent).ok_or_else(|| {
        error!(
            BadRequest,
            "index {} is outside the axis, whose length is {extent}",
            excerpt(text.trim())
        )
    })
}

fn range(start: Option<i128>, stop: Option<i128>, step: i128, extent: u64) -> Result<Pick> {
    ensure!(step != 0, BadRequest, "the step is 0; omit it to take every element");
    let extent = i128::from(extent);
    let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let clamp = |bound: i128| (if bound < 0 { bound + extent } else { bound }).clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (start.map_or(first, clamp), stop.map_or(last, clamp));
    Ok(match (((stop - start) * step.signum()).max(0) as u128).div_ceil(step.unsigned_abs()) {
        0 => Pick::span(0..0),
        1 => Pick::span(start as u64..start as u64 + 1),
        len => Pick::Range { start: start as u64, step: step as i64, len: len as u64 },
    })
}
