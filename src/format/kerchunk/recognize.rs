//! Tells references from other JSON, mostly by the first key.

use jiter::{Jiter, JiterError, Peek};

const DOCUMENTS: [&str; 5] = [".zgroup", ".zarray", ".zattrs", ".zmetadata", "zarr.json"];

/// Whether `text`, which may be only the start of a file, holds a Zarr key.
///
/// `None` if it breaks off inside the templates or generators, before the keys begin.
pub fn is_references(text: &str) -> Option<bool> {
    let mut json = Jiter::new(text.as_bytes()).with_allow_inf_nan().with_allow_partial_strings();
    let mut in_preamble = false;
    match has_zarr_key(&mut json, Some(&mut in_preamble)) {
        Ok(found) => Some(found),
        Err(_) => (!in_preamble).then_some(false),
    }
}

/// Searches an object. `in_preamble` is given for the outermost one.
fn has_zarr_key(json: &mut Jiter, mut in_preamble: Option<&mut bool>) -> Result<bool, JiterError> {
    let mut next = json.next_object()?.map(str::to_owned);
    while let Some(key) = next {
        let name = key.rsplit('/').next().unwrap_or_default();
        let is_chunk = name.split('.').all(|part| part == "c" || part.parse::<u64>().is_ok());
        if let Some(flag) = &mut in_preamble {
            **flag = matches!(&*key, "templates" | "gen");
        }
        let found = match json.peek()? {
            Peek::Object if key == "refs" && in_preamble.is_some() => has_zarr_key(json, None)?,
            Peek::Object | Peek::String | Peek::Array if DOCUMENTS.contains(&name) => true,
            Peek::String if is_chunk => json.known_str()?.starts_with("base64:"),
            Peek::Array if is_chunk => match json.next_value()? {
                jiter::JsonValue::Array(items) => is_target(&items),
                _ => false,
            },
            other => json.known_skip(other).map(|()| false)?,
        };
        if found {
            return Ok(true);
        }
        next = json.next_key()?.map(str::to_owned);
    }
    Ok(false)
}

fn is_target(items: &[jiter::JsonValue]) -> bool {
    use jiter::JsonValue::{Int, Str};
    match items {
        [Str(url)] | [Str(url), Int(_), Int(_)] => url.contains(['/', '.', '{']),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_a_file_decides() {
        for (text, verdict) in [
            (r#"{".zgroup": "{\"zarr"#, Some(true)),
            (r#"{"version": 1, "refs": {"a/0.0": ["f.nc", 1, 2], "#, Some(true)),
            (r#"{"a/c/0": "base64:AAAA"#, Some(true)),
            (r#"{"version": 1, "templates": {"a": "f.nc", "b": "g"#, None),
            (r#"{"version": 1, "templates": {"a": "b"}}"#, Some(false)),
            (r#"{"version": 1, "refs": {"main": "abc"}}"#, Some(false)),
            (r#"{"1": ["cat"], "2": "dog", "3": [1, 2, 3], "#, Some(false)),
            (r#"{"metadata": {".zgroup": {}}}"#, Some(false)),
            ("[1, 2", Some(false)),
            ("", Some(false)),
        ] {
            assert_eq!(is_references(text), verdict, "{text}");
        }
    }
}
