//! A header: cards of 80 characters, in blocks of 2,880 bytes, up to the card `END`.
//!
//! A card that cannot be parsed is kept as text. Only the keywords that place the data must be right.

use serde_json::Value;

use crate::array::Attributes;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::contiguous::within;
use crate::format::json;
use crate::format::kit::File;
use crate::grid::volume;

pub const BLOCK: u64 = 2880;
const CARD: usize = 80;
const MOST_AXES: u64 = 999;

pub struct FitsHeader {
    pub cards: Attributes,
    /// Where the data begins.
    pub end: u64,
}

impl FitsHeader {
    pub async fn read(file: &File, start: u64) -> Result<Self> {
        let (mut cards, mut at, limit) = (Cards::default(), start, file.limit());
        loop {
            // A file that ends with its header is often not padded.
            within(file, at, CARD as u64)?;
            let block = file.read(at..file.len().min(at + BLOCK)).await?;
            at += BLOCK;
            ensure!(
                at - start <= limit,
                TooLarge,
                "a header is over the limit, max_metadata, of {limit}"
            );
            for card in block.as_chunks::<CARD>().0 {
                let is_keyword = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_=".contains(byte);
                if card.starts_with(b"END") && !is_keyword(&card[3]) {
                    return Ok(Self { cards: cards.all, end: at });
                }
                cards.add(card);
            }
            // Without this, the data and then the next header would pass for more cards.
            let is_text = block.iter().filter(|byte| (b' '..=b'~').contains(byte)).count();
            ensure!(is_text > block.len() / 2, Damaged, "the header at byte {start} has no END");
        }
    }

    pub fn text(&self, keyword: &str) -> Option<&str> {
        self.cards.get(keyword)?.as_str()
    }

    pub fn is_true(&self, keyword: &str) -> bool {
        self.cards.get(keyword).is_some_and(|value| value == true)
    }

    /// A number that may be absent, but not something else.
    pub fn float(&self, keyword: &str) -> Result<Option<f64>> {
        let value = self.cards.get(keyword).filter(|value| !value.is_null());
        let wrong = |value| error!(Damaged, "{keyword} is {}, not a number", excerpt(value));
        value.map(|value| value.as_f64().ok_or_else(|| wrong(value))).transpose()
    }

    /// A whole number, however it is written.
    pub fn integer(&self, keyword: &str) -> Option<i64> {
        let value = self.cards.get(keyword)?;
        let whole = || value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e18);
        value.as_i64().or_else(|| Some(whole()? as i64))
    }

    pub fn count(&self, keyword: &str) -> Result<u64> {
        match (self.integer(keyword).map(u64::try_from), self.cards.get(keyword)) {
            (Some(Ok(count)), _) => Ok(count),
            (_, Some(value)) => bail!(Damaged, "{keyword} is {}, not a count", excerpt(value)),
            (_, None) => bail!(Damaged, "{keyword} is missing"),
        }
    }

    pub fn count_or(&self, keyword: &str, default: u64) -> Result<u64> {
        if self.cards.contains_key(keyword) { self.count(keyword) } else { Ok(default) }
    }

    /// The lengths that `NAXIS` or `ZNAXIS` counts, in C order.
    pub fn shape(&self, keyword: &str) -> Result<Vec<u64>> {
        let rank = self.count(keyword)?;
        ensure!(rank <= MOST_AXES, Damaged, "{keyword} is {rank}");
        (1..=rank).rev().map(|axis| self.count(&format!("{keyword}{axis}"))).collect()
    }

    pub fn is_random_groups(&self) -> bool {
        self.is_true("GROUPS") && self.integer("NAXIS1") == Some(0)
    }

    /// The length of the data, without its padding.
    pub fn data_len(&self) -> Result<u64> {
        let item = super::image::stored_type(self, "BITPIX")?.size() as u64;
        let mut shape = self.shape("NAXIS")?;
        if shape.is_empty() {
            return Ok(0);
        }
        if self.is_random_groups() {
            shape.pop();
        }
        let group = volume(shape).saturating_add(self.count_or("PCOUNT", 0)?);
        // Some writers of images leave `GCOUNT` at zero.
        Ok(volume([item, self.count_or("GCOUNT", 1)?.max(1), group]))
    }
}

