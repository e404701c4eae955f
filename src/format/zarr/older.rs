//! Array metadata as older and looser writers leave it, respelled as the specifications have it.
//!
//! Only spellings with one possible meaning are mended. The rest is left for the readers to refuse.

use serde_json::{Value, json};

use crate::array::Attributes;

/// The members of a codec that are numbers and that decoding depends on.
const CODEC_NUMBERS: [&str; 5] = ["elementsize", "format", "scale", "offset", "chunk_shape"];

/// Makes numbers of numbers written as text, and integers of whole floats, also within lists.
pub fn numbers(value: &mut Value) {
    const EXACT: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(numbers),
        Value::String(text) => {
            if let Ok(number) = text.trim().parse() {
                *value = Value::Number(number);
                numbers(value);
            }
        }
        Value::Number(number) if number.is_f64() => {
            let whole = |float: &f64| float.fract() == 0.0 && (1.0..=EXACT).contains(float);
            match number.as_f64() {
                Some(0.0) => *value = 0.into(),
                float => *value = float.filter(whole).map_or(value.take(), |n| (n as u64).into()),
            }
        }
        _ => {}
    }
}

/// Applies [`numbers`] to each of these members.
pub fn numbers_in(members: &mut Attributes, names: &[&str]) {
    members
        .iter_mut()
        .filter(|(name, _)| names.contains(&name.as_str()))
        .for_each(|m| numbers(m.1));
}

/// A `.zarray` whose `filters` lists every codec by its numcodecs `id`, the compressor last.
pub(super) fn v2(document: &Attributes) -> Attributes {
    let mut document = document.clone();
    numbers_in(&mut document, &["zarr_format", "shape", "chunks"]);
    let listed = ["filters", "compressor"].into_iter().flat_map(|name| {
        match document.shift_remove(name).unwrap_or_default() {
            Value::Array(codecs) => codecs,
            codec => vec![codec],
        }
    });
    let codecs = listed.filter_map(v2_codec).collect();
    document.insert("filters".into(), codecs);
    if let Some(Value::String(order)) = document.get_mut("order") {
        order.make_ascii_uppercase();
    }
    document
}

/// `None` for the ways of saying that there is no codec.
fn v2_codec(codec: Value) -> Option<Value> {
    let mut members = match codec {
        Value::Null => return None,
        Value::String(id) => Attributes::from_iter([("id".into(), id.into())]),
        Value::Object(members) => members,
        other => return Some(other),
    };
    // Zarr v3's spelling, and N5's.
    if let Some(Value::Object(configuration)) = members.shift_remove("configuration") {
        members.extend(configuration);
    }
    let named = ["id", "name", "type"].into_iter().find(|key| members.contains_key(*key));
    let Some((key, name)) = named.and_then(|key| Some((key, members[key].as_str()?))) else {
        return members.values().any(|value| !value.is_null()).then(|| members.into());
    };
    let name = name.to_ascii_lowercase();
    let id = match name.strip_prefix("numcodecs.").unwrap_or(&name) {
        "" | "raw" | "null" | "none" => return None,
        "gzip" if members.get("useZlib") == Some(&true.into()) => "zlib",
        "deflate" | "imagecodecs_deflate" | "imagecodecs_zlib" => "zlib",
        "zstandard" | "imagecodecs_zstd" => "zstd",
        "xz" | "imagecodecs_lzma" => "lzma",
        "bzip2" | "imagecodecs_bz2" => "bz2",
        "imagecodecs_blosc" => "blosc",
        // N5's lz4 is not numcodecs' lz4.
        "lz4" if key == "type" => return Some(members.into()),
        id => id,
    };
    members.insert("id".into(), id.into());
    numbers_in(&mut members, &CODEC_NUMBERS);
    Some(members.into())
}

/// Mends an array's `zarr.json`.
pub(super) fn v3(members: &mut Attributes) {
    members.retain(|name, value| !value.is_null() || name == "fill_value");
    numbers_in(members, &["zarr_format", "shape"]);
    if let Some(edges) = members
        .get_mut("chunk_grid")
        .and_then(|grid| grid.pointer_mut("/configuration/chunk_shape"))
    {
        numbers(edges);
    }
    v3_codecs(members);
    // zarr-python 3.0 stored strings of any length under the name of a type of fixed length.
    let text =
        members["codecs"].as_array().into_iter().flatten().find_map(|codec| match name(codec)? {
            "vlen-utf8" => Some("string"),
            "vlen-bytes" => Some("bytes"),
            _ => None,
        });
    if let Some((text, dtype)) = text.zip(members.get_mut("data_type"))
        && matches!(name(dtype), Some("fixed_length_utf32" | "null_terminated_bytes"))
    {
        *dtype = text.into();
    }
}

fn name(extension: &Value) -> Option<&str> {
    extension.as_str().or(extension["name"].as_str())
}

/// Drafts of Zarr v3 let a list leave out `bytes`, and then meant little-endian.
fn v3_codecs(members: &mut Attributes) {
    let Value::Array(codecs) = members.entry("codecs").or_insert(json!([])) else { return };
    for codec in codecs.iter_mut() {
        let is_sharding = name(codec) == Some("sharding_indexed");
        if let Some(Value::Object(configuration)) = codec.get_mut("configuration") {
            numbers_in(configuration, &CODEC_NUMBERS);
            if is_sharding {
                v3_codecs(configuration);
            }
        }
    }
    let at = codecs.iter().take_while(|codec| name(codec) == Some("transpose")).count();
    let compresses = |codec| matches!(name(codec), Some("blosc" | "gzip" | "zstd" | "crc32c"));
    if codecs[at..].iter().all(compresses) {
        codecs.insert(at, json!({"name": "bytes", "configuration": {"endian": "little"}}));
    }
}
