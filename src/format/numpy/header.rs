//! The header of a `.npy` file: a Python literal, which is parsed and never run.

use serde_json::Value;

use crate::array::{ArrayInfo, Attributes, Swap};
use crate::codec::{Encoding, Order};
use crate::error::{Result, bail, ensure, error};
use crate::format::{json, zarr};
use crate::grid::volume;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself stops at 10,000 bytes unless it is told otherwise.
const LONGEST: u64 = 1 << 20;
const DEEPEST: usize = 32;

pub struct NpyHeader {
    pub info: ArrayInfo,
    pub swap: Swap,
    pub is_fortran: bool,
    /// Where the elements begin.
    pub len: u64,
}

impl NpyHeader {
    /// Where the literal lies, from the first twelve bytes of a file.
    pub fn literal(start: &[u8]) -> Result<std::ops::Range<u64>> {
        let (at, len): (u64, u64) = match start.strip_prefix(MAGIC) {
            Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
            Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]).into()),
            Some([version @ 4..=255, ..]) => {
                bail!(Unsupported, "NPY version {version} is not supported")
            }
            _ => bail!(Damaged, "it has no NPY header"),
        };
        ensure!(len <= LONGEST, TooLarge, "its header has {len} bytes; the limit is {LONGEST}");
        Ok(at..at + len)
    }

    pub fn parse(start: &[u8]) -> Result<Self> {
        let range = Self::literal(start)?;
        let bytes = start.get(range.start as usize..range.end as usize);
        let bytes = bytes.ok_or_else(|| error!(Damaged, "its header is cut short"))?;
        let text = match start[MAGIC.len()] {
            3 => String::from_utf8_lossy(bytes),
            _ => encoding_rs::mem::decode_latin1(bytes),
        };
        let members =
            literal(&mut &*text, 0).and_then(|value| json::typed::<Attributes>(value).ok());
        let members = members.ok_or_else(|| error!(Damaged, "its header cannot be parsed"))?;
        let (dtype, swap) =
            zarr::dtype::from_v2(&named(json::required(&members, "descr")?)?, None)?;
        let info = ArrayInfo::new(json::required(&members, "shape")?, dtype)?;
        Ok(Self {
            info,
            swap,
            is_fortran: json::required(&members, "fortran_order")?,
            len: range.end,
        })
    }

    pub fn data_len(&self) -> u64 {
        volume(self.info.shape.iter().copied().chain([self.info.dtype.size() as u64]))
    }

    pub fn encoding(&self) -> Encoding {
        let rank = self.info.shape.len();
        let order = if self.is_fortran { Order::fortran(rank) } else { Order::c(rank) };
        Encoding {
            dtype: self.info.dtype.clone(),
            steps: Vec::new(),
            order,
            swap: self.swap.clone(),
        }
    }
}

/// A `descr` as Zarr v2 has it: fields lose their titles, and padding is named as NumPy names it.
fn named(mut descr: Value) -> Result<Value> {
    let is_object =
        descr.as_str().is_some_and(|code| code.trim_start_matches('|').starts_with('O'));
    ensure!(!is_object, Unsupported, "it holds pickled Python objects, which are never loaded");
    for (n, field) in descr.as_array_mut().into_iter().flatten().enumerate() {
        if let Some([name, dtype, ..]) = field.as_array_mut().map(Vec::as_mut_slice) {
            *name = match name.get(1).unwrap_or(name) {
                own if own == "" => format!("f{n}").into(),
                own => own.clone(),
            };
            *dtype = named(dtype.take())?;
        }
    }
    Ok(descr)
}

/// Takes `token` off the front of `text`, if it is there.
fn eat(text: &mut &str, token: &str) -> bool {
    text.trim_start().strip_prefix(token).map(|rest| *text = rest).is_some()
}

fn literal(text: &mut &str, depth: usize) -> Option<Value> {
    let mut items = Vec::new();
    let brackets = [("(", ")"), ("[", "]"), ("{", "}")];
    let Some((_, close)) = brackets.into_iter().find(|(open, _)| eat(text, open)) else {
        return atom(text);
    };
    while !eat(text, close) {
        (depth < DEEPEST && (items.is_empty() || eat(text, ",") || eat(text, ":"))).then_some(())?;
        if !text.trim_start().starts_with(close) {
            items.push(literal(text, depth + 1)?);
        }
    }
    let member = |pair: &[Value]| Some((pair[0].as_str()?.to_owned(), pair.get(1)?.clone()));
    match close {
        "}" => items.chunks(2).map(member).collect::<Option<_>>().map(Value::Object),
        _ => Some(items.into()),
    }
}

fn atom(text: &mut &str) -> Option<Value> {
    // Python 2 marks Unicode strings, and long integers.
    eat(text, "u");
    if let Some(quote) = ["'", "\""].into_iter().find(|quote| eat(text, quote)) {
        return string(text, quote).map(Value::String);
    }
    let rest = text.trim_start();
    let word;
    (word, *text) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_alphanumeric())?);
    match word {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        digits => digits.trim_end_matches('L').parse::<u64>().ok().map(Into::into),
    }
}

fn string(text: &mut &str, quote: &str) -> Option<String> {
    let (mut string, mut letters) = (String::new(), text.chars());
    while !letters.as_str().starts_with(quote) {
        let letter = letters.next()?;
        let escape = if letter == '\\' { Some(letters.next()?) } else { None };
        let mut code = |digits| {
            let hex: String = letters.by_ref().take(digits).collect();
            char::from_u32(u32::from_str_radix(&hex, 16).ok()?)
        };
        string.push(match escape {
            None => letter,
            Some('x') => code(2)?,
            Some('u') => code(4)?,
            Some('U') => code(8)?,
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(other) => other,
        });
    }
    *text = &letters.as_str()[1..];
    Some(string)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn literals_of_either_python_are_parsed() {
        let text =
            r#"{'descr': [(('t', u'a\xe9'), '<f4', (2L, 3)), ("it's", '|b1')], 'f': True, }"#;
        let expected = json!({"descr": [[["t", "aé"], "<f4", [2, 3]], ["it's", "|b1"]], "f": true});
        assert_eq!(literal(&mut &*text, 0), Some(expected));
        for broken in ["{'a': ", "(1 2)", "{'a'}", "__import__('os')", &"[".repeat(99), "(-1,)"] {
            assert_eq!(literal(&mut &*broken, 0), None, "{broken}");
        }
    }
}