#[derive(Default)]
struct Cards {
    all: Attributes,
    /// The keyword of the card before, if its text may continue.
    open: Option<String>,
}

impl Cards {
    fn add(&mut self, card: &[u8; CARD]) {
        let (keyword, rest) = (lossy(&card[..8]), lossy(&card[8..]));
        let (keyword, open) = (keyword.trim().to_ascii_uppercase(), self.open.take());
        if keyword == "CONTINUE"
            && let (Some(name), Value::String(more)) = (open, value(&rest))
            && let Some(Value::String(text)) = self.all.get_mut(&name)
        {
            text.pop();
            text.push_str(&more);
            self.open = more.ends_with('&').then_some(name);
            return;
        }
        let assignment = match keyword.as_str() {
            "" | "COMMENT" | "HISTORY" => None,
            "HIERARCH" => rest.split_once('=').map(|(name, text)| (name.trim(), text)),
            // The sign belongs in the ninth column, but the libraries take it earlier too.
            _ if keyword.contains('=') => {
                let card = lossy(card).to_ascii_uppercase();
                return card.split_once('=').map_or((), |(name, text)| self.set(name.trim(), text));
            }
            _ => rest.strip_prefix('=').map(|text| (keyword.as_str(), text)),
        };
        match assignment {
            Some((name, text)) => self.set(name, text),
            None if rest.trim().is_empty() => {}
            None => {
                let name = if keyword.is_empty() { "COMMENT" } else { &keyword };
                if let Value::Array(lines) = self.all.entry(name).or_insert(Value::Array(vec![])) {
                    lines.push(rest.trim_end().into());
                }
            }
        }
    }

    /// The first card of a keyword counts.
    fn set(&mut self, name: &str, text: &str) {
        if !self.all.contains_key(name) {
            let value = value(text);
            self.open = value.as_str().filter(|text| text.ends_with('&')).map(|_| name.into());
            self.all.insert(name.into(), value);
        }
    }
}

fn lossy(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// What follows the sign, without its comment.
fn value(text: &str) -> Value {
    let text = text.trim_start();
    if let Some(quoted) = text.strip_prefix('\'') {
        let (mut string, mut letters) = (String::new(), quoted.chars().peekable());
        while let Some(letter) = letters.next()
            && (letter != '\'' || letters.next_if_eq(&'\'').is_some())
        {
            string.push(letter);
        }
        return string.trim_end().into();
    }
    match text.split('/').next().unwrap_or_default().trim() {
        "" => Value::Null,
        "T" => true.into(),
        "F" => false.into(),
        bare => {
            let complex = || {
                let (real, imaginary) =
                    bare.strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
                Some(vec![number(real.trim())?, number(imaginary.trim())?].into())
            };
            number(bare).or_else(complex).unwrap_or_else(|| bare.into())
        }
    }
}

fn number(text: &str) -> Option<Value> {
    let float = || text.replace(['D', 'd'], "E").replace(' ', "").parse().map(json::float);
    let integer = text.parse::<i64>().map(Value::from);
    integer.or_else(|_| text.parse::<u64>().map(Value::from)).or_else(|_| float()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cards_are_read_as_writers_leave_them() {
        let mut cards = Cards::default();
        for card in [
            "OBJECT  = 'O''Neil / a &' / comment",
            "CONTINUE  'long &'",
            "CONTINUE  'name  '",
            "OBJECT  = 'second'",
            "bscale  =   1.5D+2 / in lower case",
            "BZERO   = 9223372036854775808",
            "NAXIS= 2",
            "HIERARCH ESO DET CHIPS = +4",
            "Z       = (1, -2.5)",
            "UNSET   =  / nothing",
            "HISTORY = one",
            "HISTORY two",
            "DATE    = 2020-01-01",
        ] {
            cards.add(format!("{card:80}").as_bytes().try_into().unwrap());
        }
        let expected = json!({
            "OBJECT": "O'Neil / a long name", "BSCALE": 150.0, "BZERO": 1u64 << 63, "NAXIS": 2,
            "ESO DET CHIPS": 4, "Z": [1, -2.5], "UNSET": null, "HISTORY": ["= one", "two"],
            "DATE": "2020-01-01",
        });
        assert_eq!(Value::Object(cards.all), expected);
    }
}
