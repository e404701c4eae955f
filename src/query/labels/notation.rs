//! What follows `at=axis=`: a label, a range `a..b` or a list `[a,b]`. Labels may be in quotes.

use crate::error::{Result, ensure, error};

#[derive(Debug, PartialEq, Eq)]
pub enum Term<'a> {
    One(&'a str),
    /// An end that is left out is open.
    Range(Option<&'a str>, Option<&'a str>),
    List(Vec<&'a str>),
}

/// The label at the front of `text`, and what follows the `separator` after it, if there is one.
fn next<'a>(text: &'a str, separator: &str) -> Result<(&'a str, Option<&'a str>)> {
    let text = text.trim_start();
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let (label, rest) = text.split_once(separator).map_or((text, None), |(a, b)| (a, Some(b)));
        return Ok((label.trim_end(), rest));
    };
    let unclosed = || error!(BadRequest, "a label's opening {quote} is never closed");
    let (label, rest) = text[1..].split_once(quote).ok_or_else(unclosed)?;
    let rest = rest.trim_start();
    let ends = rest.is_empty() || rest.starts_with(separator);
    ensure!(ends, BadRequest, "only '{separator}' may follow a label's closing {quote}");
    Ok((label, rest.strip_prefix(separator)))
}

pub fn parse(text: &str) -> Result<Term<'_>> {
    if let Some(list) = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let (mut labels, mut rest) = (Vec::new(), Some(list));
        while let Some(text) = rest.filter(|text| !text.trim().is_empty()) {
            let label;
            (label, rest) = next(text, ",")?;
            labels.push(label);
        }
        return Ok(Term::List(labels));
    }
    let (from, Some(rest)) = next(text, "..")? else { return Ok(Term::One(next(text, "..")?.0)) };
    let (to, more) = next(rest, "..")?;
    let is_plain = more.is_none() && !rest.starts_with('.');
    ensure!(is_plain, BadRequest, "a range is two labels with two dots between them: 10..20");
    let [from, to] = [from, to].map(|label| Some(label).filter(|label| !label.is_empty()));
    Ok(Term::Range(from, to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_protect_separators() {
        assert_eq!(parse(" 'a..b' ").unwrap(), Term::One("a..b"));
        assert_eq!(parse("-1.5..").unwrap(), Term::Range(Some("-1.5"), None));
        assert_eq!(parse("\"a,b\" .. c").unwrap(), Term::Range(Some("a,b"), Some("c")));
        assert_eq!(parse("[5'UTR, 'b, c',\"\",]").unwrap(), Term::List(vec!["5'UTR", "b, c", ""]));
        assert_eq!(parse("[]").unwrap(), Term::List(Vec::new()));
        for text in ["'a", "['a' b]", "1..2..3", "1...5"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
