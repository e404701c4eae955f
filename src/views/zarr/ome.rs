//! Images of every convention as OME-Zarr 0.5, and their OME-XML.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::array::Attributes;
use crate::catalog::{Node, Snapshot};
use crate::dataset::{ome, pyramid};
use crate::error::{Result, ensure};
use crate::format::Content;
use crate::store::{Want, join};

/// What OME-Zarr 0.4 keeps at the top of a group's attributes.
const KEYS: [&str; 8] = [
    "multiscales",
    "omero",
    "image-label",
    "plate",
    "well",
    "bioformats2raw.layout",
    "labels",
    "series",
];

const XML: &str = "OME/METADATA.ome.xml";
const LONGEST_XML: u64 = 64 << 20;

/// Rewrites the `attributes` of the group at `path`, if they or its children make it part of an image.
pub async fn respell(
    snapshot: &Snapshot,
    path: &str,
    group: &Node,
    attributes: &mut Attributes,
) -> Result<()> {
    // Before 0.4, and in N5, images are described in other terms.
    let is_current = attributes.get("multiscales").is_some_and(|all| all[0]["axes"][0].is_object());
    if !attributes.contains_key("ome") && (!is_current || group.description.format == "n5") {
        let mut multiscales = Vec::new();
        for mut image in pyramid::images(snapshot, path, group).await? {
            if !pyramid::complete(snapshot, path, &mut image).await?.is_empty() {
                multiscales.push(ome::multiscale(&image));
            }
        }
        attributes
            .extend((!multiscales.is_empty()).then(|| ("multiscales".into(), multiscales.into())));
    }
    if !attributes.contains_key("ome") && is_version_4(attributes, path) {
        let ome = version_5(attributes);
        attributes.insert("ome".into(), ome);
    }
    // Neuroglancer's npm package looks only here, and newer clients only below `ome`.
    let nested = attributes.get("ome").filter(|ome| ome["version"] == "0.5");
    if let Some(Value::Array(mut images)) = nested.map(|ome| ome["multiscales"].clone()) {
        images
            .iter_mut()
            .filter(|image| image.is_object())
            .for_each(|image| image["version"] = "0.4".into());
        attributes.insert("multiscales".into(), images.into());
        // Its other builds look only here for the names and colours of channels.
        let omero = attributes["ome"].get("omero").cloned();
        attributes.extend(omero.map(|omero| ("omero".into(), omero)));
    }
    Ok(())
}

fn is_version_4(attributes: &Attributes, path: &str) -> bool {
    let has =
        |key: &str, member: &str| attributes.get(key).is_some_and(|value| value[member].is_array());
    let lists = |key: &str| attributes.get(key).is_some_and(Value::is_array);
    match attributes.get("multiscales") {
        Some(images) => images[0]["axes"][0].is_object(),
        None => {
            has("plate", "wells")
                || has("well", "images")
                || attributes.contains_key("bioformats2raw.layout")
                || path.ends_with("/labels") && lists("labels")
                || path.ends_with("/OME") && lists("series")
        }
    }
}

/// Takes out OME's members. Version 0.5 differs in having one version, and everything below `ome`.
fn version_5(attributes: &mut Attributes) -> Value {
    let mut ome = json!({"version": "0.5"});
    for key in KEYS {
        let Some(mut value) = attributes.shift_remove(key) else { continue };
        let versioned = match &mut value {
            Value::Array(items) => &mut items[..],
            other => std::slice::from_mut(other),
        };
        for members in versioned.iter_mut().filter_map(Value::as_object_mut) {
            members.shift_remove("version");
        }
        ome[key] = value;
    }
    ome
}

/// The OME-XML that `key` names: the file of a Zarr store, or the description of a TIFF.
pub async fn xml(snapshot: &Snapshot, key: &str) -> Result<Option<Bytes>> {
    let Some(path) = key.strip_suffix(XML).and_then(|path| path.strip_suffix('/')) else {
        return Ok(None);
    };
    let group = snapshot.node(path).await?;
    match (group.attributes().get("ome_xml"), &group.description.content) {
        (Some(Value::String(xml)), _) => Ok(Some(xml.clone().into())),
        (_, Content::Folder { store, prefix }) => {
            let key = join(prefix, XML);
            let Some(file) = store.open(&key, Want::All(LONGEST_XML)).await? else {
                return Ok(None);
            };
            let len = file.len();
            ensure!(len <= LONGEST_XML, TooLarge, "{key}: it has {len} bytes; the limit is 64 MiB");
            let bytes = file.read(0..len).await?;
            file.confirm().map(|()| Some(bytes))
        }
        _ => Ok(None),
    }
}
