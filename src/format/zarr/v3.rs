//! `zarr.json`.

use std::sync::Arc;

use serde_json::Value;
use zarrs_metadata::v3::{ArrayMetadataV3, MetadataV3};

use super::extension::configuration;
use super::{codecs, consolidated, dtype, fill, grid, older};
use crate::array::{ArrayInfo, Attributes};
use crate::error::{Result, bail, ensure};
use crate::format::{Chunked, Content, Description, Keyed, json};
use crate::store::{Keys, SharedStore, join};

pub fn group(store: &SharedStore, path: &str, document: Value) -> Result<Description> {
    let mut members: Attributes = json::typed(document)?;
    let mut store = store.clone();
    let consolidated =
        members.get_mut("consolidated_metadata").and_then(|all| all.get_mut("metadata"));
    if let Some(Value::Object(documents)) = consolidated.map(Value::take) {
        let keyed =
            |(child, value): (String, Value)| (join(&join(path, &child), "zarr.json"), value);
        store = consolidated::over(store, documents.into_iter().map(keyed));
    }
    let attributes = json::optional(&members, "attributes")?.unwrap_or_default();
    Ok(Description {
        format: "zarr3",
        attributes,
        content: Content::Folder { store, prefix: path.into() },
    })
}

pub fn array(store: &SharedStore, path: &str, mut document: Value) -> Result<Description> {
    if let Value::Object(members) = &mut document {
        older::v3(members);
    }
    let (fill_value, shown) = (document["fill_value"].clone(), document["codecs"].clone());
    // It may list millions of edges, which `typed` would copy.
    let chunks = document.pointer_mut("/chunk_grid/configuration").and_then(Value::as_object_mut);
    let chunks = chunks.map(std::mem::take).unwrap_or_default();
    let metadata: ArrayMetadataV3 = json::typed(document)?;
    if let Some((name, _)) =
        metadata.additional_fields.iter().find(|field| field.1.must_understand())
    {
        bail!(Unsupported, "the extension '{name}' is not supported");
    }
    if let Some(transformer) = metadata.storage_transformers.first() {
        bail!(Unsupported, "the storage transformer '{}' is not supported", transformer.name());
    }
    let mut info = ArrayInfo::new(metadata.shape, dtype::from_v3(&metadata.data_type)?)?;
    let rank = info.shape.len();
    if let Some(value) = fill::declared(&fill_value, &info.dtype) {
        info.fill = fill::of_array(value, &info.dtype)?.into();
    }
    if let Some(names) = metadata.dimension_names {
        ensure!(
            names.len() == rank,
            Damaged,
            "dimension_names has {} names for {rank} axes",
            names.len()
        );
        info.dims = names;
    }
    let (shards, encoding) = codecs::from_v3(&metadata.codecs, &info.dtype, rank)?;
    let chunked = Chunked {
        grid: grid::from_v3(metadata.chunk_grid.name(), &chunks, &info.shape)
            .map_err(|error| error.at("chunk_grid"))?,
        locator: Arc::new(Keyed {
            store: store.clone(),
            keys: keys(&metadata.chunk_key_encoding, path, rank)?,
        }),
        codecs: json::typed(shown)?,
        info,
        shards,
        encoding,
    };
    let content = Content::Array { chunked: Arc::new(chunked), mask: None };
    Ok(Description { format: "zarr3", attributes: metadata.attributes, content })
}

fn keys(encoding: &MetadataV3, path: &str, rank: usize) -> Result<Keys> {
    let separator = json::optional(configuration(encoding), "separator")?;
    match encoding.name() {
        "v2" => super::v2::keys(path, separator.unwrap_or('.'), rank),
        "default" if rank == 0 => Ok(Keys::Single(join(path, "c"))),
        "default" => {
            let separator = super::v2::checked(separator.unwrap_or('/'))?;
            Ok(Keys::Joined {
                prefix: join(path, &format!("c{separator}")),
                separator,
                reversed: false,
            })
        }
        other => bail!(Unsupported, "the chunk key encoding '{other}' is not supported"),
    }
}
