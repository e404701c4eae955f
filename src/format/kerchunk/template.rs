//! The part of Jinja that references use: `{{ }}` around integer arithmetic, `~`, zero-padded
//! numbers, and calls of other templates. Every step and byte is paid for from one budget.

use std::cell::Cell;
use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::{Error, Result, bail, ensure, error, excerpt};

/// The most characters between `{{` and `}}`, which also bounds how deep an expression nests.
const LONGEST_EXPRESSION: usize = 256;
/// Binary operators, from the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["+", "-"], &["~"], &["*", "//", "%"]];

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    Number(i64),
    Text(String),
}

impl Scalar {
    fn text(self) -> String {
        match self {
            Self::Number(number) => itoa::Buffer::new().format(number).into(),
            Self::Text(text) => text,
        }
    }
}

enum TemplateTerm {
    Constant(Scalar),
    Name(String),
    Binary(&'static str, Box<[TemplateTerm; 2]>),
    Call(String, Vec<(String, TemplateTerm)>),
}

/// Terms whose values are joined.
pub struct Template(Vec<TemplateTerm>);

/// The text around an expression is a path, so it is never quoted.
fn unsupported() -> Error {
    error!(Unsupported, "a template needs more of Jinja than names, calls, + - * // % ~ and format")
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Self> {
        if text.contains("{%") || text.contains("{#") {
            return Err(unsupported());
        }
        let literal = |text: &str| TemplateTerm::Constant(Scalar::Text(text.into()));
        let mut terms = Vec::new();
        while let Some((before, rest)) = text.split_once("{{") {
            let (expression, after) = rest.split_once("}}").ok_or_else(unsupported)?;
            ensure!(
                expression.len() <= LONGEST_EXPRESSION,
                TooLarge,
                "an expression in a template may have at most {LONGEST_EXPRESSION} characters"
            );
            // A sign right after the braces is Jinja's control of white space.
            let mut cursor = ExpressionScanner(expression);
            let term = cursor.binary(0).filter(|_| !expression.starts_with('-'));
            terms.extend((!before.is_empty()).then(|| literal(before)));
            terms.push(term.filter(|_| cursor.0.trim().is_empty()).ok_or_else(unsupported)?);
            text = after;
        }
        terms.extend((!text.is_empty()).then(|| literal(text)));
        Ok(Self(terms))
    }
}

/// The rest of an expression.
struct ExpressionScanner<'a>(&'a str);

impl<'a> ExpressionScanner<'a> {
    fn eat(&mut self, token: &str) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(token)?;
        Some(())
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        self.0 = &text[end..];
        (end > 0).then(|| &text[..end])
    }

    fn binary(&mut self, level: usize) -> Option<TemplateTerm> {
        let Some(operators) = OPERATORS.get(level) else { return self.formatted() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator).is_some()) {
            left = TemplateTerm::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Some(left)
    }

    /// An atom, perhaps as the pattern in `'%03d'|format(i)` or `'{:03d}'.format(i)`.
    fn formatted(&mut self) -> Option<TemplateTerm> {
        let atom = self.atom()?;
        let Some(sign) = ["|", "."].into_iter().find(|sign| self.eat(sign).is_some()) else {
            return Some(atom);
        };
        self.eat("format")?;
        self.eat("(")?;
        let value = self.binary(0)?;
        self.eat(")")?;
        Some(TemplateTerm::Binary(sign, Box::new([atom, value])))
    }

    fn atom(&mut self) -> Option<TemplateTerm> {
        if self.eat("(").is_some() {
            let inner = self.binary(0)?;
            return self.eat(")").map(|()| inner);
        }
        if self.eat("-").is_some() {
            let zero = TemplateTerm::Constant(Scalar::Number(0));
            return Some(TemplateTerm::Binary("-", Box::new([zero, self.atom()?])));
        }
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote).is_some()) {
            let (text, rest) = self.0.split_once(quote).filter(|(text, _)| !text.contains('\\'))?;
            self.0 = rest;
            return Some(TemplateTerm::Constant(Scalar::Text(text.into())));
        }
        let word = self.word()?;
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            return Some(TemplateTerm::Constant(Scalar::Number(word.parse().ok()?)));
        }
        if self.eat("(").is_none() {
            return Some(TemplateTerm::Name(word.into()));
        }
        let mut arguments = Vec::new();
        while self.eat(")").is_none() {
            let name = self.word()?;
            self.eat("=")?;
            arguments.push((name.into(), self.binary(0)?));
            self.eat(",");
        }
        Some(TemplateTerm::Call(word.into(), arguments))
    }
}

