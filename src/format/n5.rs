//! N5, whose first axis varies fastest. Every list of axes is reversed, to present C order.

use std::sync::Arc;

use serde_json::{Value, json};

use super::zarr::{grid, older};
use super::{Chunked, Content, Description, Keyed, Probe, json};
use crate::array::{ArrayInfo, Attributes, DataType, Swap};
use crate::codec::{Encoding, Order, Step};
use crate::error::{Kind, Result, bail, ensure, error, excerpt};
use crate::store::{Keys, SharedStore, join};

/// The attributes that describe a dataset's storage, and are not shown as its own.
const STRUCTURE: [&str; 5] =
    ["dimensions", "blockSize", "dataType", "compression", "compressionType"];

/// Other programs write an `attributes.json` too. Only N5's has several of these names.
fn is_dataset(has: impl Fn(&str) -> bool) -> bool {
    let count = STRUCTURE.into_iter().filter(|name| has(name)).count();
    count >= 3 || count == 2 && has("blockSize")
}

/// The N5 dataset or group at `path`, if there is one.
pub async fn detect(probe: &Probe, path: &str) -> Result<Option<Description>> {
    let key = join(path, "attributes.json");
    let bytes = match probe.bytes(&key).await {
        Ok(Some(bytes)) => bytes,
        Err(error) if error.kind() != Kind::TooLarge => return Err(error),
        _ => return Ok(None),
    };
    let mut attributes = match json::parse(&bytes) {
        Ok(Value::Object(attributes)) => attributes,
        Ok(_) => return Ok(None),
        Err(error) => {
            let text = String::from_utf8_lossy(&bytes);
            let damaged = is_dataset(|name| text.contains(&format!("\"{name}\"")));
            return if damaged { Err(error.at(probe.store.name(&key))) } else { Ok(None) };
        }
    };
    let content = if is_dataset(|name| attributes.contains_key(name)) {
        older::numbers_in(&mut attributes, &["dimensions", "blockSize"]);
        let chunked = dataset(&probe.store, path, &attributes)
            .map_err(|error| error.at(probe.store.name(&key)))?;
        attributes.retain(|name, _| !STRUCTURE.contains(&name.as_str()));
        Content::Array { chunked: Arc::new(chunked), mask: None }
    } else {
        Content::Folder { store: probe.store.clone(), prefix: path.into() }
    };
    Ok(Some(Description { format: "n5", attributes, content }))
}

fn dataset(store: &SharedStore, path: &str, attributes: &Attributes) -> Result<Chunked> {
    let reversed = |name| -> Result<Vec<u64>> {
        Ok(json::required::<Vec<u64>>(attributes, name)?.into_iter().rev().collect())
    };
    let name: String = json::required(attributes, "dataType")?;
    let dtype = DataType::named(&name).filter(|dtype| !dtype.is_varlen()).ok_or_else(|| {
        error!(Unsupported, "the N5 data type '{}' is not supported", excerpt(name))
    })?;
    let multiset = attributes.get("isLabelMultiset") == Some(&Value::Bool(true));
    ensure!(!multiset, Unsupported, "N5 label multisets are not supported");
    let mut info = ArrayInfo::new(reversed("dimensions")?, dtype.clone())?;
    let names = json::optional::<Vec<String>>(attributes, "axes").ok().flatten();
    if let Some(names) = names.filter(|names| names.len() == info.shape.len()) {
        info.dims =
            names.into_iter().rev().map(|name| (!name.is_empty()).then_some(name)).collect();
    }
    let compression = match json::optional::<Value>(attributes, "compression")? {
        Some(Value::String(name)) => json!({"type": name}),
        Some(compression) => compression,
        None => {
            let name = json::optional::<String>(attributes, "compressionType")?;
            json!({"type": name.as_deref().unwrap_or("raw")})
        }
    };
    let steps = step(&json::typed(compression.clone())?)?.into_iter().collect();
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let keys = match info.shape.len() {
        0 => Keys::Single(prefix + "0"),
        _ => Keys::Joined { prefix, separator: '/', reversed: true },
    };
    Ok(Chunked {
        grid: grid::regular(&reversed("blockSize")?, &info.shape)?,
        shards: Vec::new(),
        encoding: Encoding { swap: Swap::of(&dtype, true), dtype, steps, order: Order::N5 },
        locator: Arc::new(Keyed { store: store.clone(), keys }),
        codecs: vec![compression],
        info,
    })
}

fn step(compression: &Attributes) -> Result<Option<Step>> {
    Ok(Some(match json::required::<String>(compression, "type")?.as_str() {
        "raw" => return Ok(None),
        "gzip" if json::optional(compression, "useZlib")? == Some(true) => Step::Zlib,
        "gzip" => Step::Gzip,
        "zlib" => Step::Zlib,
        "bzip2" => Step::Bz2,
        "xz" => Step::Lzma,
        "blosc" => Step::Blosc,
        "zstd" => Step::Zstd,
        "lz4" => Step::Lz4Stream,
        other => bail!(Unsupported, "the N5 compression '{}' is not supported", excerpt(other)),
    }))
}
