//! The keywords of a FITS header that hold only for the whole image, chiefly its place on the sky.

use std::ops::Range;

use serde_json::Value;

use crate::array::Attributes;

/// Each is followed by the numbers of axes, and perhaps by the letter of an alternative system.
const PLACING: &str = "NAXIS CRPIX CRVAL CDELT CROTA CTYPE CUNIT CD PC PV PS LTV LTM A_ B_ AP_ BP_";

/// A keyword's stem, its numbers and its letter, as in `CD`, `1_2` and `A`.
fn parts(keyword: &str) -> Option<(&str, &str, &str)> {
    let (stem, rest) = keyword.split_at(keyword.find(|c: char| c.is_ascii_digit())?);
    let numbers = rest.trim_end_matches(|c: char| c.is_ascii_uppercase());
    let is_placing = PLACING.split(' ').any(|known| known == stem)
        && numbers.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
        && rest.len() <= numbers.len() + 1;
    is_placing.then(|| (stem, numbers, &rest[numbers.len()..]))
}

/// Whether `header` is that of an image, and `keyword` would be untrue of a part of it.
pub fn is_of_whole_image(header: &Attributes, keyword: &str) -> bool {
    header.contains_key("NAXIS")
        && (matches!(keyword, "NAXIS" | "CHECKSUM" | "DATASUM") || parts(keyword).is_some())
}

/// The keywords that place the box `spans` of the image, whose axes are in C order.
pub fn of_cutout(header: &Attributes, spans: &[Range<u64>]) -> Attributes {
    let mut placing = Attributes::new();
    if header.get("NAXIS").is_none_or(|rank| rank != spans.len()) {
        return placing;
    }
    placing.insert("NAXIS".into(), spans.len().into());
    for (keyword, value) in header {
        let Some((stem, numbers, letter)) = parts(keyword) else { continue };
        let axis = numbers.parse().ok().and_then(|n| spans.get(spans.len().checked_sub(n)?));
        placing.entry(keyword).or_insert(value.clone());
        let Some(span) = axis else { continue };
        let (name, value) = match stem {
            "NAXIS" => (keyword.clone(), (span.end - span.start).into()),
            _ => {
                // A reference pixel that is left out is zero, and must move all the same.
                let name = if stem == "LTV" { keyword } else { &format!("CRPIX{numbers}{letter}") };
                let whole = header.get(name).and_then(Value::as_f64).unwrap_or(0.0);
                (name.clone(), (whole - span.start as f64).into())
            }
        };
        placing.insert(name, value);
    }
    placing
}