type Variables<'a> = [(&'a str, Scalar)];

/// A file's named templates, and the work that may still be spent on it.
pub struct Renderer<'a> {
    texts: &'a BTreeMap<String, String>,
    functions: BTreeMap<&'a str, Template>,
    budget: Cell<u64>,
}

impl<'a> Renderer<'a> {
    /// `limit` is the most bytes that the results may come to. Making them takes a few times that.
    pub fn new(texts: &'a BTreeMap<String, String>, limit: u64) -> Result<Self> {
        let functions = texts.iter().filter(|(_, text)| text.contains("{{"));
        let functions = functions.map(|(name, text)| Ok((name.as_str(), Template::parse(text)?)));
        let budget = limit.saturating_mul(8).into();
        Ok(Self { texts, functions: functions.collect::<Result<_>>()?, budget })
    }

    /// Pays for having made `value`.
    pub fn charge(&self, value: &Scalar) -> Result<()> {
        const LONGEST_TEXT: usize = 8192;
        let len = if let Scalar::Text(text) = value { text.len() } else { 0 };
        ensure!(len <= LONGEST_TEXT, TooLarge, "a template may give at most {LONGEST_TEXT} bytes");
        let left = self.budget.get().checked_sub(8 + len as u64);
        left.map(|left| self.budget.set(left))
            .ok_or_else(|| error!(TooLarge, "its templates expand past the limit, max_metadata"))
    }

    pub fn render(&self, template: &Template, variables: &Variables) -> Result<String> {
        self.join(template, variables, true).map(Scalar::text)
    }

    /// A template that was called sees only its arguments, so none can call itself.
    fn join(&self, template: &Template, variables: &Variables, outermost: bool) -> Result<Scalar> {
        let mut joined = Scalar::Text(String::new());
        for term in &template.0 {
            joined = apply("~", joined, self.value(term, variables, outermost)?)?;
            self.charge(&joined)?;
        }
        Ok(joined)
    }

    fn value(&self, term: &TemplateTerm, variables: &Variables, outermost: bool) -> Result<Scalar> {
        let undefined = |name| error!(Damaged, "a template uses '{}', undefined", excerpt(name));
        let value_of = |term| self.value(term, variables, outermost);
        let value = match term {
            TemplateTerm::Constant(value) => value.clone(),
            TemplateTerm::Name(name) => match variables.iter().find(|(known, _)| known == name) {
                Some((_, value)) => value.clone(),
                None => {
                    let text =
                        self.texts.get(name).filter(|text| outermost && !text.contains("{{"));
                    Scalar::Text(text.ok_or_else(|| undefined(name))?.clone())
                }
            },
            TemplateTerm::Binary(operator, terms) => {
                apply(operator, value_of(&terms[0])?, value_of(&terms[1])?)?
            }
            TemplateTerm::Call(name, arguments) => {
                let function = self.functions.get(name.as_str()).filter(|_| outermost);
                let given = arguments.iter().map(|(name, term)| Ok((&**name, value_of(term)?)));
                let given = given.collect::<Result<Vec<_>>>()?;
                self.join(function.ok_or_else(|| undefined(name))?, &given, false)?
            }
        };
        self.charge(&value).map(|()| value)
    }
}

