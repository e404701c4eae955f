//! Locations with `*`, `**` and `{name}`. A pattern matches only below its fixed prefix.

use std::collections::HashSet;

use super::fields::{Capture, DatePart};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::kit;
use crate::store::Location;

#[derive(Clone, Debug, PartialEq)]
enum PatternToken {
    Literal(char),
    Star,
    /// Any text, for the field with this number.
    Text(usize),
    Digits(usize),
    Date(usize, DatePart),
}

/// What one part of a path must be.
#[derive(Clone, Debug, PartialEq)]
pub struct PathSegment(Vec<PatternToken>);

#[derive(Clone, Debug)]
pub struct Pattern {
    /// The folder below which members lie.
    pub root: Location,
    pub segments: Vec<PathSegment>,
    /// The names in braces, in order.
    pub fields: Vec<String>,
    /// What follows `root`, as it was typed.
    pub text: String,
}

/// The path of a location, and the query of an HTTP URL, in which nothing is a wildcard.
fn path_and_query(location: &str) -> (&str, &str) {
    let query =
        location.find('?').filter(|_| location.starts_with("http") && location.contains("://"));
    location.split_at(query.unwrap_or(location.len()))
}

/// Where the fixed prefix ends, if `location` is a pattern. A path that exists is never one, and
/// neither is a folder on the way.
fn fixed_len(location: &str) -> Option<usize> {
    let path = path_and_query(location).0;
    let exists = |text: &str| matches!(text.parse(), Ok(Location::Path(path)) if path.exists());
    let end_of = |at: usize| path[at..].find('/').map_or(path.len(), |len| at + len);
    let mut wildcards = path.match_indices(['*', '{']).map(|(at, _)| at);
    let first = wildcards.find(|&at| !exists(&path[..end_of(at)]))?;
    Some(path[..first].rfind('/').map_or(0, |slash| slash + 1))
}

pub fn is_pattern(location: &str) -> bool {
    fixed_len(location).is_some()
}

/// Splits a pattern that runs on into its members, as `daily/*.nc/tas` does. A member's ending
/// tells where that is.
pub fn split_inner(location: &str) -> (&str, &str) {
    let last = location.rfind(['*', '}']).unwrap_or(0);
    let is_member = |&end: &usize| {
        let path = &location[..end];
        kit::has_known_ending(path) || [".zarr", ".n5"].iter().any(|ending| path.ends_with(ending))
    };
    match location[last..].match_indices('/').map(|(at, _)| last + at).find(is_member) {
        Some(end) => (&location[..end], location[end..].trim_matches('/')),
        None => (location, ""),
    }
}

impl Pattern {
    /// A location without a wildcard matches only itself.
    pub fn parse(location: &str) -> Result<Self> {
        let Some(fixed) = fixed_len(location) else {
            let member = location.parse::<Location>()?.split();
            let (root, text) = member.ok_or_else(|| error!(BadRequest, "a member has no name"))?;
            let segments = vec![PathSegment(text.chars().map(PatternToken::Literal).collect())];
            return Ok(Self { root, segments, fields: Vec::new(), text });
        };
        let (path, query) = path_and_query(location);
        let (prefix, text) = (&path[..fixed], path[fixed..].trim_end_matches('/'));
        ensure!(
            !prefix.ends_with("://") || prefix == "file://",
            BadRequest,
            "a pattern cannot match buckets or hosts"
        );
        let root = if prefix.is_empty() { ".".parse() } else { [prefix, query].concat().parse() }?;
        let mut fields = Vec::new();
        let tokens = tokens(text, &mut fields).map_err(|error| error.at(excerpt(text)))?;
        let segments = tokens
            .split(|token| *token == PatternToken::Literal('/'))
            .filter(|part| !part.is_empty());
        let mut segments: Vec<_> = segments.map(|part| PathSegment(part.into())).collect();
        segments.dedup_by(|a, b| a.is_deep() && b.is_deep());
        if segments.last().is_some_and(PathSegment::is_deep) {
            segments.push(PathSegment(vec![PatternToken::Star]));
        }
        ensure!(
            !segments.iter().any(|part| matches!(part.literal().as_deref(), Some("." | ".."))),
            BadRequest,
            "a pattern cannot have '.' or '..' after a wildcard"
        );
        Ok(Self { root, segments, fields, text: text.into() })
    }

