//! Reference JSON to a table, in one pass and with no tree in between.

use std::collections::BTreeMap;

use jiter::{Jiter, JiterError, NumberAny, NumberInt, Peek};
use serde::Deserialize;
use serde_json::Value;

use super::table::{Builder, ReferenceTable, ReferenceTarget};
use super::template::{Renderer, Scalar, Template};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::format::json;
use crate::grid::volume;

impl From<JiterError> for Error {
    fn from(cause: JiterError) -> Self {
        error!(Damaged, "it is not valid JSON of references: {cause}")
    }
}

/// `limit` bounds the table's memory, and the work of expanding templates.
pub fn references(text: &str, limit: u64) -> Result<ReferenceTable> {
    let mut parser = ReferenceParser {
        json: Jiter::new(text.as_bytes()).with_allow_inf_nan(),
        text,
        table: Builder::new(limit),
        url: String::new(),
    };
    let (mut templates, mut generators) = (BTreeMap::new(), Vec::<Generator>::new());
    let mut has_version = false;
    parser.members(|parser, key| {
        match (key, parser.json.peek()?) {
            ("version", _) => {
                let version = excerpt(parser.raw()?);
                ensure!(version == "1", Unsupported, "version {version} is not supported");
                has_version = true;
            }
            ("refs", Peek::Object) => parser.members(ReferenceParser::reference)?,
            ("templates", Peek::Object) => templates = parser.typed(key)?,
            ("gen", Peek::Array) => generators = parser.typed(key)?,
            (_, other) if has_version => parser.json.known_skip(other)?,
            _ => parser.reference(key)?,
        }
        Ok(())
    })?;
    parser.json.finish()?;

    let (mut table, renderer) = (parser.table, Renderer::new(&templates, limit)?);
    table.expand_urls(|url| {
        let is_template = !templates.is_empty() && url.contains("{{");
        is_template.then(|| renderer.render(&Template::parse(url)?, &[])).transpose()
    })?;
    for generator in &generators {
        generator.expand(&renderer, &mut table).map_err(|error| error.at("gen"))?;
    }
    Ok(table.finish())
}

struct ReferenceParser<'a> {
    json: Jiter<'a>,
    text: &'a str,
    table: Builder,
    url: String,
}

impl<'a> ReferenceParser<'a> {
    fn members(&mut self, mut member: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        let (mut key, mut next) = (String::new(), self.json.next_object()?);
        while let Some(name) = next {
            name.clone_into(&mut key);
            member(self, &key)?;
            next = self.json.next_key()?;
        }
        Ok(())
    }

    /// The text of the next value.
    fn raw(&mut self) -> Result<&'a str> {
        let (first, start) = (self.json.peek()?, self.json.current_index());
        self.json.known_skip(first)?;
        Ok(&self.text[start..self.json.current_index()])
    }

    fn typed<T: serde::de::DeserializeOwned>(&mut self, key: &str) -> Result<T> {
        json::parse(self.raw()?.as_bytes()).and_then(json::typed).map_err(|error| error.at(key))
    }

    fn reference(&mut self, key: &str) -> Result<()> {
        let target = match self.json.peek()? {
            Peek::String => ReferenceTarget::Inline(self.json.known_str()?),
            Peek::Object => ReferenceTarget::Inline(self.raw()?),
            Peek::Array if self.json.known_array()? == Some(Peek::String) => {
                self.json.known_str()?.clone_into(&mut self.url);
                match self.json.array_step()? {
                    None => ReferenceTarget::Whole(&self.url),
                    Some(_) => {
                        let (offset, length) = self.range()?.ok_or_else(|| malformed(key))?;
                        ReferenceTarget::Part(&self.url, offset, length)
                    }
                }
            }
            _ => return Err(malformed(key)),
        };
        self.table.add(key, target)
    }

    /// The rest of `[url, offset, length]`.
    fn range(&mut self) -> Result<Option<(u64, u64)>> {
        let (Some(offset), Some(_)) = (self.count(), self.json.array_step()?) else {
            return Ok(None);
        };
        let (Some(length), None) = (self.count(), self.json.array_step()?) else { return Ok(None) };
        Ok(Some((offset, length)))
    }

    fn count(&mut self) -> Option<u64> {
        match self.json.next_number().ok()? {
            NumberAny::Int(NumberInt::Int(number)) => number.try_into().ok(),
            // Tables of offsets come out of pandas as floats, which are exact up to here.
            NumberAny::Float(number) if (0.0..9e15).contains(&number) && number.fract() == 0.0 => {
                Some(number as u64)
            }
            _ => None,
        }
    }
}