fn apply(operator: &str, left: Scalar, right: Scalar) -> Result<Scalar> {
    use Scalar::{Number, Text};
    Ok(match (operator, left, right) {
        ("~", left, right) | ("+", left @ Text(_), right @ Text(_)) => {
            Text(left.text() + &right.text())
        }
        ("%" | "|", Text(pattern), value) => {
            Text(percent_format(&pattern, value).ok_or_else(unsupported)?)
        }
        (".", Text(pattern), value) => Text(brace_format(&pattern, value).ok_or_else(unsupported)?),
        ("+" | "-" | "*" | "//" | "%", Number(a), Number(b)) => match arithmetic(operator, a, b) {
            Some(number) => Number(number),
            None => bail!(Damaged, "a template cannot compute {a} {operator} {b}"),
        },
        _ => return Err(unsupported()),
    })
}

fn arithmetic(operator: &str, a: i64, b: i64) -> Option<i64> {
    // Python rounds a quotient down.
    let quotient = || Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "//" => quotient(),
        _ => a.checked_sub(quotient()?.checked_mul(b)?),
    }
}

/// A pattern with one `%s`, `%d` or `%03d`.
fn percent_format(pattern: &str, value: Scalar) -> Option<String> {
    let (before, rest) = pattern.split_once('%').filter(|(_, rest)| !rest.contains('%'))?;
    let (width, after) = rest
        .split_once(['d', 'i'])
        .filter(|(width, _)| !width.contains('s'))
        .or(rest.strip_prefix('s').map(|after| ("", after)))?;
    Some([before, &padded(width, value)?, after].concat())
}

/// A pattern with one `{}` or `{:03d}`.
fn brace_format(pattern: &str, value: Scalar) -> Option<String> {
    let (before, rest) = pattern.split_once('{').filter(|(_, rest)| !rest.contains('{'))?;
    let (field, after) = rest.split_once('}')?;
    let width = if field.is_empty() { "" } else { field.strip_prefix(':')?.trim_end_matches('d') };
    Some([before, &padded(width, value)?, after].concat())
}

fn padded(width: &str, value: Scalar) -> Option<String> {
    match value {
        value if width.is_empty() => Some(value.text()),
        Scalar::Number(number) => {
            let width = usize::from(width.strip_prefix('0')?.parse::<u8>().ok()?);
            Some(format!("{number:0width$}"))
        }
        Scalar::Text(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;

    fn render(text: &str) -> Result<String> {
        let texts = [("u", "data/a.nc"), ("f", "{{c}}_{{n + 1}}"), ("again", "{{again()}}")];
        let texts = texts.map(|(name, text)| (name.into(), text.into())).into();
        Renderer::new(&texts, 1000)?.render(&Template::parse(text)?, &[("i", Scalar::Number(7))])
    }

    #[test]
    fn expressions_give_what_jinja_gives() {
        for (text, rendered) in [
            ("{{u}}.{{ i }}", "data/a.nc.7"),
            ("{{(i + 1) * 1000 - 2 - 1}}", "7997"),
            ("{{ -i // 2 }} {{ -i % 3 }} {{ i % -3 }}", "-4 2 -2"),
            ("{{ 'a' ~ i * 2 ~ \"b\" + 'c' }}", "a14bc"),
            ("{{ 'x%03d.nc' % i }} {{ '%s.id'|format(i) }}", "x007.nc 7.id"),
            ("{{ '{:02d}'.format(i - 5) }}", "02"),
            ("{{f(c='text', n=i)}}", "text_8"),
        ] {
            assert_eq!(render(text).unwrap(), rendered);
        }
    }

    #[test]
    fn anything_else_is_an_error() {
        for (text, kind) in [
            ("{{j}}", Kind::Damaged),
            ("{{again()}}", Kind::Damaged),
            ("{{i // 0}}", Kind::Damaged),
            ("{{9223372036854775807 + i}}", Kind::Damaged),
            ("{{i / 2}}", Kind::Unsupported),
            ("{{i ** 2}}", Kind::Unsupported),
            ("{{-i}}", Kind::Unsupported),
            ("{{u * 9}}", Kind::Unsupported),
            ("{% if i %}a{% endif %}", Kind::Unsupported),
            (&"{{u}}".repeat(100), Kind::TooLarge),
            (&format!("{{{{{}}}}}", "(".repeat(9999)), Kind::TooLarge),
        ] {
            assert_eq!(render(text).unwrap_err().kind(), kind, "{text}");
        }
    }
}