    /// Whether it ends in `**/*`, which matches files, and goes through folders.
    pub fn takes_every_file(&self) -> bool {
        matches!(&self.segments[..], [.., deep, last] if deep.is_deep() && last.0 == [PatternToken::Star])
    }
}

fn tokens(text: &str, fields: &mut Vec<String>) -> Result<Vec<PatternToken>> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '*' => tokens.push(PatternToken::Star),
            '{' => {
                let Some((field, after)) = rest.split_once('}') else {
                    bail!(BadRequest, "a '{{' is not closed");
                };
                tokens.extend(field_tokens(field, fields)?);
                rest = after;
            }
            other => tokens.push(PatternToken::Literal(other)),
        }
    }
    let is_open =
        |token: &PatternToken| matches!(token, PatternToken::Text(_) | PatternToken::Digits(_));
    ensure!(
        !tokens.windows(2).any(|pair| pair.iter().all(is_open)),
        BadRequest,
        "nothing tells where one name in braces ends and the next begins"
    );
    Ok(tokens)
}

fn field_tokens(field: &str, fields: &mut Vec<String>) -> Result<Vec<PatternToken>> {
    let (name, format) = field.split_once(':').unwrap_or((field, ""));
    let is_name = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    ensure!(is_name, BadRequest, "braces hold the name of an axis, as in {{z}} or {{time:%Y%m%d}}");
    let number = fields.iter().position(|known| known == name).unwrap_or_else(|| {
        fields.push(name.into());
        fields.len() - 1
    });
    match format.trim_start_matches(|c: char| c.is_ascii_digit()) {
        _ if format.is_empty() => return Ok(vec![PatternToken::Text(number)]),
        "d" => return Ok(vec![PatternToken::Digits(number)]),
        _ => ensure!(format.contains('%'), BadRequest, "'{format}' is not a format such as %Y%m%d"),
    }
    let format = format.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S");
    let (mut tokens, mut chars) = (Vec::new(), format.chars());
    while let Some(next) = chars.next() {
        tokens.push(match next {
            '%' => match chars.next().unwrap_or(' ') {
                '%' => PatternToken::Literal('%'),
                letter => PatternToken::Date(number, DatePart::named(letter)?),
            },
            other => PatternToken::Literal(other),
        });
    }
    Ok(tokens)
}

impl PathSegment {
    /// Whether this is `**`, which stands for any number of folders.
    pub fn is_deep(&self) -> bool {
        self.0 == [PatternToken::Star, PatternToken::Star]
    }

    /// What every name that matches begins with.
    pub fn stem(&self) -> String {
        let literal = |token: &PatternToken| {
            if let PatternToken::Literal(c) = token { Some(*c) } else { None }
        };
        self.0.iter().map_while(literal).collect()
    }

    /// The one name that matches, if there is no wildcard.
    pub fn literal(&self) -> Option<String> {
        self.0.iter().all(|token| matches!(token, PatternToken::Literal(_))).then(|| self.stem())
    }

    /// What the fields capture of `name`, if it matches. No wildcard matches a hidden name.
    pub fn matches(&self, name: &str) -> Option<Vec<(usize, Capture)>> {
        if name.starts_with('.') && self.0.first() != Some(&PatternToken::Literal('.')) {
            return None;
        }
        let mut search = Search { name, dead_ends: HashSet::new(), captures: Vec::new() };
        search.from(&self.0, 0).then_some(search.captures)
    }
}

