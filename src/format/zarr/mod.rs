//! Zarr v3 and v2.

mod codecs;
mod consolidated;
pub mod dtype;
mod extension;
pub mod fill;
mod filters;
pub mod grid;
mod json2;
mod nczarr;
pub mod older;
mod separator;
pub mod v2;
mod v3;

use serde_json::Value;

use super::{Content, Description, Probe, json};
use crate::array::Attributes;
use crate::error::{Result, bail};
use crate::store::{SharedStore, join};

/// The Zarr node at `path`, if there is one.
pub async fn detect(probe: &Probe, path: &str) -> Result<Option<Description>> {
    match detect_v3(probe, path).await? {
        None => detect_v2(probe, path).await,
        found => Ok(found),
    }
}

/// The Zarr node at the root of a container's `store`, or else a plain folder.
pub async fn root(probe: &Probe, store: SharedStore, format: &'static str) -> Result<Description> {
    let (attributes, content) = match detect(&probe.on(store.clone()), "").await? {
        // What its fill value means depends on its being Zarr v2, as with any array further down.
        Some(array @ Description { content: Content::Array { mask: Some(_), .. }, .. }) => {
            return Ok(array);
        }
        Some(node) => (node.attributes, node.content),
        None => (Attributes::new(), Content::Folder { store, prefix: String::new() }),
    };
    Ok(Description { format, attributes, content })
}

/// The Zarr v3 node at `path`, if there is one.
pub async fn detect_v3(probe: &Probe, path: &str) -> Result<Option<Description>> {
    let key = join(path, "zarr.json");
    let Some(document) = probe.json(&key).await? else { return Ok(None) };
    let described = match document.get("node_type").and_then(Value::as_str) {
        Some("array") => v3::array(&probe.store, path, document),
        Some("group") => v3::group(&probe.store, path, document),
        _ => bail!(
            Damaged,
            "{}: node_type is neither \"array\" nor \"group\"",
            probe.store.name(&key)
        ),
    };
    described.map(Some).map_err(|error| error.at(probe.store.name(&key)))
}

/// The Zarr v2 node at `path`, if there is one.
pub async fn detect_v2(probe: &Probe, path: &str) -> Result<Option<Description>> {
    let document = async |name: &str| {
        let key = join(path, name);
        let members = probe.json(&key).await?.map(json::typed::<Attributes>).transpose();
        members.map_err(|error| error.at(probe.store.name(&key)))
    };
    let (array, group, attributes) =
        futures::join!(document(".zarray"), document(".zgroup"), document(".zattrs"));
    if let Some(array) = array? {
        let described = v2::array(&probe.store, path, &array, attributes?.unwrap_or_default());
        return described
            .map(Some)
            .map_err(|error| error.at(probe.store.name(&join(path, ".zarray"))));
    }
    if group?.is_none() {
        return Ok(None);
    }
    let mut store = probe.store.clone();
    if let Some(Value::Object(documents)) =
        document(".zmetadata").await?.and_then(|mut all| all.remove("metadata"))
    {
        store = consolidated::over(
            store,
            documents.into_iter().map(|(key, value)| (join(path, &key), value)),
        );
    }
    let content = Content::Folder { store, prefix: path.into() };
    Ok(Some(Description { format: "zarr2", attributes: attributes?.unwrap_or_default(), content }))
}
