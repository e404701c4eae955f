//! DAP2's names and constraint expressions, such as `tas[0:2:9][3],lat`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::error::{Result, bail, ensure, error, excerpt};
use crate::grid::Pick;

/// A dot would reach into a structure, so it is escaped like the rest.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// A name that no DAP parser can take for anything else.
pub fn escaped(name: &str) -> String {
    let prefix = if needs_prefix(name) { "_" } else { "" };
    format!("{prefix}{}", utf8_percent_encode(name, ESCAPED))
}

fn unescaped(spelling: &str) -> Result<String> {
    let name = decoded(spelling)?;
    Ok(name.strip_prefix('_').filter(|rest| needs_prefix(rest)).unwrap_or(&name).into())
}

/// netCDF-C refuses a dataset in which a name begins with an escape. A name that already has
/// underscores before one gets another, so that no two names are spelled alike.
fn needs_prefix(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(|first: char| !first.is_ascii_alphanumeric())
}

/// A variable, and what is taken along its first axes.
#[derive(Debug, PartialEq)]
pub struct Projection {
    pub name: String,
    /// The first index, the step and the last index, which is included.
    bounds: Vec<[u64; 3]>,
}

impl Projection {
    pub fn whole(name: &str) -> Self {
        Self { name: name.into(), bounds: Vec::new() }
    }

    /// What it takes along each axis of `shape`.
    pub fn picks(&self, shape: &[u64]) -> Result<Vec<Pick>> {
        let (name, given, rank) = (excerpt(&self.name), self.bounds.len(), shape.len());
        // Some clients index a scalar as if it had one element.
        let fits = given <= rank || self.bounds == [[0, 1, 0]];
        ensure!(fits, BadRequest, "'{name}' has {rank} axes, and the constraint has {given}");
        let pick = |(axis, &len): (usize, &u64)| {
            let Some(&[start, step, last]) = self.bounds.get(axis) else {
                return Ok(Pick::span(0..len));
            };
            ensure!(
                last < len,
                BadRequest,
                "index {last} is outside axis {axis} of '{name}', whose length is {len}"
            );
            Ok(Pick::Range { start, step: step.min(len) as i64, len: (last - start) / step + 1 })
        };
        shape.iter().enumerate().map(pick).collect()
    }
}

/// The projections in a URL's query, in order of name. None means every variable.
pub fn parse(query: &str) -> Result<Vec<Projection>> {
    let query = decoded(query)?;
    ensure!(
        !query.contains(['&', '(']),
        BadRequest,
        "DAP selections and functions are not supported; name variables, as in tas[0:2:9][3],lat"
    );
    let terms = query.split(',').map(str::trim).filter(|term| !term.is_empty());
    let mut projections = terms.map(projection).collect::<Result<Vec<_>>>()?;
    projections.sort_by(|a, b| a.name.cmp(&b.name));
    projections.dedup();
    if let Some(pair) = projections.windows(2).find(|pair| pair[0].name == pair[1].name) {
        bail!(BadRequest, "the constraint takes two parts of '{}'", excerpt(&pair[0].name));
    }
    Ok(projections)
}

fn decoded(text: &str) -> Result<String> {
    let text = percent_decode_str(text).decode_utf8();
    Ok(text.map_err(|_| error!(BadRequest, "the constraint is not UTF-8"))?.into())
}

fn projection(term: &str) -> Result<Projection> {
    let (name, brackets) = term.split_at(term.find('[').unwrap_or(term.len()));
    let bound = |bracket: &str| {
        let inside = bracket.trim().strip_prefix('[')?.strip_suffix(']')?;
        let numbers = inside.split(':').map(|number| number.trim().parse().ok());
        let [start, step, last] = match numbers.collect::<Option<Vec<u64>>>()?[..] {
            [index] => [index, 1, index],
            [start, last] => [start, 1, last],
            [start, step, last] => [start, step, last],
            _ => return None,
        };
        (step > 0 && start <= last).then_some([start, step, last])
    };
    let Some(bounds) = brackets.split_inclusive(']').map(bound).collect() else {
        bail!(
            BadRequest,
            "in '{}', each axis needs [INDEX], [FIRST:LAST] or [FIRST:STEP:LAST], running upwards",
            excerpt(term)
        );
    };
    Ok(Projection { name: unescaped(name.trim())?, bounds })
}