fn malformed(key: &str) -> Error {
    error!(Damaged, "'{}' is neither text, [url] nor [url, offset, length]", excerpt(key))
}

/// References for every combination of some variables.
#[derive(Deserialize)]
struct Generator {
    key: String,
    url: String,
    offset: Option<Value>,
    length: Option<Value>,
    dimensions: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is neither a list nor a range with a stop")]
enum GeneratorDimension {
    List(Vec<Scalar>),
    Range { start: Option<i64>, stop: i64, step: Option<std::num::NonZeroI64> },
}

impl GeneratorDimension {
    fn len(&self) -> u64 {
        match *self {
            Self::List(ref items) => items.len() as u64,
            Self::Range { start, stop, step } => {
                let (start, step) = (start.unwrap_or(0), step.map_or(1, i64::from));
                let reach = if (start < stop) == (step > 0) { start.abs_diff(stop) } else { 0 };
                reach.div_ceil(step.unsigned_abs())
            }
        }
    }

    fn get(&self, n: u64) -> Scalar {
        match *self {
            Self::List(ref items) => items[n as usize].clone(),
            // The result lies between the bounds, even where the product alone overflows.
            Self::Range { start, step, .. } => Scalar::Number(
                start.unwrap_or(0).wrapping_add(step.map_or(1, i64::from).wrapping_mul(n as i64)),
            ),
        }
    }
}

impl Generator {
    fn expand(&self, renderer: &Renderer, table: &mut Builder) -> Result<()> {
        let template = |value: &Value| match value {
            Value::String(text) => Template::parse(text),
            number => Template::parse(&number.to_string()),
        };
        let range = match (&self.offset, &self.length) {
            (Some(offset), Some(length)) => Some((template(offset)?, template(length)?)),
            (None, None) => None,
            _ => bail!(Damaged, "offset and length go together"),
        };
        let (key, url) = (Template::parse(&self.key)?, Template::parse(&self.url)?);
        let dimension = |(name, value): (&String, &Value)| {
            json::typed(value.clone()).map_err(|error| error.at(excerpt(name)))
        };
        let dimensions: Vec<GeneratorDimension> =
            self.dimensions.iter().map(dimension).collect::<Result<_>>()?;
        let count = volume(dimensions.iter().map(GeneratorDimension::len));
        table.check_room(count, 0)?;

        let mut variables: Vec<_> =
            self.dimensions.keys().map(|name| (name.as_str(), Scalar::Number(0))).collect();
        for mut rest in 0..count {
            for ((_, value), dimension) in variables.iter_mut().zip(&dimensions).rev() {
                *value = dimension.get(rest % dimension.len());
                rest /= dimension.len();
                renderer.charge(value)?;
            }
            let render = |template| renderer.render(template, &variables);
            let bytes = |template| {
                let text = render(template)?;
                let number = text.trim().parse::<u64>();
                number.map_err(|_| error!(Damaged, "an offset or length is not a count of bytes"))
            };
            let url = render(&url)?;
            let target = match &range {
                Some((offset, length)) => {
                    ReferenceTarget::Part(&url, bytes(offset)?, bytes(length)?)
                }
                None => ReferenceTarget::Whole(&url),
            };
            table.add(&render(&key)?, target)?;
        }
        Ok(())
    }
}
