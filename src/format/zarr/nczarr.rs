//! What netCDF-C adds to Zarr v2: axis names, scalars stored as one element, and its `char`.
//!
//! It has kept its description in `.zarray` and in `.zattrs`, in capitals and in small letters.

use serde_json::{Value, json};

use crate::array::Attributes;

fn description<'a>(document: &'a Attributes, attributes: &'a Attributes) -> Option<&'a Value> {
    let mut members = document.iter().chain(attributes);
    members.find(|(name, _)| name.eq_ignore_ascii_case("_nczarr_array")).map(|(_, value)| value)
}

/// The names of the axes, each without the path of the group that defines it.
pub fn dims(document: &Attributes, attributes: &Attributes) -> Option<Vec<Option<String>>> {
    let own = description(document, attributes)?;
    let paths = own.get("dimension_references").or(own.get("dimrefs"))?.as_array()?;
    let name = |path: &Value| Some(path.as_str()?.rsplit('/').next()?.to_owned());
    Some(paths.iter().map(name).collect())
}

/// Gives `.zarray` the shape and the type that netCDF-C means by it.
pub fn mend(document: &mut Attributes, attributes: &Attributes) {
    let own = description(document, attributes);
    let is_scalar = own.is_some_and(|own| own["storage"] == "scalar" || own["scalar"] == 1)
        || attributes.get("_ARRAY_DIMENSIONS") == Some(&json!(["_scalar_"]));
    // Until 4.9.1 it called a `char` of one byte `U1`.
    let is_char = document.contains_key("_NCZARR_ARRAY")
        && document.get("dtype").is_some_and(|dtype| dtype == "<U1" || dtype == ">U1");
    if is_scalar && ["shape", "chunks"].iter().all(|key| document.get(*key) == Some(&json!([1]))) {
        document.extend(["shape", "chunks"].map(|key| (key.into(), json!([]))));
    }
    if is_char {
        document.insert("dtype".into(), "|S1".into());
    }
}