/// A star takes as much as it can, and a field as little. Dead ends are kept, so that the time is
/// polynomial.
struct Search<'a> {
    name: &'a str,
    dead_ends: HashSet<(usize, usize)>,
    captures: Vec<(usize, Capture)>,
}

impl Search<'_> {
    fn from(&mut self, tokens: &[PatternToken], at: usize) -> bool {
        let (name, rest) = (self.name, &self.name[at..]);
        let Some((token, later)) = tokens.split_first() else { return rest.is_empty() };
        let ends = || (at..=name.len()).filter(|&end| name.is_char_boundary(end));
        let splits_number = |end: usize| {
            let is_digit = |c: char| c.is_ascii_digit();
            end > at && name[..end].ends_with(is_digit) && name[end..].starts_with(is_digit)
        };
        let captured = match *token {
            PatternToken::Literal(c) => {
                return rest.starts_with(c) && self.from(later, at + c.len_utf8());
            }
            PatternToken::Star if later.is_empty() => return true,
            _ if !self.dead_ends.is_empty() && self.dead_ends.contains(&(later.len(), at)) => {
                return false;
            }
            PatternToken::Star => {
                let is_before_field =
                    matches!(later[0], PatternToken::Text(_) | PatternToken::Digits(_));
                let mut ends = ends().rev().filter(|&end| !(is_before_field && splits_number(end)));
                ends.any(|end| self.from(later, end)).then_some(None)
            }
            PatternToken::Text(field) | PatternToken::Digits(field) => {
                let is_digits = matches!(token, PatternToken::Digits(_));
                let is_before_star = later.first() == Some(&PatternToken::Star);
                let fits = |&end: &usize| {
                    !(is_before_star && splits_number(end))
                        && (!is_digits || name[at..end].bytes().all(|byte| byte.is_ascii_digit()))
                };
                let end = ends().skip(1).filter(fits).find(|&end| self.from(later, end));
                end.map(|end| Some((field, Capture::Text(name[at..end].into()))))
            }
            PatternToken::Date(field, part) => part
                .read(rest)
                .filter(|(_, len)| self.from(later, at + len))
                .map(|(capture, _)| Some((field, capture))),
        };
        match captured {
            Some(capture) => self.captures.extend(capture),
            None => return !self.dead_ends.insert((later.len(), at)),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(pattern: &str, name: &str) -> Option<Vec<String>> {
        let mut captures = Pattern::parse(pattern).unwrap().segments[0].matches(name)?;
        captures.sort_by_key(|capture| capture.0);
        let text = |(_, capture)| if let Capture::Text(text) = capture { Some(text) } else { None };
        Some(captures.into_iter().filter_map(text).collect())
    }

    #[test]
    fn names_are_cut_where_a_reader_would_cut_them() {
        assert_eq!(captured("z{z}_{c}.tif", "z12_far_red.tif").unwrap(), ["12", "far_red"]);
        assert_eq!(captured("*_{z}.tif", "a_b_17.tif").unwrap(), ["17"]);
        assert_eq!(captured("*{z}.tif", "plane120.tif").unwrap(), ["120"]);
        assert_eq!(captured("{z}*.tif", "120é.tif").unwrap(), ["120"]);
        assert_eq!(captured("{z:03d}.tif", "mask.tif"), None);
        assert_eq!(captured("*.nc", ".hidden.nc"), None);
        assert_eq!(captured(&"*a".repeat(40), &("a".repeat(200) + "b")), None);
    }

    #[test]
    fn a_path_inside_the_members_is_split_off() {
        assert_eq!(split_inner("d/*.json/tas"), ("d/*.json", "tas"));
        assert_eq!(split_inner("d/{run}/out.zarr/a/b"), ("d/{run}/out.zarr", "a/b"));
        assert_eq!(split_inner("d/*/out"), ("d/*/out", ""));
    }
}
