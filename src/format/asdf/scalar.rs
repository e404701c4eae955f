//! What a scalar means in YAML 1.1, as PyYAML, and so nearly every ASDF writer, spells it.

use serde_json::Value;

use super::yaml::YamlNode;

/// The value of `text`, which is `plain` unless it was quoted. Dates stay text.
pub fn resolve(text: &str, plain: bool, tag: &str) -> YamlNode {
    let resolved = match tag.strip_prefix("tag:yaml.org,2002:") {
        Some("float") => float(text).or_else(|| text.parse().ok()).map(YamlNode::Float),
        Some("null" | "bool" | "int") => implicit(text),
        None if tag.ends_with("core/complex") => complex(text),
        None if plain && tag.is_empty() => implicit(text),
        _ => None,
    };
    resolved.unwrap_or_else(|| YamlNode::Plain(text.into()))
}

fn implicit(text: &str) -> Option<YamlNode> {
    Some(YamlNode::Plain(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => match integer(text).map(serde_json::Number::from_i128) {
            // One past 64 bits stays text, which keeps every digit.
            Some(number) => number?.into(),
            None => return float(text).map(YamlNode::Float),
        },
    }))
}

/// The sign, and the digits without their separators.
fn unsigned(text: &str) -> Option<(i8, String)> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let numeric = digits.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    numeric.then(|| (if text.starts_with('-') { -1 } else { 1 }, digits.replace('_', "")))
}

fn in_radix(digits: &str, radix: u32) -> Option<i128> {
    i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['-', '+']))
}

/// Base 60, as in `1:30:00`.
fn sexagesimal(digits: &str) -> Option<i128> {
    let mut parts = digits.split(':');
    let first = in_radix(parts.next()?, 10)?;
    parts.try_fold(first, |sum, part| {
        let next = in_radix(part, 10).filter(|&next| next < 60 && part.len() <= 2)?;
        sum.checked_mul(60)?.checked_add(next)
    })
}

fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = unsigned(text)?;
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x", hex)) => in_radix(hex, 16),
        Some(("0b", bits)) => in_radix(bits, 2),
        _ if digits.starts_with('0') => in_radix(&digits, 8),
        _ => sexagesimal(&digits),
    };
    Some(i128::from(sign) * magnitude?)
}

fn float(text: &str) -> Option<f64> {
    let (sign, digits) = unsigned(text)?;
    let magnitude = match digits.split_once('.')? {
        ("", "nan" | "NaN" | "NAN") => return Some(f64::NAN),
        ("", "inf" | "Inf" | "INF") => f64::INFINITY,
        (whole, fraction) if whole.contains(':') => {
            format!("{}.{fraction}", sexagesimal(whole)?).parse().ok()?
        }
        // An exponent needs its sign.
        (_, rest) if rest.contains(['e', 'E']) && !rest.contains(['-', '+']) => return None,
        _ => digits.parse().ok()?,
    };
    Some(f64::from(sign) * magnitude)
}

/// `1.5`, `2j` or `(1.5-2e-3j)`, where `i` may stand for `j`.
fn complex(text: &str) -> Option<YamlNode> {
    let text = text.trim_matches(['(', ')', ' ']);
    let Some(parts) = text.strip_suffix(['j', 'J', 'i', 'I']) else {
        return Some(YamlNode::Complex(text.parse().ok()?, 0.0));
    };
    let mut signs = parts.rmatch_indices(['-', '+']).map(|(at, _)| at);
    let (re, im) = match signs.find(|&at| at > 0 && !parts[..at].ends_with(['e', 'E'])) {
        Some(at) => parts.split_at(at),
        None => ("0", parts),
    };
    Some(YamlNode::Complex(re.parse().ok()?, im.parse().ok()?))
}
